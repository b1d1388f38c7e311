#include "fabric/network.h"

#include "fabric/control.h"
#include "fabric/holdups.h"
#include "fabric/pfc.h"

/* A smaller fabric's hot state fits in a megabyte of cache. */
enum {
    PREFETCH_FROM_CABLES = 512,
    CABLES_FOR_ONE_SLOT = 6144,
};

enum {
    MOST_LABEL_COUNTERS = 1 << 22
};

void network_map_sls(const struct network *network, const struct qos *qos, uint8_t *lane_of_sl)
{
    for (uint32_t sl = 0; sl < WIRE_SL_COUNT; sl++) {
        lane_of_sl[sl] = 0;
        for (uint32_t lane = 0; lane < network->lane_count; lane++)
            if (network->vl_of_lane[lane] == qos->vl_of_sl[sl])
                lane_of_sl[sl] = (uint8_t)lane;
    }
}

static void number_lanes(struct network *network, const struct network_settings *settings)
{
    struct qos qos = settings->qos ? *settings->qos : qos_usual_for(settings->is_ethernet);
    uint32_t vls_in_use = settings->sls_in_use ? 0 : 1;
    for (uint32_t sl = 0; sl < WIRE_SL_COUNT; sl++)
        vls_in_use |= (settings->sls_in_use >> sl & 1) << qos.vl_of_sl[sl];
    for (uint32_t vl = 0; vl < WIRE_SL_COUNT; vl++)
        if (vls_in_use >> vl & 1)
            network->vl_of_lane[network->lane_count++] = (uint8_t)vl;
    network_map_sls(network, &qos, network->lane_of_sl);
}

static bool init_host(struct network *network, struct kernel *kernel, uint32_t host,
                      uint64_t buffer_bytes)
{
    const struct node *node = &network->topology->nodes[host];
    const struct cable *cable = &network->topology->cables[node->ports[1].cable];
    network->hosts[host] = (struct host_port){
        .port = {.lid = node->lid,
                 .lmc = network->topology->lmc,
                 .lane_count = (uint8_t)network->lane_count,
                 .is_ethernet = cable->settings.speed.is_ethernet,
                 .lane_of_sl = network->lane_of_sl,
                 .pace = pace_from_gbps(cable_gbps(&cable->settings))},
        .host = host,
        .ledger = &network->ledger,
        .inspector = &network->inspector,
        .vl_of_lane = network->vl_of_lane,
    };
    return host_port_init(&network->hosts[host], kernel, buffer_bytes);
}

struct link_port *network_link_port(const struct network *network, struct cable_end end)
{
    return topology_is_host(network->topology, end.node)
               ? &network->hosts[end.node].link
               : &network_switch(network, end.node)->ports[end.port].link;
}

struct port_counters network_port_counters(const struct network *network, struct cable_end end)
{
    struct cable_end peer = network->topology->nodes[end.node].ports[end.port].peer;
    return link_counters(network_link_port(network, end), network_link_port(network, peer));
}

static bool connect_direction(struct network *network, const struct network_settings *settings,
                              uint32_t index)
{
    const struct cable *cable = &network->topology->cables[index / 2];
    struct cable_end from = cable->ends[index % 2];
    struct cable_end to = cable->ends[!(index % 2)];
    struct link_receiver *receiver = topology_is_host(network->topology, to.node)
                                         ? &network->hosts[to.node].receiver
                                         : &network_switch(network, to.node)->receiver;
    struct link_port *link = network_link_port(network, from);
    link->busy_cause = cause_at(index, CAUSE_BUSY);
    double error_rate = cable->settings.bit_error_rate;
    return link_connect(link, receiver, to.port, &cable->settings) &&
           (!settings->qos || network_set_qos(network, from, settings->qos)) &&
           (error_rate == 0 ||
            link_add_bit_errors(
                link, error_rate,
                random_key_with_number(random_key_with_text(settings->seed, "bit errors"), index)));
}

static bool init_switch(struct network *network, const struct routing *routing,
                        const struct network_settings *settings, uint32_t node)
{
    const struct topology *topology = network->topology;
    struct ib_switch *device = network_switch(network, node);
    *device = (struct ib_switch){
        .table = routing_table(routing, node - topology->host_count),
        .lid_limit = routing->lid_limit,
        .port_count = topology->nodes[node].port_count,
        .lane_count = network->lane_count,
        .kernel = network->kernel,
        .ledger = &network->ledger,
        .is_adaptive = settings->is_adaptive,
        .lid = topology->nodes[node].lid,
    };
    if (settings->switches.congestion)
        device->marking_random = random_stream(
            &network->kernel->arena,
            random_key_with_number(random_key_with_text(settings->seed, "marking"), node));
    bool ok = switch_init(device, &settings->switches) && !network->kernel->arena.failed;
    device->receiver.node = node;
    return ok;
}

