/* The host's one device: listing, opening and describing it. */
#include <endian.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runner/preload/descriptors.h"
#include "runner/preload/verbs.h"

#undef ibv_query_port

/* libibverbs exports these for its own tools, and its public headers leave them out. */
int ibv_query_gid_type(struct ibv_context *context, uint8_t port_num, unsigned int index,
                       int *type);
int ibv_read_sysfs_file(const char *dir, const char *file, char *buf, size_t size);

enum {
    /* A locally administered number, so that no program takes the device for a vendor's own. */
    VENDOR_ID = 0x020000,
    MANY = 1 << 24, /* for what the simulator does not limit */
    CLOCK_KHZ = 1000000,
    ACK_DELAY_EXPONENT = 16,
    SUBNET_TIMEOUT_EXPONENT = 18,
    EIGHT_DATA_VLS = 4,
};

static struct ibv_device the_device = {.node_type = IBV_NODE_CA,
                                       .transport_type = IBV_TRANSPORT_IB,
                                       .name = "ibtwin0",
                                       .dev_name = "uverbs0",
                                       .dev_path = "/sys/class/infiniband_verbs/uverbs0",
                                       .ibdev_path = "/sys/class/infiniband/ibtwin0"};

static int describe_device(const char *name, struct ibtwin_device_attr *attr)
{
    return verbs_status(
        verbs_ask(name, VERBS_QUERY_DEVICE, (struct verbs_request){0}, attr, sizeof *attr));
}

STAND_IN struct ibv_device **ibv_get_device_list(int *num_devices)
{
    struct ibv_device **list = calloc(2, sizeof(struct ibv_device *));
    if (list && is_simulated())
        list[0] = &the_device;
    if (num_devices)
        *num_devices = list && list[0];
    return list;
}

STAND_IN void ibv_free_device_list(struct ibv_device **list)
{
    free((void *)list);
}

STAND_IN const char *ibv_get_device_name(struct ibv_device *device)
{
    return device->name;
}

STAND_IN int ibv_get_device_index(struct ibv_device *device)
{
    (void)device;
    return 0;
}

STAND_IN __be64 ibv_get_device_guid(struct ibv_device *device)
{
    (void)device;
    struct ibtwin_device_attr attr;
    return describe_device(__func__, &attr) ? 0 : htobe64(attr.node_guid);
}

/* perftest sends nothing inline on a part that it does not know, so each has a ConnectX's number.
 */
static uint32_t part_id(const char *profile)
{
    static const struct {
        const char *profile;
        uint32_t id;
    } parts[] = {{"connectx-3", 4099}, {"connectx-6", 4123}, {"connectx-7", 4129}};
    enum {
        CONNECTX_5 = 4119
    };
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        if (strcmp(profile, parts[i].profile) == 0)
            return parts[i].id;
    return CONNECTX_5;
}

STAND_IN int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *device_attr)
{
    (void)context;
    struct ibtwin_device_attr attr;
    if (describe_device(__func__, &attr))
        return errno;
    uint64_t read_slots = (uint64_t)attr.max_qp * attr.max_qp_rd_atom;
    *device_attr = (struct ibv_device_attr){
        .fw_ver = "0.0.0",
        .node_guid = htobe64(attr.node_guid),
        .sys_image_guid = htobe64(attr.node_guid),
        .max_mr_size = UINT64_C(1) << 47,
        .page_size_cap = ~UINT64_C(0xfff),
        .vendor_id = VENDOR_ID,
        .vendor_part_id = part_id(attr.board_id),
        .max_qp = (int)attr.max_qp,
        .max_qp_wr = (int)attr.max_qp_wr,
        .device_cap_flags = IBV_DEVICE_BAD_PKEY_CNTR | IBV_DEVICE_CURR_QP_STATE_MOD |
                            IBV_DEVICE_PORT_ACTIVE_EVENT | IBV_DEVICE_SYS_IMAGE_GUID |
                            IBV_DEVICE_RC_RNR_NAK_GEN | IBV_DEVICE_MEM_WINDOW |
                            IBV_DEVICE_MEM_MGT_EXTENSIONS | IBV_DEVICE_MEM_WINDOW_TYPE_2B,
        .max_sge = (int)attr.max_sge,
        .max_sge_rd = (int)attr.max_sge,
        .max_cq = MANY,
        .max_cqe = (int)attr.max_cqe,
        .max_mr = MANY,
        .max_pd = MANY,
        .max_qp_rd_atom = (int)attr.max_qp_rd_atom,
        .max_res_rd_atom = read_slots < INT_MAX ? (int)read_slots : INT_MAX,
        .max_qp_init_rd_atom = (int)attr.max_qp_init_rd_atom,
        .atomic_cap = IBV_ATOMIC_HCA,
        .max_mw = MANY,
        .max_mcast_grp = MANY,
        .max_mcast_qp_attach = MANY,
        .max_total_mcast_qp_attach = MANY,
        .max_ah = MANY,
        .max_srq = MANY,
        .max_srq_wr = (int)attr.max_qp_wr,
        .max_srq_sge = (int)attr.max_sge,
        .max_pkeys = attr.max_pkeys,
        .local_ca_ack_delay = ACK_DELAY_EXPONENT,
        .phys_port_cnt = 1,
    };
    return 0;
}

