#include "runner/host/cm_protocol.h"

#include "hca/general_agent.h"
#include "hca/services.h"
#include "model/grow.h"
#include "runner/host/manager.h"

enum {
    MRA_TIMEOUT = 24, /* as Linux's rdma_cm asks for: 69 s */
};

/* A transaction's low half is the ID of the end that began it. */
#define DISCONNECTION_TRANSACTION (UINT64_C(1) << 32)

struct path_asker {
    struct sweep_listener listener;
    struct cluster *cluster;
};

static general_handler handle;

static bool is_datagram_service(const struct cm_end *end)
{
    return end->own.type == IBTWIN_QPT_UD;
}

/* TIME_NEVER stops the timer. */
static void set_timer(struct cm_end *end, uint64_t time_ps)
{
    struct cluster *cluster = end->host->cluster;
    cluster->cm_timer_count -= end->is_timed;
    end->is_timed = time_ps != TIME_NEVER && !end->is_closed;
    cluster->cm_timer_count += end->is_timed;
    alarm_set(&end->alarm, cluster->kernel, time_ps);
}

static void start_timer(struct cm_end *end, uint64_t duration_ps)
{
    set_timer(end, end->host->cluster->kernel->now_ps + duration_ps);
}

static void enter(struct cm_end *end, enum cm_state state)
{
    end->state = state;
    end->attempts = 0;
    end->is_extended = false;
    if (state == CM_TIME_WAIT)
        start_timer(end, cm_timeout_ps(end->path.ack_timeout));
    else
        set_timer(end, TIME_NEVER);
    if (state == CM_IDLE && end->is_indexed) {
        range_index_remove(&end->host->cm_passives, &end->by_peer);
        end->is_indexed = false;
    }
}

static void report(struct cm_end *end, enum cm_state state, struct cm_news news)
{
    news.former_state = end->state;
    enter(end, state);
    if (!end->is_closed)
        end->owner->hear(end, &news);
}

static void send_to(struct host *host, struct hca_address to, const uint8_t *mad)
{
    if (!host->is_dead)
        general_agent_send(&host->hca, to, mad);
}

static void send_to_peer(struct cm_end *end, const uint8_t *mad)
{
    send_to(end->host, (struct hca_address){.dlid = end->path.remote_lid, .sl = end->path.sl}, mad);
}

static void write_head(const struct cm_end *end, uint8_t mad[MAD_BYTES],
                       enum general_attribute attribute, struct cm_data data)
{
    cm_write_head(mad, attribute, end->transaction, end->id, end->peer_id, data);
}

/* Sends the end's datagram, and waits for the answer. */
static void attempt(struct cm_end *end)
{
    end->attempts++;
    start_timer(end, end->wait_ps);
    if (end->state != CM_ASKING_FOR_PATH) {
        send_to_peer(end, end->mad);
        return;
    }
    struct host *administrator = path_administrator(end->host->cluster);
    if (administrator && !general_agent_open(&administrator->hca, handle))
        kernel_run_out_of_memory(end->host->cluster->kernel);
    else if (administrator)
        send_to(end->host, (struct hca_address){.dlid = administrator->hca.port->lid}, end->mad);
}

static void send_until_answered(struct cm_end *end, enum cm_state state)
{
    enter(end, state);
    end->wait_ps = cm_timeout_ps(end->patience.timeout);
    end->max_retries = end->patience.max_retries;
    attempt(end);
}

static void send_once(struct cm_end *end, enum cm_state state)
{
    enter(end, state);
    send_to_peer(end, end->mad);
}

static void ring(struct action *action)
{
    struct cm_end *end = CONTAINER_OF(action, struct cm_end, alarm.action);
    bool is_alive = !end->host->is_dead;
    if (end->state == CM_TIME_WAIT)
        report(end, CM_IDLE, (struct cm_news){.kind = CM_TIME_WAIT_OVER});
    else if (is_alive && end->state == CM_ASKING_FOR_PATH && end->host->hca.port->is_ethernet)
        report(end, CM_IDLE, (struct cm_news){.kind = CM_PATH_FOUND});
    else if (is_alive && end->state == CM_SENT_REP && end->owner->has_had_data &&
             end->owner->has_had_data(end))
        cm_take_data_as_rtu(end);
    else if (is_alive && end->attempts <= end->max_retries)
        attempt(end);
    else
        report(end, end->state == CM_SENT_DREQ ? CM_TIME_WAIT : CM_IDLE,
               (struct cm_news){.kind = CM_TIMED_OUT});
}

