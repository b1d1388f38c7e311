/* Sockets and names, as Linux has them. Most parts are both ends, on one host. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "tests/runner/preload/expect.h"

enum {
    PORT = 4000,
    DELAY_US = 25,
    BUFFERS_BYTES = 2 * 128 * 1024,
    BULK_BYTES = 3000000,
};

static char data[BULK_BYTES];

static struct sockaddr_in address_of(const char *ip, uint16_t port)
{
    return (struct sockaddr_in){AF_INET, htons(port), {inet_addr(ip)}, {0}};
}

static int bind_to(int fd, const char *ip, uint16_t port)
{
    struct sockaddr_in address = address_of(ip, port);
    return bind(fd, (struct sockaddr *)&address, sizeof address);
}

static int connect_to(int fd, const char *ip, uint16_t port)
{
    struct sockaddr_in address = address_of(ip, port);
    return connect(fd, (struct sockaddr *)&address, sizeof address);
}

static void set_option(int fd, int level, int name, int value)
{
    EXPECT(setsockopt(fd, level, name, &value, sizeof value) == 0);
}

static int option(int fd, int name)
{
    int value = -1;
    EXPECT(getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){sizeof value}) == 0);
    return value;
}

static int stream(void)
{
    return socket(AF_INET, SOCK_STREAM, 0);
}

static int listener(int backlog)
{
    int fd = stream();
    set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    EXPECT(bind_to(fd, "0.0.0.0", PORT) == 0 && listen(fd, backlog) == 0);
    return fd;
}

static void connect_pair(int ends[2])
{
    int server = listener(1);
    ends[0] = stream();
    EXPECT(connect_to(ends[0], "127.0.0.1", PORT) == 0);
    ends[1] = accept(server, NULL, NULL);
    close(server);
}

static void timing(void)
{
    int server = listener(1), client = stream();
    TAKES_US(2 * DELAY_US, EXPECT(connect_to(client, "10.0.0.1", PORT) == 0));
    int accepted = accept4(server, NULL, NULL, SOCK_CLOEXEC);
    EXPECT(fcntl(accepted, F_GETFD) == FD_CLOEXEC);
    TAKES_US(DELAY_US, EXPECT(write(client, "a", 1) == 1 && read(accepted, data, 9) == 1));
    struct timeval timeout = {0, 700};
    EXPECT(setsockopt(client, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0);
    TAKES_US(700, FAILS(recv(client, data, 1, 0), EAGAIN));
    TAKES_US(3000000 + DELAY_US, FAILS(connect_to(stream(), "10.0.9.9", PORT), EHOSTUNREACH));
}

static void flags(void)
{
    int ends[2], unread_bytes = 0;
    connect_pair(ends);
    FAILS(recv(ends[1], data, 1, MSG_DONTWAIT), EAGAIN);
    EXPECT(writev(ends[0], (struct iovec[]){{(char[]){"ab"}, 2}, {(char[]){"cd"}, 2}}, 2) == 4);
    while (recv(ends[1], data, 9, MSG_PEEK | MSG_DONTWAIT) != 4)
        EXPECT(errno == EAGAIN);
    EXPECT(ioctl(ends[1], FIONREAD, &unread_bytes) == 0 && unread_bytes == 4);
    EXPECT(readv(ends[1], (struct iovec[]){{data + 1, 1}, {data, 1}}, 2) == 2);
    EXPECT(memcmp(data, "ba", 2) == 0 && send(ends[0], "ef", 2, 0) == 2);
    EXPECT(recv(ends[1], data, 4, MSG_WAITALL) == 4 && memcmp(data, "cdef", 4) == 0);
    EXPECT(ioctl(ends[0], FIONBIO, &(int){1}) == 0);
    EXPECT(write(ends[0], data, sizeof data) == BUFFERS_BYTES);
    FAILS(write(ends[0], data, 1), EAGAIN);
}

static volatile sig_atomic_t broken_pipes;

static void count_broken_pipe(int signal)
{
    broken_pipes += signal == SIGPIPE;
}

static void endings(void)
{
    int ends[2];
    signal(SIGPIPE, count_broken_pipe);
    connect_pair(ends);
    EXPECT(write(ends[0], "a", 1) == 1 && shutdown(ends[0], SHUT_WR) == 0);
    EXPECT(recv(ends[1], data, 2, MSG_WAITALL) == 1 && read(ends[1], data, 1) == 0);
    EXPECT(write(ends[1], "b", 1) == 1 && read(ends[0], data, 2) == 1);
    close(ends[0]);
    EXPECT(write(ends[1], "c", 1) == 1);
    EXPECT(poll(&(struct pollfd){ends[1], 0, 0}, 1, -1) == 1);
    FAILS(send(ends[1], "d", 1, MSG_NOSIGNAL), EPIPE);
    EXPECT(broken_pipes == 0);
    FAILS(write(ends[1], "d", 1), EPIPE);
    EXPECT(broken_pipes == 1);

    connect_pair(ends);
    EXPECT(write(ends[0], "ab", 2) == 2 && read(ends[1], data, 1) == 1);
    close(ends[1]);
    FAILS(read(ends[0], data, 1), ECONNRESET);
}

static void connecting(void)
{
    int client = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    FAILS(connect_to(client, "10.0.0.2", PORT), EINPROGRESS);
    FAILS(connect_to(client, "10.0.0.2", PORT), EALREADY);
    EXPECT(poll(&(struct pollfd){client, POLLOUT, 0}, 1, -1) == 1);
    EXPECT(option(client, SO_ERROR) == ECONNREFUSED);
    EXPECT(option(client, SO_ERROR) == 0);

    client = stream();
    FAILS(read(client, data, 1), ENOTCONN);
    FAILS(connect_to(client, "10.0.0.1", PORT), ECONNREFUSED);
    int server = listener(0), other = stream();
    EXPECT(connect_to(client, "10.0.0.1", PORT) == 0);
    FAILS(connect_to(client, "10.0.0.1", PORT), EISCONN);
    FAILS(bind_to(other, "10.0.0.1", PORT), EADDRINUSE);
    FAILS(bind_to(other, "10.0.0.2", PORT), EADDRNOTAVAIL);

    /* The backlog is full, so this one gets through only at its second try. */
    EXPECT(fcntl(other, F_SETFL, O_NONBLOCK) == 0);
    FAILS(connect_to(other, "10.0.0.1", PORT), EINPROGRESS);
    EXPECT(poll(&(struct pollfd){other, POLLOUT, 0}, 1, 500) == 0);
    struct sockaddr_in own, seen;
    EXPECT(accept(server, (struct sockaddr *)&seen, &(socklen_t){sizeof seen}) >= 0);
    EXPECT(getsockname(client, (struct sockaddr *)&own, &(socklen_t){sizeof own}) == 0);
    EXPECT(memcmp(&own, &seen, sizeof own) == 0);
    TAKES_US(500000 + DELAY_US, EXPECT(accept(server, NULL, NULL) >= 0));
}

