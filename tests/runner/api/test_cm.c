/* The connection manager through ibtwin/cm.h. h1 connects to h2, and the manager is on h0. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "ibtwin/ibtwin.h"
#include "tests/support/check.h"

#define CHECK_OK(call) CHECK_EQUAL(call, IBTWIN_OK)
#define TIMEOUT_PS (UINT64_C(4096000) << 20)
#define SEND_FAULT(kind, host, nth)                                                                \
    "{\"" kind "\": {\"from\": \"" host "\", \"opcode\": \"send_only\", \"nth\": " #nth "}}"

enum {
    PORT = 7174
};

/* What both programs of a run are told, and what they saw. */
static struct trial {
    const char *faults;
    bool is_roce, rejects, client_vanishes;
    enum ibtwin_qp_type type;
    uint16_t port;
    uint64_t thinking_ps; /* of the server, before it answers */

    struct ibtwin_cm_event request, answer;
    uint64_t answered_ps, confirmed_ps, disconnected_ps;
    struct ibtwin_qp_attr client_attr, server_attr;
    uint32_t server_qp_num;
} trial;

static struct ibtwin_qp *make_qp(struct ibtwin_program *self)
{
    struct ibtwin_qp_init_attr init = {.qp_type = trial.type, .cap = {4, 4, 1, 1, 0}};
    struct ibtwin_pd *pd = NULL;
    struct ibtwin_qp *qp = NULL;
    CHECK_OK(ibtwin_alloc_pd(self, &pd));
    CHECK_OK(ibtwin_create_cq(self, 8, NULL, &init.send_cq));
    init.recv_cq = init.send_cq;
    CHECK_OK(ibtwin_create_qp(self, pd, &init, &qp));
    return qp;
}

static uint64_t expect(struct ibtwin_program *self, struct ibtwin_cm_channel *channel,
                       enum ibtwin_cm_event_type type)
{
    struct ibtwin_cm_event event = {0};
    CHECK_OK(ibtwin_cm_get_event(self, channel, IBTWIN_NO_TIMEOUT, &event));
    CHECK_EQUAL(event.event, type);
    CHECK_EQUAL(event.status, 0);
    return ibtwin_now_ps(self);
}

static void server(struct ibtwin_program *self, void *argument)
{
    (void)argument;
    const struct ibtwin_cm_param param = {"welcome", 8, .responder_resources = 2,
                                          .initiator_depth = 1, .rnr_retry_count = 3};
    struct ibtwin_cm_channel *channel = NULL;
    struct ibtwin_cm_id *listener = NULL;
    struct ibtwin_qp *qp = make_qp(self);
    trial.server_qp_num = ibtwin_qp_num(qp);
    CHECK_OK(ibtwin_cm_create_channel(self, &channel));
    CHECK_OK(ibtwin_cm_listen(self, channel, trial.type, PORT, &listener));
    if (ibtwin_cm_get_event(self, channel, 20 * TIMEOUT_PS, &trial.request) != IBTWIN_OK)
        return;
    struct ibtwin_cm_id *id = trial.request.id;
    CHECK(trial.request.listen_id == listener);
    CHECK_OK(ibtwin_sleep(self, trial.thinking_ps));
    CHECK_OK(trial.rejects ? ibtwin_cm_reject(self, id, &param)
                           : ibtwin_cm_accept(self, id, qp, &param));
    if (trial.rejects || trial.type == IBTWIN_QPT_UD)
        return;
    trial.confirmed_ps = expect(self, channel, IBTWIN_CM_EVENT_ESTABLISHED);
    CHECK_OK(ibtwin_query_qp(self, qp, &trial.server_attr, NULL));
    expect(self, channel, IBTWIN_CM_EVENT_DISCONNECTED);
    CHECK_OK(ibtwin_cm_disconnect(self, id));
    expect(self, channel, IBTWIN_CM_EVENT_TIMEWAIT_EXIT);
}

