#include "runner/analysis/step_signals.h"

#include <string.h>

/* The items of one of the scenario's arrays that a name may stand for. */
struct members {
    uint32_t first, end;
};

static struct members members_of(const struct machine *machine, const struct expression *member)
{
    int64_t position = 0;
    if (expression_constant(member, machine->frame.each_index, &position))
        return (struct members){(uint32_t)position, (uint32_t)position + 1};
    return (struct members){member->family->first, member->family->first + member->family->count};
}

/* The one region that an address names, or UNSET. */
static uint32_t region_of(const struct machine *machine, const struct expression *address)
{
    const struct expression *member = address ? expression_named_member(address) : NULL;
    struct members regions = member ? members_of(machine, member) : (struct members){0};
    return regions.end - regions.first == 1 ? regions.first : UNSET;
}

static const struct expression *expression_of(const struct operand *operand)
{
    return operand ? operand->expression : NULL;
}

static uint32_t own_cq(const struct ibtwin_program *program, uint32_t index)
{
    const struct connection_description *connection =
        &program->cluster->scenario->connections[index];
    uint32_t end = connection_end_on(connection, program->spec.host);
    return end == UNSET ? UNSET : connection->sides[end].cq;
}

/* What can change `wc`: a completion on a CQ that one of these steps may poll. */
static void polls_need(const struct machine *machine, const struct step *step,
                       struct signal_sink *sink)
{
    const struct ibtwin_program *program = machine->frame.program;
    const struct cluster *cluster = program->cluster;
    for (; step; step = step->next) {
        polls_need(machine, step->body, sink);
        polls_need(machine, step->otherwise, sink);
        if (step->kind != STEP_POLL)
            continue;
        struct members members =
            members_of(machine, (step->cq ? step->cq : step->connection)->expression);
        for (uint32_t i = members.first; i < members.end; i++) {
            uint32_t cq = step->cq ? i : own_cq(program, i);
            if (cq != UNSET)
                sink->take(sink, SIGNAL_COMPLETION, cluster->resources.cqs[cq].cq);
        }
    }
}

void expression_needs(const struct machine *machine, const struct expression *expression,
                      struct signal_sink *sink)
{
    const struct host *host = machine->frame.program->host;
    enum expression_kind kind = expression->kind;
    if (kind == EXPRESSION_VARIABLE)
        sink->take(sink, SIGNAL_VARIABLE, machine->frame.variables[expression->number]);
    else if (kind == EXPRESSION_U64 || kind == EXPRESSION_U8 || kind == EXPRESSION_SGID ||
             kind == EXPRESSION_ALL)
        signal_need_memory(sink, host, region_of(machine, expression->operands[0]));
    else if (kind == EXPRESSION_LKEY || kind == EXPRESSION_RKEY || kind == EXPRESSION_WINDOW_RKEY)
        sink->take(sink, SIGNAL_KEYS, NULL);
    else if (kind == EXPRESSION_FIELD)
        polls_need(machine, machine->code->steps, sink);
    for (size_t i = 0; i < EXPRESSION_MAX_OPERANDS && expression->operands[i]; i++)
        expression_needs(machine, expression->operands[i], sink);
}

struct cq_watch {
    struct signal_sink sink;
    bool has_entries;
};

static void watch_cq(struct signal_sink *sink, enum signal_kind kind, const void *cq)
{
    (void)kind;
    CONTAINER_OF(sink, struct cq_watch, sink)->has_entries |=
        ((const struct ibtwin_cq *)cq)->count > 0;
}

static bool has_completions(const struct machine *machine)
{
    struct cq_watch watch = {{watch_cq, NULL}, false};
    polls_need(machine, machine->code->steps, &watch.sink);
    return watch.has_entries;
}

/* A chosen delay can come between taking a completion and showing it in `wc`. */
static bool holds_completion(const struct machine *machine)
{
    return machine->cursor && machine->cursor->step->kind == STEP_POLL &&
           machine->frame.program->wait.kind == WAIT_SLEEP;
}

