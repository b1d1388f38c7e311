/* Segmentation, PSNs, acknowledgement and commits, on a network that loses nothing. */
#include "tests/hca/transport/fixture.h"

static void w4_only_the_last_packet_is_short(void)
{
    for (uint16_t mtu = 256; mtu <= 4096; mtu *= 2) {
        struct settings settings = usual_settings();
        settings.mtu_bytes = mtu;
        struct pair *pair = pair_open(settings);
        post_receive(pair->b, 0, AREA_BYTES);
        post(pair->a, WR_SEND, 2U * mtu + 1);
        post(pair->a, WR_RDMA_WRITE, 2U * mtu);
        post(pair->a, WR_RDMA_WRITE, mtu);
        CHECK_PACKET(pass(pair->a, QP_REQUESTER), WIRE_SEND_FIRST, 0, mtu);
        CHECK_PACKET(pass(pair->a, QP_REQUESTER), WIRE_SEND_MIDDLE, 1, mtu);
        CHECK_PACKET(pass(pair->a, QP_REQUESTER), WIRE_SEND_LAST, 2, 1);
        CHECK_PACKET(pass(pair->a, QP_REQUESTER), WIRE_RDMA_WRITE_FIRST, 3, mtu);
        CHECK_PACKET(pass(pair->a, QP_REQUESTER), WIRE_RDMA_WRITE_LAST, 4, mtu);
        CHECK_PACKET(pass(pair->a, QP_REQUESTER), WIRE_RDMA_WRITE_ONLY, 5, mtu);
        CHECK_EQUAL(received_bytes(pair->b, 0), 2 * mtu + 1);
        CHECK(holds_copy(pair->b, landing_address(0), pair->a, 0, 2U * mtu + 1));
        CHECK(holds_copy(pair->b, landing_address(1), pair->a, 1, 2U * mtu));
        pair_close(pair);
    }
}

static void w4_r2_an_empty_message_takes_one_packet_and_one_psn(void)
{
    struct pair *pair = pair_open(usual_settings());
    post_receive(pair->b, 0, 0);
    post(pair->a, WR_SEND, 0);
    post(pair->a, WR_RDMA_READ, 0);
    post(pair->a, WR_RDMA_WRITE, 0);
    CHECK_PACKET(pass(pair->a, QP_REQUESTER), WIRE_SEND_ONLY, 0, 0);
    CHECK_PACKET(pass(pair->a, QP_REQUESTER), WIRE_RDMA_READ_REQUEST, 1, 0);
    CHECK_PACKET(pass(pair->a, QP_REQUESTER), WIRE_RDMA_WRITE_ONLY, 2, 0);
    CHECK_PACKET(pass(pair->b, QP_RESPONDER), WIRE_RDMA_READ_RESPONSE_ONLY, 1, 0);
    CHECK_ACKNOWLEDGE(pass(pair->b, QP_RESPONDER), WIRE_ACK, 2);
    CHECK_EQUAL(send_status(pair->a, 2), WC_SUCCESS);
    CHECK_EQUAL(receive_status(pair->b, 0), WC_SUCCESS);
    CHECK_EQUAL(pair->a->placed_bytes + pair->b->placed_bytes, 0);
    pair_close(pair);
}

static void r1_r2_a_read_numbers_its_responses_across_the_wrap(void)
{
    struct settings settings = usual_settings();
    settings.psn[0] = 0xFFFFFE;
    settings.psn[1] = 77;
    struct pair *pair = pair_open(settings);
    post(pair->a, WR_RDMA_READ, 2 * MTU + 5);
    post(pair->a, WR_RDMA_WRITE, 1);
    post(pair->b, WR_RDMA_WRITE, 1);
    CHECK_PACKET(pass(pair->a, QP_REQUESTER), WIRE_RDMA_READ_REQUEST, 0xFFFFFE, 0);
    CHECK_PACKET(pass(pair->a, QP_REQUESTER), WIRE_RDMA_WRITE_ONLY, 1, 1);
    CHECK_PACKET(pass(pair->b, QP_REQUESTER), WIRE_RDMA_WRITE_ONLY, 77, 1);
    CHECK_PACKET(pass(pair->b, QP_RESPONDER), WIRE_RDMA_READ_RESPONSE_FIRST, 0xFFFFFE, MTU);
    CHECK_PACKET(pass(pair->b, QP_RESPONDER), WIRE_RDMA_READ_RESPONSE_MIDDLE, 0xFFFFFF, MTU);
    CHECK_PACKET(pass(pair->b, QP_RESPONDER), WIRE_RDMA_READ_RESPONSE_LAST, 0, 5);
    CHECK_ACKNOWLEDGE(pass(pair->b, QP_RESPONDER), WIRE_ACK, 1);
    CHECK(holds_copy(pair->a, fetch_address(0), pair->b, 0, 2 * MTU + 5));
    pair_close(pair);
}