static void client(struct ibtwin_program *self, void *argument)
{
    (void)argument;
    const struct ibtwin_cm_param param = {"hello",
                                          6,
                                          .responder_resources = 4,
                                          .initiator_depth = 8,
                                          .retry_count = 5,
                                          .rnr_retry_count = 6};
    struct ibtwin_cm_channel *channel = NULL;
    struct ibtwin_cm_id *id = NULL;
    struct ibtwin_qp *qp = make_qp(self);
    CHECK_OK(ibtwin_cm_create_channel(self, &channel));
    CHECK_OK(ibtwin_cm_connect(self, channel, "h2", trial.port, qp, &param, &id));
    CHECK_OK(ibtwin_cm_get_event(self, channel, IBTWIN_NO_TIMEOUT, &trial.answer));
    trial.answered_ps = ibtwin_now_ps(self);
    CHECK_OK(ibtwin_query_qp(self, qp, &trial.client_attr, NULL));
    if (trial.answer.event != IBTWIN_CM_EVENT_ESTABLISHED || trial.type == IBTWIN_QPT_UD)
        return;
    CHECK_OK(ibtwin_sleep(self, 2 * TIMEOUT_PS));
    uint64_t start_ps = ibtwin_now_ps(self);
    CHECK_OK((trial.client_vanishes ? ibtwin_cm_destroy_id : ibtwin_cm_disconnect)(self, id));
    if (!trial.client_vanishes)
        trial.disconnected_ps = expect(self, channel, IBTWIN_CM_EVENT_DISCONNECTED) - start_ps;
}

static struct ibtwin_simulation *start(void)
{
    struct ibtwin_simulation *simulation;
    char json[512];
    snprintf(json, sizeof json,
             "{\"fabric\": {%s\"topology\": {\"kind\": \"star\", \"hosts\": 3}}, \"faults\": [%s]}",
             trial.is_roce ? "\"kind\": \"roce\", " : "", trial.faults ? trial.faults : "");
    REQUIRE(ibtwin_simulation_create(&simulation) == IBTWIN_OK);
    CHECK_OK(ibtwin_scenario_json(simulation, json));
    return simulation;
}

static void add(struct ibtwin_simulation *simulation, const char *host,
                ibtwin_program_function *function, bool allow_errors)
{
    struct ibtwin_program_attr attr = {
        .name = host, .host = host, .function = function, .allow_errors = allow_errors};
    CHECK_OK(ibtwin_add_program(simulation, &attr));
}

static void finish(struct ibtwin_simulation *simulation, const char *verdict)
{
    const char *found = "";
    CHECK_OK(ibtwin_run(simulation));
    CHECK_OK(ibtwin_result_text(simulation, "verdict", &found));
    CHECK_CONTAINS(found, verdict);
    ibtwin_simulation_free(simulation);
}

static void run(struct trial wanted)
{
    trial = wanted;
    trial.type = trial.type ? trial.type : IBTWIN_QPT_RC;
    trial.port = trial.port ? trial.port : PORT;
    struct ibtwin_simulation *simulation = start();
    add(simulation, "h2", server, false);
    add(simulation, "h1", client, false);
    finish(simulation, "ok");
}

