#include "runner/scenario/quantity.h"
#include "tests/support/check.h"

struct spelling {
    const char *text;
    enum dimension dimension;
    uint64_t value;
};

static void units_scale_exactly(void)
{
    static const struct spelling cases[] = {
        {"18446744073709551615", DIMENSION_NONE, UINT64_MAX},
        {"0xFFFFFE", DIMENSION_NONE, 16777214},
        {"010", DIMENSION_NONE, 10},
        {"1e6", DIMENSION_NONE, 1000000},
        {"64 k", DIMENSION_SIZE, 65536},
        {"1.5KiB", DIMENSION_SIZE, 1536},
        {"2kB", DIMENSION_SIZE, 2000},
        {"2GB", DIMENSION_SIZE, 2000000000},
        {"0.1 \u00b5s", DIMENSION_TIME, 100000},
        {"0.30000000000000004us", DIMENSION_TIME, 300000},
        {"3999999.999999999999s", DIMENSION_TIME, 3999999999999999999},
        {"0", DIMENSION_TIME, 0},
        {"2.5m", DIMENSION_LENGTH, 12500},
        {"1GB/s", DIMENSION_RATE, 8000000000},
    };
    for (const struct spelling *c = cases; c < cases + COUNT_OF(cases); c++) {
        uint64_t value = 1;
        CHECK(quantity_parse(c->text, c->dimension, &value));
        CHECK_EQUAL(value, c->value);
    }
}

static void what_is_not_a_quantity_is_refused(void)
{
    static const char *const sizes[] = {"",       "-1",   "0.5",
                                        "0.1KiB", "1Gb",  "KiB",
                                        "0x",     "1e",   "1.2.3",
                                        "1e99",   "1e20", "0x10000000000000000",
                                        "nan",    "5ns",  "18446744073709551616"};
    uint64_t value = 0;
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        if (quantity_parse(sizes[i], DIMENSION_SIZE, &value))
            CHECK_TEXT(sizes[i], "refused");
    CHECK(!quantity_parse("100", DIMENSION_TIME, &value));
    CHECK(!quantity_parse("0.1ps", DIMENSION_TIME, &value));
}

static void a_text_reads_back_as_its_value(void)
{
    uint64_t state = 1;
    for (uint64_t i = 0; i < test_seed_count(2000); i++) {
        enum dimension dimension = (enum dimension)test_random(&state, DIMENSION_RATE + 1);
        uint64_t want = test_random(&state, 100000);
        for (uint64_t zeros = test_random(&state, 8); zeros > 0; zeros--)
            want *= 10;
        uint64_t got = 0;
        CHECK(quantity_parse(quantity_text(want, dimension).text, dimension, &got));
        CHECK_EQUAL(got, want);
    }
}

int main(void)
{
    return RUN_TESTS(TEST(units_scale_exactly), TEST(what_is_not_a_quantity_is_refused),
                     TEST(a_text_reads_back_as_its_value));
}
