/* The part of a sweep that one process among several takes. */
#ifndef IBTWIN_RUNNER_CLI_SWEEP_SHARD_H
#define IBTWIN_RUNNER_CLI_SWEEP_SHARD_H

#include "model/error.h"

struct shard {
    uint64_t index, count; /* it takes the cases index, index + count... */
    bool is_launched;      /* Slurm or MPI gave these */
    uint64_t cores;        /* its share of this machine */
};

/* `text` is "K/N", "auto", or NULL for the whole sweep. */
bool shard_read(struct shard *shard, const char *text, struct error *error);

#endif
