/* A pair of QPs on two hosts, connected to each other. */
#ifndef IBTWIN_RUNNER_HOST_CONNECTION_H
#define IBTWIN_RUNNER_HOST_CONNECTION_H

#include "hca/hca.h"
#include "runner/scenario/description.h"

/* What software on the hosts can see of the world. */
struct cluster {
    const struct scenario *scenario;
    const struct routing *routing;
    struct kernel *kernel;
    struct hca *hcas; /* by host */
    struct findings *findings;
    uint32_t unfinished; /* the run ends when this falls to 0 */
    bool has_failure;
};

void cluster_finish_one(struct cluster *cluster);

static inline uint32_t cluster_host_of(const struct cluster *cluster, const struct hca_qp *qp)
{
    return (uint32_t)(qp->hca - cluster->hcas);
}

struct connection {
    struct hca_qp *ends[2];
};

struct connection_request {
    struct host_pair hosts;
    const struct connection_attributes *attributes;
    const struct qp_owner *owner;
    void *owner_context;
    uint32_t label;
};

/* False when memory is out. */
bool connection_open(struct connection *connection, struct cluster *cluster,
                     const struct connection_request *request);

#endif
