/* `memory` and `windows`, and the protection domains that they are in. */
#include "runner/scenario/scalar.h"
#include "runner/scenario/scope.h"
#include "runner/scenario/sections.h"

#define FIRST_ADDRESS UINT64_C(0x10000000)
#define MAX_REGION_BYTES (UINT64_C(1) << 40)

static const char *const rights[] = {"local_write", "remote_write", "remote_read", "remote_atomic",
                                     "mw_bind"};
DEFINE_CHOICES(right_name, rights)

const char *remote_right_name(uint32_t index)
{
    return ONLY(index) & REMOTE_RIGHTS ? right_name(index) : NULL;
}

const char *const right_prefixes[] = {"IBV_ACCESS_", NULL};

static cJSON *read_right(struct reader *reader, const struct key *key, const struct item *item,
                         void *target)
{
    uint32_t bit = 0;
    const struct key right = {.type = VALUE_CHOICE,
                              .choice = key->choice,
                              .prefixes = right_prefixes,
                              .size = sizeof bit};
    cJSON *resolved = scalar_read(reader, &right, item, &bit);
    *(uint32_t *)target |= ONLY(bit);
    return resolved;
}

cJSON *read_rights(struct reader *reader, const struct key *key, const struct item *item,
                   void *target)
{
    uint32_t access = 0;
    struct item list = *item;
    if (scalar_is_word(item->json, "all")) {
        cJSON *all = json_new(reader->arena, cJSON_Array);
        for (uint32_t i = 0; i < COUNT_OF(rights); i++)
            if (key->choice(i) && !json_append(all, NULL, json_string(reader->arena, rights[i])))
                return NULL;
        list.json = all;
    }
    cJSON *resolved = read_entries(reader, key, &list, read_right, &access);
    scalar_store(key, target, access);
    return resolved;
}

bool find_or_add(struct reader *reader, enum symbol_kind kind, uint32_t host, const char *name,
                 uint32_t *count, uint32_t *position)
{
    struct symbols *symbols = &reader->scenario->document->symbols;
    const struct family *known = symbols_find(symbols, kind, host, name);
    *position = known ? known->first : *count;
    if (known)
        return true;
    struct family *added = symbols_add(symbols, reader->arena, kind, host, name);
    if (added)
        added->first = (*count)++;
    return added != NULL;
}

bool find_pd(struct reader *reader, uint32_t host, const char *name, uint32_t *pd)
{
    return find_or_add(reader, SYMBOL_PD, host, name ? name : "", &reader->scenario->pd_count, pd);
}

bool list_pds(struct reader *reader)
{
    struct scenario *scenario = reader->scenario;
    scenario->pds = arena_alloc(reader->arena, scenario->pd_count, sizeof *scenario->pds);
    if (!scenario->pds)
        return false;
    for (const struct symbol *pd = scenario->document->symbols.latest; pd; pd = pd->next)
        if (pd->kind == SYMBOL_PD)
            scenario->pds[pd->family.first] = (struct pd_description){pd->owner, !*pd->family.name};
    return true;
}

struct region_draft {
    struct region_description region;
    const char *pd;
    bool relaxed_ordering;
};
#define REGION(member) FIELD(struct region_draft, member)

static const struct key region_keys[] = {
    EACH_KEY,
    {"host", VALUE_TEXT, KEY_REQUIRED, .help = "the host that has it", REGION(region.host),
     .read = read_scoped_host},
    {"size", VALUE_SIZE, KEY_REQUIRED, .help = "its length", .min = 1, .max = MAX_REGION_BYTES,
     REGION(region.size_bytes)},
    {"fill", VALUE_INTEGER, .help = "what every byte starts as", .fallback = "0", .max = UINT8_MAX,
     REGION(region.fill)},
    {"access", VALUE_LIST, .help = "its rights, such as [\"local_write\", \"remote_read\"]",
     .fallback = "all", .choice = right_name, REGION(region.access), RIGHTS_LIST},
    {"relaxed_ordering", VALUE_BOOLEAN, .help = "whether writes to it may pass each other",
     .fallback = "false", REGION(relaxed_ordering)},
    {"pd", VALUE_TEXT, .help = "its protection domain", REGION(pd), .read = read_scoped_name},
};
const struct section region_section = {KEYS(region_keys)};

