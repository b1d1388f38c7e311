#include "tests/runner/world/two_ends.h"

#include <stdio.h>

#include "runner/scenario/scenario.h"
#include "runner/world/world.h"
#include "tests/runner/world/fixture.h"

/* Eight attempts at timeout 4 take 0.52 ms. */
#define WAIT_PS IBTWIN_MS
#define TURN_PS (50 * IBTWIN_MS)

bool take_turn(struct end *end, uint32_t whose)
{
    uint64_t start_ps = ++end->turns * TURN_PS, now_ps = ibtwin_now_ps(end->self);
    return CHECK(now_ps <= start_ps) && OK(ibtwin_sleep(end->self, start_ps - now_ps)) &&
           end->index == whose;
}

enum ibtwin_qp_state state_of(struct end *end)
{
    struct ibtwin_qp_attr attr = {0};
    OK(ibtwin_query_qp(end->self, end->qp, &attr, NULL));
    return attr.qp_state;
}

enum ibtwin_status move_to(struct end *end, enum ibtwin_qp_state state)
{
    end->attr.qp_state = state;
    return ibtwin_modify_qp(end->self, end->qp, &end->attr,
                            IBTWIN_QP_STATE |
                                ibtwin_qp_required_mask(end->init.qp_type, state_of(end), state));
}

void bring_up(struct end *end, enum ibtwin_qp_state state)
{
    for (uint32_t next = state_of(end) + 1; next <= state; next++)
        OK(move_to(end, (enum ibtwin_qp_state)next));
}

void connect_anew(struct end *end, enum ibtwin_qp_state state)
{
    take_turn(end, A);
    OK(ibtwin_create_qp(end->self, end->pd, &end->init, &end->qp));
    take_turn(end, A);
    end->attr.dest_qp_num = ibtwin_qp_num(end->peer->qp);
    bring_up(end, state);
}

struct ibtwin_pd *new_pd(struct end *end)
{
    struct ibtwin_pd *pd = NULL;
    OK(ibtwin_alloc_pd(end->self, &pd));
    return pd;
}

void register_anew(struct end *end, struct ibtwin_pd *pd, uint32_t access)
{
    uint64_t address = end->mr ? end->mr->addr : end->sge.addr;
    if (OK(ibtwin_reg_mr(end->self, pd, address, REGION_BYTES, access, &end->mr)))
        end->sge.lkey = end->mr->lkey;
}

static void run_end(struct ibtwin_program *self, void *argument)
{
    struct end *end = argument;
    end->self = self;
    end->pd = new_pd(end);
    end->sge.length = 8;
    OK(ibtwin_alloc(self, 2 * (uint64_t)REGION_BYTES, end->index == A ? FILL_A : FILL_B,
                    &end->sge.addr));
    register_anew(end, end->pd, ALL_RIGHTS);
    OK(ibtwin_create_comp_channel(self, &end->channel));
    OK(ibtwin_create_cq(self, CQ_DEPTH, end->channel, &end->cq));
    end->init = (struct ibtwin_qp_init_attr){.send_cq = end->cq,
                                             .recv_cq = end->cq,
                                             .cap = {QUEUE_DEPTH, QUEUE_DEPTH, 2, 2, INLINE_BYTES},
                                             .qp_type = IBTWIN_QPT_RC};
    end->attr = (struct ibtwin_qp_attr){.path_mtu = 1024,
                                        .qkey = QKEY,
                                        .qp_access_flags = REMOTE_RIGHTS,
                                        .port_num = 1,
                                        .max_rd_atomic = 4,
                                        .max_dest_rd_atomic = 4,
                                        .min_rnr_timer = 12,
                                        .timeout = 4,
                                        .retry_cnt = 7};
    OK(ibtwin_find_lid(self, end->index == A ? "h1" : "h0", &end->attr.ah_attr.dlid));
    connect_anew(end, IBTWIN_QPS_RTS);
    end->script(end);
    end->has_finished = OK(ibtwin_sleep(self, TURN_PS));
}

void play_with(const char *hca, void (*script)(struct end *end), uint32_t variant_count)
{
    char text[256];
    snprintf(text, sizeof text,
             "{\"fabric\":{\"topology\":{\"kind\":\"direct\"}},\"hca\":{\"profile\":\"ideal\"%s}}",
             hca);
    struct error error = {0};
    struct scenario *scenario = parse_on_ideal(text, &error);
    for (uint32_t variant = 0; scenario && variant < variant_count; variant++) {
        struct end ends[2];
        struct program_spec programs[2];
        for (uint32_t i = A; i <= B; i++) {
            ends[i] = (struct end){
                .peer = &ends[1 - i], .index = i, .variant = variant, .script = script};
            programs[i] = (struct program_spec){.name = i == A ? "a" : "b",
                                                .host = i,
                                                .allow_errors = true,
                                                .function = run_end,
                                                .argument = &ends[i]};
        }
        struct world *world = world_create_with(scenario, programs, COUNT_OF(programs), &error);
        CHECK(world && world_run(world, NULL, &error));
        CHECK(ends[A].has_finished && ends[B].has_finished);
        world_free(world);
    }
    CHECK_TEXT(error.message, "");
    scenario_free(scenario);
}

struct ibtwin_send_wr request(struct end *end, enum ibtwin_wr_opcode opcode)
{
    return (struct ibtwin_send_wr){.sg_list = &end->sge,
                                   .num_sge = 1,
                                   .opcode = opcode,
                                   .send_flags = IBTWIN_SEND_SIGNALED,
                                   .remote_addr = end->peer->mr->addr,
                                   .rkey = end->peer->mr->rkey,
                                   .compare_add = 1};
}

enum ibtwin_status post_wr(struct end *end, struct ibtwin_send_wr wr)
{
    return ibtwin_post_send(end->self, end->qp, &wr, NULL);
}

enum ibtwin_status post(struct end *end, enum ibtwin_wr_opcode opcode)
{
    return post_wr(end, request(end, opcode));
}

enum ibtwin_status post_receive(struct end *end)
{
    struct ibtwin_recv_wr wr = {.sg_list = &end->sge, .num_sge = 1};
    return end->init.srq ? ibtwin_post_srq_recv(end->self, end->init.srq, &wr, NULL)
                         : ibtwin_post_recv(end->self, end->qp, &wr, NULL);
}

int32_t next_status(struct end *end)
{
    enum ibtwin_status status = ibtwin_wait_cq(end->self, end->cq, WAIT_PS, &end->wc);
    return status == IBTWIN_ETIMEDOUT || !OK(status) ? NONE : (int32_t)end->wc.status;
}

int32_t outcome(struct end *end, struct ibtwin_send_wr wr)
{
    OK(post_wr(end, wr));
    return next_status(end);
}

int32_t next_event(struct end *end)
{
    struct ibtwin_async_event event;
    enum ibtwin_status status = ibtwin_get_async_event(end->self, WAIT_PS, &event);
    return status == IBTWIN_ETIMEDOUT || !OK(status) ? NONE : (int32_t)event.event_type;
}

bool holds(struct end *end, uint64_t offset, uint64_t bytes, uint8_t value)
{
    bool all = false;
    OK(ibtwin_all_bytes(end->self, end->mr->addr + offset, bytes, value, &all));
    return all;
}
