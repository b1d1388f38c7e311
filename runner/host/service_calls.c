/* The calls for GIDs, P_Keys and multicast. */
#include "runner/host/service_calls.h"

#include "fabric/multicast.h"
#include "hca/services.h"
#include "ibtwin/verbs.h"
#include "runner/host/manager.h"
#include "runner/host/program.h"

struct multicast_keeper {
    struct sweep_listener listener;
    struct multicast *multicast;
};

static void rebuild_tree(struct sweep_listener *listener, const struct sweep_result *sweep)
{
    (void)sweep;
    multicast_rebuild(CONTAINER_OF(listener, struct multicast_keeper, listener)->multicast);
}

/* NULL when memory is out. */
static struct multicast *start_multicast(struct cluster *cluster)
{
    struct multicast_keeper *keeper = arena_alloc(&cluster->kernel->arena, 1, sizeof *keeper);
    struct multicast *multicast = keeper ? multicast_create(cluster->network) : NULL;
    if (multicast) {
        *keeper = (struct multicast_keeper){{.sweep_ended = rebuild_tree}, multicast};
        manager_listen(cluster, &keeper->listener);
    }
    return multicast;
}

bool host_update_membership(const struct host *host, uint16_t lid)
{
    struct cluster *cluster = host->cluster;
    if (!cluster->multicast)
        cluster->multicast = start_multicast(cluster);
    return cluster->multicast && multicast_set_member(cluster->multicast, lid, host->index,
                                                      hca_listens_to(&host->hca, lid));
}

enum ibtwin_status host_set_attached(struct verbs_call *call, struct ibtwin_qp *qp,
                                     const union ibtwin_gid *gid, uint16_t lid, bool is_attached)
{
    enum ibtwin_status status =
        (is_attached ? verbs_attach_mcast : verbs_detach_mcast)(call, qp, gid, lid);
    if (status != IBTWIN_OK)
        return status;
    struct host *host = CONTAINER_OF(call->device, struct host, verbs);
    return host_update_membership(host, hca_group_lid(&host->hca, gid->raw, lid))
               ? IBTWIN_OK
               : verbs_out_of_memory(call);
}

enum ibtwin_status ibtwin_attach_mcast(struct ibtwin_program *self, struct ibtwin_qp *qp,
                                       const union ibtwin_gid *gid, uint16_t lid)
{
    PROGRAM_NEEDS(self, gid);
    return PROGRAM_ACT(self, "attach_mcast", host_set_attached(&self->call, qp, gid, lid, true));
}

enum ibtwin_status ibtwin_detach_mcast(struct ibtwin_program *self, struct ibtwin_qp *qp,
                                       const union ibtwin_gid *gid, uint16_t lid)
{
    PROGRAM_NEEDS(self, gid);
    return PROGRAM_ACT(self, "detach_mcast", host_set_attached(&self->call, qp, gid, lid, false));
}

enum ibtwin_status ibtwin_query_gid(struct ibtwin_program *self, uint32_t index,
                                    union ibtwin_gid *gid)
{
    PROGRAM_NEEDS(self, gid);
    return PROGRAM_CALL(self, "query_gid", verbs_query_gid(&self->call, index, gid));
}

enum ibtwin_status ibtwin_query_pkey(struct ibtwin_program *self, uint32_t index, uint16_t *pkey)
{
    PROGRAM_NEEDS(self, pkey);
    return PROGRAM_CALL(self, "query_pkey", verbs_query_pkey(&self->call, index, pkey));
}

static enum ibtwin_status find_group(struct ibtwin_program *self, const char *name,
                                     union ibtwin_gid *gid, uint16_t *lid)
{
    const struct group_description *group = scenario_group(self->cluster->scenario, name);
    if (!group)
        return verbs_refuse(&self->call, IBTWIN_ENOENT, "the scenario has no group \"%s\"", name);
    *gid = group->mgid.gid;
    *lid = (uint16_t)group->mlid;
    return IBTWIN_OK;
}

enum ibtwin_status ibtwin_find_group(struct ibtwin_program *self, const char *group,
                                     union ibtwin_gid *gid, uint16_t *lid)
{
    PROGRAM_NEEDS(self, group && gid && lid);
    return PROGRAM_CALL(self, "find_group", find_group(self, group, gid, lid));
}
