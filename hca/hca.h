/* A host's adapter: it runs the transport core's QPs on a port, a clock and a DMA stage. */
#ifndef IBTWIN_HCA_HCA_H
#define IBTWIN_HCA_HCA_H

#include "hca/congestion.h"
#include "hca/dma.h"
#include "hca/probe.h"
#include "hca/profiles/profile.h"
#include "hca/timing.h"
#include "hca/transmit.h"
#include "hca/transport/context.h"
#include "model/congestion_settings.h"
#include "model/port.h"
#include "model/waits.h"

/* QP0 and QP1 are for management. */
enum {
    HCA_FIRST_QP_NUMBER = 2
};

/* What all the adapters of one world share. */
struct hca_commons {
    struct kernel *kernel;
    struct packet_pool *packets;
    struct dma_pools dma;
    const struct congestion_settings *congestion; /* NULL for none */
    uint32_t reorder_window;                      /* in PSNs */
};

struct hca {
    /* What every packet needs comes first. */
    struct kernel *kernel;
    struct packet_pool *packets;
    struct port *port;
    struct hca_services *services; /* NULL until it needs them */
    struct hca_timing *timing;     /* NULL if its parts take no time */
    const struct hca_probe *probe; /* NULL unless it is watched */
    struct hca_qp **qps;           /* by number, less that of the first */
    uint32_t qp_count, qp_capacity;
    const struct packet *arriving; /* while the core has it */
    bool has_placed_write;         /* ...and has put the end of a Write in memory at once */
    uint64_t resent_packets;
    struct qp_device device;
    struct dma_channel fetches, placements;
    struct transmitter transmitter;

    struct hca_commons *commons;
    const struct hca_profile *profile;
    struct memory *memory;
    struct hca_context **contexts; /* a hash table; NULL until RD needs it */
    uint64_t guid;                 /* its port's */
};

/* Where packets go. */
struct hca_address {
    uint16_t dlid;
    uint8_t sl;
    uint8_t source_bits; /* added to the port's LID, for theirs to come from */
};

struct hca_send {
    struct send_request core;
    struct hca_address address; /* UD and RD */
    const struct wire_grh *grh; /* likewise; NULL for that of the QP */
    struct origin origin;
    uint32_t ee_context;   /* RD: its number */
    bool is_inline;        /* its payload comes with it, and need not be fetched */
    uint8_t awaited;       /* an enum wait_reason: what kept software from posting it sooner */
    uint16_t packet_delay; /* UD and RD: as in struct qp_pacing. The QP must have extras */
    uint64_t seen_ps;      /* the adapter's own: when it learns of the request */
};

/* The software behind a QP. Only the last four may post, or change the state of a QP. */
struct qp_owner {
    struct receive_request *(*take_receive)(struct hca_qp *qp, const struct wire_packet *packet,
                                            uint32_t least_bytes);
    uint32_t (*count_receives)(const struct hca_qp *qp);
    /* Optional: where to count the QP's packets, from their making to their end. */
    uint32_t *(*packet_tally)(const struct hca_qp *qp);
    /* Payload is accepted. On the wire it took `wire_ps` to arrive. */
    void (*delivered)(struct hca_qp *qp, uint32_t bytes, uint64_t wire_ps);

    /* Optional, in place of `resolve`: gives a request's new packet its bytes or its account. */
    void (*fill_packet)(struct hca_qp *qp, const struct hca_send *request, struct packet *packet);

    /* These four are NULL where payload is only counted. `resolve` fails if the keys forbid it. */
    bool (*resolve)(struct hca_qp *qp, const struct qp_span *span, enum qp_access access,
                    struct memory_ranges *memory);
    void (*moved)(const struct dma_job *job, struct memory_range range, uint32_t offset,
                  bool is_write);
    bool (*execute_local)(struct hca_qp *qp, const struct hca_send *request);
    bool (*invalidate)(struct hca_qp *qp, uint32_t rkey);

    void (*send_completed)(struct hca_qp *qp, struct hca_send *request);
    void (*receive_completed)(struct hca_qp *qp, struct receive_request *request);
    /* Optional: the last packet of a Write from the peer is in memory. */
    void (*placed)(struct hca_qp *qp);
    /* Optional: the core may have events, or a new state. */
    void (*settled)(struct hca_qp *qp);
};

/* The waits of a send queue that are timed. */
enum timed_wait {
    TIMED_NONE,
    TIMED_READ_DEPTH,
    TIMED_RNR,
};

/* What few QPs need. */
struct qp_extras {
    struct packet *early[QP_SIDE_COUNT]; /* by PSN, for that side */
    struct qp_pacing pacing;
    uint64_t held_ps[TIMED_RNR]; /* for hca_held_ps() */
};

