#include "runner/scenario/json_parse.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "fabric/topology/scan.h"

#define SPACES " \t\n"

enum {
    MAX_VALUES = 2000000
};

struct parser {
    struct reader *reader;
    const char *original;
    char *text;              /* the same, with spaces for comments and trailing commas */
    const char *next_number; /* where to look for the digits of the next number */
    const char *closing;     /* the brace that ends the outermost object, or NULL */
};

static bool refuse_at(const struct parser *parser, const char *where, const char *problem)
{
    size_t line = 1;
    size_t column = 1;
    for (const char *at = parser->original; at < parser->original + (where - parser->text); at++) {
        line += *at == '\n';
        column = *at == '\n' ? 1 : column + ((*at & 0xC0) != 0x80);
    }
    return error_input(parser->reader->error, "%s: line %zu, column %zu: %s",
                       parser->reader->file_name, line, column, problem);
}

/* From an opening quote to the closing one, or to what keeps the string from closing. */
static size_t string_length(const char *quote)
{
    size_t length = 1;
    while (!strchr("\"\n", quote[length]) && strncmp(quote + length, "\\u0000", 6) != 0)
        length += quote[length] == '\\' && quote[length + 1] ? 2 : 1;
    return length;
}

/* A word processor curls the quotes round a string. Spaces fill what straight ones leave free. */
static void straighten_quotes(char *opening)
{
    size_t bytes = curly_quote_bytes(opening);
    memset(opening, ' ', bytes);
    opening[bytes - 1] = '"';
    char *closing = opening + bytes;
    while (!strchr("\"\n", *closing) && !curly_quote_bytes(closing))
        closing += *closing == '\\' && closing[1] ? 2 : 1;
    bytes = curly_quote_bytes(closing);
    if (bytes)
        *(char *)memset(closing, ' ', bytes) = '"';
}

/* cJSON_Minify() would do this, but it damages some valid texts and moves the rest. */
static bool blank_comments(struct parser *parser)
{
    for (char *at = parser->text; *at; at++) {
        if (*at == '"') {
            const char *quote = at;
            at += string_length(at);
            if (*at == '\\')
                return refuse_at(parser, at, "a string cannot hold \\u0000; remove it");
            if (*at != '"')
                return refuse_at(parser, quote,
                                 "this string does not end; add the closing quote, a straight one");
        } else if (curly_quote_bytes(at)) {
            straighten_quotes(at);
        } else if (odd_space_bytes(at)) {
            memset(at, ' ', odd_space_bytes(at));
        } else if ((at[0] == '/' && at[1] == '/') || strncmp(at, "```", 3) == 0) {
            memset(at, ' ', strcspn(at, "\n"));
        } else if (at[0] == '/' && at[1] == '*') {
            const char *end = at + 2;
            while (*end && !(end[0] == '*' && end[1] == '/'))
                end++;
            if (!*end)
                return refuse_at(parser, at, "this comment does not end; close it with */");
            memset(at, ' ', (size_t)(end + 2 - at));
        }
    }
    return true;
}

/* Also bounds what cJSON is given. */
static bool blank_trailing_commas(struct parser *parser)
{
    int64_t depth = 0;
    size_t values = 0;
    char previous = ',';
    for (char *at = parser->text; *(at += strspn(at, SPACES)); previous = *at++) {
        values += strchr("[{,", *at) != NULL;
        depth += (*at == '[' || *at == '{') - (*at == ']' || *at == '}');
        if (!depth && *at == '}' && !parser->closing)
            parser->closing = at;
        if (depth > JSON_MAX_DEPTH)
            return refuse_at(parser, at,
                             "lists and objects are nested too deep, past 64 levels; flatten them");
        if (values > MAX_VALUES)
            return refuse_at(parser, at,
                             "there are too many values, past two million; use globs and ranges");
        if (*at == '"')
            at += string_length(at);
        if (*at == ',' && !strchr("[{,:", previous)) {
            char next = at[1 + strspn(at + 1, SPACES)];
            if (next == ']' || next == '}')
                *at = ' ';
        }
    }
    return true;
}

