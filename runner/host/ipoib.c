#include "runner/host/ipoib.h"

#include "hca/services.h"
#include "runner/host/connection_manager.h"
#include "runner/host/failures.h"
#include "runner/host/service_calls.h"
#include "runner/host/threads.h"

#define FIRST_SUBNET (UINT32_C(10) << 24)

enum {
    BROADCAST_QKEY = 0x0B1B,
    MOST_ARP_REQUESTS = 3,
};

static const struct finding_kind neighbour_unreachable = {
    "neighbour_unreachable", SEVERITY_ERROR,
    "IPoIB needs a live peer, a route each way, a VL that is served, and a full member of the "
    "partition at one end. Connected mode also needs a free QP at both."};

static const struct traffic_description *description_of(const struct ipoib_interface *interface)
{
    return interface->ipoib->traffic->description;
}

static struct kernel *kernel_of(const struct ipoib_interface *interface)
{
    return interface->host->hca.kernel;
}

static bool is_in_connected_mode(const struct ipoib_interface *interface)
{
    return description_of(interface)->ipoib.mode == IPOIB_CONNECTED;
}

static uint64_t kernel_cost_ps(const struct hca_profile *profile, const struct ip_packet *packet)
{
    return kernel_packet_cost_ps(profile, packet->kind == IP_TCP ? packet->tcp.payload_bytes : 0);
}

/* Sending */

struct ipoib_frame *ipoib_new_frame(struct ipoib_neighbour *to, enum ip_kind kind)
{
    struct ipoib_frame *frame = pool_take(&to->interface->ipoib->frames);
    if (!frame) {
        kernel_run_out_of_memory(kernel_of(to->interface));
        return NULL;
    }
    *frame = (struct ipoib_frame){.request.core.opcode = WR_SEND,
                                  .to = to,
                                  .packet = {.kind = kind,
                                             .source = to->interface->address,
                                             .destination = to->opposite->interface->address}};
    return frame;
}

/* The driver polls its send completions as it sends, and takes no interrupts for them. */
uint64_t ipoib_send_cost_ps(const struct ipoib_frame *frame)
{
    const struct hca_profile *profile = frame->to->interface->host->hca.profile;
    return kernel_cost_ps(profile, &frame->packet) + post_send_cost_ps(profile, 1, 0) +
           profile->poll_cost_ps;
}

void ipoib_transmit(struct ipoib_frame *frame)
{
    const struct ipoib_neighbour *to = frame->to;
    const struct traffic_description *description = description_of(to->interface);
    struct hca_send *request = &frame->request;
    request->core.bytes = ip_packet_bytes(&frame->packet);
    request->core.remote_qkey = BROADCAST_QKEY;
    request->core.remote_qp = to->link_address.qp_number;
    request->address = to->path;
    if (frame->packet.kind == IP_ARP_REQUEST) {
        uint32_t sl = description->connection.usual.sl;
        request->core.remote_qp = WIRE_MULTICAST_QP;
        request->address = (struct hca_address){.dlid = description->ipoib.broadcast_lid,
                                                .sl = sl == UNSET ? 0 : (uint8_t)sl};
        request->grh = to->interface->broadcast_grh;
    }
    bool is_datagram = frame->packet.kind != IP_TCP || !is_in_connected_mode(to->interface);
    /* The peer can learn of this host first. Its ACKs are then lost until its own ARP succeeds. */
    if (is_datagram && !request->core.remote_qp) {
        pool_give(&to->interface->ipoib->frames, frame);
        return;
    }
    struct hca_qp *qp = (is_datagram ? &to->interface->datagrams : &to->connection)->end.qp;
    frame->is_paced_by_thread =
        frame->chore.cost_ps && !qp->core.requester.sending &&
        (request->awaited == WAIT_CPU || request->awaited == WAIT_SERVER_CPU);
    hca_post_send(qp, request, 1);
    hca_settle(qp);
}

static void transmit_paid(struct chore *chore)
{
    ipoib_transmit(CONTAINER_OF(chore, struct ipoib_frame, chore));
}

void ipoib_send_next(struct ipoib_frame *frame, struct worker *worker)
{
    frame->chore.run = transmit_paid;
    worker_do_next(worker, &frame->chore, ipoib_send_cost_ps(frame));
}

