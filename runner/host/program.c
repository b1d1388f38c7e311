#include "runner/host/program.h"

#include <stdio.h>
#include <string.h>

#include "model/grow.h"
#include "runner/simgrid/actors.h"

/* A program that goes on calling after it has been cancelled would never let the run end. */
enum {
    CALLS_AFTER_CANCELLING = 100000
};

static const struct finding_kind endless_loop = {
    "endless_loop", SEVERITY_ERROR,
    "Steps, and polls that find nothing, take no simulated time. Block in the loop with a wait, a "
    "poll or a sleep."};

/* The cores tell a program themselves when it has computed enough. */
static void wait_on(struct ibtwin_program *program)
{
    alarm_set(&program->alarm, program->cluster->kernel, program->wait.deadline_ps);
    if (program->wait.is_over && program->wait.kind != WAIT_COMPUTE)
        watch_start(program, program->watch);
}

static void ring(struct action *action)
{
    struct ibtwin_program *program = CONTAINER_OF(action, struct ibtwin_program, alarm.action);
    struct kernel *kernel = program->cluster->kernel;
    watch_stop(program);
    program->is_woken_in_time = program_wait_is_over(program);
    if (program->is_woken_in_time || kernel->now_ps >= program->wait.deadline_ps) {
        program->is_waiting = false;
        program->cluster->woken = program;
        kernel_stop(kernel);
    } else {
        wait_on(program);
    }
}

bool program_add(struct cluster *cluster, const struct program_spec *spec)
{
    static const struct action_type type = {.run = ring};
    struct host *host = &cluster->hosts[spec->host];
    struct ibtwin_program *program = arena_alloc(&cluster->kernel->arena, 1, sizeof *program);
    if (!program ||
        !GROW(cluster->programs, cluster->results.program_count, cluster->program_capacity))
        return false;
    *program = (struct ibtwin_program){
        .spec = *spec,
        .cluster = cluster,
        .host = host,
        .index = cluster->results.program_count++,
        .call = {.device = &host->verbs, .origin.program = program},
        .wait.kind = WAIT_START,
        .next_on_host = host->programs,
        .is_waiting = true,
    };
    if (cluster->chooser)
        program->asker = choice_asker_create(cluster->chooser, host_name(host), spec->name);
    cluster->programs[program->index] = host->programs = program;
    cluster->unfinished += !spec->background;
    alarm_init(&program->alarm, cluster->kernel, PHASE_SOFTWARE, &type);
    return true;
}

struct ibtwin_program *program_spawn(struct cluster *cluster, const struct program_spec *spec)
{
    if (!program_add(cluster, spec))
        return NULL;
    struct ibtwin_program *program = cluster->programs[cluster->results.program_count - 1];
    alarm_set(&program->alarm, cluster->kernel, cluster->kernel->now_ps);
    return program;
}

void programs_start(struct cluster *cluster)
{
    for (uint32_t i = 0; i < cluster->results.program_count; i++)
        if (!cluster->programs[i]->host->setups_under_way)
            alarm_set(&cluster->programs[i]->alarm, cluster->kernel, cluster->kernel->now_ps);
}

void host_start_programs(struct host *host)
{
    for (struct ibtwin_program *program = host->programs; program; program = program->next_on_host)
        if (program->is_waiting && program->wait.kind == WAIT_START)
            alarm_set(&program->alarm, host->cluster->kernel, host->cluster->kernel->now_ps);
}

/* A wait for a completion or for memory is a spin, on any adapter whose polling takes time. */
static void set_polling(struct ibtwin_program *program, bool is_polling)
{
    is_polling &= program->host->hca.profile->poll_cost_ps != 0;
    if (is_polling != program->is_polling)
        cores_count_spinner(&program->host->cores, is_polling);
    program->is_polling = is_polling;
}

static void cancel(struct ibtwin_program *program)
{
    set_polling(program, false);
    watch_stop(program);
    program->is_cancelled = true;
    program->budget_spent = 0;
    alarm_set(&program->alarm, program->cluster->kernel, TIME_NEVER);
}

static void finish(struct ibtwin_program *program)
{
    if (!program->is_finished && !program->spec.background)
        cluster_finish_one(program->cluster);
    program->is_finished = true;
}

void program_end_run(struct ibtwin_program *program)
{
    cancel(program);
    kernel_stop(program->cluster->kernel);
}

