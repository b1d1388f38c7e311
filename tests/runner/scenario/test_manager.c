#include "tests/runner/scenario/fixture.h"

#define SM(keys) FABRIC("'topology': {'kind': 'star', 'hosts': 4}, 'sm': {" keys "}")
#define FAULTS(list) STAR("'faults': [" list "]")

static void managers_keep_their_order(void)
{
    struct scenario *scenario = accepted(SM("'hosts': ['h2', 'h1'], 'start': 'cold'"), NULL);
    CHECK(scenario->sm.is_cold && scenario->sm.host_count == 2);
    CHECK(scenario->sm.hosts[0] == 2 && scenario->sm.hosts[1] == 1);
    scenario_free(scenario);
}

static void a_lid_is_free_once_its_host_has_moved(void)
{
    scenario_free(accepted(FAULTS("{'set_lid': 'h1', 'to': 1, 'at': '2us'}, "
                                  "{'set_lid': 'h0', 'to': 50, 'at': '1us'}, "
                                  "{'link_up': ['h1', '*']}, {'stop_sm': 'h0'}"),
                           NULL));
}

static void mistakes_are_refused(void)
{
    static const struct refusal_case cases[] = {
        {SM("'hosts': []"), "fabric.sm.hosts: the list is empty"},
        {SM("'hosts': ['h1', 'h1']"), "in the list already"},
        {SM("'hosts': ['h9']"), "h9"},
        {SM("'start': 'warm'"), "cold"},
        {FAULTS("{'stop_sm': 'h1'}"), "runs no manager"},
        {FAULTS("{'link_down': ['h0', 'h1']}"), "faults.0.link_down"},
        {FAULTS("{'link_down': ['h0', '*'], 'to': '1Gb/s'}"), "only for throttle and set_lid"},
        {FAULTS("{'set_lid': 'h1'}"), "faults.0.to: missing"},
        {FAULTS("{'set_lid': 'h1', 'to': 49152}"), "49151"},
        {FAULTS("{'set_lid': 'h1', 'to': 3}"), "belongs to \"h2\""},
        {FAULTS("{'set_lid': 'h1', 'to': 50}, {'set_lid': 'h2', 'to': 50}"), "faults.1.to"},
    };
    check_refusals(cases, COUNT_OF(cases));
}

int main(void)
{
    return RUN_TESTS(TEST(managers_keep_their_order), TEST(a_lid_is_free_once_its_host_has_moved),
                     TEST(mistakes_are_refused));
}
