/* Copying and inheriting descriptors, and waiting on real and simulated ones together. */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/runner/preload/expect.h"

enum {
    LATER_US = 300,
    BULK_BYTES = 1000000,
};

static char data[BULK_BYTES];
static int pair[2], pipe_ends[2]; /* simulated, and real */

static void open_both(void)
{
    EXPECT(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0 && pipe(pipe_ends) == 0);
}

static void *write_soon(void *fd)
{
    usleep(LATER_US);
    EXPECT(write(*(int *)fd, &(uint64_t){1}, 8) == 8);
    return NULL;
}

static void write_later(int *fd)
{
    pthread_t thread;
    EXPECT(pthread_create(&thread, NULL, write_soon, fd) == 0 && pthread_detach(thread) == 0);
}

static void copies(void)
{
    open_both();
    int copy = fcntl(pair[0], F_DUPFD, 50);
    EXPECT(copy == 50 && dup2(copy, 60) == 60 && close(pair[0]) == 0 && close(copy) == 0);
    EXPECT(write(60, "a", 1) == 1 && read(pair[1], data, 9) == 1);
    EXPECT(dup2(pipe_ends[1], 60) == 60 && read(pair[1], data, 9) == 0);
    EXPECT(write(60, "b", 1) == 1 && read(pipe_ends[0], data, 9) == 1);
    EXPECT(close_range(3, ~0U, 0) == 0);
    FAILS(read(pair[1], data, 1), EBADF);
}

static void polling(void)
{
    open_both();
    struct pollfd entries[] = {{pair[0], POLLIN, 0}, {-1, POLLIN, 0}, {pipe_ends[0], POLLIN, 0}};
    TAKES_US(2000, EXPECT(poll(entries, 3, 2) == 0));
    write_later(&pipe_ends[1]);
    TAKES_US(LATER_US, EXPECT(poll(entries, 3, -1) == 1 && entries[2].revents == POLLIN));
    write_later(&pair[1]);
    while (poll(entries, 3, 0) != 2)
        EXPECT(!entries[0].revents);
    EXPECT(read(pipe_ends[0], data, 9) == 8 && read(pair[0], data, 9) == 8);

    fd_set reads;
    FD_ZERO(&reads);
    FD_SET(pair[0], &reads);
    FD_SET(pipe_ends[0], &reads);
    struct timeval timeout = {0, 1000};
    write_later(&pair[1]);
    TAKES_US(LATER_US, EXPECT(select(FD_SETSIZE, &reads, NULL, NULL, &timeout) == 1));
    EXPECT(FD_ISSET(pair[0], &reads) && !FD_ISSET(pipe_ends[0], &reads));
    EXPECT(labs(timeout.tv_usec - (1000 - LATER_US)) < 5);
}

static void watch(int set, int operation, int fd, uint32_t events)
{
    EXPECT(epoll_ctl(set, operation, fd, &(struct epoll_event){events, {.fd = fd}}) == 0);
}

/* Or -1 at the timeout. */
static int next_ready(int set, int timeout_ms)
{
    struct epoll_event event;
    return epoll_wait(set, &event, 1, timeout_ms) == 1 ? event.data.fd : -1;
}

static void epolling(void)
{
    open_both();
    int set = epoll_create1(0), counter = eventfd(0, 0);
    watch(set, EPOLL_CTL_ADD, pair[0], EPOLLIN);
    watch(set, EPOLL_CTL_ADD, counter, EPOLLIN);
    TAKES_US(1000, EXPECT(next_ready(set, 1) == -1));
    write_later(&counter);
    TAKES_US(LATER_US, EXPECT(next_ready(set, -1) == counter));
    EXPECT(write(pair[1], "a", 1) == 1);
    int first = next_ready(set, 0);
    EXPECT(first + next_ready(set, 0) == counter + pair[0] && close(counter) == 0);

    watch(set, EPOLL_CTL_MOD, pair[0], EPOLLIN | EPOLLET);
    EXPECT(next_ready(set, 0) == pair[0] && next_ready(set, 1) == -1);
    EXPECT(write(pair[1], "b", 1) == 1 && next_ready(set, 0) == pair[0]);
    watch(set, EPOLL_CTL_MOD, pair[0], EPOLLIN | EPOLLONESHOT);
    EXPECT(next_ready(set, 0) == pair[0] && write(pair[1], "c", 1) == 1);
    EXPECT(next_ready(set, 1) == -1);
    watch(set, EPOLL_CTL_MOD, pair[0], EPOLLIN);
    EXPECT(close(pair[0]) == 0 && next_ready(set, 0) == -1);
}

