#include "tests/runner/scenario/fixture.h"

#define STREAM(keys) TRAFFIC("'pattern': 'ipoib', 'pairs': [['h0', 'h1']], " keys)

static void the_mtu_follows_the_mode_and_the_path(void)
{
    static const struct {
        const char *text;
        uint32_t mtu_bytes;
        enum connection_setup setup;
    } cases[] = {
        {STREAM("'count': 1"), 4092, SETUP_DIRECT},
        {STREAM("'connection': {'path_mtu': 2048}"), 2044, SETUP_DIRECT},
        {STREAM("'mtu': 2044, 'tcp_timeout': 'none'"), 2044, SETUP_DIRECT},
        {STREAM("'mode': 'connected', 'connection': {'path_mtu': 1024}"), 65520, SETUP_CM},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct scenario *scenario = accepted(cases[i].text, NULL);
        CHECK_EQUAL(scenario->traffic->ipoib.mtu_bytes, cases[i].mtu_bytes);
        CHECK_EQUAL(scenario->traffic->connection.setup, cases[i].setup);
        scenario_free(scenario);
    }
}

static void what_does_not_apply_is_refused(void)
{
    static const struct refusal_case cases[] = {
        {STREAM("'mtu': 4096"), "use at most 4092, or mode connected"},
        {STREAM("'mode': 'connected', 'mtu': 65521"), "traffic.t.mtu"},
        {STREAM("'mode': 'connected', 'window': '32KiB'"), "use at least 65480"},
        {STREAM("'size': 0"), "traffic.t.size"},
        {STREAM("'op': 'send'"), "does not apply to pattern ipoib"},
        {STREAM("'qps': 2"), "does not apply to pattern ipoib"},
        {STREAM("'threads': 2"), "does not apply to pattern ipoib"},
        {STREAM("'events': true"), "does not apply to pattern ipoib"},
        {STREAM("'inline': 64"), "does not apply to pattern ipoib"},
        {STREAM("'load': 0.5"), "does not apply to pattern ipoib"},
        {STREAM("'connection': {'type': 'uc'}"), "the driver of pattern ipoib settles it"},
        {STREAM("'connection': {'timeout': 10}"), "use mode connected"},
        {STREAM("'connection': {'timout': 10}"), "timeout"},
        {STREAM("'connection': 3"), "an object"},
        {FLOW("'mode': 'connected'"), "use pattern ipoib"},
        {"{'fabric': {'kind': 'roce', 'topology': {'kind': 'direct'}}, "
         "'traffic': {'t': {'pattern': 'ipoib', 'pairs': [['h0', 'h1']]}}}",
         "use fabric.kind infiniband"},
    };
    check_refusals(cases, COUNT_OF(cases));
}

int main(void)
{
    return RUN_TESTS(TEST(the_mtu_follows_the_mode_and_the_path),
                     TEST(what_does_not_apply_is_refused));
}
