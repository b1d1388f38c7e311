/* Reads the topology files that ibnetdiscover writes. */
#ifndef IBTWIN_FABRIC_TOPOLOGY_IBNETDISCOVER_H
#define IBTWIN_FABRIC_TOPOLOGY_IBNETDISCOVER_H

#include "fabric/topology/topology.h"
#include "model/error.h"
#include "model/findings.h"

/*
 * `text` is UTF-8 with LF line ends. Cables get `defaults`, but for the speeds that the file gives.
 * Errors start "line N: " where they can; neither they nor findings name the file.
 */
bool topology_read_ibnetdiscover(struct topology *topology, const char *text,
                                 const struct cable_settings *defaults, struct findings *findings,
                                 struct error *error);

#endif
