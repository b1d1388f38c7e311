#include "runner/cli/live_output.h"

#include "runner/report/process_text.h"

/* A longer line is shown in pieces. */
enum {
    LINE_BYTES = 4096
};

struct unfinished_line {
    size_t count;
    char bytes[LINE_BYTES];
};

struct live_output {
    const struct command_line *lines;
    FILE *stream;
    struct unfinished_line (*unfinished)[2];
};

struct live_output *live_output_create(const struct command_line *lines, uint32_t count,
                                       FILE *stream, struct arena *arena)
{
    struct live_output *output = arena_alloc(arena, 1, sizeof *output);
    if (output)
        *output = (struct live_output){lines, stream,
                                       arena_alloc(arena, count, sizeof *output->unfinished)};
    return output && output->unfinished ? output : NULL;
}

static void show_line(FILE *stream, const char *host, struct unfinished_line *line)
{
    process_print_line(stream, host, line->bytes, line->count);
    line->count = 0;
}

void live_output_show(struct live_output *output, const struct output_record *record)
{
    FILE *stream = record->is_error ? stderr : output->stream;
    const char *host = output->lines[record->process].host_name;
    struct unfinished_line *line = &output->unfinished[record->process][record->is_error];
    for (size_t i = 0; i < record->count; i++) {
        if (record->bytes[i] == '\n' || line->count == LINE_BYTES)
            show_line(stream, host, line);
        if (record->bytes[i] != '\n')
            line->bytes[line->count++] = record->bytes[i];
    }
    if (!record->count && line->count)
        show_line(stream, host, line);
    fflush(stream);
}
