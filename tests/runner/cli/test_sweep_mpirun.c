/* A sweep under Open MPI's own mpirun, on this machine alone. */
#include <stdio.h>

#include "tests/runner/cli/sweep_fixture.h"

/* Only the first size meets it, so two ranks have no passing case and must still end well. */
#define REQUIREMENT "traffic.t.bytes<2"

static void three_ranks_share_a_folder_and_a_last_call_merges_it(void)
{
    struct scratch scratch = enter_with_scenario();
    struct outcome ranks = shell_run(
        &scratch,
        "mpirun --allow-run-as-root --oversubscribe --host localhost:3 -n 3 "
        "--mca plm isolated --mca ras ^slurm --mca oob_tcp_if_include lo \"$IBTWIN\" sweep "
        "s.json " SIX_SIZES " --require '" REQUIREMENT "' --out out --shard auto </dev/null");
    if (!CHECK_EQUAL(ranks.status, 0))
        fputs(ranks.err, stderr);
    CHECK_EQUAL(count_parts(ranks.out, "/3 has saved 2 cases"), 3);
    struct outcome merged = SWEEP(SIX_SIZES, "--require", REQUIREMENT, "--out=out");
    CHECK_CONTAINS(merged.err, "Ran 0 cases and reused 6");
    CHECK_CONTAINS(merged.out, "1 of 6 meet");
    scratch_leave(&scratch);
}

static bool has_open_mpi;

/* A test of its own, as the helpers check as they go. */
static void look_for_mpirun(void)
{
    struct scratch scratch = scratch_enter();
    has_open_mpi = count_parts(shell_run(&scratch, "mpirun --version").out, "(Open MPI) 4") > 0;
    scratch_leave(&scratch);
}

int main(void)
{
    int status = RUN_TESTS(TEST(look_for_mpirun));
    if (status != 0)
        return status;
    if (has_open_mpi)
        return RUN_TESTS(TEST(three_ranks_share_a_folder_and_a_last_call_merges_it));
    puts("skipped: the mpirun of Open MPI 4 is not installed (Debian: openmpi-bin)");
    return TEST_SKIPPED;
}
