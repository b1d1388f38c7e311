/* What one message takes from links and adapters, and how long it takes alone. */
#include <math.h>

#include "fabric/routing/ecmp.h"
#include "hca/hca.h"
#include "hca/pcie.h"
#include "hca/profiles/costs.h"
#include "model/time.h"
#include "model/wire/roce.h"
#include "runner/analysis/estimate_model.h"
#include "runner/analysis/unloaded.h"

/*
 * After the links come these for each host, then the credits of each link's VLs, and last the
 * threads that each entry has on each of its hosts.
 */
enum host_resource {
    HOST_FETCHES,
    HOST_STORES,
    HOST_SENDING,
    HOST_RECEIVING,
    HOST_ATOMICS,
    HOST_CORES,
    HOST_RESOURCE_COUNT,
};

static uint32_t host_resource(const struct topology *topology, uint32_t host,
                              enum host_resource kind)
{
    return 2 * topology->cable_count + host * HOST_RESOURCE_COUNT + kind;
}

static uint32_t lane_resource(const struct topology *topology, uint32_t link, uint32_t vl)
{
    return host_resource(topology, topology->host_count, HOST_FETCHES) +
           vl * 2 * topology->cable_count + link;
}

void estimate_number_resources(struct flow_model *model)
{
    const struct scenario *scenario = model->scenario;
    model->resource_count = lane_resource(&scenario->topology, 0, VL_MANAGEMENT);
    for (uint32_t i = 0; i < scenario->traffic_count; i++) {
        model->entries[i].first_threads = model->resource_count;
        model->resource_count += scenario->traffic[i].members.count;
    }
}

static uint32_t host_of_threads(const struct flow_model *model, uint32_t resource)
{
    uint32_t entry = model->scenario->traffic_count - 1;
    while (model->entries[entry].first_threads > resource)
        entry--;
    return model->scenario->traffic[entry]
        .members.hosts[resource - model->entries[entry].first_threads];
}

struct limit_at estimate_resource_limit(const struct flow_model *model, uint32_t resource)
{
    static const enum limit limits[HOST_RESOURCE_COUNT] = {
        [HOST_FETCHES] = LIMIT_PCIE,         [HOST_STORES] = LIMIT_PCIE,
        [HOST_SENDING] = LIMIT_MESSAGE_RATE, [HOST_RECEIVING] = LIMIT_MESSAGE_RATE,
        [HOST_ATOMICS] = LIMIT_MESSAGE_RATE, [HOST_CORES] = LIMIT_CPU};
    const struct topology *topology = &model->scenario->topology;
    uint32_t link_count = 2 * topology->cable_count;
    if (resource >= model->entries->first_threads)
        return (struct limit_at){LIMIT_CPU,
                                 place_of_host(topology, host_of_threads(model, resource))};
    if (resource < link_count)
        return (struct limit_at){LIMIT_LINK, resource};
    if (resource >= lane_resource(topology, 0, 0))
        return (struct limit_at){LIMIT_LINK_CREDITS,
                                 (resource - lane_resource(topology, 0, 0)) % link_count};
    return (struct limit_at){
        limits[(resource - link_count) % HOST_RESOURCE_COUNT],
        place_of_host(topology, (resource - link_count) / HOST_RESOURCE_COUNT)};
}

static double ns(uint64_t time_ps)
{
    return (double)time_ps / PS_PER_NS;
}

/* A rate of 0 is no limit. */
static double ns_at_gbps(double bytes, double gbps)
{
    return gbps > 0 ? bytes * 8 / gbps : 0;
}

struct charge {
    struct flow_model *model;
    const struct traffic_description *traffic;
    double messages;
    double slowest_ns; /* the longest that one message has any one resource */
};

static void occupy(struct charge *charge, uint32_t resource, double busy_ns)
{
    struct flow_model *model = charge->model;
    if (busy_ns * charge->messages <= 0)
        return;
    if (model->busy_ns[resource] == 0)
        model->touched[model->touched_count++] = resource;
    model->busy_ns[resource] += busy_ns * charge->messages;
}

