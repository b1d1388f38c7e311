/* A temporary folder as the working directory, for tests that write files. */
#ifndef IBTWIN_TESTS_SUPPORT_SCRATCH_H
#define IBTWIN_TESTS_SUPPORT_SCRATCH_H

#include "model/arena.h"

/* The texts that these functions return last until scratch_leave(). */
struct scratch {
    struct arena arena;
    const char *path;
};

struct scratch scratch_enter(void);
/* Removes the folder, with everything in it. */
void scratch_leave(struct scratch *scratch);

void scratch_write(const char *path, const char *text);
/* NULL if there is no such file. */
const char *scratch_read(struct scratch *scratch, const char *path);
/* A folder's names, hidden ones too, sorted and each followed by a space. NULL without a folder. */
const char *scratch_list(struct scratch *scratch, const char *path);

#endif
