/* What every verb shares: handing over, failing, and being called in a loop. */
#include <stdio.h>
#include <stdlib.h>

#include "runner/preload/descriptors.h"
#include "runner/preload/system.h"
#include "runner/preload/verbs.h"

enum {
    FREE_REPETITIONS = 16
};

uint64_t verbs_call_count;
/* When it began. Even a post that fails takes the processor some time. */
static _Thread_local uint64_t latest_call_ps;

int64_t verbs_call(const char *name, enum verbs_operation operation, const void *request,
                   size_t request_bytes, void *reply, size_t reply_bytes)
{
    if (!is_simulated())
        return -ENODEV;
    latest_call_ps = virtual_now_ps();
    int64_t result =
        simulator_call(name, FAMILY_VERBS, operation, request, request_bytes, reply, reply_bytes);
    verbs_call_count += result >= 0 && operation >= VERBS_OPEN && operation != VERBS_POLL;
    return result;
}

uint64_t verbs_note_repetition(struct repetition *repetition)
{
    /* A run of such calls, which may take turns among several objects. */
    static _Thread_local uint64_t start_ps, end_ps;
    if (latest_call_ps != end_ps)
        start_ps = latest_call_ps;
    if (repetition->at_ps < start_ps || repetition->at_call != verbs_call_count)
        repetition->count = 0;
    uint64_t lasted_ps = 0;
    if (repetition->count < FREE_REPETITIONS)
        repetition->count++;
    else
        lasted_ps = pay_for_nothing_since(latest_call_ps);
    repetition->at_ps = end_ps = virtual_now_ps();
    repetition->at_call = verbs_call_count;
    return lasted_ps;
}

void verbs_lock(const char *name, pthread_mutex_t *lock)
{
    mutex_lock_until(name, lock, SYSTEM_NEVER);
}

int verbs_status(int64_t result)
{
    return result < 0 ? (errno = (int)-result) : 0;
}

int verbs_reject(const char *name, int error, const char *reason)
{
    struct verbs_request request = {.refusal.is_for_room = error == ENOMEM};
    snprintf(request.refusal.reason, sizeof request.refusal.reason, "%s", reason);
    verbs_ask(name, VERBS_REFUSE, request, NULL, 0);
    return verbs_status(-error);
}

void *verbs_fail(int error)
{
    errno = error;
    return NULL;
}

void *verbs_make(const char *name, enum verbs_operation operation, struct verbs_request request,
                 void *object, uint32_t *handle, uint32_t *reply)
{
    request.cookie = (uintptr_t)object;
    int64_t result = verbs_ask(name, operation, request, reply, reply ? sizeof *reply : 0);
    if (result < 0) {
        free(object);
        return verbs_fail((int)-result);
    }
    *handle = (uint32_t)result;
    return object;
}

int verbs_destroy(const char *name, uint32_t handle, void *object, struct event_tally *events)
{
    int64_t result =
        verbs_ask(name, VERBS_DESTROY, (struct verbs_request){.handle = handle}, NULL, 0);
    if (result < 0)
        return verbs_status(result);
    if (events)
        verbs_await_acknowledgements(name, events);
    free(object);
    return 0;
}
