/* Runs a world, and gives the verdict. */
#include "runner/world/world.h"

#include <inttypes.h>
#include <math.h>

#include "hca/services.h"
#include "model/stale_events.h"
#include "runner/host/connection_manager.h"
#include "runner/host/recorder.h"
#include "runner/simgrid/actors.h"
#include "runner/world/internal.h"
#include "runner/world/narrator.h"
#include "runner/world/pfc_findings.h"
#include "runner/world/routes.h"

enum {
    EVENTS_BETWEEN_PROGRESS_CALLS = 1 << 17
};

static void start(struct world *world)
{
    world->has_started = true;
    cm_start(&world->cluster);
    programs_start(&world->cluster);
    for (uint32_t i = 0; i < world->scenario->traffic_count; i++)
        traffic_start(&world->traffic[i]);
    faults_start(&world->faults);
}

static void start_after_sweep(struct sweep_listener *listener, const struct sweep_result *sweep)
{
    (void)sweep;
    struct world *world = CONTAINER_OF(listener, struct world, first_sweep);
    if (world->has_started)
        return;
    start(world);
    cluster_finish_one(&world->cluster);
}

/* A cold subnet's first sweep is work that the run waits for, even with nothing else to do. */
static bool start_or_wait(struct world *world)
{
    if (world->scenario->sm.is_cold) {
        world->cluster.unfinished++;
        world->first_sweep.sweep_ended = start_after_sweep;
        manager_listen(&world->cluster, &world->first_sweep);
    } else {
        start(world);
    }
    if (!manager_init(&world->cluster))
        return false;
    if (world->scenario->is_roce)
        convergence_init(&world->convergence, &world->cluster);
    return true;
}

static bool report_progress(const struct world *world)
{
    if (!world->hooks.progress)
        return true;
    struct progress_record progress = {.time_ps = world->kernel->now_ps,
                                       .share_done = world->cluster.results.program_count ? 0 : 1};
    for (uint32_t i = 0; i < world->scenario->traffic_count; i++)
        progress.share_done = fmin(progress.share_done, traffic_share_done(&world->traffic[i]));
    progress.share_done = fmax(progress.share_done,
                               (double)progress.time_ps / (double)world->scenario->time_limit_ps);
    progress.events = world->kernel->event_count;
    return world->hooks.progress(world->hooks.context, &progress);
}

/* Returns whether the run has stalled. */
static bool ask_judge(struct world *world, enum judging occasion)
{
    if (world->judge)
        world->stall = world->judge(world, occasion, &world->results.stall);
    return world->stall != VERDICT_OK;
}

static enum verdict verdict_of(const struct world *world, enum kernel_halt halt)
{
    if (world->is_interrupted)
        return VERDICT_INTERRUPTED;
    if (world->cluster.has_failed_assertion)
        return VERDICT_ASSERTION_FAILED;
    if (world->cluster.has_failure)
        return VERDICT_ERROR;
    if (world->cluster.has_livelock)
        return VERDICT_LIVELOCK;
    if (!world->cluster.unfinished)
        return VERDICT_OK;
    if (world->stall != VERDICT_OK)
        return world->stall;
    return halt == KERNEL_IDLE ? VERDICT_DEADLOCK : VERDICT_TIME_LIMIT;
}

static void warn_of_expiry(struct world *world)
{
    static const struct finding_kind frames_expired = {
        "packets_expired", SEVERITY_WARNING,
        "That port was paused for the whole of hoq_life. Look for a cycle of buffers with ibtwin "
        "check, or for a host that has stopped draining."};
    static const struct finding_kind packets_expired = {
        "packets_expired", SEVERITY_WARNING,
        "Something blocked that port for the whole of hoq_life. Look for a credit loop with ibtwin "
        "check, or for a host that has stopped draining."};
    const struct topology *topology = &world->scenario->topology;
    for (uint32_t i = 0; i < 2 * topology->cable_count; i++) {
        struct cable_end end = topology_cabled_port(topology, i);
        uint64_t count = network_link_port(world->network, end)->expired_packets;
        if (count)
            findings_add(&world->results.findings,
                         world->scenario->is_roce ? &frames_expired : &packets_expired,
                         "%s[%u] discarded %" PRIu64 " packets that had waited for %s.",
                         topology->nodes[end.node].name, end.port, count,
                         time_text(world->scenario->switch_lifetime_ps).text);
    }
}

