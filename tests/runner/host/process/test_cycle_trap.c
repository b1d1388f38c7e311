#include "runner/host/process/cycle_trap.h"

#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/time.h>

#include "tests/support/check.h"

static sigjmp_buf after_fault;
static volatile sig_atomic_t alarms;

static bool is_trapped(void)
{
    int mode = 0;
    return prctl(PR_GET_TSC, &mode) == 0 && mode == PR_TSC_SIGSEGV;
}

static uint64_t cycles(void)
{
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    return 0;
#endif
}

static void leave_fault(int number)
{
    siglongjmp(after_fault, number);
}

static void the_counter_can_still_be_read(void)
{
    for (int i = 0; i < 2; i++) {
        cycle_trap_set();
        CHECK(is_trapped());
        CHECK(cycles() != 0);
        CHECK(!is_trapped());
    }
    cycle_trap_set();
    cycle_trap_remove();
    CHECK(!is_trapped());
}

static void take_alarm(int number)
{
    (void)number;
    alarms += cycles() != 0;
}

/* Most of the loop's time goes on the fault, so many of the alarms come during one. */
static void a_handler_can_read_the_counter_at_any_moment(void)
{
    REQUIRE(sigaction(SIGALRM, &(struct sigaction){.sa_handler = take_alarm}, NULL) == 0);
    REQUIRE(setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL) == 0);
    while (alarms < 200) {
        cycle_trap_set();
        REQUIRE(cycles() != 0);
    }
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL) == 0);
    cycle_trap_remove();
}

static void other_signals_reach_the_former_handler(void)
{
    /* An address that is not canonical faults just as the counter does. */
    volatile char *wild = (char *)(UINTPTR_MAX / 3); /* NOLINT(performance-no-int-to-ptr) */
    REQUIRE(sigaction(SIGSEGV, &(struct sigaction){.sa_handler = leave_fault}, NULL) == 0);
    volatile int survivals = 0;
    cycle_trap_set();
    if (!sigsetjmp(after_fault, true))
        survivals += 1 + *wild;
    cycle_trap_set();
    if (!sigsetjmp(after_fault, true))
        survivals += 1 + raise(SIGSEGV);
    CHECK_EQUAL(survivals, 0);
    CHECK(!is_trapped());
}

int main(void)
{
    if (!cycles() || prctl(PR_SET_TSC, PR_TSC_ENABLE) != 0) {
        puts("SKIPPED: this machine cannot trap its cycle counter");
        return TEST_SKIPPED;
    }
    return RUN_TESTS(TEST(the_counter_can_still_be_read),
                     TEST(a_handler_can_read_the_counter_at_any_moment),
                     TEST(other_signals_reach_the_former_handler));
}
