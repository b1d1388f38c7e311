#include "ibtwin/verbs.h"
#include "model/range_index.h"
#include "tests/runner/analysis/memory_fixture.h"
#include "tests/support/check.h"

#define WARNS(codes, ...) CHECK_TEXT(memory_codes(RUN_CASE(__VA_ARGS__), SEVERITY_WARNING), codes)
#define IS_QUIET(...) WARNS("", .client = __VA_ARGS__)
#define READ_B READ("a + 64", 8, "b", "")
#define WRITE_B WRITE("a", 8, "b", "")
#define SEND POST("send", "a", 8, "")
#define RECEIVE POST("recv", "b", 8, "")

static void a_warning_names_both_steps_and_the_shared_bytes(void)
{
    const struct results *results =
        RUN_CASE(.client = REPEAT(50, READ_B WRITE("a", 8, "b + 5", "") POLL(2)));
    CHECK_EQUAL(results->verdict, VERDICT_OK);
    CHECK_EQUAL(findings_count(&results->findings, "unfenced_write"), 1);
    CHECK_CONTAINS(
        memory_message(results, "unfenced_write"),
        "the Write (wr_id 2) of client (programs.client.steps.1.do.2) changes 3 bytes at b + 5, "
        "while the Read (wr_id 1) of client (programs.client.steps.1.do.1)");
}

static void a_fence_a_poll_or_other_bytes_make_a_write_safe(void)
{
    IS_QUIET(READ_B WRITE("a", 8, "b", FENCED) POLL(2));
    IS_QUIET(READ_B WRITE("a", 8, "b + 8", FENCED) WRITE_B POLL(3));
    IS_QUIET(READ_B POLL(1) WRITE_B POLL(1));
    IS_QUIET(READ("a + 64", 8, "b", UNSIGNALLED) WRITE("a", 8, "b + 8", "") POLL(1)
                 WRITE_B POLL(1));
    IS_QUIET(WRITE_B READ_B READ("a + 128", 8, "b", "") POLL(3));
    WARNS("unfenced_write", .client = READ("a + 64", 8, "b", FENCED) WRITE_B POLL(2));
    WARNS("unfenced_write", .client = READ_B SLEEP("1ms") WRITE_B POLL(2));
}

static void only_additions_may_pass_each_other(void)
{
    IS_QUIET(ADD("a + 8") ADD("a + 16") POLL(2));
    WARNS("unfenced_write", .client = ADD("a + 8") SWAP("a + 16") POLL(2));
    WARNS("unfenced_write", .client = SWAP("a + 8") ADD("a + 16") POLL(2));
    WARNS("unfenced_write", .client = ADD("a + 8") WRITE_B POLL(2));
    WARNS("unfenced_write", .client = READ_B ADD("a + 8") POLL(2));
}

static void forwarding_a_result_needs_a_fence_that_inline_data_ignores(void)
{
    WARNS("unfenced_write", .client = READ_B WRITE("a + 64", 8, "b + 64", "") POLL(2));
    IS_QUIET(READ_B WRITE("a + 64", 8, "b + 64", FENCED) POLL(2));
    WARNS("read_before_completion",
          .client = READ_B WRITE("a + 64", 8, "b + 64", FENCED ",'inline':true") POLL(2));
}

static void a_buffer_is_the_adapters_until_the_poll(void)
{
    WARNS("buffer_reused", .client = WRITE_B SLEEP("1ms") FILL("a + 7", 1, 9) POLL(1));
    WARNS("buffer_reused", .client = READ_B FILL("a + 64", 1, 9) POLL(1));
    WARNS("buffer_reused", .server = RECEIVE FILL("b", 1, 9));
    WARNS("buffer_reused", .client = WRITE("a", 8, "b", UNSIGNALLED) FILL("a", 8, 9));
    IS_QUIET(WRITE("a", 8, "b", UNSIGNALLED) SLEEP("1ms") FILL("a", 8, 9));
    IS_QUIET(WRITE("a", 8, "b", ",'inline':true") FILL("a", 8, 9) POLL(1));
    IS_QUIET(WRITE_B FILL("a + 8", 8, 9) POLL(1) FILL("a", 8, 9));
}

