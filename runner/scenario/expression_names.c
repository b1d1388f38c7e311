/* What the names in an expression mean. */
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "runner/scenario/expression_parser.h"
#include "runner/scenario/sections.h"

static const char *const fields[PROGRAM_FIELD_COUNT] = {
    [FIELD_WC_COUNT] = "wc.count",
    [FIELD_WC_WR_ID] = "wc.wr_id",
    [FIELD_WC_STATUS] = "wc.status",
    [FIELD_WC_OPCODE] = "wc.opcode",
    [FIELD_WC_BYTE_LEN] = "wc.byte_len",
    [FIELD_WC_IMM] = "wc.imm",
    [FIELD_WC_QP] = "wc.qp",
    [FIELD_WC_QP_NUM] = "wc.qp_num",
    [FIELD_WC_SRC_QP] = "wc.src_qp",
    [FIELD_WC_SLID] = "wc.slid",
    [FIELD_WC_SL] = "wc.sl",
    [FIELD_WC_INVALIDATED_RKEY] = "wc.invalidated_rkey",
    [FIELD_WC_WITH_IMM] = "wc.with_imm",
    [FIELD_WC_WITH_INV] = "wc.with_inv",
    [FIELD_WC_GRH] = "wc.grh",
    [FIELD_CALL_FAILED] = "call.failed",
    [FIELD_CALL_TIMED_OUT] = "call.timed_out",
};
static const char *const truths[] = {"false", "true"};
static const char *const clocks[] = {"now"};

DEFINE_CHOICES(field_name, fields)
DEFINE_CHOICES(truth_name, truths)
DEFINE_CHOICES(clock_name, clocks)

static const struct builtin_group {
    const char *(*name)(uint32_t number);
    uint32_t limit;
    enum expression_kind kind;
} builtins[] = {
    {clock_name, COUNT_OF(clocks), EXPRESSION_NOW},
    {field_name, PROGRAM_FIELD_COUNT, EXPRESSION_FIELD},
    {truth_name, COUNT_OF(truths), EXPRESSION_NUMBER},
    {ibtwin_wc_status_str, IBTWIN_WC_REM_ABORT_ERR + 1, EXPRESSION_NUMBER},
    {ibtwin_wc_opcode_str, IBTWIN_WC_RECV_RDMA_WITH_IMM + 1, EXPRESSION_NUMBER},
};

static const struct function {
    const char *name;
    enum expression_kind kind;
    uint32_t value_count; /* 0 if it takes names */
} functions[] = {
    {"u64", EXPRESSION_U64, 1},   {"u8", EXPRESSION_U8, 1},
    {"all", EXPRESSION_ALL, 3},   {"random", EXPRESSION_RANDOM, 1},
    {"lid", EXPRESSION_LID, 0},   {"rkey", EXPRESSION_RKEY, 0},
    {"lkey", EXPRESSION_LKEY, 0}, {"qp_num", EXPRESSION_QP_NUM, 0},
    {"gid", EXPRESSION_GID, 0},   {"sgid", EXPRESSION_SGID, 1},
};

static const struct family *find_symbol(const struct reader *reader, enum symbol_kind kind,
                                        uint32_t owner, const char *name)
{
    return symbols_find(&reader->scenario->document->symbols, kind, owner, name);
}

static const struct name_entry *find_param(const struct reader *reader, const char *name)
{
    return name_index_find(&reader->scenario->document->params.names, name);
}

static bool find_builtin(const char *name, struct expression *shape)
{
    static const char prefix[] = "IBV_WC_";
    if (strncmp(name, prefix, strlen(prefix)) == 0)
        name += strlen(prefix);
    for (const struct builtin_group *group = builtins; group < builtins + COUNT_OF(builtins);
         group++) {
        for (uint32_t number = 0; number < group->limit; number++) {
            const char *known = group->name(number);
            if (known && strcmp(known, name) == 0) {
                *shape = (struct expression){group->kind, .number = number};
                return true;
            }
        }
    }
    return false;
}

