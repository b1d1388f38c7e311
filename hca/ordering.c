#include "hca/ordering.h"

#include "hca/hca.h"

/* Of the simulated hosts. One line moves as a whole, and nothing larger does (O5). */
enum {
    LINE_BYTES = 64
};

static void release(struct action *action)
{
    hca_settle(CONTAINER_OF(action, struct qp_ordering, alarm.action)->qp);
}

bool ordering_enable(struct hca_qp *qp, struct chooser *chooser, const char *host)
{
    static const struct action_type type = {.run = release};
    struct qp_ordering *ordering = arena_alloc(&qp->hca->kernel->arena, 1, sizeof *ordering);
    if (!ordering || !(ordering->asker = choice_asker_create(chooser, host, qp->name)))
        return false;
    ordering->qp = qp;
    alarm_init(&ordering->alarm, qp->hca->kernel, PHASE_TIMER, &type);
    qp->ordering = ordering;
    return true;
}

static uint32_t line_count(struct memory_range range)
{
    return (uint32_t)((range.address + range.bytes - 1) / LINE_BYTES - range.address / LINE_BYTES +
                      1);
}

/* How many of the range's bytes come before its line number `line`, which may lie outside it. */
static uint32_t bytes_before(struct memory_range range, int64_t line)
{
    int64_t bytes = line * LINE_BYTES - (int64_t)(range.address % LINE_BYTES);
    return bytes < 0 ? 0 : (uint32_t)min_u64((uint64_t)bytes, range.bytes);
}

/*
 * A Send or Write follows those of earlier messages (O2), though not its own earlier packets (O4).
 * In a relaxed region it follows only atomics. Nothing else holds it behind a Read or an atomic.
 */
static uint64_t barrier_ps(const struct side_order *order, const struct dma_job *job,
                           struct memory_range range)
{
    if (job->kind == DMA_FETCH)
        return order->fetches_ps;
    return range.is_relaxed ? order->atomics_ps : order->earlier_messages_ps;
}

static enum choice_kind kind_of(const struct dma_job *job)
{
    if (job->kind == DMA_FETCH)
        return job->side == QP_REQUESTER ? CHOICE_REQUEST_FETCH : CHOICE_RESPONSE_FETCH;
    return job->side == QP_RESPONDER ? CHOICE_REQUEST_PLACEMENT : CHOICE_RESPONSE_PLACEMENT;
}

/* Each range is cut in three: the lines before the late ones, those, and the lines after. */
static bool schedule_transfer(struct dma_channel *channel, struct dma_queued *queued,
                              const struct memory_ranges *memory, uint64_t usual_ps,
                              uint64_t *last_ps)
{
    const struct dma_job *job = &queued->job;
    struct qp_ordering *ordering = job->qp->ordering;
    uint32_t lines = 0;
    for (uint32_t i = 0; i < memory->count; i++)
        lines += line_count(memory->ranges[i]);
    struct choice choice = choose(ordering->asker, kind_of(job), lines, &job->origin);
    int64_t first_late = choice.line_count ? choice.first_line : 0;
    int64_t end_late = choice.line_count ? first_late + choice.line_count : lines;
    for (uint32_t i = 0, offset = 0; i < memory->count; i++) {
        struct memory_range range = memory->ranges[i];
        const uint32_t cuts[] = {0, bytes_before(range, first_late), bytes_before(range, end_late),
                                 range.bytes};
        for (uint32_t part = 0; part < 3; part++) {
            struct dma_step step = {
                .due_ps = max_u64(usual_ps + (part == 1 ? choice.delay_ps : 0),
                                  barrier_ps(&ordering->sides[job->side], job, range)),
                .queued = queued,
                .range = {range.address + cuts[part], cuts[part + 1] - cuts[part],
                          range.is_relaxed},
                .offset = offset + cuts[part],
            };
            if (!step.range.bytes)
                continue;
            *last_ps = max_u64(*last_ps, step.due_ps);
            if (!dma_add_step(channel, step))
                return false;
        }
        offset += range.bytes;
        first_late -= line_count(range);
        end_late -= line_count(range);
    }
    return true;
}

/* Atomics on one adapter exclude each other, but not the processor or plain Writes (O5). */
static uint64_t first_gap_ps(const struct dma_channel *channel, uint64_t start_ps,
                             uint64_t length_ps)
{
    for (const struct dma_step *step = channel->first; step; step = step->next)
        if (step->kind == DMA_STEP_ATOMIC_WRITE && step->due_ps > start_ps &&
            step->queued->read_ps <= start_ps + length_ps)
            start_ps = step->due_ps;
    return start_ps;
}

