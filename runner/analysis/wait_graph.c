#include "runner/analysis/wait_graph.h"

#include "runner/analysis/stall_words.h"
#include "runner/host/latency_test.h"
#include "runner/host/tcp_stream.h"

enum {
    MOST_LISTED_WAITERS = 100
};

struct graph {
    struct signal_sink sink;
    struct standstill *standstill;
    struct party *first, *last;
    struct signal_set needs; /* each with the parties that need it */
    struct signal_set lanes; /* each starved struct link_lane, with its party */
    struct party *speaking;
};

static struct party *add_party(struct graph *graph, struct party party)
{
    struct party *added = arena_alloc(&graph->standstill->arena, 1, sizeof *added);
    if (!added)
        return NULL;
    *added = party;
    *(graph->first ? &graph->last->next : &graph->first) = added;
    graph->last = added;
    return added;
}

static struct party_link *link_to(struct graph *graph, struct party *party, struct party_link *next)
{
    struct party_link *link = next && next->party == party
                                  ? NULL
                                  : arena_alloc(&graph->standstill->arena, 1, sizeof *link);
    if (link)
        *link = (struct party_link){next, party};
    return link ? link : next;
}

static void note_need(struct signal_sink *sink, enum signal_kind kind, const void *object)
{
    struct graph *graph = CONTAINER_OF(sink, struct graph, sink);
    struct signal_entry *entry = signal_add(&graph->needs, kind, object);
    if (entry)
        entry->value = link_to(graph, graph->speaking, entry->value);
}

static void note_gift(struct signal_sink *sink, enum signal_kind kind, const void *object)
{
    struct graph *graph = CONTAINER_OF(sink, struct graph, sink);
    const struct signal_entry *entry = signal_find(&graph->needs, kind, object);
    for (const struct party_link *needer = entry ? entry->value : NULL; needer;
         needer = needer->next)
        if (needer->party != graph->speaking)
            needer->party->providers = link_to(graph, graph->speaking, needer->party->providers);
}

static void add_software(struct graph *graph)
{
    const struct standstill *standstill = graph->standstill;
    const struct cluster *cluster = standstill->cluster;
    for (uint32_t i = 0; i < cluster->results.program_count; i++) {
        const struct ibtwin_program *program = cluster->programs[i];
        bool runs = !program->is_finished && program_can_run(standstill, program);
        if (!program->is_finished && (!runs || program_is_caught(standstill, program)))
            add_party(graph,
                      (struct party){.program = program,
                                     .trap = runs ? standstill->traps[i] : (struct trap){0}});
    }
    for (const struct hca_qp *qp = NULL; (qp = cluster_next_qp(cluster, qp));) {
        enum hold hold = qp_lasting_hold(standstill, qp);
        if (hold != HOLD_NONE)
            add_party(graph, (struct party){.qp = qp, .hold = hold});
    }
    graph->sink.take = note_need;
    for (struct party *party = graph->first; (graph->speaking = party); party = party->next) {
        if (party->program)
            program_needs(party->program, party->trap, &graph->sink);
        else
            qp_needs(party->qp, party->hold, &graph->sink);
    }
    graph->sink.take = note_gift;
    for (struct party *party = graph->first; (graph->speaking = party); party = party->next) {
        if (party->program)
            program_gives(party->program, (struct trap){0}, &graph->sink);
        else
            qp_gives(party->qp, NULL, &graph->sink);
    }
}

/* Their QPs have no work, and so no hold. They take no part in any other wait. */
static void add_forsaken(struct graph *graph)
{
    const struct cluster *cluster = graph->standstill->cluster;
    for (uint32_t i = 0; i < cluster->scenario->traffic_count; i++) {
        const struct traffic *traffic = &cluster->traffic[i];
        for (size_t k = 0; k < traffic->results.flow_count; k++) {
            const struct hca_qp *qp = latency_test_forsaken_qp(traffic, k);
            if (!qp)
                qp = tcp_stream_forsaken_qp(traffic, k);
            if (qp)
                add_party(graph, (struct party){.qp = qp, .hold = HOLD_NONE});
        }
    }
}

static const struct link_lane *lane_at(const struct graph *graph, struct cable_end port,
                                       uint32_t lane)
{
    return &network_link_port(graph->standstill->network, port)->lanes[lane];
}

static void wait_for_lane(struct graph *graph, struct party *party, struct cable_end port,
                          uint32_t lane)
{
    const struct signal_entry *entry =
        signal_find(&graph->lanes, SIGNAL_ANYTHING, lane_at(graph, port, lane));
    if (entry)
        party->providers = link_to(graph, entry->value, party->providers);
}

/* A link waits for those by which the packets in the buffer at its far end have to leave. */
static void join_lanes(struct graph *graph, struct party *party)
{
    const struct network *network = graph->standstill->network;
    if (party->qp && party->hold == HOLD_FABRIC)
        wait_for_lane(graph, party, (struct cable_end){host_of_qp(party->qp)->index, 1},
                      network->lane_of_sl[party->qp->address.sl]);
    if (party->program || party->qp)
        return;
    struct cable_end entry =
        network->topology->nodes[party->port.node].ports[party->port.port].peer;
    for (uint32_t exit = 1; exit <= network->topology->nodes[entry.node].port_count; exit++)
        if (network_first_waiting(network, entry, (uint8_t)exit, party->lane))
            wait_for_lane(graph, party, (struct cable_end){entry.node, (uint8_t)exit}, party->lane);
}

