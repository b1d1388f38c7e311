/* The stages of a sweep, in order (S4). Each writes only what differs from what was found. */
#include <string.h>

#include "fabric/sm/attributes.h"
#include "fabric/sm/machine.h"

static const struct finding_kind reroute_failed = {
    "reroute_failed", SEVERITY_WARNING,
    "The fabric keeps the routes that it had. Run check with the same cables removed."};

static void set(struct sm *sm, uint32_t node, enum smp_attribute attribute, uint32_t modifier)
{
    sm_queue(sm, (struct request){node, modifier, (uint8_t)attribute, .method = MAD_SET});
}

static bool is_in_charge(uint8_t manager_state)
{
    return manager_state == SM_MASTER || manager_state == SM_DISCOVERING;
}

/* A master does not make way for a standby, which is not asking for the subnet (S7). */
static bool must_yield_to(const struct sm *sm, const struct known_node *node)
{
    uint8_t state = node->seen.manager_state;
    if (state == SM_NOT_ACTIVE || (sm->state == SM_MASTER && !is_in_charge(state)))
        return false;
    return node->seen.manager_priority != sm->settings.priority
               ? node->seen.manager_priority > sm->settings.priority
               : node->guid < sm->settings.guid;
}

static bool hold_election(struct sm *sm)
{
    struct subnet *subnet = &sm->subnet;
    bool has_rival = sm->state != SM_MASTER;
    for (uint32_t i = 0; i < subnet->node_count; i++) {
        if (must_yield_to(sm, &subnet->nodes[i])) {
            sm_stand_by(sm);
            return false;
        }
        has_rival |= is_in_charge(subnet->nodes[i].seen.manager_state);
    }
    sm->state = SM_MASTER;
    /* Another master may have written any table that this one did not have in its care. */
    for (uint32_t i = 0; i < subnet->node_count; i++)
        if (has_rival || !subnet->nodes[i].seen.is_found)
            subnet_forget_table(&subnet->nodes[i]);
    /* With its own link down there is nothing to manage. */
    return sm->own_node != NO_NODE && subnet->nodes[sm->own_node].ports[1].peer.node != NO_NODE;
}

static void dismiss_rival(struct sm *sm, uint32_t index)
{
    if (is_in_charge(sm->subnet.nodes[index].seen.manager_state))
        set(sm, index, SMP_SM_INFO, SMP_ORDER_STAND_BY);
}

static void read_table(struct sm *sm, uint32_t index)
{
    struct known_node *node = &sm->subnet.nodes[index];
    uint32_t top = node->seen.table_top;
    if (!node->is_switch || node->table ||
        !sm_check_memory(sm, subnet_cover_lids(&sm->subnet, top + 1) &&
                                 subnet_blank_table(&sm->subnet, node)))
        return;
    for (uint32_t block = 0; top && block <= top / SMP_ROUTES_PER_BLOCK; block++)
        sm_queue(sm, (struct request){index, block, SMP_FORWARDING_TABLE, .method = MAD_GET});
}

static bool plan(struct sm *sm)
{
    const struct sm_settings *settings = &sm->settings;
    struct error error = {0};
    if (subnet_route(&sm->subnet, settings->engine, settings->lmc, settings->findings, &error))
        return true;
    if (sm_check_memory(sm, error.kind == ERROR_INPUT))
        findings_add(settings->findings, &reroute_failed,
                     "The subnet manager could not route what it found: %s.", error.message);
    return false;
}

static uint8_t lmc_of(const struct sm *sm, const struct known_node *node)
{
    return node->is_switch ? 0 : sm->settings.lmc;
}

static uint16_t own_lid(const struct sm *sm)
{
    return sm->subnet.nodes[sm->own_node].lid;
}

static void give_address(struct sm *sm, uint32_t index)
{
    const struct known_node *node = &sm->subnet.nodes[index];
    if (node->seen.lid != node->lid || node->seen.lmc != lmc_of(sm, node) ||
        node->seen.master_lid != own_lid(sm))
        set(sm, index, SMP_PORT_INFO, !node->is_switch);
    if (node->is_switch && node->seen.table_top < sm->subnet.plan.lid_limit - 1)
        set(sm, index, SMP_SWITCH_INFO, 0);
}

static void write_table(struct sm *sm, uint32_t index)
{
    const struct known_node *node = &sm->subnet.nodes[index];
    for (uint32_t lid = 0; node->table && lid < sm->subnet.table_length;
         lid += SMP_ROUTES_PER_BLOCK) {
        uint8_t ports[SMP_ROUTES_PER_BLOCK];
        subnet_planned_block(&sm->subnet, node, lid / SMP_ROUTES_PER_BLOCK, ports);
        if (memcmp(ports, node->table + lid, sizeof ports) != 0)
            set(sm, index, SMP_FORWARDING_TABLE, lid / SMP_ROUTES_PER_BLOCK);
    }
}

static bool is_linked_in(const struct known_node *node, uint32_t port, enum port_state state)
{
    return node->ports[port].state == state && node->ports[port].peer.node != NO_NODE;
}

