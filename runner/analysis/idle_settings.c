#include "runner/analysis/idle_settings.h"

#include <string.h>

#include "fabric/adaptive.h"
#include "fabric/network.h"
#include "runner/analysis/unloaded.h"
#include "runner/host/cluster.h"
#include "runner/scenario/scenario.h"

/* Each test below errs towards silence: it holds only where the setting surely did nothing. */
struct setting {
    const struct cluster *cluster;
    const struct scenario *scenario;
    const struct departure *departure;
    const struct traffic_description *traffic; /* NULL outside `traffic` */
};

static bool has_no_reads(const struct setting *setting)
{
    return !traffic_fetches(setting->traffic) && !traffic_is_storage_write(setting->traffic);
}

static bool has_no_sends(const struct setting *setting)
{
    return !traffic_is_collective(setting->traffic) && setting->traffic->op != TRAFFIC_SEND;
}

static bool never_fills_its_depth(const struct setting *setting)
{
    const struct traffic_description *traffic = setting->traffic;
    uint64_t most = divide_up(traffic->count, traffic->qps);
    return entry_has_plain_messages(traffic) && most && traffic->depth > most &&
           setting->departure->usual >= (double)most;
}

static uint64_t largest_bytes(const struct traffic_description *traffic)
{
    return traffic->sizes ? traffic->sizes->max_bytes : traffic->size_bytes;
}

static bool fits_either_mtu(const struct setting *setting)
{
    const struct traffic_description *traffic = setting->traffic;
    return entry_has_plain_messages(traffic) && !traffic->connection.by_host &&
           largest_bytes(traffic) <= traffic->connection.usual.path_mtu;
}

static bool is_never_inline(const struct setting *setting)
{
    const struct traffic_description *traffic = setting->traffic;
    return traffic_is_among(traffic, PLAIN_PATTERNS | PAIRED_PATTERNS) && !traffic->sizes &&
           traffic->size_bytes > traffic->inline_bytes &&
           (double)traffic->size_bytes > setting->departure->usual;
}

static bool is_one_chunk(const struct setting *setting)
{
    const struct traffic_description *traffic = setting->traffic;
    return traffic->size_bytes <= traffic->chunk_bytes &&
           (double)traffic->size_bytes <= setting->departure->usual;
}

static bool has_no_switches(const struct setting *setting)
{
    return !setting->scenario->topology.switch_count;
}

static bool has_no_programs(const struct setting *setting)
{
    return !setting->cluster->results.program_count;
}

/* Programs may do anything. */
static bool is_never_done(const struct setting *setting,
                          bool (*does)(const struct traffic_description *traffic))
{
    for (uint32_t i = 0; i < setting->scenario->traffic_count; i++)
        if (does(&setting->scenario->traffic[i]))
            return false;
    return has_no_programs(setting);
}

static bool posts_atomics(const struct traffic_description *traffic)
{
    return traffic->op == TRAFFIC_FETCH_ADD;
}

static bool has_no_atomics(const struct setting *setting)
{
    return is_never_done(setting, posts_atomics);
}

static bool sleeps(const struct traffic_description *traffic)
{
    return traffic->uses_events;
}

static bool nothing_sleeps(const struct setting *setting)
{
    return is_never_done(setting, sleeps);
}

static bool is_ipoib(const struct traffic_description *traffic)
{
    return traffic->pattern == PATTERN_IPOIB;
}

static bool has_no_ipoib(const struct setting *setting)
{
    for (uint32_t i = 0; i < setting->scenario->traffic_count; i++)
        if (is_ipoib(&setting->scenario->traffic[i]))
            return false;
    return true;
}

static bool has_setups(const struct traffic_description *traffic)
{
    return traffic->connection.setup == SETUP_CM;
}

static bool creates_no_qps(const struct setting *setting)
{
    return is_never_done(setting, has_setups);
}

static bool may_post_inline(const struct traffic_description *traffic)
{
    return traffic->inline_bytes > 0;
}

static bool nothing_is_inline(const struct setting *setting)
{
    return is_never_done(setting, may_post_inline);
}

