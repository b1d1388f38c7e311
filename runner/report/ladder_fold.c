/* Makes a ladder's steps from its entries, and folds runs of like ones. */
#include <stdlib.h>
#include <string.h>

#include "model/wire/smp.h"
#include "runner/report/ladder_model.h"

enum {
    SHORTEST_FOLD = 5,
    MOST_KEPT = 4,                /* at the start of a run of messages, to show how they overlap */
    STEPS_OF_A_SHORT_STORY = 60,  /* up to so many, only the middles of messages are folded */
    STEPS_OF_A_SHORT_SWEEP = 200, /* up to so many, no management datagram is */
    SURPRISES_IN_FULL = 3,        /* of one kind; later ones are routine */
    MAX_OPEN_RUNS = 256,
};

#define LONG_SILENCE_PS (100 * PS_PER_US)

/* What items must share to be folded together. */
struct likeness {
    const char *detail, *name;
    uint32_t node, peer, qp;
    uint16_t attribute;
    uint8_t kind, opcode, syndrome, method, ending, reception, cargo;
    bool is_resent, was_stalled;
};

struct run {
    struct likeness likeness;
    uint32_t count;
    uint32_t first, last; /* steps, linked by `next` */
    uint32_t surprises;
};

struct folder {
    struct ladder *ladder;
    bool folds_messages, folds_management;
    uint32_t kept; /* steps at the start of a run; its last is kept too */
    uint32_t silences;
    uint32_t stage; /* of a sweep */
    uint32_t *next;
    struct run runs[MAX_OPEN_RUNS];
    uint32_t run_count;
};

static struct likeness likeness_of(const struct ladder *ladder, struct ladder_item item)
{
    const struct happening *start = ladder_at(ladder, item.start);
    struct likeness likeness = {
        .kind = start->kind, .node = start->node, .qp = start->qp, .detail = start->detail};
    if (start->kind == HAPPENED_POST || start->kind == HAPPENED_COMPLETION)
        likeness.name = start->request.name;
    if (start->kind != HAPPENED_SEND)
        return likeness;
    likeness.peer = start->peer;
    likeness.opcode = start->packet.opcode;
    likeness.cargo = start->packet.cargo;
    likeness.syndrome = happening_is_nak(start) ? start->packet.syndrome : 0;
    likeness.method = start->packet.mad_method;
    likeness.attribute = happening_is_for_subnet(start) ? 0 : start->packet.mad_attribute;
    likeness.is_resent = start->packet.is_resent;
    likeness.was_stalled = start->duration_ps > 0;
    if (item.end == NO_ENTRY)
        return likeness;
    const struct happening *end = ladder_at(ladder, item.end);
    likeness.peer = end->node;
    likeness.ending = end->kind;
    likeness.reception = end->packet.reception;
    likeness.detail = end->detail;
    return likeness;
}

static bool are_alike(const struct likeness *a, const struct likeness *b)
{
    return a->kind == b->kind && a->node == b->node && a->qp == b->qp && a->peer == b->peer &&
           a->opcode == b->opcode && a->syndrome == b->syndrome && a->method == b->method &&
           a->attribute == b->attribute && a->is_resent == b->is_resent && a->ending == b->ending &&
           a->reception == b->reception && a->detail == b->detail && a->name == b->name &&
           a->was_stalled == b->was_stalled && a->cargo == b->cargo;
}

/* What the reader must see between the packets around it. */
static bool is_surprise(const struct likeness *likeness)
{
    switch (likeness->kind) {
    case HAPPENED_SEND:
        return likeness->ending == HAPPENED_LOSS || likeness->syndrome ||
               likeness->reception == RECEPTION_OUT_OF_TURN ||
               likeness->reception == RECEPTION_NO_RECEIVE ||
               likeness->reception == RECEPTION_GO_BACK || likeness->reception == RECEPTION_FATAL;
    case HAPPENED_TIMEOUT:
    case HAPPENED_RNR_EXPIRY:
    case HAPPENED_STATE:
    case HAPPENED_FAILED_ASSERTION:
        return true;
    default:
        return false;
    }
}

