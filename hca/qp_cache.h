/* The QPs whose state is on the chip. That of the others is in host memory. */
#ifndef IBTWIN_HCA_QP_CACHE_H
#define IBTWIN_HCA_QP_CACHE_H

#include "model/base.h"

struct hca_qp;

struct qp_cache {
    struct hca_qp **entries;
    uint32_t count, room;
    uint32_t capacity; /* 0 for no limit */
    uint64_t misses;
};

/*
 * Takes in a QP that is not cached. Returns whether it had to put another out, which is a miss.
 * Until the cache is full there are none: a QP has been touched when it was set up.
 */
bool qp_cache_load(struct qp_cache *cache, struct hca_qp *qp);
void qp_cache_free(struct qp_cache *cache);

#endif
