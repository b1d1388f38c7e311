/*
 * Two connected QPs with real memory and a clock that the test moves. Only the fixture calls the
 * core, and it collects completions after every call.
 */
#ifndef IBTWIN_TESTS_HCA_TRANSPORT_FIXTURE_H
#define IBTWIN_TESTS_HCA_TRANSPORT_FIXTURE_H

#include "hca/transport/context.h"
#include "hca/transport/qp.h"
#include "model/base.h"
#include "tests/support/check.h"

#define MICROSECOND_PS UINT64_C(1000000)

enum {
    MTU = 256,
    TTR_PS = 4096000 << 6, /* R9, for the usual timeout of 6 */
    PENDING = -1,          /* the status of a request that has not completed */
    MAX_REQUESTS = 24,
    AREA_BYTES = 4 * WIRE_MAX_MTU_BYTES,
    COUNTER_ADDRESS = (2 + 2 * MAX_REQUESTS) * AREA_BYTES, /* where atomics act */
    MEMORY_BYTES = COUNTER_ADDRESS + AREA_BYTES,           /* bytes beyond it are only counted */
    MAX_DEFERRED = 8 * MAX_REQUESTS,
    FIRST_QP_NUM = 17,
    QKEY = 0x1234,
    BAD_KEY = 0xBAD, /* the one R_Key that never works */
};

struct settings {
    enum wire_service service;
    uint32_t first_qp_num;
    uint32_t psn[2]; /* the first that each end sends */
    uint32_t ack_every, advertise_credits_every;
    uint16_t mtu_bytes;
    uint8_t timeout, min_timeout, timeout_factor, retry_cnt;
    uint8_t rnr_retry, min_rnr_timer;
    uint8_t max_rd_atomic, max_dest_rd_atomic;
    bool defer_commits;
    bool uses_credits;
    bool is_selective[2];
    uint32_t reorder_window; /* other than 0, it makes selective QPs out_of_order */
};

struct packet {
    struct wire_packet head;
    bool resent, is_void;
    uint8_t payload[WIRE_MAX_MTU_BYTES];
};

struct placement {
    uint64_t address;
    uint32_t bytes;
    uint8_t *payload; /* NULL for an atomic */
    struct wire_packet atomic;
};

struct end {
    struct qp qp;
    struct pair *pair;
    struct end *peer;
    struct ee_context own_context, *context; /* RD: the second is the first, unless it is shared */
    uint8_t *memory;
    struct send_request sends[MAX_REQUESTS];
    struct receive_request receives[MAX_REQUESTS];
    uint64_t send_addresses[MAX_REQUESTS], receive_addresses[MAX_REQUESTS];
    struct qp_attributes attributes; /* for the next move_to() */
    /* The test sets these, at any time. */
    bool bad_send_keys[MAX_REQUESTS], bad_receive_keys[MAX_REQUESTS], remote_keys_are_dead;
    uint32_t extra_receives; /* advertised beside those that are posted */
    uint32_t local_operations, invalidations, atomics;
    uint32_t event_count, wakes;
    enum qp_event last_event;
    uint32_t sends_posted, sends_done;
    uint32_t receives_posted, receives_taken, receives_done;
    struct placement deferred[QP_SIDE_COUNT][MAX_DEFERRED];
    uint32_t deferred_count[QP_SIDE_COUNT];
    uint64_t placed_bytes, overwritten_bytes;
};

struct pair {
    struct settings settings;
    struct qp_device device;
    struct end ends[2];
    struct end *a, *b;
    uint64_t now_ps;
};

/* RC, MTU 256, PSNs from 0, depths of 4, 7 retries, no credits, and AckReq only where a message
 * ends. */
struct settings usual_settings(void);
struct pair *pair_open(struct settings settings);
/* RD: another pair of QPs on the same two adapters, which is to be closed first. */
struct pair *pair_open_beside(const struct pair *other, struct settings settings);
void pair_close(struct pair *pair);
/* RESET forgets the requests that it discards, so that their numbers are used again. */
void move_to(struct end *end, enum qp_state state);
/* Sets the clock, and lets both QPs see it. */
void move_clock(struct pair *pair, uint64_t now_ps);

/*
 * Memory starts with a pattern that has no zeros, and is zero after that. Request n copies from
 * source_address(n) to an area of its own: at the peer, or at home for a Read.
 */
uint64_t source_address(uint32_t n);
uint64_t landing_address(uint32_t n);
uint64_t fetch_address(uint32_t n);
/* Whether the area holds just so many bytes of what `origin` has at source_address(n). */
bool holds_copy(const struct end *end, uint64_t address, const struct end *origin, uint32_t n,
                uint32_t bytes);

/* The 8 bytes at the address, little-endian. */
uint64_t word_at(const struct end *end, uint64_t address);

/* Atomics act on COUNTER_ADDRESS, and fetch to fetch_address(n). A fetch-and-add adds 1. */
void post(struct end *end, enum wr_opcode opcode, uint32_t bytes);
/* A remote address of 0 stands for the usual one. */
void post_request(struct end *end, struct send_request request);
void post_read_from(struct end *end, uint64_t remote_address, uint32_t bytes);
/* For the peer's request n. */
void post_receive(struct end *end, uint32_t n, uint32_t bytes);
int32_t send_status(const struct end *end, uint32_t n);
int32_t receive_status(const struct end *end, uint32_t n);
uint32_t received_bytes(const struct end *end, uint32_t n);

bool has_failed(const struct end *end);
bool offers(const struct end *end, enum qp_side side);
enum qp_wait waits_for(const struct end *end);
uint64_t deadline_ps(const struct end *end);

/* The steps of a packet's life. */
struct packet pull(struct end *end, enum qp_side side);
void leave(struct end *end, const struct packet *packet);
void deliver(struct end *end, struct packet packet);
/* Puts the oldest deferred placement into memory; false if there is none. */
bool commit(struct end *end, enum qp_side side);

/* The next packet leaves, and is lost unless the test delivers it. */
struct packet emit(struct end *end, enum qp_side side);
/* The next packet leaves and reaches the peer. */
struct packet pass(struct end *end, enum qp_side side);
/* These two take all that the side offers, and count it. */
uint32_t lose_all(struct end *end, enum qp_side side);
uint32_t pass_all(struct end *end, enum qp_side side);
/* Passes packets until neither end has any. The clock stands still. */
void settle(struct pair *pair);

/* Delivers a packet that no QP made. */
void forge(struct end *end, struct wire_packet head);
void forge_acknowledge(struct end *end, uint8_t syndrome, uint32_t psn);

#define CHECK_PACKET(packet, want_opcode, want_psn, want_payload_bytes)                            \
    do {                                                                                           \
        struct wire_packet seen = (packet).head;                                                   \
        CHECK_EQUAL(seen.opcode, want_opcode);                                                     \
        CHECK_EQUAL(seen.psn, want_psn);                                                           \
        CHECK_EQUAL(seen.payload_bytes, want_payload_bytes);                                       \
    } while (0)

/* An ACK's credit code is left out of the comparison. */
#define CHECK_ACKNOWLEDGE(packet, want_syndrome, want_psn)                                         \
    do {                                                                                           \
        struct wire_packet seen = (packet).head;                                                   \
        CHECK_EQUAL(wire_operation(seen.opcode), WIRE_ACKNOWLEDGE);                                \
        CHECK_EQUAL(seen.syndrome < WIRE_RNR_NAK ? WIRE_ACK : seen.syndrome, want_syndrome);       \
        CHECK_EQUAL(seen.psn, want_psn);                                                           \
    } while (0)

#endif
