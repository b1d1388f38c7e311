/*
 * The values that verbs take and give. Each is its libibverbs namesake with ibtwin_ for ibv_, and
 * constants have the same numbers. Addresses are in the simulated host's memory.
 */
#ifndef IBTWIN_VERBS_TYPES_H
#define IBTWIN_VERBS_TYPES_H

#include "ibtwin/status.h"

struct ibtwin_pd;
struct ibtwin_cq;
struct ibtwin_comp_channel;
struct ibtwin_qp;
struct ibtwin_srq;
struct ibtwin_ah;

struct ibtwin_device_attr {
    char board_id[64];                            /* the name of its profile */
    uint64_t node_guid;                           /* in host byte order */
    uint32_t max_qp, max_qp_wr, max_sge, max_cqe; /* an SRQ has a QP's limits */
    uint32_t max_qp_rd_atom, max_qp_init_rd_atom;
    uint16_t max_pkeys;
};

enum ibtwin_port_state {
    IBTWIN_PORT_DOWN = 1,
    IBTWIN_PORT_INIT,
    IBTWIN_PORT_ARMED,
    IBTWIN_PORT_ACTIVE,
};

enum ibtwin_link_layer {
    IBTWIN_LINK_LAYER_INFINIBAND = 1,
    IBTWIN_LINK_LAYER_ETHERNET,
};

struct ibtwin_port_attr {
    enum ibtwin_port_state state;
    enum ibtwin_link_layer link_layer;
    uint32_t active_mtu; /* in bytes, unlike libibverbs */
    uint32_t max_msg_sz;
    uint32_t port_cap_flags;
    uint32_t bad_pkey_cntr;
    uint16_t pkey_tbl_len;
    uint16_t lid, sm_lid;  /* 0 on RoCE, and until a manager has set them */
    uint16_t active_speed; /* this and the width are libibverbs' codes */
    uint8_t active_width;
    uint8_t phys_state;
    uint8_t lmc;
};

enum ibtwin_access_flags {
    IBTWIN_ACCESS_LOCAL_WRITE = 1 << 0,
    IBTWIN_ACCESS_REMOTE_WRITE = 1 << 1,
    IBTWIN_ACCESS_REMOTE_READ = 1 << 2,
    IBTWIN_ACCESS_REMOTE_ATOMIC = 1 << 3,
    IBTWIN_ACCESS_MW_BIND = 1 << 4,
    IBTWIN_ACCESS_ZERO_BASED = 1 << 5, /* for a window of type 2: peers give offsets into it */
    IBTWIN_ACCESS_RELAXED_ORDERING = 1 << 20,
};

struct ibtwin_mr {
    uint64_t addr, length;
    uint32_t lkey, rkey;
};

enum ibtwin_mw_type {
    IBTWIN_MW_TYPE_1 = 1,
    IBTWIN_MW_TYPE_2 = 2,
};

struct ibtwin_mw {
    enum ibtwin_mw_type type;
    uint32_t rkey; /* that of the latest bind posted, which works once the bind has been executed */
};

struct ibtwin_mw_bind_info {
    const struct ibtwin_mr *mr; /* may be NULL at length 0 */
    uint64_t addr, length;
    uint32_t mw_access_flags;
};

struct ibtwin_sge {
    uint64_t addr;
    uint32_t length;
    uint32_t lkey;
};

/* The most entries in one scatter-gather list. */
#define IBTWIN_MAX_SGE 32
/* The length that tools and libibverbs see. Only the first entry holds a GID. */
#define IBTWIN_GID_TABLE_LENGTH 8

enum ibtwin_wr_opcode {
    IBTWIN_WR_RDMA_WRITE,
    IBTWIN_WR_RDMA_WRITE_WITH_IMM,
    IBTWIN_WR_SEND,
    IBTWIN_WR_SEND_WITH_IMM,
    IBTWIN_WR_RDMA_READ,
    IBTWIN_WR_ATOMIC_CMP_AND_SWP,
    IBTWIN_WR_ATOMIC_FETCH_AND_ADD,
    IBTWIN_WR_LOCAL_INV,
    IBTWIN_WR_BIND_MW, /* for a window of type 2; type 1 has ibtwin_bind_mw() */
    IBTWIN_WR_SEND_WITH_INV,
};

enum ibtwin_send_flags {
    IBTWIN_SEND_FENCE = 1 << 0,
    IBTWIN_SEND_SIGNALED = 1 << 1,
    IBTWIN_SEND_SOLICITED = 1 << 2,
    IBTWIN_SEND_INLINE = 1 << 3,
};

