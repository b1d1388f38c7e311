/* Steps: telling their kinds apart, and the keys of all but posts and modify_qp. */
#include <string.h>

#include "runner/scenario/section_services.h"
#include "runner/scenario/step_keys.h"

enum {
    STEP_COST_NODES = 4
};

static cJSON *read_body(struct reader *reader, const struct key *key, const struct item *item,
                        void *target)
{
    struct step *step = target;
    struct scope *scope = reader->scope;
    bool is_else = key->offset == offsetof(struct step, otherwise);
    bool was_unreachable = scope->is_unreachable;
    struct counter counter = {scope->counter, step->name,
                              scope->counter ? scope->counter->depth + 1 : 0};
    if (step->value)
        scope_assume(scope, step->value->expression, !is_else);
    if (step->kind == STEP_REPEAT) {
        scope->counter = &counter;
        step->number = counter.depth;
        scope->code->loop_depth = (uint32_t)max_u64(scope->code->loop_depth, counter.depth + 1);
    }
    cJSON *resolved = read_step_list(reader, item, is_else ? &step->otherwise : &step->body);
    scope->counter = counter.outer;
    scope->is_unreachable = was_unreachable;
    return resolved;
}

static cJSON *read_new_name(struct reader *reader, const struct key *key, const struct item *item,
                            void *target)
{
    const struct step *step = target;
    cJSON *resolved = read_scoped_name(reader, key, item, target);
    return resolved && expression_check_new_name(reader, item, step->name) ? resolved : NULL;
}

static cJSON *read_variable(struct reader *reader, const struct key *key, const struct item *item,
                            void *target)
{
    struct step *step = target;
    cJSON *resolved = read_new_name(reader, key, item, target);
    if (!resolved)
        return NULL;
    for (const struct counter *counter = reader->scope->counter; counter; counter = counter->outer)
        if (counter->name && strcmp(counter->name, step->name) == 0)
            return REFUSE(reader, item, "%s is the counter of a repeat; use another name",
                          json_quote(step->name).text);
    struct variable_slot *variable = scope_variable(reader, item, step->name);
    if (!variable)
        return NULL;
    step->number = variable->slot;
    return resolved;
}

const struct key step_entry = {.type = VALUE_OBJECT};

#define CQ_KEY(name)                                                                               \
    {                                                                                              \
        name, VALUE_TEXT, .help = "a connection, or the name of a CQ", .read = read_cq             \
    }
#define TIMEOUT_KEY                                                                                \
    {                                                                                              \
        "timeout", VALUE_TIME, .help = "how long to wait at most", STEP(timeout),                  \
                               .read = read_time                                                   \
    }
#define REGION_KEY(name)                                                                           \
    {                                                                                              \
        name, VALUE_TEXT, .help = "the name of a region", .tag = SYMBOL_REGION, STEP(region),      \
                          .read = read_member                                                      \
    }
#define BODY_KEY(name, flags, member)                                                              \
    {                                                                                              \
        name, VALUE_LIST, flags, .help = "steps", STEP(member), .entry = &step_entry,              \
                                 .read = read_body                                                 \
    }

static const struct key poll_keys[] = {
    CQ_KEY("poll"),
    {"count", VALUE_EXPRESSION, .help = "the completions to wait for", .fallback = "1",
     .max = INT64_MAX, OPERAND(value)},
    TIMEOUT_KEY,
};
static const struct key arm_keys[] = {
    CQ_KEY("arm"),
    {"solicited_only", VALUE_EXPRESSION, .help = "whether to pass over unsolicited completions",
     .fallback = "false", OPERAND(value)},
};
static const struct key wait_cq_event_keys[] = {CQ_KEY("wait_cq_event"), TIMEOUT_KEY};
static const struct key wait_event_keys[] = {
    {"wait_event", VALUE_CHOICE, .help = "an asynchronous event", .choice = ibtwin_event_type_str,
     PREFIXES("IBV_EVENT_"), STEP(number)},
    TIMEOUT_KEY,
};
static const struct key modify_srq_keys[] = {
    {"modify_srq", VALUE_TEXT, .help = "the name of an SRQ", STEP(srq), .read = read_srq},
    {"limit", VALUE_EXPRESSION, KEY_REQUIRED, .help = "the level below which it raises an event",
     .max = UINT32_MAX, OPERAND(value)},
};
#define MULTICAST_KEYS(name)                                                                       \
    {name,                                                                                         \
     VALUE_TEXT,                                                                                   \
     .help = "the name of a UD connection",                                                        \
     .tag = SYMBOL_CONNECTION,                                                                     \
     STEP(connection),                                                                             \
     .read = read_member},                                                                         \
        {"group",      VALUE_TEXT,                                                                 \
         KEY_REQUIRED, .help = "the name of a multicast group",                                    \
         STEP(group),  .read = read_group_name},
