#include "hca/hca.h"

static void join_line(struct turn_line *line, struct hca_qp *qp, uint32_t kind)
{
    struct turn *turn = &qp->turns.of_kind[kind];
    *turn = (struct turn){.kind = (uint8_t)kind, .is_in_line = true};
    *(line->first ? &line->last->next : &line->first) = turn;
    line->last = turn;
}

static struct hca_qp *qp_of(struct turn *turn)
{
    return CONTAINER_OF(turn - turn->kind, struct hca_qp, turns.of_kind);
}

static struct turn *leave_line(struct turn_line *line)
{
    struct turn *turn = line->first;
    line->first = turn->next;
    turn->is_in_line = false;
    return turn;
}

/* An ACK may skip the line unless that would put it ahead of its own QP's Read responses. */
static bool has_express_acknowledge(const struct hca_qp *qp, enum qp_offer offer)
{
    return offer == QP_OFFERS_ACKNOWLEDGE && !qp->turns.staged_responses;
}

/* Returns whether the side has joined a line that it was not in. */
static bool line_up(struct hca_qp *qp, enum qp_side side)
{
    enum qp_offer offer = qp_offer(&qp->core, side);
    if (offer == QP_OFFERS_NOTHING)
        return false;
    struct transmit_lane *lane = &qp->hca->transmitter.lanes[qp->lane];
    bool is_express = has_express_acknowledge(qp, offer);
    uint32_t kind = is_express ? TURN_ACKNOWLEDGE : side;
    if (qp->turns.of_kind[kind].is_in_line)
        return false;
    join_line(is_express ? &lane->acknowledges : &lane->messages, qp, kind);
    return true;
}

static struct packet *make_packet(struct hca_qp *qp, enum qp_side side)
{
    struct hca *hca = qp->hca;
    struct packet *packet = pool_take(hca->packets);
    if (!packet) {
        kernel_run_out_of_memory(hca->kernel);
        return NULL;
    }
    struct qp_outgoing outgoing = qp_pull(&qp->core, side, &packet->wire);
    packet->wire.dlid = qp->address.dlid;
    packet->wire.slid = hca->port->lid;
    packet->wire.sl = qp->address.sl;
    packet->length_bytes = (uint16_t)wire_length_bytes(packet->wire.opcode, outgoing.source.bytes);
    packet->credit_blocks = (uint8_t)wire_credit_blocks(packet->length_bytes);
    packet->lane = qp->lane;
    packet->resent = outgoing.resent;
    packet->sender = qp;
    packet->connection = qp->connection;
    packet->fetched = !outgoing.source.bytes;
    if (!packet->fetched)
        dma_submit(&hca->fetches,
                   &(struct dma_transfer){
                       .qp = qp, .side = side, .memory = outgoing.source, .packet = packet});
    return packet;
}

/* Makes one packet for the first in line that still has one. */
static bool stage_next(struct hca *hca, struct transmit_lane *lane)
{
    while (lane->messages.first) {
        struct turn *turn = leave_line(&lane->messages);
        struct hca_qp *qp = qp_of(turn);
        enum qp_side side = turn->kind;
        if (qp_offer(&qp->core, side) == QP_OFFERS_NOTHING)
            continue;
        struct packet *packet = make_packet(qp, side);
        if (!packet)
            return false;
        packet_queue_push(&lane->staged, packet);
        lane->staged_ps += pace_duration_ps(hca->port->pace, packet->length_bytes);
        qp->turns.staged_responses += side == QP_RESPONDER;
        line_up(qp, side);
        return true;
    }
    return false;
}

static void look_ahead(struct hca *hca, struct transmit_lane *lane)
{
    while (lane->staged_ps < hca->transmitter.lookahead_ps && stage_next(hca, lane))
        continue;
}

