/* Loss, duplicates and going back. */
#include "tests/hca/transport/fixture.h"

static void r3_r4_a_gap_draws_one_nak_and_a_resend_from_mid_message(void)
{
    struct pair *pair = pair_open(usual_settings());
    post(pair->a, WR_RDMA_WRITE, 4 * MTU);
    CHECK(!pass(pair->a, QP_REQUESTER).resent);
    emit(pair->a, QP_REQUESTER);
    pass(pair->a, QP_REQUESTER);
    struct packet nak = emit(pair->b, QP_RESPONDER);
    CHECK_ACKNOWLEDGE(nak, WIRE_NAK_SEQUENCE, 1);
    pass(pair->a, QP_REQUESTER);
    CHECK(!offers(pair->b, QP_RESPONDER));
    CHECK_EQUAL(pair->b->placed_bytes, MTU);
    deliver(pair->a, nak);
    struct packet again = pass(pair->a, QP_REQUESTER);
    CHECK_PACKET(again, WIRE_RDMA_WRITE_MIDDLE, 1, MTU);
    CHECK(again.resent);
    /* The silence is over, so a new gap draws a new NAK. */
    emit(pair->a, QP_REQUESTER);
    pass(pair->a, QP_REQUESTER);
    CHECK_ACKNOWLEDGE(pass(pair->b, QP_RESPONDER), WIRE_NAK_SEQUENCE, 2);
    settle(pair);
    CHECK(holds_copy(pair->b, landing_address(0), pair->a, 0, 4 * MTU));
    pair_close(pair);
}

static void r5_r6_a_nak_waits_behind_read_responses_and_acknowledges_what_precedes_it(void)
{
    struct pair *pair = pair_open(usual_settings());
    post(pair->a, WR_RDMA_READ, 1);
    post(pair->a, WR_RDMA_WRITE, 1);
    post(pair->a, WR_RDMA_WRITE, 2 * MTU);
    pass(pair->a, QP_REQUESTER);
    pass(pair->a, QP_REQUESTER);
    emit(pair->a, QP_REQUESTER);
    pass(pair->a, QP_REQUESTER);
    CHECK_PACKET(pass(pair->b, QP_RESPONDER), WIRE_RDMA_READ_RESPONSE_ONLY, 0, 1);
    CHECK_ACKNOWLEDGE(pass(pair->b, QP_RESPONDER), WIRE_NAK_SEQUENCE, 2);
    CHECK_EQUAL(send_status(pair->a, 1), WC_SUCCESS);
    CHECK_EQUAL(send_status(pair->a, 2), PENDING);
    pair_close(pair);
}

static void r6_an_ack_beyond_a_read_is_an_implicit_nak(void)
{
    struct pair *pair = pair_open(usual_settings());
    post(pair->a, WR_RDMA_WRITE, 1);
    post(pair->a, WR_RDMA_READ, 1);
    post(pair->a, WR_RDMA_WRITE, 1);
    lose_all(pair->a, QP_REQUESTER);
    forge_acknowledge(pair->a, WIRE_ACK, 2);
    CHECK_EQUAL(send_status(pair->a, 0), WC_SUCCESS);
    CHECK_EQUAL(send_status(pair->a, 1), PENDING);
    CHECK_PACKET(emit(pair->a, QP_REQUESTER), WIRE_RDMA_READ_REQUEST, 1, 0);
    CHECK_PACKET(emit(pair->a, QP_REQUESTER), WIRE_RDMA_WRITE_ONLY, 2, 1);
    pair_close(pair);
}

static void r7_stray_responses_and_reserved_codes_are_dropped(void)
{
    struct pair *pair = pair_open(usual_settings());
    post(pair->a, WR_RDMA_WRITE, 1);
    post(pair->a, WR_RDMA_WRITE, 1);
    lose_all(pair->a, QP_REQUESTER);
    forge_acknowledge(pair->a, WIRE_ACK, 2);
    forge_acknowledge(pair->a, WIRE_NAK_REMOTE_ACCESS, 0xFFFFFF);
    for (uint32_t syndrome = 0x40; syndrome <= 0xFF; syndrome++)
        if (syndrome < 0x60 || syndrome > 0x64)
            forge_acknowledge(pair->a, (uint8_t)syndrome, 1);
    CHECK_EQUAL(pair->a->sends_done, 0);
    CHECK(!offers(pair->a, QP_REQUESTER));
    pair_close(pair);
}

static void r7_a_late_ack_counts_after_going_back(void)
{
    struct pair *pair = pair_open(usual_settings());
    post(pair->a, WR_RDMA_WRITE, 3 * MTU);
    pass_all(pair->a, QP_REQUESTER);
    move_clock(pair, TTR_PS);
    CHECK_PACKET(emit(pair->a, QP_REQUESTER), WIRE_RDMA_WRITE_FIRST, 0, MTU);
    pass(pair->b, QP_RESPONDER);
    CHECK_EQUAL(send_status(pair->a, 0), WC_SUCCESS);
    CHECK(!offers(pair->a, QP_REQUESTER));
    CHECK(deadline_ps(pair->a) == TRANSPORT_NEVER);
    pair_close(pair);
}

static void r16_a_duplicate_send_is_acknowledged_and_not_executed(void)
{
    struct pair *pair = pair_open(usual_settings());
    post_receive(pair->b, 0, 8);
    post_receive(pair->b, 2, 8);
    post(pair->a, WR_SEND, 8);
    post(pair->a, WR_RDMA_WRITE, 8);
    struct packet send = pass(pair->a, QP_REQUESTER), write = pass(pair->a, QP_REQUESTER);
    pass(pair->b, QP_RESPONDER);
    deliver(pair->b, write);
    deliver(pair->b, send);
    struct packet ack = emit(pair->b, QP_RESPONDER);
    CHECK_ACKNOWLEDGE(ack, WIRE_ACK, 1);
    CHECK_EQUAL(ack.head.msn, 2);
    CHECK_EQUAL(pair->b->placed_bytes, 16);
    CHECK_EQUAL(pair->b->receives_taken, 1);
    pair_close(pair);
}

