/* A connection of generated traffic on which the threads at both ends act on what they poll. */
#ifndef IBTWIN_RUNNER_HOST_DUPLEX_H
#define IBTWIN_RUNNER_HOST_DUPLEX_H

#include "runner/host/endpoint.h"

/* Named for the hosts of its flow. */
enum duplex_side {
    DUPLEX_FROM,
    DUPLEX_TO,
};

/* Embed it. */
struct duplex {
    const struct duplex_type *type;
    struct traffic *traffic;
    struct duplex_end {
        struct endpoint endpoint;
        uint64_t delay_ps;     /* the sum, over its signalled requests, from ready to posted */
        int32_t landing;       /* messages that the peer saw acknowledged, less those received */
        uint16_t header_bytes; /* of the Send that is arriving, still to come */
        uint8_t side;
    } ends[2];
    bool has_posted;
    bool is_broken; /* a request has failed; it posts and reports nothing more */
};

struct duplex_request {
    enum wr_opcode opcode;
    uint32_t bytes;
    bool is_unsignalled;
    void *subject;
    uint64_t work_ps; /* what the thread computes before it posts */
    /* From that time only the thread holds it. Until then its flow waited for that reason. */
    uint64_t ready_ps;
    enum wait_reason awaited;
};

/* A thread has polled a completion, which reached memory at `ready_ps`. */
struct duplex_type {
    void (*sent)(struct duplex *duplex, const struct message *message, void *subject);
    void (*received)(struct duplex *duplex, enum duplex_side side, uint64_t ready_ps);
    void (*broke)(struct duplex *duplex);
    uint16_t header_bytes[2]; /* at the start of each Send to that side, which are not payload */
};

/* An entry's connections are all of this kind, or none is. False when memory is out. */
bool duplex_open(struct duplex *duplex, const struct duplex_type *type, struct traffic *traffic,
                 struct flow_result *flow);

void duplex_post(struct duplex *duplex, enum duplex_side side, struct duplex_request request);

#endif
