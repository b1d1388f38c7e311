#include "runner/host/recorder.h"

#include <inttypes.h>
#include <string.h>

#include "hca/ordering.h"
#include "hca/verbs/objects.h"
#include "runner/host/connection_manager.h"
#include "runner/host/failures.h"
#include "runner/host/program.h"

static const struct finding_kind cq_overrun = {
    "cq_overrun", SEVERITY_ERROR,
    "Poll sooner, or make the CQ as large as all the queues that complete on it."};
static const struct finding_kind flushed = {
    "flushed", SEVERITY_ERROR,
    "Post nothing to a QP in ERR, or set allow_errors on a program that drains one on purpose."};
static const struct finding_kind unfinished_requests = {
    "unfinished_requests", SEVERITY_NOTE,
    "The run ends with its last program. Poll for a request to see what becomes of it."};

/* Where the next item of each list of results goes. */
struct recorder {
    struct qp_result **next_qp;
    struct event_result **next_event;
    struct connection_series *last_series;
};

struct qp_record {
    struct qp_result result;
    struct ibtwin_qp *qp;
    struct series *series;
    bool has_counted_flush; /* towards the verdict */
};

static struct host *host_of(const struct verbs_device *device)
{
    return CONTAINER_OF(device->hca, struct host, hca);
}

static bool is_excused(const struct origin *origin)
{
    const struct ibtwin_program *program = origin->program;
    return program && program->spec.allow_errors;
}

static void record_failure(struct cluster *cluster, const struct verbs_completion *completion)
{
    struct qp_record *record = completion->qp->context;
    bool excused = is_excused(&completion->origin);
    cluster->results.failed_completions += completion->is_visible;
    cluster->has_failure |= !excused;
    if (record->result.first_error == IBTWIN_WC_SUCCESS)
        record->result.first_error = completion->wc.status;
    if (completion->wc.status == IBTWIN_WC_WR_FLUSH_ERR)
        record->has_counted_flush |= !excused;
    else if (completion->request)
        explain_failed_send(completion->qp->hca_qp, completion->request, excused);
}

static void completed(const struct verbs_completion *completion)
{
    struct host *host = host_of(completion->qp->object.device);
    struct cluster *cluster = host->cluster;
    struct qp_record *record = completion->qp->context;
    const struct ibtwin_wc *wc = &completion->wc;
    uint64_t now_ps = cluster->kernel->now_ps;
    OBSERVE(cluster, completed, completion);
    if (host->is_dead)
        return;
    if (wc->status != IBTWIN_WC_SUCCESS)
        record_failure(cluster, completion);
    else if (completion->request &&
             !series_add_latency(record->series, now_ps, now_ps - completion->posted_ps))
        kernel_run_out_of_memory(cluster->kernel);
    if (!completion->is_visible)
        return;
    cluster->results.completions++;
    const struct ibtwin_qp *qp = completion->qp;
    host->news++;
    host_cq_changed(host, completion->request ? qp->init.send_cq : qp->init.recv_cq);
    if (cluster->hooks->completed)
        cluster->hooks->completed(
            cluster->hooks->context,
            &(struct completion_record){now_ps, host->index, record->result.connection, wc->wr_id,
                                        ibtwin_wc_opcode_str(wc->opcode),
                                        ibtwin_wc_status_str(wc->status), wc->byte_len});
}

static void raised(struct verbs_device *device, const struct verbs_event *event)
{
    struct host *host = host_of(device);
    struct cluster *cluster = host->cluster;
    enum ibtwin_event_type type = event->event.event_type;
    struct event_result *result =
        host->is_dead ? NULL : arena_alloc(&cluster->kernel->arena, 1, sizeof *result);
    if (!result)
        return;
    *result =
        (struct event_result){.time_ps = cluster->kernel->now_ps,
                              .host = host->index,
                              .event = type,
                              .connection = event->event.qp ? event->event.qp->hca_qp->name : NULL};
    *cluster->recorder->next_event = result;
    cluster->recorder->next_event = &result->next;
    cluster->has_failure |= type <= IBTWIN_EVENT_QP_ACCESS_ERR && !is_excused(&event->origin);
    if (type == IBTWIN_EVENT_COMM_EST && event->event.qp)
        cm_notify(event->event.qp->hca_qp);
    if (type == IBTWIN_EVENT_CQ_ERR)
        cluster_report(
            cluster, &cq_overrun, is_excused(&event->origin),
            "At %s a CQ on %s, with all its %u entries unpolled, had no room for request %" PRIu64
            " of %s. Its QPs enter ERR.",
            time_text(result->time_ps).text, host_name(host), event->event.cq->capacity,
            event->origin.wr_id, origin_place(&event->origin).text);
    host->news++;
    host_changed(host);
}

