/* Rates hold from one start or end of a stream to the next, and are then solved again. */
#include <math.h>

#include "model/time.h"
#include "runner/analysis/estimate_model.h"

/*
 * Among many streams some end at every moment. Each still gets its own time, but what it frees is
 * shared out only when the scenario has grown older by this share for each stream, up to the most.
 */
#define SLACK_PER_STREAM 2e-6
#define MOST_SLACK 0.05
/* Within the solver's rounding. */
#define NEARLY 0.9999

struct entry_progress {
    bool has_started, has_stopped;
    double start_ns, stop_ns;
    uint32_t step;
    double batch; /* of a collective's operations, which go through each step together */
    double batch_start_ns;
};

struct resource_load {
    double share, most_turns;
};

struct timeline {
    struct flow_model *model;
    struct entry_progress *entries;
    struct claim **active;
    uint32_t active_count;
    struct resource_load *loads;
    double now_ns, limit_ns;
    double last_start_ns;
};

static struct stream *stream_of(struct claim *claim)
{
    return CONTAINER_OF(claim, struct stream, claim);
}

static void activate(struct timeline *line, struct stream *stream, double units)
{
    stream->goal = stream->done + units;
    line->active[line->active_count++] = &stream->claim;
}

/* Batches grow with the operations done, so that a million need only a few dozen. */
static void begin_batch(struct timeline *line, uint32_t entry)
{
    struct entry_progress *progress = &line->entries[entry];
    const struct entry_model *own = &line->model->entries[entry];
    uint64_t count = line->model->scenario->traffic[entry].count;
    double left = count ? (double)count - own->operations : 1;
    if (!count && progress->batch > 0)
        left = ceil((progress->stop_ns - line->now_ns) * progress->batch /
                    (line->now_ns - progress->batch_start_ns) / 2);
    progress->batch = fmin(left, fmax(1, floor(own->operations / 2)));
    progress->batch_start_ns = line->now_ns;
    progress->step = 0;
}

static void activate_step(struct timeline *line, uint32_t entry)
{
    const struct entry_progress *progress = &line->entries[entry];
    struct stream *stream =
        &line->model->streams[line->model->entries[entry].first_stream + progress->step];
    if (progress->batch > 0)
        activate(line, stream, stream->units * progress->batch);
}

static void end_step(struct timeline *line, uint32_t entry)
{
    struct entry_model *own = &line->model->entries[entry];
    if (++line->entries[entry].step == own->stream_count) {
        own->operations += line->entries[entry].batch;
        begin_batch(line, entry);
    }
    activate_step(line, entry);
}

static void start_and_stop(struct timeline *line, uint32_t entry)
{
    struct entry_progress *progress = &line->entries[entry];
    const struct entry_model *own = &line->model->entries[entry];
    struct stream *streams = &line->model->streams[own->first_stream];
    if (!progress->has_started && progress->start_ns <= line->now_ns) {
        progress->has_started = true;
        line->last_start_ns = line->now_ns;
        if (own->is_stepped) {
            begin_batch(line, entry);
            activate_step(line, entry);
        }
        for (uint32_t i = 0; !own->is_stepped && i < own->stream_count; i++)
            activate(line, &streams[i], streams[i].units);
    }
    if (progress->has_stopped || progress->stop_ns > line->now_ns)
        return;
    progress->has_stopped = true;
    /* What has been posted is still carried. */
    for (uint32_t i = 0; !own->is_stepped && i < own->stream_count; i++) {
        struct stream *stream = &streams[i];
        double completed = fmax(0, stream->done - stream->tail_ns * stream->claim.per_ns);
        if (isinf(stream->goal))
            stream->goal = fmax(floor(completed) + stream->outstanding, ceil(stream->done));
    }
}

/* The resource that is never idle, and on which no rival has more turns. */
static struct limit_at find_limit(const struct timeline *line, const struct stream *stream)
{
    const struct claim *claim = &stream->claim;
    if (claim->per_ns >= claim->most_per_ns * NEARLY)
        return stream->own_limit;
    uint32_t fullest = claim->uses[0].resource;
    double most_share = 0;
    for (uint32_t i = 0; i < claim->use_count; i++) {
        const struct resource_load *load = &line->loads[claim->uses[i].resource];
        if (load->share > most_share && claim->per_ns * claim->turns >= load->most_turns * NEARLY) {
            most_share = load->share;
            fullest = claim->uses[i].resource;
        }
    }
    return estimate_resource_limit(line->model, fullest);
}

static void add_loads(struct timeline *line)
{
    for (uint32_t i = 0; i < line->active_count; i++)
        for (uint32_t k = 0; k < line->active[i]->use_count; k++)
            line->loads[line->active[i]->uses[k].resource] = (struct resource_load){0};
    uint32_t link_count = 2 * line->model->scenario->topology.cable_count;
    for (uint32_t i = 0; i < line->active_count; i++) {
        const struct claim *claim = line->active[i];
        for (const struct use *use = claim->uses; use < claim->uses + claim->use_count; use++) {
            struct resource_load *load = &line->loads[use->resource];
            bool is_shared = load->share > 0;
            load->share += claim->per_ns * use->busy_ns;
            load->most_turns = fmax(load->most_turns, claim->per_ns * claim->turns);
            line->model->has_full_link |=
                is_shared && use->resource < link_count && load->share >= NEARLY;
        }
    }
}