/* The packets of one message that go one way. */
struct leg {
    uint32_t from, to;
    double packets, wire_bytes;
    double packet_bytes; /* of the largest */
};

/* A credit comes back when its packet has crossed the cable and left the buffer. */
static double credit_time_ns(const struct scenario *scenario, const struct leg *leg,
                             const struct cable_settings *cable, uint32_t receiver)
{
    bool is_host = topology_is_host(&scenario->topology, receiver);
    uint64_t buffer_bytes =
        is_host ? scenario->hosts[receiver].hca->buffer_bytes : scenario->switch_buffer_bytes;
    uint64_t packets =
        buffer_bytes / WIRE_CREDIT_BLOCK_BYTES / wire_credit_blocks((uint32_t)leg->packet_bytes);
    double loop_ns =
        ns(2 * cable->delay_ps + (is_host ? scenario->hosts[receiver].hca->receive_latency_ps
                                          : scenario->switch_latency_ps)) +
        ns_at_gbps(leg->packet_bytes, cable_gbps(cable));
    return loop_ns * leg->wire_bytes / leg->packet_bytes / (double)max_u64(packets, 1);
}

static bool refuse_path(const struct charge *charge, const struct leg *leg, const char *problem)
{
    const struct scenario *scenario = charge->model->scenario;
    return error_input(charge->model->error,
                       "%s: traffic.%s: packets from \"%s\" to \"%s\" %s, so there is no rate to "
                       "estimate; see what ibtwin check says",
                       scenario->file_name, charge->traffic->name,
                       scenario->topology.nodes[leg->from].name,
                       scenario->topology.nodes[leg->to].name, problem);
}

/* For that share of the messages, it follows the routes and adds their time to `*flight_ns`. */
static bool cross_by(struct charge *charge, const struct leg *leg, uint16_t source_port,
                     double share, double *flight_ns)
{
    const struct flow_model *model = charge->model;
    const struct scenario *scenario = model->scenario;
    const struct topology *topology = &scenario->topology;
    const struct connection_end *end = connection_end_at(&charge->traffic->connection, leg->from);
    uint16_t lid = (uint16_t)(topology->nodes[leg->to].lid + end->path_bits);
    uint32_t sl =
        end->sl == UNSET ? routing_sl(&model->routing, topology, leg->from, lid) : end->sl;
    uint8_t vl = model->qos.vl_of_sl[sl];
    if (!(model->served_vls >> vl & 1))
        return refuse_path(charge, leg, "are on a VL that is never served");
    struct cable_end at = {leg->from, 1};
    /* A path with more switches than the fabric has is a loop. */
    for (uint32_t switches = 0; switches <= topology->switch_count; switches++) {
        const struct node *node = &topology->nodes[at.node];
        if (!at.port || at.port > node->port_count || node->ports[at.port].peer.node == NO_NODE)
            break;
        const struct node_port *port = &node->ports[at.port];
        const struct cable *cable = &topology->cables[port->cable];
        uint32_t link =
            2 * port->cable + (cable->ends[1].node == at.node && cable->ends[1].port == at.port);
        double wire_ns = ns_at_gbps(leg->wire_bytes, cable_gbps(&cable->settings));
        double credit_ns = scenario->is_roce
                               ? 0
                               : credit_time_ns(scenario, leg, &cable->settings, port->peer.node);
        occupy(charge, link, share * wire_ns);
        if (credit_ns > wire_ns)
            occupy(charge, lane_resource(topology, link, vl), credit_ns);
        charge->slowest_ns = fmax(charge->slowest_ns, wire_ns);
        *flight_ns += share * ns(cable->settings.delay_ps);
        at.node = port->peer.node;
        if (at.node == leg->to)
            return true;
        if (topology_is_host(topology, at.node))
            break;
        *flight_ns += share * ns(scenario->switch_latency_ps);
        at.port = routing_exit(&model->routing, at.node - topology->host_count,
                               (struct flow_key){topology->nodes[leg->from].lid, lid, source_port});
    }
    return refuse_path(charge, leg, "have no route");
}