/* Whether the program's own running can change it, with no signal from anyone. */
static bool changes_of_itself(const struct machine *machine, const struct expression *node)
{
    if (node->kind == EXPRESSION_NOW || node->kind == EXPRESSION_RANDOM ||
        node->kind == EXPRESSION_COUNTER)
        return true;
    /* A poll that times out sets wc.count to 0, and leaves the rest of `wc` alone. */
    if (node->kind == EXPRESSION_FIELD)
        return node->number >= FIELD_CALL_FAILED || has_completions(machine) ||
               holds_completion(machine) ||
               (node->number == FIELD_WC_COUNT && machine->frame.fields[FIELD_WC_COUNT]);
    for (size_t i = 0; i < EXPRESSION_MAX_OPERANDS && node->operands[i]; i++)
        if (changes_of_itself(machine, node->operands[i]))
            return true;
    return false;
}

struct walk {
    const struct machine *machine;
    struct signal_sink *sink;
    uint64_t quiet_since_ps; /* in a trap that has gone round: when its last whole turn began */
    bool acts;               /* some step does more than look */
    uint32_t unpolled;       /* Reads without a poll after them */
};

/* The value that it has now and will keep, if it has one. */
static bool settled_value(const struct walk *walk, const struct operand *operand, int64_t *value)
{
    if (!operand || !walk->sink->given || changes_of_itself(walk->machine, operand->expression))
        return false;
    if (expression_constant(operand->expression, walk->machine->frame.each_index, value))
        return true;
    struct signal_probe probe = signal_probe(walk->sink->given);
    expression_needs(walk->machine, operand->expression, &probe.sink);
    struct evaluation evaluation = {.frame = &walk->machine->frame};
    *value = probe.is_hit ? 0 : evaluate(&evaluation, operand->expression).number;
    return !probe.is_hit && !*evaluation.problem;
}

static bool is_surely(const struct walk *walk, const struct operand *condition, bool truth,
                      bool absent)
{
    int64_t value = absent;
    bool is_known =
        !condition ||
        expression_constant(condition->expression, walk->machine->frame.each_index, &value) ||
        settled_value(walk, condition, &value);
    return is_known && (value != 0) == truth;
}

static bool read_settled(const struct walk *walk, const struct host *host,
                         const struct operand *address, uint8_t *into, size_t bytes)
{
    int64_t at = 0;
    if (!settled_value(walk, address, &at) || (uint64_t)at > SPARSE_MEMORY_BYTES - bytes)
        return false;
    struct signal_probe probe = signal_probe(walk->sink->given);
    signal_need_memory(&probe.sink, host, region_of(walk->machine, address->expression));
    host->hca.memory->read(host->hca.memory, (uint64_t)at, into, bytes);
    return !probe.is_hit;
}

/* A Read, or a compare-and-swap that fails, which worked last time and can bring nothing new. */
static bool only_looks(const struct walk *walk, const struct post *post,
                       const struct request_effects *request)
{
    bool swaps = post->op == IBTWIN_WR_ATOMIC_CMP_AND_SWP;
    if ((!swaps && post->op != IBTWIN_WR_RDMA_READ) || !request->peer || !post->pieces ||
        post->pieces->next ||
        host_last_change_ps(host_of_qp(request->peer)) >= walk->quiet_since_ps ||
        !is_surely(walk, post->signaled, true, true))
        return false;
    struct signal_probe probe = signal_probe(walk->sink->given);
    probe.sink.take(&probe.sink, SIGNAL_KEYS, NULL);
    probe.sink.take(&probe.sink, SIGNAL_MODIFY, request->peer);
    probe.sink.take(&probe.sink, SIGNAL_MODIFY, request->qp->hca_qp);
    int64_t bytes = WIRE_ATOMIC_BYTES;
    int64_t compare = 0;
    uint8_t local[WIRE_MAX_MTU_BYTES];
    uint8_t remote[WIRE_MAX_MTU_BYTES];
    if (probe.is_hit || request->qp->hca_qp->core.state != QP_RTS ||
        !(swaps ? settled_value(walk, post->compare_add, &compare)
                : settled_value(walk, post->pieces->length, &bytes)) ||
        (uint64_t)bytes > sizeof local)
        return false;
    return read_settled(walk, host_of_qp(request->peer), post->remote, remote, (size_t)bytes) &&
           read_settled(walk, walk->machine->frame.program->host, post->pieces->local, local,
                        (size_t)bytes) &&
           memcmp(local, remote, (size_t)bytes) == 0 &&
           (!swaps || u64_from_bytes(remote) != (uint64_t)compare);
}

