/* The switches of a topology and the links between them: what every routing engine works on. */
#ifndef IBTWIN_FABRIC_ROUTING_GRAPH_H
#define IBTWIN_FABRIC_ROUTING_GRAPH_H

#include "fabric/routing/routing.h"

#define UNREACHED UINT32_MAX
#define NO_LINK UINT32_MAX

/* One direction of a cable between two different switches. */
struct graph_link {
    uint32_t peer;    /* a switch index */
    uint32_t reverse; /* the link that comes back */
};

struct graph {
    struct arena arena; /* engines take their working memory from it too */
    const struct topology *topology;
    struct routing *routing;
    uint32_t switch_count, link_count;

    /* Switch s owns links first_link[s] up to first_link[s + 1], in the order of its ports. */
    uint32_t *first_link;
    struct graph_link *links;
    uint8_t *exit_ports;        /* for each link */
    uint8_t (*port_links)[256]; /* for each switch and port, 1 + which of its links that is; or 0 */
    uint32_t *loads;            /* for each link, the host LIDs routed over it so far */

    /* Switch s has the hosts host_lids[first_host[s]] up to host_lids[first_host[s + 1]]. */
    uint32_t *first_host;
    uint16_t *host_lids; /* base LIDs */

    uint32_t *queue; /* the switches that the last search reached, nearest first */
};

/* The links by which one switch may forward towards one other. */
struct link_choices {
    uint32_t count;
    uint32_t links[MAX_SWITCH_PORTS];
};

/*
 * Given a routing, it also enters each switch's routes to itself and its own hosts. False when
 * memory is out.
 */
bool graph_init(struct graph *graph, const struct topology *topology, struct routing *routing);

static inline uint32_t graph_host_count(const struct graph *graph, uint32_t at)
{
    return graph->first_host[at + 1] - graph->first_host[at];
}

/* NO_LINK for a port, or any other table entry, that leads to no other switch. */
static inline uint32_t graph_link_at(const struct graph *graph, uint32_t at, uint8_t port)
{
    uint32_t ordinal = graph->port_links[at][port];
    return ordinal ? graph->first_link[at] + ordinal - 1 : NO_LINK;
}

static inline const struct node *graph_node(const struct graph *graph, uint32_t at)
{
    return &graph->topology->nodes[graph->topology->host_count + at];
}

/* Sets each switch's entry in `hops` to UNREACHED. */
void graph_clear_hops(const struct graph *graph, uint32_t *hops);

/*
 * Searches outwards from the first `source_count` switches in the queue, over those whose `hops`
 * are UNREACHED, and fills those in. Returns how many are then in the queue.
 */
uint32_t graph_search(struct graph *graph, uint32_t source_count, uint32_t *hops);

/* Sets `hops` to each switch's distance from `target`, and returns how many can reach it. */
uint32_t graph_measure_hops(struct graph *graph, uint32_t target, uint32_t *hops);

/* The links of switch `at` that lead one hop closer. */
void graph_closer_links(const struct graph *graph, uint32_t at, const uint32_t *hops,
                        struct link_choices *choices);

/*
 * Gives switch `at` the routes that it still lacks to `target` and its hosts. Each host takes the
 * first of the least loaded choices. As in OpenSM, a switch's own LID adds no load.
 */
void graph_spread_routes(struct graph *graph, uint32_t at, uint32_t target,
                         const struct link_choices *choices);

#endif