static void add_lanes(struct graph *graph)
{
    const struct network *network = graph->standstill->network;
    for (uint32_t i = 0; i < 2 * network->topology->cable_count; i++) {
        struct cable_end port = topology_cabled_port(network->topology, i);
        for (uint32_t lane = 0; lane < network->lane_count; lane++) {
            const struct link_lane *link_lane = lane_at(graph, port, lane);
            struct party *party = link_lane->wanted_blocks
                                      ? add_party(graph, (struct party){.port = port, .lane = lane})
                                      : NULL;
            struct signal_entry *entry =
                party ? signal_add(&graph->lanes, SIGNAL_ANYTHING, link_lane) : NULL;
            if (entry)
                entry->value = party;
        }
    }
    for (struct party *party = graph->first; party; party = party->next)
        join_lanes(graph, party);
}

/* The first cycle that is found: from `start`, each party waits for the next, and the last for it.
 */
struct cycle {
    struct party_link *start;
    uint32_t length;
};

static void take_cycle(struct graph *graph, struct party *last, const struct party *first,
                       struct cycle *cycle)
{
    for (struct party *member = last; member != first->parent; member = member->parent) {
        cycle->start = link_to(graph, member, cycle->start);
        cycle->length++;
    }
}

/* Depth first, without recursion, since a chain can be as long as there are programs. */
static void search(struct graph *graph, struct party *root, struct cycle *cycle)
{
    for (struct party *at = root->is_reached ? NULL : root; at;) {
        if (!at->is_reached) {
            at->is_reached = at->is_on_path = true;
            at->unvisited = at->providers;
        }
        if (!at->unvisited) {
            at->is_on_path = false;
            at = at->parent;
            continue;
        }
        struct party *next = at->unvisited->party;
        at->unvisited = at->unvisited->next;
        if (!next->is_reached) {
            next->parent = at;
            at = next;
        } else if (next->is_on_path && !cycle->length) {
            take_cycle(graph, at, next, cycle);
        }
    }
}

static bool holds_up_the_run(const struct party *party)
{
    if (party->program)
        return !party->program->spec.background;
    return party->qp && !verbs_qp_of(party->qp) &&
           !host_of_qp(party->qp)->cluster->scenario->traffic[party->qp->connection].background;
}

/* Starved links come first: whatever else waits, it is because of them. */
static struct cycle find_cycle(struct graph *graph)
{
    struct cycle cycle = {0};
    for (struct party *party = graph->first; party; party = party->next)
        if (!party->program && !party->qp)
            search(graph, party, &cycle);
    /* There is no telling which QPs a real process waits for, so all that are held are listed. */
    for (struct party *party = graph->first; party; party = party->next)
        if (holds_up_the_run(party) || (party->qp && graph->standstill->cluster->launch))
            search(graph, party, &cycle);
    return cycle;
}

static void list_waiter(const struct standstill *standstill, struct stall *stall,
                        struct party *party)
{
    if (stall->waiter_count < max_u64(stall->cycle_length, MOST_LISTED_WAITERS))
        stall->waiters[stall->waiter_count++] = stall_waiter(standstill, party);
    else
        stall->unlisted_waiters++;
    party->is_listed = true;
}

static bool is_unprovided(const struct party *party)
{
    return party->is_reached && party->program && !party->providers;
}

/* Who could end a real thread's wait on a socket is unknown, so any other cause is the likelier. */
static void add_causes(const struct graph *graph)
{
    bool has_cause = false;
    for (struct party *party = graph->first; party; party = party->next)
        if (party->is_reached && stall_add_cause(graph->standstill, party))
            has_cause = true;
        else if (is_unprovided(party) && !party->program->thread)
            stall_add_unprovided(graph->standstill, party);
    for (struct party *party = graph->first; party && !has_cause; party = party->next)
        if (is_unprovided(party) && party->program->thread)
            stall_add_unprovided(graph->standstill, party);
}

static void report(const struct graph *graph, struct cycle cycle, struct stall *stall)
{
    const struct standstill *standstill = graph->standstill;
    struct findings *findings = standstill->cluster->findings;
    stall->waiters = arena_alloc(&findings->arena, max_u64(cycle.length, MOST_LISTED_WAITERS),
                                 sizeof *stall->waiters);
    if (!stall->waiters)
        return;
    bool needs_cause = !standstill->cluster->has_failure;
    stall->cycle_length = cycle.length;
    for (const struct party_link *link = cycle.start; link; link = link->next)
        list_waiter(standstill, stall, link->party);
    if (needs_cause)
        add_causes(graph);
    for (struct party *party = graph->first; party; party = party->next)
        if (party->is_reached && !party->is_listed)
            list_waiter(standstill, stall, party);
    if (cycle.start && needs_cause)
        stall_add_cycle(standstill, stall, cycle.start->party);
}

enum verdict wait_graph_explain(struct standstill *standstill, struct stall *stall)
{
    /* A failure is cause enough. Only those that a real process has left blocked are listed. */
    if (standstill->cluster->has_failure && !standstill->cluster->launch)
        return VERDICT_DEADLOCK;
    struct graph graph = {.standstill = standstill,
                          .needs.arena = &standstill->arena,
                          .lanes.arena = &standstill->arena};
    add_software(&graph);
    if (!standstill->is_at_time_limit)
        add_forsaken(&graph);
    if (standstill->is_idle)
        add_lanes(&graph);
    const struct party *culprit = graph.first;
    while (culprit && !holds_up_the_run(culprit))
        culprit = culprit->next;
    if (!culprit && standstill->is_at_time_limit) {
        stall_add_slow(standstill);
        return VERDICT_OK;
    }
    struct cycle cycle = find_cycle(&graph);
    if (!standstill->arena.failed)
        report(&graph, cycle, stall);
    for (const struct party *party = graph.first; party; party = party->next)
        if (party->hold == HOLD_RNR || (party->trap.loop && holds_up_the_run(party)))
            return VERDICT_LIVELOCK;
    return VERDICT_DEADLOCK;
}
