#include <stdio.h>

#include "fabric/routing/routing.h"
#include "fabric/topology/ibnetdiscover.h"
#include "fabric/topology/table_dump.h"
#include "tests/fabric/topology/fixture.h"

static const char cabling[] = "CA 1 1 0xb1 4x EDR - SW 3 10 0xa1 ( 'a' - 's' )\n"
                              "SW 3 10 0xa1 4x EDR - CA 1 1 0xb1 ( 's' - 'a' )\n"
                              "CA 2 1 0xc1 4x EDR - SW 3 8 0xa1 ( 'b' - 's' )\n"
                              "SW 3 8 0xa1 4x EDR - CA 2 1 0xc1 ( 's' - 'b' )\n";

#define HEADING                                                                                    \
    "Unicast lids [0x0-0x3] of switch Lid 3 guid 0x00000000000000a1 (s):\n"                        \
    "  Lid  Out   Destination\n"                                                                   \
    "       Port     Info \n"
#define TO_A "0x0001 010 : (Channel Adapter portguid 0x00000000000000b1: 'a')\n"
#define TO_B "0x0002 008 : (Channel Adapter portguid 0x00000000000000c1: 'b')\n"
#define TO_SELF "0x0003 000 : (Switch portguid 0x00000000000000a1: 's')\n"
#define END "3 valid lids dumped \n"

/* `finding` is part of the first one as "code: message", or "none". */
static void check_dump(const char *text, uint8_t port_to_a, uint8_t port_to_b, const char *finding)
{
    struct topology topology;
    struct findings findings = {0};
    struct error error = {0};
    REQUIRE(topology_read_ibnetdiscover(&topology, cabling, &usual_cable, &findings, &error));
    uint8_t table[4];
    REQUIRE(topology.lid_limit == COUNT_OF(table));
    REQUIRE(table_dump_read(table, &topology, text, &findings, &error));
    char first[400] = "none";
    if (findings.first)
        snprintf(first, sizeof first, "%s: %s", findings.first->kind->code,
                 findings.first->message);
    CHECK_CONTAINS(first, finding);
    CHECK_EQUAL(table[1], port_to_a);
    CHECK_EQUAL(table[2], port_to_b);
    findings_free(&findings);
    topology_free(&topology);
}

static void each_tool_s_form_is_read(void)
{
    check_dump(HEADING TO_A TO_B TO_SELF END, 10, 8, "none");
    check_dump(HEADING "\033[1;32m0x0001\033[0m\u00A0010\n" TO_B TO_SELF END, 10, 8, "none");
    check_dump("Unicast lids [0-3] of switch Lid 3 guid 0x00000000000000a1 ('s'):\n"
               "0x0001 010 # Channel Adapter portguid 0x00000000000000b1: 'a'\n"
               "0x0002 008 # Channel Adapter portguid 0x00000000000000c1: 'b'\n"
               "3 lids dumped\n",
               10, 8, "none");
    check_dump("Unicast lids [0x0-0x3] of switch DR path slid 0; dlid 0; 0,1 guid 0xa1 (x):\n"
               "0x0001 010 \n0x0002 255 \n0x0003 000 \n3 lids dumped\n",
               10, NO_ROUTE, "none");
    check_dump(HEADING TO_A TO_B TO_SELF END HEADING TO_A TO_B TO_SELF END, 10, 8, "none");
    check_dump(HEADING TO_A TO_B TO_SELF "ibroute: iberror: failed\n", 10, 8,
               "ignored_line: Line 7 ");
}

static void nodes_are_matched_by_guid_before_lid(void)
{
    check_dump(HEADING "0x0001 008 : (Channel Adapter portguid 0xc1: 'x')\n"
                       "0x0002 010 : (Channel Adapter portguid 0xb1: 'y')\n" TO_SELF END,
               10, 8, "tables_remapped: The tables and the topology give different LIDs to 2 ");
    check_dump("Unicast lids [0x0-0x3] of switch Lid 3 guid 0xee (x):\n" TO_A TO_B TO_SELF END, 10,
               8, "tables_remapped: Line 1 ");
}

static void no_route_is_guessed(void)
{
    check_dump(HEADING TO_A, 10, NO_ROUTE, "bad_tables: Line 1 of the tables starts the table of");
    check_dump(HEADING TO_A "0x0002 00", 10, NO_ROUTE, "bad_tables: Line 5 ");
    check_dump(HEADING TO_A "0x0002 0o8 :\n" TO_SELF END, 10, NO_ROUTE, "bad_tables: Line 5 ");
    check_dump(HEADING TO_A TO_SELF END, 10, NO_ROUTE, "lists 2 routes but counts 3");
    check_dump(HEADING TO_A "0x0002 011\n" TO_SELF END, 10, NO_ROUTE, "which has 10 ports");
    check_dump(HEADING TO_A TO_B "0x0001 008\n" TO_A TO_SELF, NO_ROUTE, 8,
               "bad_tables: Line 6 of the tables sends LID 1 out of port 8");
    check_dump("Unicast lids [0x0-0x3] of switch Lid 9 guid 0xee (x):\n" TO_A, NO_ROUTE, NO_ROUTE,
               "no such switch");
    check_dump(TABLE_DUMP_FILE_MARK "1.txt\n" HEADING TO_A TO_B TO_SELF END TABLE_DUMP_FILE_MARK
                                    "2.txt\n" TO_A,
               10, 8, "bad_tables: Line 1 of 2.txt ");
}

int main(void)
{
    return RUN_TESTS(TEST(each_tool_s_form_is_read), TEST(nodes_are_matched_by_guid_before_lid),
                     TEST(no_route_is_guessed));
}
