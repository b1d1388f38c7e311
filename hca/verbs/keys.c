/* Regions, and the checks that every access to memory passes (M1). */
#include "hca/verbs/internal.h"

/* No index is ever reused, so that a stale key can never come back to life. */
enum {
    FIRST_KEY_INDEX = 0x100,
    KEY_INDEX_END = 1 << (32 - KEY_TAG_BITS)
};

_Static_assert((int)QP_LOCAL_WRITE == IBTWIN_ACCESS_LOCAL_WRITE &&
                   (int)QP_REMOTE_WRITE == IBTWIN_ACCESS_REMOTE_WRITE &&
                   (int)QP_REMOTE_READ == IBTWIN_ACCESS_REMOTE_READ &&
                   (int)QP_REMOTE_ATOMIC == IBTWIN_ACCESS_REMOTE_ATOMIC,
               "rights pass between the core and the verbs as they are");

enum ibtwin_status key_create(struct verbs_call *call, struct ibtwin_pd *pd,
                              struct verbs_key **entry)
{
    struct verbs_commons *commons = call->device->commons;
    if (FIRST_KEY_INDEX + commons->key_count == KEY_INDEX_END) {
        verbs_refuse(call, IBTWIN_ENOMEM, "all %u keys have been used", commons->key_count);
        return IBTWIN_ENOMEM;
    }
    *entry = object_create(call, sizeof **entry);
    if (!*entry || !GROW(commons->keys, commons->key_count, commons->key_capacity)) {
        verbs_out_of_memory(call);
        return IBTWIN_EMACHINE;
    }
    (*entry)->pd = pd;
    (*entry)->key = (FIRST_KEY_INDEX + commons->key_count) << KEY_TAG_BITS;
    commons->keys[commons->key_count++] = *entry;
    pd->object.users++;
    return IBTWIN_OK;
}

struct verbs_key *key_find(const struct verbs_device *device, uint32_t key)
{
    uint32_t index = (key >> KEY_TAG_BITS) - FIRST_KEY_INDEX;
    struct verbs_key *entry =
        index < device->commons->key_count ? device->commons->keys[index] : NULL;
    return entry && entry->object.device == device ? entry : NULL;
}

enum ibtwin_status verbs_reg_mr(struct verbs_call *call, struct ibtwin_pd *pd, uint64_t address,
                                uint64_t length, uint32_t access, struct ibtwin_mr **mr)
{
    return verbs_reg_mr_iova(call, pd, address, length, address, access, mr);
}

static enum ibtwin_status check_region(struct verbs_call *call, const struct ibtwin_pd *pd,
                                       uint64_t address, uint64_t length, uint64_t iova,
                                       uint32_t access)
{
    uint32_t writes = IBTWIN_ACCESS_REMOTE_WRITE | IBTWIN_ACCESS_REMOTE_ATOMIC;
    uint32_t known = writes | IBTWIN_ACCESS_LOCAL_WRITE | IBTWIN_ACCESS_REMOTE_READ |
                     IBTWIN_ACCESS_MW_BIND | IBTWIN_ACCESS_RELAXED_ORDERING;
    TRY(object_check(call, pd, "PD"));
    if (access & ~known)
        return verbs_refuse(call, IBTWIN_EINVAL, "access has the unknown flags 0x%x",
                            access & ~known);
    if (access & writes && !(access & IBTWIN_ACCESS_LOCAL_WRITE))
        return verbs_refuse(call, IBTWIN_EINVAL,
                            "remote_write and remote_atomic need local_write too");
    TRY(verbs_check_range(call, address, length));
    return check_limit(call, "iova", iova, 0, UINT64_MAX - length);
}

static void describe_region(struct verbs_key *region, uint64_t address, uint64_t length,
                            uint64_t iova, uint32_t access)
{
    region->is_valid = true;
    region->address = address;
    region->iova = iova;
    region->length = length;
    region->access = access;
    region->mr = (struct ibtwin_mr){address, length, region->key, region->key};
}

enum ibtwin_status verbs_reg_mr_iova(struct verbs_call *call, struct ibtwin_pd *pd,
                                     uint64_t address, uint64_t length, uint64_t iova,
                                     uint32_t access, struct ibtwin_mr **mr)
{
    TRY(check_region(call, pd, address, length, iova, access));
    struct verbs_key *region;
    TRY(key_create(call, pd, &region));
    describe_region(region, address, length, iova, access);
    *mr = &region->mr;
    return IBTWIN_OK;
}

enum ibtwin_status verbs_rereg_mr(struct verbs_call *call, struct ibtwin_mr *mr,
                                  struct ibtwin_pd *pd, uint64_t address, uint64_t length,
                                  uint64_t iova, uint32_t access)
{
    struct verbs_key *region = mr ? key_find(call->device, mr->lkey) : NULL;
    if (!region || region->mw.type || !region->is_valid)
        return verbs_refuse(call, IBTWIN_EINVAL, "the region is not registered on this host");
    if (region->object.users)
        return verbs_refuse(call, IBTWIN_EBUSY, "the region has bound windows");
    TRY(check_region(call, pd, address, length, iova, access));
    region->pd->object.users--;
    region->pd = pd;
    pd->object.users++;
    describe_region(region, address, length, iova, access);
    return IBTWIN_OK;
}

