/* The notes that say why a run was slow. */
#include <string.h>

#include "tests/runner/cli/program.h"

static struct outcome run_reads(struct scratch *scratch, const char *change)
{
    scratch_write("s.json", IBTWIN(scratch, "example", "bugs/read-depth-one").out);
    return IBTWIN(scratch, "run", "s.json", change);
}

static void a_shallow_read_depth_is_named_with_its_shares(void)
{
    struct scratch scratch = scratch_enter();
    /* Nine of ten round trips have a Read waiting. A response takes 330.08 ns of 1,533.44. */
    const char *out = run_reads(&scratch, "--set=traffic.fetch.count=10").out;
    CHECK_CONTAINS(out, "for 90% of the run");
    CHECK_CONTAINS(out, "at most 22% busy");
    scratch_leave(&scratch);
}

static void the_depth_is_not_blamed_when_the_link_is_full(void)
{
    struct scratch scratch = scratch_enter();
    const char *out = run_reads(&scratch, "--set=fabric.link.delay=1ns").out;
    CHECK_CONTAINS(out, "ok: 1000 messages");
    CHECK(!strstr(out, "note: read_depth_bound"));
    scratch_leave(&scratch);
}

int main(void)
{
    return RUN_TESTS(TEST(a_shallow_read_depth_is_named_with_its_shares),
                     TEST(the_depth_is_not_blamed_when_the_link_is_full));
}
