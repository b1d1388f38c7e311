#include "hca/reorder.h"

/* A packet that is further ahead than the window means a loss, and is met as on any connection. */
static bool is_early(const struct hca_qp *qp, const struct packet *packet)
{
    return qp_early_by(&qp->core, &packet->wire) - 1 < qp->hca->commons->reorder_window;
}

static bool comes_before(const struct packet *a, const struct packet *b)
{
    return psn_distance(a->wire.psn, b->wire.psn) - 1 < PSN_HALF_RANGE;
}

static void hold(struct hca_qp *qp, struct packet **link, struct packet *packet)
{
    const struct wire_packet *latest_start = NULL;
    for (; *link && comes_before(*link, packet); link = &(*link)->next)
        if (wire_traits((*link)->wire.opcode) & WIRE_STARTS)
            latest_start = &(*link)->wire;
    if (*link && (*link)->wire.psn == packet->wire.psn &&
        (*link)->wire.opcode == packet->wire.opcode) {
        packet_free(qp->hca->packets, packet);
        return;
    }
    packet->next = *link;
    *link = packet;
    qp->hca->arriving = packet;
    packet->is_placed = qp_place_early(&qp->core, &packet->wire, latest_start);
    qp->hca->arriving = NULL;
}

/* With selective repeat it is the core that keeps early packets. */
static void receive_selectively(struct hca_qp *qp, struct packet *packet)
{
    hca_deliver(qp, packet);
    for (struct wire_packet *kept; (kept = qp_take_kept(&qp->core));)
        hca_deliver(qp, CONTAINER_OF(kept, struct packet, wire));
}

RARE_PATH void reorder_receive(struct hca_qp *qp, struct packet *packet)
{
    if (!qp->core.attributes.out_of_order ||
        (qp->core.attributes.is_selective && packet->wire.is_selective)) {
        receive_selectively(qp, packet);
        return;
    }
    enum qp_side side =
        wire_traits(packet->wire.opcode) & WIRE_IS_RESPONSE ? QP_REQUESTER : QP_RESPONDER;
    if (is_early(qp, packet) && hca_qp_extras(qp)) {
        PROBE(qp->hca, held, qp, packet);
        hold(qp, &qp->extras->early[side], packet);
        return;
    }
    hca_deliver(qp, packet);
    struct packet **first = qp->extras ? &qp->extras->early[side] : NULL;
    while (first && *first && !qp_early_by(&qp->core, &(*first)->wire)) {
        struct packet *next = *first;
        *first = next->next;
        hca_deliver(qp, next);
    }
}

void reorder_discard(struct hca_qp *qp)
{
    for (uint32_t side = 0; qp->extras && side < QP_SIDE_COUNT; side++) {
        while (qp->extras->early[side]) {
            struct packet *packet = qp->extras->early[side];
            qp->extras->early[side] = packet->next;
            packet_free(qp->hca->packets, packet);
        }
    }
}
