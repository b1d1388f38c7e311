/* What a process has of the verbs, for the files that serve FAMILY_VERBS. */
#ifndef IBTWIN_RUNNER_HOST_PROCESS_VERBS_STATE_H
#define IBTWIN_RUNNER_HOST_PROCESS_VERBS_STATE_H

#include <string.h>

#include "hca/verbs/objects.h"
#include "ibtwin/verbs.h"
#include "runner/host/process/descriptor.h"
#include "runner/host/process/process_memory.h"
#include "runner/preload/message_verbs.h"

/* In an order in which they can be destroyed. */
enum held_kind {
    HELD_QP,
    HELD_MW,
    HELD_AH,
    HELD_SRQ,
    HELD_CQ,
    HELD_CHANNEL,
    HELD_MR,
    HELD_PD,
    HELD_CONTEXT,
    HELD_KIND_COUNT,
};

/* An object behind a handle. */
struct held {
    enum held_kind kind;
    bool is_destroyed;
    uint64_t cookie;
    struct held *context; /* NULL if that came by fork() */
    union {
        void *any;
        struct ibtwin_qp *qp;
        struct ibtwin_mw *mw;
        struct ibtwin_ah *ah;
        struct ibtwin_srq *srq;
        struct ibtwin_cq *cq;
        struct ibtwin_comp_channel *channel;
        struct ibtwin_mr *mr;
        struct ibtwin_pd *pd;
        struct verbs_device *device; /* of a context */
    };
    struct open_file file;                /* of a channel or a context */
    const struct verbs_event *last_event; /* that a context has had, or passed over */
    uint64_t empty_round;                 /* in which a CQ was last found empty */
};

enum {
    SOURCE_SAMPLE_BYTES = 256
};

/* The start of the latest buffer posted, to see whether the program stores into it too soon. */
struct source_sample {
    uint64_t address, placements;
    uint32_t bytes, taken_count;
    uint8_t was[SOURCE_SAMPLE_BYTES];
};

struct verbs_state {
    struct held **held;
    uint32_t count, capacity;
    uint32_t inherited; /* handles up to this one are a parent's, or were an earlier program's */
    struct process_memory *memory;
    uint64_t acknowledgements, rounds;
    struct source_sample sample;
};

static inline struct verbs_state *verbs_state_of(const struct process_thread *thread)
{
    return thread->process->families[FAMILY_VERBS];
}

/* verbs_objects.c */
/* A status as a call's result. */
int64_t verbs_result(enum ibtwin_status status);
/* NULL unless it is live and of that kind. */
struct held *held_find(const struct process_thread *thread, uint32_t handle, enum held_kind kind);
/* What it holds, or NULL, which the verbs refuse. */
void *held_object(const struct process_thread *thread, uint32_t handle, enum held_kind kind);
int64_t held_make(struct process_thread *thread, enum verbs_operation operation,
                  const struct verbs_request *request, struct call_body *body);
int64_t held_change_region(struct process_thread *thread, const struct verbs_request *request);
int64_t held_destroy(struct process_thread *thread, uint32_t handle);
void held_destroy_all(struct process_thread *thread);
/* Takes the time of a command to the adapter that stops something, so that an ACK can still leave.
 */
void verbs_await_firmware(struct process_thread *thread);

static inline void verbs_reply(struct call_body *body, const void *reply, uint32_t bytes)
{
    memcpy(body->bytes, reply, bytes);
    body->reply_bytes = bytes;
}

/* verbs_events.c */
extern const struct file_type completion_channel_file, async_event_file;
int64_t verbs_serve_cq_event(struct process_thread *thread, const struct verbs_request *request,
                             struct call_body *body);
int64_t verbs_serve_async_event(struct process_thread *thread, const struct verbs_request *request,
                                struct call_body *body);
int64_t verbs_await_ack(struct process_thread *thread, uint32_t missing);

/* verbs_posts.c */
int64_t verbs_serve_sends(struct process_thread *thread, enum verbs_operation operation,
                          struct call_body *body);
int64_t verbs_serve_receives(struct process_thread *thread, struct call_body *body);
/* Tells the hazards of a store into the sampled buffer, if there has been one. */
void verbs_check_sample(struct process_thread *thread);

/* verbs_polls.c */
int64_t verbs_serve_poll(struct process_thread *thread, struct call_body *body);
int64_t verbs_await_room(struct process_thread *thread);
/* With each call: the thread may have changed what the others look at between their polls. */
void verbs_rouse_pollers(const struct process_thread *caller, uint32_t family, uint32_t operation);
/* The thread has done something other than look for completions. */
void verbs_end_idling(struct process_thread *thread);

#endif
