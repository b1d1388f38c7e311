#include "runner/analysis/stall_words.h"
#include "fabric/pfc.h"
#include "runner/world/routes.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "runner/host/failures.h"
#include "runner/host/launcher.h"

static const struct finding_kind unsignaled_wait = {
    "unsignaled_wait", SEVERITY_ERROR,
    "Only a signalled request makes a completion. Signal the last one before each poll, or set "
    "sq_sig_all."};
static const struct finding_kind missed_event = {
    "missed_event", SEVERITY_ERROR,
    "Arm the CQ, poll it until it is empty, and only then wait for the event."};
static const struct finding_kind polling_loop = {
    "polling_loop", SEVERITY_ERROR,
    "See that something changes what the loop looks at, or give the loop a limit."};
static const struct finding_kind never_satisfied = {
    "never_satisfied", SEVERITY_ERROR,
    "Correct what it waits for, or add the step that provides it, before the wait or in another "
    "program."};
static const struct finding_kind call_never_returns = {
    "never_satisfied", SEVERITY_ERROR,
    "See that its peer is among the commands, with servers before clients, and that it does its "
    "part."};
static const struct finding_kind wait_cycle = {"wait_cycle", SEVERITY_ERROR,
                                               "Have one of them do its part before it waits, or "
                                               "make that part need nothing from the others."};
static const struct finding_kind credit_loop = {"credit_loop", SEVERITY_ERROR,
                                                "The routes form a cycle of buffers. Use an engine "
                                                "that is free of them: updn, ftree or dfsssp."};
static const struct finding_kind pause_loop = {"credit_loop", SEVERITY_ERROR, PAUSE_LOOP_REMEDY};
static const struct finding_kind read_depth_zero = {"read_depth_zero", SEVERITY_ERROR,
                                                    "Set max_rd_atomic to 1 or more."};
static const struct finding_kind queue_drained = {
    "queue_drained", SEVERITY_ERROR, "Move the QP back to RTS before waiting for the request."};
static const struct finding_kind endless_rnr = {
    "endless_rnr", SEVERITY_ERROR,
    "Post the receive before the peer sends. An rnr_retry below 7 turns this into an error."};
static const struct finding_kind timer_disabled = {
    "timer_disabled", SEVERITY_ERROR,
    "Only the timer can recover a lost last packet, ACK or NAK: set timeout to 1 or more."};
static const struct finding_kind tcp_timer_disabled = {
    "timer_disabled", SEVERITY_ERROR,
    "Only the timer can recover a lost last segment or ACK: give tcp_timeout a time."};
static const struct finding_kind message_lost = {
    "message_lost", SEVERITY_ERROR,
    "Nothing resends on UC or UD, and perftest has no timeout. Use rc, or remove the cause of the "
    "loss: a fault, or a max_recv_wr of 0."};
static const struct finding_kind lane_never_served = {
    "lane_never_served", SEVERITY_ERROR,
    "Give that VL a weight in vlarb_low or vlarb_high, or use another SL."};

struct words {
    char text[FINDING_MESSAGE_BYTES];
};

PRINTF_LIKE(2, 3) static void say(struct words *words, const char *format, ...)
{
    size_t used = strlen(words->text);
    va_list args;
    va_start(args, format);
    vsnprintf(words->text + used, sizeof words->text - used, format, args);
    va_end(args);
}

/* For a QP of generated traffic. */
static bool is_of_ipoib(const struct hca_qp *qp)
{
    return host_of_qp(qp)->cluster->scenario->traffic[qp->connection].pattern == PATTERN_IPOIB;
}

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static struct words who(const struct standstill *standstill, const struct party *party)
{
    const struct node *nodes = standstill->cluster->scenario->topology.nodes;
    struct words words = {{0}};
    if (party->program)
        say(&words, "%s", party->program->spec.name);
    else if (party->qp && verbs_qp_of(party->qp))
        say(&words, "QP %s at %s", party->qp->name, host_name(host_of_qp(party->qp)));
    else if (party->qp)
        say(&words, "QP %u of %s at %s", party->qp->core.number, party->qp->name,
            host_name(host_of_qp(party->qp)));
    else
        say(&words, "%s[%u] -> %s %s%u", nodes[party->port.node].name, party->port.port,
            nodes[nodes[party->port.node].ports[party->port.port].peer.node].name,
            standstill->cluster->scenario->is_roce ? "priority " : "VL",
            standstill->network->vl_of_lane[party->lane]);
    return words;
}

