#include <stdio.h>
#include <string.h>

#include "fabric/topology/ibnetdiscover.h"
#include "tests/fabric/topology/fixture.h"

static const char grouped[] =
    "[admin@login ~]$ sudo ibnetdiscover -g\n"
    "#\n"
    "# Topology file\n"
    "#\n"
    "\n"
    "Chassis 1 (guid 0xa0)\n"
    "\n"
    "# Line Nodes\n"
    "vendid=0x2c9\n"
    "switchguid=0xa1(a1)\t# Line 1 Chip 1\n"
    "Switch\t9 \"S-00000000000000a1\"\t# \"rack #1 \"east\" lid 9 \" enhanced port 0 lid 20 lmc 0\n"
    "[1][ext 4]\t\"H-00000000000000b0\"[1](b1) \t# \"factory name\" lid 7 4xFDR10\n"
    "[2]\t\"H-00000000000000b0\"[2](b2) \t# \"factory name\" lid 8 4xQDR\n"
    "ibwarn: [31] mad_rpc: recv failed\n"
    "[3]   \"H-00000000000000c0\"[2](c2)   # \"node3 mlx5_0 \" lid 300 2xHDR s=4 w=16\n"
    "[4]\t\"S-00000000000000a1\"[5]\t# \"rack #1 \"east\" lid 9 \" lid 20 4xNDR\n"
    "[5]\t\"S-00000000000000a1\"[4]\t# \"rack #1 \"east\" lid 9 \" lid 20 4xNDR\n"
    "[9]\t\"H-00000000000000a9\"[1](a9)\t# \"Acme Aggregation Node\" lid 2 4xHDR\n"
    "\n"
    "Non-Chassis Nodes\n"
    "\n"
    "caguid=0xa9\n"
    "Ca\t1 \"H-00000000000000a9\"\t# \"Acme Aggregation Node\"\n"
    "[1](a9)\t\"S-00000000000000a1\"[9]\t# lid 2 lmc 0 \"rack\" lid 20 4xHDR\n"
    "\n"
    "caguid=0xb0\n"
    "Ca\t2 \"H-00000000000000b0\"\t# \"factory name\"\n"
    "[2](b2)\t\"S-00000000000000a1\"[2]\t# lid 8 lmc 0 \"rack\" lid 20 1xQDR\n"
    "[1](b1)\t\"S-00000000000000a1\"[1][ext 4]\t# lid 7 lmc 0 \"rack\" lid 20 4xFDR10\n"
    "\n"
    "caguid=0xc0\n"
    "Ca\t2 \"H-00000000000000c0\"\t# \"node3 mlx5_0 \"\n"
    "[2](c2)\t\"S-00000000000000a1\"[3]\t# lid 300 lmc 0 \"rack\" lid 20 2xHDR\n"
    "[admin@login ~]$ ";

#define SWITCH_LINE "Switch 4 \"s\"\n"
#define ONE_HOST "Hca 1 \"a\"\n[1] \"s\"[1]\n" SWITCH_LINE "[1] \"a\"[1]\n"

struct reading {
    struct topology topology;
    struct findings findings;
    struct error error;
    bool ok;
};

static struct reading read_text(const char *text)
{
    struct reading reading = {0};
    reading.ok = topology_read_ibnetdiscover(&reading.topology, text, &usual_cable,
                                             &reading.findings, &reading.error);
    return reading;
}

static void free_reading(struct reading *reading)
{
    topology_free(&reading->topology);
    findings_free(&reading->findings);
}

static const char *first_message(const struct reading *reading, const char *code)
{
    for (const struct finding *finding = reading->findings.first; finding; finding = finding->next)
        if (strcmp(finding->kind->code, code) == 0)
            return finding->message;
    return "";
}

static void check_host(const struct topology *topology, const char *name, uint16_t lid,
                       uint8_t adapter_port, const char *speed)
{
    const struct node *host = node_named(topology, name);
    const struct cable_settings *cable = &topology->cables[host->ports[1].cable].settings;
    CHECK_EQUAL(host->lid, lid);
    CHECK_EQUAL(host->adapter_port, adapter_port);
    CHECK_TEXT(link_speed_text(cable->speed).text, speed);
    CHECK_EQUAL(cable->delay_ps, usual_cable.delay_ps);
}

static void a_grouped_dump_with_every_quirk(void)
{
    struct reading reading = read_text(grouped);
    REQUIRE(reading.ok);
    const struct topology *topology = &reading.topology;
    check_topology(topology, 1, 3, 4);
    check_host(topology, "factory name 0x00000000000000b1", 7, 1, "4xFDR10");
    check_host(topology, "factory name 0x00000000000000b2", 8, 2, "1xQDR");
    check_host(topology, "node3 mlx5_0", 300, 2, "2xHDR");
    const struct node *rack = node_named(topology, "rack #1 \"east\" lid 9");
    CHECK_EQUAL(rack->lid, 20);
    CHECK_EQUAL(rack->guid, 0xa1);
    CHECK_TEXT(peer_name(topology, rack->name, 4), rack->name);
    CHECK_TEXT(peer_name(topology, rack->name, 9), "");
    CHECK_EQUAL(findings_count(&reading.findings, "ignored_line"), 3);
    CHECK_EQUAL(findings_count(&reading.findings, "aggregation_nodes"), 1);
    CHECK_EQUAL(findings_count(&reading.findings, "speed_mismatch"), 1);
    CHECK_CONTAINS(first_message(&reading, "speed_mismatch"), "line 13 but 1xQDR on line 28");
    free_reading(&reading);
}

