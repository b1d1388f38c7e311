/* A topology given node by node and cable by cable. */
#ifndef IBTWIN_RUNNER_SCENARIO_CUSTOM_TOPOLOGY_H
#define IBTWIN_RUNNER_SCENARIO_CUSTOM_TOPOLOGY_H

#include "runner/scenario/keys.h"

struct custom_topology {
    const struct cable_settings *defaults;
    struct name_index hosts, switches;
    struct cable *cables; /* their nodes count the hosts, then the switches */
    uint32_t cable_count;
};

/* The keys of fabric.link, and those of a custom link, which overrides them. */
extern const struct section link_section, custom_link_section;

/* Their key's field is a name_index, and a custom_topology. */
key_reader read_node_names, read_custom_links;

bool custom_topology_build(struct reader *reader, const struct item *item,
                           struct custom_topology *custom, struct topology *topology);

#endif
