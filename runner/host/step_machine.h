/* One step program as it runs, and what the files that carry out its steps share. */
#ifndef IBTWIN_RUNNER_HOST_STEP_MACHINE_H
#define IBTWIN_RUNNER_HOST_STEP_MACHINE_H

#include "ibtwin/verbs.h"
#include "runner/host/evaluate.h"

/* What all step programs have in common. */
struct step_commons {
    uint64_t *qp_posts;  /* two for each connection: the posts so far, which give wr_ids */
    uint64_t *srq_posts; /* likewise */
    struct qp_index {
        uint64_t host_and_qp_num;
        int64_t each_index;
    } * qp_indexes; /* sorted */
};

/* Where a program is: a step, within those that hold it. These live on the program's own stack. */
struct step_cursor {
    const struct step *step;
    struct step_cursor *outer;
    /* Of a `while`: the turns that it has begun, and when the last two began. */
    uint64_t turns, turn_ps, previous_turn_ps;
};

struct machine {
    struct step_cursor *cursor;
    struct frame frame;
    const struct program_code *code;
    struct step_commons *commons;
    bool has_ended; /* by an error, or because the run has */
    /* Room for the program's largest call. */
    struct ibtwin_send_wr *sends;
    struct ibtwin_recv_wr *receives;
    struct ibtwin_sge *pieces;
    struct known_route *routes;
};

/* NULL for a program that is a C function. */
const struct machine *machine_of(const struct ibtwin_program *program);

/* This host's end of a connection. */
struct own_end {
    uint32_t connection, end;
    const struct connection_side *side, *peer;
    struct ibtwin_qp *qp;
};

/* The argument that a `wait` step gives ibtwin_wait_until(), with step_wait_is_over(). */
struct step_wait {
    const struct frame *frame;
    const struct expression *condition;
    uint64_t change_ps; /* when time alone may next change the condition */
    bool holds;
};
bool step_wait_is_over(struct ibtwin_program *program, void *step_wait);

/* Ends the program for a mistake of its own, which allow_errors does not excuse. */
void machine_fail(struct machine *machine, const char *format, ...) PRINTF_LIKE(2, 3);
/* Notes how a call went, and whether the program goes on. */
void machine_note_call(struct machine *machine, enum ibtwin_status status, bool outlives_refusal);
/* Likewise, where allow_errors decides. True for IBTWIN_OK. */
bool machine_called(struct machine *machine, enum ibtwin_status status);

/* These end the program on a mistake, so look at `has_ended` before acting on a result. */
struct value machine_value(struct machine *machine, const struct operand *operand);
uint64_t machine_number(struct machine *machine, const struct operand *operand, uint64_t absent);
uint64_t machine_time_ps(struct machine *machine, const struct operand *operand); /* or never */

/* Each is false if the program has ended. */
bool machine_own_end(struct machine *machine, const struct operand *operand, struct own_end *own);
bool machine_owns(struct machine *machine, const char *name, uint32_t host);

uint64_t machine_deadline_ps(struct machine *machine, const struct step *step);
uint64_t machine_left_ps(const struct machine *machine, uint64_t deadline_ps);

bool step_commons_init(struct step_commons *commons, struct cluster *cluster);

typedef void step_function(struct machine *machine, const struct step *step);
step_function step_post, step_poll, step_arm, step_wait_cq_event, step_wait_event, step_modify_qp,
    step_multicast, step_modify_srq, step_register, step_deregister, step_wait;

/* Gives the address a GRH, to the GID that a step names. */
void machine_route_by_gid(struct machine *machine, const struct operand *dgid,
                          struct ibtwin_ah_attr *attr);

#endif
