/* librdmacm: joining and leaving groups. */
#include <stdlib.h>
#include <string.h>

#include "runner/preload/cm.h"

/*
 * An MGID stands for itself, and an IPv4 address becomes ::ffff:a.b.c.d. AF_IB keeps its GID where
 * AF_INET6 keeps its address.
 */
static int read_group(const struct sockaddr *from, union ibtwin_gid *group)
{
    struct sockaddr_in6 six = {0};
    struct cm_socket_address four = {0};
    if (from && (from->sa_family == AF_INET6 || from->sa_family == AF_IB))
        memcpy(&six, from, sizeof six);
    bool is_gid = six.sin6_family == AF_IB;
    if (IN6_IS_ADDR_MULTICAST(&six.sin6_addr) ||
        (is_gid && !IN6_IS_ADDR_UNSPECIFIED(&six.sin6_addr))) {
        memcpy(group, &six.sin6_addr, sizeof *group);
        return 0;
    }
    if (!is_gid && cm_read_address(from, &four))
        return -1;
    const uint32_t words[] = {0, 0, htonl(0xFFFF), htonl(four.ip)};
    memcpy(group, words, sizeof *group);
    return 0;
}

static struct membership **find(struct rdma_cm_id *id, const union ibtwin_gid *address,
                                bool must_be_unanswered)
{
    struct membership **link = &library_id_of(id)->memberships;
    while (*link && (memcmp(&(*link)->address, address, sizeof *address) != 0 ||
                     (must_be_unanswered && (*link)->is_answered)))
        link = &(*link)->next;
    return link;
}

static int join(const char *name, struct rdma_cm_id *id, const struct sockaddr *address,
                bool is_send_only, void *context)
{
    struct cm_call call = {0};
    struct membership *member = read_group(address, &call.group) ? NULL : malloc(sizeof *member);
    if (!member)
        return -1;
    struct membership **link = &library_id_of(id)->memberships;
    while (*link)
        link = &(*link)->next;
    *member = (struct membership){
        .address = call.group, .context = context, .is_send_only = is_send_only};
    *link = member;
    if (!cm_call(name, id, CM_CALL_JOIN, call, NULL))
        return cm_complete(name, id);
    *link = member->next;
    free(member);
    return -1;
}

STAND_IN int rdma_join_multicast(struct rdma_cm_id *id, struct sockaddr *addr, void *context)
{
    return join(__func__, id, addr, false, context);
}

STAND_IN int rdma_join_multicast_ex(struct rdma_cm_id *id,
                                    struct rdma_cm_join_mc_attr_ex *mc_join_attr, void *context)
{
    if (mc_join_attr->comp_mask >= RDMA_CM_JOIN_MC_ATTR_RESERVED)
        return cm_fail(ENOTSUP);
    if (mc_join_attr->comp_mask !=
            (RDMA_CM_JOIN_MC_ATTR_ADDRESS | RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS) ||
        mc_join_attr->join_flags >= RDMA_MC_JOIN_FLAG_RESERVED)
        return cm_fail(EINVAL);
    return join(__func__, id, mc_join_attr->addr,
                mc_join_attr->join_flags == RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER, context);
}

bool cm_take_join(struct rdma_cm_event *event, const union ibtwin_gid *address)
{
    struct membership *member = *find(event->id, address, true);
    struct rdma_ud_param *param = &event->param.ud;
    if (!member)
        return false;
    param->private_data = member->context;
    param->private_data_len = 0;
    member->is_answered = true;
    member->gid = param->ah_attr.grh.dgid;
    member->lid = param->ah_attr.dlid;
    member->is_attached = !event->status && event->id->qp && !member->is_send_only;
    if (member->is_attached &&
        cm_fail(ibv_attach_mcast(event->id->qp, &param->ah_attr.grh.dgid, member->lid))) {
        event->event = RDMA_CM_EVENT_MULTICAST_ERROR;
        event->status = -1;
    }
    return true;
}

STAND_IN int rdma_leave_multicast(struct rdma_cm_id *id, struct sockaddr *addr)
{
    union ibtwin_gid address;
    if (read_group(addr, &address))
        return -1;
    struct membership **link = find(id, &address, false);
    struct membership *member = *link;
    if (!member)
        return cm_fail(EADDRNOTAVAIL);
    *link = member->next;
    if (member->is_attached && id->qp)
        ibv_detach_mcast(id->qp, &member->gid, member->lid);
    free(member);
    return 0;
}
