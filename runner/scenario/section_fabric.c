/* `fabric`: its links, switches, topology and routing. */
#include <inttypes.h>
#include <string.h>

#include "fabric/topology/generate.h"
#include "fabric/topology/ibnetdiscover.h"
#include "model/time.h"
#include "model/wire/packet.h"
#include "runner/scenario/custom_topology.h"
#include "runner/scenario/fabric_changes.h"
#include "runner/scenario/section_services.h"
#include "runner/scenario/sections.h"
#include "runner/scenario/tables_file.h"
#include "runner/scenario/text_file.h"

enum topology_kind {
    TOPOLOGY_DIRECT,
    TOPOLOGY_STAR,
    TOPOLOGY_FAT_TREE,
    TOPOLOGY_RING,
    TOPOLOGY_TORUS,
    TOPOLOGY_DRAGONFLY,
    TOPOLOGY_CUSTOM,
    TOPOLOGY_FILE,
};

static const char *const topology_kinds[] = {
    [TOPOLOGY_DIRECT] = "direct", [TOPOLOGY_STAR] = "star",   [TOPOLOGY_FAT_TREE] = "fat_tree",
    [TOPOLOGY_RING] = "ring",     [TOPOLOGY_TORUS] = "torus", [TOPOLOGY_DRAGONFLY] = "dragonfly",
    [TOPOLOGY_CUSTOM] = "custom", [TOPOLOGY_FILE] = "file",
};

enum fabric_kind {
    FABRIC_INFINIBAND,
    FABRIC_ROCE,
};

static const char *const fabric_kinds[] = {
    [FABRIC_INFINIBAND] = "infiniband", [FABRIC_ROCE] = "roce"};

DEFINE_CHOICES(topology_kind_name, topology_kinds)
DEFINE_CHOICES(fabric_kind_name, fabric_kinds)
DEFINE_CHOICES(routing_name, routing_engine_names)

struct fabric_draft {
    enum fabric_kind layer;
    struct cable_settings link;
    uint64_t switch_latency_ps, switch_buffer_bytes, convergence_ps;
    uint32_t hoq_life;
    enum routing_engine routing;
    enum topology_kind kind;
    uint32_t star_hosts;
    struct fat_tree_shape tree;
    struct torus_shape torus;
    struct dragonfly_shape dragonfly;
    struct custom_topology custom;
    const char *path, *tables;
};
#define DRAFT(member) FIELD(struct fabric_draft, member)

const char *beside_scenario(struct reader *reader, const char *path)
{
    const char *slash = strrchr(reader->file_name, '/');
    int folder_bytes = slash && *path != '/' ? (int)(slash + 1 - reader->file_name) : 0;
    return arena_format(reader->arena, "%.*s%s", folder_bytes, reader->file_name, path);
}

/* One that stood in for the scenario has been read already, and a pipe cannot be read twice. */
static bool read_topology_text(struct reader *reader, const char *path, struct text_file *file)
{
    const struct text_file *wrapped = reader->scenario->document->wrapped;
    if (!wrapped || strcmp(path, reader->file_name) != 0)
        return text_file_read(file, path, reader->arena, reader->error);
    void *bytes = arena_alloc(reader->arena, wrapped->size, 1);
    *file = (struct text_file){bytes ? memcpy(bytes, wrapped->bytes, wrapped->size) : NULL,
                               wrapped->size, wrapped->text};
    return bytes || error_out_of_memory(reader->error);
}

static cJSON *read_topology_file(struct reader *reader, const struct key *key,
                                 const struct item *item, void *target)
{
    struct fabric_draft *fabric = target;
    struct scenario *scenario = reader->scenario;
    const char *path =
        read_by_type(reader, key, item, fabric) ? beside_scenario(reader, fabric->path) : NULL;
    if (!path)
        return NULL;
    struct text_file file;
    if (!read_topology_text(reader, path, &file) ||
        !topology_read_ibnetdiscover(&scenario->topology, file.text, &fabric->link,
                                     &scenario->findings, reader->error)) {
        error_at(reader->error, "%s", path);
        return PASS_ON_ERROR(reader, item);
    }
    for (uint32_t i = 0; scenario->is_roce && i < scenario->topology.cable_count; i++) {
        struct link_speed *speed = &scenario->topology.cables[i].settings.speed;
        *speed = link_speed_counterpart(*speed, true);
    }
    struct attachment *attachment = &scenario->document->files[ATTACHED_TOPOLOGY];
    *attachment = (struct attachment){"topology.txt", file.bytes, file.size};
    return json_string(reader->arena, attachment->name);
}

