/*
 * What an adapter needs only beyond plain traffic: partitions, GRHs, multicast and QP1. Its state
 * is made on first use, so that other adapters pay one test for each packet.
 */
#ifndef IBTWIN_HCA_SERVICES_H
#define IBTWIN_HCA_SERVICES_H

#include "hca/hca.h"
#include "model/wire/ip_address.h"

struct qp_path {
    uint16_t pkey_index;
    const struct wire_grh *grh; /* NULL for none */
};

struct multicast_attachment {
    struct multicast_attachment *next;
    struct hca_qp *qp;
    uint8_t mgid[WIRE_GID_BYTES];
    uint16_t mlid;
    bool takes_loopback; /* what its own adapter sends */
};

struct hca_services {
    struct pkey_table pkeys;
    struct qp_path *paths; /* by QP number; those beyond the end are zero */
    uint32_t path_count;
    struct multicast_attachment *attachments;
    struct packet_queue looping; /* copies of the multicast that is leaving the port */
    struct general_agent *agent; /* of QP1, or NULL */
    uint64_t pkey_violations;
};

/* What software sees: RoCE has no LIDs. */
static inline uint16_t hca_visible_lid(const struct hca *hca, uint16_t lid)
{
    return hca->port->is_ethernet ? 0 : lid;
}

/* The low half of the port's one GID: its GUID (S1), or its IP address (W9). */
static inline uint64_t hca_gid_id(const struct hca *hca)
{
    return hca->port->is_ethernet ? IP_GID_MARK | ip_of_key(hca->port->lid) : hca->guid;
}

static inline void hca_make_gid(const struct hca *hca, uint8_t gid[WIRE_GID_BYTES])
{
    wire_make_gid(gid, wire_fabric_prefix(hca->port->is_ethernet), hca_gid_id(hca));
}

static inline bool hca_has_gid(const struct hca *hca, const uint8_t gid[WIRE_GID_BYTES])
{
    return wire_gid_id(gid) == hca_gid_id(hca) &&
           wire_gid_prefix(gid) == wire_fabric_prefix(hca->port->is_ethernet);
}

/* These three give NULL or false when memory is out. */
struct hca_services *hca_services(struct hca *hca);
/* A lasting copy, with this port's GID as its source. */
const struct wire_grh *hca_keep_grh(struct hca *hca, struct wire_grh grh);
bool hca_set_path(struct hca_qp *qp, struct qp_path path);

struct qp_path hca_path(const struct hca_qp *qp);
struct pkey_table hca_pkeys(const struct hca *hca);
uint16_t hca_pkey_of(const struct hca_qp *qp);

/* What the fabric knows a group by. RoCE passes over the LID that software gives. */
static inline uint16_t hca_group_lid(const struct hca *hca, const uint8_t *mgid, uint16_t mlid)
{
    return hca->port->is_ethernet ? ip_key_of_gid(mgid) : mlid;
}

/* Attaching twice is attaching once. False when memory is out. */
bool hca_attach(struct hca_qp *qp, const uint8_t mgid[WIRE_GID_BYTES], uint16_t mlid,
                bool takes_loopback);
/* False if it was not attached. */
bool hca_detach(struct hca_qp *qp, const uint8_t mgid[WIRE_GID_BYTES], uint16_t mlid);
bool hca_is_attached(const struct hca_qp *qp);
bool hca_listens_to(const struct hca *hca, uint16_t mlid);

/* For the transmitter: gives a packet its P_Key and any GRH, and adds that to its length. */
void services_label(const struct hca_qp *qp, const struct send_request *request,
                    struct packet *packet);
/*
 * No switch sends multicast back, so the adapter serves its own members: it takes a copy as the
 * packet starts to leave, and delivers that once it has left.
 */
void services_start_loopback(struct hca *hca, const struct packet *packet);
void services_finish_loopback(struct hca *hca);
/* Whether a packet goes on to the QP that it names. If not, it has been dealt with or dropped. */
bool services_admit(struct hca *hca, const struct packet *packet);
/* For a packet to QP1, which is never admitted. */
void services_receive_general(struct hca *hca, const struct wire_packet *wire);

#endif
