/* A request claims its bytes from its post to its poll. A hazard is a touch of claimed bytes. */
#include "runner/analysis/hazards.h"

#include "hca/verbs/objects.h"
#include "runner/analysis/deeds.h"

enum {
    CLAIMS_EXAMINED = 8, /* of each use, for one touch */
    REPORT_BUCKETS = 256,
};

enum use {
    /* Each host has these. */
    USE_SOURCE,
    USE_RESULT,        /* the destination of a Read or an atomic */
    USE_UNSEEN_RESULT, /* the same, unsignalled and finished */
    USE_RECEIVE,
    USE_SHARED_RECEIVE, /* another receive of these bytes has been polled */
    /* Each send queue has these, which a fence ends. */
    USE_REMOTE_READ,
    USE_REMOTE_SWAP,
    USE_REMOTE_ADD,
    USE_UNFENCED_RESULT,
    USE_COUNT,
    HOST_USE_COUNT = USE_REMOTE_READ,
};

enum {
    REMOTE_USES = 1 << USE_REMOTE_READ | 1 << USE_REMOTE_SWAP | 1 << USE_REMOTE_ADD,
    RESULT_USES = 1 << USE_RESULT | 1 << USE_UNSEEN_RESULT,
    ALL_USES = (1 << USE_COUNT) - 1,
};

struct hazard {
    struct finding_kind kind;
    const char *verb, *danger;
};

static const struct hazard passes_remotely = {
    {"unfenced_write", SEVERITY_WARNING,
     "Set fence on the later request, or poll the earlier one's completion before posting it."},
    "changes",
    "works on them, has not been seen to complete, and has no fence after it. The later request "
    "may take effect first (rule O2)"};
static const struct hazard passes_locally = {
    {"unfenced_write", SEVERITY_WARNING,
     "Poll the earlier request's completion first. Or set fence on the later one, unless it is "
     "inline."},
    "sends",
    "is to fill them, has not been seen to complete, and has no fence after it. The old bytes may "
    "be sent (rule O2)"};
static const struct hazard buffer_reused = {
    {"buffer_reused", SEVERITY_WARNING,
     "Poll the request's completion before storing into its buffer. Or use another buffer, or "
     "send inline."},
    "changes",
    "has them as its buffer, and its completion has not been polled. Until then the adapter may "
    "use the buffer at any time, as it does for a resend"};
static const struct hazard read_before_completion = {
    {"read_before_completion", SEVERITY_WARNING,
     "Poll the request's completion before looking at its buffer."},
    "reads",
    "is to fill them, and its completion has not been polled. Until then any of them may be old, "
    "even if others are new (rule O4)"};

struct claim {
    struct indexed_range range;
    struct claim *next; /* of its request */
    struct watched_request *request;
    enum use use;
};

struct watched_request {
    struct watched_request *next; /* in its send queue */
    struct deed deed;
    uint64_t number;
    struct watched_queue *queue; /* NULL for a receive */
    struct claim *claims;
};

struct watched_queue {
    struct range_index uses[USE_COUNT - HOST_USE_COUNT];
    struct watched_request *first, *last, *first_unfenced, *first_unfinished;
};

struct reported {
    struct reported *next;
    const struct hazard *hazard;
    struct deed earlier, later;
};

struct hazards {
    struct observer observer;
    struct cluster *cluster;
    struct pool requests, claims;
    struct range_index (*host_uses)[HOST_USE_COUNT];
    struct reported *reported[REPORT_BUCKETS];
};

static struct hazards *hazards_of(struct observer *observer)
{
    return CONTAINER_OF(observer, struct hazards, observer);
}

/* Where a request's claims of one use are kept, and so where its touches look. */
static struct range_index *index_for(struct hazards *hazards, const struct watched_request *request,
                                     enum use use)
{
    const struct ibtwin_program *program = request->deed.origin.program;
    return use < HOST_USE_COUNT ? &hazards->host_uses[program->spec.host][use]
                                : &request->queue->uses[use - HOST_USE_COUNT];
}

/* Ends the run if there is no item. */
static void *needed(struct hazards *hazards, void *item)
{
    if (!item)
        kernel_run_out_of_memory(hazards->cluster->kernel);
    return item;
}

static void claim(struct hazards *hazards, struct watched_request *request, enum use use,
                  struct extent extent)
{
    struct claim *made =
        extent.start < extent.end ? needed(hazards, pool_take(&hazards->claims)) : NULL;
    if (!made)
        return;
    *made = (struct claim){{.extent = extent}, request->claims, request, use};
    request->claims = made;
    range_index_add(index_for(hazards, request, use), &made->range);
}

static void change_use(struct hazards *hazards, struct claim *held, enum use use)
{
    range_index_remove(index_for(hazards, held->request, held->use), &held->range);
    held->use = use;
    range_index_add(index_for(hazards, held->request, use), &held->range);
}

