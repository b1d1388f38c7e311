#include "runner/host/watches.h"

#include "runner/host/program.h"

static void enter(struct watch_entry *entry, struct range_index *index, struct extent extent)
{
    assert(!entry->index);
    entry->index = index;
    entry->range.extent = extent;
    range_index_add(index, &entry->range);
}

void watch_start(struct ibtwin_program *program, struct watch watch)
{
    struct host *host = program->host;
    if (watch.kind == WATCH_ANYTHING)
        enter(&program->watcher, &host->cluster->watchers_of_anything, extent_of(host->index, 1));
    else
        enter(&program->watcher,
              watch.kind == WATCH_CQ ? &host->cq_watchers : &host->memory_watchers, watch.extent);
}

void watch_stop(struct ibtwin_program *program)
{
    struct watch_entry *entry = &program->watcher;
    if (entry->index)
        range_index_remove(entry->index, &entry->range);
    entry->index = NULL;
}

/* Any one program that the change concerns, which then watches no more; or NULL. */
static struct ibtwin_program *take_watcher(const struct range_index *index, struct extent change)
{
    struct indexed_range *range = NULL;
    if (!index->root || !range_index_find(index, change, &range, 1))
        return NULL;
    struct ibtwin_program *program = CONTAINER_OF(range, struct ibtwin_program, watcher.range);
    watch_stop(program);
    return program;
}

/* Their alarms ring by rank, so the order here decides nothing. */
static void tell(const struct range_index *index, struct extent change)
{
    for (struct ibtwin_program *program; (program = take_watcher(index, change));)
        alarm_hasten(&program->alarm, program->cluster->kernel, program->cluster->kernel->now_ps);
}

void host_changed(struct host *host)
{
    host->last_change_ps = host->cluster->kernel->now_ps;
    tell(&host->cluster->watchers_of_anything, extent_of(host->index, 1));
}

void cluster_changed(struct cluster *cluster)
{
    cluster->last_change_ps = cluster->kernel->now_ps;
    tell(&cluster->watchers_of_anything, extent_of(0, cluster->scenario->topology.host_count));
}

void host_memory_changed(struct host *host, struct extent extent)
{
    host_changed(host);
    tell(&host->memory_watchers, extent);
}

void host_cq_changed(struct host *host, const struct ibtwin_cq *cq)
{
    host_changed(host);
    tell(&host->cq_watchers, watch_of_cq(cq).extent);
}

void host_memory_lent(struct host *host, struct extent extent)
{
    for (struct ibtwin_program *program; (program = take_watcher(&host->memory_watchers, extent));)
        watch_start(program, (struct watch){.kind = WATCH_ANYTHING});
}

uint64_t host_last_change_ps(const struct host *host)
{
    return max_u64(host->last_change_ps, host->cluster->last_change_ps);
}
