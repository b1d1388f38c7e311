/* The manager's states, and its window of requests with their timeouts. */
#include <stdlib.h>
#include <string.h>

#include "fabric/sm/machine.h"
#include "model/grow.h"

/* A node that never answers would otherwise keep a stalled run going for ever. */
enum {
    FAILED_SWEEPS_IN_A_ROW = 4
};

static const struct finding_kind sweep_incomplete = {
    "sweep_incomplete", SEVERITY_WARNING,
    "What the manager cannot reach is left unconfigured, or out of the routes. Look for a fault "
    "that hits management packets, a GUID used twice, or a node more than 63 hops away."};

struct sm *sm_create(const struct sm_settings *settings)
{
    struct sm *sm = malloc(sizeof *sm);
    if (sm)
        *sm = (struct sm){.settings = *settings, .state = SM_STANDBY, .periodic_ps = TIME_NEVER};
    return sm;
}

void sm_free(struct sm *sm)
{
    if (!sm)
        return;
    subnet_free(&sm->subnet);
    free(sm->queue);
    free(sm);
}

/* There is no telling what became of a table that was being read or written. */
static void abandon(struct sm *sm, const struct request *request)
{
    if (request->attribute == SMP_FORWARDING_TABLE)
        subnet_forget_table(&sm->subnet.nodes[request->node]);
}

static void drop_all_work(struct sm *sm)
{
    for (uint32_t i = 0; i < SM_OUTSTANDING; i++) {
        if (sm->outstanding[i].count)
            abandon(sm, &sm->outstanding[i].request);
        sm->outstanding[i].count = 0;
    }
    for (; sm->taken < sm->queued; sm->taken++)
        if (sm->queue[sm->taken].method == MAD_GET)
            abandon(sm, &sm->queue[sm->taken]);
    sm->is_sweeping = false;
    sm->periodic_ps = TIME_NEVER;
    sm->missed_polls = 0;
}

void sm_stop(struct sm *sm)
{
    drop_all_work(sm);
    sm->state = SM_NOT_ACTIVE;
}

void sm_stand_by(struct sm *sm)
{
    drop_all_work(sm);
    sm->state = SM_STANDBY;
}

bool sm_check_memory(struct sm *sm, bool has_memory)
{
    if (!has_memory) {
        sm->is_out_of_memory = true;
        sm_stop(sm);
    }
    return has_memory;
}

void sm_queue(struct sm *sm, struct request request)
{
    if (sm->taken == sm->queued)
        sm->taken = sm->queued = 0;
    if (sm->state != SM_NOT_ACTIVE &&
        sm_check_memory(sm, GROW(sm->queue, sm->queued, sm->queue_capacity)))
        sm->queue[sm->queued++] = request;
}

void sm_reserve_lid(struct sm *sm, uint64_t guid, uint16_t lid)
{
    uint32_t node = subnet_node(&sm->subnet, guid);
    if (!sm_check_memory(sm, node != NO_NODE))
        return;
    sm->subnet.nodes[node].lid = lid;
}

void sm_adopt(struct sm *sm, const struct topology *topology, const struct routing *routing)
{
    struct subnet *subnet = &sm->subnet;
    subnet->last_engine = routing->engine;
    bool ok = subnet_cover_lids(subnet, routing->lid_limit);
    for (uint32_t i = 0; ok && i < topology_node_count(topology); i++) {
        uint32_t index = subnet_node(subnet, topology->nodes[i].guid);
        struct known_node *node = index != NO_NODE ? &subnet->nodes[index] : NULL;
        ok = node && (node->name = arena_format(&subnet->arena, "%.*s", SMP_DATA_BYTES,
                                                topology->nodes[i].name));
        if (ok && !topology_is_host(topology, i) && (ok = subnet_blank_table(subnet, node)))
            memcpy(node->table, routing_table(routing, i - topology->host_count),
                   routing->lid_limit);
    }
    if (sm_check_memory(sm, ok) && !sm->is_out_of_memory)
        sm->state = SM_MASTER;
}

void sm_sweep(struct sm *sm, uint64_t now_ps)
{
    if (sm->state == SM_NOT_ACTIVE)
        return;
    if (!sm->is_sweeping)
        sm->sweep = (struct sm_sweep){.start_ps = now_ps};
    drop_all_work(sm);
    if (sm->state == SM_STANDBY)
        sm->state = SM_DISCOVERING;
    sm->is_sweeping = true;
    sm->stage = sm->failed_requests = 0;
    discovery_start(sm);
}

