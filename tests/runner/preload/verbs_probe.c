/*
 * verbs_probe CASE: one use of libibverbs, between two QPs of this process. It exits with 0 if all
 * was as the manual pages say.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>

#include "tests/runner/preload/verbs_pair.h"

static void post_receive(struct ibv_qp *on)
{
    struct ibv_sge sge = {(uintptr_t)far, PAGE, far_mr->lkey};
    struct ibv_recv_wr wr = {.wr_id = 7, .sg_list = &sge, .num_sge = 1};
    struct ibv_recv_wr *bad;
    MUST((on->srq ? ibv_post_srq_recv(on->srq, &wr, &bad) : ibv_post_recv(on, &wr, &bad)) == 0);
}

static bool is_readable(int fd, int timeout_ms)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, timeout_ms) == 1;
}

static void operations(void)
{
    MUST(write_to((uintptr_t)far, far_mr->rkey, BYTES) == IBV_WC_SUCCESS);
    post_receive(peer);
    post(qp, (struct ibv_send_wr){.opcode = IBV_WR_SEND_WITH_IMM, .imm_data = htonl(0x01020304)},
         9);
    struct ibv_wc wc = await(peer_cq);
    MUST(wc.wr_id == 7 && wc.opcode == IBV_WC_RECV && wc.byte_len == 9);
    MUST(wc.wc_flags == IBV_WC_WITH_IMM && ntohl(wc.imm_data) == 0x01020304);
    MUST(await(cq).opcode == IBV_WC_SEND && memcmp(near, far, BYTES) == 0);
    memset(near, 0, BYTES);
    post_rdma(IBV_WR_RDMA_READ, (uintptr_t)far, far_mr->rkey, BYTES);
    MUST(await(cq).byte_len == BYTES && memcmp(near, far, BYTES) == 0 && near[0]);
    uint64_t value = 40;
    memcpy(far, &value, sizeof value);
    post(qp,
         (struct ibv_send_wr){.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD,
                              .wr.atomic = {(uintptr_t)far, 2, 0, far_mr->rkey}},
         sizeof value);
    MUST(await(cq).opcode == IBV_WC_FETCH_ADD && near[0] == 40 && far[0] == 42);
}

/* Longer than one message to the simulator holds, and one more than the queue. */
static void chain(void)
{
    static struct ibv_send_wr requests[DEPTH + 1];
    for (uint32_t i = 0; i <= DEPTH; i++)
        requests[i] = (struct ibv_send_wr){
            .wr_id = i, .next = i < DEPTH ? &requests[i + 1] : NULL, .opcode = IBV_WR_RDMA_WRITE};
    struct ibv_send_wr *bad = NULL;
    MUST(ibv_post_send(qp, requests, &bad) == ENOMEM && bad == &requests[DEPTH]);
    usleep(1000);
    MUST(ibv_resize_cq(cq, DEPTH - 1) == EINVAL && ibv_resize_cq(cq, DEPTH) == 0);
    static struct ibv_wc wc[2 * DEPTH];
    MUST(ibv_poll_cq(cq, 2 * DEPTH, wc) == DEPTH && wc[DEPTH - 1].wr_id == DEPTH - 1);
    requests[1].num_sge = -1;
    MUST(ibv_post_send(qp, requests, &bad) == EINVAL && bad == &requests[1]);
}

