/* The grammar of expressions, which is C's. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "model/time.h"
#include "runner/scenario/expression_parser.h"
#include "runner/scenario/quantity.h"

/* Where one symbol starts another, the longer comes first. */
static const struct binary_operator {
    const char *symbol;
    enum expression_kind kind;
    uint32_t precedence;
} operators[] = {
    {"||", EXPRESSION_OR, 1},          {"&&", EXPRESSION_AND, 2},
    {"|", EXPRESSION_BIT_OR, 3},       {"^", EXPRESSION_BIT_XOR, 4},
    {"&", EXPRESSION_BIT_AND, 5},      {"==", EXPRESSION_EQUAL, 6},
    {"!=", EXPRESSION_UNEQUAL, 6},     {"<<", EXPRESSION_SHIFT_LEFT, 8},
    {">>", EXPRESSION_SHIFT_RIGHT, 8}, {"<=", EXPRESSION_AT_MOST, 7},
    {">=", EXPRESSION_AT_LEAST, 7},    {"<", EXPRESSION_LESS, 7},
    {">", EXPRESSION_GREATER, 7},      {"+", EXPRESSION_ADD, 9},
    {"-", EXPRESSION_SUBTRACT, 9},     {"*", EXPRESSION_MULTIPLY, 10},
    {"/", EXPRESSION_DIVIDE, 10},      {"%", EXPRESSION_REMAINDER, 10},
};

#define TOO_DEEP "this is nested too deep; work out a part of it first, with set"

void parser_report(struct parser *parser, const char *where, const char *format, ...)
{
    char problem[640];
    va_list args;
    va_start(args, format);
    vsnprintf(problem, sizeof problem, format, args);
    va_end(args);
    reader_report(parser->reader, parser->item, "column %td of %s: %s", where - parser->text + 1,
                  json_quote(parser->text).text, problem);
}

void parser_skip_spaces(struct parser *parser)
{
    while (isspace((uint8_t)*parser->at))
        parser->at++;
}

bool parser_take(struct parser *parser, char symbol)
{
    parser_skip_spaces(parser);
    bool is_there = *parser->at == symbol;
    parser->at += is_there;
    return is_there;
}

bool parser_expect(struct parser *parser, char symbol)
{
    return parser_take(parser, symbol) || REFUSE_AT(parser, parser->at, "add %c here", symbol);
}

const char *parser_take_word(struct parser *parser)
{
    parser_skip_spaces(parser);
    const char *start = parser->at;
    const char *at = start;
    /* Bytes above ASCII are for µs. Two dots belong to a range. */
    while (isalnum((uint8_t)*at) || *at == '_' || (uint8_t)*at > 127 ||
           (*at == '.' && at[1] != '.'))
        at++;
    parser->at = at;
    return arena_format(parser->reader->arena, "%.*s", (int)(at - start), start);
}

/* A wait must be able to work out when its condition changes, so `now` has to stay linear. */
static bool follow_now(struct parser *parser, struct expression *node)
{
    bool follows[EXPRESSION_MAX_OPERANDS];
    for (size_t i = 0; i < COUNT_OF(follows); i++)
        follows[i] = node->operands[i] && node->operands[i]->follows_now;
    enum expression_kind kind = node->kind;
    if (kind == EXPRESSION_NOW)
        node->follows_now = true;
    else if (kind == EXPRESSION_CHOOSE)
        node->follows_now = follows[1] || follows[2];
    else if (kind == EXPRESSION_ADD || kind == EXPRESSION_SUBTRACT ||
             (kind == EXPRESSION_MULTIPLY && follows[0] != follows[1]))
        node->follows_now = follows[0] || follows[1];
    else if (parser->is_wait && kind != EXPRESSION_AND && kind != EXPRESSION_OR &&
             kind < EXPRESSION_EQUAL && (follows[0] || follows[1] || follows[2]))
        return REFUSE_AT(parser, node->text,
                         "a wait can only add to now, scale it and compare it; write it as "
                         "\"now >= start + 5us\"");
    return true;
}

