/*
 * The transport core: one queue pair, with no clock, no I/O and no globals.
 *
 * Its user gives it work requests, arriving packets and the time. After each such call the user
 * takes its completions, asks whether it has a packet to send, and notes its deadline. Packets are
 * pulled, so the core decides what to send as late as it can.
 */
#ifndef IBTWIN_HCA_TRANSPORT_QP_H
#define IBTWIN_HCA_TRANSPORT_QP_H

#include "hca/transport/sequence.h"
#include "hca/transport/work.h"
#include "model/wire/packet.h"

enum qp_state {
    QP_RTS = 3,
    QP_ERR = 6,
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
    uint16_t path_mtu; /* in bytes */
    uint8_t timeout, retry_cnt;
    uint8_t rnr_retry, min_rnr_timer;
    uint8_t max_rd_atomic, max_dest_rd_atomic;
};

struct qp;

/* What the core needs from the adapter around it. No callback may call the core. */
struct qp_device {
    uint32_t ack_every;     /* every so many request packets, at the latest, has AckReq */
    uint8_t min_timeout;    /* R10 */
    uint8_t timeout_factor; /* R9 */

    /*
     * Writes the payload of `packet` at `target`. Returns true if it is in memory at once.
     * Otherwise the device calls qp_committed() when it is, in the order of these calls.
     */
    bool (*place)(struct qp *qp, enum qp_side side, const struct sge *target,
                  const struct wire_packet *packet);
    /* The next posted receive, or NULL. */
    struct receive_request *(*take_receive)(struct qp *qp);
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
    uint32_t reads_outstanding;
};

struct responder {
    struct response_sequence sequence;
    /* The message that is coming in. */
    uint32_t open_traits; /* WIRE_IS_SEND, WIRE_IS_WRITE, or 0 between messages */
    struct sge room;      /* where the rest of it goes */
    struct receive_request *receive;
    struct receive_request *first_done, *last_done;
    /* Reads are numbered as they are accepted, and the last max_dest_rd_atomic are remembered. */
    struct read_slot *slots;
    uint32_t slot_capacity;
    uint64_t read_count;
    uint64_t serving; /* the oldest with responses left to send, or read_count */
    bool failing;     /* a fatal NAK is waiting its turn, or leaving */
};

/* Only the core touches the members. A QP must not move. */
struct qp {
    const struct qp_device *device;
    struct qp_attributes attributes;
    enum qp_state state;
    struct commit_count commits[QP_SIDE_COUNT];
    struct requester requester;
    struct responder responder;
};

/* Starts a connected QP. The attributes must be within their ranges on the wire. */
void qp_init(struct qp *qp, const struct qp_device *device, const struct qp_attributes *attributes);
void qp_free(struct qp *qp);

/* Of at most WIRE_MAX_MESSAGE_BYTES. */
void qp_post_send(struct qp *qp, struct send_request *request);

/* Any packet is safe to give. Returns false if it had to be dropped for want of memory. */
bool qp_receive(struct qp *qp, const struct wire_packet *packet, uint64_t now_ps);

void qp_committed(struct qp *qp, enum qp_side side);

/* When to call qp_expire(), or TRANSPORT_NEVER. */
static inline uint64_t qp_deadline_ps(const struct qp *qp)
{
    return qp->requester.sequence.deadline_ps;
}
void qp_expire(struct qp *qp, uint64_t now_ps);

/* What one side would send now. */
enum qp_offer {
    QP_OFFERS_NOTHING,
    QP_OFFERS_ACKNOWLEDGE, /* an ACK or NAK */
    QP_OFFERS_MESSAGE,     /* a request, or a Read response */
};
enum qp_offer qp_offer(const struct qp *qp, enum qp_side side);

struct qp_outgoing {
    struct sge source; /* where to fetch the payload, afresh each time that it is sent */
    bool resent;
};

/*
 * Takes the packet that the side offers. All of it is filled in but the LRH and the payload. A
 * side's packets must leave in the order in which they were pulled.
 */
struct qp_outgoing qp_pull(struct qp *qp, enum qp_side side, struct wire_packet *packet);

/* A pulled packet starts to leave: only now is a response due, or a Read's slot free. */
void qp_packet_left(struct qp *qp, const struct wire_packet *packet, uint64_t now_ps);

/* The next finished request, in posting order, or NULL. */
struct send_request *qp_take_send_completion(struct qp *qp);
struct receive_request *qp_take_receive_completion(struct qp *qp);

/* Why the send queue is not emptying. */
enum qp_wait {
    QP_WAITS_FOR_NOTHING,
    QP_WAITS_FOR_PORT,
    QP_WAITS_FOR_RESPONSE,
    QP_WAITS_FOR_READ_DEPTH,
    QP_WAITS_FOR_RNR_TIMER,
    QP_WAITS_FOR_COMMIT,
};
enum qp_wait qp_wait(const struct qp *qp);

/* How long the ACK timer runs, or TRANSPORT_NEVER (R9, R10). */
uint64_t qp_timeout_ps(const struct qp *qp);

#endif
