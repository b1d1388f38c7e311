/*
 * Levenberg-Marquardt on the logarithm of model over measurement. Each knob adds a residual that
 * draws it towards the base, so that the problem has one answer however few the rows. The rows are
 * weighed afresh before each step, which minimises their pseudo-Huber loss.
 */
#include "runner/analysis/calibration_fit.h"

#include <gsl/gsl_multifit_nlinear.h>
#include <math.h>
#include <string.h>

#include "hca/profiles/costs.h"
#include "runner/analysis/calibration_plateau.h"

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
    MOST_STEPS = 24,
    DEEP_WINDOW = 16, /* messages in flight, at which a round trip seldom limits their rate */
};

struct position {
    bool is_set;
    double knobs[KNOB_COUNT];
};

struct fit {
    struct trial_adapter *adapter;
    const struct bench *bench;
    const struct residual *rows;
    size_t row_count;
    struct error *error;
    bool has_failed;
    bool has_message_rates;
    /* Each step asks again for what the last one ended with, and simulating is the whole cost. */
    struct position errors_at, slopes_at;
    double errors[MOST_FITTED_ROWS];
    double slopes[MOST_FITTED_ROWS][KNOB_COUNT];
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

/* Returns whether it was elsewhere. */
static bool move_to(struct position *position, const double knobs[KNOB_COUNT])
{
    bool has_moved = !position->is_set;
    for (size_t i = 0; i < KNOB_COUNT; i++) {
        has_moved |= position->knobs[i] != knobs[i];
        position->knobs[i] = knobs[i];
    }
    position->is_set = true;
    return has_moved;
}

static void set_knobs(struct fit *fit, const gsl_vector *knobs)
{
    for (size_t i = 0; i < KNOB_COUNT; i++)
        fit->adapter->knobs[i] = gsl_vector_get(knobs, i);
    if (move_to(&fit->errors_at, fit->adapter->knobs))
        for (size_t row = 0; row < fit->row_count; row++)
            fit->errors[row] = log_error(fit, fit->adapter, row);
}

static int give_residuals(const gsl_vector *knobs, void *context, gsl_vector *residuals)
{
    struct fit *fit = context;
    set_knobs(fit, knobs);
    for (size_t row = 0; row < fit->row_count; row++)
        gsl_vector_set(residuals, row, fit->errors[row]);
    for (size_t i = 0; i < KNOB_COUNT; i++)
        gsl_vector_set(residuals, fit->row_count + i, fit->adapter->knobs[i]);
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

static void take_slopes(struct fit *fit, size_t row)
{
    const struct perftest_header *header = &fit->rows[row].series->header;
    memset(fit->slopes[row], 0, sizeof fit->slopes[row]);
    /* Filling and draining are more of our short bandwidth runs than of the real ones. */
    double least = header->is_latency ? LEAST_SLOPE : LEAST_BANDWIDTH_SLOPE;
    bool feels_delays = true;
    for (enum knob knob = 0; knob < KNOB_COUNT; knob++) {
        bool is_delay = knob_traits[knob].is_detail || (knob == KNOB_COPY && !header->is_latency);
        if (!may_depend(fit, header, knob) || (is_delay && !feels_delays))
            continue;
        struct trial_adapter turned = *fit->adapter;
        turned.knobs[knob] += SLOPE_STEP;
        double slope = (log_error(fit, &turned, row) - fit->errors[row]) / SLOPE_STEP;
        if (fabs(slope) >= least)
            fit->slopes[row][knob] = slope;
        else if (knob == KNOB_DELAYS)
            feels_delays = false;
    }
}

static int give_slopes(const gsl_vector *knobs, void *context, gsl_matrix *slopes)
{
    struct fit *fit = context;
    set_knobs(fit, knobs);
    bool has_moved = move_to(&fit->slopes_at, fit->adapter->knobs);
    gsl_matrix_set_zero(slopes);
    for (size_t row = 0; row < fit->row_count; row++) {
        if (has_moved)
            take_slopes(fit, row);
        for (size_t i = 0; i < KNOB_COUNT; i++)
            gsl_matrix_set(slopes, row, i, fit->slopes[row][i]);
    }
    for (size_t i = 0; i < KNOB_COUNT; i++)
        gsl_matrix_set(slopes, fit->row_count + i, i, 1);
    return fit->has_failed ? GSL_EFAILED : GSL_SUCCESS;
}

/* Returns the loss at the present knobs. */
static double weigh_rows(const struct fit *fit, double *weights)
{
    double loss = 0;
    for (size_t row = 0; row < fit->row_count; row++) {
        double size = hypot(1, fit->errors[row] / USUAL_ERROR);
        weights[row] = 1 / (size * USUAL_ERROR * USUAL_ERROR);
        loss += 2 * (size - 1);
    }
    for (size_t i = 0; i < KNOB_COUNT; i++) {
        weights[fit->row_count + i] = pow(knob_traits[i].spread, -2);
        loss += pow(fit->adapter->knobs[i] / knob_traits[i].spread, 2);
    }
    return loss;
}

static bool matters(const struct fit *fit, enum knob knob)
{
    for (size_t row = 0; row < fit->row_count; row++)
        if (fit->slopes[row][knob] != 0)
            return true;
    return false;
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
        if (!matters(fit, knob))
            evidence[knob] = EVIDENCE_NONE;
        if (!matters(fit, knob) && fabs(fit->adapter->knobs[knob]) < SLOPE_STEP)
            fit->adapter->knobs[knob] = 0;
    }
}

/*
 * A slow processor has no slope while the link limits every row. So start from the one that just
 * allows the most messages a second, if the model is too fast there and no plateau explains it.
 */
static void start_processor(struct fit *fit)
{
    size_t busiest = fit->row_count;
    double least_ps = INFINITY;
    for (size_t row = 0; row < fit->row_count; row++) {
        const struct measured_point *point = fit->rows[row].point;
        double message_ps = (double)point->size_bytes * 8e3 / point->value;
        if (!fit->rows[row].series->header.is_latency && message_ps < least_ps) {
            least_ps = message_ps;
            busiest = row;
        }
    }
    if (busiest == fit->row_count || shows_plateau(&fit->rows[busiest]))
        return;
    const struct perftest_header *header = &fit->rows[busiest].series->header;
    bool has_deep_queue = header_window(header) >= DEEP_WINDOW;
    if (has_deep_queue && log_error(fit, fit->adapter, busiest) > 2 * PLATEAU_TOLERANCE) {
        uint32_t list = (uint32_t)max_u64(header_number_or(header, HEADER_POST_LIST, 1), 1);
        double base_ps = (double)post_send_cost_ps(fit->adapter->base, list, 0) / list;
        fit->adapter->knobs[KNOB_PROCESSOR] = log(least_ps / base_ps);
    }
}

static void descend(struct fit *fit, gsl_multifit_nlinear_fdf *problem,
                    gsl_multifit_nlinear_workspace *work)
{
    double weights[MOST_FITTED_ROWS + KNOB_COUNT];
    gsl_vector_view weight_view = gsl_vector_view_array(weights, problem->n);
    gsl_vector_view knobs = gsl_vector_view_array(fit->adapter->knobs, KNOB_COUNT);
    set_knobs(fit, &knobs.vector);
    double loss = weigh_rows(fit, weights);
    for (uint32_t step = 0; step < MOST_STEPS; step++) {
        gsl_multifit_nlinear_winit(&knobs.vector, &weight_view.vector, problem, work);
        if (fit->has_failed)
            return;
        /* Should it find no better place, it stays, and the loss ends the search. */
        gsl_multifit_nlinear_iterate(work);
        set_knobs(fit, gsl_multifit_nlinear_position(work));
        double before = loss;
        loss = weigh_rows(fit, weights);
        if (before - loss < 5e-4 * before + 0.01)
            return;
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
    start_processor(&fit);
    descend(&fit, &problem, work);
    if (!fit.has_failed)
        weigh_evidence(&fit, gsl_multifit_nlinear_jac(work), evidence);
    gsl_multifit_nlinear_free(work);
    return !fit.has_failed;
}
