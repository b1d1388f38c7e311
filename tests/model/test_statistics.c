#include "model/random.h"
#include "model/series.h"
#include "tests/support/check.h"

static void percentiles_follow_sorted_samples(void)
{
    /* Each ratio gives samples in order: constant, crowded, and spread over 15 decades. */
    static const double ratios[] = {1, 1.00001, 1.001, 1.035};
    for (size_t r = 0; r < COUNT_OF(ratios); r++) {
        uint64_t sorted[1000];
        struct histogram halves[2] = {0};
        double value = 255;
        for (size_t i = 0; i < 1000; i++) {
            sorted[i] = (uint64_t)value;
            value *= ratios[r];
        }
        for (size_t i = 0; i < 1000; i++)
            REQUIRE(histogram_add(&halves[i % 2], sorted[i * 377 % 1000]));
        REQUIRE(histogram_merge(&halves[0], &halves[1]));
        for (size_t i = 0; i < 1000; i++)
            CHECK_NEAR(histogram_percentile(halves, (double)(i + 1) / 1000), sorted[i], 0.004);
        histogram_free(&halves[0]);
        histogram_free(&halves[1]);
    }
}

static void series_keeps_bytes_within_the_line_rate(void)
{
    for (uint64_t packets = 1; packets < 100000; packets *= 3) {
        struct series series;
        series_init(&series);
        for (uint64_t i = 0; i < packets; i++) /* 80 ps a byte */
            REQUIRE(series_add_bytes(&series, i * 560, (i + 1) * 560, 7));
        CHECK_BETWEEN(series.count, 100, 1000);
        double bytes = 0;
        for (uint32_t i = 0; i < series.count; i++) {
            bytes += series_at(&series, i)->bytes;
            CHECK_BETWEEN(series_at(&series, i)->bytes, 0, (double)series.width_ps / 79.9999);
        }
        CHECK_NEAR(bytes, 7 * packets, 1e-9);
        series_free(&series);
    }
}

static void streams_depend_on_their_key_alone(void)
{
    struct arena arena = {0};
    gsl_rng *first = random_stream(&arena, random_key_with_text(1, "a"));
    gsl_rng *same = random_stream(&arena, random_key_with_text(1, "a"));
    gsl_rng *other = random_stream(&arena, random_key_with_text(1, "b"));
    REQUIRE(first && same && other);
    for (uint32_t i = 0; i < 100; i++) {
        uint64_t draw = gsl_rng_get(first);
        CHECK(draw != gsl_rng_get(other));
        CHECK_EQUAL(gsl_rng_get(same), draw);
    }
    arena_free(&arena);
}

int main(void)
{
    return RUN_TESTS(TEST(percentiles_follow_sorted_samples),
                     TEST(series_keeps_bytes_within_the_line_rate),
                     TEST(streams_depend_on_their_key_alone));
}
