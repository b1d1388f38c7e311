/*
 * Finds a thread that can do nothing more by itself, and parks it. A real timer makes it take
 * single steps. If its registers, and all memory that it touched, come back to what they were, it
 * would go round for ever. It is parked at a point that depends on the loop alone, so the moment
 * at which the timer came has no effect.
 */
#include <cpuid.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "runner/preload/instruction.h"
#include "runner/preload/system.h"

enum {
    TRAP_FLAG = 0x100,
    ARITHMETIC_FLAGS = 0xcd5,
    WORD_BYTES = 8,
    RED_ZONE_BYTES = 128,
    NEAR_STACK_BYTES = 65536,
    SHORTEST_PERIOD_NS = 50000,
    LONGEST_PERIOD_NS = SHORTEST_PERIOD_NS << 12,
    LONGEST_BUSY_PERIOD_NS = SHORTEST_PERIOD_NS << 5, /* while it keeps handing over */
    FEWEST_STEPS = 24,
    PERIOD_NS_PER_STEP = 50000, /* which keeps a thread that computes from losing much */
};

#define DIGEST_FACTOR UINT64_C(0x9e3779b97f4a7c15)

struct state {
    int64_t weight; /* how many more bits are set than at first, away from the stack */
    greg_t rip, flags, registers[REG_RIP];
    struct _libc_xmmreg vectors[16];
    uint64_t wide_digest; /* of the rest of the vector registers */
};

/* Only one thread runs, and it hands over only once it is no longer being stepped. */
static struct {
    struct state first, least;
    uint32_t steps_left, word_count;
    bool has_recurred;
    uint64_t lowest_stack, highest_stack;
    struct watched_word words[MAX_WATCHED_WORDS]; /* with the values that they had first */
} probe;

static _Thread_local struct {
    int timer;
    int32_t period_ns;
    bool has_timer;
    volatile bool is_stepping, has_handed_over;
} ticks;

static void tick_in(int32_t delay_ns)
{
    struct itimerspec time = {.it_value.tv_nsec = delay_ns};
    kernel_call(SYS_timer_settime, ticks.timer, 0, (long)&time, 0);
}

static void tick_later(int32_t longest_ns)
{
    ticks.period_ns = ticks.period_ns < longest_ns ? 2 * ticks.period_ns : longest_ns;
    tick_in(ticks.period_ns);
}

static void tick_soon(void)
{
    ticks.has_handed_over = false;
    tick_in(ticks.period_ns = SHORTEST_PERIOD_NS);
}

void spin_watch_thread(void)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = TICK_SIGNAL};
    event._sigev_un._tid = kernel_thread_id();
    ticks.has_timer =
        kernel_call(SYS_timer_create, CLOCK_MONOTONIC, (long)&event, (long)&ticks.timer, 0) == 0;
    if (ticks.has_timer)
        tick_soon();
    else
        system_call("timer_create", SYSTEM_DENIED, (struct system_request){.id = DENIED_TIMER});
}

void spin_forget_thread(void)
{
    if (ticks.has_timer)
        kernel_call(SYS_timer_delete, ticks.timer, 0, 0, 0);
    ticks.has_timer = false;
}

void spin_note_hand_over(void)
{
    ticks.has_handed_over = true;
}

static uint64_t word_at(uint64_t address)
{
    return *(const volatile uint64_t *)address_as_pointer(address);
}

/* False if there are too many. A word that cannot be read is beyond what is really touched. */
static bool watch_word(uint64_t address)
{
    bool is_readable = false;
    for (uint32_t i = 0; i < probe.word_count; i++) {
        if (probe.words[i].address == address)
            return true;
        is_readable |= probe.words[i].address >> 12 == address >> 12;
    }
    uint64_t value;
    struct iovec into = {&value, sizeof value}, from = {address_as_pointer(address), sizeof value};
    pid_t self = is_readable ? 0 : kernel_thread_id();
    if (!is_readable && process_vm_readv(self, &into, 1, &from, 1, 0) < 0)
        return true;
    if (probe.word_count == MAX_WATCHED_WORDS)
        return false;
    probe.words[probe.word_count++] = (struct watched_word){address, word_at(address)};
    return true;
}

static bool watch_next_instruction(const greg_t *registers)
{
    struct touched touched;
    if (!instruction_touches(registers, &touched))
        return false;
    uint64_t mask = ~(uint64_t)(WORD_BYTES - 1);
    if (touched.may_push && !watch_word(((uint64_t)registers[REG_RSP] - WORD_BYTES) & mask))
        return false;
    for (uint64_t at = touched.address & mask; at < touched.address + touched.bytes;
         at += WORD_BYTES)
        if (!watch_word(at))
            return false;
    return true;
}