static void regions(void)
{
    uint8_t *fixed = map_pages(PROT_READ);
    MUST(!ibv_reg_mr(pd, fixed, PAGE, IBV_ACCESS_LOCAL_WRITE) && errno == EFAULT);
    MUST(ibv_reg_mr(pd, fixed, PAGE, IBV_ACCESS_REMOTE_READ));
    munmap(fixed + PAGE, PAGE);
    MUST(!ibv_reg_mr(pd, fixed, BYTES, 0) && errno == EFAULT);
    MUST(!ibv_reg_mr(pd, far, PAGE, IBV_ACCESS_REMOTE_WRITE) && errno == EINVAL);
    MUST(ibv_dealloc_pd(pd) == EBUSY && ibv_destroy_cq(cq) == EBUSY);

    struct ibv_mr *moved = ibv_reg_mr_iova(pd, far, PAGE, 0x5000, ALL);
    MUST(moved && write_to(0x5010, moved->rkey, 2) == IBV_WC_SUCCESS && far[0x11] == near[1]);
    struct ibv_sge sge = {0x5011, 1, moved->lkey};
    struct ibv_send_wr wr = {.sg_list = &sge,
                             .num_sge = 1,
                             .opcode = IBV_WR_RDMA_WRITE,
                             .wr.rdma = {(uintptr_t)far, far_mr->rkey}};
    struct ibv_send_wr *bad;
    MUST(!ibv_post_send(qp, &wr, &bad) && !await(cq).status && far[0] == near[1]);
    MUST(!ibv_rereg_mr(moved, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, IBV_ACCESS_REMOTE_READ));
    MUST(write_to(0x5010, moved->rkey, 2) == IBV_WC_REM_ACCESS_ERR);
}

static void domains(void)
{
    struct ibv_td *td = ibv_alloc_td(context, &(struct ibv_td_init_attr){0});
    struct ibv_pd *inner = ibv_alloc_pd(context);
    struct ibv_pd *parent = ibv_alloc_parent_domain(
        context, &(struct ibv_parent_domain_init_attr){.pd = inner, .td = td});
    MUST(td && parent && ibv_dealloc_pd(inner) == EBUSY && ibv_dealloc_td(td) == EBUSY);
    MUST(!ibv_dealloc_pd(parent) && !ibv_dealloc_pd(inner) && !ibv_dealloc_td(td));

    parent = ibv_alloc_parent_domain(context, &(struct ibv_parent_domain_init_attr){.pd = pd});
    struct ibv_mr *mr = parent ? ibv_reg_mr(parent, far, PAGE, ALL) : NULL;
    MUST(mr && write_to((uintptr_t)far, mr->rkey, 1) == IBV_WC_SUCCESS);
    struct ibv_cq_init_attr_ex attr = {
        .cqe = 1, .comp_mask = IBV_CQ_INIT_ATTR_MASK_PD, .parent_domain = parent};
    MUST(ibv_create_cq_ex(context, &attr));
    attr.parent_domain = pd;
    MUST(!ibv_create_cq_ex(context, &attr) && errno == EINVAL);
}

static void gids(void)
{
    struct ibv_port_attr port = {0};
    struct ibv_gid_entry entry;
    union ibv_gid gid = {.raw = {1}};
    MUST(!ibv_query_port(context, 1, &port) &&
         ibv_query_gid_ex(context, 1, 1, &entry, 0) == ENODATA);
    MUST(!ibv_query_gid(context, 1, port.gid_tbl_len - 1, &gid));
    MUST(!gid.global.subnet_prefix && !gid.global.interface_id);
    MUST(ibv_query_gid(context, 1, port.gid_tbl_len, &gid) && errno == EINVAL);
    struct ibv_ah_attr address = own_address();
    address.grh.sgid_index = 1;
    MUST(!ibv_create_ah(pd, &address));
}

static void windows(void)
{
    struct ibv_mw_bind_info page = {far_mr, (uintptr_t)far + PAGE, PAGE, IBV_ACCESS_REMOTE_WRITE};
    struct ibv_mw *first = ibv_alloc_mw(pd, IBV_MW_TYPE_1);
    MUST(first && !ibv_bind_mw(peer, first, &(struct ibv_mw_bind){.bind_info = page}));
    MUST(await(peer_cq).opcode == IBV_WC_BIND_MW && ibv_dereg_mr(far_mr) == EBUSY);
    MUST(write_to(page.addr, first->rkey, 1) == IBV_WC_SUCCESS && far[PAGE] == near[0]);

    struct ibv_mw *second = ibv_alloc_mw(pd, IBV_MW_TYPE_2);
    uint32_t rkey = ibv_inc_rkey(second->rkey);
    page.mw_access_flags |= IBV_ACCESS_ZERO_BASED;
    post(peer, (struct ibv_send_wr){.opcode = IBV_WR_BIND_MW, .bind_mw = {second, rkey, page}}, 0);
    MUST(await(peer_cq).status == IBV_WC_SUCCESS);
    MUST(write_to(8, rkey, 1) == IBV_WC_SUCCESS && far[PAGE + 8] == near[0]);
    post_receive(peer);
    post(qp, (struct ibv_send_wr){.opcode = IBV_WR_SEND_WITH_INV, .invalidate_rkey = rkey}, 1);
    struct ibv_wc wc = await(peer_cq);
    MUST(wc.wc_flags == IBV_WC_WITH_INV && wc.invalidated_rkey == rkey && !await(cq).status);
    MUST(write_to(8, rkey, 1) == IBV_WC_REM_ACCESS_ERR);

    /* A QP in RESET takes a request and loses it, but not for a window that has gone. */
    struct ibv_mw gone = *first;
    MUST(!ibv_dealloc_mw(first));
    MUST(ibv_bind_mw(make_qp(IBV_QPT_RC, cq, NULL), &gone, &(struct ibv_mw_bind){0}) == EINVAL);
}

