#include "runner/scenario/section_services.h"

#include <arpa/inet.h>

#include "model/wire/ip_address.h"
#include "runner/scenario/host_set.h"
#include "runner/scenario/scalar.h"
#include "runner/scenario/sections.h"

/* Transient, of link-local scope. */
#define USUAL_GROUP_PREFIX UINT64_C(0xFF12000000000000)

enum {
    MAX_GROUPS = 1024
};

static const char *name_of(const struct reader *reader, uint32_t host)
{
    return reader->scenario->topology.nodes[host].name;
}

struct partitions_draft {
    uint32_t pkey;  /* of the entry in hand */
    uint16_t *keys; /* every host's table, `room` apart */
    uint32_t room;
    bool *is_taken; /* by the low bits of a key */
};

static cJSON *read_partition_key(struct reader *reader, const struct key *key,
                                 const struct item *item, void *target)
{
    struct partitions_draft *draft = target;
    cJSON *resolved = read_by_type(reader, key, item, target);
    if (!resolved)
        return NULL;
    draft->pkey &= WIRE_PKEY_BASE_MASK;
    if (!draft->pkey || draft->is_taken[draft->pkey])
        return REFUSE_VALUE(reader, item,
                            "a key whose low 15 bits are not 0, nor those of another partition");
    draft->is_taken[draft->pkey] = true;
    /* No host can leave the default partition, but those that it does not name are limited. */
    for (size_t host = 0;
         draft->pkey == WIRE_PKEY_BASE_MASK && host < reader->scenario->topology.host_count; host++)
        draft->keys[host * draft->room] = WIRE_PKEY_BASE_MASK;
    return resolved;
}

/* The key's tag is the membership bit. */
static cJSON *read_members(struct reader *reader, const struct key *key, const struct item *item,
                           void *target)
{
    struct partitions_draft *draft = target;
    struct host_list set;
    cJSON *resolved =
        host_set_clear(reader, &set) ? read_host_patterns(reader, key, item, &set) : NULL;
    for (uint32_t i = 0; resolved && i < set.count; i++) {
        struct pkey_table *table = &reader->scenario->pkey_tables[set.hosts[i]];
        uint32_t index = pkey_table_find(*table, draft->pkey);
        if (index == PKEY_TABLE_LENGTH)
            return REFUSE(reader, item, "the P_Key table of %s is full; use at most %u partitions",
                          name_of(reader, set.hosts[i]), PKEY_TABLE_LENGTH);
        table->count += index == table->count;
        draft->keys[(size_t)set.hosts[i] * draft->room + index] |=
            (uint16_t)(draft->pkey | key->tag);
    }
    return resolved;
}

static const struct key partition_keys[] = {
    {"pkey", VALUE_INTEGER, KEY_REQUIRED, .help = "its P_Key, of which the low 15 bits count",
     .min = 1, .max = UINT16_MAX, FIELD(struct partitions_draft, pkey), .read = read_partition_key},
    {"full", VALUE_LIST, KEY_NO_DEFAULT, .help = "the hosts that may talk with any member",
     .tag = WIRE_PKEY_FULL_MEMBER, .read = read_members, .also = SHAPE(VALUE_TEXT)},
    {"limited", VALUE_LIST, KEY_NO_DEFAULT,
     .help = "the hosts that may talk only with full members", .read = read_members,
     .also = SHAPE(VALUE_TEXT)},
};
const struct section partition_section = {KEYS(partition_keys)};

cJSON *read_partitions(struct reader *reader, const struct key *key, const struct item *item,
                       void *target)
{
    (void)target;
    struct scenario *scenario = reader->scenario;
    if (scenario->is_roce)
        return REFUSE(reader, item,
                      "a subnet manager sets partitions up, and RoCE has none: each port has only "
                      "the default P_Key; remove them, or use kind infiniband");
    size_t host_count = scenario->topology.host_count;
    struct partitions_draft draft = {
        .room = (uint32_t)min_u64(json_count(item->json) + 1, PKEY_TABLE_LENGTH),
        .is_taken = arena_alloc(reader->arena, WIRE_PKEY_BASE_MASK + 1, sizeof(bool))};
    draft.keys = arena_alloc(reader->arena, host_count * draft.room, sizeof *draft.keys);
    scenario->pkey_tables = arena_alloc(reader->arena, host_count, sizeof *scenario->pkey_tables);
    if (reader->arena->failed)
        return NULL;
    for (size_t host = 0; host < host_count; host++) {
        draft.keys[host * draft.room] = WIRE_DEFAULT_PKEY;
        scenario->pkey_tables[host] = (struct pkey_table){&draft.keys[host * draft.room], 1};
    }
    return read_entries(reader, key, item, read_entry_as_section, &draft);
}