/* Only the headers are real. Flows share a QP, so each packet names its own account. */
static void fill_packet(struct hca_qp *qp, const struct hca_send *request, struct packet *packet)
{
    const struct ipoib_frame *frame = CONST_CONTAINER_OF(request, struct ipoib_frame, request);
    bool starts = wire_traits(packet->wire.opcode) & WIRE_STARTS;
    packet->waits = starts || !frame->is_paced_by_thread ? frame->waits : NULL;
    packet->resent |= frame->is_resend && qp->core.service == WIRE_UD;
    if (!starts)
        return;
    packet->wire.payload = pool_take(&qp->hca->packets->payloads);
    if (!packet->wire.payload) {
        kernel_run_out_of_memory(qp->hca->kernel);
        return;
    }
    memset(packet->wire.payload, 0, packet->wire.payload_bytes);
    ip_packet_encode(&frame->packet, packet->wire.payload);
}

/* Neighbours */

static struct ipoib_socket *first_open(struct ipoib_socket *socket)
{
    while (socket && !socket->is_open)
        socket = socket->next;
    return socket;
}

static void lose(struct ipoib_neighbour *neighbour)
{
    neighbour->state = NEIGHBOUR_LOST;
    alarm_set(&neighbour->arp_timer, kernel_of(neighbour->interface), TIME_NEVER);
    for (struct ipoib_socket *socket = neighbour->first_socket; (socket = first_open(socket));
         socket = socket->next)
        neighbour->interface->ipoib->user->broken(socket);
}

static void give_up(struct ipoib_neighbour *neighbour, const char *reason)
{
    const struct ipoib_interface *interface = neighbour->interface;
    findings_add(interface->host->cluster->findings, &neighbour_unreachable,
                 "%s: %s gave up on %s at %s, because %s.", description_of(interface)->name,
                 host_name(interface->host), host_name(neighbour->opposite->interface->host),
                 time_text(kernel_of(interface)->now_ps).text, reason);
    lose(neighbour);
}

static void open_sockets(struct ipoib_neighbour *neighbour)
{
    if (neighbour->state != NEIGHBOUR_RESOLVED)
        return;
    neighbour->state = NEIGHBOUR_REACHABLE;
    for (struct ipoib_socket *socket = neighbour->first_socket; (socket = first_open(socket));
         socket = socket->next)
        neighbour->interface->ipoib->user->opened(socket);
}

/* An end that only acknowledges can break a connection too, and its peer never learns why. */
static bool strands_peer(const struct ipoib_neighbour *neighbour, const struct hca_qp *qp)
{
    return qp == neighbour->connection.end.qp && neighbour->state != NEIGHBOUR_LOST &&
           !neighbour->interface->host->is_dead && first_open(neighbour->opposite->first_socket);
}

static void send_completed(struct hca_qp *qp, struct hca_send *request)
{
    struct ipoib_frame *frame = CONTAINER_OF(request, struct ipoib_frame, request);
    if (request->core.status != WC_SUCCESS &&
        (first_open(frame->to->first_socket) || strands_peer(frame->to, qp))) {
        explain_failed_send(qp, request, false);
        lose(frame->to);
    }
    pool_give(&frame->to->interface->ipoib->frames, frame);
}

void ipoib_end_setup(struct hca_qp *qp)
{
    struct ipoib_neighbour *neighbour =
        CONTAINER_OF(endpoint_of(qp), struct ipoib_neighbour, connection.end);
    neighbour->is_connected = qp->core.state == QP_RTS;
    if (!neighbour->is_connected) {
        lose(neighbour);
        lose(neighbour->opposite);
    } else if (neighbour->opposite->is_connected) {
        open_sockets(neighbour);
        open_sockets(neighbour->opposite);
    }
}

static const struct qp_owner owner;

static bool has_free_qp(const struct ipoib_neighbour *neighbour)
{
    const struct hca *hca = &neighbour->interface->host->hca;
    return hca->qp_count < hca->profile->max_qp;
}

