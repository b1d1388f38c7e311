/* Says in words what is wrong with a connection, whose first end is the requester. */
#ifndef IBTWIN_RUNNER_HOST_CONNECTION_FINDINGS_H
#define IBTWIN_RUNNER_HOST_CONNECTION_FINDINGS_H

#include "runner/host/connection.h"

/* Ends that disagree still run, as they would on hardware. */
void connection_warn_of_mismatches(struct cluster *cluster, const char *name,
                                   const struct connection *connection, bool reads);

void connection_explain_failure(struct cluster *cluster, const char *name,
                                const struct connection *connection, enum wc_status status);

/* For a connection with work left when nothing can move. */
void connection_explain_stall(struct cluster *cluster, const char *name,
                              const struct connection *connection);

#endif
