/* The slow way into a host: for packets that a fault has hit, or that cannot be taken at once. */
#ifndef IBTWIN_FABRIC_HOST_FAULTS_H
#define IBTWIN_FABRIC_HOST_FAULTS_H

#include "fabric/link.h"

struct host_port;

struct host_faults {
    bool is_dead;
    /* What the host has still to drain. These packets hold their credits. */
    struct packet_queue undrained;
    struct pace drain_pace; /* 0 unless it is throttled */
    uint64_t drained_ps;    /* when the first of them is drained, or else when the latest was */
    struct alarm drain;
    struct delay_line *delay_lines;
};

void host_faults_init(struct host_port *host);

/* Takes a packet whose tail has just arrived. */
void host_faults_receive(struct host_port *host, struct packet *packet);

/* From now on the host drains its port no faster than this. */
void host_faults_throttle(struct host_port *host, struct pace pace);

void host_faults_kill(struct host_port *host);

#endif
