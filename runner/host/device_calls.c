/* The calls that describe the adapter and its port. */
#include "runner/host/device_calls.h"

#include <stdio.h>

#include "fabric/control.h"
#include "hca/services.h"
#include "ibtwin/verbs.h"
#include "runner/host/manager.h"
#include "runner/host/program.h"

enum {
    PHYSICAL_POLLING = 2,
    PHYSICAL_DISABLED = 3,
    PHYSICAL_LINK_UP = 5,
};

_Static_assert((int)PORT_ACTIVE == IBTWIN_PORT_ACTIVE, "port states pass to the verbs as they are");

static uint16_t pkey_count(const struct host *host)
{
    return host->cluster->scenario->is_roce ? 1 : PKEY_TABLE_LENGTH;
}

static enum ibtwin_status describe_device(const struct host *host, struct ibtwin_device_attr *attr)
{
    const struct hca_profile *profile = host->hca.profile;
    *attr = (struct ibtwin_device_attr){.node_guid = host->hca.guid - 1,
                                        .max_qp = profile->max_qp,
                                        .max_qp_wr = profile->max_qp_wr,
                                        .max_sge = profile->max_sge,
                                        .max_cqe = profile->max_cqe,
                                        .max_qp_rd_atom = profile->max_qp_rd_atom,
                                        .max_qp_init_rd_atom = profile->max_qp_init_rd_atom,
                                        .max_pkeys = pkey_count(host)};
    snprintf(attr->board_id, sizeof attr->board_id, "%s", profile->name);
    return IBTWIN_OK;
}

enum ibtwin_status ibtwin_query_device(struct ibtwin_program *self, struct ibtwin_device_attr *attr)
{
    PROGRAM_NEEDS(self, attr);
    return PROGRAM_CALL(self, "query_device", describe_device(self->host, attr));
}

static enum ibtwin_status describe_port(const struct host *host, struct ibtwin_port_attr *attr)
{
    const struct cluster *cluster = host->cluster;
    const struct topology *topology = &cluster->scenario->topology;
    bool is_roce = cluster->scenario->is_roce;
    struct link_speed speed =
        topology->cables[topology->nodes[host->index].ports[1].cable].settings.speed;
    enum port_state state =
        network_port_state(cluster->network, (struct cable_end){host->index, 1});
    uint8_t down = is_roce ? PHYSICAL_DISABLED : PHYSICAL_POLLING;
    *attr = (struct ibtwin_port_attr){
        .state = (enum ibtwin_port_state)state,
        .link_layer = is_roce ? IBTWIN_LINK_LAYER_ETHERNET : IBTWIN_LINK_LAYER_INFINIBAND,
        .active_mtu = WIRE_MAX_MTU_BYTES,
        .max_msg_sz = WIRE_MAX_MESSAGE_BYTES,
        .port_cap_flags = is_roce ? port_capabilities(true, false) | PORT_HAS_IP_GIDS
                                  : port_capabilities(false, manager_runs_on(cluster, host->index)),
        .bad_pkey_cntr = host->hca.services ? (uint32_t)host->hca.services->pkey_violations : 0,
        .pkey_tbl_len = pkey_count(host),
        .lid = is_roce ? 0 : network_lid(cluster->network, host->index),
        .sm_lid = is_roce ? 0 : manager_known_lid(cluster, host->index),
        .active_speed = verbs_speed_code(speed),
        .active_width = verbs_width_code(speed),
        .phys_state = state == PORT_DOWN ? down : PHYSICAL_LINK_UP,
        .lmc = is_roce ? 0 : host->hca.port->lmc,
    };
    return IBTWIN_OK;
}

enum ibtwin_status ibtwin_query_port(struct ibtwin_program *self, struct ibtwin_port_attr *attr)
{
    PROGRAM_NEEDS(self, attr);
    return PROGRAM_CALL(self, "query_port", describe_port(self->host, attr));
}
