/* Regions and windows. */
#include <stdlib.h>

#include "runner/preload/verbs.h"

#undef ibv_reg_mr
#undef ibv_reg_mr_iova

int ibv_dontfork_range(void *base, size_t size);
int ibv_dofork_range(void *base, size_t size);

enum {
    PAGE_OFFSET_MASK = 0xfff
};

/* Gives 0 or an errno. */
static int describe_region(const struct stand_in_mr *region, struct verbs_request *request)
{
    uintptr_t address = (uintptr_t)region->mr.addr;
    bool is_zero_based = region->access & IBV_ACCESS_ZERO_BASED;
    /* A device may pass over the optional flags that it does not know, and over the hint. */
    uint32_t ignored =
        (IBV_ACCESS_OPTIONAL_RANGE & ~(uint32_t)IBV_ACCESS_RELAXED_ORDERING) | IBV_ACCESS_HUGETLB;
    if (region->access & IBV_ACCESS_ON_DEMAND)
        return refuse_unsupported("ibv_reg_mr with IBV_ACCESS_ON_DEMAND");
    if (!is_zero_based && (region->iova ^ address) & PAGE_OFFSET_MASK)
        return verbs_reject("ibv_reg_mr", EINVAL,
                            "iova must lie as far into its page as addr does");
    request->region.address = address;
    request->region.bytes = region->mr.length;
    request->region.iova = is_zero_based ? 0 : region->iova;
    request->region.access = region->access & ~(ignored | IBV_ACCESS_ZERO_BASED);
    return 0;
}

STAND_IN struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length,
                                         uint64_t iova, unsigned int access)
{
    struct stand_in_mr wanted = {
        {.context = pd->context, .pd = pd, .addr = addr, .length = length}, iova, access};
    struct verbs_request request = {.handle = pd->handle};
    struct stand_in_mr *made = describe_region(&wanted, &request) ? NULL : malloc(sizeof *made);
    if (!made)
        return NULL;
    *made = wanted;
    made = verbs_make("ibv_reg_mr", VERBS_MAKE_MR, request, made, &made->mr.handle, &made->mr.lkey);
    if (made)
        made->mr.rkey = made->mr.lkey;
    return (struct ibv_mr *)made;
}

STAND_IN struct ibv_mr *ibv_reg_mr_iova(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
                                        int access)
{
    return ibv_reg_mr_iova2(pd, addr, length, iova, (unsigned int)access);
}

STAND_IN struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
    return ibv_reg_mr_iova2(pd, addr, length, (uintptr_t)addr, (unsigned int)access);
}

STAND_IN int ibv_dereg_mr(struct ibv_mr *mr)
{
    return verbs_destroy(__func__, mr->handle, mr, NULL);
}

/* The keys stay. After a failure the region is as it was. */
STAND_IN int ibv_rereg_mr(struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *addr,
                          size_t length, int access)
{
    struct stand_in_mr wanted = *(struct stand_in_mr *)mr;
    bool moves = flags & IBV_REREG_MR_CHANGE_TRANSLATION;
    if (flags & ~IBV_REREG_MR_FLAGS_SUPPORTED || (moves && (!addr || !length)) ||
        (flags & IBV_REREG_MR_CHANGE_PD && !pd) ||
        (access && !(flags & IBV_REREG_MR_CHANGE_ACCESS))) {
        errno = EINVAL;
        return IBV_REREG_MR_ERR_INPUT;
    }
    if (moves) {
        wanted.mr.addr = addr;
        wanted.mr.length = length;
        wanted.iova = (uintptr_t)addr;
    }
    if (flags & IBV_REREG_MR_CHANGE_PD)
        wanted.mr.pd = pd;
    if (flags & IBV_REREG_MR_CHANGE_ACCESS)
        wanted.access = (uint32_t)access;
    struct verbs_request request = {.handle = mr->handle, .region.pd = wanted.mr.pd->handle};
    if (describe_region(&wanted, &request) ||
        verbs_status(verbs_ask(__func__, VERBS_REREG_MR, request, NULL, 0)))
        return IBV_REREG_MR_ERR_CMD;
    *(struct stand_in_mr *)mr = wanted;
    return 0;
}

static struct ibv_mw *alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type)
{
    struct ibv_mw *mw = calloc(1, sizeof *mw);
    if (!mw)
        return NULL;
    *mw = (struct ibv_mw){.context = pd->context, .pd = pd, .type = type};
    struct verbs_request request = {.handle = pd->handle, .number = type};
    return verbs_make("ibv_alloc_mw", VERBS_MAKE_MW, request, mw, &mw->handle, &mw->rkey);
}

static int dealloc_mw(struct ibv_mw *mw)
{
    return verbs_destroy("ibv_dealloc_mw", mw->handle, mw, NULL);
}

void verbs_offer_memory(struct verbs_context *verbs)
{
    verbs->context.ops.alloc_mw = alloc_mw;
    verbs->context.ops.dealloc_mw = dealloc_mw;
}

/* DMA goes by the parent's addresses, so fork() cannot take its pages away. */

STAND_IN int ibv_fork_init(void)
{
    return 0;
}

STAND_IN enum ibv_fork_status ibv_is_fork_initialized(void)
{
    return IBV_FORK_UNNEEDED;
}

STAND_IN int ibv_dontfork_range(void *base, size_t size)
{
    (void)base;
    (void)size;
    return 0;
}

STAND_IN int ibv_dofork_range(void *base, size_t size)
{
    return ibv_dontfork_range(base, size);
}
