#include "tests/hca/transport/garbage.h"

#include "model/wire/gap_report.h"

static uint32_t random_length(struct dice *dice)
{
    static const uint32_t edges[] = {
        0, 1, MTU, MTU, MTU + 1, 2 * MTU, 3 * MTU, 1U << 31, (1U << 31) + 1, UINT32_MAX};
    return edges[dice->roll(dice, COUNT_OF(edges))];
}

/* Most of it is nearly right, since the rest gets no further than the first check. */
static struct wire_packet garbage(struct dice *dice, const struct settings *settings)
{
    struct wire_packet head = {0};
    head.opcode = (uint8_t)(dice->roll(dice, 8) ? settings->service | dice->roll(dice, 0x18)
                                                : dice->roll(dice, 0x100));
    head.psn =
        psn_add(settings->psn[0], (uint32_t)dice->roll(dice, dice->roll(dice, 8) ? 12 : 1U << 24));
    head.is_selective = dice->roll(dice, 8);
    head.is_repeat = dice->roll(dice, 2);
    head.ack_request = dice->roll(dice, 2);
    head.syndrome = (uint8_t)dice->roll(dice, 0x100);
    head.payload_bytes = (uint16_t)random_length(dice);
    head.dma_bytes = random_length(dice);
    head.virtual_address =
        (dice->roll(dice, UINT64_MAX) | MEMORY_BYTES) & ~(dice->roll(dice, 4) ? UINT64_C(7) : 0);
    head.msn = (uint32_t)dice->roll(dice, 8);
    head.qkey = dice->roll(dice, 8) ? QKEY : 0;
    head.rkey = head.immediate = dice->roll(dice, 8) ? 0 : BAD_KEY;
    return head;
}

/* Q1. */
static void change_state(struct end *end, struct dice *dice)
{
    static const enum qp_state onward[] = {
        [QP_RESET] = QP_INIT, [QP_INIT] = QP_RTR, [QP_RTR] = QP_RTS,  [QP_RTS] = QP_SQD,
        [QP_SQD] = QP_RTS,    [QP_SQE] = QP_RTS,  [QP_ERR] = QP_RESET};
    enum qp_state state = onward[end->qp.state];
    if (end->qp.state != QP_RESET && dice->roll(dice, 8) == 0)
        state = dice->roll(dice, 2) ? QP_ERR : QP_RESET;
    move_to(end, state);
}

static void post_anything(struct end *end, struct dice *dice)
{
    if (end->receives_posted < MAX_REQUESTS)
        post_receive(end, end->receives_posted, 3 * MTU);
    if (end->qp.state < QP_RTS || end->sends_posted == MAX_REQUESTS)
        return;
    struct send_request request = {.opcode = (enum wr_opcode)dice->roll(dice, WR_OPCODE_COUNT),
                                   .remote_qkey = QKEY};
    request.bytes = wr_traits(&request) & WR_IS_ATOMIC ? WIRE_ATOMIC_BYTES
                                                       : (uint32_t)dice->roll(dice, 4) * MTU;
    request.fence = dice->roll(dice, 4) == 0;
    request.rkey = dice->roll(dice, 30) ? 0 : BAD_KEY;
    post_request(end, request);
}

static void forge_gap_report(struct end *end, struct dice *dice)
{
    struct packet packet = {.head = garbage(dice, &end->pair->settings)};
    packet.head.opcode = WIRE_ACKNOWLEDGE;
    packet.head.syndrome = dice->roll(dice, 2) ? WIRE_ACK : WIRE_NAK_SEQUENCE;
    packet.head.payload_bytes = WIRE_GAP_REPORT_BYTES;
    for (uint32_t i = 0; i < WIRE_GAP_REPORT_BYTES; i++)
        packet.payload[i] = (uint8_t)dice->roll(dice, i % 2 ? 8 : dice->roll(dice, 8) ? 2 : 0x100);
    deliver(end, packet);
}

static void take_random_step(struct pair *pair, struct dice *dice)
{
    struct end *end = &pair->ends[dice->roll(dice, 2)];
    enum qp_side side = dice->roll(dice, 2) ? QP_REQUESTER : QP_RESPONDER;
    uint64_t action = dice->roll(dice, 14);
    if (action == 0 && end->attributes.is_selective)
        forge_gap_report(end, dice);
    else if (action < 4)
        forge(end, garbage(dice, &pair->settings));
    else if (action == 6 && (end->qp.state != QP_RTS || dice->roll(dice, 3) == 0))
        change_state(end, dice);
    else if (action == 7)
        post_anything(end, dice);
    else if (action == 8 && dice->roll(dice, 8) == 0)
        end->bad_send_keys[dice->roll(dice, MAX_REQUESTS)] = end->remote_keys_are_dead =
            dice->roll(dice, 2);
    else if (action == 4)
        commit(end, side);
    else if (action == 5)
        move_clock(pair, pair->now_ps + TTR_PS / 2);
    else if (offers(end, side))
        pass(end, side);
}

void endure_garbage(struct dice *dice, uint32_t step_count)
{
    static const enum wire_service services[] = {WIRE_RC, WIRE_RC, WIRE_RC,
                                                 WIRE_UC, WIRE_UD, WIRE_RD};
    struct settings settings = usual_settings();
    settings.psn[0] = settings.psn[1] = PSN_MASK - (uint32_t)dice->roll(dice, 12);
    settings.max_dest_rd_atomic = (uint8_t)dice->roll(dice, 5);
    settings.rnr_retry = 2;
    settings.defer_commits = dice->roll(dice, 2);
    settings.service = services[dice->roll(dice, COUNT_OF(services))];
    settings.uses_credits = dice->roll(dice, 2);
    settings.advertise_credits_every = (uint32_t)dice->roll(dice, 3);
    settings.is_selective[0] = dice->roll(dice, 2);
    settings.is_selective[1] = settings.is_selective[0] != !dice->roll(dice, 8);
    settings.reorder_window = dice->roll(dice, 4) ? 0 : 3;
    struct pair *pair = pair_open(settings);
    for (uint32_t i = 0; i < 12; i++)
        post_anything(&pair->ends[i % 2], dice);
    for (uint32_t step = 0; step < step_count; step++)
        take_random_step(pair, dice);
    /* Once the network falls silent, every request must come back, one way or another. */
    for (struct end *end = pair->a; end <= pair->b; end++) {
        if (end->qp.state == QP_SQD)
            move_to(end, QP_RTS);
        while (commit(end, QP_REQUESTER))
            continue;
        for (lose_all(end, QP_REQUESTER); deadline_ps(end) != TRANSPORT_NEVER;
             lose_all(end, QP_REQUESTER))
            move_clock(pair, max_u64(pair->now_ps, deadline_ps(end)));
        while (commit(end, QP_REQUESTER))
            continue;
        REQUIRE(end->sends_done == end->sends_posted);
    }
    pair_close(pair);
}
