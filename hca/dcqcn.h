/* An adapter's part in DCQCN, for hca/congestion.c: it answers marks, and obeys CNPs (C4, C5). */
#ifndef IBTWIN_HCA_DCQCN_H
#define IBTWIN_HCA_DCQCN_H

#include "model/packet.h"

struct hca_qp;
struct dcqcn_source;
struct dcqcn_limiter;

/* All are for a QP with extras. */

/* Whether this CNP may be sent. If so, the next for its flow must wait until it has left. */
bool dcqcn_claim_cnp(struct hca_qp *qp, const struct wire_packet *cnp);
void dcqcn_cnp_left(const struct packet *cnp);

void dcqcn_slow_down(struct hca_qp *qp);

/* When to ask again whether it may send; no later than now if it may. */
uint64_t dcqcn_wait_until_ps(struct dcqcn_limiter *limiter, const struct hca_qp *qp);
void dcqcn_note_packet(struct dcqcn_limiter *limiter, const struct packet *packet);

#endif
