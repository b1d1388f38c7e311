/* Memory windows (M2-M4). */
#include "hca/verbs/internal.h"

enum {
    REMOTE_RIGHTS =
        IBTWIN_ACCESS_REMOTE_READ | IBTWIN_ACCESS_REMOTE_WRITE | IBTWIN_ACCESS_REMOTE_ATOMIC
};

enum ibtwin_status verbs_alloc_mw(struct verbs_call *call, struct ibtwin_pd *pd,
                                  enum ibtwin_mw_type type, struct ibtwin_mw **mw)
{
    TRY(object_check(call, pd, "PD"));
    TRY(check_limit(call, "the window's type", type, IBTWIN_MW_TYPE_1, IBTWIN_MW_TYPE_2));
    struct verbs_key *window;
    TRY(key_create(call, pd, &window));
    window->mw = (struct ibtwin_mw){type, window->key};
    *mw = &window->mw;
    return IBTWIN_OK;
}

static void unbind(struct verbs_key *window)
{
    if (window->region)
        window->region->object.users--;
    window->region = NULL;
    window->qp = NULL;
    window->is_valid = false;
}

static struct verbs_key *window_of(const struct verbs_call *call, const struct ibtwin_mw *mw)
{
    struct verbs_key *window = mw ? key_find(call->device, mw->rkey) : NULL;
    return window && window->mw.type ? window : NULL;
}

enum ibtwin_status verbs_dealloc_mw(struct verbs_call *call, struct ibtwin_mw *mw)
{
    struct verbs_key *window = window_of(call, mw);
    TRY(object_destroy(call, window, "window", ""));
    unbind(window);
    window->pd->object.users--;
    return IBTWIN_OK;
}

/* As on hardware, the post checks little: the rest is found when the bind's turn comes. */
enum ibtwin_status window_check_bind(struct verbs_call *call, const struct ibtwin_send_wr *wr,
                                     enum ibtwin_mw_type type)
{
    const struct ibtwin_mw_bind_info *info = &wr->bind_mw.bind_info;
    const struct verbs_key *window = window_of(call, wr->bind_mw.mw);
    TRY(object_check(call, window, "window"));
    if (window->mw.type != type)
        return verbs_refuse(
            call, IBTWIN_EINVAL,
            "a window of type 1 is bound by bind_mw, and one of type 2 by post_send");
    /* Adapters take local_write too, though a window's key never serves a local access. */
    uint32_t known = REMOTE_RIGHTS | IBTWIN_ACCESS_LOCAL_WRITE |
                     (type == IBTWIN_MW_TYPE_2 ? IBTWIN_ACCESS_ZERO_BASED : 0U);
    if (info->mw_access_flags & ~known)
        return verbs_refuse(
            call, IBTWIN_EINVAL,
            "a window takes only remote rights, local_write, and for type 2 zero_based");
    return IBTWIN_OK;
}

void window_prepare_bind(struct verbs_call *call, struct posted_send *posted,
                         const struct ibtwin_send_wr *wr)
{
    const struct ibtwin_mw_bind_info *info = &wr->bind_mw.bind_info;
    struct verbs_key *window = window_of(call, wr->bind_mw.mw);
    uint32_t tag = window->mw.type == IBTWIN_MW_TYPE_1 ? window->mw.rkey + 1 : wr->bind_mw.rkey;
    window->mw.rkey = (window->key & ~(uint32_t)KEY_TAG_MASK) | (tag & KEY_TAG_MASK);
    posted->bind.window = window;
    posted->bind.region = info->mr ? key_find(call->device, info->mr->lkey) : NULL;
    posted->bind.key = window->mw.rkey;
    posted->bind.access = info->mw_access_flags;
    posted->bind.address = info->addr;
    posted->bind.length = info->length;
}

/* What forbids the bind, or NULL. */
static const char *fault_of_bind(const struct ibtwin_qp *qp, const struct posted_send *posted)
{
    const struct verbs_key *window = posted->bind.window;
    const struct verbs_key *region = posted->bind.region;
    if (window->object.is_destroyed || window->pd != qp->pd)
        return "is of a window that is gone, or in another protection domain than the QP";
    if (window->mw.type == IBTWIN_MW_TYPE_2 && window->is_valid)
        return "is of a type 2 window that is bound already, and must be invalidated first";
    if (posted->bind.length == 0)
        return window->mw.type == IBTWIN_MW_TYPE_2
                   ? "is of a type 2 window, which cannot be bound to length 0"
                   : NULL;
    if (!region || region->mw.type || !region->is_valid || region->pd != qp->pd)
        return "would be bound to a region that is not registered in the QP's protection domain";
    if (!(region->access & IBTWIN_ACCESS_MW_BIND))
        return "would be bound to a region that lacks mw_bind";
    if (posted->bind.access & (IBTWIN_ACCESS_REMOTE_WRITE | IBTWIN_ACCESS_REMOTE_ATOMIC) &&
        !(region->access & IBTWIN_ACCESS_LOCAL_WRITE))
        return "would allow writing to a region that lacks local_write";
    if (!range_is_within(posted->bind.address, posted->bind.length, region->iova, region->length))
        return "would reach outside its region";
    return NULL;
}

static bool bind(struct ibtwin_qp *qp, const struct posted_send *posted)
{
    struct verbs_key *window = posted->bind.window;
    const char *reason = fault_of_bind(qp, posted);
    if (reason) {
        qp->refusals[QP_REQUESTER] =
            (struct key_refusal){.reason = reason, .entry = window, .key = posted->bind.key};
        return false;
    }
    unbind(window);
    window->key = posted->bind.key;
    if (posted->bind.length == 0)
        return true;
    window->is_valid = true;
    window->address =
        posted->bind.address - posted->bind.region->iova + posted->bind.region->address;
    window->iova = posted->bind.access & IBTWIN_ACCESS_ZERO_BASED ? 0 : posted->bind.address;
    window->length = posted->bind.length;
    window->access = posted->bind.access;
    window->region = posted->bind.region;
    window->region->object.users++;
    window->qp = window->mw.type == IBTWIN_MW_TYPE_2 ? qp : NULL;
    qp->has_bound_windows |= window->qp != NULL;
    return true;
}

static bool invalidate(struct ibtwin_qp *qp, enum qp_side side, uint32_t rkey)
{
    struct verbs_key *window = key_find(qp->object.device, rkey);
    if (window && window->qp == qp && window->key == rkey) {
        unbind(window);
        return true;
    }
    qp->refusals[side] =
        (struct key_refusal){.reason = "is not that of a type 2 window which this QP has bound",
                             .entry = window,
                             .key = rkey};
    return false;
}

/* Nothing else could ever invalidate them, and they would pin their regions for good. */
void windows_unbind_from(const struct ibtwin_qp *qp)
{
    const struct verbs_commons *commons = qp->object.device->commons;
    for (uint32_t i = 0; qp->has_bound_windows && i < commons->key_count; i++)
        if (commons->keys[i]->qp == qp)
            unbind(commons->keys[i]);
}

bool window_execute(struct hca_qp *hca_qp, const struct hca_send *request)
{
    struct ibtwin_qp *qp = hca_qp->owner_context;
    return request->core.opcode == WR_BIND_MW
               ? bind(qp, posted_send_of(&request->core))
               : invalidate(qp, QP_REQUESTER, request->core.immediate);
}

bool window_invalidate(struct hca_qp *hca_qp, uint32_t rkey)
{
    return invalidate(hca_qp->owner_context, QP_RESPONDER, rkey);
}
