/* The routes and lanes with which a scenario starts. */
#ifndef IBTWIN_RUNNER_WORLD_ROUTES_H
#define IBTWIN_RUNNER_WORLD_ROUTES_H

#include "fabric/routing/survey.h"
#include "runner/scenario/description.h"

#define PAUSE_LOOP_REMEDY                                                                          \
    "The routes form a cycle of buffers. Set fabric.routing to updn, whose static routes have "    \
    "none. fabric.pfc.watchdog only drops the queues, and resent packets can deadlock again."

/* The scenario's own tables, which leave `engine` at ROUTING_AUTO, or else its engine's. */
bool routes_create(struct routing *routing, const struct scenario *scenario,
                   struct findings *findings, struct error *error);

/* What made the tables, for reports: an engine, or "file". */
const char *routes_origin(enum routing_engine engine);

/* A bit for each SL that the scenario's connections, steps and traffic can come to use. */
uint32_t routes_sls(const struct routing *routing, const struct scenario *scenario);

/* Follows the routes on the VLs that the scenario's QoS and connections give them. */
bool routes_survey(struct survey *survey, const struct routing *routing,
                   const struct scenario *scenario, struct error *error);

/* For a credit loop that no engine has seen: in imported tables, or where lanes are joined. */
bool warn_of_hidden_loop(const struct routing *routing, const struct scenario *scenario,
                         struct findings *findings, struct error *error);

/* `sls` has a bit for each SL to look at. */
void warn_of_starved_lanes(const struct qos *qos, uint32_t sls, struct findings *findings);

#endif
