/* Addresses on RoCE, and the services that InfiniBand leaves to a subnet manager (W9, T2). */
#include "tests/runner/world/fixture.h"
#include "tests/support/check.h"

#define ROCE_WITH(keys) "'fabric':{'kind':'roce'," keys "'topology':{'kind':'star','hosts':3}}"
#define ROCE ROCE_WITH("")
#define WRITE "{'post':'write','qp':'c'},{'poll':'c'}"

static uint64_t count(const struct results *results, const char *code)
{
    return findings_count(&results->findings, code);
}

static const struct results *write_with(const char *attributes, const char *steps)
{
    return simulate(ROCE ",'connections':{'c':{'between':['h0','h1'],'at':{'h0':{%s}}}},"
                         "'programs':{'p':{'host':'h0','steps':[%s" WRITE "]}}",
                    attributes, steps);
}

static const struct results *connect_with(const char *address)
{
    return simulate(ROCE
                    ",'connections':{'c':{'between':['h0','h1'],'at':{'h0':{'state':'INIT'}}}},"
                    "'programs':{'p':{'host':'h0','steps':[{'modify_qp':'c','state':'RTR'%s},"
                    "{'modify_qp':'c','state':'RTS'}," WRITE "]}}",
                    address);
}

static bool is_clean(const struct results *results)
{
    return results->verdict == VERDICT_OK && !results->findings.first;
}

static bool is_refused(const struct results *results)
{
    return results->verdict == VERDICT_ERROR && count(results, "lid_on_roce") == 1 &&
           !results->totals.packets;
}

static void a_lid_alone_is_refused_and_beside_a_gid_passed_over(void)
{
    CHECK(is_clean(write_with("", "{'assert':'lid(h1) == 0 && gid(h1) == 0xffff0a000002'},")));
    CHECK(is_refused(write_with("'dlid':2", "")));
    CHECK(is_clean(write_with("'dlid':3,'is_global':true", "")));
    CHECK(is_clean(write_with("'dlid':3,'dgid':'::ffff:10.0.0.2'", "")));
    CHECK(is_clean(connect_with("")));
    CHECK(is_refused(connect_with(",'dlid':'lid(h1)'")));
    CHECK(is_refused(connect_with(",'is_global':false")));
    CHECK(is_clean(connect_with(",'dlid':'lid(h1)','is_global':true")));
    CHECK(is_clean(connect_with(",'dlid':7,'dgid':'gid(h1)'")));
    CHECK(is_clean(connect_with(",'dgid':'::ffff:10.0.0.2'")));
}

/* 10.0.0.4 would be the switch, and fe80:: is InfiniBand's prefix. */
static void a_wrong_gid_times_out(void)
{
    static const char *const strangers[] = {"'dgid':'::ffff:10.0.0.4'", "'dgid':'::ffff:10.0.9.9'",
                                            "'dgid':'::ffff:192.0.2.1'", "'dgid':'fe80::a00:2'",
                                            "'dgid':'::ffff:239.0.0.1'"};
    for (size_t i = 0; i < COUNT_OF(strangers); i++) {
        const struct results *results = write_with(strangers[i], "");
        CHECK(results->verdict == VERDICT_ERROR && count(results, "unknown_gid") == 1);
        CHECK_EQUAL(results->totals.packets, 8);
    }
    const struct results *results = connect_with(",'dgid':'gid(h2)'");
    CHECK_EQUAL(count(results, "wrong_peer"), 1);
    CHECK_EQUAL(world_port_counters(simulated_world(), 2, 1).rcv_packets, 8);
}

/* IP, UDP, BTH, DETH, 8 bytes and the ICRC make 60. */
static void a_datagram_brings_its_ip_header_and_is_answered_by_it(void)
{
    CHECK(is_clean(simulate(
        ROCE
        ",'memory':{'out':{'host':'h0','size':64,'fill':7},'in':{'host':'h1','size':64,'fill':9}},"
        "'connections':{'c':{'between':['h0','h1'],'type':'ud','sl':3}},'programs':{"
        "'a':{'host':'h0','steps':[{'post':'recv','qp':'c','local':'out + 16','length':40},"
        "{'post':'send','qp':'c','local':'out','length':8},{'poll':'c','count':2}]},"
        "'b':{'host':'h1','steps':[{'post':'recv','qp':'c','local':'in','length':64},"
        "{'poll':'c'},{'assert':'wc.grh && wc.slid == 0 && wc.byte_len == 48'},"
        "{'assert':'all(in, 20, 0) && u8(in + 20) == 0x45 && u8(in + 21) == (24 << 2 | 2)'},"
        "{'assert':'u8(in + 23) == 60 && u64(in + 32) == 0x0200000a0100000a'},"
        "{'assert':'all(in + 40, 8, 7) && sgid(in) == gid(h0)'},"
        "{'post':'send','qp':'c','dgid':'sgid(in)'},{'poll':'c'}]}}")));
}

#define GROUPS ROCE_WITH("'multicast':{'one':{},'two':{'mgid':'%s'}},")

/* 239.0.64.0 is 16,383 groups after 239.0.0.1, so the switches cannot tell the two apart. */
static void a_group_is_known_by_its_gid(void)
{
    static const char *const others[] = {"::ffff:239.0.64.0", "ff12::9"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        CHECK(is_clean(simulate(
            GROUPS ",'memory':{'in':{'each':{'k':'1..2'},'host':'h{k}','size':64}},'connections':{"
                   "'c':{'between':['h0','h1'],'type':'ud','at':{'h1':{'groups':['one']}}},"
                   "'d':{'between':['h0','h2'],'type':'ud','at':{'h2':{'groups':['two']}}}},"
                   "'programs':{'a':{'host':'h0','steps':["
                   "{'post':'send_imm','qp':'c','group':'one','imm':1},"
                   "{'post':'send_imm','qp':'c','group':'two','imm':2},{'poll':'c','count':2}]},"
                   "'b':{'host':'h1','steps':[{'post':'recv','qp':'c','local':'in[1]','length':64},"
                   "{'poll':'c'},{'assert':'wc.imm == 1 && u8(in[1] + 36) == 239'}]},"
                   "'e':{'host':'h2','steps':[{'post':'recv','qp':'d','local':'in[2]','length':64},"
                   "{'poll':'d'},{'assert':'wc.imm == 2 && u8(in[2] + 36) == 239'}]}}",
            others[i])));
}

/* REQ, REP and RTU, and then the Write and its ACK. */
static void set_up_asks_no_administrator(void)
{
    const struct results *results =
        simulate(ROCE ",'connections':{'c':{'between':['h1','h2'],'setup':'cm'}},"
                      "'programs':{'p':{'host':'h1','steps':[" WRITE "]}}");
    CHECK(is_clean(results) && results->totals.packets == 5);
    results = simulate(ROCE TRAFFIC("'pattern':'pairs','pairs':[['h1','h2']],'size':8,"
                                    "'connection':{'setup':'cm'}"));
    CHECK(is_clean(results) && results->totals.packets == 5);
}

int main(void)
{
    return RUN_TESTS(TEST(a_lid_alone_is_refused_and_beside_a_gid_passed_over),
                     TEST(a_wrong_gid_times_out),
                     TEST(a_datagram_brings_its_ip_header_and_is_answered_by_it),
                     TEST(a_group_is_known_by_its_gid), TEST(set_up_asks_no_administrator));
}
