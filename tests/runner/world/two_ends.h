/*
 * Plays a script of verbs on two cabled hosts. Both run the same function and take turns through
 * take_turn(), with enough time between turns for any exchange to end. Scripts must not use
 * REQUIRE.
 */
#ifndef IBTWIN_TESTS_RUNNER_WORLD_TWO_ENDS_H
#define IBTWIN_TESTS_RUNNER_WORLD_TWO_ENDS_H

#include "ibtwin/verbs.h"
#include "model/base.h"
#include "tests/support/check.h"

enum {
    A,
    B
};

enum {
    REGION_BYTES = 8192,
    FILL_A = 0xAA,
    FILL_B = 0xBB,
    QUEUE_DEPTH = 4,
    CQ_DEPTH = 16,
    INLINE_BYTES = 64,
    QKEY = 0x1234,
    BAD_KEY = 0x7BADBAD,
    REMOTE_RIGHTS =
        IBTWIN_ACCESS_REMOTE_READ | IBTWIN_ACCESS_REMOTE_WRITE | IBTWIN_ACCESS_REMOTE_ATOMIC,
    ALL_RIGHTS = REMOTE_RIGHTS | IBTWIN_ACCESS_LOCAL_WRITE | IBTWIN_ACCESS_MW_BIND,
    NONE = -1, /* in place of a status or an event */
};

/* A script starts with a region that has every right, and an RC connection in RTS. */
struct end {
    struct ibtwin_program *self;
    struct end *peer;
    uint32_t index, variant;
    uint64_t turns;
    struct ibtwin_pd *pd;
    struct ibtwin_mr *mr;
    struct ibtwin_mr dead_mr; /* a copy that outlives its registration */
    struct ibtwin_mw *mw;
    struct ibtwin_comp_channel *channel;
    struct ibtwin_cq *cq;
    struct ibtwin_qp *qp;
    struct ibtwin_qp_init_attr init; /* for the next connect_anew() */
    struct ibtwin_qp_attr attr;      /* for the next move_to() */
    struct ibtwin_sge sge;           /* the buffer of the next request: 8 bytes at first */
    struct ibtwin_wc wc;             /* the latest */
    uint32_t key;                    /* for the script to hand to the peer */
    void (*script)(struct end *end);
    bool has_finished;
};

/* Once for each variant. `hca` is more members for the scenario's `hca`, each after a comma. */
void play_with(const char *hca, void (*script)(struct end *end), uint32_t variant_count);

/* Defines the test `name`, whose body follows and has `end`. */
#define SCRIPT(name, variant_count)                                                                \
    static void name##_script(struct end *end);                                                    \
    static void name(void)                                                                         \
    {                                                                                              \
        play_with("", name##_script, variant_count);                                               \
    }                                                                                              \
    static void name##_script(struct end *end)

/* Waits for the next turn, and says whether it is this end's. */
bool take_turn(struct end *end, uint32_t whose);
#define OK(call) CHECK_EQUAL(call, IBTWIN_OK)

/* For both ends at once: new QPs, taken as far as the state. */
void connect_anew(struct end *end, enum ibtwin_qp_state state);
/* With the required attributes. */
enum ibtwin_status move_to(struct end *end, enum ibtwin_qp_state state);
/* Step by step, on the way from RESET to RTS. */
void bring_up(struct end *end, enum ibtwin_qp_state state);
enum ibtwin_qp_state state_of(struct end *end);
/* Registers the same memory again, for this end's and the peer's next requests. */
void register_anew(struct end *end, struct ibtwin_pd *pd, uint32_t access);
struct ibtwin_pd *new_pd(struct end *end);

/* Signalled, from end->sge to the start of the peer's region. An atomic adds 1. */
struct ibtwin_send_wr request(struct end *end, enum ibtwin_wr_opcode opcode);
enum ibtwin_status post_wr(struct end *end, struct ibtwin_send_wr wr);
enum ibtwin_status post(struct end *end, enum ibtwin_wr_opcode opcode);
/* Of end->sge, to the SRQ if there is one. */
enum ibtwin_status post_receive(struct end *end);
/* The next completion's status, or NONE if there is none within a part of the turn. */
int32_t next_status(struct end *end);
/* Posts, and gives the next status. */
int32_t outcome(struct end *end, struct ibtwin_send_wr wr);
int32_t next_event(struct end *end);
bool holds(struct end *end, uint64_t offset, uint64_t bytes, uint8_t value);

#endif
