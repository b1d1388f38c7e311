/* A blocking function on a host: how it is scheduled, and what the calls of the API share. */
#ifndef IBTWIN_RUNNER_HOST_PROGRAM_H
#define IBTWIN_RUNNER_HOST_PROGRAM_H

#include <gsl/gsl_rng.h>

#include "ibtwin/program.h"
#include "runner/host/cluster.h"

/* A program that takes this many steps or calls at one instant is taken never to stop. */
enum {
    PROGRAM_STEP_BUDGET = 10000000,
    STEPS_BETWEEN_LOOKS = 4096, /* for an interrupt */
};

struct program_spec {
    const char *name; /* unique; it must outlive the world */
    uint32_t host;
    bool background, allow_errors;
    ibtwin_program_function *function;
    void *argument;
};

enum wait_kind {
    WAIT_START,
    WAIT_SLEEP,
    WAIT_COMPUTE,
    WAIT_CONDITION,
    WAIT_VALUE,      /* `subject` is a struct awaited_value */
    WAIT_COMPLETION, /* `subject` is the CQ */
    WAIT_CQ_EVENT,   /* `subject` is the channel */
    WAIT_ASYNC_EVENT,
    WAIT_CM_EVENT,
    WAIT_IN_CALL, /* a thread of a real process sleeps until a condition holds */
};

struct awaited_value {
    uint64_t address, value;
};

struct wait {
    enum wait_kind kind;
    bool (*is_over)(struct ibtwin_program *program, void *subject); /* NULL if only time ends it */
    void *subject;
    uint64_t deadline_ps;
};

struct ibtwin_program {
    struct program_spec spec;
    struct cluster *cluster;
    struct host *host;
    uint32_t index;
    /* Where it is, for findings: a step's JSON path, which the interpreter keeps up. Or NULL. */
    const char *place;
    struct verbs_call call;

    struct alarm alarm;
    struct wait wait;
    struct watch watch; /* what its condition depends on; `wait.is_over` may narrow it */
    struct watch_entry watcher;
    struct core_job job;
    struct ibtwin_program *next_on_host;
    bool is_entered, has_returned; /* its function */
    bool is_finished;              /* it has returned of itself, or was killed */
    bool is_waiting, is_woken_in_time, is_in_condition, is_computing, is_polling;
    bool is_cancelled, is_spinning;
    uint64_t budget_instant_ps;
    uint32_t budget_spent;
    const struct verbs_event *last_event; /* the latest that it has had */
    gsl_rng *random;
    struct choice_asker *asker;    /* NULL unless it asks for choices */
    struct process_thread *thread; /* NULL unless it serves a real process */
};

/* Adds a program, which starts at time 0 after those added before it. False without memory. */
bool program_add(struct cluster *cluster, const struct program_spec *spec);
/* The same during the run: it starts now. NULL without memory. */
struct ibtwin_program *program_spawn(struct cluster *cluster, const struct program_spec *spec);
/* Starts all that have been added, but for those on hosts with connections to set up. */
void programs_start(struct cluster *cluster);

/* For those that have waited for their host's connections to be set up. */
void host_start_programs(struct host *host);

/* Counts one step or call against the budget. IBTWIN_ECANCELED if the program must return. */
enum ibtwin_status program_step(struct ibtwin_program *program);

/* What every call of the API does round its work: it counts a step, and reports a failure. */
#define PROGRAM_CALL(program, name, work)                                                          \
    (program_begin_call(program) == IBTWIN_OK ? program_end_call(program, name, work)              \
                                              : IBTWIN_ECANCELED)
/* The same for a call that others can see the effect of, so that its timing is a choice. */
#define PROGRAM_ACT(program, name, work)                                                           \
    (program_dawdle(program) == IBTWIN_OK ? PROGRAM_CALL(program, name, work) : IBTWIN_ECANCELED)
/* Starts a public call. `are_given` tells that no pointer which it needs, bar objects, is NULL. */
#define PROGRAM_NEEDS(program, are_given)                                                          \
    do {                                                                                           \
        if (!(program) || !(are_given))                                                            \
            return program_refuse_null(program, __func__);                                         \
    } while (false)
enum ibtwin_status program_refuse_null(struct ibtwin_program *program, const char *function);
enum ibtwin_status program_dawdle(struct ibtwin_program *program);
enum ibtwin_status program_begin_call(struct ibtwin_program *program);
enum ibtwin_status program_end_call(struct ibtwin_program *program, const char *name,
                                    enum ibtwin_status status);

/* Cancels the program, and stops the kernel for the world to see why. */
void program_end_run(struct ibtwin_program *program);

/* For findings: "client (programs.client.steps.2)". */
struct place_text {
    char text[200];
};
struct place_text program_place(const struct ibtwin_program *program);
struct place_text origin_place(const struct origin *origin);

bool program_wait_is_over(struct ibtwin_program *program);

/* Blocks. IBTWIN_OK if the wait is over, else IBTWIN_ETIMEDOUT or IBTWIN_ECANCELED. */
enum ibtwin_status program_wait(struct ibtwin_program *program, struct wait wait);
/* Blocks until it has had so much time on the host's cores. */
enum ibtwin_status program_compute(struct ibtwin_program *program, uint64_t duration_ps);
uint64_t program_deadline_ps(const struct ibtwin_program *program, uint64_t timeout_ps);

/*
 * Adds the finding "NAME (PLACE): ..." and makes the verdict `error`. With `is_excusable`, a
 * program that is allowed errors gets a note instead, and the verdict stays.
 */
void program_fail(struct ibtwin_program *program, const struct finding_kind *kind,
                  bool is_excusable, const char *format, ...) PRINTF_LIKE(4, 5);

/* A variable of the host, made at 0 if need be; NULL without memory. Call host_changed() on a
 * change. */
int64_t *host_variable(struct host *host, const char *name);

/* For the world: running the programs. */

/* The program that the latest event woke, which stopped the kernel; or NULL. */
struct ibtwin_program *program_take_woken(struct cluster *cluster);
/* After the run: a program that has been entered and not ended, now cancelled; or NULL. */
struct ibtwin_program *program_take_straggler(struct cluster *cluster);
/* The actor's body. */
void program_run(struct ibtwin_program *program);
/* For a host that is killed: the program counts as ended. */
void program_kill(struct ibtwin_program *program);

#endif
