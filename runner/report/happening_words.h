/* The words in which the ladder and the Perfetto trace tell of happenings. */
#ifndef IBTWIN_RUNNER_REPORT_HAPPENING_WORDS_H
#define IBTWIN_RUNNER_REPORT_HAPPENING_WORDS_H

#include "fabric/topology/topology.h"
#include "model/happening.h"

/* They may hold users' names, and so need escaping. Start from a zeroed one. */
struct words {
    char text[400];
};

void words_add(struct words *words, const char *format, ...) PRINTF_LIKE(2, 3);
/* The same, after a comma if there are words already. */
void words_add_item(struct words *words, const char *format, ...) PRINTF_LIKE(2, 3);

/* A user's name, cut short if it is very long. */
struct words words_of_name(const char *name);

/* "RDMA_WRITE_FIRST", "RNR NAK", "CM REQ". */
struct words words_of_opcode(const struct happening *packet);
/* With its PSN, and what else it says. */
struct words words_of_packet(const struct happening *send);

/*
 * What follows its node's name: "posts Write, 4 KiB". For a packet it is how the end stands, which
 * may be nothing.
 */
struct words words_of_happening(const struct happening *happening, const struct topology *topology);

bool happening_is_nak(const struct happening *packet);
bool happening_is_response(const struct happening *packet);
/* Whether it is a subnet management packet. */
bool happening_is_for_subnet(const struct happening *packet);
/* The state into which it orders a port, or NULL. */
const char *happening_port_order(const struct happening *datagram);
/* Such as "SubnGet". */
struct words words_of_method(const struct happening *datagram);

#endif
