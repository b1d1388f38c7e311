#include "fabric/ethernet.h"

#include "fabric/control.h"
#include "fabric/pfc.h"
#include "fabric/pfc_watchdog.h"

bool ethernet_start(struct network *network, const struct pfc_settings *settings,
                    uint32_t mtu_bytes)
{
    const struct topology *topology = network->topology;
    uint32_t lossless_lanes = 0;
    for (uint32_t lane = 0; lane < network->lane_count; lane++)
        lossless_lanes |= ((uint32_t)settings->priorities >> network->vl_of_lane[lane] & 1) << lane;
    for (uint32_t cable = 0; cable < topology->cable_count; cable++) {
        const struct cable_end *ends = topology->cables[cable].ends;
        struct link_port *const links[] = {network_link_port(network, ends[0]),
                                           network_link_port(network, ends[1])};
        if (!pfc_connect(links, settings, lossless_lanes, mtu_bytes))
            return false;
        for (uint32_t i = 0; i < 2; i++) {
            if (topology_is_host(topology, ends[i].node))
                network->hosts[ends[i].node].is_slow = true;
            else
                pfc_watchdog_init(CONTAINER_OF(links[i], struct switch_port, link));
        }
    }
    for (uint32_t i = 0; i < topology->switch_count; i++)
        switch_use_ethernet(&network->switches[i]);
    return true;
}

/*
 * A switch sees its own ports go down long before the routes change, and hashes their flows over
 * the rest of the group. The other flows stay where they are.
 */
static uint8_t choose_live_port(const struct network *network, uint32_t node, const uint8_t *group,
                                struct flow_key flow)
{
    const struct switch_port *ports = network_switch(network, node)->ports;
    uint32_t index = node - network->topology->host_count;
    uint8_t usual = group[1 + ecmp_choose(network->ecmp, index, flow, group[0])];
    if (ports[usual].link.state == PORT_ACTIVE)
        return usual;
    uint8_t live[MAX_SWITCH_PORTS];
    uint32_t count = 0;
    for (uint32_t i = 1; i <= group[0]; i++)
        if (ports[group[i]].link.state == PORT_ACTIVE)
            live[count++] = group[i];
    flow.source_port = (uint16_t)~flow.source_port; /* for a hash that is not the failed one */
    return count ? live[ecmp_choose(network->ecmp, index, flow, count)] : usual;
}

uint8_t network_exit(const struct network *network, uint32_t node, struct flow_key flow)
{
    const uint8_t *group =
        network->ecmp && !network_switch(network, node)->is_dead
            ? ecmp_group(network->ecmp, node - network->topology->host_count, flow.destination)
            : NULL;
    return group ? choose_live_port(network, node, group, flow)
                 : network_route(network, node, flow.destination);
}

double ecn_probability(const struct dcqcn_settings *settings, uint64_t queued_bytes)
{
    if (queued_bytes <= settings->kmin_bytes)
        return 0;
    if (queued_bytes > settings->kmax_bytes)
        return 1;
    return settings->pmax * (double)(queued_bytes - settings->kmin_bytes) /
           (double)(settings->kmax_bytes - settings->kmin_bytes);
}
