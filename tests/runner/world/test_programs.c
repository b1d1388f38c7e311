/* The steps and expressions of docs/programs.md, run end to end. */
#include "tests/runner/world/fixture.h"
#include "tests/support/check.h"

#define WRITE "{'post':'write','qp':'c'}"
#define SEND "{'post':'send','qp':'c'}"
#define RECV "{'post':'recv','qp':'c'}"
#define POLL "{'poll':'c'}"
#define ASSERT(condition) "{'assert':'" condition "'}"
#define STATE(state) "{'modify_qp':'c','state':'" state "'}"
#define WAY_UP STATE("INIT") "," STATE("RTR") "," STATE("RTS")
#define READ(keys) "{'post':'read','qp':'c','local':'a','remote':'b'," keys "}"
#define BIND(keys) "{'post':'bind','qp':'c','local':'b'," keys "}"
#define ENDS_WITH(status) POLL "," ASSERT("wc.status == " status)

/* Steps for h0 and h1, and any more keys for their connection and for both programs. */
struct pair {
    const char *client, *server, *connection, *programs;
};

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

static const struct results *run_pair(struct pair pair)
{
    return simulate(DIRECT ",'memory':{'a':{'host':'h0','size':64,'fill':1},"
                           "'b':{'host':'h1','size':64,'fill':2}},"
                           "'windows':{'w1':{'host':'h1','type':1},'w2':{'host':'h1'}},"
                           "'connections':{'c':{'between':['h0','h1'],%s}},"
                           "'programs':{'p':{'host':'h0','steps':[%s],%s},"
                           "'q':{'host':'h1','steps':[%s],%s}}",
                    or_empty(pair.connection), or_empty(pair.client), or_empty(pair.programs),
                    or_empty(pair.server), or_empty(pair.programs));
}

#define RUN(...) run_pair((struct pair){.client = __VA_ARGS__})
#define CHECK_PASSES(...) CHECK_EQUAL(RUN(__VA_ARGS__)->verdict, VERDICT_OK)
#define ALLOW_ERRORS .programs = "'allow_errors':true"

static void operators_are_those_of_c(void)
{
    CHECK_PASSES(ASSERT("1 + 2 * 3 == 7 && (1 << 4 | 1) == 17 && -7 / 2 == -3 && -7 % 2 == -1 && "
                        "~0 == -1 && (5 ^ 1) == 4 && (0 ? 1 : 2) == 2 && -8 >> 1 == -4"));
    CHECK_PASSES(ASSERT("(1 << 63) / -1 == 1 << 63 && 4KiB == 4096 && 5us == 5000"));
    CHECK_PASSES("{'set':'x','to':0}," ASSERT("!(x && 1 / x) && (!x || 1 / x)"));
}

static void loops_nest_and_conditions_choose(void)
{
    CHECK_PASSES("{'repeat':2,'as':'i','do':[{'repeat':3,'as':'j','do':["
                 "{'set':'sum','to':'sum + 10 * i + j'}]}]},"
                 "{'while':'sum % 10','do':[{'set':'sum','to':'sum + 1'}]},"
                 "{'if':'sum != 40','then':[{'assert':false}],'else':[{'set':'sum','to':1}]},"
                 "{'assert':'sum == 1'}");
    CHECK_EQUAL(RUN("{'repeat':4,'as':'i','do':[{'sleep':'i * 100ns'}]}")->end_ps, 600000);
}

static void stores_are_little_endian(void)
{
    CHECK_PASSES("{'fill':'a','length':16,'value':255},{'store':'a + 1','value':258},"
                 "{'assert':'u8(a + 1) == 2 && u8(a + 2) == 1 && all(a + 3, 6, 0) && "
                 "all(a + 9, 7, 255) && !all(a + 9, 8, 255)'}");
}

static void a_wait_on_now_ends_at_its_nanosecond(void)
{
    CHECK_EQUAL(RUN("{'wait':'3 * now > 1000'}")->end_ps, 334000);
    CHECK_EQUAL(
        RUN("{'wait':'now >= 5us'},{'set':'x','to':'now'},{'wait':'now - x == 10'}")->end_ps,
        5010000);
}

