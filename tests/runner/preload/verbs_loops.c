/* verbs_loops CASE: a loop that waits by polling, querying or posting. Some never end. */
#include <fcntl.h>
#include <sched.h>

#include "tests/runner/preload/verbs_pair.h"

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
    MUST(!ibv_poll_cq(cq, 1, &wc) && !ibv_poll_cq(peer_cq, 1, &wc));
}

static void idle_loops(void)
{
    uint64_t start_ns = now_ns();
    while (now_ns() - start_ns < 2000000000)
        poll_both_in_vain();
    MUST(now_ns() - start_ns < 2050000000);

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
    MUST(now_ns() - start_ns < 1100000000);

    signal(SIGALRM, tell);
    start_ns = now_ns();
    for (alarm(50); !is_told;)
        poll_both_in_vain();
    MUST(now_ns() - start_ns - 50000000000 < 10000);

    pthread_t thread;
    is_told = 0;
    start_ns = now_ns();
    for (pthread_create(&thread, NULL, tell_late, NULL); !is_told;)
        poll_both_in_vain();
    MUST(now_ns() - start_ns - 100000000000 < 100000);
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
        MUST(laps < (lock ? 200000 : 10000)); /* with nothing between, polls count for 1 us each */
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
            MUST(!pthread_create(&threads[i], NULL, poll_in_company, locks ? &turns : NULL));
        usleep(100000);
        uint64_t start_ns = now_ns();
        post_rdma(IBV_WR_RDMA_WRITE, (uintptr_t)far, far_mr->rkey, 1);
        MUST(!pthread_join(threads[0], NULL) && !pthread_join(threads[1], NULL));
        MUST(now_ns() - start_ns < 10000);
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
    MUST(!fcntl(channel->fd, F_SETFL, O_NONBLOCK) && !ibv_req_notify_cq(cq, 0));
    MUST(!pthread_create(&thread, NULL, write_late, &far_mr->rkey));
    while (ibv_get_cq_event(channel, &told, &(void *){NULL}))
        MUST(errno == EAGAIN);

    struct ibv_send_wr *bad, wr = {.opcode = IBV_WR_RDMA_WRITE};
    for (int i = 1; i < DEPTH; i++)
        MUST(!ibv_post_send(qp, &wr, &bad));
    MUST(!pthread_create(&thread, NULL, poll_late, NULL));
    while (ibv_post_send(qp, &wr, &bad))
        MUST(errno == ENOMEM);

    static uint32_t no_key;
    struct ibv_async_event event;
    connect_pair(IBV_QPT_RC, NULL);
    MUST(!fcntl(context->async_fd, F_SETFL, O_NONBLOCK));
    MUST(!pthread_create(&thread, NULL, write_late, &no_key));
    while (ibv_get_async_event(context, &event))
        MUST(errno == EAGAIN);

    connect_pair(IBV_QPT_RC, NULL);
    MUST(!pthread_create(&thread, NULL, write_late, &no_key));
    while (qp->state != IBV_QPS_ERR)
        for (int i = 0; i < 2; i++)
            MUST(!ibv_query_qp(i ? qp : peer, &(struct ibv_qp_attr){0}, IBV_QP_STATE,
                               &(struct ibv_qp_init_attr){0}));
    MUST(now_ns() - start_ns < 4 * UINT64_C(1050000));
}

/* The scenario takes the link down at 5 ms. */
static void port_watcher(void)
{
    struct ibv_port_attr port = {.state = IBV_PORT_ACTIVE};
    while (port.state == IBV_PORT_ACTIVE)
        MUST(!ibv_query_port(context, 1, &port));
    MUST(now_ns() - 5000000 < 5000000 / 32);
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
        MUST(!ibv_post_send(is_peers ? peer : qp, &wr, &bad) || errno == ENOMEM);
}

/* It polls the wrong CQ. */
static void endless_posts_and_polls(void)
{
    struct ibv_send_wr *bad, wr = {.opcode = IBV_WR_RDMA_WRITE};
    for (;;)
        MUST(!ibv_post_send(qp, &wr, &bad) || !ibv_poll_cq(peer_cq, 1, &(struct ibv_wc){0}));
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
    MUST(!pthread_create(&thread, NULL, poll_very_late, NULL));
    struct ibv_send_wr *bad, wr = {.opcode = IBV_WR_RDMA_WRITE};
    for (int posted = 0; posted <= DEPTH;)
        posted += !ibv_post_send(qp, &wr, &bad);
    MUST(now_ns() / 1000000 == 100000);

    volatile bool *stops =
        mmap(NULL, sizeof *stops, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (!fork()) {
        *stops = !sleep(100);
        _exit(0);
    }
    while (!*stops)
        MUST(ibv_post_send(qp, &wr, &bad) == ENOMEM);
}

MAIN_OF_CASES_AFTER(set_up(), CASE(idle_loops), CASE(busy_loops), CASE(port_watcher), CASE(company),
                    CASE(endless), CASE(endless_with_clock), CASE(endless_posts),
                    CASE(endless_posts_and_polls), CASE(late_room))