static bool is_middle_of_message(const struct happening *start)
{
    if (start->kind != HAPPENED_SEND || start->packet.opcode == WIRE_CNP)
        return false;
    if (wire_operation(start->packet.opcode) == WIRE_ACKNOWLEDGE)
        return start->packet.is_mid_message;
    return !(wire_traits(start->packet.opcode) & (WIRE_STARTS | WIRE_ENDS));
}

static uint16_t attribute_of(const struct ladder *ladder, struct ladder_item item)
{
    return ladder_is_arrow(ladder, item) ? ladder_at(ladder, item.start)->packet.mad_attribute : 0;
}

/* The first of the folded steps stands for them all, and the others get a count of 0. */
static void close_run(struct folder *folder, struct run *run)
{
    struct ladder_step *steps = folder->ladder->steps;
    if (run->count > folder->kept + SHORTEST_FOLD) {
        uint32_t fold = run->first;
        for (uint32_t i = 0; i < folder->kept; i++)
            fold = folder->next[fold];
        for (uint32_t i = folder->next[fold]; i != run->last; i = folder->next[i]) {
            steps[fold].last = steps[i].first;
            steps[fold].is_mixed |= attribute_of(folder->ladder, steps[i].first) !=
                                    attribute_of(folder->ladder, steps[fold].first);
            steps[fold].count++;
            steps[i].count = 0;
        }
    }
    run->count = 0;
}

static void close_runs(struct folder *folder)
{
    for (uint32_t i = 0; i < folder->run_count; i++)
        close_run(folder, &folder->runs[i]);
}

/* A message's first or last packet parts its middle from that of the next. */
static void close_runs_of_sender(struct folder *folder, const struct likeness *likeness)
{
    for (struct run *run = folder->runs; run < folder->runs + folder->run_count; run++)
        if (run->likeness.node == likeness->node && run->likeness.qp == likeness->qp &&
            (wire_operation(run->likeness.opcode) == WIRE_ACKNOWLEDGE) ==
                (wire_operation(likeness->opcode) == WIRE_ACKNOWLEDGE))
            close_run(folder, run);
}

static struct run *run_for(struct folder *folder, const struct likeness *likeness)
{
    for (uint32_t i = 0; i < folder->run_count; i++)
        if (are_alike(&folder->runs[i].likeness, likeness))
            return &folder->runs[i];
    if (folder->run_count == MAX_OPEN_RUNS) {
        close_runs(folder);
        folder->run_count = 0;
    }
    folder->runs[folder->run_count] = (struct run){.likeness = *likeness};
    return &folder->runs[folder->run_count++];
}

static bool follows_silence(const struct ladder *ladder, uint32_t entry)
{
    return entry > 0 && ladder_at(ladder, entry)->time_ps - ladder_at(ladder, entry - 1)->time_ps >=
                            LONG_SILENCE_PS;
}

/* A sweep looks, configures, writes routes, arms and activates. No fold spans two of those. */
static bool starts_stage(struct folder *folder, const struct happening *start)
{
    if (start->kind != HAPPENED_SEND || !happening_is_for_subnet(start))
        return false;
    uint32_t before = folder->stage;
    if (start->packet.mad_method == MAD_GET)
        folder->stage = 0;
    else if (start->packet.mad_method == MAD_SET)
        folder->stage = start->packet.mad_attribute == SMP_FORWARDING_TABLE
                            ? 1
                            : 2U + start->packet.port_info.state;
    return folder->stage != before;
}

