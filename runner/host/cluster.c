#include "runner/host/cluster.h"

#include <stdio.h>
#include <stdlib.h>

#include "fabric/control.h"
#include "hca/services.h"
#include "runner/host/launcher.h"
#include "runner/host/program.h"
#include "runner/host/recorder.h"

bool cluster_init(struct cluster *cluster, struct packet_pool *packets,
                  struct port *(*port_of)(void *context, uint32_t host), void *context)
{
    const struct scenario *scenario = cluster->scenario;
    struct kernel *kernel = cluster->kernel;
    uint32_t host_count = scenario->topology.host_count;
    cluster->hca_commons = (struct hca_commons){
        kernel, packets, dma_pools_in(&kernel->arena),
        scenario->congestion_control ? &scenario->congestion : NULL, scenario->reorder_window};
    cluster->verbs_commons = verbs_commons_in(&kernel->arena, &recorder_listener);
    cluster->hosts = arena_alloc(&kernel->arena, host_count, sizeof *cluster->hosts);
    bool ok = cluster->hosts && recorder_init(cluster);
    for (uint32_t i = 0; ok && i < host_count; i++) {
        struct host *host = &cluster->hosts[i];
        host->cluster = cluster;
        host->index = i;
        ok = hca_init(&host->hca, &cluster->hca_commons, scenario->hosts[i].hca,
                      port_of(context, i));
        host->hca.guid = scenario->topology.nodes[i].guid;
        ok = ok && (!scenario->is_roce || hca_services(&host->hca));
        if (ok && scenario->pkey_tables && (ok = hca_services(&host->hca)))
            host->hca.services->pkeys = scenario->pkey_tables[i];
        verbs_device_init(&host->verbs, &host->hca, &cluster->verbs_commons);
        cores_init(&host->cores, kernel, scenario->hosts[i].cores);
    }
    return ok;
}

void cluster_free(struct cluster *cluster)
{
    free(cluster->cm_ends);
    for (uint32_t i = 0; cluster->hosts && i < cluster->scenario->topology.host_count; i++) {
        verbs_device_free(&cluster->hosts[i].verbs);
        hca_free(&cluster->hosts[i].hca);
    }
    verbs_commons_free(&cluster->verbs_commons);
    recorder_free(cluster);
    free(cluster->programs);
}

void cluster_finish_one(struct cluster *cluster)
{
    if (--cluster->unfinished == 0)
        kernel_stop(cluster->kernel);
}

struct host *cluster_host_at_lid(const struct cluster *cluster, uint16_t lid)
{
    const struct topology *topology = &cluster->scenario->topology;
    uint32_t node = network_node_at_lid(cluster->network, lid);
    return topology_is_host(topology, node) ? &cluster->hosts[node] : NULL;
}

uint8_t cluster_path_sl(const struct cluster *cluster, const struct connection_end *end,
                        uint32_t from_host, uint32_t to_host)
{
    const struct topology *topology = &cluster->scenario->topology;
    uint32_t dlid =
        end->dlid == UNSET || cluster->scenario->is_roce ? topology->nodes[to_host].lid : end->dlid;
    return end->sl == UNSET ? routing_sl(cluster->routing, topology, from_host,
                                         (uint16_t)(dlid + end->path_bits))
                            : (uint8_t)end->sl;
}

struct hca_qp *peer_of_qp(const struct hca_qp *qp)
{
    const struct host *host = cluster_host_at_lid(host_of_qp(qp)->cluster, qp->address.dlid);
    return host ? hca_find_qp(&host->hca, qp->core.attributes.dest_qp_num) : NULL;
}

struct hca_qp *cluster_next_qp(const struct cluster *cluster, const struct hca_qp *qp)
{
    struct hca_qp *next = qp ? hca_find_qp(qp->hca, qp->core.number + 1) : NULL;
    for (uint32_t host = qp ? host_of_qp(qp)->index + 1 : 0;
         !next && host < cluster->scenario->topology.host_count; host++)
        next = hca_find_qp(&cluster->hosts[host].hca, HCA_FIRST_QP_NUMBER);
    return next;
}

void host_kill(struct host *host)
{
    host->is_dead = true;
    for (struct ibtwin_program *program = host->programs; program; program = program->next_on_host)
        program_kill(program);
    if (host->cluster->launch)
        host->cluster->launcher->kill_host(host->cluster->launch, host);
    for (uint32_t i = 0; i < host->hca.qp_count; i++)
        if (host->hca.qps[i]->core.state != QP_RESET)
            hca_fail_qp(host->hca.qps[i]);
}

void cluster_report(struct cluster *cluster, const struct finding_kind *kind, bool is_excused,
                    const char *format, ...)
{
    char message[FINDING_MESSAGE_BYTES];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    bool is_kept = findings_count(cluster->findings, kind->code) < FINDINGS_KEPT_PER_CODE;
    struct finding_kind *note =
        is_excused && is_kept ? arena_alloc(&cluster->findings->arena, 1, sizeof *note) : NULL;
    if (note)
        *note = (struct finding_kind){kind->code, SEVERITY_NOTE, kind->remedy};
    findings_add(cluster->findings, note ? note : kind, "%s", message);
}

uint64_t remote_address_of(const struct hca_qp *qp, const struct send_request *request)
{
    const struct hca_qp *peer = peer_of_qp(qp);
    return peer ? verbs_address_of(&host_of_qp(peer)->verbs, request->rkey, request->remote_address)
                : request->remote_address;
}