static void ask_again(struct sweep_listener *listener, const struct sweep_result *sweep)
{
    (void)sweep;
    const struct cluster *cluster = CONTAINER_OF(listener, struct path_asker, listener)->cluster;
    for (uint32_t i = 0; i < cluster->cm_end_count; i++) {
        struct cm_end *end = cluster->cm_ends[i];
        if (end->state == CM_ASKING_FOR_PATH && end->attempts <= end->max_retries)
            start_timer(end, 0);
    }
}

static bool ask_after_sweeps(struct cluster *cluster)
{
    struct path_asker *asker = arena_alloc(&cluster->kernel->arena, 1, sizeof *asker);
    if (asker) {
        *asker = (struct path_asker){{.sweep_ended = ask_again}, cluster};
        manager_listen(cluster, &asker->listener);
    }
    return asker != NULL;
}

bool cm_open(struct cm_end *end, struct host *host, const struct cm_owner *owner)
{
    static const struct action_type type = {.run = ring};
    struct cluster *cluster = host->cluster;
    if (!GROW(cluster->cm_ends, cluster->cm_end_count, cluster->cm_end_capacity) ||
        (!cluster->cm_end_count && !ask_after_sweeps(cluster)))
        return false;
    cluster->cm_ends[cluster->cm_end_count++] = end;
    *end = (struct cm_end){.host = host, .owner = owner, .id = cluster->cm_end_count};
    alarm_init(&end->alarm, cluster->kernel, PHASE_TIMER, &type);
    return general_agent_open(&host->hca, handle);
}

void cm_forget(struct cm_end *end)
{
    enter(end, CM_IDLE);
}

void cm_close(struct cm_end *end)
{
    end->is_closed = true;
    if (!cm_reject(end, end->state == CM_SENT_REQ ? REJECT_TIMEOUT : REJECT_BY_CONSUMER,
                   CM_NO_DATA))
        cm_disconnect(end);
    /* Nothing is sent again for an end that has gone. */
    enter(end, end->state >= CM_ESTABLISHED ? CM_TIME_WAIT : CM_IDLE);
}

void cm_listen(struct cm_listener *listener, struct host *host, uint64_t service_id,
               cm_admitter *admit)
{
    *listener = (struct cm_listener){{.extent = extent_of(service_id, 1)}, host, admit};
    range_index_add(&host->cm_listeners, &listener->by_service);
}

void cm_stop_listening(struct cm_listener *listener)
{
    range_index_remove(&listener->host->cm_listeners, &listener->by_service);
}

void cm_find_path(struct cm_end *end, const struct path_query *query, uint64_t wait_ps,
                  uint32_t max_retries)
{
    struct cluster *cluster = end->host->cluster;
    const struct hca *hca = &end->host->hca;
    /* Every host answers on QP1, if only to reject. It is made when it first may have to. */
    if (!general_agent_open(&cluster->hosts[query->to->index].hca, handle))
        kernel_run_out_of_memory(cluster->kernel);
    end->path = (struct cm_path){.remote_gid_id = hca_gid_id(&query->to->hca),
                                 .pkey = (uint16_t)query->pkey};
    if (hca->port->is_ethernet) {
        end->path.local_lid = hca->port->lid;
        end->path.remote_lid = query->to->hca.port->lid;
        end->path.sl = (uint8_t)query->sl;
        end->path.mtu_bytes = query->mtu_bytes;
        end->path.is_global = true;
    } else {
        path_write_query(end->mad, end->id, end->host, query);
    }
    enter(end, CM_ASKING_FOR_PATH);
    end->wait_ps = wait_ps;
    end->max_retries = max_retries;
    start_timer(end, 0);
}

void cm_request(struct cm_end *end, uint64_t service_id, struct cm_terms terms,
                struct cm_patience patience, struct cm_data data)
{
    assert(end->state == CM_IDLE);
    end->service_id = service_id;
    end->own = terms;
    end->patience = patience;
    end->transaction = end->id;
    end->peer_id = 0;
    write_head(end, end->mad, is_datagram_service(end) ? CM_SIDR_REQ : CM_REQ, data);
    cm_write_request(end->mad, &end->host->hca,
                     &(struct cm_request){service_id, end->path, terms, patience, data});
    send_until_answered(end, CM_SENT_REQ);
}

/* Unlike all other answers, it starts with the asker's ID. */
static void write_sidr_reply(uint8_t mad[MAD_BYTES], uint32_t asker_id, uint64_t service_id,
                             uint32_t status, struct cm_data data)
{
    cm_write_head(mad, CM_SIDR_REP, asker_id, asker_id, 0, data);
    mad_put(mad, SIDR_REP_STATUS, status);
    mad_put(mad, SIDR_REP_SERVICE_ID, service_id);
}

