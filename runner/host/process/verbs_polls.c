/*
 * Polling. One that finds nothing takes no time, so a loop of them would never see time pass. When
 * a thread comes round to the same empty CQ again, its poll therefore waits for news on the host.
 * The loop may also end by a clock or a count, so the wait has a limit, which grows as the loop
 * goes on.
 */
#include <errno.h>

#include "runner/host/process/verbs_state.h"
#include "runner/preload/message_system.h"

#define SHORTEST_WAIT_PS (2 * IBTWIN_US)
#define SHORT_HABIT_PS (20 * IBTWIN_US)
#define LONGEST_WAIT_PS (10 * IBTWIN_MS)
/* What each of the empty polls counts for that the process makes by itself after a wait. */
#define POLL_PS IBTWIN_US
/* A thread that is away for so long between two polls lets time pass by itself. */
#define PAUSE_PS (10 * IBTWIN_US)
/* After so long without news a loop is taken to be endless. One that sees time pass gets longer. */
#define BLIND_PATIENCE_PS (30000 * IBTWIN_MS)
#define TIMED_PATIENCE_PS (600000 * IBTWIN_MS)

enum {
    WAIT_SHARE = 64,     /* a wait is this much shorter than the loop has lasted */
    FREE_PAUSES = 8192,  /* the polls after so many pauses do not wait */
    TIMED_WAITS = 32768, /* a loop that sees time pass gets at least so many */
    MOST_ROUSINGS = 16,  /* of other threads, by a loop's own locks and yields */
};

/* How things stood when a wait began. */
struct standstill {
    uint64_t news, calls, start_ps;
};

/* A thread's run of polls that have found nothing. */
struct idling {
    uint64_t round; /* a new one starts with each wait; 0 while the thread is not idling */
    uint64_t start_ps, left_ps;
    uint64_t news, waits, pauses, rousings, free_polls;
    /* The first CQ of its round. A CQ's own mark does not last if other threads poll it too. */
    const struct held *first_empty;
    uint64_t first_empty_round;
    bool sees_time;
    uint64_t habit_ps; /* twice as long as the thread's recent loops have waited for a completion */
    /* During a wait. */
    struct standstill since;
    bool is_endless;
};

void verbs_end_idling(struct process_thread *thread)
{
    struct idling *idling = thread->idling;
    if (idling && idling->round)
        idling->round = idling->habit_ps = 0;
}

static bool has_news(const struct process_thread *thread)
{
    return thread->process->host->news != thread->idling->news;
}

static struct standstill standstill_now(const struct process_thread *thread)
{
    return (struct standstill){thread->process->host->news, thread->process->calls,
                               ibtwin_now_ps(thread->program)};
}

/* Another thread may have changed what the loop looks at. An endless wait heeds the whole host. */
static bool has_moved(const struct ibtwin_program *program, const struct standstill *since,
                      bool is_endless)
{
    return program->host->news != since->news || program->thread->process->calls != since->calls ||
           (is_endless && host_last_change_ps(program->host) > since->start_ps);
}

static bool may_have_changed(struct ibtwin_program *program, void *subject)
{
    const struct ibtwin_cq *cq = subject;
    const struct idling *idling = program->thread->idling;
    return cq->first || cq->object.is_destroyed ||
           has_moved(program, &idling->since, idling->is_endless);
}

static int64_t wait_for_news(struct process_thread *thread, struct ibtwin_cq *cq, uint64_t now_ps)
{
    struct idling *idling = thread->idling;
    uint64_t lasted_ps = now_ps - idling->start_ps;
    /* A long habit holds only for a loop that has outlasted a short one, and reads no clock. */
    bool is_spinning = !idling->sees_time && lasted_ps >= SHORT_HABIT_PS;
    uint64_t habit_ps = is_spinning ? idling->habit_ps : min_u64(idling->habit_ps, SHORT_HABIT_PS);
    uint64_t least_ps = max_u64(habit_ps, SHORTEST_WAIT_PS);
    uint64_t limit_ps = min_u64(max_u64(lasted_ps / WAIT_SHARE, least_ps), LONGEST_WAIT_PS);
    idling->is_endless = idling->sees_time
                             ? lasted_ps >= TIMED_PATIENCE_PS && idling->waits >= TIMED_WAITS
                             : lasted_ps >= BLIND_PATIENCE_PS;
    idling->since = standstill_now(thread);
    idling->waits++;
    struct wait wait = {WAIT_COMPLETION, may_have_changed, cq,
                        idling->is_endless ? TIME_NEVER : now_ps + limit_ps};
    int64_t result = thread_wait(thread, wait, "a completion");
    idling->round = ++verbs_state_of(thread)->rounds;
    idling->free_polls = result == -ETIMEDOUT ? limit_ps / POLL_PS - 1 : 0;
    if (result == -EINTR || thread->process->calls != idling->since.calls)
        idling->start_ps = ibtwin_now_ps(thread->program);
    return result == -ECANCELED ? result : 0;
}