static cJSON *read_tables_path(struct reader *reader, const struct key *key,
                               const struct item *item, void *target)
{
    return read_by_type(reader, key, item, target) ? json_string(reader->arena, TABLES_ATTACHMENT)
                                                   : NULL;
}

/* This comes last, since tables are laid out by the finished topology's switches and LIDs. */
static bool load_tables(struct reader *reader, const struct item *item,
                        const struct fabric_draft *fabric)
{
    if (!fabric->tables || reader->scenario->document->skips_tables)
        return true;
    struct item topology = item_member(item, "topology");
    struct item tables = item_member(&topology, "tables");
    if (fabric->routing != ROUTING_AUTO)
        return REFUSE(reader, &tables,
                      "fabric.routing is %s, but these give the routes; keep one of the two "
                      "(--set PATH=null removes a key)",
                      routing_engine_names[fabric->routing]);
    if (reader->scenario->sm.is_cold)
        return REFUSE(reader, &tables,
                      "fabric.sm.start is cold, so the manager makes the routes; keep one of the "
                      "two (--set PATH=null removes a key)");
    const char *path = beside_scenario(reader, fabric->tables);
    return path && (scenario_load_tables(reader->scenario, path, reader->error) ||
                    PASS_ON_ERROR(reader, &tables));
}

static cJSON *read_dimension(struct reader *reader, const struct key *key, const struct item *item,
                             void *target)
{
    struct torus_shape *torus = &((struct fabric_draft *)target)->torus;
    struct key size = {key->name, VALUE_INTEGER, .min = 1, .max = MAX_NODES,
                       .size = sizeof *torus->sizes};
    return read_by_type(reader, &size, item, &torus->sizes[torus->dimensions++]);
}

static cJSON *read_dimensions(struct reader *reader, const struct key *key, const struct item *item,
                              void *target)
{
    size_t count = cJSON_IsArray(item->json) ? json_count(item->json) : 0;
    if (count < 1 || count > MAX_TORUS_DIMENSIONS)
        return REFUSE(reader, item, "got %s; use a list of 1 to %d sizes, such as [4, 4]",
                      json_describe(item->json).text, MAX_TORUS_DIMENSIONS);
    return read_entries(reader, key, item, read_dimension, target);
}

static bool build_topology(struct reader *reader, const struct item *item, void *target)
{
    struct fabric_draft *fabric = target;
    struct topology *topology = &reader->scenario->topology;
    bool built = true;
    switch (fabric->kind) {
    case TOPOLOGY_DIRECT:
        built = topology_direct(topology, &fabric->link, reader->error);
        break;
    case TOPOLOGY_STAR:
        built = topology_star(topology, fabric->star_hosts, &fabric->link, reader->error);
        break;
    case TOPOLOGY_FAT_TREE:
        built = topology_fat_tree(topology, &fabric->tree, &fabric->link, reader->error);
        break;
    case TOPOLOGY_RING:
    case TOPOLOGY_TORUS:
        fabric->torus.dimensions += fabric->kind == TOPOLOGY_RING;
        built = topology_torus(topology, &fabric->torus, &fabric->link, reader->error);
        break;
    case TOPOLOGY_DRAGONFLY:
        built = topology_dragonfly(topology, &fabric->dragonfly, &fabric->link, reader->error);
        break;
    case TOPOLOGY_CUSTOM:
        return custom_topology_build(reader, item, &fabric->custom, topology);
    case TOPOLOGY_FILE: /* reading its path has built it */
        break;
    }
    if (!built)
        reader_place_error(reader, item);
    return built;
}

