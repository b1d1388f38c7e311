/* What software on the hosts can see of the world. */
#ifndef IBTWIN_RUNNER_HOST_CLUSTER_H
#define IBTWIN_RUNNER_HOST_CLUSTER_H

#include "hca/verbs/verbs.h"
#include "model/choices.h"
#include "model/cores.h"
#include "model/trace.h"
#include "runner/host/observer.h"
#include "runner/host/resources.h"
#include "runner/host/software_results.h"
#include "runner/host/watches.h"

struct host {
    struct hca hca;
    struct verbs_device verbs;
    struct cores cores;
    struct cluster *cluster;
    struct ibtwin_program *programs;
    struct range_index memory_watchers, cq_watchers;
    struct range_index cm_listeners, cm_passives; /* by service ID, and by the peer's ID */
    struct range_index cm_ports;                  /* that are bound, by service ID */
    struct ibtwin_pd *default_pd;
    uint32_t index;
    bool is_dead;
    uint32_t setups_under_way; /* its programs start when there are none */
    uint64_t last_change_ps;   /* of its memory, variables, completions or events */
    uint64_t stir_count;       /* of its processes' real pipes: see struct poll_request */
    uint64_t placements;       /* counts DMA writes to its memory */
    uint64_t news;             /* counts completions, events, and messages that have landed whole */
    struct dma_run *dma_run;   /* NULL unless a real process has memory here */
};

struct cluster {
    const struct scenario *scenario;
    const struct routing *routing;
    struct network *network;
    struct kernel *kernel;
    struct findings *findings;
    const struct trace_hooks *hooks;
    struct chooser *chooser; /* NULL if every answer is the usual one */
    struct hca_commons hca_commons;
    struct verbs_commons verbs_commons;
    struct host *hosts;
    struct resources resources;
    struct software_results results;
    struct recorder *recorder;
    struct range_index watchers_of_anything; /* by host */
    uint64_t last_change_ps;                 /* of something that every host can see */
    struct observer *observers;
    struct narrator *narrator; /* NULL unless the hooks ask for happenings */
    struct cm_end **cm_ends;   /* every end that the connection manager has known */
    uint32_t cm_end_count, cm_end_capacity;
    uint32_t cm_timer_count; /* ends whose owners will hear something, if only of a timeout */
    struct cm_group *cm_groups;
    struct setup_end *first_setup_end, *last_setup_end; /* of the scenario's set-ups */
    uint32_t setups_under_way;
    struct side_network *side_network; /* NULL until a real process needs it */
    struct multicast *multicast;       /* NULL until a QP attaches */
    struct management *management;
    struct sweep_listener *sweep_listeners;
    uint64_t next_address; /* for allocations, which differ between all hosts */

    struct ibtwin_program **programs;
    uint32_t program_capacity;
    struct ibtwin_program *woken;
    uint32_t stragglers_taken;
    const struct launcher *launcher; /* both are NULL unless the run has real processes */
    struct launch *launch;
    uint64_t change_expected_ps; /* until then, something is on its way to one of them */

    const struct traffic *traffic; /* one for each of the scenario's entries */
    uint64_t last_upset_ps; /* of a fault, a sweep, a change to a QP or the death of a key: errors
                               may follow */

    uint32_t unfinished; /* programs and traffic entries that the run waits for */
    bool has_failure, has_failed_assertion, has_livelock;
};

/* For a cluster whose first seven members are set. `port_of` gives a host's port. */
bool cluster_init(struct cluster *cluster, struct packet_pool *packets,
                  struct port *(*port_of)(void *context, uint32_t host), void *context);
void cluster_free(struct cluster *cluster);

void cluster_finish_one(struct cluster *cluster);

/* Whether the run has no reason to go on. */
static inline bool cluster_is_done(const struct cluster *cluster)
{
    return !cluster->unfinished || cluster->has_failed_assertion || cluster->has_livelock;
}

static inline struct host *host_of_qp(const struct hca_qp *qp)
{
    return CONTAINER_OF(qp->hca, struct host, hca);
}

static inline const char *host_name(const struct host *host)
{
    return host->cluster->scenario->topology.nodes[host->index].name;
}

/* These give NULL where there is none. */
struct host *cluster_host_at_lid(const struct cluster *cluster, uint16_t lid);
/* The SL of an end's packets: its own, or else the routing engine's for the path. */
uint8_t cluster_path_sl(const struct cluster *cluster, const struct connection_end *end,
                        uint32_t from_host, uint32_t to_host);
/* The QP that a connected QP's packets are addressed to. */
struct hca_qp *peer_of_qp(const struct hca_qp *qp);
/* Where a Write, a Read or an atomic lands in the memory of that QP's host. */
uint64_t remote_address_of(const struct hca_qp *qp, const struct send_request *request);
/* Goes through every QP of every host, starting from NULL. */
struct hca_qp *cluster_next_qp(const struct cluster *cluster, const struct hca_qp *qp);

enum {
    FINDING_MESSAGE_BYTES = 1024
};

/* Adds a finding, as a mere note if it is about a program that is allowed errors. */
void cluster_report(struct cluster *cluster, const struct finding_kind *kind, bool is_excused,
                    const char *format, ...) PRINTF_LIKE(4, 5);

/* Its programs end, and its adapter falls silent. */
void host_kill(struct host *host);

#endif
