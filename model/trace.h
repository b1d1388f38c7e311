/* The hooks through which a run can be watched. One that is NULL costs a branch. */
#ifndef IBTWIN_MODEL_TRACE_H
#define IBTWIN_MODEL_TRACE_H

#include <stdatomic.h>

#include "model/happening.h"
#include "model/wire/packet.h"

/* What is done to a packet on purpose as it leaves its adapter. */
enum packet_fate {
    FATE_DELIVERED,
    FATE_DROPPED,
    FATE_CORRUPTED,
    FATE_DUPLICATED,
    FATE_DELAYED,
    FATE_UNROUTABLE, /* no route leads to its DLID, so a switch will discard it */
};

static inline const char *packet_fate_name(enum packet_fate fate)
{
    static const char *const names[] = {"delivered",  "dropped", "corrupted",
                                        "duplicated", "delayed", "unroutable"};
    return names[fate];
}

struct packet_record {
    uint64_t time_ps;       /* when its first bit leaves the adapter */
    uint32_t from, to;      /* hosts; `to` is UINT32_MAX if nothing has the packet's DLID */
    const char *connection; /* the name of its traffic entry or connection */
    const struct wire_packet *wire;
    bool resent;
    enum packet_fate fate;
    uint16_t source_port; /* UDP's, on RoCE */
};

/* As it is added to a CQ, whether or not it is ever polled. */
struct completion_record {
    uint64_t time_ps;
    uint32_t host;
    const char *connection;
    uint64_t wr_id;
    const char *opcode; /* of the request, even if it failed */
    const char *status;
    uint32_t byte_len;
};

/* What a real process has written. It need not be whole lines, or text. */
struct output_record {
    uint32_t process; /* among the run's commands */
    uint32_t host;
    bool is_error; /* it went to standard error */
    const char *bytes;
    size_t count; /* 0 at the end of the stream */
};

struct progress_record {
    uint64_t time_ps;
    uint64_t events;
    double share_done; /* from 0 to 1 */
};

struct trace_hooks {
    void *context;
    void (*packet_sent)(void *context, const struct packet_record *packet);
    void (*completed)(void *context, const struct completion_record *completion);
    void (*output)(void *context, const struct output_record *output);
    /* Called many times a second. Returning false abandons the run. */
    bool (*progress)(void *context, const struct progress_record *progress);
    /* Returning false says that it wants no more, and the run goes on at full speed. */
    bool (*happened)(void *context, const struct happening *happening);
    /* Once a signal handler or a thread sets this, the run ends with the results that it has. */
    const atomic_bool *interrupt;
};

static inline bool trace_is_interrupted(const struct trace_hooks *hooks)
{
    return hooks->interrupt && *hooks->interrupt;
}

#endif