static void release(struct hazards *hazards, struct watched_request *request, uint32_t uses)
{
    for (struct claim **link = &request->claims; *link;) {
        struct claim *held = *link;
        if (uses & 1U << held->use) {
            range_index_remove(index_for(hazards, request, held->use), &held->range);
            *link = held->next;
            pool_give(&hazards->claims, held);
        } else {
            link = &held->next;
        }
    }
}

/* Copies of a program share their steps. A C program has none, and counts as one place. */
static const void *place_of(const struct deed *deed)
{
    return deed->origin.place ? deed->origin.place : deed->origin.program;
}

static bool is_same_place(const struct deed *a, const struct deed *b)
{
    return place_of(a) == place_of(b) && a->operation == b->operation;
}

static void report(struct hazards *hazards, const struct hazard *hazard, const struct deed *earlier,
                   const struct deed *later, struct extent extent)
{
    struct cluster *cluster = hazards->cluster;
    uintptr_t key = ((uintptr_t)place_of(earlier) + 3 * (uintptr_t)place_of(later)) / sizeof key;
    struct reported **link = &hazards->reported[key % REPORT_BUCKETS];
    for (; *link; link = &(*link)->next)
        if ((*link)->hazard == hazard && is_same_place(&(*link)->earlier, earlier) &&
            is_same_place(&(*link)->later, later))
            return;
    *link = needed(hazards, arena_alloc(&cluster->kernel->arena, 1, sizeof **link));
    if (*link)
        **link = (struct reported){NULL, hazard, *earlier, *later};
    findings_add(cluster->findings, &hazard->kind, "At %s %s %s %s, while %s %s.",
                 time_text(cluster->kernel->now_ps).text, deed_text(*later).text, hazard->verb,
                 extent_text(cluster, extent).text, deed_text(*earlier).text, hazard->danger);
}

/* Whether the touch met a claim of one of these uses. */
static bool check(struct hazards *hazards, const struct watched_request *toucher,
                  struct extent extent, uint32_t uses, const struct hazard *hazard)
{
    bool has_met = false;
    for (enum use use = 0; use < USE_COUNT; use++) {
        if (!(uses & 1U << use))
            continue;
        struct indexed_range *found[CLAIMS_EXAMINED];
        uint32_t count =
            range_index_find(index_for(hazards, toucher, use), extent, found, CLAIMS_EXAMINED);
        for (uint32_t i = 0; i < count; i++)
            report(hazards, hazard, &CONTAINER_OF(found[i], struct claim, range)->request->deed,
                   &toucher->deed, extent_shared(extent, found[i]->extent));
        has_met |= count > 0;
    }
    return has_met;
}

static void loaded(struct observer *self, const struct ibtwin_program *program,
                   const struct processor_load *load)
{
    check(hazards_of(self),
          &(struct watched_request){.deed = deed_of_processor(program, DEED_LOAD)},
          extent_of(load->address, load->bytes), RESULT_USES | 1 << USE_RECEIVE,
          &read_before_completion);
}

static void stored(struct observer *self, const struct ibtwin_program *program, uint64_t address,
                   uint64_t bytes)
{
    check(hazards_of(self),
          &(struct watched_request){.deed = deed_of_processor(program, DEED_STORE)},
          extent_of(address, bytes),
          1 << USE_SOURCE | 1 << USE_RESULT | 1 << USE_RECEIVE | 1 << USE_SHARED_RECEIVE,
          &buffer_reused);
}

static void watch_remote_bytes(struct hazards *hazards, struct watched_request *request,
                               const struct send_request *core)
{
    uint32_t traits = wr_traits(core);
    struct extent extent =
        extent_of(core->remote_address, traits & WR_IS_ATOMIC ? WIRE_ATOMIC_BYTES : core->bytes);
    /* Additions give the same sum in any order. */
    bool adds = core->opcode == WR_ATOMIC_FETCH_AND_ADD;
    if (traits & (WR_IS_WRITE | WR_IS_ATOMIC))
        check(hazards, request, extent, REMOTE_USES & ~(adds ? 1U << USE_REMOTE_ADD : 0),
              &passes_remotely);
    if (traits & WR_IS_ATOMIC)
        claim(hazards, request, adds ? USE_REMOTE_ADD : USE_REMOTE_SWAP, extent);
    else if (traits & WR_IS_ANSWERED)
        claim(hazards, request, USE_REMOTE_READ, extent);
}

static void watch_buffer(struct hazards *hazards, struct watched_request *request,
                         const struct posted_send *posted, struct extent extent)
{
    if (wr_traits(&posted->send.core) & WR_IS_ANSWERED) {
        claim(hazards, request, USE_RESULT, extent);
        claim(hazards, request, USE_UNFENCED_RESULT, extent);
        return;
    }
    bool is_unfenced = check(hazards, request, extent, 1 << USE_UNFENCED_RESULT, &passes_locally);
    if (!posted->inline_bytes)
        claim(hazards, request, USE_SOURCE, extent);
    else if (!is_unfenced) /* The processor copies it now, whatever the fence. */
        check(hazards, request, extent, RESULT_USES, &read_before_completion);
}

