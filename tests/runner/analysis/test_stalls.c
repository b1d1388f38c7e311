#include <string.h>

#include "tests/runner/world/fixture.h"
#include "tests/support/check.h"

#define SEND "{'post':'send','qp':'c','local':'a','length':8}"
#define REPLY "{'post':'send','qp':'c','local':'b','length':8}"
#define RECV(region) "{'post':'recv','qp':'c','local':'" region "','length':8}"
#define READ "{'post':'read','qp':'c','local':'a','remote':'b','length':8}"
#define WRITE(keys) "{'post':'write','qp':'c','local':'a','remote':'b','length':8" keys "}"
#define TRY_LOCK "{'post':'compare_swap','qp':'c','local':'a','remote':'b','compare':0,'swap':1}"
#define POLL "{'poll':'c'}"
#define SLEEP(time) "{'sleep':'" time "'}"
#define WAIT(condition) "{'wait':'" condition "'}"
#define WHILE(condition, steps) "{'while':'" condition "','do':[" steps "]}"
#define CLEAR(region) "{'store':'" region "','value':0}"
#define NOISE "'traffic':{'t':{'pattern':'all_to_all','duration':'1000s','background':true}}"
#define UNRULY                                                                                     \
    "'time_limit':'1ms','faults':[{'drop':{'probability':0.1}},"                                   \
    "{'duplicate':{'probability':0.2}},{'delay':{'probability':0.3,'by':'20us'}}]"
#define TICKER WHILE("1", SLEEP("1us"))

/* A client on h0, and a server and a background program on h1. Regions a, b and x start as ones. */
struct stall_case {
    const char *client, *server, *background, *connection, *more;
};

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

static const struct results *run_with(const struct results *(*run)(const char *, ...),
                                      struct stall_case test)
{
    return run(
        DIRECT
        ",'memory':{'a':{'host':'h0','size':8,'fill':1},'b':{'host':'h1','size':8,'fill':1},'x':{'"
        "host':'h1','size':8,'fill':1}},"
        "'connections':{'c':{'between':['h0','h1'],%s}},"
        "'programs':{'client':{'host':'h0','steps':[%s]},'server':{'host':'h1','steps':[%s]},"
        "'idler':{'host':'h1','background':true,'steps':[%s]}},%s",
        or_empty(test.connection), or_empty(test.client), or_empty(test.server),
        or_empty(test.background), or_empty(test.more));
}

#define RUN(...) run_with(simulate, (struct stall_case){.client = __VA_ARGS__})

static const char *first_error(const struct results *results)
{
    for (const struct finding *finding = results->findings.first; finding; finding = finding->next)
        if (finding->kind->severity == SEVERITY_ERROR)
            return finding->kind->code;
    return "none";
}

static const char *waits_for(const struct results *results, const char *who)
{
    for (uint32_t i = 0; i < results->stall.waiter_count; i++)
        if (strcmp(results->stall.waiters[i].who, who) == 0)
            return results->stall.waiters[i].waits_for;
    return "";
}

