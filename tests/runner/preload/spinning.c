/* The ways in which people wait for an RDMA write. A test builds it with several compilers. */
#include <immintrin.h>
#include <infiniband/verbs.h>
#include <sched.h>
#include <stdatomic.h>

#include "tests/runner/preload/cases.h"

static inline void reread(void)
{
    __asm__ volatile("" ::: "memory");
}

static struct box {
    volatile uint8_t flag;
    _Atomic uint32_t word;
    char text[200];
    volatile uint64_t far;
} box, letter = {1, 1, "ready", 1};

static struct ibv_qp *connect_to_self(struct ibv_pd *pd)
{
    struct ibv_cq *cq = ibv_create_cq(pd->context, 4, NULL, NULL, 0);
    struct ibv_qp *qp = ibv_create_qp(
        pd, &(struct ibv_qp_init_attr){NULL, cq, cq, NULL, {2, 1, 1, 1, 0}, IBV_QPT_RC, 0});
    struct ibv_port_attr port;
    MUST(qp && ibv_query_port(pd->context, 1, &port) == 0);
    struct ibv_qp_attr wanted = {.path_mtu = IBV_MTU_1024,
                                 .dest_qp_num = qp->qp_num,
                                 .qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
                                 .ah_attr = {.dlid = port.lid, .port_num = 1},
                                 .port_num = 1};
    static const int masks[] = {
        [IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
        [IBV_QPS_RTR] = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                        IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
        [IBV_QPS_RTS] = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
                        IBV_QP_MAX_QP_RD_ATOMIC};
    for (wanted.qp_state = IBV_QPS_INIT; wanted.qp_state <= IBV_QPS_RTS; wanted.qp_state++)
        MUST(ibv_modify_qp(qp, &wanted, IBV_QP_STATE | masks[wanted.qp_state]) == 0);
    return qp;
}

/* Writes the first word at 10 ms, and the rest at 20 ms. */
static void *write_late(void *unused)
{
    struct ibv_pd *pd = ibv_alloc_pd(ibv_open_device(*ibv_get_device_list(NULL)));
    struct ibv_mr *from = ibv_reg_mr(pd, &letter, sizeof letter, 0);
    struct ibv_mr *into =
        ibv_reg_mr(pd, &box, sizeof box, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
    struct ibv_qp *qp = connect_to_self(pd);
    for (long due_ms = 10; due_ms <= 20; due_ms += 10) {
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &(struct timespec){0, due_ms * 1000000},
                        NULL);
        struct ibv_sge piece = {(uintptr_t)&letter, due_ms == 10 ? 8 : sizeof letter, from->lkey};
        struct ibv_send_wr *bad, request = {.sg_list = &piece,
                                            .num_sge = 1,
                                            .opcode = IBV_WR_RDMA_WRITE,
                                            .wr.rdma = {(uintptr_t)&box, into->rkey}};
        MUST(ibv_post_send(qp, &request, &bad) == 0);
    }
    return unused;
}

#define SPIN(name, end_ms, condition, body)                                                        \
    static void name(void)                                                                         \
    {                                                                                              \
        start(write_late, NULL);                                                                   \
        while (condition)                                                                          \
            (body);                                                                                \
        MUST(now_ms() == (end_ms));                                                                \
    }

__attribute__((noinline)) static bool is_ready(const struct box *given)
{
    return given->flag;
}

/* The bit's number may lead far beyond the operand. */
static bool has_bit(const void *bits, int64_t number)
{
    bool is_set;
    __asm__ volatile("btq %2, (%1)" : "=@ccc"(is_set) : "r"(bits), "r"(number) : "memory");
    return is_set;
}

static volatile size_t text_bytes = sizeof box.text;
static volatile uint64_t laps;

SPIN(on_byte, 10, !box.flag, (void)0)
SPIN(on_atomic, 10, !atomic_load_explicit(&box.word, memory_order_acquire), (void)0)
SPIN(exchanges, 10, !atomic_compare_exchange_weak(&box.word, &(uint32_t){1}, 2), (void)0)
SPIN(pauses, 10, !box.flag, _mm_pause())
SPIN(fences, 10, !box.flag, atomic_thread_fence(memory_order_seq_cst))
SPIN(calls, 10, !is_ready(&box), (void)0)
SPIN(on_both, 20, !box.flag || !box.far, (void)0)
SPIN(on_memcmp, 20, memcmp(box.text, letter.text, text_bytes) != 0, reread())
SPIN(on_strcmp, 20, strcmp(box.text, "ready") != 0, reread())
SPIN(on_strlen, 20, strlen(box.text) < 5, reread())
SPIN(on_bit, 20, !has_bit(&box, 8 * offsetof(struct box, far)), (void)0)
SPIN(naps, 10, !box.flag, usleep(500))
SPIN(yields, 10, !box.flag, sched_yield())
SPIN(has_timeout, 10, !box.flag && now_ms() < 50, (void)0)
SPIN(counts, 10, !box.flag, laps++)

/* It gets on in the upper half of a register alone, so it must not be parked. */
static void computes_in_vectors(void)
{
    static const uint64_t first[4] = {0, 0, 0, 100000000}, step[4] = {0, 0, 0, 1};
    if (__builtin_cpu_supports("avx2"))
        __asm__ volatile("vmovdqu %0, %%ymm0; vmovdqu %1, %%ymm1\n"
                         "1: vpsubq %%ymm1, %%ymm0, %%ymm0; vptest %%ymm0, %%ymm0; jnz 1b"
                         :
                         : "m"(first), "m"(step)
                         : "xmm0", "xmm1", "cc");
}

MAIN_OF_CASES(CASE(on_byte), CASE(on_atomic), CASE(exchanges), CASE(pauses), CASE(fences),
              CASE(calls), CASE(on_both), CASE(on_memcmp), CASE(on_strcmp), CASE(on_strlen),
              CASE(on_bit), CASE(naps), CASE(yields), CASE(has_timeout), CASE(counts),
              CASE(computes_in_vectors))
