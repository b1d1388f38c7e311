/* Queue pairs and shared receive queues. */
#include <stdlib.h>
#include <string.h>

#include "runner/preload/verbs.h"

enum {
    LEAST_INLINE_BYTES = 60, /* what is spare in mlx5's smallest request; programs rely on it */
    PSN_MASK = (1 << 24) - 1,
    QP_RIGHTS = 2 * IBV_ACCESS_MW_BIND - 1,
    SENDS = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM,
    UC_OPERATIONS = SENDS | IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM |
                    IBV_QP_EX_WITH_LOCAL_INV | IBV_QP_EX_WITH_BIND_MW |
                    IBV_QP_EX_WITH_SEND_WITH_INV,
    RC_OPERATIONS = 2 * IBV_QP_EX_WITH_SEND_WITH_INV - 1,
};

static struct stand_in_qp *qp_of(struct ibv_qp *qp)
{
    return (struct stand_in_qp *)qp;
}

STAND_IN struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
    struct ibv_qp_init_attr *init = qp_init_attr;
    if (init->qp_type > IBV_QPT_UD)
        return verbs_fail(refuse_unsupported("a QP that is not RC, UC or UD"));
    struct stand_in_qp *made = calloc(1, sizeof *made);
    if (!made)
        return NULL;
    made->cap = init->cap;
    if (made->cap.max_inline_data < LEAST_INLINE_BYTES)
        made->cap.max_inline_data = LEAST_INLINE_BYTES;
    /* As on hardware, a list has room for one entry at least. */
    made->cap.max_send_sge += !made->cap.max_send_sge;
    made->cap.max_recv_sge += made->cap.max_recv_wr && !made->cap.max_recv_sge;
    if (init->srq)
        made->cap.max_recv_wr = made->cap.max_recv_sge = 0;
    made->signals_all = init->sq_sig_all != 0;
    struct ibv_qp *qp = &made->ex.qp_base;
    *qp = (struct ibv_qp){.context = pd->context,
                          .qp_context = init->qp_context,
                          .pd = pd,
                          .send_cq = init->send_cq,
                          .recv_cq = init->recv_cq,
                          .srq = init->srq,
                          .state = IBV_QPS_RESET,
                          .qp_type = init->qp_type};
    struct verbs_request request = {
        .handle = pd->handle,
        .qp = {.send_cq = init->send_cq ? init->send_cq->handle : 0,
               .recv_cq = init->recv_cq ? init->recv_cq->handle : 0,
               .srq = init->srq ? init->srq->handle : 0,
               .type = init->qp_type,
               .signals_all = init->sq_sig_all != 0,
               .cap = {made->cap.max_send_wr, made->cap.max_recv_wr, made->cap.max_send_sge,
                       made->cap.max_recv_sge, made->cap.max_inline_data}}};
    if (!verbs_make(__func__, VERBS_MAKE_QP, request, made, &qp->handle, &qp->qp_num))
        return NULL;
    init->cap = made->cap;
    return qp;
}

static uint64_t operations_of(enum ibv_qp_type type)
{
    if (type == IBV_QPT_UD)
        return SENDS;
    return type == IBV_QPT_UC ? UC_OPERATIONS : RC_OPERATIONS;
}

static struct ibv_qp *create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr)
{
    (void)context;
    uint32_t known =
        IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS | IBV_QP_INIT_ATTR_CREATE_FLAGS;
    bool is_extended = attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
    if (attr->comp_mask & ~known ||
        (attr->comp_mask & IBV_QP_INIT_ATTR_CREATE_FLAGS && attr->create_flags))
        return verbs_fail(
            refuse_unsupported("ibv_create_qp_ex with XRC, TSO, RSS or create_flags"));
    if (is_extended && attr->send_ops_flags & ~operations_of(attr->qp_type))
        return verbs_fail(
            refuse_unsupported("ibv_create_qp_ex with send_ops_flags that the QP's type lacks"));
    if (!(attr->comp_mask & IBV_QP_INIT_ATTR_PD) || !attr->pd)
        return verbs_fail(EINVAL);
    struct ibv_qp *qp =
        ibv_create_qp(attr->pd, &(struct ibv_qp_init_attr){attr->qp_context, attr->send_cq,
                                                           attr->recv_cq, attr->srq, attr->cap,
                                                           attr->qp_type, attr->sq_sig_all});
    if (qp)
        attr->cap = qp_of(qp)->cap;
    if (!qp || !is_extended || verbs_batch_create(qp_of(qp)))
        return qp;
    ibv_destroy_qp(qp);
    return verbs_fail(ENOMEM);
}

