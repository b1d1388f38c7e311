/* Whole exchanges over an unreliable network, checked against a sequential model. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/hca/transport/fixture.h"

enum {
    MAX_PSNS = 4, /* of one request */
    MAX_STAGED = 6,
    MAX_FLIGHTS = 512,
    MAX_STEPS = 200000,
};

struct weather {
    uint64_t loss_percent, duplicate_percent, delay_percent, max_delay_steps;
    uint64_t stall_percent; /* how often a stage of an adapter does nothing for a step */
    uint64_t stage_depth;   /* packets pulled that have not left */
    uint64_t fence_percent;
    uint64_t late_percent;   /* how often a receive is held back for a step, which draws RNR NAKs */
    uint64_t dropped_packet; /* counted from 1 */
};

struct planned {
    enum wr_opcode opcode;
    uint32_t bytes;
    uint32_t origin; /* a Read of what an earlier Write wrote has that Write's number */
    uint32_t end_offset;
    uint32_t atomics_before; /* each adds 1 to the counter, so this is what an atomic fetches */
    bool fence;
};

/* One end's requests, and what the rules say has become of them. Offsets are from its first PSN. */
struct plan {
    struct planned requests[MAX_REQUESTS];
    uint32_t count, atomic_count, local_count;
    uint32_t sends[MAX_REQUESTS], send_count;
    uint32_t settled_offset, sent_offset;
    uint32_t retry_causes; /* since the last progress */
    uint32_t requests_checked, receives_checked;
    bool failed;
    /* Selective repeat: the responses that have come out of turn, and how far they vouch. */
    bool is_answered[MAX_REQUESTS * MAX_PSNS];
    uint32_t vouched_offset;
    uint64_t resent_psns, lost_psns;
    bool may_rewrite; /* RD sends a Write with immediate anew after an RNR NAK */
    struct packet staged[QP_SIDE_COUNT][MAX_STAGED];
    uint32_t staged_count[QP_SIDE_COUNT];
};

struct flight {
    uint64_t arrival_ps;
    uint32_t to;
    struct packet *packet;
};

struct exchange {
    struct pair *pair;
    struct weather weather;
    uint64_t random;
    struct plan plans[2];
    struct flight flights[MAX_FLIGHTS];
    uint32_t flight_count;
    uint64_t packet_count;
    bool sound;
    struct exchange *sharer; /* RD: the other on its end-to-end context */
};

static bool is_rd(const struct exchange *run)
{
    return run->pair->settings.service == WIRE_RD;
}

#define EXPECT(run, condition) ((run)->sound &= CHECK(condition))

static bool chance(struct exchange *run, uint64_t percent)
{
    return test_random(&run->random, 100) < percent;
}

static bool works(struct exchange *run)
{
    return !chance(run, run->weather.stall_percent);
}

static struct exchange *exchange_open(struct pair *pair, struct weather weather, uint64_t random)
{
    struct exchange *run = calloc(1, sizeof *run);
    REQUIRE(run);
    run->pair = pair;
    run->weather = weather;
    run->random = random;
    run->sound = true;
    return run;
}

static void exchange_close(struct exchange *run)
{
    pair_close(run->pair);
    free(run);
}

static uint32_t psns_of(const struct exchange *run, uint32_t bytes)
{
    return (uint32_t)max_u64(1, divide_up(bytes, run->pair->settings.mtu_bytes));
}

static uint32_t traits_of(const struct planned *request)
{
    return wr_opcodes[request->opcode].traits;
}

static void plan_request(struct exchange *run, uint32_t who, enum wr_opcode opcode, uint32_t bytes)
{
    struct plan *plan = &run->plans[who];
    if (is_rd(run) && opcode == WR_SEND_WITH_INV)
        opcode = WR_SEND_WITH_IMM; /* W8 */
    uint32_t n = plan->count++;
    struct planned *request = &plan->requests[n];
    *request = (struct planned){opcode,
                                bytes,
                                n,
                                psns_of(run, bytes),
                                plan->atomic_count,
                                chance(run, run->weather.fence_percent)};
    if (traits_of(request) & WR_IS_ATOMIC) {
        request->bytes = WIRE_ATOMIC_BYTES;
        request->end_offset = 1;
        plan->atomic_count++;
    } else if (traits_of(request) & WR_IS_LOCAL) {
        request->bytes = request->end_offset = 0;
        plan->local_count++;
    }
    if (traits_of(request) & WR_USES_RECEIVE)
        plan->sends[plan->send_count++] = n;
    if (n == 0)
        return;
    const struct planned *previous = request - 1;
    request->end_offset += previous->end_offset;
    /* O2: a Read sees the Write before it. */
    if (opcode == WR_RDMA_READ && previous->opcode == WR_RDMA_WRITE && bytes <= previous->bytes)
        request->origin = n - 1;
}

