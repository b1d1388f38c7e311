/* Builds the simulated world that a scenario describes, runs it, and gives the results. */
#ifndef IBTWIN_RUNNER_WORLD_WORLD_H
#define IBTWIN_RUNNER_WORLD_WORLD_H

#include "fabric/counters.h"
#include "model/error.h"
#include "model/trace.h"
#include "model/verdict.h"
#include "runner/host/launcher.h"
#include "runner/host/manager.h"
#include "runner/host/program.h"
#include "runner/host/traffic_results.h"
#include "runner/scenario/description.h"

struct totals {
    uint64_t packets; /* sent by adapters */
    uint64_t hops;    /* link crossings by those */
    uint64_t retransmitted;
    uint64_t dropped; /* on a cable or by a switch */
    uint64_t events;
};

struct waiter {
    const char *who;       /* a program, a QP, or a link direction and VL */
    const char *waits_for; /* a clause that follows "WHO waits for" */
};

struct stall {
    struct waiter *waiters; /* the first `cycle_length` form a cycle, each waiting for the next */
    uint32_t waiter_count, cycle_length;
    uint64_t unlisted_waiters; /* beyond the limit on how many are listed */
};

struct results {
    const struct scenario *scenario;
    enum verdict verdict;
    uint64_t end_ps;
    enum routing_engine routing; /* the engine that made the tables */
    struct findings findings;    /* the scenario's own are among them */
    struct totals totals;
    const struct traffic_results **traffic; /* one for each of the scenario's entries */
    const struct software_results *software;
    const struct sweep_result *sweeps;
    const struct sweep_result *convergence; /* Ethernet's first change of routes, or NULL */
    struct stall stall;                     /* for a deadlock or a livelock */
    const struct taken_choice *choices;     /* the unusual ones, in the order of time */
    size_t choice_count;
    const double *cpu_spinning;    /* for each host: the share of its cores' time spent polling */
    const struct answers *answers; /* NULL unless analysis has found them */
};

/* For a setting that a run gave nothing to act on. */
extern const struct finding_kind no_effect;

struct world;
struct network;

/* The scenario must outlive the world. Whatever is wrong with the input is found here. */
struct world *world_create(const struct scenario *scenario, struct error *error);
/* The same with C functions as well, which start after the scenario's own programs. */
struct world *world_create_with(const struct scenario *scenario,
                                const struct program_spec *programs, size_t program_count,
                                struct error *error);
/*
 * The same with real processes, if there are any. The caller finishes them after the run, and
 * releases them after the world, even if this fails.
 */
struct world *world_create_for_commands(const struct scenario *scenario, struct commands *commands,
                                        struct error *error);

/*
 * Runs to the end, once. The results belong to the world. Returns NULL if memory ran out, or,
 * leaving `error` as it is, if the progress hook abandoned the run. `hooks` may be NULL.
 */
const struct results *world_run(struct world *world, const struct trace_hooks *hooks,
                                struct error *error);

/* For analysis, which looks at a world from inside. */
struct results *world_results(struct world *world);
struct cluster *world_cluster(struct world *world);
const struct network *world_network(const struct world *world);

enum judging {
    JUDGING_IN_PASSING,    /* a stall is when nothing that the run waits for can move */
    JUDGING_AT_TIME_LIMIT, /* it is enough that one of them cannot */
    JUDGING_WHEN_IDLE,     /* no event is left */
};

/*
 * Asked whether the run can still finish. If not, it fills
 * in the stall, adds findings, and gives VERDICT_DEADLOCK or VERDICT_LIVELOCK; else VERDICT_OK.
 */
typedef enum verdict stall_judge(struct world *world, enum judging occasion, struct stall *stall);
void world_set_judge(struct world *world, stall_judge *judge);

/* For a cabled port, after the run. */
struct port_counters world_port_counters(const struct world *world, uint32_t node, uint8_t port);
/* Likewise for a node: the master's LID as it knows it, and whether a manager still runs on it. */
uint16_t world_sm_lid(const struct world *world, uint32_t node);
bool world_runs_manager(const struct world *world, uint32_t node);

/* After the run: lets the fabric run dry. Whether it does, with every link credit accounted for. */
bool world_settles_with_whole_credits(struct world *world);

void world_free(struct world *world);

#endif
