/* The ACK timer, RNR waits, and the counts of retries. */
#include "tests/hca/transport/fixture.h"

static void r9_the_timer_runs_while_a_response_is_due(void)
{
    struct pair *pair = pair_open(usual_settings());
    post(pair->a, WR_RDMA_WRITE, 2 * MTU);
    post(pair->a, WR_RDMA_WRITE, 1);
    pass(pair->a, QP_REQUESTER);
    struct packet last = pull(pair->a, QP_REQUESTER);
    CHECK(deadline_ps(pair->a) == TRANSPORT_NEVER);
    move_clock(pair, 100);
    leave(pair->a, &last);
    deliver(pair->b, last);
    move_clock(pair, 200);
    emit(pair->a, QP_REQUESTER);
    CHECK_EQUAL(deadline_ps(pair->a), 100 + TTR_PS);
    move_clock(pair, 300);
    struct packet ack = pass(pair->b, QP_RESPONDER);
    move_clock(pair, 400);
    deliver(pair->a, ack); /* not new, so the timer runs on */
    move_clock(pair, 299 + TTR_PS);
    CHECK(!offers(pair->a, QP_REQUESTER));
    move_clock(pair, 300 + TTR_PS);
    CHECK_PACKET(pass(pair->a, QP_REQUESTER), WIRE_RDMA_WRITE_ONLY, 2, 1);
    pass(pair->b, QP_RESPONDER);
    CHECK(deadline_ps(pair->a) == TRANSPORT_NEVER);
    pair_close(pair);
}

static uint64_t first_deadline_ps(uint8_t timeout, uint8_t min_timeout, uint8_t factor)
{
    struct settings settings = usual_settings();
    settings.timeout = timeout;
    settings.min_timeout = min_timeout;
    settings.timeout_factor = factor;
    struct pair *pair = pair_open(settings);
    post(pair->a, WR_RDMA_WRITE, 1);
    emit(pair->a, QP_REQUESTER);
    uint64_t first_ps = deadline_ps(pair->a);
    pair_close(pair);
    return first_ps;
}

static void r9_r10_the_timeout_doubles_above_the_vendor_minimum(void)
{
    for (uint8_t timeout = 1; timeout < 32; timeout++)
        CHECK_EQUAL(first_deadline_ps(timeout, 0, 1), UINT64_C(4096000) << timeout);
    CHECK_EQUAL(first_deadline_ps(14, 16, 2), 536870912000);
    CHECK_EQUAL(first_deadline_ps(17, 16, 4), 2147483648000);
    CHECK(first_deadline_ps(0, 16, 2) == TRANSPORT_NEVER);
}

static void r11_e1_timeouts_and_naks_share_a_finite_count(void)
{
    for (uint8_t retry_cnt = 0; retry_cnt <= 7; retry_cnt++) {
        struct settings settings = usual_settings();
        settings.retry_cnt = retry_cnt;
        struct pair *pair = pair_open(settings);
        post(pair->a, WR_RDMA_READ, 1);
        post(pair->a, WR_RDMA_WRITE, 1);
        uint32_t attempts = 0;
        for (; attempts < 20 && lose_all(pair->a, QP_REQUESTER); attempts++) {
            if (attempts % 3 == 0)
                move_clock(pair, deadline_ps(pair->a));
            else if (attempts % 3 == 1)
                forge_acknowledge(pair->a, WIRE_NAK_SEQUENCE, 0);
            else
                forge_acknowledge(pair->a, WIRE_ACK, 1);
        }
        CHECK_EQUAL(attempts, retry_cnt + 1);
        CHECK_EQUAL(send_status(pair->a, 0), WC_RETRY_EXC_ERR);
        CHECK_EQUAL(send_status(pair->a, 1), WC_WR_FLUSH_ERR);
        CHECK(has_failed(pair->a));
        pair_close(pair);
    }
}

static void r11_progress_reloads_the_count(void)
{
    struct settings settings = usual_settings();
    settings.retry_cnt = 1;
    settings.ack_every = 1;
    struct pair *pair = pair_open(settings);
    post(pair->a, WR_RDMA_WRITE, 4 * MTU);
    for (uint32_t packet = 0; packet < 4; packet++) {
        lose_all(pair->a, QP_REQUESTER);
        move_clock(pair, deadline_ps(pair->a));
        pass(pair->a, QP_REQUESTER);
        pass(pair->b, QP_RESPONDER);
    }
    CHECK_EQUAL(send_status(pair->a, 0), WC_SUCCESS);
    pair_close(pair);
}

