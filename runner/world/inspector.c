/* The fate of each packet that a host sends, and its record for the traces. */
#include "hca/ordering.h"
#include "runner/world/internal.h"

void world_note_loss(const struct packet *packet)
{
    if (packet->sender)
        packet->sender->last_loss_ps = packet->sender->hca->kernel->now_ps;
}

/* A switch may have sent it by a busier path, which to the ends is only a delay. */
static enum packet_fate choose_path(struct world *world, uint32_t host, const struct packet *packet)
{
    if (!network_trace(world->network, host, packet->wire.dlid).has_alternatives)
        return FATE_DELIVERED;
    uint64_t delay_ps =
        choose(packet->sender->ordering->asker, CHOICE_ADAPTIVE_PATH, 0, &packet->origin).delay_ps;
    world->network->inspector.delay_ps = delay_ps;
    return delay_ps ? FATE_DELAYED : FATE_DELIVERED;
}

static enum packet_fate inspect(void *context, uint32_t host, struct packet *packet)
{
    struct world *world = context;
    enum packet_fate fate = faults_decide(&world->faults, host, packet);
    if (fate == FATE_DROPPED || fate == FATE_CORRUPTED)
        world_note_loss(packet);
    if (fate == FATE_DELIVERED && packet->is_adaptive && packet->sender->ordering)
        fate = choose_path(world, host, packet);
    if (!world->hooks.packet_sent)
        return fate;
    const struct host *to = cluster_host_at_lid(&world->cluster, packet->wire.dlid);
    if (fate == FATE_DELIVERED && !world->scenario->is_roce && packet->wire.vl != VL_MANAGEMENT &&
        packet->wire.dlid <= WIRE_MAX_UNICAST_LID &&
        !network_hops(world->network, host, packet->wire.dlid))
        fate = FATE_UNROUTABLE;
    struct packet_record record = {
        .time_ps = world->kernel->now_ps,
        .from = host,
        .to = to ? to->index : NO_NODE,
        .connection = packet->sender ? packet->sender->name : "management",
        .wire = &packet->wire,
        .resent = packet->resent,
        .fate = fate,
        .source_port = packet->source_port,
    };
    if (world->scenario->is_roce)
        packet_log_add(&world->packet_log, &record, packet);
    else
        world->hooks.packet_sent(world->hooks.context, &record);
    return fate;
}

void world_attach_inspector(struct world *world)
{
    if (world->hooks.packet_sent && world->scenario->is_roce)
        packet_log_init(&world->packet_log, world->network, &world->hooks);
    if (world->hooks.packet_sent || world->scenario->fault_count || world->cluster.chooser)
        world->network->inspector = (struct packet_inspector){.context = world, .inspect = inspect};
}
