/* The regular topologies. An error names the offending key and the remedy, but not the file. */
#ifndef IBTWIN_FABRIC_TOPOLOGY_GENERATE_H
#define IBTWIN_FABRIC_TOPOLOGY_GENERATE_H

#include "fabric/topology/topology.h"
#include "model/error.h"

struct fat_tree_shape {
    uint32_t radix;
    uint32_t levels; /* 2 or 3 */
    uint32_t hosts;  /* 0 for a full tree */
    double oversubscription;
    bool is_compact; /* top switches that would have ports to spare are merged */
};

enum {
    MAX_TORUS_DIMENSIONS = 8
};

/* A ring is a torus of one dimension. */
struct torus_shape {
    uint32_t sizes[MAX_TORUS_DIMENSIONS];
    uint32_t dimensions;
    uint32_t hosts_per_switch;
};

struct dragonfly_shape {
    uint32_t groups, switches_per_group, hosts_per_switch;
    uint32_t global_links; /* for each switch */
};

bool topology_direct(struct topology *topology, const struct cable_settings *cable,
                     struct error *error);
bool topology_star(struct topology *topology, uint32_t hosts, const struct cable_settings *cable,
                   struct error *error);
bool topology_fat_tree(struct topology *topology, const struct fat_tree_shape *shape,
                       const struct cable_settings *cable, struct error *error);
bool topology_torus(struct topology *topology, const struct torus_shape *shape,
                    const struct cable_settings *cable, struct error *error);
bool topology_dragonfly(struct topology *topology, const struct dragonfly_shape *shape,
                        const struct cable_settings *cable, struct error *error);

#endif