static bool gather_results(struct world *world, enum kernel_halt halt)
{
    struct results *results = &world->results;
    results->verdict = verdict_of(world, halt);
    results->end_ps = world->kernel->now_ps;
    results->routing = world->routing.engine;
    results->sweeps = manager_sweeps(&world->cluster);
    if (world->convergence.change_count)
        results->convergence = &world->convergence.first_change;
    if (world->cluster.chooser) {
        results->choices = world->cluster.chooser->first_taken;
        results->choice_count = world->cluster.chooser->taken_count;
    }
    struct network_totals totals = network_totals(world->network);
    results->totals = (struct totals){.packets = totals.packets,
                                      .hops = totals.hops,
                                      .dropped = totals.dropped,
                                      .events = world->kernel->event_count};
    uint32_t host_count = world->scenario->topology.host_count;
    double *spinning = arena_alloc(&world->kernel->arena, host_count, sizeof *spinning);
    if (!spinning)
        return false;
    results->cpu_spinning = spinning;
    for (uint32_t host = 0; host < host_count; host++) {
        results->totals.retransmitted += world->cluster.hosts[host].hca.resent_packets;
        spinning[host] = cores_spinning_share(&world->cluster.hosts[host].cores);
    }
    warn_of_expiry(world);
    warn_of_drops(world->network, world->scenario, &results->findings);
    if (results->verdict != VERDICT_OK &&
        !warn_of_standing_storms(world->network, &results->findings))
        return false;
    if (!world->is_interrupted)
        faults_warn_of_unused(&world->faults, &results->findings);
    /* Even a run that ends at once has its hundred intervals. */
    uint64_t series_end_ps = max_u64(results->end_ps, SERIES_MAX_INTERVALS / 10);
    for (uint32_t i = 0; i < world->scenario->traffic_count; i++) {
        traffic_conclude(&world->traffic[i]);
        if (!series_extend(&world->traffic[i].results.series, series_end_ps))
            return false;
    }
    return recorder_finish(&world->cluster, series_end_ps) && !results->findings.arena.failed;
}

static void end_run(struct world *world, enum kernel_halt halt)
{
    narrator_finish(&world->cluster);
    packet_log_flush(&world->packet_log);
    bool has_memory = !world->kernel->out_of_memory && !world->kernel->arena.failed;
    world->stage = has_memory && gather_results(world, halt) ? ENDED : OUT_OF_MEMORY;
}

/* Whether a fault or a manager may still release whatever is stuck. */
static bool may_yet_change(const struct world *world)
{
    return faults_are_to_come(&world->faults) || manager_is_busy(&world->cluster) ||
           world->convergence.is_pending;
}

/*
 * Retries and background work can keep events coming for ever, so a stall has to be looked for.
 * Doing that at times a quarter apart finds one soon, and costs next to nothing in a run of any
 * length.
 */
static void judge_in_passing(struct world *world)
{
    world->next_judging_ps += world->next_judging_ps / 4;
    if (!may_yet_change(world) && ask_judge(world, JUDGING_IN_PASSING))
        end_run(world, KERNEL_STOPPED);
}

static void judge_at_end(struct world *world, enum kernel_halt halt)
{
    if (halt == KERNEL_IDLE)
        ask_judge(world, JUDGING_WHEN_IDLE);
    else if (halt == KERNEL_AT_TIME_LIMIT && !may_yet_change(world))
        ask_judge(world, JUDGING_AT_TIME_LIMIT);
    end_run(world, halt);
}

