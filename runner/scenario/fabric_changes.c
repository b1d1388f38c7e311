#include "runner/scenario/fabric_changes.h"

#include <string.h>

#include "fabric/topology/builder.h"
#include "runner/scenario/cable_set.h"
#include "runner/scenario/custom_topology.h"

static const struct finding_kind hosts_removed = {
    "hosts_removed", SEVERITY_NOTE,
    "To keep such a host, add another cable for it, or pull its cable with a link_down fault."};
static const struct finding_kind port_added = {
    "port_added", SEVERITY_NOTE, "To stay within the switch's ports, remove a cable first."};

/* The fabric as the changes so far have left it. Nodes keep their numbers until the end. */
struct recabling {
    const struct cable_settings *defaults;
    struct cable *cables;
    uint32_t cable_count, cable_capacity;
    struct node_state {
        bool is_removed;
        uint8_t port_count;
        bool is_cabled[MAX_SWITCH_PORTS + 1];
        uint32_t new_number;
    } * nodes;
};

struct change_draft {
    struct cable_settings settings; /* first, for link_section */
    struct recabling *fabric;
};

static void set_plugged(struct recabling *fabric, const struct cable *cable, bool is_plugged)
{
    for (size_t side = 0; side < 2; side++)
        fabric->nodes[cable->ends[side].node].is_cabled[cable->ends[side].port] = is_plugged;
}

/* Drops the cables that have been unplugged, and those of removed nodes. */
static void drop_loose_cables(struct recabling *fabric)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < fabric->cable_count; i++) {
        const struct cable_end *ends = fabric->cables[i].ends;
        if (fabric->nodes[ends[0].node].is_removed || fabric->nodes[ends[1].node].is_removed)
            set_plugged(fabric, &fabric->cables[i], false);
        if (fabric->nodes[ends[0].node].is_cabled[ends[0].port])
            fabric->cables[kept++] = fabric->cables[i];
    }
    fabric->cable_count = kept;
}

static bool remove_nodes(struct reader *reader, const struct item *item, struct recabling *fabric)
{
    struct end_pattern pattern;
    if (!read_end_pattern(reader, item, &pattern))
        return false;
    if (pattern.port)
        return REFUSE_VALUE(reader, item, "a node without a port, or [\"NODE[PORT]\", \"*\"]");
    for (uint32_t node = 0; node < topology_node_count(&reader->scenario->topology); node++)
        fabric->nodes[node].is_removed |= pattern.nodes[node];
    return true;
}

static cJSON *read_remove(struct reader *reader, const struct key *key, const struct item *item,
                          void *target)
{
    (void)key;
    struct recabling *fabric = ((struct change_draft *)target)->fabric;
    struct cable_set set = {0};
    if (cJSON_IsString(item->json)
            ? !remove_nodes(reader, item, fabric)
            : !read_cables_among(reader, item, fabric->cables, fabric->cable_count, &set))
        return NULL;
    for (uint32_t i = 0; i < set.count; i++)
        set_plugged(fabric, &fabric->cables[set.cables[i]], false);
    drop_loose_cables(fabric);
    return json_copy(reader->arena, item->json);
}

static bool plug_in(struct reader *reader, const struct item *item, struct recabling *fabric,
                    struct cable_end *end)
{
    const struct topology *topology = &reader->scenario->topology;
    struct node_state *node = &fabric->nodes[end->node];
    struct json_text name = json_quote(topology->nodes[end->node].name);
    uint8_t last_port = topology_is_host(topology, end->node) ? 1 : MAX_SWITCH_PORTS;
    if (node->is_removed)
        return REFUSE(reader, item, "%s has been removed; name another node", name.text);
    if (!end->port)
        for (end->port = 1; end->port < last_port && node->is_cabled[end->port];)
            end->port++;
    if (end->port > last_port)
        return REFUSE(reader, item, "host %s has no port %u; use port 1", name.text, end->port);
    if (node->is_cabled[end->port])
        return REFUSE(reader, item, "port %u of %s has a cable; remove that one first", end->port,
                      name.text);
    node->is_cabled[end->port] = true;
    if (end->port > node->port_count) {
        findings_add(&reader->scenario->findings, &port_added,
                     "Switch %s has %u ports, and is given a port %u for an added cable.",
                     name.text, node->port_count, end->port);
        node->port_count = end->port;
    }
    return true;
}

