/* A host's adapter: it runs the transport core's QPs on a port, a clock and a DMA stage. */
#ifndef IBTWIN_HCA_HCA_H
#define IBTWIN_HCA_HCA_H

#include "hca/dma.h"
#include "hca/profiles/profile.h"
#include "hca/transmit.h"
#include "model/port.h"

/* What all the adapters of one world share. */
struct hca_commons {
    struct kernel *kernel;
    struct pool *packets;
    struct pool transfers;
};

struct hca {
    struct kernel *kernel;
    struct pool *packets;
    const struct hca_profile *profile;
    struct port *port;
    struct qp_device device;
    struct transmitter transmitter;
    struct dma_channel fetches, placements;
    struct hca_qp **qps; /* by number, less that of the first */
    uint32_t qp_count, qp_capacity;
    uint64_t resent_packets;
};

/* The software behind a QP. Only `send_completed` may post. */
struct qp_owner {
    void (*send_completed)(struct hca_qp *qp, struct send_request *request);
    struct receive_request *(*take_receive)(struct hca_qp *qp);
    void (*receive_completed)(struct hca_qp *qp, struct receive_request *request);
    /* Payload has reached this host's memory. On the wire it took `wire_ps` to arrive. */
    void (*delivered)(struct hca_qp *qp, uint32_t bytes, uint64_t wire_ps);
};

/* Where a QP's packets go. */
struct hca_address {
    uint16_t dlid;
    uint8_t sl;
};

struct hca_qp {
    struct qp core;
    struct hca *hca;
    const struct qp_owner *owner;
    void *owner_context;
    uint32_t number;
    uint32_t connection; /* the owner's label, which its packets carry */
    struct hca_address address;
    uint8_t lane;
    bool settling;
    struct alarm timer;
    struct qp_turns turns;
};

/* False when memory is out. hca_free() is safe on a zeroed adapter. */
bool hca_init(struct hca *hca, struct hca_commons *commons, const struct hca_profile *profile,
              struct port *port);
void hca_free(struct hca *hca);

/* A QP with a number, to be connected before any other use. NULL when memory is out. */
struct hca_qp *hca_create_qp(struct hca *hca, const struct qp_owner *owner, void *owner_context,
                             uint32_t connection);
void hca_connect_qp(struct hca_qp *qp, const struct qp_attributes *attributes,
                    struct hca_address address);

void hca_post_send(struct hca_qp *qp, struct send_request *request);

/* After any call to the core: hands out its completions, sets its timer and queues its packets. */
void hca_settle(struct hca_qp *qp);

#endif
