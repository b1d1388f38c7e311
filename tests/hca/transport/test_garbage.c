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
static struct wire_packet garbage(uint64_t *random, uint32_t near_psn)
{
    struct wire_packet head = {0};
    head.opcode = (uint8_t)test_random(random, test_random(random, 8) ? 0x13 : 0x100);
    head.psn =
        psn_add(near_psn, (uint32_t)test_random(random, test_random(random, 8) ? 12 : 1U << 24));
    head.ack_request = test_random(random, 2);
    head.syndrome = (uint8_t)test_random(random, 0x100);
    head.payload_bytes = (uint16_t)random_length(random);
    head.dma_bytes = random_length(random);
    head.virtual_address = test_random(random, UINT64_MAX) | MEMORY_BYTES;
    return head;
}

static void take_random_step(struct pair *pair, uint64_t *random)
{
    struct end *end = &pair->ends[test_random(random, 2)];
    enum qp_side side = test_random(random, 2) ? QP_REQUESTER : QP_RESPONDER;
    uint64_t action = test_random(random, 10);
    if (action < 4)
        forge(end, garbage(random, pair->settings.psn[0]));
    else if (action == 4)
        commit(end, side);
    else if (action == 5)
        move_clock(pair, pair->now_ps + TTR_PS / 2);
    else if (offers(end, side))
        pass(end, side);
}

static void garbage_harms_no_memory_and_strands_no_request(void)
{
    static const enum wr_opcode opcodes[] = {WR_SEND, WR_RDMA_WRITE, WR_RDMA_READ};
    for (uint64_t seed = 1; seed <= test_seed_count(500); seed++) {
        uint64_t random = seed;
        struct settings settings = usual_settings();
        settings.psn[0] = settings.psn[1] = PSN_MASK - (uint32_t)test_random(&random, 12);
        settings.max_dest_rd_atomic = (uint8_t)test_random(&random, 5);
        settings.rnr_retry = 2;
        settings.defer_commits = seed % 2;
        struct pair *pair = pair_open(settings);
        for (uint32_t i = 0; i < 12; i++) {
            post(&pair->ends[i % 2], opcodes[test_random(&random, 3)],
                 (uint32_t)test_random(&random, 4) * MTU);
            post_receive(&pair->ends[i % 2], i / 2, 3 * MTU);
        }
        for (uint32_t step = 0; step < 150; step++)
            take_random_step(pair, &random);
        /* Once the network falls silent, every request must come back, one way or another. */
        for (struct end *end = pair->a; end <= pair->b; end++) {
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
