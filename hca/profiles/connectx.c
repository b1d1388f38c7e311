/*
 * Mellanox's and NVIDIA's adapters, each with the hosts on which it was measured. The sites are
 * those of results/validation.md, and docs/calibration.md says how the fitted figures were found.
 */
#include "hca/profiles/profile.h"
#include "model/time.h"

#define MILLION UINT64_C(1000000)
#define GIGA UINT64_C(1000000000)

#define DEVINFO "published ibv_devinfo output"
#define KALIA_2016 "Kalia et al., ATC 2016"
#define KALIA_2019 "Kalia et al., NSDI 2019"
#define MLX5_DRIVER "what Linux's mlx5 driver programs"
#define RATING "the card's usual rating; the host's slot may be slower"
#define SITE(name) "perftest at site " name
#define SUM_AT(name) SITE(name) ", which fixes only a sum of delays"
#define UNPUBLISHED "no figure is published"
#define VENDOR "the maker's brief"

/* Each row is a member of struct hca_profile, its value, its basis and its source. */
/* clang-format off */
#define EVERY_CONNECTX(FIGURE) \
    FIGURE(ack_every, 256, MEASURED, "what the Linux drivers program") \
    FIGURE(min_timeout, 16, ASSUMED, "commonly reported for ConnectX") \
    FIGURE(timeout_factor, 2, ASSUMED, "commonly reported for ConnectX") \
    FIGURE(refuse_early_sends, false, ASSUMED, "as Google's rdma-unit-test expects") \
    FIGURE(advertise_credits_every, 0, ASSUMED, UNPUBLISHED) \
    FIGURE(buffer_bytes, 128 << 10, ASSUMED, UNPUBLISHED) \
    FIGURE(doorbell_cost_ps, 160 * PS_PER_NS, FITTED, "with post_cost, the median of six sites") \
    FIGURE(post_cost_ps, 30 * PS_PER_NS, ASSUMED, "a few cache misses") \
    FIGURE(poll_cost_ps, 30 * PS_PER_NS, ASSUMED, "a few cache misses") \
    FIGURE(event_cost_ps, 2 * PS_PER_US, ASSUMED, "an interrupt and a wake-up in Linux") \
    FIGURE(event_latency_ps, 3 * PS_PER_US, ASSUMED, "an interrupt and a wake-up in Linux") \
    FIGURE(register_cost_ps, 30 * PS_PER_US, ASSUMED, "a system call and a firmware command") \
    FIGURE(register_page_cost_ps, 200 * PS_PER_NS, ASSUMED, "pinning and mapping a page") \
    FIGURE(create_qp_cost_ps, 400 * PS_PER_US, ASSUMED, "a system call and firmware commands") \
    FIGURE(kernel_packet_cost_ps, PS_PER_US, ASSUMED, "TCP, IP and the driver, without offloads") \
    FIGURE(kernel_copy_bits_per_s, 40 * GIGA, ASSUMED, "one core that copies and checksums") \
    FIGURE(numa, NUMA_LOCAL, ASSUMED, "a well-placed process") \
    FIGURE(numa_latency_ps, 100 * PS_PER_NS, ASSUMED, "one hop between sockets")