static double finish_ns(const struct timeline *line, const struct stream *stream)
{
    return line->now_ns + (stream->goal - stream->done) / stream->claim.per_ns;
}

/* When the rates may change next, or the scenario ends. */
static double next_change_ns(const struct timeline *line)
{
    const struct scenario *scenario = line->model->scenario;
    double slack = fmin(MOST_SLACK, SLACK_PER_STREAM * line->active_count);
    double soonest_ns = line->now_ns + slack * (line->now_ns - line->last_start_ns);
    double next_ns = line->limit_ns;
    double end_ns = line->model->end_ns;
    for (uint32_t i = 0; i < line->active_count; i++) {
        const struct stream *stream = stream_of(line->active[i]);
        bool is_stepped = line->model->entries[stream->entry].is_stepped;
        double at_ns = finish_ns(line, stream);
        next_ns = fmin(next_ns, is_stepped ? at_ns : fmax(at_ns, soonest_ns));
        if (!scenario->traffic[stream->entry].background)
            end_ns = fmax(end_ns, at_ns + stream->tail_ns);
    }
    for (uint32_t i = 0; i < scenario->traffic_count; i++) {
        const struct entry_progress *progress = &line->entries[i];
        if (!progress->has_stopped)
            next_ns = fmin(next_ns, progress->has_started ? progress->stop_ns : progress->start_ns);
        if (!progress->has_started && !scenario->traffic[i].background)
            end_ns = INFINITY;
    }
    return fmin(next_ns, end_ns);
}

static void add_limited_time(struct entry_model *entry, struct limit_at at, double from_ns,
                             double span_ns)
{
    struct limited_time *limited = &entry->limited[at.limit];
    limited->sum_ns += span_ns;
    if (span_ns > 0 && from_ns + span_ns > limited->last_ns)
        *limited = (struct limited_time){limited->sum_ns, from_ns + span_ns, at.place};
}

static void advance(struct timeline *line, double until_ns)
{
    struct flow_model *model = line->model;
    uint32_t count = line->active_count;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < count; i++) {
        struct stream *stream = stream_of(line->active[i]);
        double at_ns = finish_ns(line, stream);
        bool ends = at_ns <= until_ns;
        double span_ns = fmin(at_ns, until_ns) - line->now_ns;
        struct entry_model *own = &model->entries[stream->entry];
        add_limited_time(own, find_limit(line, stream), line->now_ns, span_ns);
        /* A closed loop ends by waiting for its last answer. */
        if (ends && !own->is_open_loop) {
            uint32_t place = place_of_host(&model->scenario->topology, stream->requester);
            add_limited_time(own, (struct limit_at){LIMIT_SEND_WINDOW, place}, at_ns,
                             stream->tail_ns);
        }
        stream->done = ends ? stream->goal : stream->done + span_ns * stream->claim.per_ns;
        stream->end_ns = ends ? at_ns + stream->tail_ns : until_ns;
        if (!model->scenario->traffic[stream->entry].background)
            model->end_ns = fmax(model->end_ns, stream->end_ns);
        if (!ends) {
            line->active[i] = line->active[kept];
            line->active[kept++] = &stream->claim;
        }
    }
    line->now_ns = until_ns;
    line->active_count = kept;
    /* Those that ended are now behind the others, where each gives its place to at most one. */
    for (uint32_t i = kept; i < count; i++) {
        uint32_t entry = stream_of(line->active[i])->entry;
        if (model->entries[entry].is_stepped)
            end_step(line, entry);
    }
}

static bool is_over(const struct timeline *line)
{
    const struct scenario *scenario = line->model->scenario;
    if (line->now_ns >= line->limit_ns)
        return true;
    for (uint32_t i = 0; i < line->active_count; i++)
        if (!scenario->traffic[stream_of(line->active[i])->entry].background)
            return false;
    for (uint32_t i = 0; i < scenario->traffic_count; i++)
        if (!line->entries[i].has_started && !scenario->traffic[i].background)
            return false;
    return line->now_ns >= line->model->end_ns;
}

bool estimate_progress(struct flow_model *model)
{
    const struct scenario *scenario = model->scenario;
    struct timeline line = {
        .model = model,
        .entries = arena_alloc(&model->arena, scenario->traffic_count, sizeof *line.entries),
        .active = arena_alloc(&model->arena, model->stream_count, sizeof(struct claim *)),
        .loads = arena_alloc(&model->arena, model->resource_count, sizeof *line.loads),
        .limit_ns = (double)min_u64(scenario->time_limit_ps, TIME_MAX_PS) / PS_PER_NS,
    };
    if (model->arena.failed)
        return error_out_of_memory(model->error);
    for (uint32_t i = 0; i < scenario->traffic_count; i++) {
        const struct traffic_description *traffic = &scenario->traffic[i];
        line.entries[i].start_ns = (double)traffic->start_ps / PS_PER_NS;
        line.entries[i].stop_ns =
            traffic->count ? INFINITY
                           : (double)(traffic->start_ps + traffic->duration_ps) / PS_PER_NS;
    }
    while (!is_over(&line)) {
        for (uint32_t i = 0; i < scenario->traffic_count; i++)
            start_and_stop(&line, i);
        if (!solver_share(line.active, line.active_count, model->resource_count, model->error))
            return false;
        add_loads(&line);
        advance(&line, next_change_ns(&line));
    }
    model->end_ns = line.now_ns;
    return true;
}
