/* What the tables of steps share. */
#ifndef IBTWIN_RUNNER_SCENARIO_STEP_KEYS_H
#define IBTWIN_RUNNER_SCENARIO_STEP_KEYS_H

#include "runner/scenario/expression_parse.h"
#include "runner/scenario/sections.h"

/* In an operand's tag, beside an enum expression_use: the run keeps the low bits of any value. */
enum {
    TAG_WRAPS = 1 << 8
};

/* What the keys of a step fill. */
struct step_draft {
    struct step step;
    struct post post;
    struct piece piece;
};

#define STEP(member) FIELD(struct step_draft, step.member)
#define OPERAND(member) STEP(member), .read = read_operand

/* The first key of each names the step. */
extern const struct section *const step_sections[STEP_KIND_COUNT];
/* The `entry` of a list of steps. */
extern const struct key step_entry;
extern const struct section post_section, chain_section, modify_qp_section;

cJSON *read_step_list(struct reader *reader, const struct item *item, struct step **first);

/* NULL if `expression` is, or if memory is out. */
struct operand *operand_new(struct reader *reader, const struct key *key,
                            const struct expression *expression);
/* False unless the operand is there, and known before the run. */
bool operand_constant(const struct reader *reader, const struct operand *operand, int64_t *value);

/* These store an operand. The tag of a member is its enum symbol_kind. */
key_reader read_operand, read_time, read_member, read_srq;
/* This stores a step's `cq`, or the `connection` whose CQ it means. */
key_reader read_cq;
/* For a key that may give packets a GRH. The second also takes a GID that is written out. */
key_reader read_grh_operand, read_gid_operand;

#endif
