/* Mellanox's and NVIDIA's adapters, each in a host of its time. */
#include "hca/profiles/profile.h"
#include "model/time.h"

#define MILLION UINT64_C(1000000)
#define GIGA UINT64_C(1000000000)

#define DEVINFO "published ibv_devinfo output"
#define KALIA_2016 "Kalia et al., ATC 2016"
#define KALIA_2019 "Kalia et al., NSDI 2019"
#define PERFTEST "published perftest runs"
#define UNPUBLISHED "no figure is published"
#define VENDOR "the maker's brief"

/* Each row is a member of struct hca_profile, its value, its basis and its source. */
/* clang-format off */
#define EVERY_CONNECTX(FIGURE) \
    FIGURE(ack_every, 256, MEASURED, "what the Linux drivers program") \
    FIGURE(min_timeout, 16, ASSUMED, "commonly reported for ConnectX") \
    FIGURE(timeout_factor, 2, ASSUMED, "commonly reported for ConnectX") \
    FIGURE(depth_zero, DEPTH_ZERO_AS_ONE, MEASURED, "what the Linux drivers program") \
    FIGURE(round_depths, true, MEASURED, "what the Linux drivers program") \
    FIGURE(refuse_early_sends, false, MEASURED, "expected by Google's rdma-unit-test") \
    FIGURE(advertise_credits_every, 0, ASSUMED, UNPUBLISHED) \
    FIGURE(buffer_bytes, 128 << 10, ASSUMED, UNPUBLISHED) \
    FIGURE(event_cost_ps, 2 * PS_PER_US, ASSUMED, "an interrupt and a wake-up in Linux") \
    FIGURE(event_latency_ps, 3 * PS_PER_US, ASSUMED, "an interrupt and a wake-up in Linux") \
    FIGURE(register_cost_ps, 30 * PS_PER_US, ASSUMED, "a system call and a firmware command") \
    FIGURE(register_page_cost_ps, 200 * PS_PER_NS, ASSUMED, "pinning and mapping a page") \
    FIGURE(create_qp_cost_ps, 400 * PS_PER_US, ASSUMED, "a system call and firmware commands") \
    FIGURE(numa, NUMA_LOCAL, ASSUMED, "a well-placed process") \
    FIGURE(numa_latency_ps, 100 * PS_PER_NS, ASSUMED, "one hop between sockets")

#define CONNECTX_3(FIGURE) \
    EVERY_CONNECTX(FIGURE) \
    FIGURE(max_qp_rd_atom, 16, MEASURED, DEVINFO) \
    FIGURE(max_qp_init_rd_atom, 128, MEASURED, DEVINFO) \
    FIGURE(max_qp, 131072, ASSUMED, "as ConnectX-6") \
    FIGURE(max_qp_wr, 16351, MEASURED, DEVINFO) \
    FIGURE(max_sge, 32, MEASURED, DEVINFO) \
    FIGURE(max_cqe, 4194303, MEASURED, DEVINFO) \
    FIGURE(doorbell_cost_ps, 150 * PS_PER_NS, FITTED, PERFTEST) \
    FIGURE(post_cost_ps, 30 * PS_PER_NS, ASSUMED, "a few cache misses") \
    FIGURE(inline_cost_ps, 100 * PS_PER_NS, FITTED, PERFTEST) \
    FIGURE(poll_cost_ps, 30 * PS_PER_NS, ASSUMED, "a few cache misses") \
    FIGURE(doorbell_latency_ps, 250 * PS_PER_NS, FITTED, PERFTEST) \
    FIGURE(receive_latency_ps, 180 * PS_PER_NS, FITTED, PERFTEST) \
    FIGURE(dma_read_latency_ps, 670 * PS_PER_NS, FITTED, PERFTEST) \
    FIGURE(dma_write_latency_ps, 200 * PS_PER_NS, FITTED, PERFTEST) \
    FIGURE(completion_latency_ps, 60 * PS_PER_NS, FITTED, PERFTEST) \
    FIGURE(copy_bits_per_s, 94 * GIGA, FITTED, PERFTEST) \
    FIGURE(pcie_generation, 3, MEASURED, VENDOR) \
    FIGURE(pcie_width, 8, MEASURED, VENDOR) \
    FIGURE(pcie_payload_bytes, 256, ASSUMED, "usual in servers") \
    FIGURE(ordered_write_time_ps, 12 * PS_PER_NS, ASSUMED, "it depends on the processor") \
    FIGURE(numa_bits_per_s, 80 * GIGA, ASSUMED, "a link between sockets of its time") \
    FIGURE(message_rate, 27 * MILLION, ASSUMED, UNPUBLISHED) \
    FIGURE(atomic_rate, 2700000, MEASURED, KALIA_2016) \
    FIGURE(atomic_address_rate, 2240000, ASSUMED, "as Connect-IB, in " KALIA_2016) \
    FIGURE(qp_cache, 512, ASSUMED, UNPUBLISHED) \
    FIGURE(qp_miss_time_ps, 100 * PS_PER_NS, ASSUMED, UNPUBLISHED)

