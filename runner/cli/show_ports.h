/* The part of ibtwin show that finds the ports for ibstat, perfquery and their like. */
#ifndef IBTWIN_RUNNER_CLI_SHOW_PORTS_H
#define IBTWIN_RUNNER_CLI_SHOW_PORTS_H

#include "runner/cli/command.h"
#include "runner/report/port_views.h"

enum port_subject {
    SUBJECT_ADAPTERS, /* of hosts only, and for a scenario as it starts */
    SUBJECT_COUNTERS, /* of all ports, for which a scenario is run */
};

/* Prints the ports that --node and --port choose. */
bool show_ports(port_view *view, enum port_subject subject, const struct scenario *scenario,
                const struct arguments *arguments, struct arena *arena, struct error *error);

#endif