/* Posts a request and a receive, perhaps. Returns whether there was anything left to post. */
static bool post_some(struct exchange *run, uint32_t who)
{
    struct end *end = &run->pair->ends[who];
    const struct plan *plan = &run->plans[who], *peer = &run->plans[1 - who];
    bool has_request = end->sends_posted < plan->count;
    bool has_receive = end->receives_posted < peer->send_count;
    if (has_request && works(run)) {
        uint32_t n = end->sends_posted;
        const struct planned *request = &plan->requests[n];
        bool swaps = request->opcode == WR_ATOMIC_CMP_AND_SWP;
        post_request(
            end, (struct send_request){
                     .opcode = request->opcode,
                     .bytes = request->bytes,
                     .fence = request->fence,
                     .immediate = 100 + n,
                     .remote_address = request->origin == n ? 0 : landing_address(request->origin),
                     .compare = request->atomics_before,
                     .swap_add = 1 + swaps * request->atomics_before});
    }
    if (has_receive && works(run) && works(run) && !chance(run, run->weather.late_percent))
        post_receive(end, peer->sends[end->receives_posted], AREA_BYTES);
    return has_request || has_receive;
}

static void launch(struct exchange *run, uint32_t to, const struct packet *packet)
{
    const struct weather *weather = &run->weather;
    if (++run->packet_count == weather->dropped_packet || chance(run, weather->loss_percent)) {
        run->plans[to].lost_psns++;
        return;
    }
    for (uint32_t copies = chance(run, weather->duplicate_percent) ? 2 : 1; copies; copies--) {
        uint64_t steps = 3;
        if (chance(run, weather->delay_percent))
            steps += test_random(&run->random, weather->max_delay_steps);
        REQUIRE(run->flight_count < MAX_FLIGHTS);
        struct packet *copy = malloc(sizeof *copy);
        REQUIRE(copy);
        *copy = *packet;
        run->flights[run->flight_count++] =
            (struct flight){run->pair->now_ps + steps * MICROSECOND_PS, to, copy};
    }
}

static uint32_t offset_of(const struct exchange *run, uint32_t who, uint32_t psn)
{
    return (psn - run->pair->settings.psn[who]) % (1U << 24);
}

/* O3 and R14, judged as a request is first sent. */
static void check_start(struct exchange *run, uint32_t who, uint32_t offset)
{
    const struct plan *plan = &run->plans[who];
    const struct planned *request = plan->requests;
    uint32_t unanswered = 0;
    for (; request->end_offset <= offset; request++)
        unanswered +=
            traits_of(request) & WR_IS_ANSWERED && request->end_offset > plan->settled_offset;
    EXPECT(run, !request->fence || !unanswered);
    EXPECT(run, unanswered + !!(traits_of(request) & WR_IS_ANSWERED) <=
                    run->pair->settings.max_rd_atomic);
}

/* T3: new packets of both QPs make one run of PSNs, and the other QP has none outstanding. */
static void check_turn(struct exchange *run, uint32_t who, const struct wire_packet *head)
{
    struct plan *plan = &run->plans[who];
    const struct request_sequence *other = &run->sharer->pair->ends[who].qp.requester.sequence;
    EXPECT(run, other->oldest == other->high_end);
    EXPECT(run, offset_of(run, who, head->psn) ==
                    max_u64(plan->sent_offset, run->sharer->plans[who].sent_offset));
}

/* Returns whether the side has anything in hand. */
static bool drive_side(struct exchange *run, uint32_t who, enum qp_side side)
{
    struct end *end = &run->pair->ends[who];
    struct plan *plan = &run->plans[who];
    struct packet *staged = plan->staged[side];
    uint32_t *count = &plan->staged_count[side];
    if (works(run))
        commit(end, side);
    while (*count < run->weather.stage_depth && offers(end, side) && works(run)) {
        staged[*count] = pull(end, side);
        if (staged[*count].is_void)
            continue;
        plan->resent_psns += staged[*count].resent && staged[*count].head.payload_bytes;
        if (side == QP_REQUESTER && !staged[*count].resent && is_rd(run))
            check_turn(run, who, &staged[*count].head);
        else if (side == QP_REQUESTER && !staged[*count].resent)
            check_start(run, who, offset_of(run, who, staged[*count].head.psn));
        const struct wire_packet *head = &staged[(*count)++].head;
        uint32_t psns = wire_operation(head->opcode) == WIRE_RDMA_READ_REQUEST
                            ? psns_of(run, head->dma_bytes)
                            : 1;
        if (side == QP_REQUESTER)
            plan->sent_offset =
                (uint32_t)max_u64(plan->sent_offset, offset_of(run, who, head->psn) + psns);
    }
    if (*count && works(run)) {
        leave(end, staged);
        launch(run, 1 - who, staged);
        memmove(staged, staged + 1, --*count * sizeof *staged);
    }
    return *count || offers(end, side) || end->deferred_count[side];
}

