#include "runner/report/tables.h"

#include "runner/analysis/answers.h"
#include "runner/report/port_status.h"

typedef void write_interval_cells(struct csv *csv, const struct series_interval *interval,
                                  uint64_t width_ps);

static void write_series_row(struct csv *csv, const char *name, const struct series *series,
                             uint32_t interval, write_interval_cells *write_cells)
{
    csv_time_ns(csv, interval * series->width_ps);
    csv_text(csv, name);
    write_cells(csv, series_at(series, interval), series->width_ps);
    csv_end_row(csv);
}

/* One row for each interval and traffic entry or connection, in the order of time. */
static void write_series(struct result_file *file, const struct results *results,
                         const char *header, write_interval_cells *write_cells)
{
    struct csv csv;
    csv_begin(&csv, file, header);
    uint32_t entry_count = results->scenario->traffic_count;
    const struct connection_series *connections = results->software->series;
    uint32_t interval_count = connections ? connections->series.count : 0;
    if (entry_count)
        interval_count = results->traffic[0]->series.count;
    for (uint32_t interval = 0; interval < interval_count; interval++) {
        for (uint32_t entry = 0; entry < entry_count; entry++)
            write_series_row(&csv, results->traffic[entry]->name, &results->traffic[entry]->series,
                             interval, write_cells);
        for (const struct connection_series *entry = connections; entry; entry = entry->next)
            write_series_row(&csv, entry->name, &entry->series, interval, write_cells);
    }
    csv_flush(&csv);
}

static void write_optional_time(struct csv *csv, bool known, uint64_t time_ps)
{
    if (known)
        csv_time_ns(csv, time_ps);
    else
        csv_empty(csv);
}

static void write_latency_cells(struct csv *csv, const struct series_interval *interval,
                                uint64_t width_ps)
{
    (void)width_ps;
    const struct histogram *latency = &interval->latency_ps;
    bool sampled = latency->count > 0;
    write_optional_time(csv, sampled, sampled ? histogram_percentile(latency, 0.5) : 0);
    write_optional_time(csv, sampled, sampled ? histogram_percentile(latency, 0.99) : 0);
    write_optional_time(csv, sampled, latency->max);
    csv_integer(csv, latency->count);
}

void write_latency_table(struct result_file *file, const struct finished_run *run)
{
    write_series(file, run->results, "time_ns,traffic,p50_ns,p99_ns,max_ns,count",
                 write_latency_cells);
}

static void write_throughput_cells(struct csv *csv, const struct series_interval *interval,
                                   uint64_t width_ps)
{
    csv_figure(csv, rate_gbps(interval->bytes, width_ps));
    /* A packet that straddles intervals is shared between them, so bytes come in fractions. */
    csv_decimal(csv, interval->bytes);
}

void write_throughput_table(struct result_file *file, const struct finished_run *run)
{
    write_series(file, run->results, "time_ns,traffic,gbps,bytes", write_throughput_cells);
}

static void write_limit_cells(struct csv *csv, const struct answers *answers, uint32_t entry,
                              size_t flow)
{
    const struct flow_answer *answer = answers ? &answers->entries[entry].flows[flow] : NULL;
    bool is_known = answer && answer->at.limit != LIMIT_NONE;
    csv_text(csv, is_known ? limit_names[answer->at.limit] : "");
    csv_text(csv, is_known ? answers->place_names[answer->at.place] : "");
    if (is_known)
        csv_figure(csv, (double)answer->share);
    else
        csv_empty(csv);
}

void write_flow_table(struct result_file *file, const struct finished_run *run)
{
    const struct scenario *scenario = run->results->scenario;
    struct csv csv;
    csv_begin(&csv, file,
              "traffic,from,to,bytes,gbps,messages,start_ns,end_ns,limit,limit_at,limit_share");
    for (uint32_t entry = 0; entry < scenario->traffic_count; entry++) {
        const struct traffic_results *traffic = run->results->traffic[entry];
        for (size_t i = 0; i < traffic->flow_count; i++) {
            const struct flow_result *flow = traffic->flows[i];
            const struct tally *tally = &flow->tally;
            csv_text(&csv, traffic->name);
            csv_text(&csv, scenario->topology.nodes[flow->from].name);
            csv_text(&csv, scenario->topology.nodes[flow->to].name);
            csv_integer(&csv, tally->bytes);
            csv_figure(&csv, tally_gbps(tally));
            csv_integer(&csv, tally->messages);
            write_optional_time(&csv, tally->first_post_ps != TIME_NEVER, tally->first_post_ps);
            write_optional_time(&csv, tally->messages > 0, tally->last_completion_ps);
            write_limit_cells(&csv, run->results->answers, entry, i);
            csv_end_row(&csv);
        }
    }
    csv_flush(&csv);
}

static void write_cable_end(struct csv *csv, const struct topology *topology, struct cable_end end)
{
    csv_text(csv, topology->nodes[end.node].name);
    csv_integer(csv, port_number(topology, end));
}