static cJSON *read_region(struct reader *reader, const struct key *key, const struct item *item,
                          void *target)
{
    struct region_description *regions = ((struct scenario *)target)->regions;
    uint32_t position = reader->scope->position;
    struct region_draft draft = {.region = {reader->scope->name, .address = FIRST_ADDRESS}};
    struct region_description *region = &draft.region;
    cJSON *resolved = read_section(reader, key->section, item, &draft);
    if (!resolved || !find_pd(reader, region->host, draft.pd, &region->pd))
        return NULL;
    struct item access = item_member(item, "access");
    if (region->access & (IBTWIN_ACCESS_REMOTE_WRITE | IBTWIN_ACCESS_REMOTE_ATOMIC) &&
        !(region->access & IBTWIN_ACCESS_LOCAL_WRITE))
        return REFUSE(reader, &access,
                      "verbs refuse remote_write and remote_atomic without local_write; add it");
    if (draft.relaxed_ordering)
        region->access |= IBTWIN_ACCESS_RELAXED_ORDERING;
    if (position > 0)
        region->address =
            regions[position - 1].address +
            (divide_up(regions[position - 1].size_bytes, PAGE_BYTES) + 1) * PAGE_BYTES;
    regions[position] = *region;
    return resolved;
}

cJSON *read_memory(struct reader *reader, const struct key *key, const struct item *item,
                   void *target)
{
    struct scenario *scenario = target;
    scenario->regions = instances_alloc(reader, item, SYMBOL_REGION, sizeof *scenario->regions,
                                        &scenario->region_count);
    return scenario->regions ? read_instances(reader, key, item, SYMBOL_REGION, read_region) : NULL;
}

struct window_draft {
    struct window_description window;
    const char *pd;
};
#define WINDOW(member) FIELD(struct window_draft, member)

static const char *const window_types[] = {[IBTWIN_MW_TYPE_1] = "1", [IBTWIN_MW_TYPE_2] = "2"};
DEFINE_CHOICES(window_type_name, window_types)

static const struct key window_keys[] = {
    EACH_KEY,
    {"host", VALUE_TEXT, KEY_REQUIRED, .help = "the host that has it", WINDOW(window.host),
     .read = read_scoped_host},
    {"type", VALUE_CHOICE, .help = "how it is bound and revoked", .fallback = "2",
     .choice = window_type_name, PREFIXES("IBV_MW_TYPE_"), WINDOW(window.type)},
    {"pd", VALUE_TEXT, .help = "its protection domain", WINDOW(pd), .read = read_scoped_name},
};
const struct section window_section = {KEYS(window_keys)};

static cJSON *read_window(struct reader *reader, const struct key *key, const struct item *item,
                          void *target)
{
    struct scenario *scenario = target;
    if (symbols_find(&scenario->document->symbols, SYMBOL_REGION, UNSET, item->name))
        return REFUSE(reader, item, "a region has this name too; use another");
    struct window_draft draft = {.window.name = reader->scope->name};
    cJSON *resolved = read_section(reader, key->section, item, &draft);
    if (!resolved || !find_pd(reader, draft.window.host, draft.pd, &draft.window.pd))
        return NULL;
    scenario->windows[reader->scope->position] = draft.window;
    return resolved;
}

cJSON *read_windows(struct reader *reader, const struct key *key, const struct item *item,
                    void *target)
{
    struct scenario *scenario = target;
    scenario->windows = instances_alloc(reader, item, SYMBOL_WINDOW, sizeof *scenario->windows,
                                        &scenario->window_count);
    return scenario->windows ? read_instances(reader, key, item, SYMBOL_WINDOW, read_window) : NULL;
}
