#include "runner/host/step_machine.h"

#include <inttypes.h>
#include <stdio.h>

#include "model/time.h"

static const struct finding_kind program_error = {
    "program_error", SEVERITY_ERROR,
    "Correct the step, or guard it with an `if`. The program ended there."};

void machine_fail(struct machine *machine, const char *format, ...)
{
    char problem[400];
    va_list args;
    va_start(args, format);
    vsnprintf(problem, sizeof problem, format, args);
    va_end(args);
    if (!machine->has_ended && !machine->frame.program->is_cancelled)
        program_fail(machine->frame.program, &program_error, false, "%s", problem);
    machine->has_ended = true;
}

void machine_note_call(struct machine *machine, enum ibtwin_status status, bool outlives_refusal)
{
    bool has_failed = status != IBTWIN_OK && status != IBTWIN_ETIMEDOUT;
    machine->frame.fields[FIELD_CALL_FAILED] = has_failed;
    machine->frame.fields[FIELD_CALL_TIMED_OUT] = status == IBTWIN_ETIMEDOUT;
    if (status == IBTWIN_ECANCELED || status == IBTWIN_EMACHINE ||
        (has_failed && !outlives_refusal))
        machine->has_ended = true;
}

bool machine_called(struct machine *machine, enum ibtwin_status status)
{
    machine_note_call(machine, status, machine->frame.program->spec.allow_errors);
    return status == IBTWIN_OK;
}

struct value machine_value(struct machine *machine, const struct operand *operand)
{
    struct evaluation evaluation = {.frame = &machine->frame};
    struct value value = evaluate(&evaluation, operand->expression);
    if (*evaluation.problem)
        machine_fail(machine, "%s", evaluation.problem);
    else if (operand->max && (uint64_t)value.number > operand->max)
        machine_fail(machine, "%s is %" PRId64 ", and must be from 0 to %" PRIu64, operand->key,
                     value.number, operand->max);
    return value;
}

uint64_t machine_number(struct machine *machine, const struct operand *operand, uint64_t absent)
{
    return operand ? (uint64_t)machine_value(machine, operand).number : absent;
}

uint64_t machine_time_ps(struct machine *machine, const struct operand *operand)
{
    return operand ? machine_number(machine, operand, 0) * operand->unit_ps : IBTWIN_NO_TIMEOUT;
}

uint64_t machine_deadline_ps(struct machine *machine, const struct step *step)
{
    uint64_t timeout_ps = machine_time_ps(machine, step->timeout);
    return step->timeout ? ibtwin_now_ps(machine->frame.program) + timeout_ps : TIME_NEVER;
}

uint64_t machine_left_ps(const struct machine *machine, uint64_t deadline_ps)
{
    if (deadline_ps == TIME_NEVER)
        return IBTWIN_NO_TIMEOUT;
    return deadline_ps - min_u64(deadline_ps, ibtwin_now_ps(machine->frame.program));
}

bool machine_owns(struct machine *machine, const char *name, uint32_t host)
{
    const struct ibtwin_program *program = machine->frame.program;
    if (host != program->spec.host)
        machine_fail(machine, "%s is not on %s, where this program runs", name,
                     host_name(program->host));
    return !machine->has_ended;
}

bool machine_own_end(struct machine *machine, const struct operand *operand, struct own_end *own)
{
    const struct ibtwin_program *program = machine->frame.program;
    uint32_t at = (uint32_t)machine_number(machine, operand, 0);
    if (machine->has_ended)
        return false;
    const struct connection_description *connection = &program->cluster->scenario->connections[at];
    uint32_t end = connection_end_on(connection, program->spec.host) == 1;
    *own = (struct own_end){at, end, &connection->sides[end], &connection->sides[!end],
                            program->cluster->resources.connections[at].qps[end]};
    return machine_owns(machine, connection->name, own->side->host);
}
