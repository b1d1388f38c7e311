/* Starts, writes and ends in the ways that test_launch.py asks for. */
#include <errno.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runner/preload/hand_over.h"

enum {
    FLOOD_LINES = 100000,
    PORT = 7000,
};

/* Past the preloaded library, which stands in even for syscall(). */
static int64_t kernel_call(int64_t number, uint64_t first, uint64_t second, uint64_t third)
{
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third)
                     : "rcx", "r11", "memory");
    return number;
}

/* It runs before any library has started, and succeeds if it cannot have a real socket. */
static void leave_early(int count, char **words, char **variables)
{
    (void)variables;
    if (count > 1 && strcmp(words[1], "early") == 0)
        kernel_call(SYS_exit_group,
                    kernel_call(SYS_socket, AF_INET, SOCK_STREAM, 0) != -EAFNOSUPPORT, 0, 0);
}
__attribute__((section(".preinit_array"), used)) static __typeof__(&leave_early) const early =
    leave_early;

static int print_words(char **words)
{
    for (; *words; words++)
        printf("[%s]", *words);
    printf(" %s %d\n", getenv("COLOUR") ? getenv("COLOUR") : "-", getchar());
    return 0;
}

static int print_addresses(char **words)
{
    void *heap = malloc(1);
    printf("%p %p %p\n", (void *)&words, heap, (void *)stdout);
    free(heap);
    return 0;
}

static int crash(char **words)
{
    (void)words;
    puts("last words");
    __builtin_trap();
}

static int print_bytes(char **words)
{
    (void)words;
    static const char bytes[] = "a\033[2J\0b\tc\r\xff\n<b>open";
    fwrite(bytes, 1, sizeof bytes - 1, stdout);
    fputs("complaint\n", stderr);
    return 0;
}

static int flood(char **words)
{
    (void)words;
    for (int i = 0; i < FLOOD_LINES; i++)
        fprintf(i % 2 ? stderr : stdout, "%063d\n", i);
    return 0;
}

/* It leaves a grandchild in a session of its own, says who they all are, and keeps its turn. */
static int linger(char **words)
{
    (void)words;
    bool is_first = kernel_call(SYS_fork, 0, 0, 0) != 0;
    if (!is_first) {
        kernel_call(SYS_setsid, 0, 0, 0);
        kernel_call(SYS_fork, 0, 0, 0);
    }
    char line[32];
    int length = snprintf(line, sizeof line, "pid %d\n", (int)kernel_call(SYS_getpid, 0, 0, 0));
    kernel_call(SYS_write, STDOUT_FILENO, (uintptr_t)line, (uint64_t)length);
    while (kernel_call(SYS_pause, 0, 0, 0) == -EINTR)
        continue;
    return 1;
}

static int scribble(char **words)
{
    const char *path = getenv(MAPPING_VARIABLE);
    int fd = path ? open(path, O_RDWR) : -1;
    struct mapping *mapping =
        mmap(NULL, sizeof *mapping, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapping == MAP_FAILED || ftruncate(fd, 0) == 0)
        return 1;
    memset(&mapping->message, (int)strtol(words[0], NULL, 0), sizeof mapping->message);
    mapping->message.spent_ps = 0;
    mapping->running_slot = UINT32_MAX;
    mapping->bell = UINT32_MAX;
    kernel_call(SYS_exit_group, 0, 0, 0);
    return 1;
}

static int meet(bool listens)
{
    struct sockaddr_in address = {AF_INET, htons(PORT), {htonl(INADDR_LOOPBACK)}, {0}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (!listens)
        return connect(fd, (struct sockaddr *)&address, sizeof address) != 0;
    puts("listening");
    return bind(fd, (struct sockaddr *)&address, sizeof address) != 0 || listen(fd, 1) != 0 ||
           accept(fd, NULL, NULL) < 0;
}

/* Registering memory takes virtual time, in which a client must not start. */
static int serve(char **words)
{
    (void)words;
    static char buffer[1 << 20];
    struct ibv_pd *pd = ibv_alloc_pd(ibv_open_device(*ibv_get_device_list(NULL)));
    struct timespec start, now;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (int i = 0; i < 100; i++)
        clock_gettime(CLOCK_MONOTONIC, &now);
    return !ibv_reg_mr(pd, buffer, sizeof buffer, 0) || meet(true);
}

static int call(char **words)
{
    (void)words;
    return meet(false);
}

/* A QP sends to itself, with no receive posted. */
static int send_unasked(char **words)
{
    (void)words;
    struct ibv_context *context = ibv_open_device(*ibv_get_device_list(NULL));
    struct ibv_port_attr port;
    ibv_query_port(context, 1, &port);
    struct ibv_cq *cq = ibv_create_cq(context, 2, NULL, NULL, 0);
    struct ibv_qp_init_attr init = {
        .send_cq = cq, .recv_cq = cq, .cap = {1, 1, 1, 1, 0}, .qp_type = IBV_QPT_RC};
    struct ibv_qp *qp = ibv_create_qp(ibv_alloc_pd(context), &init);
    struct ibv_qp_attr attr = {.port_num = 1,
                               .path_mtu = IBV_MTU_1024,
                               .dest_qp_num = qp->qp_num,
                               .ah_attr = {.dlid = port.lid, .port_num = 1},
                               .min_rnr_timer = 12,
                               .timeout = 14,
                               .rnr_retry = 7};
    static const int masks[] = {
        [IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
        [IBV_QPS_RTR] = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                        IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
        [IBV_QPS_RTS] = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
                        IBV_QP_MAX_QP_RD_ATOMIC};
    for (attr.qp_state = IBV_QPS_INIT; attr.qp_state <= IBV_QPS_RTS; attr.qp_state++)
        if (ibv_modify_qp(qp, &attr, IBV_QP_STATE | masks[attr.qp_state]) != 0)
            return 1;
    struct ibv_send_wr request = {.opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED}, *bad;
    if (ibv_post_send(qp, &request, &bad) != 0)
        return 1;
    struct ibv_wc wc;
    while (ibv_poll_cq(cq, 1, &wc) == 0)
        continue;
    return 1;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int (*run)(char **words);
    } modes[] = {{"words", print_words}, {"addresses", print_addresses},
                 {"crash", crash},       {"bytes", print_bytes},
                 {"flood", flood},       {"linger", linger},
                 {"scribble", scribble}, {"serve", serve},
                 {"call", call},         {"unasked", send_unasked}};
    /* Outside ibtwin it would open real sockets. */
    for (size_t i = 0; argc > 1 && getenv(MAPPING_VARIABLE) && i < sizeof modes / sizeof *modes;
         i++)
        if (strcmp(argv[1], modes[i].name) == 0)
            return modes[i].run(argv + 2);
    return 2;
}
