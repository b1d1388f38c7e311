#include "runner/analysis/calibration.h"

#include <math.h>

#include "runner/analysis/calibration_fit.h"
#include "runner/analysis/calibration_plateau.h"

enum {
    LARGEST_FITTED_BYTES = 64 * 1024, /* beyond it only the plateau shows, and one row tells that */
    LARGEST_SIMULATED_BYTES = 64 << 20,
};

struct job {
    struct calibration *calibration;
    struct measurements *measurements;
    const struct bench *bench;
    struct trial_adapter adapter;
    struct arena *arena;
    struct error *error;
};

/* One row among many that the link cannot carry is an outlier. More mean a wrong speed. */
static bool check_against_link(const struct job *job, const struct measured_series *series)
{
    double link_gbps = link_speed_gbps(job->bench->speed);
    double most_gbps = 0;
    uint32_t too_fast = 0;
    for (uint32_t i = 0; i < series->point_count; i++) {
        struct residual row = {.series = series, .point = &series->points[i]};
        double gbps = residual_gbps(&row, row.point->value);
        too_fast += gbps > link_gbps * (1 + PLATEAU_TOLERANCE);
        most_gbps = fmax(most_gbps, gbps);
    }
    if (too_fast < min_u64(2, series->point_count))
        return true;
    return error_input(job->error,
                       "%s:%u: this table reaches %.1f Gb/s, and %s carries only %.1f; give the "
                       "speed of the links that were measured",
                       series->file, series->line, most_gbps,
                       link_speed_text(job->bench->speed).text, link_gbps);
}

static bool add_series(struct job *job, const struct measured_series *series)
{
    struct calibration *calibration = job->calibration;
    struct error refusal = {0};
    uint32_t refused = 0;
    for (uint32_t i = 0; i < series->point_count; i++) {
        struct residual row = {.series = series, .point = &series->points[i]};
        if (row.point->size_bytes > LARGEST_SIMULATED_BYTES) {
            error_input(&refusal, "sizes above 64 MiB take too long to repeat");
        } else if (trial_measure(&job->adapter, job->bench, &row, &row.base, &refusal)) {
            calibration->residuals[calibration->residual_count++] = row;
            continue;
        }
        if (refusal.kind != ERROR_INPUT)
            return error_out_of_memory(job->error);
        refused++;
    }
    if (refused)
        measurements_note(job->measurements, job->arena, "%s:%u: skipped %u of its %u sizes: %s",
                          series->file, series->line, refused, series->point_count,
                          refusal.message);
    if (series->header.numbers[HEADER_MTU] == NOT_STATED)
        measurements_note(job->measurements, job->arena,
                          "%s:%u: no line states the MTU, so %u is assumed", series->file,
                          series->line, USUAL_MTU_BYTES);
    return true;
}

static bool collect_rows(struct job *job)
{
    size_t count = 0;
    const struct measured_series *all = job->measurements->series;
    for (const struct measured_series *series = all; series; series = series->next)
        count += series->point_count;
    job->calibration->residuals = arena_alloc(job->arena, count, sizeof(struct residual));
    if (!job->calibration->residuals)
        return error_out_of_memory(job->error);
    for (const struct measured_series *series = all; series; series = series->next)
        if (!check_against_link(job, series) || !add_series(job, series))
            return false;
    return job->calibration->residual_count ||
           error_input(job->error,
                       "no result is left to fit; give the client's output of a one-way "
                       "test over InfiniBand, such as ib_write_lat -a");
}

static bool fit(struct job *job)
{
    struct calibration *calibration = job->calibration;
    struct residual *rows = arena_alloc(job->arena, calibration->residual_count, sizeof *rows);
    if (!rows)
        return error_out_of_memory(job->error);
    size_t count = 0;
    for (size_t i = 0; i < calibration->residual_count; i++) {
        const struct residual *row = &calibration->residuals[i];
        bool has_plateau =
            count && rows[count - 1].series == row->series && shows_plateau(&rows[count - 1]);
        if (!has_plateau || row->point->size_bytes <= LARGEST_FITTED_BYTES)
            rows[count++] = *row;
    }
    size_t kept = min_u64(count, MOST_FITTED_ROWS);
    for (size_t i = 0; i < kept; i++)
        rows[i] = rows[i * count / kept];
    enum evidence evidence[KNOB_COUNT];
    if (!fit_knobs(&job->adapter, job->bench, rows, kept, evidence, job->error))
        return false;
    trial_adapter_describe(&job->adapter, evidence, calibration, job->arena);
    calibration->hca = trial_adapter_text(&job->adapter, true, job->arena);
    return !job->arena->failed || error_out_of_memory(job->error);
}

bool calibrate(struct calibration *calibration, struct measurements *measurements,
               const struct hca_profile *base, const struct bench *bench, struct arena *arena,
               struct error *error)
{
    *calibration = (struct calibration){0};
    struct job job = {calibration, measurements,
                      bench,       {base, base->pcie_generation, base->pcie_width, 0, {0}},
                      arena,       error};
    if (!collect_rows(&job) ||
        !explain_plateau(&job.adapter, bench, calibration, measurements, arena, error) ||
        !fit(&job))
        return false;
    /* With the very text that is printed, and for every row. */
    for (size_t i = 0; i < calibration->residual_count; i++) {
        struct residual *row = &calibration->residuals[i];
        if (!bench_measure(bench, calibration->hca, &row->series->header, row->point, &row->fitted,
                           error))
            return false;
    }
    return true;
}
