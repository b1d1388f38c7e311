/* ibtwin explore, and the replay of what it writes. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "tests/runner/cli/program.h"

#define EXPLORE(...) IBTWIN(&scratch, "explore", "race.json", "--runs=100", __VA_ARGS__)
#define REPLAY(choices) IBTWIN(&scratch, "run", "race.json", "--set", "choices=[" choices "]")
#define CHOICE(keys) "{\"kind\": \"response_fetch\", \"delay\": \"1us\", " keys "}"
#define ON_C "\"host\": \"h1\", \"of\": \"c\""

static struct scratch enter_with_race(void)
{
    struct scratch scratch = enter_with_scenario();
    scratch_write("race.json",
                  "{\"fabric\": {\"topology\": \"direct\"}, \"expect\": {\"verdict\": \"ok\"},\n"
                  " \"memory\": {\"a\": {\"host\": \"h0\", \"size\": 16},\n"
                  "  \"b\": {\"host\": \"h1\", \"size\": 8, \"fill\": 2}},\n"
                  " \"connections\": {\"c\": {\"between\": [\"h0\", \"h1\"]}},\n"
                  " \"programs\": {\"p\": {\"host\": \"h0\", \"steps\": [\n"
                  "  {\"post\": \"read\", \"qp\": \"c\", \"local\": \"a\", \"remote\": \"b\",\n"
                  "   \"length\": 8},\n"
                  "  {\"post\": \"write\", \"qp\": \"c\", \"local\": \"a + 8\", \"length\": 8,\n"
                  "   \"remote\": \"b\"},\n"
                  "  {\"poll\": \"c\", \"count\": 2}, {\"assert\": \"u8(a) == 2\"}]}}}\n");
    return scratch;
}

static void a_failure_replays_and_a_clean_search_removes_it(void)
{
    struct scratch scratch = enter_with_race();
    struct outcome found = EXPLORE("--out=it's");
    CHECK_EQUAL(found.status, 1);
    CHECK_CONTAINS(found.out, " of 100 runs failed");
    CHECK_CONTAINS(found.out, "h1 fetched the response to a Read on c");
    CHECK_CONTAINS(found.out, "ibtwin run 'it'\\''s/failing.json'\n");
    struct outcome replay = IBTWIN(&scratch, "run", "it's/failing.json");
    CHECK_EQUAL(replay.status, 1);
    CHECK_CONTAINS(replay.out, "assertion_failed: ");
    CHECK_CONTAINS(replay.out, "h1 fetched the response to a Read on c");
    CHECK_CONTAINS(scratch_read(&scratch, "results/runs/failing/scenario.json"), "\"expect\": {}");

    struct outcome clean = EXPLORE("--out=it's", "--set", "programs.p.steps.1.fence=true");
    CHECK_EQUAL(clean.status, 0);
    CHECK_TEXT(clean.out, "Failures: none found in 100 runs\n");
    CHECK_TEXT(scratch_list(&scratch, "it's"), ".ibtwin-files explore.json ");
    scratch_leave(&scratch);
}

static void the_number_of_jobs_changes_no_byte(void)
{
    struct scratch scratch = enter_with_race();
    struct outcome one = EXPLORE("--jobs=1", "--json", "--out=one");
    CHECK_CONTAINS(one.out, "\"runs\": 100,");
    CHECK_TEXT(EXPLORE("--jobs=3", "--json", "--out=three").out, one.out);
    CHECK_TEXT(scratch_read(&scratch, "three/explore.json"), one.out);
    CHECK_TEXT(scratch_read(&scratch, "three/failing.json"),
               scratch_read(&scratch, "one/failing.json"));
    scratch_leave(&scratch);
}

static void each_combination_gets_a_row_and_a_replay_that_stands_alone(void)
{
    struct scratch scratch = enter_with_race();
    scratch_write("pair.txt", "Hca 1 \"h0\"\n[1] \"h1\"[1]\n\nHca 1 \"h1\"\n[1] \"h0\"[1]\n");
    struct outcome found =
        EXPLORE("--vary", "programs.p.steps.1.fence=true,false", "--out=out", "--vary",
                "fabric.topology=direct,{\"kind\": \"file\", \"path\": \"pair.txt\"}");
    CHECK_EQUAL(found.status, 1);
    CHECK_CONTAINS(found.out, "\"pair.txt\"}  none found in 100 runs\nfalse ");
    CHECK_TEXT(scratch_list(&scratch, "out"), ".ibtwin-files explore.json failing-4-topology.txt "
                                              "failing-4.json failing.json report.html ");
    CHECK_EQUAL(remove("pair.txt"), 0);
    CHECK_CONTAINS(IBTWIN(&scratch, "run", "out/failing-4.json").out, "assertion_failed: ");
    scratch_leave(&scratch);
}

static void a_search_that_proves_nothing_says_so(void)
{
    struct scratch scratch = enter_with_race();
    CHECK_CONTAINS(IBTWIN(&scratch, "explore", "s.json", "--runs=9").out, "nothing could vary");
    struct outcome cut = EXPLORE("--set=time_limit=1ns");
    CHECK_EQUAL(cut.status, 0);
    CHECK_CONTAINS(cut.out, "100 inconclusive");
    scratch_leave(&scratch);
}

static void check_refused(struct outcome outcome, const char *message)
{
    CHECK_EQUAL(outcome.status, 2);
    CHECK_CONTAINS(outcome.err, message);
}

static void bad_input_writes_nothing(void)
{
    struct scratch scratch = enter_with_race();
    check_refused(EXPLORE("--jobs=0"), "--jobs: got \"0\"; use a whole number from 1");
    check_refused(EXPLORE("--vary=seed"), "write PATH=V1,V2");
    check_refused(EXPLORE("--vary=seed=1,,2"), "a value is empty");
    check_refused(EXPLORE("--vary=seed=[1,2"), "close every bracket");
    check_refused(EXPLORE("--vary=seed=1", "--vary=seed=2"), "varied twice");
    check_refused(EXPLORE("--vary=seed=1,2", "--seed=3"), "also given by --seed");
    check_refused(EXPLORE("--vary=connections.c.path_mtu=256,1500"), "combination 2 of --vary");
    check_refused(REPLAY(CHOICE("\"host\": \"h7\", \"of\": \"c\"")), "choices.0.host");
    check_refused(REPLAY(CHOICE("\"host\": \"h1\", \"of\": \"p\"")), "is not a connection of");
    check_refused(REPLAY(CHOICE(ON_C ", \"first_line\": 1")), "add line_count");
    check_refused(REPLAY(CHOICE(ON_C) "," CHOICE(ON_C)), "choices.1: it has the kind");
    CHECK_TEXT(scratch_list(&scratch, "."), "race.json s.json ");
    scratch_leave(&scratch);
}

static void a_choice_that_delays_nothing_draws_a_warning(void)
{
    struct scratch scratch = enter_with_race();
    CHECK_CONTAINS(REPLAY(CHOICE(ON_C ", \"nth\": 2")).out, "warning: unused_choice");
    CHECK_CONTAINS(REPLAY(CHOICE(ON_C ", \"first_line\": 1, \"line_count\": 1")).out,
                   "or it had fewer lines");
    scratch_leave(&scratch);
}

/* Starts a search that would take days, and waits for its one worker. */
static pid_t start_long_search(struct scratch *scratch, struct process *process)
{
    *process = program_start(WORDS("explore", "race.json", "--runs=1000000000", "--jobs=1"), 0);
    const char *path =
        arena_format(&scratch->arena, "/proc/%d/task/%d/children", process->id, process->id);
    char line[32] = "";
    for (uint32_t tries = 0; !*line && tries < 30000; tries++) {
        FILE *file = fopen(path, "r");
        if (!file)
            break;
        if (!fgets(line, sizeof line, file))
            nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
        fclose(file);
    }
    pid_t worker = (pid_t)strtol(line, NULL, 10);
    if (worker <= 0)
        kill(process->id, SIGKILL);
    REQUIRE(worker > 0);
    return worker;
}

