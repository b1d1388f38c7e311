/* Keys, rights, ranges and windows through the verbs. */
#include "tests/runner/world/two_ends.h"

enum flaw {
    NO_FLAW,
    DEAD_KEY,
    OTHER_PD,
    NO_RIGHT,
    OUT_OF_RANGE,
    FLAW_COUNT
};

/* OUT_OF_RANGE moves only the local buffer. */
static void spoil_region(struct end *end, enum flaw flaw, uint32_t rights_left)
{
    if (flaw == DEAD_KEY) {
        end->dead_mr = *end->mr;
        OK(ibtwin_dereg_mr(end->self, end->mr));
        end->mr = &end->dead_mr;
    }
    if (flaw == OTHER_PD)
        register_anew(end, new_pd(end), ALL_RIGHTS);
    if (flaw == NO_RIGHT)
        register_anew(end, end->pd, rights_left);
    if (flaw == OUT_OF_RANGE)
        end->sge.addr += REGION_BYTES - 7;
}

static const struct {
    enum ibtwin_wr_opcode opcode;
    uint32_t right;
} accesses[] = {{IBTWIN_WR_RDMA_WRITE, IBTWIN_ACCESS_REMOTE_WRITE},
                {IBTWIN_WR_RDMA_READ, IBTWIN_ACCESS_REMOTE_READ},
                {IBTWIN_WR_ATOMIC_FETCH_AND_ADD, IBTWIN_ACCESS_REMOTE_ATOMIC}};

SCRIPT(m1_e6_remote_access_needs_key_pd_right_and_range, 3 * FLAW_COUNT)
{
    enum flaw flaw = end->variant / 3;
    if (take_turn(end, B))
        spoil_region(end, flaw, ALL_RIGHTS & ~accesses[end->variant % 3].right);
    if (take_turn(end, A)) {
        struct ibtwin_send_wr wr = request(end, accesses[end->variant % 3].opcode);
        wr.remote_addr += flaw == OUT_OF_RANGE ? REGION_BYTES : REGION_BYTES - 8;
        CHECK_EQUAL(outcome(end, wr), flaw ? IBTWIN_WC_REM_ACCESS_ERR : IBTWIN_WC_SUCCESS);
    }
    if (take_turn(end, B)) {
        CHECK_EQUAL(next_event(end), flaw ? IBTWIN_EVENT_QP_ACCESS_ERR : NONE);
        CHECK(!flaw || holds(end, 0, REGION_BYTES + 8, FILL_B));
    }
}

SCRIPT(m1_e8_a_local_buffer_needs_them_too_but_an_atomic_goes_first, 3 * FLAW_COUNT)
{
    enum flaw flaw = end->variant / 3;
    enum ibtwin_wr_opcode opcode = accesses[end->variant % 3].opcode;
    bool fails = flaw && !(flaw == NO_RIGHT && opcode == IBTWIN_WR_RDMA_WRITE);
    if (take_turn(end, A)) {
        spoil_region(end, flaw, 0);
        CHECK_EQUAL(outcome(end, request(end, opcode)),
                    fails ? IBTWIN_WC_LOC_PROT_ERR : IBTWIN_WC_SUCCESS);
    }
    if (take_turn(end, B)) {
        CHECK_EQUAL(holds(end, 0, 8, FILL_B),
                    opcode == IBTWIN_WR_RDMA_READ || (fails && opcode == IBTWIN_WR_RDMA_WRITE));
        CHECK_EQUAL(state_of(end), IBTWIN_QPS_RTS);
    }
}

SCRIPT(m1_e4_e7_a_receive_is_judged_when_it_is_used, FLAW_COUNT)
{
    if (take_turn(end, B)) {
        spoil_region(end, end->variant, 0);
        end->sge.length -= !end->variant;
        OK(post_receive(end));
        CHECK_EQUAL(next_status(end), NONE);
    }
    if (take_turn(end, A))
        CHECK_EQUAL(outcome(end, request(end, IBTWIN_WR_SEND)),
                    end->variant ? IBTWIN_WC_REM_OP_ERR : IBTWIN_WC_REM_INV_REQ_ERR);
    if (take_turn(end, B))
        CHECK_EQUAL(next_status(end),
                    end->variant ? IBTWIN_WC_LOC_PROT_ERR : IBTWIN_WC_LOC_LEN_ERR);
}

