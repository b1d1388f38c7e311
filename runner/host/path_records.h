/* Subnet administration: path records, asked for and answered. */
#ifndef IBTWIN_RUNNER_HOST_PATH_RECORDS_H
#define IBTWIN_RUNNER_HOST_PATH_RECORDS_H

#include "model/wire/general_mads.h"
#include "runner/host/cluster.h"

/* Where a query goes now, or NULL while no manager is master. */
struct host *path_administrator(const struct cluster *cluster);

struct path_query {
    const struct host *to;
    uint32_t pkey, mtu_bytes;
    uint32_t sl; /* or UNSET, for that of the routing engine */
};

void path_write_query(uint8_t mad[MAD_BYTES], uint64_t transaction, const struct host *from,
                      const struct path_query *query);

/* Only the administrator answers. */
void path_answer(struct host *host, struct hca_address asker, const uint8_t query[MAD_BYTES]);

#endif
