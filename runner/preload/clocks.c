/* Clocks and the cycle counter. Reading one takes time, or no loop that watches it would end. */
#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/times.h>

#include "runner/preload/system.h"

enum {
    LEAST_READ_PS = 1000,
    USUAL_MOST_READ_PS = 1000000,
    READ_SHARE = 64,           /* a reading costs 1/64 of the streak, up to the usual most... */
    LONG_READ_SHARE = 1 << 18, /* ...or this share, so that minutes pass in seconds */
    LEAST_LEAD_PS = 16000,
    LEAD_SHARE = 32,
    MOST_READS_AHEAD = 64,
    TICKS_PER_S = 100,
};

#define LONGEST_S INT64_C(8000000)

/* Readings with no other passing of time between them. */
static _Thread_local struct {
    uint64_t start_ps, end_ps;
    uint64_t lead_ps; /* over the simulator */
    uint32_t reads_ahead;
} streak;

static _Thread_local bool keeps_turn;
static uint64_t next_timer_ps = SYSTEM_NEVER;

static uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

void clock_note_timer(uint64_t due_ps)
{
    if (due_ps < next_timer_ps || next_timer_ps <= virtual_now_ps())
        next_timer_ps = due_ps;
}

static void catch_up(const char *name, enum system_operation operation)
{
    streak.lead_ps = streak.reads_ahead = 0;
    next_timer_ps = SYSTEM_NEVER;
    uint64_t due_ps = SYSTEM_NEVER;
    system_ask(name, operation, (struct system_request){0}, &due_ps, sizeof due_ps);
    clock_note_timer(due_ps);
}

/* True when the simulator must now catch up. */
static bool pay_for_reading(void)
{
    uint64_t now_ps = virtual_now_ps();
    if (now_ps != streak.end_ps) {
        streak.start_ps = now_ps;
        streak.lead_ps = streak.reads_ahead = 0;
    }
    uint64_t length_ps = now_ps - streak.start_ps, cost_ps = length_ps / READ_SHARE;
    if (cost_ps > USUAL_MOST_READ_PS)
        cost_ps = larger(USUAL_MOST_READ_PS, length_ps / LONG_READ_SHARE);
    cost_ps = larger(cost_ps, LEAST_READ_PS);
    bool meets_timer = now_ps + cost_ps >= next_timer_ps;
    if (meets_timer && next_timer_ps > now_ps)
        cost_ps = next_timer_ps - now_ps;
    spend_ps(cost_ps);
    streak.lead_ps += cost_ps;
    return meets_timer || ++streak.reads_ahead >= MOST_READS_AHEAD ||
           streak.lead_ps >= larger(LEAST_LEAD_PS, length_ps / LEAD_SHARE);
}

static uint64_t read_and_hand_over(const char *name, bool always)
{
    bool is_due = pay_for_reading();
    streak.end_ps = virtual_now_ps(); /* a signal's handler may carry the streak on */
    if (is_due || always)
        catch_up(name, always ? SYSTEM_YIELD : SYSTEM_CATCH_UP);
    return streak.end_ps = virtual_now_ps();
}

uint64_t clock_read_ps(const char *name)
{
    return read_and_hand_over(name, false);
}

void yield_turn(const char *name)
{
    if (!keeps_turn)
        read_and_hand_over(name, true);
}

void keep_turn(bool keeps)
{
    keeps_turn = keeps;
}

void settle_time(const char *name)
{
    while (has_spent_time() && is_simulated())
        catch_up(name, SYSTEM_CATCH_UP);
}

struct timespec timespec_of_ps(uint64_t time_ps)
{
    return (struct timespec){(time_t)(time_ps / PS_IN_A_SECOND),
                             (long)(time_ps % PS_IN_A_SECOND / 1000)};
}

struct timeval timeval_of_ps(uint64_t time_ps)
{
    struct timespec time = timespec_of_ps(time_ps);
    return (struct timeval){time.tv_sec, time.tv_nsec / 1000};
}

uint64_t ps_of_timespec(const struct timespec *time)
{
    if (time->tv_sec < 0)
        return 0;
    return (uint64_t)(time->tv_sec < LONGEST_S ? time->tv_sec : LONGEST_S) * PS_IN_A_SECOND +
           (uint64_t)time->tv_nsec * 1000;
}

static int64_t start_s(clockid_t clock)
{
    bool is_date = clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE ||
                   clock == CLOCK_REALTIME_ALARM || clock == CLOCK_TAI;
    return is_date ? REALTIME_START_S : 0;
}

uint64_t deadline_at_ps(clockid_t clock, const struct timespec *time)
{
    if (!time)
        return SYSTEM_NEVER;
    if (time->tv_sec < start_s(clock))
        return 0;
    return ps_of_timespec(&(struct timespec){time->tv_sec - start_s(clock), time->tv_nsec});
}

uint64_t deadline_in_ps(const struct timespec *duration)
{
    return duration ? virtual_now_ps() + ps_of_timespec(duration) : SYSTEM_NEVER;
}

