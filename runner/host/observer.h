/* How a floor above follows what programs do to memory. Traffic, which has none, never calls. */
#ifndef IBTWIN_RUNNER_HOST_OBSERVER_H
#define IBTWIN_RUNNER_HOST_OBSERVER_H

#include "hca/verbs/verbs.h"

struct ibtwin_program;

struct processor_load {
    uint64_t address, bytes;
    /* A comparison of every byte with `wanted`, which the first `matching_bytes` passed. */
    bool compares;
    uint8_t wanted;
    uint64_t matching_bytes;
};

/* Any hook may be NULL. Those of the adapter are as in struct verbs_listener. */
struct observer {
    struct observer *next;

    void (*loaded)(struct observer *self, const struct ibtwin_program *program,
                   const struct processor_load *load);
    void (*stored)(struct observer *self, const struct ibtwin_program *program, uint64_t address,
                   uint64_t bytes);
    /* If it fails, its own finding has just been added. */
    void (*asserted)(struct observer *self, const struct ibtwin_program *program, bool holds);

    void (*send_posted)(struct observer *self, struct ibtwin_qp *qp,
                        const struct posted_send *posted);
    void (*receive_posted)(struct observer *self, struct posted_receive *posted);
    void (*completed)(struct observer *self, const struct verbs_completion *completion);
    void (*sends_retired)(struct observer *self, struct ibtwin_qp *qp);
    void (*receive_retired)(struct observer *self, const struct retired_receive *receive);
    void (*moved)(struct observer *self, const struct dma_job *job, struct memory_range range,
                  uint32_t offset, bool is_write);
};

#define OBSERVE(cluster, hook, ...)                                                                \
    for (struct observer *observer = (cluster)->observers; observer; observer = observer->next)    \
        if (observer->hook)                                                                        \
    observer->hook(observer, __VA_ARGS__)

#endif
