#include "runner/host/cm_ids.h"

#include <errno.h>

#include "hca/services.h"
#include "ibtwin/verbs.h"
#include "model/wire/psn.h"
#include "runner/host/addresses.h"

enum {
    FIRST_FREE_PORT = 32768,
    FREE_PORT_COUNT = 28232,
    MOST_BACKLOG = 1024,
    PATH_QUERY_ATTEMPTS = 10, /* which share the caller's timeout */
    MOST_RETRIES = 7,
    ROCE_HOP_LIMIT = 64,
    TOS_BITS_BELOW_PRIORITY = 5,
    UDP_QKEY = 0x01234567,
    IPOIB_QKEY = 0x0B1B,
};

/* The start of a request's private data. An IPv4 address ends a field of 16 bytes. */
enum ip_header {
    HEADER_IP_VERSION = 1, /* in the high half */
    HEADER_SOURCE_PORT = 2,
    HEADER_SOURCE_IP = 16,
    HEADER_DESTINATION_IP = 32,
    HEADER_BYTES = 36,
};

static const struct cm_patience linux_patience = {.timeout = 20, .max_retries = 15};

static void post_status(struct ibtwin_cm_id *id, enum ibtwin_cm_event_type type, int32_t status)
{
    cm_id_post(id, &(struct ibtwin_cm_event){.event = type, .status = status});
}

/* Addresses and ports. */

static uint64_t service_id(const struct ibtwin_cm_id *id, uint16_t port)
{
    return (uint64_t)id->port_space << 16 | port;
}

static bool is_port_free(const struct ibtwin_cm_id *id, struct cm_address address, bool may_share)
{
    struct indexed_range *found[CM_MOST_LISTENERS_OF_A_SERVICE + 1];
    uint32_t count =
        range_index_find(&id->end.host->cm_ports, extent_of(service_id(id, address.port), 1), found,
                         COUNT_OF(found));
    for (uint32_t i = 0; i < count; i++) {
        const struct ibtwin_cm_id *other = CONTAINER_OF(found[i], struct ibtwin_cm_id, by_port);
        bool is_shared = may_share && other->reuses_address && other->state != ID_LISTENING;
        if (other != id && !is_shared &&
            (!address.ip || !other->local.ip || address.ip == other->local.ip))
            return false;
    }
    return count - id->has_port < CM_MOST_LISTENERS_OF_A_SERVICE;
}

/* 0 if there is none. */
static uint16_t find_free_port(const struct ibtwin_cm_id *id)
{
    for (uint32_t i = 0; i < FREE_PORT_COUNT; i++) {
        uint16_t port = (uint16_t)(FIRST_FREE_PORT + (id->end.id + i) % FREE_PORT_COUNT);
        if (is_port_free(id, (struct cm_address){.port = port}, false))
            return port;
    }
    return 0;
}

int32_t cm_id_bind(struct ibtwin_cm_id *id, struct cm_address address)
{
    struct host *host = id->end.host;
    if (id->state != ID_NEW)
        return -EINVAL;
    if (host_at_ip(host, address.ip) != host)
        return -EADDRNOTAVAIL;
    if (address.port && !is_port_free(id, address, id->reuses_address))
        return -EADDRINUSE;
    if (!address.port)
        address.port = find_free_port(id);
    if (!address.port)
        return -EADDRNOTAVAIL;
    id->local = address;
    id->has_device = address.ip == host_ip(host);
    id->has_port = true;
    id->by_port.extent = extent_of(service_id(id, address.port), 1);
    range_index_add(&host->cm_ports, &id->by_port);
    id->state = ID_BOUND;
    return 0;
}

static void give_up_on_address(struct action *action)
{
    struct ibtwin_cm_id *id = CONTAINER_OF(action, struct ibtwin_cm_id, address_alarm.action);
    id->end.host->cluster->cm_timer_count--;
    id->state = ID_BOUND;
    post_status(id, IBTWIN_CM_EVENT_ADDR_ERROR, -ETIMEDOUT);
}