static bool awaits_read(const struct plan *plan)
{
    const struct planned *request = plan->requests;
    while (request->end_offset <= plan->settled_offset)
        request++;
    return traits_of(request) & WR_IS_ANSWERED;
}

/* R6, R7 and R11, a PSN at a time. */
static void model_response(struct plan *plan, const struct wire_packet *head, uint32_t offset)
{
    if (offset < plan->settled_offset || offset >= plan->sent_offset)
        return;
    bool is_data = head->opcode != WIRE_ACKNOWLEDGE;
    uint32_t vouched = offset + (!is_data && head->syndrome < WIRE_RNR_NAK);
    uint32_t before = plan->settled_offset;
    while (plan->settled_offset < vouched && !awaits_read(plan))
        plan->settled_offset++;
    bool skips_read = plan->settled_offset < vouched;
    plan->settled_offset += is_data && !skips_read;
    if (plan->settled_offset > before)
        plan->retry_causes = 0;
    plan->retry_causes += skips_read || (!is_data && head->syndrome == WIRE_NAK_SEQUENCE);
}

/* A PSN is settled once all before it are, and it has been answered or needs no answer. */
static void model_selective_response(struct plan *plan, const struct wire_packet *head,
                                     uint32_t offset)
{
    bool is_data = head->opcode != WIRE_ACKNOWLEDGE;
    uint32_t before = plan->settled_offset;
    if (offset < plan->sent_offset) {
        plan->is_answered[offset] |= is_data;
        plan->vouched_offset = (uint32_t)max_u64(
            plan->vouched_offset, offset + (is_data || head->syndrome < WIRE_RNR_NAK));
    }
    while (plan->settled_offset < plan->vouched_offset &&
           (plan->is_answered[plan->settled_offset] || !awaits_read(plan)))
        plan->settled_offset++;
    if (plan->settled_offset > before)
        plan->retry_causes = 0;
    plan->retry_causes +=
        plan->settled_offset < plan->vouched_offset || (!is_data && head->payload_bytes);
}

/* RD's PSNs are not a QP's own, so this only counts what may have spent a retry. */
static void model_rd_response(struct plan *plan, const struct send_request *oldest,
                              const struct wire_packet *head)
{
    uint32_t kind = head->syndrome & ~(uint32_t)WIRE_SYNDROME_CODE_MASK;
    plan->may_rewrite |= kind == WIRE_RNR_NAK;
    /* R6: any response can pass over one that a Read or an atomic is waiting for. */
    plan->retry_causes += kind == WIRE_NAK || (oldest && wr_traits(oldest) & WR_IS_ANSWERED);
}

static void land_flights(struct exchange *run)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < run->flight_count; i++) {
        struct flight flight = run->flights[i];
        if (flight.arrival_ps > run->pair->now_ps) {
            run->flights[kept++] = flight;
            continue;
        }
        struct end *end = &run->pair->ends[flight.to];
        const struct wire_packet *head = &flight.packet->head;
        if (wire_traits(head->opcode) & WIRE_IS_RESPONSE && is_rd(run))
            model_rd_response(&run->plans[flight.to], end->qp.requester.unanswered, head);
        else if (wire_traits(head->opcode) & WIRE_IS_RESPONSE && !has_failed(end))
            (head->is_selective && end->attributes.is_selective ? model_selective_response
                                                                : model_response)(
                &run->plans[flight.to], head, offset_of(run, flight.to, head->psn));
        deliver(end, *flight.packet);
        free(flight.packet);
    }
    run->flight_count = kept;
}

