/* What verbs calls cost a host's processor, and how soon software sees their results. */
#ifndef IBTWIN_HCA_PROFILES_COSTS_H
#define IBTWIN_HCA_PROFILES_COSTS_H

#include "hca/profiles/profile.h"
#include "model/time.h"

/* What each crossing of the bus takes on top, when memory is on the other socket. */
static inline uint64_t numa_penalty_ps(const struct hca_profile *profile)
{
    return profile->numa == NUMA_REMOTE ? profile->numa_latency_ps : 0;
}

static inline uint64_t request_cost_ps(const struct hca_profile *profile, uint32_t inline_bytes)
{
    return profile->post_cost_ps + profile->inline_cost_ps * inline_bytes / CACHE_LINE_BYTES;
}

/* One ibv_post_send() of a chain of requests, each with so many bytes of inline data. */
static inline uint64_t post_send_cost_ps(const struct hca_profile *profile, uint32_t requests,
                                         uint32_t inline_bytes)
{
    return profile->doorbell_cost_ps + requests * request_cost_ps(profile, inline_bytes);
}

/* One IP packet through the kernel, either way, with the copy of its payload (at most 64 KiB). */
static inline uint64_t kernel_packet_cost_ps(const struct hca_profile *profile, uint32_t bytes)
{
    uint64_t rate = profile->kernel_copy_bits_per_s;
    return profile->kernel_packet_cost_ps + (rate ? 8 * PS_PER_S * bytes / rate : 0);
}

/* A lone request goes to the adapter with its doorbell. Those of a chain have to be fetched. */
static inline uint64_t doorbell_delay_ps(const struct hca_profile *profile, uint32_t requests)
{
    uint64_t fetch_ps = profile->dma_read_latency_ps + numa_penalty_ps(profile);
    return profile->doorbell_latency_ps + numa_penalty_ps(profile) + (requests > 1 ? fetch_ps : 0);
}

enum completion_kind {
    COMPLETION_AFTER_DATA, /* of a receive, a Read or an atomic: it follows their payload */
    COMPLETION_ALONE,      /* of a Send or a Write */
};

/* From the adapter's making a completion until the entry is in memory. */
static inline uint64_t completion_delay_ps(const struct hca_profile *profile,
                                           enum completion_kind kind)
{
    uint64_t crossing_ps = profile->dma_write_latency_ps + numa_penalty_ps(profile);
    return profile->completion_latency_ps + (kind == COMPLETION_ALONE ? crossing_ps : 0);
}

#endif
