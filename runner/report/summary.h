/* The summary of a run, as summary.json holds it and `expect` reads it. */
#ifndef IBTWIN_RUNNER_REPORT_SUMMARY_H
#define IBTWIN_RUNNER_REPORT_SUMMARY_H

#include "runner/analysis/check.h"
#include "runner/report/branch.h"
#include "runner/world/world.h"

struct cJSON;

enum {
    SUMMARY_VERSION = 1
};

/* NULL when memory is out. */
struct cJSON *summary_create(const struct results *results, struct error *error);
struct cJSON *summary_of_check(const struct check_results *results, struct error *error);
void summary_free(struct cJSON *summary);

/* The parts that an estimate has too. */
void summary_add_findings(struct branch root, const struct findings *findings);
void summary_add_fabric(struct branch root, const struct topology *topology,
                        enum routing_engine routing);

/* NULL unless the verdict is deadlock or livelock. */
const struct stall *reported_stall(const struct results *results);

/* The throughput of an entry's flows, leaving out those that never posted. */
struct flow_spread {
    size_t count;
    double min_gbps, mean_gbps, max_gbps;
};
struct flow_spread flow_spread(const struct traffic_results *traffic);

/* 0 if no time passed. */
double measure_per_second(const struct measure_result *measure);

#endif
