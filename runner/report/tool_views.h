/* A fabric as InfiniBand's own tools would print it. The caller checks ferror(). */
#ifndef IBTWIN_RUNNER_REPORT_TOOL_VIEWS_H
#define IBTWIN_RUNNER_REPORT_TOOL_VIEWS_H

#include <stdio.h>

#include "fabric/routing/routing.h"

/* Every view names a node by these. A host's `guid` is its port's, and not its own. */
uint64_t view_node_guid(const struct topology *topology, uint32_t node);
void view_print_name(FILE *stream, const char *before, const struct node *node, const char *after);

/* ibsim reads this as a net file. Each host is an adapter of its own, with one port. */
void view_ibnetdiscover(FILE *stream, const struct topology *topology);

/* OpenSM's file engine reads this. */
void view_dump_fts(FILE *stream, const struct topology *topology, const struct routing *routing);

#endif