/* What the QPs that complete on a CQ have under way. */
struct cq_survey {
    const char *name;
    uint64_t receives, signaled, unsignaled;
    const struct ibtwin_qp *unsignaled_qp;
};

static struct cq_survey survey(const struct host *host, const struct ibtwin_cq *cq)
{
    struct cq_survey found = {.name = "a CQ"};
    for (uint32_t i = host->hca.qp_count; i-- > 0;) {
        struct ibtwin_qp *qp = verbs_qp_of(host->hca.qps[i]);
        if (qp && (qp->init.recv_cq == cq || qp->init.send_cq == cq))
            found.name = qp->hca_qp->name;
        if (qp && qp->init.recv_cq == cq)
            found.receives = qp->init.srq ? max_u64(found.receives, qp->init.srq->queue.count)
                                          : found.receives + qp->receives.count;
        if (!qp || qp->init.send_cq != cq)
            continue;
        uint64_t signaled = 0;
        for (const struct send_request *request = qp->hca_qp->core.requester.first; request;
             request = request->next)
            signaled += posted_send_of(request)->is_signaled;
        found.signaled += signaled;
        if (!signaled && qp->sends_posted > qp->sends_retired) {
            found.unsignaled = qp->sends_posted - qp->sends_retired;
            found.unsignaled_qp = qp;
        }
    }
    for (uint32_t i = 0; i < host->cluster->scenario->cq_count; i++)
        if (host->cluster->resources.cqs[i].cq == cq)
            found.name = host->cluster->scenario->cqs[i].name;
    return found;
}

static void say_completion(struct words *words, const struct host *host, const struct ibtwin_cq *cq)
{
    struct cq_survey found = survey(host, cq);
    say(words, "a completion on %s", found.name);
    if (cq->has_overrun)
        say(words, ", which has overrun");
    else if (found.signaled)
        say(words, ", from %" PRIu64 " request%s that cannot finish", found.signaled,
            plural(found.signaled));
    else if (found.receives)
        say(words, ", where %" PRIu64 " receive%s no message", found.receives,
            found.receives == 1 ? " has" : "s have");
    else if (found.unsignaled)
        say(words, ", where %" PRIu64 " of %u send slots hold%s only unsignalled work",
            found.unsignaled, found.unsignaled_qp->init.cap.max_send_wr,
            found.unsignaled == 1 ? "s" : "");
    else
        say(words, ", where nothing is outstanding");
}

/* A CQ of the channel that the program waits on, and by preference one that has entries. */
static const struct ibtwin_cq *cq_of_channel(const struct ibtwin_program *program)
{
    const struct ibtwin_cq *found = NULL;
    for (uint32_t i = 0; i < 2 * program->host->hca.qp_count; i++) {
        const struct ibtwin_qp *qp = verbs_qp_of(program->host->hca.qps[i / 2]);
        const struct ibtwin_cq *cq = qp ? (i % 2 ? qp->init.send_cq : qp->init.recv_cq) : NULL;
        if (cq && cq->channel == program->wait.subject && (!found || cq->count))
            found = cq;
    }
    return found;
}

static void say_cq_event(struct words *words, const struct ibtwin_program *program)
{
    static const char *const armings[] = {"not armed", "armed only for solicited completions",
                                          "armed"};
    const struct ibtwin_cq *cq = cq_of_channel(program);
    if (cq)
        say(words, "an event from the CQ of %s, which is %s and holds %u completion%s",
            survey(program->host, cq).name, armings[cq->arming], cq->count, plural(cq->count));
    else
        say(words, "an event on a channel that no QP completes on");
}

static void say_value(struct words *words, const struct ibtwin_program *program)
{
    const struct awaited_value *awaited = program->wait.subject;
    uint8_t bytes[sizeof awaited->value];
    program->host->hca.memory->read(program->host->hca.memory, awaited->address, bytes,
                                    sizeof bytes);
    say(words, "%" PRIu64 " at %s, which holds %" PRIu64, awaited->value,
        address_text(program->cluster, awaited->address).text, u64_from_bytes(bytes));
}

static void say_thread(struct words *words, const struct ibtwin_program *program)
{
    const struct launcher *launcher = program->cluster->launcher;
    if (program->wait.kind == WAIT_COMPLETION)
        say_completion(words, program->host, program->wait.subject);
    else if (program->wait.kind == WAIT_CQ_EVENT)
        say_cq_event(words, program);
    else
        say(words, "%s", launcher->awaited_by(program->thread));
    say(words, " (in %s)", launcher->call_of(program->thread));
}

