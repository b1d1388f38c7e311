/* One end of a cable: it puts packets on the wire, under credit-based flow control (L2, L3). */
#ifndef IBTWIN_FABRIC_LINK_H
#define IBTWIN_FABRIC_LINK_H

#include "fabric/counters.h"
#include "fabric/credits.h"
#include "fabric/topology/topology.h"
#include "model/packet.h"
#include "model/trace.h"

/* The 12-bit counters of L3 can tell at most this many blocks apart. */
enum {
    LINK_MAX_ADVERTISED_BLOCKS = 2048
};

enum discard_reason {
    DISCARD_UNROUTABLE,
    DISCARD_CORRUPT,
    DISCARD_DEAD,
    DISCARD_OVERFLOW, /* only on Ethernet */
    DISCARD_REASON_COUNT,
};

/* S5. Init passes only management packets, and Armed receives data too. */
enum port_state {
    PORT_DOWN = 1,
    PORT_INIT,
    PORT_ARMED,
    PORT_ACTIVE
};

enum loss {
    LOSS_NO_ROUTE = DISCARD_UNROUTABLE,
    LOSS_BAD_CRC = DISCARD_CORRUPT,
    LOSS_DEAD_END = DISCARD_DEAD,
    LOSS_OVERFLOW = DISCARD_OVERFLOW,
    LOSS_ON_CABLE,
    LOSS_UNSENT, /* its port is down or not active, or it waited too long */
};

struct link_port;

/* Looks on. It may change nothing but a packet's serial. */
struct link_watcher {
    /* A watched port is about to start a packet. Its lane still shows any wait for credits. */
    void (*sending)(struct link_watcher *self, const struct link_port *port, struct packet *packet);
    /* Without a port, it ends at the node that it has come to. */
    void (*lost)(struct link_watcher *self, const struct link_port *port, struct packet *packet,
                 enum loss loss);
    /* A management packet has reached its agent. */
    void (*managed)(struct link_watcher *self, const struct packet *packet);
};

/* Hears when a packet has got into its adapter's buffer, or is lost; of some, both. */
struct fate_listener {
    void (*settled)(struct fate_listener *self, struct packet *packet, enum packet_fate fate);
};

enum prefetch_group {
    GROUP_SWITCH_ARRIVAL = 1,
    GROUP_SWITCH_ARBITRATION,
    GROUP_HOST_ARRIVAL,
    GROUP_HOST_ARBITRATION,
    GROUP_LIMIT,
};
_Static_assert((int)GROUP_LIMIT <= PREFETCH_GROUPS, "the kernel has a batch for each group");

/* Where packets go when the fabric discards them, and how many it has. */
struct packet_ledger {
    struct packet_pool *pool;
    uint64_t inside; /* on a cable, queued or held */
    const struct action_type *management_arrival;
    /* Optional: hears of each packet that the fabric loses or discards. */
    void (*lost)(const struct packet *packet);
    struct link_watcher *watcher; /* NULL unless ports are watched */
    /* Optional, by the label that packets carry: see holdups.h, and `label_busy_ps` of a port. */
    struct wait_bands **wait_bands;
    uint32_t banded_labels;
    uint32_t last_label;         /* higher ones are counted with it */
    struct fate_listener *fates; /* optional, on Ethernet */
};

/* The sending side of one VL. Most packets need only its first cache line, and its ring. */
struct link_lane {
    alignas(CACHE_LINE_BYTES) struct credits buffer; /* room in the receiver's buffer */
    struct link_port *port;
    uint64_t delay_ps;
    uint16_t wanted_blocks; /* what its next packet costs, while it lacks them; else 0 */
    uint8_t next_lane;      /* whose turn follows its own */
    uint8_t last_input;     /* at a switch, the port whose packet it sent last */

    /* For holdups.h: what lately held packets in the receiver's buffer, and what held this lane. */
    uint32_t backlog_cause;
    uint64_t backlog_until_ps;
    uint64_t stall_counts_until_ps, stalled_since_ps;
    uint64_t fill_ps; /* how long it takes to send all that the receiver can advertise */
    uint32_t stall_cause;

