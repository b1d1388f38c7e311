/* Starts and stops the narrator, and follows packets through the fabric. */
#include "runner/world/narrator.h"

#include "fabric/control.h"
#include "hca/general_agent.h"
#include "model/wire/smp.h"
#include "runner/host/cm_protocol.h"
#include "runner/host/ip_packet.h"

static void listen_to_devices(struct narrator *narrator, bool listens)
{
    struct cluster *cluster = narrator->cluster;
    const struct topology *topology = &cluster->scenario->topology;
    narrator->is_heard = listens;
    for (uint32_t i = 0; i < 2 * topology->cable_count; i++)
        link_set_watched(network_link_port(cluster->network, topology_cabled_port(topology, i)),
                         listens);
    for (uint32_t i = 0; i < topology->host_count; i++)
        cluster->hosts[i].hca.probe = listens ? &narrator_probe : NULL;
    cluster->network->ledger.watcher = listens ? &narrator->watcher : NULL;
}

void narrator_tell(struct narrator *narrator, const struct happening *happening)
{
    const struct trace_hooks *hooks = narrator->cluster->hooks;
    if (!narrator->is_heard)
        return;
    if (narrator->is_in_core && narrator->deferred_count < NARRATOR_MAX_DEFERRED)
        narrator->deferred[narrator->deferred_count++] = *happening;
    else if (!hooks->happened(hooks->context, happening))
        listen_to_devices(narrator, false);
}

struct narrator *narrator_of(const struct hca *hca)
{
    return CONST_CONTAINER_OF(hca, struct host, hca)->cluster->narrator;
}

struct happening narrator_begin(const struct narrator *narrator, enum happening_kind kind,
                                uint32_t node)
{
    return (struct happening){.time_ps = narrator->cluster->kernel->now_ps,
                              .kind = (uint8_t)kind,
                              .node = node,
                              .peer = HAPPENING_NONE,
                              .qp = HAPPENING_NONE,
                              .expected_psn = HAPPENING_NONE,
                              .oldest_psn = HAPPENING_NONE,
                              .credits = HAPPENING_NONE,
                              .reads = HAPPENING_NONE};
}

static void describe_datagram(struct happening *happening, const struct packet *packet)
{
    const uint8_t *mad = packet->wire.payload;
    happening->packet.mad_class = (uint8_t)mad_get(mad, MAD_CLASS);
    happening->packet.mad_method = (uint8_t)mad_get(mad, MAD_METHOD);
    happening->packet.mad_attribute = (uint16_t)mad_get(mad, MAD_ATTRIBUTE);
    if (packet->sender && packet->sender->core.number == GENERAL_QP_NUMBER) {
        happening->sets_up = cm_connection_of(host_of_qp(packet->sender)->cluster, mad);
    } else if (happening->packet.mad_attribute == SMP_PORT_INFO) {
        happening->packet.port_info.port = (uint8_t)mad_get(mad, MAD_MODIFIER);
        happening->packet.port_info.lid = (uint16_t)mad_get(mad, PORT_INFO_LID);
        happening->packet.port_info.state = (uint8_t)mad_get(mad, PORT_INFO_STATE);
    }
}

static void describe_cargo(struct happening *happening, const struct wire_packet *wire)
{
    struct ip_packet ip = ip_packet_decode(wire->payload, wire->payload_bytes);
    if (ip.kind == IP_TCP) {
        bool is_data = ip.tcp.payload_bytes > 0;
        happening->packet.cargo = is_data ? CARGO_TCP_SEGMENT : CARGO_TCP_ACK;
        happening->packet.tcp_number = is_data ? ip.tcp.sequence : ip.tcp.acknowledged;
    } else if (ip.kind != IP_FOREIGN) {
        happening->packet.cargo = ip.kind == IP_ARP_REQUEST ? CARGO_ARP_REQUEST : CARGO_ARP_REPLY;
    }
}

void narrator_describe_packet(struct happening *happening, const struct packet *packet)
{
    const struct wire_packet *wire = &packet->wire;
    if (!happening->connection)
        happening->connection = packet->sender ? packet->sender->name : "management";
    happening->bytes = wire_operation(wire->opcode) == WIRE_RDMA_READ_REQUEST ? wire->dma_bytes
                                                                              : wire->payload_bytes;
    happening->packet.serial = packet->serial;
    happening->packet.psn = wire->psn;
    happening->packet.opcode = wire->opcode;
    happening->packet.syndrome = wire->syndrome;
    happening->packet.is_resent = packet->resent;
    if (wire->dest_qp < HCA_FIRST_QP_NUMBER && wire->payload && wire->payload_bytes == MAD_BYTES)
        describe_datagram(happening, packet);
    else if (packet->sender && packet->sender->owner->fill_packet)
        describe_cargo(happening, wire);
}

static struct cable_end end_of(const struct narrator *narrator, const struct link_port *port)
{
    const struct node *far = &narrator->cluster->scenario->topology.nodes[port->receiver->node];
    return far->ports[port->receiver_port].peer;
}

static uint64_t stalled_ps(const struct link_lane *lane)
{
    return lane->wanted_blocks ? lane->port->kernel->now_ps - lane->stalled_since_ps : 0;
}

/* A management packet that a switch has made has no serial yet. */
static bool starts_at(const struct narrator *narrator, uint32_t node, const struct packet *packet)
{
    return topology_is_host(&narrator->cluster->scenario->topology, node) || !packet->serial;
}