static void an_ibsim_net_takes_the_defaults(void)
{
    struct reading reading = read_text(SWITCH_LINE "[1] \"a\"[1]\n[3] \"a\"[2]\n\n"
                                                   "Hca 2 \"a\"\n[1] \"s\"[1]\n[2] \"s\"[3]\n");
    REQUIRE(reading.ok);
    check_topology(&reading.topology, 1, 2, 2);
    check_host(&reading.topology, "a port 1", 1, 1, "4xEDR");
    check_host(&reading.topology, "a port 2", 2, 2, "4xEDR");
    CHECK(!reading.findings.first);
    free_reading(&reading);
}

static void a_port_list_is_read(void)
{
    struct reading reading = read_text(
        "$ ibnetdiscover -p\n"
        "DR path slid 0; dlid 0; 0,1 -> new Switch {00000000000000a1} portnum 0 lid 0-0 \"\"\n"
        "SW  5 010 0x00000000000000a1 4x QDR - CA  9  2 0x00000000000000b2 ( ' top ' - 'al's' )\n"
        "CA  9   2 0x00000000000000b2 4x QDR - SW  5 10 0x00000000000000a1 ( 'al's' - ' top ' )\n"
        "SW  5  11 0x00000000000000a1 4x ???                                 ' top '\n"
        "CA 12   1 0x00000000000000c1 2x HDR - SW  5 79 0x00000000000000a1 ( 'b (#2)' - 'top' )\n"
        "SW  5  81 0x00000000000000a1 4x HDR - CA  7  1 0x00000000000000a9 ( 'top' - "
        "'Acme Aggregation Node' )\n");
    REQUIRE(reading.ok);
    check_topology(&reading.topology, 1, 2, 2);
    check_host(&reading.topology, "al's", 9, 2, "4xQDR");
    check_host(&reading.topology, "b (#2)", 12, 1, "2xHDR");
    CHECK_TEXT(peer_name(&reading.topology, "top", 10), "al's");
    CHECK_EQUAL(node_named(&reading.topology, "top")->port_count, 81);
    CHECK_EQUAL(findings_count(&reading.findings, "ignored_line"), 1);
    CHECK_EQUAL(findings_count(&reading.findings, "one_sided_cable"), 1);
    CHECK_EQUAL(findings_count(&reading.findings, "aggregation_nodes"), 1);
    CHECK_EQUAL(findings_count(&reading.findings, "unknown_speed"), 0);
    free_reading(&reading);
}

