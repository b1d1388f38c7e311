/*
 * The transport core: one queue pair, with no clock, no I/O and no globals.
 *
 * Its user gives it work requests, arriving packets and the time. After each such call the user
 * takes its completions and events, asks whether it has a packet to send, and notes its deadline.
 * Packets are pulled, so the core decides what to send as late as it can.
 */
#ifndef IBTWIN_HCA_TRANSPORT_QP_H
#define IBTWIN_HCA_TRANSPORT_QP_H

#include "hca/transport/credits.h"
#include "hca/transport/sequence.h"
#include "hca/transport/work.h"
#include "model/wire/packet.h"

/* The adapter inlines all that its hot paths call. The extensions' entries must stay out of them.
 */
#define QP_RARE __attribute__((noinline))

/* The numbers of these three are those of libibverbs. */
enum qp_state {
    QP_RESET,
    QP_INIT,
    QP_RTR,
    QP_RTS,
    QP_SQD,
    QP_SQE,
    QP_ERR,
};

enum qp_access {
    QP_LOCAL_READ = 0,
    QP_LOCAL_WRITE = 1 << 0,
    QP_REMOTE_WRITE = 1 << 1,
    QP_REMOTE_READ = 1 << 2,
    QP_REMOTE_ATOMIC = 1 << 3,
};

enum qp_event {
    QP_EVENT_NONE = 0,
    QP_EVENT_REQ_ERR = 2,
    QP_EVENT_ACCESS_ERR = 3,
    QP_EVENT_COMM_EST = 4,
    QP_EVENT_SQ_DRAINED = 5,
};

/* A QP is two machines: one sends its own requests, and the other answers the peer's. */
enum qp_side {
    QP_REQUESTER,
    QP_RESPONDER,
    QP_SIDE_COUNT,
};

enum {
    QP_RNR_RETRY_FOR_EVER = 7
};

struct qp_attributes {
    uint32_t dest_qp_num;
    uint32_t sq_psn, rq_psn;
    uint32_t qkey;
    uint16_t path_mtu; /* in bytes; for UD, the port's */
    uint8_t access;    /* the remote ones of enum qp_access */
    uint8_t timeout, retry_cnt;
    uint8_t rnr_retry, min_rnr_timer;
    uint8_t max_rd_atomic, max_dest_rd_atomic;
    bool ignores_credits; /* it sends without regard to the peer's receives */
    bool out_of_order; /* for the adapter: it may hold early packets, and routes its own adaptively
                        */
    bool is_selective; /* RC: selective repeat. The first qp_modify() settles it */
    bool tells_of_drain; /* SQD raises SQ_DRAINED */
};

/* Part of a request's own buffer or, with neither request, memory that the peer names by R_Key. */
struct qp_span {
    const struct send_request *send;
    const struct receive_request *receive;
    uint64_t address; /* in a request's buffer, the offset */
    uint32_t bytes;
    uint32_t rkey;
};

struct qp;

/* What the core needs from the adapter around it. No callback may call the core. */
struct qp_device {
    uint32_t ack_every;               /* every so many request packets, at the latest, has AckReq */
    uint32_t advertise_credits_every; /* so many new receives draw an unsolicited ACK; 0 never */
    uint8_t min_timeout;              /* R10 */
    uint8_t timeout_factor;           /* R9 */
    uint32_t reorder_window; /* by how many PSNs a packet of an out_of_order QP may be overtaken */

    /* Whether the keys allow it (M1). Never asked of an empty span, which needs none (R18). */
    bool (*permits)(struct qp *qp, const struct qp_span *span, enum qp_access access);
    /*
     * Writes `bytes`, which may be NULL for counted payload, and which last only for the call.
     * Returns true if they are in memory at once. Otherwise the device calls qp_committed() when
     * they are, in the order of these calls for each side.
     */
    bool (*place)(struct qp *qp, enum qp_side side, const struct qp_span *target,
                  const uint8_t *bytes);
    /* A placement of the responder's too, which follows those before it and yields the old value.
     */
    bool (*execute_atomic)(struct qp *qp, const struct wire_packet *request, uint64_t *original);
    /* The next posted receive. NULL if there is none, or if it is too short and must stay. */
    struct receive_request *(*take_receive)(struct qp *qp, const struct wire_packet *packet,
                                            uint32_t least_bytes);
    /* How many are left to take, or RECEIVES_UNLIMITED to advertise no limit. */
    uint32_t (*count_receives)(const struct qp *qp);
    /* A bind or a local invalidate, and the peer's Send with invalidate. False if it is not
     * allowed. */
    bool (*execute_local)(struct qp *qp, const struct send_request *request);
    bool (*invalidate)(struct qp *qp, uint32_t rkey);
    /* For selective repeat: a lasting copy of the packet in hand, or NULL when memory is out. */
    struct wire_packet *(*keep)(struct qp *qp, const struct wire_packet *packet);
    void (*discard)(struct qp *qp, struct wire_packet *kept);
    /* For RD: the context by which a packet has come, or NULL when memory is out. */
    struct ee_context *(*find_context)(struct qp *qp, const struct wire_packet *packet);
    /* A call for another QP has given this one a context, a packet to send or a completion. */
    void (*wake)(struct qp *qp);
};

