#include "runner/analysis/estimate.h"

#include <math.h>
#include <stdlib.h>

#include "model/time.h"
#include "runner/analysis/estimate_model.h"
#include "runner/host/schedule.h"
#include "runner/world/routes.h"

enum {
    USUAL_SOLVINGS = 50,
    BATCHES_OF_A_DURATION = 30,
    SLOW_SOLVED_STREAMS = 15000000,
};

static bool has_foreground_traffic(const struct scenario *scenario, struct error *error)
{
    for (uint32_t i = 0; i < scenario->traffic_count; i++)
        if (!scenario->traffic[i].background)
            return true;
    return error_input(
        error, "%s: traffic: %s, so there is nothing to estimate; %s", scenario->file_name,
        scenario->traffic_count ? "every entry is in the background" : "there is none",
        scenario->program_count ? "programs need ibtwin run"
                                : "add an entry that is not in the background");
}

static bool has_no_ipoib(const struct scenario *scenario, struct error *error)
{
    for (uint32_t i = 0; i < scenario->traffic_count; i++)
        if (scenario->traffic[i].pattern == PATTERN_IPOIB)
            return error_input(error,
                               "%s: traffic.%s.pattern: an estimate has no model of the kernel "
                               "that ipoib runs in; use ibtwin run, or the pattern pairs",
                               scenario->file_name, scenario->traffic[i].name);
    return true;
}

static bool build(struct flow_model *model, struct findings *findings)
{
    const struct scenario *scenario = model->scenario;
    findings_add_all(findings, &scenario->findings);
    if (!routes_create(&model->routing, scenario, findings, model->error) ||
        !warn_of_hidden_loop(&model->routing, scenario, findings, model->error))
        return false;
    model->qos = scenario->qos ? *scenario->qos : qos_usual_for(scenario->is_roce);
    for (uint8_t vl = 0; vl < (uint8_t)VL_MANAGEMENT; vl++)
        model->served_vls |= (uint32_t)qos_serves(&model->qos, vl) << vl;
    struct arena *arena = &model->arena;
    model->entries = arena_alloc(arena, scenario->traffic_count, sizeof *model->entries);
    if (!model->entries)
        return error_out_of_memory(model->error);
    estimate_number_resources(model);
    model->busy_ns = arena_alloc(arena, model->resource_count, sizeof *model->busy_ns);
    model->touched = arena_alloc(arena, model->resource_count, sizeof *model->touched);
    model->qp_counts = arena_alloc(arena, scenario->topology.host_count, sizeof *model->qp_counts);
    if (arena->failed || findings->arena.failed)
        return error_out_of_memory(model->error);
    /* A run makes these QPs first, and under ECMP the numbers of the rest decide their paths. */
    for (uint32_t i = 0; model->routing.ecmp && i < 2 * scenario->connection_count; i++)
        model->qp_counts[scenario->connections[i / 2].sides[i % 2].host]++;
    for (uint32_t i = 0; i < scenario->traffic_count; i++)
        if (!estimate_add_streams(model, i))
            return false;
    return true;
}

/* All streams are solved again whenever a collective goes on to a different step. */
static bool is_slow(const struct flow_model *model)
{
    double solvings = USUAL_SOLVINGS;
    for (uint32_t i = 0; i < model->scenario->traffic_count; i++) {
        double count = (double)model->scenario->traffic[i].count;
        if (model->entries[i].is_stepped)
            solvings += model->entries[i].stream_count *
                        (count > 0 ? 1 + 2 * log2(count) : BATCHES_OF_A_DURATION);
    }
    return solvings * model->stream_count > SLOW_SOLVED_STREAMS;
}

/* Like a run, it counts whole messages, from the first post to the last completion. */
static void sum_up_flows(struct entry_estimate *result, const struct flow_model *model,
                         uint32_t entry)
{
    const struct entry_model *own = &model->entries[entry];
    double start_ns = (double)model->scenario->traffic[entry].start_ps / PS_PER_NS;
    double span_ns = 0;
    result->idle_latency_ns = result->mean_flow_gbps = 0;
    for (uint32_t i = 0; i < own->stream_count; i++) {
        const struct stream *stream = &model->streams[own->first_stream + i];
        double units = stream->done;
        double taken_ns = fmin(stream->end_ns, model->end_ns) - start_ns;
        if (units > 0 && units < stream->goal && !own->is_open_loop) {
            units = floor(units);
            taken_ns *= units / stream->done;
        }
        double gbps = units > 0 ? units * stream->unit_bytes * 8 / taken_ns : 0;
        result->messages += units;
        result->bytes += units * stream->unit_bytes;
        result->min_flow_gbps = fmin(result->min_flow_gbps, gbps);
        result->max_flow_gbps = fmax(result->max_flow_gbps, gbps);
        result->mean_flow_gbps += gbps / own->stream_count;
        result->idle_latency_ns += stream->latency_ns / own->stream_count;
        span_ns = fmax(span_ns, taken_ns);
    }
    if (traffic_is_ping_pong(&model->scenario->traffic[entry]))
        result->idle_latency_ns /= 2;
    result->gbps = span_ns > 0 ? result->bytes * 8 / span_ns : 0;
    if (traffic_is_among(&model->scenario->traffic[entry], CALL_PATTERNS))
        result->per_second = span_ns > 0 ? result->messages * 1e9 / span_ns : 0;
    /* There the rate of a pair is mostly the luck of its draws. */
    if (model->scenario->traffic[entry].pattern == PATTERN_UNIFORM)
        result->min_flow_gbps = result->mean_flow_gbps = result->max_flow_gbps = NAN;
}