static void delivered(struct ibtwin_qp *qp, uint32_t bytes, uint64_t wire_ps)
{
    struct kernel *kernel = qp->hca_qp->hca->kernel;
    const struct qp_record *record = qp->context;
    if (!series_add_bytes(record->series, kernel->now_ps - wire_ps, kernel->now_ps, bytes))
        kernel_run_out_of_memory(kernel);
}

static void moved(struct verbs_device *device, const struct dma_job *job, struct memory_range range,
                  uint32_t offset, bool is_write)
{
    struct host *host = host_of(device);
    OBSERVE(host->cluster, moved, job, range, offset, is_write);
    if (!is_write)
        return;
    host->placements++;
    /* Where the order of placing is a choice, any part of a message may be the last. */
    host->news += host->cluster->chooser || wire_traits(job->opcode) & WIRE_ENDS;
    host_memory_changed(host, extent_of(range.address, range.bytes));
}

static void lend(struct verbs_device *device, const struct buffer_list *buffers)
{
    for (uint32_t i = 0; i < buffers->count; i++)
        host_memory_lent(host_of(device),
                         extent_of(buffers->entries[i].addr, buffers->entries[i].length));
}

static void send_posted(struct ibtwin_qp *qp, const struct posted_send *posted)
{
    OBSERVE(host_of(qp->object.device)->cluster, send_posted, qp, posted);
    if (wr_traits(&posted->send.core) & WR_IS_ANSWERED)
        lend(qp->object.device, &posted->buffers);
}

static void receive_posted(struct verbs_device *device, struct posted_receive *posted)
{
    OBSERVE(host_of(device)->cluster, receive_posted, posted);
    lend(device, &posted->buffers);
}

static void sends_retired(struct ibtwin_qp *qp)
{
    OBSERVE(host_of(qp->object.device)->cluster, sends_retired, qp);
}

static void receive_retired(struct verbs_device *device, const struct retired_receive *receive)
{
    OBSERVE(host_of(device)->cluster, receive_retired, receive);
}

const struct verbs_listener recorder_listener = {completed,     raised,         delivered,
                                                 moved,         send_posted,    receive_posted,
                                                 sends_retired, receive_retired};

bool recorder_init(struct cluster *cluster)
{
    struct arena *arena = &cluster->kernel->arena;
    struct software_results *results = &cluster->results;
    results->hosts =
        arena_alloc(arena, cluster->scenario->topology.host_count, sizeof *results->hosts);
    cluster->recorder = arena_alloc(arena, 1, sizeof *cluster->recorder);
    if (cluster->recorder)
        *cluster->recorder =
            (struct recorder){.next_qp = &results->queue_pairs, .next_event = &results->events};
    return results->hosts && cluster->recorder;
}

void recorder_free(struct cluster *cluster)
{
    for (struct connection_series *entry = cluster->results.series; entry; entry = entry->next)
        series_free(&entry->series);
    for (struct measure_result *measure = cluster->results.measures; measure;
         measure = measure->next)
        histogram_free(&measure->latency_ps);
}

struct ibtwin_qp *host_find_qp(const struct host *host, const char *name)
{
    for (uint32_t i = 0; i < host->hca.qp_count; i++)
        if (verbs_qp_of(host->hca.qps[i]) && strcmp(host->hca.qps[i]->name, name) == 0)
            return verbs_qp_of(host->hca.qps[i]);
    return NULL;
}

const char *recorder_name_qp(struct host *host, const char *wanted)
{
    struct arena *arena = &host->cluster->kernel->arena;
    uint32_t number = HCA_FIRST_QP_NUMBER + host->hca.qp_count;
    const char *name =
        wanted ? arena_copy_text(arena, wanted) : arena_format(arena, "qp%u", number);
    while (name && host_find_qp(host, name))
        name = arena_format(arena, "%s#%u", name, number);
    return name;
}

