/* `adaptive_routing`, `congestion_control` and `pfc` of a fabric: false, true or settings. */
#include <math.h>
#include <strings.h>

#include "model/time.h"
#include "model/wire/roce.h"
#include "runner/scenario/sections.h"

#define SETTING(member) FIELD(struct congestion_settings, member)

static const struct key congestion_keys[] = {
    {"threshold", VALUE_INTEGER, .help = "how eagerly switches mark, from 0 (never) to 15",
     .fallback = "6", .max = 15, SETTING(threshold)},
    {"packet_size", VALUE_INTEGER, .help = "the fewest 64-byte blocks in a packet that is marked",
     .fallback = "2", .max = UINT8_MAX, SETTING(packet_size)},
    {"marking_rate", VALUE_INTEGER, .help = "the mean number of packets between two marks",
     .fallback = "0", .max = UINT16_MAX, SETTING(marking_rate)},
    {"victim_mask", VALUE_BOOLEAN, .help = "whether ports to hosts mark while they lack credits",
     .fallback = "true", SETTING(victim_mask)},
    {"ccti_increase", VALUE_INTEGER, .help = "what a BECN adds to the index", .fallback = "1",
     .max = UINT8_MAX, SETTING(ccti_increase)},
    {"ccti_limit", VALUE_INTEGER, .help = "the highest index", .fallback = "511", .max = 723,
     SETTING(ccti_limit)},
    {"ccti_min", VALUE_INTEGER, .help = "the lowest index that the timer goes back to",
     .fallback = "0", .max = UINT8_MAX, SETTING(ccti_min)},
    {"ccti_timer", VALUE_INTEGER, KEY_PRESET, .help = "the time between steps down, in 1.024 us",
     .min = 1, .max = UINT16_MAX, SETTING(ccti_timer)},
};

static bool check_congestion(struct reader *reader, const struct item *item, void *target)
{
    const struct congestion_settings *settings = target;
    if (settings->ccti_min > settings->ccti_limit)
        return REFUSE(reader, item, "ccti_min is %u, above ccti_limit %u; lower it",
                      settings->ccti_min, settings->ccti_limit);
    return true;
}
static const struct section becn_section = {KEYS(congestion_keys), .finish = check_congestion};

#define RATE_RANGE(least_bps) .min = (least_bps), .max = UINT64_C(10000000000000)
#define TIMER_RANGE .min = PS_PER_US, .max = PS_PER_S

static const struct key dcqcn_keys[] = {
    {"kmin", VALUE_SIZE, .help = "the queue up to which a switch marks nothing", .fallback = "5kB",
     .max = UINT32_MAX, SETTING(dcqcn.kmin_bytes)},
    {"kmax", VALUE_SIZE, .help = "the queue beyond which it marks every packet",
     .fallback = "200kB", .max = UINT32_MAX, SETTING(dcqcn.kmax_bytes)},
    {"pmax", VALUE_REAL, .help = "the chance of a mark at kmax", .fallback = "0.01", .real_max = 1,
     SETTING(dcqcn.pmax)},
    {"cnp_interval", VALUE_TIME, .help = "the least time between two CNPs for one flow",
     .fallback = "50us", .max = PS_PER_S, SETTING(dcqcn.cnp_interval_ps)},
    {"g", VALUE_REAL, KEY_ABOVE_MIN, .help = "the weight of the latest period in alpha",
     .fallback = "0.00390625", .real_max = 1, SETTING(dcqcn.g)},
    {"alpha_timer", VALUE_TIME, .help = "the time without a CNP after which alpha falls",
     .fallback = "55us", TIMER_RANGE, SETTING(dcqcn.alpha_timer_ps)},
    {"rate_timer", VALUE_TIME, .help = "the time between steps up", .fallback = "55us", TIMER_RANGE,
     SETTING(dcqcn.rate_timer_ps)},
    {"byte_counter", VALUE_SIZE, .help = "the bytes sent between steps up", .fallback = "10MB",
     .min = 1024, .max = UINT64_C(1) << 40, SETTING(dcqcn.byte_counter_bytes)},
    {"fast_recovery_steps", VALUE_INTEGER, .help = "the steps up before the target rises",
     .fallback = "5", .max = UINT8_MAX, SETTING(dcqcn.fast_recovery_steps)},
    {"rate_ai", VALUE_RATE, .help = "what a later step adds to the target", .fallback = "40Mb/s",
     RATE_RANGE(1000000), SETTING(dcqcn.rate_ai_bps)},
    {"rate_hai", VALUE_RATE, .help = "the unit of what it adds once both counters are that far",
     .fallback = "400Mb/s", RATE_RANGE(1000000), SETTING(dcqcn.rate_hai_bps)},
    {"min_rate", VALUE_RATE, .help = "the rate below which no CNP cuts a flow",
     .fallback = "100Mb/s", RATE_RANGE(1000000), SETTING(dcqcn.min_rate_bps)},
};

