#include "runner/world/routes.h"

#include <stdlib.h>
#include <string.h>

static const struct finding_kind vl_starved = {
    "vl_starved", SEVERITY_WARNING,
    "Give the VL a weight in vlarb_low or vlarb_high, or map the SL to a VL that has one."};

bool routes_create(struct routing *routing, const struct scenario *scenario,
                   struct findings *findings, struct error *error)
{
    const struct topology *topology = &scenario->topology;
    if (!scenario->tables)
        return routing_compute(routing, topology, scenario->routing, findings, error) ||
               error_at(error, "%s: fabric.routing", scenario->file_name);
    size_t bytes = (size_t)topology->switch_count * topology->lid_limit;
    *routing = (struct routing){
        .engine = ROUTING_AUTO, .lid_limit = topology->lid_limit, .tables = malloc(bytes + !bytes)};
    if (!routing->tables)
        return error_out_of_memory(error);
    memcpy(routing->tables, scenario->tables, bytes);
    return true;
}

const char *routes_origin(enum routing_engine engine)
{
    return engine == ROUTING_AUTO ? "file" : routing_engine_names[engine];
}

static uint32_t sls_of_end(const struct routing *routing, const struct connection_end *end)
{
    return end->sl == UNSET ? routing_sls_in_use(routing) : connection_end_sl_bit(end);
}

uint32_t routes_sls(const struct routing *routing, const struct scenario *scenario)
{
    uint32_t sls = scenario->program_sls;
    for (uint32_t i = 0; i < 2 * scenario->connection_count; i++)
        sls |= sls_of_end(routing, &scenario->connections[i / 2].sides[i % 2].attributes);
    for (uint32_t i = 0; i < scenario->traffic_count; i++) {
        const struct connection_attributes *attributes = &scenario->traffic[i].connection;
        uint32_t distinct = attributes->by_host ? scenario->topology.host_count : 1;
        for (uint32_t host = 0; host < distinct; host++)
            sls |= sls_of_end(routing, connection_end_at(attributes, host));
    }
    return sls;
}

void warn_of_starved_lanes(const struct qos *qos, uint32_t sls, struct findings *findings)
{
    for (uint32_t sl = 0; qos && sl < WIRE_SL_COUNT; sl++) {
        uint8_t vl = qos->vl_of_sl[sl];
        if (sls >> sl & 1 && !qos_serves(qos, vl))
            findings_add(findings, &vl_starved, "SL %u maps to VL %u, %s.", sl, vl,
                         vl == VL_MANAGEMENT ? "so its packets are discarded"
                                             : "which has no weight in either arbitration table, "
                                               "so its packets are never sent");
    }
}
