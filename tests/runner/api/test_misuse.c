/* Wrong arguments get a status, and an interrupt leaves results. */
#include <signal.h>

#include "ibtwin/ibtwin.h"
#include "tests/support/check.h"
#include "tests/support/scratch.h"

#define REFUSED(call) CHECK_EQUAL(call, IBTWIN_EINVAL)

static struct ibtwin_simulation *simulation;

static void prepare(ibtwin_program_function *function, void *argument)
{
    struct ibtwin_program_attr attr = {.name = "p",
                                       .host = "h0",
                                       .function = function,
                                       .argument = argument,
                                       .allow_errors = true};
    REQUIRE(!ibtwin_simulation_create(&simulation) && !ibtwin_add_program(simulation, &attr));
    REQUIRE(!ibtwin_scenario_json(
        simulation,
        "{\"fabric\": {\"topology\": {\"kind\": \"star\", \"hosts\": 2}}, \"memory\": {"
        "\"a\": {\"host\": \"h0\", \"size\": 8192}, \"b\": {\"host\": \"h1\", \"size\": 8192}},"
        "\"connections\": {\"c\": {\"between\": [\"h0\", \"h1\"]}}, \"time_limit\": \"1s\"}"));
}

static enum ibtwin_verdict run(void)
{
    enum ibtwin_verdict verdict = IBTWIN_VERDICT_ERROR;
    CHECK_EQUAL(ibtwin_run(simulation), IBTWIN_OK);
    CHECK_EQUAL(ibtwin_result_verdict(simulation, &verdict), IBTWIN_OK);
    return verdict;
}

static void pass_nulls(struct ibtwin_program *self, void *has_ended)
{
    struct ibtwin_pd *pd = NULL;
    struct ibtwin_qp *qp = NULL;
    struct ibtwin_mr region = {0};
    struct ibtwin_qp_init_attr init = {0};
    struct ibtwin_wc wc;
    uint32_t count;
    CHECK(!ibtwin_default_pd(self, &pd) && !ibtwin_find_qp(self, "c", &qp) &&
          !ibtwin_find_region(self, "a", &region) && !ibtwin_query_qp(self, qp, NULL, &init));
    REFUSED(ibtwin_alloc_pd(self, NULL));
    CHECK_CONTAINS(ibtwin_program_error(self), "NULL");
    REFUSED(ibtwin_alloc_pd(NULL, &pd));
    REFUSED(ibtwin_sleep(NULL, 1));
    REFUSED(ibtwin_reg_mr(self, pd, region.addr, 8, 0, NULL));
    REFUSED(ibtwin_create_cq(self, 1, NULL, NULL));
    REFUSED(ibtwin_create_qp(self, pd, NULL, &qp));
    REFUSED(ibtwin_create_qp(self, NULL, &init, &qp));
    REFUSED(
        ibtwin_create_qp(self, pd, &(struct ibtwin_qp_init_attr){.qp_type = IBTWIN_QPT_RC}, &qp));
    CHECK(!ibtwin_find_qp(self, "c", &qp));
    REFUSED(ibtwin_modify_qp(self, qp, NULL, 0));
    REFUSED(ibtwin_modify_qp(self, NULL, &(struct ibtwin_qp_attr){0}, 0));
    REFUSED(ibtwin_query_qp(self, NULL, NULL, NULL));
    REFUSED(ibtwin_poll_cq(self, init.send_cq, 1, NULL, &count));
    REFUSED(ibtwin_poll_cq(self, init.send_cq, 1, &wc, NULL));
    REFUSED(ibtwin_wait_cq(self, NULL, 1, &wc));
    REFUSED(ibtwin_req_notify_cq(self, NULL, false));
    REFUSED(ibtwin_get_cq_event(self, NULL, 1, &init.recv_cq));
    REFUSED(ibtwin_post_send(self, NULL, &(struct ibtwin_send_wr){0}, NULL));
    REFUSED(ibtwin_post_recv(self, NULL, &(struct ibtwin_recv_wr){0}, NULL));
    REFUSED(ibtwin_post_recv(self, qp, &(struct ibtwin_recv_wr){.num_sge = 1}, NULL));
    REFUSED(ibtwin_post_srq_recv(self, NULL, &(struct ibtwin_recv_wr){0}, NULL));
    REFUSED(ibtwin_modify_srq(self, NULL, 0));
    REFUSED(ibtwin_bind_mw(self, qp, NULL, &(struct ibtwin_mw_bind){0}));
    REFUSED(ibtwin_attach_mcast(self, NULL, &(union ibtwin_gid){{0}}, 0));
    REFUSED(ibtwin_detach_mcast(self, NULL, &(union ibtwin_gid){{0}}, 0));
    REFUSED(ibtwin_dealloc_pd(self, NULL));
    REFUSED(ibtwin_rereg_mr(self, NULL, NULL, 0, 0, 0, 0));
    REFUSED(ibtwin_dereg_mr(self, NULL));
    REFUSED(ibtwin_dealloc_mw(self, NULL));
    REFUSED(ibtwin_destroy_comp_channel(self, NULL));
    REFUSED(ibtwin_destroy_cq(self, NULL));
    REFUSED(ibtwin_destroy_qp(self, NULL));
    REFUSED(ibtwin_destroy_srq(self, NULL));
    REFUSED(ibtwin_destroy_ah(self, NULL));
    REFUSED(ibtwin_find_qp(self, NULL, &qp));
    REFUSED(ibtwin_load(self, region.addr, NULL, 8));
    REFUSED(ibtwin_store(self, region.addr, NULL, 8));
    REFUSED(ibtwin_wait_until(self, NULL, NULL, 1));
    REFUSED(ibtwin_set_variable(self, NULL, 1));
    REFUSED(ibtwin_measure(self, NULL, 0));
    CHECK(!ibtwin_now_ps(NULL) && !ibtwin_random(NULL, 9) && !ibtwin_variable(self, NULL));
    *(bool *)has_ended = true;
}

