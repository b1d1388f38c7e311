/* `faults`: what goes wrong on purpose. */
#include <string.h>

#include "model/time.h"
#include "model/wire/opcode.h"
#include "model/wire/psn.h"
#include "runner/scenario/cable_set.h"
#include "runner/scenario/expression_parse.h"
#include "runner/scenario/host_set.h"
#include "runner/scenario/scalar.h"
#include "runner/scenario/sections.h"

#define FAULT(member) FIELD(struct fault_description, member)
#define FILTER(member) FAULT(filter.member)
#define BPS_PER_GBPS 1e9

static const char *operation_name(uint32_t index)
{
    return index < WIRE_OPERATION_COUNT ? wire_operations[index].name : NULL;
}

static bool find_connections(struct reader *reader, const struct item *item,
                             const struct family *family, struct packet_filter *filter)
{
    if (family) {
        filter->first_connection = family->first;
        filter->connection_count = family->count;
        return family->count || REFUSE(reader, item, "its `each` is empty; remove this fault");
    }
    const struct expression *member =
        expression_read_member(reader, item, item->json->valuestring, SYMBOL_CONNECTION);
    int64_t position = 0;
    if (!member)
        return false;
    if (!expression_constant(member, 0, &position))
        return REFUSE_VALUE(reader, item, "an index that does not divide by zero");
    filter->first_connection = (uint32_t)position;
    filter->connection_count = 1;
    return true;
}

static cJSON *read_connection_name(struct reader *reader, const struct key *key,
                                   const struct item *item, void *target)
{
    const char *name = cJSON_GetStringValue(item->json);
    if (!name)
        return REFUSE_VALUE(reader, item, key->help);
    struct packet_filter *filter = &((struct fault_description *)target)->filter;
    const struct scenario_document *document = reader->scenario->document;
    const struct name_entry *traffic = name_index_find(&document->traffic_names, name);
    const struct family *family = symbols_find(&document->symbols, SYMBOL_CONNECTION, UNSET, name);
    if (traffic && family)
        return REFUSE(reader, item, "%s is both a traffic entry and a connection; rename one",
                      json_quote(name).text);
    if (!traffic && !family && !strchr(name, '[')) {
        struct suggestion suggestion = {.wanted = name};
        suggestion_offer_all(&suggestion, &document->traffic_names);
        symbols_offer(&document->symbols, SYMBOL_CONNECTION, UNSET, &suggestion);
        return REFUSE(reader, item, "%s is not a traffic entry or a connection; %s",
                      json_quote(name).text, suggestion_advice(&suggestion).text);
    }
    if (traffic)
        filter->traffic = traffic->position;
    else if (!find_connections(reader, item, family, filter))
        return NULL;
    return json_copy(reader->arena, item->json);
}

