/*
 * Reliable datagram (T3). An end-to-end context has the PSNs of one channel to one peer, and RD QPs
 * share it. A QP borrows it for one message, and for that long is an RC requester. Likewise a QP
 * answers with the responder state of whichever context a request came by.
 */
#ifndef IBTWIN_HCA_TRANSPORT_CONTEXT_H
#define IBTWIN_HCA_TRANSPORT_CONTEXT_H

#include "hca/transport/qp.h"

/*
 * Zero it but for the number. It must outlast the QPs that use it. Its first PSNs are the sq_psn
 * and rq_psn of the first QPs to send and receive by it.
 */
struct ee_context {
    uint32_t number;

    struct qp *holder; /* whose message is outstanding */
    struct qp *first_waiting, *last_waiting;
    uint64_t next_seq;
    bool needs_resync; /* the peer may be in the middle of a message, or expect another PSN */

    struct qp *server; /* of the latest request */
    struct ee_context *next_served;
    struct responder parked; /* while the server has another context in hand */
    uint32_t requester_qp;
    uint8_t refusal; /* the syndrome of a NAK that stands until a RESYNC, or 0 */
};

/* What an RD QP has beyond an RC one. */
struct context_user {
    struct ee_context *wanted; /* which it holds or waits for */
    const struct send_request *request;
    struct qp *next_waiting;
    bool is_resyncing;
    bool was_refused; /* the request has drawn an RNR NAK, and has so many retries left */
    uint8_t rnr_retries_left;

    struct ee_context *first_served;
    struct ee_context *in_hand;  /* whose state is in qp.responder */
    struct ee_context *answered; /* by the latest response that was pulled */

    /* For reports: its latest request packet, and why it last turned one down. */
    uint8_t arrival; /* an enum context_arrival */
    uint8_t fault;
};

enum context_arrival {
    ARRIVAL_TAKEN,
    ARRIVAL_EARLY,
    ARRIVAL_DUPLICATE,
    ARRIVAL_NO_RECEIVE,
    ARRIVAL_REFUSED,
};

#endif
