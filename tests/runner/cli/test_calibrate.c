/* ibtwin calibrate: it must find an adapter again from what that adapter measures. */
#include <inttypes.h>
#include <string.h>

#include "runner/analysis/calibration_bench.h"
#include "tests/runner/cli/program.h"

#define LAT_HEAD "RDMA_Write Latency Test\nMtu : 4096[B]\n#bytes #iterations t_typical[usec]\n"
#define BW_HEAD "RDMA_Write BW Test\nMtu : 4096[B]\n#bytes #iterations BW average[Gb/sec]\n"

static double measure(const char *hca, const char *test, uint64_t size_bytes)
{
    struct header_reader reader;
    header_reader_start(&reader);
    reader.header.operation = perftest_operation_named(test);
    reader.header.is_latency = strstr(test, "_lat") != NULL;
    double value = 0;
    struct error error = {0};
    REQUIRE(bench_measure(&(struct bench){{4, LINK_EDR, false}, 1}, hca, &reader.header,
                          &(struct measured_point){size_bytes, 1000, 0}, &value, &error));
    return value;
}

static struct outcome fit(struct scratch *scratch, const char *text)
{
    scratch_write("perftest.txt", text);
    return IBTWIN(scratch, "calibrate", "perftest.txt", "--speed", "4xEDR");
}

static void write_tests_with_an_outlier_predict_sends_and_reads(void)
{
    const char *site = "{\"profile\": \"connectx-5\", \"doorbell_latency\": \"800ns\", "
                       "\"dma_read_latency\": \"1300ns\", \"doorbell_cost\": \"350ns\"}";
    struct scratch scratch = scratch_enter();
    const char *text = LAT_HEAD;
    for (uint64_t size = 2; size <= 8192; size *= 4)
        text = arena_format(&scratch.arena, "%s%" PRIu64 " 1000 %.2f\n", text, size,
                            measure(site, "write_lat", size) * (size == 8 ? 5 : 1));
    text = arena_format(&scratch.arena, "%s" BW_HEAD "64 1000 %.6f\n", text,
                        measure(site, "write_bw", 64));
    struct outcome outcome = fit(&scratch, text);
    REQUIRE(outcome.status == 0);
    static const char *const tests[] = {"write_lat", "send_lat", "read_lat", "send_bw"};
    for (size_t i = 0; i < COUNT_OF(tests); i++)
        CHECK_NEAR(measure(outcome.out, tests[i], 8), measure(site, tests[i], 8), 0.08);
    CHECK_CONTAINS(outcome.err, "% *\n");
    scratch_leave(&scratch);
}

static void one_latency_leaves_the_message_rate_alone(void)
{
    struct scratch scratch = scratch_enter();
    struct outcome outcome = fit(&scratch, LAT_HEAD "2 1000 4.00\n");
    CHECK_NEAR(measure(outcome.out, "write_lat", 2), 4, 0.01);
    CHECK(!strstr(outcome.out, "doorbell_cost"));
    CHECK_CONTAINS(outcome.err, "add the output of ib_write_bw");
    CHECK_TEXT(fit(&scratch, LAT_HEAD "2 1000 4.00\n").out, outcome.out);
    scratch_leave(&scratch);
}

static void one_message_rate_leaves_the_delays_alone(void)
{
    struct scratch scratch = scratch_enter();
    struct outcome outcome = fit(&scratch, BW_HEAD "125 1000 2.00\n");
    CHECK_NEAR(measure(outcome.out, "write_bw", 125), 2, 0.01);
    CHECK(!strstr(outcome.out, "latency"));
    scratch_leave(&scratch);
}

static void a_slow_processor_is_found_where_the_link_hides_that_of_the_base(void)
{
    struct scratch scratch = scratch_enter();
    struct outcome outcome = fit(&scratch, BW_HEAD "4096 1000 40.00\n");
    CHECK_NEAR(measure(outcome.out, "write_bw", 4096), 40, 0.01);
    CHECK_NEAR(measure(outcome.out, "write_bw", 1 << 20), 96.5, 0.01);
    scratch_leave(&scratch);
}

/* Each switch and its cable take 110 ns, one way. */
static void switches_are_kept_out_of_the_adapter(void)
{
    struct scratch scratch = scratch_enter();
    scratch_write("lat.txt", LAT_HEAD "2 1000 2.00\n");
    struct outcome three =
        IBTWIN(&scratch, "calibrate", "lat.txt", "--speed=4xEDR", "--switches=3");
    struct outcome none = IBTWIN(&scratch, "calibrate", "lat.txt", "--speed=4xEDR", "--switches=0");
    CHECK_NEAR(measure(three.out, "write_lat", 2), 2 - 2 * 0.11, 0.01);
    CHECK_NEAR(measure(none.out, "write_lat", 2), 2 + 0.11, 0.01);
    scratch_leave(&scratch);
}

/* Eight lanes of 7.877 Gb/s, and 22 bytes of header for each 128, leave 53.8 Gb/s. */
static void a_low_plateau_is_put_down_to_the_slot_or_to_memory(void)
{
    struct scratch scratch = scratch_enter();
    CHECK_CONTAINS(fit(&scratch, BW_HEAD "65536 1000 53.00\n").out,
                   "\"pcie_generation\": 3, \"pcie_width\": 8");
    CHECK_NEAR(measure(fit(&scratch, BW_HEAD "65536 1000 75.00\n").out, "read_bw", 1 << 20), 75,
               0.02);
    CHECK_TEXT(fit(&scratch, BW_HEAD "65536 1000 96.50\n").out, "{\"profile\": \"connectx-5\"}\n");
    scratch_leave(&scratch);
}

static void bad_input_prints_no_adapter(void)
{
    struct scratch scratch = scratch_enter();
    const struct {
        struct outcome outcome;
        const char *message;
    } cases[] = {
        {fit(&scratch, BW_HEAD "65536 1000 196.00\n"), "4xEDR carries only 100.0"},
        {fit(&scratch, "$ ib_write_bw --use_cuda=0\n" BW_HEAD "65536 1000 90.00\n"), "GPU"},
        {fit(&scratch, ""), "found no perftest results"},
        {IBTWIN(&scratch, "calibrate", "perftest.txt"), "--speed 4xEDR"},
        {IBTWIN(&scratch, "calibrate", "absent", "--speed=4xEDR"), "absent: cannot read"},
        {IBTWIN(&scratch, "calibrate", "f", "--speed=4xEDR", "--base=ideal"), "connectx-3"},
        {IBTWIN(&scratch, "calibrate", "f", "--speed=4xEDR", "--switches=-1"), "from 0 to 16"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CHECK_EQUAL(cases[i].outcome.status, 2);
        CHECK_TEXT(cases[i].outcome.out, "");
        CHECK_CONTAINS(cases[i].outcome.err, cases[i].message);
    }
    scratch_leave(&scratch);
}

int main(void)
{
    return RUN_TESTS(TEST(write_tests_with_an_outlier_predict_sends_and_reads),
                     TEST(one_latency_leaves_the_message_rate_alone),
                     TEST(one_message_rate_leaves_the_delays_alone),
                     TEST(a_slow_processor_is_found_where_the_link_hides_that_of_the_base),
                     TEST(switches_are_kept_out_of_the_adapter),
                     TEST(a_low_plateau_is_put_down_to_the_slot_or_to_memory),
                     TEST(bad_input_prints_no_adapter));
}