#define CONNECTX_3(FIGURE) \
    EVERY_CONNECTX(FIGURE) \
    FIGURE(depth_zero, DEPTH_ZERO_AS_ONE, ASSUMED, "as the mlx5 adapters") \
    FIGURE(round_depths, true, ASSUMED, "as the mlx5 adapters") \
    FIGURE(max_qp_rd_atom, 16, MEASURED, DEVINFO) \
    FIGURE(max_qp_init_rd_atom, 128, MEASURED, DEVINFO) \
    FIGURE(max_qp, 131072, ASSUMED, "as ConnectX-6") \
    FIGURE(max_qp_wr, 16351, MEASURED, DEVINFO) \
    FIGURE(max_sge, 32, MEASURED, DEVINFO) \
    FIGURE(max_cqe, 4194303, MEASURED, DEVINFO) \
    FIGURE(inline_cost_ps, 82 * PS_PER_NS, FITTED, SITE("qdr")) \
    FIGURE(doorbell_latency_ps, 280 * PS_PER_NS, FITTED, SUM_AT("qdr")) \
    FIGURE(receive_latency_ps, 145 * PS_PER_NS, FITTED, SITE("qdr")) \
    FIGURE(dma_read_latency_ps, 657 * PS_PER_NS, FITTED, SITE("qdr")) \
    FIGURE(dma_write_latency_ps, 224 * PS_PER_NS, FITTED, SUM_AT("qdr")) \
    FIGURE(completion_latency_ps, 34 * PS_PER_NS, FITTED, SUM_AT("qdr")) \
    FIGURE(copy_bits_per_s, 80 * GIGA, FITTED, SITE("qdr")) \
    FIGURE(pcie_generation, 3, ASSUMED, RATING) \
    FIGURE(pcie_width, 8, ASSUMED, RATING) \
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
    FIGURE(depth_zero, DEPTH_ZERO_AS_ONE, MEASURED, MLX5_DRIVER) \
    FIGURE(round_depths, true, MEASURED, MLX5_DRIVER) \
    FIGURE(max_qp_rd_atom, 16, ASSUMED, "as ConnectX-6") \
    FIGURE(max_qp_init_rd_atom, 16, ASSUMED, "as ConnectX-6") \
    FIGURE(max_qp, 131072, ASSUMED, "as ConnectX-6") \
    FIGURE(max_qp_wr, 32768, ASSUMED, "as ConnectX-6") \
    FIGURE(max_sge, 30, ASSUMED, "as ConnectX-6") \
    FIGURE(max_cqe, 4194303, ASSUMED, "as ConnectX-3") \
    FIGURE(inline_cost_ps, 35 * PS_PER_NS, ASSUMED, "as ConnectX-6") \
    FIGURE(doorbell_latency_ps, 558 * PS_PER_NS, FITTED, SUM_AT("edr")) \
    FIGURE(receive_latency_ps, 312 * PS_PER_NS, FITTED, SUM_AT("edr")) \
    FIGURE(dma_read_latency_ps, 807 * PS_PER_NS, FITTED, SUM_AT("edr")) \
    FIGURE(dma_write_latency_ps, 447 * PS_PER_NS, FITTED, SUM_AT("edr")) \
    FIGURE(completion_latency_ps, 63 * PS_PER_NS, FITTED, SUM_AT("edr")) \
    FIGURE(copy_bits_per_s, 87 * GIGA, FITTED, SITE("edr")) \
    FIGURE(pcie_generation, 3, ASSUMED, RATING) \
    FIGURE(pcie_width, 16, ASSUMED, RATING) \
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
    FIGURE(depth_zero, DEPTH_ZERO_AS_ONE, MEASURED, MLX5_DRIVER) \
    FIGURE(round_depths, true, MEASURED, MLX5_DRIVER) \
    FIGURE(max_qp_rd_atom, 16, MEASURED, DEVINFO) \
    FIGURE(max_qp_init_rd_atom, 16, MEASURED, DEVINFO) \
    FIGURE(max_qp, 131072, MEASURED, DEVINFO) \
    FIGURE(max_qp_wr, 32768, MEASURED, DEVINFO) \
    FIGURE(max_sge, 30, MEASURED, DEVINFO) \
    FIGURE(max_cqe, 4194303, ASSUMED, "as ConnectX-3") \
    FIGURE(inline_cost_ps, 35 * PS_PER_NS, FITTED, SITE("hdr-1")) \
    FIGURE(doorbell_latency_ps, 682 * PS_PER_NS, FITTED, SUM_AT("hdr-1")) \
    FIGURE(receive_latency_ps, 320 * PS_PER_NS, FITTED, SUM_AT("hdr-1")) \
    FIGURE(dma_read_latency_ps, 918 * PS_PER_NS, FITTED, SITE("hdr-1")) \
    FIGURE(dma_write_latency_ps, 546 * PS_PER_NS, FITTED, SUM_AT("hdr-1")) \
    FIGURE(completion_latency_ps, 76 * PS_PER_NS, ASSUMED, "in proportion to ConnectX-3's") \
    FIGURE(copy_bits_per_s, 86 * GIGA, FITTED, SITE("hdr-1")) \
    FIGURE(pcie_generation, 4, ASSUMED, RATING) \
    FIGURE(pcie_width, 16, ASSUMED, RATING) \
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
    FIGURE(depth_zero, DEPTH_ZERO_AS_ONE, MEASURED, MLX5_DRIVER) \
    FIGURE(round_depths, true, MEASURED, MLX5_DRIVER) \
    FIGURE(max_qp_rd_atom, 16, ASSUMED, "as ConnectX-6") \
    FIGURE(max_qp_init_rd_atom, 16, ASSUMED, "as ConnectX-6") \
    FIGURE(max_qp, 131072, ASSUMED, "as ConnectX-6") \
    FIGURE(max_qp_wr, 32768, ASSUMED, "as ConnectX-6") \
    FIGURE(max_sge, 30, ASSUMED, "as ConnectX-6") \
    FIGURE(max_cqe, 4194303, ASSUMED, "as ConnectX-3") \
    FIGURE(inline_cost_ps, 35 * PS_PER_NS, ASSUMED, "as ConnectX-6") \
    FIGURE(doorbell_latency_ps, 420 * PS_PER_NS, FITTED, SUM_AT("ndr")) \
    FIGURE(receive_latency_ps, 203 * PS_PER_NS, FITTED, SUM_AT("ndr")) \
    FIGURE(dma_read_latency_ps, 584 * PS_PER_NS, ASSUMED, "in proportion to ConnectX-6's") \
    FIGURE(dma_write_latency_ps, 336 * PS_PER_NS, FITTED, SUM_AT("ndr")) \
    FIGURE(completion_latency_ps, 48 * PS_PER_NS, FITTED, SUM_AT("ndr")) \
    FIGURE(copy_bits_per_s, 86 * GIGA, ASSUMED, "as ConnectX-6") \
    FIGURE(pcie_generation, 5, MEASURED, "the card's rating, as site ndr states it") \
    FIGURE(pcie_width, 16, MEASURED, "the card's rating, as site ndr states it") \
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