cJSON *read_gid(struct reader *reader, const struct key *key, const struct item *item, void *target)
{
    struct given_gid *gid = (struct given_gid *)((char *)target + key->offset);
    gid->is_given = !scalar_is_word(item->json, key->fallback);
    if (gid->is_given && !(cJSON_IsString(item->json) &&
                           inet_pton(AF_INET6, item->json->valuestring, gid->gid.raw) == 1))
        return REFUSE_VALUE(reader, item, "a GID, written as an IPv6 address is");
    return json_copy(reader->arena, item->json);
}

static cJSON *read_mlid(struct reader *reader, const struct key *key, const struct item *item,
                        void *target)
{
    return reader->scenario->is_roce
               ? REFUSE(reader, item, "RoCE has no LIDs, and knows a group by its mgid; remove it")
               : read_by_type(reader, key, item, target);
}

static const struct key group_keys[] = {
    {"mlid", VALUE_INTEGER, KEY_PRESET | KEY_OPEN_ON_ROCE, .help = "its multicast LID",
     .min = WIRE_FIRST_MULTICAST_LID, .max = WIRE_PERMISSIVE_LID - 1,
     FIELD(struct group_description, mlid), .read = read_mlid},
    {"mgid", VALUE_TEXT, .help = "its multicast GID", .fallback = "auto",
     FIELD(struct group_description, mgid), .read = read_gid},
};
const struct section group_section = {KEYS(group_keys)};

static cJSON *read_group(struct reader *reader, const struct key *key, const struct item *item,
                         void *target)
{
    struct scenario *scenario = target;
    if (scenario->group_count == MAX_GROUPS)
        return REFUSE(reader, item, "too many groups; use at most %u", MAX_GROUPS);
    struct group_description *group = &scenario->groups[scenario->group_count];
    *group = (struct group_description){.name = item->name,
                                        .mlid = WIRE_FIRST_MULTICAST_LID + scenario->group_count};
    wire_make_gid(group->mgid.gid.raw, USUAL_GROUP_PREFIX, ++scenario->group_count);
    if (scenario->is_roce) {
        group->mlid = 0;
        ip_make_gid(group->mgid.gid.raw, IP_FIRST_GROUP + scenario->group_count);
    }
    cJSON *resolved = read_section(reader, key->section, item, group);
    if (!resolved)
        return NULL;
    struct item mgid = item_member(item, "mgid");
    if (scenario->is_roce && !ip_is_group_gid(group->mgid.gid.raw))
        return REFUSE_VALUE(reader, &mgid, "a multicast GID, such as ::ffff:239.0.0.1");
    if (!scenario->is_roce && group->mgid.gid.raw[0] != WIRE_MULTICAST_GID_MARK)
        return REFUSE_VALUE(reader, &mgid,
                            "a multicast GID, which starts with ff, as ff12::1 does");
    for (const struct group_description *other = scenario->groups; other < group; other++)
        if (memcmp(other->mgid.gid.raw, group->mgid.gid.raw, WIRE_GID_BYTES) == 0)
            return REFUSE(reader, &mgid, "%s has the same MGID; give each group its own",
                          json_quote(other->name).text);
    return resolved;
}

cJSON *read_groups(struct reader *reader, const struct key *key, const struct item *item,
                   void *target)
{
    (void)target;
    struct scenario *scenario = reader->scenario;
    scenario->groups = arena_alloc(reader->arena, json_count(item->json), sizeof *scenario->groups);
    return scenario->groups ? read_entries(reader, key, item, read_group, scenario) : NULL;
}

const struct group_description *scenario_group(const struct scenario *scenario, const char *name)
{
    for (uint32_t i = 0; i < scenario->group_count; i++)
        if (strcmp(scenario->groups[i].name, name) == 0)
            return &scenario->groups[i];
    return NULL;
}