static void timeouts_are_not_errors(void)
{
    CHECK_PASSES(WRITE ",{'poll':'c','count':2,'timeout':'1us'},"
                       "{'assert':'wc.count == 1 && call.timed_out && !call.failed'},"
                       "{'wait':'u8(a) == 9','timeout':'1us'},"
                       "{'wait_event':'QP_FATAL','timeout':'1us'},"
                       "{'assert':'call.timed_out && now == 3us'}");
}

static void a_wait_sees_a_remote_write(void)
{
    /* The packet is 26 + 16 + 8 bytes, and the cable takes 10 ns. */
    CHECK_EQUAL(RUN("{'post':'write','qp':'c','local':'a','remote':'b','length':8}",
                    .server = "{'wait':'all(b, 8, 1)'}")
                    ->end_ps,
                14000);
}

/* Each server waits for its own word, and then polls its own CQ. */
static uint64_t events_with_servers(uint32_t count)
{
    const struct results *results =
        simulate(DIRECT ",'params':{'n':%u},'memory':{'a':{'host':'h0','size':8,'fill':1},"
                        "'b':{'host':'h1','size':'64KiB'}},"
                        "'connections':{'c':{'each':{'k':'1..n'},'between':['h0','h1']}},"
                        "'programs':{'p':{'each':{'k':'1..n'},'host':'h0','steps':["
                        "{'post':'write','qp':'c[k]','local':'a','remote':'b + 8 * k','length':8},"
                        "{'poll':'c[k]'}]},"
                        "'q':{'each':{'k':'1..n'},'host':'h1','steps':[{'wait':'u64(b + 8 * k)'},"
                        "{'post':'write','qp':'c[k]'},{'poll':'c[k]'}]}}",
                 count);
    CHECK_EQUAL(results->verdict, VERDICT_OK);
    return results->totals.events;
}

static void a_change_wakes_only_those_that_watch_it(void)
{
    CHECK(events_with_servers(200) <= 11 * events_with_servers(20));
}

static void a_wait_watches_all_that_it_reads(void)
{
    static const char *const conditions[] = {"u8(a + 9) || u8(a) || u8(a + 40)", "u8(a + 40) || x",
                                             "u8(a + u8(a + 8))", "u8(a + 40) || rkey(b) != key"};
    static const char *const changes[][2] = {
        {"{'store':'a','value':1}", "{'store':'a + 40','value':1}"},
        {"{'set':'x','to':1}", "{'store':'a + 33','value':-1}"},
        {"{'store':'a + 8','value':8}",
         "{'store':'a + 8','value':32},{'store':'a + 32','value':1}"},
        {"{'deregister':'b'},{'register':'b'}", "{'fill':'a','length':64,'value':1}"}};
    for (size_t i = 0; i < 2 * COUNT_OF(conditions); i++) {
        const struct results *results =
            simulate(DIRECT ",'memory':{'a':{'host':'h0','size':64},'b':{'host':'h0','size':64}},"
                            "'programs':{'p':{'host':'h0','steps':[{'set':'x','to':0},"
                            "{'set':'key','to':'rkey(b)'},{'wait':'%s'}]},"
                            "'q':{'host':'h0','steps':[{'sleep':'1us'},%s]}}",
                     conditions[i / 2], changes[i / 2][i % 2]);
        CHECK_EQUAL(results->verdict, VERDICT_OK);
        CHECK_EQUAL(results->end_ps, PS_PER_US);
    }
}

static void a_chain_moves_bytes(void)
{
    CHECK_PASSES("{'chain':[" WRITE "," READ(
        "'length':8") "]},{'poll':'c','count':2},"
                      "{'assert':'wc.wr_id == 2 && all(a, 8, 2) && u8(a + 8) == 1'}");
}

static void lists_gather_and_scatter(void)
{
    CHECK_PASSES("{'fill':'a + 32','length':3,'value':9},{'post':'send','qp':'c','sg':["
                 "{'local':'a','length':5},{'local':'a + 32','length':3}]}",
                 .server = "{'post':'recv','qp':'c','sg':[{'local':'b','length':6},"
                           "{'local':'b + 16','length':9}]},{'poll':'c'},"
                           "{'assert':'wc.byte_len == 8 && all(b, 5, 1) && u8(b + 5) == 9 && "
                           "all(b + 16, 2, 9) && u8(b + 18) == 2'}");
}