static void ibsim_link_options_are_masks(void)
{
    static const char *const cases[][4] = {
        /* A line before the nodes, the options at each end, and the speed or the error. */
        {"", "w=1", "", "1xEDR"},
        {"", "w=4 s=2", "w=4 s=2", "8xDDR"},
        {"", "w=11 s=7", "w=3 s=3", "4xDDR"},
        {"", "w=0x10 e=7", "w=19 e=15 # note", "2xHDR"},
        {"", "s=7 e=3", "s=7 e=0", "4xQDR"},
        {"width=1", "s=1", "", "1xSDR"},
        {"extspeed=1", "", "", "4xFDR"},
        {"", "w=1", "w=2", "line 3: the cable's ends have w=1 and w=2"},
        {"", "s=8", "", "line 3: the link's speed is \"8\""},
        {"", "x=1", "", "line 3: unknown link option \"x=1\""},
        {"include \"more.net\"", "", "", "line 1: other files are not read"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char text[200];
        snprintf(text, sizeof text,
                 "%s\n" SWITCH_LINE "[1] \"a\"[1] %s\n\nHca 1 \"a\"\n[1] \"s\"[1] %s\n",
                 cases[i][0], cases[i][1], cases[i][2]);
        struct reading one = read_text(text);
        CHECK_CONTAINS(one.ok ? link_speed_text(one.topology.cables[0].settings.speed).text
                              : one.error.message,
                       cases[i][3]);
        free_reading(&one);
    }
    struct reading reading =
        read_text(SWITCH_LINE "[1] \"a\"[1] # 1xQDR\n\nHca 1 \"a\"\n[1] \"s\"[1]\n");
    REQUIRE(reading.ok);
    check_host(&reading.topology, "a", 1, 1, "1xQDR");
    free_reading(&reading);
}

static void two_adapters_need_no_switch(void)
{
    struct reading reading =
        read_text("Ca 1 \"H-1\" # \"a\"\n[1](11) \"H-2\"[1] (21) # lid 5 lmc 0 \"b\" lid 4 4xHDR\n"
                  "Ca 1 \"H-2\" # \"b\"\n[1](21) \"H-1\"[1] (11) # lid 4 lmc 0 \"a\" lid 5 4xHDR");
    REQUIRE(reading.ok);
    check_topology(&reading.topology, 0, 2, 1);
    check_host(&reading.topology, "a", 5, 1, "4xHDR");
    free_reading(&reading);
}

static void nothing_is_dropped_or_changed_without_a_finding(void)
{
    static const struct {
        const char *text, *code, *message;
        uint32_t hosts;
    } cases[] = {
        {ONE_HOST "[2] \"b\"[1]\nCa 1 \"b\"", "one_sided_cable", "Line 5", 2},
        {ONE_HOST "Ca 1 \"b\"", "left_out", "adapter \"b\" on line 5", 1},
        {ONE_HOST "[2] \"r\"[1]\nRt 1 \"r\"\n[1] \"s\"[2]", "left_out", "router \"r\"", 1},
        {ONE_HOST "[2] \"s\"[2]", "left_out", "loopback plug in port 2", 1},
        {ONE_HOST "[2] \"s\"[3] # \"s\" lid 1 4xZDR", "unknown_speed", "4xZDR", 1},
        {ONE_HOST "[2] \"b\"[1]\nCa 1 \"b\"\n[1] \"s\"[2] # lid 4 lmc 2", "lmc_unused", "LMC", 2},
        {ONE_HOST "Switch 1 \"t\" # \"t\" lid 50000", "lid_reassigned", "LID 50000 on line 5", 1},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct reading reading = read_text(cases[i].text);
        CHECK_TEXT(reading.error.message, "");
        CHECK_EQUAL(reading.topology.host_count, cases[i].hosts);
        CHECK_CONTAINS(first_message(&reading, cases[i].code), cases[i].message);
        free_reading(&reading);
    }
}

static void damage_is_refused_with_its_line(void)
{
    static const struct {
        const char *text, *message;
    } cases[] = {
        {"", "no Switch or Ca lines"},
        {"\nSW 3 1 0x00000000000000a1 4x EDR - CA 7 1 0xb1",
         "line 2: expected a port as ibnetdiscover -p"},
        {"[1] \"a\"[1]", "line 1: this port has no Switch or Ca line"},
        {ONE_HOST "caguid=0x1\nCx 1 \"b\"\n[1] \"s\"[2]", "line 7: this port has no Switch"},
        {ONE_HOST "[2] \"b", "line 5: expected [PORT]"},
        {ONE_HOST "[300] \"s\"[2]", "line 5: expected [PORT]"},
        {ONE_HOST "[2] \"b\"[1]", "line 5: the cable leads to \"b\", which is never described"},
        {ONE_HOST "[2] \"a\"[2]", "line 5: the cable leads to port 2 of \"a\""},
        {ONE_HOST "[2] \"a\"[1]", "line 5: the cable leads to \"a\"[1], but line 2"},
        {ONE_HOST "[1] \"a\"[1]", "line 5: port 1 of \"s\" is already on line 4"},
        {ONE_HOST "[5] \"a\"[1]", "line 5: \"s\" has no port 5"},
        {ONE_HOST SWITCH_LINE, "line 5: \"s\" is already described on line 3"},
        {ONE_HOST "Switch 255 \"t\"", "line 5: switch \"t\" has 255 ports"},
        {ONE_HOST "Switch 0 \"t\"", "line 5: \"t\" has an impossible port count"},
        {ONE_HOST "Ca 1 \"b\" # \"cut", "line 5: this node's line is damaged"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct reading reading = read_text(cases[i].text);
        CHECK(!reading.ok);
        CHECK_CONTAINS(reading.error.message, cases[i].message);
        free_reading(&reading);
    }
}

static void a_file_cut_anywhere_is_refused_or_whole(void)
{
    char text[sizeof grouped] = {0};
    for (size_t length = 0; length < sizeof grouped; length++) {
        memcpy(text, grouped, length);
        struct reading reading = read_text(text);
        if (reading.ok)
            check_topology(&reading.topology, 1, 3, 4);
        else
            CHECK_EQUAL(reading.error.kind, ERROR_INPUT);
        free_reading(&reading);
    }
}

int main(void)
{
    return RUN_TESTS(
        TEST(a_grouped_dump_with_every_quirk), TEST(an_ibsim_net_takes_the_defaults),
        TEST(a_port_list_is_read), TEST(ibsim_link_options_are_masks),
        TEST(two_adapters_need_no_switch), TEST(nothing_is_dropped_or_changed_without_a_finding),
        TEST(damage_is_refused_with_its_line), TEST(a_file_cut_anywhere_is_refused_or_whole));
}
