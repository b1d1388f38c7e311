/* The QP state machine, and the attributes that go with each step (Q1-Q3). */
#include <stdio.h>
#include <string.h>

#include "hca/services.h"
#include "hca/verbs/internal.h"
#include "ibtwin/verbs.h"

#define M(name) IBTWIN_QP_##name

/* For UD, for UC, and what RC adds to UC. RD has them all. */
struct by_type {
    uint32_t ud, uc, rc;
};

#define WHILE_SENDING                                                                              \
    {                                                                                              \
        M(CUR_STATE) | M(QKEY), M(CUR_STATE) | M(ACCESS_FLAGS), M(MIN_RNR_TIMER)                   \
    }
#define PORT_AND_RIGHTS                                                                            \
    {                                                                                              \
        M(PKEY_INDEX) | M(PORT) | M(QKEY), M(PKEY_INDEX) | M(PORT) | M(ACCESS_FLAGS), 0            \
    }
#define RETRIES (M(TIMEOUT) | M(RETRY_CNT) | M(RNR_RETRY) | M(MAX_QP_RD_ATOMIC))

static const struct transition {
    enum ibtwin_qp_state from, to;
    struct by_type required, optional;
} transitions[] = {
    {IBTWIN_QPS_RESET, IBTWIN_QPS_INIT, .required = PORT_AND_RIGHTS},
    {IBTWIN_QPS_INIT, IBTWIN_QPS_INIT, .optional = PORT_AND_RIGHTS},
    {IBTWIN_QPS_INIT,
     IBTWIN_QPS_RTR,
     {0, M(AV) | M(PATH_MTU) | M(DEST_QPN) | M(RQ_PSN), M(MAX_DEST_RD_ATOMIC) | M(MIN_RNR_TIMER)},
     {M(PKEY_INDEX) | M(QKEY), M(PKEY_INDEX) | M(ACCESS_FLAGS), 0}},
    {IBTWIN_QPS_RTR, IBTWIN_QPS_RTS, {M(SQ_PSN), M(SQ_PSN), RETRIES}, WHILE_SENDING},
    {IBTWIN_QPS_RTS, IBTWIN_QPS_RTS, .optional = WHILE_SENDING},
    {IBTWIN_QPS_RTS, IBTWIN_QPS_SQD,
     .optional = {M(EN_SQD_ASYNC_NOTIFY), M(EN_SQD_ASYNC_NOTIFY), 0}},
    {IBTWIN_QPS_SQD, IBTWIN_QPS_RTS, .optional = WHILE_SENDING},
    {IBTWIN_QPS_SQD, IBTWIN_QPS_SQD,
     .optional = {M(PKEY_INDEX) | M(QKEY), M(AV) | M(ACCESS_FLAGS) | M(PKEY_INDEX),
                  M(PORT) | RETRIES | M(MAX_DEST_RD_ATOMIC) | M(MIN_RNR_TIMER)}},
    {IBTWIN_QPS_SQE, IBTWIN_QPS_RTS, .optional = WHILE_SENDING},
};

#define ATTRIBUTE(mask, member, least, most)                                                       \
    {                                                                                              \
#member, M(mask), offsetof(struct ibtwin_qp_attr, member),                                 \
            sizeof(((struct ibtwin_qp_attr *)0)->member), least, most                              \
    }

enum {
    REMOTE_RIGHTS_MASK = 2 * IBTWIN_ACCESS_REMOTE_ATOMIC - 1
};

static const struct attribute {
    const char *name;
    uint32_t mask;
    size_t offset, size;
    uint32_t least, most;
} attributes[] = {
    ATTRIBUTE(CUR_STATE, cur_qp_state, 0, IBTWIN_QPS_ERR),
    ATTRIBUTE(EN_SQD_ASYNC_NOTIFY, en_sqd_async_notify, 0, 1),
    ATTRIBUTE(ACCESS_FLAGS, qp_access_flags, 0, REMOTE_RIGHTS_MASK | IBTWIN_ACCESS_MW_BIND),
    ATTRIBUTE(PKEY_INDEX, pkey_index, 0, PKEY_TABLE_LENGTH - 1),
    ATTRIBUTE(PORT, port_num, 1, 1),
    ATTRIBUTE(QKEY, qkey, 0, UINT32_MAX),
    ATTRIBUTE(AV, ah_attr.dlid, 0, UINT16_MAX),
    ATTRIBUTE(AV, ah_attr.sl, 0, WIRE_SL_COUNT - 1),
    ATTRIBUTE(PATH_MTU, path_mtu, 256, WIRE_MAX_MTU_BYTES),
    ATTRIBUTE(TIMEOUT, timeout, 0, 31),
    ATTRIBUTE(RETRY_CNT, retry_cnt, 0, 7),
    ATTRIBUTE(RNR_RETRY, rnr_retry, 0, 7),
    ATTRIBUTE(RQ_PSN, rq_psn, 0, PSN_MASK),
    ATTRIBUTE(MAX_QP_RD_ATOMIC, max_rd_atomic, 0, UINT8_MAX),
    ATTRIBUTE(MIN_RNR_TIMER, min_rnr_timer, 0, 31),
    ATTRIBUTE(SQ_PSN, sq_psn, 0, PSN_MASK),
    ATTRIBUTE(MAX_DEST_RD_ATOMIC, max_dest_rd_atomic, 0, UINT8_MAX),
    ATTRIBUTE(DEST_QPN, dest_qp_num, 0, PSN_MASK),
};

