/* The progress line of a long run, on standard error if that is a terminal. */
#ifndef IBTWIN_RUNNER_CLI_PROGRESS_H
#define IBTWIN_RUNNER_CLI_PROGRESS_H

#include "model/trace.h"

struct progress {
    bool enabled;
    double start_s, next_update_s;
    int shown_width;
};

struct progress progress_start(bool wanted);
bool progress_is_due(const struct progress *progress);
void progress_show(struct progress *progress, const char *format, ...) PRINTF_LIKE(2, 3);
/* Shows how far a run is, if that is due. */
void progress_update(struct progress *progress, const struct progress_record *record);
void progress_erase(struct progress *progress);

/* Wall-clock time since the start. */
double progress_elapsed_s(const struct progress *progress);

#endif
