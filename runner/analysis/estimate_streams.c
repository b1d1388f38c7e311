/* Turns the demands of a traffic entry into streams. */
#include <math.h>
#include <stdlib.h>

#include "model/grow.h"
#include "model/time.h"
#include "runner/analysis/estimate_model.h"

enum {
    MOST_STREAMS = 1100000,
};

struct demand_list {
    struct demand *items;
    uint32_t count, capacity;
};

struct builder {
    struct flow_model *model;
    const struct traffic_description *traffic;
    uint32_t entry;
    struct demand_list group; /* of one flow or step */
};

/* Takes over the unit that has been put together. `*slowest_ns` is its time on one resource. */
static struct stream *new_stream(struct builder *builder, double *slowest_ns)
{
    struct flow_model *model = builder->model;
    struct use *uses = arena_alloc(&model->arena, model->touched_count, sizeof *uses);
    if (!uses || !GROW(model->streams, model->stream_count, model->stream_capacity))
        return NULL;
    struct stream *stream = &model->streams[model->stream_count++];
    *stream = (struct stream){.claim = {uses, model->touched_count, .most_per_ns = INFINITY},
                              .entry = builder->entry};
    model->entries[builder->entry].stream_count++;
    *slowest_ns = 0;
    for (uint32_t i = 0; i < model->touched_count; i++) {
        uint32_t resource = model->touched[i];
        uses[i] = (struct use){resource, model->busy_ns[resource]};
        model->busy_ns[resource] = 0;
        if (uses[i].busy_ns > *slowest_ns) {
            *slowest_ns = uses[i].busy_ns;
            stream->own_limit = estimate_resource_limit(model, resource);
        }
    }
    model->touched_count = 0;
    return stream;
}

/* The least time from one unit to the next, and what sets it. */
struct pacing {
    double gap_ns;
    enum limit limit;
};

static void slow_to(struct pacing *pacing, double gap_ns, enum limit limit)
{
    if (gap_ns > pacing->gap_ns)
        *pacing = (struct pacing){gap_ns, limit};
}

/* How long so many units take through a window, each `gap_ns` after the last at the soonest. */
static double windowed_ns(double units, double window, double trip_ns, double gap_ns)
{
    double later = fmax(0, units - 1);
    return fmax(later * gap_ns, floor(later / window) * trip_ns + fmod(later, window) * gap_ns);
}

/* Room comes only with a signalled completion, and is used only by a whole chain. */
static double window_gap_ns(const struct traffic_description *traffic, double latency_ns,
                            double least_gap_ns)
{
    uint32_t window = traffic_window(traffic);
    double batch = fmin(fmax(traffic->cq_mod, traffic->post_list), window);
    double spare = fmod(window, batch);
    return (latency_ns + (batch - 1 - spare) * least_gap_ns) / (window - spare) / traffic->qps;
}

/* As in a run, a wait for an answer is the limit once it takes longer than the sending does. */
static void name_pace(struct stream *stream, const struct flow_model *model, struct pacing pacing,
                      double busy_ns, double sending_share, uint32_t host)
{
    bool is_wait = pacing.limit != LIMIT_CPU && pacing.limit != LIMIT_OFFERED_LOAD;
    if (pacing.gap_ns > (is_wait ? fmax(1, 2 * sending_share) : 1) * busy_ns)
        stream->own_limit =
            (struct limit_at){pacing.limit, place_of_host(&model->scenario->topology, host)};
}

/* All the QPs of an RD flow share a context. Gives the time until the last message starts. */
static double pace_by_context(struct pacing *pacing, double messages, double context_ns)
{
    if (context_ns == 0 || messages <= 1)
        return 0;
    slow_to(pacing, context_ns, LIMIT_SEND_WINDOW);
    return (messages - 1) * context_ns;
}

static double context_window(double context_ns)
{
    return context_ns > 0 ? 1 : INFINITY;
}

