/* Channels: their queues of events, and the IDs that join and leave them. */
#include "runner/host/cm_ids.h"

struct queued_cm_event {
    struct queued_cm_event *next;
    struct ibtwin_cm_event event;
};

void cm_channel_init(struct ibtwin_cm_channel *channel, struct host *host)
{
    *channel = (struct ibtwin_cm_channel){
        .host = host,
        .spare_events = POOL_OF(struct queued_cm_event, &host->cluster->kernel->arena)};
}

static void append(struct ibtwin_cm_channel *channel, struct queued_cm_event *queued)
{
    queued->next = NULL;
    *(channel->first ? &channel->last->next : &channel->first) = queued;
    channel->last = queued;
}

void cm_id_post(struct ibtwin_cm_id *id, const struct ibtwin_cm_event *event)
{
    struct queued_cm_event *queued = pool_take(&id->channel->spare_events);
    if (!queued) {
        kernel_run_out_of_memory(id->end.host->cluster->kernel);
        return;
    }
    queued->event = *event;
    queued->event.id = id;
    append(id->channel, queued);
    host_changed(id->end.host);
}

bool cm_channel_has_event(struct ibtwin_program *program, void *channel)
{
    (void)program;
    return ((const struct ibtwin_cm_channel *)channel)->first != NULL;
}

bool cm_channel_take(struct ibtwin_cm_channel *channel, struct ibtwin_cm_event *event)
{
    struct queued_cm_event *queued = channel->first;
    if (!queued)
        return false;
    channel->first = queued->next;
    *event = queued->event;
    pool_give(&channel->spare_events, queued);
    if (event->listen_id)
        event->listen_id->backlog++;
    return true;
}

/* Takes the ID's events out of its channel, in order. A listener's are its requests. */
static struct queued_cm_event *withdraw_events(const struct ibtwin_cm_id *id)
{
    struct queued_cm_event *withdrawn = NULL, **end = &withdrawn;
    struct queued_cm_event *queued = id->channel->first;
    id->channel->first = NULL;
    for (struct queued_cm_event *next; queued; queued = next) {
        next = queued->next;
        if (queued->event.id == id || queued->event.listen_id == id) {
            *end = queued;
            end = &queued->next;
        } else {
            append(id->channel, queued);
        }
    }
    *end = NULL;
    return withdrawn;
}

void cm_id_enlist(struct ibtwin_cm_id *id, struct ibtwin_cm_channel *channel)
{
    id->channel = channel;
    id->next = channel->ids;
    id->link = &channel->ids;
    if (id->next)
        id->next->link = &id->next;
    channel->ids = id;
}

static void delist(const struct ibtwin_cm_id *id)
{
    *id->link = id->next;
    if (id->next)
        id->next->link = id->link;
}

static void move_to(struct ibtwin_cm_id *id, struct ibtwin_cm_channel *channel)
{
    delist(id);
    cm_id_enlist(id, channel);
}

void cm_id_migrate(struct ibtwin_cm_id *id, struct ibtwin_cm_channel *channel)
{
    for (struct queued_cm_event *queued = withdraw_events(id), *next; queued; queued = next) {
        next = queued->next;
        move_to(queued->event.id, channel);
        append(channel, queued);
    }
    move_to(id, channel);
    host_changed(channel->host);
}

static void retire(struct ibtwin_cm_id *id)
{
    struct host *host = id->end.host;
    if (id->state == ID_LISTENING)
        cm_stop_listening(&id->listener);
    if (id->state == ID_FINDING_ADDRESS) {
        alarm_set(&id->address_alarm, host->cluster->kernel, TIME_NEVER);
        host->cluster->cm_timer_count--;
    }
    if (id->has_port)
        range_index_remove(&host->cm_ports, &id->by_port);
    id->state = ID_DESTROYED;
    delist(id);
    cm_close(&id->end);
}

void cm_id_destroy(struct ibtwin_cm_id *id)
{
    for (struct queued_cm_event *queued = withdraw_events(id), *next; queued; queued = next) {
        next = queued->next;
        if (queued->event.id != id)
            retire(queued->event.id);
        else if (queued->event.listen_id)
            queued->event.listen_id->backlog++;
        pool_give(&id->channel->spare_events, queued);
    }
    retire(id);
}

void cm_channel_close(struct ibtwin_cm_channel *channel)
{
    while (channel->ids)
        cm_id_destroy(channel->ids);
}
