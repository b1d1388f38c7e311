/* What a port counts. */
#ifndef IBTWIN_FABRIC_COUNTERS_H
#define IBTWIN_FABRIC_COUNTERS_H

#include <stdint.h>

struct port_counters {
    uint64_t xmit_words, rcv_words; /* PortXmitData, PortRcvData: 4 bytes each, LRH through ICRC */
    uint64_t xmit_packets, rcv_packets; /* PortXmitPkts, PortRcvPkts */
    uint64_t xmit_wait_ticks;           /* PortXmitWait: credit_wait_ps in symbol times */
    uint64_t rcv_errors;              /* PortRcvErrors: packets lost or corrupted on the way here */
    uint64_t rcv_switch_relay_errors; /* PortRcvSwitchRelayErrors: packets with no route */
    uint64_t xmit_discards;   /* PortXmitDiscards: the port was not Active, or they expired */
    uint64_t expired_packets; /* those of them that outlived the switch's lifetime */
    uint64_t marked_packets;  /* with FECN */
    uint64_t link_downed;     /* LinkDownedCounter */
    uint64_t pkey_violations; /* P_KeyViolations, which a host's adapter counts */
    uint64_t busy_ps;         /* time spent sending */
    uint64_t credit_wait_ps;  /* time spent idle with a packet that lacked credits, or was paused */

    /* Ethernet's. */
    uint64_t xmit_pauses, rcv_pauses; /* PFC frames: those that pause, renew and resume */
    uint64_t paused_ps;               /* time for which the peer had any priority paused */
    uint64_t overflow_packets;        /* that came in and found no room */
    uint64_t most_held_bytes;         /* in the buffer of any one priority */
    uint64_t watchdog_trips;
};

#endif