static void say_program(struct words *words, const struct party *party)
{
    const struct ibtwin_program *program = party->program;
    const struct machine *machine = machine_of(program);
    const char *place = party->trap.loop ? party->trap.loop->step->path : program->place;
    if (party->trap.loop)
        say(words, "the end of a loop that goes on while %s",
            expression_with_values(&machine->frame, party->trap.loop->step->value->expression)
                .text);
    else if (program->thread)
        say_thread(words, program);
    else if (program->wait.kind == WAIT_IN_CALL)
        say(words, "the command before it to start");
    else if (program->wait.kind == WAIT_COMPLETION)
        say_completion(words, program->host, program->wait.subject);
    else if (program->wait.kind == WAIT_CQ_EVENT)
        say_cq_event(words, program);
    else if (program->wait.kind == WAIT_ASYNC_EVENT)
        say(words, "the asynchronous event %s",
            machine ? ibtwin_event_type_str(machine->cursor->step->number)
                    : "that it has asked for");
    else if (program->wait.kind == WAIT_CM_EVENT)
        say(words, "an event of the connection manager");
    else if (program->wait.kind == WAIT_VALUE)
        say_value(words, program);
    else if (program->wait.kind == WAIT_CONDITION && machine)
        say(words, "%s",
            expression_with_values(&machine->frame,
                                   ((const struct step_wait *)program->wait.subject)->condition)
                .text);
    else
        say(words, program->wait.kind == WAIT_CONDITION ? "its condition to hold"
                                                        : "the end of an endless sleep");
    if (place)
        say(words, " (%s)", place);
}

static void say_request(struct words *words, const struct send_request *request)
{
    const struct origin *origin = &hca_send_of(request)->origin;
    say(words, "%s%s%s", wr_opcodes[request->opcode].name, origin->program ? " of " : "",
        origin->program ? origin_place(origin).text : "");
}

static void say_held_behind(struct words *words, const struct qp *core)
{
    static const char *const limits[] = {[QP_WAITS_FOR_READ_DEPTH] = "max_rd_atomic",
                                         [QP_WAITS_FOR_FENCE] = "its fence",
                                         [QP_WAITS_FOR_CREDITS] = "a lack of end-to-end credits"};
    enum qp_wait wait = qp_wait(core);
    if (wait >= COUNT_OF(limits) || !limits[wait] ||
        core->requester.sending == core->requester.first)
        return;
    say(words, "; behind it, %s holds the ", limits[wait]);
    say_request(words, core->requester.sending);
}

static void say_qp(struct words *words, const struct party *party)
{
    const struct hca_qp *qp = party->qp;
    const struct hca_qp *peer = peer_of_qp(qp);
    uint32_t psn = seq_psn(qp->core.requester.sequence.oldest);
    const struct ee_context *context =
        qp_wait(&qp->core) == QP_WAITS_FOR_CONTEXT ? qp->core.context_user->wanted : NULL;
    const struct qp *holder = context ? context->holder : NULL;
    if (party->hold == HOLD_READ_DEPTH)
        say(words, "room under max_rd_atomic, which is 0");
    else if (party->hold == HOLD_DRAINED)
        say(words, "a move from SQD back to RTS");
    else if (party->hold == HOLD_RNR && peer)
        say(words, "a receive at %s, retrying without end every %s (rnr_retry 7)",
            host_name(host_of_qp(peer)),
            time_text(qp_rnr_wait_ps(peer->core.attributes.min_rnr_timer)).text);
    else if (party->hold == HOLD_NO_WEIGHT)
        say(words, "a turn for VL%u, to which its SL %u maps", qp_vl(qp), qp->address.sl);
    else if (holder)
        say(words, "its turn on an end-to-end context, which %s holds",
            CONST_CONTAINER_OF(holder, struct hca_qp, core)->name);
    else if (party->hold == HOLD_SILENCE)
        say(words, "an answer to PSN %u, with no timer to ask again (timeout 0)", psn);
    else
        say(words, "the fabric to carry PSN %u or its answer", psn);
    say(words, ", for the ");
    say_request(words, qp->core.requester.first);
    say_held_behind(words, &qp->core);
}

/* The first of the packets that wait for the link. At a host, those are still in the adapter. */
static const struct packet *head_packet(const struct network *network, const struct party *party)
{
    const struct link_lane *lane = &network_link_port(network, party->port)->lanes[party->lane];
    const struct packet *head = NULL;
    for (uint32_t input = 1; input <= network->topology->nodes[party->port.node].port_count;
         input++) {
        const struct packet *first =
            network_first_waiting(network, (struct cable_end){party->port.node, (uint8_t)input},
                                  party->port.port, party->lane);
        if (first && first->credit_blocks == lane->wanted_blocks &&
            (!head || first->tail_ps < head->tail_ps))
            head = first;
    }
    return head;
}