/* The bytes must be there when the completion is, not merely when the run ends. */
static void check_completions(struct exchange *run, uint32_t who)
{
    const struct end *end = &run->pair->ends[who];
    struct plan *plan = &run->plans[who];
    for (; plan->requests_checked < end->sends_done; plan->requests_checked++) {
        uint32_t n = plan->requests_checked;
        const struct planned *request = &plan->requests[n];
        if (plan->failed || (is_rd(run) ? send_status(end, n) != WC_SUCCESS
                                        : plan->settled_offset < request->end_offset)) {
            EXPECT(run, send_status(end, n) == (plan->failed ? WC_WR_FLUSH_ERR : WC_RETRY_EXC_ERR));
            EXPECT(run, plan->retry_causes > run->pair->settings.retry_cnt);
            plan->failed = true;
            continue;
        }
        EXPECT(run, send_status(end, n) == WC_SUCCESS);
        if (traits_of(request) & WR_IS_ATOMIC)
            EXPECT(run, word_at(end, fetch_address(n)) == request->atomics_before);
        if (request->opcode == WR_RDMA_READ)
            EXPECT(run, holds_copy(end, fetch_address(n), request->origin == n ? end->peer : end,
                                   request->origin, request->bytes));
    }
    const struct plan *peer = &run->plans[1 - who];
    for (; plan->receives_checked < end->receives_done; plan->receives_checked++) {
        uint32_t receive = plan->receives_checked, n = peer->sends[receive];
        if (has_failed(end) && receive_status(end, receive) == WC_WR_FLUSH_ERR)
            continue;
        if (is_rd(run) && end->peer->qp.state == QP_SQE &&
            receive_status(end, receive) == WC_REM_ABORT_ERR)
            continue;
        EXPECT(run, receive_status(end, receive) == WC_SUCCESS);
        EXPECT(run, received_bytes(end, receive) == peer->requests[n].bytes);
        if (peer->requests[n].opcode != WR_SEND)
            EXPECT(run, end->receives[receive].immediate == 100 + n);
        EXPECT(run, holds_copy(end, landing_address(n), end->peer, n, peer->requests[n].bytes));
    }
}

static void check_effects(struct exchange *run, uint32_t who)
{
    const struct end *end = &run->pair->ends[who];
    const struct plan *plan = &run->plans[who];
    EXPECT(run, end->sends_done == plan->count);
    /* Nothing took effect twice. */
    EXPECT(run, end->overwritten_bytes == 0 || run->plans[1 - who].may_rewrite);
    EXPECT(run, end->qp.state == (!plan->failed ? QP_RTS : is_rd(run) ? QP_SQE : QP_ERR));
    EXPECT(run, word_at(end->peer, COUNTER_ADDRESS) == end->peer->atomics);
    if (!plan->failed) {
        EXPECT(run, end->peer->atomics == plan->atomic_count);
        EXPECT(run, end->local_operations == plan->local_count);
    }
    uint32_t receive = 0;
    for (uint32_t n = 0; send_status(end, n) == WC_SUCCESS; n++) {
        const struct planned *request = &plan->requests[n];
        if (traits_of(request) & WR_CARRIES_PAYLOAD)
            EXPECT(run, holds_copy(end->peer, landing_address(n), end, n, request->bytes));
        if (traits_of(request) & WR_USES_RECEIVE)
            EXPECT(run, receive_status(end->peer, receive++) == WC_SUCCESS);
    }
}

/* A step on, or the next event if the adapters are idle. TRANSPORT_NEVER if there is none. */
static uint64_t next_event_ps(const struct exchange *run, bool busy)
{
    const struct pair *pair = run->pair;
    uint64_t next_ps = min_u64(deadline_ps(pair->a), deadline_ps(pair->b));
    /* An RD QP may have been given its context after its last step. */
    for (const struct end *end = pair->a; end <= pair->b; end++)
        busy |= offers(end, QP_REQUESTER);
    if (busy)
        next_ps = min_u64(next_ps, pair->now_ps + MICROSECOND_PS);
    for (uint32_t i = 0; i < run->flight_count; i++)
        next_ps = min_u64(next_ps, run->flights[i].arrival_ps);
    return next_ps;
}

/* Returns whether the adapters are busy. */
static bool take_step(struct exchange *run, uint64_t now_ps)
{
    struct pair *pair = run->pair;
    for (uint32_t who = 0; who < 2; who++)
        run->plans[who].retry_causes += deadline_ps(&pair->ends[who]) <= now_ps &&
                                        waits_for(&pair->ends[who]) != QP_WAITS_FOR_RNR_TIMER;
    move_clock(pair, now_ps);
    land_flights(run);
    bool busy = false;
    for (uint32_t who = 0; who < 2; who++) {
        check_completions(run, who);
        busy |= post_some(run, who);
        busy |= drive_side(run, who, QP_REQUESTER);
        busy |= drive_side(run, who, QP_RESPONDER);
        check_completions(run, who);
    }
    return busy;
}

