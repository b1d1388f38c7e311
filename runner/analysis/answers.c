#include "runner/analysis/answers.h"

#include <inttypes.h>
#include <math.h>

#include "fabric/holdups.h"
#include "runner/analysis/bounds.h"
#include "runner/analysis/busy_links.h"
#include "runner/analysis/flow_time.h"
#include "runner/analysis/sums.h"
#include "runner/world/pfc_findings.h"

#define TAIL_SHARE 0.01
#define OWN_LINK_SHARE 0.5
/* Above this share of an entry's time, waiting to resend is worth a finding. */
#define NOTABLE_LOSS_SHARE 0.25

static const struct finding_kind time_lost_to_resends = {
    "time_lost_to_resends", SEVERITY_NOTE,
    "A loss that no later packet reveals costs a whole ACK timeout. Lower the connection's timeout "
    "(and hca.min_timeout), or for IPoIB's datagrams tcp_timeout; or find what loses packets in "
    "ports.csv."};

struct inquiry {
    const struct cluster *cluster;
    const struct results *results;
    struct answers *answers;
    struct flow_paths paths;
    struct arena *arena; /* of the answers */
    uint32_t place_count;
    bool knows_of_storm; /* the run ended in one */
    struct sums sums;    /* by limit and place, by place or by cause, for one entry at a time */
};

static void name_place(struct inquiry *inquiry, uint32_t place)
{
    const char **name = &inquiry->answers->place_names[place];
    if (!*name)
        *name = place_name(&inquiry->results->scenario->topology, place, inquiry->arena);
}

static struct flow_answer answer_flow(const struct flow_time *time)
{
    double ps[LIMIT_COUNT] = {0};
    double total_ps = 0;
    for (const struct time_spent *part = time->parts; part < time->parts + time->count; part++) {
        ps[part->at.limit] += part->ps;
        total_ps += part->ps;
    }
    struct flow_answer answer = {.at.limit = limit_with_most(ps, time->unloaded_ps)};
    double most_ps = 0;
    for (const struct time_spent *part = time->parts; part < time->parts + time->count; part++) {
        if (part->at.limit == answer.at.limit && part->ps > most_ps) {
            most_ps = part->ps;
            answer = (struct flow_answer){part->at, (float)(ps[part->at.limit] / total_ps)};
        }
    }
    return answer;
}

/* An entry is no victim of a link that it fills itself, though some of its flows may be. */
static void add_time(struct inquiry *inquiry, uint32_t entry, const struct flow_time *time)
{
    for (const struct time_spent *part = time->parts; part < time->parts + time->count; part++) {
        struct limit_at at = part->at;
        if (at.limit == LIMIT_BACKPRESSURE &&
            link_share_of_entry(&inquiry->paths, at.place, entry) > OWN_LINK_SHARE)
            at = part->root;
        sums_add(&inquiry->sums, at.limit * inquiry->place_count + at.place, part->ps);
    }
}

static double time_not_for_peers(const struct flow_time *time)
{
    double ps = 0;
    for (const struct time_spent *part = time->parts; part < time->parts + time->count; part++)
        ps += part->at.limit == LIMIT_LATENCY ? 0 : part->ps;
    return ps;
}

/* From the time that is in the sums. */
static void name_limit(struct inquiry *inquiry, struct entry_answer *answer, double unloaded_ps)
{
    struct sums *sums = &inquiry->sums;
    double ps[LIMIT_COUNT] = {0};
    double total_ps = 0;
    for (const uint32_t *key = sums->keys; key < sums->keys + sums->count; key++) {
        ps[*key / inquiry->place_count] += sums->by_key[*key];
        total_ps += sums->by_key[*key];
    }
    answer->at.limit = limit_with_most(ps, unloaded_ps);
    if (answer->at.limit == LIMIT_NONE)
        return;
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
        answer->shares[limit] = ps[limit] / total_ps;
    uint32_t first = answer->at.limit * inquiry->place_count;
    uint32_t key = sums_largest(sums, first, first + inquiry->place_count);
    answer->at.place = key - first;
    answer->place_share = sums->by_key[key] / ps[answer->at.limit];
    name_place(inquiry, answer->at.place);
}

/* The flows of a collective wait for one another, so the one that was held longest speaks for it.
 */
