/* The ladder for a terminal: a row for each step, in the order of sending. */
#include <string.h>

#include "runner/report/ladder_model.h"
#include "runner/report/plain_text.h"

enum {
    NARROW_GAP = 8,   /* between many lifelines, where labels stand to the right */
    WIDEST_GAP = 64,  /* between two */
    ARROW_COLUMNS = 6 /* of a gap that its label leaves free */
};

struct sheet {
    const struct ladder *ladder;
    FILE *stream;
    int clock_width;
    uint32_t gap, lifelines;
};

static void repeat(FILE *stream, char character, size_t count)
{
    while (count--)
        fputc(character, stream);
}

static bool fits(const struct sheet *sheet, const char *text)
{
    return sheet->lifelines == 2 && plain_text_width(text) + ARROW_COLUMNS <= sheet->gap;
}

static struct sheet measure(const struct ladder *ladder, FILE *stream)
{
    struct sheet sheet = {ladder, stream, (int)strlen("time us"), NARROW_GAP,
                          (uint32_t)max_u64(ladder->lifeline_count, 2)};
    if (ladder->point_count) {
        uint64_t last_ps = ladder_at(ladder, ladder->points[ladder->point_count - 1])->time_ps;
        sheet.clock_width = (int)max_u64(strlen(ladder_clock(last_ps).text), strlen("time us"));
    }
    for (uint32_t i = 0; i + 1 < ladder->lifeline_count; i++)
        sheet.gap = (uint32_t)max_u64(
            sheet.gap, plain_text_width(ladder_node_name(ladder, ladder->lifelines[i]).text) + 2);
    for (uint32_t i = 0; sheet.lifelines == 2 && i < ladder->step_count; i++) {
        struct ladder_script script = ladder_script_of(ladder, &ladder->steps[i]);
        const char *text = *script.label.text ? script.label.text : script.at_start.text;
        if (plain_text_width(text) + ARROW_COLUMNS <= WIDEST_GAP)
            sheet.gap = (uint32_t)max_u64(sheet.gap, plain_text_width(text) + ARROW_COLUMNS);
    }
    return sheet;
}

static void print_heading(const struct sheet *sheet)
{
    const struct ladder *ladder = sheet->ladder;
    fprintf(sheet->stream, "step  %*s  ", sheet->clock_width, "time us");
    for (uint32_t i = 0; i < ladder->lifeline_count; i++) {
        struct words name = ladder_node_name(ladder, ladder->lifelines[i]);
        plain_text_print(sheet->stream, name.text);
        if (i + 1 < ladder->lifeline_count)
            repeat(sheet->stream, ' ', sheet->gap + 1 - plain_text_width(name.text));
    }
    fputc('\n', sheet->stream);
}

static void print_pause(const struct sheet *sheet, uint64_t duration_ps)
{
    repeat(sheet->stream, ' ', strlen("step    ") + (size_t)sheet->clock_width);
    for (uint32_t i = 0; i < sheet->lifelines; i++)
        fprintf(sheet->stream, ":%*s", i + 1 < sheet->lifelines ? (int)sheet->gap : 0, "");
    fprintf(sheet->stream, "  ... %s pass ...\n", time_text(duration_ps).text);
}

/* Returns whether the note has found room between the lifelines. */
static bool print_note(const struct sheet *sheet, const struct ladder_script *script)
{
    const char *text = script->at_start.text;
    if (fits(sheet, text)) {
        size_t spare = sheet->gap - 1 - plain_text_width(text);
        fputs(script->from ? "|" : "* ", sheet->stream);
        repeat(sheet->stream, ' ', script->from ? spare : 0);
        plain_text_print(sheet->stream, text);
        repeat(sheet->stream, ' ', script->from ? 0 : spare);
        fputs(script->from ? " *" : "|", sheet->stream);
        return true;
    }
    for (uint32_t i = 0; i < sheet->lifelines; i++) {
        fputc(i == script->from ? '*' : '|', sheet->stream);
        repeat(sheet->stream, ' ', i + 1 < sheet->lifelines ? sheet->gap : 0);
    }
    return false;
}

static char tip_of(const struct ladder *ladder, const struct ladder_step *step, bool is_leftward)
{
    if (ladder_arrives(ladder, step->first))
        return is_leftward ? '<' : '>';
    return step->first.end == NO_ENTRY ? '?' : 'X';
}

