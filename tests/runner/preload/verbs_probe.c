/*
 * verbs_probe CASE: one use of libibverbs, between two QPs of this process. It exits with 0 if all
 * was as the manual pages say.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHECK(condition) check(condition, #condition, __LINE__)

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

static void check(bool holds, const char *what, int line)
{
    if (holds)
        return;
    fprintf(stderr, "line %d: %s (errno %d)\n", line, what, errno);
    exit(1);
}

static uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static uint8_t *map_pages(int protection)
{
    void *pages = mmap(NULL, BYTES, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED);
    return pages;
}

static struct ibv_ah_attr own_address(void)
{
    struct ibv_port_attr port = {0};
    CHECK(ibv_query_port(context, 1, &port) == 0);
    struct ibv_ah_attr address = {.dlid = port.lid, .is_global = 1, .port_num = 1};
    address.grh.hop_limit = 1;
    address.static_rate = static_rate;
    address.src_path_bits = path_bits;
    CHECK(ibv_query_gid(context, 1, 0, &address.grh.dgid) == 0);
    return peer_lid ? (struct ibv_ah_attr){.dlid = peer_lid, .port_num = 1} : address;
}

static void bring_up(struct ibv_qp *one, const struct ibv_qp *other)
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
    CHECK(!ibv_modify_qp(one, &attr,
                         IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
                             (is_ud ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS)));
    attr.qp_state = IBV_QPS_RTR;
    int path = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
               IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
    CHECK(!ibv_modify_qp(one, &attr, IBV_QP_STATE | (is_ud ? 0 : path)));
    attr.qp_state = IBV_QPS_RTS;
    int retries = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
    CHECK(!ibv_modify_qp(one, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN | (is_ud ? 0 : retries)));
}

static struct ibv_qp *make_qp(enum ibv_qp_type type, struct ibv_cq *its_cq, struct ibv_srq *srq)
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
    CHECK(made);
    return made;
}

static void connect_pair(enum ibv_qp_type type, struct ibv_srq *srq)
{
    qp = make_qp(type, cq, NULL);
    peer = make_qp(type, peer_cq, srq);
    bring_up(qp, peer);
    bring_up(peer, qp);
}

static void set_up(void)
{
    struct ibv_device **devices = ibv_get_device_list(NULL);
    CHECK(devices && devices[0] && !devices[1]);
    CHECK((context = ibv_open_device(devices[0])));
    ibv_free_device_list(devices);
    CHECK((pd = ibv_alloc_pd(context)) && (channel = ibv_create_comp_channel(context)));
    CHECK((cq = ibv_create_cq(context, 2 * DEPTH, &cq, channel, 0)));
    CHECK((peer_cq = ibv_create_cq(context, 2 * DEPTH, NULL, NULL, 0)));
    near = map_pages(PROT_READ | PROT_WRITE);
    far = map_pages(PROT_READ | PROT_WRITE);
    for (uint32_t i = 0; i < BYTES; i++)
        near[i] = (uint8_t)(i % 251 + 1);
    CHECK((near_mr = ibv_reg_mr(pd, near, BYTES, ALL)) &&
          (far_mr = ibv_reg_mr(pd, far, BYTES, ALL)));
    connect_pair(IBV_QPT_RC, NULL);
}

static struct ibv_wc await(struct ibv_cq *on)
{
    struct ibv_wc wc;
    int count;
    while (!(count = ibv_poll_cq(on, 1, &wc)))
        continue;
    CHECK(count == 1);
    return wc;
}

static void post(struct ibv_qp *on, struct ibv_send_wr wr, uint32_t bytes)
{
    struct ibv_sge sge = {(uintptr_t)near, bytes, near_mr->lkey};
    struct ibv_send_wr *bad;
    wr.sg_list = &sge;
    wr.num_sge = 1;
    CHECK(ibv_post_send(on, &wr, &bad) == 0);
}

static void post_rdma(enum ibv_wr_opcode opcode, uint64_t address, uint32_t rkey, uint32_t bytes)
{
    post(qp, (struct ibv_send_wr){.opcode = opcode, .wr.rdma = {address, rkey}}, bytes);
}

static enum ibv_wc_status write_to(uint64_t address, uint32_t rkey, uint32_t bytes)
{
    post_rdma(IBV_WR_RDMA_WRITE, address, rkey, bytes);
    return await(cq).status;
}

static void post_receive(struct ibv_qp *on)
{
    struct ibv_sge sge = {(uintptr_t)far, PAGE, far_mr->lkey};
    struct ibv_recv_wr wr = {.wr_id = 7, .sg_list = &sge, .num_sge = 1};
    struct ibv_recv_wr *bad;
    CHECK((on->srq ? ibv_post_srq_recv(on->srq, &wr, &bad) : ibv_post_recv(on, &wr, &bad)) == 0);
}

static bool is_readable(int fd, int timeout_ms)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, timeout_ms) == 1;
}

static void operations(void)
{
    CHECK(write_to((uintptr_t)far, far_mr->rkey, BYTES) == IBV_WC_SUCCESS);
    post_receive(peer);
    post(qp, (struct ibv_send_wr){.opcode = IBV_WR_SEND_WITH_IMM, .imm_data = htonl(0x01020304)},
         9);
    struct ibv_wc wc = await(peer_cq);
    CHECK(wc.wr_id == 7 && wc.opcode == IBV_WC_RECV && wc.byte_len == 9);
    CHECK(wc.wc_flags == IBV_WC_WITH_IMM && ntohl(wc.imm_data) == 0x01020304);
    CHECK(await(cq).opcode == IBV_WC_SEND && memcmp(near, far, BYTES) == 0);
    memset(near, 0, BYTES);
    post_rdma(IBV_WR_RDMA_READ, (uintptr_t)far, far_mr->rkey, BYTES);
    CHECK(await(cq).byte_len == BYTES && memcmp(near, far, BYTES) == 0 && near[0]);
    uint64_t value = 40;
    memcpy(far, &value, sizeof value);
    post(qp,
         (struct ibv_send_wr){.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD,
                              .wr.atomic = {(uintptr_t)far, 2, 0, far_mr->rkey}},
         sizeof value);
    CHECK(await(cq).opcode == IBV_WC_FETCH_ADD && near[0] == 40 && far[0] == 42);
}

/* Longer than one message to the simulator holds, and one more than the queue. */
static void chain(void)
{
    static struct ibv_send_wr requests[DEPTH + 1];
    for (uint32_t i = 0; i <= DEPTH; i++)
        requests[i] = (struct ibv_send_wr){
            .wr_id = i, .next = i < DEPTH ? &requests[i + 1] : NULL, .opcode = IBV_WR_RDMA_WRITE};
    struct ibv_send_wr *bad = NULL;
    CHECK(ibv_post_send(qp, requests, &bad) == ENOMEM && bad == &requests[DEPTH]);
    usleep(1000);
    CHECK(ibv_resize_cq(cq, DEPTH - 1) == EINVAL && ibv_resize_cq(cq, DEPTH) == 0);
    static struct ibv_wc wc[2 * DEPTH];
    CHECK(ibv_poll_cq(cq, 2 * DEPTH, wc) == DEPTH && wc[DEPTH - 1].wr_id == DEPTH - 1);
    requests[1].num_sge = -1;
    CHECK(ibv_post_send(qp, requests, &bad) == EINVAL && bad == &requests[1]);
}