static void null_is_refused(void)
{
    bool has_ended = false;
    prepare(pass_nulls, &has_ended);
    CHECK_EQUAL(run(), IBTWIN_VERDICT_OK);
    CHECK(has_ended);
    REFUSED(ibtwin_interrupt(NULL));
    ibtwin_simulation_free(simulation);
}

/* Mostly `usual`, and otherwise small or extreme. */
static uint32_t wild(uint64_t *state, uint32_t usual)
{
    static const uint32_t extremes[] = {255, 4097, 0xC000, 1 << 24, 1U << 31, UINT32_MAX};
    uint64_t draw = test_random(state, 32);
    return draw < COUNT_OF(extremes) ? extremes[draw]
           : draw < 12               ? (uint32_t)test_random(state, 12)
                                     : usual;
}

static void modify_wildly(struct ibtwin_program *self, struct ibtwin_qp *qp, uint64_t *state,
                          struct ibtwin_qp_attr attr, enum ibtwin_qp_state from)
{
    uint32_t *const words[] = {&attr.path_mtu, &attr.rq_psn, &attr.sq_psn, &attr.dest_qp_num,
                               &attr.qp_access_flags};
    uint8_t *const bytes[] = {
        &attr.ah_attr.sl,    &attr.ah_attr.is_global, &attr.max_rd_atomic, &attr.max_dest_rd_atomic,
        &attr.min_rnr_timer, &attr.timeout,           &attr.retry_cnt};
    uint32_t *word = words[test_random(state, COUNT_OF(words))];
    uint8_t *byte = bytes[test_random(state, COUNT_OF(bytes))];
    *word = wild(state, *word);
    *byte = (uint8_t)wild(state, *byte);
    attr.ah_attr.dlid = (uint16_t)wild(state, attr.ah_attr.dlid);
    attr.qp_state = wild(state, (from + 1) % (IBTWIN_QPS_ERR + 1));
    ibtwin_modify_qp(self, qp, &attr,
                     wild(state, ibtwin_qp_required_mask(IBTWIN_QPT_RC, from, attr.qp_state)));
}