/* One connection serves two interfaces both ways, and the first that needs it is the active end. */
static void connect_to(struct ipoib_neighbour *neighbour)
{
    struct ipoib_neighbour *opposite = neighbour->opposite;
    struct traffic *traffic = neighbour->interface->ipoib->traffic;
    if (!has_free_qp(neighbour) || !has_free_qp(opposite)) {
        give_up(neighbour, "one of their adapters has reached its max_qp");
        return;
    }
    if (!endpoints_connect(traffic, neighbour->first_socket->flow, &owner,
                           &neighbour->connection.end, &opposite->connection.end)) {
        kernel_run_out_of_memory(traffic->cluster->kernel);
    } else if (traffic->description->connection.setup == SETUP_CM) {
        cm_start_latest(traffic->cluster, neighbour->interface->datagrams.end.worker,
                        opposite->interface->datagrams.end.worker);
    } else {
        /* What a request for a connection would carry. The scenario's LIDs may be out of date. */
        neighbour->connection.end.qp->address.dlid = neighbour->path.dlid;
        opposite->connection.end.qp->address.dlid = neighbour->interface->host->hca.port->lid;
        neighbour->is_connected = opposite->is_connected = true;
        open_sockets(neighbour);
    }
}

/* A real driver asks the manager for the path to the GID. Here it is read off the packet. */
static void learn(struct ipoib_neighbour *neighbour, const struct ipoib_arrival *arrival)
{
    const struct ipoib_interface *interface = neighbour->interface;
    neighbour->link_address = arrival->packet.arp.sender;
    neighbour->path = (struct hca_address){
        .dlid = arrival->source_lid,
        .sl =
            cluster_path_sl(interface->host->cluster, &description_of(interface)->connection.usual,
                            interface->host->index, neighbour->opposite->interface->host->index)};
    alarm_set(&neighbour->arp_timer, kernel_of(interface), TIME_NEVER);
    if (neighbour->state < NEIGHBOUR_RESOLVED)
        neighbour->state = NEIGHBOUR_RESOLVED;
}

static void proceed(struct ipoib_neighbour *neighbour)
{
    if (!is_in_connected_mode(neighbour->interface) ||
        (neighbour->is_connected && neighbour->opposite->is_connected))
        open_sockets(neighbour);
    else if (first_open(neighbour->first_socket) && !neighbour->connection.end.qp)
        connect_to(neighbour);
}

/* ARP */

static void send_arp(struct ipoib_neighbour *to, enum ip_kind kind)
{
    const struct ipoib_interface *interface = to->interface;
    struct ipoib_frame *frame = ipoib_new_frame(to, kind);
    if (!frame)
        return;
    frame->packet.arp.sender =
        (struct link_address){interface->host->hca.guid, interface->datagrams.end.qp->core.number,
                              is_in_connected_mode(interface)};
    if (kind == IP_ARP_REPLY)
        frame->packet.arp.target = to->link_address;
    ipoib_send_next(frame, interface->datagrams.end.worker);
}

static void ask(struct ipoib_neighbour *neighbour)
{
    struct kernel *kernel = kernel_of(neighbour->interface);
    if (neighbour->arp_requests++ == MOST_ARP_REQUESTS) {
        give_up(neighbour, "none of its 3 ARP requests was answered");
        return;
    }
    alarm_set(&neighbour->arp_timer, kernel,
              kernel->now_ps + description_of(neighbour->interface)->ipoib.arp_timeout_ps);
    send_arp(neighbour, IP_ARP_REQUEST);
}

static void ask_again(struct action *action)
{
    ask(CONTAINER_OF(action, struct ipoib_neighbour, arp_timer.action));
}

void ipoib_reach(struct ipoib_neighbour *neighbour)
{
    if (neighbour->state != NEIGHBOUR_UNKNOWN)
        return;
    neighbour->state = NEIGHBOUR_SOUGHT;
    ask(neighbour);
}

void ipoib_doubt(struct ipoib_neighbour *neighbour)
{
    if (!is_in_connected_mode(neighbour->interface))
        send_arp(neighbour, IP_ARP_REQUEST);
}

static struct ipoib_neighbour *find_neighbour(const struct ipoib_interface *interface,
                                              uint32_t address)
{
    struct ipoib_neighbour *neighbour = interface->neighbours;
    while (neighbour && neighbour->opposite->interface->address != address)
        neighbour = neighbour->next;
    return neighbour;
}

