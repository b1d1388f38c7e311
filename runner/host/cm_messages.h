/* What the connection manager's datagrams say, and how they are written and read (S8, S9). */
#ifndef IBTWIN_RUNNER_HOST_CM_MESSAGES_H
#define IBTWIN_RUNNER_HOST_CM_MESSAGES_H

#include "hca/hca.h"
#include "ibtwin/verbs_types.h"
#include "model/wire/general_mads.h"

/* As one end sees it. On RoCE the LIDs are the ports' keys. */
struct cm_path {
    uint64_t remote_gid_id;
    uint32_t mtu_bytes;
    uint16_t local_lid, remote_lid;
    uint16_t pkey;
    uint8_t path_bits; /* data goes to the remote LID plus these */
    uint8_t sl, traffic_class, hop_limit, ack_timeout;
    bool is_global;
};

/* What an end tells the other about its QP. */
struct cm_terms {
    enum ibtwin_qp_type type;
    uint32_t qp_num;
    uint32_t psn; /* that it expects to receive */
    uint32_t qkey;
    uint8_t responder_resources, initiator_depth;
    uint8_t retry_cnt, rnr_retry; /* for the other to use */
    bool has_credits, has_srq;
};

/* The active end chooses it for both. */
struct cm_patience {
    uint8_t timeout; /* for cm_timeout_ps() */
    uint8_t max_retries;
};

struct cm_data {
    const uint8_t *bytes;
    uint32_t count; /* at most the message's cm_private_bytes(); all of those when it is read */
};
#define CM_NO_DATA ((struct cm_data){0})

/* A REQ, or for UD a SIDR_REQ, which has little of this. */
struct cm_request {
    uint64_t service_id;
    struct cm_path path;
    struct cm_terms terms;
    struct cm_patience patience;
    struct cm_data data;
};

static inline uint64_t cm_timeout_ps(uint32_t exponent)
{
    return UINT64_C(4096000) << exponent;
}

/* Starts a message. */
void cm_write_head(uint8_t mad[MAD_BYTES], enum general_attribute attribute, uint64_t transaction,
                   uint32_t local_id, uint32_t remote_id, struct cm_data data);
struct cm_data cm_read_data(const uint8_t mad[MAD_BYTES]);

/* Each of these goes by the attribute in the head. Whoever reads a path sees it from its side. */
void cm_write_request(uint8_t mad[MAD_BYTES], const struct hca *hca,
                      const struct cm_request *request);
struct cm_request cm_read_request(const uint8_t mad[MAD_BYTES], const struct hca *hca,
                                  struct hca_address from);
void cm_write_reply(uint8_t mad[MAD_BYTES], const struct hca *hca, const struct cm_terms *terms);
struct cm_terms cm_read_reply(const uint8_t mad[MAD_BYTES]);

#endif
