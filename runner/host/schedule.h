/* Who sends what to whom in one operation of a collective. Runs, bounds and estimates share it. */
#ifndef IBTWIN_RUNNER_HOST_SCHEDULE_H
#define IBTWIN_RUNNER_HOST_SCHEDULE_H

#include "runner/scenario/traffic_description.h"

/*
 * Data that one rank passes to another, in one step or, round a ring, in each of several. It is
 * made from what its sender gets in earlier steps of the same track, so a share of it may leave
 * when the same share of all that has come.
 */
struct transfer {
    uint32_t from, to; /* ranks */
    uint32_t track;    /* which of the two trees; else 0 */
    uint32_t step, rounds;
    uint64_t bytes; /* in all its rounds */
};

enum {
    MOST_TRANSFERS_OF_RANK = 34
};

/* Gives how many the rank sends. */
uint32_t schedule_transfers(const struct traffic_description *traffic, uint32_t rank,
                            struct transfer transfers[MOST_TRANSFERS_OF_RANK]);

uint64_t schedule_round_bytes(const struct traffic_description *traffic,
                              const struct transfer *transfer, uint32_t round);

/* Bus bandwidth over algorithm bandwidth, as nccl-tests has it. */
double schedule_bus_factor(const struct traffic_description *traffic);

#endif
