#include "runner/analysis/calibration_adapter.h"

#include <math.h>
#include <stddef.h>

/* Sites of one generation differ by 30-60% in latency, and twofold in message rate. */
const struct knob_traits knob_traits[KNOB_COUNT] = {
    [KNOB_DELAYS] = {1.0, false},      [KNOB_CROSSING] = {0.3, true},
    [KNOB_RECEIVE] = {0.2, true},      [KNOB_DMA_READ] = {0.5, true},
    [KNOB_COMPLETION] = {0.4, true},   [KNOB_EVENT] = {1.0, false},
    [KNOB_COPY] = {0.7, false},        [KNOB_INLINE] = {0.7, false},
    [KNOB_PROCESSOR] = {1.0, false},   [KNOB_MESSAGE_RATE] = {0.5, false},
    [KNOB_ATOMIC_RATE] = {1.0, false}, [KNOB_ORDERING] = {1.0, false},
    [KNOB_MEMORY_RATE] = {0.5, false},
};

enum unit {
    UNIT_TIME,
    UNIT_BIT_RATE,
    UNIT_PER_SECOND,
};

#define AT(member) offsetof(struct hca_profile, member)

static const struct fitted_key_traits {
    const char *name;
    size_t offset;
    enum unit unit;
    enum knob knob;
} keys[FITTED_KEY_COUNT] = {
    {"doorbell_latency", AT(doorbell_latency_ps), UNIT_TIME, KNOB_CROSSING},
    {"receive_latency", AT(receive_latency_ps), UNIT_TIME, KNOB_RECEIVE},
    {"dma_read_latency", AT(dma_read_latency_ps), UNIT_TIME, KNOB_DMA_READ},
    {"dma_write_latency", AT(dma_write_latency_ps), UNIT_TIME, KNOB_CROSSING},
    {"completion_latency", AT(completion_latency_ps), UNIT_TIME, KNOB_COMPLETION},
    {"event_latency", AT(event_latency_ps), UNIT_TIME, KNOB_EVENT},
    {"copy_rate", AT(copy_bits_per_s), UNIT_BIT_RATE, KNOB_COPY},
    {"inline_cost", AT(inline_cost_ps), UNIT_TIME, KNOB_INLINE},
    {"doorbell_cost", AT(doorbell_cost_ps), UNIT_TIME, KNOB_PROCESSOR},
    {"post_cost", AT(post_cost_ps), UNIT_TIME, KNOB_PROCESSOR},
    {"poll_cost", AT(poll_cost_ps), UNIT_TIME, KNOB_PROCESSOR},
    {"message_rate", AT(message_rate), UNIT_PER_SECOND, KNOB_MESSAGE_RATE},
    {"atomic_rate", AT(atomic_rate), UNIT_PER_SECOND, KNOB_ATOMIC_RATE},
    {"ordered_write_time", AT(ordered_write_time_ps), UNIT_TIME, KNOB_ORDERING},
    {"numa_rate", AT(numa_bits_per_s), UNIT_BIT_RATE, KNOB_MEMORY_RATE},
};

static double base_value(const struct trial_adapter *adapter, const struct fitted_key_traits *key)
{
    const void *field = (const char *)adapter->base + key->offset;
    return (double)*(const uint64_t *)field;
}

static double trial_value(const struct trial_adapter *adapter, const struct fitted_key_traits *key)
{
    double turn = adapter->knobs[key->knob];
    if (knob_traits[key->knob].is_detail)
        turn += adapter->knobs[KNOB_DELAYS];
    bool is_limit = key->knob == KNOB_MEMORY_RATE && adapter->memory_gbps > 0;
    double start = is_limit ? fmax(adapter->memory_gbps, 0.1) * 1e9 : base_value(adapter, key);
    /* A factor of 50 either way keeps every key within what a scenario allows. */
    return start * exp(fmax(-4, fmin(turn, 4)));
}

static const char *value_text(double value, enum unit unit, bool is_rounded, struct arena *arena)
{
    if (is_rounded && value > 0) {
        double step = pow(10, floor(log10(value)) - 2);
        value = round(value / step) * step;
    }
    if (unit == UNIT_TIME)
        return arena_format(arena, "%.10gns", round(value) / 1e3);
    if (unit == UNIT_PER_SECOND)
        return arena_format(arena, "%.0f", value);
    return value > 0 ? arena_format(arena, "%.8gGb/s", value / 1e9) : "unlimited";
}

const char *trial_adapter_text(const struct trial_adapter *adapter, bool is_rounded,
                               struct arena *arena)
{
    const struct hca_profile *base = adapter->base;
    const char *text = arena_format(arena, "{\"profile\": \"%s\"", base->name);
    for (const struct fitted_key_traits *key = keys; key < keys + COUNT_OF(keys) && text; key++) {
        double value = trial_value(adapter, key);
        if (value == base_value(adapter, key) &&
            !(key->knob == KNOB_MEMORY_RATE && adapter->memory_gbps > 0))
            continue;
        const char *figure = value_text(value, key->unit, is_rounded, arena);
        const char *quote = key->unit == UNIT_PER_SECOND ? "" : "\"";
        text = figure ? arena_format(arena, "%s, \"%s\": %s%s%s", text, key->name, quote, figure,
                                     quote)
                      : NULL;
    }
    if (text && adapter->memory_gbps > 0)
        text = arena_format(arena, "%s, \"numa\": \"remote\", \"numa_latency\": \"0ns\"", text);
    if (text && (adapter->pcie_generation != base->pcie_generation ||
                 adapter->pcie_width != base->pcie_width))
        text = arena_format(arena, "%s, \"pcie_generation\": %u, \"pcie_width\": %u", text,
                            adapter->pcie_generation, adapter->pcie_width);
    return text ? arena_format(arena, "%s}", text) : NULL;
}

static size_t keys_on(enum knob knob)
{
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        count += keys[i].knob == knob;
    return count;
}

void trial_adapter_describe(const struct trial_adapter *adapter,
                            const enum evidence evidence[KNOB_COUNT],
                            struct calibration *calibration, struct arena *arena)
{
    for (const struct fitted_key_traits *key = keys; key < keys + COUNT_OF(keys); key++) {
        if (key->knob == KNOB_MEMORY_RATE && adapter->memory_gbps == 0)
            continue;
        double base = base_value(adapter, key);
        double fitted = trial_value(adapter, key);
        enum evidence known = evidence[key->knob];
        if (known == EVIDENCE_DIRECT ? keys_on(key->knob) > 1 : fitted != base)
            known = EVIDENCE_INDIRECT;
        calibration->figures[calibration->figure_count++] = (struct fitted_figure){
            key->name,
            value_text(key->knob == KNOB_MEMORY_RATE ? 0 : base, key->unit, false, arena),
            value_text(fitted, key->unit, fitted != base, arena), known};
    }
}
