/* The values of a step's keys: expressions, times, and the names of what it acts on. */
#include <arpa/inet.h>
#include <inttypes.h>
#include <string.h>

#include "model/time.h"
#include "runner/scenario/quantity.h"
#include "runner/scenario/step_keys.h"

struct operand *operand_new(struct reader *reader, const struct key *key,
                            const struct expression *expression)
{
    struct operand *operand = expression ? arena_alloc(reader->arena, 1, sizeof *operand) : NULL;
    if (operand)
        *operand = (struct operand){expression, key->name, key->tag & TAG_WRAPS ? 0 : key->max, 0};
    return operand;
}

bool operand_constant(const struct reader *reader, const struct operand *operand, int64_t *value)
{
    return operand && expression_constant(operand->expression, reader->scope->each_index, value);
}

static cJSON *store(struct reader *reader, const struct key *key, const struct item *item,
                    void *target, const struct operand *operand)
{
    memcpy((char *)target + key->offset, &operand, sizeof operand);
    return operand ? json_copy(reader->arena, item->json) : NULL;
}

cJSON *read_operand(struct reader *reader, const struct key *key, const struct item *item,
                    void *target)
{
    const struct operand *operand =
        operand_new(reader, key, expression_read(reader, item, key->tag % TAG_WRAPS));
    int64_t value = 0;
    if (key->max && !reader->scope->is_unreachable && operand_constant(reader, operand, &value) &&
        (uint64_t)value > key->max)
        return REFUSE(reader, item, "got %" PRId64 "; use 0 to %" PRIu64, value, key->max);
    return store(reader, key, item, target, operand);
}

cJSON *read_grh_operand(struct reader *reader, const struct key *key, const struct item *item,
                        void *target)
{
    reader->scenario->document->has_global_routes = true;
    return read_operand(reader, key, item, target);
}

cJSON *read_gid_operand(struct reader *reader, const struct key *key, const struct item *item,
                        void *target)
{
    uint8_t gid[WIRE_GID_BYTES];
    if (!cJSON_IsString(item->json) || inet_pton(AF_INET6, item->json->valuestring, gid) != 1)
        return read_grh_operand(reader, key, item, target);
    bool is_roce = reader->scenario->is_roce;
    if (wire_gid_prefix(gid) != wire_fabric_prefix(is_roce))
        return REFUSE_VALUE(reader, item,
                            is_roce
                                ? "gid(HOST), or a GID of RoCE such as ::ffff:10.0.0.2"
                                : "gid(HOST), or a GID of this subnet, which starts with fe80::");
    reader->scenario->document->has_global_routes = true;
    return store(reader, key, item, target,
                 operand_new(reader, key, expression_number(reader, (int64_t)wire_gid_id(gid))));
}

cJSON *read_time(struct reader *reader, const struct key *key, const struct item *item,
                 void *target)
{
    struct json_text described = json_describe(item->json);
    const char *text = cJSON_IsString(item->json) ? item->json->valuestring : described.text;
    uint64_t time_ps = 0;
    bool is_plain = quantity_parse(text, DIMENSION_TIME, &time_ps);
    struct operand *operand = operand_new(reader, key,
                                          is_plain ? expression_number(reader, (int64_t)time_ps)
                                                   : expression_read(reader, item, USE_TIME));
    if (!operand)
        return NULL;
    operand->unit_ps = is_plain ? 1 : PS_PER_NS;
    operand->max = TIME_MAX_PS / operand->unit_ps;
    int64_t value = 0;
    if (!reader->scope->is_unreachable && operand_constant(reader, operand, &value) &&
        (uint64_t)value > operand->max)
        return REFUSE(reader, item, "got %s; use a time from 0 to %s", described.text,
                      quantity_text(TIME_MAX_PS, DIMENSION_TIME).text);
    return store(reader, key, item, target, operand);
}

cJSON *read_member(struct reader *reader, const struct key *key, const struct item *item,
                   void *target)
{
    const char *text = scope_name(reader, item, key->help);
    const struct expression *member =
        text ? expression_read_member(reader, item, text, key->tag) : NULL;
    return store(reader, key, item, target, operand_new(reader, key, member));
}

static const struct operand *find_queue(struct reader *reader, const struct key *key,
                                        const struct item *item, enum symbol_kind kind,
                                        const char *name)
{
    const struct symbols *symbols = &reader->scenario->document->symbols;
    struct scope *scope = reader->scope;
    const struct family *queue = symbols_find(symbols, kind, scope->host, name);
    scope->is_specific = true;
    if (queue || (scope->is_unreachable && scope->each_name))
        return operand_new(reader, key, expression_number(reader, queue ? queue->first : UNSET));
    struct suggestion suggestion = {.wanted = name};
    symbols_offer(symbols, kind, scope->host, &suggestion);
    return REFUSE(reader, item, "%s has no %s %s; %s",
                  reader->scenario->topology.nodes[scope->host].name,
                  kind == SYMBOL_CQ ? "connection or CQ" : "SRQ", json_quote(name).text,
                  suggestion_advice(&suggestion).text);
}

cJSON *read_srq(struct reader *reader, const struct key *key, const struct item *item, void *target)
{
    const char *name = scope_name(reader, item, key->help);
    return store(reader, key, item, target,
                 name ? find_queue(reader, key, item, SYMBOL_SRQ, name) : NULL);
}

cJSON *read_cq(struct reader *reader, const struct key *key, const struct item *item, void *target)
{
    struct step *step = &((struct step_draft *)target)->step;
    const char *text = scope_name(reader, item, key->help);
    const char *entry =
        text ? arena_format(reader->arena, "%.*s", (int)strcspn(text, "["), text) : NULL;
    if (!entry)
        return NULL;
    if (symbols_find(&reader->scenario->document->symbols, SYMBOL_CONNECTION, UNSET, entry))
        step->connection =
            operand_new(reader, key, expression_read_member(reader, item, text, SYMBOL_CONNECTION));
    else
        step->cq = find_queue(reader, key, item, SYMBOL_CQ, text);
    return step->connection || step->cq ? json_copy(reader->arena, item->json) : NULL;
}
