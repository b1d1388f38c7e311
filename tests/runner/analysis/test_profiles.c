/* The bundled profiles against the published runs in tests/bench/hardware.json. */
#include <gsl/gsl_statistics_double.h>
#include <math.h>
#include <string.h>

#include "runner/analysis/calibration_bench.h"
#include "runner/scenario/json.h"
#include "runner/scenario/text_file.h"
#include "tests/support/check.h"

enum {
    MOST_SIZES = 23,
    PLATEAU_BYTES = 1 << 20,
};

static const char *text_of(const cJSON *object, const char *name)
{
    return json_member(object, name)->valuestring;
}

static uint32_t number_of(const cJSON *object, const char *name)
{
    const cJSON *member = json_member(object, name);
    return member ? (uint32_t)member->valueint : NOT_STATED;
}

static struct perftest_header header_of(const cJSON *run)
{
    struct header_reader reader;
    header_reader_start(&reader);
    reader.header.operation = perftest_operation_named(text_of(run, "test"));
    reader.header.is_latency = strstr(text_of(run, "test"), "_lat") != NULL;
    reader.header.numbers[HEADER_MTU] = number_of(run, "mtu");
    reader.header.numbers[HEADER_INLINE] = number_of(run, "inline");
    reader.header.numbers[HEADER_CQ_MOD] = number_of(run, "cq_mod");
    return reader.header;
}

/* The median error over the sizes up to 16 KiB, and 1 MiB. */
static double check_run(const cJSON *site, const cJSON *run)
{
    struct bench bench = {.switch_count = number_of(site, "switches")};
    REQUIRE(link_speed_parse(text_of(site, "speed"), &bench.speed));
    struct perftest_header header = header_of(run);
    struct measured_point point = {number_of(run, "first_size"), 1000, 0};
    double errors[MOST_SIZES];
    size_t count = 0;
    for (const cJSON *result = json_member(run, "results")->child; result;
         result = result->next, point.size_bytes *= 2) {
        if (count && point.size_bytes > 16384 && point.size_bytes != PLATEAU_BYTES)
            continue;
        double value = 0;
        struct error error = {0};
        REQUIRE(bench_measure(&bench, json_quote(text_of(site, "profile")).text, &header, &point,
                              &value, &error));
        errors[count++] = fabs(value / result->valuedouble - 1);
        if (point.size_bytes == PLATEAU_BYTES && !header.is_latency)
            CHECK_NEAR(value, result->valuedouble, 0.02);
    }
    return gsl_stats_median(errors, 1, count);
}

/*
 * A profile must follow the latencies that it was fitted to. It cannot be near every other run,
 * since sites differ by up to 60% in latency and about twofold in message rate.
 */
static void the_profiles_repeat_the_published_runs(void)
{
    struct arena arena = {0};
    struct error error = {0};
    struct text_file file;
    REQUIRE(text_file_read(&file, "tests/bench/hardware.json", &arena, &error));
    cJSON *data = cJSON_Parse(file.text);
    REQUIRE(data);
    uint32_t run_count = 0;
    for (const cJSON *site = json_member(data, "sites")->child; site; site = site->next) {
        for (const cJSON *run = json_member(site, "runs")->child; run; run = run->next) {
            double median = check_run(site, run);
            double allowed = json_member(site, "gives_delays") ? 0.05 : 0.6;
            CHECK_BETWEEN(median, 0, header_of(run).is_latency ? allowed : 1.1);
            run_count++;
        }
    }
    CHECK_EQUAL(run_count, 20);
    cJSON_Delete(data);
    arena_free(&arena);
}

int main(void)
{
    return RUN_TESTS(TEST(the_profiles_repeat_the_published_runs));
}
