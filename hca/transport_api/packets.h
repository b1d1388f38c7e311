/* Between the public form of a packet, which must not change, and the core's, which may. */
#ifndef IBTWIN_HCA_TRANSPORT_API_PACKETS_H
#define IBTWIN_HCA_TRANSPORT_API_PACKETS_H

#include "ibtwin/transport.h"
#include "model/wire/global.h"

/* The result points to `grh` if the packet has one. */
struct wire_packet packet_from_public(const struct ibtwin_transport_packet *from,
                                      struct wire_grh *grh);
struct ibtwin_transport_packet packet_to_public(const struct wire_packet *from);

#endif
