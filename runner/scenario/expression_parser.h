/* What the grammar of expressions and the meaning of their names share. */
#ifndef IBTWIN_RUNNER_SCENARIO_EXPRESSION_PARSER_H
#define IBTWIN_RUNNER_SCENARIO_EXPRESSION_PARSER_H

#include "runner/scenario/expression_parse.h"

struct parser {
    struct reader *reader;
    const struct item *item;
    struct scope *scope;
    const char *text, *at;
    uint32_t depth;
    bool is_constant; /* only params and the `each` index have values */
    bool is_wait, has_time_unit;
};

void parser_report(struct parser *parser, const char *where, const char *format, ...)
    PRINTF_LIKE(3, 4);
#define REFUSE_AT(parser, where, ...) (parser_report(parser, where, __VA_ARGS__), NULL)

void parser_skip_spaces(struct parser *parser);
bool parser_take(struct parser *parser, char symbol);
bool parser_expect(struct parser *parser, char symbol);
/* Letters, digits, _ and dots; perhaps none. NULL when memory is out. */
const char *parser_take_word(struct parser *parser);

/* A copy of `shape`, whose source runs from `start` to the parser's position. */
const struct expression *parser_node(struct parser *parser, const char *start,
                                     struct expression shape);
const struct expression *parse_expression(struct parser *parser);
/* A JSON value, as a whole. It leaves the parser in that value's text. */
const struct expression *parse_value(struct parser *parser, const cJSON *value);

const struct expression *parse_name(struct parser *parser);
/* What follows the name of a family. */
const struct expression *parse_member(struct parser *parser, const char *start, const char *name,
                                      enum symbol_kind kind);
/* `member` may be NULL. */
bool parser_check_host(struct parser *parser, const char *where, const struct expression *member,
                       enum symbol_kind kind, uint32_t host);

#endif
