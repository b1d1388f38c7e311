#include <string.h>

#include "tests/runner/cli/program.h"

static void a_profile_gives_each_figure_a_basis(void)
{
    struct scratch scratch = enter_with_scenario();
    struct outcome shown = IBTWIN(&scratch, "show", "adapter", "ConnectX-6", "--set=hca.max_sge=4");
    CHECK_EQUAL(shown.status, 0);
    CHECK_CONTAINS(shown.out, "connectx-6\n");
    CHECK_CONTAINS(shown.out, "  max_qp_wr               32768        measured ");
    CHECK_CONTAINS(shown.out, "  max_sge                 4            set by the scenario\n");
    scratch_leave(&scratch);
}

static void a_scenario_gives_each_kind_of_adapter_once(void)
{
    struct scratch scratch = enter_with_scenario();
    const char *out = IBTWIN(&scratch, "show", "adapter", "s.json", "--set=fabric.topology.hosts=4",
                             "--set=hosts.h1.hca=connectx-3")
                          .out;
    CHECK(strstr(out, "ideal at h0 and 2 other hosts\n") == out);
    CHECK_CONTAINS(out, "\nconnectx-3 at h1\n");
    CHECK(!strstr(out, " at h2"));
    scratch_leave(&scratch);
}

/* h2 loses its cable, h1 gets LID 40 and the standby on h1 is stopped, all while h0 sleeps. */
static struct scratch enter_with_upsets(void)
{
    struct scratch scratch = scratch_enter();
    scratch_write("s.json",
                  "{\"fabric\": {\"topology\": {\"kind\": \"star\", \"hosts\": 3},"
                  " \"link\": {\"speed\": \"4xFDR\"}, \"sm\": {\"hosts\": [\"h0\", \"h1\"]}},"
                  " \"programs\": {\"p\": {\"host\": \"h0\", \"steps\": [{\"sleep\": \"5ms\"}]}},"
                  " \"faults\": [{\"link_down\": [\"h2\", \"s0\"]}, {\"stop_sm\": \"h1\"},"
                  " {\"set_lid\": \"h1\", \"to\": 40}]}");
    CHECK_EQUAL(IBTWIN(&scratch, "run", "s.json", "--out=out").status, 0);
    return scratch;
}

static void a_folder_shows_the_end_and_a_scenario_the_start(void)
{
    struct scratch scratch = enter_with_upsets();
    CHECK_CONTAINS(IBTWIN(&scratch, "show", "ibstat", "s.json", "--node=h1").out,
                   "\tPort 1:\n\t\tState: Active\n\t\tPhysical state: LinkUp\n\t\tRate: 56\n"
                   "\t\tBase lid: 2\n\t\tLMC: 0\n\t\tSM lid: 1\n\t\tCapability mask: 0x00004002\n");
    const char *moved = IBTWIN(&scratch, "show", "ibstat", "out", "--node=h1").out;
    CHECK(strstr(moved, "CA 'h1'\n") == moved && !strstr(moved + 1, "CA '"));
    CHECK_CONTAINS(moved,
                   "Base lid: 40\n\t\tLMC: 0\n\t\tSM lid: 1\n\t\tCapability mask: 0x00004000");
    CHECK_CONTAINS(IBTWIN(&scratch, "show", "ibstat", "out", "--node=h2").out,
                   "State: Down\n\t\tPhysical state: Polling\n");
    const char *cold =
        IBTWIN(&scratch, "show", "ibstat", "s.json", "--set=fabric.sm.start=cold").out;
    CHECK_CONTAINS(cold, "State: Initializing\n\t\tPhysical state: LinkUp\n\t\tRate: 56\n"
                         "\t\tBase lid: 0\n");
    const char *device = IBTWIN(&scratch, "show", "ibv_devinfo", "out", "--node=*2").out;
    CHECK_CONTAINS(device, "hca_id:\th2\n\ttransport:\t\t\tInfiniBand (0)\n");
    CHECK_CONTAINS(device, "\t\t\tstate:\t\t\tPORT_DOWN (1)\n");
    CHECK_CONTAINS(device, "active_width:\t\t4X (2)\n\t\t\tactive_speed:\t\t14.0 Gbps (16)\n");
    CHECK_CONTAINS(
        IBTWIN(&scratch, "show", "ibv_devinfo", "s.json", "--set=hca.max_qp_rd_atom=4").out,
        "\tmax_qp_rd_atom:\t\t\t4\n");
    scratch_leave(&scratch);
}

static void errors_are_listed_at_both_ends_of_a_pulled_cable(void)
{
    struct scratch scratch = enter_with_upsets();
    const char *out = IBTWIN(&scratch, "show", "ibqueryerrors", "out").out;
    CHECK(strstr(out, "Errors for \"h2\"\n   GUID 0x") == out);
    CHECK_CONTAINS(out, " port 1: [LinkDownedCounter == 1]\nErrors for 0x");
    CHECK_CONTAINS(out, " port ALL: [LinkDownedCounter == 1]\n");
    CHECK_CONTAINS(out, " port 3: [LinkDownedCounter == 1]\n\n"
                        "## Summary: 4 nodes checked, 2 bad nodes found\n"
                        "##          6 ports checked, 2 ports have errors beyond threshold\n");
    CHECK_TEXT(IBTWIN(&scratch, "show", "ibqueryerrors", "s.json").out, out);
    scratch_leave(&scratch);
}

