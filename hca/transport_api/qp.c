/* The QPs of ibtwin/transport.h. The core trusts its caller, so this checks what a user gives. */
#include <stdlib.h>

#include "hca/transport_api/device.h"
#include "hca/transport_api/packets.h"

enum {
    MIN_MTU_BYTES = 256,
    MAX_TIMER_CODE = 31,
    MAX_RETRIES = 7,
    ALL_REMOTE_RIGHTS = QP_REMOTE_WRITE | QP_REMOTE_READ | QP_REMOTE_ATOMIC,
    KNOWN_SEND_FLAGS = IBTWIN_SEND_FENCE | IBTWIN_SEND_SIGNALED | IBTWIN_SEND_SOLICITED,
};

enum ibtwin_status ibtwin_transport_create_qp(const struct ibtwin_transport_init_attr *init,
                                              struct ibtwin_transport_qp **qp)
{
    static const enum wire_service services[] = {
        [IBTWIN_QPT_RC] = WIRE_RC, [IBTWIN_QPT_UC] = WIRE_UC, [IBTWIN_QPT_UD] = WIRE_UD};
    *qp = NULL;
    if (init->qp_type < IBTWIN_QPT_RC || init->qp_type > IBTWIN_QPT_UD ||
        init->qp_num >= WIRE_MULTICAST_QP ||
        (init->selective_repeat && init->qp_type != IBTWIN_QPT_RC))
        return IBTWIN_EINVAL;
    *qp = malloc(sizeof **qp);
    if (!*qp)
        return IBTWIN_EMACHINE;
    **qp = (struct ibtwin_transport_qp){.device = user_device(init), .init = *init};
    qp_init(&(*qp)->core, &(*qp)->device, services[init->qp_type], init->qp_num);
    return IBTWIN_OK;
}

static void reset(struct ibtwin_transport_qp *qp)
{
    struct qp_leftovers left = qp_reset(&qp->core);
    for (struct send_request *send = left.sends; send; send = left.sends) {
        left.sends = send->next;
        free(send);
    }
    for (struct receive_request *receive = left.receives; receive; receive = left.receives) {
        left.receives = receive->next;
        free(receive);
    }
    while (qp->first_receive)
        free(user_pop_receive(qp));
}

void ibtwin_transport_destroy_qp(struct ibtwin_transport_qp *qp)
{
    if (qp)
        reset(qp);
    free(qp);
}

/* Q1, but that steps may be skipped on the way up. */
static bool may_move(const struct qp *core, enum ibtwin_qp_state to)
{
    switch (to) {
    case IBTWIN_QPS_INIT:
        return core->state <= QP_INIT;
    case IBTWIN_QPS_RTR:
        return core->state < QP_RTR;
    case IBTWIN_QPS_RTS:
        return core->state != QP_ERR && !(core->state == QP_SQE && core->requester.first);
    case IBTWIN_QPS_SQD:
        return core->state == QP_RTS || (core->state == QP_SQD && !core->requester.is_draining);
    default:
        return false;
    }
}

static bool are_in_range(const struct ibtwin_transport_attr *attr)
{
    return (attr->dest_qp_num | attr->sq_psn | attr->rq_psn) <= PSN_MASK &&
           !(attr->qp_access_flags & ~(uint32_t)ALL_REMOTE_RIGHTS) &&
           attr->path_mtu >= MIN_MTU_BYTES && attr->path_mtu <= WIRE_MAX_MTU_BYTES &&
           !(attr->path_mtu & (attr->path_mtu - 1)) &&
           (attr->timeout | attr->min_rnr_timer) <= MAX_TIMER_CODE &&
           (attr->retry_cnt | attr->rnr_retry) <= MAX_RETRIES;
}

