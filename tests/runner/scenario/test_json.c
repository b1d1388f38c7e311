/* Text, JSON in and JSON out. */
#include <stdlib.h>
#include <string.h>

#include "runner/scenario/text_file.h"
#include "tests/runner/scenario/fixture.h"

#define BYTES(literal) literal, sizeof(literal) - 1

static void every_encoding_gives_the_same_text(void)
{
    static const struct {
        const char *bytes;
        size_t size;
    } files[] = {
        {BYTES("\xEF\xBB\xBF{\xC2\xB5\r\n")},
        {BYTES("{\xB5\r")},
        {BYTES("\xFF\xFE{\0\xB5\0\r\0\n\0")},
        {BYTES("\xFE\xFF\0{\0\xB5\0\n")},
        {BYTES("{\0\xB5\0\n\0")},
    };
    struct arena arena = {0};
    struct error error = {0};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        CHECK_TEXT(text_decode(files[i].bytes, files[i].size, &arena, &error), "{\u00b5\n");
    CHECK_TEXT(text_decode(BYTES("\xFF\xFE\x3D\xD8\x00\xDE"), &arena, &error), "\U0001F600");
    CHECK(!text_decode(BYTES("ELF\0"), &arena, &error));
    CHECK_CONTAINS(error.message, "not text");
    arena_free(&arena);
}

static void unreadable_files_are_named(void)
{
    struct error error = {0};
    CHECK(!scenario_load("no/such.json", NULL, &error));
    CHECK_CONTAINS(error.message, "no/such.json: cannot read it");
    CHECK(!scenario_load("tests", NULL, &error));
    CHECK_CONTAINS(error.message, "tests: cannot read it");
}

static void comments_and_trailing_commas_leave_strings_alone(void)
{
    struct scenario *scenario =
        accepted("// it's 1\n" STAR("/* 2, */ 'description': '3 // /* ,} \\' \\\\', // '\n"
                                    "'seed': 9007199254740993, 'faults': [{'drop': {},},],"),
                 NULL);
    CHECK_TEXT(scenario->description, "3 // /* ,} \" \\");
    CHECK_EQUAL(scenario->seed, 9007199254740993);
    scenario_free(scenario);
}

static void bad_json_is_placed(void)
{
    static const struct refusal_case cases[] = {
        {" // nothing\n", "s.json: it is empty"},
        {"{/*\n*/\n 'seed' 4}", "s.json: line 3, column 9: this is not valid JSON"},
        {"{} x", "line 1, column 4"},
        {"{'a': [,]}", "not valid JSON"},
        {"{'a': 1 2}", "not valid JSON"},
        {"{\n'a: 1\n}", "line 2, column 1: this string does not end"},
        {"{} /*", "comment does not end"},
        {"{'a': 1", "ends too soon"},
        {"{'a': 'b\\u0000'}", "\\u0000"},
        {"[]", "use an object"},
        {FLOW("'count': 4, 'count': 5"), "traffic.t.count: this key is repeated, with 4 and 5"},
        {FLOW("'count': 1e999"), "traffic.t.count: got '1e999'"},
    };
    check_refusals(cases, COUNT_OF(cases));
    char deep[2000] = "";
    memset(deep, '[', sizeof deep - 1);
    CHECK_CONTAINS(refusal(deep, NULL).message, "nested too deep");
}

static void numbers_and_strings_are_written_without_loss(void)
{
    cJSON *value =
        cJSON_Parse("{\"a\\n\": [5000000000000001, 0.1, 1e15, \"\\\"\\u0001\"], \"b\": {}}");
    char *text = written(value);
    CHECK_TEXT(text, "{\n  \"a\\n\": [5000000000000001, 0.1, 1000000000000000, \"\\\"\\u0001\"],\n"
                     "  \"b\": {}\n}\n");
    free(text);
    cJSON_Delete(value);
}

static void a_damaged_scenario_is_read_or_refused_by_name(void)
{
    static const char alphabet[] = "{}[]:,'\\/*$-.019 eh\n\xC3";
    static const char whole[] =
        "{'params': {'n': 2}, 'fabric': {'topology': {'kind': 'custom', 'hosts': ['h0', 'h1'],"
        "'switches': ['s'], 'links': [{'between': ['h0', 's[2]']}, {'between': ['h1', 's']}]}},"
        "'traffic': {'t': {'pattern': 'shift', 'by': -1, 'hosts': 'h[0-1]', 'qps': '$n',"
        "'connection': {'at': {'h*': {'sl': 1}}}}}, 'faults': [{'drop': {'psn': 1}}],"
        "'variants': {'v': {'set': {'faults.0.drop.nth': 2}, 'expect': {'a.b': {'min': 1}}}}}";
    const struct scenario_changes changes = {.variant = "v"};
    scenario_free(accepted(whole, &changes));
    for (uint64_t seed = 1; seed <= test_seed_count(1500); seed++) {
        uint64_t state = seed;
        char text[sizeof whole];
        memcpy(text, whole, sizeof whole);
        text[test_random(&state, sizeof whole - 1)] =
            alphabet[test_random(&state, sizeof alphabet)];
        struct error error = refusal(text, &changes);
        if (error.kind == ERROR_NONE)
            scenario_free(accepted(text, &changes));
        else
            CHECK_CONTAINS(error.message, "s.json: ");
    }
}

int main(void)
{
    return RUN_TESTS(TEST(every_encoding_gives_the_same_text), TEST(unreadable_files_are_named),
                     TEST(comments_and_trailing_commas_leave_strings_alone),
                     TEST(bad_json_is_placed), TEST(numbers_and_strings_are_written_without_loss),
                     TEST(a_damaged_scenario_is_read_or_refused_by_name));
}
