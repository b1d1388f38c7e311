#include "model/findings.h"
#include "model/pool.h"
#include "tests/support/check.h"

static void arena_gives_zeroed_aligned_room_or_fails(void)
{
    struct arena arena = {0};
    CHECK(arena_alloc(&arena, 0, 8) != NULL);
    for (size_t lines = 1; lines < 100000; lines *= 7) {
        CHECK_TEXT(arena_format(&arena, "%s%d", "h", 12), "h12");
        uint8_t *room = arena_alloc(&arena, lines, CACHE_LINE_BYTES);
        REQUIRE(room);
        CHECK_EQUAL((uintptr_t)room % CACHE_LINE_BYTES, 0);
        CHECK_EQUAL(room[0] | room[lines * CACHE_LINE_BYTES - 1], 0);
    }
    CHECK(!arena.failed);
    CHECK(!arena_alloc(&arena, SIZE_MAX / 2 + 2, 2));
    CHECK(arena.failed);
    arena_free(&arena);
}

static void pool_reuses_what_it_was_given(void)
{
    struct arena arena = {0};
    struct pool pool = POOL_OF(uint64_t, &arena);
    void *item = pool_take(&pool);
    REQUIRE(item);
    pool_give(&pool, item);
    CHECK(pool_take(&pool) == item);
    CHECK(pool_take(&pool) != item);
    arena_free(&arena);
}

static void findings_count_all_and_keep_the_first(void)
{
    static const struct finding_kind kind = {"slip", SEVERITY_NOTE, "Mend it."};
    struct findings findings = {0};
    struct findings copy = {0};
    for (uint32_t i = 0; i < 50; i++)
        findings_add(&findings, &kind, "%u", i);
    findings_add_all(&copy, &findings);
    findings_free(&findings);
    CHECK_EQUAL(findings_count(&copy, "slip"), 50);
    CHECK_EQUAL(findings_count(&copy, "other"), 0);
    REQUIRE(copy.last);
    CHECK_TEXT(copy.last->message, "19");
    findings_free(&copy);
}

int main(void)
{
    return RUN_TESTS(TEST(arena_gives_zeroed_aligned_room_or_fails),
                     TEST(pool_reuses_what_it_was_given),
                     TEST(findings_count_all_and_keep_the_first));
}