static void the_ends_agree_on_their_qps(void)
{
    for (uint32_t is_roce = 0; is_roce < 2; is_roce++) {
        run((struct trial){.is_roce = is_roce});
        CHECK_EQUAL(trial.request.param.private_data_len, 92 - 36);
        CHECK_CONTAINS((const char *)trial.request.param.private_data, "hello");
        CHECK_EQUAL(trial.request.param.responder_resources, 8);
        CHECK_EQUAL(trial.request.param.initiator_depth, 4);
        CHECK_EQUAL(trial.answer.param.private_data_len, 196);
        CHECK_CONTAINS((const char *)trial.answer.param.private_data, "welcome");
        CHECK_EQUAL(trial.client_attr.qp_state, IBTWIN_QPS_RTS);
        CHECK_EQUAL(trial.client_attr.dest_qp_num, trial.server_qp_num);
        CHECK_EQUAL(trial.client_attr.sq_psn, trial.server_attr.rq_psn);
        CHECK_EQUAL(trial.client_attr.rq_psn, trial.server_attr.sq_psn);
        CHECK_EQUAL(trial.client_attr.max_rd_atomic, 2);
        CHECK_EQUAL(trial.client_attr.max_dest_rd_atomic, 1);
        CHECK_EQUAL(trial.client_attr.rnr_retry, 3);
        CHECK_EQUAL(trial.server_attr.rnr_retry, 6);
        CHECK_EQUAL(trial.server_attr.retry_cnt, 5);
        CHECK_EQUAL(trial.server_attr.ah_attr.is_global, is_roce);
    }
    run((struct trial){.type = IBTWIN_QPT_UC});
    CHECK_EQUAL(trial.server_attr.qp_state, IBTWIN_QPS_RTS);
}

/* h1 sends a path query, REQ, RTU and DREQ, and h2 a REP and a DREP. */
static void each_loss_costs_one_timeout(void)
{
    static const struct {
        const char *fault;
        uint64_t answered, confirmed, disconnected;
    } cases[] = {
        {SEND_FAULT("drop", "h1", 2), 1, 1, 0},      {SEND_FAULT("drop", "h2", 1), 1, 1, 0},
        {SEND_FAULT("drop", "h1", 3), 0, 1, 0},      {SEND_FAULT("drop", "h1", 4), 0, 0, 1},
        {SEND_FAULT("drop", "h2", 2), 0, 0, 1},      {SEND_FAULT("duplicate", "h1", 2), 0, 0, 0},
        {SEND_FAULT("duplicate", "h2", 1), 0, 0, 0}, {SEND_FAULT("duplicate", "h1", 4), 0, 0, 0},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        run((struct trial){.faults = cases[i].fault});
        CHECK_EQUAL(trial.answered_ps / TIMEOUT_PS, cases[i].answered);
        CHECK_EQUAL(trial.confirmed_ps / TIMEOUT_PS, cases[i].confirmed);
        CHECK_EQUAL(trial.disconnected_ps / TIMEOUT_PS, cases[i].disconnected);
    }
}

static void an_mra_outlasts_all_the_retries(void)
{
    run((struct trial){.thinking_ps = 18 * TIMEOUT_PS});
    CHECK_EQUAL(trial.answer.event, IBTWIN_CM_EVENT_ESTABLISHED);
    CHECK_EQUAL(trial.answered_ps / TIMEOUT_PS, 18);
}

static void silence_is_unreachable_after_sixteen_requests(void)
{
    run((struct trial){.faults = "{\"drop\": {\"from\": \"h2\", \"probability\": 1}}", .port = 1});
    CHECK_EQUAL(trial.answer.event, IBTWIN_CM_EVENT_UNREACHABLE);
    CHECK_EQUAL(-trial.answer.status, ETIMEDOUT);
    CHECK_EQUAL(trial.answered_ps / TIMEOUT_PS, 16);
}

static void a_rejection_says_why(void)
{
    run((struct trial){.port = PORT + 1});
    CHECK_EQUAL(trial.answer.event, IBTWIN_CM_EVENT_REJECTED);
    CHECK_EQUAL(trial.answer.status, 8);
    CHECK_EQUAL(trial.client_attr.qp_state, IBTWIN_QPS_ERR);
    run((struct trial){.rejects = true});
    CHECK_EQUAL(trial.answer.status, 28);
    CHECK_EQUAL(trial.answer.param.private_data_len, 148);
    CHECK_CONTAINS((const char *)trial.answer.param.private_data, "welcome");
}

static void destroying_an_id_disconnects(void)
{
    run((struct trial){.client_vanishes = true});
    CHECK_EQUAL(trial.server_attr.qp_state, IBTWIN_QPS_RTS);
}

