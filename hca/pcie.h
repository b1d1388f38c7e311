/* How long payload holds the bus between an adapter and its host's memory. */
#ifndef IBTWIN_HCA_PCIE_H
#define IBTWIN_HCA_PCIE_H

#include "hca/profiles/profile.h"
#include "model/time.h"

enum {
    PCIE_LATEST_GENERATION = 6
};

/* One direction of the bus. A zeroed one takes no time. */
struct pcie_path {
    struct pace pace, numa_pace;
    uint32_t piece_bytes, header_bytes; /* of each PCIe packet */
    uint64_t ordered_piece_ps;          /* the least for one, without relaxed ordering */
};

/* Writes go to memory. The other direction carries the data of the adapter's reads. */
struct pcie_path pcie_path_of(const struct hca_profile *profile, bool is_write);

/* For up to one packet's payload. */
uint64_t pcie_duration_ps(const struct pcie_path *path, uint32_t bytes, bool is_relaxed);

/* The most payload that a direction carries, or INFINITY. */
double pcie_payload_gbps(const struct hca_profile *profile, bool is_write, bool is_relaxed);

#endif
