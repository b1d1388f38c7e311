/*
 * Table O2, for every pair of operations, in both directions.
 *
 * Two remote operations work on one word of b, where a Send's receive lies too. They were in order
 * if their results and the word are what running them one by one gives. Two Reads change nothing,
 * so the server counts the word up, and the later Read must not see the smaller number.
 *
 * A bind or local invalidate sends nothing: its effect is that a window of the client opens or
 * closes. Against a remote operation, the window is looked at as that operation's packets leave.
 *
 * Two local operations work on one type 2 window, which can be bound only while it is closed and
 * invalidated only while it is open, so their statuses tell their order. The adapter does them in
 * turn: the L between a bind and a local invalidate is a freedom that it never takes.
 */
#include <inttypes.h>
#include <string.h>

#include "hca/verbs/objects.h"
#include "tests/runner/analysis/explore_fixture.h"

enum operation {
    OP_SEND,
    OP_WRITE,
    OP_READ,
    OP_ATOMIC,
    OP_BIND,
    OP_INVALIDATE,
    OP_COUNT,
};

static const char *const names[OP_COUNT] = {"send",      "write", "read",
                                            "fetch_add", "bind",  "local_inv"};

/* The earlier operation is the row, and the later the column, in the order above. */
static const char *const table[OP_COUNT] = {
    [OP_SEND] = "yyyyyL",   [OP_WRITE] = "yyyyyL", [OP_READ] = "FFyFFL",
    [OP_ATOMIC] = "FFyFFL", [OP_BIND] = "yyyyyL",  [OP_INVALIDATE] = "yyyyyy",
};

#define WINDOW ",'windows':{'w':{'host':'h0'}}"
#define OPEN_WINDOW POST("bind", "a", 8, ",'window':'w'") POLL(1)
/* Without credits, a Send would hold back whatever follows it (K4). */
#define LEARN_CREDITS SLEEP("50us") WRITE("a", 0, "b", "") POLL(1)
#define WORD_OF_TWOS UINT64_C(0x0202020202020202)

struct cell {
    enum operation operations[2];
    bool is_fenced;
    struct arena *arena;
};

/* Each of the two has a word of its own in a, at 64 or 128. */
static const char *step(struct cell cell, uint32_t index)
{
    static const char *const keys[OP_COUNT] = {
        [OP_SEND] = "",
        [OP_WRITE] = ",'remote':'b'",
        [OP_READ] = ",'remote':'b'",
        [OP_ATOMIC] = ",'remote':'b','add':1",
        [OP_BIND] = ",'window':'w'",
    };
    enum operation operation = cell.operations[index];
    const char *operands = operation == OP_INVALIDATE
                               ? "'invalidate_rkey':'rkey(w)'"
                               : arena_format(cell.arena, "'local':'a + %" PRIu32 "','length':8%s",
                                              64 * (index + 1), keys[operation]);
    return arena_format(cell.arena, ",{'post':'%s','qp':'c',%s%s}", names[operation], operands,
                        index && cell.is_fenced ? FENCED : "");
}

static struct memory_case case_of(struct cell cell, const char *before, const char *after)
{
    return CASE(arena_format(cell.arena, LEARN_CREDITS "%s%s%s%s", before, step(cell, 0),
                             step(cell, 1), after),
                .server = POST("recv", "b", 8, "") POST("recv", "b", 8, ""), .more = WINDOW);
}

static struct memory_case remote_case(struct cell cell)
{
    uint64_t word = WORD_OF_TWOS;
    uint64_t own[2] = {1000, 2000};
    for (size_t i = 0; i < 2; i++) {
        if (cell.operations[i] == OP_SEND || cell.operations[i] == OP_WRITE)
            word = own[i];
        else
            own[i] = word;
        word += cell.operations[i] == OP_ATOMIC;
    }
    const char *check = arena_format(cell.arena,
                                     POLL(2) READ("a", 8, "b", "") POLL(1)
                                         ASSERT("u64(a) == %" PRIu64 " && u64(a + 64) == %" PRIu64
                                                " && u64(a + 128) == %" PRIu64),
                                     word, own[0], own[1]);
    return case_of(cell, ",{'store':'a + 64','value':1000},{'store':'a + 128','value':2000}",
                   check);
}

