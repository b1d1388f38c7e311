/* Records the happenings that a ladder may show, and says afterwards what it leaves out. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "model/grow.h"
#include "runner/report/ladder_model.h"
#include "runner/report/plain_text.h"

enum {
    MAX_ENTRIES = 1 << 17,
    MAX_TRIAL_ENTRIES = 1 << 12,
    MAX_TRIAL_STEPS = 200,
    LOOK_BACK_ENTRIES = 256,
    PAUSE_FLIGHTS = 8, /* a longer silence is folded */
};

#define SHORTEST_PAUSE_PS (10 * PS_PER_US)

struct ladder *ladder_create(const struct scenario *scenario, const struct trace_limits *limits)
{
    struct ladder *ladder = calloc(1, sizeof *ladder);
    if (!ladder)
        return NULL;
    ladder->topology = &scenario->topology;
    ladder->filter = trace_filter_of(limits ? limits : &(struct trace_limits){0}, ladder->topology);
    ladder->step_limit = limits ? limits->steps : 0;
    ladder->is_on_trial = !limits;
    ladder->full_ps = TIME_NEVER;
    return ladder;
}

void ladder_free(struct ladder *ladder)
{
    if (!ladder)
        return;
    free(ladder->entries);
    free(ladder->sends);
    free(ladder->steps);
    free(ladder->points);
    free(ladder->pauses);
    free(ladder);
}

uint32_t ladder_step_count(const struct ladder *ladder)
{
    return ladder && !ladder->has_given_up ? ladder->step_count : 0;
}

uint32_t ladder_lifeline_of(const struct ladder *ladder, uint32_t node)
{
    for (uint32_t i = 0; i < ladder->lifeline_count; i++)
        if (ladder->lifelines[i] == node)
            return i;
    return LADDER_MAX_LIFELINES;
}

static bool lacks_lifeline(const struct ladder *ladder, uint32_t node)
{
    return node != HAPPENING_NONE && ladder_lifeline_of(ladder, node) == LADDER_MAX_LIFELINES;
}

/* Both or neither, so that a busy fabric's first lifelines have packets between them. */
static bool give_lifelines(struct ladder *ladder, uint32_t node, uint32_t peer)
{
    uint32_t wanted = lacks_lifeline(ladder, node);
    wanted += peer != node && lacks_lifeline(ladder, peer);
    if (ladder->lifeline_count + wanted > LADDER_MAX_LIFELINES) {
        ladder->has_given_up = ladder->is_on_trial;
        return false;
    }
    if (lacks_lifeline(ladder, node))
        ladder->lifelines[ladder->lifeline_count++] = node;
    if (lacks_lifeline(ladder, peer))
        ladder->lifelines[ladder->lifeline_count++] = peer;
    return true;
}

static struct ladder_entry *add_entry(struct ladder *ladder, const struct happening *happening)
{
    if (!GROW(ladder->entries, ladder->entry_count, ladder->entry_capacity) ||
        !GROW(ladder->sends, ladder->send_count, ladder->send_capacity)) {
        ladder->is_out_of_memory = true;
        return NULL;
    }
    if (happening->kind == HAPPENED_SEND) {
        ladder->sends[ladder->send_count++] = ladder->entry_count;
        ladder->unended_sends++;
    }
    struct ladder_entry *entry = &ladder->entries[ladder->entry_count++];
    *entry = (struct ladder_entry){.happening = *happening, .send = NO_ENTRY, .ending = NO_ENTRY};
    return entry;
}

static uint32_t find_send(const struct ladder *ladder, uint64_t serial)
{
    for (uint32_t low = 0, high = ladder->send_count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        uint64_t found = ladder_at(ladder, ladder->sends[middle])->packet.serial;
        if (found == serial)
            return ladder->sends[middle];
        if (found < serial)
            low = middle + 1;
        else
            high = middle;
    }
    return NO_ENTRY;
}

