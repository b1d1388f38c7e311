#include "tests/runner/analysis/memory_fixture.h"

#include <stdio.h>
#include <string.h>

#include "runner/analysis/analysis.h"
#include "runner/scenario/scenario.h"
#include "tests/runner/world/fixture.h"
#include "tests/support/check.h"

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

const struct results *run_memory_case(struct memory_case test)
{
    static struct scenario *scenario;
    static struct world *world;
    static struct choice late;
    world_free(world);
    world = NULL;
    scenario_free(scenario);

    char text[4096];
    snprintf(text, sizeof text,
             "{'fabric':{'topology':{'kind':'direct'}},"
             "'memory':{'a':{'host':'h0','size':'1MiB','fill':1},"
             "'b':{'host':'h1','size':'1MiB','fill':2,'relaxed_ordering':%s}},"
             "'connections':{'c':{'between':['h0','h1']},'d':{'between':['h0','h1']}},"
             "'programs':{'client':{'host':'h0','steps':[{'sleep':'0ns'}%s]},"
             "'server':{'host':'h1','steps':[{'sleep':'0ns'}%s]}}%s}",
             test.is_relaxed ? "true" : "false", or_empty(test.client), or_empty(test.server),
             or_empty(test.more));
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    struct error error = {0};
    scenario = parse_on_ideal(text, &error);
    if (scenario) {
        late = test.late;
        scenario->choices = (struct choice_plan){.script = &late, .script_count = late.nth > 0};
        struct program_spec native = {.name = "native", .function = test.native};
        world = world_create_with(scenario, &native, test.native != NULL, &error);
    }
    const struct results *results =
        world && analysis_attach(world) ? world_run(world, NULL, &error) : NULL;
    CHECK_TEXT(error.message, "");
    REQUIRE(results);
    return results;
}

const char *memory_codes(const struct results *results, enum severity mildest)
{
    static char codes[1024];
    *codes = '\0';
    for (const struct finding *each = results->findings.first; each; each = each->next) {
        size_t used = strlen(codes);
        if (each->kind->severity <= mildest)
            snprintf(codes + used, sizeof codes - used, "%s%s", used ? " " : "", each->kind->code);
    }
    return codes;
}

const char *memory_message(const struct results *results, const char *code)
{
    for (const struct finding *each = results->findings.first; each; each = each->next)
        if (strcmp(each->kind->code, code) == 0)
            return each->message;
    return "";
}
