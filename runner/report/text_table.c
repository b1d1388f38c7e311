#include "runner/report/text_table.h"

#include <assert.h>
#include <stdarg.h>

#include "runner/report/plain_text.h"

enum {
    WIDEST_NAME_COLUMN = 24
};

void text_table_begin(struct text_table *table, const char *const *headings)
{
    table->row_count = 0;
    text_table_add_row(table, *headings);
    while (*++headings)
        text_table_add_figure(table, "%s", *headings);
}

void text_table_add_row(struct text_table *table, const char *name)
{
    assert(table->row_count < COUNT_OF(table->rows));
    table->rows[table->row_count++] = (struct text_row){.name = name};
}

void text_table_add_figure(struct text_table *table, const char *format, ...)
{
    struct text_row *row = &table->rows[table->row_count - 1];
    assert(row->figure_count < TEXT_TABLE_FIGURES);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(row->figures[row->figure_count++], sizeof *row->figures, format, arguments);
    va_end(arguments);
}

static void pad(FILE *stream, const char *text, size_t column_width)
{
    for (size_t width = plain_text_width(text); width < column_width; width++)
        fputc(' ', stream);
}

void text_table_print(const struct text_table *table, FILE *stream, size_t entry_count)
{
    if (!entry_count)
        return;
    const struct text_row *end = table->rows + table->row_count;
    size_t name_width = 0;
    size_t widths[TEXT_TABLE_FIGURES] = {0};
    for (const struct text_row *row = table->rows; row < end; row++) {
        name_width = max_u64(name_width, min_u64(plain_text_width(row->name), WIDEST_NAME_COLUMN));
        for (size_t i = 0; i < row->figure_count; i++)
            widths[i] = max_u64(widths[i], plain_text_width(row->figures[i]));
    }
    fputc('\n', stream);
    for (const struct text_row *row = table->rows; row < end; row++) {
        plain_text_print(stream, row->name);
        pad(stream, row->name, name_width);
        for (size_t i = 0; i < row->figure_count; i++) {
            pad(stream, row->figures[i], widths[i] + 2);
            fputs(row->figures[i], stream);
        }
        fputc('\n', stream);
    }
    if (entry_count >= table->row_count)
        fprintf(stream, "and %zu more in summary.json\n", entry_count - (table->row_count - 1));
}