    uint32_t capacity_blocks;
    /*
     * Room within what the receiver can advertise, which comes back as soon as a packet arrives.
     * NULL for a buffer that is small enough to be advertised whole.
     */
    struct credits *advertised;
};

/* How a device takes packets, on all its ports. */
struct link_receiver {
    const struct action_type *arrival;
    uint64_t latency_ps;
    bool acts_on_tail; /* or else on the head */
    uint32_t node;
    uint32_t first_rank;   /* of arrivals at port 1; the other ports follow */
    uint64_t buffer_bytes; /* for each port and lane */
};

/* The sending side of a port. What every packet needs comes first. */
struct link_port {
    uint32_t waiting_packets; /* in a switch's queues */
    uint32_t busy_cause;      /* its own CAUSE_BUSY */
    struct alarm arbitration;
    struct kernel *kernel;
    struct link_lane *lanes;
    uint64_t busy_until_ps;
    struct pace pace;
    struct link_receiver *receiver; /* NULL without a cable */
    uint64_t starved_since_ps;      /* TIME_NEVER unless it is idle for want of credits */
    uint64_t sent_packets, sent_words, busy_ps;
    uint8_t receiver_port;
    uint8_t next_lane; /* where the round over the lanes goes on */
    uint8_t lane_count;
    uint8_t state; /* an enum port_state */
    /* Something below may apply, so its packets take the slow way. Once set, it stays. */
    bool is_special;
    bool leads_to_host;
    bool has_extras; /* one of the next two is set, or its lanes have `advertised` */

    bool is_watched;         /* by its ledger's watcher */
    uint64_t *label_busy_ps; /* `busy_ps` by the label that packets carry; may be NULL */
    struct packet_ledger *ledger;
    uint64_t credit_wait_ps;
    uint64_t lost_packets, lost_words;
    uint64_t discarded_packets[DISCARD_REASON_COUNT]; /* by the node at the other end */
    uint64_t xmit_discards, expired_packets, marked_packets, times_downed;
    struct arbiter *arbiter; /* NULL if its lanes take turns */
    struct packet_queue management;
    uint32_t management_count;
    struct bit_errors *errors;
    double symbol_ps;     /* one byte on one physical lane */
    struct pfc_port *pfc; /* on Ethernet, which has pauses in place of credits */
};

/* `lanes` is zeroed room for `lane_count` of them. `arbitration` runs when it may be able to send.
 */
void link_init(struct link_port *port, struct kernel *kernel, const struct action_type *arbitration,
               struct link_lane *lanes, uint32_t lane_count);

/* False when memory is out. */
bool link_connect(struct link_port *port, struct link_receiver *receiver, uint8_t receiver_port,
                  const struct cable_settings *cable);

static inline void link_set_watched(struct link_port *port, bool is_watched)
{
    port->is_watched = is_watched;
    port->has_extras = is_watched || port->label_busy_ps || port->lanes->advertised;
}

/* Has the port arbitrate as soon as it is free. */
static inline void link_wake(struct link_port *port)
{
    alarm_hasten(&port->arbitration, port->kernel,
                 max_u64(port->kernel->now_ps, port->busy_until_ps));
}

/* The lane's credits, or any number of them from `enough` up. */
static inline uint32_t link_credit_blocks(struct link_port *port, uint32_t lane_index,
                                          uint32_t enough)
{
    struct link_lane *lane = &port->lanes[lane_index];
    uint64_t now_ps = port->kernel->now_ps;
    uint32_t blocks = credits_free_at(&lane->buffer, now_ps, enough);
    if (port->has_extras && lane->advertised)
        blocks = (uint32_t)min_u64(blocks, credits_free_at(lane->advertised, now_ps, enough));
    return blocks;
}

