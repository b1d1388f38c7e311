#include "runner/host/uniform.h"

#include <gsl/gsl_randist.h>

#include "model/random.h"
#include "runner/host/flow.h"

struct sender {
    struct alarm alarm;
    struct traffic *traffic;
    gsl_rng *random;
    uint32_t place; /* in the entry's list of hosts */
    uint64_t messages_left;
    double mean_gap_ps;
    /* Connected on first use, in a hash table by destination: most pairs may never meet. */
    struct flow **flows;
    uint32_t flow_count, table_size;
};

static struct flow **slot_for(struct flow **flows, uint32_t table_size, uint32_t to)
{
    uint32_t i = to % table_size;
    while (flows[i] && flows[i]->result.to != to)
        i = (i + 1) % table_size;
    return &flows[i];
}

static bool grow_table(struct sender *sender)
{
    uint32_t table_size = sender->table_size ? 2 * sender->table_size : 4;
    struct flow **flows =
        arena_alloc(&sender->traffic->cluster->kernel->arena, table_size, sizeof *flows);
    if (!flows)
        return false;
    for (uint32_t i = 0; i < sender->table_size; i++)
        if (sender->flows[i])
            *slot_for(flows, table_size, sender->flows[i]->result.to) = sender->flows[i];
    sender->flows = flows;
    sender->table_size = table_size;
    return true;
}

static struct flow *draw_flow(struct sender *sender)
{
    const struct host_list *list = &sender->traffic->description->hosts;
    uint64_t step = 1 + gsl_rng_uniform_int(sender->random, list->count - 1);
    struct host_pair hosts = {list->hosts[sender->place],
                              list->hosts[(sender->place + step) % list->count]};
    if (2 * sender->flow_count >= sender->table_size && !grow_table(sender))
        return NULL;
    struct flow **slot = slot_for(sender->flows, sender->table_size, hosts.to);
    if (!*slot) {
        *slot = flow_open(sender->traffic, hosts);
        sender->flow_count++;
    }
    return *slot;
}

/* A sender with a duration stays until its end, so that the run lasts at least that long. */
static void wait_for_next(struct sender *sender, uint64_t from_ps)
{
    double gap_ps = gsl_ran_exponential(sender->random, sender->mean_gap_ps) + 0.5;
    uint64_t due_ps = from_ps + (gap_ps < (double)TIME_MAX_PS ? (uint64_t)gap_ps : TIME_MAX_PS);
    alarm_set(&sender->alarm, sender->traffic->cluster->kernel,
              min_u64(due_ps, sender->traffic->stop_ps));
}

static void send_one(struct action *action)
{
    struct sender *sender = CONTAINER_OF(action, struct sender, alarm.action);
    struct kernel *kernel = sender->traffic->cluster->kernel;
    if (kernel->now_ps >= sender->traffic->stop_ps) {
        traffic_end_source(sender->traffic);
        return;
    }
    struct flow *flow = draw_flow(sender);
    if (!flow) {
        kernel_run_out_of_memory(kernel);
        return;
    }
    flow_offer(flow);
    if (--sender->messages_left)
        wait_for_next(sender, kernel->now_ps);
    else
        traffic_end_source(sender->traffic);
}

/* The bytes that one message puts on the wire in the direction of its payload. */
static double message_wire_bytes(const struct traffic_description *description,
                                 const struct connection_end *end)
{
    uint32_t bytes = (uint32_t)description->size_bytes;
    uint32_t packets = wire_packet_count(bytes, end->path_mtu);
    double wire_bytes = (double)packets * WIRE_BARE_BYTES + (double)(divide_up(bytes, 4) * 4);
    switch (description->op) {
    case TRAFFIC_READ:
        return wire_bytes + (packets == 1 ? 1 : 2) * WIRE_AETH_BYTES;
    case TRAFFIC_WRITE:
        return wire_bytes + WIRE_RETH_BYTES;
    case TRAFFIC_FETCH_ADD:
        return wire_length_bytes(WIRE_FETCH_ADD, 0);
    default:
        return wire_bytes + (end->type == IBTWIN_QPT_UD ? WIRE_DETH_BYTES : 0);
    }
}

static double mean_gap_ps(const struct traffic *traffic, uint32_t host)
{
    const struct traffic_description *description = traffic->description;
    const struct topology *topology = &traffic->cluster->scenario->topology;
    double gbps = cable_gbps(&topology->cables[topology->nodes[host].ports[1].cable].settings);
    const struct connection_end *end = connection_end_at(&description->connection, host);
    return message_wire_bytes(description, end) * 8000 / (gbps * description->load);
}

bool uniform_init(struct traffic *traffic, uint64_t random_key)
{
    const struct traffic_description *description = traffic->description;
    struct kernel *kernel = traffic->cluster->kernel;
    struct sender *senders = arena_alloc(&kernel->arena, description->hosts.count, sizeof *senders);
    if (!senders)
        return false;
    for (uint32_t place = 0; place < description->hosts.count; place++) {
        uint32_t host = description->hosts.hosts[place];
        struct sender *sender = &senders[place];
        *sender = (struct sender){
            .traffic = traffic,
            .random = random_stream(&kernel->arena, random_key_with_number(random_key, host)),
            .place = place,
            .messages_left = description->count ? description->count : UINT64_MAX,
            .mean_gap_ps = mean_gap_ps(traffic, host),
        };
        if (!sender->random)
            return false;
        static const struct action_type type = {.run = send_one};
        alarm_init(&sender->alarm, kernel, PHASE_SOFTWARE, &type);
        traffic->sources++;
    }
    traffic->senders = senders;
    return true;
}

void uniform_start(struct traffic *traffic, uint64_t start_ps)
{
    for (uint32_t place = 0; place < traffic->description->hosts.count; place++)
        wait_for_next(&traffic->senders[place], start_ps);
}
