/*
 * The IPoIB driver of one traffic entry (RFC 4391 and 4755): an interface on each of its hosts,
 * their neighbours, and what the kernel pays for a packet. docs/ipoib.md describes it.
 */
#ifndef IBTWIN_RUNNER_HOST_IPOIB_H
#define IBTWIN_RUNNER_HOST_IPOIB_H

#include "runner/host/endpoint.h"
#include "runner/host/ip_packet.h"

/* One of the driver's QPs. */
struct ipoib_queue {
    struct endpoint end;
    struct ipoib_interface *interface;
};

struct ipoib_interface {
    struct ipoib_queue datagrams; /* its thread does ARP, and creates connections */
    struct ipoib *ipoib;
    struct host *host;
    struct ipoib_neighbour *neighbours;
    const struct wire_grh *broadcast_grh;
    uint32_t address;
};

/* Embed it. It is told once when its neighbour can be reached, and whenever that is lost. */
struct ipoib_socket {
    struct ipoib_socket *next;
    struct flow_result *flow;
    bool is_open; /* its owner clears this when it has no more to send */
};

enum neighbour_state {
    NEIGHBOUR_UNKNOWN,
    NEIGHBOUR_SOUGHT,
    NEIGHBOUR_RESOLVED, /* connected mode only: it has an address, but no connection yet */
    NEIGHBOUR_REACHABLE,
    NEIGHBOUR_LOST,
};

/* What one interface knows of another. */
struct ipoib_neighbour {
    struct ipoib_neighbour *next;
    struct ipoib_interface *interface;
    struct ipoib_neighbour *opposite; /* the other's entry for this interface */
    struct ipoib_socket *first_socket, *last_socket;
    enum neighbour_state state;
    struct alarm arp_timer;
    uint32_t arp_requests;
    struct link_address link_address;
    struct hca_address path;
    struct ipoib_queue connection;
    bool is_connected; /* this end of it has been set up */
};

/* A packet on its way out. */
struct ipoib_frame {
    struct hca_send request;
    struct chore chore;
    struct ipoib_neighbour *to;
    struct ip_packet packet;
    struct waits *waits; /* of the flow whose payload it has; else NULL */
    bool is_resend;
    /* It found its queue empty, so it leaves while the thread makes the next. */
    bool is_paced_by_thread;
};

/* A packet on its way in. */
struct ipoib_arrival {
    struct receive_request request;
    struct chore chore;
    struct ipoib_interface *interface;
    struct ip_packet packet;
    uint16_t source_lid;
    uint64_t landed_ps;
};

/* The layer above. */
struct ipoib_user {
    void (*opened)(struct ipoib_socket *socket);
    void (*broken)(struct ipoib_socket *socket); /* the cause has been reported */
    /* It passes the arrival on to ipoib_receive(), or returns false. */
    bool (*claim)(struct ipoib_arrival *arrival);
};

struct ipoib {
    struct traffic *traffic;
    const struct ipoib_user *user;
    struct pool frames, arrivals;
    struct ipoib_interface interfaces[]; /* for each of the entry's members */
};

/* These two give NULL when memory is out. All interfaces have joined the broadcast group. */
struct ipoib *ipoib_create(struct traffic *traffic, const struct ipoib_user *user);
/* Gives the entry that the flow's `from` has for its `to`. */
struct ipoib_neighbour *ipoib_bind(struct ipoib *ipoib, struct ipoib_socket *socket);

/* Resolves the address and connects, unless that is done or under way. */
void ipoib_reach(struct ipoib_neighbour *neighbour);
/* Asks once more for an address that may have changed. A connection keeps the one that it has. */
void ipoib_doubt(struct ipoib_neighbour *neighbour);
/* For `struct pattern_runner`. */
void ipoib_end_setup(struct hca_qp *qp);

/* A frame with its addresses filled in, or NULL when memory is out. */
struct ipoib_frame *ipoib_new_frame(struct ipoib_neighbour *to, enum ip_kind kind);
/* What a thread must pay before it may transmit the frame. */
uint64_t ipoib_send_cost_ps(const struct ipoib_frame *frame);
void ipoib_transmit(struct ipoib_frame *frame);
/* Has the thread pay for the frame and transmit it, before whatever else it has to do. */
void ipoib_send_next(struct ipoib_frame *frame, struct worker *worker);

/* The thread is woken and pays for the packet. Then `take` must call ipoib_release(). */
void ipoib_receive(struct ipoib_arrival *arrival, struct worker *worker,
                   void (*take)(struct chore *chore));
void ipoib_release(struct ipoib_arrival *arrival);

#endif
