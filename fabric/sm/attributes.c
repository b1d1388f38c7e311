#include "fabric/sm/attributes.h"

#include <string.h>

struct access {
    struct network *network;
    const struct agents *agents;
    struct agent *agent;
    const struct node *node;
    struct cable_end port; /* the one that the modifier names, where it names one */
    uint8_t entry_port;
    bool is_host;
    uint32_t modifier;
    uint8_t *mad;
};

static bool check_memory(const struct access *access, bool has_memory)
{
    if (!has_memory)
        kernel_run_out_of_memory(access->network->kernel);
    return has_memory;
}

static void get_description(const struct access *access)
{
    const char *name = access->node->name;
    memcpy(access->mad + SMP_DATA, name, min_u64(strlen(name), SMP_DATA_BYTES));
}

static void get_node_info(const struct access *access)
{
    uint8_t *mad = access->mad;
    mad_put(mad, NODE_INFO_BASE_VERSION, 1);
    mad_put(mad, NODE_INFO_CLASS_VERSION, 1);
    mad_put(mad, NODE_INFO_TYPE, access->is_host ? SMP_NODE_IS_ADAPTER : SMP_NODE_IS_SWITCH);
    mad_put(mad, NODE_INFO_PORT_COUNT, access->node->port_count);
    mad_put(mad, NODE_INFO_SYSTEM_GUID, access->node->guid);
    mad_put(mad, NODE_INFO_NODE_GUID, access->node->guid);
    mad_put(mad, NODE_INFO_PORT_GUID, access->node->guid);
    mad_put(mad, NODE_INFO_ENTRY_PORT, access->entry_port);
}

static void get_switch_info(const struct access *access)
{
    mad_put(access->mad, SWITCH_INFO_TABLE_CAPACITY, WIRE_MAX_UNICAST_LID + 1);
    mad_put(access->mad, SWITCH_INFO_TABLE_TOP, access->agent->table_top);
    mad_put(access->mad, SWITCH_INFO_SETS_ALL_ENTRY_PORTS, true);
}

static bool set_switch_info(const struct access *access)
{
    uint64_t top = mad_get(access->mad, SWITCH_INFO_TABLE_TOP);
    if (top <= WIRE_MAX_UNICAST_LID)
        access->agent->table_top = (uint16_t)top;
    return top <= WIRE_MAX_UNICAST_LID;
}

static void get_routes(const struct access *access)
{
    for (uint32_t i = 0; i < SMP_ROUTES_PER_BLOCK; i++)
        access->mad[SMP_DATA + i] =
            network_route(access->network, access->port.node,
                          (uint16_t)(access->modifier * SMP_ROUTES_PER_BLOCK + i));
}

static bool set_routes(const struct access *access)
{
    return access->modifier <= WIRE_MAX_UNICAST_LID / SMP_ROUTES_PER_BLOCK &&
           check_memory(access,
                        network_set_routes(access->network, access->port.node,
                                           (uint16_t)(access->modifier * SMP_ROUTES_PER_BLOCK),
                                           access->mad + SMP_DATA, SMP_ROUTES_PER_BLOCK));
}

static bool is_cabled(const struct access *access)
{
    return access->port.port && access->node->ports[access->port.port].peer.node != NO_NODE;
}

static struct qos qos_of(const struct access *access)
{
    const struct qos *qos = access->agent->qos ? access->agent->qos[access->port.port] : NULL;
    qos = qos ? qos : access->agents->first_qos;
    return qos ? *qos : qos_usual();
}

static bool set_qos(const struct access *access, const struct qos *qos)
{
    struct arena *arena = &access->network->kernel->arena;
    struct agent *agent = access->agent;
    if (!is_cabled(access))
        return false;
    if (!agent->qos)
        agent->qos = arena_alloc(arena, access->node->port_count + 1U, sizeof(struct qos *));
    if (!check_memory(access, agent->qos != NULL))
        return false;
    struct qos **kept = &agent->qos[access->port.port];
    if (!*kept)
        *kept = arena_alloc(arena, 1, sizeof **kept);
    if (*kept)
        **kept = *qos;
    return check_memory(access, *kept && network_set_qos(access->network, access->port, qos));
}

void attribute_put_sl_map(uint8_t mad[MAD_BYTES], const struct qos *qos)
{
    for (uint32_t sl = 0; sl < WIRE_SL_COUNT; sl++)
        mad_put(mad, SMP_VL_OF_SL(sl), qos->vl_of_sl[sl]);
}

