/* QP states and attributes through the verbs, and the settings that choose among adapters. */
#include "tests/runner/world/two_ends.h"

SCRIPT(q1_only_the_listed_transitions_are_allowed, 7 * 7)
{
    /* A row for each state that it leaves, in the order RESET, INIT, RTR, RTS, SQD, SQE, ERR. */
    static const char *const allowed[] = {"yy.....", "yyy...y", "y..y..y", "y..yy.y",
                                          "y..yy.y", "y..y..y", "y.....y"};
    enum ibtwin_qp_state from = end->variant / 7, to = end->variant % 7;
    end->init.qp_type = from == IBTWIN_QPS_SQE ? IBTWIN_QPT_UC : IBTWIN_QPT_RC;
    connect_anew(end, from < IBTWIN_QPS_RTS ? from : IBTWIN_QPS_RTS);
    if (take_turn(end, A)) {
        if (from == IBTWIN_QPS_SQE)
            CHECK_EQUAL(outcome(end, request(end, IBTWIN_WR_RDMA_READ)), IBTWIN_WC_LOC_QP_OP_ERR);
        else if (from > IBTWIN_QPS_RTS)
            OK(move_to(end, from));
        bool is_allowed = allowed[from][to] == 'y';
        CHECK_EQUAL(move_to(end, to), is_allowed ? IBTWIN_OK : IBTWIN_EINVAL);
        CHECK_EQUAL(state_of(end), is_allowed ? to : from);
    }
}

enum {
    TO_INIT = IBTWIN_QP_PKEY_INDEX | IBTWIN_QP_PORT,
    TO_RTR = IBTWIN_QP_AV | IBTWIN_QP_PATH_MTU | IBTWIN_QP_DEST_QPN | IBTWIN_QP_RQ_PSN,
    RC_LIMITS =
        IBTWIN_QP_TIMEOUT | IBTWIN_QP_RETRY_CNT | IBTWIN_QP_RNR_RETRY | IBTWIN_QP_MAX_QP_RD_ATOMIC,
};

static enum ibtwin_status modify(struct end *end, enum ibtwin_qp_state state, uint32_t mask)
{
    end->attr.qp_state = state;
    return ibtwin_modify_qp(end->self, end->qp, &end->attr, IBTWIN_QP_STATE | mask);
}

SCRIPT(q2_each_step_needs_all_its_attributes_and_no_foreign_one, 3)
{
    static const uint32_t required[][3] = {
        {TO_INIT | IBTWIN_QP_ACCESS_FLAGS,
         TO_RTR | IBTWIN_QP_MAX_DEST_RD_ATOMIC | IBTWIN_QP_MIN_RNR_TIMER,
         IBTWIN_QP_SQ_PSN | RC_LIMITS},
        {TO_INIT | IBTWIN_QP_ACCESS_FLAGS, TO_RTR, IBTWIN_QP_SQ_PSN},
        {TO_INIT | IBTWIN_QP_QKEY, 0, IBTWIN_QP_SQ_PSN},
    };
    end->init.qp_type = IBTWIN_QPT_RC + end->variant;
    connect_anew(end, IBTWIN_QPS_RESET);
    for (uint32_t state = IBTWIN_QPS_INIT; state <= IBTWIN_QPS_RTS; state++) {
        uint32_t mask = required[end->variant][state - 1];
        for (uint32_t bit = 1; bit <= mask; bit <<= 1)
            if (mask & bit)
                CHECK_EQUAL(modify(end, state, mask & ~bit), IBTWIN_EINVAL);
        CHECK_EQUAL(modify(end, state,
                           mask | (state == IBTWIN_QPS_RTS ? IBTWIN_QP_RQ_PSN : IBTWIN_QP_SQ_PSN)),
                    IBTWIN_EINVAL);
        CHECK_EQUAL(state_of(end), state - 1);
        OK(modify(end, state, mask));
    }
}

