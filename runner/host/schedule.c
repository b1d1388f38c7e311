#include "runner/host/schedule.h"

struct plan {
    const struct traffic_description *traffic;
    uint32_t rank;
    struct transfer *transfers;
    uint32_t count;
};

static void add(struct plan *plan, uint32_t to, uint32_t track, uint32_t step, uint64_t bytes)
{
    plan->transfers[plan->count++] = (struct transfer){plan->rank, to, track, step, 1, bytes};
}

static uint32_t floor_log2(uint32_t value)
{
    return 31 - (uint32_t)__builtin_clz(value);
}

/* The buffer has a block for each rank. These are the bytes of those from `first` up to `end`. */
static uint64_t block_bytes(const struct traffic_description *traffic, uint32_t first, uint32_t end)
{
    uint32_t ranks = traffic->hosts.count;
    return traffic->size_bytes * end / ranks - traffic->size_bytes * first / ranks;
}

/* A rank passes on the block that it got in the round before. */
static uint64_t ring_round_bytes(const struct traffic_description *traffic, uint32_t rank,
                                 uint32_t round)
{
    uint32_t ranks = traffic->hosts.count;
    /* A reduction of a block starts after its owner, so that it ends there. */
    uint32_t lag = traffic->pattern != PATTERN_ALLGATHER;
    uint32_t block = (rank + 2 * ranks - round - lag) % ranks;
    return block_bytes(traffic, block, block + 1);
}

static void plan_ring(struct plan *plan)
{
    const struct traffic_description *traffic = plan->traffic;
    uint32_t ranks = traffic->hosts.count;
    uint32_t laps = traffic->pattern == PATTERN_ALLREDUCE ? 2 : 1;
    /* Whole laps would take a round more each. */
    uint64_t bytes = laps * traffic->size_bytes;
    for (uint32_t round = laps * (ranks - 1); round < laps * ranks; round++)
        bytes -= ring_round_bytes(traffic, plan->rank, round);
    add(plan, (plan->rank + 1) % ranks, 0, 0, bytes);
    plan->transfers[0].rounds = laps * (ranks - 1);
}

static void plan_chain(struct plan *plan)
{
    if (plan->rank + 1 < plan->traffic->hosts.count)
        add(plan, plan->rank + 1, 0, plan->rank, plan->traffic->size_bytes);
}

/*
 * A binary tree whose nodes are numbered from 1 in order, so that a node's height is that of its
 * lowest bit and the odd ones are leaves. The second track moves every rank on by one node. No rank
 * then has children in both, and each track takes half of the buffer.
 */
struct tree {
    uint32_t first_rank, nodes, track;
};

static uint32_t height_of(uint32_t node)
{
    return (uint32_t)__builtin_ctz(node);
}

static uint32_t rank_at(struct tree tree, uint32_t node)
{
    return tree.first_rank + (node - 1 + tree.nodes - tree.track) % tree.nodes;
}

static uint32_t parent_of(struct tree tree, uint32_t node)
{
    do {
        uint32_t bit = UINT32_C(1) << height_of(node);
        node = (node - bit) | bit << 1;
    } while (node > tree.nodes);
    return node;
}

static void plan_tree(struct plan *plan, uint32_t track)
{
    const struct traffic_description *traffic = plan->traffic;
    /* The root of a broadcast stands above both trees. */
    uint32_t first_rank = traffic->pattern == PATTERN_BROADCAST;
    struct tree tree = {first_rank, traffic->hosts.count - first_rank, track};
    uint64_t bytes = (traffic->size_bytes + !track) / 2;
    uint32_t top = floor_log2(tree.nodes);
    uint32_t root_step = first_rank ? 1 : top;
    if (!bytes)
        return;
    if (plan->rank < first_rank) {
        add(plan, rank_at(tree, UINT32_C(1) << top), track, 0, bytes);
        return;
    }
    uint32_t node = 1 + (plan->rank - first_rank + track) % tree.nodes;
    uint32_t height = height_of(node);
    if (!first_rank && height < top)
        add(plan, rank_at(tree, parent_of(tree, node)), track, height, bytes);
    uint32_t span = (UINT32_C(1) << height) / 2;
    if (span)
        add(plan, rank_at(tree, node - span), track, root_step + top - height, bytes);
    while (node + span > tree.nodes)
        span /= 2;
    if (span)
        add(plan, rank_at(tree, node + span), track, root_step + top - height, bytes);
}

/*
 * Doubling needs a power of two of seats, so each of the first `shared` seats has two ranks. The
 * even one hands its data to the odd one first, and gets the result last.
 */
static uint32_t first_rank_of_seat(uint32_t seat, uint32_t shared)
{
    return seat + (seat < shared ? seat : shared);
}

static void plan_doubling(struct plan *plan)
{
    const struct traffic_description *traffic = plan->traffic;
    bool gathers = traffic->pattern == PATTERN_ALLGATHER;
    bool scatters = traffic->pattern == PATTERN_REDUCE_SCATTER;
    uint32_t rank = plan->rank;
    uint32_t levels = floor_log2(traffic->hosts.count);
    uint32_t shared = traffic->hosts.count - (UINT32_C(1) << levels);
    bool shares = rank < 2 * shared;
    if (shares && rank % 2 == 0) {
        add(plan, rank + 1, 0, 0,
            gathers ? block_bytes(traffic, rank, rank + 1) : traffic->size_bytes);
        return;
    }
    uint32_t seat = shares ? rank / 2 : rank - shared;
    uint32_t step = shared > 0;
    for (uint32_t level = 0; level < levels; level++) {
        uint32_t distance = UINT32_C(1) << (scatters ? levels - 1 - level : level);
        uint32_t partner = seat ^ distance;
        /* It sends the blocks that its own side has gathered, or that the other side will own. */
        uint32_t side = (gathers ? seat : partner) & ~(distance - 1);
        uint64_t bytes = block_bytes(traffic, first_rank_of_seat(side, shared),
                                     first_rank_of_seat(side + distance, shared));
        add(plan, first_rank_of_seat(partner + 1, shared) - 1, 0, step++,
            gathers || scatters ? bytes : traffic->size_bytes);
    }
    if (shares) {
        uint64_t own_bytes = block_bytes(traffic, rank - 1, rank);
        add(plan, rank - 1, 0, step,
            scatters ? own_bytes : traffic->size_bytes - (gathers ? own_bytes : 0));
    }
}

uint32_t schedule_transfers(const struct traffic_description *traffic, uint32_t rank,
                            struct transfer transfers[MOST_TRANSFERS_OF_RANK])
{
    struct plan plan = {traffic, rank, transfers, 0};
    if (traffic->algorithm == ALGORITHM_RECURSIVE_DOUBLING) {
        plan_doubling(&plan);
    } else if (traffic->algorithm == ALGORITHM_TREE) {
        plan_tree(&plan, 0);
        plan_tree(&plan, 1);
    } else if (traffic->pattern == PATTERN_BROADCAST) {
        plan_chain(&plan);
    } else {
        plan_ring(&plan);
    }
    return plan.count;
}

uint64_t schedule_round_bytes(const struct traffic_description *traffic,
                              const struct transfer *transfer, uint32_t round)
{
    return transfer->rounds == 1 ? transfer->bytes
                                 : ring_round_bytes(traffic, transfer->from, round);
}

double schedule_bus_factor(const struct traffic_description *traffic)
{
    double others_share = 1 - 1.0 / traffic->hosts.count;
    if (traffic->pattern == PATTERN_BROADCAST)
        return 1;
    return traffic->pattern == PATTERN_ALLREDUCE ? 2 * others_share : others_share;
}
