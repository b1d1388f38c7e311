/* Hears from the verbs of every host: it keeps the results, and wakes the programs that wait. */
#ifndef IBTWIN_RUNNER_HOST_RECORDER_H
#define IBTWIN_RUNNER_HOST_RECORDER_H

#include "runner/host/cluster.h"

extern const struct verbs_listener recorder_listener;

/* Those that return a bool give false when memory is out. */
bool recorder_init(struct cluster *cluster);
void recorder_free(struct cluster *cluster);

/* A lasting name, like `wanted` if there is one, that no other QP of the host has had. */
const char *recorder_name_qp(struct host *host, const char *wanted);
/* The host's verbs QP of that name, or NULL. */
struct ibtwin_qp *host_find_qp(const struct host *host, const char *name);

/* Every verbs QP must be added. Those with the same `entry` share their time series. */
bool recorder_add_qp(struct ibtwin_qp *qp, const char *entry);

bool recorder_measure(struct cluster *cluster, const char *name, uint64_t start_ps);

/* Takes the final states, and reports what went wrong without anyone's noticing. */
bool recorder_finish(struct cluster *cluster, uint64_t series_end_ps);

#endif
