/* Atomics, immediate data, invalidation, fences and requests that send nothing. */
#include "tests/hca/transport/fixture.h"

static void r18_atomics_return_the_old_value(void)
{
    static const struct {
        enum wr_opcode opcode;
        uint64_t compare, swap_add, before, after;
    } steps[] = {
        {WR_ATOMIC_FETCH_AND_ADD, 0, 5, 0, 5},
        {WR_ATOMIC_CMP_AND_SWP, 4, 9, 5, 5},
        {WR_ATOMIC_CMP_AND_SWP, 5, UINT64_MAX, 5, UINT64_MAX},
        {WR_ATOMIC_FETCH_AND_ADD, 0, 3, UINT64_MAX, 2},
    };
    struct pair *pair = pair_open(usual_settings());
    for (uint32_t n = 0; n < COUNT_OF(steps); n++) {
        post_request(pair->a, (struct send_request){.opcode = steps[n].opcode,
                                                    .bytes = 8,
                                                    .compare = steps[n].compare,
                                                    .swap_add = steps[n].swap_add});
        CHECK_PACKET(pass(pair->a, QP_REQUESTER),
                     steps[n].opcode == WR_ATOMIC_CMP_AND_SWP ? 0x13 : 0x14, n, 0);
        CHECK_PACKET(pass(pair->b, QP_RESPONDER), 0x12, n, 0);
        CHECK_EQUAL(send_status(pair->a, n), WC_SUCCESS);
        CHECK_EQUAL(word_at(pair->a, fetch_address(n)), steps[n].before);
        CHECK_EQUAL(word_at(pair->b, COUNTER_ADDRESS), steps[n].after);
    }
    pair_close(pair);
}

static void r6_r16_a_lost_atomic_result_is_replayed_and_not_executed(void)
{
    struct pair *pair = pair_open(usual_settings());
    for (uint32_t n = 0; n < 3; n++)
        post(pair->a, WR_ATOMIC_FETCH_AND_ADD, 8);
    pass_all(pair->a, QP_REQUESTER);
    pass(pair->b, QP_RESPONDER);
    emit(pair->b, QP_RESPONDER);
    pass(pair->b, QP_RESPONDER);
    CHECK_EQUAL(pair->a->sends_done, 1);
    settle(pair);
    CHECK_EQUAL(pair->a->sends_done, 3);
    for (uint32_t n = 0; n < 3; n++)
        CHECK_EQUAL(word_at(pair->a, fetch_address(n)), n);
    CHECK_EQUAL(word_at(pair->b, COUNTER_ADDRESS), 3);
    pair_close(pair);
}

static void r14_r16_atomics_share_the_depth_and_a_forgotten_one_is_dropped(void)
{
    struct settings settings = usual_settings();
    settings.max_rd_atomic = settings.max_dest_rd_atomic = 1;
    struct pair *pair = pair_open(settings);
    post(pair->a, WR_ATOMIC_FETCH_AND_ADD, 8);
    post(pair->a, WR_RDMA_READ, 8);
    struct packet atomic = pass(pair->a, QP_REQUESTER);
    CHECK_EQUAL(waits_for(pair->a), QP_WAITS_FOR_READ_DEPTH);
    settle(pair);
    deliver(pair->b, atomic);
    CHECK(!offers(pair->b, QP_RESPONDER) && !has_failed(pair->b));
    CHECK_EQUAL(pair->b->atomics, 1);
    pair_close(pair);
}

static void o2_an_atomic_follows_the_write_before_it(void)
{
    struct settings settings = usual_settings();
    settings.defer_commits = true;
    struct pair *pair = pair_open(settings);
    post_request(pair->a, (struct send_request){.opcode = WR_RDMA_WRITE,
                                                .bytes = 8,
                                                .remote_address = COUNTER_ADDRESS});
    post(pair->a, WR_ATOMIC_FETCH_AND_ADD, 8);
    pass_all(pair->a, QP_REQUESTER);
    commit(pair->b, QP_RESPONDER);
    CHECK(qp_offer(&pair->b->qp, QP_RESPONDER) != QP_OFFERS_MESSAGE);
    commit(pair->b, QP_RESPONDER);
    settle(pair);
    commit(pair->a, QP_REQUESTER);
    CHECK_EQUAL(word_at(pair->a, fetch_address(1)), word_at(pair->a, source_address(0)));
    pair_close(pair);
}

