/* Managers and agents joined by a fake wire, which takes no time and loses what it is told to. */
#ifndef IBTWIN_TESTS_FABRIC_SM_FIXTURE_H
#define IBTWIN_TESTS_FABRIC_SM_FIXTURE_H

#include "fabric/sm/agent.h"
#include "fabric/sm/manager.h"
#include "fabric/topology/generate.h"
#include "tests/support/check.h"

enum {
    BENCH_MANAGERS = 2 /* on the first and the last host */
};

#define BENCH_CABLE (&(struct cable_settings){.speed = {4, LINK_EDR, false}})

struct bench {
    /* The test fills in these. */
    struct topology topology;
    enum routing_engine engine;
    const struct qos *qos;
    bool lacks_address_book, may_lack_memory;
    uint64_t lost_datagram; /* counting from 1 those that managers send; 0 for none */
    uint64_t loss_percent, seed;

    struct kernel *kernel;
    struct routing routing;
    struct network *network; /* only holds the nodes' state */
    struct agents agents;
    struct findings findings;
    struct sm *managers[BENCH_MANAGERS];
    uint64_t now_ps;
    uint64_t sent, most_outstanding, table_writes;
    uint32_t sweep_count, last_master;
    struct sm_sweep last_sweep;
};

/* A cold one has not begun to sweep. */
void bench_build(struct bench *bench, bool is_cold);
/* Until no manager has anything left to do. */
void bench_settle(struct bench *bench);
void bench_sweep(struct bench *bench, uint32_t manager);
void bench_free(struct bench *bench);

/* Carries a datagram that the node has made to where it ends. Gives that node, or NO_NODE. */
uint32_t bench_carry(struct bench *bench, uint32_t node, struct sm_datagram *datagram);

uint32_t bench_unreachable_pairs(const struct bench *bench);
/* Entries that differ from those of a configured start. */
uint32_t bench_changed_routes(const struct bench *bench);

#endif
