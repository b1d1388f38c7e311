/* Prefetchers follow pointers ahead of time. Under the sanitizers, this finds one that is stale. */
#include "tests/runner/world/fixture.h"
#include "tests/support/check.h"

#define TREE(keys) "'fabric':{'topology':{'kind':'fat_tree','radix':8}," keys "},'time_limit':'5ms'"
#define CROWD(connection)                                                                          \
    ",'traffic':{'p':{'pattern':'permutation','size':'64KiB','op':'read'},"                        \
    "'i':{'pattern':'incast','to':'h0','size':'32KiB','connection':{" connection "}}}"

static void prefetching_changes_nothing(void)
{
    static const char *const scenarios[] = {
        TREE("'switch':{'hoq_life':2,'buffer':'8KiB'}") CROWD(
            "'timeout':5") ",'faults':[{'drop':{'probability':0.01}},{'duplicate':{'probability':0."
                           "02}},"
                           "{'delay':{'probability':0.02,'by':'1us'}},{'kill':'h7','at':'3us'},"
                           "{'kill':'leaf3','at':'4us'},{'throttle':'h0','to':'10Gb/s'}]",
        TREE("'adaptive_routing':true,'congestion_control':true")
            CROWD("'sl':1") ",'hca':'connectx-5'",
        TREE("'sm':{'start':'cold'},'switch':{'buffer':'1MiB'}") CROWD("'setup':'cm'"),
        TREE("'multicast':{'news':{}}") CROWD(
            "") ",'connections':{'c':{'each':{'k':'1..9'},'between':['h0','h{k}'],'type':'ud',"
                "'at':{'h{k}':{'groups':['news']}}}},'programs':{'p':{'host':'h0','steps':["
                "{'repeat':20,'do':[{'post':'send','qp':'c[1]','group':'news'}]}]}}",
    };
    for (size_t i = 0; i < COUNT_OF(scenarios); i++) {
        simulates_with_prefetching = false;
        struct results plain = *simulate("%s", scenarios[i]);
        simulates_with_prefetching = true;
        const struct results *results = simulate("%s", scenarios[i]);
        CHECK(plain.totals.hops > 1000);
        CHECK_EQUAL(results->end_ps, plain.end_ps);
        CHECK_EQUAL(results->totals.hops, plain.totals.hops);
        CHECK_EQUAL(results->totals.events, plain.totals.events);
    }
}

int main(void)
{
    return RUN_TESTS(TEST(prefetching_changes_nothing));
}
