#include "runner/analysis/stall.h"

#include "runner/analysis/wait_graph.h"
#include "runner/host/traffic.h"

struct collector {
    struct signal_sink sink;
    struct signal_set *set;
};

static void collect(struct signal_sink *sink, enum signal_kind kind, const void *object)
{
    signal_add(CONTAINER_OF(sink, struct collector, sink)->set, kind, object);
}

bool program_can_run(const struct standstill *standstill, const struct ibtwin_program *program)
{
    if (program->alarm.due_ps != TIME_NEVER || program->is_computing)
        return true;
    struct signal_probe probe = signal_probe(&standstill->given);
    program_needs(program, (struct trap){0}, &probe.sink);
    return probe.is_hit;
}

enum hold qp_lasting_hold(const struct standstill *standstill, const struct hca_qp *qp)
{
    enum hold hold =
        qp_has_work(qp) ? qp_hold(qp, standstill->network, standstill->is_idle) : HOLD_NONE;
    if (hold == HOLD_NONE || !verbs_qp_of(qp))
        return hold;
    struct signal_probe probe = signal_probe(&standstill->given);
    qp_needs(qp, hold, &probe.sink);
    return probe.is_hit ? HOLD_NONE : hold;
}

/* A loop that is endless on purpose is how a scenario with a time limit keeps a program going. */
bool program_is_caught(const struct standstill *standstill, const struct ibtwin_program *program)
{
    struct trap trap = standstill->traps[program->index];
    int64_t value = 0;
    return trap.is_inert && (standstill->cluster->scenario->time_limit_ps == TIME_NEVER ||
                             !expression_constant(trap.loop->step->value->expression, 0, &value));
}

/* These two give true as soon as they find that something which the run waits for can move. */

static bool spread_from_programs(struct standstill *standstill, struct signal_sink *sink)
{
    const struct cluster *cluster = standstill->cluster;
    for (uint32_t i = 0; i < cluster->results.program_count; i++) {
        const struct ibtwin_program *program = cluster->programs[i];
        const struct machine *machine = machine_of(program);
        if (program->is_finished)
            continue;
        if (machine)
            standstill->traps[i] = steps_find_trap(machine, &standstill->given);
        if (!program_can_run(standstill, program))
            continue;
        if (!standstill->is_at_time_limit && !program->spec.background &&
            !program_is_caught(standstill, program))
            return true;
        program_gives(program, standstill->traps[i], sink);
    }
    return false;
}

static bool spread_from_qps(struct standstill *standstill, struct signal_sink *sink)
{
    const struct scenario *scenario = standstill->cluster->scenario;
    for (const struct hca_qp *qp = NULL; (qp = cluster_next_qp(standstill->cluster, qp));) {
        bool is_awaited = !standstill->is_at_time_limit && !verbs_qp_of(qp) &&
                          !scenario->traffic[qp->connection].background;
        /* A message that has been acknowledged may still be on its way to software that answers. */
        const struct commit_count *placements = &qp->core.commits[QP_RESPONDER];
        if (is_awaited && placements->issued != placements->done)
            return true;
        if (!qp_has_work(qp) || qp_lasting_hold(standstill, qp) != HOLD_NONE)
            continue;
        if (is_awaited)
            return true;
        qp_gives(qp, standstill->traps, sink);
    }
    return false;
}

/* Starts from what moves by itself, and adds what that can release, until nothing is added. */
static bool can_go_on(struct standstill *standstill)
{
    const struct cluster *cluster = standstill->cluster;
    /* A set-up ends by its own timers, and what it then releases is yet to be seen. */
    if (cluster->setups_under_way || cluster->cm_timer_count ||
        cluster->change_expected_ps > cluster->kernel->now_ps)
        return true;
    for (uint32_t i = 0; i < cluster->scenario->traffic_count; i++)
        if (!standstill->is_at_time_limit && !cluster->scenario->traffic[i].background &&
            traffic_moves_by_itself(&cluster->traffic[i]))
            return true;
    struct collector collector = {{collect, &standstill->given}, &standstill->given};
    for (uint32_t i = 0;
         cluster->results.program_count && i < cluster->scenario->topology.host_count; i++)
        host_gives(&cluster->hosts[i], &collector.sink);
    size_t count;
    do {
        count = standstill->given.count;
        if (spread_from_programs(standstill, &collector.sink) ||
            spread_from_qps(standstill, &collector.sink))
            return true;
    } while (count != standstill->given.count);
    return false;
}

enum verdict stall_judge_world(struct world *world, enum judging occasion, struct stall *stall)
{
    struct cluster *cluster = world_cluster(world);
    struct standstill standstill = {.cluster = cluster,
                                    .network = world_network(world),
                                    .is_idle = occasion == JUDGING_WHEN_IDLE,
                                    .is_at_time_limit = occasion == JUDGING_AT_TIME_LIMIT};
    standstill.given.arena = &standstill.arena;
    standstill.traps =
        arena_alloc(&standstill.arena, cluster->results.program_count, sizeof *standstill.traps);
    /* Expressions are evaluated here, and those loads are not the programs' own. */
    struct observer *observers = cluster->observers;
    cluster->observers = NULL;
    enum verdict verdict = VERDICT_OK;
    if (standstill.traps && (standstill.is_idle || !can_go_on(&standstill)) &&
        !standstill.arena.failed)
        verdict = wait_graph_explain(&standstill, stall);
    cluster->observers = observers;
    if (standstill.arena.failed)
        kernel_run_out_of_memory(cluster->kernel);
    arena_free(&standstill.arena);
    return verdict;
}
