#include "tests/fuzz/reading.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "runner/analysis/check.h"
#include "runner/scenario/json_write.h"

enum {
    SMALL_FABRIC_NODES = 40
};

static struct input served;
static bool is_serving; /* otherwise the caller is libFuzzer or the replay */

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*,readability-identifier-naming): --wrap */
typedef int entry_filter(const struct dirent *entry);
typedef int entry_order(const struct dirent **a, const struct dirent **b);
FILE *__real_fopen(const char *path, const char *mode);
FILE *__wrap_fopen(const char *path, const char *mode);
int __wrap_scandir(const char *path, struct dirent ***entries, entry_filter *filter,
                   entry_order *order);

FILE *__wrap_fopen(const char *path, const char *mode)
{
    if (!is_serving || *mode != 'r')
        return __real_fopen(path, mode);
    if (strcmp(path, INPUT_FILE) != 0) {
        errno = ENOENT;
        return NULL;
    }
    FILE *stream = fmemopen(NULL, served.size + 1, "w+");
    REQUIRE(stream && fwrite(served.bytes, 1, served.size, stream) == served.size);
    REQUIRE(fseek(stream, 0, SEEK_SET) == 0);
    return stream;
}

int __wrap_scandir(const char *path, struct dirent ***entries, entry_filter *filter,
                   entry_order *order)
{
    (void)path, (void)entries, (void)filter, (void)order;
    errno = ENOENT;
    return -1;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*,readability-identifier-naming) */

void fuzz(struct input input)
{
    struct arena arena = {0};
    served = input;
    is_serving = true;
    fuzz_reading(input, &arena);
    is_serving = false;
    arena_free(&arena);
}

bool accepted(bool is_accepted, const struct error *error)
{
    REQUIRE(is_accepted || (error->kind == ERROR_INPUT && error->message[0]));
    return is_accepted;
}

static char *captured;
static size_t captured_bytes;

FILE *capture_begin(void)
{
    FILE *stream = open_memstream(&captured, &captured_bytes);
    REQUIRE(stream);
    return stream;
}

const char *capture_end(FILE *stream, struct arena *arena)
{
    REQUIRE(fclose(stream) == 0);
    const char *text = arena_copy_text(arena, captured);
    free(captured);
    REQUIRE(text);
    return text;
}

struct scenario *sound_scenario(const char *text)
{
    struct error error = {0};
    struct scenario *scenario = scenario_parse(text, "sound.json", NULL, &error);
    if (!scenario)
        fprintf(stderr, "%s\n%s\n", text, error.message);
    REQUIRE(scenario);
    return scenario;
}

static const char *resolved_text(const struct scenario *scenario, struct arena *arena)
{
    FILE *stream = capture_begin();
    json_write(stream, scenario_resolved(scenario));
    return capture_end(stream, arena);
}

void examine_scenario(struct scenario *scenario, struct arena *arena)
{
    const struct attachment *files = scenario_attachments(scenario);
    if (!files[ATTACHED_TOPOLOGY].name && !files[ATTACHED_TABLES].name &&
        !files[ATTACHED_QOS].name) {
        const char *text = resolved_text(scenario, arena);
        struct scenario *again = sound_scenario(text);
        const char *text_again = resolved_text(again, arena);
        if (strcmp(text, text_again) != 0)
            fprintf(stderr, "%sbecame\n%s", text, text_again);
        REQUIRE(strcmp(text, text_again) == 0);
        scenario_free(again);
    }
    check_if_small(scenario);
    scenario_free(scenario);
}

void check_if_small(const struct scenario *scenario)
{
    if (topology_node_count(&scenario->topology) > SMALL_FABRIC_NODES)
        return;
    struct check_results results = {0};
    struct error error = {0};
    accepted(check_scenario(scenario, &results, &error), &error);
    check_results_free(&results);
}