static struct system_usage read_usage(const char *name)
{
    struct system_usage usage = {0};
    clock_read_ps(name);
    system_ask(name, SYSTEM_USAGE, (struct system_request){0}, &usage, sizeof usage);
    return usage;
}

/* Negative numbers name the processor time of a process or, with this bit, of a thread. */
enum {
    CLOCK_OF_THREAD = 4
};

STAND_IN int clock_gettime(clockid_t clock, struct timespec *time)
{
    UNLESS_SIMULATED(clock_gettime, clock, time);
    if (clock > CLOCK_TAI)
        return (int)with_errno(-EINVAL);
    if (clock == CLOCK_THREAD_CPUTIME_ID || (clock < 0 && clock & CLOCK_OF_THREAD))
        *time = timespec_of_ps(read_usage(__func__).thread_ps);
    else if (clock == CLOCK_PROCESS_CPUTIME_ID || clock < 0)
        *time = timespec_of_ps(read_usage(__func__).process_ps);
    else
        *time = timespec_of_ps(clock_read_ps(__func__));
    time->tv_sec += start_s(clock);
    return 0;
}

STAND_IN int clock_getres(clockid_t clock, struct timespec *grain)
{
    UNLESS_SIMULATED(clock_getres, clock, grain);
    if (clock > CLOCK_TAI)
        return (int)with_errno(-EINVAL);
    if (grain)
        *grain = (struct timespec){0, 1};
    return 0;
}

STAND_IN int timespec_get(struct timespec *time, int base)
{
    return base == TIME_UTC && clock_gettime(CLOCK_REALTIME, time) == 0 ? base : 0;
}

STAND_IN int gettimeofday(struct timeval *restrict time, void *restrict zone)
{
    UNLESS_SIMULATED(gettimeofday, time, zone);
    *time = timeval_of_ps(clock_read_ps(__func__));
    time->tv_sec += REALTIME_START_S;
    if (zone)
        memset(zone, 0, sizeof(struct timezone));
    return 0;
}

STAND_IN time_t time(time_t *copy)
{
    UNLESS_SIMULATED(time, copy);
    time_t now = REALTIME_START_S + timespec_of_ps(clock_read_ps(__func__)).tv_sec;
    if (copy)
        *copy = now;
    return now;
}

STAND_IN clock_t clock(void)
{
    if (!is_simulated())
        return REAL(clock)();
    return (clock_t)(read_usage(__func__).process_ps / (PS_IN_A_SECOND / CLOCKS_PER_SEC));
}

STAND_IN clock_t times(struct tms *used)
{
    UNLESS_SIMULATED(times, used);
    uint64_t tick_ps = PS_IN_A_SECOND / TICKS_PER_S;
    *used = (struct tms){.tms_utime = (clock_t)(read_usage(__func__).process_ps / tick_ps)};
    return (clock_t)(virtual_now_ps() / tick_ps);
}

STAND_IN int getrusage(__rusage_who_t who, struct rusage *used)
{
    UNLESS_SIMULATED(getrusage, who, used);
    if (who != RUSAGE_SELF && who != RUSAGE_THREAD && who != RUSAGE_CHILDREN)
        return (int)with_errno(-EINVAL);
    struct system_usage usage = read_usage(__func__);
    *used = (struct rusage){0};
    if (who != RUSAGE_CHILDREN)
        used->ru_utime = timeval_of_ps(who == RUSAGE_SELF ? usage.process_ps : usage.thread_ps);
    return 0;
}

void trap_cycle_counter(bool is_trapped)
{
    if (kernel_call(SYS_prctl, PR_SET_TSC, is_trapped ? PR_TSC_SIGSEGV : PR_TSC_ENABLE, 0, 0) < 0)
        system_call("prctl", SYSTEM_DENIED, (struct system_request){.id = DENIED_CYCLE_TRAP});
}

bool emulate_cycle_counter(const siginfo_t *info, ucontext_t *context)
{
    greg_t *registers = context->uc_mcontext.gregs;
    /* A protection fault, unlike a wild jump, has an instruction that can be read. */
    if (info->si_code != SI_KERNEL || (uint64_t)registers[REG_RIP] >> 47)
        return false;
    const uint8_t *code = address_as_pointer((uint64_t)registers[REG_RIP]);
    bool is_rdtsc = code[0] == 0x0f && code[1] == 0x31;
    bool is_rdtscp = code[0] == 0x0f && code[1] == 0x01 && code[2] == 0xf9;
    if (!is_rdtsc && !is_rdtscp)
        return false;
    uint64_t cycles = (is_simulated() ? clock_read_ps("rdtsc") : streak.end_ps) / CYCLE_PS;
    registers[REG_RAX] = (greg_t)(cycles & UINT32_MAX);
    registers[REG_RDX] = (greg_t)(cycles >> 32);
    if (is_rdtscp)
        registers[REG_RCX] = 0; /* the processor's number */
    registers[REG_RIP] += is_rdtsc ? 2 : 3;
    return true;
}