static bool has_succeeded(struct exchange *run)
{
    check_effects(run, 0);
    check_effects(run, 1);
    return !run->plans[0].failed && !run->plans[1].failed;
}

/* Returns whether every request succeeded. */
static bool play(struct exchange *run)
{
    struct exchange *sharer = run->sharer;
    bool busy = true;
    for (uint32_t step = 0;; step++) {
        REQUIRE(step < MAX_STEPS);
        uint64_t now_ps = min_u64(next_event_ps(run, busy),
                                  sharer ? next_event_ps(sharer, busy) : TRANSPORT_NEVER);
        if (now_ps == TRANSPORT_NEVER)
            break;
        busy = take_step(run, now_ps);
        busy |= sharer && take_step(sharer, now_ps);
    }
    bool has_sharer_succeeded = !sharer || has_succeeded(sharer);
    return has_succeeded(run) && has_sharer_succeeded;
}

/* Returns whether the exchange was long enough to have a packet of that number. */
static bool survives_drop(uint32_t first_psn, uint64_t dropped_packet)
{
    static const struct planned mix[] = {
        {.opcode = WR_SEND, .bytes = 600},      {.opcode = WR_RDMA_WRITE, .bytes = 700},
        {.opcode = WR_RDMA_READ, .bytes = 700}, {.opcode = WR_RDMA_READ, .bytes = 0},
        {.opcode = WR_SEND, .bytes = 0},        {.opcode = WR_RDMA_WRITE, .bytes = 1},
        {.opcode = WR_RDMA_READ, .bytes = 512},
    };
    struct settings settings = usual_settings();
    settings.psn[0] = settings.psn[1] = first_psn;
    settings.retry_cnt = 2;
    struct exchange *run =
        exchange_open(pair_open(settings),
                      (struct weather){.stage_depth = 1, .dropped_packet = dropped_packet}, 0);
    for (uint32_t i = 0; i < COUNT_OF(mix); i++) {
        plan_request(run, 0, mix[i].opcode, mix[i].bytes);
        plan_request(run, 1, mix[COUNT_OF(mix) - 1 - i].opcode, mix[i].bytes);
    }
    if (!CHECK(play(run)) || !run->sound)
        printf("\nfirst PSN %" PRIu32 ", packet %" PRIu64 " dropped\n", first_psn, dropped_packet);
    bool dropped = run->packet_count >= dropped_packet;
    exchange_close(run);
    return dropped;
}

static void r4_any_one_packet_may_be_lost_wherever_the_psn_wraps(void)
{
    for (uint32_t before_wrap = 1; before_wrap <= 14; before_wrap++) {
        uint64_t packet = 1;
        while (survives_drop((1U << 24) - before_wrap, packet))
            packet++;
        CHECK(packet > 2 * 14); /* each end's requests take 14 PSNs */
    }
}

static struct settings random_settings(uint64_t *random)
{
    struct settings settings = usual_settings();
    for (uint32_t who = 0; who < 2; who++) {
        uint64_t before_wrap = test_random(random, test_random(random, 2) ? 40 : 1U << 24);
        settings.psn[who] = (uint32_t)(PSN_MASK - before_wrap);
    }
    settings.mtu_bytes = (uint16_t)(256U << test_random(random, 5));
    settings.ack_every = 1 + (uint32_t)test_random(random, 8);
    settings.retry_cnt = (uint8_t)(test_random(random, 4) ? 7 : test_random(random, 8));
    settings.max_rd_atomic = (uint8_t)(1 + test_random(random, 5));
    settings.max_dest_rd_atomic = (uint8_t)(settings.max_rd_atomic + test_random(random, 2));
    settings.defer_commits = test_random(random, 2);
    settings.uses_credits = test_random(random, 2);
    settings.advertise_credits_every = (uint32_t)test_random(random, 4);
    settings.min_rnr_timer = (uint8_t)(1 + test_random(random, 8));
    return settings;
}

static uint64_t often_zero(uint64_t *random, uint64_t limit)
{
    return test_random(random, 3) ? test_random(random, limit) : 0;
}

