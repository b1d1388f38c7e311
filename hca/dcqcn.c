#include "hca/dcqcn.h"

#include <assert.h>

#include "hca/dcqcn_rate.h"
#include "hca/hca.h"
#include "model/wire/roce.h"

/* A flow that has brought a QP a mark. Only a datagram QP has more than one. */
struct dcqcn_source {
    struct dcqcn_source *next;
    uint16_t address;
    uint32_t qp;
    uint64_t quiet_until_ps;
};

/* A QP has one from its first CNP on. It serves requests and Read responses alike. */
struct dcqcn_limiter {
    struct dcqcn_rate rate;
    uint64_t turn_ps,
        packet_ps; /* of its latest packet: when it was due, and its time on the link */
    uint8_t life;  /* a QP that has been reset is a new flow */
};

static const struct dcqcn_settings *settings_of(const struct hca_qp *qp)
{
    return &qp->hca->commons->congestion->dcqcn;
}

/* The link that leads to the flow that a CNP is for, or the one at the end of the list. */
static struct dcqcn_source **find_source(const struct hca_qp *qp, const struct wire_packet *cnp)
{
    struct dcqcn_source **link = &qp->extras->pacing.sources;
    while (*link && !((*link)->address == cnp->dlid && (*link)->qp == cnp->dest_qp))
        link = &(*link)->next;
    return link;
}

bool dcqcn_claim_cnp(struct hca_qp *qp, const struct wire_packet *cnp)
{
    struct kernel *kernel = qp->hca->kernel;
    struct dcqcn_source **link = find_source(qp, cnp);
    if (!*link)
        *link = arena_alloc(&kernel->arena, 1, sizeof **link);
    if (!*link) {
        kernel_run_out_of_memory(kernel);
        return false;
    }
    if (kernel->now_ps < (*link)->quiet_until_ps)
        return false;
    **link = (struct dcqcn_source){(*link)->next, cnp->dlid, cnp->dest_qp, TIME_NEVER};
    return true;
}

void dcqcn_cnp_left(const struct packet *cnp)
{
    const struct hca_qp *qp = cnp->sender;
    struct dcqcn_source *source = *find_source(qp, &cnp->wire);
    assert(source);
    source->quiet_until_ps = qp->hca->kernel->now_ps + settings_of(qp)->cnp_interval_ps;
}

void dcqcn_slow_down(struct hca_qp *qp)
{
    struct kernel *kernel = qp->hca->kernel;
    struct dcqcn_limiter **limiter = &qp->extras->pacing.limiter;
    bool is_new = !*limiter || (*limiter)->life != qp->life;
    if (!*limiter)
        *limiter = arena_alloc(&kernel->arena, 1, sizeof **limiter);
    if (!*limiter) {
        kernel_run_out_of_memory(kernel);
        return;
    }
    if (is_new) {
        enum {
            SAMPLE_BYTES = 1 << 20
        };
        double gbps = rate_gbps(SAMPLE_BYTES, pace_duration_ps(qp->hca->port->pace, SAMPLE_BYTES));
        **limiter = (struct dcqcn_limiter){
            .rate = dcqcn_rate_start(settings_of(qp), gbps * 1e9, kernel->now_ps),
            .life = qp->life};
    }
    dcqcn_rate_cut(&(*limiter)->rate, kernel->now_ps);
}

/* At the present rate, so that a change reaches the packet that is waiting. 0 at the line's. */
static uint64_t next_turn_ps(struct dcqcn_limiter *limiter, const struct hca_qp *qp)
{
    double bps = dcqcn_rate_bps(&limiter->rate, qp->hca->kernel->now_ps);
    if (bps == limiter->rate.line_bps || limiter->life != qp->life)
        return 0;
    return limiter->turn_ps + (uint64_t)((double)limiter->packet_ps * limiter->rate.line_bps / bps);
}

RARE_PATH uint64_t dcqcn_wait_until_ps(struct dcqcn_limiter *limiter, const struct hca_qp *qp)
{
    uint64_t turn_ps = next_turn_ps(limiter, qp);
    return min_u64(turn_ps, dcqcn_rate_next_step_ps(&limiter->rate));
}

RARE_PATH void dcqcn_note_packet(struct dcqcn_limiter *limiter, const struct packet *packet)
{
    const struct hca *hca = packet->sender->hca;
    uint64_t now_ps = hca->kernel->now_ps;
    uint64_t turn_ps = next_turn_ps(limiter, packet->sender);
    limiter->packet_ps = pace_duration_ps(hca->port->pace, packet->length_bytes);
    /* To wait for the end of another QP's frame costs it no rate. To idle earns it none. */
    limiter->turn_ps = turn_ps + limiter->packet_ps >= now_ps ? turn_ps : now_ps;
    dcqcn_rate_count(&limiter->rate, now_ps, packet->length_bytes - (uint32_t)ROCE_GAP_BYTES);
}
