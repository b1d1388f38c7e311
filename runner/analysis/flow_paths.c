#include "runner/analysis/flow_paths.h"

#include "fabric/control.h"
#include "runner/host/cluster.h"

bool flow_paths_init(struct flow_paths *paths, struct world *world, struct arena *arena)
{
    const struct results *results = world_results(world);
    *paths = (struct flow_paths){
        .results = results,
        .network = world_network(world),
        .first_routing = world_cluster(world)->routing,
        .reroute = results->sweeps ? results->sweeps : results->convergence,
        .marks = arena_alloc(arena, (size_t)2 * results->scenario->topology.cable_count,
                             sizeof *paths->marks),
    };
    while (paths->reroute && !paths->reroute->routes_changed)
        paths->reroute = paths->reroute->next;
    return paths->marks != NULL;
}

static uint32_t exit_port(const struct walk *walk)
{
    const struct topology *topology = walk->network->topology;
    if (topology_is_host(topology, walk->node))
        return walk->hops == 0;
    return walk->routing
               ? routing_exit(walk->routing, walk->node - topology->host_count, walk->flow)
               : network_exit(walk->network, walk->node, walk->flow);
}

bool walk_on(struct walk *walk)
{
    const struct topology *topology = walk->network->topology;
    const struct node *node = &topology->nodes[walk->node];
    uint32_t port = exit_port(walk);
    if (!port || port > node->port_count || node->ports[port].peer.node == NO_NODE ||
        walk->hops > topology->switch_count)
        return false;
    uint32_t cable = node->ports[port].cable;
    struct cable_end second = topology->cables[cable].ends[1];
    walk->link = 2 * cable + (second.node == walk->node && second.port == port);
    walk->node = node->ports[port].peer.node;
    walk->hops++;
    return true;
}

bool entry_is_adaptive(const struct scenario *scenario, uint32_t entry)
{
    const struct connection_attributes *connection = &scenario->traffic[entry].connection;
    return scenario->adaptive_routing &&
           (connection->usual.out_of_order_placement || connection->by_host);
}

static struct way way_in(const struct flow_paths *paths, enum flow_direction direction)
{
    return direction == WITH_PAYLOAD ? paths->way : way_back(paths->way);
}

static void mark_routes(struct flow_paths *paths, const struct flow_result *flow,
                        const struct routing *routing)
{
    for (uint32_t i = 0; i < flow_way_count(flow); i++) {
        struct way way = way_of_payload(flow, i);
        for (struct walk walk = walk_along(paths->network, routing, way); walk_on(&walk);)
            paths->marks[walk.link][WITH_PAYLOAD] = paths->mark;
        for (struct walk walk = walk_along(paths->network, routing, way_back(way)); walk_on(&walk);)
            paths->marks[walk.link][AGAINST_PAYLOAD] = paths->mark;
    }
}

void flow_paths_select(struct flow_paths *paths, uint32_t entry, const struct flow_result *flow)
{
    const struct sweep_result *reroute = paths->reroute;
    paths->mark++;
    paths->way = way_of_payload(flow, 0);
    paths->is_adaptive = entry_is_adaptive(paths->results->scenario, entry);
    if (reroute && flow->tally.first_post_ps < reroute->end_ps)
        mark_routes(paths, flow, paths->first_routing);
    if (!reroute ||
        max_u64(flow->tally.last_completion_ps, flow->waits.since_ps) > reroute->start_ps)
        mark_routes(paths, flow, NULL);
}

static bool is_on_shortest_path(const struct network *network, struct way way, uint32_t link)
{
    uint32_t near = link_sender(network->topology, link);
    uint32_t far = link_target(network->topology, link);
    if (topology_is_host(network->topology, near) || topology_is_host(network->topology, far))
        return false;
    uint32_t before = network_hops(network, near, way.from_lid);
    uint32_t after = network_hops(network, far, way.to_lid);
    return before && after && before + 1 + after == network_hops(network, way.from, way.to_lid);
}

bool flow_paths_take(const struct flow_paths *paths, enum flow_direction direction, uint32_t link)
{
    return paths->marks[link][direction] == paths->mark ||
           (paths->is_adaptive &&
            is_on_shortest_path(paths->network, way_in(paths, direction), link));
}

double link_utilisation(const struct flow_paths *paths, uint32_t link)
{
    struct cable_end sender = topology_cabled_port(paths->network->topology, link);
    uint64_t end_ps = paths->results->end_ps;
    uint64_t busy_ps = network_port_counters(paths->network, sender).busy_ps;
    return end_ps ? (double)min_u64(busy_ps, end_ps) / (double)end_ps : 0;
}

double link_share_of_entry(const struct flow_paths *paths, uint32_t link, uint32_t entry)
{
    const struct link_port *port =
        network_link_port(paths->network, topology_cabled_port(paths->network->topology, link));
    if (!port->label_busy_ps)
        return 1;
    if (entry >= port->ledger->last_label || !port->busy_ps)
        return 0;
    return (double)port->label_busy_ps[entry] / (double)port->busy_ps;
}
