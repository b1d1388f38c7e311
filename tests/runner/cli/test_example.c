/* ibtwin example, and the incidents among its scenarios. */
#include <glob.h>
#include <string.h>

#include "tests/runner/cli/program.h"

/* It runs in the project's root, so that it can read the files, and writes nothing. */
static void every_file_is_listed_and_printed_as_it_is(void)
{
    struct scratch scratch = {0};
    glob_t files;
    REQUIRE(glob("scenarios/*/*.json", 0, NULL, &files) == 0);
    const char *list = arena_format(&scratch.arena, "\n%s", IBTWIN(&scratch, "example").out);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        const char *path = files.gl_pathv[i];
        const char *inside = strchr(path, '/') + 1;
        const char *name =
            arena_format(&scratch.arena, "%.*s", (int)(strlen(inside) - strlen(".json")), inside);
        CHECK_CONTAINS(list, arena_format(&scratch.arena, "\n%s  ", name));
        CHECK_TEXT(IBTWIN(&scratch, "example", name).out, scratch_read(&scratch, path));
    }
    globfree(&files);
    arena_free(&scratch.arena);
}

static void a_wrong_name_gets_the_nearest(void)
{
    static const char *const names[] = {"bugs/torn-raed", "torn-read", "bugs/torn-read.json"};
    struct scratch scratch = scratch_enter();
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct outcome example = IBTWIN(&scratch, "example", names[i]);
        CHECK_EQUAL(example.status, 2);
        CHECK_CONTAINS(example.err, "did you mean \"bugs/torn-read\"");
    }
    scratch_leave(&scratch);
}

static void ordering_bugs_are_found_unaided_and_their_fixes_hold(void)
{
    static const char *const names[] = {"bugs/write-passes-read", "bugs/relaxed-flag",
                                        "bugs/flag-on-another-qp", "bugs/torn-read",
                                        "bugs/send-queue-overflow"};
    struct scratch scratch = scratch_enter();
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        scratch_write("bug.json", IBTWIN(&scratch, "example", names[i]).out);
        CHECK_CONTAINS(IBTWIN(&scratch, "run", "bug.json", "--set=choices=null", "--json").out,
                       "\"verdict\": \"ok\"");
        CHECK_EQUAL(IBTWIN(&scratch, "explore", "bug.json", "--set=choices=null").status, 1);
        CHECK_EQUAL(IBTWIN(&scratch, "explore", "bug.json", "--variant=fixed").status, 0);
    }
    scratch_leave(&scratch);
}

int main(void)
{
    return RUN_TESTS(TEST(every_file_is_listed_and_printed_as_it_is),
                     TEST(a_wrong_name_gets_the_nearest),
                     TEST(ordering_bugs_are_found_unaided_and_their_fixes_hold));
}