static void ipv6(void)
{
    int server = socket(AF_INET6, SOCK_STREAM, 0);
    struct sockaddr_in6 address = {.sin6_family = AF_INET6, .sin6_port = htons(PORT)}, seen;
    EXPECT(bind(server, (struct sockaddr *)&address, sizeof address) == 0 && !listen(server, 9));
    FAILS(bind_to(stream(), "0.0.0.0", PORT), EADDRINUSE);
    EXPECT(connect_to(stream(), "10.0.0.1", PORT) == 0);
    address.sin6_addr = in6addr_loopback;
    EXPECT(!connect(socket(AF_INET6, SOCK_STREAM, 0), (struct sockaddr *)&address, sizeof address));
    const char *const sources[] = {"::ffff:10.0.0.1", "::1"};
    for (size_t i = 0; i < 2; i++) {
        EXPECT(accept(server, (struct sockaddr *)&seen, &(socklen_t){sizeof seen}) >= 0);
        EXPECT(strcmp(inet_ntop(AF_INET6, &seen.sin6_addr, data, 64), sources[i]) == 0);
    }
}

static void datagrams(void)
{
    int server = socket(AF_INET, SOCK_DGRAM, 0), client = socket(AF_INET, SOCK_DGRAM, 0);
    FAILS(write(client, "a", 1), EDESTADDRREQ);
    EXPECT(bind_to(server, "0.0.0.0", PORT) == 0 && connect_to(client, "10.0.0.1", PORT) == 0);
    FAILS(write(client, data, 65508), EMSGSIZE);
    EXPECT(write(client, "abc", 3) == 3 && write(client, "de", 2) == 2);
    struct sockaddr_in source;
    struct msghdr message = {&source, sizeof source, &(struct iovec){data, 2}, 1, NULL, 0, 0};
    EXPECT(recvmsg(server, &message, 0) == 2 && message.msg_flags == MSG_TRUNC);
    EXPECT(read(server, data, 9) == 2 && memcmp(data, "de", 2) == 0);
    EXPECT(sendto(server, "f", 1, 0, (struct sockaddr *)&source, sizeof source) == 1);
    EXPECT(read(client, data, 9) == 1 && close(server) == 0 && write(client, "g", 1) == 1);
    FAILS(read(client, data, 9), ECONNREFUSED);
}

