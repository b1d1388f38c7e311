#include "runner/scenario/perftest_output.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "runner/scenario/quantity.h"

enum {
    LONGEST_LINE_BYTES = 1024,
    MOST_COLUMNS = 16,
    LONGEST_CELL_BYTES = 32,
    MOST_ROW_NOTES = 5, /* for each file */
};

#define LARGEST_MESSAGE_BYTES 2147483648.0
#define GBPS_PER_MIB_PER_S (1048576 * 8 / 1e9)

struct line {
    char as_typed[LONGEST_LINE_BYTES];
    char text[3 * LONGEST_LINE_BYTES]; /* as header_reader_take() wants it */
};

struct table {
    bool is_open, has_rows;
    uint32_t line;
    char heading[2 * sizeof(struct line)]; /* from its first column on */
    uint32_t margin_words;                 /* before that: a time stamp, a host's name */
    struct perftest_header header;
    uint32_t column_count, iterations_column, value_column, rate_column; /* 0 for none */
    double unit;                                                         /* of the value */
    /* A row, which mail may have folded. */
    double cells[MOST_COLUMNS];
    uint32_t cell_count, row_line;
    bool ends_in_full; /* its last cell has the decimals that perftest prints */
};

struct paste {
    struct measurements *measurements;
    struct arena *arena;
    const char *file;
    uint32_t line, row_count, row_notes;
    struct header_reader headers;
    struct table table;
};

void measurements_note(struct measurements *measurements, struct arena *arena, const char *format,
                       ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = arena_vformat(arena, format, arguments);
    va_end(arguments);
    struct measurement_note **end = &measurements->notes;
    while (*end)
        end = &(*end)->next;
    *end = text ? arena_alloc(arena, 1, sizeof **end) : NULL;
    if (*end)
        (*end)->text = text;
}

/* The length of what only decorates: a terminal's colours, quoting, and a web page's spaces. */
static size_t decoration_bytes(const char *text)
{
    static const char *const marks[] = {"\xC2\xA0",     "\xE2\x80\xAF", "\xE2\x80\x8B",
                                        "\xE3\x80\x80", "\xEF\xBB\xBF", "&nbsp;",
                                        "&gt;",         "<br>",         "//"};
    if (text[0] == '\x1B' && text[1] == '[') {
        size_t length = 2 + strspn(text + 2, "0123456789;?");
        return length + (isalpha((unsigned char)text[length]) != 0);
    }
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (strncmp(text, marks[i], strlen(marks[i])) == 0)
            return strlen(marks[i]);
    return strchr(" \t\f\v>|#*`\";", *text) != NULL;
}

/* Returns the start of the next line. */
static const char *take_line(const char *text, struct line *line)
{
    size_t length = 0;
    while (*text && *text != '\n') {
        size_t skipped = decoration_bytes(text);
        bool is_wanted = skipped ? length && line->as_typed[length - 1] != ' ' : *text != '\\';
        if (is_wanted && length + 1 < sizeof line->as_typed)
            line->as_typed[length++] = (char)(skipped ? ' ' : *text);
        text += skipped ? skipped : 1;
    }
    line->as_typed[length] = '\0';
    char *out = line->text;
    for (const char *in = line->as_typed; *in; in++) {
        if (*in == ':' && out > line->text && out[-1] != ' ')
            *out++ = ' ';
        *out++ = (char)tolower((unsigned char)*in);
        if (*in == ':' && in[1] != ' ')
            *out++ = ' ';
    }
    *out = '\0';
    return text + (*text == '\n');
}

