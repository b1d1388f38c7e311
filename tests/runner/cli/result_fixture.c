#include "tests/runner/cli/result_fixture.h"

#undef T /* GSL has a parameter of that name */

#include "runner/scenario/expect.h"
#include "runner/scenario/json.h"

static cJSON *result;

void result_take(const char *const *words)
{
    struct scratch scratch = enter_with_scenario();
    struct outcome outcome = program_finish(&scratch, program_start(words, 0));
    cJSON_Delete(result);
    result = cJSON_Parse(outcome.out);
    if (!result)
        CHECK_TEXT(outcome.err, "");
    scratch_leave(&scratch);
    REQUIRE(result);
}

static const cJSON *look_up(const char *path)
{
    struct arena arena = {0};
    const cJSON *value = expect_look_up(result, path, &arena);
    arena_free(&arena);
    return value;
}

bool result_has(const char *path)
{
    return look_up(path) != NULL;
}

double result_number(const char *path)
{
    return cJSON_GetNumberValue(look_up(path));
}

const char *result_text(const char *path)
{
    const char *text = cJSON_GetStringValue(look_up(path));
    return text ? text : "";
}
