/* `faults`: what goes wrong on purpose. */
#include "model/wire/opcode.h"
#include "model/wire/psn.h"
#include "runner/scenario/host_set.h"
#include "runner/scenario/scalar.h"
#include "runner/scenario/sections.h"

#define FILTER(member) FIELD(struct packet_filter, member)

static const char *operation_name(uint32_t index)
{
    return index < WIRE_OPERATION_COUNT ? wire_operations[index].name : NULL;
}

static cJSON *read_traffic_name(struct reader *reader, const struct key *key,
                                const struct item *item, void *target)
{
    if (!cJSON_IsString(item->json))
        return REFUSE_VALUE(reader, item, key->help);
    const struct name_index *names = &reader->scenario->document->traffic_names;
    const struct name_entry *entry = name_index_find(names, item->json->valuestring);
    if (entry) {
        scalar_store(key, target, entry->position);
        return json_copy(reader->arena, item->json);
    }
    struct suggestion suggestion = {.wanted = item->json->valuestring};
    suggestion_offer_all(&suggestion, names);
    return REFUSE(reader, item, "%s is not a traffic entry; %s", json_describe(item->json).text,
                  suggestion_advice(&suggestion).text);
}

static const struct key filter_keys[] = {
    {"from", VALUE_TEXT, .help = "the host that sends the packet", FILTER(from), .read = read_host},
    {"connection", VALUE_TEXT, .help = "the name of a traffic entry", FILTER(traffic),
     .read = read_traffic_name},
    {"opcode", VALUE_CHOICE, .help = "the packet's opcode", .choice = operation_name,
     PREFIXES("IB_OPCODE_RC_", "IBV_OPCODE_RC_", "IB_OPCODE_", "IBV_OPCODE_", "RC_"),
     FILTER(operation)},
    {"psn", VALUE_INTEGER, .help = "the packet's PSN", .max = PSN_MASK, FILTER(psn)},
    {"nth", VALUE_INTEGER, .help = "which match to hit", .fallback = "1", .excludes = "probability",
     .min = 1, .max = UINT64_MAX, FILTER(nth)},
    {"probability", VALUE_REAL, .help = "the chance of hitting each match", .real_max = 1,
     FILTER(probability)},
};
static const struct section filter_section = {KEYS(filter_keys)};

/* A fault is named by its key, and those come in the order of enum fault_kind. */
static const struct key fault_keys[] = {
    [FAULT_DROP] = {"drop", VALUE_OBJECT, .help = "which packets to lose",
                    .section = &filter_section, FIELD(struct fault_description, filter)},
};

static bool find_fault_kind(struct reader *reader, const struct item *item, void *target)
{
    struct fault_description *fault = target;
    size_t found = 0;
    for (uint32_t kind = 0; kind < COUNT_OF(fault_keys); kind++) {
        if (json_member(item->json, fault_keys[kind].name)) {
            fault->kind = kind;
            found++;
        }
    }
    if (found != 1)
        return REFUSE_VALUE(reader, item, "one fault, such as {\"drop\": {\"psn\": 3}}");
    return true;
}

const struct section fault_section = {KEYS(fault_keys), .overrides = true,
                                      .finish = find_fault_kind};

static cJSON *read_fault(struct reader *reader, const struct key *key, const struct item *item,
                         void *target)
{
    struct scenario *scenario = target;
    struct fault_description *fault = &scenario->faults[scenario->fault_count++];
    fault->filter =
        (struct packet_filter){.from = UNSET, .traffic = UNSET, .operation = UNSET, .psn = UNSET};
    return read_section(reader, key->section, item, fault);
}

cJSON *read_faults(struct reader *reader, const struct key *key, const struct item *item,
                   void *target)
{
    struct scenario *scenario = target;
    scenario->faults = arena_alloc(reader->arena, json_count(item->json), sizeof *scenario->faults);
    return scenario->faults ? read_entries(reader, key, item, read_fault, scenario) : NULL;
}
