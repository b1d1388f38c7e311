/* An adapter's part in congestion control: it answers a FECN, and slows down on a BECN (C1, C2). */
#ifndef IBTWIN_HCA_CONGESTION_H
#define IBTWIN_HCA_CONGESTION_H

#include "model/packet.h"

struct hca_qp;

struct qp_pacing {
    struct alarm alarm;
    struct hca_qp *qp; /* NULL until its first BECN */
    uint32_t index;    /* CCTI */
    uint64_t index_ps; /* up to which the timer has lowered it */
    uint64_t next_packet_ps;
};

/* For a packet with either bit. Returns whether it is a CNP, and so of no other use. */
bool congestion_receive(struct hca_qp *qp, const struct packet *packet);

/* These two are for a QP with extras. If it must wait, it is settled when it may send again. */
bool congestion_must_wait(struct hca_qp *qp);
void congestion_note_packet(struct hca_qp *qp, const struct packet *packet);

#endif
