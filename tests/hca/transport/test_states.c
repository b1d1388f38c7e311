/* QP states, and the unreliable services. */
#include "tests/hca/transport/fixture.h"

static struct pair *open_service(enum wire_service service)
{
    struct settings settings = usual_settings();
    settings.service = service;
    return pair_open(settings);
}

static void q4_rtr_answers_and_raises_comm_est_once(void)
{
    struct pair *pair = open_service(WIRE_RC);
    move_to(pair->b, QP_RESET);
    move_to(pair->b, QP_RTR);
    post(pair->a, WR_RDMA_WRITE, 2 * MTU);
    post(pair->a, WR_RDMA_READ, 8);
    settle(pair);
    CHECK_EQUAL(send_status(pair->a, 1), WC_SUCCESS);
    CHECK(pair->b->event_count == 1 && pair->b->last_event == QP_EVENT_COMM_EST);
    pair_close(pair);
}

static void e1_e11_q5_a_peer_in_reset_init_or_err_is_silent(void)
{
    static const enum qp_state states[] = {QP_RESET, QP_INIT, QP_ERR};
    for (uint32_t i = 0; i < COUNT_OF(states); i++) {
        struct pair *pair = open_service(WIRE_RC);
        move_to(pair->b, QP_RESET);
        move_to(pair->b, states[i]);
        post(pair->a, WR_SEND, 8);
        for (uint64_t attempt = 1; attempt <= 8; attempt++) {
            pass(pair->a, QP_REQUESTER);
            CHECK(!offers(pair->b, QP_RESPONDER));
            move_clock(pair, attempt * TTR_PS);
        }
        CHECK_EQUAL(send_status(pair->a, 0), WC_RETRY_EXC_ERR);
        CHECK(pair->b->qp.state == states[i] && !pair->a->event_count && !pair->b->event_count);
        pair_close(pair);
    }
}

static void q4_sqd_finishes_what_has_started_and_holds_the_rest(void)
{
    struct pair *pair = open_service(WIRE_RC);
    post(pair->a, WR_RDMA_WRITE, 2 * MTU);
    post(pair->a, WR_RDMA_WRITE, 1);
    emit(pair->a, QP_REQUESTER);
    move_to(pair->a, QP_SQD);
    CHECK_EQUAL(pair->a->event_count, 0);
    settle(pair);
    CHECK_EQUAL(send_status(pair->a, 0), WC_SUCCESS);
    CHECK_EQUAL(waits_for(pair->a), QP_WAITS_FOR_RTS);
    move_to(pair->a, QP_SQD);
    CHECK(pair->a->event_count == 1 && pair->a->last_event == QP_EVENT_SQ_DRAINED);
    move_to(pair->a, QP_RTS);
    settle(pair);
    CHECK_EQUAL(send_status(pair->a, 1), WC_SUCCESS);
    move_to(pair->a, QP_SQD);
    CHECK_EQUAL(pair->a->event_count, 2);
    pair_close(pair);
}

static void q4_sqe_flushes_sends_goes_on_receiving_and_recovers(void)
{
    for (uint32_t i = 0; i < 2; i++) {
        struct pair *pair = open_service(i ? WIRE_UD : WIRE_UC);
        post_receive(pair->a, 0, MTU);
        post_receive(pair->b, 2, MTU);
        pair->a->bad_send_keys[0] = true;
        post(pair->a, WR_SEND, 8);
        post(pair->a, WR_SEND, 8);
        post(pair->b, WR_SEND, 8);
        settle(pair);
        CHECK_EQUAL(pair->a->qp.state, QP_SQE);
        CHECK_EQUAL(send_status(pair->a, 0), WC_LOC_PROT_ERR);
        CHECK_EQUAL(send_status(pair->a, 1), WC_WR_FLUSH_ERR);
        CHECK_EQUAL(receive_status(pair->a, 0), WC_SUCCESS);
        move_to(pair->a, QP_RTS);
        post(pair->a, WR_SEND, 8);
        settle(pair);
        CHECK_EQUAL(send_status(pair->a, 2), WC_SUCCESS);
        CHECK_EQUAL(receive_status(pair->b, 0), WC_SUCCESS);
        pair_close(pair);
    }
}