/* More links make more events in a slot. Narrower slots sort faster, but must still span a hop. */
static void fit_kernel(struct kernel *kernel, const struct topology *topology,
                       uint64_t switch_latency_ps)
{
    kernel->prefetches = topology->cable_count >= PREFETCH_FROM_CABLES;
    uint64_t hop_ps = 0;
    for (uint32_t i = 0; i < topology->cable_count; i++) {
        const struct cable_settings *cable = &topology->cables[i].settings;
        uint64_t packet_ps =
            pace_duration_ps(pace_from_gbps(cable_gbps(cable)), WIRE_MAX_MTU_BYTES);
        /* With as much again to spare, for what adapters add. */
        hop_ps = max_u64(hop_ps, 2 * (cable->delay_ps + switch_latency_ps + packet_ps));
    }
    uint8_t *bits = &kernel->wheel.slot_bits;
    for (uint32_t cables = topology->cable_count;
         cables > CABLES_FOR_ONE_SLOT && *bits > WHEEL_FEWEST_SLOT_BITS &&
         (uint64_t)WHEEL_SLOTS << (*bits - 1) > hop_ps;
         cables /= 2)
        --*bits;
}

struct network *network_create(struct kernel *kernel, const struct topology *topology,
                               const struct routing *routing,
                               const struct network_settings *settings)
{
    struct arena *arena = &kernel->arena;
    struct network *network = arena_alloc(arena, 1, sizeof *network);
    if (!network)
        return NULL;
    fit_kernel(kernel, topology, settings->switches.latency_ps);
    network->topology = topology;
    network->packets = packet_pool_in(arena);
    network->ledger.pool = &network->packets;
    network->hosts = arena_alloc(arena, topology->host_count, sizeof *network->hosts);
    network->switches = arena_alloc(arena, topology->switch_count, sizeof *network->switches);
    if (!network->hosts || !network->switches)
        return NULL;
    network->kernel = kernel;
    network->ecmp = routing->ecmp;
    network->is_adaptive = settings->is_adaptive;
    network->ledger.management_arrival = &network_management_arrival;
    number_lanes(network, settings);
    for (uint32_t host = 0; host < topology->host_count; host++)
        if (!init_host(network, kernel, host, settings->host_buffer_bytes[host]))
            return NULL;
    for (uint32_t node = topology->host_count; node < topology_node_count(topology); node++)
        if (!init_switch(network, routing, settings, node))
            return NULL;
    for (uint32_t i = 0; i < 2 * topology->cable_count; i++)
        if (!connect_direction(network, settings, i))
            return NULL;
    return network;
}

bool network_count_labels(struct network *network, uint32_t label_count)
{
    uint32_t link_count = 2 * network->topology->cable_count;
    uint32_t columns = (uint32_t)min_u64(label_count + 1, MOST_LABEL_COUNTERS / link_count + 1);
    uint64_t *counters =
        arena_alloc(&network->kernel->arena, (size_t)link_count * columns, sizeof *counters);
    network->ledger.last_label = columns - 1;
    for (uint32_t i = 0; counters && i < link_count; i++) {
        struct link_port *port =
            network_link_port(network, topology_cabled_port(network->topology, i));
        port->label_busy_ps = &counters[(size_t)i * columns];
        port->has_extras = true;
    }
    return counters != NULL;
}

bool network_is_dead(const struct network *network, uint32_t node)
{
    return topology_is_host(network->topology, node) ? network->hosts[node].faults.is_dead
                                                     : network_switch(network, node)->is_dead;
}

struct network_totals network_totals(const struct network *network)
{
    struct network_totals totals = {.dropped = network->dropped_management};
    for (uint32_t i = 0; i < 2 * network->topology->cable_count; i++) {
        struct cable_end end = topology_cabled_port(network->topology, i);
        const struct link_port *port = network_link_port(network, end);
        if (topology_is_host(network->topology, end.node))
            totals.packets += port->sent_packets + port->xmit_discards;
        totals.hops += port->sent_packets;
        totals.dropped += port->lost_packets + port->xmit_discards;
        for (uint32_t reason = 0; reason < DISCARD_REASON_COUNT; reason++)
            totals.dropped += port->discarded_packets[reason];
    }
    return totals;
}

const struct packet *network_first_waiting(const struct network *network, struct cable_end entry,
                                           uint8_t exit, uint32_t lane)
{
    if (topology_is_host(network->topology, entry.node))
        return NULL;
    const struct packet_queue *queues =
        network_switch(network, entry.node)->ports[exit].lanes[lane].queues;
    return queues ? packet_queue_first(&queues[entry.port]) : NULL;
}

bool network_credits_are_whole(const struct network *network)
{
    for (uint32_t i = 0; i < 2 * network->topology->cable_count; i++) {
        const struct link_port *port =
            network_link_port(network, topology_cabled_port(network->topology, i));
        for (const struct link_lane *lane = port->lanes; lane < port->lanes + port->lane_count;
             lane++) {
            if (port->pfc ? pfc_held_bytes(port->pfc, (uint32_t)(lane - port->lanes)) > 0
                          : credits_total(&lane->buffer) != lane->capacity_blocks)
                return false;
            if (lane->advertised && credits_total(lane->advertised) != LINK_MAX_ADVERTISED_BLOCKS)
                return false;
        }
    }
    return true;
}
