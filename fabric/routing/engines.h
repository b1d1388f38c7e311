/* The engines. Each completes the graph's tables, or gives an input error with just the reason. */
#ifndef IBTWIN_FABRIC_ROUTING_ENGINES_H
#define IBTWIN_FABRIC_ROUTING_ENGINES_H

#include "fabric/routing/graph.h"

bool route_minhop(struct graph *graph, struct error *error);
bool route_ftree(struct graph *graph, struct error *error);

#endif
