/*
 * The server has a letter in its mailbox. The client fetches it with a Read, and empties the box
 * with a Write. There is one bug.
 *
 *     gcc -o mailbox mailbox.c -libverbs
 *     ./mailbox            the server
 *     ./mailbox SERVER     the client
 */
#include <errno.h>
#include <infiniband/verbs.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PORT "18515"
#define LETTER "Meet at noon"

static struct {
    char box[16], copy[16], blank[16];
} memory;

/* What each side must know of the other. */
struct card {
    uint64_t box;
    uint32_t rkey, qp_num;
    uint64_t lid;
};

static void check(int holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "%s failed: %s\n", what, strerror(errno));
        exit(2);
    }
}

/* Cards go over TCP, since a QP cannot talk before it knows its peer. */
static int meet(const char *server)
{
    struct addrinfo *address = NULL;
    struct addrinfo hints = {
        .ai_flags = AI_PASSIVE, .ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
    check(getaddrinfo(server, PORT, &hints, &address) == 0, "getaddrinfo");
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (server) {
        check(connect(fd, address->ai_addr, address->ai_addrlen) == 0, "connect");
    } else {
        check(bind(fd, address->ai_addr, address->ai_addrlen) == 0 && listen(fd, 1) == 0, "listen");
        fd = accept(fd, NULL, NULL);
    }
    freeaddrinfo(address);
    return fd;
}

static void exchange(int fd, const struct card *mine, struct card *theirs)
{
    check(write(fd, mine, sizeof *mine) == sizeof *mine, "write");
    check(recv(fd, theirs, sizeof *theirs, MSG_WAITALL) == sizeof *theirs, "recv");
}

static void connect_qp(struct ibv_qp *qp, const struct card *peer)
{
    struct ibv_qp_attr attr = {
        .qp_state = IBV_QPS_INIT,
        .port_num = 1,
        .qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE,
        .path_mtu = IBV_MTU_1024,
        .dest_qp_num = peer->qp_num,
        .ah_attr = {.dlid = (uint16_t)peer->lid, .port_num = 1},
        .max_dest_rd_atomic = 1,
        .max_rd_atomic = 1,
        .min_rnr_timer = 12,
        .timeout = 14,
        .retry_cnt = 7,
    };
    int mask = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
    check(ibv_modify_qp(qp, &attr, mask) == 0, "INIT");
    attr.qp_state = IBV_QPS_RTR;
    mask = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
           IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
    check(ibv_modify_qp(qp, &attr, mask) == 0, "RTR");
    attr.qp_state = IBV_QPS_RTS;
    mask = IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
           IBV_QP_MAX_QP_RD_ATOMIC;
    check(ibv_modify_qp(qp, &attr, mask) == 0, "RTS");
}

static int fetch_letter(struct ibv_qp *qp, uint32_t lkey, const struct card *peer)
{
    struct ibv_sge copy = {(uintptr_t)memory.copy, sizeof memory.copy, lkey};
    struct ibv_sge blank = {(uintptr_t)memory.blank, sizeof memory.blank, lkey};
    struct ibv_send_wr empty = {.wr_id = 2,
                                .opcode = IBV_WR_RDMA_WRITE,
                                .send_flags = IBV_SEND_SIGNALED,
                                .sg_list = &blank,
                                .num_sge = 1,
                                .wr.rdma = {peer->box, peer->rkey}};
    struct ibv_send_wr fetch = {.wr_id = 1,
                                .next = &empty,
                                .opcode = IBV_WR_RDMA_READ,
                                .sg_list = &copy,
                                .num_sge = 1,
                                .wr.rdma = {peer->box, peer->rkey}};
    struct ibv_send_wr *bad = NULL;
    check(ibv_post_send(qp, &fetch, &bad) == 0, "ibv_post_send");
    struct ibv_wc wc;
    int count = 0;
    while (count == 0)
        count = ibv_poll_cq(qp->send_cq, 1, &wc);
    check(count == 1 && wc.status == IBV_WC_SUCCESS, "a request");
    printf("The letter says \"%s\"\n", memory.copy);
    return strcmp(memory.copy, LETTER) != 0;
}

int main(int argc, char **argv)
{
    const char *server = argc > 1 ? argv[1] : NULL;
    if (!server)
        memcpy(memory.box, LETTER, sizeof LETTER);

    struct ibv_device **devices = ibv_get_device_list(NULL);
    check(devices && devices[0], "ibv_get_device_list");
    struct ibv_context *context = ibv_open_device(devices[0]);
    struct ibv_port_attr port;
    check(context && ibv_query_port(context, 1, &port) == 0, "ibv_open_device");
    struct ibv_pd *pd = ibv_alloc_pd(context);
    struct ibv_cq *cq = ibv_create_cq(context, 4, NULL, NULL, 0);
    check(pd && cq, "ibv_alloc_pd or ibv_create_cq");
    struct ibv_mr *mr =
        ibv_reg_mr(pd, &memory, sizeof memory,
                   IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE);
    struct ibv_qp_init_attr init = {
        .send_cq = cq, .recv_cq = cq, .cap = {2, 1, 1, 1, 0}, .qp_type = IBV_QPT_RC};
    struct ibv_qp *qp = ibv_create_qp(pd, &init);
    check(mr && qp, "ibv_reg_mr or ibv_create_qp");

    struct card mine = {(uintptr_t)memory.box, mr->rkey, qp->qp_num, port.lid}, peer;
    int fd = meet(server);
    exchange(fd, &mine, &peer);
    connect_qp(qp, &peer);
    exchange(fd, &mine, &peer); /* both are ready */
    int is_wrong = server ? fetch_letter(qp, mr->lkey, &peer) : 0;
    exchange(fd, &mine, &peer); /* the client has finished */
    return is_wrong;
}