static const struct key filter_keys[] = {
    {"from", VALUE_TEXT, .help = "the host that sends the packet", FILTER(from), .read = read_host},
    {"connection", VALUE_TEXT, .help = "the name of a traffic entry or a connection",
     .read = read_connection_name},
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

static const struct key delay_keys[] = {
    {"by", VALUE_TIME, KEY_REQUIRED, .help = "how long to hold the packet", .min = 1,
     .max = TIME_MAX_PS, FAULT(delay_ps)},
};
static const struct section delay_section = {KEYS(delay_keys), .base = &filter_section};

static cJSON *read_node(struct reader *reader, const struct key *key, const struct item *item,
                        void *target)
{
    const struct topology *topology = &reader->scenario->topology;
    const char *name = cJSON_GetStringValue(item->json);
    if (!name)
        return REFUSE_VALUE(reader, item, key->help);
    uint32_t node = topology_find(topology, name);
    scalar_store(key, target, node);
    if (node != NO_NODE)
        return json_copy(reader->arena, item->json);
    struct suggestion suggestion = {.wanted = name};
    for (node = 0; node < topology_node_count(topology); node++)
        suggestion_offer(&suggestion, topology->nodes[node].name);
    return REFUSE(reader, item, "%s is not a host or a switch; %s", json_quote(name).text,
                  suggestion_advice(&suggestion).text);
}

static cJSON *read_cables(struct reader *reader, const struct key *key, const struct item *item,
                          void *target)
{
    (void)key;
    struct fault_description *fault = target;
    struct cable_set set = {0};
    if (!read_cable_set(reader, item, &set))
        return NULL;
    fault->cables = set.cables;
    fault->cable_count = set.count;
    return json_copy(reader->arena, item->json);
}

static cJSON *read_manager_host(struct reader *reader, const struct key *key,
                                const struct item *item, void *target)
{
    cJSON *resolved = read_host(reader, key, item, target);
    if (!resolved || sm_runs_on(&reader->scenario->sm, ((struct fault_description *)target)->node))
        return resolved;
    const struct scenario *scenario = reader->scenario;
    return REFUSE(reader, item, "%s runs no manager; name one of fabric.sm.hosts, such as %s",
                  json_describe(item->json).text,
                  json_quote(scenario->topology.nodes[scenario->sm.hosts[0]].name).text);
}

/* The rate of a throttle, or the LID of a set_lid. */
static const struct key lid_key = {"to", VALUE_INTEGER, .min = 1, .max = WIRE_MAX_UNICAST_LID,
                                   FAULT(lid)};

static cJSON *read_new_value(struct reader *reader, const struct key *key, const struct item *item,
                             void *target)
{
    struct fault_description *fault = target;
    if (fault->kind == FAULT_SET_LID)
        return read_by_type(reader, &lid_key, item, fault);
    uint64_t bps = 0;
    cJSON *resolved = read_by_type(reader, key, item, &bps);
    fault->gbps = (double)bps / BPS_PER_GBPS;
    return resolved;
}

/* A fault is named by its key, and those come first, in the order of enum fault_kind. */
static const struct key fault_keys[] = {
    {"drop", VALUE_OBJECT, .help = "which packets to lose", .section = &filter_section},
    {"corrupt", VALUE_OBJECT, .help = "which packets to damage", .section = &filter_section},
    {"duplicate", VALUE_OBJECT, .help = "which packets to send twice", .section = &filter_section},
    {"delay", VALUE_OBJECT, .help = "which packets to hold back", .section = &delay_section},
    {"kill", VALUE_TEXT, .help = "the name of a host or a switch", FAULT(node), .read = read_node},
    {"throttle", VALUE_TEXT, .help = "the host to slow down", FAULT(node), .read = read_host},
    {"link_down", VALUE_LIST, .help = "the ends of the cables to pull", .read = read_cables,
     TWO_ENTRIES},
    {"link_up", VALUE_LIST, .help = "the ends of the cables to plug back in", .read = read_cables,
     TWO_ENTRIES},
    {"stop_sm", VALUE_TEXT, .help = "the host whose subnet manager ends", FAULT(node),
     .read = read_manager_host},
    {"set_lid", VALUE_TEXT, .help = "the host that gets another LID", FAULT(node),
     .read = read_host},
    {"at", VALUE_TIME, .help = "when it happens", .max = TIME_MAX_PS, FAULT(at_ps)},
    {"to", VALUE_RATE, .help = "how fast the host drains its port, or its new LID", .min = 1000000,
     .max = UINT64_C(100000000000000), .size = sizeof(uint64_t), .read = read_new_value,
     .also = &lid_key},
};

static bool find_fault_kind(struct reader *reader, const struct item *item, void *target)
{
    struct fault_description *fault = target;
    size_t found = 0;
    for (uint32_t kind = 0; kind < FAULT_KIND_COUNT; kind++) {
        if (json_member(item->json, fault_keys[kind].name)) {
            fault->kind = kind;
            found++;
        }
    }
    if (found != 1)
        return REFUSE_VALUE(reader, item, "one fault, such as {\"drop\": {\"psn\": 3}}");
    struct item at = item_member(item, "at");
    struct item to = item_member(item, "to");
    if (at.json && fault->kind < FAULT_KILL)
        return REFUSE(reader, &at,
                      "it is not for faults that hit packets; choose a packet with nth");
    if (to.json && fault->kind != FAULT_THROTTLE && fault->kind != FAULT_SET_LID)
        return REFUSE(reader, &to, "it is only for throttle and set_lid; remove it");
    if (!to.json && fault->kind == FAULT_THROTTLE)
        return REFUSE(reader, &to, "missing; add a rate, such as \"10Gb/s\"");
    if (!to.json && fault->kind == FAULT_SET_LID)
        return REFUSE(reader, &to, "missing; add a LID that is free");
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
    for (uint32_t kind = FAULT_STOP_SM; cJSON_IsObject(item->json) && kind <= FAULT_SET_LID;
         kind++) {
        struct item member = item_member(item, fault_keys[kind].name);
        if (member.json && scenario->is_roce)
            return REFUSE(reader, &member,
                          "RoCE has no subnet manager and no LIDs; remove this fault, or use kind "
                          "infiniband");
    }
    if (cJSON_IsObject(item->json) && json_member(item->json, "set_lid"))
        fault->kind = FAULT_SET_LID;
    cJSON *resolved = read_section(reader, key->section, item, fault);
    if (resolved && fault->kind >= FAULT_KILL && !fault->at_ps) {
        cJSON_DetachItemFromObjectCaseSensitive(resolved, "at");
        json_append(resolved, "at", json_integer(reader->arena, 0));
    }
    return resolved;
}

/* At one instant, faults come in the order of the list. */
static bool is_earlier(const struct fault_description *a, const struct fault_description *b)
{
    return a->at_ps != b->at_ps ? a->at_ps < b->at_ps : a < b;
}

static bool is_held_until(const struct scenario *scenario, uint32_t node,
                          const struct fault_description *since,
                          const struct fault_description *until)
{
    for (uint32_t i = 0; i < scenario->fault_count; i++) {
        const struct fault_description *move = &scenario->faults[i];
        if (move->kind == FAULT_SET_LID && move->node == node && is_earlier(move, until) &&
            (!since || is_earlier(since, move)))
            return false;
    }
    return true;
}

/* Another node that has one of the fault's LIDs when it comes, or NO_NODE. */
static uint32_t holder_of_lid(const struct scenario *scenario,
                              const struct fault_description *fault)
{
    const struct topology *topology = &scenario->topology;
    uint32_t end = (uint32_t)min_u64(fault->lid + (1U << topology->lmc), topology->lid_limit);
    for (uint32_t lid = fault->lid; lid < end; lid++) {
        uint32_t node = topology->node_by_lid[lid];
        if (node != NO_NODE && node != fault->node && is_held_until(scenario, node, NULL, fault))
            return node;
    }
    for (uint32_t i = 0; i < scenario->fault_count; i++) {
        const struct fault_description *move = &scenario->faults[i];
        if (move->kind == FAULT_SET_LID && move->lid == fault->lid && move->node != fault->node &&
            is_earlier(move, fault) && is_held_until(scenario, move->node, move, fault))
            return move->node;
    }
    return NO_NODE;
}

static bool check_new_lids(struct reader *reader, const struct item *list)
{
    const struct scenario *scenario = reader->scenario;
    const struct topology *topology = &scenario->topology;
    const struct fault_description *next = scenario->faults;
    FOR_EACH_ITEM (entry, list) {
        const struct fault_description *fault = next++;
        if (fault->kind != FAULT_SET_LID)
            continue;
        struct item to = item_member(&entry, "to");
        if (fault->lid % (1U << topology->lmc))
            return REFUSE(reader, &to, "got %u; with fabric.sm.lmc %u, use a multiple of %u",
                          fault->lid, topology->lmc, 1U << topology->lmc);
        uint32_t holder = holder_of_lid(scenario, fault);
        if (holder != NO_NODE)
            return REFUSE(reader, &to,
                          "got %u, which belongs to %s then; use a free LID (none from %u up is "
                          "taken at the start)",
                          fault->lid, json_quote(topology->nodes[holder].name).text,
                          topology->lid_limit);
    }
    return true;
}

cJSON *read_faults(struct reader *reader, const struct key *key, const struct item *item,
                   void *target)
{
    struct scenario *scenario = target;
    scenario->faults = arena_alloc(reader->arena, json_count(item->json), sizeof *scenario->faults);
    cJSON *resolved =
        scenario->faults ? read_entries(reader, key, item, read_fault, scenario) : NULL;
    return resolved && check_new_lids(reader, item) ? resolved : NULL;
}
