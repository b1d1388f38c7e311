#include "runner/cli/progress.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "model/time.h"

static const double first_update_s = 1;
static const double update_interval_s = 0.2;

static double clock_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

struct progress progress_start(bool wanted)
{
    return (struct progress){.enabled = wanted && isatty(STDERR_FILENO),
                             .start_s = clock_s(),
                             .next_update_s = first_update_s};
}

double progress_elapsed_s(const struct progress *progress)
{
    return clock_s() - progress->start_s;
}

bool progress_is_due(const struct progress *progress)
{
    return progress->enabled && progress_elapsed_s(progress) >= progress->next_update_s;
}

void progress_show(struct progress *progress, const char *format, ...)
{
    progress->next_update_s = progress_elapsed_s(progress) + update_interval_s;
    char line[80];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    /* Spaces cover the line before, since not every terminal knows escape codes. */
    progress->shown_width = fprintf(stderr, "\r%-*s", progress->shown_width, line) - 1;
    fflush(stderr);
}

void progress_update(struct progress *progress, const struct progress_record *record)
{
    if (progress_is_due(progress))
        progress_show(progress, "%3d%%  %s simulated, %.1f million events in %.0f s",
                      (int)(100 * record->share_done), time_text(record->time_ps).text,
                      (double)record->events / 1e6, progress_elapsed_s(progress));
}

void progress_erase(struct progress *progress)
{
    if (progress->shown_width <= 0)
        return;
    /* Two more for the ^C that a terminal echoes. */
    fprintf(stderr, "\r%*s\r", progress->shown_width + 2, "");
    fflush(stderr);
    progress->shown_width = 0;
}
