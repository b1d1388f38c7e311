/* What the parts of an estimate share: the traffic as streams of work on resources. */
#ifndef IBTWIN_RUNNER_ANALYSIS_ESTIMATE_MODEL_H
#define IBTWIN_RUNNER_ANALYSIS_ESTIMATE_MODEL_H

#include "runner/analysis/estimate.h"
#include "runner/host/demand.h"
#include "runner/simgrid/solver.h"

/* Work that moves at one rate. Its unit is a flow's message, or a step of a whole collective. */
struct stream {
    struct claim claim;
    struct limit_at own_limit; /* what sets claim.most_per_ns */
    uint32_t requester;
    uint32_t entry;
    double unit_bytes;
    double units;       /* INFINITY until a duration is up; for a step, those in one operation */
    double outstanding; /* the units that are posted and not complete */
    double latency_ns;  /* of one unit alone */
    double tail_ns;     /* the part of a latency that no other unit overlaps */
    double done;
    double goal; /* what `done` will be when it stops; for a step, when the next has its turn */
    double end_ns;
};

struct entry_model {
    uint32_t first_stream, stream_count;
    uint32_t first_threads; /* the resource of its first member's threads; the others follow */
    bool is_stepped;        /* its streams take turns */
    bool is_open_loop;
    double operations; /* of a collective, complete */
    struct limited_time {
        double sum_ns;
        double last_ns; /* when the limit last held a stream, and where */
        uint32_t place;
    } limited[LIMIT_COUNT];
};

struct flow_model {
    const struct scenario *scenario;
    struct routing routing;
    struct qos qos;
    uint32_t served_vls; /* a bit for each */
    struct error *error;
    struct arena arena;
    struct entry_model *entries;
    struct stream *streams;
    uint32_t stream_count, stream_capacity;
    uint32_t resource_count;
    /* The unit that is being put together. `touched` lists the resources that it has time on. */
    double *busy_ns;
    uint32_t *touched;
    uint32_t touched_count;
    double end_ns;
    bool has_full_link;
    uint32_t *qp_counts; /* for each host */
};

/* estimate_costs.c. The first resources are the links, numbered as the cabled ports they leave. */

/*
 * The solver holds a flow to its share of every resource that it touches, however lightly. So what
 * is less than this part of a flow's bytes, like the ACKs of large messages, is not charged.
 */
#define LEAST_LEG_SHARE 0.02

struct message_cost {
    double packets;
    double busy_ns;     /* on the slowest link or bus */
    double delivery_ns; /* from the post until the payload is in the sink's memory */
    double latency_ns;  /* from the post until software has the completion */
    double cpu_ns;      /* of the thread that posts */
    double read_ns;     /* for which it takes one of the QP's Read slots; or 0 */
    double read_slots;
    double context_ns; /* RD: for which it has the end-to-end context to itself; or 0 */
};

/* Sets the model's resource_count, and each entry's first_threads. */
void estimate_number_resources(struct flow_model *model);
struct limit_at estimate_resource_limit(const struct flow_model *model, uint32_t resource);

/* Adds so many of the demand's messages, which may be none, to the unit. */
bool estimate_charge(struct flow_model *model, const struct traffic_description *traffic,
                     const struct demand *demand, double messages, struct message_cost *cost);

/* The same for the threads of a call's or a collective's two ends, which other flows share. */
void estimate_charge_threads(struct flow_model *model, const struct traffic_description *traffic,
                             const struct demand *demand, double messages);

/* estimate_streams.c */
bool estimate_add_streams(struct flow_model *model, uint32_t entry);

/* estimate_progress.c: moves every stream on to the end of the scenario. */
bool estimate_progress(struct flow_model *model);

/* estimate_blind.c */
bool estimate_list_blind_spots(struct estimate *estimate, const struct flow_model *model);

#endif