static bool check_dcqcn(struct reader *reader, const struct item *item, void *target)
{
    const struct dcqcn_settings *settings = &((const struct congestion_settings *)target)->dcqcn;
    if (settings->kmin_bytes > settings->kmax_bytes)
        return REFUSE(reader, item, "kmin is %u bytes, above kmax %u; lower it",
                      (uint32_t)settings->kmin_bytes, (uint32_t)settings->kmax_bytes);
    return true;
}
static const struct section dcqcn_section = {KEYS(dcqcn_keys), .finish = check_dcqcn};

/* For the schema and for paths. A scenario is read by the half that its kind of fabric has. */
const struct section congestion_section = {KEYS(dcqcn_keys), .base = &becn_section};

static const struct key adaptive_keys[] = {
    {"reorder_window", VALUE_INTEGER,
     .help = "how many PSNs early a packet may be before it means a loss", .fallback = "1024",
     .min = 1, .max = UINT16_MAX, FIELD(struct scenario, reorder_window)},
};
const struct section adaptive_section = {KEYS(adaptive_keys)};

static cJSON *read_priority(struct reader *reader, const struct key *key, const struct item *item,
                            void *target)
{
    uint32_t priority = 0;
    struct key entry = {key->name, VALUE_INTEGER, .max = key->entry->max, .size = sizeof priority};
    cJSON *resolved = read_by_type(reader, &entry, item, &priority);
    ((struct pfc_settings *)target)->priorities |= (uint8_t)(1U << priority);
    return resolved;
}

static cJSON *read_priorities(struct reader *reader, const struct key *key, const struct item *item,
                              void *target)
{
    if (cJSON_IsArray(item->json) && !json_count(item->json))
        return REFUSE(reader, item,
                      "the list is empty; name a priority, or set fabric.pfc to false");
    ((struct pfc_settings *)target)->priorities = 0;
    return read_entries(reader, key, item, read_priority, target);
}

#define THRESHOLD(member)                                                                          \
    .fallback = "auto", .word = "auto", .word_value = PFC_AUTO, .max = UINT64_C(1) << 40,          \
    FIELD(struct pfc_settings, member)

static const struct key pfc_keys[] = {
    {"priorities", VALUE_LIST, KEY_NO_DEFAULT, .help = "the lossless priorities; without it, all",
     .read = read_priorities, .entry = SHAPE(VALUE_INTEGER, .max = ROCE_PRIORITY_COUNT - 1)},
    {"xoff", VALUE_SIZE, .help = "what a switch holds of one sender before it pauses that",
     THRESHOLD(xoff_bytes)},
    {"xon", VALUE_SIZE, .help = "what it holds when it lets the sender resume",
     THRESHOLD(xon_bytes)},
    {"headroom", VALUE_SIZE, .help = "the room above xoff for what is still on its way",
     THRESHOLD(headroom_bytes)},
    {"quanta", VALUE_INTEGER, .help = "how long a pause lasts, in 512-bit times",
     .fallback = "65535", .min = 256, .max = UINT16_MAX, FIELD(struct pfc_settings, quanta)},
    {"watchdog", VALUE_TIME, .help = "how long a switch bears a pause before it drops the queue",
     .fallback = "none", .word = "none", .min = 1000000, .max = 60 * PS_PER_S,
     FIELD(struct pfc_settings, watchdog_ps)},
};
const struct section pfc_section = {KEYS(pfc_keys)};

