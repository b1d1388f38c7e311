#include "runner/host/connection.h"

/* What rdma_cm and perftest use. Generated traffic always has a receive, so it never needs them. */
enum {
    USUAL_MIN_RNR_TIMER = 12
};

void cluster_finish_one(struct cluster *cluster)
{
    if (--cluster->unfinished == 0)
        kernel_stop(cluster->kernel);
}

static void connect_end(struct hca_qp *qp, const struct connection_end *own,
                        const struct hca_qp *peer_qp, const struct connection_end *peer)
{
    struct qp_attributes attributes = {
        .dest_qp_num = peer_qp->number,
        .sq_psn = own->sq_psn,
        .rq_psn = own->rq_psn == UNSET ? peer->sq_psn : own->rq_psn,
        .path_mtu = (uint16_t)own->path_mtu,
        .timeout = (uint8_t)own->timeout,
        .retry_cnt = (uint8_t)own->retry_cnt,
        .rnr_retry = QP_RNR_RETRY_FOR_EVER,
        .min_rnr_timer = USUAL_MIN_RNR_TIMER,
        .max_rd_atomic = (uint8_t)own->max_rd_atomic,
        .max_dest_rd_atomic = (uint8_t)own->max_dest_rd_atomic,
    };
    hca_connect_qp(qp, &attributes,
                   (struct hca_address){peer_qp->hca->port->lid, (uint8_t)own->sl});
}

bool connection_open(struct connection *connection, struct cluster *cluster,
                     const struct connection_request *request)
{
    const uint32_t hosts[] = {request->hosts.from, request->hosts.to};
    for (uint32_t i = 0; i < 2; i++) {
        connection->ends[i] = hca_create_qp(&cluster->hcas[hosts[i]], request->owner,
                                            request->owner_context, request->label);
        if (!connection->ends[i])
            return false;
    }
    for (uint32_t i = 0; i < 2; i++)
        connect_end(connection->ends[i], connection_end_at(request->attributes, hosts[i]),
                    connection->ends[!i], connection_end_at(request->attributes, hosts[!i]));
    return true;
}