SCRIPT(m1_a_receive_may_overhang_its_region_if_the_message_fits, 1)
{
    if (take_turn(end, B)) {
        end->sge.length = REGION_BYTES + 1;
        OK(post_receive(end));
    }
    if (take_turn(end, A))
        CHECK_EQUAL(outcome(end, request(end, IBTWIN_WR_SEND)), IBTWIN_WC_SUCCESS);
}

SCRIPT(m1_remote_writes_and_atomics_need_local_write, 1)
{
    struct ibtwin_mr *mr;
    for (uint32_t i = 0; i < COUNT_OF(accesses); i++)
        CHECK_EQUAL(ibtwin_reg_mr(end->self, end->pd, end->sge.addr, 8, accesses[i].right, &mr),
                    accesses[i].opcode == IBTWIN_WR_RDMA_READ ? IBTWIN_OK : IBTWIN_EINVAL);
}

SCRIPT(m1_inline_data_and_lists_are_copied_by_the_post, 1)
{
    if (take_turn(end, A)) {
        OK(move_to(end, IBTWIN_QPS_SQD));
        struct ibtwin_send_wr wr = request(end, IBTWIN_WR_RDMA_WRITE);
        wr.remote_addr += INLINE_BYTES;
        OK(post_wr(end, wr));
        wr = request(end, IBTWIN_WR_RDMA_WRITE);
        wr.send_flags |= IBTWIN_SEND_INLINE;
        end->sge.lkey = BAD_KEY;
        end->sge.length = INLINE_BYTES + 1;
        CHECK(post_wr(end, wr) != IBTWIN_OK);
        end->sge.length = INLINE_BYTES;
        OK(post_wr(end, wr));
        OK(ibtwin_fill(end->self, end->sge.addr, INLINE_BYTES, 1));
        OK(move_to(end, IBTWIN_QPS_RTS));
    }
    if (take_turn(end, B))
        CHECK(holds(end, 0, INLINE_BYTES, FILL_A) && holds(end, INLINE_BYTES, 8, 1));
}

/* To the start of the region. Leaves the key in end->key. */
static int32_t bind(struct end *end, uint64_t length, uint32_t rights)
{
    struct ibtwin_mw_bind_info info = {end->mr, end->mr->addr, length, rights};
    if (end->mw->type == IBTWIN_MW_TYPE_1)
        OK(ibtwin_bind_mw(end->self, end->qp, end->mw,
                          &(struct ibtwin_mw_bind){0, IBTWIN_SEND_SIGNALED, info}));
    else
        OK(post_wr(end, (struct ibtwin_send_wr){.opcode = IBTWIN_WR_BIND_MW,
                                                .send_flags = IBTWIN_SEND_SIGNALED,
                                                .bind_mw = {end->mw, 0x123456, info}}));
    end->key = end->mw->rkey;
    return next_status(end);
}

static void open_window(struct end *end, enum ibtwin_mw_type type)
{
    OK(ibtwin_alloc_mw(end->self, end->pd, type, &end->mw));
    CHECK_EQUAL(bind(end, 8, IBTWIN_ACCESS_REMOTE_WRITE), IBTWIN_WC_SUCCESS);
}

static int32_t use_key(struct end *end, enum ibtwin_wr_opcode opcode, uint32_t key)
{
    struct ibtwin_send_wr wr = request(end, opcode);
    wr.rkey = wr.invalidate_rkey = key;
    wr.num_sge = opcode != IBTWIN_WR_LOCAL_INV;
    return outcome(end, wr);
}

#define WRITE_THROUGH_WINDOW(status)                                                               \
    CHECK_EQUAL(use_key(end, IBTWIN_WR_RDMA_WRITE, end->peer->key), status)

