/* `fabric.qos`: the SL-to-VL map and the arbitration tables (L7, L8). */
#include <string.h>

#include "fabric/topology/opensm_conf.h"
#include "model/wire/roce.h"
#include "runner/scenario/scalar.h"
#include "runner/scenario/sections.h"
#include "runner/scenario/text_file.h"

static const struct finding_kind qos_off = {
    "qos_off", SEVERITY_NOTE,
    "To apply them, write qos TRUE in opensm.conf, or set fabric.qos.enabled to true."};

static const char conf_name[] = "opensm.conf";

struct qos_draft {
    struct qos qos;
    bool enabled;
    const char *path;
};
#define DRAFT(member) FIELD(struct qos_draft, member)

static cJSON *read_conf_file(struct reader *reader, const struct key *key, const struct item *item,
                             void *target)
{
    struct qos_draft *draft = target;
    cJSON *resolved = read_by_type(reader, key, item, draft);
    const char *path = resolved ? beside_scenario(reader, draft->path) : NULL;
    if (!path)
        return NULL;
    struct text_file file;
    if (text_file_read(&file, path, reader->arena, reader->error) &&
        opensm_conf_read(&draft->qos, &draft->enabled, file.text, &reader->scenario->findings,
                         reader->error)) {
        reader->scenario->document->files[ATTACHED_QOS] =
            (struct attachment){conf_name, file.bytes, file.size};
        return resolved;
    }
    error_at(reader->error, "%s", path);
    return PASS_ON_ERROR(reader, item);
}

static bool read_byte(struct reader *reader, const struct item *item, const char *help, uint8_t max,
                      uint8_t *byte)
{
    uint32_t number = 0;
    struct key key = {"", VALUE_INTEGER, .help = help, .max = max, .size = sizeof number};
    bool is_read = scalar_read(reader, &key, item, &number) != NULL;
    *byte = (uint8_t)number;
    return is_read;
}

static cJSON *read_high_limit(struct reader *reader, const struct key *key, const struct item *item,
                              void *target)
{
    uint8_t *limit = &((struct qos_draft *)target)->qos.high_limit;
    return read_byte(reader, item, key->help, QOS_NO_HIGH_LIMIT, limit)
               ? json_integer(reader->arena, *limit)
               : NULL;
}

static cJSON *map_json(struct arena *arena, const struct qos *qos)
{
    cJSON *list = json_new(arena, cJSON_Array);
    for (uint32_t sl = 0; sl < WIRE_SL_COUNT; sl++)
        json_append(list, NULL, json_integer(arena, qos->vl_of_sl[sl]));
    return list;
}

static cJSON *table_json(struct arena *arena, const struct vl_table *table)
{
    cJSON *list = json_new(arena, cJSON_Array);
    for (uint32_t i = 0; i < table->count; i++) {
        cJSON *pair = json_new(arena, cJSON_Array);
        json_append(pair, NULL, json_integer(arena, table->entries[i].vl));
        json_append(pair, NULL, json_integer(arena, table->entries[i].weight));
        json_append(list, NULL, pair);
    }
    return list;
}

/* As in OpenSM, the SLs after the end of the list go to VL 0. */
static cJSON *read_map(struct reader *reader, const struct key *key, const struct item *item,
                       void *target)
{
    (void)key;
    struct qos *qos = &((struct qos_draft *)target)->qos;
    if (!cJSON_IsArray(item->json) || json_count(item->json) > WIRE_SL_COUNT)
        return REFUSE_VALUE(reader, item, "a list of up to 16 VLs, such as [0, 1]");
    bool is_roce = reader->scenario->is_roce;
    memset(qos->vl_of_sl, 0, sizeof qos->vl_of_sl);
    FOR_EACH_ITEM (vl, item)
        if (!read_byte(reader, &vl, is_roce ? "an Ethernet priority" : "a VL",
                       is_roce ? ROCE_PRIORITY_COUNT - 1 : VL_MANAGEMENT, &qos->vl_of_sl[vl.index]))
            return NULL;
    return map_json(reader->arena, qos);
}

