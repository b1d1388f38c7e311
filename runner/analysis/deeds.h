/* What a program did, and the bytes that it did it to, in words. */
#ifndef IBTWIN_RUNNER_ANALYSIS_DEEDS_H
#define IBTWIN_RUNNER_ANALYSIS_DEEDS_H

#include "model/range_index.h"
#include "runner/host/program.h"

/* These follow on from enum wr_opcode. */
enum {
    DEED_RECEIVE = WR_OPCODE_COUNT,
    DEED_STORE,
    DEED_LOAD,
};

struct deed {
    struct origin origin;
    uint32_t operation;
};

static inline struct deed deed_of_processor(const struct ibtwin_program *program,
                                            uint32_t operation)
{
    return (struct deed){{.program = program, .place = program->place}, operation};
}

struct phrase {
    char text[280];
};

/* "the Read (wr_id 1) of client (programs.client.steps.2)". */
struct phrase deed_text(struct deed deed);
/* "8 bytes at table + 64". */
struct phrase extent_text(const struct cluster *cluster, struct extent extent);

#endif
