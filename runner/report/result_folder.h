/*
 * A result folder that appears whole or not at all. Files are written to a hidden staging folder
 * on the same file system, and renamed into place when all of them are complete.
 */
#ifndef IBTWIN_RUNNER_REPORT_RESULT_FOLDER_H
#define IBTWIN_RUNNER_REPORT_RESULT_FOLDER_H

#include <stdio.h>

#include "model/error.h"

struct result_folder;

struct result_file {
    FILE *stream;
    const char *name;
    int failure; /* the errno of the first write that failed, or 0 */
};

/*
 * `names` are all the files to come, and must outlive the folder. The last marks a complete set:
 * it is the first to be taken away and the last to appear. Refuses, with nothing written, if one
 * of them would replace a file that ibtwin did not write.
 */
struct result_folder *result_folder_begin(const char *path, const char *const *names, size_t count,
                                          struct error *error);

bool result_file_open(struct result_folder *folder, const char *name, struct result_file *file,
                      struct error *error);
void result_file_write(struct result_file *file, const void *bytes, size_t size);
/* Reports a failure of result_file_write(). */
bool result_file_check(const struct result_folder *folder, const struct result_file *file,
                       struct error *error);
/* Reports any failure since the file was opened, also of a direct write to its stream. */
bool result_file_close(struct result_folder *folder, struct result_file *file, struct error *error);

/* Replaces the earlier run's files, or on failure leaves them as they were. */
bool result_folder_commit(struct result_folder *folder, struct error *error);

/* Removes whatever is still staged. */
void result_folder_free(struct result_folder *folder);

#endif