static void streams(void)
{
    int ends[2];
    connect_pair(ends);
    FILE *in = fdopen(ends[1], "r"), *out = fdopen(dup(ends[0]), "w");
    EXPECT(in && out && fileno(in) == ends[1]);
    EXPECT(dprintf(ends[0], "%d\n", 12) == 3 && close(ends[0]) == 0);
    EXPECT(fprintf(out, "%d\n", 34) == 3 && fclose(out) == 0);
    EXPECT(fread(data, 1, 99, in) == 6 && feof(in) && memcmp(data, "12\n34\n", 6) == 0);

    connect_pair(ends);
    off_t offset = 1;
    EXPECT(sendfile(ends[0], open("/proc/self/exe", O_RDONLY), &offset, 5000) == 5000);
    EXPECT(offset == 5001 && read(ends[1], data, 9999) == 5000 && memcmp(data, "ELF", 3) == 0);
}

static int refused_protections;

/* With that variable, it is as if the C library's tables for streams could not be written. */
int mprotect(void *addr, size_t len, int prot)
{
    if (!getenv("SEALED_TABLES"))
        return (int)syscall(SYS_mprotect, addr, len, prot);
    refused_protections++;
    errno = EPERM;
    return -1;
}

static void sealed_streams(void)
{
    EXPECT(refused_protections > 0);
    streams();
    FILE *shell = popen("sleep 1; echo late", "r"); /* NOLINT(cert-env33-c) */
    char line[8];
    EXPECT(shell && fgets(line, sizeof line, shell) && strcmp(line, "late\n") == 0);
    EXPECT(pclose(shell) == 0);
}

