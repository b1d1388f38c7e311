/* A scenario file in any encoding, and its first variant. */
#include "runner/scenario/json_parse.h"
#include "runner/scenario/text_file.h"
#include "tests/fuzz/reading.h"

static bool load(const char *variant, struct arena *arena)
{
    struct error error = {0};
    struct scenario_changes changes = {.variant = variant};
    struct scenario *scenario = scenario_load(INPUT_FILE, &changes, &error);
    if (!accepted(scenario, &error))
        return false;
    examine_scenario(scenario, arena);
    return true;
}

void fuzz_reading(struct input input, struct arena *arena)
{
    if (!load(NULL, arena))
        return;
    struct error error = {0};
    struct reader reader = {.arena = arena, .error = &error, .file_name = INPUT_FILE};
    const cJSON *document =
        json_parse(&reader, text_decode(input.bytes, input.size, arena, &error));
    REQUIRE(document);
    const cJSON *variants = json_member(document, "variants");
    if (variants && variants->child && variants->child->string)
        load(variants->child->string, arena);
}
