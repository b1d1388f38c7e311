/* `fabric.adaptive_routing` and `fabric.congestion_control`: each is false, true or its settings.
 */
#include <math.h>
#include <strings.h>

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
const struct section congestion_section = {KEYS(congestion_keys), .finish = check_congestion};

static const struct key adaptive_keys[] = {
    {"reorder_window", VALUE_INTEGER,
     .help = "how many PSNs early a packet may be before it means a loss", .fallback = "1024",
     .min = 1, .max = UINT16_MAX, FIELD(struct scenario, reorder_window)},
};
const struct section adaptive_section = {KEYS(adaptive_keys)};

/* `settings` are filled in even if it is off. */
static cJSON *read_feature(struct reader *reader, const struct key *key, const struct item *item,
                           void *settings, bool *is_on)
{
    struct item object = *item;
    const char *text = cJSON_IsString(item->json) ? item->json->valuestring : "";
    *is_on = !cJSON_IsFalse(item->json) && strcasecmp(text, "false") != 0;
    if (!*is_on || cJSON_IsTrue(item->json) || strcasecmp(text, "true") == 0)
        object.json = json_new(reader->arena, cJSON_Object);
    else if (!cJSON_IsObject(item->json))
        return REFUSE_VALUE(reader, item, "false, true or an object of settings");
    cJSON *resolved = object.json ? read_section(reader, key->section, &object, settings) : NULL;
    return resolved && !*is_on ? json_new(reader->arena, cJSON_False) : resolved;
}

cJSON *read_adaptive_routing(struct reader *reader, const struct key *key, const struct item *item,
                             void *target)
{
    (void)target;
    return read_feature(reader, key, item, reader->scenario, &reader->scenario->adaptive_routing);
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

cJSON *read_congestion_control(struct reader *reader, const struct key *key,
                               const struct item *item, void *target)
{
    (void)target;
    reader->scenario->congestion.ccti_timer = usual_ccti_timer(&reader->scenario->topology);
    return read_feature(reader, key, item, &reader->scenario->congestion,
                        &reader->scenario->congestion_control);
}