static void names(void)
{
    struct addrinfo *found, hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_ADDRCONFIG};
    EXPECT(getaddrinfo("h1", "4000", &hints, &found) == 0 && !found->ai_next);
    struct sockaddr_in address = address_of("10.0.0.2", PORT);
    EXPECT(memcmp(found->ai_addr, &address, sizeof address) == 0);
    char host[16], service[16];
    EXPECT(!getnameinfo(found->ai_addr, found->ai_addrlen, host, 16, service, 16, NI_NUMERICSERV));
    EXPECT(strcmp(host, "h1") == 0 && strcmp(service, "4000") == 0);
    freeaddrinfo(found);
    TAKES_US(0, EXPECT(getaddrinfo("h2", "1", NULL, &found) == EAI_NONAME));
    EXPECT(!gethostbyname("h2") && h_errno == HOST_NOT_FOUND);
    EXPECT(memcmp(gethostbyname("h1")->h_addr, (char[]){10, 0, 0, 2}, 4) == 0);
    EXPECT(memcmp(gethostbyname("localhost")->h_addr, (char[]){127, 0, 0, 1}, 4) == 0);
    hints.ai_flags = AI_PASSIVE;
    EXPECT(getaddrinfo(NULL, "1", &hints, &found) == 0 && found->ai_family == AF_INET);
    EXPECT(found->ai_next->ai_family == AF_INET6);
    freeaddrinfo(found);
    struct ifaddrs *interfaces;
    EXPECT(getifaddrs(&interfaces) == 0 && if_nametoindex(interfaces->ifa_next->ifa_name) == 2);
    address = address_of("10.0.0.1", 0);
    EXPECT(memcmp(interfaces->ifa_next->ifa_addr, &address, sizeof address) == 0);
    freeifaddrs(interfaces);
    EXPECT(getpwnam("root") != NULL);
}

static void other_families(void)
{
    for (int i = 0; i < 2; i++) {
        FAILS(socket(AF_NETLINK, SOCK_RAW, 0), EAFNOSUPPORT);
        FAILS(socket(AF_UNIX, SOCK_STREAM, 0), EAFNOSUPPORT);
    }
    EXPECT(stream() == 3);
}

/* It ends without closing. */
static void serve_bulk(void)
{
    for (size_t i = 0; i < sizeof data; i++)
        data[i] = (char)(i % 251);
    EXPECT(write(accept(listener(1), NULL, NULL), data, sizeof data) == sizeof data);
}

static int call_h0(void)
{
    int fd = stream();
    EXPECT(connect_to(fd, "10.0.0.1", PORT) == 0);
    return fd;
}

static void fetch_bulk(void)
{
    int fd = call_h0();
    EXPECT(recv(fd, data, sizeof data, MSG_WAITALL) == sizeof data && read(fd, data, 1) == 0);
    for (size_t i = 0; i < sizeof data; i++)
        EXPECT(data[i] == (char)(i % 251));
}

static void serve_nothing(void)
{
    EXPECT(read(accept(listener(1), NULL, NULL), data, 1) == 0);
}

static void await_answer(void)
{
    EXPECT(read(call_h0(), data, 1) == 1);
}

/* For a run in which h0 is killed within the first second. */
static void outlive_server(void)
{
    int fd = call_h0();
    EXPECT(poll(&(struct pollfd){fd, POLLIN, 0}, 1, 1000) == 0 && write(fd, "a", 1) == 1);
    TAKES_US(925000000L + DELAY_US, FAILS(read(fd, data, 1), ETIMEDOUT));
    FAILS(connect_to(stream(), "10.0.0.1", PORT), EHOSTUNREACH);
}

static void keep_alive(void)
{
    int fd = call_h0();
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, 10);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, 2);
    set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, 3);
    EXPECT(poll(&(struct pollfd){fd, POLLIN, 0}, 1, 1000) == 0);
    FAILS(read(fd, data, 1), ETIMEDOUT);
    EXPECT(now_ns() / 1000000000 == 10 + 2 * 3);
}

int main(int argc, char **argv)
{
    static const struct part parts[] = {
        {"timing", timing},
        {"flags", flags},
        {"endings", endings},
        {"connecting", connecting},
        {"ipv6", ipv6},
        {"datagrams", datagrams},
        {"streams", streams},
        {"sealed_streams", sealed_streams},
        {"names", names},
        {"other_families", other_families},
        {"serve_bulk", serve_bulk},
        {"fetch_bulk", fetch_bulk},
        {"serve_nothing", serve_nothing},
        {"await_answer", await_answer},
        {"outlive_server", outlive_server},
        {"keep_alive", keep_alive},
        {NULL, NULL},
    };
    return run_part(parts, argc > 1 ? argv[1] : NULL);
}
