/* What only programs have: posted receives, memory and assertions. */
#include "hca/verbs/objects.h"
#include "runner/host/evaluate.h"
#include "runner/host/program.h"
#include "runner/world/narrator.h"

/* NULL once nobody listens. */
static struct narrator *narrator_around(struct observer *observer)
{
    struct narrator *narrator = CONTAINER_OF(observer, struct narrator, observer);
    return narrator->is_heard ? narrator : NULL;
}

static void tell_of_receive(struct narrator *narrator, struct happening *happening, uint64_t wr_id)
{
    happening->request.name = "receive";
    happening->request.wr_id = wr_id;
    happening->request.has_wr_id = happening->request.is_receive = true;
    narrator_tell(narrator, happening);
}

/* One in a shared queue belongs to no connection. */
static void receive_posted(struct observer *self, struct posted_receive *posted)
{
    struct narrator *narrator = narrator_around(self);
    const struct ibtwin_program *program = posted->origin.program;
    if (!narrator || !program)
        return;
    const struct hca *hca = &program->host->hca;
    struct happening post = narrator_begin(narrator, HAPPENED_POST, program->host->index);
    for (uint32_t i = 0; i < hca->qp_count && !post.connection; i++) {
        const struct ibtwin_qp *qp = verbs_qp_of(hca->qps[i]);
        if (qp && qp->receives.first && qp->receives.last == posted)
            post = narrator_begin_at_qp(HAPPENED_POST, hca->qps[i]);
    }
    post.bytes = posted->core.bytes;
    tell_of_receive(narrator, &post, posted->origin.wr_id);
}

static void completed(struct observer *self, const struct verbs_completion *completion)
{
    struct narrator *narrator = narrator_around(self);
    if (!narrator || completion->request)
        return;
    struct happening happening = narrator_begin_at_qp(HAPPENED_COMPLETION, completion->qp->hca_qp);
    happening.bytes = completion->wc.byte_len;
    if (completion->wc.status != IBTWIN_WC_SUCCESS)
        happening.detail = ibtwin_wc_status_str(completion->wc.status);
    tell_of_receive(narrator, &happening, completion->wc.wr_id);
}

static void tell_of_memory(struct narrator *narrator, struct happening *happening, uint64_t address,
                           uint64_t bytes)
{
    const struct scenario *scenario = narrator->cluster->scenario;
    uint32_t at = region_at(scenario, address);
    happening->bytes = (uint32_t)min_u64(bytes, UINT32_MAX);
    happening->memory.region = at == UNSET ? NULL : scenario->regions[at].name;
    happening->memory.offset =
        at == UNSET ? host_memory_offset(address) : address - scenario->regions[at].address;
    narrator_tell(narrator, happening);
}

static void moved(struct observer *self, const struct dma_job *job, struct memory_range range,
                  uint32_t offset, bool is_write)
{
    struct narrator *narrator = narrator_around(self);
    if (!narrator)
        return;
    struct happening move =
        narrator_begin_at_qp(is_write ? HAPPENED_COMMIT : HAPPENED_FETCH, job->qp);
    move.memory.wr_id = job->origin.wr_id;
    move.memory.continues_message = offset || !job->starts_message;
    move.memory.is_response = !is_write && job->side == QP_RESPONDER;
    tell_of_memory(narrator, &move, range.address, range.bytes);
}

static void stored(struct observer *self, const struct ibtwin_program *program, uint64_t address,
                   uint64_t bytes)
{
    struct narrator *narrator = narrator_around(self);
    if (!narrator)
        return;
    struct happening store = narrator_begin(narrator, HAPPENED_STORE, program->host->index);
    tell_of_memory(narrator, &store, address, bytes);
}

static void asserted(struct observer *self, const struct ibtwin_program *program, bool holds)
{
    struct narrator *narrator = narrator_around(self);
    if (!narrator || holds)
        return;
    struct happening failure =
        narrator_begin(narrator, HAPPENED_FAILED_ASSERTION, program->host->index);
    narrator_tell(narrator, &failure);
}

const struct observer narrator_observer = {.stored = stored,
                                           .asserted = asserted,
                                           .receive_posted = receive_posted,
                                           .completed = completed,
                                           .moved = moved};
