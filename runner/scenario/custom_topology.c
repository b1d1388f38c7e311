#include "runner/scenario/custom_topology.h"

#include <string.h>

#include "fabric/topology/builder.h"
#include "model/time.h"
#include "runner/scenario/quantity.h"

struct link_draft {
    struct cable_settings settings; /* first, for link_section */
    struct cable_end ends[2];
    const struct custom_topology *custom;
};

static cJSON *read_node_name(struct reader *reader, const struct key *key, const struct item *item,
                             void *target)
{
    (void)key;
    (void)target;
    if (!cJSON_IsString(item->json) || !*item->json->valuestring)
        return REFUSE_VALUE(reader, item, "a name in quotes");
    return json_copy(reader->arena, item->json);
}

cJSON *read_node_names(struct reader *reader, const struct key *key, const struct item *item,
                       void *target)
{
    struct name_index *names = (void *)((char *)target + key->offset);
    cJSON *resolved = read_entries(reader, key, item, read_node_name, NULL);
    if (!resolved || !name_index_build(names, resolved, reader->arena))
        return NULL;
    const struct name_entry *repeat = name_index_repeat(names);
    if (repeat)
        return REFUSE(reader, item, "%s is repeated; give each node its own name",
                      json_quote(repeat->name).text);
    return resolved;
}

static uint32_t find_node(const struct custom_topology *custom, const char *name)
{
    const struct name_entry *entry = name_index_find(&custom->hosts, name);
    if (entry)
        return entry->position;
    entry = name_index_find(&custom->switches, name);
    return entry ? custom->hosts.count + entry->position : NO_NODE;
}

static cJSON *read_end(struct reader *reader, const struct key *key, const struct item *item,
                       void *target)
{
    (void)key;
    struct link_draft *link = target;
    struct cable_end *end = &link->ends[item->index];
    if (!cJSON_IsString(item->json))
        return REFUSE_VALUE(reader, item, "a node's name, or NODE[PORT]");
    char *name = arena_copy_text(reader->arena, item->json->valuestring);
    if (!name)
        return NULL;
    char *open = strrchr(name, '[');
    if (open && open[strlen(open) - 1] == ']' && find_node(link->custom, name) == NO_NODE) {
        uint64_t port = 0;
        open[strlen(open) - 1] = '\0';
        *open = '\0';
        if (!quantity_parse(open + 1, DIMENSION_NONE, &port) || port < 1 || port > MAX_SWITCH_PORTS)
            return REFUSE(reader, item, "got %s; use a port from 1 to %d",
                          json_describe(item->json).text, MAX_SWITCH_PORTS);
        end->port = (uint8_t)port;
    }
    end->node = find_node(link->custom, name);
    if (end->node != NO_NODE)
        return json_copy(reader->arena, item->json);
    struct suggestion suggestion = {.wanted = name};
    suggestion_offer_all(&suggestion, &link->custom->hosts);
    suggestion_offer_all(&suggestion, &link->custom->switches);
    return REFUSE(reader, item, "%s is not in hosts or switches; %s", json_quote(name).text,
                  suggestion_advice(&suggestion).text);
}

static cJSON *read_between(struct reader *reader, const struct key *key, const struct item *item,
                           void *target)
{
    if (json_count(item->json) != 2)
        return REFUSE_VALUE(reader, item, "two ends, such as [\"h0\", \"s0[3]\"]");
    return read_entries(reader, key, item, read_end, target);
}

/* The default stands for its counterpart on Ethernet. */
static cJSON *read_speed(struct reader *reader, const struct key *key, const struct item *item,
                         void *target)
{
    struct link_speed *speed = &((struct cable_settings *)target)->speed;
    bool is_roce = reader->scenario->is_roce;
    cJSON *resolved = read_by_type(reader, key, item, target);
    if (!resolved || speed->is_ethernet == is_roce)
        return resolved;
    *speed = link_speed_counterpart(*speed, is_roce);
    if (!json_member(item->parent->json, key->name))
        return json_string(reader->arena, link_speed_text(*speed).text);
    return REFUSE(reader, item, "got %s, an %s speed, but fabric.kind is %s; use %s, or %s",
                  json_describe(item->json).text, is_roce ? "InfiniBand" : "Ethernet",
                  is_roce ? "roce" : "infiniband", link_speed_text(*speed).text,
                  is_roce ? "another of " ETHERNET_SPEED_CHOICES : "set fabric.kind to roce");
}

