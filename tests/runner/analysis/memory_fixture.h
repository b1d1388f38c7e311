/*
 * Runs a client on h0, which has region a (ones), and a server on h1, which has b (twos). The
 * connections c and d join them. In the texts, ' stands for ".
 */
#ifndef IBTWIN_TESTS_RUNNER_ANALYSIS_MEMORY_FIXTURE_H
#define IBTWIN_TESTS_RUNNER_ANALYSIS_MEMORY_FIXTURE_H

#include "runner/world/world.h"

/* Each step starts with a comma, so that they can be written side by side. */
#define POST_ON(qp, op, keys) ",{'post':'" op "','qp':'" qp "'," keys "}"
#define POST(op, local, length, keys) POST_ON("c", op, "'local':'" local "','length':" #length keys)
#define READ(local, length, remote, keys) POST("read", local, length, ",'remote':'" remote "'" keys)
#define WRITE(local, length, remote, keys)                                                         \
    POST("write", local, length, ",'remote':'" remote "'" keys)
#define ADD(local) POST("fetch_add", local, 8, ",'remote':'b','add':1")
#define SWAP(local) POST("compare_swap", local, 8, ",'remote':'b','compare':0,'swap':1")
#define POLL(count) ",{'poll':'c','count':" #count "}"
#define FILL(at, length, value) ",{'fill':'" at "','length':" #length ",'value':" #value "}"
#define SLEEP(time) ",{'sleep':'" time "'}"
#define WAIT(condition) ",{'wait':'" condition "'}"
#define ASSERT(condition) ",{'assert':'" condition "'}"
#define REPEAT(count, steps) ",{'repeat':" #count ",'as':'i','do':[{'sleep':'0ns'}" steps "]}"
#define FENCED ",'fence':true"
#define UNSIGNALLED ",'signaled':false"

struct memory_case {
    const char *client, *server;     /* steps, which are numbered from 1 */
    const char *more;                /* members of the scenario, after a comma */
    bool is_relaxed;                 /* region b */
    struct choice late;              /* unless its `nth` is 0 */
    ibtwin_program_function *native; /* a C program on h0, called "native" */
};

/* The results last until the next run. */
const struct results *run_memory_case(struct memory_case test);
#define RUN_CASE(...) run_memory_case((struct memory_case){__VA_ARGS__})

/* The codes of the findings from this severity up, in order, with spaces between. */
const char *memory_codes(const struct results *results, enum severity mildest);
/* That of the first finding with the code, or "". */
const char *memory_message(const struct results *results, const char *code);

#endif
