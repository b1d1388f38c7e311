/* Clocks, signals and sources of chance. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/time.h>
#include <x86intrin.h>

#include "tests/runner/preload/cases.h"

static volatile sig_atomic_t taken;
static volatile int64_t taken_ns;

static void take(int number)
{
    (void)number;
    taken++;
    taken_ns = clock_ns(CLOCK_MONOTONIC);
}

static void sleeps(void)
{
    MUST(sleep(2) == 0 && now_ms() == 2000);
    MUST(nanosleep(&(struct timespec){0, 3000000}, NULL) == 0 && now_ms() == 2003);
    struct timespec until = in_ms(CLOCK_REALTIME, 7);
    MUST(clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &until, NULL) == 0 && now_ms() == 2010);
    MUST(time(NULL) == 1704067200 + 2);
    MUST(nanosleep(&(struct timespec){0, -1}, NULL) == -1 && errno == EINVAL);
    MUST(clock() == 0);
}

static void cycles(void)
{
    unsigned processor;
    uint64_t first = __rdtsc();
    sleep_ms(4);
    /* 2.5 cycles a nanosecond, and the second reading takes one. */
    uint64_t count = __rdtscp(&processor) - first;
    MUST(count == 10000002 || count == 10000003);
}

static void watches_clock(void)
{
    int64_t end_ns;
    while ((end_ns = clock_ns(CLOCK_MONOTONIC)) < 100000000)
        continue;
    MUST(end_ns <= 100000000 + 1000);
    MUST(clock() / 1000 == 100);
}

static void watches_for_ever(void)
{
    while (time(NULL))
        continue;
}

static void alarm_meets_loop(void)
{
    on_signal(SIGALRM, take, 0);
    MUST(setitimer(ITIMER_REAL, &(struct itimerval){{0, 5000}, {0, 10000}}, NULL) == 0);
    while (taken < 3)
        clock_ns(CLOCK_MONOTONIC);
    MUST(taken_ns >= 20000000 && taken_ns <= 20000000 + 1000);
}

static void alarm_cuts_sleep(void)
{
    on_signal(SIGALRM, take, SA_RESTART);
    MUST(alarm(9) == 0 && alarm(1) == 9);
    struct timespec left;
    MUST(nanosleep(&(struct timespec){3, 0}, &left) == -1 && errno == EINTR);
    MUST(taken == 1 && taken_ns == 1000000001 &&
         left.tv_sec * 1000000000 + left.tv_nsec == 3000000000 - taken_ns);
    on_signal(SIGALRM, SIG_IGN, 0);
    alarm(1);
    MUST(sleep(2) == 0 && now_ms() == 3000);
}

static void *write_late(void *fd)
{
    sleep_ms(2500);
    MUST(write(*(int *)fd, "x", 1) == 1);
    return NULL;
}

static void restarts(void)
{
    int ends[2];
    char byte;
    MUST(pipe(ends) == 0);
    pthread_t writer = start(write_late, &ends[1]);
    on_signal(SIGALRM, take, 0);
    alarm(1);
    MUST(read(ends[0], &byte, 1) == -1 && errno == EINTR && now_ms() == 1000);
    on_signal(SIGALRM, take, SA_RESTART);
    alarm(1);
    MUST(read(ends[0], &byte, 1) == 1 && taken == 2 && now_ms() == 2500);
    finish(writer);
}

static void masks(void)
{
    sigset_t set, old;
    sigemptyset(&set);
    sigaddset(&set, SIGALRM);
    on_signal(SIGALRM, take, 0);
    sigprocmask(SIG_BLOCK, &set, &old);
    alarm(1);
    MUST(sleep(2) == 0 && !taken);
    MUST(sigsuspend(&old) == -1 && taken == 1 && now_ms() == 2000);
    alarm(1);
    MUST(sigwaitinfo(&set, NULL) == SIGALRM && taken == 1 && now_ms() == 3000);
    MUST(sigtimedwait(&set, NULL, &(struct timespec){1, 0}) == -1 && now_ms() == 4000);

    timer_t timer;
    siginfo_t info;
    struct sigevent event = {.sigev_signo = SIGALRM, .sigev_value.sival_int = 77};
    MUST(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    MUST(timer_settime(timer, TIMER_ABSTIME, &(struct itimerspec){{0}, {6, 0}}, NULL) == 0);
    MUST(sigwaitinfo(&set, &info) == SIGALRM && info.si_value.sival_int == 77 && now_ms() == 6000);
}

static void fault(void)
{
    *(volatile int *)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 0;
}

static void leave_at_fault(int number)
{
    _exit(number);
}

static void own_handlers(void)
{
    sigset_t all;
    sigfillset(&all);
    signal(SIGSEGV, leave_at_fault);
    sigprocmask(SIG_BLOCK, &all, NULL);
    cycles();
    puts("counted");
    fault();
}

static void crashes(void)
{
    cycles();
    fault();
}

static void chance(void)
{
    uint64_t values[3] = {0};
    char host[64];
    FILE *stream = fopen("/dev/urandom", "r");
    MUST(getrandom(&values[0], 8, 0) == 8 &&
         read(open("/dev/urandom", O_RDONLY), &values[1], 8) == 8);
    MUST(stream && fread(&values[2], 8, 1, stream) == 1 && fclose(stream) == 0);
    MUST(gethostname(host, sizeof host) == 0 && gettid() == getpid());
    printf("%s %ld %d %" PRIx64 " %" PRIx64 " %" PRIx64 "\n", host, sysconf(_SC_NPROCESSORS_ONLN),
           getpid(), values[0], values[1], values[2]);
}

/* Far more than the pipe to ibtwin holds. */
static void writes_at_once(void)
{
    static char lines[1 << 22];
    for (size_t i = 0; i < sizeof lines; i++)
        lines[i] = i % 128 == 127 ? '\n' : 'x';
    MUST(write(STDOUT_FILENO, lines, sizeof lines) == sizeof lines);
}

static void overflows_stack(void)
{
    for (;;)
        *(volatile char *)__builtin_alloca(1024) = 0;
}

static void overflows_heap(void)
{
    static char *volatile bytes;
    bytes = malloc(4);
    bytes[4] = 0;
}

static pthread_barrier_t barrier;

static void *arrive_late(void *unused)
{
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &(struct timespec){1, 1}, NULL);
    pthread_barrier_wait(&barrier);
    return unused;
}

static void take_slowly(int number)
{
    for (int i = 0; i < 4; i++)
        take(number);
}

/* The last thread comes while the first is still paying for its handler's looks at the clock. */
static void alarm_meets_barrier(void)
{
    on_signal(SIGALRM, take_slowly, 0);
    MUST(pthread_barrier_init(&barrier, NULL, 2) == 0);
    pthread_t late = start(arrive_late, NULL);
    alarm(1);
    pthread_barrier_wait(&barrier);
    finish(late);
    MUST(taken == 4 && now_ms() == 1000);
}

MAIN_OF_CASES(CASE(writes_at_once), CASE(overflows_stack), CASE(overflows_heap),
              CASE(alarm_meets_barrier), CASE(sleeps), CASE(cycles), CASE(watches_clock),
              CASE(watches_for_ever), CASE(alarm_meets_loop), CASE(alarm_cuts_sleep),
              CASE(restarts), CASE(masks), CASE(own_handlers), CASE(crashes), CASE(chance))