static void regions(void)
{
    uint8_t *fixed = map_pages(PROT_READ);
    CHECK(!ibv_reg_mr(pd, fixed, PAGE, IBV_ACCESS_LOCAL_WRITE) && errno == EFAULT);
    CHECK(ibv_reg_mr(pd, fixed, PAGE, IBV_ACCESS_REMOTE_READ));
    munmap(fixed + PAGE, PAGE);
    CHECK(!ibv_reg_mr(pd, fixed, BYTES, 0) && errno == EFAULT);
    CHECK(!ibv_reg_mr(pd, far, PAGE, IBV_ACCESS_REMOTE_WRITE) && errno == EINVAL);
    CHECK(ibv_dealloc_pd(pd) == EBUSY && ibv_destroy_cq(cq) == EBUSY);

    struct ibv_mr *moved = ibv_reg_mr_iova(pd, far, PAGE, 0x5000, ALL);
    CHECK(moved && write_to(0x5010, moved->rkey, 2) == IBV_WC_SUCCESS && far[0x11] == near[1]);
    struct ibv_sge sge = {0x5011, 1, moved->lkey};
    struct ibv_send_wr wr = {.sg_list = &sge,
                             .num_sge = 1,
                             .opcode = IBV_WR_RDMA_WRITE,
                             .wr.rdma = {(uintptr_t)far, far_mr->rkey}};
    struct ibv_send_wr *bad;
    CHECK(!ibv_post_send(qp, &wr, &bad) && !await(cq).status && far[0] == near[1]);
    CHECK(!ibv_rereg_mr(moved, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, IBV_ACCESS_REMOTE_READ));
    CHECK(write_to(0x5010, moved->rkey, 2) == IBV_WC_REM_ACCESS_ERR);
}

static void domains(void)
{
    struct ibv_td *td = ibv_alloc_td(context, &(struct ibv_td_init_attr){0});
    struct ibv_pd *inner = ibv_alloc_pd(context);
    struct ibv_pd *parent = ibv_alloc_parent_domain(
        context, &(struct ibv_parent_domain_init_attr){.pd = inner, .td = td});
    CHECK(td && parent && ibv_dealloc_pd(inner) == EBUSY && ibv_dealloc_td(td) == EBUSY);
    CHECK(!ibv_dealloc_pd(parent) && !ibv_dealloc_pd(inner) && !ibv_dealloc_td(td));

    parent = ibv_alloc_parent_domain(context, &(struct ibv_parent_domain_init_attr){.pd = pd});
    struct ibv_mr *mr = parent ? ibv_reg_mr(parent, far, PAGE, ALL) : NULL;
    CHECK(mr && write_to((uintptr_t)far, mr->rkey, 1) == IBV_WC_SUCCESS);
    struct ibv_cq_init_attr_ex attr = {
        .cqe = 1, .comp_mask = IBV_CQ_INIT_ATTR_MASK_PD, .parent_domain = parent};
    CHECK(ibv_create_cq_ex(context, &attr));
    attr.parent_domain = pd;
    CHECK(!ibv_create_cq_ex(context, &attr) && errno == EINVAL);
}

