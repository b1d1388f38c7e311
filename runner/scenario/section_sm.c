/* `fabric.sm`: where subnet managers run, and how the subnet starts. */
#include "fabric/topology/lids.h"
#include "runner/scenario/host_set.h"
#include "runner/scenario/sections.h"

static const char *const starts[] = {"configured", "cold"};
DEFINE_CHOICES(start_name, starts)

static cJSON *read_manager(struct reader *reader, const struct key *key, const struct item *item,
                           void *target)
{
    (void)key;
    struct sm_description *sm = target;
    uint32_t host = 0;
    if (!host_find(reader, item, &host))
        return NULL;
    if (sm_runs_on(sm, host))
        return REFUSE(reader, item, "%s is in the list already; name each host once",
                      json_describe(item->json).text);
    if (sm->host_count == MAX_MANAGERS)
        return REFUSE(reader, item, "there are %d priorities; list no more hosts than that",
                      MAX_MANAGERS);
    sm->hosts[sm->host_count++] = host;
    return json_copy(reader->arena, item->json);
}

static cJSON *read_managers(struct reader *reader, const struct key *key, const struct item *item,
                            void *target)
{
    (void)target;
    struct sm_description *sm = &reader->scenario->sm;
    if (cJSON_IsArray(item->json) && !json_count(item->json))
        return REFUSE(reader, item,
                      "the list is empty; name a host, and to run without a "
                      "manager add the fault stop_sm");
    sm->host_count = 0;
    return read_entries(reader, key, item, read_manager, sm);
}

static cJSON *read_start(struct reader *reader, const struct key *key, const struct item *item,
                         void *target)
{
    (void)target;
    uint32_t start = 0;
    cJSON *resolved = read_by_type(reader, key, item, &start);
    reader->scenario->sm.is_cold = start != 0;
    return resolved;
}

static cJSON *read_lmc(struct reader *reader, const struct key *key, const struct item *item,
                       void *target)
{
    (void)target;
    uint32_t lmc = 0;
    struct topology *topology = &reader->scenario->topology;
    cJSON *resolved = read_by_type(reader, key, item, &lmc);
    if (resolved && lmc != topology->lmc &&
        !topology_assign_lids(topology, (uint8_t)lmc, reader->error))
        return PASS_ON_ERROR(reader, item);
    return resolved;
}

static const struct key sm_keys[] = {
    {"hosts", VALUE_LIST, KEY_NO_DEFAULT, .help = "the hosts that run a manager, the master first",
     .read = read_managers},
    {"lmc", VALUE_INTEGER, .help = "each host has 2^lmc LIDs", .fallback = "0", .max = MAX_LMC,
     .size = sizeof(uint32_t), .read = read_lmc},
    {"start", VALUE_CHOICE, .help = "whether the subnet is up at time 0", .fallback = "configured",
     .choice = start_name, .size = sizeof(uint32_t), .read = read_start},
};
const struct section sm_section = {KEYS(sm_keys)};