static struct exchange *random_exchange(struct pair *pair, uint64_t random)
{
    static const enum wr_opcode plain[] = {WR_SEND, WR_RDMA_WRITE, WR_RDMA_READ};
    struct weather weather = {0};
    weather.loss_percent = often_zero(&random, 25);
    weather.duplicate_percent = often_zero(&random, 25);
    weather.delay_percent = often_zero(&random, 30);
    weather.max_delay_steps = test_random(&random, 2) ? 10 : 600; /* Ttr is 262 steps */
    weather.stall_percent = often_zero(&random, 80);
    weather.fence_percent = often_zero(&random, 40);
    weather.late_percent = often_zero(&random, 98);
    weather.stage_depth = 1 + test_random(&random, MAX_STAGED);
    struct exchange *run = exchange_open(pair, weather, random);
    for (uint32_t who = 0; who < 2; who++) {
        for (uint64_t left = test_random(&run->random, MAX_REQUESTS + 1); left; left--) {
            uint64_t bytes = test_random(&run->random, MAX_PSNS + 1) * pair->settings.mtu_bytes;
            if (bytes)
                bytes -= often_zero(&run->random, pair->settings.mtu_bytes);
            enum wr_opcode opcode =
                chance(run, 40) ? plain[test_random(&run->random, COUNT_OF(plain))]
                                : (enum wr_opcode)test_random(&run->random, WR_OPCODE_COUNT);
            plan_request(run, who, opcode, (uint32_t)bytes);
        }
    }
    return run;
}

static void play_seeds(struct exchange *(*open)(uint64_t seed))
{
    uint64_t seed_count = test_seed_count(300), successes = 0;
    for (uint64_t seed = 1; seed <= seed_count; seed++) {
        struct exchange *run = open(seed);
        successes += play(run);
        bool sound = run->sound && (!run->sharer || run->sharer->sound);
        if (run->sharer)
            exchange_close(run->sharer);
        exchange_close(run);
        if (!sound)
            printf("\nseed %" PRIu64 "\n", seed);
        REQUIRE(sound);
    }
    /* Runs that give up early prove little, so they must be the few. */
    CHECK(successes >= seed_count / 2);
}

static struct exchange *open_plain(uint64_t random)
{
    struct settings settings = random_settings(&random);
    return random_exchange(pair_open(settings), random);
}

/* One in eight has ends that disagree, and one in four places Writes as they come. */
static struct exchange *open_selective(uint64_t random)
{
    struct settings settings = random_settings(&random);
    settings.is_selective[0] = true;
    settings.is_selective[1] = test_random(&random, 8);
    settings.reorder_window = test_random(&random, 4) ? 0 : 1 + (uint32_t)test_random(&random, 20);
    return random_exchange(pair_open(settings), random);
}

static struct exchange *open_rd(uint64_t random)
{
    struct settings settings = random_settings(&random);
    settings.service = WIRE_RD;
    struct exchange *run = random_exchange(pair_open(settings), random);
    run->sharer = random_exchange(pair_open_beside(run->pair, settings), run->random);
    run->sharer->sharer = run;
    return run;
}

static void rd_exchanges_on_a_shared_context_match_the_model(void)
{
    play_seeds(open_rd);
}

static void random_exchanges_match_the_model(void)
{
    play_seeds(open_plain);
}

static void selective_exchanges_match_the_model(void)
{
    play_seeds(open_selective);
}

/* Where packets are only lost, each loss costs at most one payload: its own, or a probe's. */
static void selective_repeat_resends_no_more_than_was_lost(void)
{
    uint64_t seed_count = test_seed_count(300), resent = 0, lost = 0;
    for (uint64_t seed = 1; seed <= seed_count; seed++) {
        uint64_t random = seed;
        struct settings settings = random_settings(&random);
        settings.is_selective[0] = settings.is_selective[1] = true;
        settings.retry_cnt = 7;
        struct exchange *run = random_exchange(pair_open(settings), random);
        run->weather = (struct weather){.loss_percent = 5, .stage_depth = 1};
        REQUIRE(play(run) && run->sound);
        for (uint32_t who = 0; who < 2; who++) {
            resent += run->plans[who].resent_psns;
            lost += run->plans[who].lost_psns;
        }
        exchange_close(run);
    }
    CHECK(resent > 0 && resent <= lost);
}

int main(void)
{
    return RUN_TESTS(TEST(r4_any_one_packet_may_be_lost_wherever_the_psn_wraps),
                     TEST(random_exchanges_match_the_model),
                     TEST(selective_exchanges_match_the_model),
                     TEST(rd_exchanges_on_a_shared_context_match_the_model),
                     TEST(selective_repeat_resends_no_more_than_was_lost));
}