static void an_interrupt_or_a_dead_worker_ends_it_cleanly(void)
{
    struct scratch scratch = enter_with_race();
    struct process process;
    pid_t worker = start_long_search(&scratch, &process);
    kill(process.id, SIGTERM);
    CHECK_EQUAL(program_finish(&scratch, process).status, -SIGTERM);
    CHECK(kill(worker, 0) != 0);

    kill(start_long_search(&scratch, &process), SIGKILL);
    struct outcome crashed = program_finish(&scratch, process);
    CHECK_EQUAL(crashed.status, 3);
    CHECK_CONTAINS(crashed.err, "ibtwin: run ");
    CHECK_CONTAINS(crashed.err, "its worker died (Killed)");
    CHECK_TEXT(scratch_list(&scratch, "."), "race.json s.json ");
    scratch_leave(&scratch);
}

int main(void)
{
    return RUN_TESTS(TEST(a_failure_replays_and_a_clean_search_removes_it),
                     TEST(the_number_of_jobs_changes_no_byte),
                     TEST(each_combination_gets_a_row_and_a_replay_that_stands_alone),
                     TEST(a_search_that_proves_nothing_says_so), TEST(bad_input_writes_nothing),
                     TEST(a_choice_that_delays_nothing_draws_a_warning),
                     TEST(an_interrupt_or_a_dead_worker_ends_it_cleanly));
}
