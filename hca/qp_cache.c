#include "hca/qp_cache.h"

#include <stdlib.h>

#include "hca/hca.h"
#include "model/grow.h"
#include "model/random.h"

bool qp_cache_load(struct qp_cache *cache, struct hca_qp *qp)
{
    qp->is_cached = true;
    if (!cache->capacity)
        return false;
    if (cache->count < cache->capacity) {
        if (GROW(cache->entries, cache->count, cache->room))
            cache->entries[cache->count++] = qp;
        else
            kernel_run_out_of_memory(qp->hca->kernel);
        return false;
    }
    /* Measured rates fall gently as QPs are added. Putting out the oldest would be a cliff. */
    struct hca_qp **victim =
        &cache->entries[random_key_with_number(0, cache->misses++) % cache->capacity];
    (*victim)->is_cached = false;
    *victim = qp;
    return true;
}

void qp_cache_free(struct qp_cache *cache)
{
    free(cache->entries);
}
