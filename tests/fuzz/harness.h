/* What the fuzz targets share. A REQUIRE that fails aborts, as libFuzzer needs. */
#ifndef IBTWIN_TESTS_FUZZ_HARNESS_H
#define IBTWIN_TESTS_FUZZ_HARNESS_H

#include "model/base.h"
#include "tests/support/check.h"

struct input {
    const uint8_t *bytes;
    size_t size;
};

/* Each target defines this. */
void fuzz(struct input input);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* Takes a number below `limit` from the front, in as few bytes as hold it. 0 when none are left. */
uint64_t input_draw(struct input *input, uint64_t limit);

#endif
