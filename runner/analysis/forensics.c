#include "runner/analysis/forensics.h"

#include <string.h>

#include "runner/analysis/inquest.h"

struct forensics {
    struct observer observer;
    struct history history;
    struct witness *witnesses; /* by program */
    uint32_t witness_count;
};

static struct history *history_of(struct observer *observer)
{
    return &CONTAINER_OF(observer, struct forensics, observer)->history;
}

static struct witness *witness_of(struct observer *observer, const struct ibtwin_program *program)
{
    struct forensics *forensics = CONTAINER_OF(observer, struct forensics, observer);
    /* Real processes add threads as they go. */
    if (program->index >= forensics->witness_count) {
        struct kernel *kernel = program->cluster->kernel;
        struct witness *more =
            arena_alloc(&kernel->arena, 2 * (size_t)program->index, sizeof *more);
        if (!more) {
            kernel_run_out_of_memory(kernel);
            return forensics->witnesses;
        }
        forensics->witnesses =
            memcpy(more, forensics->witnesses, forensics->witness_count * sizeof *more);
        forensics->witness_count = 2 * program->index;
    }
    return &forensics->witnesses[program->index];
}

static uint64_t value_seen(const struct memory *memory, const struct processor_load *load)
{
    uint8_t bytes[sizeof(uint64_t)] = {0};
    if (load_has_mismatch(load))
        memory->read(memory, load->address + load->matching_bytes, bytes, 1);
    else
        memory->read(memory, load->address, bytes, min_u64(load->bytes, sizeof bytes));
    return u64_from_bytes(bytes);
}

static void loaded(struct observer *self, const struct ibtwin_program *program,
                   const struct processor_load *load)
{
    struct witness *witness = witness_of(self, program);
    struct past_load *loads = witness->loads;
    if (!load->bytes)
        return;
    /* It takes the place of an earlier load of the same bytes, or else of the oldest. */
    uint32_t kept = 0;
    while (kept < min_u64(witness->load_count, LOADS_REMEMBERED - 1) &&
           (loads[kept].load.address != load->address || loads[kept].load.bytes != load->bytes))
        kept++;
    witness->load_count += kept == witness->load_count;
    memmove(loads + 1, loads, kept * sizeof *loads);
    *loads = (struct past_load){.load = *load,
                                .place = program->place,
                                .before = history_of(self)->end,
                                .time_ps = program->cluster->kernel->now_ps,
                                .value = value_seen(program->host->hca.memory, load),
                                .is_fresh = !program->is_in_condition};
}

static void stored(struct observer *self, const struct ibtwin_program *program, uint64_t address,
                   uint64_t bytes)
{
    const struct past_load *last = witness_of(self, program)->loads;
    bool updates = last->is_fresh && last->load.address == address && last->load.bytes == bytes;
    history_add(history_of(self),
                &(struct memory_event){
                    .kind = MEMORY_STORE,
                    .extent = extent_of(address, bytes),
                    .store = {deed_of_processor(program, DEED_STORE), updates ? last->before : 0}});
}

static void asserted(struct observer *self, const struct ibtwin_program *program, bool holds)
{
    struct witness *witness = witness_of(self, program);
    if (!holds)
        inquest_hold(history_of(self), program, witness);
    for (uint32_t i = 0; i < witness->load_count; i++)
        witness->loads[i].is_fresh = false;
}

static void send_posted(struct observer *self, struct ibtwin_qp *qp,
                        const struct posted_send *posted)
{
    history_add(history_of(self),
                &(struct memory_event){.kind = MEMORY_POST,
                                       .request = past_request_of(qp->hca_qp, &posted->send.core)});
}

static void completed(struct observer *self, const struct verbs_completion *completion)
{
    if (!completion->request)
        return;
    const struct send_request *request = &completion->request->core;
    struct memory_event event = {
        .kind = MEMORY_FINISH,
        .extent = extent_of(remote_address_of(completion->qp->hca_qp, request),
                            wr_traits(request) & WR_IS_WRITE ? request->bytes : 0),
        .request = past_request_of(completion->qp->hca_qp, request)};
    event.request.success = request->status == WC_SUCCESS ? history_of(self)->end : 0;
    history_add(history_of(self), &event);
}

static void receive_retired(struct observer *self, const struct retired_receive *receive)
{
    if (!receive->poller || receive->qp->init.qp_type != IBTWIN_QPT_RC)
        return;
    struct witness *witness = witness_of(self, receive->poller->program);
    witness->receiver = receive->qp->hca_qp;
    witness->receive_number = receive->qp->receives_retired;
    witness->receive_ps = witness->receiver->hca->kernel->now_ps;
}

static void moved(struct observer *self, const struct dma_job *job, struct memory_range range,
                  uint32_t offset, bool is_write)
{
    static const enum memory_event_kind kinds[2][2] = {{MEMORY_FETCH, MEMORY_PLACEMENT},
                                                       {MEMORY_ATOMIC_READ, MEMORY_ATOMIC_WRITE}};
    bool is_atomic = job->kind != DMA_FETCH && job->kind != DMA_PLACE;
    history_add(history_of(self),
                &(struct memory_event){.kind = kinds[is_atomic][is_write],
                                       .extent = extent_of(range.address, range.bytes),
                                       .transfer = past_transfer_of(job, range, offset)});
}

bool forensics_attach(struct cluster *cluster)
{
    struct arena *arena = &cluster->kernel->arena;
    if (!cluster->results.program_count)
        return true;
    struct witness *witnesses =
        arena_alloc(arena, cluster->results.program_count, sizeof *witnesses);
    struct forensics *forensics = witnesses ? arena_alloc(arena, 1, sizeof *forensics) : NULL;
    if (!forensics)
        return false;
    *forensics = (struct forensics){.observer = {.next = cluster->observers,
                                                 .loaded = loaded,
                                                 .stored = stored,
                                                 .asserted = asserted,
                                                 .send_posted = send_posted,
                                                 .completed = completed,
                                                 .receive_retired = receive_retired,
                                                 .moved = moved},
                                    .history = {.cluster = cluster, .end = 1},
                                    .witnesses = witnesses,
                                    .witness_count = cluster->results.program_count};
    cluster->observers = &forensics->observer;
    return true;
}