SCRIPT(q3_q4_limits_change_only_in_sqd_which_holds_new_sends, 1)
{
    if (take_turn(end, A)) {
        end->attr.retry_cnt = 2;
        end->attr.en_sqd_async_notify = true;
        OK(modify(end, IBTWIN_QPS_RTS, IBTWIN_QP_ACCESS_FLAGS | IBTWIN_QP_MIN_RNR_TIMER));
        CHECK_EQUAL(modify(end, IBTWIN_QPS_RTS, IBTWIN_QP_RETRY_CNT), IBTWIN_EINVAL);
        OK(modify(end, IBTWIN_QPS_SQD, IBTWIN_QP_EN_SQD_ASYNC_NOTIFY));
        CHECK_EQUAL(next_event(end), IBTWIN_EVENT_SQ_DRAINED);
        CHECK_EQUAL(outcome(end, request(end, IBTWIN_WR_RDMA_WRITE)), NONE);
        OK(modify(end, IBTWIN_QPS_SQD, RC_LIMITS | IBTWIN_QP_MAX_DEST_RD_ATOMIC));
        OK(move_to(end, IBTWIN_QPS_RTS));
        CHECK_EQUAL(next_status(end), IBTWIN_WC_SUCCESS);
        struct ibtwin_qp_attr attr = {0};
        OK(ibtwin_query_qp(end->self, end->qp, &attr, NULL));
        CHECK_EQUAL(attr.retry_cnt, 2);
    }
}

static void send_early(struct end *end, enum ibtwin_status posted)
{
    connect_anew(end, end->variant);
    CHECK_EQUAL(post(end, IBTWIN_WR_RDMA_WRITE), posted);
    bring_up(end, IBTWIN_QPS_RTS);
    CHECK_EQUAL(next_status(end), NONE);
    CHECK(holds(end, 0, 8, end->index == A ? FILL_A : FILL_B));
}

SCRIPT(q4_a_send_before_rts_is_taken_and_vanishes, 3)
{
    send_early(end, IBTWIN_OK);
}

static void early_send_is_refused(struct end *end)
{
    send_early(end, IBTWIN_EINVAL);
}

static void q4_a_setting_refuses_sends_before_rts(void)
{
    play_with(",\"refuse_early_sends\":true", early_send_is_refused, 3);
}

SCRIPT(q4_receives_are_posted_from_init_and_served_from_rtr, 1)
{
    connect_anew(end, IBTWIN_QPS_RESET);
    if (take_turn(end, B)) {
        CHECK_EQUAL(post_receive(end), IBTWIN_EINVAL);
        bring_up(end, IBTWIN_QPS_INIT);
        OK(post_receive(end));
        bring_up(end, IBTWIN_QPS_RTR);
    }
    if (take_turn(end, A)) {
        bring_up(end, IBTWIN_QPS_RTS);
        CHECK_EQUAL(outcome(end, request(end, IBTWIN_WR_SEND)), IBTWIN_WC_SUCCESS);
    }
    if (take_turn(end, B)) {
        CHECK_EQUAL(next_status(end), IBTWIN_WC_SUCCESS);
        CHECK_EQUAL(next_event(end), IBTWIN_EVENT_COMM_EST);
    }
}

SCRIPT(q5_err_flushes_pending_and_later_requests_and_reset_forgets, 2)
{
    if (take_turn(end, A)) {
        struct ibtwin_send_wr wr = request(end, IBTWIN_WR_SEND);
        wr.send_flags = 0;
        OK(move_to(end, IBTWIN_QPS_SQD));
        OK(post_wr(end, wr));
        OK(post_receive(end));
        OK(move_to(end, end->variant ? IBTWIN_QPS_RESET : IBTWIN_QPS_ERR));
        if (!end->variant) {
            OK(post_wr(end, wr));
            OK(post_receive(end));
            for (uint32_t i = 0; i < 4; i++)
                CHECK_EQUAL(next_status(end), IBTWIN_WC_WR_FLUSH_ERR);
        }
        CHECK_EQUAL(next_status(end), NONE);
        CHECK_EQUAL(next_event(end), NONE);
    }
}

SCRIPT(e11_a_peer_that_is_not_there_exhausts_the_retries, 5)
{
    if (end->index == B && end->variant == 4)
        end->init.qp_type = IBTWIN_QPT_UD;
    connect_anew(end, end->index == B && end->variant < 2 ? end->variant : IBTWIN_QPS_RTS);
    if (take_turn(end, B)) {
        if (end->variant == 2)
            OK(move_to(end, IBTWIN_QPS_ERR));
        if (end->variant == 3)
            OK(ibtwin_destroy_qp(end->self, end->qp));
    }
    if (take_turn(end, A)) {
        CHECK_EQUAL(outcome(end, request(end, IBTWIN_WR_SEND)), IBTWIN_WC_RETRY_EXC_ERR);
        CHECK_EQUAL(state_of(end), IBTWIN_QPS_ERR);
    }
    if (take_turn(end, B))
        CHECK_EQUAL(next_event(end), NONE);
}

