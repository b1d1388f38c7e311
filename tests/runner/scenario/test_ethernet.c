#include "tests/runner/scenario/fixture.h"

#define ROCE(keys) FABRIC("'kind': 'roce', 'topology': {'kind': 'direct'}" keys)
#define INFINIBAND(keys) FABRIC("'topology': {'kind': 'direct'}" keys)

static void roce_has_defaults_of_its_own(void)
{
    struct scenario *scenario = accepted(ROCE(""), NULL);
    CHECK_TEXT(link_speed_text(scenario->topology.cables->settings.speed).text, "100GbE");
    CHECK(cable_gbps(&scenario->topology.cables->settings) == 100);
    CHECK_EQUAL(scenario->pfc.priorities, 0xFF);
    CHECK_TEXT(scenario->hosts->hca->name, "connectx-5");
    scenario_free(scenario);
    scenario = accepted(ROCE(", 'pfc': {'priorities': [0, 3]}, 'qos': {}"), NULL);
    CHECK_EQUAL(scenario->pfc.priorities, 9);
    CHECK_EQUAL(scenario->qos->vl_of_sl[11], 3);
    scenario_free(scenario);
}

static void a_files_speeds_become_the_nearest(void)
{
    static const char *const pairs[][2] = {{"1xSDR", "10GbE"},  {"4xQDR", "40GbE"},
                                           {"4xFDR", "50GbE"},  {"2xHDR", "100GbE"},
                                           {"4xXDR", "800GbE"}, {"12xXDR", "800GbE"}};
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        struct link_speed speed;
        REQUIRE(link_speed_parse(pairs[i][0], &speed));
        CHECK_TEXT(link_speed_text(link_speed_counterpart(speed, true)).text, pairs[i][1]);
    }
}

static void what_belongs_to_the_other_layer_is_refused(void)
{
    static const struct refusal_case cases[] = {
        {ROCE(", 'link': {'speed': '4xHDR'}"), "but fabric.kind is roce; use 200GbE"},
        {INFINIBAND(", 'link': {'speed': '400GbE'}"), "use 4xNDR, or set fabric.kind to roce"},
        {ROCE(", 'link': {'speed': '30GbE'}"), "10GbE, 25GbE"},
        {INFINIBAND(", 'pfc': false"), "fabric.pfc: it does not apply to kind infiniband"},
        {INFINIBAND(", 'routing': 'ecmp'"), "use auto, or set fabric.kind to roce"},
        {ROCE(", 'sm': {'lmc': 1}"), "fabric.sm: it does not apply to kind roce"},
        {ROCE(", 'qos': {'sl2vl': [8]}"), "from 0 to 7"},
        {ROCE(", 'pfc': {'priorities': [8]}"), "from 0 to 7"},
        {ROCE(", 'pfc': {'priorities': []}"), "set fabric.pfc to false"},
        {ROCE(", 'pfc': {'xoff': '60KiB', 'headroom': '5KiB'}"), "come to 66560 bytes"},
        {ROCE(", 'pfc': {'xoff': 9000, 'xon': 9001}"), "use at most 9000"},
    };
    check_refusals(cases, COUNT_OF(cases));
}

int main(void)
{
    return RUN_TESTS(TEST(roce_has_defaults_of_its_own), TEST(a_files_speeds_become_the_nearest),
                     TEST(what_belongs_to_the_other_layer_is_refused));
}
