#ifndef IBTWIN_TESTS_FABRIC_TOPOLOGY_FIXTURE_H
#define IBTWIN_TESTS_FABRIC_TOPOLOGY_FIXTURE_H

#include "fabric/topology/topology.h"
#include "tests/support/check.h"

extern const struct cable_settings usual_cable;

/* Ends the test if there is no such node. */
const struct node *node_named(const struct topology *topology, const char *name);

/* The name of the node at the far end of that port's cable, or "". */
const char *peer_name(const struct topology *topology, const char *name, uint8_t port);

/* Checks the counts, and that the ports, cables, names and LIDs all agree with each other. */
void check_topology(const struct topology *topology, uint32_t switches, uint32_t hosts,
                    uint32_t cables);

#endif
