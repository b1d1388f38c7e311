#include "runner/cli/interrupt.h"

#include <time.h>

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

/* `timeout` and launchers signal both the process and its group, which is one request. */
enum {
    ECHO_WITHIN_MS = 100
};

static atomic_bool is_caught;
static atomic_int killing_signal;
static atomic_llong caught_ms;

static void end_by(int number)
{
    signal(number, SIG_DFL);
    raise(number);
}

static void on_signal(int number)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t now_ms = (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
    if (!is_caught) {
        killing_signal = number == SIGINT ? 0 : number;
        caught_ms = now_ms;
        is_caught = true;
    } else if (now_ms - caught_ms > ECHO_WITHIN_MS) {
        end_by(number);
    }
}

const atomic_bool *interrupts_catch(void)
{
    struct interrupts interrupts;
    interrupts_hold(&interrupts);
    struct sigaction action = {
        .sa_handler = on_signal, .sa_mask = interrupts.held, .sa_flags = SA_RESTART};
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
        if (sigismember(&interrupts.held, stop_signals[i]))
            sigaction(stop_signals[i], &action, NULL);
    interrupts_release(&interrupts);
    return &is_caught;
}

bool interrupts_were_a_kill(void)
{
    return killing_signal != 0;
}

void interrupts_end_if_killed(void)
{
    if (killing_signal)
        end_by(killing_signal);
}