static void say_lane(struct words *words, const struct standstill *standstill,
                     const struct party *party)
{
    const struct link_lane *lane =
        &network_link_port(standstill->network, party->port)->lanes[party->lane];
    const struct packet *head = head_packet(standstill->network, party);
    const struct pfc_port *pfc = lane->port->pfc;
    if (pfc)
        say(words,
            "the end of a pause that began at %s (its peer holds %u bytes, and resumes it at "
            "%" PRIu64 ")",
            time_text(pfc->paused_since_ps[party->lane]).text,
            pfc_held_bytes(pfc->peer, party->lane), pfc->peer->plan.xon_bytes);
    else
        say(words, "%u credits, of which it has %u", lane->wanted_blocks,
            credits_total(&lane->buffer));
    if (!head)
        return;
    const struct host *from = cluster_host_at_lid(standstill->cluster, head->wire.slid);
    const struct host *to = cluster_host_at_lid(standstill->cluster, head->wire.dlid);
    say(words, ", for %s PSN %u from %s to %s", wire_opcode_name(head->wire.opcode), head->wire.psn,
        from ? host_name(from) : "an old LID", to ? host_name(to) : "another LID");
}

static struct words waits_for(const struct standstill *standstill, const struct party *party)
{
    struct words words = {{0}};
    if (party->program)
        say_program(&words, party);
    else if (party->qp && party->hold == HOLD_NONE)
        say(&words, "%s",
            is_of_ipoib(party->qp) ? "the ACK of a TCP segment, after one of the two was lost"
                                   : "the next message of its ping-pong, which was sent and lost");
    else if (party->qp)
        say_qp(&words, party);
    else
        say_lane(&words, standstill, party);
    const struct party_link *provider =
        party->qp && party->hold == HOLD_FABRIC ? NULL : party->providers;
    if (provider)
        say(&words, "; that is up to %s%s", who(standstill, provider->party).text,
            provider->next ? " or others" : "");
    return words;
}

struct waiter stall_waiter(const struct standstill *standstill, const struct party *party)
{
    struct arena *arena = &standstill->cluster->findings->arena;
    return (struct waiter){arena_copy_text(arena, who(standstill, party).text),
                           arena_copy_text(arena, waits_for(standstill, party).text)};
}

static bool add_qp_cause(const struct standstill *standstill, const struct party *party)
{
    struct findings *findings = standstill->cluster->findings;
    const struct hca_qp *peer = peer_of_qp(party->qp);
    struct words name = who(standstill, party);
    if (party->hold == HOLD_NONE && is_of_ipoib(party->qp)) {
        findings_add(findings, &tcp_timer_disabled,
                     "%s lost a TCP segment or its ACK, and tcp_timeout is none.", name.text);
        return true;
    }
    if (party->hold == HOLD_NONE) {
        findings_add(findings, &message_lost,
                     "%s never got the next message of its ping-pong, so both sides wait for ever.",
                     name.text);
        return true;
    }
    struct words request = {{0}};
    say_request(&request, party->qp->core.requester.first);
    struct cause cause =
        party->hold == HOLD_SILENCE ? cause_of_silence(party->qp) : (struct cause){0};
    if (party->hold == HOLD_READ_DEPTH)
        findings_add(findings, &read_depth_zero,
                     "%s can never start the %s, because max_rd_atomic is 0.", name.text,
                     request.text);
    else if (party->hold == HOLD_DRAINED)
        findings_add(findings, &queue_drained, "%s is in SQD, where the %s cannot start.",
                     name.text, request.text);
    else if (party->hold == HOLD_RNR && peer)
        findings_add(findings, &endless_rnr,
                     "%s retries the %s for ever: %s has no receive posted, and nothing that can "
                     "still run will post one.",
                     name.text, request.text, host_name(host_of_qp(peer)));
    else if (party->hold == HOLD_NO_WEIGHT)
        findings_add(findings, &lane_never_served,
                     "%s can never send the %s: SL %u maps to VL%u, which has no weight in either "
                     "arbitration table.",
                     name.text, request.text, party->qp->address.sl, qp_vl(party->qp));
    else if (cause.kind)
        findings_add(findings, cause.kind,
                     "%s gets no answer to the %s, because %s. With timeout 0 it never gives up.",
                     name.text, request.text, cause.text);
    else if (party->hold == HOLD_SILENCE)
        findings_add(
            findings, &timer_disabled,
            "%s lost a packet of the %s, or its answer, and with timeout 0 it never asks again.",
            name.text, request.text);
    return party->hold != HOLD_FABRIC;
}

