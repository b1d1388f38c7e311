#include "hca/hca.h"

#include <stdlib.h>

/* QP0 and QP1 are for management. */
enum {
    FIRST_QP_NUMBER = 2
};

_Static_assert(sizeof(struct hca_qp) <= 512, "a 1,024-host all-to-all has two million QPs");
_Static_assert(TRANSPORT_NEVER == TIME_NEVER, "the core's deadline goes straight to an alarm");

void hca_settle(struct hca_qp *qp)
{
    /* An owner that posts from its callback comes back here, and the loop below covers that. */
    if (qp->settling)
        return;
    qp->settling = true;
    for (struct receive_request *done; (done = qp_take_receive_completion(&qp->core));)
        qp->owner->receive_completed(qp, done);
    for (struct send_request *done; (done = qp_take_send_completion(&qp->core));)
        qp->owner->send_completed(qp, done);
    qp->settling = false;
    alarm_set(&qp->timer, qp->hca->kernel, qp_deadline_ps(&qp->core));
    transmit_offer(qp);
}

void hca_post_send(struct hca_qp *qp, struct send_request *request)
{
    qp_post_send(&qp->core, request);
    hca_settle(qp);
}

static void expire(struct action *action)
{
    struct hca_qp *qp = CONTAINER_OF(action, struct hca_qp, timer.action);
    qp_expire(&qp->core, qp->hca->kernel->now_ps);
    hca_settle(qp);
}

static bool is_for_us(const struct hca *hca, const struct packet *packet)
{
    return packet->wire.dlid == hca->port->lid &&
           packet->wire.dest_qp - FIRST_QP_NUMBER < hca->qp_count;
}

static struct hca_qp *addressee(const struct hca *hca, const struct packet *packet)
{
    return is_for_us(hca, packet) ? hca->qps[packet->wire.dest_qp - FIRST_QP_NUMBER] : NULL;
}

static void receive(void *adapter, struct packet *packet)
{
    struct hca *hca = adapter;
    struct hca_qp *qp = addressee(hca, packet);
    if (qp && !qp_receive(&qp->core, &packet->wire, hca->kernel->now_ps))
        kernel_run_out_of_memory(hca->kernel);
    pool_give(hca->packets, packet);
    if (qp)
        hca_settle(qp);
}

static bool prefetch(const void *adapter, const struct packet *packet, uint32_t step)
{
    const struct hca *hca = adapter;
    if (step == 0) {
        prefetch_bytes(hca, sizeof *hca);
        return true;
    }
    if (step == 1) {
        prefetch_bytes(hca->transmitter.lanes, sizeof *hca->transmitter.lanes);
        if (packet && is_for_us(hca, packet))
            __builtin_prefetch(&hca->qps[packet->wire.dest_qp - FIRST_QP_NUMBER]);
        return true;
    }
    const struct hca_qp *qp = packet ? addressee(hca, packet) : transmit_likely_next(hca);
    if (qp && step == 2)
        prefetch_bytes(qp, sizeof *qp);
    if (qp && step == 3) {
        __builtin_prefetch(qp->owner_context);
        __builtin_prefetch(qp->core.requester.unanswered);
    }
    return qp && step == 2;
}

static bool place(struct qp *core, enum qp_side side, const struct sge *target,
                  const struct wire_packet *packet)
{
    struct hca_qp *qp = CONTAINER_OF(core, struct hca_qp, core);
    uint32_t length_bytes = wire_length_bytes(packet->opcode, packet->payload_bytes);
    return dma_submit(&qp->hca->placements,
                      &(struct dma_transfer){
                          .qp = qp,
                          .side = side,
                          .memory = *target,
                          .wire_ps = pace_duration_ps(qp->hca->port->pace, length_bytes),
                      });
}

static void commit_placement(const struct dma_transfer *transfer)
{
    transfer->qp->owner->delivered(transfer->qp, transfer->memory.bytes, transfer->wire_ps);
}

static void notify_placement(const struct dma_transfer *transfer)
{
    qp_committed(&transfer->qp->core, transfer->side);
    hca_settle(transfer->qp);
}

static struct receive_request *take_receive(struct qp *core)
{
    struct hca_qp *qp = CONTAINER_OF(core, struct hca_qp, core);
    return qp->owner->take_receive(qp);
}

bool hca_init(struct hca *hca, struct hca_commons *commons, const struct hca_profile *profile,
              struct port *port)
{
    *hca = (struct hca){
        .kernel = commons->kernel,
        .packets = commons->packets,
        .profile = profile,
        .port = port,
        .device = {.ack_every = profile->ack_every,
                   .min_timeout = (uint8_t)profile->min_timeout,
                   .timeout_factor = (uint8_t)profile->timeout_factor,
                   .place = place,
                   .take_receive = take_receive},
        .fetches = {.kernel = commons->kernel,
                    .transfers = &commons->transfers,
                    .latency_ps = profile->dma_read_latency_ps,
                    .commit = transmit_commit_fetch,
                    .notify = transmit_notify_fetch},
        .placements = {.kernel = commons->kernel,
                       .transfers = &commons->transfers,
                       .latency_ps = profile->dma_write_latency_ps,
                       .commit = commit_placement,
                       .notify = notify_placement},
    };
    dma_channel_init(&hca->fetches);
    dma_channel_init(&hca->placements);
    port->adapter = hca;
    port->receive = receive;
    port->prefetch = prefetch;
    return transmit_init(hca);
}

void hca_free(struct hca *hca)
{
    for (uint32_t i = 0; i < hca->qp_count; i++)
        qp_free(&hca->qps[i]->core);
    free(hca->qps);
}

struct hca_qp *hca_create_qp(struct hca *hca, const struct qp_owner *owner, void *owner_context,
                             uint32_t connection)
{
    if (hca->qp_count == hca->qp_capacity) {
        uint32_t capacity = hca->qp_capacity ? 2 * hca->qp_capacity : 2;
        struct hca_qp **qps = realloc(hca->qps, capacity * sizeof *qps);
        if (!qps)
            return NULL;
        hca->qps = qps;
        hca->qp_capacity = capacity;
    }
    struct hca_qp *qp = arena_alloc(&hca->kernel->arena, 1, sizeof *qp);
    if (!qp)
        return NULL;
    qp->hca = hca;
    qp->owner = owner;
    qp->owner_context = owner_context;
    qp->connection = connection;
    qp->number = FIRST_QP_NUMBER + hca->qp_count;
    static const struct action_type type = {.run = expire};
    alarm_init(&qp->timer, hca->kernel, PHASE_TIMER, &type);
    hca->qps[hca->qp_count++] = qp;
    return qp;
}

void hca_connect_qp(struct hca_qp *qp, const struct qp_attributes *attributes,
                    struct hca_address address)
{
    qp_init(&qp->core, &qp->hca->device, attributes);
    qp->address = address;
    qp->lane = qp->hca->port->lane_of_sl[address.sl];
}