void cm_reply(struct cm_end *end, struct cm_terms terms, struct cm_data data)
{
    assert(end->state == CM_GOT_REQ && terms.type == end->peer.type);
    end->own = terms;
    if (is_datagram_service(end)) {
        write_sidr_reply(end->mad, end->peer_id, end->service_id, 0, data);
        cm_write_reply(end->mad, &end->host->hca, &terms);
        send_once(end, CM_IDLE);
    } else {
        write_head(end, end->mad, CM_REP, data);
        cm_write_reply(end->mad, &end->host->hca, &terms);
        send_until_answered(end, CM_SENT_REP);
    }
}

void cm_confirm(struct cm_end *end)
{
    assert(end->state == CM_GOT_REP);
    write_head(end, end->mad, CM_RTU, CM_NO_DATA);
    send_once(end, CM_ESTABLISHED);
}

static enum cm_answered message_in_hand(const struct cm_end *end)
{
    if (end->state == CM_GOT_REQ)
        return ANSWERS_REQ;
    return end->state == CM_GOT_REP ? ANSWERS_REP : ANSWERS_OTHER;
}

bool cm_reject(struct cm_end *end, uint32_t reason, struct cm_data data)
{
    if (end->state < CM_SENT_REQ || end->state > CM_GOT_REP ||
        (is_datagram_service(end) && end->state != CM_GOT_REQ))
        return false;
    if (is_datagram_service(end)) {
        write_sidr_reply(end->mad, end->peer_id, end->service_id, SIDR_REJECTED, data);
    } else {
        write_head(end, end->mad, CM_REJ, data);
        mad_put(end->mad, CM_ANSWERED, message_in_hand(end));
        mad_put(end->mad, REJ_REASON, reason);
    }
    send_once(end, end->state == CM_SENT_REP ? CM_TIME_WAIT : CM_IDLE);
    return true;
}

bool cm_disconnect(struct cm_end *end)
{
    if (end->state == CM_GOT_DREQ) {
        write_head(end, end->mad, CM_DREP, CM_NO_DATA);
        send_once(end, CM_TIME_WAIT);
        return true;
    }
    if (end->state != CM_ESTABLISHED)
        return false;
    end->transaction = DISCONNECTION_TRANSACTION | end->id;
    write_head(end, end->mad, CM_DREQ, CM_NO_DATA);
    mad_put(end->mad, DREQ_REMOTE_QPN, end->peer.qp_num);
    send_until_answered(end, CM_SENT_DREQ);
    return true;
}

bool cm_take_data_as_rtu(struct cm_end *end)
{
    if (end->state != CM_SENT_REP)
        return false;
    report(end, CM_ESTABLISHED, (struct cm_news){.kind = CM_CONFIRMED});
    return true;
}

void cm_look_for_data(struct cm_end *end)
{
    if (end->state == CM_SENT_REP)
        start_timer(end, 0);
}

/* Datagrams that arrive. */

static struct cm_end *end_with_id(const struct cluster *cluster, uint32_t id)
{
    return id - 1 < cluster->cm_end_count ? cluster->cm_ends[id - 1] : NULL;
}

struct cm_end *cm_find_end(const struct host *host, uint64_t id)
{
    struct cm_end *end = end_with_id(host->cluster, (uint32_t)id);
    return end && end->host == host ? end : NULL;
}

static struct cm_end *passive_end_for(const struct host *host, uint64_t peer_id)
{
    struct indexed_range *found;
    return range_index_find(&host->cm_passives, extent_of(peer_id, 1), &found, 1)
               ? CONTAINER_OF(found, struct cm_end, by_peer)
               : NULL;
}

const char *cm_connection_of(const struct cluster *cluster, const uint8_t *mad)
{
    const struct cm_end *end = end_with_id(cluster, (uint32_t)mad_get(mad, MAD_TRANSACTION));
    return end ? end->name : NULL;
}

static void take_record(struct cm_end *end, const uint8_t *mad)
{
    end->path.local_lid = (uint16_t)mad_get(mad, PATH_SLID);
    end->path.remote_lid = (uint16_t)mad_get(mad, PATH_DLID);
    end->path.sl = (uint8_t)mad_get(mad, PATH_SL);
    end->path.mtu_bytes = mad_mtu_bytes(mad_get(mad, PATH_MTU));
    report(end, CM_IDLE,
           (struct cm_news){.kind = mad_get(mad, MAD_STATUS) ? CM_NO_PATH : CM_PATH_FOUND});
}