/* Every member of the group pays for a request. Its target also learns who asked (RFC 826). */
static void take_unclaimed(struct chore *chore)
{
    struct ipoib_arrival *arrival = CONTAINER_OF(chore, struct ipoib_arrival, chore);
    const struct ip_packet *packet = &arrival->packet;
    bool is_arp = packet->kind == IP_ARP_REQUEST || packet->kind == IP_ARP_REPLY;
    struct ipoib_neighbour *neighbour = is_arp && packet->destination == arrival->interface->address
                                            ? find_neighbour(arrival->interface, packet->source)
                                            : NULL;
    if (neighbour) {
        learn(neighbour, arrival);
        if (packet->kind == IP_ARP_REQUEST)
            send_arp(neighbour, IP_ARP_REPLY);
        proceed(neighbour);
    }
    ipoib_release(arrival);
}

/* Receiving. The ring is refilled ahead of the stack, so only the windows bound what waits. */

static uint32_t count_receives(const struct hca_qp *qp)
{
    return endpoint_of(qp)->traffic->description->connection.usual.max_recv_wr;
}

static struct receive_request *take_receive(struct hca_qp *qp, const struct wire_packet *packet,
                                            uint32_t least_bytes)
{
    (void)least_bytes;
    struct ipoib_interface *interface =
        CONTAINER_OF(endpoint_of(qp), struct ipoib_queue, end)->interface;
    struct ipoib_arrival *arrival = pool_take(&interface->ipoib->arrivals);
    if (!arrival) {
        kernel_run_out_of_memory(qp->hca->kernel);
        return NULL;
    }
    *arrival =
        (struct ipoib_arrival){.request.bytes = IPOIB_HEADER_BYTES + IPOIB_CONNECTED_MTU_BYTES,
                               .interface = interface,
                               .packet = ip_packet_decode(packet->payload, packet->payload_bytes),
                               .source_lid = packet->slid};
    return &arrival->request;
}

/* Headers and duplicates are no part of the payload, so the layer above counts that. */
static void delivered(struct hca_qp *qp, uint32_t bytes, uint64_t wire_ps)
{
    (void)qp;
    (void)bytes;
    (void)wire_ps;
}

void ipoib_receive(struct ipoib_arrival *arrival, struct worker *worker,
                   void (*take)(struct chore *chore))
{
    const struct hca_profile *profile = worker->host->hca.profile;
    arrival->chore.run = take;
    worker_handle_completion(worker, &arrival->chore, COMPLETION_AFTER_DATA,
                             profile->post_cost_ps + kernel_cost_ps(profile, &arrival->packet));
}

void ipoib_release(struct ipoib_arrival *arrival)
{
    pool_give(&arrival->interface->ipoib->arrivals, arrival);
}

static void receive_completed(struct hca_qp *qp, struct receive_request *request)
{
    struct ipoib_arrival *arrival = CONTAINER_OF(request, struct ipoib_arrival, request);
    const struct ipoib_interface *interface = arrival->interface;
    arrival->landed_ps = qp->hca->kernel->now_ps;
    if (request->status != WC_SUCCESS)
        ipoib_release(arrival);
    else if (arrival->packet.kind != IP_TCP || !interface->ipoib->user->claim(arrival))
        ipoib_receive(arrival, interface->datagrams.end.worker, take_unclaimed);
}

static uint32_t *packet_tally(const struct hca_qp *qp)
{
    return qp->core.service == WIRE_UD ? &endpoint_of(qp)->traffic->awaited_packets : NULL;
}

static const struct qp_owner owner = {.take_receive = take_receive,
                                      .count_receives = count_receives,
                                      .packet_tally = packet_tally,
                                      .delivered = delivered,
                                      .fill_packet = fill_packet,
                                      .send_completed = send_completed,
                                      .receive_completed = receive_completed};

/* Setting up */