static void walk_post(struct walk *walk, const struct post *post, struct ibtwin_qp *qp,
                      const struct ibtwin_qp *other_end)
{
    struct signal_sink *sink = walk->sink;
    if (post->op == POST_RECV) {
        walk->acts = true;
        sink->take(sink, SIGNAL_RECEIVE, &qp->receives);
        if (qp->hca_qp->core.state == QP_ERR)
            signal_give_completion(sink, qp->init.recv_cq);
        return;
    }
    const struct hca_qp *addressee =
        wire_is_datagram(qp->hca_qp->core.service) ? NULL : peer_of_qp(qp->hca_qp);
    struct request_effects request = {
        .qp = qp,
        .peer =
            post->dlid || post->dgid || post->group || post->remote_qpn ? NULL : other_end->hca_qp,
        .traits = wr_opcodes[post->op].traits,
        .remote_region = region_of(walk->machine, expression_of(post->remote)),
        .is_signaled = qp->init.sq_sig_all || !is_surely(walk, post->signaled, false, true),
    };
    if (sink->given && addressee == request.peer && only_looks(walk, post, &request)) {
        walk->unpolled++;
        signal_give_completion(sink, qp->init.send_cq);
        return;
    }
    walk->acts = true;
    signal_give_request(sink, &request);
    if (addressee && addressee != request.peer) {
        request.peer = addressee;
        signal_give_request(sink, &request);
    }
    for (const struct piece *piece = post->pieces; piece && request.traits & WR_IS_ANSWERED;
         piece = piece->next)
        signal_give_memory(sink, host_of_qp(qp->hca_qp),
                           region_of(walk->machine, expression_of(piece->local)));
}

static void walk_modify(struct walk *walk, const struct step *step, const struct ibtwin_qp *qp)
{
    struct signal_sink *sink = walk->sink;
    walk->acts = true;
    sink->take(sink, SIGNAL_MODIFY, qp->hca_qp);
    sink->take(sink, SIGNAL_EVENT, host_of_qp(qp->hca_qp));
    signal_give_failure(sink, qp->hca_qp);
    /* Later requests could then go to any QP at all. */
    for (const struct qp_change *change = step->changes; change && sink->given;
         change = change->next)
        if (change->mask & (IBTWIN_QP_AV | IBTWIN_QP_DEST_QPN))
            sink->take(sink, SIGNAL_ANYTHING, NULL);
}

static void walk_queue_step(struct walk *walk, const struct step *step)
{
    const struct ibtwin_program *program = walk->machine->frame.program;
    const struct cluster *cluster = program->cluster;
    struct members members =
        members_of(walk->machine, (step->srq ? step->srq : step->connection)->expression);
    for (uint32_t i = members.first; i < members.end; i++) {
        if (step->srq) {
            walk->acts = true;
            walk->sink->take(walk->sink, SIGNAL_RECEIVE, &cluster->resources.srqs[i]->queue);
            continue;
        }
        uint32_t end = connection_end_on(&cluster->scenario->connections[i], program->spec.host);
        struct ibtwin_qp *const *qps = cluster->resources.connections[i].qps;
        if (end != UNSET && step->kind == STEP_POST)
            walk_post(walk, step->post, qps[end], qps[!end]);
        else if (end != UNSET)
            walk_modify(walk, step, qps[end]);
    }
}

