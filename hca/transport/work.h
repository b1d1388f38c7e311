/* Work requests and their outcomes. Names and numbers are those of libibverbs. */
#ifndef IBTWIN_HCA_TRANSPORT_WORK_H
#define IBTWIN_HCA_TRANSPORT_WORK_H

#include <stdbool.h>
#include <stdint.h>

enum wr_opcode {
    WR_RDMA_WRITE = 0,
    WR_SEND = 2,
    WR_RDMA_READ = 4,
};

enum wc_status {
    WC_SUCCESS = 0,
    WC_LOC_LEN_ERR = 1,
    WC_WR_FLUSH_ERR = 5,
    WC_BAD_RESP_ERR = 7,
    WC_REM_INV_REQ_ERR = 9,
    WC_REM_ACCESS_ERR = 10,
    WC_REM_OP_ERR = 11,
    WC_RETRY_EXC_ERR = 12,
    WC_RNR_RETRY_EXC_ERR = 13,
};

const char *wc_status_name(enum wc_status status);

/* A range of memory and the key to it. */
struct sge {
    uint64_t address;
    uint32_t bytes;
    uint32_t key;
};

/* The caller owns these, and leaves them alone from the post until they are handed back. */
struct send_request {
    enum wr_opcode opcode;
    struct sge local;
    uint64_t remote_address;
    uint32_t rkey;
    enum wc_status status; /* set when it is handed back */

    /* The core's own. */
    struct send_request *next;
    uint64_t first_seq, end_seq; /* its PSNs, unwrapped; both 0 until it starts */
    uint64_t commit_ticket;
};

struct receive_request {
    struct sge local;
    uint32_t byte_len; /* these two are set when it is handed back */
    enum wc_status status;

    /* The core's own. */
    struct receive_request *next;
    uint64_t commit_ticket;
};

#endif
