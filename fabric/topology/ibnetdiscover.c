#include "fabric/topology/ibnetdiscover.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "fabric/topology/builder.h"
#include "fabric/topology/dump.h"

static const struct finding_kind aggregation_nodes = {
    "aggregation_nodes", SEVERITY_NOTE,
    "Nothing needs doing: they are the switches' SHARP engines, and carry no host traffic."};
static const struct finding_kind left_out = {
    "left_out", SEVERITY_WARNING,
    "Only switches and cabled adapter ports are simulated. If one of those is missing, " DUMP_AGAIN
    "."};
static const struct finding_kind one_sided_cable = {
    "one_sided_cable", SEVERITY_WARNING,
    "The cable is kept. If the file was damaged or cut short, " DUMP_AGAIN "."};
static const struct finding_kind speed_mismatch = {
    "speed_mismatch", SEVERITY_WARNING,
    "Check the link with iblinkinfo, and correct the line that is wrong."};
static const struct finding_kind lid_reassigned = {
    "lid_reassigned", SEVERITY_WARNING,
    "Save the topology again once the subnet manager has finished its sweep."};
static const struct finding_kind lmc_unused = {
    "lmc_unused", SEVERITY_NOTE,
    "To keep a path for each of those LIDs, set fabric.sm.lmc to the file's LMC."};

/* A switch, or one port of an adapter, on its way into the topology. */
struct member {
    const struct dump_node *source;
    uint32_t line;
    struct node_description node;
};

struct reader {
    struct dump dump;
    struct member *members; /* the hosts, then the switches, as the topology numbers them */
    uint32_t member_count;
    struct topology_builder *builder;
    struct findings *findings;
    struct error *error;
};

static int compare_ids(const void *left, const void *right)
{
    const struct dump_node *const *a = left;
    const struct dump_node *const *b = right;
    return strcmp((*a)->id, (*b)->id);
}

static struct dump_node **index_ids(struct reader *reader)
{
    struct dump *dump = &reader->dump;
    struct dump_node **sorted = arena_alloc(&dump->arena, dump->node_count, sizeof *sorted);
    if (!sorted) {
        error_out_of_memory(reader->error);
        return NULL;
    }
    uint32_t count = 0;
    for (struct dump_node *node = dump->first_node; node; node = node->next)
        sorted[count++] = node;
    qsort(sorted, count, sizeof *sorted, compare_ids);
    for (uint32_t i = 1; i < count; i++) {
        if (compare_ids(&sorted[i - 1], &sorted[i]) != 0)
            continue;
        error_input(reader->error,
                    "line %" PRIu64 ": \"%s\" is already described on line %" PRIu64
                    "; keep one run of ibnetdiscover in the file",
                    max_u64(sorted[i - 1]->line, sorted[i]->line), sorted[i]->id,
                    min_u64(sorted[i - 1]->line, sorted[i]->line));
        return NULL;
    }
    return sorted;
}

/* Makes up the far end of a cable from what the near end says of it. */
static bool supply_far_end(struct reader *reader, const struct dump_port *near,
                           struct dump_node *far_node)
{
    struct dump_port *far = arena_alloc(&reader->dump.arena, 1, sizeof *far);
    if (!far)
        return error_out_of_memory(reader->error);
    *far = (struct dump_port){.node = far_node,
                              .line = near->line,
                              .number = near->peer_number,
                              .peer_number = near->number,
                              .peer_id = near->node->id,
                              .address = near->peer_address};
    far_node->ports[far->number] = far;
    reader->dump.port_count++;
    findings_add(reader->findings, &one_sided_cable,
                 "Line %u has a cable to port %u of \"%s\", which that node (line %u) omits.",
                 near->line, far->number, far_node->description, far_node->line);
    return true;
}

static bool pair_port(struct reader *reader, struct dump_node **by_id, struct dump_port *near)
{
    const struct dump_node *wanted = &(struct dump_node){.id = near->peer_id};
    struct dump_node **found =
        bsearch(&wanted, by_id, reader->dump.node_count, sizeof *by_id, compare_ids);
    if (!found)
        return error_input(reader->error,
                           "the cable leads to \"%s\", which is never described, so the file is "
                           "damaged or cut short; " DUMP_AGAIN,
                           near->peer_id);
    struct dump_node *far_node = *found;
    if (near->peer_number > far_node->port_count)
        return error_input(
            reader->error, "the cable leads to port %u of \"%s\", but line %u gives it %u; %s",
            near->peer_number, far_node->id, far_node->line, far_node->port_count, DUMP_AGAIN);
    if (!far_node->ports[near->peer_number] && !supply_far_end(reader, near, far_node))
        return false;
    struct dump_port *far = far_node->ports[near->peer_number];
    if (far->peer_number != near->number || strcmp(far->peer_id, near->node->id) != 0)
        return error_input(reader->error,
                           "the cable leads to \"%s\"[%u], but line %u joins that port to "
                           "\"%s\"[%u]; " DUMP_AGAIN,
                           far_node->id, far->number, far->line, far->peer_id, far->peer_number);
    near->peer = far;
    far->peer = near;
    return true;
}

