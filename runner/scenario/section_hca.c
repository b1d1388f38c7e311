/* `hca` and `hosts`: which adapter each host has. */
#include <inttypes.h>

#include "model/time.h"
#include "runner/scenario/host_set.h"
#include "runner/scenario/sections.h"

enum {
    USUAL_CORES = 8,
    MAX_CORES = 1 << 16,
};

#define PROFILE(member) FIELD(struct hca_profile, member)

static const char *profile_name(uint32_t index)
{
    return index < hca_profile_count ? hca_profiles[index].name : NULL;
}

static cJSON *read_profile(struct reader *reader, const struct key *key, const struct item *item,
                           void *target)
{
    uint32_t index = 0;
    struct key into_index = *key;
    into_index.size = sizeof index;
    cJSON *resolved = read_by_type(reader, &into_index, item, &index);
    *(struct hca_profile *)target = hca_profiles[index];
    return resolved;
}

static const char *const depth_zero_names[] = {
    [DEPTH_ZERO_WAITS] = "waits", [DEPTH_ZERO_REFUSES] = "refuses", [DEPTH_ZERO_AS_ONE] = "as_one"};
DEFINE_CHOICES(depth_zero_name, depth_zero_names)

static const struct key hca_keys[] = {
    {"profile", VALUE_CHOICE, .help = "the model of adapter, which gives the other defaults",
     .fallback = "ideal", .choice = profile_name, .read = read_profile},
    {"ack_every", VALUE_INTEGER, KEY_PRESET, .help = "the most request packets for one AckReq",
     .min = 1, .max = 1 << 16, PROFILE(ack_every)},
    {"max_qp_rd_atom", VALUE_INTEGER, KEY_PRESET, .help = "the limit on max_dest_rd_atomic",
     .max = UINT8_MAX, PROFILE(max_qp_rd_atom)},
    {"max_qp_init_rd_atom", VALUE_INTEGER, KEY_PRESET, .help = "the limit on max_rd_atomic",
     .max = UINT8_MAX, PROFILE(max_qp_init_rd_atom)},
    {"min_timeout", VALUE_INTEGER, KEY_PRESET, .help = "the least timeout exponent that it honours",
     .max = 31, PROFILE(min_timeout)},
    {"timeout_factor", VALUE_INTEGER, KEY_PRESET, .help = "the timeouts that pass before a resend",
     .min = 1, .max = 4, PROFILE(timeout_factor)},
    {"depth_zero", VALUE_CHOICE, KEY_PRESET, .help = "what a Read does at max_rd_atomic 0",
     .choice = depth_zero_name, PROFILE(depth_zero)},
    {"round_depths", VALUE_BOOLEAN, KEY_PRESET,
     .help = "whether Read depths go up to a power of two", PROFILE(round_depths)},
    {"refuse_early_sends", VALUE_BOOLEAN, KEY_PRESET, .help = "whether a send before RTS fails",
     PROFILE(refuse_early_sends)},
    {"advertise_credits_every", VALUE_INTEGER, KEY_PRESET,
     .help = "the receives that draw an unsolicited ACK; 0 for never", .max = MAX_QUEUE_DEPTH,
     PROFILE(advertise_credits_every)},
    {"buffer", VALUE_SIZE, KEY_PRESET, .help = "what its port advertises for each VL", BUFFER_RANGE,
     PROFILE(buffer_bytes)},
    {"dma_read_latency", VALUE_TIME, KEY_PRESET, .help = "from asking for payload to having it",
     .max = PS_PER_S, PROFILE(dma_read_latency_ps)},
    {"dma_write_latency", VALUE_TIME, KEY_PRESET, .help = "from accepting payload to storing it",
     .max = PS_PER_S, PROFILE(dma_write_latency_ps)},
};
const struct section hca_section = {KEYS(hca_keys), .shorthand = "profile"};
static const struct section host_hca_section = {KEYS(hca_keys), .shorthand = "profile",
                                                .overrides = true};

struct host_draft {
    struct hca_profile hca;
    uint32_t cores;
};

static const struct key host_keys[] = {
    {"hca", VALUE_OBJECT, .help = "the adapter of these hosts", .section = &host_hca_section},
    {"cores", VALUE_INTEGER, .help = "the cores that programs compute on", .min = 1,
     .max = MAX_CORES, FIELD(struct host_draft, cores)},
};
const struct section host_section = {KEYS(host_keys), .overrides = true};

cJSON *read_hca(struct reader *reader, const struct key *key, const struct item *item, void *target)
{
    struct scenario *scenario = target;
    return read_section(reader, key->section, item, &scenario->document->hca);
}

static cJSON *read_host_entry(struct reader *reader, const struct key *key, const struct item *item,
                              void *target)
{
    struct scenario *scenario = target;
    struct host_draft *draft = arena_alloc(reader->arena, 1, sizeof *draft);
    struct host_list set;
    if (!draft || !host_set_clear(reader, &set) ||
        !host_set_add_matches(reader, &set, item, item->name))
        return NULL;
    draft->hca = scenario->document->hca;
    cJSON *resolved = read_section(reader, key->section, item, draft);
    for (uint32_t i = 0; i < set.count; i++) {
        struct host_description *host = &scenario->hosts[set.hosts[i]];
        if (json_member(resolved, "hca"))
            host->hca = &draft->hca;
        if (draft->cores)
            host->cores = draft->cores;
    }
    return resolved;
}

cJSON *read_hosts(struct reader *reader, const struct key *key, const struct item *item,
                  void *target)
{
    struct scenario *scenario = target;
    uint32_t count = scenario->topology.host_count;
    scenario->hosts = arena_alloc(reader->arena, count, sizeof *scenario->hosts);
    if (!scenario->hosts)
        return NULL;
    for (uint32_t host = 0; host < count; host++)
        scenario->hosts[host] = (struct host_description){&scenario->document->hca, USUAL_CORES};
    return read_entries(reader, key, item, read_host_entry, scenario);
}

static bool check_buffer(struct reader *reader, const struct item *owner, uint64_t buffer_bytes)
{
    uint32_t mtu_bytes = reader->scenario->document->largest_mtu_bytes;
    bool has_grh = reader->scenario->document->has_global_routes || reader->scenario->group_count;
    uint32_t least_bytes = mtu_bytes + HEADROOM_BYTES + (has_grh ? WIRE_CREDIT_BLOCK_BYTES : 0U);
    if (buffer_bytes >= least_bytes)
        return true;
    struct item buffer = item_member(owner, "buffer");
    return REFUSE(reader, &buffer,
                  "got %" PRIu64 ", too small for one packet at path_mtu %" PRIu32
                  "; use at least %" PRIu32 ", or a smaller path_mtu",
                  buffer_bytes, mtu_bytes, least_bytes);
}

bool check_buffers(struct reader *reader, const struct item *root)
{
    const struct scenario *scenario = reader->scenario;
    struct item fabric = item_member(root, "fabric");
    struct item owner = item_member(&fabric, "switch");
    if (!check_buffer(reader, &owner, scenario->switch_buffer_bytes))
        return false;
    struct item hosts = item_member(root, "hosts");
    for (uint32_t i = 0; i < scenario->topology.host_count; i++) {
        const struct hca_profile *hca = scenario->hosts[i].hca;
        struct item host = {.parent = &hosts, .name = scenario->topology.nodes[i].name};
        bool is_usual = hca->buffer_bytes == scenario->document->hca.buffer_bytes;
        owner = item_member(is_usual ? root : &host, "hca");
        if (!check_buffer(reader, &owner, hca->buffer_bytes))
            return false;
    }
    return true;
}