bool stall_add_cause(const struct standstill *standstill, const struct party *party)
{
    const struct ibtwin_program *program = party->program;
    if (!program)
        return party->qp && add_qp_cause(standstill, party);
    struct findings *findings = standstill->cluster->findings;
    if (party->trap.loop || program->spec.background)
        return false;
    struct cq_survey found = program->wait.kind == WAIT_COMPLETION
                                 ? survey(program->host, program->wait.subject)
                                 : (struct cq_survey){0};
    if (found.unsignaled && !found.signaled && !found.receives) {
        findings_add(findings, &unsignaled_wait,
                     "%s polls for a completion that will never come: %s has only unsignalled "
                     "requests (%" PRIu64 ").",
                     program_place(program).text, found.unsignaled_qp->hca_qp->name,
                     found.unsignaled);
        return true;
    }
    const struct ibtwin_cq *cq =
        program->wait.kind == WAIT_CQ_EVENT ? cq_of_channel(program) : NULL;
    if (cq && (cq->count || cq->arming == CQ_UNARMED)) {
        findings_add(
            findings, &missed_event,
            "%s waits for %s. Arming gives no event for completions that are already there.",
            program->spec.name, waits_for(standstill, party).text);
        return true;
    }
    return false;
}

void stall_add_cycle(const struct standstill *standstill, const struct stall *stall,
                     const struct party *first)
{
    enum {
        MOST_NAMED = 8
    };
    struct findings *findings = standstill->cluster->findings;
    if (findings->arena.failed)
        return;
    struct words words = {{0}};
    for (uint32_t i = 1; i < min_u64(stall->cycle_length, MOST_NAMED); i++)
        say(&words, "%s, which waits for ", stall->waiters[i].who);
    if (stall->cycle_length > MOST_NAMED)
        say(&words, "%u more in turn, and the last for ", stall->cycle_length - MOST_NAMED);
    const char *start = stall->waiters[0].who;
    if (first->program || first->qp)
        findings_add(findings, &wait_cycle, "%s waits for %s%s.", start, words.text, start);
    else if (standstill->cluster->scenario->is_roce)
        findings_add(findings, &pause_loop,
                     "PFC deadlock: %u links form a cycle of full buffers, in which each is paused "
                     "until the next has drained, starting with %s.",
                     stall->cycle_length, start);
    else
        findings_add(
            findings, &credit_loop,
            "%u links form a cycle of full buffers, in which each waits for credits from the next, "
            "starting with %s. It last sent at %s.",
            stall->cycle_length, start,
            time_text(network_link_port(standstill->network, first->port)->busy_until_ps).text);
}

void stall_add_unprovided(const struct standstill *standstill, const struct party *party)
{
    struct findings *findings = standstill->cluster->findings;
    if (party->trap.loop)
        findings_add(findings, &polling_loop,
                     "Nothing that can still run will end the loop of %s (%s).",
                     party->program->spec.name, party->trap.loop->step->path);
    else if (party->program->thread)
        findings_add(findings, &call_never_returns,
                     "%s is in %s, and nothing that can still run will end that.",
                     party->program->spec.name,
                     standstill->cluster->launcher->call_of(party->program->thread));
    else
        findings_add(findings, &never_satisfied,
                     "Nothing that can still run will end the wait of %s.",
                     program_place(party->program).text);
}

void stall_add_slow(const struct standstill *standstill)
{
    static const struct finding_kind still_running = {
        "still_running", SEVERITY_NOTE, "No stall was found. Raise time_limit, or leave it out."};
    const struct cluster *cluster = standstill->cluster;
    for (uint32_t i = 0; i < cluster->results.program_count; i++) {
        const struct ibtwin_program *program = cluster->programs[i];
        if (program->is_finished || program->spec.background)
            continue;
        struct words words = {{0}};
        if (program->is_computing)
            say(&words, "its computing");
        else if (program->thread)
            say_thread(&words, program);
        else if (program->wait.kind == WAIT_SLEEP)
            say(&words, "the end of a sleep, at %s", time_text(program->wait.deadline_ps).text);
        else if (program->wait.kind == WAIT_COMPLETION)
            say(&words, "a completion on %s", survey(program->host, program->wait.subject).name);
        else
            say(&words, "something that can still happen");
        findings_add(cluster->findings, &still_running, "%s was waiting for %s.",
                     program_place(program).text, words.text);
    }
}
