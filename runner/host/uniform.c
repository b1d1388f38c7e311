#include "runner/host/uniform.h"

#include "runner/host/arrivals.h"
#include "runner/host/flow.h"
#include "runner/scenario/traffic_rates.h"

struct sender {
    struct arrivals arrivals;
    uint32_t place; /* in the entry's list of hosts */
    /* Connected on first use, in a hash table by destination: most pairs may never meet. */
    struct flow **flows;
    uint32_t flow_count, table_size;
};

static struct flow **slot_for(struct flow **flows, uint32_t table_size, uint32_t to)
{
    uint32_t i = to % table_size;
    while (flows[i] && flow_responder(flows[i]) != to)
        i = (i + 1) % table_size;
    return &flows[i];
}

static bool grow_table(struct sender *sender)
{
    uint32_t table_size = sender->table_size ? 2 * sender->table_size : 4;
    struct flow **flows =
        arena_alloc(&sender->arrivals.traffic->cluster->kernel->arena, table_size, sizeof *flows);
    if (!flows)
        return false;
    for (uint32_t i = 0; i < sender->table_size; i++)
        if (sender->flows[i])
            *slot_for(flows, table_size, flow_responder(sender->flows[i])) = sender->flows[i];
    sender->flows = flows;
    sender->table_size = table_size;
    return true;
}

static struct flow *draw_flow(struct sender *sender)
{
    const struct host_list *list = &sender->arrivals.traffic->description->hosts;
    uint64_t step = 1 + gsl_rng_uniform_int(sender->arrivals.random, list->count - 1);
    struct host_pair hosts = {list->hosts[sender->place],
                              list->hosts[(sender->place + step) % list->count]};
    if (2 * sender->flow_count >= sender->table_size && !grow_table(sender))
        return NULL;
    struct flow **slot = slot_for(sender->flows, sender->table_size, hosts.to);
    if (!*slot) {
        *slot = flow_open(sender->arrivals.traffic, hosts);
        sender->flow_count++;
    }
    return *slot;
}

static void send_one(struct arrivals *arrivals)
{
    struct flow *flow = draw_flow(CONTAINER_OF(arrivals, struct sender, arrivals));
    if (flow)
        flow_offer(flow);
    else
        kernel_run_out_of_memory(arrivals->traffic->cluster->kernel);
}

static bool add_senders(struct traffic *traffic, uint64_t random_key)
{
    const struct traffic_description *description = traffic->description;
    const struct cluster *cluster = traffic->cluster;
    struct sender *senders =
        arena_alloc(&cluster->kernel->arena, description->hosts.count, sizeof *senders);
    bool ok = senders != NULL;
    for (uint32_t place = 0; ok && place < description->hosts.count; place++) {
        uint32_t host = description->hosts.hosts[place];
        senders[place].place = place;
        ok = arrivals_init(&senders[place].arrivals, traffic,
                           random_key_with_number(random_key, host),
                           traffic_mean_gap_ps(cluster->scenario, description, host), send_one);
    }
    return ok;
}

const struct pattern_runner uniform_runner = {.init = add_senders};