static bool pair_ports(struct reader *reader)
{
    struct dump_node **by_id = index_ids(reader);
    if (!by_id)
        return false;
    for (struct dump_port *port = reader->dump.first_port; port; port = port->next)
        if (!pair_port(reader, by_id, port))
            return error_at(reader->error, "line %u", port->line);
    return true;
}

static bool is_simulated(const struct dump_node *node)
{
    return node->kind == DUMP_SWITCH || node->kind == DUMP_ADAPTER;
}

static bool has_simulated_cable(const struct dump_port *port)
{
    return port && port->peer != port && is_simulated(port->node) && is_simulated(port->peer->node);
}

static void list_hosts(struct reader *reader, const struct dump_node *adapter)
{
    uint32_t first = reader->member_count;
    for (uint32_t number = 1; number <= adapter->port_count; number++) {
        struct dump_port *port = adapter->ports[number];
        if (!has_simulated_cable(port))
            continue;
        const struct dump_address *seen_by_peer = &port->peer->peer_address;
        port->topology_node = reader->member_count;
        reader->members[reader->member_count++] = (struct member){
            adapter,
            port->line,
            {.name = adapter->description,
             .adapter_port = port->number,
             .guid = port->address.guid ? port->address.guid : seen_by_peer->guid,
             .lid = port->address.lid ? port->address.lid : seen_by_peer->lid},
        };
    }
    if (reader->member_count == first)
        findings_add(reader->findings, &left_out,
                     "The adapter \"%s\" on line %u has no cable into the fabric, and is left out.",
                     adapter->description, adapter->line);
}

static void list_switch(struct reader *reader, const struct dump_node *node)
{
    for (uint32_t number = 1; number <= node->port_count; number++)
        if (node->ports[number])
            node->ports[number]->topology_node = reader->member_count;
    reader->members[reader->member_count++] = (struct member){
        node,
        node->line,
        {.name = node->description,
         .is_switch = true,
         .port_count = node->port_count,
         .guid = node->address.guid,
         .lid = node->address.lid},
    };
}

static bool list_members(struct reader *reader)
{
    struct dump *dump = &reader->dump;
    reader->members = arena_alloc(&dump->arena, (size_t)dump->node_count + dump->port_count,
                                  sizeof *reader->members);
    if (!reader->members)
        return error_out_of_memory(reader->error);
    for (const struct dump_node *node = dump->first_node; node; node = node->next)
        if (node->kind == DUMP_ADAPTER)
            list_hosts(reader, node);
    for (const struct dump_node *node = dump->first_node; node; node = node->next)
        if (node->kind == DUMP_SWITCH)
            list_switch(reader, node);
    return true;
}

static int compare_descriptions(const void *left, const void *right)
{
    const struct member *const *a = left;
    const struct member *const *b = right;
    return strcmp((*a)->source->description, (*b)->source->description);
}

static const char *unique_name(struct arena *arena, const struct member *member)
{
    const struct node_description *node = &member->node;
    if (node->guid)
        return arena_format(arena, "%s 0x%016" PRIx64, member->source->description, node->guid);
    if (node->is_switch)
        return member->source->id;
    return arena_format(arena, "%s port %u", member->source->id, node->adapter_port);
}

/* Every bearer of a repeated description is renamed, so no name depends on the file's order. */
static bool make_names_unique(struct reader *reader)
{
    struct arena *arena = &reader->dump.arena;
    uint32_t count = reader->member_count;
    struct member **sorted = arena_alloc(arena, count, sizeof *sorted);
    if (!sorted)
        return error_out_of_memory(reader->error);
    for (uint32_t i = 0; i < count; i++)
        sorted[i] = &reader->members[i];
    qsort(sorted, count, sizeof *sorted, compare_descriptions);
    for (uint32_t i = 0; i < count; i++)
        if ((i > 0 && compare_descriptions(&sorted[i - 1], &sorted[i]) == 0) ||
            (i + 1 < count && compare_descriptions(&sorted[i], &sorted[i + 1]) == 0))
            sorted[i]->node.name = unique_name(arena, sorted[i]);
    return !arena->failed || error_out_of_memory(reader->error);
}