static void answer_flows(struct inquiry *inquiry, uint32_t entry)
{
    const struct traffic_results *traffic = inquiry->results->traffic[entry];
    struct entry_answer *answer = &inquiry->answers->entries[entry];
    bool is_collective = traffic_is_collective(&inquiry->results->scenario->traffic[entry]);
    struct flow_time slowest = {0};
    double unloaded_ps = 0;
    for (size_t i = 0; i < traffic->flow_count; i++) {
        struct flow_time time;
        flow_time_find(&time, &inquiry->paths, inquiry->cluster, entry, traffic->flows[i]);
        answer->flows[i] = answer_flow(&time);
        if (answer->flows[i].at.limit != LIMIT_NONE)
            name_place(inquiry, answer->flows[i].at.place);
        unloaded_ps += time.unloaded_ps;
        if (i == 0 || time.unloaded_message_ps < answer->least_message_ps)
            answer->least_message_ps = time.unloaded_message_ps;
        if (!is_collective)
            add_time(inquiry, entry, &time);
        else if (time_not_for_peers(&time) >= time_not_for_peers(&slowest))
            slowest = time;
    }
    add_time(inquiry, entry, &slowest);
    name_limit(inquiry, answer, unloaded_ps);
    sums_clear(&inquiry->sums);
}

/* Pauses that an adapter sends, and that reach flows which do not go there, are a storm. */
static void note_storm(const struct inquiry *inquiry, const struct victims *victims)
{
    const struct results *results = inquiry->results;
    const struct topology *topology = &results->scenario->topology;
    uint32_t host = link_target(topology, victims->root);
    struct cable_end port = topology_cabled_port(topology, victims->root);
    struct port_counters counters = network_port_counters(inquiry->paths.network, port);
    if (topology_is_host(topology, host) && counters.paused_ps && !inquiry->knows_of_storm)
        findings_add(inquiry->cluster->findings, &pause_storm,
                     "%s kept %s[%u] paused for %.0f%% of the run. The pauses spread, and held up "
                     "flows of %s that do not go there (%" PRIu64 " in all).",
                     topology->nodes[host].name, topology->nodes[port.node].name, port.port,
                     100 * (double)counters.paused_ps / (double)results->end_ps,
                     results->traffic[victims->entry]->name, victims->flows_of_root);
}

static void find_victims(struct inquiry *inquiry, uint32_t entry)
{
    struct answers *answers = inquiry->answers;
    struct victims victims = {.entry = entry};
    for (size_t i = 0; i < inquiry->results->traffic[entry]->flow_count; i++) {
        struct limit_at at = answers->entries[entry].flows[i].at;
        if (at.limit == LIMIT_BACKPRESSURE) {
            victims.flows++;
            sums_add(&inquiry->sums, at.place, 1);
        }
    }
    victims.root = sums_largest(&inquiry->sums, 0, inquiry->place_count);
    victims.flows_of_root = (uint64_t)inquiry->sums.by_key[victims.root];
    if (victims.flows) {
        answers->victims[answers->victim_count++] = victims;
        note_storm(inquiry, &victims);
    }
    sums_clear(&inquiry->sums);
}

static uint64_t time_blamed_on(const struct blame *blame, uint32_t cause)
{
    uint64_t ps = 0;
    for (uint32_t slot = 0; slot < BLAME_SLOTS; slot++)
        ps += blame->causes[slot] == cause ? blame->ps[slot] : 0;
    return ps;
}

/* Whether a cause is on the path or off it goes by the flow that it held longest. */
static struct limit_at limit_for_entry(struct inquiry *inquiry, uint32_t entry, uint32_t cause)
{
    const struct traffic_results *traffic = inquiry->results->traffic[entry];
    const struct flow_result *worst = traffic->flows[0];
    uint64_t worst_ps = 0;
    for (size_t i = 0; i < traffic->flow_count; i++) {
        const struct waits *waits = &traffic->flows[i]->waits;
        uint64_t ps =
            time_blamed_on(&waits->at_port, cause) + time_blamed_on(&waits->in_queues, cause);
        if (ps > worst_ps) {
            worst_ps = ps;
            worst = traffic->flows[i];
        }
    }
    flow_paths_select(&inquiry->paths, entry, worst);
    return limit_of_cause(&inquiry->paths, inquiry->cluster, cause);
}