static void gids(void)
{
    struct ibv_port_attr port = {0};
    struct ibv_gid_entry entry;
    union ibv_gid gid = {.raw = {1}};
    CHECK(!ibv_query_port(context, 1, &port) &&
          ibv_query_gid_ex(context, 1, 1, &entry, 0) == ENODATA);
    CHECK(!ibv_query_gid(context, 1, port.gid_tbl_len - 1, &gid));
    CHECK(!gid.global.subnet_prefix && !gid.global.interface_id);
    CHECK(ibv_query_gid(context, 1, port.gid_tbl_len, &gid) && errno == EINVAL);
    struct ibv_ah_attr address = own_address();
    address.grh.sgid_index = 1;
    CHECK(!ibv_create_ah(pd, &address));
}

static void windows(void)
{
    struct ibv_mw_bind_info page = {far_mr, (uintptr_t)far + PAGE, PAGE, IBV_ACCESS_REMOTE_WRITE};
    struct ibv_mw *first = ibv_alloc_mw(pd, IBV_MW_TYPE_1);
    CHECK(first && !ibv_bind_mw(peer, first, &(struct ibv_mw_bind){.bind_info = page}));
    CHECK(await(peer_cq).opcode == IBV_WC_BIND_MW && ibv_dereg_mr(far_mr) == EBUSY);
    CHECK(write_to(page.addr, first->rkey, 1) == IBV_WC_SUCCESS && far[PAGE] == near[0]);

    struct ibv_mw *second = ibv_alloc_mw(pd, IBV_MW_TYPE_2);
    uint32_t rkey = ibv_inc_rkey(second->rkey);
    page.mw_access_flags |= IBV_ACCESS_ZERO_BASED;
    post(peer, (struct ibv_send_wr){.opcode = IBV_WR_BIND_MW, .bind_mw = {second, rkey, page}}, 0);
    CHECK(await(peer_cq).status == IBV_WC_SUCCESS);
    CHECK(write_to(8, rkey, 1) == IBV_WC_SUCCESS && far[PAGE + 8] == near[0]);
    post_receive(peer);
    post(qp, (struct ibv_send_wr){.opcode = IBV_WR_SEND_WITH_INV, .invalidate_rkey = rkey}, 1);
    struct ibv_wc wc = await(peer_cq);
    CHECK(wc.wc_flags == IBV_WC_WITH_INV && wc.invalidated_rkey == rkey && !await(cq).status);
    CHECK(write_to(8, rkey, 1) == IBV_WC_REM_ACCESS_ERR);

    /* A QP in RESET takes a request and loses it, but not for a window that has gone. */
    struct ibv_mw gone = *first;
    CHECK(!ibv_dealloc_mw(first));
    CHECK(ibv_bind_mw(make_qp(IBV_QPT_RC, cq, NULL), &gone, &(struct ibv_mw_bind){0}) == EINVAL);
}

static void take_cq_event(void)
{
    struct ibv_cq *told;
    void *told_context;
    CHECK(!ibv_get_cq_event(channel, &told, &told_context) && told == cq && told_context == &cq);
}

static void *acknowledge_late(void *unused)
{
    usleep(5000);
    ibv_ack_cq_events(cq, 1);
    return unused;
}

static void channels(void)
{
    struct ibv_cq *told;
    void *told_context;
    CHECK(!fcntl(channel->fd, F_SETFL, O_NONBLOCK) && !ibv_req_notify_cq(cq, 0));
    CHECK(ibv_get_cq_event(channel, &told, &told_context) == -1 && errno == EAGAIN);
    CHECK(!is_readable(channel->fd, 1));
    post_rdma(IBV_WR_RDMA_WRITE, (uintptr_t)far, far_mr->rkey, 1);
    CHECK(is_readable(channel->fd, -1));
    take_cq_event();
    CHECK(!is_readable(channel->fd, 0) && !ibv_destroy_qp(qp));
    CHECK(ibv_destroy_comp_channel(channel) == EBUSY);
    pthread_t thread;
    uint64_t start_ns = now_ns();
    CHECK(!pthread_create(&thread, NULL, acknowledge_late, NULL) && !ibv_destroy_cq(cq));
    CHECK(now_ns() - start_ns >= 5000000 && !ibv_destroy_comp_channel(channel));
}

static void unacknowledged(void)
{
    CHECK(!ibv_req_notify_cq(cq, 0));
    post_rdma(IBV_WR_RDMA_WRITE, (uintptr_t)far, far_mr->rkey, 1);
    take_cq_event();
    CHECK(!ibv_destroy_qp(qp) && !ibv_destroy_cq(cq));
}

static void async_events(void)
{
    struct ibv_context *other = ibv_open_device(context->device);
    struct ibv_srq *srq = ibv_create_srq(pd, &(struct ibv_srq_init_attr){.attr = {4, 1, 0}});
    struct ibv_srq_attr attr = {.srq_limit = 1};
    CHECK(other && srq && !ibv_modify_srq(srq, &attr, IBV_SRQ_LIMIT));
    CHECK(!ibv_query_srq(srq, &attr) && attr.max_wr == 4 && attr.srq_limit == 1);
    connect_pair(IBV_QPT_RC, srq);
    post_receive(peer);
    post(qp, (struct ibv_send_wr){.opcode = IBV_WR_SEND}, 1);
    struct ibv_async_event event;
    CHECK(!ibv_get_async_event(context, &event));
    CHECK(event.event_type == IBV_EVENT_SRQ_LIMIT_REACHED && event.element.srq == srq);
    ibv_ack_async_event(&event);
    CHECK(!await(cq).status && !is_readable(context->async_fd, 0));
    CHECK(write_to(0, 0, 1) == IBV_WC_REM_ACCESS_ERR && is_readable(context->async_fd, 0));
    CHECK(!ibv_get_async_event(context, &event));
    CHECK(event.event_type == IBV_EVENT_QP_ACCESS_ERR && event.element.qp == peer);
    ibv_ack_async_event(&event);
    CHECK(!ibv_destroy_qp(peer) && !is_readable(context->async_fd, 0));
    CHECK(!fcntl(other->async_fd, F_SETFL, O_NONBLOCK));
    CHECK(ibv_get_async_event(other, &event) == -1 && errno == EAGAIN);
}

