/* ibtwin sweep --shard */
#include "tests/runner/cli/sweep_fixture.h"

#define ARRAY(id, min, max, step, count)                                                           \
    "SLURM_ARRAY_TASK_ID=" #id " SLURM_ARRAY_TASK_MIN=" #min " SLURM_ARRAY_TASK_MAX=" #max         \
    " SLURM_ARRAY_TASK_STEP=" #step " SLURM_ARRAY_TASK_COUNT=" #count

static void shards_at_once_merge_into_the_whole(void)
{
    struct scratch scratch = enter_with_scenario();
    shell_run(&scratch, "for k in 0 1 2; do \"$IBTWIN\" sweep s.json " SIX_SIZES
                        " --seeds 2 --out parts --shard $k/4 & done; wait");
    CHECK_TEXT(scratch_list(&scratch, "parts"), "cases ");
    CHECK_CONTAINS(SWEEP(SIX_SIZES, "--seeds=2", "--out=parts").err, "Ran 3 cases and reused 9");
    CHECK_EQUAL(SWEEP(SIX_SIZES, "--seeds=2", "--out=whole").status, 0);
    CHECK_TEXT(scratch_read(&scratch, "parts/sweep.csv"),
               scratch_read(&scratch, "whole/sweep.csv"));
    scratch_leave(&scratch);
}

static void auto_reads_each_launcher(void)
{
    static const struct {
        const char *variables, *says;
        int status;
    } cases[] = {
        {ARRAY(16, 10, 19, 3, 4), "Shard 2/4 has saved 1 case;", 0},
        {ARRAY(1, 1, 3, 1, 3) " ENVIRONMENT=BATCH SLURM_PROCID=0 SLURM_NTASKS=8", "Shard 0/3 ", 0},
        {ARRAY(2, 1, 3, 1, 3) " SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2 SLURM_NTASKS=8", "Shard 3/6 ",
         0},
        {"SLURM_PROCID=7 SLURM_NTASKS=8", "Shard 7/8 has saved 0 cases", 0},
        {"OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_SIZE=3 SLURM_PROCID=0 SLURM_NTASKS=2",
         "Shard 2/3 ", 0},
        {"PMI_RANK=1 PMI_SIZE=2", "Shard 1/2 has saved 3 cases", 0},
        {"PMIX_RANK=1 PMIX_SIZE=5", "Shard 1/5 ", 0},
        {"PMIX_RANK=1 SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=4", "Shard 1/4 ", 0},
        {"PMIX_RANK=1", "without PMIX_SIZE", 2},
        {ARRAY(5, 1, 7, 1, 3), "not evenly spaced", 2},
        {"PMI_RANK=2 PMI_SIZE=2", "part 2 of 2", 2},
        {"PMI_RANK=one PMI_SIZE=2", "PMI_RANK is \"one\"", 2},
        {"", "found no rank", 2},
    };
    struct scratch scratch = enter_with_scenario();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct outcome shard = shell_run(
            &scratch, arena_format(&scratch.arena, "%s \"$IBTWIN\" sweep s.json %s --shard auto",
                                   cases[i].variables, SIX_SIZES));
        CHECK_EQUAL(shard.status, cases[i].status);
        CHECK_CONTAINS(cases[i].status ? shard.err : shard.out, cases[i].says);
    }
    scratch_leave(&scratch);
}

int main(void)
{
    return RUN_TESTS(TEST(shards_at_once_merge_into_the_whole), TEST(auto_reads_each_launcher));
}
