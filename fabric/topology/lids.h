/* Gives the nodes of a topology their LIDs (S1). */
#ifndef IBTWIN_FABRIC_TOPOLOGY_LIDS_H
#define IBTWIN_FABRIC_TOPOLOGY_LIDS_H

#include "fabric/topology/topology.h"
#include "model/error.h"

enum {
    MAX_LMC = 7
};

/*
 * Each host gets an aligned block of 2^lmc, and each switch one. A node keeps the LID that it
 * claims where that fits. An error has no place, and leaves the topology as it was.
 */
bool topology_assign_lids(struct topology *topology, uint8_t lmc, struct error *error);

#endif
