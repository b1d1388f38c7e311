#include "hca/pcie.h"

#include <math.h>

#include "model/wire/packet.h"

/* A header counts framing, sequence number and LCRC. Hosts answer a read in pieces of 128 bytes. */
enum {
    WRITE_HEADER_BYTES = 26,
    COMPLETION_HEADER_BYTES = 22,
    COMPLETION_BYTES = 128,
};

/* After line coding. Generation 6 has none, but 242 of a flit's 256 bytes are left for packets. */
static const double lane_gbps[PCIE_LATEST_GENERATION + 1] = {
    0, 2, 4, 8 * 128 / 130.0, 16 * 128 / 130.0, 32 * 128 / 130.0, 64 * 242 / 256.0};

struct pcie_path pcie_path_of(const struct hca_profile *profile, bool is_write)
{
    uint32_t piece_bytes = (uint32_t)profile->pcie_payload_bytes;
    struct pcie_path path = {
        .piece_bytes = is_write ? piece_bytes : (uint32_t)min_u64(piece_bytes, COMPLETION_BYTES),
        .header_bytes = is_write ? WRITE_HEADER_BYTES : COMPLETION_HEADER_BYTES,
        .ordered_piece_ps = is_write ? profile->ordered_write_time_ps : 0,
    };
    if (profile->pcie_generation)
        path.pace = pace_from_gbps(lane_gbps[profile->pcie_generation] * profile->pcie_width);
    if (profile->numa == NUMA_REMOTE && profile->numa_bits_per_s)
        path.numa_pace = pace_from_gbps((double)profile->numa_bits_per_s / 1e9);
    return path;
}

uint64_t pcie_duration_ps(const struct pcie_path *path, uint32_t bytes, bool is_relaxed)
{
    uint32_t pieces = path->piece_bytes ? (uint32_t)divide_up(bytes, path->piece_bytes) : 0;
    uint64_t bus_ps = pace_duration_ps(path->pace, bytes + pieces * path->header_bytes);
    uint64_t ordered_ps = is_relaxed ? 0 : pieces * path->ordered_piece_ps;
    return max_u64(max_u64(bus_ps, ordered_ps), pace_duration_ps(path->numa_pace, bytes));
}

double pcie_payload_gbps(const struct hca_profile *profile, bool is_write, bool is_relaxed)
{
    struct pcie_path path = pcie_path_of(profile, is_write);
    uint64_t duration_ps = pcie_duration_ps(&path, WIRE_MAX_MTU_BYTES, is_relaxed);
    return duration_ps ? rate_gbps(WIRE_MAX_MTU_BYTES, duration_ps) : (double)INFINITY;
}
