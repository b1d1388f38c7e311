#include "tests/fuzz/harness.h"

#include <stdio.h>
#include <stdlib.h>

void check_abandon(const char *what, const char *file, uint32_t line)
{
    fprintf(stderr, "%s:%u: %s does not hold\n", file, line, what);
    abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    fuzz((struct input){bytes, size});
    return 0;
}

uint64_t input_draw(struct input *input, uint64_t limit)
{
    uint64_t number = 0;
    for (uint64_t rest = limit - 1; rest && input->size; rest >>= 8, input->size--)
        number = number << 8 | *input->bytes++;
    return number % limit;
}
