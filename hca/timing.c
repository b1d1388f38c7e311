#include "hca/timing.h"

#include "hca/hca.h"
#include "hca/profiles/costs.h"
#include "model/wire/roce.h"

static uint64_t interval_ps(uint64_t per_second)
{
    return per_second ? (PS_PER_S + per_second / 2) / per_second : 0;
}

/* Requests cost a unit their time. Responses and ACKs belong to one that has been paid for. */
static uint64_t message_ps(const struct hca_timing *timing, const struct packet *packet)
{
    uint32_t traits = wire_traits(packet->wire.opcode);
    return (traits & (WIRE_STARTS | WIRE_IS_RESPONSE)) == WIRE_STARTS ? timing->message_ps : 0;
}

/* Returns when the direction's unit starts on the packet. `qp` may be NULL. */
static uint64_t book_unit(struct hca_timing *timing, struct timed_direction *direction,
                          struct hca_qp *qp, const struct packet *packet, uint64_t now_ps)
{
    uint64_t start_ps = max_u64(now_ps, direction->unit_free_ps);
    direction->unit_free_ps = start_ps + message_ps(timing, packet);
    if (qp && !qp->is_cached && qp_cache_load(&timing->cache, qp)) {
        direction->unit_free_ps += timing->miss_ps;
        direction->context_ready_ps = start_ps + timing->out.latency_ps;
    }
    return start_ps;
}

/* What a transfer takes from the start of its turn on the bus. */
static uint64_t transfer_ps(const struct hca_timing *timing,
                            const struct timed_direction *direction, uint32_t bytes,
                            uint64_t bus_ps)
{
    return bus_ps + direction->latency_ps + pace_duration_ps(timing->copy_pace, bytes);
}

/* `delay_ps` counts from the later of its turn on the bus and the reading of a missed QP. */
static uint64_t finish_in_order(struct timed_direction *direction, uint64_t turn_ps,
                                uint64_t delay_ps)
{
    uint64_t done_ps = max_u64(turn_ps, direction->context_ready_ps) + delay_ps;
    return direction->last_done_ps = max_u64(done_ps, direction->last_done_ps);
}

struct booking timing_book_packet(struct hca_qp *qp, const struct packet *packet,
                                  uint32_t fetched_bytes)
{
    struct hca_timing *timing = qp->hca->timing;
    struct timed_direction *out = &timing->out;
    uint64_t now_ps = qp->hca->kernel->now_ps;
    uint64_t start_ps = book_unit(timing, out, qp, packet, now_ps);
    if (!fetched_bytes) {
        uint64_t ready_ps = max_u64(start_ps, out->context_ready_ps);
        return (struct booking){ready_ps, ready_ps - now_ps, WAIT_MESSAGE_RATE};
    }
    uint64_t turn_ps = max_u64(start_ps, out->bus_free_ps);
    uint64_t bus_ps = pcie_duration_ps(&out->bus, fetched_bytes, true);
    uint64_t delay_ps = transfer_ps(timing, out, fetched_bytes, bus_ps);
    out->bus_free_ps = turn_ps + bus_ps;
    uint64_t ready_ps = finish_in_order(out, turn_ps, delay_ps);
    uint64_t queued_ps = ready_ps - now_ps - delay_ps;
    bool is_unit = max_u64(start_ps, out->context_ready_ps) - now_ps > turn_ps - start_ps;
    return (struct booking){ready_ps, queued_ps, is_unit ? WAIT_MESSAGE_RATE : WAIT_PCIE};
}

uint64_t timing_book_placement(struct hca *hca, const struct dma_job *job, bool is_relaxed)
{
    struct hca_timing *timing = hca->timing;
    struct timed_direction *in = &timing->in;
    uint64_t turn_ps = max_u64(hca->kernel->now_ps, in->bus_free_ps);
    uint64_t bus_ps = pcie_duration_ps(&in->bus, job->bytes, is_relaxed);
    in->bus_free_ps = turn_ps + bus_ps;
    if (job->kind == DMA_PLACE)
        return finish_in_order(in, turn_ps, transfer_ps(timing, in, job->bytes, bus_ps));
    /* An atomic has to read before it can write. */
    uint64_t read_ps = max_u64(timing->out.latency_ps, in->latency_ps);
    return finish_in_order(in, turn_ps, timing->atomic_ps + read_ps);
}

