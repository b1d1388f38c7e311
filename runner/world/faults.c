#include "runner/world/faults.h"

#include <inttypes.h>

#include "fabric/control.h"
#include "runner/host/manager.h"
#include "runner/world/world.h"

static const struct finding_kind fault_unused = {
    "fault_unused", SEVERITY_WARNING,
    "Run with --trace packets to see which opcodes and PSNs are sent, and by whom."};

const struct finding_kind no_effect = {
    "no_effect", SEVERITY_WARNING,
    "The results would be the same without it. Remove it, or change what keeps it from mattering."};

static bool is_timed(const struct fault_description *fault)
{
    return fault->kind >= FAULT_KILL;
}

static void kill_node(struct faults *faults, uint32_t node)
{
    if (network_is_dead(faults->network, node))
        return;
    manager_stop(faults->cluster, node);
    network_kill(faults->network, node);
    if (topology_is_host(&faults->scenario->topology, node))
        host_kill(&faults->cluster->hosts[node]);
}

static void strike(struct action *action)
{
    struct fault_state *state = CONTAINER_OF(action, struct fault_state, alarm.action);
    struct faults *faults = state->faults;
    const struct fault_description *fault = &faults->scenario->faults[state - faults->states];
    faults->timed_to_come--;
    state->matches++;
    if (fault->kind != FAULT_THROTTLE)
        faults->cluster->last_upset_ps = faults->cluster->kernel->now_ps;
    switch (fault->kind) {
    case FAULT_THROTTLE:
        host_faults_throttle(&faults->network->hosts[fault->node], pace_from_gbps(fault->gbps));
        break;
    case FAULT_KILL:
        kill_node(faults, fault->node);
        break;
    case FAULT_STOP_SM:
        manager_stop(faults->cluster, fault->node);
        break;
    case FAULT_SET_LID:
        manager_move_lid(faults->cluster, fault->node, (uint16_t)fault->lid);
        break;
    default:
        for (uint32_t i = 0; i < fault->cable_count; i++)
            network_set_cable(faults->network, fault->cables[i], fault->kind == FAULT_LINK_UP);
        break;
    }
}

enum {
    NAMES_SENDER = 1,
    NAMES_PSN = 2,
};

static struct fault_state **bucket_of(const struct faults *faults, uint32_t from, uint32_t psn)
{
    uint64_t hash = ((uint64_t)from << 32 | psn) * UINT64_C(0x9e3779b97f4a7c15) >> 32;
    return &faults->buckets[hash * faults->scenario->fault_count >> 32];
}

static void add_filter(struct faults *faults, struct fault_state *state,
                       const struct packet_filter *filter)
{
    struct fault_state **bucket = bucket_of(faults, filter->from, filter->psn);
    state->next_in_bucket = *bucket;
    *bucket = state;
    faults->filter_shapes |=
        1U << ((filter->from == UNSET ? 0 : NAMES_SENDER) | (filter->psn == UNSET ? 0 : NAMES_PSN));
    uint32_t senders = filter->from == UNSET ? faults->scenario->topology.host_count : 1;
    if (!filter->nth)
        state->streams = arena_alloc(&faults->cluster->kernel->arena, senders, sizeof(gsl_rng *));
}

bool faults_init(struct faults *faults, const struct scenario *scenario, struct network *network,
                 struct cluster *cluster)
{
    static const struct action_type timed = {.run = strike};
    struct kernel *kernel = cluster->kernel;
    struct fault_state *states = arena_alloc(&kernel->arena, scenario->fault_count, sizeof *states);
    struct fault_state **buckets =
        arena_alloc(&kernel->arena, scenario->fault_count, sizeof(struct fault_state *));
    *faults = (struct faults){scenario, network, cluster, states, 0, buckets, 0};
    for (uint32_t i = 0; states && buckets && i < scenario->fault_count; i++) {
        const struct fault_description *fault = &scenario->faults[i];
        states[i].faults = faults;
        if (is_timed(fault)) {
            alarm_init(&states[i].alarm, kernel, PHASE_FAULT, &timed);
            faults->timed_to_come++;
        } else {
            add_filter(faults, &states[i], &fault->filter);
        }
    }
    return !kernel->arena.failed;
}

void faults_start(struct faults *faults)
{
    struct kernel *kernel = faults->cluster->kernel;
    for (uint32_t i = 0; i < faults->scenario->fault_count; i++)
        if (is_timed(&faults->scenario->faults[i]))
            alarm_set(&faults->states[i].alarm, kernel,
                      kernel->now_ps + faults->scenario->faults[i].at_ps);
}

