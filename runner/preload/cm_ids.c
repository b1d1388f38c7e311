/* librdmacm: the device, and the making, moving and options of IDs. */
#include <stdlib.h>
#include <string.h>

#include "runner/preload/cm.h"

enum {
    SELECTS_EXACTLY = 2
};

static struct cm_device device;
static struct library_id **ids; /* by number */
static size_t id_capacity;

const struct cm_device *cm_device(void)
{
    if (device.context)
        return &device;
    struct ibv_device **list = ibv_get_device_list(NULL);
    struct ibv_context *context = list && list[0] ? ibv_open_device(list[0]) : NULL;
    if (list)
        ibv_free_device_list(list);
    struct ibv_device_attr attr;
    struct ibv_pd *pd = context && !ibv_query_device(context, &attr) ? ibv_alloc_pd(context) : NULL;
    /* Another thread may have been quicker. */
    if (pd && !device.context) {
        device = (struct cm_device){context, pd, (uint8_t)attr.max_qp_rd_atom,
                                    (uint8_t)attr.max_qp_init_rd_atom};
        return &device;
    }
    if (pd)
        ibv_dealloc_pd(pd);
    if (context)
        ibv_close_device(context);
    errno = ENODEV;
    return device.context ? &device : NULL;
}

STAND_IN struct ibv_context **rdma_get_devices(int *num_devices)
{
    struct ibv_context **list = cm_device() ? calloc(2, sizeof(struct ibv_context *)) : NULL;
    if (list)
        list[0] = device.context;
    if (num_devices)
        *num_devices = list != NULL;
    return list;
}

STAND_IN void rdma_free_devices(struct ibv_context **list)
{
    free(list);
}

static void update_path(struct library_id *self, const struct cm_id_view *view)
{
    const struct rdma_ib_addr *addresses = &self->id.route.addr.addr.ibaddr;
    self->path = (struct ibv_sa_path_rec){
        .dgid = addresses->dgid,
        .sgid = addresses->sgid,
        .dlid = htons(view->path.dlid),
        .slid = htons(view->slid),
        .hop_limit = view->path.grh.hop_limit,
        .traffic_class = view->path.grh.traffic_class,
        .reversible = 1,
        .numb_path = 1,
        .pkey = addresses->pkey,
        .sl = view->path.sl,
        .mtu_selector = SELECTS_EXACTLY,
        .mtu = (uint8_t)verbs_mtu_code(view->mtu_bytes),
        .packet_life_time_selector = SELECTS_EXACTLY,
        .packet_life_time = view->packet_lifetime,
    };
    self->id.route.path_rec = &self->path;
    self->id.route.num_paths = 1;
}

int cm_update(struct rdma_cm_id *id, const struct cm_id_view *view)
{
    struct library_id *self = library_id_of(id);
    struct rdma_addr *addresses = &id->route.addr;
    if (view->local.port)
        cm_write_address(&addresses->src_storage, self->family, view->local);
    if (view->remote.ip || view->remote.port)
        cm_write_address(&addresses->dst_storage, self->family, view->remote);
    if (!view->has_device)
        return 0;
    memcpy(&addresses->addr.ibaddr.sgid, &view->sgid, sizeof view->sgid);
    memcpy(&addresses->addr.ibaddr.dgid, &view->path.grh.dgid, sizeof view->sgid);
    addresses->addr.ibaddr.pkey = htons(view->pkey);
    if (view->has_route)
        update_path(self, view);
    if (id->verbs)
        return 0;
    if (!cm_device())
        return -1;
    id->verbs = device.context;
    id->pd = device.pd;
    id->port_num = 1;
    return 0;
}

int cm_call(const char *name, struct rdma_cm_id *id, enum cm_operation operation,
            struct cm_call call, struct cm_answer *answer)
{
    struct cm_answer spare;
    answer = answer ? answer : &spare;
    call.fd = id->channel->fd;
    call.id = library_id_of(id)->number;
    int64_t result =
        simulator_call(name, FAMILY_CM, operation, &call, sizeof call, answer, sizeof *answer);
    return result < 0 ? (int)with_errno(result) : cm_update(id, &answer->view);
}

struct rdma_cm_id *cm_id_with_number(uint32_t number)
{
    return number < id_capacity && ids[number] ? &ids[number]->id : NULL;
}

/* A lasting copy of the draft. Without memory, the simulator's ID is destroyed. */
static struct rdma_cm_id *keep(struct library_id *draft)
{
    if (draft->number >= id_capacity) {
        size_t capacity = 2 * ((size_t)draft->number + 1);
        struct library_id **grown = realloc(ids, capacity * sizeof(struct library_id *));
        if (grown) {
            memset(grown + id_capacity, 0, (capacity - id_capacity) * sizeof(struct library_id *));
            ids = grown;
            id_capacity = capacity;
        }
    }
    struct library_id *self = draft->number < id_capacity ? malloc(sizeof *self) : NULL;
    if (!self) {
        cm_call("rdma_destroy_id", &draft->id, CM_CALL_DESTROY_ID, (struct cm_call){0}, NULL);
        errno = ENOMEM;
        return NULL;
    }
    *self = *draft;
    ids[self->number] = self;
    return &self->id;
}