static void ud_learns_the_qp_of_a_service(void)
{
    run((struct trial){.type = IBTWIN_QPT_UD});
    CHECK_EQUAL(trial.request.param.private_data_len, 216 - 36);
    CHECK_EQUAL(trial.answer.event, IBTWIN_CM_EVENT_ESTABLISHED);
    CHECK_EQUAL(trial.answer.param.private_data_len, 136);
    CHECK_EQUAL(trial.answer.param.qp_num, trial.server_qp_num);
    CHECK_EQUAL(trial.answer.param.qkey, 0x01234567);
    CHECK_EQUAL(trial.answer.param.ah_attr.dlid, 3);
    run((struct trial){.type = IBTWIN_QPT_UD, .port = PORT + 1});
    CHECK_EQUAL(trial.answer.event, IBTWIN_CM_EVENT_UNREACHABLE);
    CHECK_EQUAL(trial.answer.status, 1);
    run((struct trial){.type = IBTWIN_QPT_UD, .rejects = true});
    CHECK_EQUAL(trial.answer.status, 2);
}

static void misuse(struct ibtwin_program *self, void *argument)
{
    (void)argument;
    struct ibtwin_cm_param param = {.private_data_len = 57};
    struct ibtwin_cm_channel *channel = NULL;
    struct ibtwin_cm_id *id = NULL, *other = NULL;
    struct ibtwin_cm_event event;
    struct ibtwin_qp *qp = make_qp(self);
    CHECK_OK(ibtwin_cm_create_channel(self, &channel));
    CHECK_OK(ibtwin_cm_listen(self, channel, IBTWIN_QPT_RC, PORT, &id));
    CHECK_EQUAL(ibtwin_cm_listen(self, channel, IBTWIN_QPT_RC, PORT, &other), IBTWIN_EBUSY);
    CHECK_EQUAL(ibtwin_cm_listen(self, channel, IBTWIN_QPT_RD, PORT, &other), IBTWIN_EINVAL);
    CHECK_EQUAL(ibtwin_cm_connect(self, channel, "h9", PORT, qp, &param, &other), IBTWIN_ENOENT);
    CHECK_EQUAL(ibtwin_cm_connect(self, channel, "h2", PORT, qp, &param, &other), IBTWIN_EINVAL);
    CHECK_CONTAINS(ibtwin_program_error(self), "holds 56 bytes");
    CHECK_EQUAL(ibtwin_cm_accept(self, id, qp, &param), IBTWIN_EINVAL);
    CHECK_EQUAL(ibtwin_cm_disconnect(self, id), IBTWIN_EINVAL);
    CHECK_OK(ibtwin_cm_destroy_id(self, id));
    CHECK_EQUAL(ibtwin_cm_destroy_id(self, id), IBTWIN_EINVAL);
    CHECK_OK(ibtwin_cm_listen(self, channel, IBTWIN_QPT_RC, PORT, &id));
    CHECK_EQUAL(ibtwin_cm_get_event(self, channel, IBTWIN_NO_TIMEOUT, &event), IBTWIN_ECANCELED);
}

static void misuse_is_refused_and_a_lone_listener_hangs(void)
{
    trial = (struct trial){.type = IBTWIN_QPT_RC};
    struct ibtwin_simulation *simulation = start();
    add(simulation, "h1", misuse, true);
    finish(simulation, "deadlock");
}

int main(void)
{
    return RUN_TESTS(
        TEST(the_ends_agree_on_their_qps), TEST(each_loss_costs_one_timeout),
        TEST(an_mra_outlasts_all_the_retries), TEST(silence_is_unreachable_after_sixteen_requests),
        TEST(a_rejection_says_why), TEST(destroying_an_id_disconnects),
        TEST(ud_learns_the_qp_of_a_service), TEST(misuse_is_refused_and_a_lone_listener_hangs));
}
