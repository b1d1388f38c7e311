/*
 * Protection domains, and the thread and parent domains that only the process knows of. One thread
 * runs at a time and queues lie in the simulator, so there is no lock to spare and no buffer to ask
 * a parent domain's allocator for.
 */
#include <stdlib.h>

#include "runner/preload/verbs.h"

struct stand_in_td {
    struct ibv_td td;
    uint32_t parent_domain_count;
};

/* A parent domain has the handle of the PD that it stands for. */
struct stand_in_pd {
    struct ibv_pd pd;
    uint32_t parent_domain_count;
    struct stand_in_pd *inner; /* NULL unless it is a parent domain */
    struct stand_in_td *td;
};

STAND_IN struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
    struct stand_in_pd *made = calloc(1, sizeof *made);
    if (!made)
        return NULL;
    made->pd.context = context;
    struct verbs_request request = {.handle = verbs_context_of(context)->handle};
    return verbs_make(__func__, VERBS_MAKE_PD, request, made, &made->pd.handle, NULL);
}

STAND_IN int ibv_dealloc_pd(struct ibv_pd *pd)
{
    struct stand_in_pd *whole = (struct stand_in_pd *)pd;
    if (whole->parent_domain_count)
        return verbs_status(-EBUSY);
    if (!whole->inner)
        return verbs_destroy(__func__, pd->handle, pd, NULL);
    whole->inner->parent_domain_count--;
    if (whole->td)
        whole->td->parent_domain_count--;
    free(whole);
    return 0;
}

bool verbs_is_parent_domain(const struct ibv_pd *pd)
{
    return pd && ((const struct stand_in_pd *)pd)->inner;
}

static struct ibv_pd *alloc_parent_domain(struct ibv_context *context,
                                          struct ibv_parent_domain_init_attr *attr)
{
    uint32_t known =
        IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS | IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT;
    if (!attr->pd || attr->comp_mask & ~known)
        return verbs_fail(EINVAL);
    struct stand_in_pd *made = malloc(sizeof *made);
    if (!made)
        return NULL;
    *made = (struct stand_in_pd){.pd = {context, attr->pd->handle},
                                 .inner = (struct stand_in_pd *)attr->pd,
                                 .td = (struct stand_in_td *)attr->td};
    made->inner->parent_domain_count++;
    if (made->td)
        made->td->parent_domain_count++;
    return &made->pd;
}

static struct ibv_td *alloc_td(struct ibv_context *context, struct ibv_td_init_attr *attr)
{
    if (attr->comp_mask)
        return verbs_fail(EINVAL);
    struct stand_in_td *made = calloc(1, sizeof *made);
    if (made)
        made->td.context = context;
    return (struct ibv_td *)made;
}

static int dealloc_td(struct ibv_td *td)
{
    if (((struct stand_in_td *)td)->parent_domain_count)
        return verbs_status(-EBUSY);
    free(td);
    return 0;
}

void verbs_offer_domains(struct verbs_context *verbs)
{
    verbs->alloc_parent_domain = alloc_parent_domain;
    verbs->alloc_td = alloc_td;
    verbs->dealloc_td = dealloc_td;
}