struct rdma_cm_id *cm_adopt_id(const struct rdma_cm_id *listener, uint32_t number)
{
    return keep(&(struct library_id){.id = {.channel = listener->channel,
                                            .context = listener->context,
                                            .ps = listener->ps,
                                            .qp_type = listener->qp_type},
                                     .number = number,
                                     .family = AF_INET});
}

int cm_create_id(const char *name, struct rdma_event_channel *channel, struct rdma_cm_id **id,
                 enum rdma_port_space port_space, enum ibv_qp_type type)
{
    if (type == IBV_QPT_XRC_SEND || type == IBV_QPT_XRC_RECV)
        return cm_refuse("rdma_cm with XRC");
    struct library_id draft = {
        .id = {.channel = channel ? channel : rdma_create_event_channel(),
               .ps = port_space,
               .qp_type = type},
        .family = AF_INET,
        .is_synchronous = !channel,
    };
    if (!draft.id.channel)
        return -1;
    struct cm_answer answer;
    struct rdma_cm_id *made = NULL;
    if (!cm_call(name, &draft.id, CM_CALL_CREATE_ID,
                 (struct cm_call){.value = (int32_t)port_space, .type = type}, &answer)) {
        draft.number = answer.view.id;
        made = keep(&draft);
    }
    if (made) {
        *id = made;
        return 0;
    }
    int error = errno;
    if (!channel)
        rdma_destroy_event_channel(draft.id.channel);
    return cm_fail(error);
}

STAND_IN int rdma_create_id(struct rdma_event_channel *channel, struct rdma_cm_id **id,
                            void *context, enum rdma_port_space ps)
{
    bool is_for_datagrams = ps == RDMA_PS_UDP || ps == RDMA_PS_IPOIB;
    if (cm_create_id(__func__, channel, id, ps, is_for_datagrams ? IBV_QPT_UD : IBV_QPT_RC))
        return -1;
    (*id)->context = context;
    return 0;
}

static void await_acknowledgements(const char *name, const struct library_id *self)
{
    struct cm_call call = {.id = self->number};
    while (simulator_call(name, FAMILY_CM, CM_CALL_AWAIT_ACKS, &call, sizeof call, NULL, 0) ==
           -EINTR)
        continue;
}

STAND_IN int rdma_destroy_id(struct rdma_cm_id *id)
{
    struct library_id *self = library_id_of(id);
    if (cm_call(__func__, id, CM_CALL_DESTROY_ID, (struct cm_call){0}, NULL))
        return -1;
    cm_drop_event(id);
    await_acknowledgements(__func__, self);
    if (self->is_synchronous)
        rdma_destroy_event_channel(id->channel);
    for (struct membership *member = self->memberships, *next; member; member = next) {
        next = member->next;
        free(member);
    }
    ids[self->number] = NULL;
    free(self);
    return 0;
}

STAND_IN int rdma_migrate_id(struct rdma_cm_id *id, struct rdma_event_channel *channel)
{
    struct library_id *self = library_id_of(id);
    if (!channel && self->is_synchronous)
        return cm_fail(EINVAL);
    struct rdma_event_channel *from = id->channel;
    struct rdma_event_channel *to = channel ? channel : rdma_create_event_channel();
    if (!to)
        return -1;
    if (cm_call(__func__, id, CM_CALL_MIGRATE, (struct cm_call){.value = to->fd}, NULL)) {
        int error = errno;
        if (!channel)
            rdma_destroy_event_channel(to);
        return cm_fail(error);
    }
    id->channel = to;
    if (self->is_synchronous) {
        cm_drop_event(id);
        rdma_destroy_event_channel(from);
    }
    self->is_synchronous = !channel;
    await_acknowledgements(__func__, self);
    return 0;
}

STAND_IN int rdma_set_option(struct rdma_cm_id *id, int level, int optname, void *optval,
                             size_t optlen)
{
    if (level == RDMA_OPTION_IB && optname == RDMA_OPTION_IB_PATH)
        return cm_refuse("rdma_set_option with RDMA_OPTION_IB_PATH");
    if (level != RDMA_OPTION_ID || optname < 0 || optname > RDMA_OPTION_ID_ACK_TIMEOUT)
        return cm_fail(ENOSYS);
    bool is_byte = optname == RDMA_OPTION_ID_TOS || optname == RDMA_OPTION_ID_ACK_TIMEOUT;
    if (!optval || optlen != (is_byte ? sizeof(uint8_t) : sizeof(int)))
        return cm_fail(EINVAL);
    struct cm_call call = {.value = is_byte ? *(const uint8_t *)optval : *(const int *)optval};
    if (optname == RDMA_OPTION_ID_AFONLY)
        return call.value ? cm_refuse("rdma_set_option with RDMA_OPTION_ID_AFONLY") : 0;
    if (optname == RDMA_OPTION_ID_REUSEADDR)
        return cm_call(__func__, id, CM_CALL_SET_REUSEADDR, call, NULL);
    return cm_call(__func__, id,
                   optname == RDMA_OPTION_ID_TOS ? CM_CALL_SET_TOS : CM_CALL_SET_ACK_TIMEOUT, call,
                   NULL);
}