static cJSON *read_table(struct reader *reader, const struct key *key, const struct item *item,
                         void *target)
{
    struct vl_table *table = (void *)((char *)target + key->offset);
    if (!cJSON_IsArray(item->json) || json_count(item->json) > QOS_TABLE_ENTRIES)
        return REFUSE_VALUE(reader, item, "a list of up to 64 pairs, such as [[0, 64], [1, 192]]");
    *table = (struct vl_table){0};
    FOR_EACH_ITEM (pair, item) {
        if (!cJSON_IsArray(pair.json) || json_count(pair.json) != 2)
            return REFUSE_VALUE(reader, &pair, "a VL and its weight, such as [0, 64]");
        struct vl_weight *entry = &table->entries[table->count++];
        struct item vl = item_first(&pair);
        struct item weight = item_next(&vl);
        if (!read_byte(reader, &vl, "a data VL", VL_MANAGEMENT - 1, &entry->vl) ||
            !read_byte(reader, &weight, "a weight in 64-byte blocks", UINT8_MAX, &entry->weight))
            return NULL;
    }
    return table_json(reader->arena, table);
}

static const struct key weight_entry = {
    .type = VALUE_LIST, TWO_ENTRIES, .entry = SHAPE(VALUE_INTEGER, .max = UINT8_MAX)};

static const struct key qos_keys[] = {
    {"file", VALUE_TEXT, .help = "an opensm.conf, which the other keys override", DRAFT(path),
     .read = read_conf_file},
    {"enabled", VALUE_BOOLEAN, .help = "whether the map and the tables apply", DRAFT(enabled)},
    {"sl2vl", VALUE_LIST, .help = "the VL of each SL", .read = read_map, .max = WIRE_SL_COUNT,
     .entry = SHAPE(VALUE_INTEGER, .max = VL_MANAGEMENT)},
    {"vlarb_high", VALUE_LIST, .help = "the high-priority table, each [VL, weight]",
     DRAFT(qos.high), .read = read_table, .max = QOS_TABLE_ENTRIES, .entry = &weight_entry},
    {"vlarb_low", VALUE_LIST, .help = "the low-priority table, each [VL, weight]", DRAFT(qos.low),
     .read = read_table, .max = QOS_TABLE_ENTRIES, .entry = &weight_entry},
    {"high_limit", VALUE_INTEGER, .help = "the high table's turn, in units of 4 KiB",
     .max = QOS_NO_HIGH_LIMIT, .read = read_high_limit},
};
const struct section qos_section = {KEYS(qos_keys), .overrides = true};

cJSON *read_qos(struct reader *reader, const struct key *key, const struct item *item, void *target)
{
    (void)target;
    struct arena *arena = reader->arena;
    struct qos_draft *draft = arena_alloc(arena, 1, sizeof *draft);
    if (!draft)
        return NULL;
    *draft = (struct qos_draft){.qos = opensm_default_qos(), .enabled = true};
    if (!read_section(reader, key->section, item, draft))
        return NULL;
    /* OpenSM's default map, or one from its file, has more VLs than there are priorities. */
    for (uint32_t sl = 0; reader->scenario->is_roce && sl < WIRE_SL_COUNT; sl++)
        draft->qos.vl_of_sl[sl] %= ROCE_PRIORITY_COUNT;
    if (draft->enabled)
        reader->scenario->qos = &draft->qos;
    else
        findings_add(&reader->scenario->findings, &qos_off,
                     "QoS is off, so the SL-to-VL map and the arbitration tables do not apply.");
    cJSON *resolved = json_new(arena, cJSON_Object);
    /* The keys after it override all of the file, but its findings must come again. */
    if (draft->path)
        json_append(resolved, "file", json_string(arena, conf_name));
    json_append(resolved, "enabled", json_new(arena, draft->enabled ? cJSON_True : cJSON_False));
    json_append(resolved, "sl2vl", map_json(arena, &draft->qos));
    json_append(resolved, "vlarb_high", table_json(arena, &draft->qos.high));
    json_append(resolved, "vlarb_low", table_json(arena, &draft->qos.low));
    json_append(resolved, "high_limit", json_integer(arena, draft->qos.high_limit));
    return arena->failed ? NULL : resolved;
}
