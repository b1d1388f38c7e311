/* Ends that disagree still run, as they would on hardware. This says where they disagree. */
#ifndef IBTWIN_RUNNER_HOST_MISMATCHES_H
#define IBTWIN_RUNNER_HOST_MISMATCHES_H

#include "runner/host/cluster.h"

struct judged_end {
    const char *host;
    struct qp_attributes attributes;
    uint16_t pkey; /* as its table has it */
};

/* A requester and its responder, of one type, whether or not their QPs exist. */
struct judged_direction {
    const char *name;
    struct judged_end from, to;
    bool is_reliable, may_read, is_judged_both_ways;
};

void warn_of_disagreement(struct findings *findings, const struct judged_direction *direction);
/* For ends whose types, each an enum ibtwin_qp_type, differ. */
void warn_of_types(struct findings *findings, const char *name, const char *host, uint32_t type,
                   const char *peer_host, uint32_t peer_type);

bool is_ready_to_be_judged(const struct hca_qp *qp);

/*
 * For the direction in which a connected QP is the requester, if both ends have come far enough to
 * be judged. The Read depths count only if it `may_read`.
 */
void warn_of_mismatches(const struct hca_qp *qp, bool may_read);

/* For two ends that are meant for each other, whatever their attributes say. */
void warn_of_wrong_peer(const struct ibtwin_qp *qp, const struct ibtwin_qp *intended,
                        const struct ibtwin_qp_attr *attr);

#endif
