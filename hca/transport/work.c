#include "hca/transport/work.h"

#include <stddef.h>

#include "model/wire/opcode.h"

#define SEGMENTS(kind, ending)                                                                     \
    {                                                                                              \
        WIRE_##kind##_FIRST, WIRE_##kind##_MIDDLE, WIRE_##kind##_LAST##ending,                     \
            WIRE_##kind##_ONLY##ending                                                             \
    }
#define SEND_TRAITS (WR_CARRIES_PAYLOAD | WR_USES_RECEIVE)
#define WRITE_TRAITS (WR_CARRIES_PAYLOAD | WR_IS_WRITE)
#define ATOMIC_TRAITS (WR_IS_ANSWERED | WR_IS_ATOMIC)

const struct wr_opcode_info wr_opcodes[WR_OPCODE_COUNT] = {
    [WR_RDMA_WRITE] = {"Write", WRITE_TRAITS, SEGMENTS(RDMA_WRITE, )},
    [WR_RDMA_WRITE_WITH_IMM] = {"Write with immediate", WRITE_TRAITS | WR_USES_RECEIVE,
                                SEGMENTS(RDMA_WRITE, _WITH_IMMEDIATE)},
    [WR_SEND] = {"Send", SEND_TRAITS, SEGMENTS(SEND, )},
    [WR_SEND_WITH_IMM] = {"Send with immediate", SEND_TRAITS, SEGMENTS(SEND, _WITH_IMMEDIATE)},
    [WR_SEND_WITH_INV] = {"Send with invalidate", SEND_TRAITS, SEGMENTS(SEND, _WITH_INVALIDATE)},
    [WR_RDMA_READ] = {"Read", WR_IS_ANSWERED, {.only = WIRE_RDMA_READ_REQUEST}},
    [WR_ATOMIC_CMP_AND_SWP] = {"compare-and-swap", ATOMIC_TRAITS, {.only = WIRE_COMPARE_SWAP}},
    [WR_ATOMIC_FETCH_AND_ADD] = {"fetch-and-add", ATOMIC_TRAITS, {.only = WIRE_FETCH_ADD}},
    [WR_LOCAL_INV] = {"local invalidate", WR_IS_LOCAL, {0}},
    [WR_BIND_MW] = {"bind", WR_IS_LOCAL, {0}},
};

#define STATUS(name) [WC_##name] = #name

const char *wc_status_name(uint32_t status)
{
    static const char *const names[] = {
        STATUS(SUCCESS),           STATUS(LOC_LEN_ERR),        STATUS(LOC_QP_OP_ERR),
        STATUS(LOC_PROT_ERR),      STATUS(WR_FLUSH_ERR),       STATUS(MW_BIND_ERR),
        STATUS(BAD_RESP_ERR),      STATUS(LOC_ACCESS_ERR),     STATUS(REM_INV_REQ_ERR),
        STATUS(REM_ACCESS_ERR),    STATUS(REM_OP_ERR),         STATUS(RETRY_EXC_ERR),
        STATUS(RNR_RETRY_EXC_ERR), STATUS(REM_INV_RD_REQ_ERR), STATUS(REM_ABORT_ERR),
    };
    return status < sizeof names / sizeof *names ? names[status] : NULL;
}
