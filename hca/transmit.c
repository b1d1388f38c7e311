#include <string.h>

#include "hca/accounting.h"
#include "hca/contexts.h"
#include "hca/services.h"
#include "model/wire/roce.h"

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

/* That of its next packet: each datagram has its own. */
static struct hca_address address_of(const struct hca_qp *qp)
{
    const struct send_request *next = qp->core.requester.sending;
    return wire_is_datagram(qp->core.service) && next ? hca_send_of(next)->address : qp->address;
}

static uint32_t lane_of(const struct hca_qp *qp)
{
    return qp->hca->port->lane_of_sl[address_of(qp).sl];
}

/* A request counts only once its doorbell has arrived. The QP's timer rings for that. */
static inline enum qp_offer offer_of(struct hca_qp *qp, enum qp_side side)
{
    enum qp_offer offer = qp_offer(&qp->core, side);
    const struct send_request *next = qp->core.requester.sending;
    if (side != QP_REQUESTER || !next)
        return offer;
    if (offer == QP_OFFERS_NOTHING) {
        account_hold(qp);
    } else if (qp->hca->timing && hca_send_of(next)->seen_ps > qp->hca->kernel->now_ps) {
        alarm_hasten(&qp->timer, qp->hca->kernel, hca_send_of(next)->seen_ps);
        qp->awaited[side] = AWAITED_NOTHING;
        return QP_OFFERS_NOTHING;
    }
    return offer;
}

/* Puts the side in line, unless it is in it or has nothing to send. Returns whether it has joined.
 */
static inline bool line_up(struct hca_qp *qp, enum qp_side side)
{
    if (side == QP_REQUESTER && qp->turns.of_kind[side].is_in_line)
        return false;
    enum qp_offer offer = offer_of(qp, side);
    if (offer == QP_OFFERS_NOTHING)
        return false;
    bool is_express = has_express_acknowledge(qp, offer);
    uint32_t kind = is_express ? TURN_ACKNOWLEDGE : side;
    if (qp->turns.of_kind[kind].is_in_line)
        return false;
    if (!is_express) {
        if (qp->extras && congestion_must_wait(qp)) {
            qp->awaited[side] = WAIT_PACING;
            return false;
        }
        qp->joined_ps = qp->hca->kernel->now_ps;
    }
    uint32_t lane_index = lane_of(qp);
    struct transmit_lane *lane = &qp->hca->transmitter.lanes[lane_index];
    join_line(is_express ? &lane->acknowledges : &lane->messages, qp, kind);
    qp->hca->port->offered_lanes |= UINT32_C(1) << lane_index;
    return true;
}

/* Settling can post and complete, which must not happen in the middle of serving a line. */
static void settle_soon(struct hca_qp *qp)
{
    alarm_hasten(&qp->timer, qp->hca->kernel, qp->hca->kernel->now_ps);
}

/* Returns whether the payload is in the packet already. */
RARE_PATH static bool fetch_payload(struct hca_qp *qp, enum qp_side side,
                                    const struct qp_span *source, struct packet *packet)
{
    struct hca *hca = qp->hca;
    struct memory_ranges memory;
    hca_resolve(qp, source, source->send ? QP_LOCAL_READ : QP_REMOTE_READ, &memory);
    if (memory.count || memory.inline_bytes) {
        packet->wire.payload = pool_take(&hca->packets->payloads);
        if (!packet->wire.payload) {
            kernel_run_out_of_memory(hca->kernel);
            return false;
        }
    }
    if (memory.inline_bytes) {
        memcpy(packet->wire.payload, memory.inline_bytes, source->bytes);
        return true;
    }
    struct dma_job job = {
        .kind = DMA_FETCH, .qp = qp, .side = side, .origin = packet->origin, .packet = packet};
    job.bytes = source->bytes;
    dma_job_describe(&job, packet);
    return dma_submit(&hca->fetches, &job, &memory, packet->ready_ps);
}

