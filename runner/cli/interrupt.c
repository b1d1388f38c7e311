#include "runner/cli/interrupt.h"

#include "model/base.h"

static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP};

void interrupts_hold(struct interrupts *interrupts)
{
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    sigemptyset(&interrupts->held);
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++) {
        /* A signal that our parent ignores or blocks, as nohup does, must not stop the run. */
        struct sigaction action;
        if (sigaction(stop_signals[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN &&
            !sigismember(&blocked, stop_signals[i]))
            sigaddset(&interrupts->held, stop_signals[i]);
    }
    sigprocmask(SIG_BLOCK, &interrupts->held, NULL);
}

bool interrupts_pending(const struct interrupts *interrupts)
{
    sigset_t pending;
    sigpending(&pending);
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
        if (sigismember(&interrupts->held, stop_signals[i]) &&
            sigismember(&pending, stop_signals[i]))
            return true;
    return false;
}

void interrupts_release(const struct interrupts *interrupts)
{
    sigprocmask(SIG_UNBLOCK, &interrupts->held, NULL);
}