static bool keep_what_is_in_use(const struct qp *core, const struct ibtwin_transport_attr *attr)
{
    const struct qp_attributes *old = &core->attributes;
    return core->state < QP_RTR ||
           (attr->dest_qp_num == old->dest_qp_num && attr->rq_psn == old->rq_psn &&
            attr->path_mtu == old->path_mtu &&
            attr->max_dest_rd_atomic == old->max_dest_rd_atomic &&
            (core->state < QP_RTS || attr->sq_psn == old->sq_psn));
}

enum ibtwin_status ibtwin_transport_modify_qp(struct ibtwin_transport_qp *qp,
                                              enum ibtwin_qp_state state,
                                              const struct ibtwin_transport_attr *attr)
{
    if (state == IBTWIN_QPS_RESET) {
        reset(qp);
        return IBTWIN_OK;
    }
    if (state == IBTWIN_QPS_ERR && qp->core.state != QP_RESET) {
        qp_modify(&qp->core, &qp->core.attributes, QP_ERR);
        return IBTWIN_OK;
    }
    if (!attr || !may_move(&qp->core, state) || !are_in_range(attr) ||
        !keep_what_is_in_use(&qp->core, attr))
        return IBTWIN_EINVAL;
    struct qp_attributes attributes = {.dest_qp_num = attr->dest_qp_num,
                                       .sq_psn = attr->sq_psn,
                                       .rq_psn = attr->rq_psn,
                                       .qkey = attr->qkey,
                                       .path_mtu = (uint16_t)attr->path_mtu,
                                       .access = (uint8_t)attr->qp_access_flags,
                                       .timeout = attr->timeout,
                                       .retry_cnt = attr->retry_cnt,
                                       .rnr_retry = attr->rnr_retry,
                                       .min_rnr_timer = attr->min_rnr_timer,
                                       .max_rd_atomic = attr->max_rd_atomic,
                                       .max_dest_rd_atomic = attr->max_dest_rd_atomic,
                                       .ignores_credits = attr->no_end_to_end_credits,
                                       .is_selective = qp->init.selective_repeat,
                                       .tells_of_drain = attr->en_sqd_async_notify};
    return qp_modify(&qp->core, &attributes, (enum qp_state)state) ? IBTWIN_OK : IBTWIN_EMACHINE;
}

enum ibtwin_qp_state ibtwin_transport_qp_state(const struct ibtwin_transport_qp *qp)
{
    return (enum ibtwin_qp_state)qp->core.state;
}

enum ibtwin_status ibtwin_transport_post_send(struct ibtwin_transport_qp *qp,
                                              const struct ibtwin_transport_send_wr *wr)
{
    if (qp->core.state < QP_RTS || (uint32_t)wr->opcode >= WR_OPCODE_COUNT ||
        wr->opcode == IBTWIN_WR_BIND_MW || wr->send_flags & ~(uint32_t)KNOWN_SEND_FLAGS ||
        (wr->length && !wr->buffer) || wr->remote_qpn > PSN_MASK)
        return IBTWIN_EINVAL;
    struct user_send *send = malloc(sizeof *send);
    if (!send)
        return IBTWIN_EMACHINE;
    bool swaps = wr->opcode == IBTWIN_WR_ATOMIC_CMP_AND_SWP;
    bool invalidates = wr->opcode == IBTWIN_WR_LOCAL_INV || wr->opcode == IBTWIN_WR_SEND_WITH_INV;
    *send = (struct user_send){
        .core = {.opcode = (enum wr_opcode)wr->opcode,
                 .bytes = wr->length,
                 .fence = wr->send_flags & IBTWIN_SEND_FENCE,
                 .solicited = wr->send_flags & IBTWIN_SEND_SOLICITED,
                 .immediate = invalidates ? wr->invalidate_rkey : wr->imm_data,
                 .remote_address = wr->remote_addr,
                 .rkey = wr->rkey,
                 .swap_add = swaps ? wr->swap : wr->compare_add,
                 .compare = swaps ? wr->compare_add : 0,
                 .remote_qp = wr->remote_qpn,
                 .remote_qkey = wr->remote_qkey},
        .wr_id = wr->wr_id,
        .buffer = wr->buffer,
        .is_signaled = wr->send_flags & IBTWIN_SEND_SIGNALED,
    };
    qp_post_send(&qp->core, &send->core);
    return IBTWIN_OK;
}

