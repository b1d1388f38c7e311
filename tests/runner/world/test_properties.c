/* Random work requests under random faults, through the whole stack, against workload.h's model. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model/wire/psn.h"
#include "runner/scenario/scenario.h"
#include "runner/world/world.h"
#include "tests/runner/world/fixture.h"
#include "tests/runner/world/workload.h"
#include "tests/support/check.h"

enum {
    USUAL_SEEDS = 200,
    MAX_DELAY_US = 300,
    /* A connection fails after eight losses in a row, which at this rate is not to be expected. */
    MAX_LOSS_PER_MILLE = 15,
    REMOTE_RIGHTS =
        IBTWIN_ACCESS_REMOTE_READ | IBTWIN_ACCESS_REMOTE_WRITE | IBTWIN_ACCESS_REMOTE_ATOMIC,
};

#define SET_UP_PS IBTWIN_US
#define PATIENCE_PS (1000 * IBTWIN_MS)

/* Each host has two programs: one makes its requests, and the other takes the peer's messages. */
struct side {
    const struct workload *work;
    struct side *peer;
    uint64_t *random;
    const char *host;
    uint32_t mtu_bytes, first_psn, receive_depth;
    uint8_t read_depth;
    struct ibtwin_mr *mr;
    struct ibtwin_cq *send_cq, *recv_cq;
    struct ibtwin_qp *qp;
    uint32_t finished_programs;
    uint8_t *scratch;
};

/* A failure ends the run, with a finding that quotes the condition. */
#define HOLDS(condition) (ibtwin_assert(self, condition, #condition) == IBTWIN_OK)
#define DONE(call) HOLDS((call) == IBTWIN_OK)

static const enum ibtwin_wc_opcode completes_as[] = {
    [IBTWIN_WR_RDMA_WRITE] = IBTWIN_WC_RDMA_WRITE,
    [IBTWIN_WR_RDMA_WRITE_WITH_IMM] = IBTWIN_WC_RDMA_WRITE,
    [IBTWIN_WR_SEND] = IBTWIN_WC_SEND,
    [IBTWIN_WR_SEND_WITH_IMM] = IBTWIN_WC_SEND,
    [IBTWIN_WR_RDMA_READ] = IBTWIN_WC_RDMA_READ,
    [IBTWIN_WR_ATOMIC_CMP_AND_SWP] = IBTWIN_WC_COMP_SWAP,
    [IBTWIN_WR_ATOMIC_FETCH_AND_ADD] = IBTWIN_WC_FETCH_ADD,
};

static bool create_objects(struct ibtwin_program *self, struct side *side)
{
    const struct workload *work = side->work;
    struct ibtwin_pd *pd = NULL;
    uint64_t address = 0;
    if (!DONE(ibtwin_alloc(self, work->used_bytes, 0, &address)) ||
        !DONE(ibtwin_store(self, address, work->before, work->used_bytes)) ||
        !DONE(ibtwin_alloc_pd(self, &pd)) ||
        !DONE(ibtwin_reg_mr(self, pd, address, work->used_bytes,
                            REMOTE_RIGHTS | IBTWIN_ACCESS_LOCAL_WRITE, &side->mr)) ||
        !DONE(ibtwin_create_cq(self, work->send_depth, NULL, &side->send_cq)) ||
        !DONE(ibtwin_create_cq(self, side->receive_depth, NULL, &side->recv_cq)))
        return false;
    struct ibtwin_qp_init_attr init = {.send_cq = side->send_cq,
                                       .recv_cq = side->recv_cq,
                                       .cap = {work->send_depth, side->receive_depth,
                                               WORKLOAD_MAX_SGE, WORKLOAD_MAX_SGE,
                                               WORKLOAD_MAX_INLINE_BYTES},
                                       .qp_type = IBTWIN_QPT_RC,
                                       .no_end_to_end_credits = one_in(side->random, 2)};
    return DONE(ibtwin_create_qp(self, pd, &init, &side->qp));
}

static bool connect_to_peer(struct ibtwin_program *self, struct side *side)
{
    struct ibtwin_qp_attr attr = {.path_mtu = side->mtu_bytes,
                                  .sq_psn = side->first_psn,
                                  .rq_psn = side->peer->first_psn,
                                  .dest_qp_num = ibtwin_qp_num(side->peer->qp),
                                  .qp_access_flags = REMOTE_RIGHTS,
                                  .port_num = 1,
                                  .max_dest_rd_atomic = side->read_depth,
                                  .retry_cnt = 7,
                                  .rnr_retry = 7};
    attr.max_rd_atomic = (uint8_t)draw(side->random, 1, side->peer->read_depth);
    attr.min_rnr_timer = (uint8_t)draw(side->random, 1, 8);
    attr.timeout = (uint8_t)draw(side->random, 5, 9);
    bool ok = DONE(ibtwin_find_lid(self, side->peer->host, &attr.ah_attr.dlid));
    while (ok && attr.qp_state != IBTWIN_QPS_RTS) {
        enum ibtwin_qp_state from = attr.qp_state++;
        uint32_t mask = ibtwin_qp_required_mask(IBTWIN_QPT_RC, from, attr.qp_state);
        ok = DONE(ibtwin_modify_qp(self, side->qp, &attr, mask));
    }
    return ok;
}