const struct expression *parser_node(struct parser *parser, const char *start,
                                     struct expression shape)
{
    const char *end = parser->at;
    while (end > start && isspace((uint8_t)end[-1]))
        end--;
    shape.text = start;
    shape.text_bytes = (uint32_t)(end - start);
    for (size_t i = 0; i < EXPRESSION_MAX_OPERANDS && shape.operands[i]; i++)
        shape.depth = (uint8_t)max_u64(shape.depth, shape.operands[i]->depth + 1U);
    if (shape.depth > EXPRESSION_MAX_DEPTH)
        return REFUSE_AT(parser, end, TOO_DEEP);
    if (!follow_now(parser, &shape) || !scope_spend(parser->reader, parser->item, 1))
        return NULL;
    struct expression *node = arena_alloc(parser->reader->arena, 1, sizeof *node);
    if (node)
        *node = shape;
    return node;
}

static bool read_literal(struct parser *parser, const char *text, int64_t *number)
{
    uint64_t value = 0;
    if (!quantity_parse(text, DIMENSION_SIZE, &value)) {
        if (!quantity_parse(text, DIMENSION_TIME, &value) || value % PS_PER_NS)
            return false;
        value /= PS_PER_NS;
        parser->has_time_unit = true;
    }
    *number = (int64_t)value;
    return true;
}

static const struct expression *parse_number(struct parser *parser)
{
    const char *start = parser->at;
    const char *word = parser_take_word(parser);
    int64_t number = 0;
    if (!word)
        return NULL;
    if (!read_literal(parser, word, &number))
        return REFUSE_AT(parser, start,
                         "got %s; use a whole number of 64 bits, a size such as 4KiB, or whole "
                         "nanoseconds such as 5us",
                         json_quote(word).text);
    return parser_node(parser, start, (struct expression){.number = number});
}

static const struct expression *parse_nested(struct parser *parser,
                                             const struct expression *(*parse)(struct parser *))
{
    if (parser->depth >= EXPRESSION_MAX_DEPTH)
        return REFUSE_AT(parser, parser->at, TOO_DEEP);
    parser->depth++;
    const struct expression *node = parse(parser);
    parser->depth--;
    return node;
}

static const struct expression *parse_unary(struct parser *parser)
{
    static const struct expression zero = {.text = ""};
    static const struct expression ones = {.number = -1, .text = ""};
    parser_skip_spaces(parser);
    const char *start = parser->at;
    if (isdigit((uint8_t)*start))
        return parse_number(parser);
    if (isalpha((uint8_t)*start) || *start == '_')
        return parse_name(parser);
    if (parser_take(parser, '(')) {
        const struct expression *inner = parse_expression(parser);
        return inner && parser_expect(parser, ')') ? inner : NULL;
    }
    if (*start == '$')
        return REFUSE_AT(parser, start, "an expression uses a param by its bare name; remove $");
    if (!*start || !strchr("+-!~", *start))
        return REFUSE_AT(parser, start, "a value is missing; add a number, a name or (");
    parser->at++;
    const struct expression *operand = parse_nested(parser, parse_unary);
    if (!operand || *start == '+')
        return operand;
    struct expression shape = {EXPRESSION_SUBTRACT, .operands = {&zero, operand}};
    if (*start == '!')
        shape.kind = EXPRESSION_EQUAL;
    else if (*start == '~')
        shape = (struct expression){EXPRESSION_BIT_XOR, .operands = {&ones, operand}};
    return parser_node(parser, start, shape);
}

static const struct binary_operator *next_operator(struct parser *parser)
{
    parser_skip_spaces(parser);
    for (size_t i = 0; i < COUNT_OF(operators); i++)
        if (strncmp(parser->at, operators[i].symbol, strlen(operators[i].symbol)) == 0)
            return &operators[i];
    return NULL;
}

static const struct expression *parse_binary(struct parser *parser, uint32_t least_precedence)
{
    parser_skip_spaces(parser);
    const char *start = parser->at;
    const struct expression *left = parse_unary(parser);
    const struct binary_operator *next = NULL;
    while (left && (next = next_operator(parser)) != NULL && next->precedence >= least_precedence) {
        parser->at += strlen(next->symbol);
        bool was_unreachable = parser->scope->is_unreachable;
        if (next->kind == EXPRESSION_AND || next->kind == EXPRESSION_OR)
            scope_assume(parser->scope, left, next->kind == EXPRESSION_AND);
        const struct expression *right = parse_binary(parser, next->precedence + 1);
        parser->scope->is_unreachable = was_unreachable;
        if (!right)
            return NULL;
        left =
            parser_node(parser, start, (struct expression){next->kind, .operands = {left, right}});
    }
    return left;
}