enum ibtwin_status program_step(struct ibtwin_program *program)
{
    struct cluster *cluster = program->cluster;
    if (program->is_cancelled) {
        if (++program->budget_spent > CALLS_AFTER_CANCELLING && !program->is_in_condition) {
            program->has_returned = true;
            actor_abandon();
        }
        return IBTWIN_ECANCELED;
    }
    if (program->budget_instant_ps != cluster->kernel->now_ps) {
        program->budget_instant_ps = cluster->kernel->now_ps;
        program->budget_spent = 0;
    }
    /* Otherwise an interrupt would wait for the whole budget, and steps can be slow. */
    bool is_interrupted = ++program->budget_spent % STEPS_BETWEEN_LOOKS == 0 && cluster->hooks &&
                          trace_is_interrupted(cluster->hooks);
    if (program->budget_spent <= PROGRAM_STEP_BUDGET && !cluster->kernel->out_of_memory &&
        !is_interrupted)
        return IBTWIN_OK;
    if (!cluster->kernel->out_of_memory && !is_interrupted) {
        cluster->has_livelock = program->is_spinning = true;
        findings_add(cluster->findings, &endless_loop,
                     "%s took %u steps at %s without letting time pass.",
                     program_place(program).text, PROGRAM_STEP_BUDGET,
                     time_text(cluster->kernel->now_ps).text);
    }
    program_end_run(program);
    return IBTWIN_ECANCELED;
}

bool program_wait_is_over(struct ibtwin_program *program)
{
    if (!program->wait.is_over)
        return false;
    program->watch = (struct watch){0};
    program->is_in_condition = true;
    bool is_over = program->wait.is_over(program, program->wait.subject);
    program->is_in_condition = false;
    return is_over;
}

enum ibtwin_status program_wait(struct ibtwin_program *program, struct wait wait)
{
    struct kernel *kernel = program->cluster->kernel;
    if (program->is_in_condition)
        return verbs_refuse(&program->call, IBTWIN_EINVAL, "a condition must not block");
    program->wait = wait;
    program->is_woken_in_time = !program->is_cancelled && program_wait_is_over(program);
    if (!program->is_cancelled && !program->is_woken_in_time && wait.deadline_ps > kernel->now_ps) {
        program->is_waiting = true;
        wait_on(program);
        set_polling(program, wait.kind == WAIT_COMPLETION || wait.kind == WAIT_VALUE ||
                                 wait.kind == WAIT_CONDITION);
        actor_yield();
        set_polling(program, false);
    }
    if (program->is_cancelled)
        return IBTWIN_ECANCELED;
    return program->is_woken_in_time ? IBTWIN_OK : IBTWIN_ETIMEDOUT;
}

static void end_computing(struct core_job *job)
{
    struct ibtwin_program *program = CONTAINER_OF(job, struct ibtwin_program, job);
    program->is_computing = false;
    alarm_hasten(&program->alarm, program->cluster->kernel, program->cluster->kernel->now_ps);
}

static bool has_computed(struct ibtwin_program *program, void *subject)
{
    (void)subject;
    return !program->is_computing;
}

enum ibtwin_status program_compute(struct ibtwin_program *program, uint64_t duration_ps)
{
    if (duration_ps && !program->is_in_condition) {
        program->is_computing = true;
        program->job.finished = end_computing;
        cores_start(&program->host->cores, &program->job, min_u64(duration_ps, TIME_MAX_PS + 1));
    }
    return program_wait(program, (struct wait){WAIT_COMPUTE, has_computed, NULL, TIME_NEVER});
}

enum ibtwin_status program_dawdle(struct ibtwin_program *program)
{
    if (!program->asker || program->is_in_condition || program->is_cancelled)
        return IBTWIN_OK;
    struct origin origin = {.program = program, .place = program->place};
    uint64_t delay_ps = choose(program->asker, CHOICE_PROCESSOR, 0, &origin).delay_ps;
    struct wait wait = {.kind = WAIT_SLEEP, .deadline_ps = program_deadline_ps(program, delay_ps)};
    return program_wait(program, wait) == IBTWIN_ECANCELED ? IBTWIN_ECANCELED : IBTWIN_OK;
}

uint64_t program_deadline_ps(const struct ibtwin_program *program, uint64_t timeout_ps)
{
    return timeout_ps == IBTWIN_NO_TIMEOUT
               ? TIME_NEVER
               : program->cluster->kernel->now_ps + min_u64(timeout_ps, TIME_MAX_PS + 1);
}

