#include "runner/scenario/traffic_rates.h"

#include <math.h>

#include "model/time.h"
#include "model/wire/roce.h"

static double mean_bytes(const struct size_distribution *sizes, uint64_t fixed_bytes)
{
    return sizes ? sizes->mean_bytes : (double)fixed_bytes;
}

struct mean_payload traffic_mean_payload(const struct traffic_description *traffic)
{
    double bytes = mean_bytes(traffic->sizes, traffic->size_bytes);
    double reply_bytes = mean_bytes(traffic->reply_sizes, traffic->reply_bytes);
    enum traffic_op op = traffic->pattern == PATTERN_STORAGE ? traffic->storage_op : traffic->op;
    if (op == TRAFFIC_READ)
        return (struct mean_payload){0, bytes + reply_bytes};
    return (struct mean_payload){bytes, reply_bytes};
}

/* The bytes that one message puts on the wire in the direction of its payload. */
static double wire_bytes(bool is_roce, enum traffic_op op, uint64_t bytes,
                         const struct connection_end *end)
{
    uint32_t packets = wire_packet_count((uint32_t)bytes, end->path_mtu);
    double bare_bytes = (double)packets * (wire_bare_bytes(is_roce) +
                                           connection_end_rd_bytes(end, op == TRAFFIC_READ)) +
                        (double)(divide_up(bytes, 4) * 4);
    switch (op) {
    case TRAFFIC_READ:
        return bare_bytes + (packets == 1 ? 1 : 2) * WIRE_AETH_BYTES;
    case TRAFFIC_WRITE:
        return bare_bytes + WIRE_RETH_BYTES;
    case TRAFFIC_FETCH_ADD:
        return wire_link_bytes(is_roce, WIRE_FETCH_ADD, 0) + connection_end_rd_bytes(end, false);
    default:
        return bare_bytes + (end->type == IBTWIN_QPT_UD ? WIRE_DETH_BYTES : 0);
    }
}

/* For a call, those of its busier direction. */
static double arrival_wire_bytes(bool is_roce, const struct traffic_description *traffic,
                                 const struct connection_end *end)
{
    if (traffic->pattern == PATTERN_RPC)
        return fmax(wire_bytes(is_roce, TRAFFIC_SEND, traffic->size_bytes, end),
                    wire_bytes(is_roce, TRAFFIC_WRITE, traffic->reply_bytes, end) +
                        sizeof(uint32_t));
    if (traffic->pattern != PATTERN_STORAGE)
        return wire_bytes(is_roce, traffic->op, traffic->size_bytes, end);
    double command = wire_bytes(is_roce, TRAFFIC_SEND, STORAGE_COMMAND_BYTES, end);
    double response =
        wire_bytes(is_roce, TRAFFIC_SEND, STORAGE_RESPONSE_BYTES + traffic->reply_bytes, end);
    if (traffic_is_storage_write(traffic))
        return fmax(command + wire_bytes(is_roce, TRAFFIC_READ, traffic->size_bytes, end),
                    response);
    return fmax(command, wire_bytes(is_roce, TRAFFIC_WRITE, traffic->size_bytes, end) + response);
}

double traffic_mean_gap_ps(const struct scenario *scenario,
                           const struct traffic_description *traffic, uint32_t host)
{
    if (traffic->arrivals_per_second > 0)
        return (double)PS_PER_S / traffic->arrivals_per_second;
    if (traffic->offered_gbps > 0) {
        struct mean_payload payload = traffic_mean_payload(traffic);
        return (payload.outbound_bytes + payload.inbound_bytes) * 8000 / traffic->offered_gbps;
    }
    const struct topology *topology = &scenario->topology;
    double gbps = cable_gbps(&topology->cables[topology->nodes[host].ports[1].cable].settings);
    const struct connection_end *end = connection_end_at(&traffic->connection, host);
    return arrival_wire_bytes(scenario->is_roce, traffic, end) * 8000 / (gbps * traffic->load);
}
