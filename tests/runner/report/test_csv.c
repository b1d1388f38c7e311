#include "runner/report/csv.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "runner/report/figure.h"
#include "tests/support/check.h"

struct sheet {
    char *text;
    size_t size;
    struct result_file file;
    struct csv csv;
};

static void begin(struct sheet *sheet)
{
    sheet->file = (struct result_file){.stream = open_memstream(&sheet->text, &sheet->size)};
    REQUIRE(sheet->file.stream);
    csv_begin(&sheet->csv, &sheet->file, "h");
}

/* What follows the header. The caller frees sheet->text. */
static const char *finish(struct sheet *sheet)
{
    csv_flush(&sheet->csv);
    fclose(sheet->file.stream);
    REQUIRE(strncmp(sheet->text, "h\n", 2) == 0);
    return sheet->text + 2;
}

static void text_is_quoted_and_defused(void)
{
    static const char *const cases[][2] = {
        {"node-1 HCA=2", "node-1 HCA=2"},
        {"", ""},
        {"a,b", "\"a,b\""},
        {"say \"hi\"", "\"say \"\"hi\"\"\""},
        {"a\nb", "\"a\nb\""},
        {"a;=1", "\"a;=1\""},
        {"=1+1", "'=1+1"},
        {"+1", "'+1"},
        {"-1", "'-1"},
        {"@A1", "'@A1"},
        {" =1", "' =1"},
        {"\t1", "\"'\t1\""},
        {"=F(1,2)", "\"'=F(1,2)\""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct sheet sheet;
        begin(&sheet);
        csv_text(&sheet.csv, cases[i][0]);
        CHECK_TEXT(finish(&sheet), cases[i][1]);
        free(sheet.text);
    }
}

static void numbers_keep_their_digits(void)
{
    struct sheet sheet;
    begin(&sheet);
    csv_empty(&sheet.csv);
    csv_integer(&sheet.csv, 0);
    csv_integer(&sheet.csv, UINT64_MAX);
    csv_figure(&sheet.csv, 200.0 / 3);
    csv_decimal(&sheet.csv, 1.9999);
    csv_decimal(&sheet.csv, 1e12 + 0.25);
    csv_end_row(&sheet.csv);
    static const uint64_t times_ps[] = {0, 1, 20, 1500, 7000, 4000000000000000001};
    for (size_t i = 0; i < COUNT_OF(times_ps); i++)
        csv_time_ns(&sheet.csv, times_ps[i]);
    CHECK_TEXT(finish(&sheet), ",0,18446744073709551615,66.6667,2,1000000000000.25\n"
                               "0,0.001,0.02,1.5,7,4000000000000000.001");
    free(sheet.text);
}

static bool is_as_printed(double value)
{
    char printed[32];
    snprintf(printed, sizeof printed, "%.6g", value);
    return strcmp(figure_text(value).text, printed) == 0;
}

static void figures_are_those_of_printf(void)
{
    static const double edges[] = {0, -0.0, -1.5, 1e-4, 0.1, 1, 99999.95, 999999.5, 1e6, INFINITY};
    for (size_t i = 0; i < COUNT_OF(edges); i++)
        CHECK(is_as_printed(edges[i]) && is_as_printed(nextafter(edges[i], 0)));
    /* A tenth of these lie at a tie, or as near to one as a double can. */
    uint32_t wrong = 0;
    for (uint32_t digits = 1; digits < 10000000; digits += 997)
        for (uint32_t decimals = 0; decimals < 13; decimals++)
            wrong += !is_as_printed(digits / pow(10, decimals));
    CHECK_EQUAL(wrong, 0);
}

static void nothing_is_lost_at_the_buffers_edge(void)
{
    const uint32_t rows = CSV_BUFFER_BYTES;
    struct sheet sheet;
    begin(&sheet);
    for (uint32_t row = 0; row < rows; row++) {
        csv_integer(&sheet.csv, row);
        csv_end_row(&sheet.csv);
    }
    const char *next = finish(&sheet);
    uint32_t matched = 0;
    for (char *end; *next && strtoul(next, &end, 10) == matched && *end == '\n'; next = end + 1)
        matched++;
    CHECK_EQUAL(matched, rows);
    free(sheet.text);
}

int main(void)
{
    return RUN_TESTS(TEST(text_is_quoted_and_defused), TEST(numbers_keep_their_digits),
                     TEST(figures_are_those_of_printf), TEST(nothing_is_lost_at_the_buffers_edge));
}