/* Whether a word is in the frame of a function that has returned, where signals overwrite it. */
static bool is_dead(uint64_t address, uint64_t stack)
{
    /* A wider range may span the stacks of coroutines, and whatever lies between them. */
    return probe.highest_stack - probe.lowest_stack < NEAR_STACK_BYTES &&
           address + RED_ZONE_BYTES >= probe.lowest_stack && address < stack &&
           address + RED_ZONE_BYTES < probe.highest_stack;
}

/* XSAVE keeps AVX's upper halves and AVX-512's registers in parts, after the older state. */
static uint64_t digest_wide_registers(const struct _libc_fpstate *saved)
{
    static struct {
        uint32_t number, bytes, offset;
    } parts[] = {{.number = 2}, {.number = 5}, {.number = 6}, {.number = 7}};
    const struct _fpx_sw_bytes *layout = (const struct _fpx_sw_bytes *)(saved + 1) - 1;
    if (layout->magic1 != FP_XSTATE_MAGIC1)
        return 0;
    uint64_t in_use = word_at((uintptr_t)(saved + 1)), digest = 0;
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        uint32_t unused;
        if (!(in_use >> parts[i].number & 1))
            continue;
        if (!parts[i].offset)
            __cpuid_count(0xd, parts[i].number, parts[i].bytes, parts[i].offset, unused, unused);
        for (uint64_t at = parts[i].offset; at < parts[i].offset + parts[i].bytes;
             at += WORD_BYTES) {
            /* Zeros add nothing, as if their part were not in use. */
            uint64_t mixed = word_at((uintptr_t)saved + at) * (2 * at + 1) * DIGEST_FACTOR;
            digest += (mixed ^ mixed >> 32) * DIGEST_FACTOR;
        }
    }
    return digest;
}

/* Gives whether the touched memory is as it was. */
static bool take_state(const ucontext_t *context, struct state *state)
{
    const greg_t *registers = context->uc_mcontext.gregs;
    state->rip = registers[REG_RIP];
    state->flags = registers[REG_EFL] & ARITHMETIC_FLAGS;
    memcpy(state->registers, registers, sizeof state->registers);
    memcpy(state->vectors, context->uc_mcontext.fpregs->_xmm, sizeof state->vectors);
    state->wide_digest = digest_wide_registers(context->uc_mcontext.fpregs);
    state->weight = 0;
    uint64_t stack = (uint64_t)registers[REG_RSP];
    probe.lowest_stack = stack < probe.lowest_stack ? stack : probe.lowest_stack;
    bool is_unchanged = true;
    for (uint32_t i = 0; i < probe.word_count; i++) {
        uint64_t value = word_at(probe.words[i].address), first = probe.words[i].value;
        if (value == first || is_dead(probe.words[i].address, stack))
            continue;
        is_unchanged = false;
        if (probe.words[i].address - stack + NEAR_STACK_BYTES >= 2 * NEAR_STACK_BYTES)
            state->weight += __builtin_popcountll(value) - __builtin_popcountll(first);
    }
    return is_unchanged;
}

/* The least has the fewest bits set, so a loop that takes a lock is parked without it. */
static int compare(const struct state *a, const struct state *b)
{
    if (a->weight != b->weight)
        return a->weight < b->weight ? -1 : 1;
    if (a->rip != b->rip)
        return a->rip < b->rip ? -1 : 1;
    return memcmp(a, b, sizeof *a);
}

/* A lap starts in the loop's outermost function, where no frame is half written. */
static void start_lap(const ucontext_t *context)
{
    probe.word_count = 0;
    probe.lowest_stack = probe.highest_stack = (uint64_t)context->uc_mcontext.gregs[REG_RSP];
    probe.has_recurred = false;
    take_state(context, &probe.first);
    probe.least = probe.first;
}

static bool stop_stepping(ucontext_t *context)
{
    context->uc_mcontext.gregs[REG_EFL] &= ~(greg_t)TRAP_FLAG;
    bool was_stepping = ticks.is_stepping;
    ticks.is_stepping = false;
    return was_stepping;
}

bool spin_abandon(ucontext_t *context)
{
    if (!ticks.is_stepping)
        return false;
    stop_stepping(context);
    tick_later(LONGEST_PERIOD_NS);
    return true;
}

