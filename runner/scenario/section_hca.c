/* `hca` and `hosts`: which adapter each host has. */
#include <inttypes.h>
#include <string.h>

#include "fabric/speed.h"
#include "hca/pcie.h"
#include "model/time.h"
#include "runner/scenario/host_set.h"
#include "runner/scenario/scalar.h"
#include "runner/scenario/section_hca.h"
#include "runner/scenario/sections.h"

enum {
    USUAL_CORES = 8,
    MAX_CORES = 1 << 16,
};

#define PROFILE(member) FIELD(struct hca_profile, member)
#define TIME_KEY(name, text)                                                                       \
    {                                                                                              \
#name, VALUE_TIME, KEY_PRESET, .help = (text), .max = PS_PER_S, PROFILE(name##_ps)         \
    }
#define LIMIT_KEY(name, most, text)                                                                \
    {                                                                                              \
#name, VALUE_INTEGER, KEY_PRESET, .help = (text), .min = 1, .max = (most), PROFILE(name)   \
    }
#define OR_UNLIMITED(least, most) .min = (least), .max = (most), .word = "unlimited"
#define BIT_RATE_RANGE OR_UNLIMITED(1000000, UINT64_C(100000000000000))

static const char *profile_name(uint32_t index)
{
    if (index == hca_profile_count)
        return "auto";
    return index < hca_profile_count ? hca_profiles[index]->name : NULL;
}

const struct hca_profile *profile_for_generation(enum link_generation generation)
{
    if (generation < LINK_EDR)
        return &hca_connectx_3;
    if (generation == LINK_EDR)
        return &hca_connectx_5;
    return generation == LINK_HDR ? &hca_connectx_6 : &hca_connectx_7;
}

/* That of most hosts' cables, so that one which came up slow changes nothing. */
static enum link_generation usual_generation(const struct topology *topology)
{
    uint32_t counts[LINK_GENERATION_COUNT] = {0};
    for (uint32_t i = 0; i < 2 * topology->cable_count; i++)
        if (topology_is_host(topology, topology_cabled_port(topology, i).node))
            counts[topology->cables[i / 2].settings.speed.generation]++;
    uint32_t usual = 0;
    for (uint32_t i = 0; i < LINK_GENERATION_COUNT; i++)
        usual = counts[i] >= counts[usual] ? i : usual;
    return usual;
}

static cJSON *read_profile(struct reader *reader, const struct key *key, const struct item *item,
                           void *target)
{
    uint32_t index = 0;
    struct key into_index = *key;
    into_index.size = sizeof index;
    if (!read_by_type(reader, &into_index, item, &index))
        return NULL;
    struct hca_profile *profile = target;
    *profile = index < hca_profile_count
                   ? *hca_profiles[index]
                   : *profile_for_generation(usual_generation(&reader->scenario->topology));
    return json_string(reader->arena, profile->name);
}

static const char *const numa_names[] = {[NUMA_LOCAL] = "local", [NUMA_REMOTE] = "remote"};
DEFINE_CHOICES(numa_name, numa_names)

static const char *const depth_zero_names[] = {
    [DEPTH_ZERO_WAITS] = "waits", [DEPTH_ZERO_REFUSES] = "refuses", [DEPTH_ZERO_AS_ONE] = "as_one"};
DEFINE_CHOICES(depth_zero_name, depth_zero_names)