/* cJSON keeps no digits, but its numbers come in the order of the text. */
static cJSON *import_number(struct parser *parser, const struct item *item)
{
    const char *at = parser->next_number;
    while (*(at += strcspn(at, "\"-0123456789")) == '"')
        at += string_length(at) + 1;
    size_t length = strspn(at, "+-.eE0123456789");
    parser->next_number = at + length;

    struct arena *arena = parser->reader->arena;
    double number = item->json->valuedouble;
    if (fabs(number) <= (double)JSON_MAX_INTEGER)
        return json_number(arena, number);
    char *digits = arena_alloc(arena, length + 1, 1);
    return json_string(arena, digits ? memcpy(digits, at, length) : NULL);
}

static bool check_no_key_repeats(struct reader *reader, const struct item *object)
{
    struct name_index index;
    if (!name_index_build(&index, object->json, reader->arena))
        return false;
    const struct name_entry *repeat = name_index_repeat(&index);
    if (!repeat)
        return true;
    struct item member = item_member(object, repeat->name);
    return REFUSE(reader, &member, "this key is repeated, with %s and %s; keep one",
                  json_describe(member.json).text, json_describe(repeat->value).text);
}

static cJSON *import(struct parser *parser, const struct item *item)
{
    struct arena *arena = parser->reader->arena;
    if (cJSON_IsNumber(item->json))
        return import_number(parser, item);
    if (cJSON_IsString(item->json))
        return json_string(arena, item->json->valuestring);
    if (cJSON_IsObject(item->json) && !check_no_key_repeats(parser->reader, item))
        return NULL;
    cJSON *copy = json_new(arena, item->json->type);
    FOR_EACH_ITEM (child, item) {
        const char *name = child.name ? arena_copy_text(arena, child.name) : NULL;
        if (arena->failed || !json_append(copy, name, import(parser, &child)))
            return NULL;
    }
    return copy;
}

static bool refuse_syntax(const struct parser *parser, const char *where)
{
    if (!parser->text[strspn(parser->text, SPACES)])
        return error_input(parser->reader->error, "%s: it is empty; write a JSON object, {...}",
                           parser->reader->file_name);
    if (!where[strspn(where, SPACES)])
        return refuse_at(parser, where, "the JSON ends too soon; close every { and [");
    /* After a key that has no quote, cJSON points one byte on. */
    while (where > parser->text && (*where & 0xC0) == 0x80)
        where--;
    const char *opening = strchr(parser->text, '{');
    const char *advice =
        opening && where < opening
            ? "remove what comes before the first {, such as a shell's prompt"
        : parser->closing && where > parser->closing
            ? "the outermost } has come before this, so remove a stray brace, or what follows it"
            : "look here and just before for a missing or stray comma, colon, bracket or straight "
              "double quote";
    struct arena *arena = parser->reader->arena;
    const char *rest = arena_format(arena, "%.*s", (int)strcspn(where, "\n"), where);
    const char *problem = rest ? arena_format(arena, "this is not valid JSON, at %s; %s",
                                              json_quote(rest).text, advice)
                               : NULL;
    return problem && refuse_at(parser, where, problem);
}

cJSON *json_parse(struct reader *reader, const char *text)
{
    char *copy = arena_copy_text(reader->arena, text);
    struct parser parser = {reader, text, copy, copy, NULL};
    if (!copy || !blank_comments(&parser) || !blank_trailing_commas(&parser))
        return NULL;
    const char *end = copy;
    errno = 0;
    cJSON *parsed = cJSON_ParseWithOpts(copy, &end, true);
    if (!parsed) {
        if (errno == ENOMEM)
            error_out_of_memory(reader->error);
        else
            refuse_syntax(&parser, end);
        return NULL;
    }
    cJSON *document = import(&parser, &(struct item){.json = parsed});
    cJSON_Delete(parsed);
    return document;
}
