#include "runner/host/pattern.h"

#include <assert.h>
#include <gsl/gsl_randist.h>
#include <string.h>

#include "model/random.h"

static bool has_fixed_point(const uint32_t *partners, const struct host_list *list)
{
    for (uint32_t i = 0; i < list->count; i++)
        if (partners[i] == list->hosts[i])
            return true;
    return false;
}

/* Shuffling until no host is its own partner takes e tries on average, and favours no outcome. */
static uint32_t *draw_partners(const struct host_list *list, uint64_t random_key,
                               struct arena *arena)
{
    assert(list->count >= 2);
    uint32_t *partners = arena_alloc(arena, list->count, sizeof *partners);
    gsl_rng *random = random_stream(arena, random_key);
    if (!partners || !random)
        return NULL;
    memcpy(partners, list->hosts, list->count * sizeof *partners);
    while (has_fixed_point(partners, list))
        gsl_ran_shuffle(random, partners, list->count, sizeof *partners);
    return partners;
}

static uint64_t flow_count(const struct traffic_description *traffic)
{
    uint64_t hosts = traffic->hosts.count;
    if (traffic_is_among(traffic, PAIRED_PATTERNS))
        return traffic->pair_count;
    if (traffic_is_among(traffic, CALL_PATTERNS))
        return hosts * traffic->servers.count;
    return traffic->pattern == PATTERN_ALL_TO_ALL ? hosts * (hosts - 1) : hosts;
}

static struct host_pair pair_at(const struct traffic_description *traffic, const uint32_t *partners,
                                uint64_t index)
{
    const uint32_t *hosts = traffic->hosts.hosts;
    uint32_t count = traffic->hosts.count;
    switch (traffic->pattern) {
    case PATTERN_PERMUTATION:
        assert(partners);
        return (struct host_pair){hosts[index], partners[index]};
    case PATTERN_SHIFT:
        return (struct host_pair){hosts[index], hosts[(index + traffic->shift_by) % count]};
    case PATTERN_INCAST:
        return (struct host_pair){hosts[index], traffic->hub};
    case PATTERN_OUTCAST:
        return (struct host_pair){traffic->hub, hosts[index]};
    case PATTERN_ALL_TO_ALL: {
        /* Each starts with its neighbour, as MPI does; else all would begin on the first host. */
        uint64_t from = index / (count - 1);
        return (struct host_pair){hosts[from], hosts[(from + 1 + index % (count - 1)) % count]};
    }
    case PATTERN_RPC:
    case PATTERN_STORAGE: {
        /* Likewise, clients start on different servers. */
        const struct host_list *servers = &traffic->servers;
        uint64_t client = index / servers->count;
        return (struct host_pair){hosts[client], servers->hosts[(client + index) % servers->count]};
    }
    default:
        return traffic->pairs[index];
    }
}

uint64_t pattern_random_key(const struct scenario *scenario,
                            const struct traffic_description *traffic)
{
    return random_key_with_text(random_key_with_text(scenario->seed, "traffic"), traffic->name);
}

bool pattern_visit_flows(const struct traffic_description *traffic, uint64_t random_key,
                         bool (*visit)(void *context, struct host_pair flow), void *context)
{
    assert(traffic->pattern != PATTERN_UNIFORM);
    struct arena arena = {0};
    const uint32_t *partners = traffic->pattern == PATTERN_PERMUTATION
                                   ? draw_partners(&traffic->hosts, random_key, &arena)
                                   : NULL;
    bool ok = !arena.failed;
    for (uint64_t i = 0; ok && i < flow_count(traffic); i++)
        ok = visit(context, pair_at(traffic, partners, i));
    arena_free(&arena);
    return ok;
}

uint32_t *pattern_count_flows(const struct traffic_description *traffic, struct arena *arena)
{
    uint32_t *counts = arena_alloc(arena, traffic->members.count, sizeof *counts);
    /* An all-to-all's flows come host by host. A permutation's partners make no difference. */
    uint32_t run = traffic->pattern == PATTERN_ALL_TO_ALL ? traffic->hosts.count - 1 : 1;
    for (uint64_t i = 0; counts && i < flow_count(traffic); i += run)
        counts[traffic_member_place(traffic, pair_at(traffic, traffic->hosts.hosts, i).from)] +=
            run;
    return counts;
}
