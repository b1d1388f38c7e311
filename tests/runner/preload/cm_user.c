/* Uses librdmacm as `cm_user TRIAL [HOST]`, and exits with 1 at the first surprise. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <rdma/rdma_verbs.h>
#include <rdma/rsocket.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define FAILS(call, error) EXPECT((call) == -1 && errno == (error))

enum {
    PORT = 7000,
    TIMEOUT_MS = 2000,
    CROWD = 24,
};

static struct rdma_event_channel *channel;
static const char *peer;

static void expect(bool holds, const char *what, int line)
{
    if (!holds) {
        fprintf(stderr, "line %d: %s (errno %d)\n", line, what, errno);
        exit(1);
    }
}

static struct rdma_cm_id *new_id(void)
{
    struct rdma_cm_id *id = NULL;
    EXPECT(!rdma_create_id(channel, &id, &channel, RDMA_PS_TCP));
    return id;
}

static int bind_to(struct rdma_cm_id *id, const char *ip, uint16_t port)
{
    struct sockaddr_in address = {AF_INET, htons(port), {inet_addr(ip)}, {0}};
    return rdma_bind_addr(id, (struct sockaddr *)&address);
}

static struct rdma_cm_event *get(enum rdma_cm_event_type type, int status)
{
    struct rdma_cm_event *event = NULL;
    EXPECT(!rdma_get_cm_event(channel, &event));
    printf("%s %d\n", rdma_event_str(event->event), event->status);
    EXPECT(event->event == type && event->status == status);
    return event;
}

static void await(enum rdma_cm_event_type type, int status)
{
    EXPECT(!rdma_ack_cm_event(get(type, status)));
}

static void add_qp(struct rdma_cm_id *id)
{
    struct ibv_qp_init_attr init = {.cap = {4, 4, 1, 1, 0}, .qp_type = IBV_QPT_RC};
    EXPECT(!rdma_create_qp(id, NULL, &init) && id->send_cq && id->recv_cq_channel);
    EXPECT(init.cap.max_inline_data == 60);
}

static struct ibv_qp_attr query(struct rdma_cm_id *id)
{
    struct ibv_qp_attr attr;
    struct ibv_qp_init_attr init;
    EXPECT(!ibv_query_qp(id->qp, &attr, IBV_QP_STATE | IBV_QP_AV | IBV_QP_TIMEOUT, &init));
    return attr;
}

static void resolve(struct rdma_cm_id *id)
{
    struct rdma_addrinfo *info = NULL;
    EXPECT(!rdma_getaddrinfo(peer, "7000", NULL, &info) && info->ai_qp_type == IBV_QPT_RC);
    EXPECT(!rdma_resolve_addr(id, NULL, info->ai_dst_addr, TIMEOUT_MS));
    rdma_freeaddrinfo(info);
}

static struct rdma_cm_id *route(struct rdma_cm_id *id)
{
    resolve(id);
    await(RDMA_CM_EVENT_ADDR_RESOLVED, 0);
    EXPECT(id->verbs && id->port_num == 1 && rdma_get_dst_port(id) == htons(PORT));
    EXPECT(!rdma_resolve_route(id, TIMEOUT_MS));
    await(RDMA_CM_EVENT_ROUTE_RESOLVED, 0);
    EXPECT(id->route.num_paths == 1);
    add_qp(id);
    return id;
}

static struct rdma_cm_id *listener(int backlog)
{
    struct rdma_cm_id *id = new_id();
    EXPECT(!bind_to(id, "0.0.0.0", PORT) && !id->verbs && !rdma_listen(id, backlog));
    return id;
}

static struct rdma_cm_id *take_request(void)
{
    struct rdma_cm_event *event = get(RDMA_CM_EVENT_CONNECT_REQUEST, 0);
    struct rdma_cm_id *id = event->id;
    EXPECT(id->context == &channel && id->verbs && event->param.conn.private_data_len == 56);
    EXPECT(!rdma_ack_cm_event(event));
    return id;
}

static void ports(void)
{
    int yes = 1, count = 0;
    struct rdma_cm_id *a = new_id(), *b = new_id(), *c = new_id();
    FAILS(bind_to(a, "10.0.0.2", PORT), EADDRNOTAVAIL);
    EXPECT(!rdma_set_option(a, RDMA_OPTION_ID, RDMA_OPTION_ID_REUSEADDR, &yes, sizeof yes));
    EXPECT(!rdma_set_option(b, RDMA_OPTION_ID, RDMA_OPTION_ID_REUSEADDR, &yes, sizeof yes));
    EXPECT(!bind_to(a, "10.0.0.1", PORT) && !bind_to(b, "0.0.0.0", PORT));
    struct ibv_context **devices = rdma_get_devices(&count);
    EXPECT(count == 1 && devices[0] == a->verbs && !devices[1]);
    rdma_free_devices(devices);
    FAILS(bind_to(a, "10.0.0.1", PORT + 1), EINVAL);
    FAILS(bind_to(c, "0.0.0.0", PORT), EADDRINUSE);
    FAILS(rdma_listen(a, 1), EADDRINUSE);
    EXPECT(!rdma_destroy_id(b) && !rdma_listen(a, 1));
    EXPECT(!rdma_listen(c, 1) && ntohs(rdma_get_src_port(c)) >= 32768);
    FAILS(rdma_resolve_route(c, TIMEOUT_MS), EINVAL);
    FAILS(rdma_disconnect(a), EINVAL);
    struct ibv_srq_init_attr srq = {.attr = {4, 1, 0}};
    EXPECT(!rdma_create_srq(a, NULL, &srq) && a->srq->pd == a->pd);
    rdma_destroy_srq(a);
}

/* Time passes in a loop that never blocks. */
static void spinner(void)
{
    struct rdma_cm_event *event;
    EXPECT(!rdma_connect(route(new_id()), NULL) && !fcntl(channel->fd, F_SETFL, O_NONBLOCK));
    while (rdma_get_cm_event(channel, &event))
        EXPECT(errno == EAGAIN);
    EXPECT(event->event == RDMA_CM_EVENT_REJECTED);
}