static bool add_cable(struct reader *reader, const struct item *item, struct recabling *fabric,
                      struct cable cable)
{
    if (!plug_in(reader, item, fabric, &cable.ends[0]) ||
        !plug_in(reader, item, fabric, &cable.ends[1]))
        return false;
    if (fabric->cable_count == fabric->cable_capacity) {
        fabric->cable_capacity *= 2;
        struct cable *cables = arena_alloc(reader->arena, fabric->cable_capacity, sizeof cable);
        if (!cables)
            return false;
        fabric->cables = memcpy(cables, fabric->cables, fabric->cable_count * sizeof cable);
    }
    fabric->cables[fabric->cable_count++] = cable;
    return true;
}

/* One cable for each pair of different nodes that the ends match. */
static cJSON *read_add(struct reader *reader, const struct key *key, const struct item *item,
                       void *target)
{
    (void)key;
    struct change_draft *change = target;
    struct end_pattern ends[2];
    if (!read_cable_ends(reader, item, ends))
        return NULL;
    uint32_t count = topology_node_count(&reader->scenario->topology);
    uint32_t cables_before = change->fabric->cable_count;
    for (uint32_t a = 0; a < count; a++) {
        for (uint32_t b = 0; ends[0].nodes[a] && b < count; b++) {
            bool is_repeat = b <= a && ends[0].nodes[b] && ends[1].nodes[a];
            struct cable cable = {{{a, ends[0].port}, {b, ends[1].port}}, change->settings};
            if (ends[1].nodes[b] && !is_repeat && !add_cable(reader, item, change->fabric, cable))
                return NULL;
        }
    }
    if (change->fabric->cable_count == cables_before)
        return REFUSE(reader, item, "both ends are the same node; name two");
    return json_copy(reader->arena, item->json);
}

static cJSON *read_change(struct reader *reader, const struct key *key, const struct item *item,
                          void *target)
{
    (void)key;
    struct change_draft *change = target;
    struct recabling *fabric = change->fabric;
    struct cable_set set;
    if (!read_cables_among(reader, item, fabric->cables, fabric->cable_count, &set))
        return NULL;
    for (uint32_t i = 0; i < set.count; i++)
        section_overlay(&link_section, item->parent->json, &change->settings,
                        &fabric->cables[set.cables[i]].settings);
    return json_copy(reader->arena, item->json);
}

static bool check_form(struct reader *reader, const struct item *item, void *target)
{
    (void)target;
    bool removes = json_member(item->json, "remove") != NULL;
    bool adds = json_member(item->json, "add") != NULL;
    bool changes = json_member(item->json, "change") != NULL;
    bool has_link_keys = json_count(item->json) > 1;
    if (removes + adds + changes != 1)
        return REFUSE(reader, item, "an entry does one thing; give one of remove, add and change");
    if (removes && has_link_keys)
        return REFUSE(reader, item, "what is removed has no settings; give remove alone");
    if (changes && !has_link_keys)
        return REFUSE(reader, item, "nothing is changed; add a link key, such as speed");
    return true;
}

static const struct key change_keys[] = {
    {"remove", VALUE_LIST, KEY_NO_DEFAULT, .help = "a node, or the cables [A, B], to take away",
     .read = read_remove, TWO_ENTRIES, .also = SHAPE(VALUE_TEXT)},
    {"add", VALUE_LIST, KEY_NO_DEFAULT, .help = "the ends [A, B] of a new cable", .read = read_add,
     TWO_ENTRIES},
    {"change", VALUE_LIST, KEY_NO_DEFAULT, .help = "the cables [A, B] that get the link keys given",
     .read = read_change, TWO_ENTRIES},
};
const struct section fabric_change_section = {KEYS(change_keys), .base = &link_section,
                                              .overrides = true, .finish = check_form};

