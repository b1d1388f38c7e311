#include "fabric/arbiter.h"

enum {
    HIGH_LIMIT_UNIT_BYTES = 4096
};

static struct vl_table in_lanes(const struct vl_table *table, const uint8_t *vl_of_lane,
                                uint32_t lane_count)
{
    struct vl_table result = {0};
    for (const struct vl_weight *entry = table->entries; entry < table->entries + table->count;
         entry++)
        for (uint32_t lane = 0; lane < lane_count; lane++)
            if (vl_of_lane[lane] == entry->vl && entry->weight && entry->vl != VL_MANAGEMENT)
                result.entries[result.count++] = (struct vl_weight){(uint8_t)lane, entry->weight};
    return result;
}

struct lane_tables lane_tables_for(const struct qos *qos, const uint8_t *vl_of_lane,
                                   uint32_t lane_count)
{
    return (struct lane_tables){in_lanes(&qos->high, vl_of_lane, lane_count),
                                in_lanes(&qos->low, vl_of_lane, lane_count), qos->high_limit};
}

/* Any weight that is left admits a whole packet. Gives the bytes sent, or 0. */
static uint32_t serve_table(struct link_port *port, lane_server *serve,
                            const struct vl_table *table, struct table_place *place)
{
    for (uint32_t tried = 0; tried < table->count; tried++) {
        uint32_t index = (place->entry + tried) % table->count;
        uint32_t bytes = serve(port, table->entries[index].vl);
        if (!bytes)
            continue;
        *place = (struct table_place){index, (tried ? 0 : place->spent_blocks) +
                                                 wire_credit_blocks(bytes)};
        if (place->spent_blocks >= table->entries[index].weight)
            *place = (struct table_place){(index + 1) % table->count, 0};
        return bytes;
    }
    return 0;
}

bool arbiter_serve(struct link_port *port, lane_server *serve)
{
    struct arbiter *arbiter = port->arbiter;
    if (!arbiter)
        return link_serve_in_turn(port, serve);
    const struct lane_tables *tables = arbiter->tables;
    /* With a limit of 0, the high table still gets one packet. */
    bool is_lows_turn = tables->high_limit != QOS_NO_HIGH_LIMIT && arbiter->high_bytes &&
                        arbiter->high_bytes >= (uint64_t)tables->high_limit * HIGH_LIMIT_UNIT_BYTES;
    if (is_lows_turn && serve_table(port, serve, &tables->low, &arbiter->low)) {
        arbiter->high_bytes = 0;
        return true;
    }
    uint32_t bytes = serve_table(port, serve, &tables->high, &arbiter->high);
    arbiter->high_bytes += bytes;
    if (bytes || is_lows_turn || !serve_table(port, serve, &tables->low, &arbiter->low))
        return bytes != 0;
    arbiter->high_bytes = 0;
    return true;
}
