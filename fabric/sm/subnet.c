#include "fabric/sm/subnet.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fabric/topology/builder.h"
#include "model/grow.h"
#include "model/wire/smp.h"

enum {
    GUID_HASH_BITS = 16 /* more slots than a subnet has LIDs */
};

static const struct finding_kind reroute_fallback = {
    "reroute_fallback", SEVERITY_WARNING,
    "The routes after the failure are not those of fabric.routing. Choose an engine that copes "
    "with the damaged fabric, such as updn, or set it to auto."};

static const struct finding_kind engine_changed = {
    "engine_changed", SEVERITY_NOTE,
    "Routes may have moved that the failure did not touch. To keep one engine, name it in "
    "fabric.routing."};

uint32_t subnet_node(struct subnet *subnet, uint64_t guid)
{
    if (!subnet->by_guid)
        subnet->by_guid = arena_alloc(&subnet->arena, 1U << GUID_HASH_BITS, sizeof(uint32_t));
    if (!subnet->by_guid)
        return NO_NODE;
    uint64_t slot = guid * UINT64_C(0x9E3779B97F4A7C15) >> (64 - GUID_HASH_BITS);
    for (; subnet->by_guid[slot]; slot = (slot + 1) % (1U << GUID_HASH_BITS))
        if (subnet->nodes[subnet->by_guid[slot] - 1].guid == guid)
            return subnet->by_guid[slot] - 1;
    if (subnet->node_count == MAX_NODES ||
        !GROW(subnet->nodes, subnet->node_count, subnet->node_capacity))
        return NO_NODE;
    subnet->nodes[subnet->node_count++] = (struct known_node){.guid = guid};
    subnet->by_guid[slot] = subnet->node_count;
    return subnet->node_count - 1;
}

static bool lengthen_table(struct known_node *node, uint32_t old_length, uint32_t length)
{
    uint8_t *table = realloc(node->table, length + 1U);
    if (!table)
        return false;
    memset(table + old_length, NO_ROUTE, length - old_length);
    node->table = table;
    return true;
}

bool subnet_blank_table(struct subnet *subnet, struct known_node *node)
{
    return lengthen_table(node, 0, subnet->table_length);
}

void subnet_forget_table(struct known_node *node)
{
    free(node->table);
    node->table = NULL;
}

bool subnet_cover_lids(struct subnet *subnet, uint32_t lid_limit)
{
    uint32_t length = (uint32_t)divide_up(lid_limit, SMP_ROUTES_PER_BLOCK) * SMP_ROUTES_PER_BLOCK;
    if (length <= subnet->table_length)
        return true;
    for (uint32_t i = 0; i < subnet->node_count; i++)
        if (subnet->nodes[i].table &&
            !lengthen_table(&subnet->nodes[i], subnet->table_length, length))
            return false;
    subnet->table_length = length;
    return true;
}

static bool add_nodes(struct subnet *subnet, bool are_switches, struct topology_builder *builder,
                      uint32_t *count, struct error *error)
{
    for (uint32_t i = 0; i < subnet->node_count; i++) {
        struct known_node *node = &subnet->nodes[i];
        if (!node->seen.is_found || node->is_switch != are_switches)
            continue;
        /* A description that was cut short may be another node's too. */
        bool has_name = node->name && *node->name && strlen(node->name) < SMP_DATA_BYTES;
        char guid[sizeof "0x0123456789abcdef"];
        snprintf(guid, sizeof guid, "0x%016" PRIx64, node->guid);
        struct node_description description = {.name = has_name ? node->name : guid,
                                               .is_switch = are_switches,
                                               .port_count = node->port_count,
                                               .guid = node->guid,
                                               .lid = node->lid};
        node->seen.place = (*count)++;
        if (!topology_builder_add_node(builder, &description, error))
            return false;
    }
    return true;
}

static bool add_cables(const struct subnet *subnet, uint32_t index,
                       struct topology_builder *builder, struct error *error)
{
    const struct known_node *node = &subnet->nodes[index];
    for (uint32_t port = 1; node->seen.is_found && port <= node->port_count; port++) {
        struct cable_end peer = node->ports[port].peer;
        if (peer.node == NO_NODE || peer.node < index || (peer.node == index && peer.port < port))
            continue;
        struct cable cable = {
            {{node->seen.place, (uint8_t)port}, {subnet->nodes[peer.node].seen.place, peer.port}},
            {.speed = node->ports[port].speed}};
        if (!topology_builder_add_cable(builder, &cable, error))
            return false;
    }
    return true;
}

