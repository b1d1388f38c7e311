/* Expressions as trees, over signed 64-bit integers that wrap. */
#ifndef IBTWIN_RUNNER_SCENARIO_EXPRESSION_H
#define IBTWIN_RUNNER_SCENARIO_EXPRESSION_H

#include "runner/scenario/description.h"

/* What one entry of the scenario made: a run of items in one of its arrays. */
struct family {
    const char *name;
    uint32_t first, count;
    bool has_each;
    int64_t first_index;
};

enum expression_kind {
    EXPRESSION_NUMBER,
    EXPRESSION_EACH,     /* the program's `each` index */
    EXPRESSION_COUNTER,  /* `number` is the depth of its loop */
    EXPRESSION_VARIABLE, /* `number` is its slot */
    EXPRESSION_FIELD,    /* `number` is an enum program_field */
    EXPRESSION_NOW,
    EXPRESSION_MEMBER, /* a position in an array: in `family`, at the index that is its operand */
    /* These have a member as their operand. */
    EXPRESSION_REGION,
    EXPRESSION_LKEY,
    EXPRESSION_RKEY,
    EXPRESSION_WINDOW_RKEY,
    EXPRESSION_QP_NUM, /* `number` is a host */

    EXPRESSION_LID, /* likewise */
    EXPRESSION_GID, /* likewise. A GID's value is its low 64 bits */
    EXPRESSION_SGID,
    EXPRESSION_U64,
    EXPRESSION_U8,
    EXPRESSION_ALL,
    EXPRESSION_RANDOM,
    /* These may leave an operand unevaluated. */
    EXPRESSION_CHOOSE,
    EXPRESSION_AND,
    EXPRESSION_OR,
    /* The rest are for expression_apply(). -x is 0 - x, !x is x == 0, and ~x is x ^ -1. */
    EXPRESSION_ADD,
    EXPRESSION_SUBTRACT,
    EXPRESSION_MULTIPLY,
    EXPRESSION_DIVIDE,
    EXPRESSION_REMAINDER,
    EXPRESSION_SHIFT_LEFT,
    EXPRESSION_SHIFT_RIGHT,
    EXPRESSION_BIT_AND,
    EXPRESSION_BIT_OR,
    EXPRESSION_BIT_XOR,
    EXPRESSION_EQUAL, /* comparisons come last */
    EXPRESSION_UNEQUAL,
    EXPRESSION_LESS,
    EXPRESSION_AT_MOST,
    EXPRESSION_GREATER,
    EXPRESSION_AT_LEAST,
};

/* What a program knows of its latest completion and call. */
enum program_field {
    FIELD_WC_COUNT,
    FIELD_WC_WR_ID,
    FIELD_WC_STATUS,
    FIELD_WC_OPCODE,
    FIELD_WC_BYTE_LEN,
    FIELD_WC_IMM,
    FIELD_WC_QP,
    FIELD_WC_QP_NUM,
    FIELD_WC_SRC_QP,
    FIELD_WC_SLID,
    FIELD_WC_SL,
    FIELD_WC_INVALIDATED_RKEY,
    FIELD_WC_WITH_IMM,
    FIELD_WC_WITH_INV,
    FIELD_WC_GRH,
    FIELD_CALL_FAILED,
    FIELD_CALL_TIMED_OUT,
    PROGRAM_FIELD_COUNT,
};

enum {
    EXPRESSION_MAX_DEPTH = 100, /* of the tree, so that walking it fits a program's stack */
    EXPRESSION_MAX_OPERANDS = 3,
};

struct expression {
    enum expression_kind kind;
    uint8_t depth;
    bool follows_now; /* it changes with every nanosecond */
    int64_t number;
    const struct family *family;
    const struct expression *operands[EXPRESSION_MAX_OPERANDS]; /* NULL where there is none */
    const char *text;                                           /* its source, not terminated */
    uint32_t text_bytes;
};

/* False on a division by zero. */
bool expression_apply(enum expression_kind kind, int64_t left, int64_t right, int64_t *result);

/* Of an operator's operands, given which name a region: the one whose region the result names. */
enum named_operand {
    NAMED_LEFT,
    NAMED_RIGHT,
    NAMED_NEITHER,
};
enum named_operand expression_named_operand(enum expression_kind kind, bool left, bool right);

/* False if the family has no such index. */
bool family_position(const struct family *family, int64_t index, uint32_t *position);

/* False unless the value is known before the run. */
bool expression_constant(const struct expression *expression, int64_t each_index, int64_t *value);
/* The member that an address names, or NULL if it names none or that depends on the run. */
const struct expression *expression_named_member(const struct expression *address);

#endif