static void each_stall_has_its_verdict_cause_and_words(void)
{
    static const struct {
        const char *verdict, *code, *who, *words;
        struct stall_case test;
    } cases[] = {
        {"deadlock",
         "never_satisfied",
         "client",
         "n > 3, with n = 2 (programs.client.steps.1)",
         {.client = "{'set':'n','to':2}," WAIT("n > 3")}},
        {"deadlock", "never_satisfied", "client", "nothing is outstanding", {.client = POLL}},
        {"deadlock",
         "never_satisfied",
         "client",
         "COMM_EST",
         {.client = "{'wait_event':'COMM_EST'}"}},
        {"deadlock",
         "unsignaled_wait",
         "client",
         "1 of 128 send slots",
         {.client = WRITE(",'signaled':false") "," POLL}},
        {"deadlock",
         "missed_event",
         "client",
         "is armed and holds 1",
         {.client = WRITE("") "," SLEEP("1us") ",{'arm':'c'},{'wait_cq_event':'c'}"}},
        {"deadlock",
         "read_depth_zero",
         "QP c at h0",
         "max_rd_atomic, which is 0",
         {.client = READ "," POLL, .connection = "'max_rd_atomic':0"}},
        {"deadlock",
         "queue_drained",
         "QP c at h0",
         "SQD",
         {.client = READ "," POLL, .connection = "'state':'SQD'"}},
        {"deadlock",
         "timer_disabled",
         "QP c at h0",
         "its fence holds the Write",
         {.client = READ "," WRITE(",'fence':true") "," POLL,
          .connection = "'timeout':0",
          .more = "'faults':[{'drop':{}}]"}},
        {"deadlock",
         "timer_disabled",
         "QP c at h0",
         "end-to-end credits holds the Send",
         {.client = SEND "," SEND "," POLL,
          .connection = "'timeout':0",
          .more = "'faults':[{'drop':{}}]"}},
        {"deadlock",
         "peer_not_ready",
         "QP c at h0",
         "timeout 0",
         {.client = READ "," POLL, .connection = "'timeout':0,'at':{'h1':{'state':'INIT'}}"}},
        {"livelock", "endless_rnr", "QP c at h0", "every 640 us", {.client = SEND "," POLL}},
        {"livelock",
         "polling_loop",
         "server",
         "u8(b) = 1",
         {.server = WHILE("u8(b)", SLEEP("1us"))}},
        {"livelock",
         "polling_loop",
         "client",
         "while u64(a)",
         {.client = WHILE("u64(a)", TRY_LOCK "," POLL)}},
        {"livelock",
         "polling_loop",
         "client",
         "wc.count",
         {.client = WHILE("wc.count == 0", "{'poll':'c','timeout':'1us'}")}},
        /* Work that goes on for ever, and cannot help, hides nothing. */
        {"livelock",
         "endless_rnr",
         "client",
         "QP c at h0",
         {.client = SEND "," POLL, .background = TICKER}},
        {"livelock",
         "endless_rnr",
         "client",
         "QP c at h0",
         {.client = SEND "," POLL,
          .background = WHILE("1", SLEEP("1us") ",{'if':'u8(x) == 0','then':[" RECV("b") "]}")}},
        {"deadlock",
         "never_satisfied",
         "server",
         "u8(b)",
         {.server = WAIT("u8(b) == 0"), .background = WHILE("1", SLEEP("1us") "," CLEAR("x"))}},
        {"deadlock", "never_satisfied", "client", "completion", {.client = POLL, .more = NOISE}},
        {"deadlock",
         "timer_disabled",
         "QP c at h0",
         "timeout 0",
         {.client = READ "," POLL,
          .connection = "'timeout':0",
          .more = NOISE ",'faults':[{'drop':{'connection':'c'}}]"}},
        {"deadlock",
         "never_satisfied",
         "server",
         "1 receive has no message",
         {.client = SEND,
          .server = RECV("b") "," POLL,
          .connection = "'type':'uc'",
          .more = NOISE ",'faults':[{'drop':{'connection':'c'}}]"}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct results *results = run_with(simulate, cases[i].test);
        CHECK_TEXT(verdict_name(results->verdict), cases[i].verdict);
        CHECK_TEXT(first_error(results), cases[i].code);
        CHECK_CONTAINS(waits_for(results, cases[i].who), cases[i].words);
        CHECK_BETWEEN(results->end_ps, 0, 10 * PS_PER_US);
    }
}

static void completions_on_another_cq_do_not_hide_a_polling_loop(void)
{
    const struct results *results =
        simulate(DIRECT ",'connections':{'c':{'between':['h0','h1']},'d':{'between':['h0','h1']}},"
                        "'time_limit':'1ms','programs':{'client':{'host':'h0','steps':[%s]},"
                        "'idler':{'host':'h0','background':true,'steps':[%s]}}",
                 WHILE("wc.count == 0", "{'poll':'c','timeout':'1us'}"),
                 WHILE("1", "{'post':'write','qp':'d','length':0},{'poll':'d'}"));
    CHECK_TEXT(first_error(results), "polling_loop");
    CHECK_BETWEEN(results->end_ps, 0, 10 * PS_PER_US);
}

static const char *message(const struct results *results, const char *code)
{
    for (const struct finding *finding = results->findings.first; finding; finding = finding->next)
        if (strcmp(finding->kind->code, code) == 0)
            return finding->message;
    return "";
}

static void messages_give_both_sides_and_repeat_nothing(void)
{
    CHECK_TEXT(message(RUN(POLL), "never_satisfied"),
               "Nothing that can still run will end the wait of client (programs.client.steps.0).");
    CHECK_TEXT(message(RUN("{'assert':'all(a, 8, u8(a) + 1)'}"), "assertion_failed"),
               "client (programs.client.steps.0): this is false at 0 ns: all(a, 8, u8(a) + 1), "
               "with u8(a) = 1");
    CHECK_CONTAINS(message(simulate(DIRECT PAIR("'connection':{'at':{'h1':{'path_mtu':1024}}}")),
                           "mtu_rejected"),
                   "h0 sends packets for a path_mtu of 4096, and h1 has 1024");
    CHECK_CONTAINS(message(RUN("{'modify_qp':'c','state':'RTS','max_rd_atomic':9}",
                               .connection = "'state':'RTR','max_rd_atomic':8",
                               .more = "'hca':{'profile':'ideal','max_qp_init_rd_atom':8}"),
                           "call_failed"),
                   "max_qp_init_rd_atom is 8; take the smaller");
}

static void a_cycle_is_given_edge_by_edge(void)
{
    /* The server would post the receive once it saw the Write, which is queued behind the Send. */
    const struct results *results =
        RUN(SEND "," WRITE("") "," POLL, WAIT("u8(b) == 0") "," RECV("x"));
    CHECK_EQUAL(results->verdict, VERDICT_LIVELOCK);
    REQUIRE(results->stall.cycle_length == 2);
    CHECK_CONTAINS(waits_for(results, "QP c at h0"), "up to server");
    CHECK_CONTAINS(waits_for(results, "server"), "up to QP c at h0");

    results = RUN(RECV("a") "," POLL "," SEND, RECV("b") "," POLL "," REPLY);
    CHECK_TEXT(first_error(results), "wait_cycle");
    CHECK_EQUAL(results->stall.cycle_length, 2);
    CHECK_EQUAL(RUN(RECV("a") "," POLL "," SEND, RECV("b") "," POLL)->stall.cycle_length, 0);
}

static void what_is_only_slow_is_left_to_finish(void)
{
    static const struct stall_case cases[] = {
        {.client = SEND "," POLL, .background = SLEEP("5ms") "," RECV("b")},
        {.client = SEND "," POLL, .server = WAIT("now > 5000000") "," RECV("b")},
        {.client = SEND "," POLL,
         .server = WAIT("u8(x) == 0") "," RECV("b"),
         .background = "{'compute':'5ms'}," CLEAR("x")},
        {.client = WHILE("u64(a)", TRY_LOCK "," POLL), .background = SLEEP("5ms") "," CLEAR("b")},
        {.client = READ "," POLL,
         .connection = "'timeout':0",
         .more = "'faults':[{'delay':{'by':'5ms'}}]"},
        {.client = SEND,
         .server = RECV("b") "," POLL,
         .connection = "'type':'uc'",
         .more = "'faults':[{'delay':{'by':'5ms'}}]"},
        {.server = WHILE("n < 5000", SLEEP("1us") ",{'set':'n','to':'n + 1'}")},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct results *results = run_with(simulate, cases[i]);
        CHECK_EQUAL(results->verdict, VERDICT_OK);
        CHECK_BETWEEN(results->end_ps, 5 * PS_PER_MS, 6 * PS_PER_MS);
    }
    /* A fault that is still to come ends the retries with an error. */
    CHECK_TEXT(first_error(RUN(SEND "," POLL, .more = "'faults':[{'kill':'h1','at':'5ms'}]")),
               "peer_gone");
}

/* The first two responses are the RNR NAK and the RESYNC's ACK. */
static void an_rd_send_that_was_refused_and_then_lost_its_ack_is_not_stuck(void)
{
    const struct results *results =
        RUN(SEND "," POLL, SLEEP("100us") "," RECV("b") "," POLL, .connection = "'type':'rd'",
            .more = "'faults':[{'drop':{'from':'h1','nth':3}}]");
    CHECK_EQUAL(results->verdict, VERDICT_OK);
    CHECK(results->end_ps > 67 * PS_PER_MS);
    CHECK_TEXT(first_error(RUN(SEND "," POLL, .connection = "'type':'rd'")), "endless_rnr");
}

static void the_time_limit_is_the_answer_only_if_nothing_is_stuck(void)
{
    const struct results *results =
        RUN(SEND "," POLL, SLEEP("1s") "," RECV("b"), .more = "'time_limit':'2ms'");
    CHECK_EQUAL(results->verdict, VERDICT_TIME_LIMIT);
    CHECK_EQUAL(findings_count(&results->findings, "still_running"), 2);
    CHECK_TEXT(first_error(RUN(SEND "," POLL, SLEEP("1s"), .more = "'time_limit':'2ms'")),
               "endless_rnr");
    CHECK_EQUAL(RUN(WHILE("1", READ "," POLL), .more = "'time_limit':'20us'")->verdict,
                VERDICT_TIME_LIMIT);
}

static const char *random_steps(struct arena *arena, uint64_t *random, bool is_client,
                                uint32_t depth)
{
    static const char *const steps[2][9] = {
        {POLL, REPLY, RECV("b"), RECV("x"), CLEAR("b"), CLEAR("x"), "{'set':'n','to':1}",
         "{'post':'write','qp':'c','local':'x','remote':'a','length':8}",
         "{'poll':'c','timeout':'2us'}"},
        {POLL, SEND, RECV("a"), READ "," POLL, TRY_LOCK "," POLL, WRITE(""),
         WRITE(",'signaled':false"), CLEAR("a"), "{'poll':'c','timeout':'2us'}"},
    };
    static const char *const conditions[2][4] = {{"u8(b)", "u8(x)", "n == 0", "wc.count == 0"},
                                                 {"u8(a)", "u8(a)", "n == 0", "wc.count == 0"}};
    const char *text = "";
    for (uint64_t count = test_random(random, 4); text && count > 0; count--) {
        const char *condition = conditions[is_client][test_random(random, 4)];
        uint64_t kind = test_random(random, depth ? 12 : 9);
        const char *body = kind >= 9 ? random_steps(arena, random, is_client, depth - 1) : "";
        if (kind < 6)
            text = arena_format(arena, "%s%s,", text, steps[is_client][test_random(random, 9)]);
        else if (kind < 8)
            text =
                arena_format(arena, "%s{'sleep':'%uus'},", text, (uint32_t)test_random(random, 30));
        else if (kind == 8)
            text = arena_format(arena, "%s{'wait':'!(%s)'},", text, condition);
        else if (kind == 9)
            text = arena_format(arena, "%s{'if':'%s','then':[%s]},", text, condition, body);
        else
            text = arena_format(arena, "%s{'while':'%s','do':[%s" SLEEP("3us") "]},", text,
                                condition, body);
    }
    return text;
}

/* The oracle is the same scenario left to run for far longer than any of its sleeps. */
static void no_run_that_would_finish_is_called_stalled(void)
{
    static const struct stall_case settings[] = {
        {.connection = "'min_rnr_timer':1", .more = "'time_limit':'1ms'"},
        {.connection = "'min_rnr_timer':1,'timeout':0", .more = UNRULY},
        {.connection = "'type':'uc'", .more = UNRULY},
    };
    uint64_t stalls = 0;
    uint64_t seeds = test_seed_count(300);
    for (uint64_t seed = 1; seed <= seeds; seed++) {
        struct arena arena = {0};
        uint64_t random = seed;
        struct stall_case test = settings[seed % COUNT_OF(settings)];
        test.client =
            arena_format(&arena, "{'set':'n','to':0},%s", random_steps(&arena, &random, true, 2));
        test.server =
            arena_format(&arena, "{'set':'n','to':0},%s", random_steps(&arena, &random, false, 2));
        test.background = random_steps(&arena, &random, false, 2);
        const struct results *results = run_with(simulate, test);
        enum verdict judged = results->verdict;
        uint64_t end_ps = results->end_ps;
        results = run_with(simulate_unanalysed, test);
        bool is_stalled = judged == VERDICT_DEADLOCK || judged == VERDICT_LIVELOCK;
        bool agrees = is_stalled ? results->verdict != VERDICT_OK
                                 : judged == results->verdict &&
                                       (judged != VERDICT_OK || end_ps == results->end_ps);
        stalls += is_stalled;
        arena_free(&arena);
        if (!CHECK_EQUAL(agrees ? 0 : seed, 0))
            return;
    }
    CHECK_BETWEEN(stalls, 0.1 * (double)seeds, 0.9 * (double)seeds);
}

int main(void)
{
    return RUN_TESTS(TEST(each_stall_has_its_verdict_cause_and_words),
                     TEST(completions_on_another_cq_do_not_hide_a_polling_loop),
                     TEST(messages_give_both_sides_and_repeat_nothing),
                     TEST(a_cycle_is_given_edge_by_edge), TEST(what_is_only_slow_is_left_to_finish),
                     TEST(an_rd_send_that_was_refused_and_then_lost_its_ack_is_not_stuck),
                     TEST(the_time_limit_is_the_answer_only_if_nothing_is_stuck),
                     TEST(no_run_that_would_finish_is_called_stalled));
}