static void start_idling(struct process_thread *thread)
{
    uint64_t now_ps = ibtwin_now_ps(thread->program);
    *thread->idling = (struct idling){.round = ++verbs_state_of(thread)->rounds,
                                      .start_ps = now_ps,
                                      .left_ps = now_ps,
                                      .news = thread->process->host->news,
                                      .habit_ps = thread->idling->habit_ps};
}

/* For a CQ that is empty. */
static int64_t idle(struct process_thread *thread, struct held *held, bool is_repeated)
{
    if (!thread->idling)
        thread->idling = process_alloc(thread->process, 1, sizeof *thread->idling);
    struct idling *idling = thread->idling;
    if (!idling)
        return -ENOMEM;
    if (!idling->round || has_news(thread))
        start_idling(thread);
    uint64_t now_ps = ibtwin_now_ps(thread->program);
    idling->sees_time |= now_ps > idling->left_ps;
    if (now_ps - idling->left_ps >= PAUSE_PS && ++idling->pauses <= FREE_PAUSES)
        idling->round = ++verbs_state_of(thread)->rounds;
    int64_t result = 0;
    if (held->empty_round == idling->round || is_repeated ||
        (idling->first_empty == held && idling->first_empty_round == idling->round))
        result = wait_for_news(thread, held->cq, now_ps);
    /* The loop is about to look at the news. If it comes straight back, it can wait again. */
    if (has_news(thread))
        start_idling(thread);
    held->empty_round = idling->round;
    if (idling->first_empty_round != idling->round)
        idling->first_empty = held;
    idling->first_empty_round = idling->round;
    idling->left_ps = ibtwin_now_ps(thread->program);
    return result;
}

int64_t verbs_serve_poll(struct process_thread *thread, struct call_body *body)
{
    struct verbs_poll poll;
    memcpy(&poll, body->bytes, sizeof poll);
    struct held *held =
        body->request_bytes == sizeof poll ? held_find(thread, poll.handle, HELD_CQ) : NULL;
    if (!held)
        return -EINVAL;
    uint64_t start_ps = thread->idling && thread->idling->round ? thread->idling->start_ps
                                                                : ibtwin_now_ps(thread->program);
    int64_t result =
        held->cq->first || poll.is_continued ? 0 : idle(thread, held, poll.is_repeated);
    if (result < 0)
        return result;
    struct verbs_polled *polled = body->bytes;
    uint64_t idled_ps = ibtwin_now_ps(thread->program) - start_ps;
    uint32_t count = 0;
    polled->first_ps = held->cq->first ? held->cq->first->visible_ps : 0;
    enum ibtwin_status status =
        ibtwin_poll_cq(thread->program, held->cq, (uint32_t)min_u64(poll.capacity, VERBS_POLL_MOST),
                       polled->wc, &count);
    if (count) {
        if (thread->idling && thread->idling->round) {
            thread->idling->round = 0;
            /* It fades slowly, since long and short waits often take turns. */
            thread->idling->habit_ps = max_u64(2 * idled_ps, thread->idling->habit_ps / 4 * 3);
        }
        /* What the program loads next, it may load a little later. */
        program_dawdle(thread->program);
    }
    polled->free_polls = thread->idling && thread->idling->round ? thread->idling->free_polls : 0;
    polled->free_polls += count && !held->cq->first;
    body->reply_bytes = (uint32_t)(offsetof(struct verbs_polled, wc) + count * sizeof *polled->wc);
    return status == IBTWIN_OK ? count : verbs_result(status);
}

static bool may_have_room(struct ibtwin_program *program, void *since)
{
    return has_moved(program, since, true);
}

int64_t verbs_await_room(struct process_thread *thread)
{
    struct standstill since = standstill_now(thread);
    struct wait wait = {WAIT_CONDITION, may_have_room, &since, TIME_NEVER};
    return thread_wait(thread, wait, "room in a full queue") == -ECANCELED ? -ECANCELED : 0;
}

/* Threads that poll under one lock, or yield between polls, would never let each other wait. */
static bool is_part_of_loop(struct idling *idling, uint32_t family, uint32_t operation)
{
    if (family == FAMILY_VERBS)
        return operation == VERBS_POLL;
    return family == FAMILY_SYSTEM &&
           (operation == SYSTEM_YIELD || operation == SYSTEM_AWAIT_WORD) && idling &&
           idling->round && ++idling->rousings > MOST_ROUSINGS;
}

void verbs_rouse_pollers(const struct process_thread *caller, uint32_t family, uint32_t operation)
{
    struct process *process = caller->process;
    if (is_part_of_loop(caller->idling, family, operation))
        return;
    process->calls++;
    for (struct process_thread *thread = process->threads; thread; thread = thread->next)
        if (thread->wait.kind == WAIT_COMPLETION || thread->wait.is_over == may_have_room)
            thread_wake(thread);
}
