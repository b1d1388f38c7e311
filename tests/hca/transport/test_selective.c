/* Selective repeat. test_exchanges.c has it under random weather. */
#include "model/wire/gap_report.h"
#include "tests/hca/transport/fixture.h"

static struct pair *open_selective(uint32_t first_psn)
{
    struct settings settings = usual_settings();
    settings.is_selective[0] = settings.is_selective[1] = true;
    settings.psn[0] = first_psn;
    return pair_open(settings);
}

/* Sends all that the side has, and loses the packets whose places have a bit. */
static void pass_but(struct end *end, enum qp_side side, uint32_t lost_places)
{
    for (; offers(end, side); lost_places >>= 1)
        (lost_places & 1 ? emit : pass)(end, side);
}

static void three_gaps_are_filled_in_one_round_trip_wherever_the_psn_wraps(void)
{
    for (uint32_t before_wrap = 0; before_wrap < 10; before_wrap++) {
        uint32_t first = PSN_MASK - before_wrap;
        struct pair *pair = open_selective(first);
        post(pair->a, WR_RDMA_WRITE, 10 * MTU);
        pass_but(pair->a, QP_REQUESTER, 1 << 1 | 1 << 4 | 1 << 5 | 1 << 7);
        CHECK_EQUAL(pair->b->placed_bytes, MTU);
        pass_all(pair->b, QP_RESPONDER);
        static const uint32_t lost[] = {1, 4, 5, 7};
        for (uint32_t i = 0; i < COUNT_OF(lost); i++)
            CHECK_PACKET(pass(pair->a, QP_REQUESTER), WIRE_RDMA_WRITE_MIDDLE,
                         psn_add(first, lost[i]), MTU);
        CHECK(!offers(pair->a, QP_REQUESTER));
        CHECK_EQUAL(send_status(pair->a, 0), PENDING);
        CHECK_ACKNOWLEDGE(pass(pair->b, QP_RESPONDER), WIRE_ACK, psn_add(first, 9));
        CHECK_EQUAL(send_status(pair->a, 0), WC_SUCCESS);
        CHECK(holds_copy(pair->b, landing_address(0), pair->a, 0, 10 * MTU));
        pair_close(pair);
    }
}

static void a_nak_has_the_gaps_as_offsets(void)
{
    struct pair *pair = open_selective(0);
    post(pair->a, WR_RDMA_WRITE, 8 * MTU);
    pass_but(pair->a, QP_REQUESTER, 1 << 2 | 1 << 3 | 1 << 6);
    struct packet nak = emit(pair->b, QP_RESPONDER);
    CHECK_ACKNOWLEDGE(nak, WIRE_NAK_SEQUENCE, 2);
    static const uint8_t report[WIRE_GAP_REPORT_BYTES] = {0, 2, 0, 4, 0, 5, 0, 6};
    CHECK_EQUAL(nak.head.payload_bytes, sizeof report);
    for (uint32_t i = 0; i < sizeof report; i++)
        CHECK_EQUAL(nak.payload[i], report[i]);
    pair_close(pair);
}

static void a_lost_nak_and_a_lost_repeat_show_in_later_acks(void)
{
    struct pair *pair = open_selective(0);
    post(pair->a, WR_RDMA_WRITE, 2 * MTU);
    pass_but(pair->a, QP_REQUESTER, 1);
    CHECK_EQUAL(lose_all(pair->b, QP_RESPONDER), 1);
    for (uint32_t attempt = 0; attempt < 2; attempt++) {
        post(pair->a, WR_RDMA_WRITE, 1);
        pass(pair->a, QP_REQUESTER);
        pass(pair->b, QP_RESPONDER);
        CHECK_PACKET((attempt ? pass : emit)(pair->a, QP_REQUESTER), WIRE_RDMA_WRITE_FIRST, 0, MTU);
        CHECK(!offers(pair->a, QP_REQUESTER));
    }
    settle(pair);
    CHECK_EQUAL(pair->a->sends_done, 3);
    pair_close(pair);
}

static void a_lost_repeat_with_nothing_behind_it_costs_two_round_trips(void)
{
    struct pair *pair = open_selective(0);
    post(pair->a, WR_RDMA_WRITE, 2 * MTU);
    pass_but(pair->a, QP_REQUESTER, 1);
    move_clock(pair, 10 * MICROSECOND_PS);
    pass(pair->b, QP_RESPONDER);
    emit(pair->a, QP_REQUESTER);
    CHECK_EQUAL(deadline_ps(pair->a), (10 + 2 * 10) * MICROSECOND_PS);
    move_clock(pair, deadline_ps(pair->a));
    CHECK_EQUAL(pass_all(pair->a, QP_REQUESTER), 1);
    settle(pair);
    CHECK_EQUAL(send_status(pair->a, 0), WC_SUCCESS);
    pair_close(pair);
}

