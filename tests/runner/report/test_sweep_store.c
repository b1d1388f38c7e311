#include "runner/report/sweep_store.h"

#include <unistd.h>
#include <utime.h>

#include "tests/support/check.h"
#include "tests/support/scratch.h"

#define CASE_FILE "out/cases/0123456789abcdef0123456789abcdef.json"

static const char *leave_partial(struct scratch *scratch, const char *mark, const char *ending)
{
    const char *path = arena_format(&scratch->arena, CASE_FILE "%s%s", mark, ending);
    REQUIRE(path);
    scratch_write(path, "{");
    return path;
}

static void tidying_spares_what_another_sweep_is_writing(void)
{
    struct scratch scratch = scratch_enter();
    struct error error = {0};
    struct sweep_store ours, other;
    REQUIRE(sweep_store_open(&ours, "out", &scratch.arena, &error) &&
            sweep_store_open(&other, "out", &scratch.arena, &error) &&
            sweep_store_make_folder(&ours, &error));
    scratch_write(CASE_FILE, "{}");
    const char *own = leave_partial(&scratch, ours.partial_mark, "recent");
    const char *recent = leave_partial(&scratch, other.partial_mark, "recent");
    const char *old = leave_partial(&scratch, other.partial_mark, "oldest");
    REQUIRE(utime(old, &(struct utimbuf){0}) == 0 && utime(CASE_FILE, &(struct utimbuf){0}) == 0);

    sweep_store_tidy(&ours);
    CHECK(access(own, F_OK) != 0);
    CHECK(access(old, F_OK) != 0);
    CHECK(access(recent, F_OK) == 0);
    CHECK(access(CASE_FILE, F_OK) == 0);
    scratch_leave(&scratch);
}

int main(void)
{
    return RUN_TESTS(TEST(tidying_spares_what_another_sweep_is_writing));
}
