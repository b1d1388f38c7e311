/*
 * Decides whose packet an adapter sends next. QPs with something to send take turns, a packet
 * each. Packets are made only as far ahead of the wire as it takes to hide their fetching.
 */
#ifndef IBTWIN_HCA_TRANSMIT_H
#define IBTWIN_HCA_TRANSMIT_H

#include "hca/dma.h"

struct hca;

/* A QP's place in a line. */
struct turn {
    struct turn *next;
    uint8_t kind; /* its index in struct qp_turns */
    bool is_in_line;
};

/* The first two are an enum qp_side. */
enum {
    TURN_ACKNOWLEDGE = QP_SIDE_COUNT,
    TURN_KINDS
};

struct qp_turns {
    struct turn of_kind[TURN_KINDS];
    uint32_t staged_responses;
};

struct turn_line {
    struct turn *first, *last;
};

struct transmit_lane {
    /* ACKs need no DMA and one credit, so they do not wait behind other QPs' payload. */
    struct turn_line acknowledges;
    struct packet_queue notices; /* ready-made, and of one credit, like ACKs */
    struct turn_line messages;
    struct packet_queue staged; /* made, and waiting for their payload, the port or credits */
    uint64_t staged_ps;         /* how long those will take, by timing_stage_ps() */
};

struct transmitter {
    struct transmit_lane *lanes;
    uint64_t lookahead_ps;
    /* The UC or UD packet on the wire, whose request completes when its tail has left. */
    struct {
        struct alarm alarm;
        struct hca_qp *qp;
        uint32_t psn;
        uint8_t life;
    } unreliable;
};

bool transmit_init(struct hca *hca);

/* Puts the QP in line for whatever it now has to send. */
void transmit_offer(struct hca_qp *qp);

/* For prefetching, a guess at whose packet the first lane sends next. False or NULL for none. */
bool transmit_prefetch(const struct hca *hca);
const struct hca_qp *transmit_likely_next(const struct hca *hca);

/* Sends a small packet that is none of the core's, ahead of the QPs' messages. It adds the SLID. */
void transmit_notice(struct hca_qp *qp, const struct wire_packet *wire);

/* A packet that had to wait for its payload has it. */
void transmit_fetched(struct hca *hca, struct packet *packet);

#endif
