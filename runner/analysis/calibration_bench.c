#include "runner/analysis/calibration_bench.h"

#include <inttypes.h>

#include "runner/scenario/scenario.h"
#include "runner/world/world.h"

enum {
    LATENCY_ROUNDS = 5,
    LONG_ROUND_BYTES = 256 * 1024,
    MOST_MESSAGES = 1000,
    FEWEST_MESSAGES = 2,
    BYTES_PER_GBPS = 160000, /* 1.3 ms of the link, of which filling and draining are 0.3% */
};

static const char *const traffic_keys[HEADER_NUMBER_COUNT] = {
    [HEADER_INLINE] = "inline", [HEADER_TX_DEPTH] = "depth",      [HEADER_QPS] = "qps",
    [HEADER_CQ_MOD] = "cq_mod", [HEADER_POST_LIST] = "post_list",
};

/* These pass a NULL text on. */
#define EXTEND(arena, text, format, ...)                                                           \
    ((text) ? arena_format((arena), "%s" format, (text), __VA_ARGS__) : NULL)

static const char *topology_text(uint32_t switch_count, struct arena *arena)
{
    if (switch_count == 0)
        return "{\"kind\": \"direct\"}";
    const char *names = "\"s0\"";
    const char *links = "{\"between\": [\"h0\", \"s0\"]}";
    for (uint32_t i = 1; i < switch_count; i++) {
        names = EXTEND(arena, names, ", \"s%u\"", i);
        links = EXTEND(arena, links, ", {\"between\": [\"s%u\", \"s%u\"]}", i - 1, i);
    }
    if (!names || !links)
        return NULL;
    return arena_format(arena,
                        "{\"kind\": \"custom\", \"hosts\": [\"h0\", \"h1\"], \"switches\": [%s], "
                        "\"links\": [%s, {\"between\": [\"s%u\", \"h1\"]}]}",
                        names, links, switch_count - 1);
}

/* For each QP, and in whole lists. */
static uint64_t message_count(const struct bench *bench, const struct perftest_header *header,
                              const struct measured_point *point)
{
    if (header->is_latency)
        return point->size_bytes < LONG_ROUND_BYTES ? LATENCY_ROUNDS : FEWEST_MESSAGES;
    uint64_t enough_bytes = (uint64_t)link_speed_gbps(bench->speed) * BYTES_PER_GBPS;
    uint64_t count = min_u64(MOST_MESSAGES, enough_bytes / point->size_bytes);
    count = min_u64(count / max_u64(header_number_or(header, HEADER_QPS, 1), 1), point->iterations);
    uint64_t list = max_u64(header_number_or(header, HEADER_POST_LIST, 1), 1);
    return (max_u64(count, FEWEST_MESSAGES) + list - 1) / list * list;
}

static bool applies(const struct perftest_header *header, enum header_number which)
{
    bool has_payload = header->operation[0] == 's' || header->operation[0] == 'w';
    if (header->numbers[which] == NOT_STATED)
        return false;
    if (which == HEADER_INLINE || which == HEADER_READS)
        return has_payload == (which == HEADER_INLINE);
    return !header->is_latency;
}

static const char *traffic_text(const struct bench *bench, const struct perftest_header *header,
                                const struct measured_point *point, struct arena *arena)
{
    const char *text = arena_format(
        arena,
        "{\"pattern\": \"perftest\", \"pairs\": [[\"h0\", \"h1\"]], \"test\": \"ib_%s_%s\", "
        "\"size\": %" PRIu64 ", \"count\": %" PRIu64,
        header->operation, header->is_latency ? "lat" : "bw", point->size_bytes,
        message_count(bench, header, point));
    for (enum header_number i = 0; i < HEADER_NUMBER_COUNT; i++)
        if (traffic_keys[i] && applies(header, i))
            text = EXTEND(arena, text, ", \"%s\": %u", traffic_keys[i], header->numbers[i]);
    if (header->uses_events)
        text = EXTEND(arena, text, ", \"events\": %s", "true");
    if (header->numbers[HEADER_RELAXED_ORDERING] != NOT_STATED)
        text = EXTEND(arena, text, ", \"relaxed_ordering\": %s",
                      header->numbers[HEADER_RELAXED_ORDERING] ? "true" : "false");
    text = EXTEND(arena, text, ", \"connection\": {\"type\": \"%s\", \"path_mtu\": %u",
                  header->transport ? header->transport : "rc",
                  header_number_or(header, HEADER_MTU, USUAL_MTU_BYTES));
    if (applies(header, HEADER_READS))
        text = EXTEND(arena, text, ", \"max_rd_atomic\": %u, \"max_dest_rd_atomic\": %u",
                      header->numbers[HEADER_READS], header->numbers[HEADER_READS]);
    return EXTEND(arena, text, "%s", "}}");
}

static bool simulate(const char *text, bool is_latency, double *value, struct error *error)
{
    struct scenario *scenario = scenario_parse(text, "the model", NULL, error);
    struct world *world = scenario ? world_create(scenario, error) : NULL;
    const struct results *results = world ? world_run(world, NULL, error) : NULL;
    bool has_figure = results && results->verdict == VERDICT_OK && results->traffic[0]->gbps > 0;
    if (has_figure) {
        const struct histogram *latency_ps = &results->traffic[0]->latency_ps;
        *value = is_latency ? (double)histogram_percentile(latency_ps, 0.5) / (double)PS_PER_US
                            : results->traffic[0]->gbps;
    } else if (results) {
        error_input(error, "the model does not finish this test with these settings");
    }
    world_free(world);
    scenario_free(scenario);
    return has_figure;
}

bool bench_measure(const struct bench *bench, const char *hca, const struct perftest_header *header,
                   const struct measured_point *point, double *value, struct error *error)
{
    struct arena arena = {0};
    const char *topology = topology_text(bench->switch_count, &arena);
    const char *traffic = traffic_text(bench, header, point, &arena);
    const char *text = NULL;
    if (topology && traffic)
        text = arena_format(&arena,
                            "{\"fabric\": {\"topology\": %s, \"link\": {\"speed\": \"%s\"}}, "
                            "\"hca\": %s, \"traffic\": {\"perftest\": %s}}",
                            topology, link_speed_text(bench->speed).text, hca, traffic);
    bool is_done =
        text ? simulate(text, header->is_latency, value, error) : error_out_of_memory(error);
    arena_free(&arena);
    return is_done;
}