static const struct key hca_keys[] = {
    {"profile", VALUE_CHOICE, .help = "the model of adapter, which gives the other defaults",
     .fallback = "auto", .choice = profile_name, .read = read_profile},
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
    LIMIT_KEY(max_qp, HCA_MOST_QPS, "the most QPs"),
    LIMIT_KEY(max_qp_wr, MAX_QUEUE_DEPTH, "the most requests in one queue"),
    LIMIT_KEY(max_sge, IBTWIN_MAX_SGE, "the most buffers in one request"),
    LIMIT_KEY(max_cqe, HCA_MOST_COMPLETIONS, "the most completions in one CQ"),

    TIME_KEY(doorbell_cost, "the processor's time for each call that posts sends"),
    TIME_KEY(post_cost, "the processor's time for each request that it posts"),
    TIME_KEY(inline_cost, "the processor's time for each 64 bytes of inline data"),
    TIME_KEY(poll_cost, "the processor's time for each completion"),
    TIME_KEY(event_cost, "the processor's time for each wake-up by a completion channel"),
    TIME_KEY(register_cost, "the processor's time for each registration"),
    TIME_KEY(register_page_cost, "the processor's time for each page that it registers"),
    TIME_KEY(create_qp_cost, "the processor's time for creating a QP"),
    TIME_KEY(kernel_packet_cost, "the processor's time for each IPoIB packet, at either end"),
    {"kernel_copy_rate", VALUE_RATE, KEY_PRESET, .help = "at which a core copies IPoIB's payload",
     BIT_RATE_RANGE, PROFILE(kernel_copy_bits_per_s)},

    TIME_KEY(doorbell_latency, "from a post until the adapter acts on it"),
    TIME_KEY(receive_latency, "from a packet's tail until the transport has it"),
    TIME_KEY(dma_read_latency, "from asking for payload to having it"),
    TIME_KEY(dma_write_latency, "from accepting payload to storing it"),
    TIME_KEY(completion_latency, "the making of a completion entry"),
    TIME_KEY(event_latency, "from a completion until a sleeping thread runs"),
    {"copy_rate", VALUE_RATE, KEY_PRESET, .help = "at which each packet is stored and forwarded",
     BIT_RATE_RANGE, PROFILE(copy_bits_per_s)},

    {"pcie_generation", VALUE_INTEGER, KEY_PRESET, .help = "the generation of its bus",
     OR_UNLIMITED(1, PCIE_LATEST_GENERATION), PROFILE(pcie_generation)},
    {"pcie_width", VALUE_INTEGER, KEY_PRESET | KEY_POWER_OF_TWO, .help = "the lanes of its bus",
     .min = 1, .max = 32, PROFILE(pcie_width)},
    {"pcie_payload", VALUE_SIZE, KEY_PRESET | KEY_POWER_OF_TWO,
     .help = "the most payload in one PCIe write", .min = 128, .max = 4096,
     PROFILE(pcie_payload_bytes)},
    TIME_KEY(ordered_write_time, "the least for each PCIe write without relaxed ordering"),
    {"numa", VALUE_CHOICE, KEY_PRESET, .help = "whether memory is on the adapter's socket",
     .choice = numa_name, PROFILE(numa)},
    TIME_KEY(numa_latency, "what remote memory adds to each crossing of the bus"),
    {"numa_rate", VALUE_RATE, KEY_PRESET, .help = "the most payload to or from remote memory",
     BIT_RATE_RANGE, PROFILE(numa_bits_per_s)},

    {"message_rate", VALUE_INTEGER, KEY_PRESET, .help = "the requests a second, in each direction",
     OR_UNLIMITED(1, PS_PER_S), PROFILE(message_rate)},
    {"atomic_rate", VALUE_INTEGER, KEY_PRESET, .help = "the atomics a second",
     OR_UNLIMITED(1, PS_PER_S), PROFILE(atomic_rate)},
    {"atomic_address_rate", VALUE_INTEGER, KEY_PRESET,
     .help = "the atomics a second at one address", OR_UNLIMITED(1, PS_PER_S),
     PROFILE(atomic_address_rate)},
    {"qp_cache", VALUE_INTEGER, KEY_PRESET, .help = "the QPs whose state it holds",
     OR_UNLIMITED(1, HCA_MOST_QPS), PROFILE(qp_cache)},
    TIME_KEY(qp_miss_time, "how long a QP that is not cached holds up other packets"),
};
const struct section hca_section = {KEYS(hca_keys), .shorthand = "profile"};
static const struct section host_hca_section = {KEYS(hca_keys), .shorthand = "profile",
                                                .overrides = true};

static const char *figure_text(const struct key *key, const struct hca_profile *hca,
                               struct arena *arena)
{
    const cJSON *value = scalar_resolved(&(struct reader){.arena = arena}, key, hca);
    if (!value)
        return NULL;
    return cJSON_IsString(value) ? value->valuestring
                                 : arena_format(arena, "%s", json_describe(value).text);
}

const struct hca_figure *hca_figures(const struct hca_profile *hca, struct arena *arena)
{
    const struct hca_profile *const *base = hca_profiles;
    while (strcmp((*base)->name, hca->name) != 0)
        base++;
    struct hca_figure *figures = arena_alloc(arena, COUNT_OF(hca_keys), sizeof *figures);
    for (size_t i = 1; figures && i < COUNT_OF(hca_keys); i++) {
        const struct key *key = &hca_keys[i];
        struct hca_figure *figure = &figures[i - 1];
        figure->key = key->name;
        figure->value = figure_text(key, hca, arena);
        if (!figure->value)
            return NULL;
        figure->is_changed = scalar_load(key, hca) != scalar_load(key, *base);
        for (size_t note = 0; note < hca->note_count; note++)
            if (hca->notes[note].offset == key->offset)
                figure->note = &hca->notes[note];
    }
    return figures;
}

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
    /* Ethernet's headers need the same further block. */
    bool has_grh = reader->scenario->is_roce || reader->scenario->document->has_global_routes ||
                   reader->scenario->group_count;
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