/* The part of an arrow in the gap to the right of that lifeline. */
static void print_shaft(const struct sheet *sheet, const struct ladder_step *step,
                        const struct ladder_script *script, uint32_t lifeline)
{
    bool is_leftward = script->to < script->from;
    bool has_tip = is_leftward ? lifeline == script->to : lifeline + 1 == script->to;
    char line = step->count > 1 ? '=' : '-';
    char tip = tip_of(sheet->ladder, step, is_leftward);
    fputc(has_tip && is_leftward ? tip : line, sheet->stream);
    size_t left = sheet->gap - 2;
    if (fits(sheet, script->label.text)) {
        fprintf(sheet->stream, "%c ", line);
        plain_text_print(sheet->stream, script->label.text);
        fputc(' ', sheet->stream);
        left -= plain_text_width(script->label.text) + 3;
    }
    repeat(sheet->stream, line, left);
    fputc(has_tip && !is_leftward ? tip : line, sheet->stream);
}

/* Returns whether its label has found room on it. */
static bool print_arrow(const struct sheet *sheet, const struct ladder_step *step,
                        const struct ladder_script *script)
{
    uint32_t low = (uint32_t)min_u64(script->from, script->to);
    uint32_t high = (uint32_t)max_u64(script->from, script->to);
    for (uint32_t i = 0; i < sheet->lifelines; i++) {
        if (low == high && i == low)
            fputc('@', sheet->stream); /* to its own host */
        else
            fputc(i > low && i < high ? '-' : '|', sheet->stream);
        if (i >= low && i < high)
            print_shaft(sheet, step, script, i);
        else if (i + 1 < sheet->lifelines)
            repeat(sheet->stream, ' ', sheet->gap);
    }
    return low < high && fits(sheet, script->label.text);
}

static struct words remarks_of(const struct ladder *ladder, const struct ladder_step *step,
                               const struct ladder_script *script, bool is_labelled)
{
    struct words words = {0};
    struct words sender = ladder_node_name(ladder, ladder->lifelines[script->from]);
    if (!ladder_is_arrow(ladder, step->first)) {
        if (!is_labelled)
            words_add(&words, "%s: %s", sender.text, script->at_start.text);
        return words;
    }
    if (!is_labelled)
        words_add(&words, "%s; ", script->label.text);
    if (*script->at_start.text)
        words_add(&words, "%s: %s; ", sender.text, script->at_start.text);
    if (ladder_arrives(ladder, step->last))
        words_add(&words, "%s at %s%s",
                  ladder_node_name(ladder, ladder->lifelines[script->to]).text,
                  ladder_clock(ladder_at(ladder, step->last.end)->time_ps).text,
                  *script->at_end.text ? ": " : "");
    words_add(&words, "%s", script->at_end.text);
    return words;
}

static void print_step(const struct sheet *sheet, uint32_t index)
{
    const struct ladder *ladder = sheet->ladder;
    const struct ladder_step *step = &ladder->steps[index];
    struct ladder_script script = ladder_script_of(ladder, step);
    fprintf(sheet->stream, "%4u  %*s  ", index + 1, sheet->clock_width,
            ladder_clock(ladder_at(ladder, step->first.start)->time_ps).text);
    bool is_labelled = ladder_is_arrow(ladder, step->first) ? print_arrow(sheet, step, &script)
                                                            : print_note(sheet, &script);
    struct words remarks = remarks_of(ladder, step, &script, is_labelled);
    fputs(*remarks.text ? "  " : "", sheet->stream);
    plain_text_print(sheet->stream, remarks.text);
    fputc('\n', sheet->stream);
}

void ladder_write_text(const struct ladder *ladder, FILE *stream)
{
    struct sheet sheet = measure(ladder, stream);
    if (ladder->step_count)
        print_heading(&sheet);
    for (uint32_t i = 0, pause = 0; i < ladder->step_count; i++) {
        for (; pause < ladder->pause_count &&
               ladder->pauses[pause].entry <= ladder->steps[i].first.start;
             pause++)
            print_pause(&sheet, ladder->pauses[pause].duration_ps);
        print_step(&sheet, i);
    }
    for (uint32_t i = 0; i < ladder->remark_count; i++) {
        fputs(i || !ladder->step_count ? "" : "\n", stream);
        plain_text_print(stream, ladder->remarks[i].text);
        fputc('\n', stream);
    }
}