/* IP stands in for the GRH, so that costs nothing more. */
RARE_PATH static void frame_for_ethernet(const struct hca_qp *qp, struct packet *packet,
                                         uint32_t payload_bytes)
{
    packet->length_bytes = (uint16_t)wire_link_bytes(true, packet->wire.opcode, payload_bytes);
    packet->credit_blocks = (uint8_t)wire_credit_blocks(packet->length_bytes);
    packet->source_port = roce_source_port(packet->wire.grh ? packet->wire.grh->flow_label : 0,
                                           qp->core.number, packet->wire.dest_qp);
}

/* An adapter on Ethernet always has services, so InfiniBand's plain packets pay for no test. */
RARE_PATH static void label_packet(struct hca_qp *qp, const struct send_request *send,
                                   struct packet *packet)
{
    services_label(qp, send, packet);
    if (qp->hca->port->is_ethernet)
        frame_for_ethernet(qp, packet, packet->wire.payload_bytes);
}

RARE_PATH static void finish_extended_response(struct hca_qp *qp, struct wire_packet *wire)
{
    struct hca *hca = qp->hca;
    if (qp->core.service == WIRE_RD)
        contexts_address_response(qp, wire);
    /* The core lends the gap report of an ACK only for a moment. */
    const uint8_t *report = wire->payload;
    if (!report)
        return;
    wire->payload = pool_take(&hca->packets->payloads);
    if (wire->payload)
        memcpy(wire->payload, report, wire->payload_bytes);
    else
        kernel_run_out_of_memory(hca->kernel);
}

static inline struct packet *make_packet(struct hca_qp *qp, enum qp_side side,
                                         struct qp_span *source)
{
    struct hca *hca = qp->hca;
    struct packet *packet = pool_take(&hca->packets->packets);
    if (!packet) {
        kernel_run_out_of_memory(hca->kernel);
        return NULL;
    }
    packet->tally = qp->owner->packet_tally ? qp->owner->packet_tally(qp) : NULL;
    if (packet->tally)
        ++*packet->tally;
    struct hca_address address = address_of(qp);
    struct qp_outgoing outgoing = qp_pull(&qp->core, side, &packet->wire);
    if (outgoing.is_void) {
        packet_free(hca->packets, packet);
        settle_soon(qp);
        return NULL;
    }
    if (qp->core.requester.reads_outstanding)
        hca_time_holds(qp);
    packet->wire.dlid = address.dlid;
    packet->wire.slid = (uint16_t)(hca->port->lid + address.source_bits);
    packet->wire.sl = address.sl;
    packet->length_bytes =
        (uint16_t)wire_length_bytes(packet->wire.opcode, packet->wire.payload_bytes);
    if (hca->services)
        label_packet(qp, outgoing.source.send, packet);
    if (qp->core.extension && side == QP_RESPONDER)
        finish_extended_response(qp, &packet->wire);
    packet->credit_blocks = (uint8_t)wire_credit_blocks(packet->length_bytes);
    packet->lane = hca->port->lane_of_sl[address.sl];
    packet->resent = outgoing.resent;
    packet->is_adaptive = qp->core.attributes.out_of_order;
    packet->sender = qp;
    packet->sender_life = qp->life;
    packet->connection = qp->connection;
    packet->origin =
        outgoing.source.send ? hca_send_of(outgoing.source.send)->origin : (struct origin){0};
    packet->waits = qp->waits;
    *source = outgoing.source;
    return packet;
}

/* A request or a response, with its payload on the way. */
static struct packet *make_message(struct hca_qp *qp, enum qp_side side)
{
    struct qp_span source;
    struct packet *packet = make_packet(qp, side, &source);
    if (!packet)
        return NULL;
    const struct hca_send *send = source.send ? hca_send_of(source.send) : NULL;
    if (qp->owner->fill_packet && send)
        qp->owner->fill_packet(qp, send, packet);
    struct booking booking = {.ready_ps = qp->hca->kernel->now_ps};
    if (qp->hca->timing)
        booking = timing_book_packet(qp, packet, send && send->is_inline ? 0 : source.bytes);
    packet->ready_ps = booking.ready_ps;
    account_making(qp, side, send, packet, booking);
    packet->fetched =
        !source.bytes || !qp->owner->resolve || fetch_payload(qp, side, &source, packet);
    if (qp->extras)
        congestion_note_packet(qp, send, packet);
    return packet;
}

