#include "runner/host/interpreter.h"

#include "runner/host/step_machine.h"

static void run_steps(struct machine *machine, const struct step *step);

static bool arrive(struct machine *machine, const struct step *step)
{
    if (machine->has_ended)
        return false;
    machine->frame.program->place = step->path;
    machine->has_ended = program_step(machine->frame.program) != IBTWIN_OK;
    return !machine->has_ended;
}

static void step_store(struct machine *machine, const struct step *step)
{
    uint64_t address = machine_number(machine, step->address, 0);
    uint64_t value = machine_number(machine, step->value, 0);
    if (!machine->has_ended)
        machine_called(machine, ibtwin_store_u64(machine->frame.program, address, value));
}

static void step_fill(struct machine *machine, const struct step *step)
{
    uint64_t address = machine_number(machine, step->address, 0);
    uint64_t bytes = machine_number(machine, step->length, 0);
    uint8_t value = (uint8_t)machine_number(machine, step->value, 0);
    if (!machine->has_ended)
        machine_called(machine, ibtwin_fill(machine->frame.program, address, bytes, value));
}

static void step_set(struct machine *machine, const struct step *step)
{
    int64_t *variable = machine->frame.variables[step->number];
    int64_t value = machine_value(machine, step->value).number;
    if (machine->has_ended || *variable == value)
        return;
    *variable = value;
    host_changed(machine->frame.program->host);
}

static void step_assert(struct machine *machine, const struct step *step)
{
    if (machine_number(machine, step->value, 0) || machine->has_ended) {
        OBSERVE(machine->frame.program->cluster, asserted, machine->frame.program, true);
        return;
    }
    struct expression_text what = expression_with_values(&machine->frame, step->value->expression);
    machine_called(machine, ibtwin_assert(machine->frame.program, false, what.text));
}

static void step_repeat(struct machine *machine, const struct step *step)
{
    int64_t count = machine_value(machine, step->value).number;
    for (int64_t turn = 0; turn < count && arrive(machine, step); turn++) {
        machine->frame.counters[step->number] = turn;
        run_steps(machine, step->body);
    }
}

static void step_while(struct machine *machine, const struct step *step)
{
    struct step_cursor *cursor = machine->cursor;
    while (arrive(machine, step) && machine_number(machine, step->value, 0)) {
        cursor->turns++;
        cursor->previous_turn_ps = cursor->turn_ps;
        cursor->turn_ps = machine->frame.program->cluster->kernel->now_ps;
        run_steps(machine, step->body);
    }
}

static void step_if(struct machine *machine, const struct step *step)
{
    run_steps(machine, machine_number(machine, step->value, 0) ? step->body : step->otherwise);
}

/* For a call that the program cannot ask about, so that `call` still tells of the one before. */
static void end_unless_ok(struct machine *machine, enum ibtwin_status status)
{
    machine->has_ended |= status != IBTWIN_OK;
}

static void step_measure(struct machine *machine, const struct step *step)
{
    uint64_t start_ps = ibtwin_now_ps(machine->frame.program);
    run_steps(machine, step->body);
    if (arrive(machine, step))
        end_unless_ok(machine, ibtwin_measure(machine->frame.program, step->name, start_ps));
}

static void step_pass_time(struct machine *machine, const struct step *step)
{
    uint64_t duration_ps = machine_time_ps(machine, step->value);
    if (!machine->has_ended)
        end_unless_ok(machine, (step->kind == STEP_SLEEP ? ibtwin_sleep : ibtwin_compute)(
                                   machine->frame.program, duration_ps));
}

static step_function *const step_functions[STEP_KIND_COUNT] = {
    [STEP_POST] = step_post,
    [STEP_CHAIN] = step_post,
    [STEP_POLL] = step_poll,
    [STEP_ARM] = step_arm,
    [STEP_WAIT_CQ_EVENT] = step_wait_cq_event,
    [STEP_WAIT_EVENT] = step_wait_event,
    [STEP_MODIFY_QP] = step_modify_qp,
    [STEP_MODIFY_SRQ] = step_modify_srq,
    [STEP_ATTACH_MCAST] = step_multicast,
    [STEP_DETACH_MCAST] = step_multicast,
    [STEP_REGISTER] = step_register,
    [STEP_DEREGISTER] = step_deregister,
    [STEP_STORE] = step_store,
    [STEP_FILL] = step_fill,
    [STEP_SET] = step_set,
    [STEP_WAIT] = step_wait,
    [STEP_ASSERT] = step_assert,
    [STEP_REPEAT] = step_repeat,
    [STEP_WHILE] = step_while,
    [STEP_IF] = step_if,
    [STEP_MEASURE] = step_measure,
    [STEP_SLEEP] = step_pass_time,
    [STEP_COMPUTE] = step_pass_time,
};

static void run_steps(struct machine *machine, const struct step *step)
{
    struct step_cursor *outer = machine->cursor;
    struct step_cursor cursor;
    machine->cursor = &cursor;
    for (; step && arrive(machine, step); step = step->next) {
        cursor = (struct step_cursor){.step = step, .outer = outer};
        step_functions[step->kind](machine, step);
    }
    machine->cursor = outer;
}

static void run_machine(struct ibtwin_program *self, void *argument)
{
    struct machine *machine = argument;
    machine->frame.program = self;
    run_steps(machine, machine->code->steps);
}

const struct machine *machine_of(const struct ibtwin_program *program)
{
    return program->spec.function == run_machine ? program->spec.argument : NULL;
}

static bool add_program(struct cluster *cluster, const struct program_description *program,
                        struct step_commons *commons)
{
    struct arena *arena = &cluster->kernel->arena;
    const struct program_code *code = program->code;
    struct machine *machine = arena_alloc(arena, 1, sizeof *machine);
    if (!machine)
        return false;
    *machine = (struct machine){
        .frame = {.each_index = program->each_index,
                  .counters = arena_alloc(arena, code->loop_depth, sizeof(int64_t)),
                  .variables = arena_alloc(arena, code->variable_count, sizeof(int64_t *))},
        .code = code,
        .commons = commons,
        .sends = arena_alloc(arena, code->most_requests, sizeof *machine->sends),
        .receives = arena_alloc(arena, code->most_requests, sizeof *machine->receives),
        .pieces = arena_alloc(arena, code->most_pieces, sizeof *machine->pieces),
    };
    if (arena->failed)
        return false;
    for (const struct variable_slot *variable = code->variables; variable;
         variable = variable->next) {
        int64_t **slot = &machine->frame.variables[variable->slot];
        *slot = host_variable(&cluster->hosts[program->host], variable->name);
        if (!*slot)
            return false;
    }
    return program_add(cluster,
                       &(struct program_spec){program->name, program->host, program->background,
                                              program->allow_errors, run_machine, machine});
}

bool interpreter_add_programs(struct cluster *cluster)
{
    const struct scenario *scenario = cluster->scenario;
    struct step_commons *commons = arena_alloc(&cluster->kernel->arena, 1, sizeof *commons);
    if (!commons || !step_commons_init(commons, cluster))
        return false;
    for (uint32_t i = 0; i < scenario->program_count; i++)
        if (!add_program(cluster, &scenario->programs[i], commons))
            return false;
    return true;
}