STAND_IN struct ibv_qp_ex *ibv_qp_to_qp_ex(struct ibv_qp *qp)
{
    return qp_of(qp)->batch ? &qp_of(qp)->ex : NULL;
}

STAND_IN int ibv_destroy_qp(struct ibv_qp *qp)
{
    struct work_batch *batch = qp_of(qp)->batch;
    int error = verbs_destroy(__func__, qp->handle, qp, &qp_of(qp)->events);
    if (!error)
        verbs_batch_free(batch);
    return error;
}

STAND_IN int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
{
    if (attr_mask & IBV_QP_ALT_PATH ||
        (attr_mask & IBV_QP_PATH_MIG_STATE && attr->path_mig_state != IBV_MIG_MIGRATED))
        return refuse_unsupported("ibv_modify_qp with an alternate path");
    if (attr_mask & IBV_QP_RATE_LIMIT)
        return refuse_unsupported("ibv_modify_qp with a rate limit");
    bool has_mtu = attr->path_mtu >= IBV_MTU_256 && attr->path_mtu <= IBV_MTU_4096;
    /* As Linux does, it drops the high bits of a PSN, and rights that mean nothing to a QP. */
    struct verbs_request request = {
        .handle = qp->handle,
        .change = {{.qp_state = (enum ibtwin_qp_state)attr->qp_state,
                    .cur_qp_state = (enum ibtwin_qp_state)attr->cur_qp_state,
                    .path_mtu = has_mtu ? 128U << attr->path_mtu : 0,
                    .qkey = attr->qkey,
                    .rq_psn = attr->rq_psn & PSN_MASK,
                    .sq_psn = attr->sq_psn & PSN_MASK,
                    .dest_qp_num = attr->dest_qp_num,
                    .qp_access_flags = attr->qp_access_flags & QP_RIGHTS,
                    .pkey_index = attr->pkey_index,
                    .port_num = attr->port_num,
                    .en_sqd_async_notify = attr->en_sqd_async_notify != 0,
                    .max_rd_atomic = attr->max_rd_atomic,
                    .max_dest_rd_atomic = attr->max_dest_rd_atomic,
                    .min_rnr_timer = attr->min_rnr_timer,
                    .timeout = attr->timeout,
                    .retry_cnt = attr->retry_cnt,
                    .rnr_retry = attr->rnr_retry},
                   (uint32_t)(attr_mask & ~IBV_QP_PATH_MIG_STATE)}};
    if (attr_mask & IBV_QP_AV &&
        verbs_translate_address(__func__, &attr->ah_attr, &request.change.attr.ah_attr))
        return errno;
    int error = verbs_status(verbs_ask(__func__, VERBS_MODIFY_QP, request, NULL, 0));
    if (!error && attr_mask & IBV_QP_STATE)
        qp->state = attr->qp_state;
    if (!error && (attr_mask & IBV_QP_AV || qp->state == IBV_QPS_RESET))
        qp_of(qp)->static_rate = attr_mask & IBV_QP_AV ? attr->ah_attr.static_rate : IBV_RATE_MAX;
    return error;
}

struct ibv_ah_attr verbs_show_address(const struct ibtwin_ah_attr *address, uint8_t port_num)
{
    const struct ibtwin_global_route *route = &address->grh;
    struct ibv_ah_attr attr = {.grh = {.flow_label = route->flow_label,
                                       .sgid_index = route->sgid_index,
                                       .hop_limit = route->hop_limit,
                                       .traffic_class = route->traffic_class},
                               .dlid = address->dlid,
                               .sl = address->sl,
                               .src_path_bits = address->src_path_bits,
                               .is_global = address->is_global,
                               .port_num = port_num};
    memcpy(&attr.grh.dgid, &route->dgid, sizeof route->dgid);
    return attr;
}

