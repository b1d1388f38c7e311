/* The process's side of the hand-over. It calls nothing that the library stands in for. */
#include "runner/preload/call.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

#include "runner/preload/hand_over.h"
#include "runner/preload/kernel_call.h"

static struct mapping *mapping;
static bool has_looked;
static uint64_t reply_ps;

static _Thread_local struct {
    uint32_t slot;
    bool is_attached;
    volatile bool is_handing_over;
    uint64_t spent_ps;
} self;

void *real_symbol(const char *name)
{
    /* Before glibc 2.36, dlsym() gives the versions of these that have an older layout. */
    bool is_condition =
        strncmp(name, "pthread_cond_", strlen("pthread_cond_")) == 0 && !strstr(name, "clock");
    return is_condition ? dlvsym(RTLD_NEXT, name, "GLIBC_2.3.2") : dlsym(RTLD_NEXT, name);
}

static void await_turn(void)
{
    static const struct timespec patience = {.tv_sec = 1};
    _Atomic uint32_t *turn = &mapping->turns[self.slot];
    /* The keeper kills us when the simulator has gone, unless both were killed at once. */
    while (!atomic_exchange(turn, 0))
        if (kernel_call(SYS_futex, (long)turn, FUTEX_WAIT, 0, (long)&patience) == -ETIMEDOUT &&
            kernel_call(SYS_kill, mapping->simulator_pid, 0, 0, 0) == -ESRCH)
            kernel_call(SYS_kill, kernel_call(SYS_getpid, 0, 0, 0, 0), SIGKILL, 0, 0);
}

static void ring_bell(void)
{
    atomic_fetch_or(&mapping->bell, BELL_MESSAGE);
    kernel_call(SYS_futex, (long)&mapping->bell, FUTEX_WAKE, 1, 0);
}

/* It restores the thread's mask, at which handlers run. Gives whether to make the call again. */
static bool take_reply(const char *name, uint64_t mask, int64_t *result, void *reply,
                       size_t reply_bytes)
{
    const struct message *message = &mapping->message;
    if (reply_bytes)
        memcpy(reply, message->body,
               reply_bytes < message->body_bytes ? reply_bytes : message->body_bytes);
    *result = message->result;
    uint64_t signals = message->signals;
    reply_ps = message->now_ps;
    self.is_handing_over = false;
    int saved = errno;
    bool restarts = signals && system_take_signals(name, signals, mask);
    restore_signals(mask);
    errno = saved;
    return restarts && *result == -EINTR;
}

static void send_message(const char *name, enum message_family family, uint32_t operation,
                         const void *request, size_t request_bytes, uint64_t mask)
{
    self.is_handing_over = true;
    struct message *message = &mapping->message;
    message->family = family;
    message->operation = operation;
    message->spent_ps = self.spent_ps;
    message->blocked_signals = mask;
    self.spent_ps = 0;
    strncpy(message->call, name, sizeof message->call - 1);
    message->body_bytes = (uint32_t)request_bytes;
    if (request_bytes)
        memcpy(message->body, request, request_bytes);
    ring_bell();
}

int64_t simulator_call(const char *name, enum message_family family, uint32_t operation,
                       const void *request, size_t request_bytes, void *reply, size_t reply_bytes)
{
    if (!is_simulated())
        return -ENOSYS;
    if (request_bytes > MESSAGE_BODY_BYTES)
        return -EMSGSIZE;
    int64_t result;
    uint64_t mask;
    do {
        system_before_call(name);
        mask = block_signals();
        send_message(name, family, operation, request, request_bytes, mask);
        await_turn();
    } while (take_reply(name, mask, &result, reply, reply_bytes));
    return result;
}

static int64_t hand_over_call(const char *name, enum hand_over_operation operation,
                              const void *request, size_t request_bytes)
{
    return simulator_call(name, (enum message_family)FAMILY_HAND_OVER, operation, request,
                          request_bytes, NULL, 0);
}

static struct mapping *open_mapping(void)
{
    const char *path = getenv(MAPPING_VARIABLE);
    int64_t fd = path ? kernel_call(SYS_open, (long)path, O_RDWR | O_CLOEXEC, 0, 0) : -1;
    if (fd < 0)
        return NULL;
    void *mapped =
        REAL(mmap)(NULL, sizeof *mapping, PROT_READ | PROT_WRITE, MAP_SHARED, (int)fd, 0);
    kernel_call(SYS_close, fd, 0, 0, 0);
    return mapped == MAP_FAILED ? NULL : mapped;
}

/* Other libraries' constructors run before this one, so is_simulated() may get here first. */
__attribute__((constructor)) static void attach_program(void)
{
    if (has_looked)
        return;
    has_looked = true;
    int saved = errno;
    mapping = open_mapping();
    if (mapping && mapping->version == MAPPING_VERSION &&
        mapping->running_pid == kernel_call(SYS_getpid, 0, 0, 0, 0)) {
        self.slot = mapping->running_slot % THREAD_SLOTS;
        self.is_attached = true;
        hand_over_call("execve", HAND_OVER_ATTACH, NULL, 0);
        system_attached();
        /* As on a terminal, so that a hang or a crash loses no line. */
        setvbuf(stdout, NULL, _IOLBF, 0);
    }
    errno = saved;
}

bool is_simulated(void)
{
    if (!has_looked)
        attach_program();
    return self.is_attached && !self.is_handing_over;
}

void thread_attach(uint32_t slot)
{
    uint64_t mask = block_signals();
    self.is_handing_over = true;
    self.slot = slot % THREAD_SLOTS;
    self.is_attached = true;
    self.spent_ps = 0;
    await_turn();
    take_reply("", mask, &(int64_t){0}, NULL, 0);
}

void thread_leave(void)
{
    int32_t id = (int32_t)kernel_call(SYS_gettid, 0, 0, 0, 0);
    if (hand_over_call("pthread_exit", HAND_OVER_LEAVE, &id, sizeof id) == 0)
        self.is_attached = false;
}

int64_t with_errno(int64_t result)
{
    if (result >= 0)
        return result;
    errno = (int)-result;
    return -1;
}

int refuse_unsupported(const char *name)
{
    hand_over_call(name, HAND_OVER_REFUSE, name, strnlen(name, MESSAGE_BODY_BYTES - 1) + 1);
    errno = EOPNOTSUPP;
    return EOPNOTSUPP;
}

uint64_t virtual_now_ps(void)
{
    return reply_ps + self.spent_ps;
}

void spend_ps(uint64_t duration_ps)
{
    self.spent_ps += duration_ps;
}

bool has_spent_time(void)
{
    return self.spent_ps != 0;
}