static void send_datagram(struct ibv_qp *from, struct ibv_ah *ah, uint32_t qp_number)
{
    CHECK(ah);
    post(from, (struct ibv_send_wr){.opcode = IBV_WR_SEND, .wr.ud = {ah, qp_number, QKEY}}, 5);
}

static void datagrams(void)
{
    connect_pair(IBV_QPT_UD, NULL);
    struct ibv_ah_attr address = own_address();
    post_receive(peer);
    send_datagram(qp, ibv_create_ah(pd, &address), peer->qp_num);
    struct ibv_wc wc = await(peer_cq);
    CHECK(wc.byte_len == GRH_BYTES + 5 && wc.src_qp == qp->qp_num && wc.wc_flags & IBV_WC_GRH);
    CHECK(await(cq).opcode == IBV_WC_SEND && far[GRH_BYTES] == near[0]);
    post_receive(qp);
    send_datagram(peer, ibv_create_ah_from_wc(pd, &wc, (struct ibv_grh *)(void *)far, 1),
                  wc.src_qp);
    CHECK(await(cq).src_qp == peer->qp_num && await(peer_cq).opcode == IBV_WC_SEND);
}

/* With an LMC of 2. */
static void further_lids(void)
{
    connect_pair(IBV_QPT_UD, NULL);
    path_bits = 4 + 1;
    struct ibv_ah_attr address = own_address();
    uint16_t lid = address.dlid;
    address.dlid += 2;
    post_receive(peer);
    send_datagram(qp, ibv_create_ah(pd, &address), peer->qp_num);
    struct ibv_wc wc = await(peer_cq);
    CHECK(wc.slid == lid + 1 && wc.dlid_path_bits == 2 && !await(cq).status);
    post_receive(qp);
    send_datagram(peer, ibv_create_ah_from_wc(pd, &wc, (struct ibv_grh *)(void *)far, 1),
                  wc.src_qp);
    wc = await(cq);
    CHECK(wc.slid == lid + 2 && wc.dlid_path_bits == 1);
}

static uint64_t time_kibibytes_ns(enum ibv_qp_type type, uint8_t rate)
{
    static_rate = rate;
    connect_pair(type, NULL);
    struct ibv_ah_attr address = own_address();
    struct ibv_send_wr wr = {.opcode = IBV_WR_RDMA_WRITE,
                             .wr.rdma = {(uintptr_t)far, far_mr->rkey}};
    if (type == IBV_QPT_UD)
        wr = (struct ibv_send_wr){.opcode = IBV_WR_SEND,
                                  .wr.ud = {ibv_create_ah(pd, &address), peer->qp_num, QKEY}};
    uint64_t start_ns = now_ns();
    for (int i = 0; i < DEPTH; i++)
        post(qp, wr, 1024);
    for (int i = 0; i < DEPTH; i++)
        CHECK(!await(cq).status);
    return now_ns() - start_ns;
}

/* On an ideal adapter at 100 Gb/s. */
static void static_rates(void)
{
    static const struct {
        uint8_t rate;
        double slowing;
    } rates[] = {{IBV_RATE_100_GBPS, 1},
                 {IBV_RATE_400_GBPS, 1},
                 {IBV_RATE_56_GBPS, 2},
                 {IBV_RATE_25_GBPS, 4},
                 {IBV_RATE_2_5_GBPS, 40}};
    double payload_ns = DEPTH * 1024 * 8 / 100.0;
    for (enum ibv_qp_type type = IBV_QPT_RC; type <= IBV_QPT_UD; type += IBV_QPT_UD - IBV_QPT_RC) {
        for (size_t i = 0; i < sizeof rates / sizeof *rates; i++) {
            double share =
                (double)time_kibibytes_ns(type, rates[i].rate) / payload_ns / rates[i].slowing;
            CHECK(share > 1 && share < 1.25); /* headers and ACKs are the rest */
        }
    }
    connect_pair(IBV_QPT_RC, NULL);
    struct ibv_qp_attr attr;
    CHECK(!ibv_query_qp(qp, &attr, IBV_QP_AV, &(struct ibv_qp_init_attr){0}) &&
          attr.ah_attr.static_rate == IBV_RATE_2_5_GBPS);
    attr.ah_attr.static_rate = 1;
    CHECK(!ibv_create_ah(pd, &attr.ah_attr) && errno == EINVAL);
}