static void send_posted(struct observer *self, struct ibtwin_qp *qp,
                        const struct posted_send *posted)
{
    struct hazards *hazards = hazards_of(self);
    const struct send_request *core = &posted->send.core;
    if (!qp->watch)
        qp->watch = arena_alloc(&hazards->cluster->kernel->arena, 1, sizeof(struct watched_queue));
    struct watched_queue *queue = qp->watch;
    struct watched_request *request = needed(hazards, queue ? pool_take(&hazards->requests) : NULL);
    if (!queue || !request)
        return;
    *request = (struct watched_request){
        .deed = {posted->send.origin, core->opcode}, .number = posted->number, .queue = queue};
    for (; core->fence && queue->first_unfenced;
         queue->first_unfenced = queue->first_unfenced->next)
        release(hazards, queue->first_unfenced, REMOTE_USES | 1 << USE_UNFENCED_RESULT);
    *(queue->first ? &queue->last->next : &queue->first) = request;
    queue->last = request;
    if (!queue->first_unfenced)
        queue->first_unfenced = request;
    if (!queue->first_unfinished)
        queue->first_unfinished = request;
    watch_remote_bytes(hazards, request, core);
    for (uint32_t i = 0; i < posted->buffers.count; i++)
        watch_buffer(hazards, request, posted,
                     extent_of(posted->room[i].addr, posted->room[i].length));
}

/* Programs often learn from a reply that an unsignalled request is done, so its buffer is free. */
static void completed(struct observer *self, const struct verbs_completion *completion)
{
    struct watched_queue *queue = completion->qp->watch;
    struct watched_request *request = completion->request && queue ? queue->first_unfinished : NULL;
    if (!request)
        return;
    queue->first_unfinished = request->next;
    if (completion->is_visible)
        return;
    release(hazards_of(self), request, 1 << USE_SOURCE);
    for (struct claim *held = request->claims; held; held = held->next)
        if (held->use == USE_RESULT)
            change_use(hazards_of(self), held, USE_UNSEEN_RESULT);
}

static void sends_retired(struct observer *self, struct ibtwin_qp *qp)
{
    struct hazards *hazards = hazards_of(self);
    struct watched_queue *queue = qp->watch;
    while (queue && queue->first && queue->first->number <= qp->sends_retired) {
        struct watched_request *request = queue->first;
        queue->first = request->next;
        if (queue->first_unfenced == request)
            queue->first_unfenced = request->next;
        if (queue->first_unfinished == request)
            queue->first_unfinished = request->next;
        release(hazards, request, ALL_USES);
        pool_give(&hazards->requests, request);
    }
}

static struct claim *find_claim(struct hazards *hazards, const struct watched_request *request,
                                enum use use, struct extent extent)
{
    struct indexed_range *found = NULL;
    range_index_find(index_for(hazards, request, use), extent, &found, 1);
    return found ? CONTAINER_OF(found, struct claim, range) : NULL;
}

static void receive_posted(struct observer *self, struct posted_receive *posted)
{
    struct hazards *hazards = hazards_of(self);
    struct watched_request *request = posted->watch =
        needed(hazards, pool_take(&hazards->requests));
    if (!request)
        return;
    *request = (struct watched_request){.deed = {posted->origin, DEED_RECEIVE}};
    for (uint32_t i = 0; i < posted->buffers.count; i++) {
        struct extent extent = extent_of(posted->room[i].addr, posted->room[i].length);
        bool is_shared = find_claim(hazards, request, USE_SHARED_RECEIVE, extent);
        claim(hazards, request, is_shared ? USE_SHARED_RECEIVE : USE_RECEIVE, extent);
    }
}

static void receive_retired(struct observer *self, const struct retired_receive *receive)
{
    struct hazards *hazards = hazards_of(self);
    struct watched_request *request = receive->watch;
    if (!request)
        return;
    for (struct claim *held = request->claims; held && receive->poller; held = held->next)
        for (struct claim *other;
             (other = find_claim(hazards, request, USE_RECEIVE, held->range.extent));)
            change_use(hazards, other, USE_SHARED_RECEIVE);
    release(hazards, request, ALL_USES);
    pool_give(&hazards->requests, request);
}

bool hazards_attach(struct cluster *cluster)
{
    struct arena *arena = &cluster->kernel->arena;
    if (!cluster->results.program_count)
        return true;
    struct hazards *hazards = arena_alloc(arena, 1, sizeof *hazards);
    if (!hazards)
        return false;
    *hazards = (struct hazards){
        .observer = {.next = cluster->observers,
                     .loaded = loaded,
                     .stored = stored,
                     .send_posted = send_posted,
                     .receive_posted = receive_posted,
                     .completed = completed,
                     .sends_retired = sends_retired,
                     .receive_retired = receive_retired},
        .cluster = cluster,
        .requests = POOL_OF(struct watched_request, arena),
        .claims = POOL_OF(struct claim, arena),
        .host_uses =
            arena_alloc(arena, cluster->scenario->topology.host_count, sizeof *hazards->host_uses),
    };
    if (hazards->host_uses)
        cluster->observers = &hazards->observer;
    return hazards->host_uses != NULL;
}
