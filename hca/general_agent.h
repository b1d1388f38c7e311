/* QP1: management datagrams as ordinary UD packets on a data VL (S2). */
#ifndef IBTWIN_HCA_GENERAL_AGENT_H
#define IBTWIN_HCA_GENERAL_AGENT_H

#include "hca/hca.h"

enum {
    GENERAL_QP_NUMBER = 1
};

/* `mad` has MAD_BYTES, which last only for the call. It may send. */
typedef void general_handler(struct hca *hca, struct hca_address from, const uint8_t *mad);

/* Makes the adapter's QP1, unless it has one. False when memory is out. */
bool general_agent_open(struct hca *hca, general_handler *handler);

/* Copies the datagram. One for the port's own LID is handled at once, and never leaves. */
void general_agent_send(struct hca *hca, struct hca_address to, const uint8_t *mad);

void general_agent_receive(struct hca *hca, const struct wire_packet *packet);

/* Whether any that it has sent is yet to arrive or be lost. */
bool general_agent_has_datagrams_out(const struct hca *hca);

#endif
