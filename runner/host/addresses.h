/*
 * The IPv4 address of each host, in host byte order. On RoCE it is the one in the host's GID. It
 * follows from the topology alone, so it holds for the whole run whatever becomes of the LIDs.
 */
#ifndef IBTWIN_RUNNER_HOST_ADDRESSES_H
#define IBTWIN_RUNNER_HOST_ADDRESSES_H

#include "model/wire/ip_address.h"
#include "runner/host/cluster.h"

#define IP_LOOPBACK UINT32_C(0x7F000001)
#define IP_HOSTS_MASK UINT32_C(0xFFFF0000)

static inline bool ip_is_loopback(uint32_t ip)
{
    return ip >> 24 == IP_LOOPBACK >> 24;
}

static inline uint32_t host_ip(const struct host *host)
{
    return ip_of_key(host->cluster->scenario->topology.nodes[host->index].lid);
}

/* Whom `asker` reaches there: itself at 0.0.0.0 and at loopback addresses. NULL for nobody. */
static inline struct host *host_at_ip(struct host *asker, uint32_t ip)
{
    const struct topology *topology = &asker->cluster->scenario->topology;
    if (!ip || ip_is_loopback(ip))
        return asker;
    uint32_t key = ip - IP_FIRST_HOST;
    uint32_t node = key < topology->lid_limit ? topology->node_by_lid[key] : NO_NODE;
    bool is_host = topology_is_host(topology, node) && topology->nodes[node].lid == key;
    return is_host ? &asker->cluster->hosts[node] : NULL;
}

/* NULL unless a host has that name. */
static inline struct host *host_named(const struct cluster *cluster, const char *name)
{
    uint32_t node = topology_find(&cluster->scenario->topology, name);
    return topology_is_host(&cluster->scenario->topology, node) ? &cluster->hosts[node] : NULL;
}

#endif
