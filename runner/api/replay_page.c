#include "runner/api/replay_page.h"

#include <stdlib.h>

#include "model/text_stream.h"
#include "runner/api/run.h"
#include "runner/report/ladder.h"
#include "runner/report/page/page.h"

struct watcher {
    const struct explorer *explorer;
    struct ladder *ladder;
};

static bool on_happening(void *context, const struct happening *happening)
{
    const struct watcher *watcher = context;
    return ladder_record(watcher->ladder, happening);
}

static bool on_progress(void *context, const struct progress_record *progress)
{
    (void)progress;
    const struct explorer *explorer = ((const struct watcher *)context)->explorer;
    return !explorer->may_go_on || explorer->may_go_on(explorer->context);
}

/* NULL when memory is out. */
static const char *page_text(const struct run *run, struct ladder *ladder, struct arena *arena)
{
    struct text_stream stream;
    if (!ladder_finish(ladder) || !text_stream_open(&stream))
        return NULL;
    struct finished_run finished = {.world = run->world, .results = run->results, .ladder = ladder};
    bool is_whole = page_write_run(stream.file, &finished);
    char *text = text_stream_close(&stream);
    const char *page = is_whole && text ? arena_copy_text(arena, text) : NULL;
    free(text);
    return page;
}

const char *replay_page(const struct explorer *explorer, struct arena *arena, struct error *error)
{
    struct watcher watcher = {explorer, ladder_create(explorer->scenario, NULL)};
    struct trace_hooks hooks = {
        .context = &watcher, .progress = on_progress, .happened = on_happening};
    struct run run = {.scenario = explorer->scenario};
    const char *page = NULL;
    if (!watcher.ladder) {
        error_out_of_memory(error);
    } else if (run_prepare_commands(&run, &explorer->commands, error) &&
               run_simulate(&run, &hooks, error)) {
        page = page_text(&run, watcher.ladder, arena);
        if (!page)
            error_out_of_memory(error);
    }
    ladder_free(watcher.ladder);
    run.scenario = NULL; /* the explorer's */
    run_free(&run);
    return page;
}