SCRIPT(m1_a_region_that_is_changed_keeps_its_key, FLAW_COUNT)
{
    enum flaw flaw = end->variant;
    if (take_turn(end, B)) {
        register_anew(end, new_pd(end), 0);
        struct ibtwin_mr was = *end->mr;
        OK(ibtwin_rereg_mr(end->self, end->mr, flaw == OTHER_PD ? new_pd(end) : end->pd, was.addr,
                           flaw == OUT_OF_RANGE ? 7 : 8, was.addr,
                           flaw == NO_RIGHT ? IBTWIN_ACCESS_LOCAL_WRITE : ALL_RIGHTS));
        CHECK(end->mr->lkey == was.lkey && end->mr->rkey == was.rkey);
        /* One that fails changes nothing, and none brings a dead key back. */
        if (flaw == DEAD_KEY)
            OK(ibtwin_dereg_mr(end->self, end->mr));
        CHECK_EQUAL(ibtwin_rereg_mr(end->self, end->mr, end->pd, was.addr, 8, was.addr,
                                    flaw == DEAD_KEY ? ALL_RIGHTS : IBTWIN_ACCESS_REMOTE_WRITE),
                    IBTWIN_EINVAL);
    }
    if (take_turn(end, A))
        CHECK_EQUAL(outcome(end, request(end, IBTWIN_WR_RDMA_WRITE)),
                    flaw ? IBTWIN_WC_REM_ACCESS_ERR : IBTWIN_WC_SUCCESS);
}

SCRIPT(m2_a_region_changes_its_pd_only_without_windows, 1)
{
    if (!take_turn(end, B))
        return;
    struct ibtwin_pd *other = new_pd(end);
    uint64_t addr = end->mr->addr;
    open_window(end, IBTWIN_MW_TYPE_1);
    CHECK_EQUAL(ibtwin_rereg_mr(end->self, end->mr, other, addr, 8, addr, 0), IBTWIN_EBUSY);
    OK(ibtwin_dealloc_mw(end->self, end->mw));
    OK(ibtwin_rereg_mr(end->self, end->mr, other, addr, 8, addr, 0));
    CHECK_EQUAL(ibtwin_dealloc_pd(end->self, other), IBTWIN_EBUSY);
    OK(ibtwin_rereg_mr(end->self, end->mr, end->pd, addr, 8, addr, 0));
    OK(ibtwin_dealloc_pd(end->self, other));
}

SCRIPT(m2_a_bind_takes_local_write_which_grants_nothing, 2 * 2)
{
    bool is_writable = end->variant / 2;
    if (take_turn(end, B)) {
        OK(ibtwin_alloc_mw(end->self, end->pd, IBTWIN_MW_TYPE_1 + end->variant % 2, &end->mw));
        CHECK_EQUAL(
            bind(end, 8,
                 IBTWIN_ACCESS_LOCAL_WRITE | (is_writable ? IBTWIN_ACCESS_REMOTE_WRITE : 0U)),
            IBTWIN_WC_SUCCESS);
    }
    if (take_turn(end, A))
        WRITE_THROUGH_WINDOW(is_writable ? IBTWIN_WC_SUCCESS : IBTWIN_WC_REM_ACCESS_ERR);
    if (take_turn(end, B) && is_writable) {
        end->sge.lkey = end->key;
        CHECK_EQUAL(outcome(end, request(end, IBTWIN_WR_RDMA_READ)), IBTWIN_WC_LOC_PROT_ERR);
    }
}

