/* Three fake adapters on one switch. Cables take 80 ps a byte unless a test says otherwise. */
#ifndef IBTWIN_TESTS_FABRIC_FIXTURE_H
#define IBTWIN_TESTS_FABRIC_FIXTURE_H

#include "fabric/network.h"
#include "tests/support/check.h"

enum {
    HOSTS = 3,
    PACKET_BYTES = 4122,
    PACKET_PS = PACKET_BYTES * 80,
    DELAY_PS = 10000,
    LATENCY_PS = 100000
};

struct rig {
    struct kernel *kernel;
    struct topology topology;
    struct routing routing;
    struct network *network;
    struct adapter {
        struct rig *rig;
        struct port *port;
        uint32_t unsent[2]; /* for each lane */
        uint32_t sent;
        uint16_t dlid;
    } adapters[HOSTS];
    uint32_t received;
    uint64_t times_ps[100];
    uint16_t senders[100];
    uint32_t psns[100]; /* each adapter numbers its packets from 0 */
};

/* Host 0's cable has the given width and delay. */
void build(struct rig *rig, uint8_t width, uint64_t delay_ps, uint64_t buffer_bytes);

/* A host beyond the last has no route. */
void offer(struct rig *rig, uint32_t from, uint32_t to, uint32_t count);

/* Runs to the end, checks the counts and that the fabric is at rest, and frees the rig. */
void finish(struct rig *rig, uint32_t received, uint32_t dropped);

#endif