static const struct key link_keys[] = {
    {"speed", VALUE_SPEED, .help = "the width and the generation, or an Ethernet speed",
     .fallback = "4xEDR", FIELD(struct cable_settings, speed), .read = read_speed},
    {"delay", VALUE_TIME, .help = "how long a signal takes one way", .fallback = "10ns",
     .excludes = "length", .max = PS_PER_S, FIELD(struct cable_settings, delay_ps)},
    {"length", VALUE_LENGTH, .help = "the cable's length, at 5 ns a metre", .max = PS_PER_S,
     FIELD(struct cable_settings, delay_ps)},
    {"efficiency", VALUE_REAL, .help = "the share of the data rate left for packets",
     .fallback = "calibrated", .word = "calibrated", .real_min = 0.01, .real_max = 1,
     FIELD(struct cable_settings, efficiency)},
    {"bit_error_rate", VALUE_REAL, .help = "the chance that a bit arrives wrong", .fallback = "0",
     .real_max = 0.5, FIELD(struct cable_settings, bit_error_rate)},
};
const struct section link_section = {KEYS(link_keys)};

static const struct key custom_link_keys[] = {
    {"between", VALUE_LIST, KEY_REQUIRED, .help = "the two ends, each NODE or NODE[PORT]",
     .read = read_between, TWO_ENTRIES},
};
const struct section custom_link_section = {KEYS(custom_link_keys), .base = &link_section,
                                            .overrides = true};

static cJSON *read_link(struct reader *reader, const struct key *key, const struct item *item,
                        void *target)
{
    struct custom_topology *custom = target;
    struct link_draft link = {.settings = *custom->defaults, .custom = custom};
    cJSON *resolved = read_section(reader, key->section, item, &link);
    custom->cables[custom->cable_count++] =
        (struct cable){{link.ends[0], link.ends[1]}, link.settings};
    return resolved;
}

cJSON *read_custom_links(struct reader *reader, const struct key *key, const struct item *item,
                         void *target)
{
    struct custom_topology *custom = (void *)((char *)target + key->offset);
    custom->cables = arena_alloc(reader->arena, json_count(item->json), sizeof *custom->cables);
    return custom->cables ? read_entries(reader, key, item, read_link, custom) : NULL;
}

struct switch_ports {
    bool taken[MAX_SWITCH_PORTS + 1];
};

/* Takes the ports that ends name, or else gives the other ends the lowest that are left. */
static void take_ports(struct custom_topology *custom, struct switch_ports *switches, bool named)
{
    for (size_t i = 0; i < 2 * (size_t)custom->cable_count; i++) {
        struct cable_end *end = &custom->cables[i / 2].ends[i % 2];
        if (end->node < custom->hosts.count)
            continue;
        bool *taken = switches[end->node - custom->hosts.count].taken;
        for (uint8_t port = 1; !named && !end->port && port <= MAX_SWITCH_PORTS; port++)
            if (!taken[port])
                end->port = port;
        taken[end->port] = true;
    }
}

/* An end without a port must not take one that a link further down asks for. */
static bool assign_switch_ports(struct custom_topology *custom, struct arena *arena)
{
    struct switch_ports *switches = arena_alloc(arena, custom->switches.count, sizeof *switches);
    if (!switches)
        return false;
    take_ports(custom, switches, true);
    take_ports(custom, switches, false);
    return true;
}

static bool add_nodes(struct reader *reader, struct topology_builder *builder, struct item names,
                      bool is_switch)
{
    FOR_EACH_ITEM (name, &names) {
        struct node_description node = {.name = name.json->valuestring, .is_switch = is_switch};
        if (!topology_builder_add_node(builder, &node, reader->error))
            return PASS_ON_ERROR(reader, &name);
    }
    return true;
}

static bool add_cables(struct reader *reader, struct topology_builder *builder, struct item links,
                       const struct cable *cables)
{
    FOR_EACH_ITEM (link, &links)
        if (!topology_builder_add_cable(builder, &cables[link.index], reader->error))
            return PASS_ON_ERROR(reader, &link);
    return true;
}

bool custom_topology_build(struct reader *reader, const struct item *item,
                           struct custom_topology *custom, struct topology *topology)
{
    struct topology_builder *builder = topology_builder_create(reader->error);
    if (!builder)
        return false;
    bool built = add_nodes(reader, builder, item_member(item, "hosts"), false) &&
                 add_nodes(reader, builder, item_member(item, "switches"), true) &&
                 assign_switch_ports(custom, reader->arena) &&
                 add_cables(reader, builder, item_member(item, "links"), custom->cables);
    if (built && !topology_builder_finish(builder, topology, reader->error))
        built = PASS_ON_ERROR(reader, item);
    topology_builder_free(builder);
    return built;
}