#define CONNECTX_5(FIGURE) \
    EVERY_CONNECTX(FIGURE) \
    FIGURE(max_qp_rd_atom, 16, ASSUMED, "as ConnectX-6") \
    FIGURE(max_qp_init_rd_atom, 16, ASSUMED, "as ConnectX-6") \
    FIGURE(max_qp, 131072, ASSUMED, "as ConnectX-6") \
    FIGURE(max_qp_wr, 32768, ASSUMED, "as ConnectX-6") \
    FIGURE(max_sge, 30, ASSUMED, "as ConnectX-6") \
    FIGURE(max_cqe, 4194303, ASSUMED, "as ConnectX-6") \
    FIGURE(doorbell_cost_ps, 160 * PS_PER_NS, FITTED, PERFTEST) \
    FIGURE(post_cost_ps, 30 * PS_PER_NS, ASSUMED, "a few cache misses") \
    FIGURE(inline_cost_ps, 30 * PS_PER_NS, FITTED, PERFTEST) \
    FIGURE(poll_cost_ps, 30 * PS_PER_NS, ASSUMED, "a few cache misses") \
    FIGURE(doorbell_latency_ps, 400 * PS_PER_NS, FITTED, PERFTEST) \
    FIGURE(receive_latency_ps, 300 * PS_PER_NS, FITTED, PERFTEST) \
    FIGURE(dma_read_latency_ps, 900 * PS_PER_NS, FITTED, PERFTEST) \
    FIGURE(dma_write_latency_ps, 300 * PS_PER_NS, FITTED, PERFTEST) \
    FIGURE(completion_latency_ps, 60 * PS_PER_NS, FITTED, PERFTEST) \
    FIGURE(copy_bits_per_s, 300 * GIGA, FITTED, PERFTEST) \
    FIGURE(pcie_generation, 3, MEASURED, VENDOR) \
    FIGURE(pcie_width, 16, MEASURED, VENDOR) \
    FIGURE(pcie_payload_bytes, 256, ASSUMED, "usual in servers") \
    FIGURE(ordered_write_time_ps, 12 * PS_PER_NS, ASSUMED, "it depends on the processor") \
    FIGURE(numa_bits_per_s, 120 * GIGA, ASSUMED, "a link between sockets of its time") \
    FIGURE(message_rate, 122 * MILLION, ASSUMED, "as Connect-IB, in " KALIA_2016) \
    FIGURE(atomic_rate, 52 * MILLION, ASSUMED, "as Connect-IB, in " KALIA_2016) \
    FIGURE(atomic_address_rate, 2240000, ASSUMED, "as Connect-IB, in " KALIA_2016) \
    FIGURE(qp_cache, 2048, FITTED, KALIA_2019) \
    FIGURE(qp_miss_time_ps, 12 * PS_PER_NS, FITTED, KALIA_2019)

#define CONNECTX_6(FIGURE) \
    EVERY_CONNECTX(FIGURE) \
    FIGURE(max_qp_rd_atom, 16, MEASURED, DEVINFO) \
    FIGURE(max_qp_init_rd_atom, 16, MEASURED, DEVINFO) \
    FIGURE(max_qp, 131072, MEASURED, DEVINFO) \
    FIGURE(max_qp_wr, 32768, MEASURED, DEVINFO) \
    FIGURE(max_sge, 30, MEASURED, DEVINFO) \
    FIGURE(max_cqe, 4194303, ASSUMED, "as ConnectX-3") \
    FIGURE(doorbell_cost_ps, 200 * PS_PER_NS, FITTED, PERFTEST) \
    FIGURE(post_cost_ps, 30 * PS_PER_NS, ASSUMED, "a few cache misses") \
    FIGURE(inline_cost_ps, 20 * PS_PER_NS, FITTED, PERFTEST) \
    FIGURE(poll_cost_ps, 30 * PS_PER_NS, ASSUMED, "a few cache misses") \
    FIGURE(doorbell_latency_ps, 500 * PS_PER_NS, FITTED, PERFTEST) \
    FIGURE(receive_latency_ps, 400 * PS_PER_NS, FITTED, PERFTEST) \
    FIGURE(dma_read_latency_ps, 900 * PS_PER_NS, FITTED, PERFTEST) \
    FIGURE(dma_write_latency_ps, 400 * PS_PER_NS, FITTED, PERFTEST) \
    FIGURE(completion_latency_ps, 60 * PS_PER_NS, FITTED, PERFTEST) \
    FIGURE(copy_bits_per_s, 400 * GIGA, FITTED, PERFTEST) \
    FIGURE(pcie_generation, 4, MEASURED, VENDOR) \
    FIGURE(pcie_width, 16, MEASURED, VENDOR) \
    FIGURE(pcie_payload_bytes, 256, ASSUMED, "usual in servers") \
    FIGURE(ordered_write_time_ps, 12 * PS_PER_NS, ASSUMED, "it depends on the processor") \
    FIGURE(numa_bits_per_s, 160 * GIGA, ASSUMED, "a link between sockets of its time") \
    FIGURE(message_rate, 215 * MILLION, MEASURED, VENDOR) \
    FIGURE(atomic_rate, 52 * MILLION, ASSUMED, "as Connect-IB, in " KALIA_2016) \
    FIGURE(atomic_address_rate, 2240000, ASSUMED, "as Connect-IB, in " KALIA_2016) \
    FIGURE(qp_cache, 2048, ASSUMED, "as ConnectX-5") \
    FIGURE(qp_miss_time_ps, 12 * PS_PER_NS, ASSUMED, "as ConnectX-5")

