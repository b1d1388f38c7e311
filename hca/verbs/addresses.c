/* Global routes, the port's GID and P_Keys, and multicast groups. */
#include "hca/services.h"
#include "hca/verbs/internal.h"

enum ibtwin_status route_keep(struct verbs_call *call, const struct ibtwin_ah_attr *attr,
                              const struct wire_grh **grh)
{
    *grh = NULL;
    if (!attr->is_global)
        return IBTWIN_OK;
    const struct ibtwin_global_route *route = &attr->grh;
    TRY(check_limit(call, "sgid_index", route->sgid_index, 0, 0));
    TRY(check_limit(call, "flow_label", route->flow_label, 0, WIRE_MAX_FLOW_LABEL));
    struct wire_grh header = {.traffic_class = route->traffic_class,
                              .hop_limit = route->hop_limit,
                              .flow_label = route->flow_label};
    memcpy(header.dest_gid, route->dgid.raw, WIRE_GID_BYTES);
    *grh = hca_keep_grh(call->device->hca, header);
    return *grh ? IBTWIN_OK : verbs_out_of_memory(call);
}

enum ibtwin_status verbs_query_gid(struct verbs_call *call, uint32_t index, union ibtwin_gid *gid)
{
    TRY(check_limit(call, "index", index, 0, 0));
    wire_make_gid(gid->raw, WIRE_SUBNET_PREFIX, call->device->hca->guid);
    return IBTWIN_OK;
}

enum ibtwin_status verbs_query_pkey(struct verbs_call *call, uint32_t index, uint16_t *pkey)
{
    struct pkey_table table = hca_pkeys(call->device->hca);
    TRY(check_limit(call, "index", index, 0, PKEY_TABLE_LENGTH - 1));
    *pkey = index < table.count ? table.keys[index] : 0;
    return IBTWIN_OK;
}

static enum ibtwin_status check_group(struct verbs_call *call, const struct ibtwin_qp *qp,
                                      const union ibtwin_gid *gid, uint16_t lid)
{
    TRY(object_check(call, qp, "QP"));
    if (qp->init.qp_type != IBTWIN_QPT_UD)
        return verbs_refuse(call, IBTWIN_EINVAL, "%s is not UD, and only UD has multicast",
                            qp->hca_qp->name);
    if (gid->raw[0] != WIRE_MULTICAST_GID_MARK)
        return verbs_refuse(call, IBTWIN_EINVAL, "a multicast GID must start with 0xff");
    return check_limit(call, "lid", lid, WIRE_FIRST_MULTICAST_LID, WIRE_PERMISSIVE_LID - 1);
}

enum ibtwin_status verbs_attach_mcast(struct verbs_call *call, struct ibtwin_qp *qp,
                                      const union ibtwin_gid *gid, uint16_t lid)
{
    TRY(check_group(call, qp, gid, lid));
    return hca_attach(qp->hca_qp, gid->raw, lid) ? IBTWIN_OK : verbs_out_of_memory(call);
}

enum ibtwin_status verbs_detach_mcast(struct verbs_call *call, struct ibtwin_qp *qp,
                                      const union ibtwin_gid *gid, uint16_t lid)
{
    TRY(check_group(call, qp, gid, lid));
    return hca_detach(qp->hca_qp, gid->raw, lid)
               ? IBTWIN_OK
               : verbs_refuse(call, IBTWIN_EINVAL, "%s is not attached to that group",
                              qp->hca_qp->name);
}
