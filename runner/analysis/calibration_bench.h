/* Repeats one row of a perftest table in the simulator. */
#ifndef IBTWIN_RUNNER_ANALYSIS_CALIBRATION_BENCH_H
#define IBTWIN_RUNNER_ANALYSIS_CALIBRATION_BENCH_H

#include "fabric/speed.h"
#include "runner/scenario/perftest_output.h"

enum {
    BENCH_MOST_SWITCHES = 16,
    USUAL_MTU_BYTES = 4096, /* where a header states none */
};

/* Two hosts, with a chain of switches between them. */
struct bench {
    struct link_speed speed;
    uint32_t switch_count;
};

/*
 * What the tool would print, in the unit of a measured point. `hca` is JSON. It sends only as many
 * messages as the figure needs to settle.
 */
bool bench_measure(const struct bench *bench, const char *hca, const struct perftest_header *header,
                   const struct measured_point *point, double *value, struct error *error);

#endif
