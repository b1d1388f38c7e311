/* Why a byte held what it did. Each cause is named only if the history shows it. */
#ifndef IBTWIN_RUNNER_ANALYSIS_MEMORY_CAUSES_H
#define IBTWIN_RUNNER_ANALYSIS_MEMORY_CAUSES_H

#include "runner/analysis/in_flight.h"

enum {
    COPIES_FOLLOWED = 4 /* from a placement to its fetch, and on to what wrote the source */
};

/* A request whose effect a program had seen, and may have taken as a sign of earlier ones. */
struct sign {
    struct past_request request;
    const struct memory_event *write; /* NULL if it was seen as a receive's completion */
    uint64_t address;                 /* the last byte of the write that was seen */
};

struct memory_cause {
    const struct finding_kind *kind; /* NULL if there is none */
    char text[4 * sizeof(struct phrase) + FINDING_MESSAGE_BYTES];
};

/* In how the byte was written, or the bytes that it was copied from. */
struct memory_cause cause_in_provenance(const struct history *history, struct glimpse glimpse);
/* In a write that had yet to come. The signs are in the order of their likelihood. */
struct memory_cause cause_in_flight(const struct history *history, const struct glimpse *glimpse,
                                    const struct sign *signs, uint32_t sign_count);
/* In one Read that brought two bytes of different ages. */
struct memory_cause cause_in_tear(const struct history *history, const struct glimpse *one,
                                  const struct glimpse *other);

#endif