SCRIPT(m2_a_bind_needs_rights_one_pd_and_a_range_inside, 2 * 5)
{
    uint32_t flaw = end->variant / 2;
    if (take_turn(end, B)) {
        OK(ibtwin_alloc_mw(end->self, flaw == 0 ? new_pd(end) : end->pd,
                           IBTWIN_MW_TYPE_1 + end->variant % 2, &end->mw));
        uint32_t rights = flaw == 2 ? ALL_RIGHTS & ~IBTWIN_ACCESS_MW_BIND : ALL_RIGHTS;
        register_anew(end, flaw == 1 ? new_pd(end) : end->pd,
                      flaw == 3 ? IBTWIN_ACCESS_MW_BIND : rights);
        CHECK_EQUAL(bind(end, REGION_BYTES + (flaw == 4), IBTWIN_ACCESS_REMOTE_WRITE),
                    IBTWIN_WC_MW_BIND_ERR);
    }
}

SCRIPT(m2_a_window_has_its_own_range_and_rights_and_pins_its_region, 2 * 2)
{
    if (take_turn(end, B)) {
        register_anew(end, end->pd, IBTWIN_ACCESS_MW_BIND | IBTWIN_ACCESS_LOCAL_WRITE);
        open_window(end, IBTWIN_MW_TYPE_1 + end->variant % 2);
        CHECK_EQUAL(ibtwin_dereg_mr(end->self, end->mr), IBTWIN_EBUSY);
    }
    if (take_turn(end, A)) {
        WRITE_THROUGH_WINDOW(IBTWIN_WC_SUCCESS);
        end->sge.length += end->variant / 2;
        CHECK_EQUAL(use_key(end, end->variant / 2 ? IBTWIN_WR_RDMA_WRITE : IBTWIN_WR_RDMA_READ,
                            end->peer->key),
                    IBTWIN_WC_REM_ACCESS_ERR);
    }
    if (take_turn(end, B)) {
        OK(ibtwin_dealloc_mw(end->self, end->mw));
        OK(ibtwin_dereg_mr(end->self, end->mr));
    }
}

SCRIPT(m3_m4_only_type_1_serves_another_qp, 2)
{
    if (take_turn(end, B))
        open_window(end, IBTWIN_MW_TYPE_1 + end->variant);
    connect_anew(end, IBTWIN_QPS_RTS);
    if (take_turn(end, A))
        WRITE_THROUGH_WINDOW(end->variant ? IBTWIN_WC_REM_ACCESS_ERR : IBTWIN_WC_SUCCESS);
}

SCRIPT(m3_rebinding_kills_the_old_key_and_length_0_revokes, 2)
{
    if (take_turn(end, B))
        open_window(end, IBTWIN_MW_TYPE_1);
    if (take_turn(end, A))
        end->key = end->peer->key;
    if (take_turn(end, B))
        CHECK_EQUAL(bind(end, end->variant ? 8 : 0, IBTWIN_ACCESS_REMOTE_WRITE), IBTWIN_WC_SUCCESS);
    if (take_turn(end, A)) {
        WRITE_THROUGH_WINDOW(end->variant ? IBTWIN_WC_SUCCESS : IBTWIN_WC_REM_ACCESS_ERR);
        if (end->variant)
            CHECK_EQUAL(use_key(end, IBTWIN_WR_RDMA_WRITE, end->key), IBTWIN_WC_REM_ACCESS_ERR);
    }
}

SCRIPT(m4_type_2_takes_8_key_bits_and_refuses_length_0_or_a_second_bind, 2)
{
    if (take_turn(end, B)) {
        open_window(end, IBTWIN_MW_TYPE_2);
        uint32_t first_key = end->key;
        open_window(end, IBTWIN_MW_TYPE_2);
        CHECK(end->key != first_key && (end->key & 0xFF) == 0x56 && (first_key & 0xFF) == 0x56);
        if (!end->variant)
            CHECK_EQUAL(use_key(end, IBTWIN_WR_LOCAL_INV, end->key), IBTWIN_WC_SUCCESS);
        CHECK_EQUAL(bind(end, end->variant ? 8 : 0, IBTWIN_ACCESS_REMOTE_WRITE),
                    IBTWIN_WC_MW_BIND_ERR);
    }
}

