/* Reads forwarding tables as ibroute, dump_fts and OpenSM's opensm-lfts.dump give them. */
#ifndef IBTWIN_FABRIC_TOPOLOGY_TABLE_DUMP_H
#define IBTWIN_FABRIC_TOPOLOGY_TABLE_DUMP_H

#include "fabric/topology/topology.h"
#include "model/error.h"
#include "model/findings.h"

/* Where files are joined into one text, this and a name start each, so that findings can name it.
 */
#define TABLE_DUMP_FILE_MARK "# file: "

/*
 * Fills in `tables`: for each switch, an exit port for each LID below the topology's lid_limit.
 * Whatever is missing, damaged or contradictory gets no route, and draws a finding. Only a text
 * with no table at all is an error.
 */
bool table_dump_read(uint8_t *tables, const struct topology *topology, const char *text,
                     struct findings *findings, struct error *error);

#endif
