/* Reliable datagram (T3). test_exchanges.c has it under random weather. */
#include "model/wire/codec.h"
#include "tests/hca/transport/fixture.h"

/* Two pairs of QPs that share one context. */
struct sharers {
    struct pair *one, *other;
};

static struct sharers open_sharers(void)
{
    struct settings settings = usual_settings();
    settings.service = WIRE_RD;
    settings.rnr_retry = 2;
    struct pair *one = pair_open(settings);
    one->a->context->number = one->b->context->number = 9;
    return (struct sharers){one, pair_open_beside(one, settings)};
}

static void close_sharers(struct sharers both)
{
    pair_close(both.other);
    pair_close(both.one);
}

static void w8_requests_have_rdeth_and_deth_and_responses_rdeth(void)
{
    struct sharers both = open_sharers();
    post(both.one->a, WR_ATOMIC_FETCH_AND_ADD, WIRE_ATOMIC_BYTES);
    struct wire_packet request = pass(both.one->a, QP_REQUESTER).head;
    struct wire_packet response = pass(both.one->b, QP_RESPONDER).head;
    CHECK_EQUAL(request.opcode, 0x54);
    CHECK(request.ee_context == 9 && request.source_qp == FIRST_QP_NUM && request.qkey == QKEY);
    CHECK_EQUAL(wire_length_bytes(request.opcode, 0), 8 + 12 + 4 + 8 + 28 + 6);
    CHECK_EQUAL(response.opcode, 0x52);
    CHECK(response.ee_context == 9 && response.dest_qp == FIRST_QP_NUM);
    CHECK_EQUAL(wire_length_bytes(response.opcode, 0), 8 + 12 + 4 + 4 + 8 + 6);
    CHECK_EQUAL(word_at(both.one->b, COUNTER_ADDRESS), 1);
    close_sharers(both);
}

static void w2_the_rdeth_follows_the_bth_and_the_deth_follows_that(void)
{
    struct wire_codec codec;
    wire_codec_init(&codec);
    struct wire_packet packet = {.opcode = WIRE_RD | WIRE_RDMA_READ_REQUEST,
                                 .ee_context = 0x010203,
                                 .qkey = 0x04050607,
                                 .source_qp = 0x08090A,
                                 .virtual_address = UINT64_C(0x0B) << 56};
    uint8_t bytes[WIRE_MAX_PACKET_BYTES];
    size_t size = wire_encode(&codec, &packet, NULL, bytes);
    CHECK_EQUAL(size, 8 + 12 + 4 + 8 + 16 + 6);
    static const uint8_t headers[] = {0, 1, 2, 3, 4, 5, 6, 7, 0, 8, 9, 10, 11};
    for (uint32_t i = 0; i < sizeof headers; i++)
        CHECK_EQUAL(bytes[8 + 12 + i], headers[i]);
    struct wire_decoded decoded;
    CHECK_EQUAL(wire_decode(&codec, bytes, size, &decoded), WIRE_SOUND);
    CHECK_EQUAL(decoded.packet.ee_context, packet.ee_context);
}

static void qps_take_turns_a_message_each_on_one_run_of_psns(void)
{
    struct sharers both = open_sharers();
    struct pair *pairs[] = {both.one, both.other};
    for (uint32_t i = 0; i < 4; i++)
        post(pairs[i / 2]->a, WR_RDMA_WRITE, 2 * MTU);
    for (uint32_t turn = 0; turn < 4; turn++) {
        struct pair *pair = pairs[turn % 2];
        CHECK_EQUAL(waits_for(pairs[1 - turn % 2]->a),
                    turn < 3 ? QP_WAITS_FOR_CONTEXT : QP_WAITS_FOR_NOTHING);
        CHECK_PACKET(pass(pair->a, QP_REQUESTER), WIRE_RD | WIRE_RDMA_WRITE_FIRST, 2 * turn, MTU);
        CHECK_EQUAL(pass_all(pair->a, QP_REQUESTER), 1);
        CHECK_ACKNOWLEDGE(pass(pair->b, QP_RESPONDER), WIRE_ACK, 2 * turn + 1);
        CHECK_EQUAL(send_status(pair->a, turn / 2), WC_SUCCESS);
    }
    CHECK_EQUAL(both.other->a->wakes, 2);
    close_sharers(both);
}

static void a_wrong_qkey_fails_its_own_qp_and_no_other(void)
{
    struct sharers both = open_sharers();
    post_request(
        both.one->a,
        (struct send_request){.opcode = WR_RDMA_WRITE, .bytes = 3 * MTU, .remote_qkey = QKEY + 1});
    post(both.one->a, WR_RDMA_WRITE, 1);
    post(both.other->a, WR_RDMA_WRITE, 1);
    pass_all(both.one->a, QP_REQUESTER);
    CHECK_ACKNOWLEDGE(pass(both.one->b, QP_RESPONDER), 0x60 + 4, 0);
    CHECK_EQUAL(send_status(both.one->a, 0), WC_REM_INV_RD_REQ_ERR);
    CHECK_EQUAL(send_status(both.one->a, 1), WC_WR_FLUSH_ERR);
    CHECK(both.one->a->qp.state == QP_SQE && both.one->b->qp.state == QP_RTS);
    CHECK_EQUAL(both.one->b->placed_bytes, 0);
    CHECK_PACKET(pass(both.other->a, QP_REQUESTER), 0x55, 3, 0);
    CHECK(!offers(both.other->a, QP_REQUESTER));
    settle(both.other);
    CHECK_EQUAL(send_status(both.other->a, 0), WC_SUCCESS);
    move_to(both.one->a, QP_RTS);
    post(both.one->a, WR_RDMA_WRITE, 1);
    CHECK_PACKET(pass(both.one->a, QP_REQUESTER), WIRE_RD | WIRE_RDMA_WRITE_ONLY, 5, 1);
    close_sharers(both);
}