static void q5_err_flushes_and_reset_discards(void)
{
    for (uint32_t flushes = 0; flushes < 2; flushes++) {
        struct pair *pair = open_service(WIRE_RC);
        post_receive(pair->b, 0, 2 * MTU);
        post(pair->a, WR_SEND, 2 * MTU);
        pass(pair->a, QP_REQUESTER);
        for (struct end *end = pair->a; end <= pair->b; end++)
            move_to(end, flushes ? QP_ERR : QP_RESET);
        CHECK_EQUAL(send_status(pair->a, 0), flushes ? WC_WR_FLUSH_ERR : PENDING);
        CHECK_EQUAL(receive_status(pair->b, 0), flushes ? WC_WR_FLUSH_ERR : PENDING);
        for (struct end *end = pair->a; end <= pair->b; end++) {
            move_to(end, QP_RESET);
            move_to(end, QP_RTS);
        }
        post(pair->a, WR_RDMA_WRITE, 1);
        CHECK_PACKET(pass(pair->a, QP_REQUESTER), WIRE_RDMA_WRITE_ONLY, 0, 1);
        CHECK_ACKNOWLEDGE(pass(pair->b, QP_RESPONDER), WIRE_ACK, 0);
        pair_close(pair);
    }
}

static void t1_a_gap_abandons_the_message_and_the_next_takes_its_receive(void)
{
    for (uint32_t lost = 0; lost < 3; lost++) {
        struct pair *pair = open_service(WIRE_UC);
        post_receive(pair->b, 1, 3 * MTU);
        post(pair->a, WR_SEND, 3 * MTU);
        for (uint32_t i = 0; i < 3; i++)
            CHECK_PACKET((i == lost ? emit : pass)(pair->a, QP_REQUESTER), 0x20 + i, i, MTU);
        CHECK_EQUAL(send_status(pair->a, 0), WC_SUCCESS);
        CHECK_EQUAL(receive_status(pair->b, 0), PENDING);
        post(pair->a, WR_SEND, 2 * MTU + 1);
        pass_all(pair->a, QP_REQUESTER);
        CHECK_EQUAL(received_bytes(pair->b, 0), 2 * MTU + 1);
        CHECK(holds_copy(pair->b, landing_address(1), pair->a, 1, 2 * MTU + 1));
        CHECK(!offers(pair->b, QP_RESPONDER) && deadline_ps(pair->a) == TRANSPORT_NEVER);
        pair_close(pair);
    }
}

static void t1_a_missing_receive_or_a_bad_key_drops_silently(void)
{
    struct pair *pair = open_service(WIRE_UC);
    post(pair->a, WR_SEND, 2 * MTU);
    post_request(pair->a,
                 (struct send_request){.opcode = WR_RDMA_WRITE, .bytes = 2 * MTU, .rkey = BAD_KEY});
    post(pair->a, WR_RDMA_WRITE, 5);
    settle(pair);
    CHECK_EQUAL(send_status(pair->a, 2), WC_SUCCESS);
    CHECK_EQUAL(pair->b->placed_bytes, 5);
    CHECK(!has_failed(pair->b) && !pair->b->event_count);
    pair_close(pair);
}

static void t2_a_datagram_needs_its_qkey_and_40_more_bytes(void)
{
    static const struct {
        uint32_t qkey, bytes;
        bool arrives;
    } cases[] = {{QKEY, 8, true}, {0x80000000, 8, true}, {QKEY + 1, 8, false}, {QKEY, 9, false}};
    for (uint32_t i = 0; i < COUNT_OF(cases); i++) {
        struct pair *pair = open_service(WIRE_UD);
        post_receive(pair->b, 0, 48);
        post_request(pair->a, (struct send_request){.opcode = WR_SEND,
                                                    .bytes = cases[i].bytes,
                                                    .remote_qp = 99,
                                                    .remote_qkey = cases[i].qkey});
        struct packet packet = emit(pair->a, QP_REQUESTER);
        CHECK(packet.head.opcode == 0x64 && packet.head.dest_qp == 99 &&
              packet.head.source_qp == FIRST_QP_NUM);
        packet.head.psn = 12345;
        deliver(pair->b, packet);
        CHECK_EQUAL(send_status(pair->a, 0), WC_SUCCESS);
        CHECK_EQUAL(pair->b->receives_done, cases[i].arrives);
        post(pair->a, WR_SEND, 8);
        settle(pair);
        CHECK_EQUAL(received_bytes(pair->b, 0), 48);
        CHECK(holds_copy(pair->b, landing_address(0) + 40, pair->a, !cases[i].arrives, 8));
        pair_close(pair);
    }
}

