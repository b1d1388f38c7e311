#include "runner/host/cm_groups.h"

#include <errno.h>

#include "hca/services.h"

/* A link-local MGID starts with a signature, and goes on with the P_Key. */
#define IPV4_GROUP_PREFIX UINT64_C(0xFF12401B00000000)
#define ASSIGNED_GROUP_PREFIX UINT64_C(0xFF12A01B00000000)

enum {
    IP_GROUP_MASK = 0x0FFFFFFF,
    RDMA_CM_MARK = 1, /* keeps these groups apart from IPoIB's */
};

/* One that the scenario does not have. */
struct cm_group {
    struct cm_group *next;
    union ibtwin_gid gid;
    uint16_t lid;
};

static bool is_same_gid(const union ibtwin_gid *a, const union ibtwin_gid *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

static uint32_t next_free_lid(const struct cluster *cluster)
{
    uint32_t lid = cluster->cm_groups ? cluster->cm_groups->lid + 1U : WIRE_FIRST_MULTICAST_LID;
    while (scenario_has_group_lid(cluster->scenario, lid))
        lid++;
    return lid;
}

/* 0 when LIDs or memory have run out. */
static uint16_t lid_of_group(struct cluster *cluster, const union ibtwin_gid *gid)
{
    const struct scenario *scenario = cluster->scenario;
    for (uint32_t i = 0; i < scenario->group_count; i++)
        if (is_same_gid(&scenario->groups[i].mgid.gid, gid))
            return (uint16_t)scenario->groups[i].mlid;
    for (const struct cm_group *group = cluster->cm_groups; group; group = group->next)
        if (is_same_gid(&group->gid, gid))
            return group->lid;
    uint32_t lid = next_free_lid(cluster);
    struct cm_group *group =
        wire_is_multicast_lid(lid) ? arena_alloc(&cluster->kernel->arena, 1, sizeof *group) : NULL;
    if (!group)
        return 0;
    *group = (struct cm_group){cluster->cm_groups, *gid, (uint16_t)lid};
    cluster->cm_groups = group;
    return group->lid;
}

static union ibtwin_gid infiniband_gid(const struct ibtwin_cm_id *id, union ibtwin_gid address)
{
    if (!ip_is_in_gid(address.raw))
        return address;
    uint32_t ip = ip_of_gid(address.raw);
    uint64_t pkey = (uint64_t)(cm_id_pkey(id) | WIRE_PKEY_FULL_MEMBER) << 16;
    uint64_t mark = id->port_space == PORT_SPACE_UDP ? RDMA_CM_MARK : 0;
    if (ip)
        wire_make_gid(address.raw, IPV4_GROUP_PREFIX | pkey | mark, ip & IP_GROUP_MASK);
    else
        wire_make_gid(address.raw, ASSIGNED_GROUP_PREFIX | pkey,
                      next_free_lid(id->end.host->cluster));
    return address;
}

int32_t cm_id_join(struct ibtwin_cm_id *id, const union ibtwin_gid *address)
{
    struct cluster *cluster = id->end.host->cluster;
    bool is_roce = cluster->scenario->is_roce;
    union ibtwin_gid gid = is_roce ? *address : infiniband_gid(id, *address);
    if (!cm_id_is_datagram(id) || !id->has_device || !ip_is_group_gid(gid.raw) ||
        (id->state != ID_BOUND && id->state != ID_HAS_ADDRESS))
        return -EINVAL;
    struct ibtwin_cm_event event = {
        .event = IBTWIN_CM_EVENT_MULTICAST_JOIN,
        .param = {.private_data_len = sizeof *address,
                  .qp_num = IBTWIN_MULTICAST_QPN,
                  .qkey = cm_id_qkey(id),
                  .ah_attr = {.dlid = is_roce ? 0 : lid_of_group(cluster, &gid),
                              .is_global = true,
                              .grh.dgid = gid}},
    };
    memcpy(event.param.private_data, address, sizeof *address);
    if (!is_roce && !event.param.ah_attr.dlid) {
        event.event = IBTWIN_CM_EVENT_MULTICAST_ERROR;
        event.status = -ENOMEM;
    }
    cm_id_post(id, &event);
    return 0;
}