/* A post copies the request and its list. Members that the opcode does not use are not read. */
struct ibtwin_send_wr {
    uint64_t wr_id;
    const struct ibtwin_send_wr *next;
    const struct ibtwin_sge *sg_list;
    uint32_t num_sge;
    enum ibtwin_wr_opcode opcode;
    uint32_t send_flags;
    uint32_t imm_data; /* in host byte order, unlike libibverbs */
    uint32_t invalidate_rkey;
    /* Read, Write and atomics. */
    uint32_t rkey;
    uint64_t remote_addr;
    uint64_t compare_add, swap;
    /* RD too, where a request with no `ah` goes to the QP's own peer, with the QP's own Q_Key. */
    struct {
        const struct ibtwin_ah *ah;
        uint32_t remote_qpn, remote_qkey;
    } ud;
    struct {
        struct ibtwin_mw *mw;
        uint32_t rkey; /* its low 8 bits become those of the window's key */
        struct ibtwin_mw_bind_info bind_info;
    } bind_mw;
    uint32_t ee_context; /* RD: which of the end-to-end contexts to the peer's port; 24 bits */
};

struct ibtwin_recv_wr {
    uint64_t wr_id;
    const struct ibtwin_recv_wr *next;
    const struct ibtwin_sge *sg_list;
    uint32_t num_sge;
};

struct ibtwin_mw_bind {
    uint64_t wr_id;
    uint32_t send_flags;
    struct ibtwin_mw_bind_info bind_info;
};

enum ibtwin_wc_status {
    IBTWIN_WC_SUCCESS = 0,
    IBTWIN_WC_LOC_LEN_ERR = 1,
    IBTWIN_WC_LOC_QP_OP_ERR = 2,
    IBTWIN_WC_LOC_PROT_ERR = 4,
    IBTWIN_WC_WR_FLUSH_ERR = 5,
    IBTWIN_WC_MW_BIND_ERR = 6,
    IBTWIN_WC_BAD_RESP_ERR = 7,
    IBTWIN_WC_LOC_ACCESS_ERR = 8,
    IBTWIN_WC_REM_INV_REQ_ERR = 9,
    IBTWIN_WC_REM_ACCESS_ERR = 10,
    IBTWIN_WC_REM_OP_ERR = 11,
    IBTWIN_WC_RETRY_EXC_ERR = 12,
    IBTWIN_WC_RNR_RETRY_EXC_ERR = 13,
    IBTWIN_WC_REM_INV_RD_REQ_ERR = 15,
    IBTWIN_WC_REM_ABORT_ERR = 16,
};

enum ibtwin_wc_opcode {
    IBTWIN_WC_SEND,
    IBTWIN_WC_RDMA_WRITE,
    IBTWIN_WC_RDMA_READ,
    IBTWIN_WC_COMP_SWAP,
    IBTWIN_WC_FETCH_ADD,
    IBTWIN_WC_BIND_MW,
    IBTWIN_WC_LOCAL_INV,
    IBTWIN_WC_RECV = 1 << 7,
    IBTWIN_WC_RECV_RDMA_WITH_IMM,
    /* As on hardware, a failed completion does not say what its request was (Q7). */
    IBTWIN_WC_OPCODE_UNDEFINED = 255,
};

enum ibtwin_wc_flags {
    IBTWIN_WC_GRH =
        1 << 0, /* the first 40 bytes of the UD receive hold one, or end in RoCE's IPv4 header */
    IBTWIN_WC_WITH_IMM = 1 << 1,
    IBTWIN_WC_WITH_INV = 1 << 3,
};

/* With any status but success, only wr_id, status and qp_num mean anything. */
struct ibtwin_wc {
    uint64_t wr_id;
    enum ibtwin_wc_status status;
    enum ibtwin_wc_opcode opcode;
    uint32_t byte_len;
    uint32_t imm_data;
    uint32_t invalidated_rkey;
    uint32_t qp_num;
    uint32_t src_qp; /* UD and RD */
    uint32_t wc_flags;
    uint16_t slid;
    uint8_t sl;
    uint8_t dlid_path_bits; /* which of the port's LIDs a receive's message was sent to */
};

enum ibtwin_qp_type {
    IBTWIN_QPT_RC = 2,
    IBTWIN_QPT_UC,
    IBTWIN_QPT_UD,
    IBTWIN_QPT_RD, /* libibverbs has none */
};

enum ibtwin_qp_state {
    IBTWIN_QPS_RESET,
    IBTWIN_QPS_INIT,
    IBTWIN_QPS_RTR,
    IBTWIN_QPS_RTS,
    IBTWIN_QPS_SQD,
    IBTWIN_QPS_SQE,
    IBTWIN_QPS_ERR,
};

/* Limits, granted exactly as asked. They cost no memory until they are used. */
struct ibtwin_qp_cap {
    uint32_t max_send_wr, max_recv_wr;
    uint32_t max_send_sge, max_recv_sge;
    uint32_t max_inline_data;
};

struct ibtwin_qp_init_attr {
    struct ibtwin_cq *send_cq, *recv_cq;
    struct ibtwin_srq *srq; /* or NULL */
    struct ibtwin_qp_cap cap;
    enum ibtwin_qp_type qp_type;
    bool sq_sig_all;
    /* These have no namesakes. */
    bool no_end_to_end_credits;
    bool out_of_order_placement; /* RC: Writes may land in any order, and packets take any path */
    const char *name; /* the connection that results list it under; NULL for "qp" and its number */
    bool selective_repeat; /* RC: a vendor extension, which takes effect if the peer has it too */
};

