#include "tests/support/scratch.h"

#include <dirent.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/check.h"

struct scratch scratch_enter(void)
{
    struct scratch scratch = {0};
    const char *base = getenv("TMPDIR");
    char *path =
        arena_format(&scratch.arena, "%s/ibtwin-test-XXXXXX", base && *base == '/' ? base : "/tmp");
    REQUIRE(path && mkdtemp(path) && chdir(path) == 0);
    scratch.path = path;
    return scratch;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status;
    (void)kind;
    (void)walk;
    return remove(path);
}

void scratch_leave(struct scratch *scratch)
{
    CHECK(chdir("/") == 0);
    CHECK(nftw(scratch->path, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0);
    arena_free(&scratch->arena);
}

void scratch_write(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    REQUIRE(file);
    fputs(text, file);
    REQUIRE(fclose(file) == 0);
}

const char *scratch_read(struct scratch *scratch, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return NULL;
    size_t size = (size_t)status.st_size;
    char *text = arena_alloc(&scratch->arena, size + 1, 1);
    REQUIRE(text);
    FILE *file = fopen(path, "r");
    REQUIRE(file);
    CHECK_EQUAL(fread(text, 1, size, file), size);
    fclose(file);
    return text;
}

const char *scratch_list(struct scratch *scratch, const char *path)
{
    struct dirent **entries;
    int count = scandir(path, &entries, NULL, alphasort);
    if (count < 0)
        return NULL;
    const char *list = "";
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        if (list && strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
            list = arena_format(&scratch->arena, "%s%s ", list, name);
        free(entries[i]);
    }
    free(entries);
    REQUIRE(list);
    return list;
}