/* Its width is 0 if neither end gives a speed. */
static struct link_speed agreed_speed(const struct reader *reader, const struct dump_port *near)
{
    const struct dump_port *far = near->peer;
    if (!near->speed.width || !far->speed.width)
        return near->speed.width ? near->speed : far->speed;
    if (near->speed.width == far->speed.width && near->speed.generation == far->speed.generation)
        return near->speed;
    struct link_speed slower =
        link_speed_gbps(near->speed) <= link_speed_gbps(far->speed) ? near->speed : far->speed;
    findings_add(reader->findings, &speed_mismatch,
                 "The cable between \"%s\" and \"%s\" is %s on line %u but %s on line %u, so it "
                 "runs at %s.",
                 reader->members[near->topology_node].node.name,
                 reader->members[far->topology_node].node.name, link_speed_text(near->speed).text,
                 near->line, link_speed_text(far->speed).text, far->line,
                 link_speed_text(slower).text);
    return slower;
}

static struct cable_end end_at(const struct dump_port *port)
{
    return (struct cable_end){port->topology_node,
                              port->node->kind == DUMP_SWITCH ? port->number : 1};
}

static bool build(struct reader *reader, const struct cable_settings *defaults)
{
    for (uint32_t i = 0; i < reader->member_count; i++)
        if (!topology_builder_add_node(reader->builder, &reader->members[i].node, reader->error))
            return error_at(reader->error, "line %u", reader->members[i].line);
    for (const struct dump_port *port = reader->dump.first_port; port; port = port->next) {
        bool added_from_far_end = port->peer->line < port->line;
        if (added_from_far_end || !has_simulated_cable(port))
            continue;
        struct cable cable = {{end_at(port), end_at(port->peer)}, *defaults};
        struct link_speed speed = agreed_speed(reader, port);
        if (speed.width)
            cable.settings.speed = speed;
        if (!(speed.width || link_options_negotiate(port->options, port->peer->options,
                                                    &cable.settings.speed, reader->error)) ||
            !topology_builder_add_cable(reader->builder, &cable, reader->error))
            return error_at(reader->error, "line %u", port->line);
    }
    return true;
}

static void report_omissions(const struct reader *reader)
{
    uint32_t aggregation_count = 0;
    for (const struct dump_node *node = reader->dump.first_node; node; node = node->next) {
        aggregation_count += node->kind == DUMP_AGGREGATION_NODE;
        if (node->kind == DUMP_ROUTER)
            findings_add(reader->findings, &left_out,
                         "The router \"%s\" on line %u is left out, with its cables.",
                         node->description, node->line);
    }
    for (const struct dump_port *port = reader->dump.first_port; port; port = port->next)
        if (port->peer == port)
            findings_add(reader->findings, &left_out,
                         "The loopback plug in port %u of \"%s\" on line %u is left out.",
                         port->number, port->node->description, port->line);
    if (aggregation_count)
        findings_add(reader->findings, &aggregation_nodes,
                     "Aggregation nodes are left out, with their cables: the file has %u.",
                     aggregation_count);
    if (reader->dump.uses_lmc)
        findings_add(reader->findings, &lmc_unused,
                     "The file gives ports several LIDs (LMC above 0). Here fabric.sm.lmc says how "
                     "many each has.");
}

static void report_changed_lids(const struct reader *reader, const struct topology *topology)
{
    for (uint32_t i = 0; i < reader->member_count; i++) {
        const struct member *member = &reader->members[i];
        if (member->node.lid && member->node.lid != topology->nodes[i].lid)
            findings_add(reader->findings, &lid_reassigned,
                         "\"%s\" has LID %u on line %u, which is taken or not unicast, so it gets "
                         "LID %u.",
                         member->node.name, member->node.lid, member->line, topology->nodes[i].lid);
    }
}

bool topology_read_ibnetdiscover(struct topology *topology, const char *text,
                                 const struct cable_settings *defaults, struct findings *findings,
                                 struct error *error)
{
    struct reader reader = {
        .builder = topology_builder_create(error), .findings = findings, .error = error};
    bool ok = reader.builder && dump_parse(&reader.dump, text, findings, error) &&
              pair_ports(&reader) && list_members(&reader) && make_names_unique(&reader) &&
              build(&reader, defaults) && topology_builder_finish(reader.builder, topology, error);
    if (ok) {
        report_omissions(&reader);
        report_changed_lids(&reader, topology);
    }
    topology_builder_free(reader.builder);
    arena_free(&reader.dump.arena);
    return ok;
}
