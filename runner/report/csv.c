#include "runner/report/csv.h"

#include <math.h>
#include <string.h>

#include "model/time.h"
#include "runner/report/figure.h"

void csv_flush(struct csv *csv)
{
    result_file_write(csv->file, csv->buffer, csv->used_bytes);
    csv->used_bytes = 0;
}

static void put(struct csv *csv, char byte)
{
    if (csv->used_bytes == sizeof csv->buffer)
        csv_flush(csv);
    csv->buffer[csv->used_bytes++] = byte;
}

static void put_bytes(struct csv *csv, const char *bytes, size_t size)
{
    if (size > sizeof csv->buffer - csv->used_bytes) {
        csv_flush(csv);
        result_file_write(csv->file, bytes, size);
        return;
    }
    memcpy(csv->buffer + csv->used_bytes, bytes, size);
    csv->used_bytes += size;
}

static void begin_cell(struct csv *csv)
{
    if (csv->row_begun)
        put(csv, ',');
    csv->row_begun = true;
}

void csv_begin(struct csv *csv, struct result_file *file, const char *header)
{
    csv->file = file;
    csv->used_bytes = 0;
    put_bytes(csv, header, strlen(header));
    csv_end_row(csv);
}

static bool looks_like_formula(const char *text)
{
    /* Spreadsheets skip white space before they decide. */
    while (*text == ' ' || *text == '\n')
        text++;
    return *text == '=' || *text == '+' || *text == '-' || *text == '@' || *text == '\t' ||
           *text == '\r';
}

void csv_text(struct csv *csv, const char *text)
{
    begin_cell(csv);
    /* Some spreadsheets also split at semicolons and tabs. */
    size_t plain_bytes = strcspn(text, ",\"\r\n;\t");
    bool quoted = text[plain_bytes] != '\0';
    if (quoted)
        put(csv, '"');
    if (looks_like_formula(text))
        put(csv, '\'');
    put_bytes(csv, text, plain_bytes);
    for (text += plain_bytes; *text; text++) {
        if (*text == '"')
            put(csv, '"');
        put(csv, *text);
    }
    if (quoted)
        put(csv, '"');
}

void csv_integer(struct csv *csv, uint64_t value)
{
    char digits[20];
    size_t first = sizeof digits;
    do {
        digits[--first] = (char)('0' + value % 10);
        value /= 10;
    } while (value);
    begin_cell(csv);
    put_bytes(csv, digits + first, sizeof digits - first);
}

void csv_figure(struct csv *csv, double value)
{
    struct figure_text figure = figure_text(value);
    begin_cell(csv);
    put_bytes(csv, figure.text, strlen(figure.text));
}

static void put_decimals(struct csv *csv, uint64_t thousandths)
{
    if (thousandths)
        put(csv, '.');
    for (; thousandths; thousandths = thousandths * 10 % 1000)
        put(csv, (char)('0' + thousandths / 100));
}

void csv_decimal(struct csv *csv, double value)
{
    uint64_t whole = (uint64_t)value;
    uint64_t thousandths = (uint64_t)llround((value - (double)whole) * 1000);
    csv_integer(csv, whole + thousandths / 1000);
    put_decimals(csv, thousandths % 1000);
}

void csv_time_ns(struct csv *csv, uint64_t time_ps)
{
    csv_integer(csv, time_ps / PS_PER_NS);
    put_decimals(csv, time_ps % PS_PER_NS);
}

void csv_empty(struct csv *csv)
{
    begin_cell(csv);
}

void csv_end_row(struct csv *csv)
{
    put(csv, '\n');
    csv->row_begun = false;
}