static void r11_a_packet_that_never_arrives_is_sent_retry_cnt_more_times(void)
{
    struct pair *pair = open_selective(0);
    post(pair->a, WR_RDMA_WRITE, 2 * MTU);
    pass_but(pair->a, QP_REQUESTER, 1);
    move_clock(pair, MICROSECOND_PS);
    pass(pair->b, QP_RESPONDER);
    uint32_t repeats = 0;
    for (; !has_failed(pair->a); move_clock(pair, deadline_ps(pair->a)))
        repeats += lose_all(pair->a, QP_REQUESTER);
    CHECK_EQUAL(repeats, 7);
    CHECK_EQUAL(send_status(pair->a, 0), WC_RETRY_EXC_ERR);
    pair_close(pair);
}

/* Of ten gaps, each round trip fills only the last. So PSN 0 needs more than retry_cnt repeats. */
static void r11_filling_any_gap_reloads_the_retries(void)
{
    struct pair *pair = open_selective(0);
    post(pair->a, WR_RDMA_WRITE, 11 * MTU);
    for (uint32_t gaps = 11; gaps; gaps--) {
        pass_but(pair->a, QP_REQUESTER, (1U << (gaps - 1)) - 1);
        pass_all(pair->b, QP_RESPONDER);
    }
    CHECK_EQUAL(send_status(pair->a, 0), WC_SUCCESS);
    CHECK(holds_copy(pair->b, landing_address(0), pair->a, 0, 11 * MTU));
    pair_close(pair);
}

static void r11_new_packets_that_pass_a_lost_repeat_reload_the_retries(void)
{
    struct pair *pair = open_selective(0);
    post(pair->a, WR_RDMA_WRITE, 2 * MTU);
    pass_but(pair->a, QP_REQUESTER, 1);
    for (uint32_t repeat = 0; repeat < 10; repeat++) {
        pass_all(pair->b, QP_RESPONDER);
        post(pair->a, WR_RDMA_WRITE, 1);
        pass_but(pair->a, QP_REQUESTER, 1);
    }
    settle(pair);
    CHECK_EQUAL(send_status(pair->a, 10), WC_SUCCESS);
    pair_close(pair);
}

static void a_lost_tail_costs_one_timeout_and_only_its_own_packets(void)
{
    struct pair *pair = open_selective(0);
    post(pair->a, WR_RDMA_WRITE, 8 * MTU);
    pass_but(pair->a, QP_REQUESTER, 7 << 5);
    CHECK_EQUAL(deadline_ps(pair->a), TTR_PS);
    move_clock(pair, TTR_PS);
    CHECK_PACKET(pass(pair->a, QP_REQUESTER), WIRE_RDMA_WRITE_LAST, 7, MTU);
    pass_all(pair->b, QP_RESPONDER);
    CHECK_EQUAL(pass_all(pair->a, QP_REQUESTER), 2);
    pass_all(pair->b, QP_RESPONDER);
    CHECK_EQUAL(send_status(pair->a, 0), WC_SUCCESS);
    pair_close(pair);
}

static void a_read_asks_again_for_the_missing_ranges_alone(void)
{
    struct pair *pair = open_selective(0);
    post(pair->a, WR_RDMA_READ, 8 * MTU);
    pass(pair->a, QP_REQUESTER);
    pass_but(pair->b, QP_RESPONDER, 1 << 1 | 1 << 2 | 1 << 5);
    struct packet two = pass(pair->a, QP_REQUESTER), one = pass(pair->a, QP_REQUESTER);
    CHECK_PACKET(two, WIRE_RDMA_READ_REQUEST, 1, 0);
    CHECK_EQUAL(two.head.virtual_address, source_address(0) + MTU);
    CHECK_EQUAL(two.head.dma_bytes, 2 * MTU);
    CHECK_PACKET(one, WIRE_RDMA_READ_REQUEST, 5, 0);
    CHECK_EQUAL(one.head.dma_bytes, MTU);
    CHECK_PACKET(pass(pair->b, QP_RESPONDER), WIRE_RDMA_READ_RESPONSE_FIRST, 1, MTU);
    CHECK_PACKET(pass(pair->b, QP_RESPONDER), WIRE_RDMA_READ_RESPONSE_LAST, 2, MTU);
    CHECK_EQUAL(send_status(pair->a, 0), PENDING);
    CHECK_PACKET(pass(pair->b, QP_RESPONDER), WIRE_RDMA_READ_RESPONSE_ONLY, 5, MTU);
    CHECK_EQUAL(send_status(pair->a, 0), WC_SUCCESS);
    CHECK(holds_copy(pair->a, fetch_address(0), pair->b, 0, 8 * MTU));
    pair_close(pair);
}