int32_t cm_id_resolve_address(struct ibtwin_cm_id *id, struct cm_address source,
                              struct cm_address destination, uint64_t timeout_ps)
{
    static const struct action_type type = {.run = give_up_on_address};
    struct host *host = id->end.host;
    struct kernel *kernel = host->cluster->kernel;
    int32_t result = id->state == ID_NEW ? cm_id_bind(id, source) : 0;
    if (result || id->state != ID_BOUND)
        return result ? result : -EINVAL;
    id->remote = destination;
    id->peer = ip_is_multicast(destination.ip) ? host : host_at_ip(host, destination.ip);
    if (!id->peer) {
        if (!id->address_alarm.action.type)
            alarm_init(&id->address_alarm, kernel, PHASE_TIMER, &type);
        alarm_set(&id->address_alarm, kernel, kernel->now_ps + timeout_ps);
        host->cluster->cm_timer_count++;
        id->state = ID_FINDING_ADDRESS;
        return 0;
    }
    if (!id->local.ip)
        id->local.ip = ip_is_loopback(destination.ip) ? IP_LOOPBACK : host_ip(host);
    id->has_device = true;
    id->state = ID_HAS_ADDRESS;
    post_status(id, IBTWIN_CM_EVENT_ADDR_RESOLVED, 0);
    return 0;
}

uint16_t cm_id_pkey(const struct ibtwin_cm_id *id)
{
    return hca_pkeys(&id->end.host->hca).keys[0];
}

uint32_t cm_id_qkey(const struct ibtwin_cm_id *id)
{
    return id->port_space == PORT_SPACE_IPOIB ? IPOIB_QKEY : UDP_QKEY;
}

int32_t cm_id_resolve_route(struct ibtwin_cm_id *id, uint64_t timeout_ps)
{
    if (!timeout_ps || id->state != ID_HAS_ADDRESS)
        return -EINVAL;
    bool is_roce = id->end.host->hca.port->is_ethernet;
    struct path_query query = {id->peer, cm_id_pkey(id), WIRE_MAX_MTU_BYTES,
                               is_roce ? id->type_of_service >> TOS_BITS_BELOW_PRIORITY : UNSET};
    id->state = ID_FINDING_ROUTE;
    cm_find_path(&id->end, &query, timeout_ps / PATH_QUERY_ATTEMPTS, PATH_QUERY_ATTEMPTS - 1);
    return 0;
}

static void take_route(struct ibtwin_cm_id *id, enum cm_news_kind kind)
{
    struct cm_path *path = &id->end.path;
    id->has_route = kind == CM_PATH_FOUND;
    id->state = id->has_route ? ID_HAS_ROUTE : ID_HAS_ADDRESS;
    path->ack_timeout = CM_PACKET_LIFETIME + 1;
    if (path->is_global) {
        path->hop_limit = ROCE_HOP_LIMIT;
        path->traffic_class = id->type_of_service;
        /* With no administrator to give a lifetime, the option does, and so reaches the peer. */
        if (id->ack_timeout)
            path->ack_timeout = id->ack_timeout;
    }
    if (id->has_route)
        post_status(id, IBTWIN_CM_EVENT_ROUTE_RESOLVED, 0);
    else
        post_status(id, IBTWIN_CM_EVENT_ROUTE_ERROR, kind == CM_NO_PATH ? -EINVAL : -ETIMEDOUT);
}

struct ibtwin_ah_attr cm_id_ah_attr(const struct ibtwin_cm_id *id)
{
    const struct hca *hca = &id->end.host->hca;
    const struct cm_path *path = &id->end.path;
    struct ibtwin_ah_attr attr = {
        .dlid = hca_visible_lid(hca, path->remote_lid),
        .sl = path->sl,
        .is_global = path->is_global,
        .grh = {.hop_limit = path->hop_limit, .traffic_class = path->traffic_class},
    };
    wire_make_gid(attr.grh.dgid.raw, wire_fabric_prefix(hca->port->is_ethernet),
                  path->remote_gid_id);
    return attr;
}

/* News from the protocol. */

static void copy_data(struct ibtwin_cm_param *param, struct cm_data data, uint32_t skipped_bytes)
{
    param->private_data_len = (uint8_t)(data.count - skipped_bytes);
    memcpy(param->private_data, data.bytes + skipped_bytes, param->private_data_len);
}

/* What one end can answer is what the other may ask. */
static void take_terms(struct ibtwin_cm_id *id, struct ibtwin_cm_param *param)
{
    const struct cm_terms *peer = &id->end.peer;
    param->responder_resources = id->responder_resources = peer->initiator_depth;
    param->initiator_depth = id->initiator_depth = peer->responder_resources;
    param->flow_control = peer->has_credits;
    param->retry_count = peer->retry_cnt;
    param->rnr_retry_count = peer->rnr_retry;
    param->srq = peer->has_srq;
    param->qp_num = peer->qp_num;
}

