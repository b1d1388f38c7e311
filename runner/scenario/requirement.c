#include "runner/scenario/requirement.h"

#include <string.h>
#include <strings.h>

#include "runner/scenario/expect.h"
#include "runner/scenario/sections.h"

enum {
    SLIP_DISTANCE = 2 /* a name this near to another is taken for a misspelling of it */
};

static char *trim(char *text)
{
    for (size_t length = strlen(text); length && text[length - 1] == ' ';)
        text[--length] = '\0';
    return text + strspn(text, " ");
}

static bool refuse(const struct requirement *requirement, const char *remedy, struct error *error)
{
    return error_input(error, "--require: got %s; %s", json_quote(requirement->text).text, remedy);
}

/* Only a check refuses this, since a misspelt path also hides the unit, and is the likelier slip.
 */
static bool orders_words(const struct requirement *requirement)
{
    return !cJSON_IsNumber(requirement->value) &&
           (requirement->allows_less || requirement->allows_more);
}

/* Reads the path up to the first sign outside quotes, and returns that sign's address. */
static const char *take_path(struct requirement *requirement, struct arena *arena)
{
    const char *text = requirement->text;
    for (const char *sign = strpbrk(text, "<>="); sign; sign = strpbrk(sign + 1, "<>=")) {
        char *before = arena_format(arena, "%.*s", (int)(sign - text), text);
        if (!before)
            return NULL;
        requirement->path_text = trim(before);
        if (path_parse(&requirement->path, requirement->path_text, '\0', arena))
            return sign;
    }
    return NULL;
}

static bool read_value(struct requirement *requirement, char *text, struct arena *arena,
                       struct error *error)
{
    size_t length = strlen(text);
    if (length > 1 && text[0] == '"' && text[length - 1] == '"') {
        text[length - 1] = '\0';
        text++;
    }
    cJSON *expect = json_new(arena, cJSON_Object);
    if (!expect || !json_append(expect, requirement->path_text, json_string(arena, text)))
        return false;
    struct reader reader = {.arena = arena, .error = error, .file_name = "--require"};
    const cJSON *resolved = read_expect(&reader, &(struct key){.section = &bounds_section},
                                        &(struct item){.json = expect}, NULL);
    if (!resolved)
        return false;
    requirement->value = resolved->child;
    return true;
}

bool requirement_parse(struct requirement *requirement, const char *text, struct arena *arena,
                       struct error *error)
{
    *requirement = (struct requirement){.text = text};
    const char *sign = take_path(requirement, arena);
    char *value = sign ? arena_copy_text(arena, sign + 1 + (sign[1] == '=')) : NULL;
    bool is_read = value && *trim(value);
    if (is_read) {
        requirement->allows_less = *sign == '<';
        requirement->allows_more = *sign == '>';
        requirement->allows_equal = *sign == '=' || sign[1] == '=';
        is_read = read_value(requirement, trim(value), arena, error);
    } else {
        refuse(requirement, "write 'PATH<VALUE', with <, > or =, and in quotes for the shell",
               error);
    }
    return arena->failed ? error_out_of_memory(error) : is_read;
}

bool requirement_holds(const struct requirement *requirement, const cJSON *summary,
                       struct arena *arena)
{
    const cJSON *got = expect_look_up(summary, requirement->path_text, arena);
    const cJSON *want = requirement->value;
    if (!got || orders_words(requirement))
        return false;
    if (cJSON_IsString(want))
        return strcasecmp(cJSON_IsString(got) ? got->valuestring : json_describe(got).text,
                          want->valuestring) == 0;
    if (!cJSON_IsNumber(got))
        return false;
    if (got->valuedouble == want->valuedouble)
        return requirement->allows_equal;
    return got->valuedouble < want->valuedouble ? requirement->allows_less
                                                : requirement->allows_more;
}

/* How many names of the path the summary has. `next` is offered what could follow them. */
static size_t follow(const struct path *path, const cJSON *value, struct suggestion *next)
{
    size_t depth = 0;
    for (; depth < path->count && path_child(value, path->names[depth]); depth++)
        value = path_child(value, path->names[depth]);
    *next = (struct suggestion){.wanted = depth < path->count ? path->names[depth] : ""};
    for (const cJSON *child = value->child; child && child->string; child = child->next)
        suggestion_offer(next, child->string);
    return depth;
}

bool requirement_check(const struct requirement *requirement, const cJSON *summary,
                       struct arena *arena, struct error *error)
{
    const cJSON *got = expect_look_up(summary, requirement->path_text, arena);
    struct suggestion next;
    follow(&requirement->path, summary, &next);
    if (arena->failed)
        return error_out_of_memory(error);
    if (!got)
        return error_input(error, "--require: %s: the summary has no %s there; %s",
                           requirement->path_text, json_quote(next.wanted).text,
                           next.count ? suggestion_advice(&next).text
                                      : "use a path from the summary.json of a run");
    if (cJSON_IsObject(got) || cJSON_IsArray(got))
        return error_input(error, "--require: %s: this is no single value; go on with %s",
                           requirement->path_text,
                           next.count ? suggestion_list(&next).text : "a name or index inside it");
    bool wants_number = cJSON_IsNumber(requirement->value);
    if (cJSON_IsString(got) && (wants_number || orders_words(requirement)))
        return error_input(error, "--require: %s: this is a word, such as %s; compare it with =",
                           requirement->path_text, json_describe(got).text);
    if (orders_words(requirement) || (cJSON_IsNumber(got) && !wants_number))
        return refuse(requirement,
                      "use a number, or a quantity in the path's kind of unit, such as 20us "
                      "for _ns, 90Gb/s for gbps or 4MiB for bytes",
                      error);
    return true;
}

bool requirement_check_early(const struct requirement *requirement, const cJSON *summary,
                             const char *varied, struct arena *arena, struct error *error)
{
    const struct path *path = &requirement->path;
    struct suggestion next;
    size_t depth = follow(path, summary, &next);
    bool in_traffic = strcmp(path->names[0], "traffic") == 0;
    bool is_slip = next.nearest && next.distance <= SLIP_DISTANCE;
    bool is_certain = depth == path->count || orders_words(requirement);
    if (depth == 0)
        is_certain = strcmp(next.wanted, "stall") != 0;
    else if (in_traffic && depth == 1)
        is_certain |= !strstr(varied, next.wanted);
    else if (in_traffic || strcmp(path->names[0], "fabric") == 0 ||
             strcmp(path->names[0], "totals") == 0)
        is_certain |= is_slip;
    return !is_certain || requirement_check(requirement, summary, arena, error);
}