/* Writes land on each other while the process sleeps, and the last of them is the shortest. */
static void overwrites(void)
{
    enum {
        LONGEST = 4 * PAGE
    };
    for (size_t i = 0; i < 3; i++) {
        struct ibv_sge sge = {(uintptr_t)(near + i), (uint32_t)(i < 2 ? LONGEST : PAGE),
                              near_mr->lkey};
        struct ibv_send_wr *bad, wr = {.sg_list = &sge,
                                       .num_sge = 1,
                                       .opcode = IBV_WR_RDMA_WRITE,
                                       .wr.rdma = {(uintptr_t)far, far_mr->rkey}};
        CHECK(!ibv_post_send(qp, &wr, &bad));
    }
    usleep(1000);
    for (size_t i = 0; i < LONGEST; i++)
        CHECK(far[i] == near[i + (i < PAGE ? 2 : 1)]);
    CHECK(!far[LONGEST]);
    /* A buffer that is sent again is read again. */
    for (uint8_t round = 1; round < 4; round++) {
        near[LONGEST - 1] = round;
        post_rdma(IBV_WR_RDMA_WRITE, (uintptr_t)far, far_mr->rkey, LONGEST);
        usleep(1000);
        CHECK(far[LONGEST - 1] == round);
    }
}

static struct ibv_ah_attr group = {.grh = {.dgid.raw = {0xff, 0x12, [15] = 1}, .hop_limit = 1},
                                   .dlid = 0xc001,
                                   .is_global = 1,
                                   .port_num = 1};

/* It ends while it is attached. */
static void member(void)
{
    connect_pair(IBV_QPT_UD, NULL);
    CHECK(!ibv_attach_mcast(qp, &group.grh.dgid, group.dlid) && ibv_destroy_qp(qp) == EBUSY);
    post_receive(qp);
    CHECK(await(cq).byte_len == GRH_BYTES + 5);
}

static void speaker(void)
{
    connect_pair(IBV_QPT_UD, NULL);
    send_datagram(qp, ibv_create_ah(pd, &group), 0xffffff);
    CHECK(!await(cq).status);
}

/* These two find each other as the same program makes the same QP numbers. */
static void connect_to(uint16_t lid)
{
    peer_lid = lid;
    qp = make_qp(IBV_QPT_RC, cq, NULL);
    bring_up(qp, qp);
}

static void quitter(void)
{
    connect_to(2);
    post_receive(qp);
    await(cq);
}

static void forsaken(void)
{
    connect_to(1);
    post(qp, (struct ibv_send_wr){.opcode = IBV_WR_SEND}, 1);
    CHECK(await(cq).status == IBV_WC_SUCCESS);
    usleep(1000);
    post(qp, (struct ibv_send_wr){.opcode = IBV_WR_SEND}, 1);
    CHECK(await(cq).status == IBV_WC_RETRY_EXC_ERR);
}

static void extended(void)
{
    struct ibv_cq_ex *timed = ibv_create_cq_ex(
        context,
        &(struct ibv_cq_init_attr_ex){
            .cqe = 8, .wc_flags = IBV_WC_STANDARD_FLAGS | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP});
    CHECK(timed);
    cq = ibv_cq_ex_to_cq(timed);
    connect_pair(IBV_QPT_RC, NULL);
    struct ibv_qp_ex *ex = ibv_qp_to_qp_ex(qp);
    char text[] = "inline";
    ibv_wr_start(ex);
    ibv_wr_rdma_write(ex, far_mr->rkey, (uintptr_t)far);
    ibv_wr_set_inline_data(ex, near, 65);
    CHECK(ibv_wr_complete(ex) == ENOMEM);
    ibv_wr_start(ex);
    ex->wr_id = 1;
    ibv_wr_rdma_write(ex, far_mr->rkey, (uintptr_t)far);
    ibv_wr_set_inline_data(ex, text, sizeof text);
    text[0] = 'x';
    ex->wr_id = 2;
    ibv_wr_rdma_read(ex, far_mr->rkey, (uintptr_t)far);
    ibv_wr_set_sge(ex, near_mr->lkey, (uintptr_t)near, sizeof text);
    uint64_t start_ns = now_ns();
    CHECK(ibv_start_poll(timed, &(struct ibv_poll_cq_attr){0}) == ENOENT && !ibv_wr_complete(ex));
    usleep(1000);
    CHECK(!ibv_start_poll(timed, &(struct ibv_poll_cq_attr){0}) && timed->wr_id == 1);
    CHECK(ibv_wc_read_completion_ts(timed) - start_ns < 20000);
    CHECK(!ibv_next_poll(timed) && timed->wr_id == 2 && !timed->status);
    CHECK(ibv_wc_read_opcode(timed) == IBV_WC_RDMA_READ &&
          ibv_wc_read_byte_len(timed) == sizeof text);
    CHECK(ibv_next_poll(timed) == ENOENT && strcmp((char *)near, "inline") == 0);
    ibv_end_poll(timed);
}

static struct ibv_qp_ex *start_batch(int count)
{
    struct ibv_qp_ex *ex = ibv_qp_to_qp_ex(qp);
    ibv_wr_start(ex);
    for (int i = 0; i < count; i++)
        ibv_wr_rdma_write(ex, far_mr->rkey, (uintptr_t)far);
    return ex;
}

static int post_batch(int count)
{
    return ibv_wr_complete(start_batch(count));
}