static void o2_a_kept_atomic_waits_for_the_one_before_and_runs_once(void)
{
    struct pair *pair = open_selective(0);
    for (uint32_t i = 0; i < 3; i++)
        post(pair->a, WR_ATOMIC_FETCH_AND_ADD, WIRE_ATOMIC_BYTES);
    pass_but(pair->a, QP_REQUESTER, 1);
    CHECK_EQUAL(pair->b->atomics, 0);
    pass_all(pair->b, QP_RESPONDER);
    CHECK_EQUAL(pass_all(pair->a, QP_REQUESTER), 1);
    pass_but(pair->b, QP_RESPONDER, 1 << 1);
    CHECK_EQUAL(pass_all(pair->a, QP_REQUESTER), 1);
    settle(pair);
    CHECK_EQUAL(pair->b->atomics, 3);
    for (uint32_t i = 0; i < 3; i++)
        CHECK_EQUAL(word_at(pair->a, fetch_address(i)), i);
    pair_close(pair);
}

static void r12_only_the_refused_packet_is_sent_again(void)
{
    struct pair *pair = open_selective(0);
    post(pair->a, WR_SEND, 4 * MTU);
    pass_all(pair->a, QP_REQUESTER);
    CHECK_ACKNOWLEDGE(pass(pair->b, QP_RESPONDER), WIRE_RNR_NAK | 1, 0);
    settle(pair);
    post_receive(pair->b, 0, 4 * MTU);
    CHECK_EQUAL(deadline_ps(pair->a), 10 * MICROSECOND_PS);
    move_clock(pair, deadline_ps(pair->a));
    CHECK_EQUAL(pass_all(pair->a, QP_REQUESTER), 1);
    CHECK_EQUAL(received_bytes(pair->b, 0), 4 * MTU);
    pair_close(pair);
}

static void no_more_than_a_window_is_outstanding(void)
{
    struct pair *pair = open_selective(0);
    post_request(pair->a, (struct send_request){.opcode = WR_RDMA_WRITE,
                                                .bytes = (WIRE_SELECTIVE_WINDOW + 1) * MTU});
    CHECK_EQUAL(lose_all(pair->a, QP_REQUESTER), WIRE_SELECTIVE_WINDOW);
    CHECK_EQUAL(deadline_ps(pair->a), TTR_PS);
    pair_close(pair);
}

static void ends_that_disagree_go_back_n(void)
{
    for (uint32_t who = 0; who < 2; who++) {
        struct settings settings = usual_settings();
        settings.is_selective[who] = true;
        struct pair *pair = pair_open(settings);
        post(pair->a, WR_RDMA_WRITE, 8 * MTU);
        pass_but(pair->a, QP_REQUESTER, 1 << 3);
        CHECK_PACKET(pass(pair->b, QP_RESPONDER), WIRE_ACKNOWLEDGE, 3, 0);
        CHECK_EQUAL(pass_all(pair->a, QP_REQUESTER), 8 - 3);
        settle(pair);
        CHECK_EQUAL(send_status(pair->a, 0), WC_SUCCESS);
        pair_close(pair);
    }
}

int main(void)
{
    return RUN_TESTS(
        TEST(three_gaps_are_filled_in_one_round_trip_wherever_the_psn_wraps),
        TEST(a_nak_has_the_gaps_as_offsets), TEST(a_lost_nak_and_a_lost_repeat_show_in_later_acks),
        TEST(a_lost_repeat_with_nothing_behind_it_costs_two_round_trips),
        TEST(r11_a_packet_that_never_arrives_is_sent_retry_cnt_more_times),
        TEST(r11_filling_any_gap_reloads_the_retries),
        TEST(r11_new_packets_that_pass_a_lost_repeat_reload_the_retries),
        TEST(a_lost_tail_costs_one_timeout_and_only_its_own_packets),
        TEST(a_read_asks_again_for_the_missing_ranges_alone),
        TEST(o2_a_kept_atomic_waits_for_the_one_before_and_runs_once),
        TEST(r12_only_the_refused_packet_is_sent_again), TEST(no_more_than_a_window_is_outstanding),
        TEST(ends_that_disagree_go_back_n));
}
