/* What each end reports when keys, rights or lengths are wrong. */
#include <stdio.h>

#include "tests/hca/transport/fixture.h"

enum flaw {
    REMOTE_KEY = 1 << 0,
    LOCAL_KEY = 1 << 1,
    RECEIVE_KEY = 1 << 2,
    MISALIGNED = 1 << 3,
    NO_ACCESS = 1 << 4,
    NO_DEPTH = 1 << 5,
};

/* The responder has a receive of 8 bytes. It fails if it reports anything. */
struct row {
    enum wr_opcode opcode;
    uint32_t bytes, flaws;
    enum wc_status status;
    int32_t receive_status;
    enum qp_event event;
};

static void post_flawed(struct pair *pair, struct row row)
{
    pair->a->bad_send_keys[1] = row.flaws & LOCAL_KEY;
    pair->b->bad_receive_keys[1] = row.flaws & RECEIVE_KEY;
    post_request(pair->a, (struct send_request){
                              .opcode = row.opcode,
                              .bytes = row.bytes,
                              .swap_add = 1,
                              .rkey = row.flaws & REMOTE_KEY ? BAD_KEY : 0,
                              .remote_address = row.flaws & MISALIGNED ? COUNTER_ADDRESS + 4 : 0});
}

/* The culprit goes between two good requests (E12). Returns how many atomics were executed. */
static uint32_t check_row(struct row row)
{
    struct settings settings = usual_settings();
    settings.max_dest_rd_atomic = row.flaws & NO_DEPTH ? 0 : 4;
    struct pair *pair = pair_open(settings);
    if (row.flaws & NO_ACCESS)
        pair->b->attributes.access = 0;
    move_to(pair->b, QP_RTS);
    post_receive(pair->b, 0, 0);
    post_receive(pair->b, 1, 8);
    post(pair->a, WR_SEND, 0);
    post_flawed(pair, row);
    post(pair->a, WR_RDMA_WRITE, 0);
    settle(pair);
    if (!(CHECK_EQUAL(send_status(pair->a, 1), row.status) &&
          CHECK_EQUAL(receive_status(pair->b, 1), row.receive_status) &&
          CHECK_EQUAL(pair->b->last_event, row.event)))
        printf("\n%s, flaws %u\n", wr_opcodes[row.opcode].name, row.flaws);
    CHECK_EQUAL(send_status(pair->a, 0), WC_SUCCESS);
    CHECK_EQUAL(send_status(pair->a, 2), WC_WR_FLUSH_ERR);
    CHECK(has_failed(pair->a) && !pair->a->event_count);
    CHECK_EQUAL(has_failed(pair->b), row.event || row.receive_status != PENDING);
    CHECK_EQUAL(pair->a->placed_bytes, 0);
    CHECK_EQUAL(pair->b->placed_bytes, 0);
    uint32_t atomics = pair->b->atomics;
    pair_close(pair);
    return atomics;
}

#define ADD WR_ATOMIC_FETCH_AND_ADD
#define EVENT(status, event) status, PENDING, event
#define ALONE(status) status, PENDING, QP_EVENT_NONE
#define CHECK_ROW(...) CHECK_EQUAL(check_row((struct row){__VA_ARGS__}), 0)

static void e3_misalignment_outranks_bad_keys_and_depth_0_refuses_atomics(void)
{
    CHECK_ROW(ADD, 8, MISALIGNED, EVENT(WC_REM_INV_REQ_ERR, QP_EVENT_ACCESS_ERR));
    CHECK_ROW(ADD, 8, MISALIGNED | REMOTE_KEY | LOCAL_KEY,
              EVENT(WC_REM_INV_REQ_ERR, QP_EVENT_ACCESS_ERR));
    CHECK_ROW(ADD, 8, NO_DEPTH, EVENT(WC_REM_INV_REQ_ERR, QP_EVENT_ACCESS_ERR));
}

