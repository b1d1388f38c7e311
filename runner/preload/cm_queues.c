/* librdmacm: an ID's QP, SRQ and CQs, which are made and moved through libibverbs' stand-ins. */
#include <string.h>

#include "runner/preload/cm.h"

STAND_IN int rdma_init_qp_attr(struct rdma_cm_id *id, struct ibv_qp_attr *qp_attr,
                               int *qp_attr_mask)
{
    struct cm_answer answer;
    if (cm_call(__func__, id, CM_CALL_QP_ATTR,
                (struct cm_call){.value = (int32_t)qp_attr->qp_state}, &answer))
        return -1;
    *qp_attr_mask = (int)answer.qp.mask;
    *qp_attr = verbs_show_qp_attr(&answer.qp.attr);
    return 0;
}

static int move_qp(struct rdma_cm_id *id, struct ibv_qp *qp, enum ibv_qp_state state, uint8_t depth)
{
    struct ibv_qp_attr attr = {.qp_state = state};
    int mask;
    if (rdma_init_qp_attr(id, &attr, &mask))
        return -1;
    /* The mask picks the one that belongs to this step. */
    if (depth != RDMA_MAX_INIT_DEPTH)
        attr.max_rd_atomic = attr.max_dest_rd_atomic = depth;
    return cm_fail(ibv_modify_qp(qp, &attr, mask));
}

/* INIT comes again, because the peer's rights are known only now. */
int cm_bring_up_qp(struct rdma_cm_id *id, uint8_t responder_resources, uint8_t initiator_depth)
{
    bool has_failed = id->qp && (move_qp(id, id->qp, IBV_QPS_INIT, 0) ||
                                 move_qp(id, id->qp, IBV_QPS_RTR, responder_resources) ||
                                 move_qp(id, id->qp, IBV_QPS_RTS, initiator_depth));
    return has_failed ? -1 : 0;
}

static int set_state(struct ibv_qp *qp, enum ibv_qp_state state, int further_mask)
{
    return cm_fail(
        ibv_modify_qp(qp, &(struct ibv_qp_attr){.qp_state = state}, IBV_QP_STATE | further_mask));
}

int cm_fail_qp(struct rdma_cm_id *id)
{
    return id->qp ? set_state(id->qp, IBV_QPS_ERR, 0) : 0;
}

static void destroy_cq(struct ibv_cq **cq, struct ibv_comp_channel **channel)
{
    if (*cq)
        ibv_destroy_cq(*cq);
    if (*channel)
        ibv_destroy_comp_channel(*channel);
    *cq = NULL;
    *channel = NULL;
}

/* A program may have put one CQ in both places. */
static void destroy_cqs(struct rdma_cm_id *id)
{
    if (id->send_cq == id->recv_cq)
        id->send_cq = NULL;
    if (id->send_cq_channel == id->recv_cq_channel)
        id->send_cq_channel = NULL;
    destroy_cq(&id->send_cq, &id->send_cq_channel);
    destroy_cq(&id->recv_cq, &id->recv_cq_channel);
}

/* Fills in `given` from the ID, whose CQ and channel are made if need be. */
static bool provide_cq(struct rdma_cm_id *id, struct ibv_cq **given, uint32_t entries,
                       struct ibv_cq **own, struct ibv_comp_channel **channel)
{
    if (!*given && !*own && entries) {
        *channel = ibv_create_comp_channel(id->verbs);
        *own = *channel ? ibv_create_cq(id->verbs, (int)entries, id, *channel, 0) : NULL;
        if (!*own)
            return false;
    }
    if (!*given)
        *given = *own;
    return true;
}

static bool start_qp(struct rdma_cm_id *id, struct ibv_qp *qp)
{
    return !move_qp(id, qp, IBV_QPS_INIT, 0) &&
           (id->qp_type != IBV_QPT_UD ||
            (!set_state(qp, IBV_QPS_RTR, 0) && !set_state(qp, IBV_QPS_RTS, IBV_QP_SQ_PSN)));
}

