/* What the survey should find, worked out the slow way: pair by pair. */
#ifndef IBTWIN_TESTS_FABRIC_ROUTING_ORACLE_H
#define IBTWIN_TESTS_FABRIC_ROUTING_ORACLE_H

#include "tests/fabric/routing/fixture.h"

/* Whether the routes between hosts, to any of their LIDs, have a credit loop on some SL. */
bool has_credit_loop(const struct fabric *fabric);

/* Replaces the fabric's tables with those that follow from `before`, which has the same switches.
 */
bool fabric_reroute(struct fabric *fabric, const struct fabric *before, enum routing_engine engine);

#endif