/* One packet of 4,096 bytes, with 8 of LRH, 12 of BTH, 16 of RETH and 4 of ICRC, is 1,034 words. */
static void counters_are_the_same_from_a_folder_and_its_scenario(void)
{
    struct scratch scratch = scratch_enter();
    scratch_write("s.json",
                  "{\"fabric\": {\"topology\": {\"kind\": \"custom\", \"hosts\": [\"=a,\\\"\\n\", "
                  "\"b\"], \"links\": [{\"between\": [\"=a,\\\"\\n\", \"b\"]}]}}, \"traffic\": "
                  "{\"t\": {\"pattern\": \"incast\", \"to\": \"b\", \"size\": 4096}}}");
    CHECK_EQUAL(IBTWIN(&scratch, "run", "s.json", "--out=out").status, 0);
    const char *out = IBTWIN(&scratch, "show", "perfquery", "out", "--node=b", "--port=1").out;
    CHECK_CONTAINS(out,
                   "# b[1], cabled to =a,\"\\x0a[1]\n# Port counters: Lid 2 port 1 (CapMask: ");
    CHECK_CONTAINS(out, "\nPortRcvData:.....................1034\n"
                        "PortXmitPkts:....................1\n");
    CHECK_TEXT(IBTWIN(&scratch, "show", "perfquery", "s.json", "--node=b").out, out);
    scratch_leave(&scratch);
}

static void check_refused(struct outcome outcome, const char *message)
{
    CHECK_EQUAL(outcome.status, 2);
    CHECK_TEXT(outcome.out, "");
    CHECK_CONTAINS(outcome.err, message);
}

static void a_wrong_choice_of_port_or_a_damaged_folder_is_refused(void)
{
    struct scratch scratch = enter_with_upsets();
    check_refused(IBTWIN(&scratch, "show", "ibstat", "out", "--node=s0"), "is a switch");
    check_refused(IBTWIN(&scratch, "show", "perfquery", "out", "--node=s00"), "\"s0\"");
    check_refused(IBTWIN(&scratch, "show", "perfquery", "out", "--port=4"), "has no cable");
    check_refused(IBTWIN(&scratch, "show", "perfquery", "out", "--port=0"), "--port");
    check_refused(IBTWIN(&scratch, "show", "dump_fts", "out", "--node=s0"), "leave out --node");
    check_refused(IBTWIN(&scratch, "show", "ibstat", "out", "--set=seed=2"), "run that is over");
    check_refused(IBTWIN(&scratch, "show", "ibstat", "."), "has no scenario.json");
    scratch_write("out/ports.csv", "node,port,state\nh0,1,\"Asleep");
    check_refused(IBTWIN(&scratch, "show", "ibstat", "out"), "row 2, state: got \"Asleep\"");
    scratch_leave(&scratch);
}

static void roce_has_ethernet_ports_and_no_management_views(void)
{
    struct scratch scratch = scratch_enter();
    scratch_write("s.json", "{\"fabric\": {\"kind\": \"roce\", \"link\": {\"speed\": \"40GbE\"},"
                            " \"topology\": {\"kind\": \"star\", \"hosts\": 2}}}");
    CHECK_EQUAL(IBTWIN(&scratch, "run", "s.json", "--out=out").status, 0);
    for (size_t i = 0; i < 2; i++) {
        const char *subject = i ? "out" : "s.json";
        const char *out = IBTWIN(&scratch, "show", "ibstat", subject, "--node=h0").out;
        CHECK_CONTAINS(out, "State: Active\n\t\tPhysical state: LinkUp\n\t\tRate: 40\n"
                            "\t\tBase lid: 0\n\t\tLMC: 0\n\t\tSM lid: 0\n"
                            "\t\tCapability mask: 0x00010000\n");
        CHECK_CONTAINS(out, "Link layer: Ethernet\n");
        out = IBTWIN(&scratch, "show", "ibv_devinfo", subject, "--node=h1").out;
        CHECK_CONTAINS(out, "link_layer:\t\tEthernet\n");
        CHECK_CONTAINS(out, "GID[  0]:\t\t::ffff:10.0.0.2, RoCE v2\n");
    }
    struct outcome refused = IBTWIN(&scratch, "show", "perfquery", "out");
    CHECK_EQUAL(refused.status, 2);
    CHECK_CONTAINS(refused.err, "ports.csv has the counters");
    scratch_leave(&scratch);
}

int main(void)
{
    return RUN_TESTS(TEST(a_profile_gives_each_figure_a_basis),
                     TEST(a_scenario_gives_each_kind_of_adapter_once),
                     TEST(a_folder_shows_the_end_and_a_scenario_the_start),
                     TEST(errors_are_listed_at_both_ends_of_a_pulled_cable),
                     TEST(counters_are_the_same_from_a_folder_and_its_scenario),
                     TEST(a_wrong_choice_of_port_or_a_damaged_folder_is_refused),
                     TEST(roce_has_ethernet_ports_and_no_management_views));
}
