/* Ends that disagree still run, as they would on hardware. This says where they disagree. */
#ifndef IBTWIN_RUNNER_HOST_MISMATCHES_H
#define IBTWIN_RUNNER_HOST_MISMATCHES_H

#include "runner/host/cluster.h"

/*
 * For the direction in which a connected QP is the requester, if both ends have come far enough to
 * be judged. The Read depths count only if it `may_read`.
 */
void warn_of_mismatches(const struct hca_qp *qp, bool may_read);

/* For two ends that are meant for each other, whatever their attributes say. */
void warn_of_wrong_peer(const struct ibtwin_qp *qp, const struct ibtwin_qp *intended,
                        const struct ibtwin_qp_attr *attr);

#endif
