#include "fabric/topology/lids.h"

#include <assert.h>
#include <string.h>

struct lid_plan {
    const struct topology *topology;
    uint8_t lmc;
    uint32_t *owners; /* for each LID below `room` */
    uint32_t room;
    uint16_t *lids; /* for each node */
    uint32_t limit;
};

static uint32_t block_size(const struct lid_plan *plan, uint32_t node)
{
    return topology_is_host(plan->topology, node) ? 1U << plan->lmc : 1;
}

static bool take_block(struct lid_plan *plan, uint32_t node, uint32_t lid)
{
    uint32_t size = block_size(plan, node);
    if (lid == 0 || lid % size || lid + size > plan->room)
        return false;
    for (uint32_t i = 0; i < size; i++)
        if (plan->owners[lid + i] != NO_NODE)
            return false;
    for (uint32_t i = 0; i < size; i++)
        plan->owners[lid + i] = node;
    plan->lids[node] = (uint16_t)lid;
    plan->limit = (uint32_t)max_u64(plan->limit, lid + size);
    return true;
}

/* Like OpenSM, this keeps each valid LID for the first node that claims it. */
static bool place_nodes(struct lid_plan *plan, bool keeps_claims)
{
    const struct topology *topology = plan->topology;
    plan->limit = 0;
    for (uint32_t lid = 0; lid < plan->room; lid++)
        plan->owners[lid] = NO_NODE;
    for (uint32_t node = 0; node < topology_node_count(topology); node++)
        if (!keeps_claims || !take_block(plan, node, topology->nodes[node].claimed_lid))
            plan->lids[node] = 0;
    uint32_t lid = 0;
    for (uint32_t node = 0; node < topology_node_count(topology); node++) {
        /* Switches fill the gaps that the blocks leave. */
        if (node == topology->host_count)
            lid = 0;
        while (!plan->lids[node] && !take_block(plan, node, lid)) {
            lid += block_size(plan, node);
            if (lid >= plan->room)
                return false;
        }
    }
    return true;
}

static bool carry_out(struct lid_plan *plan, struct topology *topology, struct error *error)
{
    if (!place_nodes(plan, true) && !place_nodes(plan, false))
        return error_input(error,
                           "with an LMC of %u, %u hosts of %u LIDs each and %u switches do not fit "
                           "in a subnet's %d unicast LIDs; use a lower LMC or fewer hosts",
                           plan->lmc, topology->host_count, 1U << plan->lmc, topology->switch_count,
                           MAX_NODES);
    uint32_t *owners = arena_alloc(&topology->arena, plan->limit, sizeof *owners);
    if (!owners)
        return error_out_of_memory(error);
    topology->node_by_lid = memcpy(owners, plan->owners, plan->limit * sizeof *owners);
    topology->lid_limit = plan->limit;
    topology->lmc = plan->lmc;
    for (uint32_t node = 0; node < topology_node_count(topology); node++)
        topology->nodes[node].lid = plan->lids[node];
    return true;
}

bool topology_assign_lids(struct topology *topology, uint8_t lmc, struct error *error)
{
    assert(lmc <= MAX_LMC);
    uint32_t count = topology_node_count(topology);
    uint64_t highest_claim = 0;
    for (uint32_t node = 0; node < count; node++)
        highest_claim = max_u64(highest_claim, topology->nodes[node].claimed_lid);
    struct arena scratch = {0};
    struct lid_plan plan = {.topology = topology, .lmc = lmc};
    plan.room = (uint32_t)min_u64(highest_claim + ((count + 2ULL) << lmc), MAX_NODES + 1);
    plan.owners = arena_alloc(&scratch, plan.room, sizeof *plan.owners);
    plan.lids = arena_alloc(&scratch, count, sizeof *plan.lids);
    bool ok =
        plan.owners && plan.lids ? carry_out(&plan, topology, error) : error_out_of_memory(error);
    arena_free(&scratch);
    return ok;
}
