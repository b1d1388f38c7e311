/* What a run tells of itself for pictures, in the order of time. Its texts last as the world does.
 */
#ifndef IBTWIN_MODEL_HAPPENING_H
#define IBTWIN_MODEL_HAPPENING_H

#include "model/base.h"

enum happening_kind {
    HAPPENED_SEND,    /* a packet's first bit leaves the node that made it */
    HAPPENED_ARRIVAL, /* its addressee deals with it; a packet that is copied has several */
    HAPPENED_LOSS,
    HAPPENED_HOP,   /* a packet starts across a cable, which it keeps busy for `duration_ps` */
    HAPPENED_STALL, /* a lane has lacked link credits for `duration_ps`, up to now */
    HAPPENED_POST,
    HAPPENED_COMPLETION,
    HAPPENED_TIMEOUT,    /* the ACK timer has run for `duration_ps` */
    HAPPENED_RNR_EXPIRY, /* likewise the wait after an RNR NAK */
    HAPPENED_WAIT,       /* the send queue is held for `detail`, or with NULL no longer is */
    HAPPENED_STATE,      /* the QP enters the state `detail` */
    HAPPENED_COMMIT,     /* these three are for programs, since traffic has no memory */
    HAPPENED_FETCH,
    HAPPENED_STORE,
    HAPPENED_FAILED_ASSERTION,
};

/* What the addressee makes of a packet. */
enum reception {
    RECEPTION_ACCEPTED,
    RECEPTION_HELD,        /* it is early, and is kept until its turn */
    RECEPTION_KEPT,        /* likewise, beyond a gap that selective repeat will fill */
    RECEPTION_GAP_REPORT,  /* selective repeat: an ACK or NAK that says what is missing */
    RECEPTION_OUT_OF_TURN, /* it is early, and draws a NAK */
    RECEPTION_EARLY,       /* it is early, and the gap has been reported */
    RECEPTION_DUPLICATE,
    RECEPTION_NO_RECEIVE, /* it draws an RNR NAK */
    RECEPTION_GO_BACK,    /* a NAK, or a response that shows a gap */
    RECEPTION_RNR_WAIT,   /* for `duration_ps` */
    RECEPTION_FATAL,      /* for the reason in `detail`, as is the next */
    RECEPTION_DROPPED,
};

/* What a packet of IPoIB starts. */
enum cargo {
    CARGO_NONE,
    CARGO_ARP_REQUEST,
    CARGO_ARP_REPLY,
    CARGO_TCP_SEGMENT,
    CARGO_TCP_ACK,
};

/* In place of a figure that the QP does not have, or that means nothing to it. */
#define HAPPENING_NONE UINT32_MAX

struct happening {
    uint64_t time_ps, duration_ps;
    const char *connection; /* or the traffic entry; NULL if it belongs to none */
    const char *sets_up;    /* the connection that a datagram of QP1 is about; else NULL */
    const char *detail;
    uint32_t node, peer; /* the peer is HAPPENING_NONE if there is not just one */
    uint32_t qp;
    uint32_t bytes;
    uint8_t kind;
    bool is_unfinished; /* a stall that the end of the run cuts short */

    /* The QP afterwards. */
    uint8_t retries_left;
    bool has_given_up, is_reset;
    uint32_t expected_psn; /* by its responder */
    uint32_t oldest_psn;   /* its requester's first without an answer */
    uint32_t credits;      /* end-to-end: those left to a requester, or those that an ACK brings */
    uint32_t reads;        /* outstanding, with atomics */

    union {
        struct {
            uint64_t serial; /* it rises with each packet that is sent */
            uint32_t psn;
            uint32_t tcp_number; /* a segment's sequence number, or what an ACK expects */
            uint16_t mad_attribute;
            uint8_t mad_class, mad_method; /* the class is 0 if it is no management datagram */
            struct {
                uint16_t lid;
                uint8_t port, state;
            } port_info; /* 0 for what a Set leaves alone */
            uint8_t opcode, syndrome;
            uint8_t reception;
            uint8_t cargo;
            uint8_t port, vl; /* of a hop or a stall */
            bool is_resent;
            bool is_mid_message; /* an ACK of a message that has more to come */
        } packet;
        struct {
            const char *name;
            uint64_t wr_id;
            bool has_wr_id, is_receive, is_fenced, is_unsignaled;
        } request; /* a completion that failed has its status in `detail` */
        struct {
            const char *region; /* NULL if the offset is a bare address */
            uint64_t offset;
            uint64_t wr_id;
            bool continues_message;
            bool is_response; /* a fetch for a Read or an atomic of the peer */
        } memory;
    };
};

#endif