static void resume_periodic_work(struct sm *sm, uint64_t now_ps)
{
    sm->periodic_ps = min_u64(sm->periodic_ps, (now_ps / SM_PERIOD_PS + 1) * SM_PERIOD_PS);
}

void sm_expect_change(struct sm *sm, uint64_t now_ps)
{
    sm->failed_sweeps = 0;
    if (sm->state == SM_MASTER || sm->state == SM_DISCOVERING)
        resume_periodic_work(sm, now_ps);
}

void sm_watch_master(struct sm *sm, uint64_t now_ps, uint16_t lid)
{
    if (sm->state != SM_STANDBY)
        return;
    sm->watched_lid = lid;
    if (lid)
        resume_periodic_work(sm, now_ps);
    else
        drop_all_work(sm);
}

static void report_failures(const struct sm *sm)
{
    const struct request *first = &sm->first_failed;
    const char *name = first->node == NO_NODE ? NULL : sm->subnet.nodes[first->node].name;
    findings_add(sm->settings.findings, &sweep_incomplete,
                 "In the sweep that ended at %s, %u of the subnet manager's requests failed. The "
                 "first was for attribute 0x%02x %s %s.",
                 time_text(sm->sweep.end_ps).text, sm->failed_requests, first->attribute,
                 first->beyond ? "of a neighbour of" : "of", name ? name : "a nameless node");
}

static void end_sweep(struct sm *sm, uint64_t now_ps)
{
    sm->is_sweeping = false;
    if (sm->state != SM_MASTER)
        return;
    sm->has_swept = true;
    sm->sweep.end_ps = now_ps;
    routing_free(&sm->subnet.plan);
    sm->failed_sweeps = sm->failed_requests ? sm->failed_sweeps + 1 : 0;
    if (!sm->failed_requests)
        return;
    report_failures(sm);
    if (sm->failed_sweeps < FAILED_SWEEPS_IN_A_ROW)
        resume_periodic_work(sm, now_ps);
}

void sm_put_info(const struct sm *sm, uint8_t mad[MAD_BYTES])
{
    mad_put(mad, SM_INFO_GUID, sm->settings.guid);
    mad_put(mad, SM_INFO_PRIORITY, sm->settings.priority);
    mad_put(mad, SM_INFO_STATE, sm->state);
}

static void put_route(const struct sm *sm, const struct request *request, uint8_t *mad)
{
    const struct known_node *nodes = sm->subnet.nodes;
    uint32_t hops = request->node == NO_NODE ? 0 : nodes[request->node].seen.hops;
    mad_put(mad, DIRECTED_SLID, WIRE_PERMISSIVE_LID);
    mad_put(mad, DIRECTED_DLID, WIRE_PERMISSIVE_LID);
    mad_put(mad, DIRECTED_HOP_COUNT, hops + (request->beyond != 0));
    if (request->beyond)
        mad[SMP_INITIAL_PATH + hops + 1] = request->beyond;
    for (uint32_t node = request->node; hops; node = nodes[node].seen.before.node)
        mad[SMP_INITIAL_PATH + hops--] = nodes[node].seen.before.port;
}

static void make_attempt(struct sm *sm, uint64_t now_ps, struct attempt *attempt,
                         struct sm_datagram *datagram)
{
    const struct request *request = &attempt->request;
    bool is_poll = !sm->is_sweeping;
    attempt->count++;
    attempt->deadline_ps = now_ps + SM_TIMEOUT_PS;
    datagram->peer_lid = is_poll ? sm->watched_lid : WIRE_PERMISSIVE_LID;
    mad_init(datagram->mad, (struct mad_header){is_poll ? MAD_CLASS_LID_ROUTED : MAD_CLASS_DIRECTED,
                                                request->method, request->attribute,
                                                request->modifier, attempt->transaction});
    if (is_poll)
        return;
    sm->sweep.mads++;
    put_route(sm, request, datagram->mad);
    if (request->method == MAD_SET)
        sweep_put_value(sm, request, datagram->mad);
}

static void give_up(struct sm *sm, uint64_t now_ps, struct attempt *attempt)
{
    attempt->count = 0;
    if (sm->is_sweeping)
        sweep_fail(sm, &attempt->request);
    else if (++sm->missed_polls == SM_MISSED_POLLS)
        sm_sweep(sm, now_ps);
    else
        resume_periodic_work(sm, now_ps);
}