static bool allows(uint32_t wanted, uint32_t value)
{
    return wanted == UNSET || wanted == value;
}

/* Labels number the traffic entries first, and then the connections. */
static bool allows_label(const struct scenario *scenario, const struct packet_filter *filter,
                         uint32_t label)
{
    if (!filter->connection_count)
        return allows(filter->traffic, label);
    uint32_t first = scenario->traffic_count + filter->first_connection;
    return label >= first && label - first < filter->connection_count;
}

/* But for its sender and PSN, by which the fault was found. */
static bool matches(const struct scenario *scenario, const struct packet_filter *filter,
                    const struct packet *packet)
{
    return allows_label(scenario, filter, packet->connection) &&
           allows(filter->operation,
                  packet->wire.opcode == WIRE_CNP ? WIRE_CNP : wire_operation(packet->wire.opcode));
}

static bool hits(struct faults *faults, uint32_t index, uint32_t host)
{
    const struct packet_filter *filter = &faults->scenario->faults[index].filter;
    struct fault_state *state = &faults->states[index];
    state->matches++;
    if (filter->nth)
        return state->matches == filter->nth;
    gsl_rng **stream = &state->streams[filter->from == UNSET ? host : 0];
    if (!*stream) {
        uint64_t key = random_key_with_text(faults->scenario->seed, "fault");
        key = random_key_with_number(random_key_with_number(key, index), host);
        *stream = random_stream(&faults->cluster->kernel->arena, key);
    }
    if (!*stream) {
        kernel_run_out_of_memory(faults->cluster->kernel);
        return false;
    }
    return gsl_rng_uniform(*stream) < filter->probability;
}

enum packet_fate faults_decide(struct faults *faults, uint32_t host, const struct packet *packet)
{
    static const enum packet_fate fates[] = {[FAULT_DROP] = FATE_DROPPED,
                                             [FAULT_CORRUPT] = FATE_CORRUPTED,
                                             [FAULT_DUPLICATE] = FATE_DUPLICATED,
                                             [FAULT_DELAY] = FATE_DELAYED};
    const struct scenario *scenario = faults->scenario;
    uint64_t strongest = COUNT_OF(fates); /* the kinds are in order of strength */
    uint64_t delay_ps = 0;
    /* A fault sees all its packets, so that one's count does not depend on another's hits. */
    for (uint32_t shapes = faults->filter_shapes; shapes; shapes &= shapes - 1) {
        uint32_t shape = (uint32_t)__builtin_ctz(shapes);
        uint32_t from = shape & NAMES_SENDER ? host : UNSET;
        uint32_t psn = shape & NAMES_PSN ? packet->wire.psn : UNSET;
        for (const struct fault_state *state = *bucket_of(faults, from, psn); state;
             state = state->next_in_bucket) {
            uint32_t index = (uint32_t)(state - faults->states);
            const struct fault_description *fault = &scenario->faults[index];
            if (fault->filter.from != from || fault->filter.psn != psn ||
                !matches(scenario, &fault->filter, packet) || !hits(faults, index, host))
                continue;
            strongest = min_u64(strongest, fault->kind);
            if (fault->kind == FAULT_DELAY)
                delay_ps = max_u64(delay_ps, fault->delay_ps);
        }
    }
    faults->network->inspector.delay_ps = delay_ps;
    return strongest < COUNT_OF(fates) ? fates[strongest] : FATE_DELIVERED;
}

void faults_warn_of_unused(const struct faults *faults, struct findings *findings)
{
    for (uint32_t i = 0; i < faults->scenario->fault_count; i++) {
        if (is_timed(&faults->scenario->faults[i])) {
            if (!faults->states[i].matches)
                findings_add(findings, &no_effect,
                             "faults.%u had no effect: the run ended at %s, before its time.", i,
                             time_text(faults->cluster->kernel->now_ps).text);
            continue;
        }
        uint64_t nth = faults->scenario->faults[i].filter.nth;
        uint64_t count = faults->states[i].matches;
        if (count == 0)
            findings_add(findings, &fault_unused, "faults.%u matched no packet.", i);
        else if (count < nth)
            findings_add(findings, &fault_unused,
                         "faults.%u waits for match %" PRIu64 ", but there were only %" PRIu64 ".",
                         i, nth, count);
    }
}