/* `settings` are filled in even if it is off. */
static cJSON *read_feature(struct reader *reader, const struct section *section,
                           const struct item *item, void *settings, bool *is_on)
{
    struct item object = *item;
    const char *text = cJSON_IsString(item->json) ? item->json->valuestring : "";
    *is_on = !cJSON_IsFalse(item->json) && strcasecmp(text, "false") != 0;
    if (!*is_on || cJSON_IsTrue(item->json) || strcasecmp(text, "true") == 0)
        object.json = json_new(reader->arena, cJSON_Object);
    else if (!cJSON_IsObject(item->json))
        return REFUSE_VALUE(reader, item, "false, true or an object of settings");
    cJSON *resolved = object.json ? read_section(reader, section, &object, settings) : NULL;
    return resolved && !*is_on ? json_new(reader->arena, cJSON_False) : resolved;
}

cJSON *read_adaptive_routing(struct reader *reader, const struct key *key, const struct item *item,
                             void *target)
{
    (void)target;
    return read_feature(reader, key->section, item, reader->scenario,
                        &reader->scenario->adaptive_routing);
}

cJSON *read_pfc(struct reader *reader, const struct key *key, const struct item *item, void *target)
{
    (void)target;
    struct pfc_settings *pfc = &reader->scenario->pfc;
    bool is_on = false;
    pfc->priorities = UINT8_MAX;
    cJSON *resolved = read_feature(reader, key->section, item, pfc, &is_on);
    if (!is_on)
        pfc->priorities = 0;
    return resolved;
}

/* Marks come no faster than packets, so a slow link needs a slow timer to be controlled at all. */
static uint32_t usual_ccti_timer(const struct topology *topology)
{
    enum {
        EDR_GBPS = 100,
        EDR_TIMER = 12
    };
    double gbps = EDR_GBPS;
    for (const struct cable *cable = topology->cables;
         cable < topology->cables + topology->cable_count; cable++)
        if (topology_is_host(topology, cable->ends[0].node) ||
            topology_is_host(topology, cable->ends[1].node))
            gbps = fmin(gbps, link_speed_gbps(cable->settings.speed));
    return (uint32_t)lround(EDR_TIMER * EDR_GBPS / gbps);
}

static bool check_kind_of_settings(struct reader *reader, const struct item *item, bool is_roce)
{
    const struct key *key = NULL;
    FOR_EACH_KEY (key, is_roce ? &becn_section : &dcqcn_section) {
        struct item member = item_member(item, key->name);
        if (member.json && is_roce)
            return REFUSE(reader, &member,
                          "it is a setting of InfiniBand's congestion control, and RoCE has DCQCN; "
                          "remove it, or use kmin, kmax, pmax, rate_timer and the like");
        if (member.json)
            return REFUSE(reader, &member,
                          "it is a setting of DCQCN, which only RoCE has; set fabric.kind to roce, "
                          "or use threshold, ccti_timer and the like");
    }
    return true;
}

cJSON *read_congestion_control(struct reader *reader, const struct key *key,
                               const struct item *item, void *target)
{
    (void)key;
    (void)target;
    struct scenario *scenario = reader->scenario;
    bool is_roce = scenario->is_roce;
    if (cJSON_IsObject(item->json) && !check_kind_of_settings(reader, item, is_roce))
        return NULL;
    if (!is_roce)
        scenario->congestion.ccti_timer = usual_ccti_timer(&scenario->topology);
    return read_feature(reader, is_roce ? &dcqcn_section : &becn_section, item,
                        &scenario->congestion, &scenario->congestion_control);
}
