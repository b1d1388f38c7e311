/* What only one kind of fabric has is refused on the other. */
#include "tests/runner/scenario/fixture.h"

#define ROCE(fabric_keys, keys)                                                                    \
    "{'fabric': {'kind': 'roce', " fabric_keys "'topology': 'direct'}" keys "}"
#define CONNECTION(keys) ", 'connections': {'c': {'between': ['h0', 'h1']" keys "}}"

static void what_needs_lids_or_a_manager_is_refused(void)
{
    static const struct refusal_case cases[] = {
        {ROCE("'partitions': {'p': {'pkey': 5}}, ", ""), "only the default P_Key"},
        {ROCE("'multicast': {'g': {'mlid': 49152}}, ", ""), "knows a group by its mgid"},
        {ROCE("'multicast': {'g': {'mgid': '::ffff:10.0.0.1'}}, ", ""), "::ffff:239.0.0.1"},
        {ROCE("", CONNECTION(", 'pkey': 5")), "has only 0xffff"},
        {ROCE("", CONNECTION(", 'path_bits': 1")), "UDP port picks its path"},
        {ROCE("", CONNECTION(", 'is_global': false")), "sends only to GIDs"},
        {ROCE("", ", 'faults': [{'stop_sm': 'h0'}]"), "no subnet manager"},
        {ROCE("", ", 'faults': [{'set_lid': 'h0', 'to': 9}]"), "no subnet manager"},
        {ROCE("", CONNECTION("") ", 'programs': {'p': {'host': 'h0', 'steps': "
                                 "[{'modify_qp': 'c', 'dgid': 'fe80::1'}]}}"),
         "a GID of RoCE"},
    };
    check_refusals(cases, COUNT_OF(cases));
    scenario_free(accepted(ROCE("'multicast': {'g': {}}, ", CONNECTION(", 'dlid': 2")), NULL));
}

static void each_kind_has_its_own_congestion_settings(void)
{
    static const struct refusal_case cases[] = {
        {ROCE("'congestion_control': {'ccti_timer': 5}, ", ""), "RoCE has DCQCN"},
        {ROCE("'congestion_control': {'kmin': '1MB'}, ", ""), "above kmax"},
        {FABRIC("'topology': 'direct', 'congestion_control': {'pmax': 1}"), "only RoCE has"},
    };
    check_refusals(cases, COUNT_OF(cases));
    struct scenario *scenario = accepted(ROCE("'congestion_control': true, ", ""), NULL);
    const struct dcqcn_settings *settings = &scenario->congestion.dcqcn;
    CHECK(settings->kmin_bytes == 5000 && settings->kmax_bytes == 200000);
    CHECK(settings->g == 1.0 / 256 && settings->rate_ai_bps == 40000000);
    scenario_free(scenario);
}

int main(void)
{
    return RUN_TESTS(TEST(what_needs_lids_or_a_manager_is_refused),
                     TEST(each_kind_has_its_own_congestion_settings));
}