/* Placements are counted, so that whatever must follow one can hold its number as a ticket. */
struct commit_count {
    uint64_t issued, done;
};

struct requester {
    struct request_sequence sequence;
    /* One list, in posting order, and places in it. */
    struct send_request *first;      /* not handed back yet */
    struct send_request *unanswered; /* holds sequence.oldest */
    struct send_request *sending;    /* holds sequence.next */
    struct send_request *last;
    struct receive_credits credits;
    uint32_t reads_outstanding; /* with atomics */
    bool is_draining;
};

/* Why a responder turned a request down. */
enum responder_fault {
    FAULT_NONE,
    FAULT_OPCODE,       /* unknown, or out of order */
    FAULT_PACKET_SIZE,  /* the payload does not suit this end's MTU */
    FAULT_ACCESS_FLAGS, /* of the QP */
    FAULT_MISALIGNED,
    FAULT_READ_DEPTH,
    FAULT_WRITE_LENGTH,
    FAULT_REMOTE_KEY,
    FAULT_RECEIVE_LENGTH,
    FAULT_RECEIVE_KEY,
    FAULT_INVALIDATE,
    /* These are only for unreliable services, which drop and go on, and the Q_Key for RD. */
    FAULT_NO_RECEIVE,
    FAULT_QKEY,
    FAULT_GAP,
    RESPONDER_FAULT_COUNT,
};

struct responder {
    struct response_sequence sequence;
    /* The message that is coming in. */
    uint16_t open_traits; /* WIRE_IS_SEND, WIRE_IS_WRITE, or 0 between messages */
    bool skips_placing;
    bool has_heard; /* of the peer */
    uint32_t message_bytes;
    struct {
        uint64_t address;
        uint32_t bytes, rkey;
    } room; /* where the rest of it goes */
    struct receive_request *receive;
    struct receive_request *first_done, *last_done;
    /* Reads and atomics are numbered as they are accepted. */
    struct read_slot *slots; /* a ring */
    uint64_t first_read;     /* the oldest that is remembered */
    uint64_t serving;        /* the oldest with responses left to send, or read_count */
    uint64_t read_count;
    uint32_t unadvertised_receives;
    uint16_t slot_capacity;
    uint8_t fault;      /* the fatal one. Its NAK waits its turn, and then the QP enters ERR */
    uint8_t drop_cause; /* of an unreliable service's latest drop */
};

/* Only the core changes the members. A QP must not move. */
struct qp {
    const struct qp_device *device;
    struct qp_attributes attributes;
    uint32_t number;
    uint8_t service; /* an enum wire_service */
    uint8_t state;   /* an enum qp_state */
    uint8_t events;  /* a bit for each enum qp_event that has not been taken */
    union {
        void *extension; /* NULL in a plain QP */
        struct selective *selective;
        struct context_user *context_user; /* RD, from INIT on */
    };
    struct commit_count commits[QP_SIDE_COUNT];
    struct requester requester;
    struct responder responder;
};

/* It starts in RESET. */
void qp_init(struct qp *qp, const struct qp_device *device, enum wire_service service,
             uint32_t number);

/*
 * To any state but RESET. The caller has checked the transition and the values (Q1-Q3), but may go
 * straight to RTS. The PSNs take effect as the QP reaches or passes RTR and RTS. Returns false,
 * with nothing changed, when memory is out.
 */
bool qp_modify(struct qp *qp, const struct qp_attributes *attributes, enum qp_state state);

/* Requests that a QP gave up without completing them, linked by `next`. */
struct qp_leftovers {
    struct send_request *sends;
    struct receive_request *receives;
};

/* Back to RESET (Q5). It then holds no memory, so this is also how to be rid of a QP. */
struct qp_leftovers qp_reset(struct qp *qp);

