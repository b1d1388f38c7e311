#include "fabric/link.h"

#include <gsl/gsl_randist.h>
#include <math.h>

#include "fabric/holdups.h"
#include "fabric/pfc.h"
#include "model/random.h"
#include "model/trace.h"

/* Every data VL sends a flow-control packet at least this often (L4). */
enum {
    FLOW_CONTROL_PERIOD_SYMBOLS = 65536
};

void link_init(struct link_port *port, struct kernel *kernel, const struct action_type *arbitration,
               struct link_lane *lanes, uint32_t lane_count)
{
    *port = (struct link_port){.kernel = kernel,
                               .lanes = lanes,
                               .lane_count = (uint8_t)lane_count,
                               .starved_since_ps = TIME_NEVER,
                               .state = PORT_DOWN};
    for (uint32_t lane = 0; lanes && lane < lane_count; lane++)
        lanes[lane].next_lane = (uint8_t)((lane + 1) % lane_count);
    alarm_init(&port->arbitration, kernel, PHASE_ARBITRATION, arbitration);
}

bool link_connect(struct link_port *port, struct link_receiver *receiver, uint8_t receiver_port,
                  const struct cable_settings *cable)
{
    port->pace = pace_from_gbps(cable_gbps(cable));
    port->symbol_ps = 8000 * cable->speed.width / link_speed_gbps(cable->speed);
    port->receiver = receiver;
    port->leads_to_host = receiver->acts_on_tail;
    port->state = PORT_ACTIVE;
    port->receiver_port = receiver_port;
    uint32_t blocks =
        (uint32_t)min_u64(receiver->buffer_bytes / WIRE_CREDIT_BLOCK_BYTES, INT32_MAX);
    for (struct link_lane *lane = port->lanes; lane < port->lanes + port->lane_count; lane++) {
        lane->port = port;
        lane->delay_ps = cable->delay_ps;
        lane->buffer.free_blocks = lane->capacity_blocks = blocks;
        lane->fill_ps =
            pace_duration_ps(port->pace, (uint32_t)min_u64(blocks, LINK_MAX_ADVERTISED_BLOCKS) *
                                             WIRE_CREDIT_BLOCK_BYTES);
        lane->backlog_cause = cause_at(cause_link(port->busy_cause), CAUSE_ROUND_TRIP);
        if (blocks <= LINK_MAX_ADVERTISED_BLOCKS || cable->speed.is_ethernet)
            continue;
        lane->advertised = arena_alloc(&port->kernel->arena, 1, sizeof *lane->advertised);
        if (!lane->advertised)
            return false;
        port->has_extras = true;
        lane->advertised->free_blocks = LINK_MAX_ADVERTISED_BLOCKS;
    }
    return true;
}

RARE_PATH static void wake_when_credited(struct link_port *port, const struct link_lane *lane)
{
    uint64_t date_ps = credits_date_for(&lane->buffer, lane->wanted_blocks);
    if (port->has_extras && lane->advertised)
        date_ps = max_u64(date_ps, credits_date_for(lane->advertised, lane->wanted_blocks));
    alarm_hasten(&port->arbitration, port->kernel,
                 max_u64(date_ps, max_u64(port->busy_until_ps, port->kernel->now_ps)));
}

void link_await_credits(struct link_port *port, uint32_t lane, uint32_t blocks)
{
    if (!port->lanes[lane].wanted_blocks)
        port->lanes[lane].stalled_since_ps = port->kernel->now_ps;
    port->lanes[lane].wanted_blocks = (uint16_t)blocks;
    port->starved_since_ps = min_u64(port->starved_since_ps, port->kernel->now_ps);
    wake_when_credited(port, &port->lanes[lane]);
}

static inline void end_starvation(struct link_port *port)
{
    if (port->starved_since_ps != TIME_NEVER) {
        port->credit_wait_ps += port->kernel->now_ps - port->starved_since_ps;
        port->starved_since_ps = TIME_NEVER;
    }
}

static inline void tell_of_sending(const struct link_port *port, struct packet *packet)
{
    if (port->is_watched)
        port->ledger->watcher->sending(port->ledger->watcher, port, packet);
}

/* The receiver counts the packet's blocks at `counted_ps`, and can then advertise as many more. */
static void spend_advertised(struct link_lane *lane, uint32_t blocks, uint64_t counted_ps)
{
    if (!lane->advertised)
        return;
    credits_spend(lane->advertised, blocks);
    credits_return(lane->advertised, lane->port->kernel, counted_ps + lane->delay_ps, blocks);
}

RARE_PATH static void begin_extras(struct link_port *port, struct packet *packet,
                                   uint64_t counted_ps)
{
    tell_of_sending(port, packet);
    if (port->label_busy_ps)
        port->label_busy_ps[min_u64(packet->connection, port->ledger->last_label)] +=
            pace_duration_ps(port->pace, packet->length_bytes);
    spend_advertised(&port->lanes[packet->lane], packet->credit_blocks, counted_ps);
}

