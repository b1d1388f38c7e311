/* The names of the public API's constants. */
#include "hca/verbs/objects.h"
#include "ibtwin/verbs.h"

#define NAME(prefix, name) [IBTWIN_##prefix##name] = #name
#define NAME_OF(names, number) ((number) < COUNT_OF(names) ? (names)[number] : NULL)

const char *ibtwin_status_name(enum ibtwin_status status)
{
    static const char *const names[] = {
        [IBTWIN_OK] = "OK",
        [IBTWIN_EINVAL] = "EINVAL",
        [IBTWIN_ENOMEM] = "ENOMEM",
        [IBTWIN_EBUSY] = "EBUSY",
        [IBTWIN_EFAULT] = "EFAULT",
        [IBTWIN_ENOENT] = "ENOENT",
        [IBTWIN_ETIMEDOUT] = "ETIMEDOUT",
        [IBTWIN_ECANCELED] = "ECANCELED",
        [IBTWIN_EMACHINE] = "EMACHINE",
    };
    return NAME_OF(names, (size_t)status);
}

const char *ibtwin_wc_status_str(uint32_t status)
{
    return wc_status_name(status);
}

const char *ibtwin_wc_opcode_str(uint32_t opcode)
{
    static const char *const names[] = {
        NAME(WC_, SEND),      NAME(WC_, RDMA_WRITE), NAME(WC_, RDMA_READ),
        NAME(WC_, COMP_SWAP), NAME(WC_, FETCH_ADD),  NAME(WC_, BIND_MW),
        NAME(WC_, LOCAL_INV), NAME(WC_, RECV),       NAME(WC_, RECV_RDMA_WITH_IMM),
    };
    return NAME_OF(names, opcode);
}

const char *ibtwin_event_type_str(uint32_t event_type)
{
    static const char *const names[] = {
        NAME(EVENT_, CQ_ERR),
        NAME(EVENT_, QP_FATAL),
        NAME(EVENT_, QP_REQ_ERR),
        NAME(EVENT_, QP_ACCESS_ERR),
        NAME(EVENT_, COMM_EST),
        NAME(EVENT_, SQ_DRAINED),
        NAME(EVENT_, PORT_ACTIVE),
        NAME(EVENT_, PORT_ERR),
        NAME(EVENT_, LID_CHANGE),
        NAME(EVENT_, SRQ_LIMIT_REACHED),
        NAME(EVENT_, QP_LAST_WQE_REACHED),
    };
    return NAME_OF(names, event_type);
}

const char *ibtwin_qp_state_str(uint32_t state)
{
    static const char *const names[] = {
        NAME(QPS_, RESET), NAME(QPS_, INIT), NAME(QPS_, RTR), NAME(QPS_, RTS),
        NAME(QPS_, SQD),   NAME(QPS_, SQE),  NAME(QPS_, ERR),
    };
    return NAME_OF(names, state);
}

uint32_t ibtwin_qp_num(const struct ibtwin_qp *qp)
{
    return qp ? qp->hca_qp->core.number : 0;
}