static void take_cq_event(void)
{
    struct ibv_cq *told;
    void *told_context;
    MUST(!ibv_get_cq_event(channel, &told, &told_context) && told == cq && told_context == &cq);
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
    MUST(!fcntl(channel->fd, F_SETFL, O_NONBLOCK) && !ibv_req_notify_cq(cq, 0));
    MUST(ibv_get_cq_event(channel, &told, &told_context) == -1 && errno == EAGAIN);
    MUST(!is_readable(channel->fd, 1));
    post_rdma(IBV_WR_RDMA_WRITE, (uintptr_t)far, far_mr->rkey, 1);
    MUST(is_readable(channel->fd, -1));
    take_cq_event();
    MUST(!is_readable(channel->fd, 0) && !ibv_destroy_qp(qp));
    MUST(ibv_destroy_comp_channel(channel) == EBUSY);
    pthread_t thread;
    uint64_t start_ns = now_ns();
    MUST(!pthread_create(&thread, NULL, acknowledge_late, NULL) && !ibv_destroy_cq(cq));
    MUST(now_ns() - start_ns >= 5000000 && !ibv_destroy_comp_channel(channel));
}

static void unacknowledged(void)
{
    MUST(!ibv_req_notify_cq(cq, 0));
    post_rdma(IBV_WR_RDMA_WRITE, (uintptr_t)far, far_mr->rkey, 1);
    take_cq_event();
    MUST(!ibv_destroy_qp(qp) && !ibv_destroy_cq(cq));
}

static void async_events(void)
{
    struct ibv_context *other = ibv_open_device(context->device);
    struct ibv_srq *srq = ibv_create_srq(pd, &(struct ibv_srq_init_attr){.attr = {4, 1, 0}});
    struct ibv_srq_attr attr = {.srq_limit = 1};
    MUST(other && srq && !ibv_modify_srq(srq, &attr, IBV_SRQ_LIMIT));
    MUST(!ibv_query_srq(srq, &attr) && attr.max_wr == 4 && attr.srq_limit == 1);
    connect_pair(IBV_QPT_RC, srq);
    post_receive(peer);
    post(qp, (struct ibv_send_wr){.opcode = IBV_WR_SEND}, 1);
    struct ibv_async_event event;
    MUST(!ibv_get_async_event(context, &event));
    MUST(event.event_type == IBV_EVENT_SRQ_LIMIT_REACHED && event.element.srq == srq);
    ibv_ack_async_event(&event);
    MUST(!await(cq).status && !is_readable(context->async_fd, 0));
    MUST(write_to(0, 0, 1) == IBV_WC_REM_ACCESS_ERR && is_readable(context->async_fd, 0));
    MUST(!ibv_get_async_event(context, &event));
    MUST(event.event_type == IBV_EVENT_QP_ACCESS_ERR && event.element.qp == peer);
    ibv_ack_async_event(&event);
    MUST(!ibv_destroy_qp(peer) && !is_readable(context->async_fd, 0));
    MUST(!fcntl(other->async_fd, F_SETFL, O_NONBLOCK));
    MUST(ibv_get_async_event(other, &event) == -1 && errno == EAGAIN);
}