/* From RTS on. */
void qp_post_send(struct qp *qp, struct send_request *request);

/* The device has so many more receives for this QP. */
void qp_receives_posted(struct qp *qp, uint32_t count);

/* Any packet is safe to give. Returns false if it had to be dropped for want of memory. */
bool qp_receive(struct qp *qp, const struct wire_packet *packet, uint64_t now_ps);

/*
 * With selective repeat, call this after qp_receive() until it gives NULL. It hands back a kept
 * packet whose turn has come: give that to qp_receive() at once, and then free it.
 */
struct wire_packet *qp_take_kept(struct qp *qp);

/* How many PSNs too early a packet is to be taken without a NAK or a retry; 0 if it is not. */
uint32_t qp_early_by(const struct qp *qp, const struct wire_packet *packet);
/*
 * Places an early Write's payload without accepting its PSN, if it is known where it goes. `start`
 * is the latest early packet before it that starts a message, or NULL. If this returns true, give
 * the packet to qp_receive_placed() when its turn comes.
 */
bool qp_place_early(struct qp *qp, const struct wire_packet *packet,
                    const struct wire_packet *start);
bool qp_receive_placed(struct qp *qp, const struct wire_packet *packet, uint64_t now_ps);

/* `original` is the old value if the placement was an atomic. */
void qp_committed(struct qp *qp, enum qp_side side, uint64_t original);

/* When to call qp_expire(), or TRANSPORT_NEVER. */
uint64_t qp_selective_deadline_ps(const struct qp *qp);
static inline uint64_t qp_deadline_ps(const struct qp *qp)
{
    return qp->attributes.is_selective ? qp_selective_deadline_ps(qp)
                                       : qp->requester.sequence.deadline_ps;
}
void qp_expire(struct qp *qp, uint64_t now_ps);

/* What one side would send now. */
enum qp_offer {
    QP_OFFERS_NOTHING,
    QP_OFFERS_ACKNOWLEDGE, /* an ACK or NAK */
    QP_OFFERS_MESSAGE,     /* a request, or the response to a Read or an atomic */
};
enum qp_offer qp_offer(const struct qp *qp, enum qp_side side);

struct qp_outgoing {
    /* Where to fetch the payload, afresh each time. For any request, `send` says which it is. */
    struct qp_span source;
    bool resent;
    bool is_void; /* the request was a local one, or failed here: there is no packet after all */
};

/*
 * Takes the packet that the side offers. All of it is filled in but the LRH and the payload. A
 * side's packets must leave in the order in which they were pulled. An ACK may come with a payload
 * of the core's own, which lasts until the next call.
 */
struct qp_outgoing qp_pull(struct qp *qp, enum qp_side side, struct wire_packet *packet);

/* A pulled packet starts to leave: only now is a response due, or a Read's slot free. */
void qp_packet_left(struct qp *qp, const struct wire_packet *packet, uint64_t now_ps);
/* A UC or UD packet has left whole, which is all the acknowledgement that it gets. */
void qp_packet_gone(struct qp *qp, uint32_t psn, uint64_t now_ps);

/* The next finished request, in posting order, or NULL. */
struct send_request *qp_take_send_completion(struct qp *qp);
struct receive_request *qp_take_receive_completion(struct qp *qp);
enum qp_event qp_take_event(struct qp *qp);

/* Whether it has a receive that it has not handed back. */
static inline bool qp_holds_receives(const struct qp *qp)
{
    return qp->responder.receive || qp->responder.first_done;
}

/* Why the send queue is not emptying. */
enum qp_wait {
    QP_WAITS_FOR_NOTHING,
    QP_WAITS_FOR_PORT,
    QP_WAITS_FOR_RESPONSE,
    QP_WAITS_FOR_READ_DEPTH,
    QP_WAITS_FOR_FENCE,
    QP_WAITS_FOR_CREDITS,
    QP_WAITS_FOR_RNR_TIMER,
    QP_WAITS_FOR_RTS,
    QP_WAITS_FOR_COMMIT,
    QP_WAITS_FOR_CONTEXT, /* RD: another QP has a message outstanding on it */
};
enum qp_wait qp_wait(const struct qp *qp);

/* How long the ACK timer runs, or TRANSPORT_NEVER (R9, R10). */
uint64_t qp_timeout_ps(const struct qp *qp);
/* What a min_rnr_timer code stands for (R13). */
uint64_t qp_rnr_wait_ps(uint32_t code);

#endif