static void r3_r12_r13_an_rnr_nak_brings_silence_and_the_wait_that_it_names(void)
{
    static const uint32_t waits_us[32] = {
        655360, 10,    20,    30,    40,    60,     80,     120,    160,    240,   320,
        480,    640,   960,   1280,  1920,  2560,   3840,   5120,   7680,   10240, 15360,
        20480,  30720, 40960, 61440, 81920, 122880, 163840, 245760, 327680, 491520};
    for (uint8_t code = 0; code < 32; code++) {
        struct settings settings = usual_settings();
        settings.min_rnr_timer = code;
        settings.retry_cnt = 0;
        struct pair *pair = pair_open(settings);
        post(pair->a, WR_SEND, 2 * MTU);
        pass(pair->a, QP_REQUESTER);
        struct packet nak = emit(pair->b, QP_RESPONDER);
        CHECK_ACKNOWLEDGE(nak, 0x20 + code, 0);
        pass(pair->a, QP_REQUESTER);
        CHECK(!offers(pair->b, QP_RESPONDER));
        deliver(pair->a, nak);
        post_receive(pair->b, 0, 2 * MTU);
        move_clock(pair, waits_us[code] * MICROSECOND_PS - 1);
        CHECK(!offers(pair->a, QP_REQUESTER));
        move_clock(pair, waits_us[code] * MICROSECOND_PS);
        settle(pair);
        CHECK_EQUAL(send_status(pair->a, 0), WC_SUCCESS);
        pair_close(pair);
    }
}

static void r12_e2_rnr_retries_run_out_unless_they_are_7(void)
{
    for (uint8_t rnr_retry = 0; rnr_retry <= 7; rnr_retry++) {
        struct settings settings = usual_settings();
        settings.rnr_retry = rnr_retry;
        struct pair *pair = pair_open(settings);
        post(pair->a, WR_SEND, 1);
        uint32_t attempts = 0;
        for (; attempts < 300 && pass_all(pair->a, QP_REQUESTER); attempts++) {
            pass(pair->b, QP_RESPONDER);
            move_clock(pair, pair->now_ps + 10 * MICROSECOND_PS);
        }
        CHECK_EQUAL(attempts, rnr_retry == 7 ? 300 : rnr_retry + 1);
        CHECK_EQUAL(send_status(pair->a, 0), rnr_retry == 7 ? PENDING : WC_RNR_RETRY_EXC_ERR);
        CHECK(!has_failed(pair->b));
        pair_close(pair);
    }
}

static void r12_a_burst_of_naks_costs_one_rnr_retry_which_progress_restores(void)
{
    struct settings settings = usual_settings();
    settings.rnr_retry = 1;
    settings.retry_cnt = 0;
    struct pair *pair = pair_open(settings);
    for (uint32_t n = 0; n < 3; n++) {
        post(pair->a, WR_SEND, 1);
        pass(pair->a, QP_REQUESTER);
        deliver(pair->a, pass(pair->b, QP_RESPONDER));
        forge_acknowledge(pair->a, WIRE_NAK_SEQUENCE, n);
        post_receive(pair->b, n, 1);
        move_clock(pair, pair->now_ps + 10 * MICROSECOND_PS);
        settle(pair);
        CHECK_EQUAL(send_status(pair->a, n), WC_SUCCESS);
    }
    pair_close(pair);
}

int main(void)
{
    return RUN_TESTS(TEST(r9_the_timer_runs_while_a_response_is_due),
                     TEST(r9_r10_the_timeout_doubles_above_the_vendor_minimum),
                     TEST(r11_e1_timeouts_and_naks_share_a_finite_count),
                     TEST(r11_progress_reloads_the_count),
                     TEST(r3_r12_r13_an_rnr_nak_brings_silence_and_the_wait_that_it_names),
                     TEST(r12_e2_rnr_retries_run_out_unless_they_are_7),
                     TEST(r12_a_burst_of_naks_costs_one_rnr_retry_which_progress_restores));
}
