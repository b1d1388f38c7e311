#include "runner/analysis/check_cabling.h"

#include <math.h>

#include "fabric/topology/tiers.h"

static const struct finding_kind missing_uplinks = {
    "missing_uplinks", SEVERITY_WARNING,
    "Look for unplugged or failed cables with iblinkinfo. Until they are back, these leaves' hosts "
    "share fewer links, and the routes of the others are uneven."};
static const struct finding_kind slow_link = {
    "slow_link", SEVERITY_WARNING,
    "Unless the hardware is meant to differ, reseat or replace the cable, and reset the port with "
    "ibportstate."};

struct switch_cables {
    uint32_t down, up;
    double down_gbps, up_gbps;
};

const char *directed_link_name(const struct topology *topology, struct cable_end from,
                               struct arena *arena)
{
    const struct node *near = &topology->nodes[from.node];
    struct cable_end to = near->ports[from.port].peer;
    const struct node *far = &topology->nodes[to.node];
    return arena_format(arena, "%s[%u] -> %s[%u]", near->name,
                        topology_is_host(topology, from.node) ? near->adapter_port : from.port,
                        far->name,
                        topology_is_host(topology, to.node) ? far->adapter_port : to.port);
}

static struct link_speed speed_at(const struct topology *topology, const struct node_port *port)
{
    return topology->cables[port->cable].settings.speed;
}

static struct switch_cables cables_of(const struct topology *topology, const struct tiers *tiers,
                                      uint32_t node)
{
    struct switch_cables cables = {0};
    for (uint32_t number = 1; number <= topology->nodes[node].port_count; number++) {
        const struct node_port *port = &topology->nodes[node].ports[number];
        if (port->peer.node == NO_NODE || tiers->of_node[port->peer.node] == NO_TIER ||
            tiers->of_node[port->peer.node] == tiers->of_node[node])
            continue;
        bool is_up = tiers->of_node[port->peer.node] > tiers->of_node[node];
        *(is_up ? &cables.up : &cables.down) += 1;
        *(is_up ? &cables.up_gbps : &cables.down_gbps) += link_speed_gbps(speed_at(topology, port));
    }
    return cables;
}

static struct tier_health measure_tier(const struct topology *topology, const struct tiers *tiers,
                                       uint32_t tier)
{
    struct tier_health health = {0};
    double down_gbps = 0;
    double up_gbps = 0;
    for (uint32_t node = topology->host_count; node < topology_node_count(topology); node++) {
        if (tiers->of_node[node] != tier)
            continue;
        struct switch_cables cables = cables_of(topology, tiers, node);
        health.switches++;
        health.downlinks += cables.down;
        health.uplinks += cables.up;
        down_gbps += cables.down_gbps;
        up_gbps += cables.up_gbps;
        if (cables.up)
            health.worst_oversubscription =
                fmax(health.worst_oversubscription, cables.down_gbps / cables.up_gbps);
    }
    health.oversubscription = health.uplinks ? down_gbps / up_gbps : 0;
    return health;
}

static bool is_leaf_of(const struct tiers *tiers, uint32_t node, uint32_t pod)
{
    return tiers->of_node[node] == LEAF_TIER && tiers->pod[node] == pod;
}

/* The most that over a quarter of the pod's leaves have, so that one leaf with spares sets no norm.
 */
static uint32_t usual_uplinks(const struct topology *topology, const struct tiers *tiers,
                              uint32_t pod)
{
    uint32_t leaves_with[MAX_SWITCH_PORTS + 1] = {0};
    uint32_t leaves = 0;
    for (uint32_t node = topology->host_count; node < topology_node_count(topology); node++) {
        if (is_leaf_of(tiers, node, pod)) {
            leaves_with[cables_of(topology, tiers, node).up]++;
            leaves++;
        }
    }
    uint32_t usual = MAX_SWITCH_PORTS;
    for (uint32_t reached = leaves_with[usual]; 4 * reached <= leaves && usual > 0;)
        reached += leaves_with[--usual];
    return usual;
}

