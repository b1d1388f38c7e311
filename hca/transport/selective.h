/*
 * Selective repeat, a vendor extension of RC. Each side keeps the packets that come from beyond a
 * gap and takes them in order once it is filled, so the rest of the core never sees a gap. The
 * responder's ACKs say what it lacks, and the requester sends only that again.
 *
 * Every packet of a selective QP says so in its BTH. Without that mark, both ends go back N.
 */
#ifndef IBTWIN_HCA_TRANSPORT_SELECTIVE_H
#define IBTWIN_HCA_TRANSPORT_SELECTIVE_H

#include "hca/transport/qp.h"
#include "model/wire/gap_report.h"

/* What is known of one PSN. All zero if nothing is. */
struct window_entry {
    struct wire_packet *kept;
    /* Responder: the latest kept packet up to this one that starts a message. */
    uint64_t start_seq;
    /* Requester: the number of its latest repeat, and the first PSN that was unsent then. */
    uint64_t serial, unsent_seq;
    bool is_here, is_placed; /* responder; a kept Read is here for all its PSNs */
    bool is_missing, is_due; /* requester */
    bool lacks_response;
    bool was_echoed; /* requester: a repeat of it has arrived */
};

/* The PSNs from `base` on. It has no entries until something is lost. */
struct window {
    struct window_entry *entries; /* a ring */
    uint64_t base;
    uint32_t capacity;
    uint32_t due_count;
};

/* Part of a Read's response, or an atomic's, that has been asked for again. */
struct repeated_answer {
    struct repeated_answer *next;
    struct qp_span source;
    uint64_t start_seq, next_seq, end_seq;
    uint64_t original;
    uint32_t msn;
    bool is_atomic;
};

struct selective_responder {
    struct window window;
    uint64_t seen_end;     /* just past the highest request that has come */
    uint64_t reported_end; /* the gaps below it have been reported */
    uint64_t reminder_seq; /* the old gaps take turns in reports, in case one was lost */
    uint32_t echo_psn;     /* of the latest repeat, if that has not been reported */
    bool has_echo;
    struct repeated_answer *first_answer, *last_answer;
    uint32_t answer_count;
    uint8_t report[WIRE_GAP_REPORT_BYTES];
};

struct repeat {
    uint64_t seq, serial, unsent_seq;
};

struct selective_requester {
    struct window window;
    enum {
        PEER_UNKNOWN,
        PEER_SELECTIVE,
        PEER_GOES_BACK
    } peer;
    uint64_t first_due;    /* none is due below it */
    uint64_t answered_end; /* the responder has taken all requests below it, and sent the answers */
    uint64_t audited_end;  /* the answers that are missing below it have been asked for */
    uint64_t audited_serial;       /* likewise those of the repeats up to this one */
    struct repeat latest, arrived; /* what was sent before `arrived` has come too, or is lost */
    uint64_t probe_serial;         /* the first repeat after a timer ran out */
    bool is_retry_paid;            /* by that timer, for whatever the probe shows to be lost */
    /* One request at a time is timed. */
    uint64_t timed_seq, timed_ps, round_trip_ps, least_round_trip_ps;
    uint64_t hurry_ps; /* when silence means that a repeat was lost, or TRANSPORT_NEVER */
    uint32_t hurries;  /* since the peer was last heard */
};

struct selective {
    struct selective_requester requester;
    struct selective_responder responder;
};

static inline bool repeats_selectively(const struct qp *qp)
{
    return qp->attributes.is_selective && qp->selective->requester.peer == PEER_SELECTIVE;
}

static inline bool is_selective_request(const struct qp *qp, const struct wire_packet *packet)
{
    return qp->attributes.is_selective && packet->is_selective;
}

static inline bool selective_has_answer(const struct qp *qp)
{
    return qp->attributes.is_selective && qp->selective->responder.first_answer;
}

/* window.c */
/* NULL if nothing is known of it. */
static inline struct window_entry *window_find(const struct window *window, uint64_t seq)
{
    return seq - window->base < window->capacity ? &window->entries[seq & (window->capacity - 1)]
                                                 : NULL;
}
/* Makes entries for all below `end`. False when memory is out. */
bool window_reach(struct window *window, uint64_t end);
void window_slide(struct qp *qp, struct window *window, uint64_t base);
bool selective_create(struct qp *qp);
void selective_destroy(struct qp *qp);

/* selective_responder.c. False when memory is out. */
bool selective_take_request(struct qp *qp, const struct wire_packet *packet);
bool selective_queue_answer(struct qp *qp, struct repeated_answer answer);
struct qp_outgoing selective_pull_answer(struct qp *qp, struct wire_packet *packet);
/* Adds what is missing to an ACK that is about to leave, and may make a NAK of it. */
void selective_report(struct qp *qp, struct wire_packet *packet);

/* selective_requester.c */
bool selective_take_response(struct qp *qp, const struct wire_packet *packet, uint64_t now_ps);
void selective_request_left(struct qp *qp, const struct wire_packet *packet, uint64_t now_ps);
void selective_expire(struct qp *qp, uint64_t now_ps);
/* Has the oldest request packet sent again, and no more. False if it has to go back N instead. */
bool selective_repeat_oldest(struct qp *qp);
bool selective_has_repeat(const struct qp *qp);
struct qp_outgoing selective_pull_repeat(struct qp *qp, struct wire_packet *packet);

#endif
