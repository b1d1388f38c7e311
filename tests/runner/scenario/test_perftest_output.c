/* perftest's output, in the forms in which it is pasted. The figures are made up. */
#include <stdio.h>

#include "runner/scenario/perftest_output.h"
#include "tests/support/check.h"

#define RULE "-----------------------------------------------------------------\n"
#define BW_HEADING " #bytes  #iterations  BW peak[MB/sec]  BW average[MB/sec]  MsgRate[Mpps]\n"
#define BW_ROW " 65536  5000  0.00  1000.00\t\t 0.016000\n"
#define WRITE_BW "   RDMA_Write BW Test\n"
#define ROW_GBPS 8.388608 /* 1000 x 2^20 x 8 */

static struct arena arena;

static struct measurements read_as(const char *text, const char *file)
{
    arena_free(&arena);
    struct measurements measurements = {0};
    struct error error = {0};
    REQUIRE(measurements_read(&measurements, text, file, &arena, &error));
    REQUIRE(measurements_finish(&measurements, &arena));
    return measurements;
}

static const struct measured_series *only_series(const char *text)
{
    const struct measured_series *series = read_as(text, "f").series;
    REQUIRE(series && !series->next);
    return series;
}

static const char *first_note(struct measurements measurements)
{
    return measurements.notes ? measurements.notes->text : "";
}

static void the_header_gives_the_settings(void)
{
    const struct perftest_header *header =
        &only_series("me@a:~$ ib_send_bw -m 512 b\n" RULE "   Send Post List BW Test\n"
                     " Test with events. Using mlx5_0_comp0\n"
                     " Dual-port       : OFF\t\tDevice         : mlx5_0\n"
                     " Number of qps   : 4\t\tTransport type : IB\n"
                     " Connection type : UC\t\tUsing SRQ      : OFF\n"
                     " PCIe relax order: ON\n TX depth        : 64\n Post List       : 8\n"
                     " Recv Post List  : 2\n CQ Moderation   : 16\n Mtu             : 2048[B]\n"
                     " Link type       : IB\n Max inline data : 96[B]\n" RULE BW_HEADING BW_ROW)
             ->header;
    static const uint32_t numbers[HEADER_NUMBER_COUNT] = {2048, 96, 64, 4, NOT_STATED, 16, 8, 1};
    for (size_t i = 0; i < HEADER_NUMBER_COUNT; i++)
        CHECK_EQUAL(header->numbers[i], numbers[i]);
    CHECK_TEXT(header->operation, "send");
    CHECK_TEXT(header->transport, "uc");
    CHECK(header->uses_events && !header->is_latency && !header->is_server);
}

static void the_oldest_header_is_read(void)
{
    const struct measured_series *series =
        only_series(WRITE_BW "Number of qp's running 2\nConnection type : RC\n"
                             "Each Qp will post up to 100 messages each time\n"
                             "Inline data is used up to 400 bytes message\nMtu : 1024\n"
                             " #bytes #iterations    BW peak[MB/sec]    BW average[MB/sec]\n"
                             "  65536        5000            1001.00               1000.00\n");
    CHECK_EQUAL(series->header.numbers[HEADER_QPS], 2);
    CHECK_EQUAL(series->header.numbers[HEADER_TX_DEPTH], 100);
    CHECK_EQUAL(series->header.numbers[HEADER_INLINE], 400);
    CHECK_EQUAL(series->header.numbers[HEADER_MTU], 1024);
    CHECK_NEAR(series->points[0].value, ROW_GBPS, 1e-9);
}

static void every_form_of_a_table_gives_its_figure(void)
{
    static const struct {
        const char *text;
        double value;
    } forms[] = {
        {WRITE_BW BW_HEADING BW_ROW, ROW_GBPS},
        {WRITE_BW "#bytes #iterations BW peak[MiB/sec] BW average[MiB/sec] MsgRate[Mpps] "
                  "CPU_Util[%]\n65536 5000 1200.00 1000.00 0.016000 99.50\n",
         ROW_GBPS},
        {WRITE_BW "#bytes #sl #iterations BW peak[Gb/sec] BW average[Gb/sec] MsgRate[Mpps]\n"
                  "2 3 1000 0.09 0.08 5.100000\n",
         0.0816},
        {"> " WRITE_BW "> " BW_HEADING "> Conflicting CPU frequency values detected: 1200.000000 "
         "!= 2600.000000\n> " BW_ROW,
         ROW_GBPS},
        {"12:00:01 a: " WRITE_BW "12:00:01 a: " BW_HEADING "12:00:02 a: " BW_ROW, ROW_GBPS},
        {"1 " WRITE_BW "2 " BW_HEADING "3 " BW_ROW "4 " RULE, ROW_GBPS},
        {"$ ib_write_bw b\n| #bytes | #iterations | BW peak[Gb/sec] | BW average[Gb/sec] |\n"
         "|---|---|---|---|\n| 65,536 | 5,000 | 9,10 | \x1B[1m9,05\x1B[0m\xC2\xA0|\n",
         9.05},
        {WRITE_BW "#bytes #iterations BW peak[MB/sec]\nBW average[MB/sec] MsgRate[Mpps]\n"
                  "65536 5000 0.00\n1000.00 0.016000\n",
         ROW_GBPS},
        {"Send Latency Test\n#bytes #iterations t_min[usec] t_max[usec] t_typical[usec]\n"
         "2 1000 1.10 9.00 1.25",
         1.25},
        {"Send Latency Test\n#bytes #iterations t_min[usec] t_max[usec] t_typical[usec] "
         "t_avg[usec] t_stdev[usec] 99% percentile[usec] 99.9% percentile[usec]\n"
         "2 1000 1.10 9.00 1.25 1.40 0.20 2.00 9.00\n",
         1.25},
        {"RDMA_Read Latency Test\n#bytes #iterations t_avg[usec] tps average\n"
         "2 400000 2.50 400000.00\n",
         2.5},
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        const struct measured_series *series = only_series(forms[i].text);
        CHECK_EQUAL(series->point_count, 1);
        CHECK_NEAR(series->points[0].value, forms[i].value, 1e-9);
    }
}