static bool dawdle(struct ibtwin_program *self, const struct side *side, uint32_t max_us)
{
    return !one_in(side->random, 4) ||
           DONE(ibtwin_sleep(self, test_random(side->random, max_us * IBTWIN_US)));
}

static struct buffer in_region(const struct side *side, struct buffer buffer)
{
    for (uint32_t i = 0; i < buffer.piece_count; i++) {
        buffer.pieces[i].addr += side->mr->addr;
        buffer.pieces[i].lkey = side->mr->lkey;
    }
    return buffer;
}

static bool is_as_modelled(struct ibtwin_program *self, const struct side *side, uint64_t offset,
                           uint32_t bytes)
{
    return DONE(ibtwin_load(self, side->mr->addr + offset, side->scratch, bytes)) &&
           memcmp(side->scratch, side->work->after + offset, bytes) == 0;
}

static bool has_arrived(struct ibtwin_program *self, const struct side *side,
                        const struct buffer *buffer)
{
    for (uint32_t i = 0; i < buffer->piece_count; i++)
        if (!is_as_modelled(self, side, buffer->pieces[i].addr, buffer->pieces[i].length))
            return false;
    return true;
}

/* Twice restores it. Inline data is taken at the post, so the buffer is free from then on. */
static bool invert_if_inline(struct ibtwin_program *self, const struct side *side,
                             const struct planned_request *request)
{
    struct buffer buffer = in_region(side, request->local);
    bool ok = true;
    for (uint32_t i = 0;
         ok && request->wr.send_flags & IBTWIN_SEND_INLINE && i < buffer.piece_count; i++) {
        struct ibtwin_sge piece = buffer.pieces[i];
        ok = DONE(ibtwin_load(self, piece.addr, side->scratch, piece.length));
        for (uint32_t at = 0; at < piece.length; at++)
            side->scratch[at] ^= UINT8_MAX;
        ok = ok && DONE(ibtwin_store(self, piece.addr, side->scratch, piece.length));
    }
    return ok;
}

static bool post_chain(struct ibtwin_program *self, const struct side *side,
                       const struct planned_request *requests, uint32_t count)
{
    struct ibtwin_send_wr chain[WORKLOAD_MAX_REQUESTS] = {0};
    struct buffer buffers[WORKLOAD_MAX_REQUESTS];
    for (uint32_t i = 0; i < count; i++) {
        buffers[i] = in_region(side, requests[i].local);
        chain[i] = requests[i].wr;
        chain[i].next = i + 1 < count ? &chain[i + 1] : NULL;
        chain[i].sg_list = buffers[i].pieces;
        chain[i].num_sge = buffers[i].piece_count;
        chain[i].remote_addr += side->peer->mr->addr;
        chain[i].rkey = side->peer->mr->rkey;
    }
    bool ok = DONE(ibtwin_post_send(self, side->qp, chain, NULL));
    for (uint32_t i = 0; ok && i < count; i++)
        ok = invert_if_inline(self, side, &requests[i]);
    return ok;
}

static bool await(struct ibtwin_program *self, struct ibtwin_cq *cq, struct ibtwin_wc *wc)
{
    return DONE(ibtwin_wait_cq(self, cq, PATIENCE_PS, wc)) &&
           HOLDS(wc->status == IBTWIN_WC_SUCCESS);
}

/* A completion also vouches for the unsignalled requests before it. */
static bool retire_requests(struct ibtwin_program *self, const struct side *side, uint32_t *retired)
{
    struct ibtwin_wc wc;
    const struct planned_request *request = NULL;
    if (!await(self, side->send_cq, &wc))
        return false;
    do {
        request = &side->work->requests[(*retired)++];
        if (!invert_if_inline(self, side, request) ||
            !HOLDS(has_arrived(self, side, &request->local)))
            return false;
    } while (!(request->wr.send_flags & IBTWIN_SEND_SIGNALED));
    return HOLDS(wc.wr_id == request->wr.wr_id) &&
           HOLDS(wc.opcode == completes_as[request->wr.opcode]) &&
           HOLDS(!brings_data_back(request->wr.opcode) || wc.byte_len == request->local.bytes);
}

