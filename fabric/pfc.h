/*
 * Ethernet's flow control (C3). A sender never knows how full the buffer ahead is: it sends until a
 * pause frame stops it, and what then finds no room is dropped. A lane's credits serve as its gate,
 * plenty while it may send and none while it is paused, so that arbitration, blame and the stall
 * report are the same as on InfiniBand.
 */
#ifndef IBTWIN_FABRIC_PFC_H
#define IBTWIN_FABRIC_PFC_H

#include "fabric/link.h"
#include "model/pfc_settings.h"
#include "model/wire/roce.h"

/* How one buffer is divided, in bytes of frames from the MAC header through the FCS. */
struct pfc_plan {
    uint64_t xoff_bytes, xon_bytes, headroom_bytes;
    uint64_t needed_bytes;     /* the headroom with which nothing can be dropped */
    uint64_t least_xoff_bytes; /* below it, a buffer that is not congested would pause */
};

struct pfc_buffer {
    struct credits room; /* in bytes, which come back when a frame's tail has left */
    uint32_t capacity_bytes;
};

struct pause_frame;

struct pfc_port {
    struct link_port *link;
    struct pfc_port *peer;
    const struct pfc_settings *settings;
    uint32_t lossless_lanes; /* here and below, a bit for each lane */

    /* As a sender of data. */
    uint32_t paused_lanes;
    uint64_t paused_since_ps[ROCE_PRIORITY_COUNT];
    uint64_t any_paused_since_ps, paused_ps;
    struct pause_frame *first_coming, *last_coming, *spare_frames;
    struct alarm frame_arrival, watchdog;
    uint64_t watchdog_trips;

    /* As a receiver of data, and so a sender of pauses. */
    struct pfc_plan plan;
    uint32_t full_lanes, told_lanes;
    uint64_t refresh_ps, next_refresh_ps;
    uint64_t sent_frames;
    uint32_t most_held_bytes;
    struct alarm drain;
    struct pfc_buffer buffers[];
};

/* For the buffer that `sender` feeds. Adapters take no thresholds from the settings. */
struct pfc_plan pfc_plan_for(const struct link_port *sender, const struct pfc_settings *settings,
                             uint32_t mtu_bytes);

/* Makes the two ends of a cable Ethernet ports. False when memory is out. */
bool pfc_connect(struct link_port *const ends[2], const struct pfc_settings *settings,
                 uint32_t lossless_lanes, uint32_t mtu_bytes);

/* Gives a frame that has arrived its room. If there is none, it is dropped and freed: false. */
bool pfc_admit(struct packet *packet);

/* The room of a frame that came by this lane is free from `time_ps` on. */
void pfc_release(const struct link_lane *lane, uint32_t length_bytes, uint64_t time_ps);

/* First in each arbitration. True if a pause frame has the link. */
bool pfc_takes_turn(struct pfc_port *port);

/* The port has gone down or come up, and no earlier pause counts. */
void pfc_restart(struct pfc_port *port);

/* What the port's buffer for that lane holds now. */
uint32_t pfc_held_bytes(const struct pfc_port *port, uint32_t lane);

void pfc_add_counters(const struct pfc_port *port, struct port_counters *counters);

#endif