static void tell_of_send(struct narrator *narrator, const struct link_port *port,
                         struct packet *packet)
{
    packet->serial = ++narrator->last_serial;
    struct happening send = narrator_begin(narrator, HAPPENED_SEND, end_of(narrator, port).node);
    if (packet->sender)
        narrator_describe_sender(&send, packet);
    narrator_describe_packet(&send, packet);
    uint32_t addressee = packet->wire.dlid == WIRE_PERMISSIVE_LID
                             ? port->receiver->node
                             : network_node_at_lid(narrator->cluster->network, packet->wire.dlid);
    send.peer = addressee == NO_NODE ? HAPPENING_NONE : addressee;
    if (packet->wire.vl != VL_MANAGEMENT)
        send.duration_ps = stalled_ps(&port->lanes[packet->lane]);
    narrator_tell(narrator, &send);
    if (packet->sender)
        narrator_probe.reviewed(packet->sender);
}

static struct happening begin_at_port(const struct narrator *narrator, enum happening_kind kind,
                                      const struct link_port *port)
{
    struct cable_end end = end_of(narrator, port);
    struct happening happening = narrator_begin(narrator, kind, end.node);
    happening.peer = port->receiver->node;
    happening.packet.port = end.port;
    return happening;
}

static void tell_of_stall(struct narrator *narrator, const struct link_port *port, uint32_t lane,
                          bool is_unfinished)
{
    if (is_unfinished ? !port->lanes[lane].wanted_blocks : !stalled_ps(&port->lanes[lane]))
        return;
    struct happening stall = begin_at_port(narrator, HAPPENED_STALL, port);
    stall.duration_ps = stalled_ps(&port->lanes[lane]);
    stall.packet.vl = narrator->cluster->network->vl_of_lane[lane];
    stall.is_unfinished = is_unfinished;
    narrator_tell(narrator, &stall);
}

static void sending(struct link_watcher *watcher, const struct link_port *port,
                    struct packet *packet)
{
    struct narrator *narrator = CONTAINER_OF(watcher, struct narrator, watcher);
    struct happening hop = begin_at_port(narrator, HAPPENED_HOP, port);
    if (packet->wire.vl != VL_MANAGEMENT)
        tell_of_stall(narrator, port, packet->lane, false);
    if (starts_at(narrator, hop.node, packet))
        tell_of_send(narrator, port, packet);
    narrator_describe_packet(&hop, packet);
    hop.bytes = packet->length_bytes;
    hop.duration_ps = pace_duration_ps(port->pace, packet->length_bytes);
    narrator_tell(narrator, &hop);
}

static void lost(struct link_watcher *watcher, const struct link_port *port, struct packet *packet,
                 enum loss loss)
{
    static const char *const causes[] = {
        [LOSS_NO_ROUTE] = "no route at",          [LOSS_BAD_CRC] = "bad CRC at",
        [LOSS_DEAD_END] = "a dead port at",       [LOSS_ON_CABLE] = "on the cable from",
        [LOSS_UNSENT] = "discarded by a port of", [LOSS_OVERFLOW] = "a full buffer at",
    };
    struct narrator *narrator = CONTAINER_OF(watcher, struct narrator, watcher);
    uint32_t node = port ? end_of(narrator, port).node : packet->receiver->node;
    if (loss == LOSS_UNSENT && port && starts_at(narrator, node, packet))
        tell_of_send(narrator, port, packet);
    struct happening happening = narrator_begin(narrator, HAPPENED_LOSS, node);
    narrator_describe_packet(&happening, packet);
    happening.detail = causes[loss];
    narrator_tell(narrator, &happening);
}

static void managed(struct link_watcher *watcher, const struct packet *packet)
{
    struct narrator *narrator = CONTAINER_OF(watcher, struct narrator, watcher);
    struct happening arrival = narrator_begin(narrator, HAPPENED_ARRIVAL, packet->receiver->node);
    narrator_describe_packet(&arrival, packet);
    narrator_tell(narrator, &arrival);
}

bool narrator_attach(struct cluster *cluster)
{
    if (!cluster->hooks->happened)
        return true;
    struct narrator *narrator = arena_alloc(&cluster->kernel->arena, 1, sizeof *narrator);
    if (!narrator)
        return false;
    narrator->cluster = cluster;
    narrator->watcher = (struct link_watcher){sending, lost, managed};
    narrator->observer = narrator_observer;
    narrator->observer.next = cluster->observers;
    cluster->observers = &narrator->observer;
    cluster->narrator = narrator;
    listen_to_devices(narrator, true);
    return true;
}

void narrator_detach(struct cluster *cluster)
{
    if (cluster->narrator)
        listen_to_devices(cluster->narrator, false);
}

void narrator_finish(struct cluster *cluster)
{
    struct narrator *narrator = cluster->narrator;
    if (!narrator || !narrator->is_heard)
        return;
    const struct topology *topology = &cluster->scenario->topology;
    for (uint32_t i = 0; i < 2 * topology->cable_count; i++) {
        const struct link_port *port =
            network_link_port(cluster->network, topology_cabled_port(topology, i));
        for (uint32_t lane = 0; lane < port->lane_count; lane++)
            tell_of_stall(narrator, port, lane, true);
    }
    listen_to_devices(narrator, false);
}