static void take_request(struct ibtwin_cm_id *id, struct cm_data data)
{
    struct ibtwin_cm_event event = {.event = IBTWIN_CM_EVENT_CONNECT_REQUEST,
                                    .listen_id = id->listen_id};
    struct cm_path *path = &id->end.path;
    if (cm_id_is_datagram(id)) {
        path->remote_gid_id = id->peer ? hca_gid_id(&id->peer->hca) : 0;
        path->mtu_bytes = WIRE_MAX_MTU_BYTES;
    }
    take_terms(id, &event.param);
    copy_data(&event.param, data, HEADER_BYTES);
    cm_id_post(id, &event);
}

static void take_reply(struct ibtwin_cm_id *id, struct cm_data data)
{
    struct ibtwin_cm_event event = {.event = IBTWIN_CM_EVENT_CONNECT_RESPONSE};
    take_terms(id, &event.param);
    copy_data(&event.param, data, 0);
    if (cm_id_is_datagram(id)) {
        event.event = IBTWIN_CM_EVENT_ESTABLISHED;
        event.param.qkey = id->end.peer.qkey;
        event.param.ah_attr = cm_id_ah_attr(id);
    }
    cm_id_post(id, &event);
}

static void take_rejection(struct ibtwin_cm_id *id, const struct cm_news *news)
{
    struct ibtwin_cm_event event = {.event = cm_id_is_datagram(id) ? IBTWIN_CM_EVENT_UNREACHABLE
                                                                   : IBTWIN_CM_EVENT_REJECTED,
                                    .status = (int32_t)news->reason};
    copy_data(&event.param, news->data, 0);
    cm_id_post(id, &event);
}

static void hear_of_connection(struct ibtwin_cm_id *id, const struct cm_news *news)
{
    bool is_timeout = news->kind == CM_TIMED_OUT;
    if (news->kind == CM_DISCONNECTED || (is_timeout && news->former_state == CM_SENT_DREQ)) {
        id->state = ID_DISCONNECTED;
        post_status(id, IBTWIN_CM_EVENT_DISCONNECTED, is_timeout ? -ETIMEDOUT : 0);
    } else if (is_timeout) {
        post_status(id, IBTWIN_CM_EVENT_UNREACHABLE, -ETIMEDOUT);
    } else if (news->kind == CM_REPLIED) {
        take_reply(id, news->data);
    } else if (news->kind == CM_CONFIRMED) {
        post_status(id, IBTWIN_CM_EVENT_ESTABLISHED, 0);
    } else if (news->kind == CM_REJECTED) {
        take_rejection(id, news);
    }
}

static void hear(struct cm_end *end, const struct cm_news *news)
{
    struct ibtwin_cm_id *id = CONTAINER_OF(end, struct ibtwin_cm_id, end);
    if (id->state == ID_FINDING_ROUTE)
        take_route(id, news->kind);
    else if (news->kind == CM_REQUESTED)
        take_request(id, news->data);
    else if (id->state == ID_CONNECTING && !id->is_unanswered)
        hear_of_connection(id, news);
    else if (id->state == ID_DISCONNECTED && news->kind == CM_TIME_WAIT_OVER)
        post_status(id, IBTWIN_CM_EVENT_TIMEWAIT_EXIT, 0);
}

static const struct cm_owner owner = {.hear = hear};

struct ibtwin_cm_id *cm_id_create(struct ibtwin_cm_channel *channel, enum port_space port_space,
                                  enum ibtwin_qp_type type)
{
    struct cluster *cluster = channel->host->cluster;
    struct ibtwin_cm_id *id = arena_alloc(&cluster->kernel->arena, 1, sizeof *id);
    if (!id || !cm_open(&id->end, channel->host, &owner)) {
        kernel_run_out_of_memory(cluster->kernel);
        return NULL;
    }
    cm_id_enlist(id, channel);
    id->port_space = port_space;
    id->type = type;
    /* Linux draws it. This spreads the IDs' numbers over all PSNs, the same in every run. */
    id->psn = (uint32_t)(id->end.id * UINT64_C(0x9E3779B1) >> 8) & PSN_MASK;
    return id;
}

struct ibtwin_cm_id *cm_id_find(const struct host *host, uint32_t number)
{
    struct cm_end *end = cm_find_end(host, number);
    return end && end->owner == &owner ? CONTAINER_OF(end, struct ibtwin_cm_id, end) : NULL;
}