static void channels(void)
{
    struct rdma_event_channel *first = channel;
    struct rdma_cm_event *event;
    struct rdma_cm_id *id = new_id();
    struct pollfd wanted = {first->fd, POLLIN, 0};
    EXPECT(!fcntl(first->fd, F_SETFL, O_NONBLOCK) && poll(&wanted, 1, 1) == 0);
    FAILS(rdma_get_cm_event(first, &event), EAGAIN);
    resolve(id);
    EXPECT(poll(&wanted, 1, -1) == 1);
    channel = rdma_create_event_channel();
    EXPECT(!rdma_migrate_id(id, channel) && poll(&wanted, 1, 0) == 0);
    await(RDMA_CM_EVENT_ADDR_RESOLVED, 0);
    EXPECT(!rdma_migrate_id(id, NULL) && !rdma_resolve_route(id, TIMEOUT_MS));
    EXPECT(id->event->event == RDMA_CM_EVENT_ROUTE_RESOLVED);
    add_qp(id);
    FAILS(rdma_connect(id, NULL), ECONNREFUSED);
    EXPECT(id->event->status == 8 && query(id).qp_state == IBV_QPS_ERR);
    rdma_destroy_ep(id);
}

static void nowhere(void)
{
    resolve(new_id());
    await(RDMA_CM_EVENT_ADDR_ERROR, -ETIMEDOUT);
}

static void unreachable(void)
{
    struct rdma_cm_id *id = route(new_id());
    sleep(1);
    EXPECT(!rdma_connect(id, NULL));
    await(RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT);
}

static void serve(void)
{
    listener(1);
    struct rdma_cm_id *id = take_request();
    add_qp(id);
    EXPECT(!rdma_accept(id, NULL) && query(id).qp_state == IBV_QPS_RTS);
    await(RDMA_CM_EVENT_ESTABLISHED, 0);
    FAILS(rdma_notify(id, IBV_EVENT_COMM_EST), EISCONN);
    printf("sl %u timeout %u\n", query(id).ah_attr.sl, query(id).timeout);
    await(RDMA_CM_EVENT_DISCONNECTED, 0);
}

static void connect_and_exit(void)
{
    uint8_t type_of_service = 3 << 5, timeout = 11, data[57] = {0};
    struct rdma_cm_id *id = new_id();
    EXPECT(!rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &type_of_service, 1));
    EXPECT(!rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout, 1));
    route(id);
    FAILS(rdma_connect(id, &(struct rdma_conn_param){.initiator_depth = 254}), EINVAL);
    FAILS(rdma_connect(id, &(struct rdma_conn_param){.private_data = data, .private_data_len = 57}),
          EINVAL);
    EXPECT(!rdma_connect(id, NULL));
    await(RDMA_CM_EVENT_ESTABLISHED, 0);
    EXPECT(query(id).timeout == timeout);
    sleep(1);
}

