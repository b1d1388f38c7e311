/* Reads scenarios. This floor is the only reader of JSON. */
#ifndef IBTWIN_RUNNER_SCENARIO_SCENARIO_H
#define IBTWIN_RUNNER_SCENARIO_SCENARIO_H

#include "model/error.h"
#include "runner/scenario/description.h"

struct cJSON;

/* What a command line changes. Any member may be NULL. The variant applies first, then `sets`. */
struct scenario_changes {
    const char *variant;
    const char *const *sets; /* each "PATH=VALUE" */
    size_t set_count;
    const char *seed;
    const char *expect_file; /* in place of the scenario's own `expect` */
    bool skips_tables;       /* topology.tables is not read, since the caller has other routes */
    bool has_commands;       /* `choices` may name their threads and QPs, which are yet to come */
};

/* These return NULL on an error, which names the file, the line or path, the value and remedy. */
struct scenario *scenario_load(const char *path, const struct scenario_changes *changes,
                               struct error *error);
/* The same, but a topology file is taken as a scenario with nothing but that fabric. */
struct scenario *scenario_load_or_wrap(const char *path, const struct scenario_changes *changes,
                                       struct error *error);
/* As if `text` had been read from `path`. */
struct scenario *scenario_parse(const char *text, const char *path,
                                const struct scenario_changes *changes, struct error *error);
void scenario_free(struct scenario *scenario);

/*
 * The scenario with its changes applied and every default filled in. The files that it refers to
 * are renamed to those of scenario_attachments(), so that a result folder stands alone.
 */
const struct cJSON *scenario_resolved(const struct scenario *scenario);

/* A file that the scenario read, byte for byte. */
struct attachment {
    const char *name;
    const void *bytes;
    size_t size;
};
enum {
    ATTACHED_TOPOLOGY,
    ATTACHED_TABLES,
    ATTACHED_QOS,
    ATTACHED_COUNT,
};
/* ATTACHED_COUNT of them. One that the scenario lacks has no name. */
const struct attachment *scenario_attachments(const struct scenario *scenario);

/* A number or a word in `fabric`, `hca`, `hosts` or `traffic` that differs from its default. */
struct departure {
    struct departure *next;
    const char *path;
    const char *top, *entry; /* the first two names of the path */
    const char *owner, *key; /* the last two */
    double usual;            /* the default, if the resolved file would have it as a number */
};
const struct departure *scenario_departures(const struct scenario *scenario);

#endif
