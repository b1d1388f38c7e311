#include "fabric/topology/dump.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fabric/topology/port_list.h"
#include "fabric/topology/scan.h"

static const struct finding_kind unknown_speed = {
    "unknown_speed", SEVERITY_WARNING,
    "The cable takes its other end's speed, or else fabric.link.speed. To choose one, correct "
    "the line."};

struct parser {
    struct dump *dump;
    struct dump_node **node_tail;
    struct dump_port **port_tail;
    struct dump_node *open_node; /* to which port lines belong */
    struct link_options usual_options;
    struct dump_node **listed_nodes; /* those of a port list, hashed by GUID */
    size_t slot_count;
    uint32_t line;
    struct findings *findings;
    struct error *error;
};

static bool take_quoted(char **at, const char **text)
{
    char *end = take_text(at, "\"") ? strchr(*at, '"') : NULL;
    if (!end || end == *at)
        return false;
    *end = '\0';
    *text = *at;
    *at = end + 1;
    return true;
}

/* "[3]", then perhaps a chassis's own label "[ext 6]", then perhaps "(GUID)". */
static bool take_port(char **at, uint8_t *port, uint64_t *guid)
{
    uint64_t number = 0;
    if (!take_text(at, "[") || !take_number(at, 10, &number) || !take_text(at, "]") || number < 1 ||
        number > UINT8_MAX)
        return false;
    *port = (uint8_t)number;
    if (take_text(at, "[ext") && !(take_number(at, 10, &number) && take_text(at, "]")))
        return false;
    return !take_text(at, "(") || (take_number(at, 16, guid) && take_text(at, ")"));
}

/* The 16-bit number after `label`, or 0. */
static uint16_t labelled_number(char *text, const char *label)
{
    char *at = strstr(text, label);
    uint64_t number = 0;
    bool found = at && take_text(&at, label) && take_number(&at, 10, &number);
    return found && number <= UINT16_MAX ? (uint16_t)number : 0;
}

struct comment {
    char *before, *description, *after;
};

/* A description may hold anything, even quotes, so it runs from the first quote to the last. */
static bool split_comment(char *text, struct comment *comment)
{
    char *empty = text + strlen(text);
    char *first = strchr(text, '"');
    char *last = strrchr(text, '"');
    if (!first) {
        *comment = (struct comment){text, empty, empty};
        return true;
    }
    if (first == last)
        return false;
    *first = *last = '\0';
    *comment = (struct comment){text, trimmed(first + 1), last + 1};
    return true;
}

/* Ids such as "S-0008f10400410015" hold the node's GUID. Hand-written ones hold none. */
static uint64_t guid_in_id(const char *id)
{
    bool has_guid =
        strlen(id) == 18 && id[1] == '-' && strspn(id + 2, "0123456789abcdefABCDEF") == 16;
    return has_guid ? strtoull(id + 2, NULL, 16) : 0;
}

static struct dump_node *add_node(struct parser *parser, struct dump_node given,
                                  uint32_t most_ports)
{
    struct arena *arena = &parser->dump->arena;
    struct dump_node *node = arena_alloc(arena, 1, sizeof *node);
    given.ports = arena_alloc(arena, most_ports + 1, sizeof *given.ports);
    if (!node || !given.ports || !given.id) {
        error_out_of_memory(parser->error);
        return NULL;
    }
    *node = given;
    node->line = parser->line;
    if (node->kind == DUMP_ADAPTER && strstr(node->description, "Aggregation Node"))
        node->kind = DUMP_AGGREGATION_NODE;
    if (!*node->description)
        node->description = node->id;
    *parser->node_tail = node;
    parser->node_tail = &node->next;
    parser->dump->node_count++;
    return node;
}

static bool parse_node(struct parser *parser, enum dump_node_kind kind, uint64_t port_count,
                       char *at)
{
    const char *id = NULL;
    struct comment comment;
    if (!take_quoted(&at, &id) || !split_comment(at, &comment))
        return error_input(parser->error, "this node's line is damaged or cut short; " DUMP_AGAIN);
    if (port_count < 1 || port_count > UINT8_MAX)
        return error_input(parser->error, "\"%s\" has an impossible port count; use 1 to 254", id);
    struct dump_node node = {
        .kind = kind,
        .id = id,
        .description = comment.description,
        .address = {guid_in_id(id), labelled_number(comment.after, "lid")},
        .port_count = (uint8_t)port_count,
    };
    parser->open_node = add_node(parser, node, node.port_count);
    return parser->open_node != NULL;
}