static bool is_empty(struct ibtwin_program *self, struct ibtwin_cq *cq)
{
    struct ibtwin_wc wc;
    uint32_t count = 0;
    return DONE(ibtwin_poll_cq(self, cq, 1, &wc, &count)) && count == 0;
}

static bool have_all_finished(struct ibtwin_program *self, void *argument)
{
    (void)self;
    const struct side *side = argument;
    return side->finished_programs == 2 && side->peer->finished_programs == 2;
}

static bool finish(struct ibtwin_program *self, struct side *side)
{
    side->finished_programs++;
    return DONE(ibtwin_notify_all(self));
}

/* It lets every late packet land first, since one of them could still do harm. */
static bool ends_as_modelled(struct ibtwin_program *self, struct side *side)
{
    return DONE(ibtwin_wait_until(self, have_all_finished, side, PATIENCE_PS)) &&
           DONE(ibtwin_sleep(self, IBTWIN_US * MAX_DELAY_US * 10)) &&
           HOLDS(is_as_modelled(self, side, 0, side->work->used_bytes)) &&
           HOLDS(is_empty(self, side->send_cq)) && HOLDS(is_empty(self, side->recv_cq));
}

static void make_requests(struct ibtwin_program *self, void *argument)
{
    struct side *side = argument;
    const struct workload *work = side->work;
    bool ok = create_objects(self, side) && DONE(ibtwin_sleep(self, SET_UP_PS)) &&
              connect_to_peer(self, side) && DONE(ibtwin_sleep(self, SET_UP_PS));
    for (uint32_t posted = 0, retired = 0; ok && retired < work->request_count;) {
        uint32_t room = (uint32_t)min_u64(retired + work->send_depth, work->request_count) - posted;
        uint32_t count = room ? draw(side->random, 1, room) : 0;
        ok = count ? post_chain(self, side, work->requests + posted, count) && dawdle(self, side, 5)
                   : retire_requests(self, side, &retired);
        posted += count;
    }
    if (ok && finish(self, side))
        ends_as_modelled(self, side);
}

static bool post_next_receive(struct ibtwin_program *self, const struct side *side, uint32_t index)
{
    struct buffer buffer = in_region(side, side->work->receives[index].local);
    struct ibtwin_recv_wr wr = {
        .wr_id = index, .sg_list = buffer.pieces, .num_sge = buffer.piece_count};
    return dawdle(self, side, 50) && DONE(ibtwin_post_recv(self, side->qp, &wr, NULL));
}

static bool retire_receive(struct ibtwin_program *self, const struct side *side, uint32_t index)
{
    const struct planned_receive *receive = &side->work->receives[index];
    const struct ibtwin_send_wr *wr = &receive->request->wr;
    bool is_write = wr->opcode == IBTWIN_WR_RDMA_WRITE_WITH_IMM;
    bool has_immediate = wr->opcode != IBTWIN_WR_SEND;
    struct ibtwin_wc wc;
    return await(self, side->recv_cq, &wc) && HOLDS(wc.wr_id == index) &&
           HOLDS(wc.opcode == (is_write ? IBTWIN_WC_RECV_RDMA_WITH_IMM : IBTWIN_WC_RECV)) &&
           HOLDS(wc.byte_len == receive->request->local.bytes) &&
           HOLDS(wc.wc_flags == (has_immediate ? IBTWIN_WC_WITH_IMM : 0)) &&
           HOLDS(!has_immediate || wc.imm_data == wr->imm_data) &&
           HOLDS(has_arrived(self, side, &receive->local));
}

static void take_messages(struct ibtwin_program *self, void *argument)
{
    struct side *side = argument;
    uint32_t count = side->work->receive_count;
    bool ok = DONE(ibtwin_sleep(self, SET_UP_PS + 1));
    for (uint32_t posted = 0, retired = 0; ok && retired < count;)
        ok = posted < min_u64(retired + side->receive_depth, count)
                 ? post_next_receive(self, side, posted++)
                 : retire_receive(self, side, retired++);
    if (ok)
        finish(self, side);
}

/* Often 0, since the absence of a delay or a fault is a case of its own. */
static uint32_t up_to(uint64_t *random, uint32_t limit)
{
    return one_in(random, 4) ? 0 : draw(random, 0, limit);
}

