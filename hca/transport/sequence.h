/*
 * The PSN and retry state of one direction of a connection. It knows nothing of queues or messages.
 * A `seq` is a PSN that never wraps: its low 24 bits go on the wire, and it compares as an integer.
 */
#ifndef IBTWIN_HCA_TRANSPORT_SEQUENCE_H
#define IBTWIN_HCA_TRANSPORT_SEQUENCE_H

#include <stdbool.h>

#include "model/wire/psn.h"

#define TRANSPORT_NEVER UINT64_MAX

/* Counting starts a lap up, so that 0 is no seq and a duplicate's cannot go below it. */
static inline uint64_t seq_from_first_psn(uint32_t psn)
{
    return (uint64_t)PSN_MASK + 1 + (psn & PSN_MASK);
}

static inline uint32_t seq_psn(uint64_t seq)
{
    return (uint32_t)seq & PSN_MASK;
}

static inline uint64_t seq_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t seq_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

struct request_sequence {
    uint64_t oldest;          /* the first that has not been acknowledged or answered */
    uint64_t next;            /* the next to send: going back moves it to `oldest` */
    uint64_t high_end;        /* just past the highest ever sent */
    uint64_t due_end;         /* just past the last for which the responder owes a response */
    uint64_t deadline_ps;     /* of the ACK timer, or of an RNR wait */
    uint64_t refused_ps;      /* when `oldest` last drew an RNR NAK; 0 if it has not */
    uint32_t unasked_packets; /* sent since the last AckReq */
    uint8_t retries_left, rnr_retries_left;
    bool rnr_waiting;
    bool has_timed_out; /* the latest retry was for the timer, and not for a NAK */
    bool
        gap_reported; /* it has gone back for a missing response, and later ones are still coming */
};

/* The seq of a PSN that is outstanding, or 0 (R7). */
static inline uint64_t request_sequence_find(const struct request_sequence *sequence, uint32_t psn)
{
    uint64_t seq = sequence->oldest + psn_distance(seq_psn(sequence->oldest), psn);
    return seq < sequence->high_end ? seq : 0;
}

struct response_sequence {
    uint64_t expected;
    uint32_t msn;
    bool silent;      /* it has NAKed `expected`, and drops what lies beyond without a word (R3) */
    bool ack_owed;    /* any number of AckReqs are answered by one ACK (R5) */
    uint8_t nak_owed; /* a syndrome, or 0 */
};

enum psn_class {
    PSN_EXPECTED,
    PSN_AHEAD,
    PSN_DUPLICATE,
};

/* R1. */
static inline enum psn_class response_sequence_classify(const struct response_sequence *sequence,
                                                        uint32_t psn, bool is_read)
{
    uint32_t ahead = psn_distance(seq_psn(sequence->expected), psn);
    if (ahead == 0)
        return PSN_EXPECTED;
    /* The longest Read takes half a lap, and has to be recognised if it comes again. */
    return ahead + is_read > PSN_HALF_RANGE ? PSN_DUPLICATE : PSN_AHEAD;
}

#endif
