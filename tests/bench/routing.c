/* The CPU time that each engine takes for a three-level fat tree of 8,192 hosts. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "fabric/routing/routing.h"
#include "fabric/topology/generate.h"

static bool measure(const struct topology *topology, enum routing_engine engine,
                    struct error *error)
{
    struct routing routing;
    struct findings findings = {0};
    clock_t start = clock();
    bool ok = routing_compute(&routing, topology, engine, &findings, error);
    if (ok)
        printf("%-7s %6.2f\n", routing_engine_names[engine],
               (double)(clock() - start) / CLOCKS_PER_SEC);
    routing_free(&routing);
    findings_free(&findings);
    return ok;
}

int main(void)
{
    const struct fat_tree_shape shape = {.radix = 32, .levels = 3, .oversubscription = 1};
    const struct cable_settings cable = {.speed = {4, LINK_EDR, false}};
    struct topology topology = {0};
    struct error error = {0};
    bool ok = topology_fat_tree(&topology, &shape, &cable, &error);
    printf("CPU seconds to route %u hosts and %u switches\n", topology.host_count,
           topology.switch_count);
    for (enum routing_engine engine = ROUTING_MINHOP; ok && engine < ROUTING_ENGINE_COUNT; engine++)
        ok = measure(&topology, engine, &error);
    if (!ok)
        fprintf(stderr, "bench_routing: %s\n", error.message);
    topology_free(&topology);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
