/* Routing engines: pure functions from a topology to forwarding tables. */
#ifndef IBTWIN_FABRIC_ROUTING_ROUTING_H
#define IBTWIN_FABRIC_ROUTING_ROUTING_H

#include "fabric/topology/topology.h"
#include "model/error.h"
#include "model/findings.h"

enum routing_engine {
    ROUTING_AUTO,
    ROUTING_MINHOP,
    ROUTING_UPDN,
    ROUTING_FTREE,
    ROUTING_DOR,
    ROUTING_DFSSSP,
    ROUTING_ENGINE_COUNT,
    ROUTING_ECMP = ROUTING_ENGINE_COUNT, /* Ethernet's own, which no manager runs: see ecmp.h */
};

extern const char *const routing_engine_names[ROUTING_ECMP + 1];

enum {
    NO_ROUTE = 255, /* in a forwarding table, where port 0 is the switch itself */
    ROUTING_MAX_LANES = 15,
};

struct routing {
    enum routing_engine engine; /* the one that made the tables: ROUTING_AUTO if none did */
    uint32_t lid_limit;
    uint8_t *tables; /* for each switch, the exit port for each LID below lid_limit */
    uint8_t *sls;    /* likewise, the SL for its hosts to use; NULL if that is always 0 */
    uint8_t highest_sl;
    struct ecmp *ecmp; /* with ROUTING_ECMP; the tables then hold just one of the paths */
};

/* An engine that cannot route the fabric refuses, with the reason and the remedy. */
bool routing_compute(struct routing *routing, const struct topology *topology,
                     enum routing_engine engine, struct findings *findings, struct error *error);
/*
 * The same for a fabric that has changed, keeping as many of the old entries as it can. There is an
 * old table, or NULL, for each switch of this topology, with `old_lid_limit` entries.
 */
bool routing_recompute(struct routing *routing, const struct topology *topology,
                       enum routing_engine engine, const uint8_t *const *old_tables,
                       uint32_t old_lid_limit, struct findings *findings, struct error *error);
void routing_free(struct routing *routing);

void routing_report_disconnection(const struct routing *routing, const struct topology *topology,
                                  struct findings *findings);

/* `switch_index` counts switches only: it is the node less the topology's host_count. */
static inline uint8_t *routing_table(const struct routing *routing, uint32_t switch_index)
{
    return routing->tables + (size_t)switch_index * routing->lid_limit;
}

static inline uint8_t routing_switch_sl(const struct routing *routing, uint32_t switch_index,
                                        uint32_t dlid)
{
    return routing->sls && dlid < routing->lid_limit
               ? routing->sls[(size_t)switch_index * routing->lid_limit + dlid]
               : 0;
}

/* The cables that a packet crosses from one host to another, or 0 if it never arrives. */
uint32_t routing_path_length(const struct routing *routing, const struct topology *topology,
                             uint32_t from_host, uint32_t to_host);

/* The SL that the engine wants for a path, and a bit for each that it ever gives. */
uint8_t routing_sl(const struct routing *routing, const struct topology *topology,
                   uint32_t from_host, uint16_t dlid);
uint32_t routing_sls_in_use(const struct routing *routing);

#endif