static void r18_empty_reads_and_writes_need_no_key(void)
{
    struct pair *pair = pair_open(usual_settings());
    post_request(pair->a, (struct send_request){.opcode = WR_RDMA_READ, .rkey = BAD_KEY});
    post_request(pair->a, (struct send_request){.opcode = WR_RDMA_WRITE, .rkey = BAD_KEY});
    settle(pair);
    CHECK_EQUAL(send_status(pair->a, 0), WC_SUCCESS);
    CHECK_EQUAL(send_status(pair->a, 1), WC_SUCCESS);
    pair_close(pair);
}

static void w7_k1_the_last_packet_brings_the_immediate_to_a_receive(void)
{
    static const struct {
        enum wr_opcode opcode;
        uint32_t bytes, receive_bytes, last_opcode;
    } cases[] = {
        {WR_SEND_WITH_IMM, MTU + 1, MTU + 1, 0x03}, {WR_SEND_WITH_IMM, 0, 0, 0x05},
        {WR_RDMA_WRITE_WITH_IMM, MTU + 1, 0, 0x09}, {WR_RDMA_WRITE_WITH_IMM, 5, 0, 0x0B},
        {WR_SEND_WITH_INV, MTU + 1, MTU + 1, 0x16}, {WR_SEND_WITH_INV, 5, 5, 0x17},
    };
    for (uint32_t i = 0; i < COUNT_OF(cases); i++) {
        struct pair *pair = pair_open(usual_settings());
        post_receive(pair->b, 0, cases[i].receive_bytes);
        post_request(pair->a, (struct send_request){.opcode = cases[i].opcode,
                                                    .bytes = cases[i].bytes,
                                                    .immediate = 77,
                                                    .solicited = true});
        if (cases[i].bytes > MTU)
            CHECK(!pass(pair->a, QP_REQUESTER).head.solicited);
        struct packet last = pass(pair->a, QP_REQUESTER);
        CHECK_EQUAL(last.head.opcode, cases[i].last_opcode);
        deliver(pair->b, last);
        CHECK_EQUAL(receive_status(pair->b, 0), WC_SUCCESS);
        CHECK_EQUAL(received_bytes(pair->b, 0), cases[i].bytes);
        CHECK(pair->b->receives[0].immediate == 77 && pair->b->receives[0].solicited);
        CHECK_EQUAL(pair->b->invalidations, cases[i].opcode == WR_SEND_WITH_INV);
        CHECK(holds_copy(pair->b, landing_address(0), pair->a, 0, cases[i].bytes));
        pair_close(pair);
    }
}

static void r12_a_write_with_immediate_is_refused_and_resumed_at_its_last_packet(void)
{
    struct pair *pair = pair_open(usual_settings());
    post(pair->a, WR_RDMA_WRITE_WITH_IMM, 3 * MTU);
    pass_all(pair->a, QP_REQUESTER);
    CHECK_ACKNOWLEDGE(pass(pair->b, QP_RESPONDER), WIRE_RNR_NAK + 1, 2);
    post_receive(pair->b, 0, 0);
    move_clock(pair, 10 * MICROSECOND_PS);
    CHECK_PACKET(pass(pair->a, QP_REQUESTER), 0x09, 2, MTU);
    CHECK_EQUAL(received_bytes(pair->b, 0), 3 * MTU);
    pair_close(pair);
}

static void o3_a_fence_waits_only_for_reads_and_atomics_unless_it_is_an_invalidates(void)
{
    static const struct {
        enum wr_opcode earlier, fenced;
        bool waits;
    } cases[] = {
        {WR_RDMA_READ, WR_RDMA_WRITE, true},   {WR_ATOMIC_FETCH_AND_ADD, WR_RDMA_READ, true},
        {WR_RDMA_WRITE, WR_RDMA_WRITE, false}, {WR_RDMA_WRITE, WR_BIND_MW, false},
        {WR_RDMA_READ, WR_BIND_MW, true},      {WR_RDMA_WRITE, WR_LOCAL_INV, true},
    };
    for (uint32_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        bool fence = i % 2;
        struct pair *pair = pair_open(usual_settings());
        post(pair->a, cases[i / 2].earlier, 8);
        post_request(pair->a, (struct send_request){.opcode = cases[i / 2].fenced, .fence = fence});
        post(pair->a, WR_RDMA_WRITE, 8);
        bool waits = fence && cases[i / 2].waits;
        CHECK_EQUAL(pass_all(pair->a, QP_REQUESTER), waits ? 1 : 3);
        CHECK_EQUAL(waits_for(pair->a), waits ? QP_WAITS_FOR_FENCE : QP_WAITS_FOR_RESPONSE);
        settle(pair);
        CHECK_EQUAL(send_status(pair->a, 2), WC_SUCCESS);
        pair_close(pair);
    }
}