static const char *next_word(const char *text)
{
    text += strcspn(text, " ");
    return text + (*text == ' ');
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* A column's name may be several words, so columns are counted by the words that mark them. */
static void find_columns(struct table *table)
{
    static const char *const marks[] = {"bytes", "sl ", "iterations", "t_",      "bw ",
                                        "99",    "tps", "msgrate",    "cpu_util"};
    table->column_count = 0;
    for (const char *word = table->heading; *word; word = next_word(word)) {
        uint32_t column = table->column_count;
        for (size_t i = 0; i < COUNT_OF(marks); i++)
            table->column_count += starts_with(word, marks[i]);
        bool is_latency = starts_with(word, "t_typical") || starts_with(word, "t_avg");
        if (starts_with(word, "iterations"))
            table->iterations_column = column;
        if (starts_with(word, "msgrate") && !table->rate_column)
            table->rate_column = column;
        if (table->value_column || !(is_latency || starts_with(word, "bw average")))
            continue;
        const char *unit = word + strcspn(word, "[");
        table->value_column = column;
        table->header.is_latency = is_latency;
        if (starts_with(unit, is_latency ? "[usec]" : "[gb/sec]"))
            table->unit = 1;
        else if (starts_with(unit, "[mb/sec]") || starts_with(unit, "[mib/sec]"))
            table->unit = GBPS_PER_MIB_PER_S;
    }
}

static bool same_settings(const struct perftest_header *a, const struct perftest_header *b)
{
    return a->operation == b->operation && a->transport == b->transport &&
           a->is_latency == b->is_latency && a->uses_events == b->uses_events &&
           a->is_server == b->is_server && memcmp(a->numbers, b->numbers, sizeof a->numbers) == 0;
}

static const char *obstacle_of(const struct table *table)
{
    if (table->header.obstacle)
        return table->header.obstacle;
    if (!table->value_column || table->value_column >= MOST_COLUMNS)
        return "it has no column t_typical, t_avg or BW average";
    if (table->unit == 0)
        return "its unit is none of usec, MB/sec, MiB/sec and Gb/sec";
    if (!table->header.operation)
        return "nothing names its test; paste the lines above it too, or put the tool's name, such "
               "as ib_write_bw, in the file's name";
    return NULL;
}

/* At its first row, since the heading may go on for more than a line. */
static void begin_rows(struct paste *paste)
{
    struct table *table = &paste->table;
    table->has_rows = true;
    find_columns(table);
    if (!table->header.operation)
        table->header.operation = perftest_operation_named(paste->file);
    if (obstacle_of(table))
        measurements_note(paste->measurements, paste->arena, "%s:%u: skipped this table: %s",
                          paste->file, table->line, obstacle_of(table));
}

static struct measured_series *series_of_table(struct paste *paste)
{
    const struct table *table = &paste->table;
    struct measured_series **place = &paste->measurements->series;
    while (*place && !same_settings(&(*place)->header, &table->header))
        place = &(*place)->next;
    if (!*place && (*place = arena_alloc(paste->arena, 1, sizeof **place)))
        **place = (struct measured_series){
            .file = paste->file, .line = table->line, .header = table->header};
    return *place;
}

static void add_point(struct paste *paste, struct measured_point point)
{
    struct measured_series *series = series_of_table(paste);
    if (!series)
        return;
    if (series->point_count == series->point_capacity) {
        uint32_t capacity = 2 * series->point_capacity + 1;
        struct measured_point *larger = arena_alloc(paste->arena, capacity, sizeof *larger);
        if (!larger)
            return;
        for (uint32_t i = 0; i < series->point_count; i++)
            larger[i] = series->points[i];
        series->points = larger;
        series->point_capacity = capacity;
    }
    series->points[series->point_count++] = point;
}

static void note_row(struct paste *paste, const char *what)
{
    if (++paste->row_notes <= MOST_ROW_NOTES)
        measurements_note(paste->measurements, paste->arena, "%s:%u: %s", paste->file,
                          paste->table.row_line, what);
}

/* Two decimals of Gb/sec say little about small messages, and the message rate has six. */
static double value_of_row(struct paste *paste)
{
    const struct table *table = &paste->table;
    double value = table->cells[table->value_column] * table->unit;
    if (!table->rate_column || table->rate_column >= table->cell_count)
        return value;
    double gbps_per_mpps = table->cells[0] * 8 / 1e3;
    double by_rate = table->cells[table->rate_column] * gbps_per_mpps;
    double value_step = 0.01 * table->unit;
    double rate_step = 1e-6 * gbps_per_mpps;
    if (fabs(by_rate - value) > value_step + rate_step + 0.05 * value)
        note_row(paste, "MsgRate and BW average disagree; took BW average");
    return rate_step < value_step && fabs(by_rate - value) <= value_step ? by_rate : value;
}

static void end_row(struct paste *paste)
{
    struct table *table = &paste->table;
    if (table->cell_count && !obstacle_of(table)) {
        uint32_t needed = table->value_column + 1;
        bool is_whole =
            table->cell_count > needed || (table->cell_count == needed && table->ends_in_full);
        double value = is_whole ? value_of_row(paste) : 0;
        double iterations = table->iterations_column < table->cell_count
                                ? table->cells[table->iterations_column]
                                : 0;
        if (!is_whole || table->cell_count > table->column_count)
            note_row(paste, "skipped this row: its figures do not match the heading's columns");
        else if (value < 1e-6 || value > 1e9 || table->cells[0] < 1 ||
                 table->cells[0] > LARGEST_MESSAGE_BYTES)
            note_row(paste, "skipped this row: its size or its result is zero or out of range");
        else
            add_point(paste, (struct measured_point){(uint64_t)table->cells[0],
                                                     (uint64_t)fmin(iterations, 1e15), value});
    }
    table->cell_count = 0;
}

/* A comma is a decimal one, unless three digits follow it, which perftest never prints. */
static bool read_cell(const char *word, double *cell, size_t *decimals)
{
    char digits[LONGEST_CELL_BYTES];
    size_t length = 0;
    for (const char *in = word; *in && *in != ' '; in++) {
        if (length + 1 == sizeof digits)
            return false;
        if (*in != ',' || strspn(in + 1, "0123456789") != 3)
            digits[length++] = (char)(*in == ',' ? '.' : *in);
    }
    digits[length] = '\0';
    const char *point = strchr(digits, '.');
    *decimals = point ? strlen(point + 1) : 0;
    return length && isdigit((unsigned char)*digits) && real_parse(digits, cell);
}

/* False if the words are not figures. A row starts with a whole number, and its rest does not. */
static bool take_figures(struct paste *paste, const char *words)
{
    struct table *table = &paste->table;
    double cell = 0;
    size_t decimals = 0;
    if (!read_cell(words, &cell, &decimals))
        return false;
    if (decimals == 0) {
        double second = 0;
        if (!read_cell(next_word(words), &second, &decimals))
            return false;
        end_row(paste);
        if (!table->has_rows)
            begin_rows(paste);
        table->row_line = paste->line;
        paste->row_count++;
    } else if (!table->cell_count || table->cell_count >= table->column_count) {
        return true;
    }
    for (; table->cell_count < MOST_COLUMNS && read_cell(words, &cell, &decimals);
         words = next_word(words)) {
        table->cells[table->cell_count++] = cell;
        table->ends_in_full = decimals >= 2;
    }
    return true;
}

static const char *skip_words(const char *text, uint32_t count)
{
    while (count--)
        text = next_word(text);
    return text;
}

static void extend_heading(struct table *table, const char *words)
{
    size_t length = strlen(table->heading);
    for (; *words && length + 2 < sizeof table->heading; words++)
        table->heading[length++] = (char)tolower((unsigned char)*words);
    if (length && table->heading[length - 1] != ' ' && length + 1 < sizeof table->heading)
        table->heading[length++] = ' ';
    table->heading[length] = '\0';
}

static bool take_heading(struct paste *paste, const struct line *line)
{
    if (!strstr(line->text, "bytes iterations") && !strstr(line->text, "bytes sl iterations"))
        return false;
    end_row(paste);
    struct table *table = &paste->table;
    *table = (struct table){
        .is_open = true, .line = paste->line, .header = header_reader_use(&paste->headers)};
    const char *words = line->as_typed;
    for (; *words && strncasecmp(words, "bytes ", strlen("bytes ")) != 0; words = next_word(words))
        table->margin_words++;
    extend_heading(table, words);
    return true;
}

static void read_line(struct paste *paste, const struct line *line)
{
    struct table *table = &paste->table;
    if (take_heading(paste, line))
        return;
    const char *words = skip_words(line->as_typed, table->margin_words);
    if (table->is_open && !table->has_rows &&
        (strstr(words, "sec]") || strstr(words, "[Mpps]") || strstr(words, "[%]"))) {
        extend_heading(table, words);
    } else if (table->is_open && take_figures(paste, words)) {
        return;
    } else if (header_reader_take(&paste->headers, line->text, line->as_typed)) {
        end_row(paste);
        table->is_open = false;
    }
}

bool measurements_read(struct measurements *measurements, const char *text, const char *file,
                       struct arena *arena, struct error *error)
{
    struct paste paste = {.measurements = measurements, .arena = arena, .file = file};
    header_reader_start(&paste.headers);
    while (*text) {
        struct line line;
        text = take_line(text, &line);
        paste.line++;
        read_line(&paste, &line);
    }
    end_row(&paste);
    if (paste.row_notes > MOST_ROW_NOTES)
        measurements_note(measurements, arena, "%s: %u more rows are skipped or in doubt", file,
                          paste.row_notes - MOST_ROW_NOTES);
    /* The server of ib_read_lat prints a header and nothing else. */
    if (!paste.row_count && paste.headers.header.operation)
        measurements_note(measurements, arena, "%s: skipped this file: its run has no results",
                          file);
    else if (!paste.row_count)
        return error_input(error,
                           "%s: found no perftest results; give what a tool such as ib_write_bw "
                           "printed, with the line that starts \"#bytes #iterations\" and the rows "
                           "under it",
                           file);
    return !arena->failed || error_out_of_memory(error);
}

static int compare_points(const void *left, const void *right)
{
    const struct measured_point *a = left;
    const struct measured_point *b = right;
    if (a->size_bytes != b->size_bytes)
        return a->size_bytes < b->size_bytes ? -1 : 1;
    if (a->value != b->value)
        return a->value < b->value ? -1 : 1;
    return (a->iterations > b->iterations) - (a->iterations < b->iterations);
}

static void take_medians(struct measured_series *series)
{
    struct measured_point *points = series->points;
    qsort(points, series->point_count, sizeof *points, compare_points);
    uint32_t kept = 0;
    for (uint32_t first = 0, end = 0; first < series->point_count; first = end) {
        while (end < series->point_count && points[end].size_bytes == points[first].size_bytes)
            end++;
        struct measured_point median = points[(first + end) / 2];
        median.value = (median.value + points[(first + end - 1) / 2].value) / 2;
        points[kept++] = median;
    }
    series->point_count = kept;
}

/* A server does not know the TX depth, so its client's table says more. */
static bool has_client(const struct measurements *measurements,
                       const struct measured_series *server)
{
    for (const struct measured_series *other = measurements->series; other; other = other->next) {
        struct perftest_header as_client = server->header;
        as_client.is_server = false;
        as_client.numbers[HEADER_TX_DEPTH] = other->header.numbers[HEADER_TX_DEPTH];
        as_client.numbers[HEADER_CQ_MOD] = other->header.numbers[HEADER_CQ_MOD];
        if (same_settings(&as_client, &other->header) && other->point_count >= server->point_count)
            return true;
    }
    return false;
}

bool measurements_finish(struct measurements *measurements, struct arena *arena)
{
    for (struct measured_series *series = measurements->series; series; series = series->next)
        take_medians(series);
    for (struct measured_series **place = &measurements->series; *place;) {
        const struct measured_series *series = *place;
        if (series->header.is_server && has_client(measurements, series)) {
            measurements_note(measurements, arena,
                              "%s:%u: skipped this table: it is the server's side of a run whose "
                              "client's is given",
                              series->file, series->line);
            *place = series->next;
        } else {
            place = &(*place)->next;
        }
    }
    return !arena->failed;
}
