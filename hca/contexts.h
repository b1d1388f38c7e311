/*
 * An adapter's end-to-end contexts (T3). One is known by its peer's port and its number, which is
 * the same at both ends, and it is made on first use.
 */
#ifndef IBTWIN_HCA_CONTEXTS_H
#define IBTWIN_HCA_CONTEXTS_H

#include "hca/hca.h"

/* NULL when memory is out, which ends the run. */
struct ee_context *hca_context(struct hca *hca, uint16_t peer_lid, uint32_t number);

/* For the core: the context of the packet that is arriving. */
struct ee_context *contexts_find(struct qp *core, const struct wire_packet *packet);
void contexts_wake(struct qp *core);

/* For the transmitter: turns a response that has just been pulled towards its context's peer. */
void contexts_address_response(const struct hca_qp *qp, struct wire_packet *wire);

#endif