static bool is_ordered(const struct traffic_description *traffic)
{
    return !traffic->is_relaxed;
}

static bool all_is_relaxed(const struct setting *setting)
{
    return is_never_done(setting, is_ordered);
}

static bool is_on_every_host(const struct setting *setting, bool (*holds)(const struct hca *hca))
{
    for (uint32_t host = 0; host < setting->scenario->topology.host_count; host++)
        if (!holds(&setting->cluster->hosts[host].hca))
            return false;
    return true;
}

static bool is_local(const struct hca *hca)
{
    return hca->profile->numa == NUMA_LOCAL;
}

static bool all_memory_is_local(const struct setting *setting)
{
    return is_on_every_host(setting, is_local);
}

static bool has_free_sockets(const struct hca *hca)
{
    return !hca->profile->numa_latency_ps && hca->profile->numa_bits_per_s <= 0;
}

static bool sockets_cost_nothing(const struct setting *setting)
{
    return is_on_every_host(setting, has_free_sockets);
}

static bool has_unlimited_bus(const struct hca *hca)
{
    return !hca->profile->pcie_generation;
}

static bool buses_are_unlimited(const struct setting *setting)
{
    return is_on_every_host(setting, has_unlimited_bus);
}

static bool orders_for_free(const struct hca *hca)
{
    return !hca->profile->ordered_write_time_ps;
}

static bool ordering_costs_nothing(const struct setting *setting)
{
    return is_on_every_host(setting, orders_for_free);
}

static bool caches_all(const struct hca *hca)
{
    return !hca->profile->qp_cache || hca->qp_count <= hca->profile->qp_cache;
}

static bool no_qp_is_evicted(const struct setting *setting)
{
    return is_on_every_host(setting, caches_all);
}

static bool either_cache_holds_all(const struct setting *setting)
{
    double usual = setting->departure->usual;
    for (uint32_t host = 0; usual > 0 && host < setting->scenario->topology.host_count; host++)
        if (setting->cluster->hosts[host].hca.qp_count > usual)
            return false;
    return no_qp_is_evicted(setting);
}

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

static const struct rule {
    const char *owner; /* the object that has the keys; NULL for anywhere in a traffic entry */
    const char *const *keys;
    bool (*is_idle)(const struct setting *setting);
    const char *why;
} rules[] = {
    {NULL, NAMES("max_rd_atomic", "max_dest_rd_atomic"), has_no_reads,
     "the entry has no Reads or atomics"},
    {NULL, NAMES("rnr_retry", "min_rnr_timer", "max_recv_wr", "end_to_end_credits"), has_no_sends,
     "the entry has no Sends"},
    {NULL, NAMES("depth"), never_fills_its_depth, "no QP has that many messages; see count"},
    {NULL, NAMES("path_mtu"), fits_either_mtu, "every message fits in one packet"},
    {NULL, NAMES("inline"), is_never_inline, "its messages are larger than that; see size"},
    {NULL, NAMES("chunk"), is_one_chunk, "the whole buffer fits in one"},
    {NULL, NAMES("relaxed_ordering"), ordering_costs_nothing,
     "hca.ordered_write_time is 0 on every host"},
    {"switch", NAMES("latency", "buffer", "hoq_life"), has_no_switches,
     "the fabric has no switches"},
    {"hca", NAMES("atomic_rate", "atomic_address_rate"), has_no_atomics, "nothing posts atomics"},
    {"hca", NAMES("event_cost", "event_latency"), nothing_sleeps, "no traffic entry has events"},
    {"hca", NAMES("inline_cost"), nothing_is_inline, "no traffic entry has inline"},
    {"hca", NAMES("ordered_write_time"), all_is_relaxed,
     "every traffic entry has relaxed_ordering"},
    {"hca", NAMES("register_cost", "register_page_cost"), has_no_programs,
     "only programs pay it, and there are none"},
    {"hca", NAMES("create_qp_cost"), creates_no_qps,
     "only programs and set-ups by cm pay it, and there are none"},
    {"hca", NAMES("kernel_packet_cost", "kernel_copy_rate"), has_no_ipoib,
     "no traffic entry has the pattern ipoib"},
    {"hca", NAMES("numa_latency", "numa_rate"), all_memory_is_local, "numa is local on every host"},
    {"hca", NAMES("numa"), sockets_cost_nothing, "numa_latency is 0 and numa_rate unlimited"},
    {"hca", NAMES("pcie_width"), buses_are_unlimited, "pcie_generation is 0, for no limit"},
    {"hca", NAMES("qp_miss_time"), no_qp_is_evicted, "every adapter's QPs fit in its qp_cache"},
    {"hca", NAMES("qp_cache"), either_cache_holds_all,
     "every adapter's QPs fit in it, and in the default too"},
};