struct hca_qp {
    struct qp core;
    struct hca *hca;
    const struct qp_owner *owner;
    void *owner_context;
    struct alarm timer;
    struct qp_turns turns;
    struct qp_ordering *ordering; /* NULL unless it asks for choices */
    struct qp_extras *extras;     /* NULL until it needs them */
    struct waits *waits;          /* its owner's account for the flow, at both ends; may be NULL */
    uint64_t joined_ps;           /* when a side last joined a line for the port */
    struct hca_address address;
    uint8_t awaited[QP_SIDE_COUNT]; /* for `waits`: what held the next packet of each side */
    bool is_cached;                 /* in the adapter's QP cache */
    bool is_relaxed;                /* counted payload is placed with relaxed ordering */
    uint8_t life;                   /* counts resets */
    bool is_settling, needs_settling;
    uint8_t hold; /* an enum timed_wait */

    /* For reports. */
    uint8_t past_fault; /* its responder's, from before the latest reset */
    bool is_fault_explained;
    uint8_t told_state, told_wait; /* the probe's own */
    uint32_t connection;           /* a number that its packets carry */
    const char *name;
    uint64_t last_loss_ps; /* when a fault last took one of its packets, or TIME_NEVER */
};

/* False when memory is out. hca_free() is safe on a zeroed adapter. */
bool hca_init(struct hca *hca, struct hca_commons *commons, const struct hca_profile *profile,
              struct port *port);
void hca_free(struct hca *hca);

struct hca_qp_spec {
    enum wire_service service;
    const struct qp_owner *owner;
    void *owner_context;
    uint32_t connection;
    const char *name;
};

/* A QP in RESET, which lasts as long as the kernel. NULL when memory is out. */
struct hca_qp *hca_create_qp(struct hca *hca, const struct hca_qp_spec *spec);

/* The same for a management QP, which hca_find_qp() does not know of. */
struct hca_qp *hca_create_unlisted_qp(struct hca *hca, const struct hca_qp_spec *spec,
                                      uint32_t number);

static inline bool hca_has_lid(const struct hca *hca, uint16_t lid)
{
    return (uint32_t)(lid - hca->port->lid) >> hca->port->lmc == 0;
}

/* The QP of that number, or NULL. */
static inline struct hca_qp *hca_find_qp(const struct hca *hca, uint32_t number)
{
    uint32_t index = number - HCA_FIRST_QP_NUMBER;
    return index < hca->qp_count ? hca->qps[index] : NULL;
}

/* The latest fatal fault of its responder. A program may have reset the QP before anyone is told.
 */
static inline enum responder_fault hca_latest_fault(const struct hca_qp *qp)
{
    if (qp->core.service == WIRE_RD && qp->core.context_user)
        return qp->core.context_user->fault;
    return qp->core.responder.fault ? qp->core.responder.fault : qp->past_fault;
}

/* With the depths that this model of adapter makes of those asked for (R15). */
struct qp_attributes hca_granted_attributes(const struct hca_profile *profile,
                                            const struct qp_attributes *attributes);
/* As qp_modify(), with the attributes that are granted. */
void hca_modify_qp(struct hca_qp *qp, const struct qp_attributes *attributes, enum qp_state state);
void hca_fail_qp(struct hca_qp *qp);
struct qp_leftovers hca_reset_qp(struct hca_qp *qp);

/* Posts one request of a call that posts `chain_length`. Settle after the last. */
void hca_post_send(struct hca_qp *qp, struct hca_send *request, uint32_t chain_length);

/* After any call to the core: hands out its completions, sets its timer and queues its packets. */
void hca_settle(struct hca_qp *qp);

/* How long in all the send queue has been held so. */
uint64_t hca_held_ps(const struct hca_qp *qp, enum timed_wait hold);

/* For the other parts of the adapter. */
struct qp_extras *hca_qp_extras(struct hca_qp *qp);         /* NULL when memory is out */
void hca_deliver(struct hca_qp *qp, struct packet *packet); /* to the core; then it is freed */
void hca_dma_finished(const struct dma_job *job);
void hca_time_holds(struct hca_qp *qp);

/* The ranges of a span that the core has been permitted. There are none for counted payload. */
static inline void hca_resolve(struct hca_qp *qp, const struct qp_span *span, enum qp_access access,
                               struct memory_ranges *memory)
{
    memory->count = 0;
    memory->inline_bytes = NULL;
    if (qp->owner->resolve)
        qp->owner->resolve(qp, span, access, memory);
}

static inline const struct hca_send *hca_send_of(const struct send_request *request)
{
    return CONST_CONTAINER_OF(request, struct hca_send, core);
}

#endif
