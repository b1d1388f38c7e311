/* What makes a network an Ethernet, beside its flow control: ECMP's choice and ECN's marks. */
#ifndef IBTWIN_FABRIC_ETHERNET_H
#define IBTWIN_FABRIC_ETHERNET_H

#include "fabric/network.h"
#include "fabric/routing/ecmp.h"
#include "model/pfc_settings.h"

/*
 * For a network of Ethernet cables, once its adapters have said how late they take packets. No
 * payload may be longer than `mtu_bytes`. False when memory is out.
 */
bool ethernet_start(struct network *network, const struct pfc_settings *settings,
                    uint32_t mtu_bytes);

/* The port by which a switch now sends the flow, on either link layer; or NO_ROUTE. */
uint8_t network_exit(const struct network *network, uint32_t node, struct flow_key flow);

/* C4: the chance that a packet is marked as it leaves a queue with so much behind it. */
double ecn_probability(const struct dcqcn_settings *settings, uint64_t queued_bytes);

#endif