static uint64_t book_atomic(struct hca_timing *timing, uint64_t address, uint64_t start_ps)
{
    uint64_t *lock_free_ps = &timing->locks_free_ps[address / CACHE_LINE_BYTES % ATOMIC_LOCKS];
    start_ps = max_u64(start_ps, max_u64(timing->atomic_free_ps, *lock_free_ps));
    timing->atomic_free_ps = start_ps + timing->atomic_ps;
    *lock_free_ps = start_ps + timing->atomic_address_ps;
    timing->atomics++;
    return start_ps;
}

/* Payload is taken off the port only as the bus can take it, so a slow bus holds back credits. */
static uint64_t admit(void *adapter, struct packet *packet)
{
    struct hca *hca = adapter;
    struct hca_timing *timing = hca->timing;
    uint64_t now_ps = hca->kernel->now_ps;
    uint64_t start_ps =
        book_unit(timing, &timing->in, hca_find_qp(hca, packet->wire.dest_qp), packet, now_ps);
    if (wire_traits(packet->wire.opcode) & WIRE_HAS_ATOMIC_ETH)
        start_ps = book_atomic(timing, packet->wire.virtual_address, start_ps);
    uint64_t taken_ps =
        packet->wire.payload_bytes ? max_u64(start_ps, timing->in.bus_free_ps) : start_ps;
    timing->unit_held_ps += start_ps - now_ps;
    timing->bus_held_ps += taken_ps - start_ps;
    return taken_ps;
}

uint64_t hca_receive_held_ps(const struct hca *hca, enum wait_reason reason)
{
    if (!hca->timing)
        return 0;
    return reason == WAIT_PCIE ? hca->timing->bus_held_ps : hca->timing->unit_held_ps;
}

static uint64_t stage_ps(const struct hca *hca, uint32_t length_bytes, uint32_t payload_bytes,
                         uint64_t unit_ps)
{
    uint64_t bus_ps = pcie_duration_ps(&hca->timing->out.bus, payload_bytes, true);
    return max_u64(pace_duration_ps(hca->port->pace, length_bytes), max_u64(bus_ps, unit_ps));
}

uint64_t timing_stage_ps(const struct hca *hca, const struct packet *packet)
{
    const struct hca_timing *timing = hca->timing;
    return stage_ps(hca, packet->length_bytes, packet->wire.payload_bytes,
                    message_ps(timing, packet));
}

/* The packet at the head is as good as gone, so it must not count towards hiding the delay. */
uint64_t timing_lookahead_ps(const struct hca *hca)
{
    const struct hca_timing *timing = hca->timing;
    uint32_t bytes = WIRE_MAX_MTU_BYTES;
    uint64_t bus_ps = pcie_duration_ps(&timing->out.bus, bytes, true);
    return transfer_ps(timing, &timing->out, bytes, bus_ps) +
           stage_ps(hca, wire_link_bytes(hca->port->is_ethernet, WIRE_RDMA_WRITE_FIRST, bytes),
                    bytes, timing->message_ps);
}

static bool takes_time(const struct hca_profile *profile)
{
    return profile->doorbell_latency_ps || profile->receive_latency_ps ||
           profile->dma_read_latency_ps || profile->dma_write_latency_ps ||
           profile->copy_bits_per_s || profile->pcie_generation || profile->ordered_write_time_ps ||
           profile->numa == NUMA_REMOTE || profile->message_rate || profile->atomic_rate ||
           profile->atomic_address_rate || profile->qp_cache;
}

bool timing_init(struct hca *hca)
{
    const struct hca_profile *profile = hca->profile;
    if (!takes_time(profile))
        return true;
    hca->timing = arena_alloc(&hca->kernel->arena, 1, sizeof *hca->timing);
    if (!hca->timing)
        return false;
    *hca->timing = (struct hca_timing){
        .out = {.latency_ps = profile->dma_read_latency_ps + numa_penalty_ps(profile),
                .bus = pcie_path_of(profile, false)},
        .in = {.latency_ps = profile->dma_write_latency_ps + numa_penalty_ps(profile),
               .bus = pcie_path_of(profile, true)},
        .message_ps = interval_ps(profile->message_rate),
        .miss_ps = profile->qp_miss_time_ps,
        .atomic_ps = interval_ps(profile->atomic_rate),
        .atomic_address_ps = interval_ps(profile->atomic_address_rate),
        .cache.capacity = profile->qp_cache,
    };
    if (profile->copy_bits_per_s)
        hca->timing->copy_pace = pace_from_gbps((double)profile->copy_bits_per_s / 1e9);
    hca->port->admit = admit;
    hca->port->delay_arrivals(hca->port, profile->receive_latency_ps);
    return true;
}