struct ibv_qp_attr verbs_show_qp_attr(const struct ibtwin_qp_attr *got)
{
    return (struct ibv_qp_attr){.qp_state = (enum ibv_qp_state)got->qp_state,
                                .cur_qp_state = (enum ibv_qp_state)got->cur_qp_state,
                                .path_mtu = verbs_mtu_code(got->path_mtu),
                                .qkey = got->qkey,
                                .rq_psn = got->rq_psn,
                                .sq_psn = got->sq_psn,
                                .dest_qp_num = got->dest_qp_num,
                                .qp_access_flags = got->qp_access_flags,
                                .ah_attr = verbs_show_address(&got->ah_attr, got->port_num),
                                .pkey_index = got->pkey_index,
                                .en_sqd_async_notify = got->en_sqd_async_notify,
                                .sq_draining = got->sq_draining,
                                .max_rd_atomic = got->max_rd_atomic,
                                .max_dest_rd_atomic = got->max_dest_rd_atomic,
                                .min_rnr_timer = got->min_rnr_timer,
                                .port_num = got->port_num,
                                .timeout = got->timeout,
                                .retry_cnt = got->retry_cnt,
                                .rnr_retry = got->rnr_retry};
}

STAND_IN int ibv_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask,
                          struct ibv_qp_init_attr *init_attr)
{
    struct ibtwin_qp_attr got;
    if (verbs_status(verbs_ask(__func__, VERBS_QUERY_QP,
                               (struct verbs_request){.handle = qp->handle}, &got, sizeof got)))
        return errno;
    verbs_note_repetition(&qp_of(qp)->repetition);
    *attr = verbs_show_qp_attr(&got);
    attr->cap = qp_of(qp)->cap;
    attr->ah_attr.static_rate = qp_of(qp)->static_rate;
    *init_attr =
        (struct ibv_qp_init_attr){qp->qp_context, qp->send_cq, qp->recv_cq,           qp->srq,
                                  attr->cap,      qp->qp_type, qp_of(qp)->signals_all};
    if (attr_mask & IBV_QP_STATE)
        qp->state = attr->qp_state;
    return 0;
}

/* No order within a message is promised, and `explore` tries others. */
STAND_IN int ibv_query_qp_data_in_order(struct ibv_qp *qp, enum ibv_wr_opcode op, uint32_t flags)
{
    (void)qp;
    (void)op;
    (void)flags;
    return 0;
}

/* The limit is armed only by ibv_modify_srq(). */
STAND_IN struct ibv_srq *ibv_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *srq_init_attr)
{
    struct stand_in_srq *made = calloc(1, sizeof *made);
    if (!made)
        return NULL;
    made->srq = (struct ibv_srq){
        .context = pd->context, .srq_context = srq_init_attr->srq_context, .pd = pd};
    srq_init_attr->attr.max_sge += !srq_init_attr->attr.max_sge;
    struct verbs_request request = {
        .handle = pd->handle, .srq = {srq_init_attr->attr.max_wr, srq_init_attr->attr.max_sge, 0}};
    return verbs_make(__func__, VERBS_MAKE_SRQ, request, made, &made->srq.handle, NULL);
}

STAND_IN int ibv_modify_srq(struct ibv_srq *srq, struct ibv_srq_attr *srq_attr, int srq_attr_mask)
{
    /* As on any device without IBV_DEVICE_SRQ_RESIZE. */
    if (srq_attr_mask & ~IBV_SRQ_LIMIT)
        return verbs_reject(__func__, EINVAL, "an SRQ cannot be resized; only its limit changes");
    struct verbs_request request = {.handle = srq->handle, .number = srq_attr->srq_limit};
    return srq_attr_mask ? verbs_status(verbs_ask(__func__, VERBS_MODIFY_SRQ, request, NULL, 0))
                         : 0;
}

STAND_IN int ibv_query_srq(struct ibv_srq *srq, struct ibv_srq_attr *srq_attr)
{
    struct ibtwin_srq_attr got;
    if (verbs_status(verbs_ask(__func__, VERBS_QUERY_SRQ,
                               (struct verbs_request){.handle = srq->handle}, &got, sizeof got)))
        return errno;
    verbs_note_repetition(&((struct stand_in_srq *)srq)->repetition);
    *srq_attr = (struct ibv_srq_attr){got.max_wr, got.max_sge, got.srq_limit};
    return 0;
}

STAND_IN int ibv_destroy_srq(struct ibv_srq *srq)
{
    return verbs_destroy(__func__, srq->handle, srq, &((struct stand_in_srq *)srq)->events);
}

void verbs_offer_qps(struct verbs_context *verbs)
{
    verbs->create_qp_ex = create_qp_ex;
}