static const struct expression *parse_branch(struct parser *parser,
                                             const struct expression *condition, bool taken_if)
{
    bool was_unreachable = parser->scope->is_unreachable;
    scope_assume(parser->scope, condition, taken_if);
    const struct expression *branch = parse_expression(parser);
    parser->scope->is_unreachable = was_unreachable;
    return branch;
}

static const struct expression *parse_choice(struct parser *parser)
{
    parser_skip_spaces(parser);
    const char *start = parser->at;
    const struct expression *condition = parse_binary(parser, 1);
    if (!condition || !parser_take(parser, '?'))
        return condition;
    const struct expression *yes = parse_branch(parser, condition, true);
    const struct expression *no =
        yes && parser_expect(parser, ':') ? parse_branch(parser, condition, false) : NULL;
    if (!no)
        return NULL;
    return parser_node(parser, start,
                       (struct expression){EXPRESSION_CHOOSE, .operands = {condition, yes, no}});
}

const struct expression *parse_expression(struct parser *parser)
{
    return parse_nested(parser, parse_choice);
}

static bool expect_end(struct parser *parser, const char *end)
{
    parser_skip_spaces(parser);
    if (parser->at == end)
        return true;
    return REFUSE_AT(parser, parser->at, "%s",
                     *parser->at == '='
                         ? "use == to compare"
                         : "this does not belong here; remove it, or add an operator");
}

const struct expression *parse_value(struct parser *parser, const cJSON *value)
{
    const char *text = cJSON_GetStringValue(value);
    if (cJSON_IsBool(value) || cJSON_IsNumber(value))
        text = arena_copy_text(parser->reader->arena, json_describe(value).text);
    else if (!text)
        return REFUSE(parser->reader, parser->item,
                      "got %s; use a number, true, false or an expression in quotes",
                      json_describe(value).text);
    else if (!parser->is_constant)
        text = scope_expand(parser->reader, parser->item, text);
    if (!text)
        return NULL;
    parser->text = parser->at = text;
    const char *end = strchr(text, '\0');
    /* On its own, a quantity may have spaces in it. */
    int64_t number = 0;
    if (read_literal(parser, text, &number)) {
        parser->at = end;
        return parser_node(parser, text, (struct expression){.number = number});
    }
    const struct expression *node = parse_expression(parser);
    return node && expect_end(parser, end) ? node : NULL;
}

const struct expression *expression_read(struct reader *reader, const struct item *item,
                                         enum expression_use use)
{
    struct parser parser = {reader, item, reader->scope, .is_wait = use == USE_WAIT};
    const struct expression *node = parse_value(&parser, item->json);
    if (node && use == USE_TIME && !parser.has_time_unit)
        return REFUSE_VALUE(reader, item,
                            "a time with a unit (ps, ns, us, ms or s), such as \"5us\" or "
                            "\"i * 100ns\"");
    if (node && use == USE_LOCAL_ADDRESS &&
        !parser_check_host(&parser, parser.text, expression_named_member(node), SYMBOL_REGION,
                           parser.scope->host))
        return NULL;
    return node;
}

bool expression_read_constant(struct reader *reader, const struct item *item, const char *text,
                              const char *start, const char *end, int64_t *value)
{
    struct scope outside = {0};
    struct parser parser = {reader, item,  reader->scope ? reader->scope : &outside,
                            text,   start, .is_constant = true};
    const struct expression *node = parse_expression(&parser);
    if (!node || !expect_end(&parser, end))
        return false;
    return expression_constant(node, parser.scope->each_index, value) ||
           REFUSE_AT(&parser, start, "this divides by zero; change the divisor");
}

const struct expression *expression_read_member(struct reader *reader, const struct item *item,
                                                const char *text, enum symbol_kind kind)
{
    struct scope outside = {0};
    const char *index = text + strcspn(text, "[");
    struct parser parser = {reader, item,  reader->scope ? reader->scope : &outside,
                            text,   index, .is_constant = !reader->scope};
    const char *name = arena_format(reader->arena, "%.*s", (int)(index - text), text);
    const struct expression *member = name ? parse_member(&parser, text, name, kind) : NULL;
    if (!member || !expect_end(&parser, strchr(text, '\0')) ||
        (reader->scope && !parser_check_host(&parser, text, member, kind, reader->scope->host)))
        return NULL;
    return member;
}

const struct expression *expression_number(struct reader *reader, int64_t number)
{
    struct expression *node = arena_alloc(reader->arena, 1, sizeof *node);
    if (node)
        *node = (struct expression){.number = number, .text = ""};
    return node;
}