static void r1_half_the_psn_space_lies_ahead_and_half_behind(void)
{
    struct pair *pair = pair_open(usual_settings());
    forge(pair->b,
          (struct wire_packet){.opcode = WIRE_SEND_ONLY, .psn = 0x800001, .ack_request = true});
    CHECK_ACKNOWLEDGE(emit(pair->b, QP_RESPONDER), WIRE_ACK, 0xFFFFFF);
    forge(pair->b, (struct wire_packet){.opcode = WIRE_SEND_ONLY, .psn = 0x800000});
    CHECK_ACKNOWLEDGE(emit(pair->b, QP_RESPONDER), WIRE_NAK_SEQUENCE, 0);
    pair_close(pair);
}

static void r1_a_2_gib_read_fills_the_window(void)
{
    struct pair *pair = pair_open(usual_settings());
    post(pair->a, WR_RDMA_READ, 1U << 31);
    post(pair->a, WR_RDMA_WRITE, 1);
    CHECK_EQUAL(pass_all(pair->a, QP_REQUESTER), 1);
    pass(pair->b, QP_RESPONDER);
    CHECK_PACKET(emit(pair->a, QP_REQUESTER), WIRE_RDMA_WRITE_ONLY, 1U << 23, 1);
    pair_close(pair);
}

static void r1_a_2_gib_read_waits_for_an_empty_window(void)
{
    struct pair *pair = pair_open(usual_settings());
    post(pair->a, WR_RDMA_WRITE, 1);
    post(pair->a, WR_RDMA_READ, 1U << 31);
    CHECK_EQUAL(pass_all(pair->a, QP_REQUESTER), 1);
    pass(pair->b, QP_RESPONDER);
    CHECK_PACKET(emit(pair->a, QP_REQUESTER), WIRE_RDMA_READ_REQUEST, 1, 0);
    pair_close(pair);
}

/* The repeat is exactly 2^23 behind, and R16 can hold only if that counts as a duplicate. */
static void r1_r16_a_2_gib_read_can_be_repeated_whole(void)
{
    struct pair *pair = pair_open(usual_settings());
    post(pair->a, WR_RDMA_READ, 1U << 31);
    pass(pair->a, QP_REQUESTER);
    emit(pair->b, QP_RESPONDER);
    pass(pair->b, QP_RESPONDER);
    CHECK_PACKET(pass(pair->a, QP_REQUESTER), WIRE_RDMA_READ_REQUEST, 0, 0);
    CHECK_PACKET(pass(pair->b, QP_RESPONDER), WIRE_RDMA_READ_RESPONSE_FIRST, 0, MTU);
    pair_close(pair);
}

static void r5_ack_requests_come_periodically_and_at_the_end(void)
{
    struct settings settings = usual_settings();
    settings.ack_every = 3;
    struct pair *pair = pair_open(settings);
    post(pair->a, WR_RDMA_WRITE, 8 * MTU);
    for (uint32_t psn = 0; psn < 8; psn++) {
        bool asks = psn == 2 || psn == 5 || psn == 7;
        CHECK_EQUAL(pass(pair->a, QP_REQUESTER).head.ack_request, asks);
        CHECK_EQUAL(send_status(pair->a, 0), PENDING);
        CHECK_EQUAL(pass_all(pair->b, QP_RESPONDER), asks);
    }
    CHECK_EQUAL(send_status(pair->a, 0), WC_SUCCESS);
    pair_close(pair);
}

static void r5_r6_one_ack_answers_many_messages(void)
{
    struct pair *pair = pair_open(usual_settings());
    for (uint32_t n = 0; n < 3; n++)
        post(pair->a, WR_RDMA_WRITE, 2 * MTU);
    pass_all(pair->a, QP_REQUESTER);
    struct packet ack = pass(pair->b, QP_RESPONDER);
    CHECK_ACKNOWLEDGE(ack, WIRE_ACK, 5);
    CHECK_EQUAL(ack.head.msn, 3);
    CHECK(!offers(pair->b, QP_RESPONDER));
    CHECK_EQUAL(send_status(pair->a, 2), WC_SUCCESS);
    pair_close(pair);
}

static void r14_a_read_beyond_the_depth_blocks_the_queue(void)
{
    struct settings settings = usual_settings();
    settings.max_rd_atomic = 2;
    struct pair *pair = pair_open(settings);
    for (uint32_t n = 0; n < 3; n++)
        post(pair->a, WR_RDMA_READ, 2 * MTU);
    post(pair->a, WR_RDMA_WRITE, 1);
    CHECK_EQUAL(pass_all(pair->a, QP_REQUESTER), 2);
    CHECK_EQUAL(waits_for(pair->a), QP_WAITS_FOR_READ_DEPTH);
    pass(pair->b, QP_RESPONDER);
    CHECK(!offers(pair->a, QP_REQUESTER));
    pass(pair->b, QP_RESPONDER);
    CHECK_EQUAL(pass_all(pair->a, QP_REQUESTER), 2);
    pair_close(pair);
}