static void e4_e7_a_short_receive_or_a_bad_one(void)
{
    CHECK_ROW(WR_SEND, 9, 0, WC_REM_INV_REQ_ERR, WC_LOC_LEN_ERR, QP_EVENT_NONE);
    CHECK_ROW(WR_SEND, 8, RECEIVE_KEY, WC_REM_OP_ERR, WC_LOC_PROT_ERR, QP_EVENT_NONE);
}

static void e5_m1_the_qp_must_allow_the_access(void)
{
    CHECK_ROW(WR_RDMA_WRITE, 8, NO_ACCESS, EVENT(WC_REM_INV_REQ_ERR, QP_EVENT_REQ_ERR));
    CHECK_ROW(WR_RDMA_READ, 8, NO_ACCESS, EVENT(WC_REM_INV_REQ_ERR, QP_EVENT_REQ_ERR));
    CHECK_ROW(ADD, 8, NO_ACCESS, EVENT(WC_REM_INV_REQ_ERR, QP_EVENT_REQ_ERR));
}

static void e6_a_bad_remote_key(void)
{
    CHECK_ROW(WR_RDMA_WRITE, 8, REMOTE_KEY, EVENT(WC_REM_ACCESS_ERR, QP_EVENT_ACCESS_ERR));
    CHECK_ROW(WR_RDMA_READ, 8, REMOTE_KEY | LOCAL_KEY,
              EVENT(WC_REM_ACCESS_ERR, QP_EVENT_ACCESS_ERR));
    CHECK_ROW(ADD, 8, REMOTE_KEY | LOCAL_KEY, EVENT(WC_REM_ACCESS_ERR, QP_EVENT_ACCESS_ERR));
    CHECK_ROW(WR_RDMA_WRITE_WITH_IMM, 8, REMOTE_KEY, WC_REM_ACCESS_ERR, WC_LOC_ACCESS_ERR,
              QP_EVENT_NONE);
}

static void e8_m2_a_request_that_fails_at_home(void)
{
    CHECK_ROW(WR_SEND, 8, LOCAL_KEY, ALONE(WC_LOC_PROT_ERR));
    CHECK_ROW(WR_RDMA_WRITE, 8, LOCAL_KEY | REMOTE_KEY, ALONE(WC_LOC_PROT_ERR));
    CHECK_ROW(WR_RDMA_READ, 8, LOCAL_KEY, ALONE(WC_LOC_PROT_ERR));
    CHECK_ROW(WR_BIND_MW, 0, REMOTE_KEY, ALONE(WC_MW_BIND_ERR));
    CHECK_ROW(ADD, 9, 0, ALONE(WC_LOC_LEN_ERR));
    CHECK_ROW(WR_SEND, (1U << 31) + 1, 0, ALONE(WC_LOC_LEN_ERR));
}

static void e8_an_atomic_with_a_bad_local_key_has_already_happened(void)
{
    CHECK_EQUAL(
        check_row((struct row){WR_ATOMIC_CMP_AND_SWP, 8, LOCAL_KEY, ALONE(WC_LOC_PROT_ERR)}), 1);
}

static void e10_a_bad_key_to_invalidate_fails_the_receive_with_no_nak(void)
{
    struct pair *pair = pair_open(usual_settings());
    post_receive(pair->b, 0, 8);
    post_request(pair->a, (struct send_request){.opcode = WR_SEND_WITH_INV, .immediate = BAD_KEY});
    pass(pair->a, QP_REQUESTER);
    CHECK(receive_status(pair->b, 0) > WC_SUCCESS && receive_status(pair->b, 0) != WC_WR_FLUSH_ERR);
    CHECK(has_failed(pair->b) && !offers(pair->b, QP_RESPONDER));
    pair_close(pair);
}