static void r16_a_duplicate_read_reads_memory_again_until_it_is_forgotten(void)
{
    struct settings settings = usual_settings();
    settings.max_rd_atomic = 1;
    settings.max_dest_rd_atomic = 1;
    struct pair *pair = pair_open(settings);
    post(pair->a, WR_RDMA_READ, 1);
    struct packet request = pass(pair->a, QP_REQUESTER);
    pass(pair->b, QP_RESPONDER);
    pair->b->memory[source_address(0)] = 0xEE;
    deliver(pair->b, request);
    CHECK_EQUAL(emit(pair->b, QP_RESPONDER).payload[0], 0xEE);
    post(pair->a, WR_RDMA_READ, 1);
    settle(pair);
    deliver(pair->b, request);
    CHECK(!offers(pair->b, QP_RESPONDER));
    CHECK_EQUAL(send_status(pair->a, 1), WC_SUCCESS);
    pair_close(pair);
}

static void r17_a_retried_read_asks_only_for_the_rest(void)
{
    struct settings settings = usual_settings();
    settings.retry_cnt = 1;
    struct pair *pair = pair_open(settings);
    post(pair->a, WR_RDMA_READ, 4 * MTU + 9);
    pass(pair->a, QP_REQUESTER);
    pass(pair->b, QP_RESPONDER);
    pass(pair->b, QP_RESPONDER);
    emit(pair->b, QP_RESPONDER);
    pass_all(pair->b, QP_RESPONDER); /* two responses tell of one loss, which costs one retry */
    struct packet again = pass(pair->a, QP_REQUESTER);
    CHECK_PACKET(again, WIRE_RDMA_READ_REQUEST, 2, 0);
    CHECK_EQUAL(again.head.virtual_address, source_address(0) + 2 * MTU);
    CHECK_EQUAL(again.head.dma_bytes, 2 * MTU + 9);
    CHECK_PACKET(pass(pair->b, QP_RESPONDER), WIRE_RDMA_READ_RESPONSE_FIRST, 2, MTU);
    settle(pair);
    CHECK_EQUAL(send_status(pair->a, 0), WC_SUCCESS);
    CHECK(holds_copy(pair->a, fetch_address(0), pair->b, 0, 4 * MTU + 9));
    pair_close(pair);
}

static void r3_a_nak_is_withdrawn_if_the_missing_packet_comes_first(void)
{
    struct pair *pair = pair_open(usual_settings());
    post(pair->a, WR_RDMA_WRITE, 1);
    post(pair->a, WR_RDMA_WRITE, 1);
    struct packet late = emit(pair->a, QP_REQUESTER), early = pass(pair->a, QP_REQUESTER);
    deliver(pair->b, late);
    deliver(pair->b, early);
    CHECK_ACKNOWLEDGE(pass(pair->b, QP_RESPONDER), WIRE_ACK, 1);
    pair_close(pair);
}

static void r6_an_implicit_nak_counts_again_after_a_timeout(void)
{
    struct pair *pair = pair_open(usual_settings());
    post(pair->a, WR_RDMA_READ, 2 * MTU);
    for (uint32_t round = 0; round < 2; round++) {
        pass(pair->a, QP_REQUESTER);
        emit(pair->b, QP_RESPONDER);
        pass(pair->b, QP_RESPONDER);
        CHECK_EQUAL(lose_all(pair->a, QP_REQUESTER), 1);
        move_clock(pair, deadline_ps(pair->a));
    }
    pair_close(pair);
}

static void r5_r16_a_read_forgotten_during_its_second_answer_keeps_responses_in_order(void)
{
    struct settings settings = usual_settings();
    settings.max_rd_atomic = settings.max_dest_rd_atomic = 2;
    struct pair *pair = pair_open(settings);
    for (uint32_t n = 0; n < 3; n++)
        post(pair->a, WR_RDMA_READ, 1);
    struct packet first = pass(pair->a, QP_REQUESTER);
    pass(pair->b, QP_RESPONDER);
    deliver(pair->b, first);
    pass_all(pair->a, QP_REQUESTER);
    CHECK_PACKET(pass(pair->b, QP_RESPONDER), WIRE_RDMA_READ_RESPONSE_ONLY, 1, 1);
    CHECK_PACKET(pass(pair->b, QP_RESPONDER), WIRE_RDMA_READ_RESPONSE_ONLY, 2, 1);
    pair_close(pair);
}

int main(void)
{
    return RUN_TESTS(
        TEST(r3_r4_a_gap_draws_one_nak_and_a_resend_from_mid_message),
        TEST(r5_r6_a_nak_waits_behind_read_responses_and_acknowledges_what_precedes_it),
        TEST(r6_an_ack_beyond_a_read_is_an_implicit_nak),
        TEST(r7_stray_responses_and_reserved_codes_are_dropped),
        TEST(r7_a_late_ack_counts_after_going_back),
        TEST(r16_a_duplicate_send_is_acknowledged_and_not_executed),
        TEST(r16_a_duplicate_read_reads_memory_again_until_it_is_forgotten),
        TEST(r17_a_retried_read_asks_only_for_the_rest),
        TEST(r3_a_nak_is_withdrawn_if_the_missing_packet_comes_first),
        TEST(r6_an_implicit_nak_counts_again_after_a_timeout),
        TEST(r5_r16_a_read_forgotten_during_its_second_answer_keeps_responses_in_order));
}