/* It follows every earlier Send and Write, even a relaxed one, but not an earlier atomic (O2). */
static bool schedule_atomic(struct dma_channel *channel, struct dma_queued *queued,
                            struct memory_range range, uint64_t usual_ps, uint64_t *last_ps)
{
    const struct dma_job *job = &queued->job;
    struct qp_ordering *ordering = job->qp->ordering;
    uint64_t start_ps =
        usual_ps + choose(ordering->asker, CHOICE_ATOMIC_START, 0, &job->origin).delay_ps;
    uint64_t length_ps = choose(ordering->asker, CHOICE_ATOMIC_WRITE, 0, &job->origin).delay_ps;
    queued->read_ps = first_gap_ps(
        channel, max_u64(start_ps, ordering->sides[job->side].earlier_messages_ps), length_ps);
    *last_ps = queued->read_ps + length_ps;
    return dma_add_step(
               channel,
               (struct dma_step){.due_ps = queued->read_ps, .queued = queued, .range = range}) &&
           dma_add_step(channel, (struct dma_step){.kind = DMA_STEP_ATOMIC_WRITE,
                                                   .due_ps = *last_ps,
                                                   .queued = queued,
                                                   .range = range});
}

bool ordering_schedule(struct dma_channel *channel, struct dma_queued *queued,
                       const struct memory_ranges *memory, uint64_t usual_ps)
{
    const struct dma_job *job = &queued->job;
    struct side_order *order = &job->qp->ordering->sides[job->side];
    if (job->kind != DMA_FETCH && job->starts_message)
        order->earlier_messages_ps = order->this_message_ps;
    uint64_t last_ps = usual_ps;
    bool is_atomic = job->kind != DMA_FETCH && job->kind != DMA_PLACE;
    if (!(is_atomic ? schedule_atomic(channel, queued, memory->ranges[0], usual_ps, &last_ps)
                    : schedule_transfer(channel, queued, memory, usual_ps, &last_ps)))
        return false;
    if (job->kind == DMA_FETCH) {
        order->fetches_ps = last_ps;
    } else {
        uint64_t *own_ps = is_atomic ? &order->atomics_ps : &order->this_message_ps;
        *own_ps = max_u64(*own_ps, last_ps);
        last_ps = order->reports_ps = max_u64(order->reports_ps, last_ps);
    }
    return dma_add_step(
        channel, (struct dma_step){.kind = DMA_STEP_REPORT, .due_ps = last_ps, .queued = queued});
}

/* Nothing orders a send queue against a receive queue, or against another QP's (O1). */
void *ordering_take_completion(struct qp_ordering *ordering, enum qp_side side)
{
    struct side_order *order = &ordering->sides[side];
    struct qp *core = &ordering->qp->core;
    struct kernel *kernel = ordering->qp->hca->kernel;
    if (!order->held) {
        order->held = side == QP_REQUESTER ? (void *)qp_take_send_completion(core)
                                           : (void *)qp_take_receive_completion(core);
        if (!order->held)
            return NULL;
        struct origin origin =
            side == QP_REQUESTER ? hca_send_of(order->held)->origin : (struct origin){0};
        enum choice_kind kind =
            side == QP_REQUESTER ? CHOICE_SEND_COMPLETION : CHOICE_RECEIVE_COMPLETION;
        /* A failure is explained from the state of that moment, so it is never held. */
        order->held_until_ps =
            kernel->now_ps +
            (core->state < QP_SQE ? choose(ordering->asker, kind, 0, &origin).delay_ps : 0);
    }
    if (order->held_until_ps > kernel->now_ps && core->state < QP_SQE) {
        alarm_hasten(&ordering->alarm, kernel, order->held_until_ps);
        return NULL;
    }
    void *completion = order->held;
    order->held = NULL;
    return completion;
}

void ordering_give_up(struct qp_ordering *ordering, struct qp_leftovers *leftovers)
{
    struct send_request *send = ordering->sides[QP_REQUESTER].held;
    struct receive_request *receive = ordering->sides[QP_RESPONDER].held;
    if (send) {
        send->next = leftovers->sends;
        leftovers->sends = send;
    }
    if (receive) {
        receive->next = leftovers->receives;
        leftovers->receives = receive;
    }
    ordering->sides[QP_REQUESTER].held = ordering->sides[QP_RESPONDER].held = NULL;
}