/* A handler that runs on waking may spin as well, or never return. */
static void prepare_to_wait(void)
{
    ticks.has_handed_over = true;
    tick_in(LONGEST_BUSY_PERIOD_NS);
    allow_ticks();
}

static void park(ucontext_t *context)
{
    stop_stepping(context);
    struct watched_word words[MAX_WATCHED_WORDS];
    uint32_t count = 0;
    for (uint32_t i = 0; i < probe.word_count; i++) {
        uint64_t address = probe.words[i].address;
        if (!is_dead(address, (uint64_t)context->uc_mcontext.gregs[REG_RSP]))
            words[count++] = (struct watched_word){address, word_at(address)};
    }
    prepare_to_wait();
    simulator_call("spin", FAMILY_SYSTEM, SYSTEM_PARK, words, count * sizeof *words, NULL, 0);
    tick_soon();
}

bool spin_step(ucontext_t *context)
{
    if (!ticks.is_stepping)
        return false;
    bool is_further_out = (uint64_t)context->uc_mcontext.gregs[REG_RSP] > probe.highest_stack;
    if (is_further_out)
        start_lap(context);
    struct state state;
    bool is_unchanged = take_state(context, &state) && !is_further_out;
    if (!probe.has_recurred && compare(&state, &probe.least) < 0)
        probe.least = state;
    if (!probe.has_recurred && is_unchanged && compare(&state, &probe.first) == 0) {
        probe.has_recurred = true;
        probe.steps_left = LONGEST_PERIOD_NS / PERIOD_NS_PER_STEP;
    }
    if (probe.has_recurred && compare(&state, &probe.least) == 0)
        park(context);
    else if (!probe.steps_left-- || !watch_next_instruction(context->uc_mcontext.gregs))
        spin_abandon(context);
    return true;
}

static bool would_block(greg_t fd, short events)
{
    struct pollfd polled = {.fd = (int)fd, .events = events};
    long count;
    while ((count = kernel_call(SYS_poll, (long)&polled, 1, 0, 0)) < 0)
        continue;
    return count == 0 && !(kernel_call(SYS_fcntl, fd, F_GETFL, 0, 0) & O_NONBLOCK);
}

/*
 * The C library makes some system calls past the stand-ins: for stdio, say, or its own locks. The
 * timer leaves one that blocks ready to be made again, and it is then made in the simulation.
 */
static bool take_over_system_call(greg_t *registers)
{
    const uint8_t *code = address_as_pointer((uint64_t)registers[REG_RIP]);
    if (code[0] != 0x0f || code[1] != 0x05)
        return false;
    greg_t number = registers[REG_RAX], first = registers[REG_RDI], third = registers[REG_RDX];
    if (number == SYS_futex) {
        int command = (int)registers[REG_RSI] & FUTEX_CMD_MASK;
        const _Atomic uint32_t *word = address_as_pointer((uint64_t)first);
        if ((command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET) || registers[REG_R10] ||
            atomic_load(word) != (uint32_t)third)
            return false;
        prepare_to_wait();
        await_word("futex", address_as_pointer((uint64_t)first), (uint32_t)third, SYSTEM_NEVER);
        return true;
    }
    if ((number != SYS_read && number != SYS_write) || !third ||
        !would_block(first, number == SYS_read ? POLLIN : POLLOUT))
        return false;
    prepare_to_wait();
    void *buffer = address_as_pointer((uint64_t)registers[REG_RSI]);
    ssize_t result = number == SYS_read ? read((int)first, buffer, (size_t)third)
                                        : write((int)first, buffer, (size_t)third);
    registers[REG_RAX] = result < 0 ? -errno : result;
    registers[REG_RIP] += 2;
    return true;
}

void spin_tick(ucontext_t *context)
{
    greg_t *registers = context->uc_mcontext.gregs;
    if (!ticks.has_timer || ticks.is_stepping)
        return;
    if (ticks.has_handed_over || !is_simulated()) {
        ticks.has_handed_over = false;
        tick_later(LONGEST_BUSY_PERIOD_NS);
        return;
    }
    if (take_over_system_call(registers)) {
        tick_soon();
        return;
    }
    probe.steps_left = FEWEST_STEPS + (uint32_t)ticks.period_ns / PERIOD_NS_PER_STEP;
    start_lap(context);
    if (watch_next_instruction(registers)) {
        ticks.is_stepping = true;
        registers[REG_EFL] |= TRAP_FLAG;
    } else {
        tick_later(LONGEST_PERIOD_NS);
    }
}
