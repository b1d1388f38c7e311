#include "runner/analysis/calibration_plateau.h"

#include <math.h>

#include "runner/analysis/calibration_fit.h"

enum {
    LARGE_MESSAGE_BYTES = 32 * 1024,
    FULL_WINDOW_BYTES = 1 << 20,
    LONG_MESSAGE_BYTES = 4 << 20, /* alone in flight, as in a latency test */
    USUAL_TX_DEPTH = 128,
};

/* How far below its slot's arithmetic a real host may be. */
#define BUS_TOLERANCE 0.05

struct plateau {
    const struct bench *bench;
    const struct residual *row;
    double gbps;
    struct error *error;
};

double residual_gbps(const struct residual *row, double value)
{
    return row->series->header.is_latency ? (double)row->point->size_bytes * 8e-3 / value : value;
}

uint64_t header_window(const struct perftest_header *header)
{
    return min_u64(header_number_or(header, HEADER_TX_DEPTH, USUAL_TX_DEPTH),
                   header_number_or(header, HEADER_READS, UINT32_MAX));
}

bool shows_plateau(const struct residual *row)
{
    const struct perftest_header *header = &row->series->header;
    uint64_t size_bytes = row->point->size_bytes;
    if (header->is_latency || size_bytes >= LONG_MESSAGE_BYTES)
        return size_bytes >= LONG_MESSAGE_BYTES;
    return size_bytes >= LARGE_MESSAGE_BYTES &&
           size_bytes * header_window(header) >= FULL_WINDOW_BYTES;
}

/* The fastest, since disturbances only slow a run. */
static void find_row(struct plateau *plateau, const struct calibration *calibration)
{
    for (size_t i = 0; i < calibration->residual_count; i++) {
        const struct residual *row = &calibration->residuals[i];
        if (shows_plateau(row) && residual_gbps(row, row->point->value) > plateau->gbps) {
            plateau->row = row;
            plateau->gbps = residual_gbps(row, row->point->value);
        }
    }
}

/* By what share the model is faster than the hardware. */
static bool measure_excess(const struct plateau *plateau, const struct trial_adapter *adapter,
                           double *excess)
{
    double value = 0;
    if (!trial_measure(adapter, plateau->bench, plateau->row, &value, plateau->error))
        return false;
    *excess = residual_gbps(plateau->row, value) / plateau->gbps - 1;
    return true;
}

/* Takes the slowest slot that carries the plateau, if that is near it or the present one is not. */
static bool try_slots(const struct plateau *plateau, struct trial_adapter *adapter, double *excess)
{
    static const uint32_t slots[][2] = {{2, 4}, {3, 4},  {2, 8}, {3, 8},  {3, 16},
                                        {4, 8}, {4, 16}, {5, 8}, {5, 16}, {6, 16}};
    bool is_too_slow = *excess < 0;
    for (size_t i = 0; i < COUNT_OF(slots); i++) {
        struct trial_adapter other = *adapter;
        other.pcie_generation = slots[i][0];
        other.pcie_width = slots[i][1];
        if (!is_too_slow && other.pcie_generation > adapter->base->pcie_generation)
            break;
        double other_excess = 0;
        if (!measure_excess(plateau, &other, &other_excess))
            return false;
        bool is_better = is_too_slow || other_excess < fmin(BUS_TOLERANCE, *excess - 0.01);
        if (is_better && other_excess >= -PLATEAU_TOLERANCE) {
            *adapter = other;
            *excess = other_excess;
            break;
        }
    }
    return true;
}

/* The turn of its knob at which strict ordering allows just the plateau. */
static double ordering_turn(const struct plateau *plateau, const struct hca_profile *base)
{
    double write_ps = (double)base->pcie_payload_bytes * 8e3 / plateau->gbps;
    return log(write_ps / (double)base->ordered_write_time_ps);
}

bool explain_plateau(struct trial_adapter *adapter, const struct bench *bench,
                     const struct calibration *calibration, struct measurements *measurements,
                     struct arena *arena, struct error *error)
{
    struct plateau plateau = {.bench = bench, .error = error};
    find_row(&plateau, calibration);
    if (!plateau.row)
        return true;
    const struct hca_profile *base = adapter->base;
    bool is_strict = plateau.row->series->header.numbers[HEADER_RELAXED_ORDERING] == 0;
    if (is_strict)
        adapter->knobs[KNOB_ORDERING] = fmin(0, ordering_turn(&plateau, base));
    double excess = 0;
    if (!measure_excess(&plateau, adapter, &excess) ||
        (fabs(excess) > PLATEAU_TOLERANCE && !try_slots(&plateau, adapter, &excess)))
        return false;
    if (adapter->pcie_generation != base->pcie_generation ||
        adapter->pcie_width != base->pcie_width)
        measurements_note(
            measurements, arena,
            "the plateau of %.1f Gb/s suggests a slot as fast as PCIe Gen%u x%u; check that "
            "with lspci, and check the link's speed",
            plateau.gbps, adapter->pcie_generation, adapter->pcie_width);
    if (excess <= PLATEAU_TOLERANCE)
        return true;
    if (is_strict)
        adapter->knobs[KNOB_ORDERING] = ordering_turn(&plateau, base);
    else
        adapter->memory_gbps = plateau.gbps;
    measurements_note(measurements, arena,
                      "neither %s nor a PCIe slot explains the plateau of %.1f Gb/s, so it is "
                      "fitted as %s; check the link's speed",
                      link_speed_text(bench->speed).text, plateau.gbps,
                      is_strict ? "the cost of strict PCIe ordering"
                                : "a limit on the path to memory");
    return true;
}
