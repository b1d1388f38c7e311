#include "fabric/sm/agent.h"

#include "fabric/sm/attributes.h"

bool agents_init(struct agents *agents, struct network *network, uint16_t master_lid,
                 const struct qos *qos)
{
    const struct topology *topology = network->topology;
    uint32_t count = topology_node_count(topology);
    *agents = (struct agents){
        .network = network,
        .first_qos = master_lid ? qos : NULL,
        .of_node = arena_alloc(&network->kernel->arena, count, sizeof *agents->of_node),
    };
    for (uint32_t node = 0; agents->of_node && master_lid && node < count; node++)
        agents->of_node[node] = (struct agent){
            .master_lid = master_lid,
            .table_top = (uint16_t)(topology->lid_limit - 1),
            .lmc = topology_is_host(topology, node) ? topology->lmc : 0,
        };
    return agents->of_node != NULL;
}

static const struct agent_step drop = {AGENT_DROPS, 0};
static const struct agent_step tell_manager = {AGENT_TELLS_MANAGER, 0};

static struct agent_step leave_by(const struct agents *agents, uint32_t node, uint8_t port)
{
    bool exists = port && port <= agents->network->topology->nodes[node].port_count;
    return exists ? (struct agent_step){AGENT_SENDS, port} : drop;
}

/* Only switches forward (S3). */
static bool may_pass_on(const struct agents *agents, struct cable_end at)
{
    return !at.port || !topology_is_host(agents->network->topology, at.node);
}

static struct agent_step go_back(const struct agents *agents, struct cable_end at, uint8_t *mad)
{
    uint64_t pointer = mad_get(mad, DIRECTED_HOP_POINTER);
    if (!pointer || pointer > SMP_MAX_HOPS + 1)
        return drop;
    mad_put(mad, DIRECTED_HOP_POINTER, --pointer);
    if (!pointer)
        return tell_manager;
    return may_pass_on(agents, at) ? leave_by(agents, at.node, mad[SMP_RETURN_PATH + pointer])
                                   : drop;
}

static struct agent_step send_by_lid(const struct agents *agents, uint32_t node)
{
    return (struct agent_step){AGENT_SENDS, topology_is_host(agents->network->topology, node)};
}

static struct agent_step take(struct agents *agents, struct cable_end at, uint8_t *mad)
{
    uint64_t method = mad_get(mad, MAD_METHOD);
    if ((method != MAD_GET && method != MAD_SET) || mad_get(mad, MAD_ATTRIBUTE) == SMP_SM_INFO)
        return tell_manager;
    smp_turn_round(mad, attribute_access(agents, at, mad));
    return smp_is_directed(mad) ? go_back(agents, (struct cable_end){at.node, 0}, mad)
                                : send_by_lid(agents, at.node);
}

static struct agent_step go_out(struct agents *agents, struct cable_end at, uint8_t *mad)
{
    uint64_t pointer = mad_get(mad, DIRECTED_HOP_POINTER);
    uint64_t count = mad_get(mad, DIRECTED_HOP_COUNT);
    if (count > SMP_MAX_HOPS || pointer > count)
        return drop;
    mad[SMP_RETURN_PATH + pointer] = at.port;
    mad_put(mad, DIRECTED_HOP_POINTER, pointer + 1);
    if (pointer == count)
        return take(agents, at, mad);
    return may_pass_on(agents, at) ? leave_by(agents, at.node, mad[SMP_INITIAL_PATH + pointer + 1])
                                   : drop;
}

struct agent_step agent_handle(struct agents *agents, struct cable_end at,
                               struct sm_datagram *datagram)
{
    uint8_t *mad = datagram->mad;
    if (smp_is_directed(mad))
        return mad_get(mad, DIRECTED_IS_RETURNING) ? go_back(agents, at, mad)
                                                   : go_out(agents, at, mad);
    if (mad_get(mad, MAD_CLASS) != MAD_CLASS_LID_ROUTED)
        return drop;
    return at.port ? take(agents, at, mad) : send_by_lid(agents, at.node);
}

bool agent_make_trap(struct agents *agents, uint32_t node, struct sm_datagram *datagram)
{
    uint8_t *mad = datagram->mad;
    uint16_t lid = network_lid(agents->network, node);
    datagram->peer_lid = agents->of_node[node].master_lid;
    mad_init(mad, (struct mad_header){MAD_CLASS_LID_ROUTED, MAD_TRAP, SMP_NOTICE,
                                      .transaction = ++agents->trap_count});
    mad_put(mad, NOTICE_IS_GENERIC, true);
    mad_put(mad, NOTICE_TYPE, SMP_NOTICE_IS_URGENT);
    mad_put(mad, NOTICE_PRODUCER, SMP_NODE_IS_SWITCH);
    mad_put(mad, NOTICE_TRAP, SMP_TRAP_LINK_STATE);
    mad_put(mad, NOTICE_ISSUER_LID, lid);
    mad_put(mad, NOTICE_SWITCH_LID, lid);
    return datagram->peer_lid != 0;
}