static void find_tail(struct inquiry *inquiry, uint32_t entry)
{
    const struct wait_bands *waits = inquiry->paths.network->ledger.wait_bands[entry];
    struct entry_answer *answer = &inquiry->answers->entries[entry];
    double wanted = ceil(TAIL_SHARE * (double)inquiry->results->traffic[entry]->tally.messages);
    double count = 0;
    double total_ps = 0;
    answer->tail.limit = LIMIT_NONE;
    for (uint32_t i = WAIT_BAND_COUNT; waits && i-- && count < wanted;) {
        const struct wait_band *band = &waits->bands[i];
        double taken = fmin((double)band->count, wanted - count);
        for (uint32_t slot = 0; taken > 0 && slot < BLAME_SLOTS; slot++) {
            double ps = (double)band->blame.ps[slot] * taken / (double)band->count;
            sums_add(&inquiry->sums, band->blame.causes[slot], ps);
            total_ps += ps;
        }
        count += taken;
    }
    if (count > 0) {
        answer->tail_wait_ps = (uint64_t)llround(total_ps / wanted);
        answer->tail = limit_for_entry(inquiry, entry, sums_largest(&inquiry->sums, 0, UINT32_MAX));
        name_place(inquiry, answer->tail.place);
    }
    sums_clear(&inquiry->sums);
}

static void note_resends(const struct inquiry *inquiry, uint32_t entry)
{
    double share = inquiry->answers->entries[entry].shares[LIMIT_RETRANSMISSION];
    if (share > NOTABLE_LOSS_SHARE)
        findings_add(inquiry->cluster->findings, &time_lost_to_resends,
                     "%s spent %.0f%% of its time waiting for timeouts and resending lost packets.",
                     inquiry->results->traffic[entry]->name, 100 * share);
}

static bool answer_all(struct inquiry *inquiry, struct arena *scratch)
{
    struct answers *answers = inquiry->answers;
    uint32_t count = inquiry->results->scenario->traffic_count;
    answers->entries = arena_alloc(inquiry->arena, count, sizeof *answers->entries);
    answers->victims = arena_alloc(inquiry->arena, count, sizeof *answers->victims);
    answers->place_names =
        arena_alloc(inquiry->arena, inquiry->place_count, sizeof *answers->place_names);
    if (inquiry->arena->failed ||
        !sums_init(&inquiry->sums, count ? (size_t)LIMIT_COUNT * inquiry->place_count : 0, scratch))
        return false;
    for (uint32_t entry = 0; entry < count; entry++) {
        struct entry_answer *answer = &answers->entries[entry];
        answer->flows = arena_alloc(inquiry->arena, inquiry->results->traffic[entry]->flow_count,
                                    sizeof *answer->flows);
        if (!answer->flows)
            return false;
        answer_flows(inquiry, entry);
        find_victims(inquiry, entry);
        find_tail(inquiry, entry);
        note_resends(inquiry, entry);
    }
    if (!bounds_find(answers, &inquiry->paths, scratch) ||
        !busy_links_find(answers, &inquiry->paths, inquiry->arena))
        return false;
    return !inquiry->arena->failed && !inquiry->cluster->findings->arena.failed;
}

bool answers_attach(struct world *world)
{
    struct cluster *cluster = world_cluster(world);
    const struct scenario *scenario = cluster->scenario;
    struct packet_ledger *ledger = &cluster->network->ledger;
    struct arena *arena = &cluster->kernel->arena;
    uint32_t count = scenario->traffic_count;
    ledger->wait_bands = arena_alloc(arena, count, sizeof *ledger->wait_bands);
    if (!ledger->wait_bands)
        return false;
    ledger->banded_labels = count;
    for (uint32_t entry = 0; entry < count; entry++)
        if (scenario->traffic[entry].size_bytes <=
            scenario->traffic[entry].connection.usual.path_mtu)
            ledger->wait_bands[entry] = arena_alloc(arena, 1, sizeof **ledger->wait_bands);
    bool has_company = count > 1 || (count && cluster->results.program_count);
    return !arena->failed && (!has_company || network_count_labels(cluster->network, count));
}

bool answers_find(struct world *world)
{
    struct results *results = world_results(world);
    const struct topology *topology = &results->scenario->topology;
    struct arena scratch = {0};
    struct inquiry inquiry = {.cluster = world_cluster(world),
                              .results = results,
                              .arena = &world_cluster(world)->kernel->arena,
                              .place_count = place_of_host(topology, topology->host_count)};
    inquiry.knows_of_storm = findings_count(&results->findings, pause_storm.code) > 0;
    inquiry.answers = arena_alloc(inquiry.arena, 1, sizeof *inquiry.answers);
    bool ok = inquiry.answers && flow_paths_init(&inquiry.paths, world, &scratch) &&
              answer_all(&inquiry, &scratch);
    arena_free(&scratch);
    results->answers = ok ? inquiry.answers : NULL;
    return ok;
}