static bool conflict(const struct ibv_cq *given, const struct ibv_cq *own)
{
    return given && own && given != own;
}

STAND_IN int rdma_create_qp_ex(struct rdma_cm_id *id, struct ibv_qp_init_attr_ex *qp_init_attr)
{
    struct ibv_qp_init_attr_ex *attr = qp_init_attr;
    if (!(attr->comp_mask & IBV_QP_INIT_ATTR_PD) || !attr->pd)
        attr->pd = id->pd;
    attr->comp_mask |= IBV_QP_INIT_ATTR_PD;
    if (id->qp || !id->verbs || attr->pd->context != id->verbs ||
        conflict(attr->send_cq, id->send_cq) || conflict(attr->recv_cq, id->recv_cq))
        return cm_fail(EINVAL);
    if (!attr->srq)
        attr->srq = id->srq;
    bool has_cqs =
        provide_cq(id, &attr->recv_cq, attr->cap.max_recv_wr, &id->recv_cq, &id->recv_cq_channel) &&
        provide_cq(id, &attr->send_cq, attr->cap.max_send_wr, &id->send_cq, &id->send_cq_channel);
    struct ibv_qp *qp = has_cqs ? ibv_create_qp_ex(id->verbs, attr) : NULL;
    if (qp && start_qp(id, qp)) {
        id->qp = qp;
        id->pd = qp->pd;
        return 0;
    }
    int error = errno;
    if (qp)
        ibv_destroy_qp(qp);
    destroy_cqs(id);
    errno = error;
    return -1;
}

/* The plain attributes are the start of the extended ones. */
STAND_IN int rdma_create_qp(struct rdma_cm_id *id, struct ibv_pd *pd,
                            struct ibv_qp_init_attr *qp_init_attr)
{
    struct ibv_qp_init_attr_ex attr = {0};
    memcpy(&attr, qp_init_attr, sizeof *qp_init_attr);
    attr.comp_mask = IBV_QP_INIT_ATTR_PD;
    attr.pd = pd;
    int result = rdma_create_qp_ex(id, &attr);
    memcpy(qp_init_attr, &attr, sizeof *qp_init_attr);
    return result;
}

STAND_IN void rdma_destroy_qp(struct rdma_cm_id *id)
{
    if (id->qp)
        ibv_destroy_qp(id->qp);
    id->qp = NULL;
    destroy_cqs(id);
}

STAND_IN int rdma_create_srq_ex(struct rdma_cm_id *id, struct ibv_srq_init_attr_ex *attr)
{
    if (!id->verbs || !(attr->comp_mask & IBV_SRQ_INIT_ATTR_TYPE))
        return cm_fail(EINVAL);
    if (!(attr->comp_mask & IBV_SRQ_INIT_ATTR_PD) || !attr->pd)
        attr->pd = id->pd;
    attr->comp_mask |= IBV_SRQ_INIT_ATTR_PD;
    struct ibv_srq *srq = ibv_create_srq_ex(id->verbs, attr);
    if (srq)
        id->srq = srq;
    return srq ? 0 : -1;
}

STAND_IN int rdma_create_srq(struct rdma_cm_id *id, struct ibv_pd *pd,
                             struct ibv_srq_init_attr *attr)
{
    struct ibv_srq_init_attr_ex extended = {
        .srq_context = attr->srq_context,
        .attr = attr->attr,
        .comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD,
        .srq_type = IBV_SRQT_BASIC,
        .pd = pd,
    };
    int result = rdma_create_srq_ex(id, &extended);
    attr->attr = extended.attr;
    return result;
}

STAND_IN void rdma_destroy_srq(struct rdma_cm_id *id)
{
    if (id->srq)
        ibv_destroy_srq(id->srq);
    id->srq = NULL;
    if (!id->qp)
        destroy_cqs(id);
}