bool expression_check_new_name(struct reader *reader, const struct item *item, const char *name)
{
    const struct scope *scope = reader->scope;
    const char *meaning = NULL;
    if (!is_identifier(name))
        return REFUSE(reader, item, "got %s; use a letter, then letters, digits or _",
                      json_quote(name).text);
    if (find_builtin(name, &(struct expression){0}))
        meaning = "built in";
    else if (scope && scope->each_name && strcmp(scope->each_name, name) == 0)
        meaning = "the index of `each`";
    else if (find_param(reader, name))
        meaning = "a param";
    else if (find_symbol(reader, SYMBOL_REGION, UNSET, name))
        meaning = "a region";
    return !meaning || REFUSE(reader, item, "%s is already %s; use another name",
                              json_quote(name).text, meaning);
}

static const struct expression *parse_index(struct parser *parser, const struct family *family)
{
    const char *start = parser->at;
    const struct expression *index = parse_expression(parser);
    int64_t value = 0;
    if (!index || !parser_expect(parser, ']'))
        return NULL;
    if (parser->scope->is_unreachable ||
        !expression_constant(index, parser->scope->each_index, &value) ||
        family_position(family, value, &(uint32_t){0}))
        return index;
    return REFUSE_AT(parser, start,
                     "there is no %s[%" PRId64 "]; use an index in %" PRId64 "..%" PRId64,
                     family->name, value, family->first_index,
                     (int64_t)((uint64_t)family->first_index + family->count - 1));
}

const struct expression *parse_member(struct parser *parser, const char *start, const char *name,
                                      enum symbol_kind kind)
{
    struct expression shape = {EXPRESSION_MEMBER,
                               .family = find_symbol(parser->reader, kind, UNSET, name)};
    if (!shape.family) {
        struct suggestion suggestion = {.wanted = name};
        symbols_offer(&parser->reader->scenario->document->symbols, kind, UNSET, &suggestion);
        return REFUSE_AT(parser, start, "%s is not a %s; %s", json_quote(name).text,
                         symbol_noun(kind), suggestion_advice(&suggestion).text);
    }
    if (parser_take(parser, '[') != shape.family->has_each)
        return REFUSE_AT(parser, start,
                         shape.family->has_each ? "%s has `each`; add an index in [ ]"
                                                : "%s has no `each`; remove the index",
                         json_quote(name).text);
    if (shape.family->has_each) {
        shape.operands[0] = parse_index(parser, shape.family);
        if (!shape.operands[0])
            return NULL;
    }
    return parser_node(parser, start, shape);
}

bool parser_check_host(struct parser *parser, const char *where, const struct expression *member,
                       enum symbol_kind kind, uint32_t host)
{
    const struct scenario *scenario = parser->reader->scenario;
    const struct node *nodes = scenario->topology.nodes;
    int64_t at = 0;
    if (!member || parser->scope->is_unreachable ||
        !expression_constant(member, parser->scope->each_index, &at))
        return true;
    if (kind == SYMBOL_CONNECTION) {
        const struct connection_side *sides = scenario->connections[at].sides;
        return sides[0].host == host || sides[1].host == host ||
               REFUSE_AT(parser, where, "%s is between %s and %s; use a connection of %s",
                         scenario->connections[at].name, nodes[sides[0].host].name,
                         nodes[sides[1].host].name, nodes[host].name);
    }
    bool is_region = kind == SYMBOL_REGION;
    uint32_t owner = is_region ? scenario->regions[at].host : scenario->windows[at].host;
    return owner == host ||
           REFUSE_AT(parser, where, "%s is on %s, but this program runs on %s; use a %s there",
                     is_region ? scenario->regions[at].name : scenario->windows[at].name,
                     nodes[owner].name, nodes[host].name, symbol_noun(kind));
}

