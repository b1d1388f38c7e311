/* Serves librdmacm's calls, as Linux's ucma does. A channel is a file, and an ID a number. */
#include <errno.h>
#include <poll.h>
#include <stdio.h>

#include "hca/services.h"
#include "runner/host/cm_groups.h"
#include "runner/host/process/descriptor.h"
#include "runner/preload/message_cm.h"

enum {
    MOST_ACK_TIMEOUT = 31
};

struct channel_file {
    struct open_file file;
    struct ibtwin_cm_channel channel;
    uint32_t waiter_count; /* of threads in rdma_get_cm_event() */
    char awaited[160];     /* by those; kept up to date, since other threads may act meanwhile */
};

static struct channel_file *file_of(struct ibtwin_cm_channel *channel)
{
    return CONTAINER_OF(channel, struct channel_file, channel);
}

static uint32_t readiness(const struct open_file *file)
{
    return CONST_CONTAINER_OF(file, struct channel_file, file)->channel.first ? POLLIN : 0;
}

static void closed(struct process_thread *thread, struct open_file *file)
{
    (void)thread;
    cm_channel_close(&CONTAINER_OF(file, struct channel_file, file)->channel);
}

/* In the order of blame: first what the program itself has left undone. */
static const struct {
    enum cm_state state;
    const char *words;
} dues[] = {
    {CM_GOT_REQ, "an event, without having accepted or rejected the request of"},
    {CM_GOT_REP, "an event, without having called rdma_establish for the reply of"},
    {CM_GOT_DREQ, "an event, without having called rdma_disconnect to answer"},
    {CM_ASKING_FOR_PATH, "a path record for the way to"},
    {CM_SENT_REQ, "an answer to its connection request to"},
    {CM_SENT_REP, "the confirmation (RTU) of its connection with"},
    {CM_SENT_DREQ, "an answer to its request to disconnect from"},
    {CM_ESTABLISHED, "the end of its connection with"},
};

static void describe(const struct open_file *file, uint32_t events, char *text, size_t text_bytes)
{
    (void)events;
    const struct ibtwin_cm_id *id =
        CONST_CONTAINER_OF(file, struct channel_file, file)->channel.ids;
    const struct ibtwin_cm_id *listener = NULL, *blamed = NULL;
    size_t rank = COUNT_OF(dues);
    for (; id; id = id->next) {
        if (id->state == ID_LISTENING)
            listener = id;
        for (size_t i = 0; id->peer && i < rank; i++) {
            if (id->end.state == dues[i].state) {
                blamed = id;
                rank = i;
            }
        }
    }
    char listening[48] = "";
    if (listener)
        snprintf(listening, sizeof listening, "%sa connection request on port %u",
                 blamed ? ", or " : "", listener->local.port);
    if (blamed)
        snprintf(text, text_bytes, "%s %s%s", dues[rank].words, host_name(blamed->peer), listening);
    else
        snprintf(text, text_bytes, "%s", listener ? listening : "an event on an rdma_cm channel");
}

static const struct file_type channel_type = {
    .name = "rdma_cm channel", .readiness = readiness, .closed = closed, .describe = describe};

static struct channel_file *find_channel(const struct process *process, int32_t fd)
{
    struct open_file *file = descriptor_find(process, fd, &channel_type);
    return file ? CONTAINER_OF(file, struct channel_file, file) : NULL;
}

static void update_awaited(struct channel_file *file)
{
    if (file->waiter_count)
        describe(&file->file, POLLIN, file->awaited, sizeof file->awaited);
}

static int64_t create_channel(struct process *process, int32_t fd)
{
    struct channel_file *file = process_alloc(process, 1, sizeof *file);
    if (!file)
        return -ENOMEM;
    file->file.type = &channel_type;
    cm_channel_init(&file->channel, process->host);
    return descriptor_install(process, fd, &file->file);
}

