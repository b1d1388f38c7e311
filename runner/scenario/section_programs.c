/* `programs`: which steps run on which host. */
#include "runner/scenario/scope.h"
#include "runner/scenario/step_keys.h"

#define PROGRAM(member) FIELD(struct program_description, member)

static cJSON *compile(struct reader *reader, const struct item *item,
                      struct program_description *program)
{
    struct program_code *code = arena_alloc(reader->arena, 1, sizeof *code);
    program->code = reader->scope->code = code;
    reader->scope->host = program->host;
    reader->scope->is_specific = false;
    return code ? read_step_list(reader, item, &code->steps) : NULL;
}

/* Each instance is checked for its own host and index, but keeps its tree only if that differs. */
static cJSON *read_code(struct reader *reader, const struct key *key, const struct item *item,
                        void *target)
{
    (void)key;
    struct program_description *program = target;
    struct scenario_document *document = reader->scenario->document;
    bool is_first = reader->scope->position == reader->scope->family->first;
    if (is_first || !document->shared_code) {
        cJSON *resolved = compile(reader, item, program);
        document->shared_code = reader->scope->is_specific ? NULL : program->code;
        return resolved;
    }
    struct arena scratch = {0};
    struct reader checker = *reader;
    checker.arena = &scratch;
    bool is_sound = compile(&checker, item, program) != NULL;
    reader->arena->failed |= scratch.failed;
    arena_free(&scratch);
    program->code = document->shared_code;
    return is_sound ? json_new(reader->arena, cJSON_Array) : NULL;
}

static const struct key program_keys[] = {
    EACH_KEY,
    {"host", VALUE_TEXT, KEY_REQUIRED, .help = "the host that runs it", PROGRAM(host),
     .read = read_scoped_host},
    {"background", VALUE_BOOLEAN, .help = "whether the run may end before it does",
     .fallback = "false", PROGRAM(background)},
    {"allow_errors", VALUE_BOOLEAN, .help = "whether its failures leave the verdict alone",
     .fallback = "false", PROGRAM(allow_errors)},
    {"steps", VALUE_LIST, KEY_REQUIRED, .help = "what it does", .read = read_code,
     .entry = &step_entry},
};
const struct section program_section = {KEYS(program_keys)};

static bool declare_variable(struct reader *reader, uint32_t owner, const char *name)
{
    struct symbols *symbols = &reader->scenario->document->symbols;
    return symbols_find(symbols, SYMBOL_VARIABLE, owner, name) ||
           symbols_add(symbols, reader->arena, SYMBOL_VARIABLE, owner, name);
}

static bool declare_variables(struct reader *reader, const struct item *item, uint32_t host)
{
    struct item set = item_member(item, "set");
    if (set.json) {
        const char *name = scope_name(reader, &set, "the name of a variable");
        if (!name || !declare_variable(reader, host, name) ||
            !declare_variable(reader, UNSET, name))
            return false;
    }
    FOR_EACH_ITEM (child, item)
        if (!scope_spend(reader, &child, child.json->child != NULL) ||
            !declare_variables(reader, &child, host))
            return false;
    return true;
}

/* A program may read a variable that only a program after it sets. */
static cJSON *survey_program(struct reader *reader, const struct key *key, const struct item *item,
                             void *target)
{
    (void)key;
    (void)target;
    struct item host_item = item_member(item, "host");
    struct item steps = item_member(item, "steps");
    uint32_t host = 0;
    if (!host_item.json)
        return REFUSE(reader, &host_item, "missing; add the host that runs it, such as \"h0\"");
    if (!scope_host(reader, &host_item, &host) || !declare_variables(reader, &steps, host))
        return NULL;
    return json_new(reader->arena, cJSON_Object);
}

static cJSON *read_program(struct reader *reader, const struct key *key, const struct item *item,
                           void *target)
{
    struct scenario *scenario = target;
    struct program_description *program = &scenario->programs[reader->scope->position];
    program->name = reader->scope->name;
    program->each_index = reader->scope->each_index;
    return read_section(reader, key->section, item, program);
}

cJSON *read_programs(struct reader *reader, const struct key *key, const struct item *item,
                     void *target)
{
    struct scenario *scenario = target;
    scenario->programs = instances_alloc(reader, item, SYMBOL_PROGRAM, sizeof *scenario->programs,
                                         &scenario->program_count);
    if (!scenario->programs || !read_instances(reader, key, item, SYMBOL_PROGRAM, survey_program))
        return NULL;
    return read_instances(reader, key, item, SYMBOL_PROGRAM, read_program);
}