static void record_ending(struct ladder *ladder, const struct happening *happening)
{
    uint32_t send = find_send(ladder, happening->packet.serial);
    if (send == NO_ENTRY)
        return;
    if (happening->kind == HAPPENED_ARRIVAL &&
        !give_lifelines(ladder, happening->node, HAPPENING_NONE)) {
        ladder->foreign_packets++;
        return;
    }
    struct ladder_entry *entry = add_entry(ladder, happening);
    if (!entry)
        return;
    entry->send = send;
    ladder->unended_sends -= ladder->entries[send].ending == NO_ENTRY;
    ladder->entries[send].ending = ladder->entry_count - 1;
}

static bool touches_memory(const struct happening *happening)
{
    return happening->kind == HAPPENED_COMMIT || happening->kind == HAPPENED_FETCH ||
           happening->kind == HAPPENED_STORE;
}

static bool overlap(const struct happening *a, const struct happening *b)
{
    return a->memory.region == b->memory.region && a->memory.offset < b->memory.offset + b->bytes &&
           b->memory.offset < a->memory.offset + a->bytes;
}

static uint32_t look_back_limit(const struct ladder *ladder)
{
    return ladder->entry_count - (uint32_t)min_u64(ladder->entry_count, LOOK_BACK_ENTRIES);
}

/* A request's own fetch is news only if its buffer has changed since the post. */
static bool follows_change(const struct ladder *ladder, const struct happening *fetch)
{
    for (uint32_t i = ladder->entry_count; i-- > look_back_limit(ladder);) {
        const struct happening *past = ladder_at(ladder, i);
        if (past->node != fetch->node)
            continue;
        if (past->kind == HAPPENED_POST && past->qp == fetch->qp && !past->request.is_receive &&
            past->request.wr_id == fetch->memory.wr_id)
            return false;
        if (touches_memory(past) && past->kind != HAPPENED_FETCH && overlap(past, fetch))
            return true;
    }
    return false;
}

/* A message that moves in order, with nothing in its way, is told of once: when it is whole. */
static void absorb_earlier_part(struct ladder *ladder, struct happening *move)
{
    for (uint32_t i = ladder->entry_count; i-- > look_back_limit(ladder);) {
        const struct happening *past = ladder_at(ladder, i);
        if (past->node != move->node || !touches_memory(past))
            continue;
        if (past->kind == move->kind && past->qp == move->qp) {
            if (past->memory.region != move->memory.region ||
                past->memory.offset + past->bytes != move->memory.offset)
                return;
            move->memory.offset = past->memory.offset;
            move->bytes += past->bytes;
            ladder->entries[i].is_hidden = true;
            return;
        }
        if (past->kind != move->kind && past->memory.region == move->memory.region)
            return;
    }
}

static bool is_worth_a_step(const struct ladder *ladder, const struct happening *happening)
{
    switch (happening->kind) {
    case HAPPENED_HOP:
        return false;
    case HAPPENED_STALL:
        return happening->is_unfinished && !lacks_lifeline(ladder, happening->node);
    case HAPPENED_WAIT:
        return happening->detail != NULL;
    case HAPPENED_FETCH:
        return happening->memory.is_response || follows_change(ladder, happening);
    default:
        return true;
    }
}

static void record_start(struct ladder *ladder, struct happening happening)
{
    if (happening.time_ps < ladder->filter.from_ps || !is_worth_a_step(ladder, &happening))
        return;
    /* What belongs to no connection is shown if its host turns out to have a lifeline. */
    bool is_limited = ladder->filter.connection || ladder->filter.host != NO_NODE;
    if (happening.connection || !is_limited) {
        uint32_t peer = happening.kind == HAPPENED_STALL ? HAPPENING_NONE : happening.peer;
        if (!trace_filter_admits(&ladder->filter, &happening))
            return;
        if (!give_lifelines(ladder, happening.node, peer)) {
            ladder->foreign_packets += happening.kind == HAPPENED_SEND;
            return;
        }
    }
    if (touches_memory(&happening) && happening.memory.continues_message)
        absorb_earlier_part(ladder, &happening);
    add_entry(ladder, &happening);
}