static void timers(void)
{
    int fd = timerfd_create(CLOCK_MONOTONIC, 0);
    struct itimerspec setting = {.it_value = {0, 500000}, .it_interval = {0, 200000}};
    uint64_t count = 0;
    EXPECT(timerfd_settime(fd, 0, &setting, NULL) == 0);
    TAKES_US(500, EXPECT(read(fd, &count, 8) == 8 && count == 1));
    usleep(3 * 200 + 50);
    EXPECT(read(fd, &count, 8) == 8 && count == 3);
    EXPECT(timerfd_gettime(fd, &setting) == 0 && labs(setting.it_value.tv_nsec - 150000) < 5000);

    setting = (struct itimerspec){0};
    clock_gettime(CLOCK_MONOTONIC, &setting.it_value);
    setting.it_value.tv_sec += 60;
    EXPECT(timerfd_settime(fd, TFD_TIMER_ABSTIME, &setting, NULL) == 0);
    TAKES_US(60000000, EXPECT(poll(&(struct pollfd){fd, POLLIN, 0}, 1, -1) == 1));
}

static void await_success(pid_t child)
{
    int status = -1;
    EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

/* Far more than a pipe holds, and the end of the file comes with the end of the child. */
static void pipes(void)
{
    open_both();
    pid_t child = fork();
    if (child == 0)
        _exit(write(pipe_ends[1], data, sizeof data) != sizeof data);
    close(pipe_ends[1]);
    FILE *in = fdopen(pipe_ends[0], "r");
    EXPECT(in && fread(data, 1, sizeof data, in) == sizeof data && fgetc(in) == EOF);
    await_success(child);
}

static void inheritance(void)
{
    open_both();
    int closing[2];
    EXPECT(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, closing) == 0);
    pid_t child = fork();
    if (child == 0) {
        EXPECT(dup2(pair[1], 0) == 0 && dup2(pair[1], 1) == 1);
        execlp("head", "head", "-n1", (char *)NULL);
        _exit(1);
    }
    EXPECT(close(pair[1]) == 0 && close(closing[1]) == 0 && read(closing[0], data, 1) == 0);
    EXPECT(write(pair[0], "one\n", 4) == 4 && recv(pair[0], data, 9, MSG_WAITALL) == 4);
    EXPECT(memcmp(data, "one\n", 4) == 0);
    await_success(child);
}

static void wake_reader(int signal)
{
    if (signal == SIGALRM && write(pair[1], "a", 1) != 1)
        abort();
}

static void signals(void)
{
    open_both();
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = wake_reader, .sa_flags = SA_RESTART},
              NULL);
    alarm(1);
    EXPECT(read(pair[0], data, 1) == 1);
    alarm(1);
    FAILS(poll(&(struct pollfd){pipe_ends[0], POLLIN, 0}, 1, -1), EINTR);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = wake_reader}, NULL);
    alarm(1);
    FAILS(read(pipe_ends[0], data, 1), EINTR);

    sigset_t alarm_only, none;
    sigemptyset(&none);
    sigemptyset(&alarm_only);
    sigaddset(&alarm_only, SIGALRM);
    sigprocmask(SIG_BLOCK, &alarm_only, NULL);
    alarm(1);
    EXPECT(poll(NULL, 0, 2000) == 0);
    FAILS(ppoll(NULL, 0, NULL, &none), EINTR);
}

static void owners(void)
{
    open_both();
    EXPECT(fcntl(pair[0], F_SETOWN, getpid()) == 0 && fcntl(pair[0], F_GETOWN) == getpid());
    FAILS(fcntl(pair[0], F_SETOWN, getpid() + 1), EOPNOTSUPP);
    FAILS(fcntl(pair[0], F_SETFL, O_ASYNC), EOPNOTSUPP);
    FAILS(ioctl(pipe_ends[0], FIOASYNC, &(int){1}), EOPNOTSUPP);
}

static void stuck(void)
{
    open_both();
    EXPECT(read(pipe_ends[0], data, 1) == 1);
}

int main(int argc, char **argv)
{
    static const struct part parts[] = {
        {"copies", copies},   {"polling", polling}, {"epolling", epolling},
        {"timers", timers},   {"pipes", pipes},     {"inheritance", inheritance},
        {"signals", signals}, {"stuck", stuck},     {"owners", owners},
        {NULL, NULL},
    };
    return run_part(parts, argc > 1 ? argv[1] : NULL);
}
