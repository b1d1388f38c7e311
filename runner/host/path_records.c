#include "runner/host/path_records.h"

#include "fabric/control.h"
#include "hca/general_agent.h"
#include "hca/services.h"
#include "runner/host/manager.h"

struct host *path_administrator(const struct cluster *cluster)
{
    uint32_t host = manager_master(cluster);
    return host == NO_NODE || cluster->hosts[host].is_dead ? NULL : &cluster->hosts[host];
}

void path_write_query(uint8_t mad[MAD_BYTES], uint64_t transaction, const struct host *from,
                      const struct path_query *query)
{
    mad_init(mad, (struct mad_header){.management_class = MAD_CLASS_ADMINISTRATION,
                                      .method = MAD_GET,
                                      .attribute = SA_PATH_RECORD,
                                      .transaction = transaction});
    mad_put(mad, SA_COMPONENT_MASK,
            PATH_BY_GIDS | PATH_BY_PKEY | PATH_BY_MTU | (query->sl == UNSET ? 0 : PATH_BY_SL));
    mad_put(mad, PATH_DGID_PREFIX, WIRE_SUBNET_PREFIX);
    mad_put(mad, PATH_DGID_GUID, query->to->hca.guid);
    mad_put(mad, PATH_SGID_PREFIX, WIRE_SUBNET_PREFIX);
    mad_put(mad, PATH_SGID_GUID, from->hca.guid);
    mad_put(mad, PATH_PKEY, query->pkey);
    mad_put(mad, PATH_SL, query->sl == UNSET ? 0 : query->sl);
    mad_put(mad, PATH_MTU_SELECTOR, PATH_SELECTS_EXACTLY);
    mad_put(mad, PATH_MTU, mad_mtu_code(query->mtu_bytes));
}

static const struct host *host_with_guid(const struct cluster *cluster, uint64_t guid)
{
    for (uint32_t i = 0; i < cluster->scenario->topology.host_count; i++)
        if (cluster->hosts[i].hca.guid == guid)
            return &cluster->hosts[i];
    return NULL;
}

/* 0, which matches nothing, if the host is no member. */
static uint16_t key_held(const struct host *host, uint64_t pkey)
{
    struct pkey_table table = hca_pkeys(&host->hca);
    uint32_t index = pkey_table_find(table, (uint32_t)pkey);
    return index < table.count ? table.keys[index] : 0;
}

static bool reaches(const struct host *from, const struct host *to)
{
    return network_trace(from->cluster->network, from->index, to->hca.port->lid).outcome ==
           ROUTE_ARRIVES;
}

/* Completes the record that a query began. False if there is no such path. */
static bool fill_record(const struct cluster *cluster, uint8_t mad[MAD_BYTES])
{
    const struct host *from = host_with_guid(cluster, mad_get(mad, PATH_SGID_GUID));
    const struct host *to = host_with_guid(cluster, mad_get(mad, PATH_DGID_GUID));
    uint64_t pkey = mad_get(mad, PATH_PKEY);
    if (!from || !to || !reaches(from, to) || !reaches(to, from) ||
        !wire_pkeys_match(key_held(from, pkey), key_held(to, pkey)))
        return false;
    mad_put(mad, PATH_DLID, to->hca.port->lid);
    mad_put(mad, PATH_SLID, from->hca.port->lid);
    mad_put(mad, PATH_IS_REVERSIBLE, 1);
    if (!(mad_get(mad, SA_COMPONENT_MASK) & PATH_BY_SL))
        mad_put(mad, PATH_SL,
                routing_sl(cluster->routing, &cluster->scenario->topology, from->index,
                           cluster->scenario->topology.nodes[to->index].lid));
    return true;
}

void path_answer(struct host *host, struct hca_address asker, const uint8_t query[MAD_BYTES])
{
    if (host != path_administrator(host->cluster))
        return;
    uint8_t mad[MAD_BYTES];
    memcpy(mad, query, MAD_BYTES);
    mad_put(mad, MAD_METHOD, MAD_GET_RESPONSE);
    bool has_path = fill_record(host->cluster, mad);
    mad_put(mad, MAD_STATUS, has_path ? 0 : SA_STATUS_NO_RECORDS);
    /* A sweep may yet make one. */
    if (has_path || !manager_is_busy(host->cluster))
        general_agent_send(&host->hca, asker, mad);
}
