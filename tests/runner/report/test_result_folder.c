#include "runner/report/result_folder.h"

#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runner/report/stage.h"
#include "tests/support/check.h"
#include "tests/support/scratch.h"

static const char *const names[] = {"a", "b", "c"};

/* Stages the first `written` of the first `count` names, each holding `text`. */
static struct result_folder *stage(const char *path, size_t count, size_t written, const char *text)
{
    struct error error = {0};
    struct result_folder *folder = result_folder_begin(path, names, count, &error);
    REQUIRE(folder);
    for (size_t i = 0; i < written; i++) {
        struct result_file file;
        REQUIRE(result_file_open(folder, names[i], &file, &error));
        result_file_write(&file, text, strlen(text));
        REQUIRE(result_file_close(folder, &file, &error));
    }
    return folder;
}

static enum error_kind commit(struct result_folder *folder)
{
    struct error error = {0};
    bool committed = result_folder_commit(folder, &error);
    CHECK_EQUAL(committed, error.kind == ERROR_NONE);
    result_folder_free(folder);
    return error.kind;
}

static void nothing_appears_before_the_commit(void)
{
    struct scratch scratch = scratch_enter();
    result_folder_free(stage("x/y/z", 2, 2, "1"));
    CHECK_TEXT(scratch_list(&scratch, "."), "");

    struct result_folder *folder = stage("x/y/z/", 2, 2, "1");
    CHECK(!scratch_list(&scratch, "x"));
    CHECK_EQUAL(commit(folder), ERROR_NONE);
    CHECK_TEXT(scratch_list(&scratch, "."), "x ");
    CHECK_TEXT(scratch_list(&scratch, "x/y/z"), ".ibtwin-files a b ");
    scratch_leave(&scratch);
}

static void stale_results_go_and_the_users_files_stay(void)
{
    struct scratch scratch = scratch_enter();
    CHECK_EQUAL(commit(stage("out", 3, 3, "1")), ERROR_NONE);
    scratch_write("out/notes", "mine");
    CHECK_EQUAL(commit(stage("out", 2, 2, "2")), ERROR_NONE);
    CHECK_TEXT(scratch_list(&scratch, "out"), ".ibtwin-files a b notes ");
    CHECK_TEXT(scratch_read(&scratch, "out/a"), "2");

    scratch_write("out/c", "mine");
    CHECK_EQUAL(commit(stage("out", 2, 2, "3")), ERROR_NONE);
    CHECK_TEXT(scratch_read(&scratch, "out/c"), "mine");
    scratch_leave(&scratch);
}

static void a_users_file_is_never_replaced(void)
{
    struct scratch scratch = scratch_enter();
    struct result_folder *begun_earlier = stage(".", 2, 2, "1");
    scratch_write("b", "mine");
    CHECK_EQUAL(commit(begun_earlier), ERROR_INPUT);

    struct error error = {0};
    CHECK(!result_folder_begin(".", names, 2, &error));
    CHECK_CONTAINS(error.message, "./b");
    CHECK_TEXT(scratch_list(&scratch, "."), "b ");
    CHECK_TEXT(scratch_read(&scratch, "b"), "mine");
    scratch_leave(&scratch);
}

static void a_damaged_list_reaches_nothing_outside(void)
{
    struct scratch scratch = scratch_enter();
    REQUIRE(mkdir("out", 0777) == 0);
    scratch_write("precious", "mine");
    scratch_write("out/.ibtwin-files", "../precious\n..\n.\n\n.ibtwin-files\n");
    CHECK_EQUAL(commit(stage("out", 1, 1, "1")), ERROR_NONE);
    CHECK_TEXT(scratch_read(&scratch, "precious"), "mine");
    scratch_leave(&scratch);
}

static void a_commit_that_fails_halfway_is_undone(void)
{
    struct scratch scratch = scratch_enter();
    CHECK_EQUAL(commit(stage("out", 2, 2, "1")), ERROR_NONE);
    CHECK_EQUAL(commit(stage("out", 3, 2, "2")), ERROR_MACHINE);
    CHECK_TEXT(scratch_list(&scratch, "out"), ".ibtwin-files a b ");
    CHECK_TEXT(scratch_read(&scratch, "out/a"), "1");
    CHECK_TEXT(scratch_read(&scratch, "out/.ibtwin-files"), "a\nb\n");
    scratch_leave(&scratch);
}

static void a_living_runs_stage_is_left_alone(void)
{
    struct scratch scratch = scratch_enter();
    struct result_folder *first = stage("x", 1, 1, "1");
    CHECK_EQUAL(commit(stage("y", 1, 1, "2")), ERROR_NONE);
    CHECK_EQUAL(commit(first), ERROR_NONE);
    CHECK_TEXT(scratch_read(&scratch, "x/a"), "1");
    scratch_leave(&scratch);
}

static void results_that_a_dead_run_moved_stay_until_replaced(void)
{
    struct scratch scratch = scratch_enter();
    CHECK_EQUAL(commit(stage("out", 1, 1, "1")), ERROR_NONE);
    pid_t child = fork();
    struct stage dead;
    if (child == 0)
        _exit(!stage_make(&dead, "out", &scratch.arena) ||
              rename("out/a", arena_format(&scratch.arena, "%s/a", dead.outgoing)) != 0);
    int status = 1;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
    result_folder_free(stage("out", 1, 1, "2"));
    CHECK_CONTAINS(scratch_list(&scratch, "out"), "partial");
    CHECK_EQUAL(commit(stage("out", 1, 1, "3")), ERROR_NONE);
    CHECK_TEXT(scratch_list(&scratch, "out"), ".ibtwin-files a ");
    scratch_leave(&scratch);
}

int main(void)
{
    return RUN_TESTS(
        TEST(nothing_appears_before_the_commit), TEST(stale_results_go_and_the_users_files_stay),
        TEST(a_users_file_is_never_replaced), TEST(a_damaged_list_reaches_nothing_outside),
        TEST(a_commit_that_fails_halfway_is_undone), TEST(a_living_runs_stage_is_left_alone),
        TEST(results_that_a_dead_run_moved_stay_until_replaced));
}