static void sum_up_collective(struct entry_estimate *result, const struct flow_model *model,
                              uint32_t entry)
{
    const struct entry_model *own = &model->entries[entry];
    const struct traffic_description *traffic = &model->scenario->traffic[entry];
    double span_ns = 0;
    double done_ns = 0;
    result->idle_latency_ns = 0;
    for (uint32_t i = 0; i < own->stream_count; i++) {
        const struct stream *step = &model->streams[own->first_stream + i];
        result->idle_latency_ns += step->units * step->latency_ns;
        done_ns += step->done * step->latency_ns;
        span_ns = fmax(span_ns, step->end_ns - (double)traffic->start_ps / PS_PER_NS);
    }
    double operations = done_ns / result->idle_latency_ns;
    result->messages = floor(operations + 1e-6);
    result->bytes = result->messages * (double)traffic->size_bytes;
    result->gbps = span_ns > 0 ? operations * (double)traffic->size_bytes * 8 / span_ns : 0;
    result->bus_gbps = result->gbps * schedule_bus_factor(traffic);
}

static struct entry_estimate sum_up(const struct flow_model *model, uint32_t entry,
                                    struct arena *arena)
{
    const struct entry_model *own = &model->entries[entry];
    struct entry_estimate result = {.bus_gbps = NAN,
                                    .per_second = NAN,
                                    .min_flow_gbps = NAN,
                                    .mean_flow_gbps = NAN,
                                    .max_flow_gbps = NAN,
                                    .limit = LIMIT_NONE};
    (own->is_stepped ? sum_up_collective : sum_up_flows)(&result, model, entry);
    double longest_ns = 0;
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
        if (own->limited[limit].sum_ns > longest_ns) {
            longest_ns = own->limited[limit].sum_ns;
            result.limit = limit;
        }
    if (result.limit != LIMIT_NONE)
        result.limit_at =
            place_name(&model->scenario->topology, own->limited[result.limit].place, arena);
    return result;
}

/* Calls `visit` with the share of the whole time for which each stream has had each link. */
static void visit_link_uses(const struct flow_model *model,
                            void (*visit)(void *context, uint32_t link, uint32_t entry,
                                          double share),
                            void *context)
{
    for (uint32_t i = 0; i < model->stream_count; i++) {
        const struct stream *stream = &model->streams[i];
        for (uint32_t k = 0; stream->done > 0 && k < stream->claim.use_count; k++) {
            const struct use *use = &stream->claim.uses[k];
            if (use->resource < 2 * model->scenario->topology.cable_count)
                visit(context, use->resource, stream->entry,
                      stream->done * use->busy_ns / model->end_ns);
        }
    }
}

static void add_to_link(void *shares, uint32_t link, uint32_t entry, double share)
{
    (void)entry;
    ((double *)shares)[link] += share;
}

static void add_to_user(void *context, uint32_t link, uint32_t entry, double share)
{
    struct estimate *estimate = context;
    for (uint32_t i = 0; i < estimate->link_count; i++)
        if (estimate->links[i].link == link)
            estimate->links[i].users[entry].share += share / estimate->links[i].utilisation;
}

static void find_busiest_links(struct estimate *estimate, const struct flow_model *model)
{
    const struct scenario *scenario = model->scenario;
    double *shares = model->busy_ns; /* which is all zero between units */
    visit_link_uses(model, add_to_link, shares);
    while (estimate->link_count < ESTIMATE_BUSIEST_LINKS) {
        uint32_t busiest = 0;
        for (uint32_t link = 1; link < 2 * scenario->topology.cable_count; link++)
            if (shares[link] > shares[busiest] * (1 + 1e-9))
                busiest = link;
        struct link_user *users =
            arena_alloc(&estimate->arena, scenario->traffic_count, sizeof *users);
        if (shares[busiest] == 0 || !users)
            break;
        estimate->links[estimate->link_count++] =
            (struct busy_link){busiest, place_name(&scenario->topology, busiest, &estimate->arena),
                               shares[busiest], users, 0};
        shares[busiest] = 0;
    }
    visit_link_uses(model, add_to_user, estimate);
    for (uint32_t i = 0; i < estimate->link_count; i++) {
        struct busy_link *link = &estimate->links[i];
        link->utilisation = fmin(1, link->utilisation);
        busy_link_rank_users(link, scenario->traffic_count);
    }
}

static bool conclude(struct estimate *estimate, const struct flow_model *model)
{
    uint32_t count = model->scenario->traffic_count;
    estimate->routing = model->routing.engine;
    estimate->end_ns = model->end_ns;
    estimate->entries = arena_alloc(&estimate->arena, count, sizeof *estimate->entries);
    for (uint32_t i = 0; estimate->entries && i < count; i++)
        estimate->entries[i] = sum_up(model, i, &estimate->arena);
    find_busiest_links(estimate, model);
    return (estimate_list_blind_spots(estimate, model) && !estimate->arena.failed) ||
           error_out_of_memory(model->error);
}

bool estimate_scenario(struct estimate *estimate, const struct scenario *scenario,
                       void (*warn)(uint32_t flow_count), struct error *error)
{
    *estimate = (struct estimate){.scenario = scenario};
    struct flow_model model = {.scenario = scenario, .error = error};
    bool ok = has_foreground_traffic(scenario, error) && has_no_ipoib(scenario, error) &&
              build(&model, &estimate->findings);
    if (ok && warn && is_slow(&model))
        warn(model.stream_count);
    ok = ok && estimate_progress(&model) && conclude(estimate, &model);
    free(model.streams);
    routing_free(&model.routing);
    arena_free(&model.arena);
    return ok;
}

void estimate_free(struct estimate *estimate)
{
    findings_free(&estimate->findings);
    arena_free(&estimate->arena);
}
