/* A packet on its way through the simulation. Packets come from one pool for the whole world. */
#ifndef IBTWIN_MODEL_PACKET_H
#define IBTWIN_MODEL_PACKET_H

#include <stdalign.h>
#include <string.h>

#include "model/kernel.h"
#include "model/wire/packet.h"

struct link_lane;
struct link_receiver;
struct hca_qp;
struct held_record;
struct waits;

/* The work request or processor store behind a packet or a change to memory. */
struct origin {
    const void *program; /* opaque below the host software; NULL for generated traffic */
    const char *place;   /* where in the program; may be NULL */
    uint64_t wr_id;
};

/* All that a switch reads, the DLID included, is in the first cache line. */
struct packet {
    alignas(CACHE_LINE_BYTES) struct action arrival;
    struct packet *next; /* in whichever queue holds it */
    /* Its latest hop. */
    struct link_lane *creditor; /* which spent credits on it, and gets them back */
    struct link_receiver *receiver;
    uint64_t tail_ps; /* when its last bit gets there */
    uint8_t entry_port;

    uint8_t lane;
    uint8_t credit_blocks;
    uint8_t fate;          /* an enum packet_fate, which the fabric sets as it takes the packet */
    uint16_t length_bytes; /* LRH through VCRC; or a frame with its preamble and gap */
    bool is_adaptive;      /* switches may choose its path */
    bool fetched;          /* its payload has come from memory */
    struct wire_packet wire;

    struct hca_qp *sender;
    uint32_t *tally; /* counts the sender's packets while they exist; may be NULL */
    struct origin origin;
    uint8_t sender_life; /* which of that QP's lives between resets made it */
    bool resent;
    bool is_placed; /* it came early, and its payload is in memory already */
    /* The adapter's own until the packet leaves, as tail_ps is. */
    uint8_t awaited, queued_for; /* each an enum wait_reason */
    uint16_t source_port;        /* UDP's, on Ethernet */
    union {
        uint64_t ready_ps;
        struct held_record *record; /* once it has left, if someone listens for its fate */
    };

    uint64_t delay_ps;   /* the fabric's, for a packet that is delayed or duplicated */
    struct waits *waits; /* the account of its flow, or NULL */
    /* The fabric's: since when it is in a switch's queue, all such waits, and the longest. */
    uint64_t enqueued_ps, queued_ps, longest_wait_ps;
    uint32_t longest_cause;
    uint32_t connection; /* the sender's label, for traces and fault filters */
    uint64_t serial;     /* for whoever watches the links */
};

struct packet_pool {
    struct pool packets;
    struct pool payloads; /* of WIRE_MAX_MTU_BYTES each */
};

static inline struct packet_pool packet_pool_in(struct arena *arena)
{
    return (struct packet_pool){POOL_OF(struct packet, arena),
                                POOL_OF(uint8_t[WIRE_MAX_MTU_BYTES], arena)};
}

static inline void packet_free(struct packet_pool *pool, struct packet *packet)
{
    if (packet->tally)
        --*packet->tally;
    if (packet->wire.payload)
        pool_give(&pool->payloads, packet->wire.payload);
    pool_give(&pool->packets, packet);
}

/* NULL when memory is out. */
static inline struct packet *packet_copy(struct packet_pool *pool, const struct packet *packet)
{
    struct packet *copy = pool_take(&pool->packets);
    if (!copy)
        return NULL;
    *copy = *packet;
    if (copy->tally)
        ++*copy->tally;
    if (!packet->wire.payload)
        return copy;
    copy->wire.payload = pool_take(&pool->payloads);
    if (!copy->wire.payload)
        return NULL;
    memcpy(copy->wire.payload, packet->wire.payload, packet->wire.payload_bytes);
    return copy;
}

/* A queue that takes one pointer: its packets form a ring, and this is the newest. */
struct packet_queue {
    struct packet *last;
};

static inline struct packet *packet_queue_first(const struct packet_queue *queue)
{
    return queue->last ? queue->last->next : NULL;
}

static inline void packet_queue_push(struct packet_queue *queue, struct packet *packet)
{
    packet->next = queue->last ? queue->last->next : packet;
    if (queue->last)
        queue->last->next = packet;
    queue->last = packet;
}

/* The queue must not be empty. */
static inline struct packet *packet_queue_pop(struct packet_queue *queue)
{
    struct packet *first = queue->last->next;
    if (first == queue->last)
        queue->last = NULL;
    else
        queue->last->next = first->next;
    return first;
}

#endif
