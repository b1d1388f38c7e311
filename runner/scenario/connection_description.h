/* The hosts and attributes of connections, which programs and traffic share. */
#ifndef IBTWIN_RUNNER_SCENARIO_CONNECTION_DESCRIPTION_H
#define IBTWIN_RUNNER_SCENARIO_CONNECTION_DESCRIPTION_H

#include "ibtwin/verbs_types.h"
#include "model/base.h"
#include "model/wire/packet.h"

/* An optional number that the scenario leaves open. */
#define UNSET UINT32_MAX

/* Hosts as node numbers, with none twice. */
struct host_list {
    uint32_t *hosts;
    uint32_t count;
};

struct host_pair {
    uint32_t from, to;
};

struct given_gid {
    bool is_given;
    union ibtwin_gid gid;
};

struct group_description {
    const char *name;
    uint32_t mlid;
    struct given_gid mgid; /* which is filled in either way */
};

struct group_list {
    const struct group_description **groups;
    uint32_t count;
};

enum retransmission {
    RETRANSMISSION_GO_BACK_N,
    RETRANSMISSION_SELECTIVE,
};

/* The attributes of one end of a connection, under their verbs names. */
struct connection_end {
    uint32_t path_mtu;
    uint32_t sl; /* UNSET for the routing engine's choice */
    uint32_t sq_psn;
    uint32_t rq_psn; /* UNSET for the peer's sq_psn */
    uint32_t timeout, retry_cnt;
    uint32_t max_rd_atomic, max_dest_rd_atomic;
    uint32_t max_send_wr, max_recv_wr;
    uint32_t type; /* an enum ibtwin_qp_type */
    uint32_t rnr_retry, min_rnr_timer;
    uint32_t retransmission; /* an enum retransmission */
    uint32_t ee_context;
    bool end_to_end_credits;
    bool out_of_order_placement;
    uint32_t path_bits;
    uint32_t pkey; /* its partition; the host's table says which kind of member it is */
    bool is_global;

    /* The rest is not for traffic. */
    bool sq_sig_all;
    uint32_t state;             /* an enum ibtwin_qp_state, other than SQE */
    uint32_t dlid, dest_qp_num; /* UNSET for the peer's */
    uint32_t qkey;              /* what a UD or RD end accepts */
    uint32_t access;            /* the remote ones of enum ibtwin_access_flags */
    uint32_t max_inline_data, max_send_sge, max_recv_sge;
    struct given_gid dgid;
    struct group_list groups;
};

static inline bool connection_end_is_reliable(const struct connection_end *end)
{
    return end->type == IBTWIN_QPT_RC || end->type == IBTWIN_QPT_RD;
}

static inline bool connection_end_is_datagram(const struct connection_end *end)
{
    return end->type == IBTWIN_QPT_UD || end->type == IBTWIN_QPT_RD;
}

/* What RD adds to each packet: an RDETH, and in a request a DETH. */
static inline uint32_t connection_end_rd_bytes(const struct connection_end *end, bool is_response)
{
    uint8_t opcode = WIRE_RD | (is_response ? WIRE_ACKNOWLEDGE : WIRE_SEND_ONLY);
    return end->type == IBTWIN_QPT_RD ? wire_datagram_header_bytes(opcode) : 0;
}

static inline bool connection_end_is_selective(const struct connection_end *end)
{
    return end->retransmission == RETRANSMISSION_SELECTIVE;
}

/* A bit for the SL that the end names, if it names one. */
static inline uint32_t connection_end_sl_bit(const struct connection_end *end)
{
    return end->sl == UNSET ? 0 : UINT32_C(1) << end->sl;
}

enum connection_setup {
    SETUP_DIRECT,
    SETUP_CM,
};

struct connection_attributes {
    enum connection_setup setup;
    uint32_t cm_timeout, max_cm_retries;
    struct connection_end usual;
    const struct connection_end **by_host; /* NULL without `at`; else an entry for every host */
};

static inline const struct connection_end *
connection_end_at(const struct connection_attributes *attributes, uint32_t host)
{
    return attributes->by_host ? attributes->by_host[host] : &attributes->usual;
}

#endif