static const struct key attach_keys[] = {MULTICAST_KEYS("attach_mcast")};
static const struct key detach_keys[] = {MULTICAST_KEYS("detach_mcast")};
static const struct key register_keys[] = {REGION_KEY("register")};
static const struct key deregister_keys[] = {REGION_KEY("deregister")};
static const struct key store_keys[] = {
    {"store", VALUE_EXPRESSION, .help = "an address", .tag = USE_LOCAL_ADDRESS, OPERAND(address)},
    {"value", VALUE_EXPRESSION, KEY_REQUIRED, .help = "the eight bytes to write", OPERAND(value)},
};
static const struct key fill_keys[] = {
    {"fill", VALUE_EXPRESSION, .help = "an address", .tag = USE_LOCAL_ADDRESS, OPERAND(address)},
    {"length", VALUE_EXPRESSION, KEY_REQUIRED, .help = "the bytes to write", .max = INT64_MAX,
     OPERAND(length)},
    {"value", VALUE_EXPRESSION, KEY_REQUIRED, .help = "the byte", .max = UINT8_MAX,
     .tag = TAG_WRAPS, OPERAND(value)},
};
static const struct key set_keys[] = {
    {"set", VALUE_TEXT, .help = "a variable", STEP(name), .read = read_variable},
    {"to", VALUE_EXPRESSION, KEY_REQUIRED, .help = "its new value", OPERAND(value)},
};
static const struct key wait_keys[] = {
    {"wait", VALUE_EXPRESSION, .help = "a condition", .tag = USE_WAIT, OPERAND(value)},
    TIMEOUT_KEY,
};
static const struct key assert_keys[] = {
    {"assert", VALUE_EXPRESSION, .help = "a condition", OPERAND(value)},
};
static const struct key repeat_keys[] = {
    {"repeat", VALUE_EXPRESSION, .help = "how many times", .max = INT64_MAX, OPERAND(value)},
    {"as", VALUE_TEXT, .help = "a name for the counter", STEP(name), .read = read_new_name},
    BODY_KEY("do", KEY_REQUIRED, body),
};
static const struct key while_keys[] = {
    {"while", VALUE_EXPRESSION, .help = "a condition", OPERAND(value)},
    BODY_KEY("do", KEY_REQUIRED, body),
};
static const struct key if_keys[] = {
    {"if", VALUE_EXPRESSION, .help = "a condition", OPERAND(value)},
    BODY_KEY("then", KEY_REQUIRED, body),
    BODY_KEY("else", KEY_NO_DEFAULT, otherwise),
};
static const struct key measure_keys[] = {
    {"measure", VALUE_TEXT, .help = "its name in the summary", STEP(name),
     .read = read_scoped_name},
    BODY_KEY("do", KEY_REQUIRED, body),
};
static const struct key sleep_keys[] = {
    {"sleep", VALUE_TIME, .help = "how long", STEP(value), .read = read_time},
};
static const struct key compute_keys[] = {
    {"compute", VALUE_TIME, .help = "how long, on a core of its own", STEP(value),
     .read = read_time},
};

#define SECTION(table) (&(const struct section){KEYS(table)})

const struct section *const step_sections[STEP_KIND_COUNT] = {
    [STEP_POST] = &post_section,
    [STEP_CHAIN] = &chain_section,
    [STEP_POLL] = SECTION(poll_keys),
    [STEP_ARM] = SECTION(arm_keys),
    [STEP_WAIT_CQ_EVENT] = SECTION(wait_cq_event_keys),
    [STEP_WAIT_EVENT] = SECTION(wait_event_keys),
    [STEP_MODIFY_QP] = &modify_qp_section,
    [STEP_MODIFY_SRQ] = SECTION(modify_srq_keys),
    [STEP_ATTACH_MCAST] = SECTION(attach_keys),
    [STEP_DETACH_MCAST] = SECTION(detach_keys),
    [STEP_REGISTER] = SECTION(register_keys),
    [STEP_DEREGISTER] = SECTION(deregister_keys),
    [STEP_STORE] = SECTION(store_keys),
    [STEP_FILL] = SECTION(fill_keys),
    [STEP_SET] = SECTION(set_keys),
    [STEP_WAIT] = SECTION(wait_keys),
    [STEP_ASSERT] = SECTION(assert_keys),
    [STEP_REPEAT] = SECTION(repeat_keys),
    [STEP_WHILE] = SECTION(while_keys),
    [STEP_IF] = SECTION(if_keys),
    [STEP_MEASURE] = SECTION(measure_keys),
    [STEP_SLEEP] = SECTION(sleep_keys),
    [STEP_COMPUTE] = SECTION(compute_keys),
};

static bool find_kind(struct reader *reader, const struct item *item, enum step_kind *kind)
{
    if (!cJSON_IsObject(item->json) || !item->json->child)
        return REFUSE_VALUE(reader, item, "a step, such as {\"sleep\": \"1us\"}");
    const char *found = NULL;
    for (uint32_t i = 0; i < STEP_KIND_COUNT; i++) {
        const char *name = step_sections[i]->keys[0].name;
        if (!json_member(item->json, name))
            continue;
        if (found)
            return REFUSE(reader, item, "this has both %s and %s; make them two steps", found,
                          name);
        found = name;
        *kind = i;
    }
    if (found)
        return true;
    struct item first = item_first(item);
    struct suggestion suggestion = {.wanted = first.name};
    for (uint32_t i = 0; i < STEP_KIND_COUNT; i++)
        suggestion_offer(&suggestion, step_sections[i]->keys[0].name);
    return REFUSE(reader, &first, "unknown step; %s", suggestion_advice(&suggestion).text);
}

static cJSON *read_step(struct reader *reader, const struct key *key, const struct item *item,
                        void *target)
{
    (void)key;
    struct step ***end = target;
    struct step_draft draft = {.step.path = item_path(item, reader->arena)};
    struct step *step = arena_alloc(reader->arena, 1, sizeof *step);
    if (!step || !draft.step.path || !scope_spend(reader, item, STEP_COST_NODES) ||
        !find_kind(reader, item, &draft.step.kind))
        return NULL;
    cJSON *resolved = read_section(reader, step_sections[draft.step.kind], item, &draft);
    *step = draft.step;
    **end = step;
    *end = &step->next;
    return resolved;
}

cJSON *read_step_list(struct reader *reader, const struct item *item, struct step **first)
{
    static const struct key list = {.type = VALUE_LIST, .help = "steps, [{...}, ...]"};
    return read_entries(reader, &list, item, read_step, &first);
}