static cJSON *read_entry(struct reader *reader, const struct key *key, const struct item *item,
                         void *target)
{
    struct recabling *fabric = target;
    struct change_draft change = {*fabric->defaults, fabric};
    return read_section(reader, key->section, item, &change);
}

static bool start(struct reader *reader, struct recabling *fabric)
{
    const struct topology *topology = &reader->scenario->topology;
    fabric->cable_count = fabric->cable_capacity = topology->cable_count;
    fabric->cables = arena_alloc(reader->arena, topology->cable_count, sizeof *fabric->cables);
    fabric->nodes =
        arena_alloc(reader->arena, topology_node_count(topology), sizeof *fabric->nodes);
    if (!fabric->cables || !fabric->nodes)
        return false;
    for (uint32_t node = 0; node < topology_node_count(topology); node++)
        fabric->nodes[node].port_count = topology->nodes[node].port_count;
    for (uint32_t i = 0; i < topology->cable_count; i++) {
        fabric->cables[i] = topology->cables[i];
        set_plugged(fabric, &fabric->cables[i], true);
    }
    return true;
}

static void remove_stranded_hosts(struct scenario *scenario, struct recabling *fabric)
{
    uint32_t stranded = 0;
    const char *example = NULL;
    for (uint32_t host = scenario->topology.host_count; host-- > 0;) {
        struct node_state *state = &fabric->nodes[host];
        if (!state->is_removed && !state->is_cabled[1]) {
            state->is_removed = true;
            stranded++;
            example = scenario->topology.nodes[host].name;
        }
    }
    if (stranded)
        findings_add(&scenario->findings, &hosts_removed,
                     "Hosts that fabric.changes leaves with no cable are removed too: %u in all, "
                     "the first being \"%s\".",
                     stranded, example);
}

static bool refill(struct topology_builder *builder, const struct topology *old,
                   struct recabling *fabric, struct error *error)
{
    for (uint32_t node = 0, kept = 0; node < topology_node_count(old); node++) {
        if (fabric->nodes[node].is_removed)
            continue;
        struct node_description description = topology_describe_node(old, node);
        description.port_count = fabric->nodes[node].port_count;
        fabric->nodes[node].new_number = kept++;
        if (!topology_builder_add_node(builder, &description, error))
            return false;
    }
    for (uint32_t i = 0; i < fabric->cable_count; i++) {
        struct cable cable = fabric->cables[i];
        for (size_t side = 0; side < 2; side++)
            cable.ends[side].node = fabric->nodes[cable.ends[side].node].new_number;
        if (!topology_builder_add_cable(builder, &cable, error))
            return false;
    }
    topology_builder_set_lmc(builder, old->lmc);
    return true;
}

static bool rebuild(struct topology *topology, struct recabling *fabric, struct error *error)
{
    struct topology changed;
    struct topology_builder *builder = topology_builder_create(error);
    bool ok = builder && refill(builder, topology, fabric, error) &&
              topology_builder_finish(builder, &changed, error);
    topology_builder_free(builder);
    if (ok) {
        changed.oversubscription = topology->oversubscription;
        topology_free(topology);
        *topology = changed;
    }
    return ok;
}

cJSON *read_fabric_changes(struct reader *reader, const struct key *key, const struct item *item,
                           void *target)
{
    struct recabling fabric = {.defaults = (void *)((char *)target + key->offset)};
    bool has_entries = item_first(item).json != NULL;
    if (has_entries && !start(reader, &fabric))
        return NULL;
    cJSON *resolved = read_entries(reader, key, item, read_entry, &fabric);
    if (!resolved || !has_entries)
        return resolved;
    remove_stranded_hosts(reader->scenario, &fabric);
    return rebuild(&reader->scenario->topology, &fabric, reader->error)
               ? resolved
               : PASS_ON_ERROR(reader, item);
}