/* The program may have been built with an older or a newer struct than ours. */
static void copy_sized(void *into, size_t room, const void *from, size_t bytes)
{
    memset(into, 0, room);
    memcpy(into, from, bytes < room ? bytes : room);
}

static int query_device_ex(struct ibv_context *context,
                           const struct ibv_query_device_ex_input *input,
                           struct ibv_device_attr_ex *attr, size_t attr_size)
{
    if (input && input->comp_mask)
        return verbs_status(-EINVAL);
    struct ibv_device_attr_ex whole = {.completion_timestamp_mask = UINT64_MAX,
                                       .hca_core_clock = CLOCK_KHZ,
                                       .phys_port_cnt_ex = 1};
    int error = ibv_query_device(context, &whole.orig_attr);
    whole.device_cap_flags_ex = whole.orig_attr.device_cap_flags;
    copy_sized(attr, attr_size, &whole, sizeof whole);
    return error;
}

static int query_rt_values(struct ibv_context *context, struct ibv_values_ex *values)
{
    (void)context;
    if (values->comp_mask & ~(uint32_t)IBV_VALUES_MASK_RAW_CLOCK)
        return verbs_status(-EINVAL);
    /* As on hardware it is a count of cycles. Reading it takes one, so that a loop on it ends. */
    spend_ps(VERBS_PS_PER_NS);
    values->raw_clock = (struct timespec){.tv_nsec = (long)(virtual_now_ps() / VERBS_PS_PER_NS)};
    return 0;
}

static int query_port(struct ibv_context *context, uint8_t port_num,
                      struct ibv_port_attr *port_attr, size_t port_attr_len)
{
    struct ibtwin_port_attr attr;
    if (port_num != VERBS_PORT)
        return verbs_reject("ibv_query_port", EINVAL, "port_num must be 1, the only port");
    if (verbs_status(verbs_ask("ibv_query_port", VERBS_QUERY_PORT, (struct verbs_request){0}, &attr,
                               sizeof attr)))
        return errno;
    verbs_note_repetition(&verbs_context_of(context)->repetition);
    bool is_roce = attr.link_layer == IBTWIN_LINK_LAYER_ETHERNET;
    struct ibv_port_attr whole = {
        .state = (enum ibv_port_state)attr.state,
        .max_mtu = verbs_mtu_code(attr.active_mtu),
        .active_mtu = verbs_mtu_code(attr.active_mtu),
        .gid_tbl_len = IBTWIN_GID_TABLE_LENGTH,
        .port_cap_flags = attr.port_cap_flags,
        .max_msg_sz = attr.max_msg_sz,
        .bad_pkey_cntr = attr.bad_pkey_cntr,
        .pkey_tbl_len = attr.pkey_tbl_len,
        .lid = attr.lid,
        .sm_lid = attr.sm_lid,
        .lmc = attr.lmc,
        .max_vl_num = is_roce ? 0 : EIGHT_DATA_VLS,
        .subnet_timeout = is_roce ? 0 : SUBNET_TIMEOUT_EXPONENT,
        .active_width = attr.active_width,
        /* As in Linux, a speed that the member cannot hold is given as the highest that it can. */
        .active_speed = attr.active_speed > UINT8_MAX ? 1 << 7 : (uint8_t)attr.active_speed,
        .phys_state = attr.phys_state,
        .link_layer = (uint8_t)attr.link_layer,
        .flags = is_roce ? IBV_QPF_GRH_REQUIRED : 0,
    };
    copy_sized(port_attr, port_attr_len, &whole, sizeof whole);
    return 0;
}

STAND_IN int ibv_query_port(struct ibv_context *context, uint8_t port_num,
                            struct _compat_ibv_port_attr *port_attr)
{
    return query_port(context, port_num, (struct ibv_port_attr *)port_attr,
                      offsetof(struct ibv_port_attr, port_cap_flags2));
}

STAND_IN struct ibv_context *ibv_open_device(struct ibv_device *device)
{
    struct stand_in_context *made = calloc(1, sizeof *made);
    int fd = made ? descriptor_reserve(O_CLOEXEC) : -1;
    if (fd < 0) {
        free(made);
        return NULL;
    }
    made->verbs = (struct verbs_context){.query_port = query_port,
                                         .query_device_ex = query_device_ex,
                                         .query_rt_values = query_rt_values,
                                         .sz = sizeof made->verbs,
                                         .context = {.device = device,
                                                     .ops._compat_query_device = ibv_query_device,
                                                     .ops._compat_query_port = ibv_query_port,

                                                     .async_fd = fd,
                                                     .num_comp_vectors = 1,
                                                     .abi_compat = __VERBS_ABI_IS_EXTENDED}};
    verbs_offer_domains(&made->verbs);
    verbs_offer_memory(&made->verbs);
    verbs_offer_cqs(&made->verbs);
    verbs_offer_qps(&made->verbs);
    verbs_offer_posts(&made->verbs);
    verbs_offer_refusals(&made->verbs);
    if (verbs_make(__func__, VERBS_OPEN, (struct verbs_request){.fd = fd}, made, &made->handle,
                   NULL)) {
        /* It takes no commands, but programs duplicate it and set its flags. */
        made->verbs.context.cmd_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
        return &made->verbs.context;
    }
    int error = errno;
    close(fd);
    return verbs_fail(error);
}

