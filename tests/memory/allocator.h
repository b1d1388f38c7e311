/*
 * Takes the place of malloc() for the whole process, and so for libc, cJSON and GSL too. It leaves
 * alone what SimGrid allocates.
 */
#ifndef IBTWIN_TESTS_MEMORY_ALLOCATOR_H
#define IBTWIN_TESTS_MEMORY_ALLOCATOR_H

#include "model/base.h"

struct allocator_plan {
    bool (*must_fail)(void *context, uint32_t nth); /* counting from 0 */
    void *context;
};

void allocator_begin(struct allocator_plan plan);
/* How many of the blocks that were allocated since the beginning have not been freed. */
uint32_t allocator_end(void);

#endif
