/* What exploring found, for people. */
#include <inttypes.h>
#include <string.h>

#include "runner/report/exploration.h"
#include "runner/report/plain_text.h"
#include "runner/report/process_text.h"
#include "runner/report/terminal.h"

static void print_outcome(FILE *stream, const struct exploration *found)
{
    const char *runs = found->runs == 1 ? "run" : "runs";
    if (found->failures)
        fprintf(stream, "%" PRIu64 " of %" PRIu64 " %s failed", found->failures, found->runs, runs);
    else
        fprintf(stream, "none found in %" PRIu64 " %s", found->runs, runs);
    for (const struct failure_group *group = found->groups; group; group = group->next) {
        const struct symptom *symptom = &group->simplest[0].symptom;
        const char *verdict = verdict_name(symptom->verdict);
        fprintf(stream, "%s %" PRIu64 " %s", group == found->groups ? ":" : ",", group->count,
                verdict);
        if (*symptom->code && strcmp(symptom->code, verdict) != 0)
            fprintf(stream, " (%s)", symptom->code);
    }
    if (found->verdicts[VERDICT_TIME_LIMIT])
        fprintf(stream, "; %" PRIu64 " inconclusive, cut off before the end",
                found->verdicts[VERDICT_TIME_LIMIT]);
    if (found->runs > 1 && !found->differing_runs)
        fputs("; nothing could vary", stream);
}

static void print_cell(FILE *stream, const struct vary_axis *axis, const char *text)
{
    size_t width = plain_text_width(axis->path);
    for (size_t i = 0; i < axis->value_count; i++)
        width = max_u64(width, plain_text_width(axis->values[i]));
    plain_text_print(stream, text);
    fprintf(stream, "%*s", (int)(width - plain_text_width(text)) + 2, "");
}

static void print_rows(FILE *stream, const struct exploration_report *report)
{
    const struct vary_grid *grid = &report->grid;
    for (size_t i = 0; i < grid->axis_count; i++)
        print_cell(stream, &grid->axes[i], grid->axes[i].path);
    fputs("failures\n", stream);
    for (size_t row = 0; row < grid->combination_count; row++) {
        for (size_t i = 0; i < grid->axis_count; i++)
            print_cell(stream, &grid->axes[i], vary_value(&grid->axes[i], row));
        print_outcome(stream, &report->cases[row].found);
        if (report->cases[row].file_name)
            fprintf(stream, "; see %s", report->cases[row].file_name);
        fputc('\n', stream);
    }
}

static void print_shrinking(FILE *stream, const struct explored_case *explored)
{
    const struct shrinking *shrinking = &explored->shrinking;
    const struct scenario *scenario = explored->explorer.scenario;
    fprintf(stream, "%s is run %" PRIu64, explored->file_name, shrinking->run);
    if (scenario->choices.script_count)
        fprintf(stream, ", shrunk to %zu of its %" PRIu64 " unusual choice%s",
                scenario->choices.script_count, shrinking->choices_found,
                shrinking->choices_found == 1 ? "" : "s");
    else
        fputs(", which fails with the usual timing", stream);
    if (scenario->seed != explored->explorer.given_seed)
        fprintf(stream, ", under seed %" PRIu64, scenario->seed);
    if (shrinking->is_cut_short)
        fprintf(stream, " (shrinking stopped at its limit of %d runs)", SHRINK_BUDGET_RUNS);
    fputs(":\n\n", stream);
}

/* The two texts joined, as one word of a shell's command line. */
static void print_word(FILE *stream, const char *text, const char *plain_end)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,/";
    const char *quote = text[strspn(text, plain)] ? "'" : "";
    fputs(quote, stream);
    for (const char *rest = text; *rest;) {
        char part[FILENAME_MAX];
        snprintf(part, sizeof part, "%.*s", (int)strcspn(rest, "'"), rest);
        plain_text_print(stream, *part ? part : "'\\''");
        rest += max_u64(strlen(part), 1);
    }
    fprintf(stream, "%s%s", plain_end, quote);
}

static void print_replay(FILE *stream, const char *folder, const struct explored_case *failing)
{
    const struct explorer *explorer = &failing->explorer;
    char end[FILENAME_MAX];
    snprintf(end, sizeof end, "%s%s", folder[strlen(folder) - 1] == '/' ? "" : "/",
             failing->file_name);
    fprintf(stream, "\nReplay it with: ibtwin %s %s", explorer->commands.count ? "exec" : "run",
            *folder == '-' ? "./" : "");
    print_word(stream, folder, end);
    for (uint32_t i = 0; i < explorer->commands.count; i++) {
        fputs(" --on ", stream);
        print_word(stream, explorer->commands.lines[i].host_name, "");
        fputc(' ', stream);
        print_word(stream, explorer->commands.lines[i].text, "");
    }
    fputc('\n', stream);
}

void exploration_print(FILE *stream, const struct exploration_report *report)
{
    const struct exploration *first = &report->cases[0].found;
    if (report->grid.axis_count) {
        print_rows(stream, report);
    } else {
        fputs(first->failures ? "" : "Failures: ", stream);
        print_outcome(stream, first);
        fputc('\n', stream);
        if (first->runs > 1 && !first->differing_runs)
            fputs("Every run was the same. Exploring delays only programs and their connections, "
                  "and changes the seed.\n",
                  stream);
    }
    const struct explored_case *failing = report->first_failing;
    if (!failing)
        return;
    fputs(report->grid.axis_count ? "\n" : "", stream);
    print_shrinking(stream, failing);
    const struct explorer *explorer = &failing->explorer;
    for (uint32_t i = 0; i < explorer->commands.count; i++)
        process_print_tail(stream, explorer->commands.lines[i].host_name,
                           &explorer->results->software->processes[i]);
    terminal_print_results(stream, explorer->results);
    print_replay(stream, report->folder, failing);
}