bool scenario_has_group_lid(const struct scenario *scenario, uint32_t lid)
{
    for (uint32_t i = 0; i < scenario->group_count; i++)
        if (scenario->groups[i].mlid == lid)
            return true;
    for (uint32_t i = 0; i < scenario->traffic_count; i++)
        if (scenario->traffic[i].ipoib.broadcast_lid == lid)
            return true;
    return false;
}

static cJSON *find_group(struct reader *reader, const struct item *item,
                         const struct group_description **found)
{
    *found = cJSON_IsString(item->json) ? scenario_group(reader->scenario, item->json->valuestring)
                                        : NULL;
    return *found ? json_copy(reader->arena, item->json)
                  : REFUSE_VALUE(reader, item, "the name of a group in fabric.multicast");
}

cJSON *read_group_name(struct reader *reader, const struct key *key, const struct item *item,
                       void *target)
{
    return find_group(reader, item,
                      (const struct group_description **)((char *)target + key->offset));
}

static cJSON *read_listed_group(struct reader *reader, const struct key *key,
                                const struct item *item, void *target)
{
    (void)key;
    struct group_list *list = target;
    return find_group(reader, item, &list->groups[list->count++]);
}

cJSON *read_group_names(struct reader *reader, const struct key *key, const struct item *item,
                        void *target)
{
    struct group_list *list = (struct group_list *)((char *)target + key->offset);
    *list = (struct group_list){
        .groups = arena_alloc(reader->arena, json_count(item->json), sizeof(void *))};
    return list->groups ? read_entries(reader, key, item, read_listed_group, list) : NULL;
}

bool check_memberships(struct reader *reader, const struct item *item,
                       const struct connection_end *end, uint32_t host)
{
    const struct pkey_table *tables = reader->scenario->pkey_tables;
    struct item pkey = item_member(item, "pkey");
    struct item groups = item_member(item, "groups");
    bool is_default = (end->pkey & WIRE_PKEY_BASE_MASK) == WIRE_PKEY_BASE_MASK;
    if (!is_default && reader->scenario->is_roce)
        return REFUSE(reader, &pkey, "got 0x%04x, but a RoCE port has only 0xffff; remove it",
                      end->pkey);
    if (!is_default && (!tables || pkey_table_find(tables[host], end->pkey) == tables[host].count))
        return REFUSE(reader, &pkey,
                      "got 0x%04x, which is not in the P_Key table of %s; make that host a member "
                      "in fabric.partitions",
                      end->pkey, json_quote(name_of(reader, host)).text);
    return !end->groups.count || end->type == IBTWIN_QPT_UD ||
           REFUSE(reader, &groups, "only ud has multicast; use that type at %s",
                  json_quote(name_of(reader, host)).text);
}

const char *const setup_names[] = {[SETUP_DIRECT] = "direct", [SETUP_CM] = "cm"};

/* The key that stands in the way, or NULL. */
static const char *key_against_setup(const struct connection_end *end,
                                     const struct connection_end *peer)
{
    const struct {
        const char *name;
        bool is_wrong;
    } keys[] = {
        {"type", connection_end_is_datagram(end)},
        {"state", end->state != IBTWIN_QPS_RTS},
        {"dlid", end->dlid != UNSET},
        {"dgid", end->dgid.is_given},
        {"dest_qp_num", end->dest_qp_num != UNSET},
        {"rq_psn", end->rq_psn != UNSET && peer->sq_psn && peer->sq_psn != end->rq_psn},
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i].is_wrong)
            return keys[i].name;
    return NULL;
}

bool check_managed_setup(struct reader *reader, const struct item *item,
                         const struct connection_description *connection)
{
    struct item setup = item_member(item, "setup");
    for (size_t i = 0; i < 2; i++) {
        const struct connection_side *side = &connection->sides[i];
        const char *name = key_against_setup(&side->attributes, &connection->sides[!i].attributes);
        if (name)
            return REFUSE(reader, &setup,
                          "cm cannot honour the %s given for %s; leave that out, or use direct",
                          name, json_quote(name_of(reader, side->host)).text);
    }
    /* Path records are asked for on SL 0. */
    reader->scenario->program_sls |= ONLY(0);
    return true;
}
