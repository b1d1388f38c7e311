#include "hca/hca.h"
#include "hca/services.h"

#define TIMER_UNIT_PS UINT64_C(1024000)
enum {
    CNP_PAYLOAD_BYTES = 16,
    CCT_SHIFT = 3
};

/* The table's entries are squares, so that a step changes the rate by a few percent at any rate. */
static uint64_t cct_multiplier(uint32_t index)
{
    return (uint64_t)index * index / 32;
}

/* The timer costs no event: its steps are taken when the index is next needed. */
static uint32_t present_index(struct qp_pacing *pacing)
{
    const struct congestion_settings *settings = pacing->qp->hca->commons->congestion;
    uint64_t period_ps = settings->ccti_timer * TIMER_UNIT_PS;
    uint64_t steps = (pacing->qp->hca->kernel->now_ps - pacing->index_ps) / period_ps;
    pacing->index_ps += steps * period_ps;
    pacing->index =
        (uint32_t)max_u64(pacing->index - min_u64(steps, pacing->index), settings->ccti_min);
    return pacing->index;
}

static void resume(struct action *action)
{
    hca_settle(CONTAINER_OF(action, struct qp_pacing, alarm.action)->qp);
}

static struct qp_pacing *start_pacing(struct hca_qp *qp)
{
    static const struct action_type type = {.run = resume};
    struct qp_pacing *pacing = &qp->extras->pacing;
    if (!pacing->qp) {
        pacing->qp = qp;
        alarm_init(&pacing->alarm, qp->hca->kernel, PHASE_TIMER, &type);
    }
    return pacing;
}

static void slow_down(struct hca_qp *qp)
{
    const struct congestion_settings *settings = qp->hca->commons->congestion;
    if (!settings || !hca_qp_extras(qp))
        return;
    struct qp_pacing *pacing = start_pacing(qp);
    if (!pacing->has_had_becn)
        pacing->index_ps = qp->hca->kernel->now_ps;
    pacing->has_had_becn = true;
    if (qp->hca->port->is_ethernet) {
        dcqcn_slow_down(qp);
        return;
    }
    pacing->index =
        (uint32_t)min_u64(present_index(pacing) + settings->ccti_increase, settings->ccti_limit);
}

static void notify_source(struct hca_qp *qp, const struct wire_packet *marked)
{
    struct wire_packet cnp = {
        .dlid = marked->slid,
        .sl = marked->sl,
        .opcode = WIRE_CNP,
        .dest_qp = wire_datagram_header_bytes(marked->opcode) >= WIRE_DETH_BYTES
                       ? marked->source_qp
                       : qp->core.attributes.dest_qp_num,
        .pkey = hca_pkey_of(qp),
        .becn = true,
        .payload_bytes = CNP_PAYLOAD_BYTES,
    };
    if (!qp->hca->port->is_ethernet || (hca_qp_extras(qp) && dcqcn_claim_cnp(qp, &cnp)))
        transmit_notice(qp, &cnp);
}

void congestion_notice_left(const struct packet *packet)
{
    if (packet->wire.opcode == WIRE_CNP && packet->sender->hca->port->is_ethernet)
        dcqcn_cnp_left(packet);
}

RARE_PATH bool congestion_receive(struct hca_qp *qp, const struct packet *packet)
{
    if (packet->wire.becn)
        slow_down(qp);
    else if (qp->core.state >= QP_RTR)
        notify_source(qp, &packet->wire);
    return packet->wire.opcode == WIRE_CNP;
}

bool congestion_must_wait(struct hca_qp *qp)
{
    struct qp_pacing *pacing = &qp->extras->pacing;
    if (pacing->limiter)
        pacing->next_packet_ps = dcqcn_wait_until_ps(pacing->limiter, qp);
    uint64_t ready_ps = max_u64(pacing->next_packet_ps, pacing->delay_end_ps);
    bool must_wait = ready_ps > qp->hca->kernel->now_ps;
    if (must_wait)
        alarm_set(&pacing->alarm, qp->hca->kernel, ready_ps);
    return must_wait;
}

void congestion_note_packet(struct hca_qp *qp, const struct hca_send *send,
                            const struct packet *packet)
{
    struct qp_pacing *pacing = &qp->extras->pacing;
    uint64_t delay =
        send && wire_is_datagram(qp->core.service) ? send->packet_delay : pacing->packet_delay;
    if (delay)
        start_pacing(qp)->delay_end_ps =
            qp->hca->kernel->now_ps +
            (delay + 1) * pace_duration_ps(qp->hca->port->pace, packet->length_bytes);
    if (pacing->limiter)
        dcqcn_note_packet(pacing->limiter, packet);
    if (!pacing->has_had_becn || qp->hca->port->is_ethernet)
        return;
    uint64_t multiplier = cct_multiplier(present_index(pacing));
    uint64_t packet_ps = pace_duration_ps(qp->hca->port->pace, packet->length_bytes);
    if (multiplier)
        pacing->next_packet_ps =
            qp->hca->kernel->now_ps + packet_ps + (packet_ps * multiplier >> CCT_SHIFT);
}