static void send_datagram(struct ibv_qp *from, struct ibv_ah *ah, uint32_t qp_number)
{
    MUST(ah);
    post(from, (struct ibv_send_wr){.opcode = IBV_WR_SEND, .wr.ud = {ah, qp_number, QKEY}}, 5);
}

static void datagrams(void)
{
    connect_pair(IBV_QPT_UD, NULL);
    struct ibv_ah_attr address = own_address();
    post_receive(peer);
    send_datagram(qp, ibv_create_ah(pd, &address), peer->qp_num);
    struct ibv_wc wc = await(peer_cq);
    MUST(wc.byte_len == GRH_BYTES + 5 && wc.src_qp == qp->qp_num && wc.wc_flags & IBV_WC_GRH);
    MUST(await(cq).opcode == IBV_WC_SEND && far[GRH_BYTES] == near[0]);
    post_receive(qp);
    send_datagram(peer, ibv_create_ah_from_wc(pd, &wc, (struct ibv_grh *)(void *)far, 1),
                  wc.src_qp);
    MUST(await(cq).src_qp == peer->qp_num && await(peer_cq).opcode == IBV_WC_SEND);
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
    MUST(wc.slid == lid + 1 && wc.dlid_path_bits == 2 && !await(cq).status);
    post_receive(qp);
    send_datagram(peer, ibv_create_ah_from_wc(pd, &wc, (struct ibv_grh *)(void *)far, 1),
                  wc.src_qp);
    wc = await(cq);
    MUST(wc.slid == lid + 2 && wc.dlid_path_bits == 1);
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
        MUST(!await(cq).status);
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
            MUST(share > 1 && share < 1.25); /* headers and ACKs are the rest */
        }
    }
    connect_pair(IBV_QPT_RC, NULL);
    struct ibv_qp_attr attr;
    MUST(!ibv_query_qp(qp, &attr, IBV_QP_AV, &(struct ibv_qp_init_attr){0}) &&
         attr.ah_attr.static_rate == IBV_RATE_2_5_GBPS);
    attr.ah_attr.static_rate = 1;
    MUST(!ibv_create_ah(pd, &attr.ah_attr) && errno == EINVAL);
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
        MUST(!ibv_post_send(qp, &wr, &bad));
    }
    usleep(1000);
    for (size_t i = 0; i < LONGEST; i++)
        MUST(far[i] == near[i + (i < PAGE ? 2 : 1)]);
    MUST(!far[LONGEST]);
    /* A buffer that is sent again is read again. */
    for (uint8_t round = 1; round < 4; round++) {
        near[LONGEST - 1] = round;
        post_rdma(IBV_WR_RDMA_WRITE, (uintptr_t)far, far_mr->rkey, LONGEST);
        usleep(1000);
        MUST(far[LONGEST - 1] == round);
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
    MUST(!ibv_attach_mcast(qp, &group.grh.dgid, group.dlid) && ibv_destroy_qp(qp) == EBUSY);
    post_receive(qp);
    MUST(await(cq).byte_len == GRH_BYTES + 5);
}

static void speaker(void)
{
    connect_pair(IBV_QPT_UD, NULL);
    send_datagram(qp, ibv_create_ah(pd, &group), 0xffffff);
    MUST(!await(cq).status);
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
    MUST(await(cq).status == IBV_WC_SUCCESS);
    usleep(1000);
    post(qp, (struct ibv_send_wr){.opcode = IBV_WR_SEND}, 1);
    MUST(await(cq).status == IBV_WC_RETRY_EXC_ERR);
}