static void take_step(struct folder *folder, uint32_t index)
{
    struct ladder_item item = folder->ladder->steps[index].first;
    struct likeness likeness = likeness_of(folder->ladder, item);
    /* As a last resort, waits for link credits are routine from the first. */
    bool heeds_stalls = !folder->folds_messages || folder->kept > 1;
    struct run *run = run_for(folder, &likeness);
    if (follows_silence(folder->ladder, item.start) && folder->silences++ < SURPRISES_IN_FULL)
        close_runs(folder);
    if (starts_stage(folder, ladder_at(folder->ladder, item.start)) && folder->folds_management)
        close_runs(folder);
    if ((is_surprise(&likeness) || (likeness.was_stalled && heeds_stalls)) &&
        (!folder->folds_messages || run->surprises++ < SURPRISES_IN_FULL)) {
        close_runs(folder);
    } else if ((folder->folds_messages && (folder->folds_management || !likeness.method)) ||
               is_middle_of_message(ladder_at(folder->ladder, item.start))) {
        *(run->count++ ? &folder->next[run->last] : &run->first) = index;
        run->last = index;
    } else if (likeness.kind == HAPPENED_SEND && !likeness.method) {
        close_runs_of_sender(folder, &likeness);
    }
}

static int compare_starts(const void *a, const void *b)
{
    struct ladder_item one = ((const struct ladder_step *)a)->first;
    struct ladder_item other = ((const struct ladder_step *)b)->first;
    if (one.start != other.start)
        return one.start < other.start ? -1 : 1;
    return (one.end > other.end) - (one.end < other.end);
}

static void add_step(struct ladder *ladder, struct ladder_item item)
{
    ladder->steps[ladder->step_count++] =
        (struct ladder_step){.first = item, .last = item, .count = 1};
}

/* A packet has a step for each of its ends, but the turn of one that was held is only a note. */
static void list_steps(struct ladder *ladder, uint32_t *latest_end)
{
    ladder->step_count = 0;
    for (uint32_t i = 0; i < ladder->entry_count; i++) {
        const struct ladder_entry *entry = &ladder->entries[i];
        latest_end[i] = NO_ENTRY;
        if (entry->send != NO_ENTRY) {
            uint32_t earlier = latest_end[entry->send];
            bool was_held = earlier != NO_ENTRY && entry->happening.kind == HAPPENED_ARRIVAL &&
                            (ladder_at(ladder, earlier)->packet.reception == RECEPTION_HELD ||
                             ladder_at(ladder, earlier)->packet.reception == RECEPTION_KEPT);
            add_step(ladder, was_held ? (struct ladder_item){i, NO_ENTRY}
                                      : (struct ladder_item){entry->send, i});
            ladder->steps[ladder->step_count - 1].is_copy = earlier != NO_ENTRY && !was_held;
            latest_end[entry->send] = i;
        } else if (entry->ending == NO_ENTRY && !entry->is_hidden &&
                   ladder_lifeline_of(ladder, entry->happening.node) < LADDER_MAX_LIFELINES) {
            add_step(ladder, (struct ladder_item){i, NO_ENTRY});
        }
    }
    qsort(ladder->steps, ladder->step_count, sizeof *ladder->steps, compare_starts);
}

static void fold(struct folder *folder)
{
    struct ladder *ladder = folder->ladder;
    list_steps(ladder, folder->next);
    folder->run_count = folder->silences = folder->stage = 0;
    for (uint32_t i = 0; i < ladder->step_count; i++)
        take_step(folder, i);
    close_runs(folder);
    uint32_t count = 0;
    for (uint32_t i = 0; i < ladder->step_count; i++)
        if (ladder->steps[i].count)
            ladder->steps[count++] = ladder->steps[i];
    ladder->step_count = count;
}

/* Harder each time, until the story is short. */
static void fold_enough(struct folder *folder)
{
    const struct ladder *ladder = folder->ladder;
    folder->kept = 1;
    fold(folder);
    folder->folds_messages = true;
    folder->folds_management = ladder->step_count > STEPS_OF_A_SHORT_SWEEP;
    for (folder->kept = MOST_KEPT; folder->kept && ladder->step_count > STEPS_OF_A_SHORT_STORY;
         folder->kept /= 2)
        fold(folder);
}

bool ladder_make_steps(struct ladder *ladder)
{
    ladder->steps = calloc(ladder->entry_count + 1, sizeof *ladder->steps);
    uint32_t *next = calloc(ladder->entry_count + 1, sizeof *next);
    bool has_memory = ladder->steps && next;
    if (has_memory)
        fold_enough(&(struct folder){.ladder = ladder, .next = next});
    free(next);
    return has_memory;
}