static bool bring_up(struct ipoib_interface *interface)
{
    struct traffic *traffic = interface->ipoib->traffic;
    const struct traffic_description *description = traffic->description;
    const struct connection_end *wanted = &description->connection.usual;
    struct hca *hca = &interface->host->hca;
    struct endpoint *end = &interface->datagrams.end;
    interface->datagrams.interface = interface;
    end->traffic = traffic;
    end->worker = traffic_thread(traffic, interface->host->index);
    end->qp = hca_create_qp(
        hca, &(struct hca_qp_spec){WIRE_UD, &owner, end, traffic->index, description->name});
    struct wire_grh grh = {0};
    memcpy(grh.dest_gid, description->ipoib.broadcast_gid.raw, sizeof grh.dest_gid);
    interface->broadcast_grh = hca_keep_grh(hca, grh);
    struct qp_path path = {.pkey_index = (uint16_t)pkey_table_find(hca_pkeys(hca), wanted->pkey)};
    if (!end->worker || !end->qp || !interface->broadcast_grh || !hca_set_path(end->qp, path))
        return false;
    end->qp->is_relaxed = description->is_relaxed;
    hca_modify_qp(
        end->qp,
        &(struct qp_attributes){.qkey = BROADCAST_QKEY, .path_mtu = (uint16_t)wanted->path_mtu},
        QP_RTS);
    /* As Linux's driver does, it blocks its own broadcasts. */
    return hca_attach(end->qp, grh.dest_gid, description->ipoib.broadcast_lid, false) &&
           host_update_membership(interface->host, description->ipoib.broadcast_lid);
}

struct ipoib *ipoib_create(struct traffic *traffic, const struct ipoib_user *user)
{
    const struct host_list *members = &traffic->description->members;
    struct arena *arena = &traffic->cluster->kernel->arena;
    struct ipoib *ipoib =
        arena_alloc(arena, 1, sizeof *ipoib + members->count * sizeof *ipoib->interfaces);
    if (!ipoib)
        return NULL;
    ipoib->traffic = traffic;
    ipoib->user = user;
    ipoib->frames = POOL_OF(struct ipoib_frame, arena);
    ipoib->arrivals = POOL_OF(struct ipoib_arrival, arena);
    for (uint32_t i = 0; i < members->count; i++) {
        uint32_t host = members->hosts[i];
        ipoib->interfaces[i] =
            (struct ipoib_interface){.ipoib = ipoib,
                                     .host = &traffic->cluster->hosts[host],
                                     .address = FIRST_SUBNET + (traffic->index << 16) + host + 1};
        if (!bring_up(&ipoib->interfaces[i]))
            return NULL;
    }
    return ipoib;
}

static struct ipoib_neighbour *introduce(struct ipoib_interface *const interfaces[2])
{
    static const struct action_type type = {.run = ask_again};
    struct kernel *kernel = kernel_of(interfaces[0]);
    struct ipoib_neighbour *pair = arena_alloc(&kernel->arena, 2, sizeof *pair);
    for (uint32_t i = 0; pair && i < 2; i++) {
        pair[i] = (struct ipoib_neighbour){.next = interfaces[i]->neighbours,
                                           .interface = interfaces[i],
                                           .opposite = &pair[!i],
                                           .connection.interface = interfaces[i]};
        alarm_init(&pair[i].arp_timer, kernel, PHASE_SOFTWARE, &type);
        interfaces[i]->neighbours = &pair[i];
    }
    return pair;
}

struct ipoib_neighbour *ipoib_bind(struct ipoib *ipoib, struct ipoib_socket *socket)
{
    const struct traffic_description *description = ipoib->traffic->description;
    struct flow_result *flow = socket->flow;
    struct ipoib_interface *const ends[] = {
        &ipoib->interfaces[traffic_member_place(description, flow->from)],
        &ipoib->interfaces[traffic_member_place(description, flow->to)]};
    struct ipoib_neighbour *neighbour = find_neighbour(ends[0], ends[1]->address);
    if (!neighbour && !(neighbour = introduce(ends)))
        return NULL;
    *(neighbour->first_socket ? &neighbour->last_socket->next : &neighbour->first_socket) = socket;
    neighbour->last_socket = socket;
    socket->is_open = true;

    const struct cluster *cluster = ipoib->traffic->cluster;
    flow->source = flow->from;
    flow->sink = flow->to;
    flow->source_lid = cluster->scenario->topology.nodes[flow->from].lid;
    flow->sink_lid = cluster->scenario->topology.nodes[flow->to].lid;
    flow->sl = cluster_path_sl(cluster, &description->connection.usual, flow->from, flow->to);
    return neighbour;
}