enum ibtwin_status ibtwin_transport_post_recv(struct ibtwin_transport_qp *qp, uint64_t wr_id,
                                              void *buffer, uint32_t length)
{
    if (qp->core.state == QP_RESET || (length && !buffer))
        return IBTWIN_EINVAL;
    struct user_receive *receive = malloc(sizeof *receive);
    if (!receive)
        return IBTWIN_EMACHINE;
    *receive = (struct user_receive){.core = {.bytes = length, .status = WC_WR_FLUSH_ERR},
                                     .buffer = buffer,
                                     .wc = {.wr_id = wr_id, .qp_num = qp->core.number}};
    *(qp->first_receive ? &qp->last_receive->next : &qp->first_receive) = &receive->core;
    qp->last_receive = &receive->core;
    qp->receive_count++;
    qp_receives_posted(&qp->core, 1);
    return IBTWIN_OK;
}

/* An ACK or NAK goes first. Otherwise requests and responses take turns. */
static bool choose_side(struct ibtwin_transport_qp *qp, enum qp_side *side)
{
    enum qp_offer answer = qp_offer(&qp->core, QP_RESPONDER);
    bool has_request = qp_offer(&qp->core, QP_REQUESTER) != QP_OFFERS_NOTHING;
    if (answer == QP_OFFERS_MESSAGE && has_request)
        *side = qp->next_side;
    else
        *side = answer == QP_OFFERS_NOTHING ? QP_REQUESTER : QP_RESPONDER;
    qp->next_side = *side == QP_REQUESTER ? QP_RESPONDER : QP_REQUESTER;
    return has_request || answer != QP_OFFERS_NOTHING;
}

bool ibtwin_transport_transmit(struct ibtwin_transport_qp *qp, uint64_t now_ps,
                               struct ibtwin_transport_packet *packet)
{
    for (enum qp_side side = QP_REQUESTER; choose_side(qp, &side);) {
        struct wire_packet wire;
        struct qp_outgoing outgoing = qp_pull(&qp->core, side, &wire);
        if (outgoing.is_void)
            continue;
        if (outgoing.source.bytes)
            wire.payload = user_memory(qp, &outgoing.source, QP_REMOTE_READ);
        qp_packet_left(&qp->core, &wire, now_ps);
        if (qp->core.service != WIRE_RC)
            qp_packet_gone(&qp->core, wire.psn, now_ps);
        *packet = packet_to_public(&wire);
        return true;
    }
    return false;
}

enum ibtwin_status ibtwin_transport_receive(struct ibtwin_transport_qp *qp, uint64_t now_ps,
                                            const struct ibtwin_transport_packet *packet)
{
    if (packet->dest_qp != qp->core.number &&
        !(packet->dest_qp == WIRE_MULTICAST_QP && qp->core.service == WIRE_UD))
        return IBTWIN_ENOENT;
    if (packet->payload_bytes && !packet->payload)
        return IBTWIN_EINVAL;
    struct wire_grh grh;
    struct wire_packet wire = packet_from_public(packet, &grh);
    bool has_memory = qp_receive(&qp->core, &wire, now_ps);
    for (struct wire_packet *kept; (kept = qp_take_kept(&qp->core)); free(kept))
        has_memory &= qp_receive(&qp->core, kept, now_ps);
    return has_memory ? IBTWIN_OK : IBTWIN_EMACHINE;
}

uint64_t ibtwin_transport_deadline_ps(const struct ibtwin_transport_qp *qp)
{
    return qp_deadline_ps(&qp->core);
}

void ibtwin_transport_expire(struct ibtwin_transport_qp *qp, uint64_t now_ps)
{
    if (qp_deadline_ps(&qp->core) != TRANSPORT_NEVER)
        qp_expire(&qp->core, now_ps);
}