static void write_weights(struct sm *sm, uint32_t index, uint32_t port, uint32_t first_block,
                          const struct vl_table *table)
{
    set(sm, index, SMP_VL_ARBITRATION, first_block << SMP_BLOCK_SHIFT | port);
    if (table->count > SMP_WEIGHTS_PER_BLOCK)
        set(sm, index, SMP_VL_ARBITRATION, (first_block + 1) << SMP_BLOCK_SHIFT | port);
}

static void write_qos(struct sm *sm, uint32_t index)
{
    const struct known_node *node = &sm->subnet.nodes[index];
    const struct qos *qos = sm->settings.qos;
    for (uint32_t port = 1; qos && port <= node->port_count; port++) {
        if (!is_linked_in(node, port, PORT_INIT))
            continue;
        set(sm, index, SMP_SL_TO_VL_TABLE, node->is_switch ? SMP_ALL_ENTRY_PORTS | port : 0);
        if (qos->has_tables) {
            write_weights(sm, index, port, SMP_FIRST_LOW_BLOCK, &qos->low);
            write_weights(sm, index, port, SMP_FIRST_HIGH_BLOCK, &qos->high);
        }
    }
}

static void raise_ports(struct sm *sm, uint32_t index, enum port_state from)
{
    const struct known_node *node = &sm->subnet.nodes[index];
    for (uint32_t port = 1; port <= node->port_count; port++)
        if (is_linked_in(node, port, from))
            sm_queue(sm, (struct request){index, port, SMP_PORT_INFO, MAD_SET,
                                          .state = (uint8_t)(from + 1)});
}

static void arm(struct sm *sm, uint32_t index)
{
    raise_ports(sm, index, PORT_INIT);
}

static void activate_switch(struct sm *sm, uint32_t index)
{
    if (sm->subnet.nodes[index].is_switch)
        raise_ports(sm, index, PORT_ARMED);
}

/* Last, so that a host which sees its port go Active can use it. */
static void activate_host(struct sm *sm, uint32_t index)
{
    raise_ports(sm, index, PORT_ARMED);
}

/* After discovery. `decide` can end the sweep, and `visit` is for each node that was found. */
static const struct stage {
    bool (*decide)(struct sm *sm);
    void (*visit)(struct sm *sm, uint32_t index);
} stages[] = {
    {hold_election, dismiss_rival},
    {NULL, read_table},
    {plan, give_address},
    {NULL, write_table},
    {NULL, write_qos},
    {NULL, arm},
    {NULL, activate_switch},
    {NULL, activate_host},
};

bool sweep_next_stage(struct sm *sm)
{
    if (sm->stage == COUNT_OF(stages))
        return false;
    const struct stage *stage = &stages[sm->stage++];
    if (stage->decide && !stage->decide(sm))
        return false;
    for (uint32_t i = 0; i < sm->subnet.node_count && !sm->is_out_of_memory; i++)
        if (sm->subnet.nodes[i].seen.is_found)
            stage->visit(sm, i);
    return true;
}

static void put_port_info(const struct sm *sm, const struct request *request, uint8_t *mad)
{
    const struct known_node *node = &sm->subnet.nodes[request->node];
    if (!node->is_switch || !request->modifier) {
        mad_put(mad, PORT_INFO_GID_PREFIX, SMP_DEFAULT_GID_PREFIX);
        mad_put(mad, PORT_INFO_LID, node->lid);
        mad_put(mad, PORT_INFO_LMC, lmc_of(sm, node));
        mad_put(mad, PORT_INFO_MASTER_LID, own_lid(sm));
    }
    mad_put(mad, PORT_INFO_STATE, request->state);
    mad_put(mad, PORT_INFO_HIGH_LIMIT,
            sm->settings.qos ? sm->settings.qos->high_limit : qos_usual().high_limit);
}

void sweep_put_value(const struct sm *sm, const struct request *request, uint8_t mad[MAD_BYTES])
{
    switch (request->attribute) {
    case SMP_PORT_INFO:
        put_port_info(sm, request, mad);
        break;
    case SMP_SWITCH_INFO:
        mad_put(mad, SWITCH_INFO_TABLE_TOP, sm->subnet.plan.lid_limit - 1);
        break;
    case SMP_FORWARDING_TABLE:
        subnet_planned_block(&sm->subnet, &sm->subnet.nodes[request->node], request->modifier,
                             mad + SMP_DATA);
        break;
    case SMP_SL_TO_VL_TABLE:
        attribute_put_sl_map(mad, sm->settings.qos);
        break;
    case SMP_VL_ARBITRATION:
        attribute_put_weights(mad, sm->settings.qos, request->modifier >> SMP_BLOCK_SHIFT);
        break;
    default:
        sm_put_info(sm, mad);
        break;
    }
}

void sweep_fail(struct sm *sm, const struct request *request)
{
    /* A manager that does not answer is simply no rival. */
    if (request->attribute == SMP_SM_INFO)
        return;
    if (!sm->failed_requests++)
        sm->first_failed = *request;
    if (request->node == NO_NODE || request->beyond)
        return;
    sm->subnet.nodes[request->node].seen.is_silent = true;
    subnet_forget_table(&sm->subnet.nodes[request->node]);
}
