/* The `wait` step, which sleeps until memory, a variable or the time makes its condition true. */
#include "model/time.h"
#include "runner/host/step_machine.h"

static uint64_t next_change_ps(const struct evaluation *evaluation)
{
    if (!evaluation->steady_ns || evaluation->steady_ns > TIME_MAX_PS / PS_PER_NS)
        return TIME_NEVER;
    uint64_t now_ns = ibtwin_now_ps(evaluation->frame->program) / PS_PER_NS;
    return (now_ns + evaluation->steady_ns) * PS_PER_NS;
}

/* It also ends the call when the step has to fail, or needs another timeout. */
bool step_wait_is_over(struct ibtwin_program *program, void *step_wait)
{
    struct step_wait *wait = step_wait;
    struct evaluation evaluation = {.frame = wait->frame};
    bool holds = evaluate_condition(&evaluation, wait->condition);
    if (!evaluation.reads_more)
        program->watch = (struct watch){WATCH_MEMORY, evaluation.loaded};
    wait->holds = holds && !*evaluation.problem;
    return holds || *evaluation.problem || next_change_ps(&evaluation) != wait->change_ps;
}

void step_wait(struct machine *machine, const struct step *step)
{
    struct step_wait wait = {.frame = &machine->frame, .condition = step->value->expression};
    uint64_t deadline_ps = machine_deadline_ps(machine, step);
    while (!machine->has_ended && !wait.holds) {
        struct evaluation evaluation = {.frame = &machine->frame};
        bool holds = evaluate_condition(&evaluation, wait.condition);
        if (*evaluation.problem)
            machine_fail(machine, "%s", evaluation.problem);
        if (holds || machine->has_ended)
            break;
        if (machine_left_ps(machine, deadline_ps) == 0) {
            machine_called(machine, IBTWIN_ETIMEDOUT);
            return;
        }
        wait.change_ps = next_change_ps(&evaluation);
        enum ibtwin_status status =
            ibtwin_wait_until(machine->frame.program, step_wait_is_over, &wait,
                              machine_left_ps(machine, min_u64(deadline_ps, wait.change_ps)));
        machine->has_ended = status != IBTWIN_OK && status != IBTWIN_ETIMEDOUT;
    }
    machine_called(machine, IBTWIN_OK);
}
