#include "runner/world/packet_log.h"

struct held_record {
    struct held_record *next;
    struct packet_record record;
    struct wire_packet wire; /* with a payload of its own */
    bool is_settled;
};

static void pass_on_first(struct packet_log *log)
{
    struct held_record *held = log->first;
    log->first = held->next;
    log->hooks->packet_sent(log->hooks->context, &held->record);
    if (held->wire.payload)
        pool_give(&log->network->packets.payloads, held->wire.payload);
    pool_give(&log->spares, held);
}

static void pass_on_settled(struct packet_log *log)
{
    while (log->first && log->first->is_settled)
        pass_on_first(log);
}

static void settle(struct fate_listener *listener, struct packet *packet, enum packet_fate fate)
{
    struct held_record *held = packet->record;
    if (!held)
        return;
    packet->record = NULL;
    held->is_settled = true;
    if (fate != FATE_DELIVERED)
        held->record.fate = fate;
    pass_on_settled(CONTAINER_OF(listener, struct packet_log, listener));
}

void packet_log_init(struct packet_log *log, struct network *network,
                     const struct trace_hooks *hooks)
{
    *log = (struct packet_log){.listener = {settle},
                               .hooks = hooks,
                               .network = network,
                               .spares = POOL_OF(struct held_record, &network->kernel->arena)};
    network->ledger.fates = &log->listener;
}

void packet_log_add(struct packet_log *log, const struct packet_record *record,
                    struct packet *packet)
{
    const struct wire_packet *wire = record->wire;
    struct held_record *held = pool_take(&log->spares);
    uint8_t *payload = wire->payload ? pool_take(&log->network->packets.payloads) : NULL;
    packet->record = NULL;
    if (!held || (wire->payload && !payload)) {
        kernel_run_out_of_memory(log->network->kernel);
        return;
    }
    /* Each copy of a multicast packet has a fate of its own, so its record waits for none. */
    *held = (struct held_record){.record = *record,
                                 .wire = *wire,
                                 .is_settled = record->fate == FATE_DROPPED ||
                                               wire->dlid > WIRE_MAX_UNICAST_LID};
    held->record.wire = &held->wire;
    if (payload)
        held->wire.payload = memcpy(payload, wire->payload, wire->payload_bytes);
    if (!held->is_settled)
        packet->record = held;
    *(log->first ? &log->last->next : &log->first) = held;
    log->last = held;
    pass_on_settled(log);
}

void packet_log_flush(struct packet_log *log)
{
    while (log->first)
        pass_on_first(log);
    if (log->network)
        log->network->ledger.fates = NULL;
}
