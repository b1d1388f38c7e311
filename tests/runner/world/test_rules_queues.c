/* Send, receive, completion and shared queues, and datagrams, through the verbs. */
#include "tests/runner/world/two_ends.h"

SCRIPT(q6_a_send_slot_is_freed_by_polling_a_later_completion, 1)
{
    if (take_turn(end, A)) {
        struct ibtwin_send_wr wr = request(end, IBTWIN_WR_RDMA_WRITE);
        for (wr.wr_id = 1; wr.wr_id <= QUEUE_DEPTH; wr.wr_id++) {
            wr.send_flags = wr.wr_id == 3 ? IBTWIN_SEND_SIGNALED : 0;
            OK(post_wr(end, wr));
        }
    }
    if (take_turn(end, A)) {
        CHECK_EQUAL(post(end, IBTWIN_WR_RDMA_WRITE), IBTWIN_ENOMEM);
        CHECK_EQUAL(next_status(end), IBTWIN_WC_SUCCESS);
        CHECK_EQUAL(end->wc.wr_id, 3);
        CHECK_EQUAL(next_status(end), NONE);
        struct ibtwin_send_wr chain[4];
        const struct ibtwin_send_wr *bad_wr = NULL;
        for (uint32_t i = 0; i < 4; i++) {
            chain[i] = request(end, IBTWIN_WR_RDMA_WRITE);
            chain[i].next = i < 3 ? &chain[i + 1] : NULL;
        }
        CHECK_EQUAL(ibtwin_post_send(end->self, end->qp, chain, &bad_wr), IBTWIN_ENOMEM);
        CHECK(bad_wr == &chain[3]);
    }
}

SCRIPT(q6_q7_an_unsignalled_failure_completes_without_an_opcode, 1)
{
    if (take_turn(end, A)) {
        struct ibtwin_send_wr wr = request(end, IBTWIN_WR_RDMA_READ);
        wr.send_flags = 0;
        wr.wr_id = 9;
        wr.rkey = BAD_KEY;
        CHECK_EQUAL(outcome(end, wr), IBTWIN_WC_REM_ACCESS_ERR);
        CHECK(end->wc.wr_id == 9 && end->wc.qp_num == ibtwin_qp_num(end->qp));
        CHECK_EQUAL(end->wc.opcode, IBTWIN_WC_OPCODE_UNDEFINED);
    }
}

SCRIPT(q7_one_completion_too_many_overruns_the_cq, 1)
{
    OK(ibtwin_create_cq(end->self, 2, NULL, &end->init.send_cq));
    connect_anew(end, IBTWIN_QPS_RTS);
    if (take_turn(end, A)) {
        OK(post(end, IBTWIN_WR_RDMA_WRITE));
        OK(post(end, IBTWIN_WR_RDMA_WRITE));
        CHECK_EQUAL(next_event(end), NONE);
        OK(post(end, IBTWIN_WR_RDMA_WRITE));
        CHECK_EQUAL(next_event(end), IBTWIN_EVENT_CQ_ERR);
        CHECK_EQUAL(next_event(end), IBTWIN_EVENT_QP_FATAL);
        CHECK_EQUAL(state_of(end), IBTWIN_QPS_ERR);
    }
}

static uint32_t count_cq_events(struct end *end)
{
    uint32_t count = 0;
    for (struct ibtwin_cq *cq;
         ibtwin_get_cq_event(end->self, end->channel, IBTWIN_MS, &cq) == IBTWIN_OK; count++)
        CHECK(cq == end->cq);
    return count;
}

SCRIPT(q8_an_arm_gives_one_event_for_a_later_completion_and_is_not_narrowed, 1)
{
    if (take_turn(end, A))
        OK(post(end, IBTWIN_WR_RDMA_WRITE));
    if (take_turn(end, A)) {
        OK(ibtwin_req_notify_cq(end->self, end->cq, false));
        OK(ibtwin_req_notify_cq(end->self, end->cq, true));
        CHECK_EQUAL(count_cq_events(end), 0);
        OK(post(end, IBTWIN_WR_RDMA_WRITE));
        OK(post(end, IBTWIN_WR_RDMA_WRITE));
        CHECK_EQUAL(count_cq_events(end), 1);
    }
}

SCRIPT(q8_solicited_only_fires_for_a_marked_receive_or_a_failure, 3)
{
    if (take_turn(end, B)) {
        OK(post_receive(end));
        OK(ibtwin_req_notify_cq(end->self, end->cq, true));
    }
    if (take_turn(end, A)) {
        struct ibtwin_send_wr wr = request(end, IBTWIN_WR_SEND);
        wr.send_flags = end->variant == 1 ? IBTWIN_SEND_SOLICITED : 0;
        end->sge.length += end->variant == 2;
        OK(post_wr(end, wr));
    }
    if (take_turn(end, B))
        CHECK_EQUAL(count_cq_events(end), end->variant > 0);
}

