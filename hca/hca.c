#include "hca/hca.h"

#include <stdlib.h>

#include "hca/accounting.h"
#include "hca/contexts.h"
#include "hca/core_device.h"
#include "hca/general_agent.h"
#include "hca/ordering.h"
#include "hca/profiles/costs.h"
#include "hca/reorder.h"
#include "hca/services.h"
#include "model/grow.h"

_Static_assert(sizeof(struct hca_qp) <= 512, "a 1,024-host all-to-all has two million QPs");
_Static_assert(TRANSPORT_NEVER == TIME_NEVER, "the core's deadline goes straight to an alarm");

static struct receive_request *take_receive_completion(struct hca_qp *qp)
{
    return qp->ordering ? ordering_take_completion(qp->ordering, QP_RESPONDER)
                        : qp_take_receive_completion(&qp->core);
}

static struct send_request *take_send_completion(struct hca_qp *qp)
{
    return qp->ordering ? ordering_take_completion(qp->ordering, QP_REQUESTER)
                        : qp_take_send_completion(&qp->core);
}

static enum timed_wait hold_of(const struct qp *core)
{
    const struct requester *requester = &core->requester;
    if (!requester->sequence.rnr_waiting && !requester->reads_outstanding)
        return TIMED_NONE;
    enum qp_wait wait = qp_wait(core);
    if (wait == QP_WAITS_FOR_RNR_TIMER)
        return TIMED_RNR;
    return wait == QP_WAITS_FOR_READ_DEPTH ? TIMED_READ_DEPTH : TIMED_NONE;
}

/* A hold takes the time off its total as it begins, and adds the time as it ends. */
void hca_time_holds(struct hca_qp *qp)
{
    enum timed_wait hold = hold_of(&qp->core);
    if (hold == qp->hold || !hca_qp_extras(qp))
        return;
    if (qp->hold)
        qp->extras->held_ps[qp->hold - 1] += qp->hca->kernel->now_ps;
    if (hold)
        qp->extras->held_ps[hold - 1] -= qp->hca->kernel->now_ps;
    qp->hold = (uint8_t)hold;
}

uint64_t hca_held_ps(const struct hca_qp *qp, enum timed_wait hold)
{
    if (!qp->extras)
        return 0;
    return qp->extras->held_ps[hold - 1] + (qp->hold == hold ? qp->hca->kernel->now_ps : 0);
}

void hca_settle(struct hca_qp *qp)
{
    /* An owner that posts from its callback comes back here, and the loop below goes round again.
     */
    qp->needs_settling = true;
    if (qp->is_settling)
        return;
    qp->is_settling = true;
    while (qp->needs_settling) {
        qp->needs_settling = false;
        for (struct receive_request *done; (done = take_receive_completion(qp));) {
            PROBE(qp->hca, receive_completed, qp, done);
            qp->owner->receive_completed(qp, done);
        }
        for (struct send_request *done; (done = take_send_completion(qp));) {
            PROBE(qp->hca, send_completed, qp, hca_send_of(done));
            qp->owner->send_completed(qp, CONTAINER_OF(done, struct hca_send, core));
        }
        if (qp->owner->settled)
            qp->owner->settled(qp);
    }
    qp->is_settling = false;
    PROBE(qp->hca, reviewed, qp);
    hca_time_holds(qp);
    alarm_set(&qp->timer, qp->hca->kernel, qp_deadline_ps(&qp->core));
    transmit_offer(qp);
}

void hca_post_send(struct hca_qp *qp, struct hca_send *request, uint32_t chain_length)
{
    request->seen_ps = qp->hca->kernel->now_ps + doorbell_delay_ps(qp->hca->profile, chain_length);
    PROBE(qp->hca, posted, qp, request);
    if (qp->core.service == WIRE_RD)
        request->core.context = hca_context(qp->hca, request->address.dlid, request->ee_context);
    qp_post_send(&qp->core, &request->core);
}

static void expire(struct action *action)
{
    struct hca_qp *qp = CONTAINER_OF(action, struct hca_qp, timer.action);
    PROBE(qp->hca, entering, qp);
    qp_expire(&qp->core, qp->hca->kernel->now_ps);
    PROBE(qp->hca, expired, qp);
    hca_settle(qp);
}

