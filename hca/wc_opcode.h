/* What a request's completion calls it. Inline, since the transport library has none of hca/. */
#ifndef IBTWIN_HCA_WC_OPCODE_H
#define IBTWIN_HCA_WC_OPCODE_H

#include "hca/transport/work.h"
#include "ibtwin/verbs_types.h"

static inline enum ibtwin_wc_opcode wc_opcode_of(enum wr_opcode opcode)
{
    static const enum ibtwin_wc_opcode opcodes[WR_OPCODE_COUNT] = {
        [WR_RDMA_WRITE] = IBTWIN_WC_RDMA_WRITE,
        [WR_RDMA_WRITE_WITH_IMM] = IBTWIN_WC_RDMA_WRITE,
        [WR_SEND] = IBTWIN_WC_SEND,
        [WR_SEND_WITH_IMM] = IBTWIN_WC_SEND,
        [WR_SEND_WITH_INV] = IBTWIN_WC_SEND,
        [WR_RDMA_READ] = IBTWIN_WC_RDMA_READ,
        [WR_ATOMIC_CMP_AND_SWP] = IBTWIN_WC_COMP_SWAP,
        [WR_ATOMIC_FETCH_AND_ADD] = IBTWIN_WC_FETCH_ADD,
        [WR_LOCAL_INV] = IBTWIN_WC_LOCAL_INV,
        [WR_BIND_MW] = IBTWIN_WC_BIND_MW,
    };
    return opcodes[opcode];
}

#endif
