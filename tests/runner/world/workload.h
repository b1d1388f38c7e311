/*
 * Random work requests for two hosts, and the model that says what they must do: it carries them
 * out one after another on plain arrays. Addresses here are offsets into a host's one region.
 */
#ifndef IBTWIN_TESTS_RUNNER_WORLD_WORKLOAD_H
#define IBTWIN_TESTS_RUNNER_WORLD_WORKLOAD_H

#include "ibtwin/verbs.h"

enum {
    WORKLOAD_MAX_REQUESTS = 32,
    WORKLOAD_MAX_SGE = 4,
    WORKLOAD_MAX_INLINE_BYTES = 600,
    WORKLOAD_MEMORY_BYTES = 2 << 20,
};

struct buffer {
    struct ibtwin_sge pieces[WORKLOAD_MAX_SGE];
    uint32_t piece_count, bytes;
};

struct planned_request {
    struct ibtwin_send_wr wr; /* without its list and key */
    struct buffer local;
};

struct planned_receive {
    struct buffer local;
    const struct planned_request *request; /* the peer's, which must consume it */
};

struct workload {
    uint32_t send_depth;
    struct planned_request requests[WORKLOAD_MAX_REQUESTS];
    struct planned_receive receives[WORKLOAD_MAX_REQUESTS];
    uint32_t request_count, receive_count;
    uint32_t used_bytes;
    uint8_t before[WORKLOAD_MEMORY_BYTES], after[WORKLOAD_MEMORY_BYTES];
};

/* Only sequences whose result the ordering rules fix: where O2 leaves it open, there is a fence. */
void workloads_generate(struct workload both[2], uint32_t mtu_bytes, uint64_t *random);

/* From `low` to `high`, inclusive. */
uint32_t draw(uint64_t *random, uint32_t low, uint32_t high);
bool one_in(uint64_t *random, uint32_t count);

/* A Read or an atomic. */
bool brings_data_back(enum ibtwin_wr_opcode opcode);

#endif