static inline void occupy(struct link_port *port, struct link_lane *lane,
                          const struct packet *packet, uint64_t now_ps, uint64_t duration_ps)
{
    assert(port->busy_until_ps <= now_ps);
    credits_spend(&lane->buffer, packet->credit_blocks);
    lane->wanted_blocks = 0;
    end_starvation(port);
    port->busy_until_ps = now_ps + duration_ps;
    port->busy_ps += duration_ps;
    port->sent_packets++;
    port->sent_words += packet->length_bytes / 4; /* which leaves out the VCRC */
    port->next_lane = lane->next_lane;
}

void link_forward(struct link_port *port, struct packet *packet)
{
    struct kernel *kernel = port->kernel;
    struct link_lane *lane = &port->lanes[packet->lane];
    uint64_t now_ps = kernel->now_ps;
    uint64_t duration_ps = pace_duration_ps(port->pace, packet->length_bytes);
    uint64_t seen_ps = now_ps + lane->delay_ps;
    if (port->has_extras)
        begin_extras(port, packet, seen_ps + duration_ps);
    occupy(port, lane, packet, now_ps, duration_ps);
    struct link_receiver *receiver = port->receiver;
    packet->entry_port = port->receiver_port;
    packet->creditor = lane;
    packet->receiver = receiver;
    packet->tail_ps = seen_ps + duration_ps;
    packet->arrival.type = receiver->arrival;
    if (port->leads_to_host) {
        seen_ps += duration_ps;
        holdups_leave_switches(port, packet);
    }
    kernel_schedule(kernel, seen_ps + receiver->latency_ps, link_arrival_rank(packet),
                    &packet->arrival);
}

static inline void enter_fabric(struct link_port *port, struct packet *packet)
{
    packet->queued_ps = packet->longest_wait_ps = 0;
    if (packet->waits)
        holdups_leave_host(port, packet);
}

void link_send(struct link_port *port, struct packet *packet)
{
    enter_fabric(port, packet);
    link_forward(port, packet);
}

/*
 * The receiver never counts the blocks of a lost packet. The sender's next flow-control packet puts
 * its count right, and the answer brings the credits back (L5).
 */
RARE_PATH void link_send_and_lose(struct link_port *port, struct packet *packet)
{
    struct link_lane *lane = &port->lanes[packet->lane];
    uint64_t now_ps = port->kernel->now_ps;
    uint64_t duration_ps = pace_duration_ps(port->pace, packet->length_bytes);
    uint64_t period_ps = (uint64_t)(FLOW_CONTROL_PERIOD_SYMBOLS * port->symbol_ps + 0.5);
    uint64_t counted_ps = divide_up(now_ps + duration_ps, period_ps) * period_ps + lane->delay_ps;
    begin_extras(port, packet, counted_ps);
    occupy(port, lane, packet, now_ps, duration_ps);
    link_tell_of_loss(port->ledger, port, packet, LOSS_ON_CABLE);
    port->lost_packets++;
    port->lost_words += packet->length_bytes / 4;
    if (!port->pfc)
        credits_return(&lane->buffer, port->kernel, counted_ps + lane->delay_ps,
                       packet->credit_blocks);
}

void link_return_credits(struct link_lane *lane, uint32_t blocks, struct kernel *kernel,
                         uint64_t time_ps)
{
    credits_return(&lane->buffer, kernel, time_ps + lane->delay_ps, blocks);
    if (lane->wanted_blocks)
        wake_when_credited(lane->port, lane);
}

static inline void note_time_in_adapter(const struct packet *packet, uint64_t time_ps)
{
    if (packet->receiver->acts_on_tail && time_ps > packet->tail_ps + packet->receiver->latency_ps)
        holdups_leave_adapter(packet, time_ps);
}

void link_release(const struct packet *packet, struct kernel *kernel, uint64_t time_ps)
{
    note_time_in_adapter(packet, time_ps);
    link_return_credits(packet->creditor, packet->credit_blocks, kernel, time_ps);
}

void link_release_specially(const struct packet *packet, struct kernel *kernel, uint64_t time_ps)
{
    note_time_in_adapter(packet, time_ps);
    if (packet->creditor->port->pfc)
        pfc_release(packet->creditor, packet->length_bytes, time_ps);
    else
        link_return_credits(packet->creditor, packet->credit_blocks, kernel, time_ps);
}

static void forget(struct packet_ledger *ledger, struct packet *packet, enum packet_fate fate)
{
    if (ledger->fates)
        ledger->fates->settled(ledger->fates, packet, fate);
    if (ledger->lost)
        ledger->lost(packet);
    ledger->inside--;
    packet_free(ledger->pool, packet);
}

void link_discard(struct packet *packet, struct packet_ledger *ledger, enum discard_reason reason)
{
    packet->creditor->port->discarded_packets[reason]++;
    link_tell_of_loss(ledger, NULL, packet, (enum loss)reason);
    forget(ledger, packet, reason == DISCARD_UNROUTABLE ? FATE_UNROUTABLE : FATE_DROPPED);
}