bool ladder_record(struct ladder *ladder, const struct happening *happening)
{
    /* Room is kept for the ends of the packets that are under way. */
    if (ladder->full_ps == TIME_NEVER && ladder->entry_count + ladder->unended_sends >= MAX_ENTRIES)
        ladder->full_ps = happening->time_ps;
    bool is_open = ladder->full_ps == TIME_NEVER && happening->time_ps <= ladder->filter.until_ps;
    if (happening->kind == HAPPENED_ARRIVAL || happening->kind == HAPPENED_LOSS)
        record_ending(ladder, happening);
    else if (is_open)
        record_start(ladder, *happening);
    ladder->has_given_up |= ladder->is_on_trial && ladder->entry_count >= MAX_TRIAL_ENTRIES;
    return !ladder->has_given_up && !ladder->is_out_of_memory &&
           (is_open || (ladder->unended_sends && ladder->entry_count < MAX_ENTRIES));
}

static int compare_u32(const void *a, const void *b)
{
    return (*(const uint32_t *)a > *(const uint32_t *)b) -
           (*(const uint32_t *)a < *(const uint32_t *)b);
}

static int compare_u64(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* Hosts stand in their own order. With switches, that of discovery follows the cables better. */
static void order_lifelines(struct ladder *ladder)
{
    for (uint32_t i = 0; i < ladder->lifeline_count; i++)
        if (!topology_is_host(ladder->topology, ladder->lifelines[i]))
            return;
    qsort(ladder->lifelines, ladder->lifeline_count, sizeof *ladder->lifelines, compare_u32);
}

static void measure_flight(struct ladder *ladder)
{
    uint64_t flights_ps[LADDER_MAX_STEPS];
    uint32_t count = 0;
    for (uint32_t i = 0; i < ladder->step_count; i++) {
        struct ladder_item item = ladder->steps[i].first;
        if (ladder_arrives(ladder, item))
            flights_ps[count++] =
                ladder_at(ladder, item.end)->time_ps - ladder_at(ladder, item.start)->time_ps;
    }
    qsort(flights_ps, count, sizeof *flights_ps, compare_u64);
    ladder->flight_ps = count ? max_u64(flights_ps[count / 2], 1) : PS_PER_US;
}

static void add_points(struct ladder *ladder, struct ladder_item item)
{
    ladder->points[ladder->point_count++] = item.start;
    if (ladder_arrives(ladder, item))
        ladder->points[ladder->point_count++] = item.end;
}

/* Folded steps may fill what looks like a silence, so it is sought among all the entries. */
static uint64_t longest_silence_ps(const struct ladder *ladder, uint32_t first, uint32_t last)
{
    uint64_t longest_ps = 0;
    for (uint32_t i = first; i < last; i++)
        longest_ps =
            max_u64(longest_ps, ladder_at(ladder, i + 1)->time_ps - ladder_at(ladder, i)->time_ps);
    return longest_ps;
}

static bool find_points_and_pauses(struct ladder *ladder)
{
    ladder->points = calloc(4 * ladder->step_count + 1, sizeof *ladder->points);
    ladder->pauses = calloc(4 * ladder->step_count + 1, sizeof *ladder->pauses);
    if (!ladder->points || !ladder->pauses)
        return false;
    for (uint32_t i = 0; i < ladder->step_count; i++) {
        add_points(ladder, ladder->steps[i].first);
        if (ladder_is_arrow(ladder, ladder->steps[i].last))
            add_points(ladder, ladder->steps[i].last);
    }
    qsort(ladder->points, ladder->point_count, sizeof *ladder->points, compare_u32);
    uint32_t count = ladder->point_count > 0;
    for (uint32_t i = 1; i < ladder->point_count; i++) {
        uint32_t previous = ladder->points[count - 1];
        uint32_t entry = ladder->points[i];
        if (entry == previous)
            continue;
        ladder->points[count++] = entry;
        uint64_t gap_ps = ladder_at(ladder, entry)->time_ps - ladder_at(ladder, previous)->time_ps;
        if (gap_ps > max_u64(PAUSE_FLIGHTS * ladder->flight_ps, SHORTEST_PAUSE_PS) &&
            longest_silence_ps(ladder, previous, entry) > gap_ps - gap_ps / 8)
            ladder->pauses[ladder->pause_count++] = (struct ladder_pause){entry, gap_ps};
    }
    ladder->point_count = count;
    return true;
}

/* Arrows need their connection's name only if two connections share a pair of lifelines. */
static bool has_many_connections(const struct ladder *ladder)
{
    const struct happening *first[LADDER_MAX_LIFELINES][LADDER_MAX_LIFELINES + 1] = {0};
    for (uint32_t i = 0; i < ladder->step_count; i++) {
        const struct happening *start = ladder_at(ladder, ladder->steps[i].first.start);
        if (start->qp == HAPPENING_NONE || start->qp < HCA_FIRST_QP_NUMBER)
            continue;
        const struct happening **known = &first[ladder_lifeline_of(ladder, start->node)]
                                               [ladder_lifeline_of(ladder, start->peer)];
        if (*known && (*known)->qp != start->qp)
            return true;
        *known = start;
    }
    return false;
}

static struct words *new_remark(struct ladder *ladder)
{
    return &ladder->remarks[ladder->remark_count++];
}

static void remark_on_limits(struct ladder *ladder)
{
    const struct trace_filter *filter = &ladder->filter;
    struct words limits = {0};
    if (filter->connection)
        words_add_item(&limits, "on %s", words_of_name(filter->connection).text);
    if (filter->host != NO_NODE)
        words_add_item(&limits, "to or from %s", ladder_node_name(ladder, filter->host).text);
    if (filter->from_ps)
        words_add_item(&limits, "from %s us", ladder_clock(filter->from_ps).text);
    if (filter->until_ps != TIME_NEVER)
        words_add_item(&limits, "until %s us", ladder_clock(filter->until_ps).text);
    if (*limits.text)
        words_add(new_remark(ladder), "Only what starts %s.", limits.text);
}

static void write_remarks(struct ladder *ladder)
{
    if (!ladder->step_count)
        words_add(new_remark(ladder), "Nothing happened that a ladder shows.");
    if (ladder->steps_left_out && ladder->step_limit)
        words_add(new_remark(ladder), "Cut off after step %u. What happens next?",
                  ladder->step_count);
    else if (ladder->steps_left_out)
        words_add(
            new_remark(ladder), "Left out: %u more step%s. Go on with --from %sus.",
            ladder->steps_left_out, plural(ladder->steps_left_out, "s"),
            ladder_clock(ladder_at(ladder, ladder->steps[ladder->step_count].first.start)->time_ps)
                .text);
    else if (ladder->full_ps != TIME_NEVER)
        words_add(new_remark(ladder), "Left out: the rest of a long run. Go on with --from %sus.",
                  ladder_clock(ladder->full_ps).text);
    if (ladder->foreign_packets)
        words_add(new_remark(ladder),
                  "Left out: %s%" PRIu64
                  " packet%s of other nodes. Choose with --connection or --host.",
                  ladder->full_ps != TIME_NEVER ? "at least " : "", ladder->foreign_packets,
                  plural(ladder->foreign_packets, "s"));
    remark_on_limits(ladder);
}

bool ladder_finish(struct ladder *ladder)
{
    if (ladder->has_given_up)
        return true;
    order_lifelines(ladder);
    if (ladder->is_out_of_memory || !ladder_make_steps(ladder))
        return false;
    ladder->has_given_up = ladder->is_on_trial && ladder->step_count > MAX_TRIAL_STEPS;
    uint32_t limit = ladder->step_limit ? ladder->step_limit : LADDER_MAX_STEPS;
    if (ladder->step_count > limit) {
        ladder->steps_left_out = ladder->step_count - limit;
        ladder->step_count = limit;
    }
    ladder->has_many_connections = has_many_connections(ladder);
    measure_flight(ladder);
    write_remarks(ladder);
    return find_points_and_pauses(ladder);
}
