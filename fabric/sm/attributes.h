/* What an agent does for a Get or a Set of each attribute. */
#ifndef IBTWIN_FABRIC_SM_ATTRIBUTES_H
#define IBTWIN_FABRIC_SM_ATTRIBUTES_H

#include "fabric/sm/agent.h"

/* Carries out the request, leaves the attribute's present value in it, and gives the status. */
uint16_t attribute_access(struct agents *agents, struct cable_end at, uint8_t mad[MAD_BYTES]);

/* The manager writes these as agents do. */
void attribute_put_sl_map(uint8_t mad[MAD_BYTES], const struct qos *qos);
void attribute_put_weights(uint8_t mad[MAD_BYTES], const struct qos *qos, uint32_t block);

#endif
