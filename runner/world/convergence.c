#include "runner/world/convergence.h"

#include "fabric/control.h"
#include "fabric/routing/ecmp.h"

static bool is_trunk(const struct topology *topology, const struct cable *cable)
{
    return !topology_is_host(topology, cable->ends[0].node) &&
           !topology_is_host(topology, cable->ends[1].node);
}

/* The topology without the cables between switches that are down. Its memory is the arena's. */
static bool find_live_topology(struct topology *live, const struct network *network,
                               struct arena *arena)
{
    const struct topology *whole = network->topology;
    *live = *whole;
    live->nodes = arena_alloc(arena, topology_node_count(whole), sizeof *live->nodes);
    live->cables = arena_alloc(arena, whole->cable_count, sizeof *live->cables);
    live->cable_count = 0;
    for (uint32_t i = 0; !arena->failed && i < topology_node_count(whole); i++) {
        struct node *node = &live->nodes[i];
        *node = whole->nodes[i];
        node->ports = arena_alloc(arena, node->port_count + 1U, sizeof *node->ports);
        for (uint32_t port = 0; node->ports && port <= node->port_count; port++)
            node->ports[port].peer.node = NO_NODE;
    }
    for (uint32_t i = 0; !arena->failed && i < whole->cable_count; i++) {
        const struct cable *cable = &whole->cables[i];
        if (is_trunk(whole, cable) && network_port_state(network, cable->ends[0]) == PORT_DOWN)
            continue;
        for (uint32_t end = 0; end < 2; end++)
            live->nodes[cable->ends[end].node].ports[cable->ends[end].port] =
                (struct node_port){cable->ends[!end], live->cable_count};
        live->cables[live->cable_count++] = *cable;
    }
    return !arena->failed;
}

/* False when memory is out. Like a manager, it falls back on updn, which routes anything. */
static bool route(struct routing *routing, const struct cluster *cluster)
{
    enum routing_engine engine = cluster->routing->engine;
    struct findings unheard = {0};
    struct topology live;
    bool ok = find_live_topology(&live, cluster->network, &unheard.arena);
    if (ok && engine == ROUTING_ECMP) {
        ok = routing_compute_ecmp(routing, &live, cluster->scenario->seed, &unheard);
    } else if (ok) {
        struct error error = {0};
        ok = routing_compute(routing, &live, engine, &unheard, &error) ||
             (error.kind == ERROR_INPUT &&
              routing_compute(routing, &live, ROUTING_UPDN, &unheard, &(struct error){0}));
    }
    findings_free(&unheard);
    return ok;
}

static void converge(struct action *action)
{
    struct convergence *convergence = CONTAINER_OF(action, struct convergence, alarm.action);
    struct cluster *cluster = convergence->cluster;
    struct network *network = cluster->network;
    struct routing routing;
    if (!route(&routing, cluster)) {
        kernel_run_out_of_memory(cluster->kernel);
        return;
    }
    routing_free(&convergence->routing);
    convergence->routing = routing;
    convergence->is_pending = false;
    network->ecmp = routing.ecmp;
    for (uint32_t i = 0; i < network->topology->switch_count; i++)
        if (!network_set_routes(network, network->topology->host_count + i, 0,
                                routing_table(&routing, i), routing.lid_limit))
            kernel_run_out_of_memory(cluster->kernel);
    cluster->last_upset_ps = cluster->kernel->now_ps;
    for (struct sweep_listener *each = cluster->sweep_listeners; each; each = each->next)
        each->sweep_ended(each, &convergence->first_change);
}

static void link_changed(void *context, struct cable_end at)
{
    struct convergence *convergence = context;
    struct cluster *cluster = convergence->cluster;
    struct network *network = cluster->network;
    bool is_up = network_port_state(network, at) != PORT_DOWN;
    if (is_up)
        network_set_port_state(network, at, PORT_ACTIVE);
    if (topology_is_host(network->topology, at.node))
        verbs_raise(&cluster->hosts[at.node].verbs,
                    (struct ibtwin_async_event){.event_type = is_up ? IBTWIN_EVENT_PORT_ACTIVE
                                                                    : IBTWIN_EVENT_PORT_ERR},
                    (struct origin){0});
    uint64_t now_ps = cluster->kernel->now_ps;
    uint64_t due_ps = now_ps + cluster->scenario->convergence_ps;
    if (convergence->change_count++ == 0)
        convergence->first_change =
            (struct sweep_result){.start_ps = now_ps, .end_ps = due_ps, .routes_changed = 1};
    convergence->is_pending = true;
    alarm_hasten(&convergence->alarm, cluster->kernel, due_ps);
}

void convergence_init(struct convergence *convergence, struct cluster *cluster)
{
    static const struct action_type type = {.run = converge};
    convergence->cluster = cluster;
    alarm_init(&convergence->alarm, cluster->kernel, PHASE_TIMER, &type);
    cluster->network->management =
        (struct management_listener){.context = convergence, .link_changed = link_changed};
}

void convergence_free(struct convergence *convergence)
{
    routing_free(&convergence->routing);
}
