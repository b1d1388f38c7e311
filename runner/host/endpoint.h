/* One end of a connection of generated traffic: a QP, and the thread that posts and polls for it.
 */
#ifndef IBTWIN_RUNNER_HOST_ENDPOINT_H
#define IBTWIN_RUNNER_HOST_ENDPOINT_H

#include "runner/host/traffic.h"
#include "runner/host/worker.h"

/* Embed it. It is its QP's owner_context. */
struct endpoint {
    struct hca_qp *qp;
    struct traffic *traffic;
    struct flow_result *flow;
    struct worker *worker; /* from traffic_thread(); NULL if its software has nothing to do */
    uint32_t receives_posted;
    uint32_t ee_context : 24;
    bool has_failed;
};

struct message {
    struct hca_send request;
    struct chore chore; /* for its post, and then free for its completion */
    struct endpoint *end;
    struct message *next; /* in a chain; free once it is posted */
    uint64_t due_ps;      /* for its owner: when its latency starts */
    uint64_t ready_ps;    /* from then on, only its thread keeps it from being posted */
};

struct receive {
    struct receive_request request;
    struct chore chore;
    struct endpoint *end;
};

static inline struct endpoint *endpoint_of(const struct hca_qp *qp)
{
    return qp->owner_context;
}

/* Joins the flow's `from` and `to` by one more connection. False when memory is out. */
bool endpoints_connect(struct traffic *traffic, struct flow_result *flow,
                       const struct qp_owner *owner, struct endpoint *from, struct endpoint *to);

/* For a `struct qp_owner`. The receive queue starts full, and every message fits a receive. */
struct receive_request *endpoint_take_receive(struct hca_qp *qp, const struct wire_packet *packet,
                                              uint32_t least_bytes);
uint32_t endpoint_count_receives(const struct hca_qp *qp);
void endpoint_delivered(struct hca_qp *qp, uint32_t bytes, uint64_t wire_ps);
/* A `receive_completed` that polls the completion, posts the receive again, and no more. */
void endpoint_drop_receive(struct hca_qp *qp, struct receive_request *request);

/* After what its thread already has to do. */
void endpoint_repost(struct receive *receive);

/* A message that is due and ready now. `awaited` is why it was not sooner. */
static inline void message_init(struct message *message, enum wr_opcode opcode, uint32_t bytes,
                                enum wait_reason awaited, uint64_t now_ps)
{
    *message = (struct message){
        .request = {.core = {.opcode = opcode, .bytes = bytes, .swap_add = 1},
                    .awaited = (uint8_t)awaited},
        .due_ps = now_ps,
        .ready_ps = now_ps,
    };
}

enum wr_opcode opcode_of_op(enum traffic_op op);

/* Has the thread post the chain in one call, after what it already has to do. */
void endpoint_post(struct endpoint *end, struct message *chain);

/* The two halves of that, for an owner with a chore of its own. The first gives the cost. */
uint64_t endpoint_prepare(struct endpoint *end, struct message *chain);
void endpoint_ring_doorbell(struct message *chain);

/*
 * For `send_completed`: the thread polls the completion, and then calls `polled`. By then
 * `ready_ps` is when the completion reached memory.
 */
void endpoint_poll(struct message *message, void (*polled)(struct chore *chore));

/* For `send_completed`: counts a failed request, and explains the end's first. */
void endpoint_fail(struct endpoint *end, const struct hca_send *request);

/* Call it before the first post. A failed set-up has been explained, and sets `has_failed`. */
void endpoint_check_setup(struct endpoint *end);

#endif
