/* In place of libFuzzer: gives a target each file that is named. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/fuzz/harness.h"

static void replay(const char *path)
{
    fprintf(stderr, "%s\n", path);
    FILE *file = fopen(path, "rb");
    REQUIRE(file && fseek(file, 0, SEEK_END) == 0);
    size_t size = (size_t)ftell(file);
    uint8_t *bytes = malloc(size);
    REQUIRE(bytes && fseek(file, 0, SEEK_SET) == 0 && fread(bytes, 1, size, file) == size);
    fclose(file);
    LLVMFuzzerTestOneInput(bytes, size);
    free(bytes);
}

int main(int count, char **words)
{
    REQUIRE(count > 1);
    for (int i = 1; i < count; i++)
        replay(words[i]);
    return EXIT_SUCCESS;
}
