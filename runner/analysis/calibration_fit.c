/*
 * Levenberg-Marquardt on the logarithm of model over measurement. Each knob adds a residual that
 * draws it towards the base, so that the problem has one answer however few the rows.
 */
#include "runner/analysis/calibration_fit.h"

#include <gsl/gsl_multifit_nlinear.h>
#include <math.h>
#include <string.h>

/* The error of a good row. Beyond it a row's pull stops growing, which tames outliers. */
#define USUAL_ERROR 0.02
/* Wide enough to step over the ripple that whole packets and batches put on a figure. */
#define SLOPE_STEP 0.05
/* A figure that moves by less than this share of a knob's turn does not depend on it. */
#define LEAST_SLOPE 0.015
#define LEAST_BANDWIDTH_SLOPE 0.1
/* A knob that is known to this share counts as determined. */
#define DETERMINED_WITHIN 0.2

enum {
    MOST_STEPS = 12
};

struct fit {
    struct trial_adapter *adapter;
    const struct bench *bench;
    const struct residual *rows;
    size_t row_count;
    struct error *error;
    bool has_failed;
    bool has_message_rates;
    bool matters[KNOB_COUNT]; /* at the last slopes taken */
};

bool trial_measure(const struct trial_adapter *adapter, const struct bench *bench,
                   const struct residual *row, double *value, struct error *error)
{
    struct arena arena = {0};
    const char *hca = trial_adapter_text(adapter, false, &arena);
    bool is_done = hca ? bench_measure(bench, hca, &row->series->header, row->point, value, error)
                       : error_out_of_memory(error);
    arena_free(&arena);
    return is_done;
}

static double log_error(struct fit *fit, const struct trial_adapter *adapter, size_t row)
{
    double value = 0;
    if (!fit->has_failed && trial_measure(adapter, fit->bench, &fit->rows[row], &value, fit->error))
        return log(value / fit->rows[row].point->value);
    fit->has_failed = true;
    return 0;
}

/* Its square is the pseudo-Huber loss: that of the error near 0, and linear far away. */
static double softened(double error)
{
    double scaled = error / USUAL_ERROR;
    return scaled * sqrt(2 / (1 + hypot(1, scaled)));
}

static double softened_slope(double error)
{
    double root = hypot(1, error / USUAL_ERROR);
    return sqrt((1 + root) / 2) / root / USUAL_ERROR;
}

static void set_knobs(struct fit *fit, const gsl_vector *knobs)
{
    for (size_t i = 0; i < KNOB_COUNT; i++)
        fit->adapter->knobs[i] = gsl_vector_get(knobs, i);
}

static int give_residuals(const gsl_vector *knobs, void *context, gsl_vector *residuals)
{
    struct fit *fit = context;
    set_knobs(fit, knobs);
    for (size_t row = 0; row < fit->row_count; row++)
        gsl_vector_set(residuals, row, softened(log_error(fit, fit->adapter, row)));
    for (size_t i = 0; i < KNOB_COUNT; i++)
        gsl_vector_set(residuals, fit->row_count + i,
                       fit->adapter->knobs[i] / knob_traits[i].spread);
    return fit->has_failed ? GSL_EFAILED : GSL_SUCCESS;
}

/* Spares the simulations whose answer is known. */
static bool may_depend(const struct fit *fit, const struct perftest_header *header, enum knob knob)
{
    switch (knob) {
    case KNOB_EVENT:
        return header->uses_events;
    case KNOB_ATOMIC_RATE:
        return strcmp(header->operation, "atomic") == 0 && !header->is_latency;
    case KNOB_PROCESSOR: /* a latency alone cannot tell it from a delay */
        return !header->is_latency || fit->has_message_rates;
    case KNOB_MESSAGE_RATE:
        return !header->is_latency;
    case KNOB_ORDERING:
        return header->numbers[HEADER_RELAXED_ORDERING] == 0;
    case KNOB_MEMORY_RATE:
        return fit->adapter->memory_gbps > 0;
    case KNOB_INLINE:
        return header->is_latency || header->numbers[HEADER_INLINE] != 0;
    default:
        return true;
    }
}

