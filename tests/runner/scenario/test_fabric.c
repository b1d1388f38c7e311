/* The top level, `fabric`, `hca` and `hosts`. */
#include <stdio.h>
#include <string.h>

#include "model/time.h"
#include "tests/runner/scenario/fixture.h"

#define CUSTOM(links)                                                                              \
    FABRIC("'link': {'speed': '4xHDR', 'length': '3m'}, 'topology': {'kind': 'custom', "           \
           "'hosts': ['a', 'b[1]'], 'switches': ['s'], 'links': [" links "]}")

static void only_the_topology_is_required(void)
{
    struct scenario *scenario = accepted(FABRIC("'topology': 'direct'"), NULL);
    const struct cable_settings *cable = &scenario->topology.cables[0].settings;
    CHECK_TEXT(link_speed_text(cable->speed).text, "4xEDR");
    CHECK_EQUAL(cable->delay_ps, 10000);
    CHECK(cable->efficiency == 0);
    CHECK_EQUAL(scenario->seed, 1);
    CHECK_EQUAL(scenario->time_limit_ps, TIME_NEVER);
    CHECK_EQUAL(scenario->switch_latency_ps, 100000);
    CHECK_EQUAL(scenario->switch_buffer_bytes, 65536);
    CHECK_EQUAL(scenario->routing, ROUTING_AUTO);
    CHECK_TEXT(scenario->hosts[1].hca->name, "connectx-5");
    scenario_free(scenario);
}

static void custom_links_inherit_and_keep_clear_of_named_ports(void)
{
    struct scenario *scenario = accepted(
        CUSTOM("{'between': ['a', 's']}, {'between': ['b[1]', 's[1]'], 'delay': '1us'}"), NULL);
    const struct topology *topology = &scenario->topology;
    CHECK_EQUAL(topology->nodes[0].ports[1].peer.port, 2);
    CHECK_EQUAL(topology->nodes[1].ports[1].peer.port, 1);
    CHECK_EQUAL(topology->cables[0].settings.delay_ps, 15000);
    CHECK_EQUAL(topology->cables[1].settings.delay_ps, 1000000);
    CHECK_EQUAL(topology->cables[1].settings.speed.generation, LINK_HDR);
    scenario_free(scenario);
}

static void a_topology_file_is_found_beside_the_scenario_and_attached(void)
{
    static const char text[] = "Ca 1 \"H-0000000000000001\" # \"a\"\r\n"
                               "[1](2) \"H-0000000000000003\"[1](4) # \"b\" 4xQDR\r\n\r\n"
                               "Ca 1 \"H-0000000000000003\" # \"b\"\r\n"
                               "[1](4) \"H-0000000000000001\"[1](2) # \"a\" 4xQDR\r\n";
    struct temporary_file file = temporary_file(text, strlen(text));
    char json[200];
    snprintf(json, sizeof json,
             "{\"fabric\": {\"topology\": {\"kind\": \"file\", \"path\": \"%s\"}}}",
             strrchr(file.path, '/') + 1);
    struct error error = {0};
    struct scenario *scenario = scenario_parse(json, "/tmp/s.json", NULL, &error);
    remove(file.path);
    CHECK_TEXT(error.message, "");
    REQUIRE(scenario);
    CHECK_EQUAL(scenario->topology.host_count, 2);
    const struct attachment *attachment = scenario_attachments(scenario);
    REQUIRE(!attachment[ATTACHED_TABLES].name && attachment->size == strlen(text));
    CHECK(memcmp(attachment->bytes, text, attachment->size) == 0);
    const cJSON *fabric = cJSON_GetObjectItem(scenario_resolved(scenario), "fabric");
    const cJSON *path = cJSON_GetObjectItem(cJSON_GetObjectItem(fabric, "topology"), "path");
    CHECK_TEXT(path->valuestring, "topology.txt");
    CHECK_TEXT(attachment->name, "topology.txt");
    scenario_free(scenario);
}

static void later_hosts_entries_win(void)
{
    struct scenario *scenario = accepted(STAR("'hca': {'profile': 'ideal', 'ack_every': 4},"
                                              "'hosts': {'h[1-3]': {'hca': {'min_timeout': 9}},"
                                              "'h3': {'hca': 'IDEAL'}}"),
                                         NULL);
    static const uint32_t want[][2] = {{4, 0}, {4, 9}, {4, 9}, {16, 0}, {4, 0}};
    for (size_t host = 0; host < COUNT_OF(want); host++) {
        CHECK_EQUAL(scenario->hosts[host].hca->ack_every, want[host][0]);
        CHECK_EQUAL(scenario->hosts[host].hca->min_timeout, want[host][1]);
    }
    scenario_free(scenario);
}

static void mistakes_are_refused_with_place_value_and_remedy(void)
{
    static const struct refusal_case cases[] = {
        {"{}", "s.json: fabric: missing; add an object"},
        {"{'novelty': 1, 'variants': 3, 'version': 2}", "version: got 2; use 1, or a newer ibtwin"},
        {STAR("'trafic': {}"), "trafic: unknown key; did you mean 'traffic'?"},
        {STAR("'seed': null"), "seed: got null"},
        {STAR("'hca': 'cx9'"), "hca.profile: got 'cx9'; use ideal"},
        {STAR("'hosts': {'s0': {'hca': 'ideal'}}"), "hosts.s0: 's0' is a switch"},
        {FABRIC("'kind': 'iwarp'"), "fabric.kind: got 'iwarp'; use infiniband or roce"},
        {FABRIC("'switch': {'latency': 100}"), "latency: got 100; use a time with a unit"},
        {FABRIC("'switch': {'latency': '2s'}"), "from 0ps to 1s"},
        {FABRIC("'link': {'delay': '1ns', 'length': '1m'}"), "=null"},
        {"# a dump\nSwitch 8 'S-1'\n", "{'kind': 'file', 'path': "},
        {FABRIC("'link': {'efficiency': 0}"), "from 0.01 up to 1, or 'calibrated'"},
        {FABRIC("'link': {'delay': '1ns', 'length': '1m'}"), "and also length '1m'; keep one"},
        {FABRIC("'link': {'speed': '3xEDR'}"), "got '3xEDR'; use a width"},
        {FABRIC("'topology': {'kind': 'direct', 'hosts': 2}"),
         "hosts: it does not apply to kind direct; remove it, or use kind star, fat_tree or "
         "custom"},
        {FABRIC("'topology': {'kind': 'fat_tree', 'radix': 4, 'hosts': 9}"),
         "s.json: fabric.topology: hosts: got 9"},
        {FABRIC("'topology': {'kind': 'file', 'path': 'no.topo'}"), "path: no.topo: cannot read"},
        {CUSTOM("{'between': ['a', 'S']}"), "links.0.between.1: 'S' is not in hosts or switches"},
        {CUSTOM("{'between': ['a', 's[0]']}"), "use a port from 1"},
        {CUSTOM("{'between': ['a']}"), "got a list of 1; use two ends"},
        {CUSTOM("{'between': ['a', 's[1]']}, {'between': ['b[1]', 's[1]']}"), "links.1: "},
    };
    check_refusals(cases, COUNT_OF(cases));
}

int main(void)
{
    return RUN_TESTS(TEST(only_the_topology_is_required),
                     TEST(custom_links_inherit_and_keep_clear_of_named_ports),
                     TEST(a_topology_file_is_found_beside_the_scenario_and_attached),
                     TEST(later_hosts_entries_win),
                     TEST(mistakes_are_refused_with_place_value_and_remedy));
}