/* A flow, with all of its directions: a request and its reply go at one rate. */
static bool add_flow(struct builder *builder)
{
    const struct traffic_description *traffic = builder->traffic;
    const struct demand_list *group = &builder->group;
    const struct demand *main = group->items;
    for (uint32_t i = 1; i < group->count; i++)
        if (demand_bytes(&group->items[i]) > demand_bytes(main))
            main = &group->items[i];
    struct message_cost cost = {0};
    double latency_ns = (double)traffic->service_ps / PS_PER_NS;
    double unit_bytes = 0;
    double context_ns = 0;
    for (const struct demand *each = group->items; each < group->items + group->count; each++) {
        struct message_cost part;
        bool is_charged = demand_bytes(each) >= LEAST_LEG_SHARE * demand_bytes(main);
        if (!estimate_charge(builder->model, traffic, each, is_charged, &part))
            return false;
        if (group->count > 1)
            estimate_charge_threads(builder->model, traffic, each, 1);
        latency_ns += group->count > 1 ? part.delivery_ns : part.latency_ns;
        unit_bytes += each->message_bytes;
        context_ns = fmax(context_ns, part.context_ns);
        if (each == main)
            cost = part;
    }
    double busy_ns = 0;
    struct stream *stream = new_stream(builder, &busy_ns);
    if (!stream)
        return error_out_of_memory(builder->model->error);
    stream->claim.turns = cost.packets;
    stream->unit_bytes = unit_bytes;
    stream->units = main->messages;
    stream->outstanding = main->outstanding;
    stream->latency_ns = latency_ns;
    stream->requester = main->flow.from;

    struct pacing pacing = {0};
    double slots = cost.read_slots * traffic->qps;
    slow_to(&pacing, cost.cpu_ns, LIMIT_CPU);
    double least_gap_ns = fmax(busy_ns, pacing.gap_ns);
    double starts_ns = windowed_ns(main->messages, main->outstanding, latency_ns, least_gap_ns);
    if (main->messages > main->outstanding)
        slow_to(&pacing, window_gap_ns(traffic, latency_ns, least_gap_ns), LIMIT_SEND_WINDOW);
    starts_ns = fmax(starts_ns, pace_by_context(&pacing, main->messages, context_ns));
    if (context_ns == 0 && cost.read_ns > 0 && main->messages > slots &&
        slots < main->outstanding) {
        slow_to(&pacing, cost.read_ns / slots, LIMIT_READ_DEPTH);
        starts_ns = fmax(starts_ns, windowed_ns(main->messages, slots, cost.read_ns, least_gap_ns));
    }
    double closed_gap_ns = fmax(busy_ns, pacing.gap_ns);
    stream->tail_ns =
        fmax(0, isinf(main->messages) ? latency_ns - closed_gap_ns
                                      : starts_ns + latency_ns - main->messages * closed_gap_ns);
    if (!isinf(main->offered_gbps) && demand_bytes(main) > 0) {
        double gap_ns = demand_bytes(main) * 8 / main->offered_gbps;
        builder->model->entries[builder->entry].is_open_loop = true;
        slow_to(&pacing, gap_ns, LIMIT_OFFERED_LOAD);
        stream->tail_ns = latency_ns;
        if (isinf(stream->units))
            stream->units = (double)traffic->duration_ps / PS_PER_NS / gap_ns;
    }
    if (pacing.gap_ns > 0)
        stream->claim.most_per_ns = 1 / pacing.gap_ns;
    /* The first packet of each window is part of the round trip. */
    double window = pacing.limit == LIMIT_READ_DEPTH ? slots : main->outstanding;
    window = fmin(window, context_window(context_ns));
    name_pace(stream, builder->model, pacing, busy_ns, 1 - 1 / (window * cost.packets),
              pacing.limit == LIMIT_READ_DEPTH && main->is_read ? main->sink : main->flow.from);
    return true;
}

