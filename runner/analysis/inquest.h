/* The findings that follow a failed assertion. */
#ifndef IBTWIN_RUNNER_ANALYSIS_INQUEST_H
#define IBTWIN_RUNNER_ANALYSIS_INQUEST_H

#include "runner/analysis/history.h"

enum {
    LOADS_REMEMBERED = 8
};

struct past_load {
    struct processor_load load;
    const char *place;
    uint64_t before, time_ps; /* the events below that index had happened */
    uint64_t value;           /* of its first 8 bytes at most, or of the first that differs */
    bool is_fresh;            /* it was no part of a wait, and no assertion has held since */
};

/* What a program has lately seen. */
struct witness {
    struct past_load loads[LOADS_REMEMBERED]; /* the latest first, and each only once */
    uint32_t load_count;
    const struct hca_qp *receiver; /* of the last receive that it polled, or NULL */
    uint32_t receive_number;
    uint64_t receive_ps;
};

static inline bool load_has_mismatch(const struct processor_load *load)
{
    return load->compares && load->matching_bytes < load->bytes;
}

void inquest_hold(const struct history *history, const struct ibtwin_program *program,
                  const struct witness *witness);

#endif
