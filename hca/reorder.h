/*
 * Out-of-order placement. Packets that come early wait here for those before them, and the core
 * then takes all in order. An early Write's payload goes to memory at once, which is the point of
 * it.
 */
#ifndef IBTWIN_HCA_REORDER_H
#define IBTWIN_HCA_REORDER_H

#include "hca/hca.h"

/* For a QP with that attribute, or with selective repeat. The packet is taken. */
void reorder_receive(struct hca_qp *qp, struct packet *packet);

/* For a reset. */
void reorder_discard(struct hca_qp *qp);

#endif