static const struct key topology_keys[] = {
    {"kind", VALUE_CHOICE, KEY_REQUIRED | KEY_SELECTS, .help = "how the nodes are cabled",
     .choice = topology_kind_name, DRAFT(kind)},
    {"radix", VALUE_INTEGER, KEY_REQUIRED, .help = "the ports of each switch",
     .only_for = ONLY(TOPOLOGY_FAT_TREE), .min = 2, .max = MAX_SWITCH_PORTS, DRAFT(tree.radix)},
    {"levels", VALUE_INTEGER, .help = "the levels of switches", .fallback = "2",
     .only_for = ONLY(TOPOLOGY_FAT_TREE), .min = 2, .max = 3, DRAFT(tree.levels)},
    {"oversubscription", VALUE_REAL, KEY_ABOVE_MIN, .help = "a leaf's hosts for each uplink",
     .fallback = "1", .only_for = ONLY(TOPOLOGY_FAT_TREE), .real_max = MAX_SWITCH_PORTS,
     DRAFT(tree.oversubscription)},
    {"compact", VALUE_BOOLEAN, .help = "whether to save top switches by parallel cables",
     .fallback = "false", .only_for = ONLY(TOPOLOGY_FAT_TREE), DRAFT(tree.is_compact)},
    {"hosts", VALUE_INTEGER, KEY_REQUIRED, .help = "how many hosts",
     .only_for = ONLY(TOPOLOGY_STAR), .min = 1, .max = MAX_SWITCH_PORTS, DRAFT(star_hosts)},
    {"hosts", VALUE_INTEGER, .help = "how many hosts", .fallback = "full", .word = "full",
     .only_for = ONLY(TOPOLOGY_FAT_TREE), .min = 1, .max = WIRE_MAX_UNICAST_LID, DRAFT(tree.hosts)},
    {"hosts", VALUE_LIST, KEY_REQUIRED, .help = "the names of the hosts",
     .only_for = ONLY(TOPOLOGY_CUSTOM), DRAFT(custom.hosts), .read = read_node_names},
    {"switches", VALUE_LIST, .help = "the names of the switches", .only_for = ONLY(TOPOLOGY_CUSTOM),
     DRAFT(custom.switches), .read = read_node_names},
    {"switches", VALUE_INTEGER, KEY_REQUIRED, .help = "how many switches",
     .only_for = ONLY(TOPOLOGY_RING), .min = 2, .max = MAX_NODES, DRAFT(torus.sizes[0])},
    {"dimensions", VALUE_LIST, KEY_REQUIRED, .help = "the switches along each dimension",
     .only_for = ONLY(TOPOLOGY_TORUS), .read = read_dimensions, .min = 1,
     .max = MAX_TORUS_DIMENSIONS, .entry = SHAPE(VALUE_INTEGER, .min = 1, .max = MAX_NODES)},
    {"groups", VALUE_INTEGER, KEY_REQUIRED, .help = "how many groups",
     .only_for = ONLY(TOPOLOGY_DRAGONFLY), .min = 1, .max = MAX_NODES, DRAFT(dragonfly.groups)},
    {"switches_per_group", VALUE_INTEGER, KEY_REQUIRED, .help = "the switches of each group",
     .only_for = ONLY(TOPOLOGY_DRAGONFLY), .min = 1, .max = MAX_SWITCH_PORTS,
     DRAFT(dragonfly.switches_per_group)},
    {"global_links", VALUE_INTEGER, .help = "each switch's ports for other groups", .fallback = "1",
     .only_for = ONLY(TOPOLOGY_DRAGONFLY), .min = 1, .max = MAX_SWITCH_PORTS,
     DRAFT(dragonfly.global_links)},
    {"hosts_per_switch", VALUE_INTEGER, .help = "the hosts on each switch", .fallback = "1",
     .only_for = ONLY(TOPOLOGY_RING) | ONLY(TOPOLOGY_TORUS), .min = 1, .max = MAX_SWITCH_PORTS,
     DRAFT(torus.hosts_per_switch)},
    {"hosts_per_switch", VALUE_INTEGER, .help = "the hosts on each switch", .fallback = "1",
     .only_for = ONLY(TOPOLOGY_DRAGONFLY), .min = 1, .max = MAX_SWITCH_PORTS,
     DRAFT(dragonfly.hosts_per_switch)},
    {"links", VALUE_LIST, KEY_REQUIRED, .help = "the cables, each {\"between\": [A, B]}",
     .only_for = ONLY(TOPOLOGY_CUSTOM), .section = &custom_link_section, DRAFT(custom),
     .read = read_custom_links},
    {"path", VALUE_TEXT, KEY_REQUIRED, .help = "a file that ibnetdiscover wrote",
     .only_for = ONLY(TOPOLOGY_FILE), DRAFT(path), .read = read_topology_file},
    {"tables", VALUE_TEXT, KEY_NO_DEFAULT, .help = "a file or a folder of forwarding tables",
     .only_for = ONLY(TOPOLOGY_FILE), DRAFT(tables), .read = read_tables_path},
};
static const struct section topology_section = {KEYS(topology_keys), .shorthand = "kind",
                                                .finish = build_topology};

