#include "fabric/topology/topology.h"

#include <string.h>

uint32_t topology_find(const struct topology *topology, const char *name)
{
    uint32_t low = 0;
    uint32_t high = topology_node_count(topology);
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        uint32_t node = topology->nodes_by_name[middle];
        int order = strcmp(name, topology->nodes[node].name);
        if (order == 0)
            return node;
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return NO_NODE;
}

void topology_free(struct topology *topology)
{
    arena_free(&topology->arena);
    *topology = (struct topology){0};
}
