#include "tests/fabric/routing/fixture.h"

#include <stdio.h>
#include <stdlib.h>

#include "fabric/topology/builder.h"

const struct cable_settings any_cable = {.speed = {4, LINK_EDR, false}};

static void add_node(struct topology_builder *builder, bool is_switch, uint32_t number)
{
    char name[16];
    snprintf(name, sizeof name, "%c%u", is_switch ? 's' : 'h', number);
    struct node_description node = {.name = name, .is_switch = is_switch};
    REQUIRE(topology_builder_add_node(builder, &node, &(struct error){0}));
}

static void add_cable(struct topology_builder *builder, uint32_t a, uint32_t b)
{
    struct cable cable = {{{a, 0}, {b, 0}}, any_cable};
    REQUIRE(topology_builder_add_cable(builder, &cable, &(struct error){0}));
}

struct fabric fabric_from_sketch(const struct sketch *sketch)
{
    struct fabric fabric = {0};
    struct topology_builder *builder = topology_builder_create(&fabric.error);
    REQUIRE(builder);
    for (uint32_t at = 0; at < sketch->switch_count; at++)
        add_node(builder, true, at);
    uint32_t hosts = 0;
    for (uint32_t at = 0; at < sketch->switch_count; at++) {
        for (uint32_t i = 0; i < sketch->hosts[at]; i++, hosts++) {
            add_node(builder, false, hosts);
            add_cable(builder, sketch->switch_count + hosts, at);
        }
        for (uint32_t peer = 0; peer < sketch->switch_count; peer++)
            for (uint32_t i = 0; i < sketch->cables[at][peer]; i++)
                add_cable(builder, at, peer);
    }
    REQUIRE(topology_builder_finish(builder, &fabric.topology, &fabric.error));
    topology_builder_free(builder);
    return fabric;
}

struct fabric fabric_from_shape(struct fat_tree_shape shape)
{
    struct fabric fabric = {0};
    REQUIRE(topology_fat_tree(&fabric.topology, &shape, &any_cable, &fabric.error));
    return fabric;
}

struct fabric fabric_from_torus(struct torus_shape shape)
{
    struct fabric fabric = {0};
    REQUIRE(topology_torus(&fabric.topology, &shape, &any_cable, &fabric.error));
    return fabric;
}

struct fabric fabric_without_cable(const struct fabric *whole, uint32_t cable)
{
    const struct topology *old = &whole->topology;
    struct fabric fabric = {0};
    struct topology_builder *builder = topology_builder_create(&fabric.error);
    REQUIRE(builder);
    topology_builder_set_lmc(builder, old->lmc);
    for (uint32_t node = 0; node < topology_node_count(old); node++) {
        struct node_description description = topology_describe_node(old, node);
        REQUIRE(topology_builder_add_node(builder, &description, &fabric.error));
    }
    for (uint32_t i = 0; i < old->cable_count; i++)
        REQUIRE(i == cable || topology_builder_add_cable(builder, &old->cables[i], &fabric.error));
    REQUIRE(topology_builder_finish(builder, &fabric.topology, &fabric.error));
    topology_builder_free(builder);
    return fabric;
}

bool fabric_route(struct fabric *fabric, enum routing_engine engine)
{
    routing_free(&fabric->routing);
    findings_free(&fabric->findings);
    return routing_compute(&fabric->routing, &fabric->topology, engine, &fabric->findings,
                           &fabric->error);
}

void fabric_free(struct fabric *fabric)
{
    routing_free(&fabric->routing);
    findings_free(&fabric->findings);
    topology_free(&fabric->topology);
}

bool trace_path(const struct fabric *fabric, uint32_t from, uint32_t to, struct path *path)
{
    return trace_to_lid(fabric, from, fabric->topology.nodes[to].lid, path);
}

bool trace_to_lid(const struct fabric *fabric, uint32_t from, uint32_t lid, struct path *path)
{
    const struct topology *topology = &fabric->topology;
    uint32_t to = topology->node_by_lid[lid];
    path->length = 0;
    for (uint32_t at = from; at != to;) {
        uint8_t port = 1;
        if (!topology_is_host(topology, at))
            port = routing_table(&fabric->routing, at - topology->host_count)[lid];
        if (port == NO_ROUTE)
            return false;
        REQUIRE(port > 0 && path->length < LONGEST_PATH);
        path->exits[path->length++] = (struct cable_end){at, port};
        at = topology->nodes[at].ports[port].peer.node;
        REQUIRE(at != NO_NODE);
    }
    return true;
}

uint32_t busiest_link(const struct fabric *fabric, uint32_t first, uint32_t last)
{
    const struct topology *topology = &fabric->topology;
    uint32_t(*flows)[2] = calloc(topology->cable_count, sizeof *flows);
    REQUIRE(flows);
    uint32_t most = 0;
    for (uint32_t from = 0; from < topology->host_count; from++) {
        for (uint32_t by = first; by <= last; by++) {
            struct path path;
            REQUIRE(trace_path(fabric, from, (from + by) % topology->host_count, &path));
            for (uint32_t i = 1; i + 1 < path.length; i++) {
                struct cable_end exit = path.exits[i];
                const struct node_port *port = &topology->nodes[exit.node].ports[exit.port];
                most = (uint32_t)max_u64(most, ++flows[port->cable][exit.node < port->peer.node]);
            }
        }
    }
    free(flows);
    return most;
}
