#include "runner/host/process/cycle_trap.h"

#include <signal.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <unistd.h>

static volatile sig_atomic_t is_set, has_handler;
static struct sigaction former_action;

static void lift(void)
{
    is_set = false;
    prctl(PR_SET_TSC, PR_TSC_ENABLE);
}

/* The instruction runs again on return, so a real fault comes back to the former handler. */
static void on_fault(int number, siginfo_t *info, void *context)
{
    (void)context;
    if (is_set && info->si_code == SI_KERNEL) {
        lift();
        return;
    }
    cycle_trap_remove();
    if (info->si_code <= 0)
        raise(number);
}

static bool can_handle_faults(void)
{
    sigset_t blocked;
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    /* Another handler, as for Ctrl-C, must not read a clock before the trap has been lifted. */
    sigfillset(&action.sa_mask);
    if (!has_handler)
        has_handler = sigprocmask(SIG_BLOCK, NULL, &blocked) == 0 &&
                      !sigismember(&blocked, SIGSEGV) &&
                      sigaction(SIGSEGV, &action, &former_action) == 0;
    return has_handler;
}

void cycle_trap_set(void)
{
    /* Where actors are threads, each would have a trap of its own to remove. */
    if (is_set || gettid() != getpid() || !can_handle_faults())
        return;
    is_set = true;
    prctl(PR_SET_TSC, PR_TSC_SIGSEGV);
}

void cycle_trap_remove(void)
{
    if (!has_handler)
        return;
    lift();
    sigaction(SIGSEGV, &former_action, NULL);
    has_handler = false;
}