static void an_address_read_from_memory_finds_its_key(void)
{
    CHECK_PASSES(READ("'length':8") "," POLL ",{'post':'read','qp':'c','local':'a','length':1,"
                                    "'remote':'u64(a)'},{'poll':'c'},{'assert':'u8(a) == 2'}",
                 .server = "{'store':'b','value':'b + 32'}");
}

static void peers_keep_the_old_key_until_they_ask(void)
{
    CHECK_PASSES("{'sleep':'1us'}," READ("'length':8,'rkey':'rkey(b)'") "," ENDS_WITH(
                     "SUCCESS") "," READ("'length':8") "," ENDS_WITH("REM_ACCESS_ERR"),
                 .server = "{'deregister':'b'},{'register':'b'}", ALLOW_ERRORS);
}

static void a_window_covers_only_its_range(void)
{
    CHECK_PASSES(
        "{'sleep':'1us'}," READ("'length':8,'rkey':'rkey(w1)'") "," ENDS_WITH("SUCCESS") "," READ(
            "'length':9,'rkey':'rkey(w1)'") "," ENDS_WITH("REM_ACCESS_ERR"),
        .server = BIND("'window':'w1','length':8"), ALLOW_ERRORS);
}

static void a_send_invalidates_a_window(void)
{
    CHECK_PASSES(
        "{'sleep':'1us'},{'post':'send_inv','qp':'c','invalidate_rkey':'rkey(w2)'}," POLL
        "," READ("'length':8,'rkey':'rkey(w2)'") "," ENDS_WITH("REM_ACCESS_ERR"),
        .server = RECV "," BIND(
            "'window':'w2','length':8,'key':7") ",{'poll':'c','count':2},{'assert':'wc.with_inv && "
                                                "wc.invalidated_rkey == rkey(w2) && (rkey(w2) & "
                                                "255) == 7'}",
        ALLOW_ERRORS);
}

static void an_armed_cq_gives_one_event(void)
{
    CHECK_PASSES(SEND ",{'sleep':'5us'},{'post':'send','qp':'c','solicited':true}," SEND,
                 .server = "{'repeat':3,'do':[" RECV "]},{'arm':'c','solicited_only':true},"
                           "{'wait_cq_event':'c'},{'assert':'now > 5us'},"
                           "{'wait_cq_event':'c','timeout':'5us'},{'assert':'call.timed_out'}");
}

static void an_srq_tells_when_it_falls_below_its_limit(void)
{
    CHECK_PASSES("{'repeat':3,'do':[" SEND ",{'sleep':'1us'}]}",
                 .server = "{'repeat':4,'do':[{'post':'recv','srq':'s'}]},"
                           "{'modify_srq':'s','limit':2},{'wait_event':'SRQ_LIMIT_REACHED'},"
                           "{'assert':'now > 2us'},{'poll':'shared','count':3}",
                 .connection = "'srq':'s','cq':'shared'");
}

static void a_datagram_needs_the_right_key(void)
{
    CHECK_PASSES("{'post':'send_imm','qp':'c','imm':1,'qkey':1},{'post':'send_imm','qp':'c',"
                 "'imm':2,'dlid':'lid(h1)','remote_qpn':'qp_num(c, h1)'}",
                 .server = "{'post':'recv','qp':'c','local':'b','length':40},{'poll':'c'},"
                           "{'assert':'wc.imm == 2 && wc.byte_len == 40 && wc.slid == lid(h0) && "
                           "wc.src_qp == qp_num(c, h0)'}",
                 .connection = "'type':'ud'");
}

static void modify_qp_takes_what_it_omits_from_the_connection(void)
{
    CHECK_PASSES(WAY_UP "," WRITE "," POLL, .server = WAY_UP,
                 .connection = "'state':'RESET','sq_psn':77");
    CHECK_PASSES("{'modify_qp':'c','state':'SQD','en_sqd_async_notify':true}," WRITE
                 ",{'wait_event':'SQ_DRAINED'},{'poll':'c','timeout':'1us'},"
                 "{'assert':'wc.count == 0'}," STATE("RTS") "," POLL);
    CHECK_EQUAL(RUN(STATE("RTS"), .connection = "'state':'RESET'")->verdict, VERDICT_ERROR);
    CHECK_PASSES(STATE("RTR") "," ASSERT("call.failed"), ALLOW_ERRORS);
}