static void call_wildly(struct ibtwin_program *self, void *state)
{
    struct ibtwin_qp *qp = NULL;
    struct ibtwin_mr near = {0}, far = {0};
    struct ibtwin_qp_attr usual = {0}, now = {0};
    CHECK(!ibtwin_find_qp(self, "c", &qp) && !ibtwin_find_region(self, "a", &near) &&
          !ibtwin_find_region(self, "b", &far) && !ibtwin_query_qp(self, qp, &usual, NULL));
    for (uint32_t i = 0; i < 200 && !ibtwin_query_qp(self, qp, &now, NULL); i++) {
        struct ibtwin_sge piece = {near.addr + wild(state, 0), 0, near.lkey};
        piece.length = wild(state, 8);
        struct ibtwin_send_wr wr = {.sg_list = &piece, .num_sge = 1};
        wr.opcode = wild(state, IBTWIN_WR_RDMA_WRITE);
        wr.send_flags = wild(state, 0);
        wr.remote_addr = far.addr + wild(state, 0);
        wr.rkey = wild(state, far.rkey);
        ibtwin_post_send(self, qp, &wr, NULL);
        ibtwin_sleep(self, test_random(state, 2 * IBTWIN_US));
        if (now.qp_state != IBTWIN_QPS_RTS || !test_random(state, 8))
            modify_wildly(self, qp, state, usual, now.qp_state);
    }
}

static void wild_numbers_never_abort(void)
{
    for (uint64_t seed = 1; seed <= test_seed_count(200); seed++) {
        uint64_t state = seed;
        prepare(call_wildly, &state);
        enum ibtwin_verdict verdict = run();
        CHECK(verdict == IBTWIN_VERDICT_OK || verdict == IBTWIN_VERDICT_ERROR);
        ibtwin_simulation_free(simulation);
    }
}

static void on_signal(int number)
{
    (void)number;
    ibtwin_interrupt(simulation); /* NOLINT: it only sets an atomic flag */
}

static void signal_after_3_us(struct ibtwin_program *self, void *spins)
{
    ibtwin_sleep(self, 3 * IBTWIN_US);
    raise(SIGINT);
    while (!ibtwin_sleep(self, *(bool *)spins ? 0 : IBTWIN_US))
        continue;
}

static void an_interrupt_leaves_marked_results(void)
{
    struct scratch scratch = scratch_enter();
    sigaction(SIGINT, &(struct sigaction){.sa_handler = on_signal}, NULL);
    for (uint32_t i = 0; i < 2; i++) {
        bool spins = i, passed = true;
        double end_ns = 0;
        prepare(signal_after_3_us, &spins);
        ibtwin_scenario_set(simulation, "expect.\"totals.dropped\"", "0");
        ibtwin_set_output(simulation, "out", NULL);
        CHECK_EQUAL(run(), IBTWIN_VERDICT_INTERRUPTED);
        CHECK(!ibtwin_result_number(simulation, "end_ns", &end_ns) && end_ns == 3000);
        CHECK(!ibtwin_result_passed(simulation, &passed) && !passed);
        CHECK_CONTAINS(scratch_read(&scratch, "out/summary.json"), "\"interrupted\"");
        ibtwin_simulation_free(simulation);
    }
    signal(SIGINT, SIG_DFL);
    scratch_leave(&scratch);
}

static void an_early_interrupt_ends_one_run(void)
{
    bool has_ended = false;
    prepare(pass_nulls, &has_ended);
    ibtwin_interrupt(simulation);
    CHECK_EQUAL(run(), IBTWIN_VERDICT_INTERRUPTED);
    CHECK(!has_ended);
    CHECK_EQUAL(run(), IBTWIN_VERDICT_OK);
    ibtwin_simulation_free(simulation);
}

int main(void)
{
    return RUN_TESTS(TEST(null_is_refused), TEST(wild_numbers_never_abort),
                     TEST(an_interrupt_leaves_marked_results),
                     TEST(an_early_interrupt_ends_one_run));
}