static void o3_a_fence_holds_until_the_data_is_in_memory(void)
{
    struct settings settings = usual_settings();
    settings.defer_commits = true;
    struct pair *pair = pair_open(settings);
    post(pair->a, WR_RDMA_READ, 8);
    post_request(pair->a, (struct send_request){.opcode = WR_RDMA_WRITE, .fence = true});
    settle(pair);
    CHECK_EQUAL(waits_for(pair->a), QP_WAITS_FOR_FENCE);
    commit(pair->a, QP_REQUESTER);
    CHECK(offers(pair->a, QP_REQUESTER));
    pair_close(pair);
}

static void o2_an_unfenced_read_may_return_a_later_write(void)
{
    for (uint32_t fence = 0; fence < 2; fence++) {
        struct pair *pair = pair_open(usual_settings());
        post_read_from(pair->a, landing_address(1), 8);
        post_request(pair->a,
                     (struct send_request){.opcode = WR_RDMA_WRITE, .bytes = 8, .fence = fence});
        settle(pair);
        CHECK_EQUAL(word_at(pair->a, fetch_address(0)),
                    fence ? 0 : word_at(pair->a, source_address(1)));
        pair_close(pair);
    }
}

static void o1_r4_local_requests_take_no_psn_and_are_not_repeated(void)
{
    struct pair *pair = pair_open(usual_settings());
    post(pair->a, WR_RDMA_WRITE, 1);
    post(pair->a, WR_BIND_MW, 0);
    post(pair->a, WR_LOCAL_INV, 0);
    post(pair->a, WR_RDMA_WRITE, 1);
    post(pair->a, WR_BIND_MW, 0);
    lose_all(pair->a, QP_REQUESTER);
    CHECK_EQUAL(pair->a->sends_done, 0);
    move_clock(pair, TTR_PS);
    CHECK_PACKET(pass(pair->a, QP_REQUESTER), WIRE_RDMA_WRITE_ONLY, 0, 1);
    CHECK_PACKET(pass(pair->a, QP_REQUESTER), WIRE_RDMA_WRITE_ONLY, 1, 1);
    settle(pair);
    CHECK_EQUAL(send_status(pair->a, 4), WC_SUCCESS);
    CHECK_EQUAL(pair->a->local_operations, 3);
    pair_close(pair);
}

static void o4_a_receive_completes_only_when_the_write_before_it_is_in_memory(void)
{
    struct settings settings = usual_settings();
    settings.defer_commits = true;
    struct pair *pair = pair_open(settings);
    post_receive(pair->b, 1, 0);
    post(pair->a, WR_RDMA_WRITE, 8);
    post(pair->a, WR_SEND_WITH_IMM, 0);
    settle(pair);
    CHECK_EQUAL(receive_status(pair->b, 0), PENDING);
    commit(pair->b, QP_RESPONDER);
    CHECK_EQUAL(receive_status(pair->b, 0), WC_SUCCESS);
    pair_close(pair);
}

static void o5_a_read_may_see_half_of_a_change(void)
{
    struct pair *pair = pair_open(usual_settings());
    post_read_from(pair->a, landing_address(1), 2 * MTU);
    pass(pair->a, QP_REQUESTER);
    pass(pair->b, QP_RESPONDER);
    post(pair->a, WR_RDMA_WRITE, 2 * MTU);
    settle(pair);
    CHECK_EQUAL(word_at(pair->a, fetch_address(0)), 0);
    CHECK_EQUAL(word_at(pair->a, fetch_address(0) + MTU),
                word_at(pair->a, source_address(1) + MTU));
    pair_close(pair);
}

int main(void)
{
    return RUN_TESTS(TEST(r18_atomics_return_the_old_value),
                     TEST(r6_r16_a_lost_atomic_result_is_replayed_and_not_executed),
                     TEST(r14_r16_atomics_share_the_depth_and_a_forgotten_one_is_dropped),
                     TEST(o2_an_atomic_follows_the_write_before_it),
                     TEST(r18_empty_reads_and_writes_need_no_key),
                     TEST(w7_k1_the_last_packet_brings_the_immediate_to_a_receive),
                     TEST(r12_a_write_with_immediate_is_refused_and_resumed_at_its_last_packet),
                     TEST(o3_a_fence_waits_only_for_reads_and_atomics_unless_it_is_an_invalidates),
                     TEST(o3_a_fence_holds_until_the_data_is_in_memory),
                     TEST(o2_an_unfenced_read_may_return_a_later_write),
                     TEST(o1_r4_local_requests_take_no_psn_and_are_not_repeated),
                     TEST(o4_a_receive_completes_only_when_the_write_before_it_is_in_memory),
                     TEST(o5_a_read_may_see_half_of_a_change));
}