/* The speed is the first word such as "4xEDR". Other words may follow it. */
static struct link_speed parse_speed(const struct parser *parser, const char *text)
{
    struct link_speed speed = {0};
    for (; *(text += strspn(text, BLANKS)); text += strcspn(text, BLANKS)) {
        size_t width_length = strspn(text, "0123456789?");
        if (width_length == 0 || tolower((unsigned char)text[width_length]) != 'x')
            continue;
        char word[32];
        int length = (int)strcspn(text, BLANKS);
        snprintf(word, sizeof word, "%.*s", length, text);
        if (!link_speed_parse(word, &speed) || speed.is_ethernet)
            findings_add(parser->findings, &unknown_speed,
                         "Line %u gives the unknown link speed \"%.*s\".", parser->line, length,
                         text);
        break;
    }
    return speed;
}

static bool attach_port(struct parser *parser, const struct dump_port *parsed)
{
    struct dump_node *node = parsed->node;
    if (!node)
        return error_input(parser->error,
                           "this port has no Switch or Ca line above it; " DUMP_AGAIN);
    if (parsed->number > node->port_count)
        return error_input(parser->error,
                           "\"%s\" has no port %u, since line %u gives it %u; " DUMP_AGAIN,
                           node->description, parsed->number, node->line, node->port_count);
    if (node->ports[parsed->number])
        return error_input(parser->error, "port %u of \"%s\" is already on line %u; " DUMP_AGAIN,
                           parsed->number, node->description, node->ports[parsed->number]->line);
    struct dump_port *port = arena_alloc(&parser->dump->arena, 1, sizeof *port);
    if (!port)
        return error_out_of_memory(parser->error);
    *port = *parsed;
    node->ports[port->number] = *parser->port_tail = port;
    parser->port_tail = &port->next;
    parser->dump->port_count++;
    return true;
}

static bool parse_port(struct parser *parser, char *at)
{
    struct dump_port port = {
        .node = parser->open_node, .line = parser->line, .options = parser->usual_options};
    struct comment comment;
    bool has_ends = take_port(&at, &port.number, &port.address.guid) &&
                    take_quoted(&at, &port.peer_id) &&
                    take_port(&at, &port.peer_number, &port.peer_address.guid);
    if (!has_ends || !split_comment(at, &comment))
        return error_input(parser->error,
                           "expected [PORT] \"NODE\"[PORT] with ports from 1 to 254, but the line "
                           "is damaged or cut short; " DUMP_AGAIN);
    port.address.lid = labelled_number(comment.before, "lid");
    port.peer_address.lid = labelled_number(comment.after, "lid");
    parser->dump->uses_lmc |= labelled_number(comment.before, "lmc") > 0;
    port.speed = parse_speed(parser, *comment.after ? comment.after : comment.before);
    return (port.speed.width || link_options_parse(&port.options, at, parser->error)) &&
           attach_port(parser, &port);
}

static struct dump_node **slot_of(const struct parser *parser, const struct listed_end *end)
{
    size_t slot = (size_t)(end->address.guid * UINT64_C(0x9E3779B97F4A7C15) >> 32);
    for (;; slot++) {
        struct dump_node **node = &parser->listed_nodes[slot % parser->slot_count];
        if (!*node || (*node)->address.guid == end->address.guid)
            return node;
    }
}

/* A port list gives an adapter's port GUIDs alone, so each of its ports is a node of its own. */
static struct dump_node *listed_node(struct parser *parser, const struct listed_end *end)
{
    struct dump_node **slot = slot_of(parser, end);
    bool is_switch = end->kind == DUMP_SWITCH;
    if (!*slot)
        *slot = add_node(parser,
                         (struct dump_node){
                             .kind = end->kind,
                             .id = arena_format(&parser->dump->arena, "%c-%016" PRIx64,
                                                is_switch ? 'S' : 'H', end->address.guid),
                             .description = end->description,
                             .address = end->address,
                             .port_count = end->port,
                         },
                         is_switch ? UINT8_MAX : end->port);
    struct dump_node *node = *slot;
    if (node && (is_switch ? node->kind != DUMP_SWITCH
                           : node->kind == DUMP_SWITCH || node->port_count != end->port)) {
        error_input(parser->error,
                    "GUID 0x%016" PRIx64 " belongs to another port on line %u; " DUMP_AGAIN,
                    end->address.guid, node->line);
        return NULL;
    }
    if (node && end->port > node->port_count)
        node->port_count = end->port;
    return node;
}