static void get_sl_map(const struct access *access)
{
    struct qos qos = qos_of(access);
    attribute_put_sl_map(access->mad, &qos);
}

static bool set_sl_map(const struct access *access)
{
    struct qos qos = qos_of(access);
    for (uint32_t sl = 0; sl < WIRE_SL_COUNT; sl++)
        qos.vl_of_sl[sl] = (uint8_t)mad_get(access->mad, SMP_VL_OF_SL(sl));
    return set_qos(access, &qos);
}

static uint32_t first_weight_of(uint32_t block)
{
    return (block - SMP_FIRST_LOW_BLOCK) % 2 * SMP_WEIGHTS_PER_BLOCK;
}

void attribute_put_weights(uint8_t mad[MAD_BYTES], const struct qos *qos, uint32_t block)
{
    const struct vl_table *table = block < SMP_FIRST_HIGH_BLOCK ? &qos->low : &qos->high;
    uint32_t first = first_weight_of(block);
    for (uint32_t i = 0; i < SMP_WEIGHTS_PER_BLOCK && first + i < table->count; i++) {
        mad[SMP_DATA + 2 * i] = table->entries[first + i].vl;
        mad[SMP_DATA + 2 * i + 1] = table->entries[first + i].weight;
    }
}

static void get_weights(const struct access *access)
{
    struct qos qos = qos_of(access);
    attribute_put_weights(access->mad, &qos, access->modifier >> SMP_BLOCK_SHIFT);
}

static bool set_weights(const struct access *access)
{
    uint32_t block = access->modifier >> SMP_BLOCK_SHIFT;
    if (block < SMP_FIRST_LOW_BLOCK || block > SMP_LAST_HIGH_BLOCK)
        return false;
    struct qos qos = qos_of(access);
    struct vl_table *table = block < SMP_FIRST_HIGH_BLOCK ? &qos.low : &qos.high;
    const uint8_t *entry = access->mad + SMP_DATA;
    for (uint32_t i = 0; i < SMP_WEIGHTS_PER_BLOCK; i++, entry += 2)
        table->entries[first_weight_of(block) + i] =
            (struct vl_weight){entry[0] & VL_MANAGEMENT, entry[1]};
    table->count = QOS_TABLE_ENTRIES;
    while (table->count && !table->entries[table->count - 1].weight)
        table->count--;
    qos.has_tables = true;
    return set_qos(access, &qos);
}

/* A switch has its address on port 0. */
static bool has_address(const struct access *access)
{
    return access->is_host || !access->port.port;
}

static void get_port_info(const struct access *access)
{
    uint8_t *mad = access->mad;
    const struct network *network = access->network;
    if (has_address(access)) {
        mad_put(mad, PORT_INFO_GID_PREFIX, SMP_DEFAULT_GID_PREFIX);
        mad_put(mad, PORT_INFO_LID, network_lid(network, access->port.node));
        mad_put(mad, PORT_INFO_LMC, access->agent->lmc);
        mad_put(mad, PORT_INFO_MASTER_LID, access->agent->master_lid);
        mad_put(mad, PORT_INFO_IS_MANAGER, access->agent->has_manager);
        mad_put(mad, PORT_INFO_HAS_EXTENDED_SPEEDS, true);
    }
    enum port_state state =
        access->port.port ? network_port_state(network, access->port) : PORT_ACTIVE;
    mad_put(mad, PORT_INFO_ENTRY_PORT, access->entry_port);
    mad_put(mad, PORT_INFO_STATE, state);
    mad_put(mad, PORT_INFO_PHYSICAL_STATE,
            state == PORT_DOWN ? SMP_PHYSICAL_POLLING : SMP_PHYSICAL_LINK_UP);
    if (!is_cabled(access))
        return;
    uint32_t cable = access->node->ports[access->port.port].cable;
    smp_put_speed(mad, network->topology->cables[cable].settings.speed);
    mad_put(mad, PORT_INFO_NEIGHBOUR_MTU, SMP_MTU_4096);
    mad_put(mad, PORT_INFO_MTU_CAPACITY, SMP_MTU_4096);
    mad_put(mad, PORT_INFO_VL_CAPACITY, SMP_FIFTEEN_VLS);
    mad_put(mad, PORT_INFO_VLS_IN_OPERATION, SMP_FIFTEEN_VLS);
    mad_put(mad, PORT_INFO_HIGH_LIMIT, qos_of(access).high_limit);
    mad_put(mad, PORT_INFO_HIGH_CAPACITY, QOS_TABLE_ENTRIES);
    mad_put(mad, PORT_INFO_LOW_CAPACITY, QOS_TABLE_ENTRIES);
}

