#include "runner/host/program_costs.h"

#include <math.h>

#include "hca/profiles/costs.h"

static const struct hca_profile *profile_of(const struct ibtwin_program *program)
{
    return program->host->hca.profile;
}

/* A condition is tried without its program's running, and so is free. */
static bool pay(struct ibtwin_program *program, uint64_t from_ps, uint64_t cost_ps)
{
    if (program->is_in_condition)
        return true;
    if (from_ps > program->cluster->kernel->now_ps)
        program_wait(program, (struct wait){.kind = WAIT_SLEEP, .deadline_ps = from_ps});
    if (cost_ps && !program->is_cancelled)
        program_compute(program, cost_ps);
    return !program->is_cancelled;
}

static enum ibtwin_status pay_after(struct ibtwin_program *program, uint64_t from_ps,
                                    uint64_t cost_ps, enum ibtwin_status status)
{
    return status != IBTWIN_OK || pay(program, from_ps, cost_ps) ? status : IBTWIN_ECANCELED;
}

enum ibtwin_status pay_for_registering(struct ibtwin_program *program, uint64_t address,
                                       uint64_t bytes, enum ibtwin_status status)
{
    const struct hca_profile *profile = profile_of(program);
    double pages = (double)divide_up(address % PAGE_BYTES + bytes, PAGE_BYTES);
    double pages_ps = fmin(pages * (double)profile->register_page_cost_ps, (double)TIME_MAX_PS);
    return pay_after(program, 0, profile->register_cost_ps + (uint64_t)pages_ps, status);
}

enum ibtwin_status pay_for_qp(struct ibtwin_program *program, enum ibtwin_status status)
{
    return pay_after(program, 0, profile_of(program)->create_qp_cost_ps, status);
}

enum ibtwin_status pay_for_completions(struct ibtwin_program *program, const uint32_t *count,
                                       enum ibtwin_status status)
{
    return pay_after(program, program->call.visible_ps, *count * profile_of(program)->poll_cost_ps,
                     status);
}

enum ibtwin_status pay_for_event(struct ibtwin_program *program, bool has_slept,
                                 enum ibtwin_status status)
{
    const struct hca_profile *profile = profile_of(program);
    return pay_after(program,
                     program->call.visible_ps + (has_slept ? profile->event_latency_ps : 0),
                     profile->event_cost_ps, status);
}

static uint32_t inline_bytes_of(const struct ibtwin_send_wr *wr)
{
    uint64_t bytes = 0;
    if (wr->send_flags & IBTWIN_SEND_INLINE && wr->sg_list && wr->num_sge <= IBTWIN_MAX_SGE)
        for (uint32_t i = 0; i < wr->num_sge; i++)
            bytes += wr->sg_list[i].length;
    return (uint32_t)min_u64(bytes, VERBS_MAX_INLINE_BYTES);
}

/* No queue takes more than max_qp_wr, so a chain that is a loop ends there. */
bool pay_for_sends(struct ibtwin_program *program, const struct ibtwin_send_wr *first)
{
    const struct hca_profile *profile = profile_of(program);
    uint64_t cost_ps = profile->doorbell_cost_ps;
    for (uint32_t i = 0; first && i < profile->max_qp_wr; i++, first = first->next)
        cost_ps += request_cost_ps(profile, inline_bytes_of(first));
    return pay(program, 0, cost_ps);
}

bool pay_for_receives(struct ibtwin_program *program, const struct ibtwin_recv_wr *first)
{
    const struct hca_profile *profile = profile_of(program);
    uint64_t cost_ps = 0;
    for (uint32_t i = 0; first && i < profile->max_qp_wr; i++, first = first->next)
        cost_ps += profile->post_cost_ps;
    return pay(program, 0, cost_ps);
}