/* Listening and connecting. */

static uint32_t header_field(const uint8_t *header, enum ip_header offset, uint32_t bytes)
{
    header += offset;
    return (uint32_t)take_big_endian(&header, bytes);
}

static void put_header_field(uint8_t *header, enum ip_header offset, uint32_t bytes, uint32_t value)
{
    header += offset;
    put_big_endian(&header, bytes, value);
}

static struct cm_end *admit(struct cm_listener *listener, const struct cm_request *request,
                            uint32_t *reason)
{
    struct ibtwin_cm_id *parent = CONTAINER_OF(listener, struct ibtwin_cm_id, listener);
    const uint8_t *header = request->data.bytes;
    uint32_t ip = header_field(header, HEADER_DESTINATION_IP, IP_BYTES);
    if (parent->local.ip && parent->local.ip != ip)
        return NULL;
    /* With its backlog full it stays silent, so that the request is sent again. */
    *reason = request->terms.type == parent->type ? 0 : REJECT_BY_CONSUMER;
    struct ibtwin_cm_id *id = *reason || !parent->backlog
                                  ? NULL
                                  : cm_id_create(parent->channel, parent->port_space, parent->type);
    if (!id)
        return NULL;
    parent->backlog--;
    id->listen_id = parent;
    id->state = ID_CONNECTING;
    id->local = (struct cm_address){ip, parent->local.port};
    id->remote = (struct cm_address){header_field(header, HEADER_SOURCE_IP, IP_BYTES),
                                     (uint16_t)header_field(header, HEADER_SOURCE_PORT, 2)};
    id->peer = host_at_ip(listener->host, id->remote.ip);
    id->has_device = id->has_route = id->is_unanswered = true;
    return &id->end;
}

int32_t cm_id_listen(struct ibtwin_cm_id *id, int32_t backlog)
{
    int32_t result = id->state == ID_NEW ? cm_id_bind(id, (struct cm_address){0}) : 0;
    if (result || id->state != ID_BOUND)
        return result ? result : -EINVAL;
    if (!is_port_free(id, id->local, false))
        return -EADDRINUSE;
    id->backlog = backlog > 0 && backlog < MOST_BACKLOG ? (uint32_t)backlog : MOST_BACKLOG;
    id->state = ID_LISTENING;
    cm_listen(&id->listener, id->end.host, service_id(id, id->local.port), admit);
    return 0;
}

static struct cm_terms offer(struct ibtwin_cm_id *id, const struct ibtwin_cm_param *param)
{
    const struct hca_qp *qp = hca_find_qp(&id->end.host->hca, param->qp_num);
    id->end.name = qp ? qp->name : NULL;
    id->responder_resources = param->responder_resources;
    id->initiator_depth = param->initiator_depth;
    return (struct cm_terms){
        .type = id->type,
        .qp_num = param->qp_num,
        .psn = id->psn,
        .qkey = cm_id_qkey(id),
        .responder_resources = param->responder_resources,
        .initiator_depth = param->initiator_depth,
        .retry_cnt = (uint8_t)min_u64(param->retry_count, MOST_RETRIES),
        .rnr_retry = (uint8_t)min_u64(param->rnr_retry_count, MOST_RETRIES),
        .has_credits = param->flow_control,
        .has_srq = param->srq,
    };
}

uint32_t cm_data_room(enum ibtwin_qp_type type, enum general_attribute message)
{
    bool is_datagram = type == IBTWIN_QPT_UD;
    if (message == CM_REQ)
        return cm_private_bytes(is_datagram ? CM_SIDR_REQ : CM_REQ) - HEADER_BYTES;
    return cm_private_bytes(is_datagram ? CM_SIDR_REP : message);
}

static bool fits(const struct ibtwin_cm_id *id, const struct ibtwin_cm_param *param,
                 enum general_attribute message)
{
    return param->private_data_len <= cm_data_room(id->type, message);
}

