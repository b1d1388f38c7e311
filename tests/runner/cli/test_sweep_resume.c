/* What a sweep saves and reuses, and how it and its workers die. */
#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>

#include "tests/runner/cli/sweep_fixture.h"

#define PAIR "Hca 1 \"h0\"\n[1] \"h1\"[1]\n\nHca 1 \"h1\"\n[1] \"h0\"[1]\n"
#define IMPORT "--set=fabric.topology={\"kind\": \"file\", \"path\": \"pair.txt\"}"

enum {
    MOST_POLLS = 20000
};

/* Its first case would take hours. Returns once the other worker has saved the other two. */
static struct process start_endless_sweep(struct scratch *scratch)
{
    struct process sweep =
        program_start(WORDS("sweep", "s.json", "--set=traffic.t.size=1MiB",
                            "--vary=traffic.t.count=1000000000,1,2", "--jobs=2", "--out=out"),
                      0);
    for (size_t i = 0; i < MOST_POLLS && saved_cases(scratch, "out") < 2; i++)
        nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
    CHECK_EQUAL(saved_cases(scratch, "out"), 2);
    return sweep;
}

static void kill_children_of(pid_t parent)
{
    DIR *processes = opendir("/proc");
    REQUIRE(processes);
    for (const struct dirent *entry = readdir(processes); entry; entry = readdir(processes)) {
        char path[300];
        char line[300];
        snprintf(path, sizeof path, "/proc/%s/stat", entry->d_name);
        FILE *file = fopen(path, "r");
        if (!file)
            continue;
        /* "ID (NAME) S PARENT" */
        const char *name_end = fgets(line, sizeof line, file) ? strrchr(line, ')') : NULL;
        if (name_end && strtol(name_end + strlen(") S "), NULL, 10) == parent)
            kill((pid_t)strtol(line, NULL, 10), SIGKILL);
        fclose(file);
    }
    closedir(processes);
}

static void a_crashed_case_is_reported_with_the_rest(void)
{
    struct scratch scratch = enter_with_scenario();
    struct process sweep = start_endless_sweep(&scratch);
    kill_children_of(sweep.id);
    struct outcome ended = program_finish(&scratch, sweep);
    CHECK_EQUAL(ended.status, 0);
    CHECK_CONTAINS(ended.out, "Not run: traffic.t.count=1000000000\n  its worker died (Killed)");
    CHECK_EQUAL(count_parts(ended.out, "  ok\n"), 2);
    scratch_leave(&scratch);
}

static void a_stopped_sweep_leaves_no_worker_and_resumes(void)
{
    static const int signals[] = {SIGINT, SIGKILL};
    REQUIRE(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        struct scratch scratch = enter_with_scenario();
        struct process sweep = start_endless_sweep(&scratch);
        kill(sweep.id, signals[i]);
        struct outcome stopped = program_finish(&scratch, sweep);
        CHECK_EQUAL(stopped.status, -signals[i]);
        size_t orphans = 0; /* one that lived on would hold this loop until the test's time limit */
        while (wait(NULL) > 0)
            orphans++;
        CHECK_EQUAL(orphans > 0, signals[i] == SIGKILL);
        CHECK_CONTAINS(
            SWEEP("--set=traffic.t.size=1MiB", "--vary=traffic.t.count=3,1,2", "--out=out").err,
            "Ran 1 case and reused 2");
        scratch_leave(&scratch);
    }
}

static void a_case_is_reused_only_while_nothing_has_changed(void)
{
    struct scratch scratch = enter_with_scenario();
    scratch_write("pair.txt", PAIR);
    CHECK_CONTAINS(SWEEP(IMPORT).err, "Ran 1 case and reused 0");
    CHECK_CONTAINS(SWEEP(IMPORT, "--vary=traffic.t.size=4KiB").err, "Ran 0 cases and reused 1");
    CHECK_CONTAINS(SWEEP(IMPORT, "--set=fabric.link.delay=11ns").err, "Ran 1 case and reused 0");
    scratch_write("pair.txt", PAIR "# moved\n");
    CHECK_CONTAINS(SWEEP(IMPORT).err, "Ran 1 case and reused 0");

    struct outcome builds =
        shell_run(&scratch, "cp \"$IBTWIN\" copy && ./copy sweep s.json && "
                            "./copy sweep s.json && echo >> copy && ./copy sweep s.json");
    CHECK_EQUAL(count_parts(builds.err, "Ran 1 case and reused 0"), 2);
    CHECK_EQUAL(count_parts(builds.err, "Ran 0 cases and reused 1"), 1);
    scratch_leave(&scratch);
}

static void a_damaged_case_runs_again(void)
{
    struct scratch scratch = enter_with_scenario();
    const char *whole = SWEEP("--out=out", "--json").out;
    CHECK_EQUAL(shell_run(&scratch, "truncate -s 100 out/cases/*").status, 0);
    CHECK_TEXT(SWEEP("--out=out", "--json").out, whole);
    scratch_leave(&scratch);
}

static void a_full_disk_stops_the_sweep_and_leaves_no_half_case(void)
{
    struct scratch scratch = enter_with_scenario();
    struct outcome full =
        program_finish(&scratch, program_start(WORDS("sweep", "s.json", "--out=out"), 300));
    CHECK_EQUAL(full.status, 3);
    CHECK_CONTAINS(full.err, "cannot write out/cases/");
    CHECK_TEXT(scratch_list(&scratch, "out/cases"), "");
    scratch_leave(&scratch);
}

int main(void)
{
    return RUN_TESTS(TEST(a_crashed_case_is_reported_with_the_rest),
                     TEST(a_stopped_sweep_leaves_no_worker_and_resumes),
                     TEST(a_case_is_reused_only_while_nothing_has_changed),
                     TEST(a_damaged_case_runs_again),
                     TEST(a_full_disk_stops_the_sweep_and_leaves_no_half_case));
}
