/* A host's processor cores. Jobs share them equally, and none gets more than one. */
#ifndef IBTWIN_MODEL_CORES_H
#define IBTWIN_MODEL_CORES_H

#include "model/kernel.h"

struct core_job {
    void (*finished)(struct core_job *job); /* called from an event of PHASE_SOFTWARE */

    /* The cores' own. */
    struct core_job *previous, *next;
    uint64_t serial;
    uint64_t end_share_ps; /* the cores' `share_ps` at which it has had enough */
    bool is_done;
};

struct core_jobs {
    struct core_job *first, *last;
};

struct cores {
    struct kernel *kernel;
    struct alarm alarm;
    uint32_t count;
    uint32_t job_count;
    uint64_t jobs_started;
    struct core_jobs running;    /* by the work that they have left */
    struct core_jobs done;       /* yet to be told, in the order in which they started */
    uint64_t share_ps;           /* what a job would have had, had it always been there */
    uint64_t spare_ps;           /* core time too little to give each job one more picosecond */
    uint64_t settled_ps;         /* the time up to which jobs and busy_ps are accounted */
    uint32_t spinners;           /* threads that poll in vain. They give way to jobs */
    double busy_ps, spinning_ps; /* summed over the cores */
};

void cores_init(struct cores *cores, struct kernel *kernel, uint32_t count);
void cores_start(struct cores *cores, struct core_job *job, uint64_t work_ps);
/* For a job that has not finished. It is not told. */
void cores_cancel(struct cores *cores, struct core_job *job);

/* A thread starts to spin, or stops. */
void cores_count_spinner(struct cores *cores, bool spins);

/* The shares of all the cores' time, from 0 until now, that went to jobs and to spinning. */
double cores_busy_share(const struct cores *cores);
double cores_spinning_share(const struct cores *cores);

#endif