/* The peer has sent its message again, while the owner is still thinking about the first. */
static void ask_for_time(struct cm_end *end)
{
    uint8_t mad[MAD_BYTES];
    write_head(end, mad, CM_MRA, CM_NO_DATA);
    mad_put(mad, CM_ANSWERED, message_in_hand(end));
    mad_put(mad, MRA_SERVICE_TIMEOUT, MRA_TIMEOUT);
    send_to_peer(end, mad);
}

static void grant_time(struct cm_end *end, const uint8_t *mad)
{
    enum cm_state waiting = mad_get(mad, CM_ANSWERED) == ANSWERS_REQ ? CM_SENT_REQ : CM_SENT_REP;
    if (end->state != waiting || end->is_extended)
        return;
    end->is_extended = true;
    end->wait_ps = cm_timeout_ps((uint32_t)mad_get(mad, MRA_SERVICE_TIMEOUT)) +
                   cm_timeout_ps(end->path.ack_timeout);
    start_timer(end, end->wait_ps);
}

static struct cm_end *find_taker(struct host *host, const struct cm_request *request,
                                 uint32_t *reason)
{
    struct indexed_range *found[CM_MOST_LISTENERS_OF_A_SERVICE];
    uint32_t count = range_index_find(&host->cm_listeners, extent_of(request->service_id, 1), found,
                                      COUNT_OF(found));
    struct cm_end *end = NULL;
    *reason = REJECT_NO_LISTENER;
    for (uint32_t i = 0; i < count && !end && *reason == REJECT_NO_LISTENER; i++) {
        struct cm_listener *listener = CONTAINER_OF(found[i], struct cm_listener, by_service);
        end = listener->admit(listener, request, reason);
    }
    return end;
}

static void turn_away(struct host *host, struct hca_address from, const uint8_t *request,
                      uint32_t reason)
{
    uint8_t mad[MAD_BYTES];
    uint32_t asker_id = (uint32_t)mad_get(request, CM_LOCAL_ID);
    if (mad_get(request, MAD_ATTRIBUTE) == CM_SIDR_REQ) {
        write_sidr_reply(mad, asker_id, mad_get(request, SIDR_REQ_SERVICE_ID),
                         reason == REJECT_NO_LISTENER ? SIDR_NO_LISTENER : SIDR_REJECTED,
                         CM_NO_DATA);
    } else {
        cm_write_head(mad, CM_REJ, mad_get(request, MAD_TRANSACTION), 0, asker_id, CM_NO_DATA);
        mad_put(mad, REJ_REASON, reason);
    }
    send_to(host, from, mad);
}

static void take_request(struct host *host, struct hca_address from, const uint8_t *mad)
{
    uint32_t peer_id = (uint32_t)mad_get(mad, CM_LOCAL_ID);
    struct cm_end *end = passive_end_for(host, peer_id);
    if (end) {
        if (end->state == CM_SENT_REP)
            send_to_peer(end, end->mad);
        else if (end->state == CM_GOT_REQ && !is_datagram_service(end))
            ask_for_time(end);
        return;
    }
    struct cm_request request = cm_read_request(mad, &host->hca, from);
    uint32_t reason;
    end = find_taker(host, &request, &reason);
    if (!end) {
        if (reason)
            turn_away(host, from, mad, reason);
        return;
    }
    end->peer_id = peer_id;
    end->service_id = request.service_id;
    end->transaction = mad_get(mad, MAD_TRANSACTION);
    end->path = request.path;
    end->peer = request.terms;
    end->own.type = request.terms.type;
    end->patience = request.patience;
    end->by_peer.extent = extent_of(peer_id, 1);
    end->is_indexed = true;
    range_index_add(&host->cm_passives, &end->by_peer);
    report(end, CM_GOT_REQ, (struct cm_news){.kind = CM_REQUESTED, .data = request.data});
}

static void take_reply(struct cm_end *end, const uint8_t *mad)
{
    if (end->state == CM_SENT_REQ) {
        end->peer_id = (uint32_t)mad_get(mad, CM_LOCAL_ID);
        end->peer = cm_read_reply(mad);
        report(end, CM_GOT_REP, (struct cm_news){.kind = CM_REPLIED, .data = cm_read_data(mad)});
    } else if (end->state == CM_GOT_REP) {
        ask_for_time(end);
    } else if (end->state == CM_ESTABLISHED) {
        send_to_peer(end, end->mad);
    }
}