static void extended(void)
{
    struct ibv_cq_ex *timed = ibv_create_cq_ex(
        context,
        &(struct ibv_cq_init_attr_ex){
            .cqe = 8, .wc_flags = IBV_WC_STANDARD_FLAGS | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP});
    MUST(timed);
    cq = ibv_cq_ex_to_cq(timed);
    connect_pair(IBV_QPT_RC, NULL);
    struct ibv_qp_ex *ex = ibv_qp_to_qp_ex(qp);
    char text[] = "inline";
    ibv_wr_start(ex);
    ibv_wr_rdma_write(ex, far_mr->rkey, (uintptr_t)far);
    ibv_wr_set_inline_data(ex, near, 65);
    MUST(ibv_wr_complete(ex) == ENOMEM);
    ibv_wr_start(ex);
    ex->wr_id = 1;
    ibv_wr_rdma_write(ex, far_mr->rkey, (uintptr_t)far);
    ibv_wr_set_inline_data(ex, text, sizeof text);
    text[0] = 'x';
    ex->wr_id = 2;
    ibv_wr_rdma_read(ex, far_mr->rkey, (uintptr_t)far);
    ibv_wr_set_sge(ex, near_mr->lkey, (uintptr_t)near, sizeof text);
    uint64_t start_ns = now_ns();
    MUST(ibv_start_poll(timed, &(struct ibv_poll_cq_attr){0}) == ENOENT && !ibv_wr_complete(ex));
    usleep(1000);
    MUST(!ibv_start_poll(timed, &(struct ibv_poll_cq_attr){0}) && timed->wr_id == 1);
    MUST(ibv_wc_read_completion_ts(timed) - start_ns < 20000);
    MUST(!ibv_next_poll(timed) && timed->wr_id == 2 && !timed->status);
    MUST(ibv_wc_read_opcode(timed) == IBV_WC_RDMA_READ &&
         ibv_wc_read_byte_len(timed) == sizeof text);
    MUST(ibv_next_poll(timed) == ENOENT && strcmp((char *)near, "inline") == 0);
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
        MUST(ibv_wr_complete(ex) == EINVAL);
        ibv_wr_bind_mw(start_batch(good), ibv_alloc_mw(pd, IBV_MW_TYPE_1), 0,
                       &(struct ibv_mw_bind_info){far_mr, (uintptr_t)far, 1, 0});
        MUST(ibv_wr_complete(ex) == EINVAL);
    }
    ibv_wr_abort(start_batch(1));
    MUST(!post_batch(DEPTH - 2) && post_batch(3) == ENOMEM && !post_batch(2));
    MUST(post_batch(1) == ENOMEM);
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
        MUST(!ibv_wr_complete(ex));
    }
    for (uint32_t i = 0; i < READS_EACH; i++) {
        while (ibv_start_poll(shared_cq, &(struct ibv_poll_cq_attr){0}))
            continue;
        uint64_t wr_id = shared_cq->wr_id;
        usleep(10);
        MUST(!shared_cq->status && ibv_wc_read_byte_len(shared_cq) == wr_id);
        shared_bytes += wr_id;
        ibv_end_poll(shared_cq);
    }
    return NULL;
}

static void sharers(void)
{
    static uint32_t first_lengths[SHARERS] = {1, 1 + READS_EACH};
    MUST((shared_cq = ibv_create_cq_ex(
              context,
              &(struct ibv_cq_init_attr_ex){.cqe = DEPTH, .wc_flags = IBV_WC_STANDARD_FLAGS})));
    cq = ibv_cq_ex_to_cq(shared_cq);
    connect_pair(IBV_QPT_RC, NULL);
    pthread_t thread;
    MUST(!pthread_create(&thread, NULL, share, &first_lengths[1]));
    share(&first_lengths[0]);
    uint64_t count = (uint64_t)SHARERS * READS_EACH;
    MUST(!pthread_join(thread, NULL) && shared_bytes == count * (count + 1) / 2);
}

static void refusals(void)
{
    for (int i = 0; i < 2; i++)
        MUST(!ibv_open_xrcd(context, &(struct ibv_xrcd_init_attr){0}) && errno == EOPNOTSUPP);
    MUST(!ibv_alloc_dm(context, &(struct ibv_alloc_dm_attr){.length = 8}) && errno == EOPNOTSUPP);
    MUST(!ibv_reg_mr(pd, far, PAGE, IBV_ACCESS_ON_DEMAND) && errno == EOPNOTSUPP);
    MUST(ibv_query_ece(qp, &(struct ibv_ece){0}) == EOPNOTSUPP);
}

