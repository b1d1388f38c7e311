#include "runner/world/pfc_findings.h"

#include <inttypes.h>

#include "fabric/pfc.h"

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