int32_t cm_id_connect(struct ibtwin_cm_id *id, const struct ibtwin_cm_param *param)
{
    uint32_t count = HEADER_BYTES + param->private_data_len;
    if (id->state != ID_HAS_ROUTE || !fits(id, param, CM_REQ))
        return -EINVAL;
    uint8_t data[MAD_BYTES] = {[HEADER_IP_VERSION] = 4 << 4};
    put_header_field(data, HEADER_SOURCE_PORT, 2, id->local.port);
    put_header_field(data, HEADER_SOURCE_IP, IP_BYTES, id->local.ip);
    put_header_field(data, HEADER_DESTINATION_IP, IP_BYTES, id->remote.ip);
    memcpy(data + HEADER_BYTES, param->private_data, param->private_data_len);
    id->state = ID_CONNECTING;
    cm_request(&id->end, service_id(id, id->remote.port), offer(id, param), linux_patience,
               (struct cm_data){data, count});
    return 0;
}

static struct cm_data data_of(const struct ibtwin_cm_param *param)
{
    return (struct cm_data){param->private_data, param->private_data_len};
}

int32_t cm_id_accept(struct ibtwin_cm_id *id, const struct ibtwin_cm_param *param)
{
    if (id->end.state != CM_GOT_REQ)
        return -EINVAL;
    if (!fits(id, param, CM_REP)) {
        cm_reject(&id->end, REJECT_BY_CONSUMER, CM_NO_DATA);
        return -EINVAL;
    }
    id->is_unanswered = false;
    cm_reply(&id->end, offer(id, param), data_of(param));
    return 0;
}

int32_t cm_id_establish(struct ibtwin_cm_id *id)
{
    if (id->end.state != CM_GOT_REP)
        return -EINVAL;
    cm_confirm(&id->end);
    return 0;
}

int32_t cm_id_reject(struct ibtwin_cm_id *id, const struct ibtwin_cm_param *param)
{
    return fits(id, param, CM_REJ) && cm_reject(&id->end, REJECT_BY_CONSUMER, data_of(param))
               ? 0
               : -EINVAL;
}

/* As in Linux, a connection that is not up is no error. */
int32_t cm_id_disconnect(struct ibtwin_cm_id *id)
{
    if (id->state < ID_CONNECTING)
        return -EINVAL;
    cm_disconnect(&id->end);
    return 0;
}

int32_t cm_id_notify(struct ibtwin_cm_id *id)
{
    if (id->end.state == CM_ESTABLISHED)
        return -EISCONN;
    return cm_take_data_as_rtu(&id->end) ? 0 : -EINVAL;
}

static uint32_t remote_rights(const struct ibtwin_cm_id *id)
{
    uint32_t fetching = IBTWIN_ACCESS_REMOTE_READ | IBTWIN_ACCESS_REMOTE_ATOMIC;
    return IBTWIN_ACCESS_REMOTE_WRITE | (id->responder_resources ? fetching : 0);
}

int32_t cm_id_qp_attr(const struct ibtwin_cm_id *id, enum ibtwin_qp_state state,
                      struct ibtwin_qp_attr *attr, uint32_t *mask)
{
    const struct cm_end *end = &id->end;
    bool has_peer = id->state >= ID_CONNECTING && !cm_id_is_datagram(id);
    enum cm_state earliest = state == IBTWIN_QPS_INIT ? CM_SENT_REQ : CM_GOT_REQ;
    if (!id->has_device || state > IBTWIN_QPS_ERR ||
        (has_peer && (state < IBTWIN_QPS_INIT || state > IBTWIN_QPS_RTS || end->state < earliest ||
                      end->state > CM_ESTABLISHED)))
        return -EINVAL;
    /* Without a peer, Linux gives what INIT needs whatever is asked for. */
    enum ibtwin_qp_state step = has_peer ? state : IBTWIN_QPS_INIT;
    *mask = ibtwin_qp_required_mask(id->type, step - 1, step);
    *attr = (struct ibtwin_qp_attr){
        .qp_state = state,
        .port_num = 1,
        .qkey = cm_id_is_datagram(id) ? cm_id_qkey(id) : 0,
        .qp_access_flags = has_peer ? remote_rights(id) : 0,
        .ah_attr = cm_id_ah_attr(id),
        .path_mtu = end->path.mtu_bytes,
        .dest_qp_num = end->peer.qp_num,
        .rq_psn = id->psn,
        .sq_psn = end->peer.psn,
        .max_dest_rd_atomic = id->responder_resources,
        .max_rd_atomic = id->initiator_depth,
        .retry_cnt = id->listen_id ? end->peer.retry_cnt : end->own.retry_cnt,
        .rnr_retry = end->peer.rnr_retry,
        .timeout = id->has_ack_timeout ? id->ack_timeout : end->path.ack_timeout,
    };
    return 0;
}
