/*
 * An adapter's part in congestion control: it answers a FECN, and slows down on a BECN (C1, C2). On
 * RoCE `fecn` is ECN's mark, and hca/dcqcn.h says when to answer and how far to slow down.
 */
#ifndef IBTWIN_HCA_CONGESTION_H
#define IBTWIN_HCA_CONGESTION_H

#include "hca/dcqcn.h"

struct hca_send;

struct qp_pacing {
    struct alarm alarm;
    struct hca_qp *qp; /* NULL until it is first slowed */
    bool has_had_becn;
    uint16_t packet_delay; /* the static rate: after each packet it idles for so many more */
    uint32_t index;        /* CCTI */
    uint64_t index_ps;     /* up to which the timer has lowered it */
    uint64_t next_packet_ps, delay_end_ps;
    struct dcqcn_source *sources;
    struct dcqcn_limiter *limiter; /* on RoCE, in place of the index */
};

/* For a packet with either bit. Returns whether it is a CNP, and so of no other use. */
bool congestion_receive(struct hca_qp *qp, const struct packet *packet);

/* These two are for a QP with extras. If it must wait, it is settled when it may send again. */
bool congestion_must_wait(struct hca_qp *qp);
void congestion_note_packet(struct hca_qp *qp, const struct hca_send *send,
                            const struct packet *packet);

/* For a packet of transmit_notice(). */
void congestion_notice_left(const struct packet *packet);

#endif
