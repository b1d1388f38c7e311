#include <stdio.h>

#include "tests/runner/analysis/memory_fixture.h"
#include "tests/support/check.h"

/* A millisecond is far longer than anything else in these runs takes. */
#define LATE(host, kind, first_line, line_count)                                                   \
    .late = {host, "c", CHOICE_##kind, 1, UINT64_C(1000000000), first_line, line_count}
#define DATA WRITE("a", 512, "b", "")
#define HAS_DATA ASSERT("all(b, 512, 1)")
#define ON_D(op, keys) POST_ON("d", op, "'local':'a','length':8" keys)
#define FLAG_IS_SET WAIT("u8(b + 4096) == 1")
#define BLAMES(code, part, ...) check_cause(RUN_CASE(__VA_ARGS__), code, part)

static const struct results *check_cause(const struct results *results, const char *code,
                                         const char *part)
{
    char codes[64];
    snprintf(codes, sizeof codes, "assertion_failed %s", code);
    CHECK_TEXT(memory_codes(results, SEVERITY_ERROR), codes);
    CHECK_CONTAINS(memory_message(results, code), part);
    return results;
}

static void has_no_cause(const struct results *results, const char *part)
{
    CHECK_TEXT(memory_codes(results, SEVERITY_ERROR), "assertion_failed");
    CHECK_CONTAINS(memory_message(results, "memory_history"), part);
    CHECK_CONTAINS(memory_message(results, "memory_history"), "nothing reordered");
}

static void a_request_passes_a_read(void)
{
    BLAMES("write_passed_read", "The byte at a + 64 was 1 and not 2 (8 of 8 bytes differ)",
           .client = READ("a + 64", 8, "b", "") WRITE("a", 8, "b", "") POLL(2)
               ASSERT("all(a + 64, 8, 2)"),
           LATE("h1", RESPONSE_FETCH, 0, 0));
    BLAMES("write_passed_read", "the later one read a at",
           .client = READ("a", 8, "b + 64", "") WRITE("a", 8, "b", "") POLL(2),
           .server = SLEEP("1ms") ASSERT("all(b, 8, 2)"));
    BLAMES("write_passed_read", "the earlier one wrote over it",
           .client = ADD("a + 8") WRITE("a", 8, "b", "") POLL(2),
           .server = SLEEP("2ms") ASSERT("all(b, 8, 1)"), LATE("h1", ATOMIC_START, 0, 0));
}

static void a_flag_passes_its_data(void)
{
    const struct results *results =
        BLAMES("relaxed_ordering", "b + 128 was 2 and not 1 (192 of 512 bytes differ)",
               .client = DATA WRITE("a", 8, "b + 4096", ""), .server = FLAG_IS_SET HAS_DATA,
               .is_relaxed = true, LATE("h1", REQUEST_PLACEMENT, 2, 3));
    CHECK_CONTAINS(memory_message(results, "memory_history"), "its region's fill");
    BLAMES("order_within_message", "its byte at b + 511", .client = DATA,
           .server = WAIT("u8(b + 511) == 1") HAS_DATA, LATE("h1", REQUEST_PLACEMENT, 2, 1));
}

static void another_qp_passes(void)
{
    BLAMES("unordered_qps", "had not arrived", .client = DATA ON_D("write", ",'remote':'b + 4096'"),
           .server = FLAG_IS_SET HAS_DATA, .more = ",'faults':[{'drop':{'connection':'c'}}]");
    BLAMES("unordered_qps", "polled the later one's receive", .client = DATA ON_D("send", ""),
           .server = POST_ON("d", "recv", "'local':'b + 4096','length':8") ",{'poll':'d'}" HAS_DATA,
           LATE("h1", REQUEST_PLACEMENT, 0, 0));
    BLAMES("unordered_qps", "the later one read b at",
           .client = WRITE("a + 64", 8, "b", "")
               ON_D("read", ",'remote':'b'") ",{'poll':'d'}" ASSERT("u8(a) == 1"),
           LATE("h1", REQUEST_PLACEMENT, 0, 0));
}

static void nobody_waited_for_the_write(void)
{
    BLAMES("write_in_flight", "rule R5",
           .client = DATA POLL(1) ON_D("write", ",'remote':'b + 4096'"),
           .server = FLAG_IS_SET HAS_DATA, LATE("h1", REQUEST_PLACEMENT, 0, 0));
    BLAMES("write_in_flight", "had not been sent",
           .client = READ("a + 512", 8, "b + 512", "") WRITE("a", 512, "b", FENCED),
           .server = SLEEP("1ns") HAS_DATA);
    BLAMES("write_in_flight", "the Send", .client = POST("send", "a", 512, ""),
           .server = POST("recv", "b", 512, "") SLEEP("1ns") HAS_DATA);
    BLAMES("write_in_flight", "the Read", .client = READ("a", 8, "b", "") ASSERT("u8(a) == 2"));
}

static void a_read_tears(void)
{
    BLAMES("torn_read", "changed the source at 500 us, in the middle of the Read",
           .client = READ("a", 512, "b", "") POLL(1) ASSERT("all(a, 512, u8(a))"),
           .server = SLEEP("500us") FILL("b", 512, 7), LATE("h1", RESPONSE_FETCH, 4, 4));
    BLAMES("torn_read", "read b + 256 at",
           .client = READ("a", 512, "b", "") POLL(1) SLEEP("1ms") ASSERT("u8(a) == u8(a + 256)"),
           .server = FILL("b", 256, 7) SLEEP("500us") FILL("b + 256", 256, 7));
}

static void a_resend_carries_a_reused_buffer(void)
{
    const struct results *results =
        BLAMES("overwritten_source", "read the buffer again for a resend",
               .client = POST("send", "a", 512, "") SLEEP("100us") FILL("a + 100", 4, 9) POLL(1),
               .server = POST("recv", "b", 512, "") POLL(1) HAS_DATA,
               .more = ",'faults':[{'drop':{'opcode':'SEND_ONLY'}}]");
    CHECK_CONTAINS(memory_message(results, "memory_history"), "from a + 100");
    CHECK_CONTAINS(memory_message(results, "memory_history"),
                   "the store of client (programs.client.steps.3) wrote it at 100 us");
}

static void an_atomic_loses_a_store(void)
{
    BLAMES("atomic_lost_store", "the store of server", .client = ADD("a") POLL(1) ADD("a") POLL(1),
           .server = SLEEP("500us") FILL("b", 8, 0) SLEEP("1ms") ASSERT("u64(b) == 2"),
           LATE("h1", ATOMIC_WRITE, 0, 0));
}

static void a_plain_mistake_is_not_blamed_on_ordering(void)
{
    has_no_cause(RUN_CASE(.server = HAS_DATA), "its region's fill");
    has_no_cause(RUN_CASE(.client = FILL("a", 8, 5) DATA POLL(1) FILL("a", 8, 6),
                          .server = SLEEP("1ms") HAS_DATA),
                 "the store of client (programs.client.steps.1)");
    has_no_cause(RUN_CASE(.client = DATA, .server = SLEEP("1ns") ASSERT("all(b, 512, 3)")), "fill");
    has_no_cause(RUN_CASE(.client = READ("a", 8, "b", "") WRITE("a", 8, "b + 8", FENCED) POLL(2),
                          .server = SLEEP("1ms") ASSERT("all(b + 8, 8, 3)")),
                 "the Read");
    has_no_cause(
        RUN_CASE(.client = READ("a", 512, "b", "") POLL(1) SLEEP("1ms") ASSERT("all(a, 512, 7)"),
                 .server = FILL("b", 256, 7) SLEEP("500us") FILL("b", 512, 8)),
        "from b + 256");
}

static void a_forgotten_write_is_not_taken_for_the_fill(void)
{
    has_no_cause(RUN_CASE(.server = FILL("b", 8, 5) REPEAT(70000, FILL("b + 512", 8, 5)) HAS_DATA),
                 "all that is kept");
}

static void an_assertion_without_loads_falls_back_on_the_latest(void)
{
    BLAMES("write_in_flight", "The assertion loaded nothing",
           .client = READ("a", 8, "b", "") ",{'set':'x','to':'u8(a)'}" POLL(1) ASSERT("x == 2"));
    CHECK_TEXT(memory_codes(RUN_CASE(.client = ASSERT("0")), SEVERITY_NOTE), "assertion_failed");
}

static void load_too_soon(struct ibtwin_program *self, void *argument)
{
    (void)argument;
    uint8_t bytes[1024] = {0};
    ibtwin_load(self, self->cluster->scenario->regions[0].address, bytes, sizeof bytes);
    ibtwin_assert(self, bytes[600] == 2, "the Read has come");
}

static void a_c_program_is_explained_too(void)
{
    BLAMES("write_in_flight", "Of the 1024 bytes at a",
           .client = READ("a + 512", 512, "b", "") POLL(1), .native = load_too_soon);
}

int main(void)
{
    return RUN_TESTS(TEST(a_request_passes_a_read), TEST(a_flag_passes_its_data),
                     TEST(another_qp_passes), TEST(nobody_waited_for_the_write), TEST(a_read_tears),
                     TEST(a_resend_carries_a_reused_buffer), TEST(an_atomic_loses_a_store),
                     TEST(a_plain_mistake_is_not_blamed_on_ordering),
                     TEST(a_forgotten_write_is_not_taken_for_the_fill),
                     TEST(an_assertion_without_loads_falls_back_on_the_latest),
                     TEST(a_c_program_is_explained_too));
}
