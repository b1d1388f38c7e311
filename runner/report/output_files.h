/* HOST.stdout and HOST.stderr, for each host that has a command. A zeroed set has none. */
#ifndef IBTWIN_RUNNER_REPORT_OUTPUT_FILES_H
#define IBTWIN_RUNNER_REPORT_OUTPUT_FILES_H

#include "fabric/topology/topology.h"
#include "model/trace.h"
#include "runner/host/software_results.h"
#include "runner/report/result_folder.h"

struct output_files {
    struct arena arena;
    struct result_file *files; /* in pairs: standard output, then standard error */
    size_t count;
    size_t *first_of_process;
};

/* Gives the files their names. False when memory is out. */
bool output_files_name(struct output_files *set, const struct topology *topology,
                       const struct software_results *software);
bool output_files_open(struct output_files *set, struct result_folder *folder, struct error *error);
void output_files_write(struct output_files *set, const struct output_record *record);
bool output_files_close(struct output_files *set, struct result_folder *folder,
                        struct error *error);
void output_files_free(struct output_files *set);

#endif
