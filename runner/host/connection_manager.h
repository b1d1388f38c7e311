/* Sets up the scenario's own connections, whose two ends are known beforehand, by cm_protocol.h. */
#ifndef IBTWIN_RUNNER_HOST_CONNECTION_MANAGER_H
#define IBTWIN_RUNNER_HOST_CONNECTION_MANAGER_H

#include "runner/host/worker.h"

/*
 * For a connection whose QPs are in INIT. The run, and the programs of each end's host, wait for
 * that end to be up or to have failed. False when memory is out.
 */
bool cm_add(struct cluster *cluster, uint32_t connection);
/* The same for one end of a traffic entry's connection: the requester, and then the responder. */
bool cm_add_for_traffic(struct traffic *traffic, struct hca_qp *qp);
/* Starts all that have been added. */
void cm_start(struct cluster *cluster);
/* Starts one whose two ends have just been added, in mid-run. These threads create its QPs. */
void cm_start_latest(struct cluster *cluster, struct worker *active, struct worker *passive);

/* The QP has had a packet in RTR, which is as good as an RTU. */
void cm_notify(const struct hca_qp *qp);

#endif