void hca_dma_finished(const struct dma_job *job)
{
    if (job->kind == DMA_FETCH) {
        transmit_fetched(job->qp->hca, job->packet);
        return;
    }
    qp_committed(&job->qp->core, job->side, job->original);
    hca_settle(job->qp);
    if (dma_job_ends_write(job) && job->qp->owner->placed)
        job->qp->owner->placed(job->qp);
}

static struct hca_qp *addressee(const struct hca *hca, const struct packet *packet)
{
    return hca_has_lid(hca, packet->wire.dlid) ? hca_find_qp(hca, packet->wire.dest_qp) : NULL;
}

struct qp_extras *hca_qp_extras(struct hca_qp *qp)
{
    if (!qp->extras)
        qp->extras = arena_alloc(&qp->hca->kernel->arena, 1, sizeof *qp->extras);
    return qp->extras;
}

void hca_deliver(struct hca_qp *qp, struct packet *packet)
{
    struct hca *hca = qp->hca;
    hca->arriving = packet;
    account_arrival(qp, packet);
    PROBE(hca, entering, qp);
    if (!(packet->is_placed ? qp_receive_placed(&qp->core, &packet->wire, hca->kernel->now_ps)
                            : qp_receive(&qp->core, &packet->wire, hca->kernel->now_ps)))
        kernel_run_out_of_memory(hca->kernel);
    PROBE(hca, received, qp, packet);
    hca_settle(qp);
    hca->arriving = NULL;
    if (hca->has_placed_write) {
        hca->has_placed_write = false;
        qp->owner->placed(qp);
    }
    packet_free(hca->packets, packet);
}

HOT_PATH static void receive(void *adapter, struct packet *packet)
{
    struct hca *hca = adapter;
    struct hca_qp *qp = addressee(hca, packet);
    packet->is_placed = false;
    if ((hca->services || packet->wire.grh) && !services_admit(hca, packet))
        qp = NULL;
    if (!qp || ((packet->wire.fecn || packet->wire.becn) && congestion_receive(qp, packet))) {
        PROBE(hca, diverted, hca, packet);
        if (packet->wire.dest_qp == GENERAL_QP_NUMBER)
            services_receive_general(hca, &packet->wire);
        packet_free(hca->packets, packet);
    } else if (qp->core.attributes.out_of_order || qp->core.extension) {
        reorder_receive(qp, packet);
    } else {
        hca_deliver(qp, packet);
    }
}

static bool prefetch(const void *adapter, const struct packet *packet, uint32_t step)
{
    const struct hca *hca = adapter;
    if (step == 0) {
        prefetch_bytes(hca, offsetof(struct hca, transmitter.unreliable));
        return true;
    }
    if (step == 1) {
        prefetch_bytes(hca->transmitter.lanes, sizeof *hca->transmitter.lanes);
        if (packet && packet->wire.dest_qp - HCA_FIRST_QP_NUMBER < hca->qp_count)
            __builtin_prefetch(&hca->qps[packet->wire.dest_qp - HCA_FIRST_QP_NUMBER]);
        return true;
    }
    /* Which QP is next to send takes one step more to find. */
    if (!packet && step-- == 2)
        return transmit_prefetch(hca);
    const struct hca_qp *qp = packet ? addressee(hca, packet) : transmit_likely_next(hca);
    if (qp && step == 2)
        prefetch_bytes(qp, sizeof *qp);
    if (qp && step == 3) {
        prefetch_bytes(qp->owner_context, 2 * CACHE_LINE_BYTES);
        prefetch_bytes(qp->core.requester.unanswered,
                       qp->core.requester.unanswered ? sizeof(struct hca_send) : 0);
        if (!packet && qp->waits)
            prefetch_bytes(qp->waits, sizeof *qp->waits);
    }
    return qp && step == 2;
}

