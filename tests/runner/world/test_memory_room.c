#include "runner/world/memory_room.h"

#include <sys/stat.h>

#include "tests/support/check.h"
#include "tests/support/scratch.h"

#define GIB (UINT64_C(1) << 30)

static struct scratch enter_machine_of_8_gib(const char *groups)
{
    static const char *const folders[] = {"proc",
                                          "proc/self",
                                          "sys",
                                          "sys/fs",
                                          "sys/fs/cgroup",
                                          "sys/fs/cgroup/job",
                                          "sys/fs/cgroup/job/step",
                                          "sys/fs/cgroup/memory"};
    struct scratch scratch = scratch_enter();
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        REQUIRE(mkdir(folders[i], 0777) == 0);
    scratch_write("proc/meminfo",
                  "MemTotal:  8388608 kB\nMemAvailable:  4194304 kB\nSwapTotal:  1048576 kB\n");
    scratch_write("proc/self/cgroup", groups);
    return scratch;
}

static void one_run_may_have_the_machine_and_its_swap(void)
{
    struct scratch scratch = enter_machine_of_8_gib("0::/\n");
    CHECK_EQUAL(memory_room_of_process(".").bytes, 9 * GIB);
    CHECK_EQUAL(memory_room_to_share("."), 4 * GIB);
    CHECK_EQUAL(memory_room_to_share("nowhere"), UINT64_MAX);
    scratch_leave(&scratch);
}

static void a_group_above_the_process_limits_it(void)
{
    struct scratch scratch = enter_machine_of_8_gib("0::/job/step\n");
    scratch_write("sys/fs/cgroup/job/step/memory.max", "max\n");
    scratch_write("sys/fs/cgroup/job/memory.max", "2147483648\n");
    CHECK_EQUAL(memory_room_of_process(".").bytes, 3 * GIB);
    scratch_write("sys/fs/cgroup/job/memory.swap.max", "0\n");
    CHECK_EQUAL(memory_room_of_process(".").bytes, 2 * GIB);
    CHECK_CONTAINS(memory_room_of_process(".").limit, "cgroup");
    CHECK_EQUAL(memory_room_to_share("."), 2 * GIB);
    scratch_leave(&scratch);
}

static void a_container_has_its_version_1_group_at_the_top(void)
{
    struct scratch scratch = enter_machine_of_8_gib("5:cpu:/box/1\n4:memory:/box/1\n");
    scratch_write("sys/fs/cgroup/memory/memory.limit_in_bytes", "1073741824\n");
    CHECK_EQUAL(memory_room_to_share("."), GIB);
    scratch_leave(&scratch);
}

int main(void)
{
    return RUN_TESTS(TEST(one_run_may_have_the_machine_and_its_swap),
                     TEST(a_group_above_the_process_limits_it),
                     TEST(a_container_has_its_version_1_group_at_the_top));
}