/* In the order of the wire: the subnet's prefix and a port's GUID, or on RoCE ::ffff:a.b.c.d. */
union ibtwin_gid {
    uint8_t raw[16];
};

struct ibtwin_global_route {
    union ibtwin_gid dgid;
    uint32_t flow_label;
    uint8_t sgid_index; /* a port has one GID, so 0 */
    uint8_t hop_limit;
    uint8_t traffic_class;
};

/* The destination QP of a datagram to a group. */
#define IBTWIN_MULTICAST_QPN UINT32_C(0xFFFFFF)

struct ibtwin_ah_attr {
    uint16_t dlid;
    uint8_t sl;
    uint8_t is_global; /* packets carry a GRH, as those to a group and all on RoCE must */
    struct ibtwin_global_route grh;
    uint8_t src_path_bits; /* which of the port's LIDs sends; bits above its LMC do not count */
    uint16_t inter_packet_delay; /* N gives 1 / (N + 1) of the port's rate, as a static rate does */
};

enum ibtwin_qp_attr_mask {
    IBTWIN_QP_STATE = 1 << 0,
    IBTWIN_QP_CUR_STATE = 1 << 1,
    IBTWIN_QP_EN_SQD_ASYNC_NOTIFY = 1 << 2,
    IBTWIN_QP_ACCESS_FLAGS = 1 << 3,
    IBTWIN_QP_PKEY_INDEX = 1 << 4,
    IBTWIN_QP_PORT = 1 << 5,
    IBTWIN_QP_QKEY = 1 << 6,
    IBTWIN_QP_AV = 1 << 7,
    IBTWIN_QP_PATH_MTU = 1 << 8,
    IBTWIN_QP_TIMEOUT = 1 << 9,
    IBTWIN_QP_RETRY_CNT = 1 << 10,
    IBTWIN_QP_RNR_RETRY = 1 << 11,
    IBTWIN_QP_RQ_PSN = 1 << 12,
    IBTWIN_QP_MAX_QP_RD_ATOMIC = 1 << 13,
    IBTWIN_QP_MIN_RNR_TIMER = 1 << 15,
    IBTWIN_QP_SQ_PSN = 1 << 16,
    IBTWIN_QP_MAX_DEST_RD_ATOMIC = 1 << 17,
    IBTWIN_QP_DEST_QPN = 1 << 20,
};

struct ibtwin_qp_attr {
    enum ibtwin_qp_state qp_state, cur_qp_state;
    uint32_t path_mtu; /* in bytes, unlike libibverbs */
    uint32_t qkey;
    uint32_t rq_psn, sq_psn;
    uint32_t dest_qp_num;
    uint32_t qp_access_flags;
    struct ibtwin_ah_attr ah_attr;
    uint16_t pkey_index; /* 0: the default partition is the only one */
    uint8_t port_num;    /* 1 */
    bool en_sqd_async_notify;
    bool sq_draining; /* only given by a query */
    uint8_t max_rd_atomic, max_dest_rd_atomic;
    uint8_t min_rnr_timer;
    uint8_t timeout, retry_cnt, rnr_retry;
};

struct ibtwin_srq_attr {
    uint32_t max_wr, max_sge;
    uint32_t srq_limit; /* 0, or the level below which one SRQ_LIMIT_REACHED is raised */
};

enum ibtwin_event_type {
    IBTWIN_EVENT_CQ_ERR = 0,
    IBTWIN_EVENT_QP_FATAL = 1,
    IBTWIN_EVENT_QP_REQ_ERR = 2,
    IBTWIN_EVENT_QP_ACCESS_ERR = 3,
    IBTWIN_EVENT_COMM_EST = 4,
    IBTWIN_EVENT_SQ_DRAINED = 5,
    IBTWIN_EVENT_PORT_ACTIVE = 9,
    IBTWIN_EVENT_PORT_ERR = 10,
    IBTWIN_EVENT_LID_CHANGE = 11,
    IBTWIN_EVENT_SRQ_LIMIT_REACHED = 15,
    IBTWIN_EVENT_QP_LAST_WQE_REACHED = 16,
};

struct ibtwin_async_event {
    enum ibtwin_event_type event_type;
    /* Whichever it is about; the others are NULL. */
    struct ibtwin_qp *qp;
    struct ibtwin_cq *cq;
    struct ibtwin_srq *srq;
};

#ifdef __cplusplus
extern "C" {
#endif

/* Names without their prefixes, such as "REM_ACCESS_ERR". NULL for a number that has none. */
const char *ibtwin_wc_status_str(uint32_t status);
const char *ibtwin_wc_opcode_str(uint32_t opcode);
const char *ibtwin_event_type_str(uint32_t event_type);
const char *ibtwin_qp_state_str(uint32_t state);

#ifdef __cplusplus
}
#endif

#endif
