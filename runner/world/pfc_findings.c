#include "runner/world/pfc_findings.h"

#include <inttypes.h>
#include <stdlib.h>

#include "fabric/control.h"
#include "fabric/pfc.h"
#include "model/blame.h"

const struct finding_kind pause_storm = {
    "pause_storm", SEVERITY_WARNING,
    "Find why that host drains slowly. To shield the others, give them another sl, or set "
    "fabric.pfc.watchdog below the length of its pauses."};

/* An adapter that takes every packet at once never fills its buffer. */
static bool can_fill(const struct network *network, const struct scenario *scenario, uint32_t node)
{
    if (!topology_is_host(network->topology, node) || network->hosts[node].port.admit)
        return true;
    for (uint32_t i = 0; i < scenario->fault_count; i++)
        if (scenario->faults[i].kind == FAULT_THROTTLE && scenario->faults[i].node == node)
            return true;
    return false;
}

void warn_of_headroom(const struct network *network, const struct scenario *scenario,
                      struct findings *findings)
{
    static const struct finding_kind headroom_too_small = {
        "pfc_headroom_too_small", SEVERITY_WARNING,
        "Give the port that buffer (fabric.switch.buffer, or hca.buffer at a host), and leave "
        "fabric.pfc.xoff and headroom at auto; or use a shorter cable or a smaller path_mtu."};
    const struct topology *topology = network->topology;
    for (uint32_t i = 0; scenario->pfc.priorities && i < 2 * topology->cable_count; i++) {
        struct cable_end end = topology_cabled_port(topology, i);
        const struct pfc_plan *plan = &network_link_port(network, end)->pfc->plan;
        const struct cable_settings *cable = &topology->cables[i / 2].settings;
        if (plan->headroom_bytes >= plan->needed_bytes || !can_fill(network, scenario, end.node))
            continue;
        findings_add(findings, &headroom_too_small,
                     "%s[%u] has %" PRIu64 " bytes of PFC headroom, but its cable from %s (%s, %s "
                     "each way) needs %" PRIu64 ", in a buffer of at least %" PRIu64
                     ". Frames that are on their way when it pauses can be dropped.",
                     topology->nodes[end.node].name, end.port, plan->headroom_bytes,
                     topology->nodes[topology_cabled_port(topology, i ^ 1).node].name,
                     link_speed_text(cable->speed).text, time_text(cable->delay_ps).text,
                     plan->needed_bytes, plan->needed_bytes + plan->least_xoff_bytes);
    }
}

void warn_of_drops(const struct network *network, const struct scenario *scenario,
                   struct findings *findings)
{
    static const struct finding_kind buffer_overflow = {
        "buffer_overflow", SEVERITY_WARNING,
        "RC resends everything after a lost packet. Turn fabric.pfc on for the priority, with "
        "enough headroom; or slow the senders with fabric.congestion_control."};
    static const struct finding_kind pfc_watchdog = {
        "pfc_watchdog", SEVERITY_WARNING,
        "Look for a cycle of buffers with ibtwin check, or for a host that has stopped draining."};
    const struct topology *topology = network->topology;
    uint64_t total = 0;
    uint64_t most = 0;
    uint32_t worst = 0;
    for (uint32_t i = 0; scenario->is_roce && i < 2 * topology->cable_count; i++) {
        struct cable_end end = topology_cabled_port(topology, i);
        struct port_counters counters = network_port_counters(network, end);
        total += counters.overflow_packets;
        worst = counters.overflow_packets > most ? i : worst;
        most = max_u64(most, counters.overflow_packets);
        if (counters.watchdog_trips)
            findings_add(findings, &pfc_watchdog,
                         "%s[%u] was paused for %s on end, so its watchdog dropped the queue "
                         "(times: %" PRIu64 ").",
                         topology->nodes[end.node].name, end.port,
                         time_text(scenario->pfc.watchdog_ps).text, counters.watchdog_trips);
    }
    if (!total)
        return;
    struct cable_end end = topology_cabled_port(topology, worst);
    const struct pfc_port *port = network_link_port(network, end)->pfc;
    const char *reason = "PFC is off";
    if (port->lossless_lanes && port->plan.headroom_bytes < port->plan.needed_bytes)
        reason = "its headroom is too small";
    else if (scenario->pfc.priorities)
        reason = "their priority is not in fabric.pfc.priorities";
    findings_add(findings, &buffer_overflow,
                 "Full buffers dropped %" PRIu64 " packets, %" PRIu64
                 " of them as they came in at %s[%u], because %s.",
                 total, most, topology->nodes[end.node].name, end.port, reason);
}

