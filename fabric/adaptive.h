/* Adaptive routing: each packet takes the least busy of the ports that are as good as its own. */
#ifndef IBTWIN_FABRIC_ADAPTIVE_H
#define IBTWIN_FABRIC_ADAPTIVE_H

#include "fabric/switch.h"

/* The ports whose neighbours' tables lead to the DLID in one hop less. It always has the table's
 * own. */
struct port_group {
    struct port_group *next;
    uint32_t count;
    uint8_t ports[MAX_SWITCH_PORTS];
};

/* Worked out on first use, and again after a change. NULL if there is no route, or no memory. */
const struct port_group *adaptive_group(struct ib_switch *device, uint16_t dlid);

uint32_t adaptive_exit(struct ib_switch *device, const struct packet *packet, uint32_t table_exit);

/* Whether it has had more than one port to choose from, for any destination so far. */
bool adaptive_had_choice(const struct ib_switch *device);

#endif