/* A scenario's entries come one after another, so only a program's own QPs need the search. */
static struct series *series_of(struct cluster *cluster, const char *entry, bool may_be_older)
{
    struct recorder *recorder = cluster->recorder;
    struct connection_series *found =
        may_be_older ? cluster->results.series : recorder->last_series;
    while (found && strcmp(found->name, entry) != 0)
        found = found->next;
    if (found)
        return &found->series;
    found = arena_alloc(&cluster->kernel->arena, 1, sizeof *found);
    if (!found || !(found->name = arena_copy_text(&cluster->kernel->arena, entry)))
        return NULL;
    series_init(&found->series);
    *(recorder->last_series ? &recorder->last_series->next : &cluster->results.series) = found;
    recorder->last_series = found;
    return &found->series;
}

bool recorder_add_qp(struct ibtwin_qp *qp, const char *entry)
{
    struct host *host = host_of(qp->object.device);
    struct cluster *cluster = host->cluster;
    struct qp_record *record = arena_alloc(&cluster->kernel->arena, 1, sizeof *record);
    struct series *series = series_of(cluster, entry, cluster->results.program_count > 0);
    if (!record || !series ||
        (cluster->chooser && !ordering_enable(qp->hca_qp, cluster->chooser, host_name(host))))
        return false;
    *record = (struct qp_record){.result = {.connection = qp->hca_qp->name, .host = host->index},
                                 .qp = qp,
                                 .series = series};
    qp->context = record;
    *cluster->recorder->next_qp = &record->result;
    cluster->recorder->next_qp = &record->result.next;
    return true;
}

bool recorder_measure(struct cluster *cluster, const char *name, uint64_t start_ps)
{
    struct arena *arena = &cluster->kernel->arena;
    struct measure_result **link = &cluster->results.measures;
    while (*link && strcmp((*link)->name, name) != 0)
        link = &(*link)->next;
    if (!*link) {
        const char *copy = arena_copy_text(arena, name);
        *link = copy ? arena_alloc(arena, 1, sizeof **link) : NULL;
        if (!*link)
            return false;
        **link = (struct measure_result){.name = copy, .first_start_ps = start_ps};
    }
    (*link)->first_start_ps = min_u64((*link)->first_start_ps, start_ps);
    (*link)->last_end_ps = cluster->kernel->now_ps;
    return histogram_add(&(*link)->latency_ps, cluster->kernel->now_ps - start_ps);
}

static bool has_error_finding(const struct findings *findings)
{
    const struct finding *finding = findings->first;
    while (finding && finding->kind->severity != SEVERITY_ERROR)
        finding = finding->next;
    return finding != NULL;
}

static void note_unfinished(struct cluster *cluster, const struct ibtwin_qp *qp)
{
    for (const struct send_request *request = qp->hca_qp->core.requester.first; request;
         request = request->next) {
        const struct posted_send *posted = posted_send_of(request);
        const struct ibtwin_program *program = posted->send.origin.program;
        if (!posted->is_signaled || program->spec.background)
            continue;
        findings_add(cluster->findings, &unfinished_requests,
                     "The %s of %s had not completed on %s when the run ended.",
                     wr_opcodes[request->opcode].name, origin_place(&posted->send.origin).text,
                     qp->hca_qp->name);
        return;
    }
}

bool recorder_finish(struct cluster *cluster, uint64_t series_end_ps)
{
    struct software_results *results = &cluster->results;
    for (uint32_t i = 0; i < cluster->scenario->topology.host_count; i++)
        results->hosts[i].cpu_busy = cores_busy_share(&cluster->hosts[i].cores);
    const struct qp_record *first_flushed = NULL;
    for (struct qp_result *result = results->queue_pairs; result; result = result->next) {
        const struct qp_record *record = CONTAINER_OF(result, struct qp_record, result);
        result->state = (enum ibtwin_qp_state)record->qp->hca_qp->core.state;
        explain_responder(record->qp->hca_qp, is_excused(&record->qp->culprit));
        if (!cluster->unfinished && !cluster->has_failure)
            note_unfinished(cluster, record->qp);
        if (record->has_counted_flush && !first_flushed)
            first_flushed = record;
    }
    /* Flushes follow from some other error, which says more. Without one, they are the news. */
    if (first_flushed && !has_error_finding(cluster->findings))
        findings_add(cluster->findings, &flushed,
                     "Requests on %s at %s completed with WR_FLUSH_ERR, because the QP was in ERR.",
                     first_flushed->result.connection,
                     host_name(&cluster->hosts[first_flushed->result.host]));
    for (struct connection_series *entry = results->series; entry; entry = entry->next)
        if (!series_extend(&entry->series, series_end_ps))
            return false;
    return true;
}