uint64_t verbs_address_of(const struct verbs_device *device, uint32_t key, uint64_t iova)
{
    const struct verbs_key *entry = key_find(device, key);
    return entry ? iova - entry->iova + entry->address : iova;
}

enum ibtwin_status verbs_dereg_mr(struct verbs_call *call, struct ibtwin_mr *mr)
{
    struct verbs_key *region = mr ? key_find(call->device, mr->lkey) : NULL;
    if (!region || region->mw.type)
        return verbs_refuse(call, IBTWIN_EINVAL, "the region is not one of this host's");
    TRY(object_destroy(call, region, "registration", "bound windows"));
    region->is_valid = false;
    region->pd->object.users--;
    return IBTWIN_OK;
}

bool range_is_within(uint64_t address, uint64_t bytes, uint64_t start, uint64_t length)
{
    return address >= start && bytes <= length && address - start <= length - bytes;
}

static const char *missing_right(enum qp_access access)
{
    switch (access) {
    case QP_LOCAL_WRITE:
        return "lacks local_write";
    case QP_REMOTE_WRITE:
        return "lacks remote_write";
    case QP_REMOTE_READ:
        return "lacks remote_read";
    default:
        return "lacks remote_atomic";
    }
}

/* What is wrong with using this key at all, or NULL. */
static const char *fault_of_key(const struct verbs_key *entry, uint32_t key, enum qp_access access,
                                const struct ibtwin_qp *qp, const struct ibtwin_pd *pd)
{
    if (!entry || (!entry->mw.type && entry->key != key))
        return "is not a key of that host";
    if (!entry->is_valid)
        return entry->mw.type ? "is of a window that is not bound" : "has been deregistered";
    if (entry->key != key)
        return "is not the one that its window is now bound with";
    if (entry->mw.type && access <= QP_LOCAL_WRITE)
        return "is a window's, which serves only remote access";
    if (entry->pd != pd)
        return "is in another protection domain";
    if (entry->qp && entry->qp != qp)
        return "is of a type 2 window that another QP bound"; /* M4 */
    return access & ~entry->access ? missing_right(access) : NULL;
}

struct key_use {
    struct ibtwin_qp *qp;
    const struct ibtwin_pd *pd;
    enum qp_side side;
    enum qp_access access;
};

static bool add_range(struct memory_ranges *memory, const struct key_use *use, uint32_t key,
                      uint64_t address, uint32_t bytes)
{
    const struct verbs_key *entry = key_find(use->qp->object.device, key);
    const char *reason = fault_of_key(entry, key, use->access, use->qp, use->pd);
    if (!reason && entry && range_is_within(address, bytes, entry->address, entry->length)) {
        const struct verbs_key *region = entry->region ? entry->region : entry;
        memory->ranges[memory->count++] =
            (struct memory_range){address, bytes, region->access & IBTWIN_ACCESS_RELAXED_ORDERING};
        return true;
    }
    use->qp->refusals[use->side] = (struct key_refusal){
        reason ? reason : "does not cover them", entry, key, address, bytes, !reason};
    return false;
}

static bool add_listed_ranges(struct memory_ranges *memory, const struct key_use *use,
                              struct buffer_list list, const struct qp_span *span)
{
    uint64_t skip = span->address;
    uint32_t left = span->bytes;
    for (const struct ibtwin_sge *sge = list.entries; left && sge < list.entries + list.count;
         sge++) {
        if (skip >= sge->length) {
            skip -= sge->length;
            continue;
        }
        uint32_t part = (uint32_t)min_u64(sge->length - skip, left);
        if (!add_range(memory, use, sge->lkey, sge->addr + skip, part))
            return false;
        left -= part;
        skip = 0;
    }
    return true;
}

bool keys_resolve(struct hca_qp *hca_qp, const struct qp_span *span, enum qp_access access,
                  struct memory_ranges *memory)
{
    struct ibtwin_qp *qp = hca_qp->owner_context;
    memory->count = 0;
    if (span->send) {
        const struct posted_send *posted = posted_send_of(span->send);
        memory->inline_bytes = posted->inline_bytes ? posted->inline_bytes + span->address : NULL;
        return posted->inline_bytes ||
               add_listed_ranges(memory, &(struct key_use){qp, qp->pd, QP_REQUESTER, access},
                                 posted->buffers, span);
    }
    if (!span->receive)
        return add_range(memory, &(struct key_use){qp, qp->pd, QP_RESPONDER, access}, span->rkey,
                         verbs_address_of(qp->object.device, span->rkey, span->address),
                         span->bytes);
    /* A shared queue's buffers answer to its own PD (T5). */
    const struct posted_receive *posted =
        CONST_CONTAINER_OF(span->receive, struct posted_receive, core);
    return add_listed_ranges(memory,
                             &(struct key_use){qp, receive_queue_of(qp)->pd, QP_RESPONDER, access},
                             posted->buffers, span);
}
