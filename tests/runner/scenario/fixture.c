#include "tests/runner/scenario/fixture.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runner/scenario/json_write.h"

char *with_double_quotes(const char *text)
{
    char *copy = strdup(text);
    REQUIRE(copy);
    for (char *at = copy; *at; at++)
        if (*at == '\'')
            *at = '"';
    return copy;
}

char *written(const cJSON *value)
{
    char *text = NULL;
    size_t size = 0;
    FILE *file = open_memstream(&text, &size);
    REQUIRE(file);
    json_write(file, value);
    fclose(file);
    return text;
}

static struct scenario *parse(const char *text, const struct scenario_changes *changes,
                              struct error *error)
{
    char *json = with_double_quotes(text);
    struct scenario *scenario = scenario_parse(json, "s.json", changes, error);
    free(json);
    return scenario;
}

static void check_resolves_to(const struct scenario *scenario, const char *want)
{
    char *got = written(scenario_resolved(scenario));
    CHECK_TEXT(got, want);
    free(got);
}

struct scenario *accepted(const char *text, const struct scenario_changes *changes)
{
    struct error error = {0};
    struct scenario *scenario = parse(text, changes, &error);
    CHECK_TEXT(error.message, "");
    REQUIRE(scenario);
    char *resolved = written(scenario_resolved(scenario));
    struct scenario *again = scenario_parse(resolved, "elsewhere/scenario.json", NULL, &error);
    if (CHECK_TEXT(error.message, ""))
        check_resolves_to(again, resolved);
    scenario_free(again);
    free(resolved);
    return scenario;
}

struct error refusal(const char *text, const struct scenario_changes *changes)
{
    struct error error = {.message = "accepted"};
    struct scenario *scenario = parse(text, changes, &error);
    CHECK(scenario || error.kind == ERROR_INPUT);
    scenario_free(scenario);
    return error;
}

void check_refusals(const struct refusal_case *cases, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        char *part = with_double_quotes(cases[i].message_part);
        CHECK_CONTAINS(refusal(cases[i].text, NULL).message, part);
        free(part);
    }
}

void check_same_resolved(struct scenario *a, struct scenario *b)
{
    REQUIRE(a && b);
    char *want = written(scenario_resolved(b));
    check_resolves_to(a, want);
    free(want);
    scenario_free(a);
    scenario_free(b);
}

struct temporary_file temporary_file(const void *bytes, size_t size)
{
    struct temporary_file file = {"/tmp/ibtwin-scenario-XXXXXX"};
    int descriptor = mkstemp(file.path);
    REQUIRE(descriptor >= 0);
    CHECK_EQUAL(write(descriptor, bytes, size), size);
    close(descriptor);
    return file;
}
