/* What the files that record, fold and draw a ladder share. */
#ifndef IBTWIN_RUNNER_REPORT_LADDER_MODEL_H
#define IBTWIN_RUNNER_REPORT_LADDER_MODEL_H

#include "runner/report/happening_words.h"
#include "runner/report/ladder.h"

enum {
    LADDER_MAX_LIFELINES = 8,
    LADDER_MAX_REMARKS = 6,
};

#define NO_ENTRY UINT32_MAX

/* Entries are in the order of time. */
struct ladder_entry {
    struct happening happening;
    uint32_t send;   /* of an arrival or a loss; else NO_ENTRY */
    uint32_t ending; /* of a send: its latest arrival or loss, or NO_ENTRY */
    bool is_hidden;
};

/* One packet or note: where it starts and, for a packet that has one, its arrival or loss. */
struct ladder_item {
    uint32_t start, end;
};

/* An item, or a run of like ones folded into one. */
struct ladder_step {
    struct ladder_item first, last;
    uint32_t count;
    bool is_copy;  /* an earlier step has the same send */
    bool is_mixed; /* subnet management packets about more than one attribute */
};

/* A stretch of time in which nothing that is shown happens, which ends at that entry. */
struct ladder_pause {
    uint32_t entry;
    uint64_t duration_ps;
};

struct ladder {
    const struct topology *topology;
    struct trace_filter filter;
    uint32_t step_limit; /* 0 unless it is for an exercise */
    bool is_on_trial, has_given_up, is_out_of_memory;

    uint32_t lifelines[LADDER_MAX_LIFELINES]; /* nodes, from left to right */
    uint32_t lifeline_count;
    struct ladder_entry *entries;
    uint32_t *sends; /* entries, by serial */
    uint32_t entry_count, entry_capacity, send_count, send_capacity;
    uint32_t unended_sends;
    uint64_t full_ps;         /* when it had no room for more; else TIME_NEVER */
    uint64_t foreign_packets; /* of nodes that got no lifeline */

    /* From ladder_finish() on. */
    struct ladder_step *steps;
    uint32_t step_count, steps_left_out;
    uint32_t *points; /* the entries that have a place on a lifeline, rising */
    struct ladder_pause *pauses;
    uint32_t point_count, pause_count;
    uint64_t flight_ps; /* the median of its packets */
    bool has_many_connections;
    struct words remarks[LADDER_MAX_REMARKS]; /* on what is left out */
    uint32_t remark_count;
};

static inline const struct happening *ladder_at(const struct ladder *ladder, uint32_t entry)
{
    return &ladder->entries[entry].happening;
}

static inline bool ladder_is_arrow(const struct ladder *ladder, struct ladder_item item)
{
    return ladder_at(ladder, item.start)->kind == HAPPENED_SEND;
}

static inline bool ladder_arrives(const struct ladder *ladder, struct ladder_item item)
{
    return item.end != NO_ENTRY && ladder_at(ladder, item.end)->kind == HAPPENED_ARRIVAL;
}

/* LADDER_MAX_LIFELINES if it has none. */
uint32_t ladder_lifeline_of(const struct ladder *ladder, uint32_t node);

/* ladder_fold.c: fills in the steps. False when memory is out. */
bool ladder_make_steps(struct ladder *ladder);

/* ladder_script.c: what both forms say of a step. */
enum ladder_tone {
    TONE_PLAIN,
    TONE_RESPONSE,
    TONE_RETRY,
    TONE_TROUBLE,
    TONE_SOFTWARE,
    TONE_MEMORY,
    TONE_COUNT,
};

struct ladder_script {
    /* Lifelines. Where an arrow has no addressee, `to` is a neighbour, or just past the last. */
    uint32_t from, to;
    struct words label; /* of an arrow */
    struct words at_start, at_end;
    enum ladder_tone tone, start_tone, end_tone;
};

struct ladder_script ladder_script_of(const struct ladder *ladder, const struct ladder_step *step);
struct words ladder_caption_of(const struct ladder *ladder, const struct ladder_step *step);
struct words ladder_node_name(const struct ladder *ladder, uint32_t node);
/* In microseconds, to the nanosecond. */
struct time_text ladder_clock(uint64_t time_ps);

#endif