static void m1_e6_e7_e8_a_key_may_die_in_the_middle_of_a_message(void)
{
    static const struct {
        enum wr_opcode opcode;
        enum flaw flaw;
        enum wc_status status;
    } cases[] = {
        {WR_RDMA_WRITE, REMOTE_KEY, WC_REM_ACCESS_ERR},
        {WR_RDMA_READ, REMOTE_KEY, WC_REM_ACCESS_ERR},
        {WR_RDMA_WRITE, LOCAL_KEY, WC_LOC_PROT_ERR},
        {WR_RDMA_READ, LOCAL_KEY, WC_LOC_PROT_ERR},
        {WR_SEND, RECEIVE_KEY, WC_REM_OP_ERR},
    };
    for (uint32_t i = 0; i < COUNT_OF(cases); i++) {
        struct pair *pair = pair_open(usual_settings());
        post_receive(pair->b, 0, 3 * MTU);
        post(pair->a, cases[i].opcode, 3 * MTU);
        pass(pair->a, QP_REQUESTER);
        if (cases[i].opcode == WR_RDMA_READ)
            pass(pair->b, QP_RESPONDER);
        pair->a->bad_send_keys[0] = cases[i].flaw == LOCAL_KEY;
        pair->b->bad_receive_keys[0] = cases[i].flaw == RECEIVE_KEY;
        pair->b->remote_keys_are_dead = cases[i].flaw == REMOTE_KEY;
        settle(pair);
        CHECK_EQUAL(send_status(pair->a, 0), cases[i].status);
        CHECK_EQUAL(pair->a->placed_bytes + pair->b->placed_bytes, MTU);
        CHECK_EQUAL(has_failed(pair->b), cases[i].flaw != LOCAL_KEY);
        pair_close(pair);
    }
}

static void r16_a_duplicate_read_whose_key_dies_draws_nothing(void)
{
    for (uint32_t dies_first = 0; dies_first < 2; dies_first++) {
        struct pair *pair = pair_open(usual_settings());
        post(pair->a, WR_RDMA_READ, 8);
        struct packet request = pass(pair->a, QP_REQUESTER);
        settle(pair);
        pair->b->remote_keys_are_dead = dies_first;
        deliver(pair->b, request);
        pair->b->remote_keys_are_dead = true;
        if (!dies_first)
            CHECK(emit(pair->b, QP_RESPONDER).is_void);
        CHECK(!offers(pair->b, QP_RESPONDER) && !has_failed(pair->b));
        pair_close(pair);
    }
}

static void e12_a_local_failure_waits_for_the_request_before_it_to_be_repeated(void)
{
    struct pair *pair = pair_open(usual_settings());
    post(pair->a, WR_RDMA_WRITE, 8);
    post_flawed(pair, (struct row){.opcode = WR_SEND, .bytes = 8, .flaws = LOCAL_KEY});
    lose_all(pair->a, QP_REQUESTER);
    CHECK_EQUAL(pair->a->sends_done, 0);
    move_clock(pair, TTR_PS);
    settle(pair);
    CHECK_EQUAL(send_status(pair->a, 0), WC_SUCCESS);
    CHECK_EQUAL(send_status(pair->a, 1), WC_LOC_PROT_ERR);
    pair_close(pair);
}

int main(void)
{
    return RUN_TESTS(TEST(e3_misalignment_outranks_bad_keys_and_depth_0_refuses_atomics),
                     TEST(e4_e7_a_short_receive_or_a_bad_one),
                     TEST(e5_m1_the_qp_must_allow_the_access), TEST(e6_a_bad_remote_key),
                     TEST(e8_m2_a_request_that_fails_at_home),
                     TEST(e8_an_atomic_with_a_bad_local_key_has_already_happened),
                     TEST(e10_a_bad_key_to_invalidate_fails_the_receive_with_no_nak),
                     TEST(m1_e6_e7_e8_a_key_may_die_in_the_middle_of_a_message),
                     TEST(r16_a_duplicate_read_whose_key_dies_draws_nothing),
                     TEST(e12_a_local_failure_waits_for_the_request_before_it_to_be_repeated));
}
