/* A switch gives up on a priority that has been paused for too long, which ends a deadlock. */
#ifndef IBTWIN_FABRIC_PFC_WATCHDOG_H
#define IBTWIN_FABRIC_PFC_WATCHDOG_H

#include "fabric/switch.h"

/* For an Ethernet port. */
void pfc_watchdog_init(struct switch_port *output);

/* At each arbitration: it runs only while a paused priority has packets. */
void pfc_watchdog_arm(struct switch_port *output);

#endif
