#include "runner/world/footprint.h"

#include <inttypes.h>

#include "fabric/network.h"
#include "fabric/pfc.h"
#include "hca/profiles/costs.h"
#include "hca/transport/selective.h"
#include "runner/host/endpoint.h"
#include "runner/world/memory_room.h"

enum {
    MIB = 1 << 20,
    /* Explorations make thousands of small worlds, which need not ask the system. */
    NEGLIGIBLE_BYTES = 16 * MIB,
    /* Packets, events and analysis come on top of the footprint. docs/robustness.md has figures. */
    PEAK_PER_FOOTPRINT = 2,
};

static uint64_t fabric_bytes(const struct scenario *scenario)
{
    const struct topology *topology = &scenario->topology;
    uint64_t lids = ((uint64_t)topology->host_count << topology->lmc) + topology->switch_count;
    uint64_t bytes = topology->host_count * (sizeof(struct host) + sizeof(struct host_port));
    for (uint32_t node = topology->host_count; node < topology_node_count(topology); node++)
        bytes += sizeof(struct ib_switch) + (scenario->tables ? 0 : lids) +
                 topology->nodes[node].port_count *
                     (sizeof(struct switch_port) + sizeof(struct link_lane));
    if (scenario->is_roce)
        bytes += (sizeof(struct pfc_port) + sizeof(struct pfc_buffer)) * 2 * topology->cable_count;
    return bytes;
}

/* The reader's count is only a ceiling for some patterns. */
static uint64_t certain_flows(const struct scenario *scenario,
                              const struct traffic_description *traffic)
{
    uint64_t flows = traffic->most_connections / traffic->qps;
    if (traffic_is_collective(traffic))
        return traffic->hosts.count / 2;
    if (traffic->pattern != PATTERN_UNIFORM)
        return flows;
    /* Pairs meet at random, and of n draws from n or more at least 1 - 1/e are new. */
    return traffic->background || scenario->time_limit_ps != TIME_NEVER ? 0 : flows * 6 / 10;
}

static uint64_t posted_by_flow(const struct scenario *scenario,
                               const struct traffic_description *traffic)
{
    if (traffic_is_open_loop(traffic) || traffic_is_collective(traffic) ||
        traffic_is_among(traffic, CALL_PATTERNS) || traffic->start_ps || scenario->sm.is_cold)
        return 0;
    /* A thread that pays for each post may never get ahead of the wire, but it starts each QP. */
    bool posts_at_once = true;
    for (uint32_t i = 0; posts_at_once && i < traffic->members.count; i++)
        posts_at_once = !post_send_cost_ps(scenario->hosts[traffic->members.hosts[i]].hca, 1,
                                           traffic->inline_bytes);
    uint64_t room = (uint64_t)(posts_at_once ? traffic_window(traffic) : 1) * traffic->qps;
    return traffic->count ? min_u64(room, traffic_flow_messages(traffic)) : room;
}

/* What selective repeat or RD adds at one end of a flow, before anything is lost. */
static uint64_t extension_bytes(const struct traffic_description *traffic)
{
    const struct connection_end *end = &traffic->connection.usual;
    if (end->type == IBTWIN_QPT_RD)
        return sizeof(struct ee_context) + traffic->qps * sizeof(struct context_user);
    return connection_end_is_selective(end) ? traffic->qps * sizeof(struct selective) : 0;
}

struct footprint footprint_of(const struct scenario *scenario)
{
    const uint64_t pair_bytes = 2 * sizeof(struct hca_qp);
    struct footprint footprint = {.fabric_bytes = fabric_bytes(scenario),
                                  .connection_bytes = scenario->connection_count * pair_bytes};
    for (uint32_t i = 0; i < scenario->traffic_count; i++) {
        const struct traffic_description *traffic = &scenario->traffic[i];
        uint64_t flows = certain_flows(scenario, traffic);
        footprint.connection_bytes +=
            flows * (sizeof(struct flow_result) + sizeof(struct flow_result *) +
                     traffic->qps * (pair_bytes + 2 * sizeof(struct endpoint)));
        footprint.connection_bytes += flows * 2 * extension_bytes(traffic);
        footprint.message_bytes +=
            flows * posted_by_flow(scenario, traffic) * sizeof(struct message);
    }
    return footprint;
}

bool footprint_check(const struct scenario *scenario, struct error *error)
{
    struct footprint footprint = footprint_of(scenario);
    uint64_t bytes = footprint_bytes(footprint);
    if (bytes <= NEGLIGIBLE_BYTES)
        return true;
    struct memory_room room = memory_room_of_process("");
    return bytes <= room.bytes ||
           error_machine(error,
                         "%s: the run would not fit in memory: it needs at least %" PRIu64
                         " MiB (%" PRIu64 " for the fabric, %" PRIu64 " for connections, %" PRIu64
                         " for posted messages), and %s allows %" PRIu64
                         " MiB; use fewer hosts, qps or depth, more memory, or ibtwin estimate",
                         scenario->file_name, bytes / MIB, footprint.fabric_bytes / MIB,
                         footprint.connection_bytes / MIB, footprint.message_bytes / MIB,
                         room.limit, room.bytes / MIB);
}

uint64_t footprint_jobs(uint64_t bytes, uint64_t wanted)
{
    if (bytes <= NEGLIGIBLE_BYTES)
        return wanted;
    return max_u64(1, min_u64(wanted, memory_room_to_share("") / PEAK_PER_FOOTPRINT / bytes));
}
