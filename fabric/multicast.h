/* Multicast: one spanning tree, which each group prunes to its members, and copying in switches. */
#ifndef IBTWIN_FABRIC_MULTICAST_H
#define IBTWIN_FABRIC_MULTICAST_H

#include "fabric/network.h"

/* It lives in the kernel's arena, and the switches consult it from now on. NULL without memory. */
struct multicast *multicast_create(struct network *network);

/* Lays the tree afresh over the cables that are up. */
void multicast_rebuild(struct multicast *multicast);

/* False when memory is out. */
bool multicast_set_member(struct multicast *multicast, uint16_t mlid, uint32_t host,
                          bool is_member);

/* For a packet that a switch's table has no exit for. False if it is for no group either. */
bool multicast_forward(struct multicast *multicast, const struct ib_switch *device,
                       struct packet *packet);

#endif
