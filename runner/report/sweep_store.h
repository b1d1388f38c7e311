/*
 * The finished cases of sweeps: a summary each, in a file named after a digest of all that decides
 * it. A file appears whole, by rename(), and two processes that write one name write the same
 * bytes, so machines can share the folder without locks.
 */
#ifndef IBTWIN_RUNNER_REPORT_SWEEP_STORE_H
#define IBTWIN_RUNNER_REPORT_SWEEP_STORE_H

#include "runner/scenario/scenario.h"

struct digest {
    uint64_t halves[2];
};

struct sweep_store {
    char *folder;
    struct digest program;
    char partial_mark[32]; /* in the temporary names of this sweep's files, and of no other's */
};

/* Writes nothing yet. */
bool sweep_store_open(struct sweep_store *store, const char *result_folder, struct arena *arena,
                      struct error *error);
bool sweep_store_make_folder(const struct sweep_store *store, struct error *error);

/* The file for this scenario, its imported files and this program. NULL when memory is out. */
const char *sweep_store_path(const struct sweep_store *store, const struct scenario *scenario,
                             struct arena *arena);

/* NULL if the file is absent or damaged, or if `arena` failed. */
struct cJSON *sweep_store_read(const char *path, struct arena *arena);
bool sweep_store_write(const struct sweep_store *store, const char *path,
                       const struct cJSON *summary, struct error *error);
/*
 * A worker that is killed as it writes leaves its file under a temporary name. This removes those
 * of this sweep, whose workers must have ended, and old ones of any other.
 */
void sweep_store_tidy(const struct sweep_store *store);

#endif