static struct memory_case two_reads_case(struct cell cell)
{
    struct memory_case test = case_of(cell, "", POLL(2) ASSERT("u64(a + 64) <= u64(a + 128)"));
    test.server = ",{'store':'b','value':0}" SLEEP("50us")
        REPEAT(8, ",{'store':'b','value':'i + 1'}" SLEEP("200ns"));
    return test;
}

static bool local_pair_is_ordered(struct cell cell)
{
    bool second_fails = cell.operations[0] == cell.operations[1];
    struct memory_case test = case_of(cell, cell.operations[0] == OP_INVALIDATE ? OPEN_WINDOW : "",
                                      arena_format(cell.arena,
                                                   POLL(1) ASSERT("wc.status == SUCCESS") POLL(1)
                                                       ASSERT("wc.status == %s"),
                                                   second_fails ? "MW_BIND_ERR" : "SUCCESS"));
    return always_ends(test, second_fails ? VERDICT_ERROR : VERDICT_OK);
}

struct window_watch {
    const struct verbs_key *window;
    uint32_t sender; /* whose last packet marks the remote operation */
    bool has_packet, was_open;
};

static void look_at_window(void *context, const struct packet_record *packet)
{
    struct window_watch *watch = context;
    if (packet->from != watch->sender)
        return;
    watch->has_packet = true;
    watch->was_open = watch->window->is_valid;
}

/*
 * A remote operation must not leave before an earlier local one is done. A bind must wait until an
 * earlier Send or Write has left. The fences wait for more: until the peer has answered.
 */
static bool mixed_pair_is_ordered(struct cell cell)
{
    bool is_local_first = cell.operations[0] >= OP_BIND;
    bool opens = cell.operations[!is_local_first] == OP_BIND;
    struct scenario *scenario = scenario_of_case(case_of(cell, opens ? "" : OPEN_WINDOW, POLL(2)));
    bool is_ordered = true;
    for (uint64_t seed = 0; is_ordered && seed < TEST_RUNS; seed++) {
        scenario->choices = (struct choice_plan){.longest_delay_ps = 10 * PS_PER_US, .seed = seed};
        struct world *world = world_create(scenario, &(struct error){0});
        REQUIRE(world);
        struct window_watch watch = {
            .window =
                CONTAINER_OF(world_cluster(world)->resources.windows[0], struct verbs_key, mw),
            .sender = table[cell.operations[0]][cell.operations[1]] != 'y'};
        struct trace_hooks hooks = {.context = &watch, .packet_sent = look_at_window};
        const struct results *results = world_run(world, &hooks, &(struct error){0});
        REQUIRE(results && results->verdict == VERDICT_OK && watch.has_packet);
        is_ordered = (watch.was_open == opens) == is_local_first;
        world_free(world);
    }
    return is_ordered;
}

static bool behaves(struct cell cell, bool must_be_ordered)
{
    uint32_t local_count =
        (uint32_t)(cell.operations[0] >= OP_BIND) + (cell.operations[1] >= OP_BIND);
    if (local_count == 2)
        return local_pair_is_ordered(cell);
    if (local_count == 1)
        return mixed_pair_is_ordered(cell) == must_be_ordered;
    bool only_reads = cell.operations[0] == OP_READ && cell.operations[1] == OP_READ;
    struct memory_case test = only_reads ? two_reads_case(cell) : remote_case(cell);
    return must_be_ordered ? always_ends(test, VERDICT_OK) : is_found(test);
}

static void check_cells(const char *marks, bool is_fenced, bool must_be_ordered)
{
    struct arena arena = {0};
    for (enum operation earlier = 0; earlier < OP_COUNT; earlier++)
        for (enum operation later = 0; later < OP_COUNT; later++)
            if (strchr(marks, table[earlier][later]))
                check_true(
                    behaves((struct cell){{earlier, later}, is_fenced, &arena}, must_be_ordered),
                    arena_format(&arena, "%s, then %s", names[earlier], names[later]), __FILE__,
                    __LINE__);
    arena_free(&arena);
}

static void a_promised_order_is_never_broken(void)
{
    check_cells("y", false, true);
}

static void an_order_that_needs_a_fence_is_broken_without_it(void)
{
    check_cells("FL", false, false);
}

static void a_fenced_order_is_never_broken(void)
{
    check_cells("FL", true, true);
}

int main(void)
{
    return RUN_TESTS(TEST(a_promised_order_is_never_broken),
                     TEST(an_order_that_needs_a_fence_is_broken_without_it),
                     TEST(a_fenced_order_is_never_broken));
}