static void take_sidr_reply(struct cm_end *end, const uint8_t *mad)
{
    uint32_t status = (uint32_t)mad_get(mad, SIDR_REP_STATUS);
    end->peer = cm_read_reply(mad);
    report(end, CM_IDLE,
           (struct cm_news){.kind = status ? CM_REJECTED : CM_REPLIED,
                            .reason = status,
                            .data = cm_read_data(mad)});
}

static void take_rejection(struct cm_end *end, const uint8_t *mad)
{
    if (end->state < CM_SENT_REQ || end->state > CM_SENT_DREQ)
        return;
    report(end, end->state <= CM_SENT_REP ? CM_IDLE : CM_TIME_WAIT,
           (struct cm_news){.kind = CM_REJECTED,
                            .reason = (uint32_t)mad_get(mad, REJ_REASON),
                            .data = cm_read_data(mad)});
}

/* `end` may be NULL. A connection that is over or unknown is answered at once. */
static void take_disconnection(struct host *host, struct cm_end *end, struct hca_address from,
                               const uint8_t *mad)
{
    enum cm_state state = end ? end->state : CM_IDLE;
    if (state == CM_IDLE || state == CM_TIME_WAIT) {
        uint8_t answer[MAD_BYTES];
        cm_write_head(answer, CM_DREP, mad_get(mad, MAD_TRANSACTION),
                      (uint32_t)mad_get(mad, CM_REMOTE_ID), (uint32_t)mad_get(mad, CM_LOCAL_ID),
                      CM_NO_DATA);
        send_to(host, from, answer);
    } else if (state == CM_SENT_REP || state == CM_ESTABLISHED || state == CM_SENT_DREQ) {
        end->transaction = mad_get(mad, MAD_TRANSACTION);
        report(end, CM_GOT_DREQ, (struct cm_news){.kind = CM_DISCONNECTED});
    }
}

/* The end that a datagram other than a request is for, or NULL. */
static struct cm_end *addressee(const struct host *host, const uint8_t *mad)
{
    uint64_t attribute = mad_get(mad, MAD_ATTRIBUTE);
    uint64_t sender_id = mad_get(mad, CM_LOCAL_ID);
    if (attribute == SA_PATH_RECORD || attribute == CM_SIDR_REP)
        return cm_find_end(host, mad_get(mad, MAD_TRANSACTION));
    /* One that gives up before it has a reply knows no ID but its own. */
    if (!mad_get(mad, CM_REMOTE_ID))
        return passive_end_for(host, sender_id);
    struct cm_end *end = cm_find_end(host, mad_get(mad, CM_REMOTE_ID));
    return end && (!end->peer_id || end->peer_id == sender_id) ? end : NULL;
}

static void take_answer(struct cm_end *end, const uint8_t *mad)
{
    uint64_t attribute = mad_get(mad, MAD_ATTRIBUTE);
    if (attribute == SA_PATH_RECORD && end->state == CM_ASKING_FOR_PATH)
        take_record(end, mad);
    else if (attribute == CM_SIDR_REP && end->state == CM_SENT_REQ)
        take_sidr_reply(end, mad);
    else if (attribute == CM_REP)
        take_reply(end, mad);
    else if (attribute == CM_MRA)
        grant_time(end, mad);
    else if (attribute == CM_REJ)
        take_rejection(end, mad);
    else if (attribute == CM_RTU && end->state == CM_SENT_REP)
        report(end, CM_ESTABLISHED, (struct cm_news){.kind = CM_CONFIRMED});
    else if (attribute == CM_DREP && (end->state == CM_SENT_DREQ || end->state == CM_GOT_DREQ))
        report(end, CM_TIME_WAIT, (struct cm_news){.kind = CM_DISCONNECTED});
}

static void handle(struct hca *hca, struct hca_address from, const uint8_t *arrived)
{
    struct host *host = CONTAINER_OF(hca, struct host, hca);
    /* On the way to its own host it is the sender's buffer, which an answer may overwrite. */
    uint8_t mad[MAD_BYTES];
    memcpy(mad, arrived, MAD_BYTES);
    uint64_t attribute = mad_get(mad, MAD_ATTRIBUTE);
    if (mad_get(mad, MAD_METHOD) == MAD_GET) {
        path_answer(host, from, mad);
    } else if (attribute == CM_REQ || attribute == CM_SIDR_REQ) {
        take_request(host, from, mad);
    } else {
        struct cm_end *end = addressee(host, mad);
        if (attribute == CM_DREQ)
            take_disconnection(host, end, from, mad);
        else if (end)
            take_answer(end, mad);
    }
}