static struct packet *pull_acknowledge(struct transmit_lane *lane, uint32_t credit_blocks,
                                       uint32_t *wanted_blocks)
{
    while (lane->acknowledges.first) {
        struct hca_qp *qp = qp_of(lane->acknowledges.first);
        bool has_one = has_express_acknowledge(qp, qp_offer(&qp->core, QP_RESPONDER));
        if (has_one && credit_blocks == 0) {
            *wanted_blocks = 1;
            return NULL;
        }
        leave_line(&lane->acknowledges);
        if (has_one)
            return make_packet(qp, QP_RESPONDER);
    }
    return NULL;
}

static struct packet *pull_staged(struct hca *hca, struct transmit_lane *lane,
                                  uint32_t credit_blocks, uint32_t *wanted_blocks)
{
    if (!lane->staged.last && !stage_next(hca, lane))
        return NULL;
    struct packet *packet = packet_queue_first(&lane->staged);
    if (!packet->fetched)
        return NULL;
    if (packet->credit_blocks > credit_blocks) {
        *wanted_blocks = packet->credit_blocks;
        return NULL;
    }
    packet_queue_pop(&lane->staged);
    lane->staged_ps -= pace_duration_ps(hca->port->pace, packet->length_bytes);
    packet->sender->turns.staged_responses -=
        !!(wire_traits(packet->wire.opcode) & WIRE_IS_RESPONSE);
    look_ahead(hca, lane);
    return packet;
}

static struct packet *pull(void *adapter, uint32_t lane_index, uint32_t credit_blocks,
                           uint32_t *wanted_blocks)
{
    struct hca *hca = adapter;
    struct transmit_lane *lane = &hca->transmitter.lanes[lane_index];
    struct packet *packet = pull_acknowledge(lane, credit_blocks, wanted_blocks);
    if (!packet && !*wanted_blocks)
        packet = pull_staged(hca, lane, credit_blocks, wanted_blocks);
    if (packet) {
        hca->resent_packets += packet->resent;
        qp_packet_left(&packet->sender->core, &packet->wire, hca->kernel->now_ps);
        hca_settle(packet->sender);
    }
    if (!lane->acknowledges.first && !lane->messages.first && !lane->staged.last)
        hca->port->offered_lanes &= ~(UINT32_C(1) << lane_index);
    return packet;
}

void transmit_offer(struct hca_qp *qp)
{
    bool has_joined = line_up(qp, QP_REQUESTER);
    has_joined |= line_up(qp, QP_RESPONDER);
    if (!has_joined)
        return;
    struct hca *hca = qp->hca;
    look_ahead(hca, &hca->transmitter.lanes[qp->lane]);
    hca->port->offered_lanes |= UINT32_C(1) << qp->lane;
    hca->port->wake(hca->port);
}

const struct hca_qp *transmit_likely_next(const struct hca *hca)
{
    const struct transmit_lane *lane = hca->transmitter.lanes;
    struct turn *turn = lane->acknowledges.first ? lane->acknowledges.first : lane->messages.first;
    prefetch_bytes(lane->staged.last, lane->staged.last ? sizeof(struct packet) : 0);
    return turn ? qp_of(turn) : NULL;
}

void transmit_commit_fetch(const struct dma_transfer *transfer)
{
    transfer->packet->fetched = true;
}

void transmit_notify_fetch(const struct dma_transfer *transfer)
{
    struct hca *hca = transfer->qp->hca;
    if (transfer->packet ==
        packet_queue_first(&hca->transmitter.lanes[transfer->packet->lane].staged))
        hca->port->wake(hca->port);
}

bool transmit_init(struct hca *hca)
{
    struct transmitter *transmitter = &hca->transmitter;
    /* The packet at the head is as good as gone, so it must not count towards hiding the latency.
     */
    uint64_t latency_ps = hca->profile->dma_read_latency_ps;
    uint32_t longest_bytes = wire_length_bytes(WIRE_RDMA_WRITE_FIRST, WIRE_MAX_MTU_BYTES);
    transmitter->lookahead_ps =
        latency_ps ? latency_ps + pace_duration_ps(hca->port->pace, longest_bytes) : 0;
    transmitter->lanes =
        arena_alloc(&hca->kernel->arena, hca->port->lane_count, sizeof *transmitter->lanes);
    hca->port->pull = pull;
    return transmitter->lanes != NULL;
}
