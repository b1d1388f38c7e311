#include "tests/runner/world/fixture.h"
#include "tests/support/check.h"

#define DROP(filter) ",'faults':[{'drop':{" filter "}}]"
#define AT_H1(keys) "'connection':{'at':{'h1':{" keys "}}}"
#define ISLANDS                                                                                    \
    FABRIC("'kind':'custom','hosts':['h0','h1'],'switches':['a','b'],'links':[{'between':['h0','"  \
           "a']},{'between':['h1','b']}]")

static void findings_explain_verdicts(void)
{
    static const struct {
        const char *code, *verdict, *text;
    } cases[] = {
        {"mtu_mismatch", "ok", DIRECT PAIR("'size':8," AT_H1("'path_mtu':1024"))},
        {"mtu_rejected", "error", DIRECT PAIR(AT_H1("'path_mtu':1024"))},
        {"psn_mismatch", "error", DIRECT PAIR("'connection':{'sq_psn':100,'rq_psn':0}")},
        {"read_depth_mismatch", "ok", DIRECT PAIR("'op':'read'," AT_H1("'max_dest_rd_atomic':1"))},
        {"read_depth_zero", "deadlock",
         DIRECT PAIR("'op':'read','connection':{'max_rd_atomic':0}")},
        {"retry_exceeded", "error", DIRECT PAIR("'size':8") DROP("'probability':1")},
        {"timer_disabled", "deadlock",
         DIRECT PAIR("'size':8,'connection':{'timeout':0}") DROP("'nth':1")},
        {"fault_unused", "ok", DIRECT PAIR("'size':8") DROP("'nth':3")},
        {"no_route", "error", ISLANDS PAIR("'size':8")},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct results *results = simulate("%s", cases[i].text);
        CHECK_TEXT(verdict_name(results->verdict), cases[i].verdict);
        CHECK_TEXT(findings_count(&results->findings, cases[i].code) ? cases[i].code : "none",
                   cases[i].code);
    }
}

static void time_limit_stops_only_unfinished_runs(void)
{
    const struct results *results = simulate(DIRECT PAIR("'size':'1MiB'") ",'time_limit':'5us'");
    CHECK_EQUAL(results->verdict, VERDICT_TIME_LIMIT);
    CHECK_EQUAL(results->end_ps, 5 * PS_PER_US);
    CHECK_EQUAL(simulate(DIRECT PAIR("'size':8") ",'time_limit':'5us'")->verdict, VERDICT_OK);
}

static void filters_choose_the_packet(void)
{
    /* Of three packets, the lost one and those after it go again; all do if the ACK is lost. */
    static const struct {
        const char *filter;
        uint32_t dropped, resent;
    } cases[] = {
        {"'from':'h1'", 1, 3},
        {"'psn':1", 1, 2},
        {"'opcode':'RDMA_WRITE_MIDDLE'", 1, 2},
        {"'connection':'t'", 1, 3},
        {"'nth':2", 1, 2},
        {"'probability':0", 0, 0},
        {"'from':'h1','opcode':'RDMA_WRITE_LAST'", 0, 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct results *results =
            simulate(DIRECT PAIR("'size':'12KiB'") DROP("%s"), cases[i].filter);
        CHECK_EQUAL(results->verdict, VERDICT_OK);
        CHECK_EQUAL(results->totals.dropped, cases[i].dropped);
        CHECK_EQUAL(results->totals.retransmitted, cases[i].resent);
    }
}

int main(void)
{
    return RUN_TESTS(TEST(findings_explain_verdicts), TEST(time_limit_stops_only_unfinished_runs),
                     TEST(filters_choose_the_packet));
}