static bool is_about(const struct rule *rule, const struct setting *setting)
{
    if (rule->owner ? setting->traffic || strcmp(rule->owner, setting->departure->owner) != 0
                    : !setting->traffic)
        return false;
    const char *const *key = rule->keys;
    while (*key && strcmp(*key, setting->departure->key) != 0)
        key++;
    return *key != NULL;
}

static void warn(const struct cluster *cluster, const char *path, const char *why)
{
    findings_add(cluster->findings, &no_effect, "%s had no effect: %s.", path, why);
}

static void check_departures(const struct cluster *cluster)
{
    const struct scenario *scenario = cluster->scenario;
    /* Departures come in the order of the entries. */
    const struct traffic_description *traffic = scenario->traffic;
    for (const struct departure *departure = scenario_departures(scenario); departure;
         departure = departure->next) {
        bool is_traffic = strcmp(departure->top, "traffic") == 0;
        while (is_traffic && strcmp(traffic->name, departure->entry) != 0)
            traffic++;
        struct setting setting = {cluster, scenario, departure, is_traffic ? traffic : NULL};
        for (const struct rule *rule = rules; rule < rules + COUNT_OF(rules); rule++)
            if (is_about(rule, &setting) && rule->is_idle(&setting))
                warn(cluster, departure->path, rule->why);
    }
}

static bool marked_nothing(const struct cluster *cluster)
{
    const struct topology *topology = &cluster->scenario->topology;
    for (uint32_t i = 0; i < 2 * topology->cable_count; i++)
        if (network_link_port(cluster->network, topology_cabled_port(topology, i))->marked_packets)
            return false;
    return cluster->scenario->congestion_control && !cluster->scenario->congestion.ccti_min;
}

static bool had_no_choice(const struct cluster *cluster)
{
    for (uint32_t i = 0; i < cluster->scenario->topology.switch_count; i++)
        if (adaptive_had_choice(&cluster->network->switches[i]))
            return false;
    return cluster->scenario->adaptive_routing;
}

static bool has_one_lane(const struct cluster *cluster)
{
    const struct qos *qos = cluster->scenario->qos;
    const struct network *network = cluster->network;
    return qos && qos->has_tables && network->lane_count == 1 &&
           qos_serves(qos, network->vl_of_lane[0]);
}

static const struct feature {
    const char *path;
    bool (*is_idle)(const struct cluster *cluster);
    const char *why;
} features[] = {
    {"fabric.congestion_control", marked_nothing, "no switch marked a packet"},
    {"fabric.adaptive_routing", had_no_choice,
     "no packet with out_of_order_placement had a choice of paths"},
    {"fabric.qos", has_one_lane,
     "every SL in use maps to one VL, so its arbitration tables had nothing to decide"},
};

bool idle_settings_warn(struct world *world)
{
    const struct cluster *cluster = world_cluster(world);
    enum verdict verdict = world_results(world)->verdict;
    /* A run that failed may have stopped short of what the setting was for. */
    if (verdict != VERDICT_OK && verdict != VERDICT_TIME_LIMIT)
        return true;
    for (const struct feature *feature = features; feature < features + COUNT_OF(features);
         feature++)
        if (feature->is_idle(cluster))
            warn(cluster, feature->path, feature->why);
    check_departures(cluster);
    return !cluster->findings->arena.failed;
}