static void a_resync_aborts_the_receive_of_an_abandoned_send(void)
{
    struct sharers both = open_sharers();
    post_receive(both.one->b, 0, 2 * MTU);
    post(both.one->a, WR_SEND, 2 * MTU);
    post(both.other->a, WR_RDMA_READ, MTU);
    pass(both.one->a, QP_REQUESTER);
    move_to(both.one->a, QP_RESET);
    settle(both.other);
    CHECK_EQUAL(send_status(both.other->a, 0), WC_SUCCESS);
    CHECK_EQUAL(both.one->b->wakes, 1);
    move_clock(both.one, 1);
    CHECK_EQUAL(receive_status(both.one->b, 0), WC_REM_ABORT_ERR);
    close_sharers(both);
}

static void r12_others_go_on_during_an_rnr_wait_and_retries_are_counted(void)
{
    struct sharers both = open_sharers();
    post(both.one->a, WR_RDMA_WRITE_WITH_IMM, 2 * MTU);
    post(both.other->a, WR_RDMA_WRITE, 1);
    settle(both.one);
    settle(both.other);
    CHECK_EQUAL(send_status(both.other->a, 0), WC_SUCCESS);
    for (uint32_t retry = 1; retry <= 2; retry++) {
        CHECK_EQUAL(deadline_ps(both.one->a), retry * 10 * MICROSECOND_PS);
        move_clock(both.one, deadline_ps(both.one->a));
        settle(both.one);
    }
    CHECK_EQUAL(send_status(both.one->a, 0), WC_RNR_RETRY_EXC_ERR);
    close_sharers(both);
}

static void a_stray_copy_of_a_refused_send_takes_no_receive(void)
{
    struct sharers both = open_sharers();
    post(both.one->a, WR_SEND, 1);
    struct packet stray = pass(both.one->a, QP_REQUESTER);
    pass(both.one->b, QP_RESPONDER);
    post_receive(both.one->b, 0, MTU);
    post_receive(both.one->b, 1, MTU);
    deliver(both.one->b, stray);
    move_clock(both.one, deadline_ps(both.one->a));
    settle(both.one);
    CHECK_EQUAL(send_status(both.one->a, 0), WC_SUCCESS);
    CHECK_EQUAL(both.one->b->receives_taken, 1);
    close_sharers(both);
}

static void one_qp_answers_the_reads_of_two_contexts_in_turn(void)
{
    struct sharers both = open_sharers();
    struct end *server = both.one->b;
    struct ee_context *contexts[] = {&both.one->b->own_context, &both.other->b->own_context};
    for (uint32_t i = 0; i < 2; i++) {
        server->context = contexts[i];
        forge(server, (struct wire_packet){.opcode = WIRE_RD | WIRE_RDMA_READ_REQUEST,
                                           .qkey = QKEY,
                                           .source_qp = 100 + i,
                                           .dma_bytes = 2 * MTU});
    }
    for (uint32_t i = 0; i < 4; i++) {
        struct wire_packet response = emit(server, QP_RESPONDER).head;
        CHECK_EQUAL(response.dest_qp, 101 - i % 2);
        CHECK_EQUAL(response.psn, i / 2);
    }
    CHECK(!offers(server, QP_RESPONDER));
    move_to(server, QP_RESET);
    close_sharers(both);
}

static void atomics_that_commit_late_answer_their_own_contexts(void)
{
    struct sharers both = open_sharers();
    both.one->settings.defer_commits = true;
    struct end *server = both.one->b;
    struct ee_context *contexts[] = {&both.one->b->own_context, &both.other->b->own_context};
    for (uint32_t i = 0; i < 2; i++) {
        server->context = contexts[i];
        forge(server, (struct wire_packet){.opcode = WIRE_RD | WIRE_FETCH_ADD,
                                           .qkey = QKEY,
                                           .source_qp = 100 + i,
                                           .virtual_address = COUNTER_ADDRESS,
                                           .swap_add = 5});
    }
    CHECK(commit(server, QP_RESPONDER));
    CHECK(commit(server, QP_RESPONDER));
    CHECK_EQUAL(emit(server, QP_RESPONDER).head.dest_qp, 100);
    struct wire_packet second = emit(server, QP_RESPONDER).head;
    CHECK(second.dest_qp == 101 && second.swap_add == 5);
    move_to(server, QP_RESET);
    close_sharers(both);
}

int main(void)
{
    return RUN_TESTS(TEST(w8_requests_have_rdeth_and_deth_and_responses_rdeth),
                     TEST(w2_the_rdeth_follows_the_bth_and_the_deth_follows_that),
                     TEST(qps_take_turns_a_message_each_on_one_run_of_psns),
                     TEST(a_wrong_qkey_fails_its_own_qp_and_no_other),
                     TEST(a_resync_aborts_the_receive_of_an_abandoned_send),
                     TEST(r12_others_go_on_during_an_rnr_wait_and_retries_are_counted),
                     TEST(a_stray_copy_of_a_refused_send_takes_no_receive),
                     TEST(atomics_that_commit_late_answer_their_own_contexts),
                     TEST(one_qp_answers_the_reads_of_two_contexts_in_turn));
}
