/* Faults that end a connection. */
#include "tests/hca/transport/fixture.h"

static void r8_e12_a_fatal_nak_blames_one_request_and_flushes_the_rest(void)
{
    static const enum wc_status statuses[] = {WC_REM_INV_REQ_ERR, WC_REM_ACCESS_ERR, WC_REM_OP_ERR};
    for (uint32_t i = 0; i < COUNT_OF(statuses); i++) {
        struct pair *pair = pair_open(usual_settings());
        for (uint32_t n = 0; n < 3; n++)
            post(pair->a, WR_RDMA_WRITE, 2 * MTU);
        lose_all(pair->a, QP_REQUESTER);
        forge_acknowledge(pair->a, (uint8_t)(0x61 + i), 3);
        post(pair->a, WR_SEND, 1);
        CHECK_EQUAL(send_status(pair->a, 0), WC_SUCCESS);
        CHECK_EQUAL(send_status(pair->a, 1), statuses[i]);
        CHECK_EQUAL(send_status(pair->a, 2), WC_WR_FLUSH_ERR);
        CHECK_EQUAL(send_status(pair->a, 3), WC_WR_FLUSH_ERR);
        CHECK(has_failed(pair->a) && !offers(pair->a, QP_REQUESTER));
        pair_close(pair);
    }
}

static void e3_r15_a_responder_of_depth_0_refuses_reads(void)
{
    struct settings settings = usual_settings();
    settings.max_dest_rd_atomic = 0;
    struct pair *pair = pair_open(settings);
    post(pair->a, WR_RDMA_READ, 1);
    settle(pair);
    CHECK_EQUAL(send_status(pair->a, 0), WC_REM_INV_REQ_ERR);
    CHECK(has_failed(pair->b));
    pair_close(pair);
}

static void e4_e12_an_oversize_send_fails_after_the_read_before_it(void)
{
    struct pair *pair = pair_open(usual_settings());
    post_receive(pair->b, 1, MTU + 1);
    post(pair->a, WR_RDMA_READ, 2 * MTU);
    post(pair->a, WR_SEND, MTU + 2);
    post(pair->a, WR_RDMA_WRITE, 1);
    settle(pair);
    CHECK_EQUAL(send_status(pair->a, 0), WC_SUCCESS);
    CHECK_EQUAL(send_status(pair->a, 1), WC_REM_INV_REQ_ERR);
    CHECK_EQUAL(send_status(pair->a, 2), WC_WR_FLUSH_ERR);
    CHECK_EQUAL(receive_status(pair->b, 0), WC_LOC_LEN_ERR);
    CHECK(pair->b->placed_bytes <= MTU + 1);
    CHECK(has_failed(pair->b));
    pair_close(pair);
}

static void e3_e5_w4_a_malformed_request_is_invalid(void)
{
    static const struct {
        bool within_send;
        uint8_t opcode;
        uint16_t payload_bytes;
        uint32_t dma_bytes;
    } cases[] = {
        {false, WIRE_RDMA_WRITE_ONLY, 8, 9},
        {false, WIRE_RDMA_WRITE_ONLY, 8, 7},
        {false, WIRE_RDMA_WRITE_FIRST, MTU, MTU - 1},
        {false, WIRE_RDMA_WRITE_FIRST, MTU - 1, 2 * MTU},
        {false, WIRE_RDMA_READ_REQUEST, 0, (1U << 31) + 1},
        {false, WIRE_SEND_ONLY, MTU + 1, 0},
        {false, WIRE_SEND_MIDDLE, MTU, 0},
        {false, WIRE_RDMA_WRITE_LAST, 1, 0},
        {false, 0x1F, 0, 0},
        {true, WIRE_SEND_FIRST, MTU, 0},
        {true, WIRE_SEND_MIDDLE, MTU - 1, 0},
        {true, WIRE_SEND_LAST, 0, 0},
        {true, WIRE_RDMA_WRITE_LAST, 1, 0},
        {true, WIRE_RDMA_READ_REQUEST, 0, 1},
    };
    for (uint32_t i = 0; i < COUNT_OF(cases); i++) {
        struct pair *pair = pair_open(usual_settings());
        uint32_t psn = cases[i].within_send;
        post_receive(pair->b, 0, AREA_BYTES);
        post(pair->a, WR_SEND, 3 * MTU);
        if (cases[i].within_send)
            pass(pair->a, QP_REQUESTER);
        forge(pair->b, (struct wire_packet){.opcode = cases[i].opcode,
                                            .psn = psn,
                                            .payload_bytes = cases[i].payload_bytes,
                                            .dma_bytes = cases[i].dma_bytes});
        CHECK_ACKNOWLEDGE(emit(pair->b, QP_RESPONDER), WIRE_NAK_INVALID_REQUEST, psn);
        CHECK(has_failed(pair->b));
        CHECK_EQUAL(pair->b->placed_bytes, psn * MTU);
        if (cases[i].within_send)
            CHECK_EQUAL(receive_status(pair->b, 0), WC_REM_INV_REQ_ERR);
        pair_close(pair);
    }
}

