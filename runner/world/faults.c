#include "runner/world/faults.h"

#include <inttypes.h>

static const struct finding_kind fault_unused = {
    "fault_unused", SEVERITY_WARNING,
    "Run with --trace packets to see which opcodes and PSNs are sent, and by whom."};

bool faults_init(struct faults *faults, const struct scenario *scenario, struct kernel *kernel)
{
    struct fault_state *states = arena_alloc(&kernel->arena, scenario->fault_count, sizeof *states);
    *faults = (struct faults){scenario, kernel, states};
    for (uint32_t i = 0; states && i < scenario->fault_count; i++)
        if (!scenario->faults[i].filter.nth)
            states[i].streams =
                arena_alloc(&kernel->arena, scenario->topology.host_count, sizeof(gsl_rng *));
    return !kernel->arena.failed;
}

static bool allows(uint32_t wanted, uint32_t value)
{
    return wanted == UNSET || wanted == value;
}

static bool matches(const struct packet_filter *filter, uint32_t host, const struct packet *packet)
{
    return allows(filter->from, host) && allows(filter->traffic, packet->connection) &&
           allows(filter->operation, packet->wire.opcode % WIRE_OPERATION_COUNT) &&
           allows(filter->psn, packet->wire.psn);
}

static bool hits(struct faults *faults, uint32_t index, uint32_t host)
{
    const struct packet_filter *filter = &faults->scenario->faults[index].filter;
    struct fault_state *state = &faults->states[index];
    state->matches++;
    if (filter->nth)
        return state->matches == filter->nth;
    if (!state->streams[host]) {
        uint64_t key = random_key_with_text(faults->scenario->seed, "fault");
        key = random_key_with_number(random_key_with_number(key, index), host);
        state->streams[host] = random_stream(&faults->kernel->arena, key);
    }
    if (!state->streams[host]) {
        kernel_run_out_of_memory(faults->kernel);
        return false;
    }
    return gsl_rng_uniform(state->streams[host]) < filter->probability;
}

enum packet_fate faults_decide(struct faults *faults, uint32_t host, const struct packet *packet)
{
    /* Every fault sees every packet, so that one's count does not depend on another's hits. */
    enum packet_fate fate = FATE_DELIVERED;
    for (uint32_t i = 0; i < faults->scenario->fault_count; i++)
        if (matches(&faults->scenario->faults[i].filter, host, packet) && hits(faults, i, host))
            fate = FATE_DROPPED;
    return fate;
}

void faults_warn_of_unused(const struct faults *faults, struct findings *findings)
{
    for (uint32_t i = 0; i < faults->scenario->fault_count; i++) {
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