/* The lane's next packet lacks credits. The port arbitrates again when they have come. */
void link_await_credits(struct link_port *port, uint32_t lane, uint32_t blocks);

/* Starts a packet on a port that is free and has its credits. Its tail leaves at busy_until_ps. */
void link_forward(struct link_port *port, struct packet *packet);

/* The same at a host, where the packet enters the fabric. */
void link_send(struct link_port *port, struct packet *packet);

/* The same, but the packet never arrives, and stays the caller's. */
void link_send_and_lose(struct link_port *port, struct packet *packet);

static inline uint32_t link_arrival_rank(const struct packet *packet)
{
    return packet->receiver->first_rank + packet->entry_port - 1;
}

/* So many blocks of the buffer that the lane feeds are free from `time_ps` on. */
void link_return_credits(struct link_lane *lane, uint32_t blocks, struct kernel *kernel,
                         uint64_t time_ps);

/* The same for a packet's room. In an adapter, the time since the tail came counts as a wait. */
void link_release(const struct packet *packet, struct kernel *kernel, uint64_t time_ps);

/* As link_release(), on either link layer. */
void link_release_specially(const struct packet *packet, struct kernel *kernel, uint64_t time_ps);

static inline void link_tell_of_loss(const struct packet_ledger *ledger,
                                     const struct link_port *port, struct packet *packet,
                                     enum loss loss)
{
    if (ledger->watcher)
        ledger->watcher->lost(ledger->watcher, port, packet, loss);
}

/* Counts the packet against the cable that it came by, and frees it. Its credits are not touched.
 */
void link_discard(struct packet *packet, struct packet_ledger *ledger, enum discard_reason reason);

/* Frees a packet that the ledger counts, and that this port was to send but cannot. */
void link_drop(struct link_port *port, struct packet *packet);

/* Sends a lane's next packet if it has one with credits, and gives its length; or else 0. */
typedef uint32_t lane_server(struct link_port *port, uint32_t lane);

static inline bool link_serve_in_turn(struct link_port *port, lane_server *serve)
{
    uint32_t lane = port->next_lane;
    for (uint32_t tried = 0; tried < port->lane_count; tried++) {
        if (serve(port, lane))
            return true;
        lane = lane + 1 == port->lane_count ? 0 : lane + 1;
    }
    return false;
}

/* From now on each bit is wrong with that probability. False when memory is out. */
bool link_add_bit_errors(struct link_port *port, double rate, uint64_t random_key);
/* As link_send(), for a special port and a packet that the ledger counts: bit errors may take it.
 */
void link_send_specially(struct link_port *port, struct packet *packet);
void link_forward_specially(struct link_port *port, struct packet *packet);

static inline struct packet *link_take_management(struct link_port *port)
{
    port->management_count--;
    return packet_queue_pop(&port->management);
}
/* On VL15, which needs no credits (L6). With FATE_DROPPED it is lost on the cable. */
void link_send_management(struct link_port *port, struct packet *packet);

/* No lane lacks credits any more, since their packets are gone. */
void link_stop_waiting(struct link_port *port);

/* The port never arbitrates again, and waits for nothing. */
void link_silence(struct link_port *port);

/* Once the packet's creditor is in the cache: fetches the rest of what link_release() needs. */
PREFETCHER link_prefetch_release(const struct packet *packet)
{
    const struct link_lane *lane = packet->creditor;
    credits_prefetch(&lane->buffer, lane->buffer.end - 1);
    credits_prefetch(&lane->buffer, lane->buffer.end);
    if (lane->wanted_blocks || credits_ring_is_full(&lane->buffer))
        credits_prefetch_oldest(&lane->buffer);
    if (lane->wanted_blocks) {
        prefetch_object(&lane->port->arbitration, sizeof lane->port->arbitration);
        __builtin_prefetch(&lane->port->has_extras);
    }
}

/* What is still on the cable counts as received. */
struct port_counters link_counters(const struct link_port *port, const struct link_port *peer);

#endif
