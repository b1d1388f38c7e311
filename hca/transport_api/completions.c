/* What a QP of ibtwin/transport.h hands back. */
#include <stdlib.h>

#include "hca/transport_api/device.h"
#include "hca/wc_opcode.h"

static bool poll_sends(struct ibtwin_transport_qp *qp, struct ibtwin_wc *wc)
{
    struct user_send *send = NULL;
    while ((send = (struct user_send *)qp_take_send_completion(&qp->core)) != NULL &&
           !send->is_signaled && send->core.status == WC_SUCCESS)
        free(send);
    if (!send)
        return false;
    *wc = (struct ibtwin_wc){.wr_id = send->wr_id,
                             .status = (enum ibtwin_wc_status)send->core.status,
                             .opcode = wc_opcode_of(send->core.opcode),
                             .byte_len = send->core.bytes,
                             .qp_num = qp->core.number};
    free(send);
    return true;
}

static bool poll_receives(struct ibtwin_transport_qp *qp, struct ibtwin_wc *wc)
{
    struct user_receive *receive = (struct user_receive *)qp_take_receive_completion(&qp->core);
    if (!receive && qp->core.state == QP_ERR)
        receive = user_pop_receive(qp);
    if (!receive)
        return false;
    uint32_t traits = receive->core.last_traits;
    *wc = receive->wc;
    wc->status = (enum ibtwin_wc_status)receive->core.status;
    wc->opcode = traits & WIRE_IS_WRITE ? IBTWIN_WC_RECV_RDMA_WITH_IMM : IBTWIN_WC_RECV;
    wc->byte_len = receive->core.byte_len;
    if (traits & WIRE_HAS_IMMEDIATE) {
        wc->wc_flags |= IBTWIN_WC_WITH_IMM;
        wc->imm_data = receive->core.immediate;
    } else if (traits & WIRE_HAS_IETH) {
        wc->wc_flags |= IBTWIN_WC_WITH_INV;
        wc->invalidated_rkey = receive->core.immediate;
    }
    free(receive);
    return true;
}

bool ibtwin_transport_poll(struct ibtwin_transport_qp *qp, struct ibtwin_wc *wc)
{
    if (!poll_sends(qp, wc) && !poll_receives(qp, wc))
        return false;
    if (wc->status != IBTWIN_WC_SUCCESS)
        wc->opcode = IBTWIN_WC_OPCODE_UNDEFINED; /* Q7 */
    return true;
}

bool ibtwin_transport_get_event(struct ibtwin_transport_qp *qp, enum ibtwin_event_type *event)
{
    enum qp_event taken = qp_take_event(&qp->core);
    if (taken != QP_EVENT_NONE)
        *event = (enum ibtwin_event_type)taken;
    return taken != QP_EVENT_NONE;
}

const char *ibtwin_transport_wc_status_name(enum ibtwin_wc_status status)
{
    return wc_status_name(status);
}