static int64_t create_id(struct channel_file *file, const struct cm_call *call,
                         struct ibtwin_cm_id **id)
{
    int32_t space = call->value;
    bool is_for_datagrams = space == PORT_SPACE_UDP || space == PORT_SPACE_IPOIB;
    if (space != PORT_SPACE_TCP && space != PORT_SPACE_IB && !is_for_datagrams)
        return -EINVAL;
    /* Only InfiniBand's own port space leaves a choice. */
    uint32_t type = is_for_datagrams ? IBTWIN_QPT_UD : IBTWIN_QPT_RC;
    if (space == PORT_SPACE_IB)
        type = call->type;
    if (type < IBTWIN_QPT_RC || type > IBTWIN_QPT_UD)
        return -EINVAL;
    *id = cm_id_create(&file->channel, (enum port_space)space, (enum ibtwin_qp_type)type);
    return *id ? 0 : -ENOMEM;
}

/* As in Linux, it waits on if another thread closes the channel. */
static int64_t get_event(struct process_thread *thread, struct channel_file *file, bool may_block,
                         struct cm_answer *answer, struct ibtwin_cm_id **id)
{
    struct ibtwin_cm_event event;
    while (!cm_channel_take(&file->channel, &event)) {
        if (!may_block)
            return -EAGAIN;
        file->waiter_count++;
        update_awaited(file);
        int64_t result = descriptor_wait(thread, cm_channel_has_event, &file->channel, TIME_NEVER,
                                         file->awaited);
        file->waiter_count--;
        if (result < 0)
            return result;
    }
    (event.listen_id ? event.listen_id : event.id)->unacknowledged_events++;
    answer->event.type = event.event;
    answer->event.listen_id = event.listen_id ? event.listen_id->end.id : 0;
    answer->event.status = event.status;
    answer->event.param = event.param;
    *id = event.id;
    return 0;
}

static bool is_all_acknowledged(struct ibtwin_program *program, void *id)
{
    (void)program;
    return !((const struct ibtwin_cm_id *)id)->unacknowledged_events;
}

static int64_t await_acknowledgements(struct process_thread *thread, struct ibtwin_cm_id *id)
{
    return descriptor_wait(thread, is_all_acknowledged, id, TIME_NEVER,
                           "rdma_ack_cm_event on every event that was got for this ID");
}

static struct cm_address address_of(struct cm_socket_address address)
{
    return (struct cm_address){address.ip, address.port};
}

static int32_t set_option(struct ibtwin_cm_id *id, uint32_t operation, int32_t value)
{
    if (operation == CM_CALL_SET_TOS) {
        id->type_of_service = (uint8_t)value;
    } else if (operation == CM_CALL_SET_REUSEADDR) {
        if (value ? id->state == ID_LISTENING : id->state != ID_NEW)
            return -EINVAL;
        id->reuses_address = value;
    } else {
        if (id->type != IBTWIN_QPT_RC || value < 0 || value > MOST_ACK_TIMEOUT)
            return -EINVAL;
        id->has_ack_timeout = true;
        id->ack_timeout = (uint8_t)value;
    }
    return 0;
}

static int64_t migrate(const struct process *process, struct ibtwin_cm_id *id, int32_t fd)
{
    struct channel_file *file = find_channel(process, fd);
    if (!file)
        return -EINVAL;
    struct channel_file *former = file_of(id->channel);
    cm_id_migrate(id, &file->channel);
    update_awaited(former);
    return 0;
}

static int64_t use_id(const struct process *process, struct ibtwin_cm_id *id, uint32_t operation,
                      const struct cm_call *call, struct cm_answer *answer)
{
    uint64_t timeout_ps =
        call->value > 0 ? min_u64((uint64_t)call->value * IBTWIN_MS, TIME_MAX_PS) : 0;
    switch (operation) {
    case CM_CALL_DESTROY_ID:
        cm_id_destroy(id);
        return 0;
    case CM_CALL_MIGRATE:
        return migrate(process, id, call->value);
    case CM_CALL_BIND:
        return cm_id_bind(id, address_of(call->local));
    case CM_CALL_LISTEN:
        return cm_id_listen(id, call->value);
    case CM_CALL_RESOLVE_ADDR:
        return cm_id_resolve_address(id, address_of(call->local), address_of(call->remote),
                                     timeout_ps);
    case CM_CALL_RESOLVE_ROUTE:
        return cm_id_resolve_route(id, timeout_ps);
    case CM_CALL_CONNECT:
        return cm_id_connect(id, &call->param);
    case CM_CALL_ACCEPT:
        return cm_id_accept(id, &call->param);
    case CM_CALL_REJECT:
        return cm_id_reject(id, &call->param);
    case CM_CALL_ESTABLISH:
        return cm_id_establish(id);
    case CM_CALL_DISCONNECT:
        return cm_id_disconnect(id);
    case CM_CALL_NOTIFY:
        return cm_id_notify(id);
    case CM_CALL_QP_ATTR:
        return cm_id_qp_attr(id, (enum ibtwin_qp_state)call->value, &answer->qp.attr,
                             &answer->qp.mask);
    case CM_CALL_JOIN:
        return cm_id_join(id, &call->group);
    case CM_CALL_SET_TOS:
    case CM_CALL_SET_REUSEADDR:
    case CM_CALL_SET_ACK_TIMEOUT:
        return set_option(id, operation, call->value);
    default:
        return -ENOSYS;
    }
}

