#include "fabric/topology/builder.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "fabric/topology/lids.h"

/* Locally administered EUI-64s, which no vendor's device has. */
#define FIRST_HOST_GUID UINT64_C(0x0200000001000000)
#define FIRST_SWITCH_GUID UINT64_C(0x0200000002000000)

struct draft_node {
    struct node_description description;
    uint64_t cabled_ports[4]; /* one bit for each */
    uint8_t highest_cabled_port;
    uint8_t ports_filled; /* ports 1 to this one are all cabled */
    uint32_t final_index;
};

struct topology_builder {
    struct arena names;
    struct draft_node *nodes;
    uint32_t node_count, node_capacity, host_count;
    struct cable *cables;
    uint32_t cable_count, cable_capacity;
    uint8_t lmc;
};

struct topology_builder *topology_builder_create(struct error *error)
{
    struct topology_builder *builder = calloc(1, sizeof *builder);
    if (!builder)
        error_out_of_memory(error);
    return builder;
}

void topology_builder_free(struct topology_builder *builder)
{
    if (!builder)
        return;
    arena_free(&builder->names);
    free(builder->nodes);
    free(builder->cables);
    free(builder);
}

void topology_builder_set_lmc(struct topology_builder *builder, uint8_t lmc)
{
    builder->lmc = lmc;
}

struct node_description topology_describe_node(const struct topology *topology, uint32_t node)
{
    const struct node *known = &topology->nodes[node];
    return (struct node_description){.name = known->name,
                                     .is_switch = !topology_is_host(topology, node),
                                     .port_count = known->port_count,
                                     .adapter_port = known->adapter_port,
                                     .guid = known->guid,
                                     .lid = known->claimed_lid};
}

/* The array with room for one more item, or NULL, which leaves the old one as it was. */
static void *with_room(void *items, uint32_t count, uint32_t *capacity, size_t item_bytes)
{
    if (count < *capacity)
        return items;
    uint32_t doubled = count ? 2 * count : 16;
    void *grown = realloc(items, doubled * item_bytes);
    if (grown)
        *capacity = doubled;
    return grown;
}

bool topology_builder_add_node(struct topology_builder *builder,
                               const struct node_description *node, struct error *error)
{
    if (builder->node_count == MAX_NODES)
        return error_input(error,
                           "a subnet has %d unicast LIDs, and each host and switch needs one; "
                           "use fewer hosts",
                           MAX_NODES);
    if (!*node->name)
        return error_input(error, "a name is empty; give each host and switch a name");
    if (node->port_count > MAX_SWITCH_PORTS)
        return error_input(error, "switch \"%s\" has %u ports; use at most %d", node->name,
                           node->port_count, MAX_SWITCH_PORTS);
    struct draft_node *nodes =
        with_room(builder->nodes, builder->node_count, &builder->node_capacity, sizeof *nodes);
    if (!nodes)
        return error_out_of_memory(error);
    builder->nodes = nodes;
    struct draft_node draft = {.description = *node};
    draft.description.name = arena_copy_text(&builder->names, node->name);
    if (!draft.description.name)
        return error_out_of_memory(error);
    nodes[builder->node_count++] = draft;
    builder->host_count += !node->is_switch;
    return true;
}

static bool is_cabled(const struct draft_node *node, uint32_t port)
{
    return node->cabled_ports[port / 64] >> (port % 64) & 1;
}

static bool check_host_port(const struct draft_node *host, uint32_t port, struct error *error)
{
    const char *name = host->description.name;
    if (host->highest_cabled_port)
        return error_input(
            error, "host \"%s\" has one port, which is already cabled; add a host for each port",
            name);
    return port == 1 || error_input(error, "host \"%s\" has no port %u; use port 1", name, port);
}

static bool check_switch_port(const struct draft_node *node, uint32_t port, struct error *error)
{
    const char *name = node->description.name;
    uint32_t ports = node->description.port_count ? node->description.port_count : MAX_SWITCH_PORTS;
    if (node->ports_filled == ports)
        return error_input(error, "all %u ports of switch \"%s\" are cabled; add another switch",
                           ports, name);
    if (port > ports)
        return error_input(error, "switch \"%s\" has no port %u; use 1 to %u", name, port, ports);
    if (is_cabled(node, port))
        return error_input(error, "port %u of switch \"%s\" has two cables; use a free port", port,
                           name);
    return true;
}

static bool plug_in(struct topology_builder *builder, struct cable_end *end, struct error *error)
{
    assert(end->node < builder->node_count);
    struct draft_node *node = &builder->nodes[end->node];
    if (end->port == 0)
        end->port = (uint8_t)(node->ports_filled + 1);
    if (!(node->description.is_switch ? check_switch_port : check_host_port)(node, end->port,
                                                                             error))
        return false;
    node->cabled_ports[end->port / 64] |= UINT64_C(1) << (end->port % 64);
    if (end->port > node->highest_cabled_port)
        node->highest_cabled_port = end->port;
    while (is_cabled(node, node->ports_filled + 1U))
        node->ports_filled++;
    return true;
}

