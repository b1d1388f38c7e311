/*
 * The terms of the wait graph. Whatever is blocked needs one of some signals, and whatever can move
 * may give some. Both are judged generously, so that a run is never called stalled when it is not.
 */
#ifndef IBTWIN_RUNNER_ANALYSIS_SIGNALS_H
#define IBTWIN_RUNNER_ANALYSIS_SIGNALS_H

#include "hca/verbs/objects.h"
#include "runner/host/program.h"

/* Each is about an object of the type in its comment. */
enum signal_kind {
    SIGNAL_ANYTHING,       /* none: a C function may do anything */
    SIGNAL_KEYS,           /* none: some key changes */
    SIGNAL_RECEIVE,        /* struct receive_queue */
    SIGNAL_COMPLETION,     /* struct ibtwin_cq */
    SIGNAL_MODIFY,         /* struct hca_qp */
    SIGNAL_VARIABLE,       /* int64_t */
    SIGNAL_REGION,         /* struct region_description */
    SIGNAL_UNKNOWN_MEMORY, /* struct host: a write to who knows where on it */
    SIGNAL_SOME_MEMORY,    /* struct host: any write on it. Likewise the rest */
    SIGNAL_SOME_COMPLETION,
    SIGNAL_SOME_VARIABLE,
    SIGNAL_EVENT,
};

struct signal_entry {
    const void *object;
    enum signal_kind kind;
    bool is_used;
    void *value; /* the user's */
};

/* Zero it and set `arena`. Nothing depends on its order, which follows from addresses. */
struct signal_set {
    struct arena *arena;
    struct signal_entry *entries;
    size_t size, count;
};

const struct signal_entry *signal_find(const struct signal_set *set, enum signal_kind kind,
                                       const void *object);
/* The entry, new or old. NULL when memory is out. */
struct signal_entry *signal_add(struct signal_set *set, enum signal_kind kind, const void *object);

/* Is told of the signals that something needs, or gives. */
struct signal_sink {
    void (*take)(struct signal_sink *sink, enum signal_kind kind, const void *object);
    /*
     * What is known to be on its way, when the question is what may happen. NULL when it is what
     * was meant to happen: then no step is ruled out, and errors are not counted on.
     */
    const struct signal_set *given;
};

/* Finds out whether any signal that it is told of has been given. */
struct signal_probe {
    struct signal_sink sink;
    bool is_hit;
};
struct signal_probe signal_probe(const struct signal_set *given);

/* `region` may be UNSET. */
void signal_give_memory(struct signal_sink *sink, const struct host *host, uint32_t region);
void signal_need_memory(struct signal_sink *sink, const struct host *host, uint32_t region);
void signal_give_completion(struct signal_sink *sink, const struct ibtwin_cq *cq);
/* What follows if the QP enters ERR. It takes NULL, and QPs of traffic. */
void signal_give_failure(struct signal_sink *sink, const struct hca_qp *qp);

/* What a request does, but to its own buffer. For UD, `peer` is NULL if it could go anywhere. */
struct request_effects {
    const struct ibtwin_qp *qp;
    const struct hca_qp *peer;
    uint32_t traits; /* enum wr_trait */
    uint32_t remote_region;
    bool is_signaled;
};
void signal_give_request(struct signal_sink *sink, const struct request_effects *request);

#endif
