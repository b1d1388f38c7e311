#include "model/cores.h"
#include "tests/support/check.h"

enum {
    MAX_JOBS = 8
};

struct bench {
    struct kernel *kernel;
    struct cores cores;
    uint32_t finished_count;
    struct timed_job {
        struct core_job job;
        struct bench *bench;
        uint64_t end_ps;
        uint32_t place;
    } jobs[MAX_JOBS];
};

static void note_end(struct core_job *job)
{
    struct timed_job *timed = CONTAINER_OF(job, struct timed_job, job);
    timed->end_ps = timed->bench->kernel->now_ps;
    timed->place = timed->bench->finished_count++;
}

static void open_bench(struct bench *bench, uint32_t core_count)
{
    *bench = (struct bench){.kernel = kernel_create()};
    REQUIRE(bench->kernel);
    cores_init(&bench->cores, bench->kernel, core_count);
}

static void start(struct bench *bench, uint32_t index, uint64_t work_ps)
{
    bench->jobs[index] = (struct timed_job){{.finished = note_end}, bench, TIME_NEVER, 0};
    cores_start(&bench->cores, &bench->jobs[index].job, work_ps);
}

static void run_until(struct bench *bench, uint64_t limit_ps)
{
    kernel_run(bench->kernel, limit_ps, UINT64_MAX);
}

static void equal_jobs_end_together_in_their_order(void)
{
    for (uint32_t core_count = 1; core_count <= 5; core_count++) {
        struct bench bench;
        open_bench(&bench, core_count);
        for (uint32_t i = 0; i < 4; i++)
            start(&bench, i, PS_PER_MS);
        run_until(&bench, TIME_NEVER);
        for (uint32_t i = 0; i < 4; i++) {
            CHECK_EQUAL(bench.jobs[i].end_ps, divide_up(4 * PS_PER_MS, min_u64(core_count, 4)));
            CHECK_EQUAL(bench.jobs[i].place, i);
        }
        CHECK_NEAR(cores_busy_share(&bench.cores), core_count == 5 ? 0.8 : 1, 1e-9);
        kernel_free(bench.kernel);
    }
}

static void shares_follow_starts_and_cancels(void)
{
    struct bench bench;
    open_bench(&bench, 1);
    CHECK(cores_busy_share(&bench.cores) == 0);
    start(&bench, 0, 1000);
    run_until(&bench, 400);
    CHECK_NEAR(cores_busy_share(&bench.cores), 1, 1e-9);
    start(&bench, 1, 100);
    start(&bench, 2, 5000);
    start(&bench, 3, 0);
    run_until(&bench, 900);
    cores_cancel(&bench.cores, &bench.jobs[2].job);
    run_until(&bench, TIME_NEVER);
    CHECK_EQUAL(bench.jobs[3].end_ps, 400);
    CHECK_EQUAL(bench.jobs[1].end_ps, 400 + 3 * 100);
    /* By 900, job 0 has had 400 alone, 100 as one of three and 100 as one of two. */
    CHECK_EQUAL(bench.jobs[0].end_ps, 900 + 400);
    CHECK_EQUAL(bench.finished_count, 3);
    kernel_free(bench.kernel);
}

static void frequent_changes_lose_no_time(void)
{
    struct bench bench;
    open_bench(&bench, 2);
    for (uint32_t i = 0; i < 3; i++)
        start(&bench, i, 1000);
    for (uint64_t time_ps = 1; time_ps < 1400; time_ps++) {
        run_until(&bench, time_ps);
        start(&bench, 3, 0);
    }
    run_until(&bench, TIME_NEVER);
    CHECK_EQUAL(bench.jobs[2].end_ps, 1500);
    kernel_free(bench.kernel);
}

static void the_longest_jobs_do_not_wrap_the_clock(void)
{
    struct bench bench;
    open_bench(&bench, 1);
    for (uint32_t i = 0; i < MAX_JOBS; i++)
        start(&bench, i, TIME_MAX_PS);
    CHECK_EQUAL(kernel_run(bench.kernel, TIME_MAX_PS, UINT64_MAX), KERNEL_AT_TIME_LIMIT);
    CHECK_EQUAL(bench.finished_count, 0);
    kernel_free(bench.kernel);
}

int main(void)
{
    return RUN_TESTS(TEST(equal_jobs_end_together_in_their_order),
                     TEST(shares_follow_starts_and_cancels), TEST(frequent_changes_lose_no_time),
                     TEST(the_longest_jobs_do_not_wrap_the_clock));
}
