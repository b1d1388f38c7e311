#include "fabric/host_faults.h"

#include "fabric/host_port.h"
#include "fabric/pfc.h"

/* Packets that are late by the same time stay in order, so each length of delay is a queue. */
struct delay_line {
    struct alarm alarm;
    struct delay_line *next;
    struct host_port *host;
    uint64_t delay_ps;
    struct packet_queue packets; /* each with the time when it is due in `tail_ps` */
};

static void deliver(struct host_port *host, struct packet *packet)
{
    if (packet->fate == FATE_DUPLICATED) {
        struct packet *copy = packet_copy(host->ledger->pool, packet);
        if (copy)
            host->port.receive(host->port.adapter, copy);
        else
            kernel_run_out_of_memory(host->link.kernel);
    }
    host_port_hand_over(host, packet);
}

static void end_delay(struct action *action)
{
    struct delay_line *line = CONTAINER_OF(action, struct delay_line, alarm.action);
    struct packet *packet = packet_queue_pop(&line->packets);
    if (line->packets.last)
        alarm_set(&line->alarm, line->host->link.kernel,
                  packet_queue_first(&line->packets)->tail_ps);
    deliver(line->host, packet);
}

static struct delay_line *delay_line_for(struct host_port *host, uint64_t delay_ps)
{
    static const struct action_type type = {.run = end_delay};
    struct delay_line *line = host->faults.delay_lines;
    while (line && line->delay_ps != delay_ps)
        line = line->next;
    if (line)
        return line;
    line = arena_alloc(&host->link.kernel->arena, 1, sizeof *line);
    if (!line)
        return NULL;
    *line =
        (struct delay_line){.next = host->faults.delay_lines, .host = host, .delay_ps = delay_ps};
    alarm_init(&line->alarm, host->link.kernel, PHASE_LATE_ARRIVAL, &type);
    host->faults.delay_lines = line;
    return line;
}

static void leave_buffer(struct host_port *host, struct packet *packet)
{
    struct kernel *kernel = host->link.kernel;
    link_release_specially(packet, kernel, kernel->now_ps);
    if (!(packet->fate == FATE_DELAYED || packet->fate == FATE_DUPLICATED) || !packet->delay_ps) {
        deliver(host, packet);
        return;
    }
    struct delay_line *line = delay_line_for(host, packet->delay_ps);
    if (!line) {
        kernel_run_out_of_memory(kernel);
        return;
    }
    packet->tail_ps = kernel->now_ps + packet->delay_ps;
    packet_queue_push(&line->packets, packet);
    alarm_hasten(&line->alarm, kernel, packet->tail_ps);
}

/* Draining begins with the packet's head, so a throttle above the link's rate changes nothing. */
static uint64_t throttled_until_ps(const struct host_port *host, const struct packet *packet)
{
    const struct host_faults *faults = &host->faults;
    uint64_t head_ps = packet->tail_ps - pace_duration_ps(host->port.pace, packet->length_bytes);
    return max_u64(faults->drained_ps, head_ps) +
           pace_duration_ps(faults->drain_pace, packet->length_bytes);
}

/* For the packet that has come to the head of the buffer. Returns when it leaves. */
static uint64_t start_draining(struct host_port *host, struct packet *packet)
{
    struct host_faults *faults = &host->faults;
    uint64_t end_ps =
        host->port.admit ? host->port.admit(host->port.adapter, packet) : host->link.kernel->now_ps;
    if (faults->drain_pace.scaled_ps_per_byte)
        end_ps = max_u64(end_ps, throttled_until_ps(host, packet));
    return faults->drained_ps = end_ps;
}

static void end_drain(struct action *action)
{
    struct host_port *host = CONTAINER_OF(action, struct host_port, faults.drain.action);
    struct packet *packet = packet_queue_pop(&host->faults.undrained);
    leave_buffer(host, packet);
    if (host->faults.undrained.last)
        alarm_set(&host->faults.drain, host->link.kernel,
                  start_draining(host, packet_queue_first(&host->faults.undrained)));
}

void host_faults_init(struct host_port *host)
{
    static const struct action_type drain = {.run = end_drain};
    alarm_init(&host->faults.drain, host->link.kernel, PHASE_LATE_ARRIVAL, &drain);
}

static void discard(struct host_port *host, struct packet *packet)
{
    link_release_specially(packet, host->link.kernel, host->link.kernel->now_ps);
    link_discard(packet, host->ledger, host->faults.is_dead ? DISCARD_DEAD : DISCARD_CORRUPT);
}

RARE_PATH void host_faults_receive(struct host_port *host, struct packet *packet)
{
    if (host->link.pfc && !pfc_admit(packet))
        return;
    if (host->ledger->fates && !host->faults.is_dead)
        host->ledger->fates->settled(host->ledger->fates, packet, FATE_DELIVERED);
    if (host->faults.is_dead || packet->fate == FATE_CORRUPTED) {
        discard(host, packet);
    } else if (host->faults.undrained.last) {
        packet_queue_push(&host->faults.undrained, packet);
    } else if (start_draining(host, packet) == host->link.kernel->now_ps) {
        leave_buffer(host, packet);
    } else {
        packet_queue_push(&host->faults.undrained, packet);
        alarm_set(&host->faults.drain, host->link.kernel, host->faults.drained_ps);
    }
}

void host_faults_throttle(struct host_port *host, struct pace pace)
{
    struct host_faults *faults = &host->faults;
    struct kernel *kernel = host->link.kernel;
    if (faults->undrained.last && faults->drain_pace.scaled_ps_per_byte) {
        /* What is left of the packet being drained goes at the new rate. */
        double stretch =
            (double)pace.scaled_ps_per_byte / (double)faults->drain_pace.scaled_ps_per_byte;
        faults->drained_ps =
            kernel->now_ps + (uint64_t)((double)(faults->drained_ps - kernel->now_ps) * stretch);
        alarm_set(&faults->drain, kernel, faults->drained_ps);
    }
    faults->drain_pace = pace;
    host->is_slow = true;
}

void host_faults_kill(struct host_port *host)
{
    struct host_faults *faults = &host->faults;
    faults->is_dead = host->is_slow = true;
    link_silence(&host->link);
    alarm_set(&faults->drain, host->link.kernel, TIME_NEVER);
    while (faults->undrained.last)
        discard(host, packet_queue_pop(&faults->undrained));
    for (struct delay_line *line = faults->delay_lines; line; line = line->next) {
        alarm_set(&line->alarm, host->link.kernel, TIME_NEVER);
        while (line->packets.last)
            link_discard(packet_queue_pop(&line->packets), host->ledger, DISCARD_DEAD);
    }
}