/* The paused links that wait for one adapter, found outwards from it. */
struct storm {
    uint32_t host, lane;
    uint32_t *links, count;
    bool *is_reached;  /* by link, for any storm so far */
    uint32_t innocent; /* a host whose packets wait in it, or NO_NODE */
};

static void reach(struct storm *storm, const struct network *network, struct cable_end sender)
{
    const struct link_port *port = network_link_port(network, sender);
    uint32_t link = cause_link(port->busy_cause);
    if (port->pfc->paused_lanes >> storm->lane & 1 && !storm->is_reached[link]) {
        storm->is_reached[link] = true;
        storm->links[storm->count++] = link;
    }
}

static void follow(struct storm *storm, const struct network *network)
{
    const struct topology *topology = network->topology;
    reach(storm, network, topology->nodes[storm->host].ports[1].peer);
    for (uint32_t i = 0; i < storm->count; i++) {
        struct cable_end exit = topology_cabled_port(topology, storm->links[i]);
        const struct node *node = &topology->nodes[exit.node];
        for (uint32_t input = 1; input <= node->port_count; input++) {
            const struct packet *first = network_first_waiting(
                network, (struct cable_end){exit.node, (uint8_t)input}, exit.port, storm->lane);
            if (!first)
                continue;
            reach(storm, network, node->ports[input].peer);
            uint32_t addressee = network_node_at_lid(network, first->wire.dlid);
            if (addressee != storm->host && storm->innocent == NO_NODE)
                storm->innocent = addressee;
        }
    }
}

static void report_storm(const struct storm *storm, const struct network *network,
                         struct findings *findings)
{
    const struct node *nodes = network->topology->nodes;
    struct cable_end root = topology_cabled_port(network->topology, storm->links[0]);
    struct cable_end edge = topology_cabled_port(network->topology, storm->links[storm->count - 1]);
    bool has_innocent = storm->innocent != NO_NODE;
    findings_add(findings, &pause_storm,
                 "%s kept %s[%u] paused for %.0f%% of the run. At the end the pauses of priority "
                 "%u had spread to %u links, as far as %s[%u]%s%s.",
                 nodes[storm->host].name, nodes[root.node].name, root.port,
                 100 * (double)network_port_counters(network, root).paused_ps /
                     (double)network->kernel->now_ps,
                 network->vl_of_lane[storm->lane], storm->count, nodes[edge.node].name, edge.port,
                 has_innocent ? ", and held packets for " : "",
                 has_innocent ? nodes[storm->innocent].name : "");
}

bool warn_of_standing_storms(const struct network *network, struct findings *findings)
{
    const struct topology *topology = network->topology;
    if (!topology_is_ethernet(topology))
        return true;
    uint32_t *links = calloc(topology->cable_count, 2 * sizeof *links);
    bool *is_reached = calloc(topology->cable_count, 2 * sizeof *is_reached);
    bool ok = links && is_reached;
    for (uint32_t lane = 0; ok && lane < network->lane_count; lane++) {
        memset(is_reached, 0, (size_t)2 * topology->cable_count * sizeof *is_reached);
        for (uint32_t host = 0; host < topology->host_count; host++) {
            struct storm storm = {host, lane, links, 0, is_reached, NO_NODE};
            follow(&storm, network);
            /* A pause that stays on the adapter's own cable is only flow control. */
            if (storm.count > 1)
                report_storm(&storm, network, findings);
        }
    }
    free(links);
    free(is_reached);
    return ok;
}