static void r14_e3_a_read_holds_its_slot_until_its_last_response_leaves(void)
{
    for (uint32_t has_left = 0; has_left < 2; has_left++) {
        struct settings settings = usual_settings();
        settings.max_dest_rd_atomic = 1;
        struct pair *pair = pair_open(settings);
        post(pair->a, WR_RDMA_READ, 2 * MTU);
        post(pair->a, WR_RDMA_READ, 1);
        pass(pair->a, QP_REQUESTER);
        pass(pair->b, QP_RESPONDER);
        struct packet last = pull(pair->b, QP_RESPONDER);
        if (has_left)
            leave(pair->b, &last);
        pass(pair->a, QP_REQUESTER);
        if (!has_left)
            leave(pair->b, &last);
        deliver(pair->a, last);
        settle(pair);
        CHECK_EQUAL(send_status(pair->a, 0), WC_SUCCESS);
        CHECK_EQUAL(send_status(pair->a, 1), has_left ? WC_SUCCESS : WC_REM_INV_REQ_ERR);
        CHECK_EQUAL(has_failed(pair->b), !has_left);
        pair_close(pair);
    }
}

/* O4: a completion implies that the bytes are visible. */
static void r5_an_ack_may_precede_the_commit_but_a_completion_may_not(void)
{
    struct settings settings = usual_settings();
    settings.defer_commits = true;
    struct pair *pair = pair_open(settings);
    post_receive(pair->b, 0, 2 * MTU);
    post(pair->a, WR_SEND, 2 * MTU);
    settle(pair);
    CHECK_EQUAL(send_status(pair->a, 0), WC_SUCCESS);
    commit(pair->b, QP_RESPONDER);
    CHECK_EQUAL(receive_status(pair->b, 0), PENDING);
    commit(pair->b, QP_RESPONDER);
    CHECK_EQUAL(receive_status(pair->b, 0), WC_SUCCESS);
    pair_close(pair);
}

static void o1_o2_a_read_waits_for_commits_at_both_ends(void)
{
    struct settings settings = usual_settings();
    settings.defer_commits = true;
    struct pair *pair = pair_open(settings);
    post(pair->a, WR_RDMA_WRITE, 9);
    post_read_from(pair->a, landing_address(0), 9);
    post(pair->a, WR_RDMA_WRITE, 0);
    settle(pair);
    CHECK_EQUAL(pair->a->deferred_count[QP_REQUESTER], 0);
    commit(pair->b, QP_RESPONDER);
    settle(pair);
    CHECK_EQUAL(pair->a->sends_done, 1);
    CHECK_EQUAL(waits_for(pair->a), QP_WAITS_FOR_COMMIT);
    commit(pair->a, QP_REQUESTER);
    CHECK_EQUAL(send_status(pair->a, 2), WC_SUCCESS);
    CHECK(holds_copy(pair->a, fetch_address(1), pair->a, 0, 9));
    pair_close(pair);
}

static void r1_r5_the_packet_that_fills_the_window_asks_for_an_ack(void)
{
    struct pair *pair = pair_open(usual_settings());
    post(pair->a, WR_RDMA_READ, (1U << 31) - MTU);
    post(pair->a, WR_RDMA_WRITE, 2 * MTU);
    emit(pair->a, QP_REQUESTER);
    CHECK(emit(pair->a, QP_REQUESTER).head.ack_request);
    CHECK(!offers(pair->a, QP_REQUESTER));
    pair_close(pair);
}

int main(void)
{
    return RUN_TESTS(TEST(w4_only_the_last_packet_is_short),
                     TEST(w4_r2_an_empty_message_takes_one_packet_and_one_psn),
                     TEST(r1_r2_a_read_numbers_its_responses_across_the_wrap),
                     TEST(r1_half_the_psn_space_lies_ahead_and_half_behind),
                     TEST(r1_a_2_gib_read_fills_the_window),
                     TEST(r1_a_2_gib_read_waits_for_an_empty_window),
                     TEST(r1_r16_a_2_gib_read_can_be_repeated_whole),
                     TEST(r5_ack_requests_come_periodically_and_at_the_end),
                     TEST(r5_r6_one_ack_answers_many_messages),
                     TEST(r14_a_read_beyond_the_depth_blocks_the_queue),
                     TEST(r14_e3_a_read_holds_its_slot_until_its_last_response_leaves),
                     TEST(r5_an_ack_may_precede_the_commit_but_a_completion_may_not),
                     TEST(o1_o2_a_read_waits_for_commits_at_both_ends),
                     TEST(r1_r5_the_packet_that_fills_the_window_asks_for_an_ack));
}
