/* Any packet is safe to give to the core. The sanitizers and the fixture do much of the checking.
 */
#include "tests/hca/transport/fixture.h"

static uint32_t random_length(uint64_t *random)
{
    static const uint32_t edges[] = {
        0, 1, MTU, MTU, MTU + 1, 2 * MTU, 3 * MTU, 1U << 31, (1U << 31) + 1, UINT32_MAX};
    return edges[test_random(random, COUNT_OF(edges))];
}

/* Most of it is nearly right, since the rest gets no further than the first check. */
static struct wire_packet garbage(uint64_t *random, const struct settings *settings)
{
    struct wire_packet head = {0};
    head.opcode = (uint8_t)(test_random(random, 8) ? settings->service | test_random(random, 0x18)
                                                   : test_random(random, 0x100));
    head.psn = psn_add(settings->psn[0],
                       (uint32_t)test_random(random, test_random(random, 8) ? 12 : 1U << 24));
    head.ack_request = test_random(random, 2);
    head.syndrome = (uint8_t)test_random(random, 0x100);
    head.payload_bytes = (uint16_t)random_length(random);
    head.dma_bytes = random_length(random);
    head.virtual_address = (test_random(random, UINT64_MAX) | MEMORY_BYTES) &
                           ~(test_random(random, 4) ? UINT64_C(7) : 0);
    head.msn = (uint32_t)test_random(random, 8);
    head.qkey = test_random(random, 8) ? QKEY : 0;
    head.rkey = head.immediate = test_random(random, 8) ? 0 : BAD_KEY;
    return head;
}

/* Q1. */
static void change_state(struct end *end, uint64_t *random)
{
    static const enum qp_state onward[] = {
        [QP_RESET] = QP_INIT, [QP_INIT] = QP_RTR, [QP_RTR] = QP_RTS,  [QP_RTS] = QP_SQD,
        [QP_SQD] = QP_RTS,    [QP_SQE] = QP_RTS,  [QP_ERR] = QP_RESET};
    enum qp_state state = onward[end->qp.state];
    if (end->qp.state != QP_RESET && test_random(random, 8) == 0)
        state = test_random(random, 2) ? QP_ERR : QP_RESET;
    move_to(end, state);
}

static void post_anything(struct end *end, uint64_t *random)
{
    if (end->receives_posted < MAX_REQUESTS)
        post_receive(end, end->receives_posted, 3 * MTU);
    if (end->qp.state < QP_RTS || end->sends_posted == MAX_REQUESTS)
        return;
    struct send_request request = {.opcode = (enum wr_opcode)test_random(random, WR_OPCODE_COUNT),
                                   .remote_qkey = QKEY};
    request.bytes = wr_traits(&request) & WR_IS_ATOMIC ? WIRE_ATOMIC_BYTES
                                                       : (uint32_t)test_random(random, 4) * MTU;
    request.fence = test_random(random, 4) == 0;
    request.rkey = test_random(random, 30) ? 0 : BAD_KEY;
    post_request(end, request);
}

static void take_random_step(struct pair *pair, uint64_t *random)
{
    struct end *end = &pair->ends[test_random(random, 2)];
    enum qp_side side = test_random(random, 2) ? QP_REQUESTER : QP_RESPONDER;
    uint64_t action = test_random(random, 14);
    if (action < 4)
        forge(end, garbage(random, &pair->settings));
    else if (action == 6 && (end->qp.state != QP_RTS || test_random(random, 3) == 0))
        change_state(end, random);
    else if (action == 7)
        post_anything(end, random);
    else if (action == 8 && test_random(random, 8) == 0)
        end->bad_send_keys[test_random(random, MAX_REQUESTS)] = end->remote_keys_are_dead =
            test_random(random, 2);
    else if (action == 4)
        commit(end, side);
    else if (action == 5)
        move_clock(pair, pair->now_ps + TTR_PS / 2);
    else if (offers(end, side))
        pass(end, side);
}

static void garbage_harms_no_memory_and_strands_no_request(void)
{
    static const enum wire_service services[] = {WIRE_RC, WIRE_RC, WIRE_RC, WIRE_UC, WIRE_UD};
    for (uint64_t seed = 1; seed <= test_seed_count(1000); seed++) {
        uint64_t random = seed;
        struct settings settings = usual_settings();
        settings.psn[0] = settings.psn[1] = PSN_MASK - (uint32_t)test_random(&random, 12);
        settings.max_dest_rd_atomic = (uint8_t)test_random(&random, 5);
        settings.rnr_retry = 2;
        settings.defer_commits = seed % 2;
        settings.service = services[seed % COUNT_OF(services)];
        settings.uses_credits = test_random(&random, 2);
        settings.advertise_credits_every = (uint32_t)test_random(&random, 3);
        struct pair *pair = pair_open(settings);
        for (uint32_t i = 0; i < 12; i++)
            post_anything(&pair->ends[i % 2], &random);
        for (uint32_t step = 0; step < 250; step++)
            take_random_step(pair, &random);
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
            CHECK_EQUAL(end->sends_done, end->sends_posted);
        }
        pair_close(pair);
    }
}

int main(void)
{
    return RUN_TESTS(TEST(garbage_harms_no_memory_and_strands_no_request));
}