/* Hosts have names of any shape, so this one runs to the closing bracket. */
static bool parse_host(struct parser *parser, int64_t *host)
{
    const struct topology *topology = &parser->reader->scenario->topology;
    parser_skip_spaces(parser);
    const char *start = parser->at;
    size_t bytes = strcspn(start, ")");
    while (bytes > 0 && isspace((uint8_t)start[bytes - 1]))
        bytes--;
    parser->at += bytes;
    const char *name = arena_format(parser->reader->arena, "%.*s", (int)bytes, start);
    if (!name)
        return false;
    *host = topology_find(topology, name);
    if (topology_is_host(topology, (uint32_t)*host) ||
        (parser->scope->is_unreachable && parser->scope->is_specific))
        return true;
    struct suggestion suggestion = {.wanted = name};
    for (uint32_t i = 0; i < topology->host_count; i++)
        suggestion_offer(&suggestion, topology->nodes[i].name);
    return REFUSE_AT(parser, start, "%s is not a host; %s", json_quote(name).text,
                     suggestion_advice(&suggestion).text);
}

static bool parse_named_arguments(struct parser *parser, struct expression *call)
{
    if (call->kind == EXPRESSION_LID || call->kind == EXPRESSION_GID)
        return parse_host(parser, &call->number);
    parser_skip_spaces(parser);
    const char *start = parser->at;
    const char *name = parser_take_word(parser);
    if (!name)
        return false;
    enum symbol_kind kind = call->kind == EXPRESSION_QP_NUM ? SYMBOL_CONNECTION : SYMBOL_REGION;
    if (call->kind == EXPRESSION_RKEY && find_symbol(parser->reader, SYMBOL_WINDOW, UNSET, name)) {
        kind = SYMBOL_WINDOW;
        call->kind = EXPRESSION_WINDOW_RKEY;
    }
    call->operands[0] = parse_member(parser, start, name, kind);
    if (!call->operands[0] || kind != SYMBOL_CONNECTION)
        return call->operands[0] != NULL;
    return parser_expect(parser, ',') && parse_host(parser, &call->number) &&
           (parser->scope->is_unreachable ||
            parser_check_host(parser, start, call->operands[0], kind, (uint32_t)call->number));
}

static bool parse_arguments(struct parser *parser, uint32_t count, struct expression *call)
{
    const char *start = parser->at;
    for (uint32_t i = 0; i < count; i++) {
        if (i > 0 && !parser_expect(parser, ','))
            return false;
        call->operands[i] = parse_expression(parser);
        if (!call->operands[i])
            return false;
    }
    return call->kind == EXPRESSION_RANDOM ||
           parser_check_host(parser, start, expression_named_member(call->operands[0]),
                             SYMBOL_REGION, parser->scope->host);
}

static const struct expression *parse_call(struct parser *parser, const char *start,
                                           const char *name)
{
    for (const struct function *function = functions; function < functions + COUNT_OF(functions);
         function++) {
        if (strcmp(function->name, name) != 0)
            continue;
        if (function->kind == EXPRESSION_RANDOM && parser->is_wait)
            return REFUSE_AT(parser, start,
                             "a wait would draw again each time it looks; draw first, with set");
        struct expression call = {.kind = function->kind};
        bool has_arguments = function->value_count
                                 ? parse_arguments(parser, function->value_count, &call)
                                 : parse_named_arguments(parser, &call);
        return has_arguments && parser_expect(parser, ')') ? parser_node(parser, start, call)
                                                           : NULL;
    }
    struct suggestion suggestion = {.wanted = name};
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        suggestion_offer(&suggestion, functions[i].name);
    return REFUSE_AT(parser, start, "%s is not a function; %s", json_quote(name).text,
                     suggestion_advice(&suggestion).text);
}

static const struct expression *parse_param(struct parser *parser, const char *start,
                                            const struct name_entry *param)
{
    struct item root = {0};
    struct item params = {.parent = &root, .name = "params"};
    struct item item = {param->value, &params, param->name, 0};
    struct scope outside = {0};
    struct parser inner = {parser->reader, &item, &outside, .depth = parser->depth,
                           .is_constant = true};
    parser->reader->scenario->document->params.used[param->position] = true;
    const struct expression *node = parse_value(&inner, param->value);
    int64_t number = 0;
    if (!node)
        return NULL;
    if (!expression_constant(node, 0, &number))
        return REFUSE_VALUE(parser->reader, &item, "a divisor other than zero");
    parser->has_time_unit |= inner.has_time_unit;
    return parser_node(parser, start, (struct expression){.number = number});
}

