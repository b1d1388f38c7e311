/* Rules O1, O4 and O5: exploring finds what they allow, and never what they forbid. */
#include "tests/runner/analysis/explore_fixture.h"

#define DATA WRITE("a", 512, "b", "")
#define FLAG_ON(qp) POST_ON(qp, "write", "'local':'a','length':8,'remote':'b + 1024'")
#define DATA_IS_THERE ASSERT("all(b, 512, 1)")
#define AFTER_THE_FLAG WAIT("u8(b + 1024) != 2") DATA_IS_THERE
#define RECEIVE POST("recv", "b + 2048", 8, "")
#define SEND POST("send", "a", 8, "")

static void o1_nothing_orders_two_qps(void)
{
    CHECK_FOUND(DATA FLAG_ON("d"), AFTER_THE_FLAG);
    CHECK_NEVER(DATA FLAG_ON("c"), AFTER_THE_FLAG);
}

static void o1_a_reply_can_complete_before_its_request(void)
{
    CHECK_FOUND(POST("recv", "a + 64", 8, "") SEND POLL(1) ASSERT("wc.opcode == SEND"),
                RECEIVE POLL(1) SLEEP("100ns") POST("send", "b", 8, ""));
}

static void o1_one_send_queue_completes_in_order(void)
{
    CHECK_NEVER(READ("a + 2048", 8, "b + 2048", "") DATA FLAG_ON("c")
                    REPEAT(3, POLL(1) ASSERT("wc.wr_id == i + 1")),
                .is_relaxed = true);
}

static void o4_the_last_byte_of_a_message_says_nothing_of_the_rest(void)
{
    CHECK_FOUND(DATA, WAIT("u8(b + 511) == 1") DATA_IS_THERE);
}

static void o4_a_write_passes_a_write_in_a_relaxed_region(void)
{
    CHECK_FOUND(DATA FLAG_ON("c"), AFTER_THE_FLAG, .is_relaxed = true);
}

static void o4_a_completion_implies_the_data_even_there(void)
{
    CHECK_NEVER(DATA SEND, RECEIVE POLL(1) DATA_IS_THERE, .is_relaxed = true);
}

static void o4_atomics_keep_their_place_even_there(void)
{
    CHECK_NEVER(DATA POST("fetch_add", "a + 1024", 8, ",'remote':'b + 1024','add':1"),
                AFTER_THE_FLAG, .is_relaxed = true);
    CHECK_NEVER(ADD("a + 1024") FLAG_ON("c"), WAIT("u8(b + 1024) == 1") ASSERT("u8(b) == 3"),
                .is_relaxed = true);
}

#define REWRITER REPEAT(8, ",{'fill':'b','length':128,'value':'i + 3'}" SLEEP("100ns"))

static void o5_a_read_tears_between_lines_and_never_within_one(void)
{
    CHECK_FOUND(REPEAT(4, READ("a", 128, "b", "") POLL(1) ASSERT("all(a, 128, u8(a))")), REWRITER);
    CHECK_NEVER(REPEAT(4, READ("a", 128, "b", "") POLL(1)
                              ASSERT("all(a, 64, u8(a)) && all(a + 64, 64, u8(a + 64))")),
                REWRITER);
}

/* Whichever came first, the word ends as 100 or 101, unless the atomic wrote over the store. */
static void o5_an_atomic_can_undo_a_store(void)
{
    CHECK_FOUND(ADD("a + 64") POLL(1) FLAG_ON("c"),
                SLEEP("200ns") ",{'store':'b','value':100}" WAIT("u8(b + 1024) == 1")
                    ASSERT("u64(b) == 100 || u64(b) == 101"));
}

static void o5_atomics_never_undo_each_other(void)
{
    CHECK_NEVER(REPEAT(4, ADD("a") POST_ON("d", "fetch_add", "'local':'a','remote':'b','add':1"))
                    POLL(4) ",{'poll':'d','count':4}" READ("a", 8, "b", "") POLL(1)
                        ASSERT("u8(a) == 2 + 8"));
}

int main(void)
{
    return RUN_TESTS(TEST(o1_nothing_orders_two_qps),
                     TEST(o1_a_reply_can_complete_before_its_request),
                     TEST(o1_one_send_queue_completes_in_order),
                     TEST(o4_the_last_byte_of_a_message_says_nothing_of_the_rest),
                     TEST(o4_a_write_passes_a_write_in_a_relaxed_region),
                     TEST(o4_a_completion_implies_the_data_even_there),
                     TEST(o4_atomics_keep_their_place_even_there),
                     TEST(o5_a_read_tears_between_lines_and_never_within_one),
                     TEST(o5_an_atomic_can_undo_a_store), TEST(o5_atomics_never_undo_each_other));
}
