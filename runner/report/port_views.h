/* Ports as the operators' tools would print them. The caller checks ferror(). */
#ifndef IBTWIN_RUNNER_REPORT_PORT_VIEWS_H
#define IBTWIN_RUNNER_REPORT_PORT_VIEWS_H

#include <stdio.h>

#include "runner/report/port_status.h"

typedef void port_view(FILE *stream, const struct scenario *scenario,
                       const struct port_statuses *statuses);

/* These two take only the ports of hosts. The second is as with -v, for what is modelled. */
port_view view_ibstat, view_ibv_devinfo;
port_view view_perfquery, view_ibqueryerrors;

#endif