/* Its ID may be destroyed already, and its channel closed. */
static int64_t acknowledge(struct host *host, uint32_t number)
{
    struct ibtwin_cm_id *id = cm_id_find(host, number);
    if (!id || !id->unacknowledged_events)
        return -EINVAL;
    id->unacknowledged_events--;
    host_changed(host);
    return 0;
}

static struct cm_id_view view_of(const struct ibtwin_cm_id *id)
{
    const struct hca *hca = &id->end.host->hca;
    struct cm_id_view view = {
        .id = id->end.id,
        .local = {id->local.ip, id->local.port},
        .remote = {id->remote.ip, id->remote.port},
        .has_device = id->has_device,
        .has_route = id->has_route,
        .packet_lifetime =
            id->end.path.ack_timeout ? id->end.path.ack_timeout - 1 : CM_PACKET_LIFETIME,
        .pkey = cm_id_pkey(id),
        .slid = hca_visible_lid(hca, id->end.path.local_lid),
        .mtu_bytes = id->end.path.mtu_bytes,
        .path = cm_id_ah_attr(id),
    };
    hca_make_gid(hca, view.sgid.raw);
    if (id->peer)
        hca_make_gid(&id->peer->hca, view.path.grh.dgid.raw);
    return view;
}

/* Gives the ID that the call was about, if any. */
static int64_t use_channel(struct process_thread *thread, uint32_t operation,
                           const struct cm_call *call, struct cm_answer *answer,
                           struct ibtwin_cm_id **id)
{
    struct channel_file *file = find_channel(thread->process, call->fd);
    if (!file)
        return -EBADF;
    if (operation == CM_CALL_CREATE_ID)
        return create_id(file, call, id);
    if (operation == CM_CALL_GET_EVENT)
        return get_event(thread, file, call->value, answer, id);
    struct ibtwin_cm_id *named = cm_id_find(thread->process->host, call->id);
    if (!named || named->state == ID_DESTROYED || named->channel != &file->channel)
        return -EINVAL;
    *id = named;
    return use_id(thread->process, named, operation, call, answer);
}

static int64_t serve(struct process_thread *thread, uint32_t operation, struct call_body *body)
{
    struct cm_call call;
    struct cm_answer *answer = body->bytes;
    memcpy(&call, body->bytes, sizeof call);
    memset(answer, 0, sizeof *answer);
    if (operation == CM_CALL_CREATE_CHANNEL)
        return create_channel(thread->process, call.fd);
    if (operation == CM_CALL_ACK_EVENT)
        return acknowledge(thread->process->host, call.id);
    if (operation == CM_CALL_AWAIT_ACKS) {
        struct ibtwin_cm_id *id = cm_id_find(thread->process->host, call.id);
        return id ? await_acknowledgements(thread, id) : -EINVAL;
    }
    /* What the peer can see has a timing to explore. */
    if (operation >= CM_CALL_CONNECT && operation <= CM_CALL_DISCONNECT &&
        program_dawdle(thread->program) != IBTWIN_OK)
        return -ECANCELED;
    struct ibtwin_cm_id *id = NULL;
    int64_t result = use_channel(thread, operation, &call, answer, &id);
    if (!id)
        return result;
    update_awaited(file_of(id->channel));
    answer->view = view_of(id);
    body->reply_bytes = sizeof *answer;
    return result;
}

const struct call_family cm_calls = {.serve = serve};