static void w8_t1_t2_a_service_refuses_what_it_cannot_carry(void)
{
    static const struct {
        enum wire_service service;
        enum wr_opcode opcode;
        uint32_t bytes;
        enum wc_status status;
    } cases[] = {
        {WIRE_UD, WR_SEND, MTU + 1, WC_LOC_LEN_ERR},
        {WIRE_UD, WR_RDMA_WRITE, 8, WC_LOC_QP_OP_ERR},
        {WIRE_UD, WR_RDMA_READ, 8, WC_LOC_QP_OP_ERR},
        {WIRE_UD, WR_ATOMIC_CMP_AND_SWP, 8, WC_LOC_QP_OP_ERR},
        {WIRE_UC, WR_RDMA_READ, 8, WC_LOC_QP_OP_ERR},
        {WIRE_UC, WR_ATOMIC_FETCH_AND_ADD, 8, WC_LOC_QP_OP_ERR},
    };
    for (uint32_t i = 0; i < COUNT_OF(cases); i++) {
        struct pair *pair = open_service(cases[i].service);
        post(pair->a, cases[i].opcode, cases[i].bytes);
        CHECK(emit(pair->a, QP_REQUESTER).is_void);
        CHECK_EQUAL(send_status(pair->a, 0), cases[i].status);
        pair_close(pair);
    }
}

static void e11_a_packet_of_another_service_is_ignored(void)
{
    static const enum wire_service services[] = {WIRE_RC, WIRE_UC, WIRE_UD};
    for (uint32_t i = 0; i < 9; i++) {
        struct pair *pair = open_service(services[i / 3]);
        post_receive(pair->b, 0, MTU);
        forge(pair->b, (struct wire_packet){.opcode = (uint8_t)(services[i % 3] + WIRE_SEND_ONLY),
                                            .qkey = QKEY});
        CHECK_EQUAL(pair->b->receives_done, i / 3 == i % 3);
        CHECK_EQUAL(offers(pair->b, QP_RESPONDER), false);
        pair_close(pair);
    }
}

static void t1_e4_e7_uc_reports_a_receive_that_is_short_or_bad(void)
{
    for (uint32_t is_bad = 0; is_bad < 2; is_bad++) {
        struct pair *pair = open_service(WIRE_UC);
        post_receive(pair->b, 0, 7 + is_bad);
        pair->b->bad_receive_keys[0] = is_bad;
        post(pair->a, WR_SEND, 8);
        settle(pair);
        CHECK_EQUAL(send_status(pair->a, 0), WC_SUCCESS);
        CHECK_EQUAL(receive_status(pair->b, 0), is_bad ? WC_LOC_PROT_ERR : WC_LOC_LEN_ERR);
        pair_close(pair);
    }
}

int main(void)
{
    return RUN_TESTS(TEST(q4_rtr_answers_and_raises_comm_est_once),
                     TEST(e1_e11_q5_a_peer_in_reset_init_or_err_is_silent),
                     TEST(q4_sqd_finishes_what_has_started_and_holds_the_rest),
                     TEST(q4_sqe_flushes_sends_goes_on_receiving_and_recovers),
                     TEST(q5_err_flushes_and_reset_discards),
                     TEST(t1_a_gap_abandons_the_message_and_the_next_takes_its_receive),
                     TEST(t1_a_missing_receive_or_a_bad_key_drops_silently),
                     TEST(t2_a_datagram_needs_its_qkey_and_40_more_bytes),
                     TEST(w8_t1_t2_a_service_refuses_what_it_cannot_carry),
                     TEST(e11_a_packet_of_another_service_is_ignored),
                     TEST(t1_e4_e7_uc_reports_a_receive_that_is_short_or_bad));
}