static void a_refused_post_ends_the_program(void)
{
    const char *steps = WRITE ",{'sleep':'1us'}," WRITE ",{'sleep':'1us'}";
    const struct results *results = RUN(steps, .connection = "'max_send_wr':1");
    CHECK_EQUAL(results->verdict, VERDICT_ERROR);
    CHECK_EQUAL(results->end_ps, 1000000);
    results = RUN(steps, .connection = "'max_send_wr':1", ALLOW_ERRORS);
    CHECK_EQUAL(results->verdict, VERDICT_OK);
    CHECK_EQUAL(results->end_ps, 1000000);
}

static void a_post_can_ask_to_outlive_its_refusal(void)
{
    const struct results *results =
        RUN("{'while':'!call.failed','do':[{'post':'recv','qp':'c','continue_if_refused':true},"
            "{'sleep':'1us'}]}",
            .connection = "'max_recv_wr':2", ALLOW_ERRORS);
    CHECK_EQUAL(results->verdict, VERDICT_OK);
    CHECK_EQUAL(results->end_ps, 3000000);
}

static void mistakes_end_the_run(void)
{
    CHECK_EQUAL(RUN("{'set':'x','to':'1 / x'}", ALLOW_ERRORS)->verdict, VERDICT_ERROR);
    CHECK_EQUAL(RUN(ASSERT("u64(a + 60)"))->verdict, VERDICT_ERROR);
    CHECK_CONTAINS(RUN(ASSERT("u8(a) == 0"))->findings.first->message, "with u8(a) = 1");
}

static void a_reset_does_not_hide_the_cause(void)
{
    /* The server resets before its NAK has crossed the cable, whether or not the client waits. */
    static const char *const clients[] = {READ("'length':8,'rkey':1") "," POLL,
                                          READ("'length':8,'rkey':1")};
    for (size_t i = 0; i < COUNT_OF(clients); i++) {
        const struct results *results =
            RUN(clients[i], "{'wait_event':'QP_ACCESS_ERR'}," STATE("RESET"));
        CHECK_EQUAL(results->verdict, VERDICT_ERROR);
        CHECK_EQUAL(findings_count(&results->findings, "remote_access"), 1);
    }
}

static void lost_work_is_never_silent(void)
{
    const struct results *results =
        simulate(DIRECT ",'programs':{'p':{'host':'h0','steps':[{'sleep':'2us'}]}},'faults':[{'"
                        "kill':'h0','at':'1us'}]");
    CHECK_EQUAL(findings_count(&results->findings, "program_killed"), 1);
    results = simulate(DIRECT ",'connections':{'c':{'between':['h0','h1'],'type':'uc'}},'programs':"
                              "{'p':{'host':'h0','steps':[" WRITE "," WRITE
                              ",{'sleep':'1us'}]}},'faults':[{'drop':{}}]");
    CHECK_EQUAL(findings_count(&results->findings, "silent_drop"), 1);
}

int main(void)
{
    return RUN_TESTS(
        TEST(operators_are_those_of_c), TEST(loops_nest_and_conditions_choose),
        TEST(stores_are_little_endian), TEST(a_wait_on_now_ends_at_its_nanosecond),
        TEST(timeouts_are_not_errors), TEST(a_wait_sees_a_remote_write),
        TEST(a_change_wakes_only_those_that_watch_it), TEST(a_wait_watches_all_that_it_reads),
        TEST(a_chain_moves_bytes), TEST(lists_gather_and_scatter),
        TEST(an_address_read_from_memory_finds_its_key),
        TEST(peers_keep_the_old_key_until_they_ask), TEST(a_window_covers_only_its_range),
        TEST(a_send_invalidates_a_window), TEST(an_armed_cq_gives_one_event),
        TEST(an_srq_tells_when_it_falls_below_its_limit), TEST(a_datagram_needs_the_right_key),
        TEST(modify_qp_takes_what_it_omits_from_the_connection),
        TEST(a_refused_post_ends_the_program), TEST(a_post_can_ask_to_outlive_its_refusal),
        TEST(mistakes_end_the_run), TEST(a_reset_does_not_hide_the_cause),
        TEST(lost_work_is_never_silent));
}