#define CONNECTX_7(FIGURE) \
    EVERY_CONNECTX(FIGURE) \
    FIGURE(max_qp_rd_atom, 16, ASSUMED, "as ConnectX-6") \
    FIGURE(max_qp_init_rd_atom, 16, ASSUMED, "as ConnectX-6") \
    FIGURE(max_qp, 131072, ASSUMED, "as ConnectX-6") \
    FIGURE(max_qp_wr, 32768, ASSUMED, "as ConnectX-6") \
    FIGURE(max_sge, 30, ASSUMED, "as ConnectX-6") \
    FIGURE(max_cqe, 4194303, ASSUMED, "as ConnectX-6") \
    FIGURE(doorbell_cost_ps, 160 * PS_PER_NS, FITTED, PERFTEST) \
    FIGURE(post_cost_ps, 30 * PS_PER_NS, ASSUMED, "a few cache misses") \
    FIGURE(inline_cost_ps, 20 * PS_PER_NS, FITTED, PERFTEST) \
    FIGURE(poll_cost_ps, 30 * PS_PER_NS, ASSUMED, "a few cache misses") \
    FIGURE(doorbell_latency_ps, 300 * PS_PER_NS, FITTED, PERFTEST) \
    FIGURE(receive_latency_ps, 220 * PS_PER_NS, FITTED, PERFTEST) \
    FIGURE(dma_read_latency_ps, 700 * PS_PER_NS, FITTED, PERFTEST) \
    FIGURE(dma_write_latency_ps, 250 * PS_PER_NS, FITTED, PERFTEST) \
    FIGURE(completion_latency_ps, 60 * PS_PER_NS, FITTED, PERFTEST) \
    FIGURE(copy_bits_per_s, 800 * GIGA, FITTED, PERFTEST) \
    FIGURE(pcie_generation, 5, MEASURED, VENDOR) \
    FIGURE(pcie_width, 16, MEASURED, VENDOR) \
    FIGURE(pcie_payload_bytes, 512, ASSUMED, "usual in servers") \
    FIGURE(ordered_write_time_ps, 12 * PS_PER_NS, ASSUMED, "it depends on the processor") \
    FIGURE(numa_bits_per_s, 320 * GIGA, ASSUMED, "a link between sockets of its time") \
    FIGURE(message_rate, 215 * MILLION, ASSUMED, "as ConnectX-6") \
    FIGURE(atomic_rate, 52 * MILLION, ASSUMED, "as Connect-IB, in " KALIA_2016) \
    FIGURE(atomic_address_rate, 2240000, ASSUMED, "as Connect-IB, in " KALIA_2016) \
    FIGURE(qp_cache, 2048, ASSUMED, "as ConnectX-5") \
    FIGURE(qp_miss_time_ps, 12 * PS_PER_NS, ASSUMED, "as ConnectX-5")
/* clang-format on */

#define VALUE(member, value, basis, source) .member = (value),
#define NOTE(member, value, basis, source)                                                         \
    {offsetof(struct hca_profile, member), BASIS_##basis, source},
#define DEFINE_PROFILE(symbol, text, FIGURES)                                                      \
    static const struct figure_note symbol##_notes[] = {FIGURES(NOTE)};                            \
    const struct hca_profile symbol = {.name = (text),                                             \
                                       .notes = symbol##_notes,                                    \
                                       .note_count = COUNT_OF(symbol##_notes),                     \
                                       FIGURES(VALUE)}

DEFINE_PROFILE(hca_connectx_3, "connectx-3", CONNECTX_3);
DEFINE_PROFILE(hca_connectx_5, "connectx-5", CONNECTX_5);
DEFINE_PROFILE(hca_connectx_6, "connectx-6", CONNECTX_6);
DEFINE_PROFILE(hca_connectx_7, "connectx-7", CONNECTX_7);
