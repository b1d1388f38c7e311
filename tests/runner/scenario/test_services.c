/* The keys for partitions, groups, GIDs and connection set-up. */
#include "tests/runner/scenario/fixture.h"

#define WITH(fabric, connection)                                                                   \
    "{'fabric': {'topology': {'kind': 'star', 'hosts': 3}, " fabric "},"                           \
    "'connections': {'c': {'between': ['h0', 'h1'], " connection "}}}"

#define TRAFFIC_WITH(keys)                                                                         \
    "{'fabric': {'topology': {'kind': 'star', 'hosts': 3}}, 'traffic': {'t': {" keys "}}}"

static void tables_follow_the_order_of_the_partitions(void)
{
    struct scenario *scenario = accepted(
        WITH("'partitions': {'a': {'pkey': 9, 'full': 'h0', 'limited': 'h[0-1]'},"
             "'default': {'pkey': 32767, 'full': 'h2'}, 'b': {'pkey': 32770, 'full': 'h1'}}",
             "'pkey': 9"),
        NULL);
    static const uint16_t wanted[][3] = {{0x7FFF, 0x8009}, {0x7FFF, 0x0009, 0x8002}, {0xFFFF}};
    for (size_t host = 0; host < COUNT_OF(wanted); host++) {
        struct pkey_table table = scenario->pkey_tables[host];
        for (uint32_t i = 0; i < COUNT_OF(*wanted); i++)
            CHECK_EQUAL(i < table.count ? table.keys[i] : 0, wanted[host][i]);
    }
    scenario_free(scenario);
}

static void groups_get_addresses_in_turn(void)
{
    struct scenario *scenario =
        accepted(WITH("'multicast': {'a': {'mlid': 50000, 'mgid': 'ff15::7'}, 'b': {}}",
                      "'type': 'ud', 'groups': ['b']"),
                 NULL);
    const struct group_description *groups = scenario->groups;
    CHECK(groups[0].mlid == 50000 && groups[0].mgid.gid.raw[1] == 0x15);
    CHECK(groups[1].mlid == 0xC001 && groups[1].mgid.gid.raw[15] == 2);
    CHECK(scenario->connections[0].sides[1].attributes.groups.groups[0] == &groups[1]);
    scenario_free(scenario);
}

static void mistakes_are_refused(void)
{
    static const struct refusal_case cases[] = {
        {WITH("", "'pkey': 9"), "not in the P_Key table of \"h0\""},
        {WITH("'partitions': {'a': {'pkey': 9, 'full': 'h0'}}", "'pkey': 9"), "table of \"h1\""},
        {WITH("'partitions': {'a': {'pkey': 32768}}", ""), "partitions.a.pkey"},
        {WITH("'partitions': {'a': {'pkey': 9}, 'b': {'pkey': 32777}}", ""), "partitions.b.pkey"},
        {WITH("'partitions': 3", ""), "fabric.partitions"},
        {WITH("'multicast': {'a': {'mgid': 'fe80::1'}}", ""), "starts with ff"},
        {WITH("'multicast': {'a': {}, 'b': {'mgid': 'ff12::1'}}", ""), "the same MGID"},
        {WITH("'multicast': {'a': {}}", "'groups': ['a']"), "only ud"},
        {WITH("", "'type': 'ud', 'groups': ['a']"), "a group in fabric.multicast"},
        {WITH("", "'dgid': 'h1'"), "a GID"},
        {WITH("'switch': {'buffer': 4160}", "'is_global': true"), "at least 4224"},
        {WITH("", "'setup': 'cm', 'type': 'ud'"), "cannot honour the type"},
        {WITH("", "'setup': 'cm', 'at': {'h1': {'dlid': 1}}"), "the dlid given for \"h1\""},
        {WITH("", "'setup': 'cm', 'sq_psn': 1, 'rq_psn': 2"), "the rq_psn"},
        {TRAFFIC_WITH("'pattern': 'uniform', 'load': 0.1, 'connection': {'setup': 'cm'}"),
         "use direct, or another pattern"},
        {TRAFFIC_WITH("'pattern': 'all_to_all', 'connection': {'setup': 'cm', 'rq_psn': 1}"),
         "cannot honour the rq_psn"},
    };
    check_refusals(cases, COUNT_OF(cases));
}

int main(void)
{
    return RUN_TESTS(TEST(tables_follow_the_order_of_the_partitions),
                     TEST(groups_get_addresses_in_turn), TEST(mistakes_are_refused));
}
