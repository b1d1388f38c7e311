/* The verbs objects that a scenario describes, ready before any program starts. */
#ifndef IBTWIN_RUNNER_HOST_RESOURCES_H
#define IBTWIN_RUNNER_HOST_RESOURCES_H

#include "ibtwin/verbs_types.h"
#include "model/error.h"
#include "runner/scenario/description.h"

struct cluster;

struct region_resource {
    struct ibtwin_mr *mr; /* the latest registration, which may have been deregistered */
    uint32_t first_rkey;  /* the key that peers were given */
};

struct cq_resource {
    struct ibtwin_cq *cq;
    struct ibtwin_comp_channel *channel; /* its own */
};

struct connection_resource {
    struct ibtwin_qp *qps[2];
    struct ibtwin_ah *peers[2]; /* for a UD end, the way to the other */
};

/* Each array matches the scenario's. */
struct resources {
    struct ibtwin_pd **pds;
    struct region_resource *regions;
    struct ibtwin_mw **windows;
    struct cq_resource *cqs;
    struct ibtwin_srq **srqs;
    struct connection_resource *connections;
};

bool resources_create(struct cluster *cluster, struct error *error);

/* One end's attributes as verbs take them. What `attributes` leaves open is the peer's. */
struct ibtwin_qp_attr resources_qp_attr(const struct cluster *cluster, uint32_t connection,
                                        uint32_t end, const struct connection_end *attributes);

/* Where the next allocation goes: a free page keeps an overrun from reaching it. */
static inline uint64_t address_after(uint64_t address, uint64_t bytes)
{
    return address + (divide_up(bytes, PAGE_BYTES) + 1) * PAGE_BYTES;
}

/* For people: "table + 64" where a region is near, and otherwise the number. */
struct address_text {
    char text[96];
};
struct address_text address_text(const struct cluster *cluster, uint64_t address);

#endif
