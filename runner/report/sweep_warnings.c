/* What a sweep's table alone would hide: values that changed nothing, and the cases' warnings. */
#include <string.h>

#include "runner/report/plain_text.h"
#include "runner/report/sweep_table.h"

enum {
    SHOWN_CODES = 3
};

static bool is_same(const cJSON *a, const cJSON *b)
{
    return a && b ? cJSON_Compare(a, b, true) : a == b;
}

static bool are_alike(const struct sweep_table *table, const struct sweep_case *a,
                      const struct sweep_case *b)
{
    if (!a->summary || !b->summary ||
        !is_same(json_member(a->summary, "verdict"), json_member(b->summary, "verdict")))
        return false;
    for (size_t i = 0; i < table->column_count; i++)
        if (!is_same(sweep_case_value(a, &table->columns[i]),
                     sweep_case_value(b, &table->columns[i])))
            return false;
    return true;
}

/* Holds each case against the one that differs only in having the axis's first value. */
static bool changed_nothing(const struct sweep_table *table, const struct vary_axis *axis)
{
    for (const struct sweep_row *row = table->rows; row < table->rows + table->row_count; row++) {
        size_t place = row->combination / axis->stride % axis->value_count;
        const struct sweep_row *first = row - place * axis->stride;
        for (size_t i = 0; place && i < row->case_count; i++)
            if (!are_alike(table, &first->cases[i], &row->cases[i]))
                return false;
    }
    return axis->value_count > 1;
}

static const char *text_of(const cJSON *finding, const char *key)
{
    const char *text = cJSON_GetStringValue(json_member(finding, key));
    return text ? text : "";
}

static size_t cases_with(const struct sweep_results *results, const char *code)
{
    size_t count = 0;
    for (const struct sweep_case *one = results->cases; one < results->cases + results->case_count;
         one++) {
        const cJSON *counts = one->summary ? json_member(one->summary, "finding_counts") : NULL;
        count += counts && json_member(counts, code);
    }
    return count;
}

static bool is_listed(const char *const *codes, size_t count, const char *code)
{
    while (count && strcmp(codes[count - 1], code) != 0)
        count--;
    return count > 0;
}

static void print_findings(FILE *stream, const struct sweep_results *results)
{
    const char *codes[SHOWN_CODES];
    size_t shown = 0;
    for (const struct sweep_case *one = results->cases; one < results->cases + results->case_count;
         one++) {
        const cJSON *list = one->summary ? json_member(one->summary, "findings") : NULL;
        for (const cJSON *finding = list ? list->child : NULL; finding && shown < SHOWN_CODES;
             finding = finding->next) {
            const char *code = text_of(finding, "code");
            const char *severity = text_of(finding, "severity");
            if (strcmp(severity, "note") == 0 || is_listed(codes, shown, code))
                continue;
            codes[shown++] = code;
            plain_text_print(stream, severity);
            fputs(": ", stream);
            plain_text_print(stream, code);
            fprintf(stream, ", in %zu of %zu case%s\n  ", cases_with(results, code),
                    results->case_count, plural(results->case_count, "s"));
            plain_text_print(stream, text_of(finding, "message"));
            fputc('\n', stream);
        }
    }
}

void sweep_print_warnings(FILE *stream, const struct sweep_table *table)
{
    const struct sweep_results *results = table->results;
    for (size_t i = 0; !results->is_shard && i < results->grid.axis_count; i++) {
        if (!changed_nothing(table, &results->grid.axes[i]))
            continue;
        fputs("warning: varying ", stream);
        plain_text_print(stream, results->grid.axes[i].path);
        fputs(" had no effect on any figure in sweep.csv\n", stream);
    }
    print_findings(stream, results);
}
