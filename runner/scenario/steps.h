/* A program's steps as a tree. The programs of one `each` entry share it unless names differ. */
#ifndef IBTWIN_RUNNER_SCENARIO_STEPS_H
#define IBTWIN_RUNNER_SCENARIO_STEPS_H

#include "runner/scenario/expression.h"

enum step_kind {
    STEP_POST,
    STEP_CHAIN,
    STEP_POLL,
    STEP_ARM,
    STEP_WAIT_CQ_EVENT,
    STEP_WAIT_EVENT,
    STEP_MODIFY_QP,
    STEP_MODIFY_SRQ,
    STEP_ATTACH_MCAST,
    STEP_DETACH_MCAST,
    STEP_REGISTER,
    STEP_DEREGISTER,
    STEP_STORE,
    STEP_FILL,
    STEP_SET,
    STEP_WAIT,
    STEP_ASSERT,
    STEP_REPEAT,
    STEP_WHILE,
    STEP_IF,
    STEP_MEASURE,
    STEP_SLEEP,
    STEP_COMPUTE,
    STEP_KIND_COUNT,
};

/* A post's operation is an enum ibtwin_wr_opcode, or this. */
enum {
    POST_RECV = IBTWIN_WR_SEND_WITH_INV + 1
};

/* The value of one key. In a step, it is NULL if the key was left out. */
struct operand {
    const struct expression *expression;
    const char *key;
    uint64_t max;     /* the value must be from 0 to this; 0 if any will do */
    uint64_t unit_ps; /* of a time */
};

struct piece {
    struct piece *next;
    const struct operand *local, *length, *lkey;
};

struct post {
    uint32_t op;
    struct piece *pieces; /* the scatter-gather list, or the range of a bind */
    const struct operand *wr_id, *signaled, *fence, *is_inline, *solicited;
    const struct operand *remote, *rkey, *imm, *compare_add, *swap, *invalidate_rkey;
    const struct operand *qkey, *remote_qpn, *dlid, *dgid;
    const struct group_description *group;
    const struct operand *window, *key;
    const struct operand *continue_if_refused;
    uint32_t access;
};

/* One attribute that a modify_qp step gives. */
struct qp_change {
    struct qp_change *next;
    uint32_t mask; /* an enum ibtwin_qp_attr_mask */
    size_t offset; /* of its uint32_t in struct connection_end */
    const struct operand *value;
};

struct step {
    struct step *next;
    enum step_kind kind;
    const char *path;
    /* What it acts on, as positions in the scenario's arrays. */
    const struct operand *connection, *cq, *srq, *region;
    /* The condition, count, duration or value, as its kind has it. */
    const struct operand *value;
    const struct operand *address, *length, *timeout;
    struct step *body, *otherwise; /* a chain's posts are its body */
    const char *name;              /* of a measure or a counter */
    uint32_t number;               /* a variable's slot, a loop's depth, or an event */
    struct post *post;
    struct qp_change *changes;
    const struct operand *dgid, *is_global; /* of a modify_qp */
    const struct group_description *group;
};

struct variable_slot {
    struct variable_slot *next;
    const char *name;
    uint32_t slot;
};

struct program_code {
    struct step *steps;
    struct variable_slot *variables;
    uint32_t variable_count, loop_depth;
    uint32_t most_requests, most_pieces; /* in one call */
};

#endif
