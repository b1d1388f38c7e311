#include "runner/host/threads.h"

struct thread {
    struct worker worker;
    struct thread *next;
};

struct host_threads {
    struct thread *first, *latest;
    uint32_t count;
};

bool threads_init(struct traffic *traffic)
{
    traffic->threads = arena_alloc(&traffic->cluster->kernel->arena,
                                   traffic->description->members.count, sizeof *traffic->threads);
    return traffic->threads != NULL;
}

struct worker *traffic_thread(struct traffic *traffic, uint32_t host)
{
    const struct traffic_description *description = traffic->description;
    struct host_threads *threads = &traffic->threads[traffic_member_place(description, host)];
    if (threads->count == description->threads) {
        threads->latest = threads->latest->next ? threads->latest->next : threads->first;
        return &threads->latest->worker;
    }
    struct thread *thread = arena_alloc(&traffic->cluster->kernel->arena, 1, sizeof *thread);
    if (!thread)
        return NULL;
    worker_init(&thread->worker, &traffic->cluster->hosts[host], description->uses_events);
    worker_engage(&thread->worker, traffic->results.tally.first_post_ps != TIME_NEVER);
    *(threads->count++ ? &threads->latest->next : &threads->first) = thread;
    threads->latest = thread;
    return &thread->worker;
}

void threads_engage(struct traffic *traffic, bool is_engaged)
{
    for (uint32_t i = 0; i < traffic->description->members.count; i++)
        for (struct thread *thread = traffic->threads[i].first; thread; thread = thread->next)
            worker_engage(&thread->worker, is_engaged);
}

bool threads_are_busy(const struct traffic *traffic)
{
    for (uint32_t i = 0; i < traffic->description->members.count; i++)
        for (const struct thread *thread = traffic->threads[i].first; thread; thread = thread->next)
            if (thread->worker.ready.first || thread->worker.unseen.first)
                return true;
    return false;
}