/*
 * All flows of a step move together, as no rank goes on before the slowest has delivered. A chunk's
 * flight is hidden by the chunks behind it, as far as they and the window last.
 */
static bool add_step(struct builder *builder)
{
    struct flow_model *model = builder->model;
    struct demand_list step = builder->group;
    double packets = 0;
    double bytes = 0;
    double most_bytes = 0;
    double flight_ns = 0;
    struct pacing pacing = {0};
    for (const struct demand *each = step.items; each < step.items + step.count; each++) {
        struct message_cost cost;
        if (!estimate_charge(model, builder->traffic, each, each->messages, &cost))
            return false;
        estimate_charge_threads(model, builder->traffic, each, each->messages);
        packets = fmax(packets, cost.packets * each->messages);
        bytes += each->message_bytes * each->messages;
        most_bytes = fmax(most_bytes, each->message_bytes * each->messages);
        flight_ns += (cost.delivery_ns - cost.busy_ns) / step.count;
        slow_to(&pacing, each->messages * cost.latency_ns / each->outstanding, LIMIT_SEND_WINDOW);
        slow_to(&pacing, each->messages * cost.context_ns, LIMIT_SEND_WINDOW);
    }
    double busy_ns = 0;
    struct stream *stream = new_stream(builder, &busy_ns);
    if (!stream)
        return error_out_of_memory(model->error);
    double chunk_share = (double)builder->traffic->chunk_bytes /
                         fmax(most_bytes, (double)builder->traffic->chunk_bytes);
    slow_to(&pacing, busy_ns * chunk_share + flight_ns, LIMIT_LATENCY);
    name_pace(stream, model, pacing, busy_ns, 1, step.items->source);
    stream->latency_ns = fmax(busy_ns, pacing.gap_ns);
    stream->claim.turns = packets;
    stream->claim.most_per_ns = 1 / stream->latency_ns;
    stream->unit_bytes = bytes;
    stream->units = 1.0 + step.items->repeats;
    return true;
}

static bool end_group(struct builder *builder)
{
    struct flow_model *model = builder->model;
    if (!builder->group.count)
        return true;
    if (model->stream_count >= MOST_STREAMS)
        return error_input(model->error,
                           "%s: traffic.%s: this makes more than %d flows, which would take too "
                           "long to estimate; use fewer hosts, or a pattern such as permutation",
                           model->scenario->file_name, builder->traffic->name, MOST_STREAMS);
    const struct demand *first = builder->group.items;
    if (!traffic_is_collective(builder->traffic)) {
        model->qp_counts[first->flow.from] += builder->traffic->qps;
        model->qp_counts[first->flow.to] += builder->traffic->qps;
    }
    bool ok = traffic_is_collective(builder->traffic) ? add_step(builder) : add_flow(builder);
    builder->group.count = 0;
    return ok;
}

static bool joins_group(const struct builder *builder, const struct demand *demand)
{
    const struct demand *first = builder->group.items;
    if (!builder->group.count)
        return true;
    if (traffic_is_collective(builder->traffic))
        return demand->step == first->step;
    return demand->follows;
}

static bool take_demand(void *context, const struct demand *demand)
{
    struct builder *builder = context;
    struct demand_list *group = &builder->group;
    if ((!joins_group(builder, demand) && !end_group(builder)) ||
        !GROW(group->items, group->count, group->capacity))
        return false;
    group->items[group->count++] = *demand;
    return true;
}

bool estimate_add_streams(struct flow_model *model, uint32_t entry)
{
    struct builder builder = {model, &model->scenario->traffic[entry], .entry = entry};
    model->entries[entry].first_stream = model->stream_count;
    model->entries[entry].is_stepped = traffic_is_collective(builder.traffic);
    bool ok = demand_visit(model->scenario, builder.traffic, take_demand, &builder) &&
              end_group(&builder);
    free(builder.group.items);
    return ok || (model->error->kind == ERROR_NONE && error_out_of_memory(model->error));
}
