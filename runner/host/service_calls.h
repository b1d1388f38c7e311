/* Multicast membership, for programs and for the connections that start attached. */
#ifndef IBTWIN_RUNNER_HOST_SERVICE_CALLS_H
#define IBTWIN_RUNNER_HOST_SERVICE_CALLS_H

#include "runner/host/cluster.h"

/* Attaches or detaches the QP, and keeps its host in the group's tree while any QP is attached. */
enum ibtwin_status host_set_attached(struct verbs_call *call, struct ibtwin_qp *qp,
                                     const union ibtwin_gid *gid, uint16_t lid, bool is_attached);

/* Tells the switches whether any QP of the host is in the group. False when memory is out. */
bool host_update_membership(const struct host *host, uint16_t lid);

#endif