static bool parse_listed_port(struct parser *parser, char *line)
{
    struct listed_port listed;
    if (!listed_port_parse(&listed, line))
        return error_input(parser->error, "expected a port as ibnetdiscover -p lists it, but the "
                                          "line is damaged or cut short; " DUMP_AGAIN);
    struct dump_node *near = listed_node(parser, &listed.near);
    if (!near || !listed.far.port)
        return near != NULL;
    struct dump_node *far = listed_node(parser, &listed.far);
    /* An aggregation node's cable is left out anyway, so its ends need not agree. */
    if (!far || near->kind == DUMP_AGGREGATION_NODE || far->kind == DUMP_AGGREGATION_NODE)
        return far != NULL;
    return attach_port(parser, &(struct dump_port){.node = near,
                                                   .line = parser->line,
                                                   .number = listed.near.port,
                                                   .peer_number = listed.far.port,
                                                   .peer_id = far->id,
                                                   .address = listed.near.address,
                                                   .peer_address = listed.far.address,
                                                   .speed = parse_speed(parser, listed.speed)});
}

/* Lines that come between nodes, and say nothing about the cabling. */
static bool is_heading(char *line)
{
    static const char *const starts[] = {
        "vendid=", "devid=",    "sysimgguid=",       "switchguid=", "caguid=",      "rtguid=",
        "Chassis", "Hostname:", "Non-Chassis Nodes", "hcaguids=",   "DR path slid",
    };
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (take_text(&line, starts[i]))
            return true;
    return false;
}

static const struct {
    const char *word;
    enum dump_node_kind kind;
} node_words[] = {
    {"Switch", DUMP_SWITCH}, {"Ca", DUMP_ADAPTER}, {"Hca", DUMP_ADAPTER}, {"Rt", DUMP_ROUTER}};

static bool starts_node(const char *line)
{
    for (size_t i = 0; i < COUNT_OF(node_words); i++) {
        size_t length = strlen(node_words[i].word);
        if (strncmp(line, node_words[i].word, length) == 0 && !isalpha((unsigned char)line[length]))
            return true;
    }
    return false;
}

static const char *next_line(const char *line)
{
    line = strchr(line, '\n');
    return line ? line + 1 + strspn(line + 1, BLANKS) : NULL;
}

bool dump_is_recognised(const char *text)
{
    for (const char *line = text + strspn(text, BLANKS); line; line = next_line(line))
        if (starts_node(line) || is_listed_port(line) ||
            strncmp(line, "vendid=", strlen("vendid=")) == 0)
            return true;
    return false;
}

static bool skip_line(const struct parser *parser, char *line)
{
    char *at = line;
    if (take_text(&at, "include") && take_text(&at, "\""))
        return error_input(parser->error, "other files are not read; paste that one in here");
    char place[32];
    snprintf(place, sizeof place, "Line %u", parser->line);
    note_ignored_line(parser->findings, place, "a topology", line);
    return true;
}

static bool parse_line(struct parser *parser, char *line)
{
    if (line[0] == '\0' || line[0] == '#')
        return true;
    if (line[0] == '[' && isdigit((unsigned char)line[1]))
        return parse_port(parser, line);
    for (size_t i = 0; i < COUNT_OF(node_words); i++) {
        char *at = line;
        uint64_t port_count = 0;
        if (take_text(&at, node_words[i].word) && take_number(&at, 10, &port_count))
            return parse_node(parser, node_words[i].kind, port_count, at);
    }
    if (is_listed_port(line))
        return parse_listed_port(parser, line);
    if (is_link_default(line))
        return link_options_parse(&parser->usual_options, line, parser->error);
    if (!is_heading(line))
        return skip_line(parser, line);
    parser->open_node = NULL;
    return true;
}

bool dump_parse(struct dump *dump, const char *text, struct findings *findings, struct error *error)
{
    struct parser parser = {.dump = dump,
                            .node_tail = &dump->first_node,
                            .port_tail = &dump->first_port,
                            .findings = findings,
                            .error = error};
    char *rest = scannable_copy(&dump->arena, text);
    if (!rest)
        return error_out_of_memory(error);
    /* A listed port names up to two nodes, and half of the slots stay empty. */
    for (const char *line = rest + strspn(rest, BLANKS); line; line = next_line(line))
        parser.slot_count += is_listed_port(line) ? 4 : 0;
    parser.listed_nodes = arena_alloc(&dump->arena, parser.slot_count, sizeof *parser.listed_nodes);
    if (!parser.listed_nodes)
        return error_out_of_memory(error);
    while (rest) {
        parser.line++;
        if (!parse_line(&parser, take_line(&rest)))
            return error_at(error, "line %u", parser.line);
    }
    return dump->first_node ||
           error_input(error, "no Switch or Ca lines were found; give the output of ibnetdiscover");
}
