/* Global routes, the port's GID and P_Keys, and multicast groups. */
#include "hca/services.h"
#include "hca/verbs/internal.h"

const struct finding_kind lid_on_roce = {
    "lid_on_roce", SEVERITY_ERROR,
    "RoCE has no LIDs. Exchange GIDs too, and give the peer's as dgid with is_global set, which "
    "also works on InfiniBand. In a step, add \"dgid\": \"gid(HOST)\"; in a connection, leave dlid "
    "out."};

struct hca_address route_address(const struct hca *hca, const struct ibtwin_ah_attr *attr)
{
    const struct port *port = hca->port;
    if (port->is_ethernet)
        return (struct hca_address){.dlid = ip_key_of_gid(attr->grh.dgid.raw), .sl = attr->sl};
    return (struct hca_address){attr->dlid, attr->sl,
                                (uint8_t)(attr->src_path_bits % (1U << port->lmc))};
}

enum ibtwin_status route_keep(struct verbs_call *call, const struct ibtwin_ah_attr *attr,
                              const struct wire_grh **grh)
{
    *grh = NULL;
    /* As Linux's rdma_check_ah_attr(). */
    if (!attr->is_global && call->device->hca->port->is_ethernet) {
        call->finding = &lid_on_roce;
        return verbs_refuse(call, IBTWIN_EINVAL,
                            "the address has only a LID (dlid %u, is_global 0), and a RoCE port "
                            "can send only to a GID",
                            attr->dlid);
    }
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
    hca_make_gid(call->device->hca, gid->raw);
    return IBTWIN_OK;
}

enum ibtwin_status verbs_query_pkey(struct verbs_call *call, uint32_t index, uint16_t *pkey)
{
    struct pkey_table table = hca_pkeys(call->device->hca);
    TRY(check_limit(call, "index", index, 0,
                    call->device->hca->port->is_ethernet ? 0 : PKEY_TABLE_LENGTH - 1));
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
    if (call->device->hca->port->is_ethernet)
        return ip_is_group_gid(gid->raw)
                   ? IBTWIN_OK
                   : verbs_refuse(
                         call, IBTWIN_EINVAL,
                         "a multicast GID must be as ::ffff:239.0.0.1 is, or start with 0xff");
    if (gid->raw[0] != WIRE_MULTICAST_GID_MARK)
        return verbs_refuse(call, IBTWIN_EINVAL, "a multicast GID must start with 0xff");
    return check_limit(call, "lid", lid, WIRE_FIRST_MULTICAST_LID, WIRE_PERMISSIVE_LID - 1);
}

enum ibtwin_status verbs_attach_mcast(struct verbs_call *call, struct ibtwin_qp *qp,
                                      const union ibtwin_gid *gid, uint16_t lid)
{
    TRY(check_group(call, qp, gid, lid));
    return hca_attach(qp->hca_qp, gid->raw, hca_group_lid(call->device->hca, gid->raw, lid), true)
               ? IBTWIN_OK
               : verbs_out_of_memory(call);
}

enum ibtwin_status verbs_detach_mcast(struct verbs_call *call, struct ibtwin_qp *qp,
                                      const union ibtwin_gid *gid, uint16_t lid)
{
    TRY(check_group(call, qp, gid, lid));
    return hca_detach(qp->hca_qp, gid->raw, hca_group_lid(call->device->hca, gid->raw, lid))
               ? IBTWIN_OK
               : verbs_refuse(call, IBTWIN_EINVAL, "%s is not attached to that group",
                              qp->hca_qp->name);
}
