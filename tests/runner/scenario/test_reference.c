/* Holds the reference pages against the tables of keys. */
#include <string.h>

#include "runner/scenario/step_keys.h"
#include "runner/scenario/text_file.h"
#include "tests/runner/scenario/fixture.h"

static char *read_page(struct arena *arena, const char *path)
{
    struct text_file page;
    REQUIRE(text_file_read(&page, path, arena, &(struct error){0}));
    return page.text;
}

static char *read_reference(struct arena *arena)
{
    return arena_format(arena, "%s%s%s%s%s", read_page(arena, "docs/scenario.md"),
                        read_page(arena, "docs/ipoib.md"), read_page(arena, "docs/adapters.md"),
                        read_page(arena, "docs/workloads.md"),
                        read_page(arena, "docs/collectives.md"));
}

static void check_mentions(const char *page, const char *text)
{
    if (!strstr(page, text))
        CHECK_TEXT("missing from the page", text);
}

static void check_section(const char *page, const struct section *section, struct arena *arena)
{
    const struct key *key = NULL;
    for (size_t i = 0; (key = section_key(section, i)) != NULL; i++) {
        CHECK(key->help && *key->help);
        if (key->fallback && *key->fallback)
            check_mentions(page, arena_format(arena, "| `%s` | `%s` |", key->name, key->fallback));
        else
            check_mentions(page, arena_format(arena, "\n| `%s` |", key->name));
        for (uint32_t choice = 0; key->choice && choice < MAX_CHOICES; choice++)
            if (key->choice(choice))
                check_mentions(page, arena_format(arena, "`%s`", key->choice(choice)));
        if (key->section)
            check_section(page, key->section, arena);
    }
}

static void every_key_has_a_row_with_its_default(void)
{
    struct arena arena = {0};
    check_section(read_reference(&arena), &scenario_section, &arena);
    const char *page = read_page(&arena, "docs/programs.md");
    for (size_t kind = 0; kind < STEP_KIND_COUNT; kind++)
        for (size_t i = 0; i < step_sections[kind]->key_count; i++)
            check_mentions(page, arena_format(&arena, "`%s`", step_sections[kind]->keys[i].name));
    arena_free(&arena);
}

static void every_example_is_accepted(void)
{
    static const char opening[] = "```json\n";
    struct arena arena = {0};
    size_t count = 0;
    for (char *at = arena_format(&arena, "%s%s", read_reference(&arena),
                                 read_page(&arena, "docs/programs.md"));
         (at = strstr(at, opening)) != NULL; count++) {
        char *end = strstr(at + 1, "```");
        REQUIRE(end);
        *end = '\0';
        scenario_free(accepted(at + strlen(opening), NULL));
        at = end + 1;
    }
    CHECK(count > 0);
    arena_free(&arena);
}

int main(void)
{
    return RUN_TESTS(TEST(every_key_has_a_row_with_its_default), TEST(every_example_is_accepted));
}
