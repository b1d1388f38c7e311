#include "tests/fabric/routing/oracle.h"

#include <stdlib.h>

static size_t channel_of(const struct topology *topology, struct cable_end exit)
{
    uint32_t cable = topology->nodes[exit.node].ports[exit.port].cable;
    return 2 * (size_t)cable + (topology->cables[cable].ends[0].node == exit.node);
}

/* Strikes out channels that wait for none that is left. Any that remain lead into a cycle. */
static bool has_cycle(const bool *waits, size_t count)
{
    REQUIRE(count > 0);
    bool *is_free = calloc(count, sizeof *is_free);
    REQUIRE(is_free);
    size_t left = count;
    for (size_t before = 0; before != left;) {
        before = left;
        for (size_t a = 0; a < count; a++) {
            bool is_held = is_free[a];
            for (size_t b = 0; b < count && !is_held; b++)
                is_held = waits[a * count + b] && !is_free[b];
            is_free[a] |= !is_held;
            left -= !is_held;
        }
    }
    free(is_free);
    return left > 0;
}

static bool sl_has_loop(const struct fabric *fabric, uint8_t sl)
{
    const struct topology *topology = &fabric->topology;
    size_t count = 2 * (size_t)topology->cable_count;
    bool *waits = calloc(count * count, sizeof *waits);
    REQUIRE(waits);
    for (uint32_t from = 0; from < topology->host_count; from++) {
        for (uint16_t lid = 1; lid < topology->lid_limit; lid++) {
            struct path path;
            if (!topology_is_host(topology, topology->node_by_lid[lid]) ||
                routing_sl(&fabric->routing, topology, from, lid) != sl ||
                !trace_to_lid(fabric, from, lid, &path))
                continue;
            for (uint32_t i = 1; i < path.length; i++)
                waits[channel_of(topology, path.exits[i - 1]) * count +
                      channel_of(topology, path.exits[i])] = true;
        }
    }
    bool found = has_cycle(waits, count);
    free(waits);
    return found;
}

bool has_credit_loop(const struct fabric *fabric)
{
    for (uint8_t sl = 0; routing_sls_in_use(&fabric->routing) >> sl; sl++)
        if (sl_has_loop(fabric, sl))
            return true;
    return false;
}

bool fabric_reroute(struct fabric *fabric, const struct fabric *before, enum routing_engine engine)
{
    const uint8_t **tables = calloc(before->topology.switch_count, sizeof *tables);
    REQUIRE(tables && fabric->topology.switch_count == before->topology.switch_count);
    for (uint32_t at = 0; at < before->topology.switch_count; at++)
        tables[at] = routing_table(&before->routing, at);
    routing_free(&fabric->routing);
    findings_free(&fabric->findings);
    bool ok = routing_recompute(&fabric->routing, &fabric->topology, engine, tables,
                                before->routing.lid_limit, &fabric->findings, &fabric->error);
    free(tables);
    return ok;
}