static void describe_world(char *text, size_t size, uint32_t mtu_bytes, uint64_t *random)
{
    uint32_t seed = draw(random, 0, UINT32_MAX), ack_every = 1 + up_to(random, 20);
    uint32_t link_ns = up_to(random, 2000), switch_ns = up_to(random, 300);
    uint32_t read_ns = up_to(random, 3000), write_ns = up_to(random, 3000);
    uint32_t switch_bytes = mtu_bytes + 64 + up_to(random, 8 * mtu_bytes);
    uint32_t host_bytes = mtu_bytes + 64 + up_to(random, 8 * mtu_bytes);
    uint32_t drop = up_to(random, MAX_LOSS_PER_MILLE), corrupt = up_to(random, MAX_LOSS_PER_MILLE);
    uint32_t duplicate = up_to(random, 200), delay = up_to(random, 50);
    uint32_t delay_ns = draw(random, 1, MAX_DELAY_US * 1000U >> draw(random, 0, 10));
    snprintf(text, size,
             "{\"seed\":%u,\"time_limit\":\"10s\",\"fabric\":{\"topology\":{\"kind\":%s},"
             "\"link\":{\"delay\":\"%uns\"},\"switch\":{\"latency\":\"%uns\",\"buffer\":%u}},"
             "\"hca\":{\"ack_every\":%u,\"dma_read_latency\":\"%uns\","
             "\"dma_write_latency\":\"%uns\",\"buffer\":%u},"
             "\"faults\":[{\"drop\":{\"probability\":%ue-3}},{\"corrupt\":{\"probability\":%ue-3}},"
             "{\"duplicate\":{\"probability\":%ue-3}},"
             "{\"delay\":{\"probability\":%ue-3,\"by\":\"%uns\"}}]}",
             seed, one_in(random, 2) ? "\"direct\"" : "\"star\",\"hosts\":2", link_ns, switch_ns,
             switch_bytes, ack_every, read_ns, write_ns, host_bytes, drop, corrupt, duplicate,
             delay, delay_ns);
}

static bool run_sides(const char *text, struct side sides[2], struct totals *totals)
{
    const struct program_spec programs[] = {
        {.name = "requests0", .host = 0, .function = make_requests, .argument = &sides[0]},
        {.name = "requests1", .host = 1, .function = make_requests, .argument = &sides[1]},
        {.name = "messages0", .host = 0, .function = take_messages, .argument = &sides[0]},
        {.name = "messages1", .host = 1, .function = take_messages, .argument = &sides[1]},
    };
    struct error error = {0};
    struct scenario *scenario = parse_on_ideal(text, &error);
    struct world *world =
        scenario ? world_create_with(scenario, programs, COUNT_OF(programs), &error) : NULL;
    const struct results *results = world ? world_run(world, NULL, &error) : NULL;
    bool ok = CHECK_TEXT(error.message, "") && results &&
              CHECK_TEXT(verdict_name(results->verdict), "ok") &&
              CHECK(world_settles_with_whole_credits(world));
    if (ok) {
        totals->dropped += results->totals.dropped;
        totals->retransmitted += results->totals.retransmitted;
    } else if (results) {
        for (const struct finding *finding = results->findings.first; finding;
             finding = finding->next)
            printf("\n%s", finding->message);
    }
    world_free(world);
    scenario_free(scenario);
    return ok;
}

struct room {
    struct workload works[2];
    uint8_t scratch[WORKLOAD_MEMORY_BYTES];
};

static bool try_seed(uint64_t seed, struct room *room, struct totals *totals)
{
    uint64_t random = seed;
    uint32_t mtu_bytes = 256U << draw(&random, 0, 4);
    workloads_generate(room->works, mtu_bytes, &random);
    struct side sides[2];
    for (uint32_t i = 0; i < 2; i++) {
        sides[i] = (struct side){.work = &room->works[i],
                                 .peer = &sides[1 - i],
                                 .random = &random,
                                 .host = i ? "h1" : "h0",
                                 .mtu_bytes = mtu_bytes,
                                 .scratch = room->scratch};
        sides[i].first_psn = PSN_MASK - draw(&random, 0, one_in(&random, 4) ? PSN_MASK : 60);
        sides[i].receive_depth = draw(&random, 1, 12);
        sides[i].read_depth = (uint8_t)draw(&random, 1, 8);
    }
    char text[1024];
    describe_world(text, sizeof text, mtu_bytes, &random);
    bool ok = run_sides(text, sides, totals);
    if (!ok)
        printf("\nseed %" PRIu64 ", MTU %u: %s\n", seed, mtu_bytes, text);
    return ok;
}

static void requests_take_effect_once_and_in_order_under_faults(void)
{
    struct room *room = malloc(sizeof *room);
    REQUIRE(room);
    struct totals totals = {0};
    uint64_t seed = 0, seed_count = test_seed_count(USUAL_SEEDS);
    while (seed < seed_count && try_seed(seed, room, &totals))
        seed++;
    CHECK_EQUAL(seed, seed_count);
    /* The faults did strike. */
    CHECK(seed < USUAL_SEEDS || (totals.dropped > 0 && totals.retransmitted > 0));
    free(room);
}

int main(void)
{
    return RUN_TESTS(TEST(requests_take_effect_once_and_in_order_under_faults));
}
