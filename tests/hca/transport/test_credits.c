/* End-to-end credits. */
#include "tests/hca/transport/fixture.h"

static struct pair *open_with_credits(uint32_t advertise_every)
{
    struct settings settings = usual_settings();
    settings.uses_credits = true;
    settings.advertise_credits_every = advertise_every;
    return pair_open(settings);
}

/* The code in the ACK of an empty Write. */
static uint8_t ask_for_credits(struct pair *pair)
{
    post(pair->a, WR_RDMA_WRITE, 0);
    pass(pair->a, QP_REQUESTER);
    return pass(pair->b, QP_RESPONDER).head.syndrome;
}

/* How many Sends of two packets leave whole. The one after them gets as far as its first (K4). */
static uint32_t count_covered_sends(struct end *end)
{
    for (uint32_t i = 0; i < 10; i++)
        post(end, WR_SEND, 2 * MTU);
    return lose_all(end, QP_REQUESTER) / 2;
}

static void k2_every_code_stands_for_its_count_and_rounds_down(void)
{
    static const uint32_t counts[] = {0,    1,    2,    3,     4,     6,     8,     12,
                                      16,   24,   32,   48,    64,    96,    128,   192,
                                      256,  384,  512,  768,   1024,  1536,  2048,  3072,
                                      4096, 6144, 8192, 12288, 16384, 24576, 32768, 1000000};
    for (uint32_t code = 0; code <= 30; code++) {
        struct pair *pair = open_with_credits(0);
        pair->b->extra_receives = counts[code];
        CHECK_EQUAL(ask_for_credits(pair), code);
        pair->b->extra_receives = counts[code + 1] - 1;
        CHECK_EQUAL(ask_for_credits(pair), code);
        CHECK_EQUAL(count_covered_sends(pair->a), min_u64(counts[code], 10));
        pair_close(pair);
        struct receive_credits credits = {0};
        receive_credits_update(&credits, code, 0);
        CHECK(receive_credits_cover(&credits, counts[code]));
        CHECK(!receive_credits_cover(&credits, counts[code] + 1));
    }
}

static void k2_code_31_lifts_the_limit(void)
{
    struct pair *pair = open_with_credits(0);
    pair->settings.uses_credits = false;
    CHECK_EQUAL(ask_for_credits(pair), 31);
    CHECK_EQUAL(count_covered_sends(pair->a), 10);
    pair_close(pair);
}

static void k1_k3_only_requests_that_take_a_receive_spend_a_credit(void)
{
    struct pair *pair = open_with_credits(0);
    pair->b->extra_receives = 4;
    ask_for_credits(pair);
    post(pair->a, WR_RDMA_WRITE, 3 * MTU);
    post(pair->a, WR_RDMA_READ, 8);
    post(pair->a, WR_ATOMIC_FETCH_AND_ADD, 8);
    post(pair->a, WR_BIND_MW, 0);
    post(pair->a, WR_SEND, 4 * MTU);
    post(pair->a, WR_RDMA_WRITE_WITH_IMM, 0);
    lose_all(pair->a, QP_REQUESTER);
    CHECK_EQUAL(count_covered_sends(pair->a), 2);
    pair_close(pair);
}

static void k3_the_msn_counts_messages_of_every_kind(void)
{
    static const enum wr_opcode opcodes[] = {WR_SEND, WR_RDMA_WRITE, WR_RDMA_READ,
                                             WR_ATOMIC_FETCH_AND_ADD};
    struct pair *pair = open_with_credits(0);
    post_receive(pair->b, 0, 8);
    for (uint32_t n = 0; n < COUNT_OF(opcodes); n++) {
        post(pair->a, opcodes[n], 8);
        deliver(pair->b, pass(pair->a, QP_REQUESTER));
        CHECK_EQUAL(pass(pair->b, QP_RESPONDER).head.msn, n + 1);
    }
    pair_close(pair);
}

static void k4_a_limited_send_tries_one_packet_and_nothing_overtakes_it(void)
{
    struct pair *pair = open_with_credits(0);
    post_receive(pair->b, 0, 3 * MTU);
    post(pair->a, WR_SEND, 3 * MTU);
    post(pair->a, WR_RDMA_WRITE, 1);
    CHECK(pass(pair->a, QP_REQUESTER).head.ack_request);
    CHECK_EQUAL(waits_for(pair->a), QP_WAITS_FOR_CREDITS);
    pass(pair->b, QP_RESPONDER);
    CHECK_EQUAL(pass_all(pair->a, QP_REQUESTER), 3);
    CHECK_EQUAL(receive_status(pair->b, 0), WC_SUCCESS);
    pair_close(pair);
}