SCRIPT(e11_r12_a_peer_or_a_receive_that_comes_in_time_is_enough, 1)
{
    end->attr.timeout = 14;
    end->attr.rnr_retry = 7;
    connect_anew(end, end->index == B ? IBTWIN_QPS_INIT : IBTWIN_QPS_RTS);
    if (take_turn(end, A))
        CHECK_EQUAL(outcome(end, request(end, IBTWIN_WR_SEND)), NONE);
    if (take_turn(end, B))
        bring_up(end, IBTWIN_QPS_RTS);
    if (take_turn(end, A))
        CHECK_EQUAL(next_status(end), NONE);
    if (take_turn(end, B))
        OK(post_receive(end));
    if (take_turn(end, A))
        CHECK_EQUAL(next_status(end), IBTWIN_WC_SUCCESS);
}

static void read_at_depth_0(struct end *end, enum ibtwin_status posted, int32_t status)
{
    end->attr.max_rd_atomic = 0;
    connect_anew(end, IBTWIN_QPS_RTS);
    if (take_turn(end, A)) {
        CHECK_EQUAL(post(end, end->variant ? IBTWIN_WR_ATOMIC_FETCH_AND_ADD : IBTWIN_WR_RDMA_READ),
                    posted);
        CHECK_EQUAL(next_status(end), status);
    }
}

SCRIPT(r15_a_read_at_depth_0_waits, 2)
{
    read_at_depth_0(end, IBTWIN_OK, NONE);
}

static void read_is_refused(struct end *end)
{
    read_at_depth_0(end, IBTWIN_EINVAL, NONE);
}

static void read_goes(struct end *end)
{
    read_at_depth_0(end, IBTWIN_OK, IBTWIN_WC_SUCCESS);
}

static void four_reads_at_depth_3(struct end *end, int32_t last_status)
{
    end->attr.max_dest_rd_atomic = 3;
    end->sge.length = REGION_BYTES;
    connect_anew(end, IBTWIN_QPS_RTS);
    if (take_turn(end, A)) {
        for (uint32_t i = 0; i < 4; i++)
            OK(post(end, IBTWIN_WR_RDMA_READ));
        for (uint32_t i = 0; i < 4; i++)
            CHECK_EQUAL(next_status(end), i < 3 ? IBTWIN_WC_SUCCESS : last_status);
    }
}

SCRIPT(r14_e3_one_read_too_many_is_fatal, 1)
{
    four_reads_at_depth_3(end, IBTWIN_WC_REM_INV_REQ_ERR);
    if (take_turn(end, B))
        CHECK_EQUAL(next_event(end), IBTWIN_EVENT_QP_ACCESS_ERR);
}

static void depth_3_holds_four(struct end *end)
{
    four_reads_at_depth_3(end, IBTWIN_WC_SUCCESS);
}

static void r15_settings_choose_what_depths_mean(void)
{
    play_with(",\"depth_zero\":\"refuses\"", read_is_refused, 2);
    play_with(",\"depth_zero\":\"as_one\"", read_goes, 2);
    play_with(",\"round_depths\":true", depth_3_holds_four, 1);
}

int main(void)
{
    return RUN_TESTS(TEST(q1_only_the_listed_transitions_are_allowed),
                     TEST(q2_each_step_needs_all_its_attributes_and_no_foreign_one),
                     TEST(q3_q4_limits_change_only_in_sqd_which_holds_new_sends),
                     TEST(q4_a_send_before_rts_is_taken_and_vanishes),
                     TEST(q4_a_setting_refuses_sends_before_rts),
                     TEST(q4_receives_are_posted_from_init_and_served_from_rtr),
                     TEST(q5_err_flushes_pending_and_later_requests_and_reset_forgets),
                     TEST(e11_a_peer_that_is_not_there_exhausts_the_retries),
                     TEST(e11_r12_a_peer_or_a_receive_that_comes_in_time_is_enough),
                     TEST(r15_a_read_at_depth_0_waits), TEST(r14_e3_one_read_too_many_is_fatal),
                     TEST(r15_settings_choose_what_depths_mean));
}
