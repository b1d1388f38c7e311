/* ibsim's link options: masks of the widths and speeds that a port has enabled, as in PortInfo. */
#ifndef IBTWIN_FABRIC_TOPOLOGY_LINK_OPTIONS_H
#define IBTWIN_FABRIC_TOPOLOGY_LINK_OPTIONS_H

#include "fabric/speed.h"
#include "model/error.h"

/* A mask is 0 where the file does not limit it. */
struct link_options {
    uint8_t widths, speeds, extended_speeds;
    bool has_extended_speeds; /* since e=0 turns them off */
};

/* Reads the words such as "w=2 s=7" on a port's line, up to its comment. */
bool link_options_parse(struct link_options *options, char *text, struct error *error);

/* Whether the line is such as "width=2", which holds for the nodes after it. */
bool is_link_default(char *line);

/* Changes `speed` to the best that both ends enable, as far as either says. */
bool link_options_negotiate(struct link_options a, struct link_options b, struct link_speed *speed,
                            struct error *error);

#endif