/* One that does not fit, or ends in a bad request, leaves nothing behind. */
static void batches(void)
{
    for (int good = 1; good < DEPTH; good += DEPTH - 2) {
        struct ibv_qp_ex *ex = start_batch(good);
        ibv_wr_rdma_read(ex, far_mr->rkey, (uintptr_t)far);
        ibv_wr_set_inline_data(ex, near, 1);
        CHECK(ibv_wr_complete(ex) == EINVAL);
        ibv_wr_bind_mw(start_batch(good), ibv_alloc_mw(pd, IBV_MW_TYPE_1), 0,
                       &(struct ibv_mw_bind_info){far_mr, (uintptr_t)far, 1, 0});
        CHECK(ibv_wr_complete(ex) == EINVAL);
    }
    ibv_wr_abort(start_batch(1));
    CHECK(!post_batch(DEPTH - 2) && post_batch(3) == ENOMEM && !post_batch(2));
    CHECK(post_batch(1) == ENOMEM);
}

enum {
    SHARERS = 2,
    READS_EACH = 20,
};

static struct ibv_cq_ex *shared_cq;
static uint64_t shared_bytes;

/* A Read is as long as its wr_id. The thread sleeps inside both critical sections. */
static void *share(void *first_length)
{
    struct ibv_qp_ex *ex = ibv_qp_to_qp_ex(qp);
    for (uint32_t i = 0; i < READS_EACH; i++) {
        uint32_t length = *(const uint32_t *)first_length + i;
        ibv_wr_start(ex);
        ex->wr_id = length;
        usleep(1);
        ibv_wr_rdma_read(ex, far_mr->rkey, (uintptr_t)far);
        ibv_wr_set_sge(ex, near_mr->lkey, (uintptr_t)near, length);
        CHECK(!ibv_wr_complete(ex));
    }
    for (uint32_t i = 0; i < READS_EACH; i++) {
        while (ibv_start_poll(shared_cq, &(struct ibv_poll_cq_attr){0}))
            continue;
        uint64_t wr_id = shared_cq->wr_id;
        usleep(10);
        CHECK(!shared_cq->status && ibv_wc_read_byte_len(shared_cq) == wr_id);
        shared_bytes += wr_id;
        ibv_end_poll(shared_cq);
    }
    return NULL;
}

static void sharers(void)
{
    static uint32_t first_lengths[SHARERS] = {1, 1 + READS_EACH};
    CHECK((shared_cq = ibv_create_cq_ex(
               context,
               &(struct ibv_cq_init_attr_ex){.cqe = DEPTH, .wc_flags = IBV_WC_STANDARD_FLAGS})));
    cq = ibv_cq_ex_to_cq(shared_cq);
    connect_pair(IBV_QPT_RC, NULL);
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, share, &first_lengths[1]));
    share(&first_lengths[0]);
    uint64_t count = (uint64_t)SHARERS * READS_EACH;
    CHECK(!pthread_join(thread, NULL) && shared_bytes == count * (count + 1) / 2);
}

static void refusals(void)
{
    for (int i = 0; i < 2; i++)
        CHECK(!ibv_open_xrcd(context, &(struct ibv_xrcd_init_attr){0}) && errno == EOPNOTSUPP);
    CHECK(!ibv_alloc_dm(context, &(struct ibv_alloc_dm_attr){.length = 8}) && errno == EOPNOTSUPP);
    CHECK(!ibv_reg_mr(pd, far, PAGE, IBV_ACCESS_ON_DEMAND) && errno == EOPNOTSUPP);
    CHECK(ibv_query_ece(qp, &(struct ibv_ece){0}) == EOPNOTSUPP);
}

/* The library finds these by itself. */
static void mistakes(void)
{
    struct ibv_ah_attr address = own_address();
    address.port_num = 0;
    CHECK(!ibv_create_ah(pd, &address) && errno == EINVAL);
    CHECK(!ibv_create_cq(context, 1, NULL, NULL, 1) && errno == EINVAL);
    ibv_wr_set_inline_data(start_batch(1), near, PAGE);
    CHECK(ibv_wr_complete(ibv_qp_to_qp_ex(qp)) == ENOMEM);
}

/* Queues that were asked for with lists of no entries take one, and say so. */
static void least_lists(void)
{
    struct ibv_qp_init_attr_ex init = {.send_cq = cq,
                                       .recv_cq = peer_cq,
                                       .cap = {.max_send_wr = 1, .max_recv_wr = 1},
                                       .qp_type = IBV_QPT_RC,
                                       .pd = pd,
                                       .comp_mask =
                                           IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
                                       .send_ops_flags = IBV_QP_EX_WITH_SEND};
    CHECK((qp = ibv_create_qp_ex(context, &init)));
    CHECK(init.cap.max_send_sge == 1 && init.cap.max_recv_sge == 1);
    bring_up(qp, qp);
    post_receive(qp);
    struct ibv_qp_ex *ex = start_batch(0);
    ibv_wr_send(ex);
    ibv_wr_set_sge(ex, near_mr->lkey, (uintptr_t)near, 3);
    CHECK(!ibv_wr_complete(ex) && await(peer_cq).byte_len == 3);
    struct ibv_srq_init_attr shared = {.attr.max_wr = 1};
    post_receive(make_qp(IBV_QPT_RC, cq, ibv_create_srq(pd, &shared)));
    CHECK(shared.attr.max_sge == 1);
}

