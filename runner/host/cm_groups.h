/* The multicast groups that rdma_cm's addresses stand for. */
#ifndef IBTWIN_RUNNER_HOST_CM_GROUPS_H
#define IBTWIN_RUNNER_HOST_CM_GROUPS_H

#include "runner/host/cm_ids.h"

/*
 * Posts MULTICAST_JOIN with the group's addresses, or MULTICAST_ERROR. `address` is an MGID, or an
 * IPv4 address as ::ffff:a.b.c.d; with 0.0.0.0, InfiniBand makes a new group. The event's private
 * data is the address again. A QP is a member only once it is attached.
 */
int32_t cm_id_join(struct ibtwin_cm_id *id, const union ibtwin_gid *address);

#endif