/* The second request finds the backlog full, and comes again. */
static void backlog(void)
{
    struct rdma_cm_id *server = listener(1), *first = route(new_id()), *second = route(new_id());
    struct pollfd wanted = {channel->fd, POLLIN, 0};
    EXPECT(!rdma_connect(first, NULL) && !rdma_connect(second, NULL));
    EXPECT(!rdma_reject(take_request(), "no", 3));
    struct rdma_cm_event *event = get(RDMA_CM_EVENT_REJECTED, 28);
    EXPECT(event->id == first && !strcmp(event->param.conn.private_data, "no"));
    EXPECT(!rdma_ack_cm_event(event) && poll(&wanted, 1, 4000) == 0 && poll(&wanted, 1, 400) == 1);
    EXPECT(!rdma_destroy_id(server));
    await(RDMA_CM_EVENT_REJECTED, 28);
}

/* Answers one number with the next. */
static void *answer(void *subject)
{
    struct rdma_cm_id *id = subject;
    uint32_t number = 0;
    struct ibv_wc done;
    add_qp(id);
    struct ibv_mr *region = rdma_reg_msgs(id, &number, sizeof number);
    EXPECT(!rdma_post_recv(id, NULL, &number, sizeof number, region) && !rdma_accept(id, NULL));
    EXPECT(rdma_get_recv_comp(id, &done) == 1 && !done.status);
    number++;
    EXPECT(!rdma_post_send(id, NULL, &number, sizeof number, NULL, IBV_SEND_INLINE));
    EXPECT(!rdma_dereg_mr(region));
    return NULL;
}

/* A loop around poll(), with a thread for each connection. */
static void serve_a_crowd(void)
{
    static pthread_t threads[CROWD];
    struct rdma_cm_id *server = listener(CROWD);
    EXPECT(!fcntl(channel->fd, F_SETFL, O_NONBLOCK));
    for (int started = 0, ended = 0; ended < CROWD;) {
        struct rdma_cm_event *event = NULL;
        EXPECT(poll(&(struct pollfd){channel->fd, POLLIN, 0}, 1, -1) == 1);
        EXPECT(!rdma_get_cm_event(channel, &event) && !event->status);
        struct rdma_cm_id *id = event->id;
        enum rdma_cm_event_type type = event->event;
        EXPECT(!rdma_ack_cm_event(event));
        if (type == RDMA_CM_EVENT_CONNECT_REQUEST) {
            EXPECT(started < CROWD);
            id->context = &threads[started++];
            EXPECT(!pthread_create(id->context, NULL, answer, id));
        } else if (type == RDMA_CM_EVENT_DISCONNECTED) {
            EXPECT(!rdma_disconnect(id) && !pthread_join(*(pthread_t *)id->context, NULL));
            rdma_destroy_ep(id);
            ended++;
        }
    }
    EXPECT(!rdma_destroy_id(server));
    puts("all served");
}

static struct rdma_cm_id *endpoint(const char *host, enum ibv_qp_type type)
{
    struct rdma_addrinfo *info = NULL;
    struct rdma_addrinfo hints = {.ai_flags = host ? 0 : RAI_PASSIVE, .ai_qp_type = (int)type};
    struct ibv_qp_init_attr init = {.cap = {4, 4, 1, 1, 0}};
    struct rdma_cm_id *id = NULL;
    EXPECT(!rdma_getaddrinfo(host, "7000", &hints, &info));
    EXPECT(!rdma_create_ep(&id, info, NULL, &init));
    rdma_freeaddrinfo(info);
    return id;
}

static void *ask(void *ids)
{
    struct rdma_cm_id *id = *(struct rdma_cm_id **)ids = endpoint(peer, IBV_QPT_RC);
    uint32_t number = 0, question = id->qp->qp_num;
    struct ibv_wc done;
    struct ibv_mr *region = rdma_reg_msgs(id, &number, sizeof number);
    EXPECT(!rdma_post_recv(id, NULL, &number, sizeof number, region) && !rdma_connect(id, NULL));
    EXPECT(!rdma_post_send(id, NULL, &question, sizeof question, NULL, IBV_SEND_INLINE));
    EXPECT(rdma_get_recv_comp(id, &done) == 1 && !done.status && number == question + 1);
    EXPECT(!rdma_dereg_mr(region));
    return NULL;
}

static void ask_at_once(struct rdma_cm_id *ids[CROWD / 2])
{
    pthread_t threads[CROWD / 2];
    for (int i = 0; i < CROWD / 2; i++)
        EXPECT(!pthread_create(&threads[i], NULL, ask, &ids[i]));
    for (int i = 0; i < CROWD / 2; i++)
        EXPECT(!pthread_join(threads[i], NULL));
}