bool hca_init(struct hca *hca, struct hca_commons *commons, const struct hca_profile *profile,
              struct port *port)
{
    *hca = (struct hca){
        .kernel = commons->kernel,
        .packets = commons->packets,
        .port = port,
        .device = core_device(profile),
        .commons = commons,
        .profile = profile,
    };
    hca->device.reorder_window = commons->reorder_window;
    dma_channel_init(&hca->fetches, hca->kernel);
    dma_channel_init(&hca->placements, hca->kernel);
    port->adapter = hca;
    port->receive = receive;
    port->prefetch = prefetch;
    return timing_init(hca) && transmit_init(hca);
}

static void ignore_wake(struct qp *core)
{
    (void)core;
}

void hca_free(struct hca *hca)
{
    hca->device.wake = ignore_wake; /* a context that one QP lets go of goes to the next */
    for (uint32_t i = 0; i < hca->qp_count; i++)
        qp_reset(&hca->qps[i]->core);
    free(hca->qps);
    if (hca->timing)
        qp_cache_free(&hca->timing->cache);
}

struct hca_qp *hca_create_unlisted_qp(struct hca *hca, const struct hca_qp_spec *spec,
                                      uint32_t number)
{
    static const struct action_type timer = {.run = expire};

    struct hca_qp *qp = arena_alloc(&hca->kernel->arena, 1, sizeof *qp);
    if (!qp)
        return NULL;
    *qp = (struct hca_qp){.hca = hca,
                          .owner = spec->owner,
                          .owner_context = spec->owner_context,
                          .connection = spec->connection,
                          .name = spec->name,
                          .last_loss_ps = TIME_NEVER};
    qp_init(&qp->core, &hca->device, spec->service, number);
    alarm_init(&qp->timer, hca->kernel, PHASE_TIMER, &timer);
    return qp;
}

struct hca_qp *hca_create_qp(struct hca *hca, const struct hca_qp_spec *spec)
{
    if (!GROW(hca->qps, hca->qp_count, hca->qp_capacity))
        return NULL;
    struct hca_qp *qp = hca_create_unlisted_qp(hca, spec, HCA_FIRST_QP_NUMBER + hca->qp_count);
    if (qp)
        hca->qps[hca->qp_count++] = qp;
    return qp;
}

static uint8_t granted_depth(const struct hca_profile *profile, uint8_t asked)
{
    uint32_t depth = asked;
    while (profile->round_depths && depth & (depth - 1))
        depth++;
    return (uint8_t)min_u64(depth, UINT8_MAX);
}

struct qp_attributes hca_granted_attributes(const struct hca_profile *profile,
                                            const struct qp_attributes *attributes)
{
    struct qp_attributes granted = *attributes;
    granted.max_rd_atomic = granted_depth(profile, attributes->max_rd_atomic);
    granted.max_dest_rd_atomic = granted_depth(profile, attributes->max_dest_rd_atomic);
    if (granted.max_rd_atomic == 0 && profile->depth_zero == DEPTH_ZERO_AS_ONE)
        granted.max_rd_atomic = 1;
    return granted;
}

void hca_modify_qp(struct hca_qp *qp, const struct qp_attributes *attributes, enum qp_state state)
{
    struct qp_attributes granted = hca_granted_attributes(qp->hca->profile, attributes);
    PROBE(qp->hca, reviewed, qp);
    if (!qp_modify(&qp->core, &granted, state))
        kernel_run_out_of_memory(qp->hca->kernel);
    hca_settle(qp);
}

void hca_fail_qp(struct hca_qp *qp)
{
    hca_modify_qp(qp, &qp->core.attributes, QP_ERR);
}

struct qp_leftovers hca_reset_qp(struct hca_qp *qp)
{
    PROBE(qp->hca, reviewed, qp);
    qp->life++;
    reorder_discard(qp);
    if (qp->core.service != WIRE_RD)
        qp->past_fault = (uint8_t)hca_latest_fault(qp);
    alarm_set(&qp->timer, qp->hca->kernel, TIME_NEVER);
    struct qp_leftovers leftovers = qp_reset(&qp->core);
    if (qp->ordering)
        ordering_give_up(qp->ordering, &leftovers);
    PROBE(qp->hca, reviewed, qp);
    return leftovers;
}
