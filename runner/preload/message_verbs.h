/* The operations of FAMILY_VERBS. Objects go by handles, which start at 1; 0 is none. */
#ifndef IBTWIN_RUNNER_PRELOAD_MESSAGE_VERBS_H
#define IBTWIN_RUNNER_PRELOAD_MESSAGE_VERBS_H

#include "ibtwin/verbs_types.h"
#include "runner/preload/message.h"

/* Each takes a struct verbs_request, with the member named here. One that makes gives a handle. */
enum verbs_operation {
    VERBS_QUERY_DEVICE, /* gives struct ibtwin_device_attr */
    VERBS_QUERY_PORT,   /* gives struct ibtwin_port_attr */
    VERBS_QUERY_GID,    /* number; gives union ibtwin_gid */
    VERBS_QUERY_PKEY,   /* number; the result is the key */
    VERBS_QUERY_QP,     /* gives struct ibtwin_qp_attr */
    VERBS_QUERY_SRQ,    /* gives struct ibtwin_srq_attr */

    VERBS_OPEN, /* fd. All before it are queries */
    VERBS_MAKE_PD,
    VERBS_MAKE_MR,      /* region; gives the key */
    VERBS_MAKE_MW,      /* number, its type; gives the key */
    VERBS_MAKE_CHANNEL, /* fd */
    VERBS_MAKE_CQ,      /* cq */
    VERBS_MAKE_QP,      /* qp; gives its number */
    VERBS_MAKE_SRQ,     /* srq */
    VERBS_MAKE_AH,      /* address */
    VERBS_DESTROY,

    VERBS_REREG_MR,   /* region */
    VERBS_RESIZE_CQ,  /* number */
    VERBS_ARM_CQ,     /* number, whether only for solicited ones */
    VERBS_MODIFY_QP,  /* change */
    VERBS_MODIFY_SRQ, /* number, its limit */
    VERBS_ATTACH,     /* group */
    VERBS_DETACH,     /* group */

    VERBS_TAKE_CQ_EVENT,    /* number, whether it may block; gives struct verbs_taken_event */
    VERBS_TAKE_ASYNC_EVENT, /* likewise */
    VERBS_AWAIT_ACK,        /* number, how many are missing; returns after a VERBS_ACK */
    VERBS_ACK,
    VERBS_AWAIT_ROOM, /* after many posts to a full queue; returns when anything has changed */
    VERBS_REFUSE,     /* refusal: the library's own, for a note. The result is its error */

    VERBS_POST_SEND,   /* takes struct verbs_chain instead, and gives struct verbs_posted */
    VERBS_BIND_MW,     /* likewise */
    VERBS_POST_RECV,   /* likewise, for a QP or an SRQ */
    VERBS_CHECK_BATCH, /* takes a part of a long batch, and posts nothing */
    VERBS_POLL,        /* takes struct verbs_poll, and gives struct verbs_polled */
    VERBS_OPERATION_COUNT,
};

enum {
    VERBS_REASON_BYTES = 96
};

struct verbs_request {
    uint32_t handle; /* of the object; or of the context or PD in which one is made */
    uint64_t cookie; /* how events are to name a new object */
    union {
        uint32_t number;
        int32_t fd;
        struct {
            uint64_t address, bytes, iova;
            uint32_t access;
            uint32_t pd; /* only to change one */
        } region;
        struct {
            uint32_t cqe, channel;
        } cq;
        struct {
            uint32_t send_cq, recv_cq, srq, type, signals_all;
            struct ibtwin_qp_cap cap;
        } qp;
        struct ibtwin_srq_attr srq;
        struct ibtwin_ah_attr address;
        struct {
            struct ibtwin_qp_attr attr;
            uint32_t mask;
        } change;
        struct {
            union ibtwin_gid gid;
            uint16_t lid;
        } group;
        struct {
            uint32_t is_for_room; /* ENOMEM, not EINVAL */
            char reason[VERBS_REASON_BYTES];
        } refusal;
    };
};

struct verbs_taken_event {
    uint64_t cookie; /* 0 for one of the port */
    uint32_t type;
};

/* A work request of either queue. Its scatter list follows it. */
struct verbs_work {
    uint64_t wr_id;
    uint32_t opcode, flags, sge_count;
    uint32_t immediate;      /* or the key to invalidate */
    uint32_t rkey;           /* or the Q_Key */
    uint32_t object;         /* an address handle or a window */
    uint32_t region, access; /* under a window */
    uint64_t remote_address; /* or the remote QP, or where a window starts */
    uint64_t compare_add;    /* or a window's length */
    uint64_t swap;
};

enum {
    VERBS_CHAIN_MOST_WORK = 128,
    VERBS_CHAIN_BYTES = MESSAGE_BODY_BYTES - 16,
    VERBS_POLL_MOST = 256,
};

struct verbs_chain {
    uint32_t handle, count;
    uint32_t batch_count; /* unless 0, none is posted if one is bad or so many do not fit */
    alignas(8) uint8_t work[VERBS_CHAIN_BYTES];
};

struct verbs_posted {
    uint32_t count;       /* before the first that was refused */
    uint32_t rkey;        /* of the window, after VERBS_BIND_MW */
    uint32_t is_cq_empty; /* the QP's send CQ, after VERBS_POST_SEND: one poll need not ask */
};

struct verbs_poll {
    uint32_t handle, capacity;
    uint32_t is_continued; /* it follows one that took something, so is no sign of a loop */
    uint32_t is_repeated;  /* it follows one that was found empty without asking */
};

/* The result is the number of completions. */
struct verbs_polled {
    uint64_t first_ps;   /* when the first of them reached memory */
    uint64_t free_polls; /* so many more may be found empty without asking, until time passes */
    struct ibtwin_wc wc[VERBS_POLL_MOST];
};

_Static_assert(sizeof(struct verbs_polled) <= MESSAGE_BODY_BYTES, "a reply must fit the message");

#endif