static void ask_and_leave(void)
{
    struct rdma_cm_id *ids[CROWD / 2];
    ask_at_once(ids);
    for (int i = 0; i < CROWD / 2; i++) {
        EXPECT(!rdma_disconnect(ids[i]) && ids[i]->event->event == RDMA_CM_EVENT_DISCONNECTED);
        rdma_destroy_ep(ids[i]);
    }
}

static void ask_and_die(void)
{
    struct rdma_cm_id *ids[CROWD / 2];
    ask_at_once(ids);
    raise(SIGKILL);
}

/* The end that is given no host is the passive one. */
static struct rdma_cm_id *meet(void)
{
    struct rdma_cm_id *id;
    if (peer) {
        id = route(new_id());
        EXPECT(!rdma_connect(id, NULL));
    } else {
        listener(1);
        add_qp(id = take_request());
        EXPECT(!rdma_accept(id, NULL));
    }
    await(RDMA_CM_EVENT_ESTABLISHED, 0);
    return id;
}

/* Over a long way the DREQs cross. Each end hears of it once, and still owes a DREP. */
static void part_at_once(void)
{
    struct rdma_cm_id *id = meet();
    usleep(peer ? 100 : 0); /* part of the RTU's way */
    EXPECT(!rdma_disconnect(id));
    await(RDMA_CM_EVENT_DISCONNECTED, 0);
    EXPECT(!rdma_disconnect(id));
    await(RDMA_CM_EVENT_TIMEWAIT_EXIT, 0);
    EXPECT(poll(&(struct pollfd){channel->fd, POLLIN, 0}, 1, 100000) == 0);
}

static void ignore_the_disconnection(void)
{
    meet();
    await(RDMA_CM_EVENT_DISCONNECTED, 0);
    await(RDMA_CM_EVENT_TIMEWAIT_EXIT, 0);
}

/* The listener that is left matters, not the ID that was used last. */
static void close_one_of_two_ports(void)
{
    struct rdma_cm_id *other = new_id();
    listener(1);
    EXPECT(!rdma_listen(other, 1) && !rdma_destroy_id(other));
    take_request();
}

static void meet_for_datagrams(void)
{
    struct rdma_cm_id *first = endpoint(peer, IBV_QPT_UD), *id = NULL;
    if (peer) {
        EXPECT(!rdma_connect(first, NULL) && first->event->param.ud.qkey == RDMA_UDP_QKEY);
        return;
    }
    EXPECT(!rdma_listen(first, 1) && !rdma_get_request(first, &id) && !rdma_accept(id, NULL));
    rdma_destroy_ep(first);
    rdma_destroy_ep(id);
}

static void forget_to_acknowledge(void)
{
    struct rdma_cm_id *id = new_id();
    resolve(id);
    get(RDMA_CM_EVENT_ADDR_RESOLVED, 0);
    rdma_destroy_id(id);
}

static void unsupported(void)
{
    struct ibv_ece ece;
    FAILS(rsocket(AF_INET, SOCK_STREAM, 0), EOPNOTSUPP);
    FAILS(rsocket(AF_INET, SOCK_STREAM, 0), EOPNOTSUPP);
    FAILS(rdma_get_remote_ece(new_id(), &ece), EOPNOTSUPP);
}

#define TRIAL(function)                                                                            \
    {                                                                                              \
#function, function                                                                        \
    }

int main(int count, char **words)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } trials[] = {
        TRIAL(ports),
        TRIAL(channels),
        TRIAL(spinner),
        TRIAL(nowhere),
        TRIAL(unreachable),
        TRIAL(serve),
        TRIAL(connect_and_exit),
        TRIAL(backlog),
        TRIAL(forget_to_acknowledge),
        TRIAL(unsupported),
        TRIAL(serve_a_crowd),
        TRIAL(ask_and_leave),
        TRIAL(ask_and_die),
        TRIAL(part_at_once),
        TRIAL(ignore_the_disconnection),
        TRIAL(close_one_of_two_ports),
        TRIAL(meet_for_datagrams),
    };
    for (size_t i = 0; count > 1 && i < sizeof trials / sizeof *trials; i++) {
        if (strcmp(words[1], trials[i].name) == 0) {
            peer = words[2];
            channel = rdma_create_event_channel();
            trials[i].run();
            return 0;
        }
    }
    return 2;
}