/* Ethernet has no such rule, so there a switch discards for age only if it is told to. */
static cJSON *read_hoq_life(struct reader *reader, const struct key *key, const struct item *item,
                            void *target)
{
    struct item life = *item;
    if (reader->scenario->is_roce && !json_member(item->parent->json, key->name))
        life.json = json_string(reader->arena, key->word);
    return life.json ? read_by_type(reader, key, &life, target) : NULL;
}

static const struct key switch_keys[] = {
    {"latency", VALUE_TIME, .help = "from first bit in to first bit out", .fallback = "100ns",
     .max = PS_PER_S, DRAFT(switch_latency_ps)},
    {"buffer", VALUE_SIZE, .help = "the room for each input port and VL or priority",
     .fallback = "64KiB", BUFFER_RANGE, DRAFT(switch_buffer_bytes)},
    {"hoq_life", VALUE_INTEGER, .help = "the exponent of how long it holds a packet",
     .fallback = "18", .max = 31, .word = "infinite", .word_value = UINT32_MAX, DRAFT(hoq_life),
     .read = read_hoq_life},
};
static const struct section switch_section = {KEYS(switch_keys)};

static cJSON *read_layer(struct reader *reader, const struct key *key, const struct item *item,
                         void *target)
{
    cJSON *resolved = read_by_type(reader, key, item, target);
    reader->scenario->is_roce = ((struct fabric_draft *)target)->layer == FABRIC_ROCE;
    return resolved;
}

static cJSON *read_routing(struct reader *reader, const struct key *key, const struct item *item,
                           void *target)
{
    cJSON *resolved = read_by_type(reader, key, item, target);
    if (resolved && ((struct fabric_draft *)target)->routing == ROUTING_ECMP &&
        !reader->scenario->is_roce)
        return REFUSE(reader, item,
                      "ecmp hashes UDP ports, which only RoCE has; use auto, or set fabric.kind "
                      "to roce");
    return resolved;
}

static bool check_thresholds(struct reader *reader, const struct item *fabric)
{
    const struct pfc_settings *pfc = &reader->scenario->pfc;
    struct item item = item_member(fabric, "pfc");
    uint64_t buffer_bytes = reader->scenario->switch_buffer_bytes;
    uint64_t xoff_bytes = pfc->xoff_bytes == PFC_AUTO ? 0 : pfc->xoff_bytes;
    uint64_t headroom_bytes = pfc->headroom_bytes == PFC_AUTO ? 0 : pfc->headroom_bytes;
    if (xoff_bytes + headroom_bytes > buffer_bytes)
        return REFUSE(reader, &item,
                      "xoff and headroom come to %" PRIu64 " bytes, but fabric.switch.buffer is "
                      "%" PRIu64 "; lower them, or raise that",
                      xoff_bytes + headroom_bytes, buffer_bytes);
    uint64_t most_bytes = min_u64(pfc->xoff_bytes, buffer_bytes - headroom_bytes);
    if (pfc->xon_bytes != PFC_AUTO && pfc->xon_bytes > most_bytes)
        return REFUSE(reader, &item,
                      "xon is %" PRIu64 " bytes, which is above xoff; use at most %" PRIu64,
                      pfc->xon_bytes, most_bytes);
    return true;
}

