#include "fabric/topology/dump.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\r"

static const struct finding_kind ignored_line = {
    "ignored_line", SEVERITY_NOTE,
    "A shell prompt does no harm. If it is an error from ibnetdiscover, part of the fabric may be "
    "missing from the file."};
static const struct finding_kind unknown_speed = {
    "unknown_speed", SEVERITY_WARNING,
    "The cable takes its other end's speed, or else fabric.link.speed. To choose one, correct "
    "the line."};

struct parser {
    struct dump *dump;
    struct dump_node **node_tail;
    struct dump_port **port_tail;
    struct dump_node *open_node; /* to which port lines belong */
    uint32_t line;
    struct findings *findings;
    struct error *error;
};

/* Each take_ function skips blanks, and moves past what it is asked for if that comes next. */
static bool take_text(char **at, const char *text)
{
    *at += strspn(*at, BLANKS);
    size_t length = strlen(text);
    if (strncmp(*at, text, length) != 0)
        return false;
    *at += length;
    return true;
}

static bool take_number(char **at, int base, uint64_t *number)
{
    *at += strspn(*at, BLANKS);
    if (!(base == 16 ? isxdigit((unsigned char)**at) : isdigit((unsigned char)**at)))
        return false;
    *number = strtoull(*at, at, base);
    return true;
}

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

static char *trimmed(char *text)
{
    text += strspn(text, BLANKS);
    size_t length = strlen(text);
    while (length > 0 && strchr(BLANKS, text[length - 1]))
        text[--length] = '\0';
    return text;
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

static bool parse_node(struct parser *parser, enum dump_node_kind kind, uint64_t port_count,
                       char *at)
{
    const char *id = NULL;
    struct comment comment;
    if (!take_quoted(&at, &id) || !split_comment(at, &comment))
        return error_input(parser->error, "this node's line is damaged or cut short; " DUMP_AGAIN);
    if (port_count < 1 || port_count > UINT8_MAX)
        return error_input(parser->error, "\"%s\" has an impossible port count; use 1 to 254", id);
    struct arena *arena = &parser->dump->arena;
    struct dump_node *node = arena_alloc(arena, 1, sizeof *node);
    struct dump_port **ports = arena_alloc(arena, port_count + 1, sizeof *ports);
    if (!node || !ports)
        return error_out_of_memory(parser->error);
    bool aggregates = kind == DUMP_ADAPTER && strstr(comment.description, "Aggregation Node");
    *node = (struct dump_node){
        .kind = aggregates ? DUMP_AGGREGATION_NODE : kind,
        .line = parser->line,
        .id = id,
        .description = *comment.description ? comment.description : id,
        .address = {guid_in_id(id), labelled_number(comment.after, "lid")},
        .port_count = (uint8_t)port_count,
        .ports = ports,
    };
    parser->open_node = *parser->node_tail = node;
    parser->node_tail = &node->next;
    parser->dump->node_count++;
    return true;
}

/* The speed is the first word such as "4xEDR". Other words may follow it. */
static struct link_speed parse_speed(const struct parser *parser, char *text)
{
    struct link_speed speed = {0};
    char *rest = NULL;
    for (char *word = strtok_r(text, BLANKS, &rest); word; word = strtok_r(NULL, BLANKS, &rest)) {
        size_t width_length = strspn(word, "0123456789?");
        if (width_length == 0 || tolower((unsigned char)word[width_length]) != 'x')
            continue;
        if (!link_speed_parse(word, &speed))
            findings_add(parser->findings, &unknown_speed,
                         "Line %u gives the unknown link speed \"%s\".", parser->line, word);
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
    struct dump_port port = {.node = parser->open_node, .line = parser->line};
    struct comment comment;
    bool has_ends = take_port(&at, &port.number, &port.address.guid) &&
                    take_quoted(&at, &port.peer_id) &&
                    take_port(&at, &port.peer_number, &port.peer_address.guid);
    /* ibsim's link options do no harm where a comment gives the speed too. */
    bool has_options = has_ends && memchr(at, '=', strcspn(at, "#"));
    if (!has_ends || !split_comment(at, &comment))
        return error_input(parser->error,
                           "expected [PORT] \"NODE\"[PORT] with ports from 1 to 254, but the line "
                           "is damaged or cut short; " DUMP_AGAIN);
    port.address.lid = labelled_number(comment.before, "lid");
    port.peer_address.lid = labelled_number(comment.after, "lid");
    parser->dump->uses_lmc |= labelled_number(comment.before, "lmc") > 0;
    port.speed = parse_speed(parser, *comment.after ? comment.after : comment.before);
    if (has_options && !port.speed.width)
        return error_input(parser->error, "link options such as w=4 are not read; give the speed "
                                          "in a comment instead, as in # 4xQDR");
    return attach_port(parser, &port);
}

/* Lines that come between nodes, and say nothing about the cabling. */
static bool is_heading(char *line)
{
    static const char *const starts[] = {
        "vendid=", "devid=",  "sysimgguid=", "switchguid=",       "caguid=",
        "rtguid=", "Chassis", "Hostname:",   "Non-Chassis Nodes",
    };
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (take_text(&line, starts[i]))
            return true;
    return false;
}

static bool is_port_listing(char *at)
{
    uint64_t number = 0;
    return (take_text(&at, "SW") || take_text(&at, "CA")) && take_number(&at, 10, &number) &&
           take_number(&at, 10, &number) && take_text(&at, "0x");
}

static void skip_line(const struct parser *parser, const char *line)
{
    /* Quote only the start, and never part of a UTF-8 character. */
    size_t length = strnlen(line, 160);
    while (length > 0 && ((unsigned char)line[length] & 0xC0) == 0x80)
        length--;
    findings_add(parser->findings, &ignored_line,
                 "Line %u is no part of a topology and was skipped: \"%.*s\".", parser->line,
                 (int)length, line);
}

static bool parse_line(struct parser *parser, char *line)
{
    static const struct {
        const char *word;
        enum dump_node_kind kind;
    } node_words[] = {
        {"Switch", DUMP_SWITCH}, {"Ca", DUMP_ADAPTER}, {"Hca", DUMP_ADAPTER}, {"Rt", DUMP_ROUTER}};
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
    if (is_port_listing(line))
        return error_input(parser->error, "this is the port list from ibnetdiscover -p; "
                                          "run ibnetdiscover without -p and save its output");
    if (is_heading(line))
        parser->open_node = NULL;
    else
        skip_line(parser, line);
    return true;
}

bool dump_parse(struct dump *dump, const char *text, struct findings *findings, struct error *error)
{
    struct parser parser = {.dump = dump,
                            .node_tail = &dump->first_node,
                            .port_tail = &dump->first_port,
                            .findings = findings,
                            .error = error};
    char *rest = arena_copy_text(&dump->arena, text);
    if (!rest)
        return error_out_of_memory(error);
    while (rest) {
        char *line = rest;
        rest = strchr(line, '\n');
        if (rest)
            *rest++ = '\0';
        parser.line++;
        if (!parse_line(&parser, trimmed(line)))
            return error_at(error, "line %u", parser.line);
    }
    return dump->first_node ||
           error_input(error, "no Switch or Ca lines were found; give the output of ibnetdiscover");
}
