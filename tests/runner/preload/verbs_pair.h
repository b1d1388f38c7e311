/* Two connected QPs of this process, with a buffer for each, and ways to use them. */
#ifndef IBTWIN_TESTS_RUNNER_PRELOAD_VERBS_PAIR_H
#define IBTWIN_TESTS_RUNNER_PRELOAD_VERBS_PAIR_H

#include <infiniband/verbs.h>
#include <sys/mman.h>

#include "tests/runner/preload/cases.h"

enum {
    PAGE = 4096,
    BYTES = 64 * PAGE,
    DEPTH = 256,
    QKEY = 0x1234,
    GRH_BYTES = 40,
    REMOTE = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC,
    ALL = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND | REMOTE,
};

static struct ibv_context *context;
static struct ibv_pd *pd;
static struct ibv_comp_channel *channel;
static struct ibv_cq *cq, *peer_cq;
static struct ibv_qp *qp, *peer;
static uint16_t peer_lid;              /* 0 while the peer is on this host */
static uint8_t static_rate, path_bits; /* for own_address() */
static uint8_t *near, *far;
static struct ibv_mr *near_mr, *far_mr;

static inline uint64_t now_ns(void)
{
    return (uint64_t)clock_ns(CLOCK_MONOTONIC);
}

static inline uint8_t *map_pages(int protection)
{
    void *pages = mmap(NULL, BYTES, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MUST(pages != MAP_FAILED);
    return pages;
}

static inline struct ibv_ah_attr own_address(void)
{
    struct ibv_port_attr port = {0};
    MUST(ibv_query_port(context, 1, &port) == 0);
    struct ibv_ah_attr address = {.dlid = port.lid, .is_global = 1, .port_num = 1};
    address.grh.hop_limit = 1;
    address.static_rate = static_rate;
    address.src_path_bits = path_bits;
    MUST(ibv_query_gid(context, 1, 0, &address.grh.dgid) == 0);
    return peer_lid ? (struct ibv_ah_attr){.dlid = peer_lid, .port_num = 1} : address;
}

static inline void bring_up(struct ibv_qp *one, const struct ibv_qp *other)
{
    bool is_ud = one->qp_type == IBV_QPT_UD;
    struct ibv_qp_attr attr = {.qp_state = IBV_QPS_INIT,
                               .port_num = 1,
                               .qkey = QKEY,
                               .qp_access_flags = REMOTE,
                               .path_mtu = IBV_MTU_1024,
                               .dest_qp_num = other->qp_num,
                               .ah_attr = own_address(),
                               .max_rd_atomic = 4,
                               .max_dest_rd_atomic = 4,
                               .timeout = 14,
                               .retry_cnt = 7,
                               .rnr_retry = 7,
                               .min_rnr_timer = 1};
    MUST(!ibv_modify_qp(one, &attr,
                        IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
                            (is_ud ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS)));
    attr.qp_state = IBV_QPS_RTR;
    int path = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
               IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
    MUST(!ibv_modify_qp(one, &attr, IBV_QP_STATE | (is_ud ? 0 : path)));
    attr.qp_state = IBV_QPS_RTS;
    int retries = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
    MUST(!ibv_modify_qp(one, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN | (is_ud ? 0 : retries)));
}

static inline struct ibv_qp *make_qp(enum ibv_qp_type type, struct ibv_cq *its_cq,
                                     struct ibv_srq *srq)
{
    struct ibv_qp *made = ibv_create_qp_ex(
        context, &(struct ibv_qp_init_attr_ex){.send_cq = its_cq,
                                               .recv_cq = its_cq,
                                               .srq = srq,
                                               .cap = {DEPTH, DEPTH, 2, 2, 64},
                                               .qp_type = type,
                                               .sq_sig_all = 1,
                                               .pd = pd,
                                               .comp_mask = IBV_QP_INIT_ATTR_PD |
                                                            IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
                                               .send_ops_flags = IBV_QP_EX_WITH_SEND});
    MUST(made);
    return made;
}

static inline void connect_pair(enum ibv_qp_type type, struct ibv_srq *srq)
{
    qp = make_qp(type, cq, NULL);
    peer = make_qp(type, peer_cq, srq);
    bring_up(qp, peer);
    bring_up(peer, qp);
}

static inline void set_up(void)
{
    struct ibv_device **devices = ibv_get_device_list(NULL);
    MUST(devices && devices[0] && !devices[1]);
    MUST((context = ibv_open_device(devices[0])));
    ibv_free_device_list(devices);
    MUST((pd = ibv_alloc_pd(context)) && (channel = ibv_create_comp_channel(context)));
    MUST((cq = ibv_create_cq(context, 2 * DEPTH, &cq, channel, 0)));
    MUST((peer_cq = ibv_create_cq(context, 2 * DEPTH, NULL, NULL, 0)));
    near = map_pages(PROT_READ | PROT_WRITE);
    far = map_pages(PROT_READ | PROT_WRITE);
    for (uint32_t i = 0; i < BYTES; i++)
        near[i] = (uint8_t)(i % 251 + 1);
    MUST((near_mr = ibv_reg_mr(pd, near, BYTES, ALL)) &&
         (far_mr = ibv_reg_mr(pd, far, BYTES, ALL)));
    connect_pair(IBV_QPT_RC, NULL);
}

static inline struct ibv_wc await(struct ibv_cq *on)
{
    struct ibv_wc wc;
    int count;
    while (!(count = ibv_poll_cq(on, 1, &wc)))
        continue;
    MUST(count == 1);
    return wc;
}

static inline void post(struct ibv_qp *on, struct ibv_send_wr wr, uint32_t bytes)
{
    struct ibv_sge sge = {(uintptr_t)near, bytes, near_mr->lkey};
    struct ibv_send_wr *bad;
    wr.sg_list = &sge;
    wr.num_sge = 1;
    MUST(ibv_post_send(on, &wr, &bad) == 0);
}

static inline void post_rdma(enum ibv_wr_opcode opcode, uint64_t address, uint32_t rkey,
                             uint32_t bytes)
{
    post(qp, (struct ibv_send_wr){.opcode = opcode, .wr.rdma = {address, rkey}}, bytes);
}

static inline enum ibv_wc_status write_to(uint64_t address, uint32_t rkey, uint32_t bytes)
{
    post_rdma(IBV_WR_RDMA_WRITE, address, rkey, bytes);
    return await(cq).status;
}

#endif
