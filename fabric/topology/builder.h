/* Makes a topology node by node and cable by cable. Generators and file readers all use it. */
#ifndef IBTWIN_FABRIC_TOPOLOGY_BUILDER_H
#define IBTWIN_FABRIC_TOPOLOGY_BUILDER_H

#include "fabric/topology/topology.h"
#include "model/error.h"

struct topology_builder;

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): short-lived, and ordered for reading */
struct node_description {
    const char *name; /* copied */
    bool is_switch;
    uint8_t port_count;   /* a switch's; 0 for as many as get cabled */
    uint8_t adapter_port; /* a host's; 0 for 1 */
    uint64_t guid;        /* 0 to have one made up */
    uint16_t lid;         /* kept if it is valid and free; 0 to have one assigned */
};

struct topology_builder *topology_builder_create(struct error *error);

/* Each host is to have 2^lmc LIDs. It is 0 unless set, and at most 7. */
void topology_builder_set_lmc(struct topology_builder *builder, uint8_t lmc);

/* What it takes to add the same node to another topology. */
struct node_description topology_describe_node(const struct topology *topology, uint32_t node);

/*
 * Errors say what is wrong and the remedy, and the caller adds the place. Nodes are numbered from 0
 * as they are added. The finished topology keeps that order among hosts and among switches.
 */
bool topology_builder_add_node(struct topology_builder *builder,
                               const struct node_description *node, struct error *error);

/* An end whose port is 0 takes its node's lowest free port. */
bool topology_builder_add_cable(struct topology_builder *builder, const struct cable *cable,
                                struct error *error);

/* Checks the whole (unique names, every host cabled), assigns LIDs and fills in `topology`. */
bool topology_builder_finish(struct topology_builder *builder, struct topology *topology,
                             struct error *error);

void topology_builder_free(struct topology_builder *builder);

#endif
