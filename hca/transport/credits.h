/* End-to-end credits, at the requester. One credit is one receive posted at the peer (K1-K5). */
#ifndef IBTWIN_HCA_TRANSPORT_CREDITS_H
#define IBTWIN_HCA_TRANSPORT_CREDITS_H

#include <stdbool.h>
#include <stdint.h>

/* Requests that use a receive are numbered from 1. These counts wrap, and compare by difference. */
struct receive_credits {
    uint32_t posted, done;
    uint32_t limit;    /* the highest number known to have a receive */
    uint32_t done_msn; /* messages of every kind that are done, as the responder counts them */
    bool unlimited;
    /* A limited request has sent what it may, up to this seq, and waits to hear of it (K4). */
    uint32_t probe_number;
    uint64_t probe_end;
};

#define RECEIVES_UNLIMITED UINT32_MAX

/* The AETH code for so many receives, rounded down (K2). */
uint8_t credit_code(uint32_t receives);
/* The receives that a code other than "unlimited" stands for. */
uint32_t credit_count(uint8_t code);

/* Takes the credits of an ACK, once whatever it acknowledges has been counted as done. */
void receive_credits_update(struct receive_credits *credits, uint32_t code, uint32_t msn);

static inline bool receive_credits_cover(const struct receive_credits *credits, uint32_t number)
{
    return credits->unlimited || credits->limit - number < UINT32_MAX / 2;
}

#endif
