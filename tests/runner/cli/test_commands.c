/* Command lines, exit statuses and the two output streams. */
#include <string.h>

#include "tests/runner/cli/program.h"

#define LOSE_EVERYTHING "--set=faults=[{\"drop\": {\"probability\": 1}}]"

static void help_and_version_need_no_scenario(void)
{
    const struct {
        const char *const *words;
        const char *part;
    } cases[] = {
        {WORDS("--help"), "Commands:"},
        {WORDS("-h"), "Commands:"},
        {WORDS("help"), "Commands:"},
        {WORDS("help", "run"), "--trace LIST"},
        {WORDS("run", "-h"), "--trace LIST"},
        {WORDS("run", "absent.json", "--help"), "--trace LIST"},
        {WORDS("help", "--help"), "[COMMAND]"},
        {WORDS("--version"), "ibtwin "},
    };
    struct scratch scratch = scratch_enter();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct outcome run = program_finish(&scratch, program_start(cases[i].words, 0));
        CHECK_EQUAL(run.status, 0);
        CHECK_CONTAINS(run.out, cases[i].part);
        CHECK_TEXT(run.err, "");
    }
    scratch_leave(&scratch);
}

static void bad_input_exits_2_and_writes_nothing(void)
{
    const struct {
        const char *const *words;
        const char *part;
    } cases[] = {
        {WORDS(NULL), "--help"},
        {WORDS("rnu", "s.json"), "did you mean \"run\""},
        {WORDS("--verison"), "did you mean \"--version\""},
        {WORDS("s.json"), "ibtwin run s.json"},
        {WORDS("help", "nothing"), "unknown command \"nothing\""},
        {WORDS("run"), "needs a SCENARIO"},
        {WORDS("run", "s.json", "t.json"), "t.json"},
        {WORDS("run", "absent.json"), "absent.json"},
        {WORDS("run", "s.json", "--varaint=x"), "did you mean \"--variant\""},
        {WORDS("run", "s.json", "--out"), "--out needs a value"},
        {WORDS("run", "s.json", "--out", "--json"), "--out needs a value"},
        {WORDS("run", "s.json", "--json=no"), "takes no value"},
        {WORDS("run", "s.json", "--seed=1", "--seed=2"), "twice"},
        {WORDS("run", "s.json", "--seed", "many"), "many"},
        {WORDS("run", "s.json", "--trace", "packets,pakets"),
         "\"pakets\"; did you mean \"packets\""},
        {WORDS("run", "s.json", "--variant", "absent"), "absent"},
        {WORDS("run", "s.json", "--set", "traffic.t.szie=1"), "size"},
        {WORDS("run", "s.json", "--\x1b[2J"), "--\\x1b[2J"},
    };
    struct scratch scratch = enter_with_scenario();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct outcome run = program_finish(&scratch, program_start(cases[i].words, 0));
        CHECK_EQUAL(run.status, 2);
        CHECK_CONTAINS(run.err, cases[i].part);
        CHECK_TEXT(run.out, "");
        CHECK_TEXT(scratch_list(&scratch, "."), "s.json ");
    }
    scratch_leave(&scratch);
}

static void the_summary_starts_with_the_verdict(void)
{
    struct scratch scratch = enter_with_scenario();
    struct outcome run = IBTWIN(&scratch, "run", "s.json");
    CHECK_EQUAL(run.status, 0);
    CHECK(strstr(run.out, "ok: 1 message completed") == run.out);
    CHECK_CONTAINS(run.out, "Results are in results/runs/s\n");
    CHECK(scratch_read(&scratch, "results/runs/s/summary.json") != NULL);

    run = IBTWIN(&scratch, "run", "s.json", LOSE_EVERYTHING);
    CHECK_EQUAL(run.status, 1);
    CHECK(strstr(run.out, "error: 0 messages completed and 1 failed") == run.out);
    scratch_leave(&scratch);
}

static void expectations_decide_the_exit_status(void)
{
    struct scratch scratch = enter_with_scenario();
    scratch_write("want.json", "{\"verdict\": \"error\", \"traffic.t.bytes\": 0}");
    struct outcome run = IBTWIN(&scratch, "run", "s.json", "--expect=want.json", LOSE_EVERYTHING);
    CHECK_EQUAL(run.status, 0);
    CHECK_CONTAINS(run.out, "2 of 2 met");

    run = IBTWIN(&scratch, "run", "s.json", "--expect=want.json");
    CHECK_EQUAL(run.status, 1);
    CHECK_CONTAINS(run.out, "traffic.t.bytes: got 4096, want 0");

    run = IBTWIN(&scratch, "run", "s.json", "--expect=want.json", "--json");
    CHECK_EQUAL(run.status, 1);
    CHECK_TEXT(run.out, scratch_read(&scratch, "results/runs/s/summary.json"));
    CHECK_CONTAINS(run.err, "traffic.t.bytes: got 4096, want 0");
    scratch_leave(&scratch);
}

static void json_is_alone_and_quiet_is_silent(void)
{
    struct scratch scratch = enter_with_scenario();
    struct outcome run = IBTWIN(&scratch, "run", "--json", "--out", "out", "--", "s.json");
    CHECK_EQUAL(run.status, 0);
    CHECK_TEXT(run.out, scratch_read(&scratch, "out/summary.json"));
    run = IBTWIN(&scratch, "run", "s.json", "--quiet");
    CHECK_EQUAL(run.status, 0);
    CHECK_TEXT(run.out, "");
    CHECK_TEXT(run.err, "");
    scratch_leave(&scratch);
}

static void output_that_cannot_be_written_exits_3(void)
{
    struct scratch scratch = enter_with_scenario();
    struct outcome run = IBTWIN(&scratch, "run", "s.json", "--out", "s.json/out");
    CHECK_EQUAL(run.status, 3);
    CHECK_CONTAINS(run.err, "cannot write s.json/out");
    run = program_finish(&scratch, program_start(WORDS("help", "run"), 100));
    CHECK_EQUAL(run.status, 3);
    CHECK_CONTAINS(run.err, "standard output");
    scratch_leave(&scratch);
}

int main(void)
{
    return RUN_TESTS(
        TEST(help_and_version_need_no_scenario), TEST(bad_input_exits_2_and_writes_nothing),
        TEST(the_summary_starts_with_the_verdict), TEST(expectations_decide_the_exit_status),
        TEST(json_is_alone_and_quiet_is_silent), TEST(output_that_cannot_be_written_exits_3));
}