static const struct key fabric_keys[] = {
    {"kind", VALUE_CHOICE, KEY_SELECTS, .help = "the link layer", .fallback = "infiniband",
     .choice = fabric_kind_name, DRAFT(layer), .read = read_layer},
    {"link", VALUE_OBJECT, .help = "the settings of every cable", .section = &link_section,
     DRAFT(link)},
    {"switch", VALUE_OBJECT, .help = "the settings of every switch", .section = &switch_section},
    {"topology", VALUE_OBJECT, KEY_REQUIRED,
     .help = "the cabling, such as {\"kind\": \"star\", \"hosts\": 4}",
     .section = &topology_section},
    {"changes", VALUE_LIST, .help = "cables and nodes to remove, add or change before routing",
     .section = &fabric_change_section, DRAFT(link), .read = read_fabric_changes},
    {"adaptive_routing", VALUE_OBJECT, .help = "whether switches choose each packet's path",
     .fallback = "false", .section = &adaptive_section, .read = read_adaptive_routing,
     .also = SHAPE(VALUE_BOOLEAN)},
    {"congestion_control", VALUE_OBJECT, .help = "whether marks slow the sources down",
     .fallback = "false", .section = &congestion_section, .read = read_congestion_control,
     .also = SHAPE(VALUE_BOOLEAN)},
    {"pfc", VALUE_OBJECT, .help = "whether ports pause their senders, or else drop",
     .fallback = "true", .only_for = ONLY(FABRIC_ROCE), .section = &pfc_section, .read = read_pfc,
     .also = SHAPE(VALUE_BOOLEAN)},
    {"sm", VALUE_OBJECT, .help = "the subnet managers", .only_for = ONLY(FABRIC_INFINIBAND),
     .section = &sm_section},
    {"qos", VALUE_OBJECT, KEY_NO_DEFAULT, .help = "the SL-to-VL map and the arbitration tables",
     .section = &qos_section, .read = read_qos},
    {"routing", VALUE_CHOICE, .help = "the routing engine", .fallback = "auto",
     .choice = routing_name, DRAFT(routing), .read = read_routing},
    {"convergence", VALUE_TIME, .help = "from a cable's failure or return until the routes follow",
     .fallback = "1ms", .only_for = ONLY(FABRIC_ROCE), .max = 60 * PS_PER_S, DRAFT(convergence_ps)},
    {"partitions", VALUE_MAP, KEY_NO_DEFAULT, .help = "for each name, a P_Key and its members",
     .section = &partition_section, .read = read_partitions},
    {"multicast", VALUE_MAP, KEY_NO_DEFAULT, .help = "for each name, a multicast group",
     .section = &group_section, .read = read_groups},
};
const struct section fabric_section = {KEYS(fabric_keys)};

cJSON *read_fabric(struct reader *reader, const struct key *key, const struct item *item,
                   void *target)
{
    struct scenario *scenario = target;
    struct fabric_draft fabric = {.custom.defaults = &fabric.link};
    scenario->sm = (struct sm_description){.hosts = {0}, .host_count = 1};
    cJSON *resolved = read_section(reader, key->section, item, &fabric);
    scenario->routing = fabric.routing;
    /* A packet must leave after it came, or the order of events at one instant would matter. */
    scenario->switch_latency_ps = max_u64(fabric.switch_latency_ps, 1);
    scenario->switch_buffer_bytes = fabric.switch_buffer_bytes;
    /* L9: 4.096 us times 2 to that power, and from 20 on no limit. */
    scenario->switch_lifetime_ps = fabric.hoq_life < 20 ? UINT64_C(4096000) << fabric.hoq_life : 0;
    scenario->convergence_ps = fabric.convergence_ps;
    return resolved && check_thresholds(reader, item) && load_tables(reader, item, &fabric)
               ? resolved
               : NULL;
}
