/* The CSV files of a result folder. */
#ifndef IBTWIN_RUNNER_REPORT_TABLES_H
#define IBTWIN_RUNNER_REPORT_TABLES_H

#include "runner/report/csv.h"
#include "runner/world/world.h"

/* What the files are written from. */
struct finished_run {
    const struct world *world;
    const struct results *results;
    const struct cJSON *summary;
    const struct expectation_outcome *outcomes;
    size_t outcome_count;
    const struct ladder *ladder; /* may be NULL */
};

void write_latency_table(struct result_file *file, const struct finished_run *run);
void write_throughput_table(struct result_file *file, const struct finished_run *run);
void write_flow_table(struct result_file *file, const struct finished_run *run);
void write_port_table(struct result_file *file, const struct finished_run *run);

/* packets.csv and completions.csv are written while the simulation runs. */
void begin_packet_table(struct csv *csv, struct result_file *file);
void write_packet_row(struct csv *csv, const struct topology *topology,
                      const struct packet_record *packet);
void begin_completion_table(struct csv *csv, struct result_file *file);
void write_completion_row(struct csv *csv, const struct topology *topology,
                          const struct completion_record *completion);

#endif