static void unmapped(void)
{
    munmap(far + PAGE, PAGE);
    CHECK(write_to((uintptr_t)far, far_mr->rkey, BYTES) == IBV_WC_SUCCESS);
    CHECK(far[0] == near[0] && far[BYTES - 1] == near[BYTES - 1]);
}

static void hazards(void)
{
    post_rdma(IBV_WR_RDMA_WRITE, (uintptr_t)far, far_mr->rkey, 8);
    near[3]++;
    await(cq);
    post_rdma(IBV_WR_RDMA_READ, (uintptr_t)far, far_mr->rkey, 8);
    post_rdma(IBV_WR_RDMA_WRITE, (uintptr_t)far, far_mr->rkey, 8);
    CHECK(!await(cq).status && !await(cq).status);
}

/* The child has the same addresses, and other bytes there. */
static void forks(void)
{
    pid_t child = fork();
    if (!child) {
        CHECK(ibv_dereg_mr(far_mr) == EINVAL);
        CHECK((pd = ibv_alloc_pd(context)) &&
              (cq = peer_cq = ibv_create_cq(context, 4, NULL, NULL, 0)));
        CHECK((near_mr = ibv_reg_mr(pd, near, PAGE, ALL)) &&
              (far_mr = ibv_reg_mr(pd, far, PAGE, ALL)));
        connect_pair(IBV_QPT_RC, NULL);
        near[0] = 99;
        CHECK(!write_to((uintptr_t)far, far_mr->rkey, 1) && far[0] == 99);
        exit(0);
    }
    int status = 1;
    CHECK(waitpid(child, &status, 0) == child && status == 0 && far[0] == 0);
    CHECK(!write_to((uintptr_t)far, far_mr->rkey, 1) && far[0] == 1);
}

static void *work_late(void *is_last)
{
    usleep(is_last ? 2000 : 1000);
    memset(far, 0, BYTES);
    CHECK((far_mr = ibv_reg_mr(pd, far, PAGE, ALL)));
    post_rdma(IBV_WR_RDMA_WRITE, (uintptr_t)far, far_mr->rkey, 1);
    while (!*(volatile uint8_t *)far)
        continue;
    CHECK(!await(cq).status && far[0] == near[0]);
    return NULL;
}

/* The first thread ends, and then the second. Memory is still reached. */
static void survivors(void)
{
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, work_late, NULL));
    CHECK(!pthread_create(&thread, NULL, work_late, &qp));
    pthread_exit(NULL);
}

static volatile sig_atomic_t is_told;

static void tell(int number)
{
    is_told = number;
}

static void *tell_late(void *unused)
{
    sleep(100);
    is_told = 1;
    return unused;
}

static void poll_both_in_vain(void)
{
    struct ibv_wc wc;
    CHECK(!ibv_poll_cq(cq, 1, &wc) && !ibv_poll_cq(peer_cq, 1, &wc));
}

static void idle_loops(void)
{
    uint64_t start_ns = now_ns();
    while (now_ns() - start_ns < 2000000000)
        poll_both_in_vain();
    CHECK(now_ns() - start_ns < 2050000000);

    post_rdma(IBV_WR_RDMA_WRITE, (uintptr_t)far, far_mr->rkey, 1);
    await(cq);
    for (int i = 0; i < 1000000; i++)
        poll_both_in_vain();

    post_rdma(IBV_WR_RDMA_WRITE, (uintptr_t)far, far_mr->rkey, 1);
    await(cq);
    start_ns = now_ns();
    for (int i = 0; i < 1000; i++) {
        poll_both_in_vain();
        usleep(1000);
    }
    CHECK(now_ns() - start_ns < 1100000000);

    signal(SIGALRM, tell);
    start_ns = now_ns();
    for (alarm(50); !is_told;)
        poll_both_in_vain();
    CHECK(now_ns() - start_ns - 50000000000 < 10000);

    pthread_t thread;
    is_told = 0;
    start_ns = now_ns();
    for (pthread_create(&thread, NULL, tell_late, NULL); !is_told;)
        poll_both_in_vain();
    CHECK(now_ns() - start_ns - 100000000000 < 100000);
}

static pthread_mutex_t turns = PTHREAD_MUTEX_INITIALIZER;
static uint32_t laps;

static void *poll_in_company(void *lock)
{
    for (; !is_told; laps++) {
        if (lock)
            pthread_mutex_lock(lock);
        if (ibv_poll_cq(cq, 1, &(struct ibv_wc){0}))
            is_told = 1;
        if (lock)
            pthread_mutex_unlock(lock);
        else
            sched_yield();
        CHECK(laps < (lock ? 200000 : 10000)); /* with nothing between, polls count for 1 us each */
    }
    return NULL;
}

/* Two threads poll one CQ for 100 ms, under a lock or yielding. Neither keeps the other busy. */
static void company(void)
{
    for (int locks = 0; locks < 2; locks++) {
        pthread_t threads[2];
        is_told = 0;
        laps = 0;
        for (int i = 0; i < 2; i++)
            CHECK(!pthread_create(&threads[i], NULL, poll_in_company, locks ? &turns : NULL));
        usleep(100000);
        uint64_t start_ns = now_ns();
        post_rdma(IBV_WR_RDMA_WRITE, (uintptr_t)far, far_mr->rkey, 1);
        CHECK(!pthread_join(threads[0], NULL) && !pthread_join(threads[1], NULL));
        CHECK(now_ns() - start_ns < 10000);
    }
}