static void walk_set(struct walk *walk, const struct step *step)
{
    const int64_t *variable = walk->machine->frame.variables[step->number];
    int64_t value = 0;
    if (settled_value(walk, step->value, &value) && value == *variable)
        return;
    walk->sink->take(walk->sink, SIGNAL_VARIABLE, variable);
    walk->sink->take(walk->sink, SIGNAL_SOME_VARIABLE, walk->machine->frame.program->host);
}

static void walk_steps(struct walk *walk, const struct step *step);

static void walk_step(struct walk *walk, const struct step *step)
{
    switch (step->kind) {
    case STEP_POST:
    case STEP_MODIFY_QP:
        walk_queue_step(walk, step);
        break;
    case STEP_POLL:
        walk->unpolled -= walk->unpolled > 0;
        break;
    case STEP_ATTACH_MCAST:
    case STEP_DETACH_MCAST:
        walk->acts = true;
        break;
    case STEP_REGISTER:
    case STEP_DEREGISTER:
        walk->acts = true;
        walk->sink->take(walk->sink, SIGNAL_KEYS, NULL);
        break;
    case STEP_STORE:
    case STEP_FILL:
        signal_give_memory(walk->sink, walk->machine->frame.program->host,
                           region_of(walk->machine, step->address->expression));
        break;
    case STEP_SET:
        walk_set(walk, step);
        break;
    case STEP_ASSERT:
        walk->acts |= !is_surely(walk, step->value, true, true);
        break;
    case STEP_IF:
        walk_steps(walk, is_surely(walk, step->value, false, true) ? NULL : step->body);
        walk_steps(walk, is_surely(walk, step->value, true, true) ? NULL : step->otherwise);
        break;
    default:
        walk_steps(walk, step->body);
    }
}

static void walk_steps(struct walk *walk, const struct step *step)
{
    for (; step; step = step->next)
        walk_step(walk, step);
}

/* Inside `if`, the branch that it is in may no longer be the one that the condition would choose.
 */
static void walk_onward(struct walk *walk, const struct step_cursor *loop)
{
    for (const struct step_cursor *cursor = walk->machine->cursor; cursor; cursor = cursor->outer) {
        const struct step *step = cursor->step;
        /* A chosen delay can hold a program in a step that has worked out its values, but not
         * acted. */
        bool is_yet_to_act = cursor == walk->machine->cursor &&
                             walk->machine->frame.program->wait.kind == WAIT_SLEEP;
        if (step->kind == STEP_WHILE || step->kind == STEP_REPEAT || is_yet_to_act)
            walk_step(walk, step);
        if (cursor == loop)
            return;
        walk_steps(walk, step->next);
    }
}

static void ignore(struct signal_sink *sink, enum signal_kind kind, const void *object)
{
    (void)sink;
    (void)kind;
    (void)object;
}

static uint64_t quiet_since_ps(const struct machine *machine, const struct step_cursor *loop)
{
    bool is_quiet = loop && loop->turns > 1 &&
                    loop->previous_turn_ps > machine->frame.program->cluster->last_upset_ps;
    return is_quiet ? loop->previous_turn_ps : 0;
}

struct trap steps_find_trap(const struct machine *machine, const struct signal_set *given)
{
    struct signal_sink deaf = {ignore, given};
    for (const struct step_cursor *cursor = machine->cursor; cursor; cursor = cursor->outer) {
        struct walk walk = {machine, &deaf, quiet_since_ps(machine, cursor), false, 0};
        if (cursor->step->kind != STEP_WHILE || !is_surely(&walk, cursor->step->value, true, true))
            continue;
        walk_onward(&walk, cursor);
        return (struct trap){cursor, !walk.acts && !walk.unpolled && walk.quiet_since_ps};
    }
    return (struct trap){0};
}

void steps_give(const struct machine *machine, struct trap trap, struct signal_sink *sink)
{
    struct walk walk = {machine, sink, quiet_since_ps(machine, trap.loop), false, 0};
    walk_onward(&walk, trap.loop);
}
