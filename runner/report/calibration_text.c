#include "runner/report/calibration_text.h"

#include <gsl/gsl_statistics_double.h>
#include <inttypes.h>
#include <math.h>

#include "runner/report/plain_text.h"

#define POOR_ERROR 0.15

static const char *const setting_names[HEADER_NUMBER_COUNT] = {
    [HEADER_MTU] = "MTU",
    [HEADER_INLINE] = "inline",
    [HEADER_TX_DEPTH] = "TX depth",
    [HEADER_QPS] = "QPs",
    [HEADER_READS] = "outstanding reads",
    [HEADER_CQ_MOD] = "CQ moderation",
    [HEADER_POST_LIST] = "post list",
};

void calibration_print_notes(FILE *stream, const struct measurements *measurements)
{
    for (const struct measurement_note *note = measurements->notes; note; note = note->next) {
        fputs("note: ", stream);
        plain_text_print(stream, note->text);
        fputc('\n', stream);
    }
}

static void print_heading(FILE *stream, const struct measured_series *series)
{
    const struct perftest_header *header = &series->header;
    fprintf(stream, "ib_%s_%s in %s, from ", header->operation, header->is_latency ? "lat" : "bw",
            header->is_latency ? "us" : "Gb/s");
    plain_text_print(stream, series->file);
    fprintf(stream, ":%u\n%s", series->line, header->transport ? header->transport : "rc");
    for (size_t i = 0; i < HEADER_NUMBER_COUNT; i++)
        if (setting_names[i] && header->numbers[i] != NOT_STATED)
            fprintf(stream, ", %s %u", setting_names[i], header->numbers[i]);
    fprintf(stream, "%s%s\n%10s %10s %10s %10s %8s\n",
            header->numbers[HEADER_RELAXED_ORDERING] == 1 ? ", relaxed ordering" : "",
            header->uses_events ? ", events" : "", "bytes", "measured", "base", "fitted", "error");
}

static void print_keys(FILE *stream, const struct calibration *calibration)
{
    fprintf(stream, "%-18s %12s %12s  %s\n", "key", "base", "fitted", "the results fix");
    const struct fitted_figure *end = calibration->figures + calibration->figure_count;
    for (const struct fitted_figure *figure = calibration->figures; figure < end; figure++)
        if (figure->evidence != EVIDENCE_NONE)
            fprintf(stream, "%-18s %12s %12s  %s\n", figure->key, figure->base, figure->fitted,
                    figure->evidence == EVIDENCE_DIRECT ? "this key"
                                                        : "only its sum with others, or loosely");
    fputs("Not determined, and left as in the base:", stream);
    for (const struct fitted_figure *figure = calibration->figures; figure < end; figure++)
        if (figure->evidence == EVIDENCE_NONE)
            fprintf(stream, " %s,", figure->key);
    fputs(" and every key not named here.\n", stream);
}

static void print_advice(FILE *stream, const struct calibration *calibration)
{
    bool has_small[2] = {false, false};
    for (size_t i = 0; i < calibration->residual_count; i++) {
        const struct residual *row = &calibration->residuals[i];
        has_small[row->series->header.is_latency] |= residual_is_small(row);
    }
    if (!has_small[true])
        fputs("To fix the delays, add the output of ib_write_lat -a.\n", stream);
    if (!has_small[false])
        fputs("To fix the message rate, add the output of ib_write_bw -a.\n", stream);
}

bool calibration_print(FILE *stream, const struct calibration *calibration, struct arena *arena)
{
    size_t count = calibration->residual_count;
    double *before = arena_alloc(arena, count, sizeof *before);
    double *after = arena_alloc(arena, count, sizeof *after);
    if (!before || !after)
        return false;
    size_t poor_count = 0;
    for (size_t i = 0; i < count; i++) {
        const struct residual *row = &calibration->residuals[i];
        if (i == 0 || row->series != row[-1].series)
            print_heading(stream, row->series);
        double error = row->fitted / row->point->value - 1;
        before[i] = fabs(row->base / row->point->value - 1);
        after[i] = fabs(error);
        poor_count += after[i] > POOR_ERROR;
        fprintf(stream, "%10" PRIu64 " %10.4g %10.4g %10.4g %+7.1f%%%s\n", row->point->size_bytes,
                row->point->value, row->base, row->fitted, 100 * error,
                after[i] > POOR_ERROR ? " *" : "");
        if (i + 1 == count || row->series != row[1].series)
            fputc('\n', stream);
    }
    print_keys(stream, calibration);
    fprintf(stream, "\nMedian residual over %zu result%s: %.1f%%, where the base has %.1f%%.\n",
            count, plural(count, "s"), 100 * gsl_stats_median(after, 1, count),
            100 * gsl_stats_median(before, 1, count));
    if (poor_count)
        fprintf(stream,
                "* Off by more than %.0f%%: a disturbed run, or something that the model lacks.\n",
                100 * POOR_ERROR);
    print_advice(stream, calibration);
    return true;
}
