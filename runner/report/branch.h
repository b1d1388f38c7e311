/* Builds a JSON document, with one check for memory at the end. */
#ifndef IBTWIN_RUNNER_REPORT_BRANCH_H
#define IBTWIN_RUNNER_REPORT_BRANCH_H

#include "model/error.h"

/* A place in the tree. After a failed allocation its node is NULL, and adding to it is harmless. */
struct branch {
    struct cJSON *node;
    bool *failed;
};

/* In all of these, `key` is NULL in a list. */
struct branch branch_add(struct branch parent, const char *key, struct cJSON *value);
struct branch branch_object(struct branch parent, const char *key);
struct branch branch_list(struct branch parent, const char *key);
void branch_text(struct branch parent, const char *key, const char *text);
void branch_integer(struct branch parent, const char *key, uint64_t value);
void branch_signed(struct branch parent, const char *key, int64_t value);
void branch_figure(struct branch parent, const char *key, double value);   /* a rate or a share */
void branch_time(struct branch parent, const char *key, uint64_t time_ps); /* in nanoseconds */

/* The document; or NULL, having freed it, if memory ran out. */
struct cJSON *branch_finish(struct branch root, struct error *error);

#endif
