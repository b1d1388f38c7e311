/* Reads the QoS settings in OpenSM's configuration file. */
#ifndef IBTWIN_FABRIC_TOPOLOGY_OPENSM_CONF_H
#define IBTWIN_FABRIC_TOPOLOGY_OPENSM_CONF_H

#include "fabric/qos.h"
#include "model/error.h"
#include "model/findings.h"

/* What OpenSM sets when QoS is on and nothing else is said. */
struct qos opensm_default_qos(void);

/*
 * Gives the settings of the switches' ports, and whether the file turns them on. Errors start
 * "line N: " where they can; neither they nor findings name the file.
 */
bool opensm_conf_read(struct qos *qos, bool *is_enabled, const char *text,
                      struct findings *findings, struct error *error);

#endif