static bool set_address(const struct access *access)
{
    uint16_t lid = (uint16_t)mad_get(access->mad, PORT_INFO_LID);
    uint8_t lmc = (uint8_t)mad_get(access->mad, PORT_INFO_LMC);
    if (!lid || lid > WIRE_MAX_UNICAST_LID || lid % (1U << lmc))
        return false;
    access->agent->master_lid = (uint16_t)mad_get(access->mad, PORT_INFO_MASTER_LID);
    access->agent->lmc = lmc;
    return check_memory(access, network_set_lid(access->network, access->port.node, lid, lmc));
}

/* A port rises one state at a time (S5). Asking again for the state that it has is harmless. */
static bool set_state(const struct access *access, enum port_state wanted)
{
    enum port_state state = network_port_state(access->network, access->port);
    if (state == PORT_DOWN || wanted > PORT_ACTIVE || (wanted != state && wanted != state + 1))
        return false;
    network_set_port_state(access->network, access->port, wanted);
    return true;
}

static bool set_port_info(const struct access *access)
{
    if (has_address(access) && !set_address(access))
        return false;
    if (!access->port.port)
        return true;
    struct qos qos = qos_of(access);
    uint8_t old_limit = qos.high_limit;
    qos.high_limit = (uint8_t)mad_get(access->mad, PORT_INFO_HIGH_LIMIT);
    if (qos.high_limit != old_limit && !set_qos(access, &qos))
        return false;
    uint64_t wanted = mad_get(access->mad, PORT_INFO_STATE);
    return !wanted || set_state(access, (enum port_state)wanted);
}

static const struct attribute {
    void (*get)(const struct access *access);
    bool (*set)(const struct access *access);
    bool is_for_switches, is_for_a_port;
} attributes[] = {
    [SMP_NODE_DESCRIPTION] = {.get = get_description},
    [SMP_NODE_INFO] = {.get = get_node_info},
    [SMP_SWITCH_INFO] = {get_switch_info, set_switch_info, .is_for_switches = true},
    [SMP_PORT_INFO] = {get_port_info, set_port_info, .is_for_a_port = true},
    [SMP_SL_TO_VL_TABLE] = {get_sl_map, set_sl_map, .is_for_a_port = true},
    [SMP_VL_ARBITRATION] = {get_weights, set_weights, .is_for_a_port = true},
    [SMP_FORWARDING_TABLE] = {get_routes, set_routes, .is_for_switches = true},
};

uint16_t attribute_access(struct agents *agents, struct cable_end at, uint8_t mad[MAD_BYTES])
{
    const struct topology *topology = agents->network->topology;
    bool is_host = topology_is_host(topology, at.node);
    uint32_t modifier = (uint32_t)mad_get(mad, MAD_MODIFIER);
    struct access access = {
        .network = agents->network,
        .agents = agents,
        .agent = &agents->of_node[at.node],
        .node = &topology->nodes[at.node],
        .port = {at.node, is_host ? 1 : (uint8_t)modifier},
        .entry_port = is_host ? 1 : at.port,
        .is_host = is_host,
        .modifier = modifier,
        .mad = mad,
    };
    uint64_t id = mad_get(mad, MAD_ATTRIBUTE);
    const struct attribute *attribute = &attributes[id < COUNT_OF(attributes) ? id : 0];
    bool is_set = mad_get(mad, MAD_METHOD) == MAD_SET;
    if (!attribute->get || (is_set && !attribute->set) || (is_host && attribute->is_for_switches))
        return MAD_STATUS_UNSUPPORTED;
    if (attribute->is_for_a_port && access.port.port > access.node->port_count)
        return MAD_STATUS_BAD_VALUE;
    bool is_accepted = !is_set || attribute->set(&access);
    memset(mad + SMP_DATA, 0, SMP_DATA_BYTES);
    attribute->get(&access);
    return is_accepted ? 0 : MAD_STATUS_BAD_VALUE;
}