static void find_short_leaves(struct cabling_health *health, const struct topology *topology,
                              const struct tiers *tiers, uint32_t pod, struct findings *findings)
{
    uint32_t usual = usual_uplinks(topology, tiers, pod);
    for (uint32_t node = topology->host_count; node < topology_node_count(topology); node++) {
        if (!is_leaf_of(tiers, node, pod))
            continue;
        struct switch_cables cables = cables_of(topology, tiers, node);
        if (cables.up >= usual)
            continue;
        health->short_leaves[health->short_leaf_count++] =
            (struct short_leaf){node, cables.up, usual};
        findings_add(findings, &missing_uplinks,
                     "The leaf \"%s\" has %u uplink%s for %u host%s, where others have %u.",
                     topology->nodes[node].name, cables.up, cables.up == 1 ? "" : "s", cables.down,
                     cables.down == 1 ? "" : "s", usual);
    }
}

/* A switch's other cables of one kind: those to hosts, or those to other switches. */
struct neighbours {
    uint32_t count, faster;
    struct link_speed next_speed; /* the slowest of the faster */
};

static struct neighbours neighbours_of(const struct topology *topology, struct cable_end end)
{
    const struct node *node = &topology->nodes[end.node];
    const struct node_port *own = &node->ports[end.port];
    struct neighbours others = {0};
    for (const struct node_port *port = &node->ports[1]; port <= &node->ports[node->port_count];
         port++) {
        uint32_t peer = port->peer.node;
        if (port == own || peer == NO_NODE || peer == end.node ||
            topology_is_host(topology, peer) != topology_is_host(topology, own->peer.node))
            continue;
        others.count++;
        double gbps = link_speed_gbps(speed_at(topology, port));
        if (gbps <= link_speed_gbps(speed_at(topology, own)))
            continue;
        if (!others.faster++ || gbps < link_speed_gbps(others.next_speed))
            others.next_speed = speed_at(topology, port);
    }
    return others;
}

/*
 * A cable is slow if most of its neighbours are faster at both ends, so an older switch is not
 * blamed for its own speed. Adapters differ more often, so one faster host is no evidence.
 */
static void judge_speed(struct cabling_health *health, const struct topology *topology,
                        const struct cable *cable, struct findings *findings, struct arena *arena)
{
    struct cable_end from = cable->ends[topology_is_host(topology, cable->ends[0].node)];
    struct cable_end to = topology->nodes[from.node].ports[from.port].peer;
    struct neighbours near = neighbours_of(topology, from);
    struct neighbours far = neighbours_of(topology, to);
    uint32_t least_faster = topology_is_host(topology, to.node) ? 2 : 1;
    if ((near.count && 2 * near.faster <= near.count) ||
        (far.count && 2 * far.faster <= far.count) || near.faster + far.faster < least_faster)
        return;
    struct slow_link link = {directed_link_name(topology, from, arena), cable->settings.speed,
                             near.faster ? near.next_speed : far.next_speed};
    if (!link.name)
        return;
    health->slow_links[health->slow_link_count++] = link;
    findings_add(findings, &slow_link, "The link %s runs at %s, %s than its neighbours at %s.",
                 link.name, link_speed_text(link.speed).text,
                 !link.speed.is_ethernet && link.speed.width < link.usual_speed.width ? "narrower"
                                                                                      : "slower",
                 link_speed_text(link.usual_speed).text);
}

bool check_cabling(struct cabling_health *health, const struct topology *topology,
                   struct findings *findings, struct arena *arena)
{
    struct tiers tiers;
    if (!tiers_find(&tiers, topology, arena))
        return false;
    *health = (struct cabling_health){
        .tiers = arena_alloc(arena, tiers.count, sizeof *health->tiers),
        .short_leaves = arena_alloc(arena, topology->switch_count, sizeof *health->short_leaves),
        .slow_links = arena_alloc(arena, topology->cable_count, sizeof *health->slow_links),
    };
    if (arena->failed)
        return false;
    for (; health->tier_count < tiers.count; health->tier_count++)
        health->tiers[health->tier_count] = measure_tier(topology, &tiers, health->tier_count + 1);
    for (uint32_t node = topology->host_count; node < topology_node_count(topology); node++)
        if (tiers.count && is_leaf_of(&tiers, node, node))
            find_short_leaves(health, topology, &tiers, node, findings);
    for (uint32_t i = 0; i < topology->cable_count; i++)
        judge_speed(health, topology, &topology->cables[i], findings, arena);
    return !arena->failed;
}
