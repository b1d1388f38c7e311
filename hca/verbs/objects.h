/* The insides of the verbs objects. Other floors may read them, to explain what happened. */
#ifndef IBTWIN_HCA_VERBS_OBJECTS_H
#define IBTWIN_HCA_VERBS_OBJECTS_H

#include "hca/verbs/verbs.h"

/* The first member of each. Their memory is never reused, so a stale handle is safe to look at. */
struct verbs_object {
    struct verbs_device *device;
    void *holder; /* for the software that made it */
    uint32_t users;
    bool is_destroyed;
};

struct ibtwin_pd {
    struct verbs_object object;
};

struct ibtwin_ah {
    struct verbs_object object;
    struct ibtwin_pd *pd;
    struct hca_address address;
    uint16_t packet_delay;
    const struct wire_grh *grh;
};

/* A key is an index into the table of these, and an 8-bit tag. */
enum {
    KEY_TAG_BITS = 8,
    KEY_TAG_MASK = (1 << KEY_TAG_BITS) - 1
};

/* A region or a window. */
struct verbs_key {
    struct verbs_object object;
    struct ibtwin_pd *pd;
    uint32_t key;
    bool is_valid;
    uint64_t address, length;
    uint64_t iova; /* what peers call `address` */
    uint32_t access;
    struct ibtwin_mr mr;
    struct ibtwin_mw mw;        /* its type is 0 in a region */
    struct verbs_key *region;   /* under a bound window */
    const struct ibtwin_qp *qp; /* that bound a window of type 2 */
};

/* Why a key was last turned down. */
struct key_refusal {
    const char
        *reason; /* it follows "the key", as in "has been deregistered"; NULL if none has been */
    const struct verbs_key *entry; /* NULL if the key is nobody's */
    uint32_t key;
    uint64_t address, bytes;
    bool is_about_range;
};

struct ibtwin_comp_channel {
    struct verbs_object object;
    struct cq_entry *first_event, *last_event;
};

enum cq_arming {
    CQ_UNARMED,
    CQ_ARMED_FOR_SOLICITED,
    CQ_ARMED,
};

struct cq_entry {
    struct cq_entry *next;
    struct ibtwin_wc wc;
    struct ibtwin_qp *qp;
    uint64_t send_number; /* polling it frees the send slots up to this one; 0 for a receive */
    void *receive_watch;
    uint64_t visible_ps;  /* when it is in memory */
    struct ibtwin_cq *cq; /* all that an entry in a channel says */
};

struct ibtwin_cq {
    struct verbs_object object;
    struct ibtwin_comp_channel *channel;
    struct cq_entry *first, *last;
    uint32_t count, capacity;
    enum cq_arming arming;
    bool has_overrun;
};

/* A request's own memory. */
struct buffer_list {
    uint32_t count;
    const struct ibtwin_sge *entries;
};

struct posted_receive {
    struct receive_request core;
    struct posted_receive *next;
    struct origin origin;
    uint64_t posted_ps;
    uint32_t source_qp;
    struct hca_address source;
    bool has_grh;
    void *watch; /* the listener's, handed back when the receive is retired */
    struct buffer_list buffers;
    struct ibtwin_sge room[];
};

struct receive_queue {
    struct ibtwin_pd *pd;
    struct posted_receive *first, *last;
    uint32_t count;      /* waiting for a message */
    uint32_t used_slots; /* those, and the ones whose completions have not been polled */
    uint32_t max_wr, max_sge;
};

struct ibtwin_srq {
    struct verbs_object object;
    struct ibtwin_srq *next;
    struct receive_queue queue;
    uint32_t limit;
};

struct posted_send {
    struct hca_send send;
    uint64_t number; /* from 1 on its QP */
    uint64_t posted_ps;
    bool is_signaled;
    const uint8_t *inline_bytes; /* NULL unless it was posted inline */
    struct {
        struct verbs_key *window, *region;
        uint32_t key, access;
        uint64_t address, length;
    } bind;
    struct buffer_list buffers;
    struct ibtwin_sge room[];
};

struct ibtwin_qp {
    struct verbs_object object;
    struct hca_qp *hca_qp;
    struct ibtwin_pd *pd;
    struct ibtwin_qp_init_attr init;
    struct ibtwin_qp_attr attr;  /* as asked for; the state is the core's */
    struct hca_address own_peer; /* where attr.ah_attr leads */
    uint32_t port_mtu;           /* the longest datagram */
    uint64_t ready_ps;           /* when it reached RTR */
    uint64_t sends_posted, sends_finished, sends_retired;
    uint32_t receives_taken, receives_retired; /* since its last reset */
    uint32_t live_packets;                     /* made by it, and neither delivered nor lost */
    struct receive_queue receives;
    bool has_bound_windows; /* of type 2, at some time */
    bool has_flushed;       /* since it entered ERR */
    bool has_culprit;
    struct origin culprit; /* the peer's latest request, up to one that is fatal */
    struct key_refusal refusals[QP_SIDE_COUNT];
    void *context, *watch; /* the listener's */
};

static inline struct receive_queue *receive_queue_of(struct ibtwin_qp *qp)
{
    return qp->init.srq ? &qp->init.srq->queue : &qp->receives;
}

static inline const struct posted_send *posted_send_of(const struct send_request *request)
{
    return CONST_CONTAINER_OF(request, struct posted_send, send.core);
}

#endif
