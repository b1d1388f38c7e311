#include "hca/contexts.h"

#include "hca/services.h"
#include "hca/transport/context.h"

enum {
    BUCKET_COUNT = 127
};

struct hca_context {
    struct ee_context core;
    struct hca_context *next; /* in its bucket */
    uint16_t peer_lid;        /* the lowest, where LMC gives the port several */
    /* For QPs whose own GRH leads to another peer. NULL until a packet with one has come. */
    const struct wire_grh *reply_grh;
};

static uint16_t base_lid(const struct hca *hca, uint16_t lid)
{
    return (uint16_t)(lid >> hca->port->lmc << hca->port->lmc);
}

static struct hca_context *find_or_make(struct hca *hca, uint16_t peer_lid, uint32_t number)
{
    struct arena *arena = &hca->kernel->arena;
    if (!hca->contexts)
        hca->contexts = arena_alloc(arena, BUCKET_COUNT, sizeof(struct hca_context *));
    if (!hca->contexts)
        return NULL;
    struct hca_context **link = &hca->contexts[(peer_lid + 31 * number) % BUCKET_COUNT];
    while (*link && ((*link)->peer_lid != peer_lid || (*link)->core.number != number))
        link = &(*link)->next;
    if (*link)
        return *link;
    *link = arena_alloc(arena, 1, sizeof **link);
    if (*link)
        **link = (struct hca_context){.core.number = number, .peer_lid = peer_lid};
    return *link;
}

RARE_PATH struct ee_context *hca_context(struct hca *hca, uint16_t peer_lid, uint32_t number)
{
    struct hca_context *context = find_or_make(hca, base_lid(hca, peer_lid), number);
    if (!context)
        kernel_run_out_of_memory(hca->kernel);
    return context ? &context->core : NULL;
}

static bool is_own_peer(const struct hca_qp *qp, const struct hca_context *context)
{
    return base_lid(qp->hca, qp->address.dlid) == context->peer_lid;
}

struct ee_context *contexts_find(struct qp *core, const struct wire_packet *packet)
{
    const struct hca_qp *qp = CONTAINER_OF(core, struct hca_qp, core);
    struct ee_context *found = hca_context(qp->hca, packet->slid, packet->ee_context);
    struct hca_context *context = found ? CONTAINER_OF(found, struct hca_context, core) : NULL;
    if (!context || !packet->grh || context->reply_grh)
        return found;
    struct wire_grh grh = *packet->grh;
    memcpy(grh.dest_gid, packet->grh->source_gid, WIRE_GID_BYTES);
    context->reply_grh = hca_keep_grh(qp->hca, grh);
    return context->reply_grh ? found : NULL;
}

void contexts_wake(struct qp *core)
{
    struct hca_qp *qp = CONTAINER_OF(core, struct hca_qp, core);
    const struct ee_context *wanted = core->context_user->wanted;
    /* Reports take the peer of its latest message for the QP's. */
    if (wanted && wanted->holder == core)
        qp->address = hca_send_of(core->context_user->request)->address;
    alarm_hasten(&qp->timer, qp->hca->kernel, qp->hca->kernel->now_ps);
}

void contexts_address_response(const struct hca_qp *qp, struct wire_packet *wire)
{
    const struct hca_context *context =
        CONST_CONTAINER_OF(qp->core.context_user->answered, struct hca_context, core);
    wire->dlid = is_own_peer(qp, context) ? qp->address.dlid : context->peer_lid;
    if (wire->grh && context->reply_grh &&
        memcmp(wire->grh->dest_gid, context->reply_grh->dest_gid, WIRE_GID_BYTES) != 0)
        wire->grh = context->reply_grh;
}