SCRIPT(q8_m1_what_is_in_use_cannot_be_destroyed, 1)
{
    if (take_turn(end, A)) {
        CHECK_EQUAL(ibtwin_destroy_cq(end->self, end->cq), IBTWIN_EBUSY);
        OK(ibtwin_destroy_qp(end->self, end->qp));
        CHECK_EQUAL(ibtwin_destroy_comp_channel(end->self, end->channel), IBTWIN_EBUSY);
        OK(ibtwin_destroy_cq(end->self, end->cq));
        OK(ibtwin_destroy_comp_channel(end->self, end->channel));
        CHECK_EQUAL(ibtwin_dealloc_pd(end->self, end->pd), IBTWIN_EBUSY);
        OK(ibtwin_dereg_mr(end->self, end->mr));
        OK(ibtwin_dealloc_pd(end->self, end->pd));
    }
}

SCRIPT(o1_o3_requests_complete_in_order_and_a_fence_forwards_what_was_read, 1)
{
    if (take_turn(end, A)) {
        end->sge.length = REGION_BYTES / 2;
        OK(post(end, IBTWIN_WR_RDMA_READ));
        struct ibtwin_send_wr wr = request(end, IBTWIN_WR_RDMA_WRITE);
        wr.remote_addr += REGION_BYTES / 2;
        wr.send_flags |= IBTWIN_SEND_FENCE;
        OK(post_wr(end, wr));
    }
    if (take_turn(end, A)) {
        CHECK_EQUAL(next_status(end), IBTWIN_WC_SUCCESS);
        CHECK_EQUAL(end->wc.opcode, IBTWIN_WC_RDMA_READ);
        CHECK_EQUAL(next_status(end), IBTWIN_WC_SUCCESS);
        CHECK_EQUAL(end->wc.opcode, IBTWIN_WC_RDMA_WRITE);
    }
    if (take_turn(end, B))
        CHECK(holds(end, 0, REGION_BYTES, FILL_B));
}

SCRIPT(k1_e2_a_write_with_immediate_takes_a_receive_and_leaves_its_buffer, 1)
{
    if (take_turn(end, B)) {
        end->sge.addr += 100;
        OK(post_receive(end));
    }
    if (take_turn(end, A)) {
        end->sge.length = 50;
        struct ibtwin_send_wr wr = request(end, IBTWIN_WR_RDMA_WRITE_WITH_IMM);
        wr.imm_data = 7;
        CHECK_EQUAL(outcome(end, wr), IBTWIN_WC_SUCCESS);
        CHECK_EQUAL(outcome(end, wr), IBTWIN_WC_RNR_RETRY_EXC_ERR);
    }
    if (take_turn(end, B)) {
        CHECK_EQUAL(next_status(end), IBTWIN_WC_SUCCESS);
        CHECK(end->wc.opcode == IBTWIN_WC_RECV_RDMA_WITH_IMM &&
              end->wc.wc_flags == IBTWIN_WC_WITH_IMM);
        CHECK(end->wc.byte_len == 50 && end->wc.imm_data == 7);
        CHECK(holds(end, 0, 50, FILL_A) && holds(end, 50, 100, FILL_B));
    }
}

static void share_receives(struct end *end, struct ibtwin_pd *pd, uint32_t count)
{
    OK(ibtwin_create_srq(end->self, pd, &(struct ibtwin_srq_attr){.max_wr = 8, .max_sge = 1},
                         &end->init.srq));
    for (uint32_t i = 0; i < count; i++)
        OK(post_receive(end));
    connect_anew(end, IBTWIN_QPS_RTS);
}

SCRIPT(t5_the_limit_fires_once_on_falling_below_it, 1)
{
    share_receives(end, end->pd, 4);
    OK(ibtwin_modify_srq(end->self, end->init.srq, 3));
    for (uint32_t left = 4; left--;) {
        if (take_turn(end, A))
            CHECK_EQUAL(outcome(end, request(end, IBTWIN_WR_SEND)), IBTWIN_WC_SUCCESS);
        if (take_turn(end, B))
            CHECK_EQUAL(next_event(end), left == 2 ? IBTWIN_EVENT_SRQ_LIMIT_REACHED : NONE);
    }
}

SCRIPT(t5_a_failed_qp_leaves_its_srq_to_the_others, 1)
{
    share_receives(end, end->pd, 1);
    OK(move_to(end, IBTWIN_QPS_ERR));
    CHECK_EQUAL(next_event(end), IBTWIN_EVENT_QP_LAST_WQE_REACHED);
    CHECK_EQUAL(next_status(end), NONE);
    connect_anew(end, IBTWIN_QPS_RTS);
    if (take_turn(end, A))
        CHECK_EQUAL(outcome(end, request(end, IBTWIN_WR_SEND)), IBTWIN_WC_SUCCESS);
    if (take_turn(end, B)) {
        CHECK_EQUAL(next_status(end), IBTWIN_WC_SUCCESS);
        CHECK_EQUAL(end->wc.qp_num, ibtwin_qp_num(end->qp));
    }
}

