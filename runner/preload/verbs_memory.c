/* Protection domains, regions and windows. */
#include <stdlib.h>

#include "runner/preload/verbs.h"

#undef ibv_reg_mr
#undef ibv_reg_mr_iova

int ibv_dontfork_range(void *base, size_t size);
int ibv_dofork_range(void *base, size_t size);

enum {
    PAGE_OFFSET_MASK = 0xfff
};

STAND_IN struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
    struct ibv_pd *pd = calloc(1, sizeof *pd);
    if (!pd)
        return NULL;
    pd->context = context;
    struct verbs_request request = {.handle = verbs_context_of(context)->handle};
    return verbs_make(__func__, VERBS_MAKE_PD, request, pd, &pd->handle, NULL);
}

STAND_IN int ibv_dealloc_pd(struct ibv_pd *pd)
{
    return verbs_destroy(__func__, pd->handle, pd, NULL);
}

static struct stand_in_mr *make_region(const char *name, struct ibv_pd *pd, void *addr,
                                       size_t length, uint64_t iova, uint32_t access)
{
    /* A device may pass over the optional flags that it does not know, and over the hint. */
    uint32_t ignored =
        (IBV_ACCESS_OPTIONAL_RANGE & ~(uint32_t)IBV_ACCESS_RELAXED_ORDERING) | IBV_ACCESS_HUGETLB;
    if (access & IBV_ACCESS_ON_DEMAND)
        return verbs_fail(refuse_unsupported("ibv_reg_mr with IBV_ACCESS_ON_DEMAND"));
    if (!(access & IBV_ACCESS_ZERO_BASED) && (iova ^ (uintptr_t)addr) & PAGE_OFFSET_MASK)
        return verbs_fail(EINVAL);
    struct stand_in_mr *made = calloc(1, sizeof *made);
    if (!made)
        return NULL;
    *made = (struct stand_in_mr){{.context = pd->context, .pd = pd, .addr = addr, .length = length},
iova, access};
    struct verbs_request request = {
        .handle = pd->handle,
        .region = {(uintptr_t)addr, length, access & IBV_ACCESS_ZERO_BASED ? 0 : iova,
                   access & ~(ignored | IBV_ACCESS_ZERO_BASED)}};
    made = verbs_make(name, VERBS_MAKE_MR, request, made, &made->mr.handle, &made->mr.lkey);
    if (made)
        made->mr.rkey = made->mr.lkey;
    return made;
}

STAND_IN struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length,
                                         uint64_t iova, unsigned int access)
{
    return (struct ibv_mr *)make_region("ibv_reg_mr", pd, addr, length, iova, access);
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

/* A new region takes the old one's place, with new keys. After a failure the old one still works. */
STAND_IN int ibv_rereg_mr(struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *addr,
                          size_t length, int access)
{
    struct stand_in_mr *old = (struct stand_in_mr *)mr;
    bool moves = flags & IBV_REREG_MR_CHANGE_TRANSLATION;
    if (flags & ~IBV_REREG_MR_FLAGS_SUPPORTED || (moves && (!addr || !length)) ||
        (flags & IBV_REREG_MR_CHANGE_PD && !pd) || (access && !(flags & IBV_REREG_MR_CHANGE_ACCESS))) {
        errno = EINVAL;
        return IBV_REREG_MR_ERR_INPUT;
    }
    struct stand_in_mr *made =
        make_region(__func__, flags & IBV_REREG_MR_CHANGE_PD ? pd : mr->pd, moves ? addr : mr->addr,
                    moves ? length : mr->length, moves ? (uintptr_t)addr : old->iova,
                    flags & IBV_REREG_MR_CHANGE_ACCESS ? (uint32_t)access : old->access);
    if (!made)
        return IBV_REREG_MR_ERR_CMD;
    int error = verbs_destroy(__func__, mr->handle, NULL, NULL);
    if (error) {
        ibv_dereg_mr(&made->mr);
        errno = error;
        return IBV_REREG_MR_ERR_CMD;
    }
    *old = *made;
    free(made);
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