static void e9_a_wrong_response_fails_the_request(void)
{
    static const struct {
        enum wr_opcode request;
        uint32_t bytes;
        uint8_t response;
        uint16_t payload_bytes;
        enum wc_status status;
    } cases[] = {
        {WR_RDMA_WRITE, 8, WIRE_RDMA_READ_RESPONSE_ONLY, 8, WC_BAD_RESP_ERR},
        {WR_RDMA_READ, 2 * MTU, WIRE_RDMA_READ_RESPONSE_MIDDLE, MTU, WC_BAD_RESP_ERR},
        {WR_RDMA_READ, 8, WIRE_RDMA_READ_RESPONSE_FIRST, 8, WC_BAD_RESP_ERR},
        {WR_RDMA_READ, 8, WIRE_RDMA_READ_RESPONSE_ONLY, 7, WC_LOC_LEN_ERR},
        {WR_RDMA_READ, 8, WIRE_RDMA_READ_RESPONSE_ONLY, 9, WC_LOC_LEN_ERR},
    };
    for (uint32_t i = 0; i < COUNT_OF(cases); i++) {
        struct pair *pair = pair_open(usual_settings());
        post(pair->a, cases[i].request, cases[i].bytes);
        emit(pair->a, QP_REQUESTER);
        forge(pair->a, (struct wire_packet){.opcode = cases[i].response,
                                            .payload_bytes = cases[i].payload_bytes});
        CHECK_EQUAL(send_status(pair->a, 0), cases[i].status);
        CHECK_EQUAL(pair->a->placed_bytes, 0);
        CHECK(has_failed(pair->a) && !offers(pair->a, QP_RESPONDER));
        pair_close(pair);
    }
}

static void e12_a_failed_qp_returns_buffers_only_after_their_commits(void)
{
    struct settings settings = usual_settings();
    settings.defer_commits = true;
    struct pair *pair = pair_open(settings);
    post_receive(pair->a, 0, 2 * MTU);
    post(pair->b, WR_SEND, 2 * MTU);
    pass(pair->b, QP_REQUESTER);
    post(pair->a, WR_RDMA_READ, 2 * MTU);
    pass(pair->a, QP_REQUESTER);
    pass(pair->b, QP_RESPONDER);
    forge_acknowledge(pair->a, WIRE_NAK_REMOTE_ACCESS, 1);
    CHECK_EQUAL(pair->a->sends_done + pair->a->receives_done, 0);
    commit(pair->a, QP_REQUESTER);
    CHECK_EQUAL(send_status(pair->a, 0), WC_REM_ACCESS_ERR);
    commit(pair->a, QP_RESPONDER);
    CHECK_EQUAL(receive_status(pair->a, 0), WC_WR_FLUSH_ERR);
    pair_close(pair);
}

static void e5_nothing_is_executed_while_a_fatal_nak_waits(void)
{
    struct pair *pair = pair_open(usual_settings());
    forge(pair->b, (struct wire_packet){.opcode = WIRE_SEND_LAST, .payload_bytes = 1});
    post(pair->a, WR_RDMA_WRITE, 1);
    settle(pair);
    CHECK_EQUAL(send_status(pair->a, 0), WC_REM_INV_REQ_ERR);
    CHECK_EQUAL(pair->b->placed_bytes, 0);
    pair_close(pair);
}

int main(void)
{
    return RUN_TESTS(TEST(r8_e12_a_fatal_nak_blames_one_request_and_flushes_the_rest),
                     TEST(e3_r15_a_responder_of_depth_0_refuses_reads),
                     TEST(e4_e12_an_oversize_send_fails_after_the_read_before_it),
                     TEST(e3_e5_w4_a_malformed_request_is_invalid),
                     TEST(e9_a_wrong_response_fails_the_request),
                     TEST(e12_a_failed_qp_returns_buffers_only_after_their_commits),
                     TEST(e5_nothing_is_executed_while_a_fatal_nak_waits));
}