/* The library finds these by itself. */
static void mistakes(void)
{
    struct ibv_ah_attr address = own_address();
    address.port_num = 0;
    MUST(!ibv_create_ah(pd, &address) && errno == EINVAL);
    MUST(!ibv_create_cq(context, 1, NULL, NULL, 1) && errno == EINVAL);
    ibv_wr_set_inline_data(start_batch(1), near, PAGE);
    MUST(ibv_wr_complete(ibv_qp_to_qp_ex(qp)) == ENOMEM);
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
    MUST((qp = ibv_create_qp_ex(context, &init)));
    MUST(init.cap.max_send_sge == 1 && init.cap.max_recv_sge == 1);
    bring_up(qp, qp);
    post_receive(qp);
    struct ibv_qp_ex *ex = start_batch(0);
    ibv_wr_send(ex);
    ibv_wr_set_sge(ex, near_mr->lkey, (uintptr_t)near, 3);
    MUST(!ibv_wr_complete(ex) && await(peer_cq).byte_len == 3);
    struct ibv_srq_init_attr shared = {.attr.max_wr = 1};
    post_receive(make_qp(IBV_QPT_RC, cq, ibv_create_srq(pd, &shared)));
    MUST(shared.attr.max_sge == 1);
}

static void unmapped(void)
{
    munmap(far + PAGE, PAGE);
    MUST(write_to((uintptr_t)far, far_mr->rkey, BYTES) == IBV_WC_SUCCESS);
    MUST(far[0] == near[0] && far[BYTES - 1] == near[BYTES - 1]);
}

static void hazards(void)
{
    post_rdma(IBV_WR_RDMA_WRITE, (uintptr_t)far, far_mr->rkey, 8);
    near[3]++;
    await(cq);
    post_rdma(IBV_WR_RDMA_READ, (uintptr_t)far, far_mr->rkey, 8);
    post_rdma(IBV_WR_RDMA_WRITE, (uintptr_t)far, far_mr->rkey, 8);
    MUST(!await(cq).status && !await(cq).status);
}

/* The child has the same addresses, and other bytes there. */
static void forks(void)
{
    pid_t child = fork();
    if (!child) {
        MUST(ibv_dereg_mr(far_mr) == EINVAL);
        MUST((pd = ibv_alloc_pd(context)) &&
             (cq = peer_cq = ibv_create_cq(context, 4, NULL, NULL, 0)));
        MUST((near_mr = ibv_reg_mr(pd, near, PAGE, ALL)) &&
             (far_mr = ibv_reg_mr(pd, far, PAGE, ALL)));
        connect_pair(IBV_QPT_RC, NULL);
        near[0] = 99;
        MUST(!write_to((uintptr_t)far, far_mr->rkey, 1) && far[0] == 99);
        exit(0);
    }
    int status = 1;
    MUST(waitpid(child, &status, 0) == child && status == 0 && far[0] == 0);
    MUST(!write_to((uintptr_t)far, far_mr->rkey, 1) && far[0] == 1);
}

static void *work_late(void *is_last)
{
    usleep(is_last ? 2000 : 1000);
    memset(far, 0, BYTES);
    MUST((far_mr = ibv_reg_mr(pd, far, PAGE, ALL)));
    post_rdma(IBV_WR_RDMA_WRITE, (uintptr_t)far, far_mr->rkey, 1);
    while (!*(volatile uint8_t *)far)
        continue;
    MUST(!await(cq).status && far[0] == near[0]);
    return NULL;
}

/* The first thread ends, and then the second. Memory is still reached. */
static void survivors(void)
{
    pthread_t thread;
    MUST(!pthread_create(&thread, NULL, work_late, NULL));
    MUST(!pthread_create(&thread, NULL, work_late, &qp));
    pthread_exit(NULL);
}

MAIN_OF_CASES_AFTER(set_up(), CASE(operations), CASE(chain), CASE(regions), CASE(windows),
                    CASE(domains), CASE(gids), CASE(channels), CASE(unacknowledged),
                    CASE(async_events), CASE(datagrams), CASE(extended), CASE(member),
                    CASE(speaker), CASE(quitter), CASE(forsaken), CASE(refusals), CASE(unmapped),
                    CASE(hazards), CASE(forks), CASE(further_lids), CASE(static_rates),
                    CASE(overwrites), CASE(batches), CASE(survivors), CASE(sharers), CASE(mistakes),
                    CASE(least_lists))
