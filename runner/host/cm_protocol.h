/*
 * The connection manager's protocol, over QP1 (S8, S9): paths, set-up, disconnection and the
 * look-up of UD services. It never touches a QP, which is for whoever owns an end.
 *
 * A datagram for the host itself arrives at once, so an owner may hear news during its own call.
 */
#ifndef IBTWIN_RUNNER_HOST_CM_PROTOCOL_H
#define IBTWIN_RUNNER_HOST_CM_PROTOCOL_H

#include "runner/host/cm_messages.h"
#include "runner/host/path_records.h"

/* For UD, a SIDR_REQ counts as the REQ. Its answer leaves both ends idle. */
enum cm_state {
    CM_IDLE,
    CM_ASKING_FOR_PATH,
    CM_SENT_REQ,
    CM_GOT_REQ,
    CM_SENT_REP,
    CM_GOT_REP,
    CM_ESTABLISHED,
    CM_SENT_DREQ,
    CM_GOT_DREQ,
    CM_TIME_WAIT, /* until the connection's packets must have left the fabric */
};

enum cm_news_kind {
    CM_PATH_FOUND,
    CM_NO_PATH,
    CM_REQUESTED,
    CM_REPLIED,
    CM_CONFIRMED, /* by an RTU, or by data */
    CM_REJECTED,
    CM_DISCONNECTED, /* by a DREQ or a DREP */
    CM_TIMED_OUT,    /* or its host is dead */
    CM_TIME_WAIT_OVER,
};

struct cm_news {
    enum cm_news_kind kind;
    enum cm_state former_state;
    uint32_t reason; /* an enum cm_reject_reason, or for UD an enum sidr_status */
    struct cm_data data;
};

struct cm_end;

struct cm_owner {
    void (*hear)(struct cm_end *end, const struct cm_news *news);
    /* Optional. It is asked before a REP is sent again: data is as good as an RTU. */
    bool (*has_had_data)(const struct cm_end *end);
};

/* Embed it. It must last as long as the simulation, since late datagrams may name it. */
struct cm_end {
    struct alarm alarm;
    struct host *host;
    const struct cm_owner *owner;
    const char *name; /* of its connection, for traces; or NULL */
    enum cm_state state;
    uint32_t id, peer_id; /* an ID is a place in the cluster's list, plus 1 */
    uint64_t service_id, transaction;
    struct cm_path path; /* the owner may change it before a request */
    struct cm_terms own, peer;
    struct cm_patience patience;

    uint64_t wait_ps;
    uint32_t attempts, max_retries;
    bool is_timed, is_extended, is_indexed, is_closed;
    struct indexed_range by_peer; /* a passive end's, to know a repeated request */
    uint8_t mad[MAD_BYTES];       /* the latest that it sent, to send again */
};

struct cm_listener;

/*
 * Gives an idle end to take the request, which then hears CM_REQUESTED. Or gives NULL, to reject it
 * for `reason`, or with 0 there to ignore it. At first `reason` is REJECT_NO_LISTENER, which offers
 * it to the service's next listener.
 */
typedef struct cm_end *cm_admitter(struct cm_listener *listener, const struct cm_request *request,
                                   uint32_t *reason);

struct cm_listener {
    struct indexed_range by_service;
    struct host *host;
    cm_admitter *admit;
};

enum {
    CM_MOST_LISTENERS_OF_A_SERVICE = 16
};

/* False when memory is out. */
bool cm_open(struct cm_end *end, struct host *host, const struct cm_owner *owner);
/* Rejects or disconnects, as its state requires. The owner hears no more. */
void cm_close(struct cm_end *end);
/* Makes it idle without a word to the peer. */
void cm_forget(struct cm_end *end);

/* The host's end with that ID, or NULL. */
struct cm_end *cm_find_end(const struct host *host, uint64_t id);

/* The host must have opened an end. */
void cm_listen(struct cm_listener *listener, struct host *host, uint64_t service_id,
               cm_admitter *admit);
void cm_stop_listening(struct cm_listener *listener);

/* For an idle end. RoCE has no administrator to ask, so there the query must give the SL. */
void cm_find_path(struct cm_end *end, const struct path_query *query, uint64_t wait_ps,
                  uint32_t max_retries);
/* For an idle end that has a path. */
void cm_request(struct cm_end *end, uint64_t service_id, struct cm_terms terms,
                struct cm_patience patience, struct cm_data data);
/* In CM_GOT_REQ. */
void cm_reply(struct cm_end *end, struct cm_terms terms, struct cm_data data);
/* In CM_GOT_REP. */
void cm_confirm(struct cm_end *end);

/* Each of these gives false, and does nothing, in a state that does not allow it. */
bool cm_reject(struct cm_end *end, uint32_t reason, struct cm_data data);
/* Sends a DREQ, or answers one. */
bool cm_disconnect(struct cm_end *end);
/* Data has come, which is as good as an RTU. */
bool cm_take_data_as_rtu(struct cm_end *end);

/* Has an end that waits for an RTU ask its owner about data at once. */
void cm_look_for_data(struct cm_end *end);

/* The name of the connection that a datagram of QP1 is about, or NULL. */
const char *cm_connection_of(const struct cluster *cluster, const uint8_t *mad);

#endif