static uint64_t stage_ps(const struct hca *hca, const struct packet *packet)
{
    return hca->timing ? timing_stage_ps(hca, packet) : 0;
}

/* A QP's SL can change while it is in line. It then goes to the end of its new lane's line. */
static bool is_misplaced(struct hca_qp *qp, const struct transmit_lane *lane)
{
    bool is_elsewhere = &qp->hca->transmitter.lanes[lane_of(qp)] != lane;
    if (is_elsewhere)
        settle_soon(qp);
    return is_elsewhere;
}

/* Makes one packet for the first in line that still has one. */
static bool stage_next(struct hca *hca, struct transmit_lane *lane)
{
    while (lane->messages.first && !hca->kernel->out_of_memory) {
        struct turn *turn = leave_line(&lane->messages);
        struct hca_qp *qp = qp_of(turn);
        enum qp_side side = turn->kind;
        if (offer_of(qp, side) == QP_OFFERS_NOTHING || is_misplaced(qp, lane))
            continue;
        struct packet *packet = make_message(qp, side);
        if (!packet)
            continue;
        packet_queue_push(&lane->staged, packet);
        lane->staged_ps += stage_ps(hca, packet);
        qp->turns.staged_responses += side == QP_RESPONDER;
        if (line_up(qp, side) && lane_of(qp) != packet->lane)
            hca->port->wake(hca->port);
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
        uint32_t blocks = qp->hca->services && hca_path(qp).grh ? 2 : 1;
        if (has_one && credit_blocks < blocks) {
            *wanted_blocks = blocks;
            return NULL;
        }
        leave_line(&lane->acknowledges);
        if (!has_one || is_misplaced(qp, lane))
            continue;
        struct packet *packet = make_packet(qp, QP_RESPONDER, &(struct qp_span){0});
        /* One ACK may not have said all that a selective or RD responder has to say. */
        if (qp->core.extension && qp_offer(&qp->core, QP_RESPONDER))
            settle_soon(qp);
        return packet;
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
    if (packet->ready_ps > hca->kernel->now_ps) {
        hca->port->wake_at(hca->port, packet->ready_ps);
        return NULL;
    }
    if (packet->credit_blocks > credit_blocks) {
        *wanted_blocks = packet->credit_blocks;
        return NULL;
    }
    packet_queue_pop(&lane->staged);
    lane->staged_ps -= stage_ps(hca, packet);
    if (packet->waits)
        account_leaving(packet, hca->kernel->now_ps);
    packet->sender->turns.staged_responses -=
        !!(wire_traits(packet->wire.opcode) & WIRE_IS_RESPONSE);
    look_ahead(hca, lane);
    return packet;
}

static void finish_unreliable(struct action *action)
{
    struct hca *hca = CONTAINER_OF(action, struct hca, transmitter.unreliable.alarm.action);
    if (hca->services)
        services_finish_loopback(hca);
    struct hca_qp *qp = hca->transmitter.unreliable.qp;
    if (qp->life != hca->transmitter.unreliable.life)
        return;
    qp_packet_gone(&qp->core, hca->transmitter.unreliable.psn, hca->kernel->now_ps);
    hca_settle(qp);
}

static void tell_sender(struct hca *hca, const struct packet *packet)
{
    struct hca_qp *qp = packet->sender;
    uint64_t now_ps = hca->kernel->now_ps;
    hca->resent_packets += packet->resent;
    if (!wire_is_reliable(qp->core.service)) {
        if (wire_is_multicast_lid(packet->wire.dlid))
            services_start_loopback(hca, packet);
        hca->transmitter.unreliable.qp = qp;
        hca->transmitter.unreliable.psn = packet->wire.psn;
        hca->transmitter.unreliable.life = packet->sender_life;
        alarm_set(&hca->transmitter.unreliable.alarm, hca->kernel,
                  now_ps + pace_duration_ps(hca->port->pace, packet->length_bytes));
    } else if (qp->life == packet->sender_life) {
        qp_packet_left(&qp->core, &packet->wire, now_ps);
        /* Only a fatal NAK changes more than the timer by leaving. */
        if (qp->core.responder.fault)
            hca_settle(qp);
        else
            alarm_hasten(&qp->timer, hca->kernel, qp_deadline_ps(&qp->core));
    }
}

RARE_PATH static struct packet *pull_notice(struct transmit_lane *lane)
{
    struct packet *packet = packet_queue_pop(&lane->notices);
    congestion_notice_left(packet);
    return packet;
}

HOT_PATH static struct packet *pull(void *adapter, uint32_t lane_index, uint32_t credit_blocks,
                                    uint32_t *wanted_blocks)
{
    struct hca *hca = adapter;
    struct transmit_lane *lane = &hca->transmitter.lanes[lane_index];
    if (lane->notices.last) {
        *wanted_blocks = !credit_blocks;
        return credit_blocks ? pull_notice(lane) : NULL;
    }
    struct packet *packet = pull_acknowledge(lane, credit_blocks, wanted_blocks);
    if (!packet && !*wanted_blocks)
        packet = pull_staged(hca, lane, credit_blocks, wanted_blocks);
    if (packet)
        tell_sender(hca, packet);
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
    if (hca->transmitter.lookahead_ps)
        look_ahead(hca, &hca->transmitter.lanes[lane_of(qp)]);
    hca->port->wake(hca->port);
}

static struct turn *likely_turn(const struct transmit_lane *lane)
{
    return lane->acknowledges.first ? lane->acknowledges.first : lane->messages.first;
}

bool transmit_prefetch(const struct hca *hca)
{
    const struct transmit_lane *lane = hca->transmitter.lanes;
    prefetch_bytes(lane->staged.last, lane->staged.last ? sizeof(struct packet) : 0);
    __builtin_prefetch(likely_turn(lane));
    return likely_turn(lane) != NULL;
}

const struct hca_qp *transmit_likely_next(const struct hca *hca)
{
    struct turn *turn = likely_turn(hca->transmitter.lanes);
    return turn ? qp_of(turn) : NULL;
}

void transmit_notice(struct hca_qp *qp, const struct wire_packet *wire)
{
    struct hca *hca = qp->hca;
    struct packet *packet = pool_take(&hca->packets->packets);
    if (!packet) {
        kernel_run_out_of_memory(hca->kernel);
        return;
    }
    *packet = (struct packet){
        .lane = hca->port->lane_of_sl[wire->sl],
        .credit_blocks = 1,
        .length_bytes = (uint16_t)wire_length_bytes(wire->opcode, wire->payload_bytes),
        .wire = *wire,
        .sender = qp,
        .connection = qp->connection,
    };
    packet->wire.slid = hca->port->lid;
    if (hca->port->is_ethernet)
        frame_for_ethernet(qp, packet, wire->payload_bytes);
    packet_queue_push(&hca->transmitter.lanes[packet->lane].notices, packet);
    hca->port->offered_lanes |= UINT32_C(1) << packet->lane;
    hca->port->wake(hca->port);
}

void transmit_fetched(struct hca *hca, struct packet *packet)
{
    packet->fetched = true;
    if (packet == packet_queue_first(&hca->transmitter.lanes[packet->lane].staged))
        hca->port->wake(hca->port);
}

bool transmit_init(struct hca *hca)
{
    static const struct action_type unreliable = {.run = finish_unreliable};
    struct transmitter *transmitter = &hca->transmitter;
    alarm_init(&transmitter->unreliable.alarm, hca->kernel, PHASE_TIMER, &unreliable);
    transmitter->lookahead_ps = hca->timing ? timing_lookahead_ps(hca) : 0;
    transmitter->lanes =
        arena_alloc(&hca->kernel->arena, hca->port->lane_count, sizeof *transmitter->lanes);
    hca->port->pull = pull;
    return transmitter->lanes != NULL;
}
