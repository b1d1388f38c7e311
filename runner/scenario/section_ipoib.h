/* The keys of a traffic entry that the pattern `ipoib` reads in its own way. */
#ifndef IBTWIN_RUNNER_SCENARIO_SECTION_IPOIB_H
#define IBTWIN_RUNNER_SCENARIO_SECTION_IPOIB_H

#include "runner/scenario/sections.h"

enum {
    IPOIB_LEAST_MTU_BYTES = 68, /* IPv4's */
};

/* Gives the entry the pattern's defaults. False if the fabric cannot carry it. */
bool begin_ipoib(struct reader *reader, const struct item *pattern,
                 struct traffic_description *traffic);

const char *ipoib_mode_name(uint32_t index);

/* In this order, as each settles the default or the range of the next. */
key_reader read_ipoib_connection, read_ipoib_mtu, read_ipoib_window;

#endif