static void *write_late(void *rkey)
{
    usleep(1000);
    post_rdma(IBV_WR_RDMA_WRITE, (uintptr_t)far, *(const uint32_t *)rkey, 1);
    return NULL;
}

static void *poll_late(void *unused)
{
    usleep(1000);
    await(cq);
    return unused;
}

/* Each loop waits for another thread, which sleeps for 1 ms, and has no call that would block. */
static void busy_loops(void)
{
    uint64_t start_ns = now_ns();
    pthread_t thread;
    struct ibv_cq *told;
    CHECK(!fcntl(channel->fd, F_SETFL, O_NONBLOCK) && !ibv_req_notify_cq(cq, 0));
    CHECK(!pthread_create(&thread, NULL, write_late, &far_mr->rkey));
    while (ibv_get_cq_event(channel, &told, &(void *){NULL}))
        CHECK(errno == EAGAIN);

    struct ibv_send_wr *bad, wr = {.opcode = IBV_WR_RDMA_WRITE};
    for (int i = 1; i < DEPTH; i++)
        CHECK(!ibv_post_send(qp, &wr, &bad));
    CHECK(!pthread_create(&thread, NULL, poll_late, NULL));
    while (ibv_post_send(qp, &wr, &bad))
        CHECK(errno == ENOMEM);

    static uint32_t no_key;
    struct ibv_async_event event;
    connect_pair(IBV_QPT_RC, NULL);
    CHECK(!fcntl(context->async_fd, F_SETFL, O_NONBLOCK));
    CHECK(!pthread_create(&thread, NULL, write_late, &no_key));
    while (ibv_get_async_event(context, &event))
        CHECK(errno == EAGAIN);

    connect_pair(IBV_QPT_RC, NULL);
    CHECK(!pthread_create(&thread, NULL, write_late, &no_key));
    while (qp->state != IBV_QPS_ERR)
        for (int i = 0; i < 2; i++)
            CHECK(!ibv_query_qp(i ? qp : peer, &(struct ibv_qp_attr){0}, IBV_QP_STATE,
                                &(struct ibv_qp_init_attr){0}));
    CHECK(now_ns() - start_ns < 4 * UINT64_C(1050000));
}

/* The scenario takes the link down at 5 ms. */
static void port_watcher(void)
{
    struct ibv_port_attr port = {.state = IBV_PORT_ACTIVE};
    while (port.state == IBV_PORT_ACTIVE)
        CHECK(!ibv_query_port(context, 1, &port));
    CHECK(now_ns() - 5000000 < 5000000 / 32);
}

static void endless(void)
{
    await(cq);
}

static void endless_with_clock(void)
{
    while (now_ns())
        poll_both_in_vain();
}

static void endless_posts(void)
{
    struct ibv_send_wr *bad, wr = {.opcode = IBV_WR_RDMA_WRITE};
    for (bool is_peers = false;; is_peers = !is_peers)
        CHECK(!ibv_post_send(is_peers ? peer : qp, &wr, &bad) || errno == ENOMEM);
}

/* It polls the wrong CQ. */
static void endless_posts_and_polls(void)
{
    struct ibv_send_wr *bad, wr = {.opcode = IBV_WR_RDMA_WRITE};
    for (;;)
        CHECK(!ibv_post_send(qp, &wr, &bad) || !ibv_poll_cq(peer_cq, 1, &(struct ibv_wc){0}));
}

static void *poll_very_late(void *unused)
{
    sleep(100);
    await(cq);
    return unused;
}

static void late_room(void)
{
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, poll_very_late, NULL));
    struct ibv_send_wr *bad, wr = {.opcode = IBV_WR_RDMA_WRITE};
    for (int posted = 0; posted <= DEPTH;)
        posted += !ibv_post_send(qp, &wr, &bad);
    CHECK(now_ns() / 1000000 == 100000);

    volatile bool *stops =
        mmap(NULL, sizeof *stops, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (!fork()) {
        *stops = !sleep(100);
        _exit(0);
    }
    while (!*stops)
        CHECK(ibv_post_send(qp, &wr, &bad) == ENOMEM);
}

int main(int count, char **words)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {
#define CASE(name) {#name, name}
        CASE(operations),
        CASE(chain),
        CASE(regions),
        CASE(windows),
        CASE(domains),
        CASE(gids),
        CASE(channels),
        CASE(unacknowledged),
        CASE(async_events),
        CASE(datagrams),
        CASE(extended),
        CASE(member),
        CASE(speaker),
        CASE(quitter),
        CASE(forsaken),
        CASE(refusals),
        CASE(unmapped),
        CASE(hazards),
        CASE(forks),
        CASE(idle_loops),
        CASE(further_lids),
        CASE(static_rates),
        CASE(overwrites),
        CASE(batches),
        CASE(busy_loops),
        CASE(port_watcher),
        CASE(survivors),
        CASE(sharers),
        CASE(mistakes),
        CASE(least_lists),
        CASE(company),
        CASE(endless),
        CASE(endless_with_clock),
        CASE(endless_posts),
        CASE(endless_posts_and_polls),
        CASE(late_room)};
    for (size_t i = 0; count == 2 && i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(words[1], cases[i].name) == 0) {
            set_up();
            cases[i].run();
            return 0;
        }
    }
    return 2;
}
