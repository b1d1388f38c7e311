/* What managers and agents exchange, and the encodings that both need. */
#ifndef IBTWIN_FABRIC_SM_DATAGRAM_H
#define IBTWIN_FABRIC_SM_DATAGRAM_H

#include "fabric/speed.h"
#include "model/wire/smp.h"

struct sm_datagram {
    uint16_t peer_lid; /* where it goes, or came from; permissive on a directed route */
    uint8_t mad[MAD_BYTES];
};

static inline bool smp_is_directed(const uint8_t mad[MAD_BYTES])
{
    return mad_get(mad, MAD_CLASS) == MAD_CLASS_DIRECTED;
}

/* Turns a request into its response, which goes back the way that it came. */
void smp_turn_round(uint8_t mad[MAD_BYTES], uint16_t status);

/* In PortInfo. It has no code for FDR10 or XDR, which read as QDR and NDR. */
void smp_put_speed(uint8_t mad[MAD_BYTES], struct link_speed speed);
struct link_speed smp_get_speed(const uint8_t mad[MAD_BYTES]);

#endif