static void k4_a_limited_write_with_immediate_goes_whole_and_may_draw_rnr(void)
{
    struct pair *pair = open_with_credits(0);
    post(pair->a, WR_RDMA_WRITE_WITH_IMM, 3 * MTU);
    post(pair->a, WR_RDMA_WRITE, 1);
    CHECK_EQUAL(pass_all(pair->a, QP_REQUESTER), 3);
    CHECK_EQUAL(waits_for(pair->a), QP_WAITS_FOR_CREDITS);
    CHECK_ACKNOWLEDGE(pass(pair->b, QP_RESPONDER), WIRE_RNR_NAK + 1, 2);
    pair_close(pair);
}

static void k3_r7_a_late_ack_counts_from_its_own_msn(void)
{
    struct pair *pair = open_with_credits(0);
    for (uint32_t n = 0; n < 3; n++)
        post_receive(pair->b, n, 1);
    post(pair->a, WR_SEND, 1);
    pass(pair->a, QP_REQUESTER);
    struct packet late = pass(pair->b, QP_RESPONDER);
    CHECK_EQUAL(late.head.syndrome, 2);
    post(pair->a, WR_SEND, 1);
    settle(pair);
    deliver(pair->a, late);
    CHECK_EQUAL(count_covered_sends(pair->a), 1);
    pair_close(pair);
}

static void k5_r7_an_unsolicited_ack_repeats_the_latest_psn(void)
{
    struct pair *pair = open_with_credits(2);
    post_receive(pair->b, 0, 1);
    CHECK(!offers(pair->b, QP_RESPONDER));
    post_receive(pair->b, 1, 1);
    CHECK_ACKNOWLEDGE(pass(pair->b, QP_RESPONDER), WIRE_ACK, 0xFFFFFF);
    post(pair->a, WR_SEND, 1);
    post(pair->a, WR_SEND, 1);
    CHECK_EQUAL(pass_all(pair->a, QP_REQUESTER), 2);
    settle(pair);
    post_receive(pair->b, 2, 1);
    post_receive(pair->b, 3, 1);
    CHECK_ACKNOWLEDGE(pass(pair->b, QP_RESPONDER), WIRE_ACK, 1);
    CHECK_EQUAL(count_covered_sends(pair->a), 2);
    pair_close(pair);
}

static void k5_receives_posted_in_init_are_advertised_at_rtr(void)
{
    struct pair *pair = open_with_credits(8);
    move_to(pair->b, QP_RESET);
    move_to(pair->b, QP_INIT);
    post_receive(pair->b, 0, 1);
    CHECK(!offers(pair->b, QP_RESPONDER));
    move_to(pair->b, QP_RTR);
    pass(pair->b, QP_RESPONDER);
    CHECK_EQUAL(count_covered_sends(pair->a), 1);
    pair_close(pair);
}

static void k3_a_send_that_is_half_in_is_not_charged_twice(void)
{
    struct pair *pair = open_with_credits(0);
    for (uint32_t n = 0; n < 3; n++)
        post_receive(pair->b, n, 2 * MTU);
    post(pair->a, WR_SEND, 2 * MTU);
    pass(pair->a, QP_REQUESTER);
    pass(pair->b, QP_RESPONDER);
    pass(pair->a, QP_REQUESTER);
    CHECK_EQUAL(count_covered_sends(pair->a), 2);
    pair_close(pair);
}

static void k3_local_requests_are_no_messages(void)
{
    struct pair *pair = open_with_credits(0);
    pair->b->extra_receives = 3;
    post(pair->a, WR_BIND_MW, 0);
    settle(pair);
    ask_for_credits(pair);
    CHECK_EQUAL(count_covered_sends(pair->a), 3);
    pair_close(pair);
}

static void k5_credits_that_arrive_in_rtr_are_kept(void)
{
    struct settings settings = usual_settings();
    settings.uses_credits = true;
    settings.advertise_credits_every = 1;
    settings.psn[0] = 1000;
    struct pair *pair = pair_open(settings);
    move_to(pair->a, QP_RESET);
    move_to(pair->a, QP_RTR);
    post_receive(pair->b, 0, 1);
    settle(pair);
    move_to(pair->a, QP_RTS);
    CHECK_EQUAL(count_covered_sends(pair->a), 1);
    pair_close(pair);
}

int main(void)
{
    return RUN_TESTS(
        TEST(k2_every_code_stands_for_its_count_and_rounds_down), TEST(k2_code_31_lifts_the_limit),
        TEST(k1_k3_only_requests_that_take_a_receive_spend_a_credit),
        TEST(k3_the_msn_counts_messages_of_every_kind),
        TEST(k4_a_limited_send_tries_one_packet_and_nothing_overtakes_it),
        TEST(k4_a_limited_write_with_immediate_goes_whole_and_may_draw_rnr),
        TEST(k3_r7_a_late_ack_counts_from_its_own_msn),
        TEST(k5_r7_an_unsolicited_ack_repeats_the_latest_psn),
        TEST(k5_receives_posted_in_init_are_advertised_at_rtr),
        TEST(k3_a_send_that_is_half_in_is_not_charged_twice),
        TEST(k3_local_requests_are_no_messages), TEST(k5_credits_that_arrive_in_rtr_are_kept));
}