void link_drop(struct link_port *port, struct packet *packet)
{
    port->xmit_discards++;
    link_tell_of_loss(port->ledger, port, packet, LOSS_UNSENT);
    forget(port->ledger, packet, FATE_DROPPED);
}

struct bit_errors {
    gsl_rng *random;
    double mean_gap_bits;
    double bits_to_next;
};

bool link_add_bit_errors(struct link_port *port, double rate, uint64_t random_key)
{
    struct bit_errors *errors = arena_alloc(&port->kernel->arena, 1, sizeof *errors);
    if (!errors || !(errors->random = random_stream(&port->kernel->arena, random_key)))
        return false;
    errors->mean_gap_bits = -1 / log1p(-rate);
    errors->bits_to_next = gsl_ran_exponential(errors->random, errors->mean_gap_bits);
    port->errors = errors;
    port->is_special = true;
    return true;
}

/* The receiver finds the CRC wrong, and says nothing (L10). */
static bool has_bit_error(struct link_port *port, const struct packet *packet)
{
    struct bit_errors *errors = port->errors;
    if (!errors || (errors->bits_to_next -= 8.0 * packet->length_bytes) > 0)
        return false;
    errors->bits_to_next = gsl_ran_exponential(errors->random, errors->mean_gap_bits);
    return true;
}

void link_forward_specially(struct link_port *port, struct packet *packet)
{
    if (!has_bit_error(port, packet)) {
        link_forward(port, packet);
        return;
    }
    link_send_and_lose(port, packet);
    forget(port->ledger, packet, FATE_DROPPED);
}

RARE_PATH void link_send_specially(struct link_port *port, struct packet *packet)
{
    enter_fabric(port, packet);
    link_forward_specially(port, packet);
}

void link_send_management(struct link_port *port, struct packet *packet)
{
    tell_of_sending(port, packet);
    uint64_t duration_ps = pace_duration_ps(port->pace, packet->length_bytes);
    port->busy_until_ps = port->kernel->now_ps + duration_ps;
    port->busy_ps += duration_ps;
    port->sent_packets++;
    port->sent_words += packet->length_bytes / 4;
    if (packet->fate == FATE_DROPPED || has_bit_error(port, packet)) {
        port->lost_packets++;
        port->lost_words += packet->length_bytes / 4;
        link_tell_of_loss(port->ledger, port, packet, LOSS_ON_CABLE);
        forget(port->ledger, packet, FATE_DROPPED);
        return;
    }
    packet->creditor = port->lanes;
    packet->receiver = port->receiver;
    packet->entry_port = port->receiver_port;
    packet->arrival.type = port->ledger->management_arrival;
    /* A switch sees the head of the next packet at this very time, and ties must not occur. */
    uint64_t seen_ps = port->busy_until_ps + port->lanes->delay_ps + port->receiver->latency_ps -
                       !port->receiver->acts_on_tail;
    kernel_schedule(port->kernel, seen_ps + packet->delay_ps, link_arrival_rank(packet),
                    &packet->arrival);
    packet->delay_ps = 0;
}

void link_stop_waiting(struct link_port *port)
{
    end_starvation(port);
    for (uint32_t lane = 0; lane < port->lane_count; lane++)
        port->lanes[lane].wanted_blocks = 0;
}

static void stay_silent(struct action *action)
{
    (void)action;
}

void link_silence(struct link_port *port)
{
    static const struct action_type silence = {.run = stay_silent};
    port->arbitration.action.type = &silence;
    alarm_set(&port->arbitration, port->kernel, TIME_NEVER);
    link_stop_waiting(port);
}

struct port_counters link_counters(const struct link_port *port, const struct link_port *peer)
{
    uint64_t now_ps = port->kernel->now_ps;
    uint64_t wait_ps = port->credit_wait_ps + (now_ps - min_u64(port->starved_since_ps, now_ps));
    struct port_counters counters = {
        .xmit_words = port->sent_words,
        .rcv_words = peer->sent_words - peer->lost_words,
        .xmit_packets = port->sent_packets,
        .rcv_packets = peer->sent_packets - peer->lost_packets,
        .xmit_wait_ticks = (uint64_t)((double)wait_ps / port->symbol_ps),
        .rcv_errors = peer->lost_packets + peer->discarded_packets[DISCARD_CORRUPT],
        .rcv_switch_relay_errors = peer->discarded_packets[DISCARD_UNROUTABLE],
        .xmit_discards = port->xmit_discards,
        .expired_packets = port->expired_packets,
        .marked_packets = port->marked_packets,
        .link_downed = port->times_downed,
        .busy_ps = port->busy_ps - (max_u64(port->busy_until_ps, now_ps) - now_ps),
        .credit_wait_ps = wait_ps,
    };
    if (port->pfc)
        pfc_add_counters(port->pfc, &counters);
    return counters;
}