/* Under ECMP each pair of QPs has its own path, and the flow's are the latest at both hosts. */
static bool cross(struct charge *charge, const struct leg *leg, double *flight_ns)
{
    const struct flow_model *model = charge->model;
    if (!model->routing.ecmp)
        return cross_by(charge, leg, 0, 1, flight_ns);
    const struct traffic_description *traffic = charge->traffic;
    uint32_t first = HCA_FIRST_QP_NUMBER - (traffic_is_collective(traffic) ? 0 : traffic->qps);
    uint32_t count = traffic_busy_qps(traffic);
    for (uint32_t i = 0; i < count; i++) {
        uint16_t port = roce_source_port(0, first + model->qp_counts[leg->from] + i,
                                         first + model->qp_counts[leg->to] + i);
        if (!cross_by(charge, leg, port, 1.0 / count, flight_ns))
            return false;
    }
    return true;
}

/* The payload's leg, and the one of ACKs or requests that goes against it. */
static void make_legs(bool is_roce, const struct traffic_description *traffic,
                      const struct demand *demand, const struct hca_profile *sender,
                      struct leg *out, struct leg *back)
{
    const struct connection_end *end = connection_end_at(&traffic->connection, demand->source);
    double bare_bytes =
        wire_bare_bytes(is_roce) + (end->is_global && !is_roce ? WIRE_GRH_BYTES : 0U);
    double payload_bytes = 4 * ceil(demand_bytes(demand) / 4);
    double packets = fmax(1, ceil(demand_bytes(demand) / end->path_mtu));
    double extra_bytes = end->type == IBTWIN_QPT_UD ? WIRE_DETH_BYTES : 0;
    *back = (struct leg){demand->sink, demand->source, .packet_bytes = bare_bytes + WIRE_AETH_BYTES,
                         .packets = connection_end_is_reliable(end)};
    if (traffic->op == TRAFFIC_FETCH_ADD) {
        payload_bytes = WIRE_ATOMIC_ETH_BYTES;
        back->packet_bytes += WIRE_ATOMIC_ACK_ETH_BYTES;
    } else if (demand->is_read) {
        extra_bytes = fmin(packets, 2) * WIRE_AETH_BYTES;
        back->packet_bytes = bare_bytes + WIRE_RETH_BYTES;
    } else {
        extra_bytes += traffic->op == TRAFFIC_WRITE ? WIRE_RETH_BYTES : 0;
        back->packets *= sender->ack_every ? ceil(packets / sender->ack_every) : 1;
    }
    back->packet_bytes += connection_end_rd_bytes(end, !demand->is_read);
    bare_bytes += connection_end_rd_bytes(end, demand->is_read);
    back->wire_bytes = back->packets * back->packet_bytes;
    *out = (struct leg){demand->source, demand->sink, packets,
                        packets * bare_bytes + payload_bytes + extra_bytes,
                        bare_bytes + (packets > 1 ? end->path_mtu : payload_bytes + extra_bytes)};
}

static void use_host(struct charge *charge, uint32_t host, enum host_resource kind, double busy_ns)
{
    occupy(charge, host_resource(&charge->model->scenario->topology, host, kind), busy_ns);
}

static void use_bus(struct charge *charge, uint32_t host, enum host_resource kind, double packets,
                    double packet_bytes)
{
    struct pcie_path path =
        pcie_path_of(charge->model->scenario->hosts[host].hca, kind == HOST_STORES);
    double busy_ns = packets * ns(pcie_duration_ps(&path, (uint32_t)ceil(packet_bytes),
                                                   charge->traffic->is_relaxed));
    use_host(charge, host, kind, busy_ns);
    charge->slowest_ns = fmax(charge->slowest_ns, busy_ns);
}

/* From a completion's being made until the thread has it. */
static double notice_ns(const struct traffic_description *traffic, const struct hca_profile *hca,
                        enum completion_kind kind)
{
    uint64_t waking_ps = traffic->uses_events ? hca->event_latency_ps + hca->event_cost_ps : 0;
    return ns(completion_delay_ps(hca, kind) + waking_ps + hca->poll_cost_ps);
}

