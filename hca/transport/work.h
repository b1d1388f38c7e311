/* Work requests and their outcomes. Names and numbers are those of libibverbs. */
#ifndef IBTWIN_HCA_TRANSPORT_WORK_H
#define IBTWIN_HCA_TRANSPORT_WORK_H

#include <stdbool.h>
#include <stdint.h>

enum wr_opcode {
    WR_RDMA_WRITE,
    WR_RDMA_WRITE_WITH_IMM,
    WR_SEND,
    WR_SEND_WITH_IMM,
    WR_RDMA_READ,
    WR_ATOMIC_CMP_AND_SWP,
    WR_ATOMIC_FETCH_AND_ADD,
    WR_LOCAL_INV,
    WR_BIND_MW,
    WR_SEND_WITH_INV,
    WR_OPCODE_COUNT,
};

enum wr_trait {
    WR_CARRIES_PAYLOAD = 1 << 0,
    WR_USES_RECEIVE = 1 << 1, /* and so a credit (K1) */
    WR_IS_ANSWERED = 1 << 2,  /* by data, and counts against the Read depth (R14) */
    WR_IS_ATOMIC = 1 << 3,
    WR_IS_LOCAL = 1 << 4, /* it sends nothing */
    WR_IS_WRITE = 1 << 5,
};

struct wr_opcode_info {
    const char *name; /* for people */
    uint8_t traits;
    struct segment_operations {
        uint8_t first, middle, last, only;
    } operations;
};

extern const struct wr_opcode_info wr_opcodes[WR_OPCODE_COUNT];

enum wc_status {
    WC_SUCCESS = 0,
    WC_LOC_LEN_ERR = 1,
    WC_LOC_QP_OP_ERR = 2,
    WC_LOC_PROT_ERR = 4,
    WC_WR_FLUSH_ERR = 5,
    WC_MW_BIND_ERR = 6,
    WC_BAD_RESP_ERR = 7,
    WC_LOC_ACCESS_ERR = 8,
    WC_REM_INV_REQ_ERR = 9,
    WC_REM_ACCESS_ERR = 10,
    WC_REM_OP_ERR = 11,
    WC_RETRY_EXC_ERR = 12,
    WC_RNR_RETRY_EXC_ERR = 13,
    WC_REM_INV_RD_REQ_ERR = 15,
    WC_REM_ABORT_ERR = 16,
};

/* NULL for a number that is no status. */
const char *wc_status_name(uint32_t status);

/*
 * The caller owns requests, and leaves them alone from the post until they are handed back. The
 * core knows a local buffer only by its length: keys, scatter lists and inline data are the
 * caller's.
 */
struct send_request {
    enum wr_opcode opcode;
    uint32_t bytes;
    bool fence, solicited;
    uint32_t immediate; /* or the key that a Send invalidates */
    uint64_t remote_address;
    uint32_t rkey;
    uint64_t swap_add, compare;
    uint32_t remote_qp, remote_qkey; /* UD and RD */
    struct ee_context *context;      /* RD */
    enum wc_status status;           /* set when it is handed back */

    /* The core's own. */
    enum wc_status local_error; /* found when its turn came, and reported after those before it */
    struct send_request *next;
    uint64_t first_seq, end_seq; /* its PSNs, unwrapped; both 0 until it starts */
    uint64_t commit_ticket;
    uint32_t receive_number; /* how many requests up to this one use a receive */
};

static inline uint32_t wr_traits(const struct send_request *request)
{
    return wr_opcodes[request->opcode].traits;
}

struct receive_request {
    uint32_t bytes;

    /* Set when it is handed back. */
    enum wc_status status;
    uint32_t byte_len;
    uint32_t last_traits; /* the wire traits of the message's last packet */
    uint32_t immediate;   /* or the key that was invalidated */
    bool solicited;

    /* The core's own. */
    struct receive_request *next;
    uint64_t commit_ticket;
};

#endif