static const struct transition *find_transition(enum ibtwin_qp_state from, enum ibtwin_qp_state to)
{
    static const struct transition bare = {0};
    if (to == IBTWIN_QPS_RESET || (to == IBTWIN_QPS_ERR && from != IBTWIN_QPS_RESET))
        return &bare;
    for (size_t i = 0; i < COUNT_OF(transitions); i++)
        if (transitions[i].from == from && transitions[i].to == to)
            return &transitions[i];
    return NULL;
}

static uint32_t mask_for(struct by_type masks, enum ibtwin_qp_type type)
{
    if (type == IBTWIN_QPT_UD)
        return masks.ud;
    if (type == IBTWIN_QPT_RD)
        return masks.ud | masks.uc | masks.rc;
    return type == IBTWIN_QPT_RC ? masks.uc | masks.rc : masks.uc;
}

uint32_t ibtwin_qp_required_mask(enum ibtwin_qp_type type, enum ibtwin_qp_state from,
                                 enum ibtwin_qp_state to)
{
    const struct transition *transition = find_transition(from, to);
    return M(STATE) | (transition ? mask_for(transition->required, type) : 0);
}

static const char *first_name(uint32_t mask)
{
    for (size_t i = 0; i < COUNT_OF(attributes); i++)
        if (mask & attributes[i].mask)
            return attributes[i].name;
    return "an attribute that is not modelled";
}

static enum ibtwin_status check_transition(struct verbs_call *call, const struct ibtwin_qp *qp,
                                           enum ibtwin_qp_state to, uint32_t mask)
{
    const struct qp *core = &qp->hca_qp->core;
    TRY(check_limit(call, "qp_state", to, IBTWIN_QPS_RESET, IBTWIN_QPS_ERR));
    const struct transition *transition = find_transition((enum ibtwin_qp_state)core->state, to);
    const char *from_name = ibtwin_qp_state_str(core->state);
    if (!transition)
        return verbs_refuse(call, IBTWIN_EINVAL,
                            "a QP cannot go from %s to %s; the way up is RESET, INIT, RTR, RTS",
                            from_name, ibtwin_qp_state_str(to));
    uint32_t required = mask_for(transition->required, qp->init.qp_type);
    uint32_t extra =
        mask & ~(M(STATE) | required | mask_for(transition->optional, qp->init.qp_type));
    if (required & ~mask || extra)
        return verbs_refuse(call, IBTWIN_EINVAL, "going from %s to %s %s %s", from_name,
                            ibtwin_qp_state_str(to), extra ? "cannot set" : "needs",
                            first_name(extra ? extra : required & ~mask));
    if (core->requester.is_draining && to == IBTWIN_QPS_SQD)
        return verbs_refuse(call, IBTWIN_EINVAL, "the send queue is still draining");
    return IBTWIN_OK;
}

static uint32_t value_of(const struct attribute *attribute, const struct ibtwin_qp_attr *attr)
{
    union {
        uint8_t u8;
        uint16_t u16;
        uint32_t u32;
    } value;
    memcpy(&value, (const char *)attr + attribute->offset, attribute->size);
    if (attribute->size == sizeof value.u8)
        return value.u8;
    return attribute->size == sizeof value.u16 ? value.u16 : value.u32;
}

static enum ibtwin_status check_depth(struct verbs_call *call, const char *name, uint32_t depth,
                                      const char *limit_name, uint32_t limit)
{
    if (depth <= limit)
        return IBTWIN_OK;
    return verbs_refuse(call, IBTWIN_EINVAL,
                        "%s is %u, but this adapter's %s is %u; take the smaller of the two", name,
                        depth, limit_name, limit);
}