static double store_ns(const struct hca_profile *hca, double packet_bytes)
{
    return ns(hca->receive_latency_ps) +
           ns_at_gbps(packet_bytes, (double)hca->copy_bits_per_s / 1e9);
}

static double fetch_ns(const struct hca_profile *hca, double packet_bytes)
{
    return ns(hca->dma_read_latency_ps + numa_penalty_ps(hca)) +
           ns_at_gbps(packet_bytes, (double)hca->copy_bits_per_s / 1e9);
}

static void use_threads(struct charge *charge, uint32_t host, double qps, uint64_t cost_ps)
{
    const struct scenario *scenario = charge->model->scenario;
    const struct traffic_description *traffic = charge->traffic;
    uint32_t first = charge->model->entries[traffic - scenario->traffic].first_threads;
    occupy(charge, first + traffic_member_place(traffic, host),
           ns(cost_ps) / fmin(traffic->threads, qps));
    use_host(charge, host, HOST_CORES, ns(cost_ps) / scenario->hosts[host].cores);
}

/* Of a plain pattern or perftest. Gives the least time between two messages of the flow. */
static double use_flow_threads(struct charge *charge, const struct demand *demand, bool is_inline)
{
    const struct traffic_description *traffic = charge->traffic;
    const struct hca_profile *own = charge->model->scenario->hosts[demand->flow.from].hca;
    const struct hca_profile *peer = charge->model->scenario->hosts[demand->flow.to].hca;
    uint32_t inline_bytes = is_inline ? (uint32_t)demand->message_bytes : 0;
    uint64_t cost_ps =
        post_send_cost_ps(own, traffic->post_list, inline_bytes) / traffic->post_list +
        own->poll_cost_ps / traffic->cq_mod;
    /* A perftest process serves all the QPs of its pair. */
    double qps = traffic->pattern == PATTERN_PERFTEST ? 1 : traffic->qps;
    use_threads(charge, demand->flow.from, qps * demand->siblings, cost_ps);
    if (traffic->op == TRAFFIC_SEND)
        use_threads(charge, demand->flow.to, qps * (traffic->members.count - 1),
                    peer->poll_cost_ps + peer->post_cost_ps);
    return ns(cost_ps) / fmin(traffic->threads, qps);
}