static void offer_program_names(const struct parser *parser, struct suggestion *suggestion)
{
    const struct symbols *symbols = &parser->reader->scenario->document->symbols;
    for (const struct counter *counter = parser->scope->counter; counter; counter = counter->outer)
        if (counter->name)
            suggestion_offer(suggestion, counter->name);
    symbols_offer(symbols, SYMBOL_VARIABLE, parser->scope->host, suggestion);
    symbols_offer(symbols, SYMBOL_REGION, UNSET, suggestion);
    for (size_t i = 0; i < COUNT_OF(builtins); i++)
        for (uint32_t number = 0; number < builtins[i].limit; number++)
            if (builtins[i].name(number))
                suggestion_offer(suggestion, builtins[i].name(number));
}

static const struct expression *refuse_name(struct parser *parser, const char *start,
                                            const char *name)
{
    const struct scenario *scenario = parser->reader->scenario;
    struct suggestion suggestion = {.wanted = name};
    if (parser->scope->each_name)
        suggestion_offer(&suggestion, parser->scope->each_name);
    suggestion_offer_all(&suggestion, &scenario->document->params.names);
    if (parser->is_constant)
        return REFUSE_AT(parser, start, "%s is not a param or the index of `each`; %s",
                         json_quote(name).text, suggestion_advice(&suggestion).text);
    if (find_symbol(parser->reader, SYMBOL_WINDOW, UNSET, name))
        return REFUSE_AT(parser, start,
                         "a window has no address; use its region's, with the key rkey(%s)", name);
    offer_program_names(parser, &suggestion);
    return REFUSE_AT(parser, start, "%s is not a region or a param, and no step on %s sets it; %s",
                     json_quote(name).text, scenario->topology.nodes[parser->scope->host].name,
                     suggestion_advice(&suggestion).text);
}

static const struct expression *parse_program_name(struct parser *parser, const char *start,
                                                   const char *name)
{
    struct reader *reader = parser->reader;
    const struct scope *scope = parser->scope;
    if (find_symbol(reader, SYMBOL_REGION, UNSET, name)) {
        struct expression region = {EXPRESSION_REGION,
                                    .operands = {parse_member(parser, start, name, SYMBOL_REGION)}};
        return region.operands[0] ? parser_node(parser, start, region) : NULL;
    }
    if (!find_symbol(reader, SYMBOL_VARIABLE, scope->is_unreachable ? UNSET : scope->host, name))
        return refuse_name(parser, start, name);
    const struct variable_slot *variable = scope_variable(reader, parser->item, name);
    if (!variable)
        return NULL;
    return parser_node(parser, start,
                       (struct expression){EXPRESSION_VARIABLE, .number = variable->slot});
}

const struct expression *parse_name(struct parser *parser)
{
    const struct scope *scope = parser->scope;
    const char *start = parser->at;
    const char *name = parser_take_word(parser);
    if (!name)
        return NULL;
    if (!parser->is_constant && parser_take(parser, '('))
        return parse_call(parser, start, name);
    for (const struct counter *counter = scope->counter; counter; counter = counter->outer)
        if (!parser->is_constant && counter->name && strcmp(counter->name, name) == 0)
            return parser_node(parser, start,
                               (struct expression){EXPRESSION_COUNTER, .number = counter->depth});
    if (scope->each_name && strcmp(scope->each_name, name) == 0)
        return parser_node(parser, start, (struct expression){.kind = EXPRESSION_EACH});
    const struct name_entry *param = find_param(parser->reader, name);
    struct expression shape;
    bool is_builtin = find_builtin(name, &shape);
    if (!parser->is_constant &&
        (param != NULL) + is_builtin + !!find_symbol(parser->reader, SYMBOL_REGION, UNSET, name) >
            1)
        return REFUSE_AT(parser, start, "%s has two meanings; rename that %s",
                         json_quote(name).text, param ? "param" : "region");
    if (param)
        return parse_param(parser, start, param);
    if (is_builtin && (!parser->is_constant || shape.kind == EXPRESSION_NUMBER))
        return parser_node(parser, start, shape);
    return (parser->is_constant ? refuse_name : parse_program_name)(parser, start, name);
}