static void do_periodic_work(struct sm *sm, uint64_t now_ps)
{
    if (sm->is_sweeping || now_ps < sm->periodic_ps)
        return;
    sm->periodic_ps = TIME_NEVER;
    if (sm->state == SM_STANDBY)
        sm_queue(sm, (struct request){NO_NODE, 0, SMP_SM_INFO, .method = MAD_GET});
    else
        sm_sweep(sm, now_ps);
}

static bool is_needless(const struct sm *sm, const struct request *request)
{
    const struct known_node *node =
        request->node == NO_NODE ? NULL : &sm->subnet.nodes[request->node];
    return node && (node->seen.is_silent ||
                    (request->beyond && node->ports[request->beyond].peer.node != NO_NODE));
}

static bool has_request(struct sm *sm)
{
    while (sm->taken < sm->queued && is_needless(sm, &sm->queue[sm->taken]))
        sm->taken++;
    return sm->taken < sm->queued;
}

static uint64_t first_timeout_ps(const struct sm *sm)
{
    uint64_t deadline_ps = TIME_NEVER;
    for (uint32_t i = 0; i < SM_OUTSTANDING; i++)
        if (sm->outstanding[i].count)
            deadline_ps = min_u64(deadline_ps, sm->outstanding[i].deadline_ps);
    return deadline_ps;
}

bool sm_next_datagram(struct sm *sm, uint64_t now_ps, struct sm_datagram *datagram)
{
    struct attempt *const end = sm->outstanding + SM_OUTSTANDING;
    for (struct attempt *attempt = sm->outstanding; attempt < end; attempt++) {
        if (!attempt->count || now_ps < attempt->deadline_ps)
            continue;
        if (attempt->count < SM_ATTEMPTS) {
            make_attempt(sm, now_ps, attempt, datagram);
            return true;
        }
        give_up(sm, now_ps, attempt);
    }
    do_periodic_work(sm, now_ps);
    while (sm->is_sweeping && !has_request(sm) && first_timeout_ps(sm) == TIME_NEVER)
        if (!sweep_next_stage(sm))
            end_sweep(sm, now_ps);
    for (struct attempt *attempt = sm->outstanding; attempt < end; attempt++) {
        if (attempt->count || !has_request(sm))
            continue;
        *attempt = (struct attempt){sm->queue[sm->taken++], .transaction = ++sm->last_transaction};
        make_attempt(sm, now_ps, attempt, datagram);
        return true;
    }
    return false;
}

uint64_t sm_deadline_ps(const struct sm *sm)
{
    return min_u64(first_timeout_ps(sm), sm->is_sweeping ? TIME_NEVER : sm->periodic_ps);
}

static void take_response(struct sm *sm, const uint8_t *mad)
{
    uint64_t transaction = mad_get(mad, MAD_TRANSACTION);
    for (uint32_t i = 0; i < SM_OUTSTANDING; i++) {
        struct attempt *attempt = &sm->outstanding[i];
        if (!attempt->count || attempt->transaction != transaction)
            continue;
        attempt->count = 0;
        if (!sm->is_sweeping)
            sm->missed_polls = 0;
        else if (mad_get(mad, MAD_STATUS))
            sweep_fail(sm, &attempt->request);
        else
            discovery_learn(sm, &attempt->request, mad);
    }
}

bool sm_receive(struct sm *sm, uint64_t now_ps, struct sm_datagram *datagram)
{
    uint8_t *mad = datagram->mad;
    uint64_t method = mad_get(mad, MAD_METHOD);
    if (sm->state == SM_NOT_ACTIVE)
        return false;
    if (method == MAD_GET_RESPONSE) {
        take_response(sm, mad);
        return false;
    }
    if (method == MAD_TRAP && sm->state != SM_STANDBY) {
        /* A sweep under way starts again, since its directed routes may be broken. */
        sm_sweep(sm, now_ps);
        mad_put(mad, MAD_METHOD, MAD_TRAP_REPRESS);
        return true;
    }
    if (mad_get(mad, MAD_ATTRIBUTE) != SMP_SM_INFO)
        return false;
    if (method == MAD_SET && mad_get(mad, MAD_MODIFIER) == SMP_ORDER_STAND_BY)
        sm_stand_by(sm);
    sm_put_info(sm, mad);
    smp_turn_round(mad, 0);
    return true;
}

bool sm_take_sweep(struct sm *sm, struct sm_sweep *sweep)
{
    bool has_swept = sm->has_swept;
    *sweep = sm->sweep;
    sm->has_swept = false;
    return has_swept;
}

enum sm_state sm_state(const struct sm *sm)
{
    return sm->state;
}

bool sm_is_out_of_memory(const struct sm *sm)
{
    return sm->is_out_of_memory;
}