struct place_text origin_place(const struct origin *origin)
{
    const struct ibtwin_program *program = origin->program;
    struct place_text result;
    snprintf(result.text, sizeof result.text, "%s%s%s%s",
             program ? program->spec.name : "generated traffic", origin->place ? " (" : "",
             origin->place ? origin->place : "", origin->place ? ")" : "");
    return result;
}

struct place_text program_place(const struct ibtwin_program *program)
{
    return origin_place(&(struct origin){.program = program, .place = program->place});
}

void program_fail(struct ibtwin_program *program, const struct finding_kind *kind,
                  bool is_excusable, const char *format, ...)
{
    char message[FINDING_MESSAGE_BYTES];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    bool is_excused = is_excusable && program->spec.allow_errors;
    program->cluster->has_failure |= !is_excused;
    cluster_report(program->cluster, kind, is_excused, "%s: %s", program_place(program).text,
                   message);
}

enum ibtwin_status program_begin_call(struct ibtwin_program *program)
{
    program->call.finding = NULL;
    program->call.origin.place = program->place;
    return program_step(program);
}

enum ibtwin_status program_end_call(struct ibtwin_program *program, const char *name,
                                    enum ibtwin_status status)
{
    static const struct finding_kind call_failed = {
        "call_failed", SEVERITY_ERROR,
        "Correct the call, or set allow_errors on a program that is meant to go on. A command of "
        "exec has it already."};
    const struct verbs_call *call = &program->call;
    if (status == IBTWIN_OK && call->finding)
        findings_add(program->cluster->findings, call->finding, "%s: %s.",
                     program_place(program).text, call->message);
    else if (status != IBTWIN_OK && status != IBTWIN_ETIMEDOUT && status != IBTWIN_ECANCELED)
        program_fail(program, call->finding ? call->finding : &call_failed, true,
                     "%s failed with %s: %s.", name, ibtwin_status_name(status), call->message);
    return status;
}

int64_t *host_variable(struct host *host, const char *name)
{
    struct variable_result **link = &host->cluster->results.hosts[host->index].variables;
    while (*link && strcmp((*link)->name, name) != 0)
        link = &(*link)->next;
    if (*link)
        return &(*link)->value;
    struct arena *arena = &host->cluster->kernel->arena;
    const char *copy = arena_copy_text(arena, name);
    *link = copy ? arena_alloc(arena, 1, sizeof **link) : NULL;
    if (!*link)
        return NULL;
    (*link)->name = copy;
    return &(*link)->value;
}

struct ibtwin_program *program_take_woken(struct cluster *cluster)
{
    struct ibtwin_program *program = cluster->woken;
    cluster->woken = NULL;
    return program;
}

struct ibtwin_program *program_take_straggler(struct cluster *cluster)
{
    while (cluster->stragglers_taken < cluster->results.program_count) {
        struct ibtwin_program *program = cluster->programs[cluster->stragglers_taken++];
        if (program->is_entered && !program->has_returned) {
            cancel(program);
            return program;
        }
    }
    return NULL;
}

void program_run(struct ibtwin_program *program)
{
    program->is_entered = true;
    program->spec.function(program, program->spec.argument);
    program->has_returned = true;
    if (program->is_cancelled)
        return;
    program->cluster->results.finished_programs += !program->thread;
    finish(program);
}

void program_kill(struct ibtwin_program *program)
{
    static const struct finding_kind program_killed = {
        "program_killed", SEVERITY_WARNING,
        "What it had left to do or to check was skipped. If that is meant, a scenario's program "
        "can be marked as background."};
    if (!program->is_finished && !program->spec.background)
        findings_add(program->cluster->findings, &program_killed,
                     "%s had not finished when %s was killed.", program_place(program).text,
                     host_name(program->host));
    if (program->is_waiting && program->wait.kind == WAIT_COMPUTE && program->is_computing)
        cores_cancel(&program->host->cores, &program->job);
    program->is_waiting = program->is_computing = false;
    cancel(program);
    finish(program);
}

enum ibtwin_status program_refuse_null(struct ibtwin_program *program, const char *function)
{
    if (!program)
        return IBTWIN_EINVAL;
    return PROGRAM_CALL(
        program, function + strlen("ibtwin_"),
        verbs_refuse(&program->call, IBTWIN_EINVAL, "got NULL; give every argument that it needs"));
}