SCRIPT(m4_either_end_invalidates_and_then_it_can_be_bound_again, 2)
{
    if (take_turn(end, B)) {
        open_window(end, IBTWIN_MW_TYPE_2);
        OK(post_receive(end));
    }
    if (take_turn(end, end->variant ? A : B))
        CHECK_EQUAL(end->variant ? use_key(end, IBTWIN_WR_SEND_WITH_INV, end->peer->key)
                                 : use_key(end, IBTWIN_WR_LOCAL_INV, end->key),
                    IBTWIN_WC_SUCCESS);
    if (take_turn(end, B)) {
        if (end->variant) {
            CHECK_EQUAL(next_status(end), IBTWIN_WC_SUCCESS);
            CHECK(end->wc.wc_flags == IBTWIN_WC_WITH_INV && end->wc.invalidated_rkey == end->key);
        }
        CHECK_EQUAL(bind(end, 8, IBTWIN_ACCESS_REMOTE_WRITE), IBTWIN_WC_SUCCESS);
    }
    if (take_turn(end, A))
        WRITE_THROUGH_WINDOW(IBTWIN_WC_SUCCESS);
    if (take_turn(end, B))
        CHECK_EQUAL(use_key(end, IBTWIN_WR_LOCAL_INV, end->key), IBTWIN_WC_SUCCESS);
    if (take_turn(end, A))
        WRITE_THROUGH_WINDOW(IBTWIN_WC_REM_ACCESS_ERR);
}

SCRIPT(m3_m4_e10_type_1_another_qps_window_and_a_bad_key_cannot_be_invalidated, 2 * 3)
{
    uint32_t flaw = end->variant / 2;
    if (take_turn(end, B))
        open_window(end, flaw ? IBTWIN_MW_TYPE_2 : IBTWIN_MW_TYPE_1);
    if (flaw == 1)
        connect_anew(end, IBTWIN_QPS_RTS);
    if (flaw == 2)
        end->key = BAD_KEY;
    if (end->variant % 2) {
        if (take_turn(end, B))
            CHECK_EQUAL(use_key(end, IBTWIN_WR_LOCAL_INV, end->key), IBTWIN_WC_MW_BIND_ERR);
        return;
    }
    if (take_turn(end, B))
        OK(post_receive(end));
    if (take_turn(end, A))
        CHECK_EQUAL(use_key(end, IBTWIN_WR_SEND_WITH_INV, end->peer->key), IBTWIN_WC_RETRY_EXC_ERR);
    if (take_turn(end, B)) {
        CHECK_EQUAL(next_status(end), IBTWIN_WC_LOC_ACCESS_ERR);
        CHECK_EQUAL(state_of(end), IBTWIN_QPS_ERR);
    }
}

int main(void)
{
    return RUN_TESTS(TEST(m1_e6_remote_access_needs_key_pd_right_and_range),
                     TEST(m1_e8_a_local_buffer_needs_them_too_but_an_atomic_goes_first),
                     TEST(m1_e4_e7_a_receive_is_judged_when_it_is_used),
                     TEST(m1_a_receive_may_overhang_its_region_if_the_message_fits),
                     TEST(m1_remote_writes_and_atomics_need_local_write),
                     TEST(m1_inline_data_and_lists_are_copied_by_the_post),
                     TEST(m1_a_region_that_is_changed_keeps_its_key),
                     TEST(m2_a_region_changes_its_pd_only_without_windows),
                     TEST(m2_a_bind_takes_local_write_which_grants_nothing),
                     TEST(m2_a_bind_needs_rights_one_pd_and_a_range_inside),
                     TEST(m2_a_window_has_its_own_range_and_rights_and_pins_its_region),
                     TEST(m3_m4_only_type_1_serves_another_qp),
                     TEST(m3_rebinding_kills_the_old_key_and_length_0_revokes),
                     TEST(m4_type_2_takes_8_key_bits_and_refuses_length_0_or_a_second_bind),
                     TEST(m4_either_end_invalidates_and_then_it_can_be_bound_again),
                     TEST(m3_m4_e10_type_1_another_qps_window_and_a_bad_key_cannot_be_invalidated));
}
