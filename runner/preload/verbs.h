/* What the files that stand in for libibverbs share. */
#ifndef IBTWIN_RUNNER_PRELOAD_VERBS_H
#define IBTWIN_RUNNER_PRELOAD_VERBS_H

#include <errno.h>
#include <infiniband/verbs.h>
#include <pthread.h>

#include "runner/preload/call.h"
#include "runner/preload/message_verbs.h"

enum {
    VERBS_PORT = 1, /* the only one */
    VERBS_PS_PER_NS = 1000,
    VERBS_NS_PER_S = 1000000000,
};

/* How often in a row something has been asked of an object, with nothing changed in between. */
struct repetition {
    uint64_t at_ps, at_call;
    uint32_t count;
};

struct stand_in_context {
    uint32_t handle;
    struct repetition repetition;
    struct verbs_context verbs;
};

/* An object cannot be destroyed until each event about it has been acknowledged. */
struct event_tally {
    uint32_t unacknowledged;
    bool is_awaited;
};

struct stand_in_channel {
    struct ibv_comp_channel channel;
    uint32_t handle;
    struct repetition repetition;
};

struct stand_in_cq {
    struct ibv_cq_ex ex; /* it starts as struct ibv_cq does */
    struct event_tally events;
    uint64_t free_polls, free_at_ps, free_at_call;
    bool has_used_free_poll;
    pthread_mutex_t poll_lock; /* from a start_poll that finds something to end_poll */
    struct ibv_wc current;     /* of an extended poll */
    uint64_t current_ps;
};

struct stand_in_qp {
    struct ibv_qp_ex ex;
    struct event_tally events;
    struct repetition repetition;
    struct ibv_qp_cap cap;
    int signals_all;
    uint8_t static_rate;
    struct work_batch *batch; /* NULL unless it was made for ibv_wr_*() */
    pthread_mutex_t batch_lock;
};

struct stand_in_srq {
    struct ibv_srq srq;
    struct event_tally events;
    struct repetition repetition;
};

struct stand_in_mr {
    struct ibv_mr mr;
    uint64_t iova;
    uint32_t access;
};

/* verbs_call.c */
/* Counts the calls that may have changed something: no query, failure or empty poll. */
extern uint64_t verbs_call_count;
int64_t verbs_call(const char *name, enum verbs_operation operation, const void *request,
                   size_t request_bytes, void *reply, size_t reply_bytes);
static inline int64_t verbs_ask(const char *name, enum verbs_operation operation,
                                struct verbs_request request, void *reply, size_t reply_bytes)
{
    return verbs_call(name, operation, &request, sizeof request, reply, reply_bytes);
}
/*
 * After a query or a failure. They take little or no time, but a loop round one has to see time
 * pass. Gives how long the loop has lasted without a sleep or a look at a clock.
 */
uint64_t verbs_note_repetition(struct repetition *repetition);
/* Providers keep other threads out of a batch, and out of an extended poll. Both may hand over. */
#define VERBS_UNLOCKED ((pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP)
void verbs_lock(const char *name, pthread_mutex_t *lock);
/* Most verbs give 0, or an errno which they also set. */
int verbs_status(int64_t result);
/* Likewise for EINVAL or ENOMEM that the library finds by itself. The reason goes into a note. */
int verbs_reject(const char *name, int error, const char *reason);
/* Those that make something give NULL. */
void *verbs_fail(int error);
/* Frees `object` and gives NULL if the simulator refuses. */
void *verbs_make(const char *name, enum verbs_operation operation, struct verbs_request request,
                 void *object, uint32_t *handle, uint32_t *reply);
/* Frees `object` unless the simulator refuses. `events` may be NULL. */
int verbs_destroy(const char *name, uint32_t handle, void *object, struct event_tally *events);
static inline struct stand_in_context *verbs_context_of(struct ibv_context *context)
{
    return (void *)((char *)context - offsetof(struct stand_in_context, verbs.context));
}
static inline enum ibv_mtu verbs_mtu_code(uint32_t bytes)
{
    return bytes ? (enum ibv_mtu)(__builtin_ctz(bytes) - 7) : 0;
}

/* Each file fills in the functions that the inline verbs reach through a context. */
void verbs_offer_domains(struct verbs_context *verbs);
void verbs_offer_memory(struct verbs_context *verbs);
void verbs_offer_cqs(struct verbs_context *verbs);
void verbs_offer_qps(struct verbs_context *verbs);
void verbs_offer_posts(struct verbs_context *verbs);
void verbs_offer_refusals(struct verbs_context *verbs);

/* verbs_cq.c. So many polls may find it empty without asking, until time passes or a call is made.
 */
void verbs_grant_polls(struct ibv_cq *cq, uint64_t count);

/* verbs_domains.c */
bool verbs_is_parent_domain(const struct ibv_pd *pd);

/* verbs_events.c */
void verbs_await_acknowledgements(const char *name, struct event_tally *events);

/* verbs_address.c. Gives 0 or an errno. */
int verbs_translate_address(const char *name, const struct ibv_ah_attr *attr,
                            struct ibtwin_ah_attr *address);

/* verbs_qp.c. The other way. */
struct ibv_ah_attr verbs_show_address(const struct ibtwin_ah_attr *address, uint8_t port_num);
struct ibv_qp_attr verbs_show_qp_attr(const struct ibtwin_qp_attr *got);

/* verbs_post.c. `batch_count` is as in struct verbs_chain. */
int verbs_post_send(const char *name, struct ibv_qp *qp, struct ibv_send_wr *wr,
                    struct ibv_send_wr **bad_wr, uint32_t batch_count);

/* verbs_batch.c. False without memory. */
bool verbs_batch_create(struct stand_in_qp *qp);
void verbs_batch_free(struct work_batch *batch);

#endif