static void write_port_row(struct csv *csv, const struct finished_run *run, struct cable_end end)
{
    const struct topology *topology = &run->results->scenario->topology;
    const struct node_port *port = &topology->nodes[end.node].ports[end.port];
    struct port_status status = port_status_after_run(run->world, end);
    struct port_counters counters = status.counters;
    write_cable_end(csv, topology, end);
    write_cable_end(csv, topology, port->peer);
    csv_text(csv, link_speed_text(topology->cables[port->cable].settings.speed).text);
    csv_integer(csv, counters.xmit_words);
    csv_integer(csv, counters.rcv_words);
    csv_integer(csv, counters.xmit_packets);
    csv_integer(csv, counters.rcv_packets);
    csv_integer(csv, counters.xmit_wait_ticks);
    csv_integer(csv, counters.rcv_errors);
    csv_integer(csv, counters.rcv_switch_relay_errors);
    /* A packet may still be leaving when the run ends. */
    uint64_t end_ps = run->results->end_ps;
    csv_figure(csv, end_ps ? (double)min_u64(counters.busy_ps, end_ps) / (double)end_ps : 0);
    csv_time_ns(csv, counters.credit_wait_ps);
    csv_integer(csv, counters.xmit_discards);
    csv_integer(csv, counters.link_downed);
    csv_integer(csv, counters.expired_packets);
    csv_integer(csv, counters.marked_packets);
    csv_integer(csv, counters.pkey_violations);
    csv_text(csv, port_state_name(status.state));
    csv_integer(csv, status.lid);
    csv_integer(csv, status.lmc);
    csv_integer(csv, status.sm_lid);
    csv_integer(csv, status.runs_manager);
    if (run->results->scenario->is_roce) {
        csv_integer(csv, counters.xmit_pauses);
        csv_integer(csv, counters.rcv_pauses);
        csv_time_ns(csv, counters.paused_ps);
        csv_integer(csv, counters.overflow_packets);
        csv_integer(csv, counters.most_held_bytes);
        csv_integer(csv, counters.watchdog_trips);
    }
    csv_end_row(csv);
}

#define PORT_COLUMNS                                                                               \
    "node,port,peer,peer_port,speed,PortXmitData,PortRcvData,PortXmitPkts,PortRcvPkts,"            \
    "PortXmitWait,PortRcvErrors,PortRcvSwitchRelayErrors,utilisation,credit_wait_ns,"              \
    "PortXmitDiscards,LinkDownedCounter,expired_packets,marked_packets,P_KeyViolations,"           \
    "state,lid,lmc,sm_lid,runs_sm"
#define PFC_COLUMNS "tx_pause,rx_pause,paused_ns,overflow_packets,most_held_bytes,watchdog_trips"

void write_port_table(struct result_file *file, const struct finished_run *run)
{
    const struct topology *topology = &run->results->scenario->topology;
    struct csv csv;
    csv_begin(&csv, file,
              run->results->scenario->is_roce ? PORT_COLUMNS "," PFC_COLUMNS : PORT_COLUMNS);
    for (uint32_t node = 0; node < topology_node_count(topology); node++)
        for (uint32_t port = 1; port <= topology->nodes[node].port_count; port++)
            if (topology->nodes[node].ports[port].peer.node != NO_NODE)
                write_port_row(&csv, run, (struct cable_end){node, (uint8_t)port});
    csv_flush(&csv);
}

void begin_packet_table(struct csv *csv, struct result_file *file)
{
    csv_begin(
        csv, file,
        "time_ns,from,to,opcode,psn,payload_bytes,syndrome,fate,connection,ack_request,resent");
}

void write_packet_row(struct csv *csv, const struct topology *topology,
                      const struct packet_record *packet)
{
    const struct wire_packet *wire = packet->wire;
    csv_time_ns(csv, packet->time_ps);
    csv_text(csv, topology->nodes[packet->from].name);
    csv_text(csv, packet->to == NO_NODE ? "" : topology->nodes[packet->to].name);
    csv_text(csv, wire_opcode_name(wire->opcode));
    csv_integer(csv, wire->psn);
    csv_integer(csv, wire->payload_bytes);
    if (wire_traits(wire->opcode) & WIRE_HAS_AETH)
        csv_integer(csv, wire->syndrome);
    else
        csv_empty(csv);
    csv_text(csv, packet_fate_name(packet->fate));
    csv_text(csv, packet->connection);
    csv_integer(csv, wire->ack_request);
    csv_integer(csv, packet->resent);
    csv_end_row(csv);
}

void begin_completion_table(struct csv *csv, struct result_file *file)
{
    csv_begin(csv, file, "time_ns,host,connection,wr_id,opcode,status,byte_len");
}

void write_completion_row(struct csv *csv, const struct topology *topology,
                          const struct completion_record *completion)
{
    csv_time_ns(csv, completion->time_ps);
    csv_text(csv, topology->nodes[completion->host].name);
    csv_text(csv, completion->connection);
    csv_integer(csv, completion->wr_id);
    csv_text(csv, completion->opcode);
    csv_text(csv, completion->status);
    csv_integer(csv, completion->byte_len);
    csv_end_row(csv);
}