static bool build_topology(struct subnet *subnet, uint8_t lmc, struct topology *topology,
                           struct error *error)
{
    struct topology_builder *builder = topology_builder_create(error);
    uint32_t count = 0;
    bool ok = builder && add_nodes(subnet, false, builder, &count, error) &&
              add_nodes(subnet, true, builder, &count, error);
    for (uint32_t i = 0; ok && i < subnet->node_count; i++)
        ok = add_cables(subnet, i, builder, error);
    if (ok)
        topology_builder_set_lmc(builder, lmc);
    ok = ok && topology_builder_finish(builder, topology, error);
    topology_builder_free(builder);
    return ok;
}

static bool has_routes(const struct subnet *subnet, const struct known_node *node)
{
    for (uint32_t lid = 0; node->table && lid < subnet->table_length; lid++)
        if (node->table[lid] != NO_ROUTE)
            return true;
    return false;
}

/* What the engine has to say of a fabric was said when the scenario was first routed. */
static bool run_engine(struct subnet *subnet, const struct topology *topology,
                       enum routing_engine engine, struct error *error)
{
    const uint8_t **tables = calloc(topology->switch_count + 1U, sizeof *tables);
    if (!tables)
        return error_out_of_memory(error);
    bool is_blank = true;
    for (uint32_t i = 0; i < subnet->node_count; i++) {
        const struct known_node *node = &subnet->nodes[i];
        if (node->seen.is_found && has_routes(subnet, node)) {
            tables[node->seen.place - topology->host_count] = node->table;
            is_blank = false;
        }
    }
    struct findings remarks = {0};
    routing_free(&subnet->plan);
    bool ok = is_blank ? routing_compute(&subnet->plan, topology, engine, &remarks, error)
                       : routing_recompute(&subnet->plan, topology, engine, tables,
                                           subnet->table_length, &remarks, error);
    findings_free(&remarks);
    free(tables);
    return ok;
}

static bool plan_routes(struct subnet *subnet, const struct topology *topology,
                        enum routing_engine engine, struct findings *findings, struct error *error)
{
    if (run_engine(subnet, topology, engine, error)) {
        if (engine == ROUTING_AUTO && subnet->last_engine != ROUTING_AUTO &&
            subnet->last_engine != subnet->plan.engine)
            findings_add(findings, &engine_changed,
                         "For the changed fabric, auto chose %s in place of %s.",
                         routing_engine_names[subnet->plan.engine],
                         routing_engine_names[subnet->last_engine]);
        subnet->last_engine = subnet->plan.engine;
        return true;
    }
    struct error refusal = *error;
    if (refusal.kind != ERROR_INPUT || !run_engine(subnet, topology, ROUTING_AUTO, error))
        return false;
    findings_add(findings, &reroute_fallback, "The subnet manager routed by %s, because %s.",
                 routing_engine_names[subnet->plan.engine], refusal.message);
    return true;
}

bool subnet_route(struct subnet *subnet, enum routing_engine engine, uint8_t lmc,
                  struct findings *findings, struct error *error)
{
    struct topology topology = {0};
    bool ok = build_topology(subnet, lmc, &topology, error) &&
              (subnet_cover_lids(subnet, topology.lid_limit) || error_out_of_memory(error)) &&
              plan_routes(subnet, &topology, engine, findings, error);
    for (uint32_t i = 0; ok && i < subnet->node_count; i++)
        if (subnet->nodes[i].seen.is_found)
            subnet->nodes[i].lid = topology.nodes[subnet->nodes[i].seen.place].lid;
    subnet->planned_hosts = topology.host_count;
    topology_free(&topology);
    return ok;
}

void subnet_planned_block(const struct subnet *subnet, const struct known_node *node,
                          uint32_t block, uint8_t *ports)
{
    const uint8_t *table = routing_table(&subnet->plan, node->seen.place - subnet->planned_hosts);
    uint32_t first = block * SMP_ROUTES_PER_BLOCK;
    memset(ports, NO_ROUTE, SMP_ROUTES_PER_BLOCK);
    if (first < subnet->plan.lid_limit)
        memcpy(ports, table + first, min_u64(SMP_ROUTES_PER_BLOCK, subnet->plan.lid_limit - first));
}

void subnet_free(struct subnet *subnet)
{
    for (uint32_t i = 0; i < subnet->node_count; i++)
        free(subnet->nodes[i].table);
    free(subnet->nodes);
    routing_free(&subnet->plan);
    arena_free(&subnet->arena);
}