STAND_IN int ibv_close_device(struct ibv_context *context)
{
    struct stand_in_context *whole = verbs_context_of(context);
    close(context->async_fd);
    close(context->cmd_fd);
    /* The simulator refuses only a context that came by fork(), which stays the parent's. */
    if (verbs_destroy(__func__, whole->handle, whole, NULL))
        free(whole);
    return 0;
}

STAND_IN int _ibv_query_gid_ex(struct ibv_context *context, uint32_t port_num, uint32_t gid_index,
                               struct ibv_gid_entry *entry, uint32_t flags, size_t entry_size)
{
    struct ibv_port_attr port = {0};
    if (flags || entry_size < sizeof *entry)
        return verbs_status(-EINVAL);
    if (port_num != VERBS_PORT || gid_index >= IBTWIN_GID_TABLE_LENGTH)
        return verbs_reject("ibv_query_gid", EINVAL, "the only GID is on port 1, at index 0");
    if (gid_index)
        return verbs_status(-ENODATA);
    if (query_port(context, VERBS_PORT, &port, sizeof port))
        return errno;
    *entry = (struct ibv_gid_entry){.port_num = port_num,
                                    .gid_type = port.link_layer == IBV_LINK_LAYER_ETHERNET
                                                    ? IBV_GID_TYPE_ROCE_V2
                                                    : IBV_GID_TYPE_IB};
    return verbs_status(verbs_ask("ibv_query_gid", VERBS_QUERY_GID, (struct verbs_request){0},
                                  &entry->gid, sizeof entry->gid));
}

STAND_IN ssize_t _ibv_query_gid_table(struct ibv_context *context, struct ibv_gid_entry *entries,
                                      size_t max_entries, uint32_t flags, size_t entry_size)
{
    int error = max_entries ? _ibv_query_gid_ex(context, VERBS_PORT, 0, entries, flags, entry_size)
                            : EINVAL;
    return error ? -error : 1;
}

/* To the older calls an empty entry is no error. */
static int query_gid_or_zeros(struct ibv_context *context, uint8_t port_num, uint32_t index,
                              struct ibv_gid_entry *entry)
{
    int error = ibv_query_gid_ex(context, port_num, index, entry, 0);
    return error == ENODATA ? 0 : error;
}

STAND_IN int ibv_query_gid(struct ibv_context *context, uint8_t port_num, int index,
                           union ibv_gid *gid)
{
    struct ibv_gid_entry entry = {0};
    if (query_gid_or_zeros(context, port_num, (uint32_t)index, &entry))
        return -1;
    *gid = entry.gid;
    return 0;
}

/* It gives 1 for RoCE v2, and 0 for the rest. */
STAND_IN int ibv_query_gid_type(struct ibv_context *context, uint8_t port_num, unsigned int index,
                                int *type)
{
    struct ibv_gid_entry entry = {0};
    if (query_gid_or_zeros(context, port_num, index, &entry))
        return -1;
    *type = entry.gid_type == IBV_GID_TYPE_ROCE_V2;
    return 0;
}

STAND_IN int ibv_query_pkey(struct ibv_context *context, uint8_t port_num, int index, __be16 *pkey)
{
    (void)context;
    int64_t result = port_num == VERBS_PORT
                         ? verbs_ask(__func__, VERBS_QUERY_PKEY,
                                     (struct verbs_request){.number = (uint32_t)index}, NULL, 0)
                         : -EINVAL;
    if (verbs_status(result))
        return -1;
    *pkey = htobe16((uint16_t)result);
    return 0;
}

STAND_IN int ibv_get_pkey_index(struct ibv_context *context, uint8_t port_num, __be16 pkey)
{
    struct ibv_port_attr port = {0};
    if (query_port(context, port_num, &port, sizeof port))
        return -1;
    __be16 found;
    for (int i = 0; i < port.pkey_tbl_len; i++)
        if (ibv_query_pkey(context, port_num, i, &found) == 0 && found == pkey)
            return i;
    errno = ENOENT;
    return -1;
}

/* Nothing of the real machine's devices shows. */
STAND_IN int ibv_read_sysfs_file(const char *dir, const char *file, char *buf, size_t size)
{
    struct ibtwin_device_attr attr;
    if (strcmp(dir, the_device.ibdev_path) != 0 || strcmp(file, "board_id") != 0 ||
        describe_device(__func__, &attr)) {
        errno = ENOENT;
        return -1;
    }
    int bytes = snprintf(buf, size, "%s", attr.board_id);
    return (size_t)bytes < size ? bytes : -1;
}