static void take_slopes(struct fit *fit, size_t row, gsl_matrix *slopes)
{
    const struct perftest_header *header = &fit->rows[row].series->header;
    double error = log_error(fit, fit->adapter, row);
    /* Filling and draining are more of our short bandwidth runs than of the real ones. */
    double least = header->is_latency ? LEAST_SLOPE : LEAST_BANDWIDTH_SLOPE;
    bool feels_delays = true;
    for (enum knob knob = 0; knob < KNOB_COUNT; knob++) {
        bool is_delay = knob_traits[knob].is_detail || (knob == KNOB_COPY && !header->is_latency);
        if (!may_depend(fit, header, knob) || (is_delay && !feels_delays))
            continue;
        struct trial_adapter turned = *fit->adapter;
        turned.knobs[knob] += SLOPE_STEP;
        double slope = (log_error(fit, &turned, row) - error) / SLOPE_STEP;
        if (fabs(slope) >= least) {
            gsl_matrix_set(slopes, row, knob, slope * softened_slope(error));
            fit->matters[knob] = true;
        } else if (knob == KNOB_DELAYS) {
            feels_delays = false;
        }
    }
}

static int give_slopes(const gsl_vector *knobs, void *context, gsl_matrix *slopes)
{
    struct fit *fit = context;
    set_knobs(fit, knobs);
    gsl_matrix_set_zero(slopes);
    memset(fit->matters, 0, sizeof fit->matters);
    for (size_t row = 0; row < fit->row_count; row++)
        take_slopes(fit, row, slopes);
    for (size_t i = 0; i < KNOB_COUNT; i++)
        gsl_matrix_set(slopes, fit->row_count + i, i, 1 / knob_traits[i].spread);
    return fit->has_failed ? GSL_EFAILED : GSL_SUCCESS;
}

static double cost_of(const gsl_multifit_nlinear_workspace *work)
{
    const gsl_vector *residuals = gsl_multifit_nlinear_residual(work);
    double cost = 0;
    for (size_t i = 0; i < residuals->size; i++)
        cost += gsl_vector_get(residuals, i) * gsl_vector_get(residuals, i);
    return cost;
}

static void weigh_evidence(struct fit *fit, const gsl_matrix *slopes,
                           enum evidence evidence[KNOB_COUNT])
{
    double covariance[KNOB_COUNT][KNOB_COUNT];
    gsl_matrix_view view = gsl_matrix_view_array(&covariance[0][0], KNOB_COUNT, KNOB_COUNT);
    bool is_known = gsl_multifit_nlinear_covar(slopes, 0, &view.matrix) == GSL_SUCCESS;
    for (enum knob knob = 0; knob < KNOB_COUNT; knob++) {
        double variance = is_known ? covariance[knob][knob] : INFINITY;
        if (is_known && knob_traits[knob].is_detail)
            variance += covariance[KNOB_DELAYS][KNOB_DELAYS] + 2 * covariance[knob][KNOB_DELAYS];
        evidence[knob] = sqrt(variance) < DETERMINED_WITHIN ? EVIDENCE_DIRECT : EVIDENCE_INDIRECT;
        if (!fit->matters[knob])
            evidence[knob] = EVIDENCE_NONE;
        if (!fit->matters[knob] && fabs(fit->adapter->knobs[knob]) < SLOPE_STEP)
            fit->adapter->knobs[knob] = 0;
    }
}

bool fit_knobs(struct trial_adapter *adapter, const struct bench *bench,
               const struct residual *rows, size_t row_count, enum evidence evidence[KNOB_COUNT],
               struct error *error)
{
    struct fit fit = {adapter, bench, rows, row_count, .error = error};
    for (size_t i = 0; i < row_count; i++)
        fit.has_message_rates |= !rows[i].series->header.is_latency && residual_is_small(&rows[i]);
    gsl_multifit_nlinear_fdf problem = {.f = give_residuals,
                                        .df = give_slopes,
                                        .n = row_count + KNOB_COUNT,
                                        .p = KNOB_COUNT,
                                        .params = &fit};
    gsl_multifit_nlinear_parameters method = gsl_multifit_nlinear_default_parameters();
    method.scale = gsl_multifit_nlinear_scale_levenberg; /* the knobs have one scale already */
    gsl_multifit_nlinear_workspace *work =
        gsl_multifit_nlinear_alloc(gsl_multifit_nlinear_trust, &method, problem.n, problem.p);
    if (!work)
        return error_out_of_memory(error);
    gsl_vector_view start = gsl_vector_view_array(adapter->knobs, KNOB_COUNT);
    int status = gsl_multifit_nlinear_init(&start.vector, &problem, work);
    for (uint32_t step = 0; step < MOST_STEPS && status == GSL_SUCCESS; step++) {
        double before = cost_of(work);
        status = gsl_multifit_nlinear_iterate(work);
        if (before - cost_of(work) < 1e-3 * before + 0.01)
            break;
    }
    if (!fit.has_failed) {
        set_knobs(&fit, gsl_multifit_nlinear_position(work));
        weigh_evidence(&fit, gsl_multifit_nlinear_jac(work), evidence);
    }
    gsl_multifit_nlinear_free(work);
    return !fit.has_failed;
}