static void a_reset_gives_buffers_back(void)
{
    IS_QUIET(
        READ_B POST("recv", "a", 8, "") ",{'modify_qp':'c','state':'RESET'}" FILL("a", 128, 9));
}

static void a_result_is_not_to_be_read_before_the_poll(void)
{
    WARNS("read_before_completion", .client = READ_B WAIT("u8(a + 64) == 2") POLL(1));
    WARNS("read_before_completion",
          .client = READ("a", 8, "b", UNSIGNALLED) SLEEP("1ms") ASSERT("all(a, 8, 2)"));
    WARNS("read_before_completion", .client = SEND POLL(1), .server = RECEIVE WAIT("u8(b) == 1"));
    IS_QUIET(WRITE_B ASSERT("u8(a) == 1") POLL(1), .server = WAIT("u8(b) == 1"));
}

static void receives_may_share_a_buffer(void)
{
    IS_QUIET(REPEAT(9, SEND POLL(1)),
             .server = REPEAT(3, RECEIVE) REPEAT(9, POLL(1) RECEIVE ASSERT("u8(b) == 1")));
    WARNS("read_before_completion", .client = SEND POLL(1),
          .server = RECEIVE POLL(1) RECEIVE ASSERT("u8(b) == 1"));
}

static void store_into_a_receive(struct ibtwin_program *self, void *argument)
{
    (void)argument;
    const struct resources *resources = &self->cluster->resources;
    struct ibtwin_sge buffer = {self->cluster->scenario->regions[0].address, 8,
                                resources->regions[0].mr->lkey};
    ibtwin_post_recv(self, resources->connections[0].qps[0],
                     &(struct ibtwin_recv_wr){.wr_id = 7, .sg_list = &buffer, .num_sge = 1}, NULL);
    for (uint64_t i = 0; i < 3; i++)
        ibtwin_store_u64(self, buffer.addr, i);
}

static void a_c_program_is_warned_by_wr_id(void)
{
    const struct results *results = RUN_CASE(.native = store_into_a_receive);
    CHECK_TEXT(memory_codes(results, SEVERITY_WARNING), "buffer_reused");
    CHECK_CONTAINS(memory_message(results, "buffer_reused"), "the receive (wr_id 7) of native");
}

static void the_index_finds_what_a_search_of_every_range_does(void)
{
    struct indexed_range ranges[200] = {0};
    bool is_in[COUNT_OF(ranges)] = {0};
    struct range_index index = {0};
    uint64_t state = 1;
    for (uint32_t turn = 0; turn < 5000; turn++) {
        size_t at = test_random(&state, COUNT_OF(ranges));
        uint64_t start = test_random(&state, 300);
        struct extent extent = extent_of(start, 1 + test_random(&state, 40));
        if (is_in[at]) {
            range_index_remove(&index, &ranges[at]);
        } else {
            ranges[at].extent = extent;
            range_index_add(&index, &ranges[at]);
        }
        is_in[at] = !is_in[at];
        uint32_t wanted = 0;
        for (size_t i = 0; i < COUNT_OF(ranges); i++)
            wanted += is_in[i] && extents_overlap(ranges[i].extent, extent);
        struct indexed_range *found[COUNT_OF(ranges)];
        REQUIRE(range_index_find(&index, extent, found, COUNT_OF(found)) == wanted);
        REQUIRE(range_index_find(&index, extent, found, 2) == min_u64(wanted, 2));
    }
}

int main(void)
{
    return RUN_TESTS(TEST(a_warning_names_both_steps_and_the_shared_bytes),
                     TEST(a_fence_a_poll_or_other_bytes_make_a_write_safe),
                     TEST(only_additions_may_pass_each_other),
                     TEST(forwarding_a_result_needs_a_fence_that_inline_data_ignores),
                     TEST(a_buffer_is_the_adapters_until_the_poll),
                     TEST(a_reset_gives_buffers_back),
                     TEST(a_result_is_not_to_be_read_before_the_poll),
                     TEST(receives_may_share_a_buffer), TEST(a_c_program_is_warned_by_wr_id),
                     TEST(the_index_finds_what_a_search_of_every_range_does));
}