SCRIPT(t5_buffers_belong_to_the_pd_of_the_srq, 2)
{
    struct ibtwin_pd *pd = new_pd(end);
    if (end->index == B && end->variant)
        register_anew(end, pd, ALL_RIGHTS);
    share_receives(end, pd, 1);
    if (take_turn(end, A))
        CHECK_EQUAL(outcome(end, request(end, IBTWIN_WR_SEND)),
                    end->variant ? IBTWIN_WC_SUCCESS : IBTWIN_WC_REM_OP_ERR);
    if (take_turn(end, B))
        CHECK_EQUAL(next_status(end), end->variant ? IBTWIN_WC_SUCCESS : IBTWIN_WC_LOC_PROT_ERR);
}

static struct ibtwin_send_wr datagram(struct end *end, enum ibtwin_wr_opcode opcode)
{
    struct ibtwin_ah *ah = NULL;
    OK(ibtwin_create_ah(end->self, end->pd, &end->attr.ah_attr, &ah));
    struct ibtwin_send_wr wr = request(end, opcode);
    wr.ud.ah = ah;
    wr.ud.remote_qpn = ibtwin_qp_num(end->peer->qp);
    wr.ud.remote_qkey = QKEY;
    return wr;
}

SCRIPT(t2_misaddressed_and_long_datagrams_leave_the_receive_posted, 1)
{
    struct ibtwin_qp *rc_qp = end->peer->qp;
    end->init.qp_type = IBTWIN_QPT_UD;
    connect_anew(end, IBTWIN_QPS_RTS);
    if (take_turn(end, B)) {
        end->sge.length = 48;
        OK(post_receive(end));
    }
    for (uint32_t i = 0; i < 5; i++) {
        if (take_turn(end, A)) {
            struct ibtwin_send_wr wr = datagram(end, IBTWIN_WR_SEND);
            wr.ud.remote_qkey += i == 0;
            wr.ud.remote_qpn = i == 1 ? ibtwin_qp_num(rc_qp) : wr.ud.remote_qpn + (i == 2);
            end->sge.length = 8 + (i == 3);
            CHECK_EQUAL(outcome(end, wr), IBTWIN_WC_SUCCESS);
        }
        if (take_turn(end, B))
            CHECK_EQUAL(next_status(end), i == 4 ? IBTWIN_WC_SUCCESS : NONE);
    }
    if (take_turn(end, B)) {
        CHECK(end->wc.byte_len == 48 && holds(end, 40, 8, FILL_A) && holds(end, 48, 1, FILL_B));
        CHECK(end->wc.src_qp == ibtwin_qp_num(end->peer->qp) &&
              end->wc.slid == end->attr.ah_attr.dlid);
        CHECK_EQUAL(next_event(end), NONE);
    }
}

SCRIPT(t2_q4_ud_fails_what_it_cannot_carry_and_enters_sqe, 4)
{
    static const enum ibtwin_wr_opcode opcodes[] = {
        IBTWIN_WR_SEND, IBTWIN_WR_RDMA_READ, IBTWIN_WR_RDMA_WRITE, IBTWIN_WR_ATOMIC_FETCH_AND_ADD};
    end->init.qp_type = IBTWIN_QPT_UD;
    connect_anew(end, IBTWIN_QPS_RTS);
    if (take_turn(end, A)) {
        end->sge.length = end->variant ? 8 : 4097;
        CHECK_EQUAL(outcome(end, datagram(end, opcodes[end->variant])),
                    end->variant ? IBTWIN_WC_LOC_QP_OP_ERR : IBTWIN_WC_LOC_LEN_ERR);
        CHECK_EQUAL(state_of(end), IBTWIN_QPS_SQE);
    }
}

int main(void)
{
    return RUN_TESTS(TEST(q6_a_send_slot_is_freed_by_polling_a_later_completion),
                     TEST(q6_q7_an_unsignalled_failure_completes_without_an_opcode),
                     TEST(q7_one_completion_too_many_overruns_the_cq),
                     TEST(q8_an_arm_gives_one_event_for_a_later_completion_and_is_not_narrowed),
                     TEST(q8_solicited_only_fires_for_a_marked_receive_or_a_failure),
                     TEST(q8_m1_what_is_in_use_cannot_be_destroyed),
                     TEST(o1_o3_requests_complete_in_order_and_a_fence_forwards_what_was_read),
                     TEST(k1_e2_a_write_with_immediate_takes_a_receive_and_leaves_its_buffer),
                     TEST(t5_the_limit_fires_once_on_falling_below_it),
                     TEST(t5_a_failed_qp_leaves_its_srq_to_the_others),
                     TEST(t5_buffers_belong_to_the_pd_of_the_srq),
                     TEST(t2_misaddressed_and_long_datagrams_leave_the_receive_posted),
                     TEST(t2_q4_ud_fails_what_it_cannot_carry_and_enters_sqe));
}