/* Runs events until a program must wake, or the run is over. */
static struct ibtwin_program *run_until_woken(struct world *world)
{
    struct kernel *kernel = world->kernel;
    while (world->stage == RUNNING) {
        bool is_done = cluster_is_done(&world->cluster);
        world->is_interrupted = !is_done && trace_is_interrupted(&world->hooks);
        if (is_done || world->is_interrupted) {
            end_run(world, KERNEL_STOPPED);
            break;
        }
        bool is_last_leg =
            world->next_judging_ps >= min_u64(world->scenario->time_limit_ps, TIME_MAX_PS);
        enum kernel_halt halt = kernel_run(
            kernel, is_last_leg ? world->scenario->time_limit_ps : world->next_judging_ps,
            world->next_progress_count - kernel->event_count);
        struct ibtwin_program *program = program_take_woken(&world->cluster);
        if (program && halt == KERNEL_STOPPED)
            return program;
        if (halt == KERNEL_OUT_OF_BUDGET) {
            stale_events_drop(kernel, &world->kept_event_count);
            world->next_progress_count += EVENTS_BETWEEN_PROGRESS_CALLS;
            world->stage = report_progress(world) ? RUNNING : ABANDONED;
        } else if (halt == KERNEL_AT_TIME_LIMIT && !is_last_leg) {
            judge_in_passing(world);
        } else if (halt != KERNEL_STOPPED) {
            judge_at_end(world, halt);
        }
    }
    return NULL;
}

/* The results are taken first. Then each program that is left gets to clean up and return. */
static uint32_t advance(void *context)
{
    struct world *world = context;
    const struct ibtwin_program *program = run_until_woken(world);
    if (!program)
        program = program_take_straggler(&world->cluster);
    return program ? program->index : NO_ACTOR;
}

static void run_actor(void *context, uint32_t actor)
{
    program_run(((struct world *)context)->cluster.programs[actor]);
}

const struct results *world_run(struct world *world, const struct trace_hooks *hooks,
                                struct error *error)
{
    warn_of_starved_lanes(world->scenario->qos, routes_sls(&world->routing, world->scenario),
                          &world->results.findings);
    if (!warn_of_hidden_loop(&world->routing, world->scenario, &world->results.findings, error))
        return NULL;
    warn_of_headroom(world->network, world->scenario, &world->results.findings);
    if (hooks)
        world->hooks = *hooks;
    world_attach_inspector(world);
    if (!narrator_attach(&world->cluster) || !start_or_wait(world)) {
        error_out_of_memory(error);
        return NULL;
    }
    world->next_judging_ps = PS_PER_US;
    world->next_progress_count = EVENTS_BETWEEN_PROGRESS_CALLS;
    struct actor_set actors = {world->cluster.results.program_count, world, run_actor, advance};
    if (!actors.count)
        run_until_woken(world);
    else if (!actors_run(&actors, error))
        return NULL;
    if (world->stage == OUT_OF_MEMORY)
        error_out_of_memory(error);
    return world->stage == ENDED ? &world->results : NULL;
}

struct results *world_results(struct world *world)
{
    return &world->results;
}

struct cluster *world_cluster(struct world *world)
{
    return &world->cluster;
}

const struct network *world_network(const struct world *world)
{
    return world->network;
}

void world_set_judge(struct world *world, stall_judge *judge)
{
    world->judge = judge;
}

struct port_counters world_port_counters(const struct world *world, uint32_t node, uint8_t port)
{
    struct port_counters counters =
        network_port_counters(world->network, (struct cable_end){node, port});
    if (topology_is_host(&world->scenario->topology, node) &&
        world->cluster.hosts[node].hca.services)
        counters.pkey_violations = world->cluster.hosts[node].hca.services->pkey_violations;
    return counters;
}

uint16_t world_sm_lid(const struct world *world, uint32_t node)
{
    return manager_known_lid(&world->cluster, node);
}

bool world_runs_manager(const struct world *world, uint32_t node)
{
    return manager_runs_on(&world->cluster, node);
}

bool world_settles_with_whole_credits(struct world *world)
{
    enum kernel_halt halt = KERNEL_STOPPED;
    while (halt == KERNEL_STOPPED)
        halt = kernel_run(world->kernel, world->scenario->time_limit_ps, UINT64_MAX);
    return halt == KERNEL_IDLE && network_credits_are_whole(world->network);
}