/* Copies the attributes that the mask names into `merged`. */
static enum ibtwin_status merge(struct verbs_call *call, struct ibtwin_qp_attr *merged,
                                const struct ibtwin_qp_attr *attr, uint32_t mask)
{
    for (const struct attribute *attribute = attributes;
         attribute < attributes + COUNT_OF(attributes); attribute++) {
        if (!(mask & attribute->mask))
            continue;
        TRY(check_limit(call, attribute->name, value_of(attribute, attr), attribute->least,
                        attribute->most));
        memcpy((char *)merged + attribute->offset, (const char *)attr + attribute->offset,
               attribute->size);
    }
    if (mask & M(AV))
        merged->ah_attr = attr->ah_attr;
    TRY(check_limit(call, "pkey_index", merged->pkey_index, 0,
                    hca_pkeys(call->device->hca).count - 1));
    if (merged->path_mtu & (merged->path_mtu - 1))
        return verbs_refuse(call, IBTWIN_EINVAL, "path_mtu is %u; use 256, 512, 1024, 2048 or 4096",
                            merged->path_mtu);
    const struct hca_profile *profile = call->device->hca->profile;
    TRY(check_depth(call, "max_rd_atomic", merged->max_rd_atomic, "max_qp_init_rd_atom",
                    profile->max_qp_init_rd_atom));
    return check_depth(call, "max_dest_rd_atomic", merged->max_dest_rd_atomic, "max_qp_rd_atom",
                       profile->max_qp_rd_atom);
}

static struct qp_attributes core_attributes(const struct ibtwin_qp *qp)
{
    const struct ibtwin_qp_attr *attr = &qp->attr;
    return (struct qp_attributes){
        .dest_qp_num = attr->dest_qp_num,
        .sq_psn = attr->sq_psn,
        .rq_psn = attr->rq_psn,
        .qkey = attr->qkey,
        .path_mtu = (uint16_t)(qp->init.qp_type == IBTWIN_QPT_UD ? qp->port_mtu : attr->path_mtu),
        .access = attr->qp_access_flags & REMOTE_RIGHTS_MASK,
        .timeout = attr->timeout,
        .retry_cnt = attr->retry_cnt,
        .rnr_retry = attr->rnr_retry,
        .min_rnr_timer = attr->min_rnr_timer,
        .max_rd_atomic = attr->max_rd_atomic,
        .max_dest_rd_atomic = attr->max_dest_rd_atomic,
        .out_of_order = qp->init.out_of_order_placement && qp->init.qp_type == IBTWIN_QPT_RC,
        .is_selective = qp->init.selective_repeat,
        .ignores_credits = qp->init.no_end_to_end_credits,
        .tells_of_drain = attr->en_sqd_async_notify,
    };
}

enum ibtwin_status verbs_modify_qp(struct verbs_call *call, struct ibtwin_qp *qp,
                                   const struct ibtwin_qp_attr *attr, uint32_t mask)
{
    TRY(object_check(call, qp, "QP"));
    struct hca_qp *hca_qp = qp->hca_qp;
    enum ibtwin_qp_state from = (enum ibtwin_qp_state)hca_qp->core.state;
    enum ibtwin_qp_state to = mask & M(STATE) ? attr->qp_state : from;
    TRY(check_transition(call, qp, to, mask));
    if (mask & M(CUR_STATE) && attr->cur_qp_state != from)
        return verbs_refuse(call, IBTWIN_EINVAL, "the QP is in %s, not in cur_qp_state",
                            ibtwin_qp_state_str(from));
    struct ibtwin_qp_attr merged = qp->attr;
    merged.en_sqd_async_notify = false;
    TRY(merge(call, &merged, attr, mask));
    if (to == IBTWIN_QPS_RESET) {
        qp_return_to_reset(qp);
        return IBTWIN_OK;
    }
    struct qp_path path = {merged.pkey_index, hca_path(hca_qp).grh};
    if (mask & M(AV))
        TRY(route_keep(call, &merged.ah_attr, &path.grh));
    uint16_t packet_delay = merged.ah_attr.inter_packet_delay;
    if ((packet_delay && !hca_qp_extras(hca_qp)) || !hca_set_path(hca_qp, path))
        return verbs_out_of_memory(call);
    if (hca_qp->extras)
        hca_qp->extras->pacing.packet_delay = packet_delay;
    if (to == IBTWIN_QPS_RTR)
        qp->ready_ps = hca_qp->hca->kernel->now_ps;
    qp->attr = merged;
    hca_qp->address = route_address(hca_qp->hca, &merged.ah_attr);
    qp->own_peer = hca_qp->address;
    struct qp_attributes wanted = core_attributes(qp);
    hca_modify_qp(hca_qp, &wanted, (enum qp_state)to);
    struct verbs_commons *commons = call->device->commons;
    commons->shortest_timeout_ps =
        min_u64(commons->shortest_timeout_ps, qp_timeout_ps(&hca_qp->core));
    return IBTWIN_OK;
}
