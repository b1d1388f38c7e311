/* A scenario as plain C: validated, with every default filled in and every name resolved. */
#ifndef IBTWIN_RUNNER_SCENARIO_DESCRIPTION_H
#define IBTWIN_RUNNER_SCENARIO_DESCRIPTION_H

#include "fabric/qos.h"
#include "fabric/routing/routing.h"
#include "fabric/topology/topology.h"
#include "hca/profiles/profile.h"
#include "model/choices.h"
#include "model/congestion_settings.h"
#include "model/findings.h"
#include "model/pfc_settings.h"
#include "model/wire/global.h"
#include "runner/scenario/traffic_description.h"

/* What programs work with. An entry with `each` is here once for each, as "NAME[k]". */

struct pd_description {
    uint32_t host;
    bool is_default; /* at most one on a host */
};

enum {
    PAGE_BYTES = 4096
};

struct region_description {
    const char *name;
    uint32_t host, pd;
    /* Page-aligned and rising over the whole scenario, with a free page or more between regions. */
    uint64_t address;
    uint64_t size_bytes;
    uint32_t fill;
    uint32_t access; /* enum ibtwin_access_flags, with relaxed ordering */
};

struct window_description {
    const char *name;
    uint32_t host, pd;
    uint32_t type; /* an enum ibtwin_mw_type */
};

struct cq_description {
    const char *name; /* its own, or that of the one connection that has it */
    uint32_t host;
    uint32_t size;
};

struct srq_description {
    const char *name;
    uint32_t host, pd;
    uint32_t max_wr, max_sge;
};

struct connection_description {
    const char *name;
    const char *entry; /* the name without its index. An entry's connections are adjacent */
    struct connection_side {
        uint32_t host, pd, cq;
        uint32_t srq; /* or UNSET */
        struct connection_end attributes;
    } sides[2];
    int64_t each_index; /* 0 without `each` */
    enum connection_setup setup;
    uint32_t cm_timeout, max_cm_retries;
};

struct program_description {
    const char *name;
    uint32_t host;
    bool background, allow_errors;
    const struct program_code *code; /* see runner/scenario/steps.h */
    int64_t each_index;
};

/* Packets as adapters send them. A field that is UNSET matches any. */
struct packet_filter {
    uint32_t from;    /* a host */
    uint32_t traffic; /* an index into the scenario's traffic, from the key `connection` */
    uint32_t first_connection, connection_count; /* or these of its connections, if any */
    uint32_t operation;                          /* an enum wire_operation */
    uint32_t psn;
    uint64_t nth; /* from 1; 0 to hit each match with `probability` */
    double probability;
};

enum fault_kind {
    /* These have a filter. */
    FAULT_DROP,
    FAULT_CORRUPT,
    FAULT_DUPLICATE,
    FAULT_DELAY,
    /* These have a time, and a node or cables. */
    FAULT_KILL,
    FAULT_THROTTLE,
    FAULT_LINK_DOWN,
    FAULT_LINK_UP,
    FAULT_STOP_SM,
    FAULT_SET_LID,
    FAULT_KIND_COUNT,
};

struct fault_description {
    enum fault_kind kind;
    struct packet_filter filter;
    uint64_t delay_ps;
    uint64_t at_ps;
    uint32_t node;
    double gbps;  /* throttle */
    uint32_t lid; /* set_lid */
    const uint32_t *cables;
    uint32_t cable_count;
};

enum {
    MAX_MANAGERS = 16 /* each has a priority of its own (S7) */
};

struct sm_description {
    uint32_t hosts[MAX_MANAGERS]; /* by falling priority */
    uint32_t host_count;
    bool is_cold;
};

static inline bool sm_runs_on(const struct sm_description *sm, uint32_t host)
{
    for (uint32_t i = 0; i < sm->host_count; i++)
        if (sm->hosts[i] == host)
            return true;
    return false;
}

struct host_description {
    const struct hca_profile *hca;
    uint32_t cores;
};

struct scenario {
    const char *file_name; /* for error messages only: no result may depend on it */
    const char *description;
    const char *source; /* or NULL */
    uint64_t seed;
    uint64_t time_limit_ps; /* TIME_NEVER for none */

    bool is_roce;
    struct pfc_settings pfc;    /* on RoCE */
    uint64_t convergence_ps;    /* likewise: from a cable's change to new routes */
    uint32_t largest_mtu_bytes; /* of any connection; 0 if there is none */
    struct topology topology;
    enum routing_engine routing;
    struct sm_description sm;
    const uint8_t *tables; /* from a file, laid out as in struct routing; or NULL */
    uint64_t switch_latency_ps, switch_buffer_bytes;
    uint64_t switch_lifetime_ps; /* 0 for ever */
    const struct qos *qos;       /* NULL for the usual */
    bool adaptive_routing, congestion_control;
    uint32_t reorder_window;
    struct congestion_settings congestion;
    struct host_description *hosts; /* one for each host of the topology */
    struct pkey_table *pkey_tables; /* likewise, or NULL without partitions */
    struct group_description *groups;
    uint32_t group_count;

    struct pd_description *pds;
    struct region_description *regions;
    struct window_description *windows;
    struct cq_description *cqs;
    struct srq_description *srqs;
    struct connection_description *connections;
    struct program_description *programs;
    uint32_t pd_count, region_count, window_count, cq_count, srq_count, connection_count,
        program_count;
    uint32_t program_sls; /* a bit for each SL that `connections` or a step names */

    struct traffic_description *traffic;
    uint32_t traffic_count;
    struct fault_description *faults;
    uint32_t fault_count;
    /* A replay has a script. It is copied into each world, so an explorer can change it, and the
     * seed, between them. */
    struct choice_plan choices;

    struct findings findings; /* what the reader noticed */

    struct arena arena;
    struct scenario_document *document; /* the reader's own */
};

/* The multicast group of that name, or NULL. */
const struct group_description *scenario_group(const struct scenario *scenario, const char *name);
/* Whether a group has that multicast LID, IPoIB's broadcast groups included. */
bool scenario_has_group_lid(const struct scenario *scenario, uint32_t lid);

#endif
