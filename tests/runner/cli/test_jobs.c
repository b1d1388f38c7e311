/* Collectives and calls, as run and estimate both report them. */
#include "tests/runner/cli/result_fixture.h"

static void check_both(const char *entry, const char *path, double want, const char *limit)
{
    const char *hosts = HOSTS(8);
    RUN(hosts, entry);
    CHECK_NEAR(result_number(path), want, 0.01);
    CHECK_TEXT(result_text("traffic.t.limit"), limit);
    ESTIMATE(hosts, entry);
    CHECK_NEAR(result_number(path), want, 0.01);
    CHECK_TEXT(result_text("traffic.t.limit"), limit);
}

static void collectives_give_their_bus_bandwidth(void)
{
    check_both(ENTRY(t, LARGE "\"pattern\": \"allreduce\", \"count\": 3"), "traffic.t.bus_gbps",
               FULL_GBPS, "link");
    /* Sixteen chunks down a chain of seven hops. */
    check_both(ENTRY(t, "\"pattern\": \"broadcast\", \"size\": \"4MiB\", \"chunk\": \"256KiB\""),
               "traffic.t.bus_gbps", FULL_GBPS * 16 / 22, "link");
}

#define CALLS(keys) ENTRY(t, "\"servers\": 2, \"count\": 200, " keys)

static void calls_are_held_by_links_threads_or_depth(void)
{
    check_both(CALLS("\"pattern\": \"storage\", \"op\": \"read\""), "traffic.t.gbps", 2 * FULL_GBPS,
               "link");
    check_both(CALLS("\"pattern\": \"storage\", \"service_time\": \"1ms\", \"size\": 512, "
                     "\"depth\": 2"),
               "traffic.t.gbps", 12 * 2 * 512 * 8 / 1e6, "send_window");
    check_both(CALLS("\"pattern\": \"rpc\", \"service_time\": \"1ms\", \"threads\": 2"),
               "traffic.t.per_second", 4000, "cpu");
}

int main(void)
{
    return RUN_TESTS(TEST(collectives_give_their_bus_bandwidth),
                     TEST(calls_are_held_by_links_threads_or_depth));
}
