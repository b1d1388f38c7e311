/* The settings of a perftest run, from the lines above its table. */
#ifndef IBTWIN_RUNNER_SCENARIO_PERFTEST_HEADER_H
#define IBTWIN_RUNNER_SCENARIO_PERFTEST_HEADER_H

#include "model/arena.h"
#include "model/error.h"

#define NOT_STATED UINT32_MAX

enum header_number {
    HEADER_MTU,
    HEADER_INLINE,
    HEADER_TX_DEPTH,
    HEADER_QPS,
    HEADER_READS,
    HEADER_CQ_MOD,
    HEADER_POST_LIST,
    HEADER_RELAXED_ORDERING, /* 0 or 1 */
    HEADER_NUMBER_COUNT,
};

/* Its texts are static, and equal texts are one pointer. */
struct perftest_header {
    const char *operation;                 /* "send", "write", "read", "atomic", or NULL */
    const char *transport;                 /* "rc", "uc" or "ud"; NULL stands for "rc" */
    const char *obstacle;                  /* why the model cannot repeat the run, or NULL */
    uint32_t numbers[HEADER_NUMBER_COUNT]; /* or NOT_STATED */
    bool is_latency, uses_events, is_server;
};

static inline uint32_t header_number_or(const struct perftest_header *header,
                                        enum header_number which, uint32_t otherwise)
{
    return header->numbers[which] == NOT_STATED ? otherwise : header->numbers[which];
}

struct header_reader {
    struct perftest_header header;
    bool has_title;             /* and no table yet */
    const char *early_obstacle; /* met since the last table, and before the next title */
};

void header_reader_start(struct header_reader *reader);

/*
 * `line` is `as_typed` in lower case, with single spaces, and with one on each side of a colon.
 * True if it starts another run.
 */
bool header_reader_take(struct header_reader *reader, const char *line, const char *as_typed);

/* The header of a table that starts here. */
struct perftest_header header_reader_use(struct header_reader *reader);

/* The operation in a text such as "logs/ib_write_bw.txt", or NULL. */
const char *perftest_operation_named(const char *text);

#endif