static void what_the_model_cannot_repeat_is_skipped_and_the_next_run_is_not(void)
{
    static const char *const cases[][2] = {
        {"RDMA_Read Bidirectional BW Test\n", "bidirectional"},
        {"$ ib_read_bw -b b\n", "bidirectional"},
        {"$ ib_read_bw -aFb b\n", "bidirectional"},
        {"$ ib_read_bw --connection=DC b\n", "DC transport"},
        {"Send BW Test\n Link type       : Ethernet\n", "Ethernet"},
        {"Send BW Test\n Connection type : DC\n", "DC transport"},
        {"initializing CUDA\nSend BW Test\n", "GPU"},
        {"$ ib_send_bw --use_cuda=0 b\nSend BW Test\n", "GPU"},
        {"", "nothing names its test"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char text[512];
        snprintf(text, sizeof text, "%s" BW_HEADING BW_ROW WRITE_BW BW_HEADING BW_ROW, cases[i][0]);
        CHECK_CONTAINS(first_note(read_as(text, "f")), cases[i][1]);
        CHECK_TEXT(only_series(text)->header.operation, "write");
    }
}

static void a_bare_table_takes_the_options_of_its_command(void)
{
    const struct perftest_header *header =
        &only_series("$ ib_send_bw -Fe -c UD -dibp5s0 b\n" BW_HEADING BW_ROW)->header;
    REQUIRE(header->transport);
    CHECK_TEXT(header->transport, "ud");
    CHECK(header->uses_events);
}

static void a_bare_table_is_named_by_its_file(void)
{
    const struct measured_series *series = read_as(BW_HEADING BW_ROW, "a/read_bw.log").series;
    REQUIRE(series);
    CHECK_TEXT(series->header.operation, "read");
}

static void a_row_that_is_cut_short_is_not_misread(void)
{
    const char *text = WRITE_BW BW_HEADING BW_ROW "131072 5000 0.00 10";
    CHECK_CONTAINS(first_note(read_as(text, "f")), "f:4: skipped this row");
    CHECK_EQUAL(only_series(text)->point_count, 1);
}

static void repeated_runs_give_their_median(void)
{
    const struct measured_series *series = only_series(
        WRITE_BW BW_HEADING "65536 5000 0.00 10.00\n" WRITE_BW BW_HEADING BW_ROW WRITE_BW BW_HEADING
                            "65536 5000 0.00 1100.00\n64 5000 0.00 300.00\n");
    REQUIRE(series->point_count == 2);
    CHECK_EQUAL(series->points[0].size_bytes, 64);
    CHECK_NEAR(series->points[1].value, ROW_GBPS, 1e-9);
}

static void a_server_counts_only_without_its_client(void)
{
#define SERVER WRITE_BW " Number of qps : 1\n" BW_HEADING BW_ROW
    CHECK(only_series(SERVER)->header.is_server);
    CHECK(!only_series(SERVER WRITE_BW " Number of qps : 1\n TX depth : 8\n" BW_HEADING BW_ROW)
               ->header.is_server);
}

static void other_text_is_refused(void)
{
    struct measurements measurements = {0};
    struct error error = {0};
    CHECK(!measurements_read(&measurements, "# OSU MPI Latency\n2 1.20\n", "f", &arena, &error));
    CHECK_CONTAINS(error.message, "f: found no perftest results");
}

int main(void)
{
    int status = RUN_TESTS(
        TEST(the_header_gives_the_settings), TEST(the_oldest_header_is_read),
        TEST(every_form_of_a_table_gives_its_figure),
        TEST(what_the_model_cannot_repeat_is_skipped_and_the_next_run_is_not),
        TEST(a_bare_table_takes_the_options_of_its_command),
        TEST(a_bare_table_is_named_by_its_file), TEST(a_row_that_is_cut_short_is_not_misread),
        TEST(repeated_runs_give_their_median), TEST(a_server_counts_only_without_its_client),
        TEST(other_text_is_refused));
    arena_free(&arena);
    return status;
}
