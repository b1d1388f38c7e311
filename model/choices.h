/*
 * Whatever may legally vary asks here how late it is. The usual answer is not at all. Exploring
 * gives seeded answers, and a replay gives recorded ones.
 */
#ifndef IBTWIN_MODEL_CHOICES_H
#define IBTWIN_MODEL_CHOICES_H

#include "model/packet.h"
#include "model/random.h"

enum choice_kind {
    /* A QP's DMA. Each may hold back only some of its cache lines. */
    CHOICE_REQUEST_FETCH,
    CHOICE_RESPONSE_FETCH,
    CHOICE_REQUEST_PLACEMENT,
    CHOICE_RESPONSE_PLACEMENT,
    /* A QP's others. */
    CHOICE_ATOMIC_START,
    CHOICE_ATOMIC_WRITE, /* after it has read */
    CHOICE_SEND_COMPLETION,
    CHOICE_RECEIVE_COMPLETION,
    CHOICE_ADAPTIVE_PATH, /* of a packet that has several */
    /* A program's, before it acts or after it has polled. */
    CHOICE_PROCESSOR,
    CHOICE_KIND_COUNT,
};

extern const char *const choice_kind_names[CHOICE_KIND_COUNT]; /* in snake case */

/* An unusual answer. */
struct choice {
    /* The question: the `nth` (from 1) of its kind that this QP or program asks. */
    const char *host, *subject;
    enum choice_kind kind;
    uint64_t nth;

    uint64_t delay_ps;
    uint32_t first_line, line_count; /* the cache lines of a transfer that are late; 0 for all */
};

/* For qsort() and bsearch(). */
int choice_compare_questions(const void *a, const void *b);

struct taken_choice {
    struct taken_choice *next;
    struct choice choice;
    uint64_t time_ps;
    uint32_t lines;       /* of the whole transfer */
    struct origin origin; /* the request or step, where that is known */
};

struct choice_plan {
    const struct choice *script; /* in any order; questions that it lacks get the usual answer */
    size_t script_count;
    /* Or, if this is not 0, seeded answers that are never later than this. */
    uint64_t longest_delay_ps;
    uint64_t seed;
};

struct chooser {
    struct kernel *kernel;
    struct choice_plan plan; /* with its script sorted */
    bool *is_taken;          /* for each of the script's */
    double chances[CHOICE_KIND_COUNT];
    struct taken_choice *first_taken, *last_taken;
    size_t taken_count;
};

/* A QP or a program. */
struct choice_asker {
    struct chooser *chooser;
    const char *host, *subject;
    gsl_rng *random;
    uint64_t counts[CHOICE_KIND_COUNT];
};

/* These live in the kernel's arena. NULL when memory is out. */
struct chooser *chooser_create(struct kernel *kernel, const struct choice_plan *plan);
struct choice_asker *choice_asker_create(struct chooser *chooser, const char *host,
                                         const char *subject);

/* `lines` is how many cache lines a transfer touches, and otherwise 0. */
struct choice choose(struct choice_asker *asker, enum choice_kind kind, uint32_t lines,
                     const struct origin *origin);

#endif
