#include "hca/transport_api/device.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "model/wire/bytes.h"

static struct ibtwin_transport_qp *around(struct qp *core)
{
    return (struct ibtwin_transport_qp *)core;
}

uint8_t *user_memory(const struct ibtwin_transport_qp *qp, const struct qp_span *span,
                     enum qp_access access)
{
    if (span->send)
        return ((const struct user_send *)span->send)->buffer + span->address;
    if (span->receive)
        return ((const struct user_receive *)span->receive)->buffer + span->address;
    if (!qp->init.find_memory)
        return NULL;
    return qp->init.find_memory(qp->init.context, span->rkey, span->address, span->bytes, access);
}

static bool permits(struct qp *core, const struct qp_span *span, enum qp_access access)
{
    return user_memory(around(core), span, access) != NULL;
}

static bool place(struct qp *core, enum qp_side side, const struct qp_span *target,
                  const uint8_t *bytes)
{
    (void)side;
    /* A payload that never left this process may lie in its own target. */
    memmove(user_memory(around(core), target, QP_REMOTE_WRITE), bytes, target->bytes);
    return true;
}

static bool execute_atomic(struct qp *core, const struct wire_packet *request, uint64_t *original)
{
    struct qp_span target = {
        .address = request->virtual_address, .bytes = WIRE_ATOMIC_BYTES, .rkey = request->rkey};
    uint8_t *word = user_memory(around(core), &target, QP_REMOTE_ATOMIC);
    assert(word); /* the core has just asked */
    *original = take_little_endian(&(const uint8_t *){word}, WIRE_ATOMIC_BYTES);
    if (request->opcode == WIRE_FETCH_ADD)
        put_little_endian(&word, WIRE_ATOMIC_BYTES, *original + request->swap_add);
    else if (*original == request->compare)
        put_little_endian(&word, WIRE_ATOMIC_BYTES, request->swap_add);
    return true;
}

struct user_receive *user_pop_receive(struct ibtwin_transport_qp *qp)
{
    struct receive_request *receive = qp->first_receive;
    if (receive) {
        qp->first_receive = receive->next;
        qp->receive_count--;
    }
    return (struct user_receive *)receive;
}

static struct receive_request *take_receive(struct qp *core, const struct wire_packet *packet,
                                            uint32_t least_bytes)
{
    struct ibtwin_transport_qp *qp = around(core);
    if (!qp->first_receive || qp->first_receive->bytes < least_bytes)
        return NULL;
    struct user_receive *receive = user_pop_receive(qp);
    receive->wc.slid = packet->slid;
    receive->wc.sl = packet->sl;
    if (core->service == WIRE_UD) {
        receive->wc.src_qp = packet->source_qp;
        receive->wc.wc_flags = packet->grh ? IBTWIN_WC_GRH : 0;
    }
    return &receive->core;
}

static uint32_t count_receives(const struct qp *core)
{
    return core->attributes.ignores_credits
               ? RECEIVES_UNLIMITED
               : ((const struct ibtwin_transport_qp *)core)->receive_count;
}

static bool invalidate(struct qp *core, uint32_t rkey)
{
    const struct ibtwin_transport_init_attr *init = &around(core)->init;
    return init->invalidate && init->invalidate(init->context, rkey);
}

static bool execute_local(struct qp *core, const struct send_request *request)
{
    return invalidate(core, request->immediate);
}

/* The copy has its payload behind it. An RC QP has no use for a GRH. */
static struct wire_packet *keep(struct qp *core, const struct wire_packet *packet)
{
    (void)core;
    struct wire_packet *copy = malloc(sizeof *copy + packet->payload_bytes);
    if (!copy)
        return NULL;
    *copy = *packet;
    copy->grh = NULL;
    if (packet->payload_bytes)
        copy->payload = memcpy(copy + 1, packet->payload, packet->payload_bytes);
    return copy;
}

static void discard(struct qp *core, struct wire_packet *kept)
{
    (void)core;
    free(kept);
}

struct qp_device user_device(const struct ibtwin_transport_init_attr *init)
{
    return (struct qp_device){.ack_every = init->ack_every,
                              .advertise_credits_every = init->advertise_credits_every,
                              .timeout_factor = 1,
                              .permits = permits,
                              .place = place,
                              .execute_atomic = execute_atomic,
                              .take_receive = take_receive,
                              .count_receives = count_receives,
                              .execute_local = execute_local,
                              .invalidate = invalidate,
                              .keep = keep,
                              .discard = discard};
}