bool topology_builder_add_cable(struct topology_builder *builder, const struct cable *cable,
                                struct error *error)
{
    struct cable *cables =
        with_room(builder->cables, builder->cable_count, &builder->cable_capacity, sizeof *cables);
    if (!cables)
        return error_out_of_memory(error);
    builder->cables = cables;
    struct cable plugged = *cable;
    /* A named port goes first, or the other end of a loopback cable could take it. */
    size_t first = plugged.ends[0].port == 0 && plugged.ends[1].port != 0;
    if (!plug_in(builder, &plugged.ends[first], error) ||
        !plug_in(builder, &plugged.ends[1 - first], error))
        return false;
    cables[builder->cable_count++] = plugged;
    return true;
}

static bool check_hosts(const struct topology_builder *builder, struct error *error)
{
    if (builder->host_count == 0)
        return error_input(error, "the fabric has no hosts; add at least one, with its cable");
    for (uint32_t i = 0; i < builder->node_count; i++) {
        const struct draft_node *node = &builder->nodes[i];
        if (!node->description.is_switch && !node->highest_cabled_port)
            return error_input(error, "host \"%s\" has no cable; link it to a switch, or remove it",
                               node->description.name);
    }
    return true;
}

static bool copy_node(struct arena *arena, const struct draft_node *draft, uint64_t made_up_guid,
                      struct node *node)
{
    const struct node_description *given = &draft->description;
    *node = (struct node){
        .name = arena_copy_text(arena, given->name),
        .guid = given->guid ? given->guid : made_up_guid,
        .claimed_lid = given->lid,
        .port_count =
            given->is_switch && given->port_count ? given->port_count : draft->highest_cabled_port,
    };
    if (!given->is_switch)
        node->adapter_port = given->adapter_port ? given->adapter_port : 1;
    node->ports = arena_alloc(arena, node->port_count + 1U, sizeof *node->ports);
    if (!node->name || !node->ports)
        return false;
    for (uint32_t port = 0; port <= node->port_count; port++)
        node->ports[port].peer.node = NO_NODE;
    return true;
}

static bool copy_nodes(struct topology_builder *builder, struct topology *topology)
{
    topology->nodes = arena_alloc(&topology->arena, builder->node_count, sizeof *topology->nodes);
    if (!topology->nodes)
        return false;
    for (uint32_t i = 0; i < builder->node_count; i++) {
        struct draft_node *draft = &builder->nodes[i];
        bool is_switch = draft->description.is_switch;
        uint32_t ordinal = is_switch ? topology->switch_count++ : topology->host_count++;
        uint64_t guid = (is_switch ? FIRST_SWITCH_GUID : FIRST_HOST_GUID) + ordinal;
        draft->final_index = is_switch ? builder->host_count + ordinal : ordinal;
        if (!copy_node(&topology->arena, draft, guid, &topology->nodes[draft->final_index]))
            return false;
    }
    return true;
}

static bool copy_cables(const struct topology_builder *builder, struct topology *topology)
{
    topology->cables = arena_alloc(&topology->arena, builder->cable_count, sizeof(struct cable));
    if (!topology->cables)
        return false;
    topology->cable_count = builder->cable_count;
    for (uint32_t i = 0; i < builder->cable_count; i++) {
        topology->cables[i] = builder->cables[i];
        struct cable_end *ends = topology->cables[i].ends;
        for (size_t side = 0; side < 2; side++)
            ends[side].node = builder->nodes[ends[side].node].final_index;
        for (size_t side = 0; side < 2; side++)
            topology->nodes[ends[side].node].ports[ends[side].port] =
                (struct node_port){.peer = ends[1 - side], .cable = i};
    }
    return true;
}

static int compare_names(const void *left, const void *right)
{
    const struct node *const *a = left;
    const struct node *const *b = right;
    return strcmp((*a)->name, (*b)->name);
}

static bool index_names(struct topology *topology, struct arena *scratch, struct error *error)
{
    uint32_t count = topology_node_count(topology);
    const struct node **sorted = arena_alloc(scratch, count, sizeof *sorted);
    topology->nodes_by_name = arena_alloc(&topology->arena, count, sizeof(uint32_t));
    if (!sorted || !topology->nodes_by_name)
        return error_out_of_memory(error);
    for (uint32_t i = 0; i < count; i++)
        sorted[i] = &topology->nodes[i];
    qsort(sorted, count, sizeof *sorted, compare_names);
    for (uint32_t i = 0; i < count; i++) {
        if (i > 0 && compare_names(&sorted[i - 1], &sorted[i]) == 0)
            return error_input(error,
                               "the name \"%s\" is used twice; give each host and switch its own",
                               sorted[i]->name);
        topology->nodes_by_name[i] = (uint32_t)(sorted[i] - topology->nodes);
    }
    return true;
}

bool topology_builder_finish(struct topology_builder *builder, struct topology *topology,
                             struct error *error)
{
    *topology = (struct topology){0};
    bool copied = copy_nodes(builder, topology) && copy_cables(builder, topology);
    bool ok = copied
                  ? index_names(topology, &builder->names, error) && check_hosts(builder, error) &&
                        topology_assign_lids(topology, builder->lmc, error)
                  : error_out_of_memory(error);
    if (!ok)
        topology_free(topology);
    return ok;
}
