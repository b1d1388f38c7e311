/* Looks for credit loops in the tables that the switches hold now. */
#ifndef IBTWIN_RUNNER_HOST_LIVE_ROUTES_H
#define IBTWIN_RUNNER_HOST_LIVE_ROUTES_H

#include "runner/host/cluster.h"

/*
 * For the end of a sweep that changed routes. Connections keep the SLs that they started with, so
 * those are the lanes that count. A run is warned once. False when memory is out.
 */
bool warn_of_new_credit_loop(struct cluster *cluster);

#endif
