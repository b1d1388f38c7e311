/* The adapter that a fit tries: a base profile, and a few knobs that each scale some of its keys.
 */
#ifndef IBTWIN_RUNNER_ANALYSIS_CALIBRATION_ADAPTER_H
#define IBTWIN_RUNNER_ANALYSIS_CALIBRATION_ADAPTER_H

#include "runner/analysis/calibration.h"

enum knob {
    KNOB_DELAYS,   /* all fixed delays at once: a slow host is slow in every one */
    KNOB_CROSSING, /* the doorbell and the DMA write, which every test pays together */
    KNOB_RECEIVE,
    KNOB_DMA_READ,
    KNOB_COMPLETION,
    KNOB_EVENT,
    KNOB_COPY,
    KNOB_INLINE,
    KNOB_PROCESSOR,
    KNOB_MESSAGE_RATE,
    KNOB_ATOMIC_RATE,
    KNOB_ORDERING,
    KNOB_MEMORY_RATE,
    KNOB_COUNT,
};

struct knob_traits {
    double spread;  /* how far from 0 it is likely to be at another site */
    bool is_detail; /* of KNOB_DELAYS: what does not depend on that does not depend on this */
};
extern const struct knob_traits knob_traits[KNOB_COUNT];

struct trial_adapter {
    const struct hca_profile *base;
    uint32_t pcie_generation, pcie_width;
    double memory_gbps;       /* a limit in the host that no bus explains; 0 for none */
    double knobs[KNOB_COUNT]; /* the logarithm of a factor */
};

/* As JSON on one line, or NULL when memory is out. Rounded figures have three digits. */
const char *trial_adapter_text(const struct trial_adapter *adapter, bool is_rounded,
                               struct arena *arena);

/* Fills in the figures of a calibration. A failed allocation shows in `arena->failed`. */
void trial_adapter_describe(const struct trial_adapter *adapter,
                            const enum evidence evidence[KNOB_COUNT],
                            struct calibration *calibration, struct arena *arena);

#endif