bool estimate_charge(struct flow_model *model, const struct traffic_description *traffic,
                     const struct demand *demand, double messages, struct message_cost *cost)
{
    const struct host_description *hosts = model->scenario->hosts;
    const struct hca_profile *source = hosts[demand->source].hca;
    const struct hca_profile *sink = hosts[demand->sink].hca;
    uint32_t requester = demand->is_read ? demand->sink : demand->source;
    uint32_t responder = demand->is_read ? demand->source : demand->sink;
    const struct hca_profile *own = hosts[requester].hca;
    bool is_atomic = traffic->op == TRAFFIC_FETCH_ADD;
    bool is_answered = is_atomic || demand->is_read;
    struct leg out;
    struct leg back;
    make_legs(model->scenario->is_roce, traffic, demand, source, &out, &back);
    struct charge charge = {model, traffic, messages, 0};
    struct charge answers = charge;
    if (back.wire_bytes < LEAST_LEG_SHARE * out.wire_bytes)
        answers.messages = 0;
    double packet_bytes = demand->message_bytes / out.packets;
    bool is_inline = !is_answered && demand_bytes(demand) <= traffic->inline_bytes;
    double out_ns = (is_inline ? 0 : fetch_ns(source, packet_bytes)) + store_ns(sink, packet_bytes);
    double back_ns = 0;
    if (!cross(&charge, &out, &out_ns) || (back.packets > 0 && !cross(&answers, &back, &back_ns)))
        return false;
    if (!is_inline)
        use_bus(&charge, demand->source, HOST_FETCHES, out.packets, packet_bytes);
    use_bus(&charge, demand->sink, HOST_STORES, out.packets, packet_bytes);
    use_host(&charge, requester, HOST_SENDING, ns_at_rate(own->message_rate));
    use_host(&charge, responder, HOST_RECEIVING, ns_at_rate(hosts[responder].hca->message_rate));
    if (is_atomic)
        use_host(&charge, demand->sink, HOST_ATOMICS, atomic_interval_ns(traffic, sink));
    double post_ns = ns(post_send_cost_ps(own, 1, 0));
    double cpu_ns = post_ns + ns(own->poll_cost_ps);
    if (!traffic_is_among(traffic, CALL_PATTERNS | COLLECTIVE_PATTERNS))
        cpu_ns = use_flow_threads(&charge, demand, is_inline);

    if (back.packets > 0)
        back_ns += answers.slowest_ns / back.packets + ns(source->receive_latency_ps);
    double start_ns = post_ns + ns(doorbell_delay_ps(own, traffic->post_list));
    double commit_ns = ns(sink->dma_write_latency_ps + numa_penalty_ps(sink));
    double trip_ns = out_ns + charge.slowest_ns + back_ns;
    double end_ns = notice_ns(traffic, own, COMPLETION_ALONE);
    /* ib_write_lat spins on the payload itself. */
    if (!traffic_is_ping_pong(traffic) || traffic->op == TRAFFIC_SEND)
        commit_ns += notice_ns(traffic, sink, COMPLETION_AFTER_DATA);
    uint32_t slots = connection_end_at(&traffic->connection, requester)->max_rd_atomic;
    *cost = (struct message_cost){
        .packets = out.packets,
        .busy_ns = charge.slowest_ns,
        .delivery_ns = start_ns + trip_ns - (demand->is_read ? 0 : back_ns) + commit_ns,
        .latency_ns = start_ns + (back.packets > 0 ? trip_ns : charge.slowest_ns) + end_ns,
        .cpu_ns = cpu_ns,
        .read_ns = is_answered ? trip_ns : 0,
        .context_ns =
            connection_end_at(&traffic->connection, requester)->type == IBTWIN_QPT_RD ? trip_ns : 0,
        .read_slots = slots || own->depth_zero != DEPTH_ZERO_AS_ONE ? slots : 1,
    };
    if (traffic_is_ping_pong(traffic))
        cost->latency_ns = 2 * cost->delivery_ns;
    if (own->round_depths && slots)
        cost->read_slots = exp2(ceil(log2(slots)));
    return !is_answered || cost->read_slots > 0 ||
           refuse_path(&charge, &out, "wait for ever, as max_rd_atomic is 0");
}

void estimate_charge_threads(struct flow_model *model, const struct traffic_description *traffic,
                             const struct demand *demand, double messages)
{
    struct charge charge = {model, traffic, messages, 0};
    uint32_t poster = demand->is_read ? demand->sink : demand->source;
    const struct hca_profile *own = model->scenario->hosts[poster].hca;
    const struct hca_profile *sink = model->scenario->hosts[demand->sink].hca;
    /* A rank has a QP to send on and one to receive on, at the least. */
    bool is_call = !traffic_is_collective(traffic);
    double from_qps = (double)traffic->qps * (is_call ? traffic->servers.count : 2);
    double to_qps = (double)traffic->qps * (is_call ? traffic->hosts.count : 2);
    bool is_request = is_call && !demand->follows;
    uint64_t cost_ps = post_send_cost_ps(own, 1, 0);
    if (!is_request)
        cost_ps += own->poll_cost_ps;
    if (!is_request && traffic->pattern == PATTERN_RPC)
        cost_ps += traffic->service_ps;
    if (!is_request && traffic->pattern == PATTERN_STORAGE && !traffic_is_storage_write(traffic))
        cost_ps += post_send_cost_ps(own, 1, 0);
    use_threads(&charge, poster, poster == demand->flow.from ? from_qps : to_qps, cost_ps);
    if (!demand->is_read)
        use_threads(&charge, demand->sink, demand->sink == demand->flow.from ? from_qps : to_qps,
                    sink->poll_cost_ps + sink->post_cost_ps);
}
