/* The attributes of a connection, for both ends and `at` one. */
#include <inttypes.h>

#include "fabric/topology/lids.h"
#include "model/wire/packet.h"
#include "model/wire/psn.h"
#include "runner/scenario/host_set.h"
#include "runner/scenario/section_services.h"
#include "runner/scenario/sections.h"

enum {
    USUAL_READ_DEPTH = 16,
    USUAL_MAX_SEND_WR = 128,
    USUAL_MAX_RECV_WR = 512,
    USUAL_MAX_SGE = 16,
};

struct connection_draft {
    struct connection_end usual; /* first, for end_section */
    struct host_list hosts;      /* that take part */
    struct connection_end *ends; /* for every host, once `at` has an entry */
    bool *takes_part;            /* likewise */
    enum connection_setup setup;
    uint32_t cm_timeout, max_cm_retries;
};

#define END(member) FIELD(struct connection_end, member)

static const char *const service_types[] = {
    [IBTWIN_QPT_RC] = "rc", [IBTWIN_QPT_UC] = "uc", [IBTWIN_QPT_UD] = "ud", [IBTWIN_QPT_RD] = "rd"};
DEFINE_CHOICES(service_type_name, service_types)

static const char *const retransmissions[] = {
    [RETRANSMISSION_GO_BACK_N] = "go_back_n", [RETRANSMISSION_SELECTIVE] = "selective"};
DEFINE_CHOICES(retransmission_name, retransmissions)

static cJSON *read_path_bits(struct reader *reader, const struct key *key, const struct item *item,
                             void *target)
{
    cJSON *resolved = read_by_type(reader, key, item, target);
    uint32_t bits = ((const struct connection_end *)target)->path_bits;
    uint8_t lmc = reader->scenario->topology.lmc;
    if (resolved && bits && reader->scenario->is_roce)
        return REFUSE(reader, item,
                      "RoCE has no LIDs to choose from, and each QP's UDP port picks its path; "
                      "remove it");
    if (resolved && bits >> lmc)
        return REFUSE(reader, item,
                      "got %" PRIu32 ", but fabric.sm.lmc is %u; use at most %u, or raise that",
                      bits, lmc, (1U << lmc) - 1);
    return resolved;
}

static cJSON *read_is_global(struct reader *reader, const struct key *key, const struct item *item,
                             void *target)
{
    cJSON *resolved = read_by_type(reader, key, item, target);
    if (resolved && reader->scenario->is_roce && !((struct connection_end *)target)->is_global)
        return REFUSE(reader, item,
                      "got false, but RoCE sends only to GIDs, and modify_qp would fail with "
                      "EINVAL; remove it, or use true");
    return resolved;
}

static const struct key end_keys[] = {
    {"type", VALUE_CHOICE, .help = "the transport service", .fallback = "rc",
     .choice = service_type_name, PREFIXES("IBV_QPT_"), END(type)},
    {"path_mtu", VALUE_SIZE, KEY_POWER_OF_TWO, .help = "the most payload in one packet",
     .fallback = "4096", .min = MIN_MTU_BYTES, .max = WIRE_MAX_MTU_BYTES, PREFIXES("IBV_MTU_"),
     END(path_mtu)},
    {"sl", VALUE_INTEGER, .help = "the service level", .fallback = "routing", .word = "routing",
     .word_value = UNSET, .max = WIRE_SL_COUNT - 1, END(sl)},
    {"path_bits", VALUE_INTEGER, .help = "which of the peer's LIDs it sends to", .fallback = "0",
     .max = (1 << MAX_LMC) - 1, END(path_bits), .read = read_path_bits},
    {"sq_psn", VALUE_INTEGER, .help = "the first PSN to send", .fallback = "0", .max = PSN_MASK,
     END(sq_psn)},
    {"rq_psn", VALUE_INTEGER, .help = "the first PSN to expect", .fallback = "peer", .word = "peer",
     .word_value = UNSET, .max = PSN_MASK, END(rq_psn)},
    {"timeout", VALUE_INTEGER, .help = "the exponent of the ACK timeout; 0 for none",
     .fallback = "14", .max = 31, END(timeout)},
    {"retry_cnt", VALUE_INTEGER, .help = "the resends before it gives up", .fallback = "7",
     .max = 7, END(retry_cnt)},
    {"max_rd_atomic", VALUE_INTEGER, KEY_PRESET, .help = "the Reads that it may have outstanding",
     .max = UINT8_MAX, END(max_rd_atomic)},
    {"max_dest_rd_atomic", VALUE_INTEGER, KEY_PRESET, .help = "the Reads that it can serve at once",
     .max = UINT8_MAX, END(max_dest_rd_atomic)},
    {"max_send_wr", VALUE_INTEGER, KEY_PRESET, .help = "the size of the send queue", .min = 1,
     .max = MAX_QUEUE_DEPTH, END(max_send_wr)},
    {"max_recv_wr", VALUE_INTEGER, KEY_PRESET, .help = "the size of the receive queue",
     .max = MAX_QUEUE_DEPTH, END(max_recv_wr)},
    {"rnr_retry", VALUE_INTEGER, .help = "the resends after RNR NAKs; 7 for no limit",
     .fallback = "7", .max = 7, END(rnr_retry)},
    {"min_rnr_timer", VALUE_INTEGER, .help = "the code of the wait that its RNR NAKs ask for",
     .fallback = "12", .max = 31, END(min_rnr_timer)},
    {"end_to_end_credits", VALUE_BOOLEAN, .help = "whether it advertises its receives",
     .fallback = "true", END(end_to_end_credits)},
    {"retransmission", VALUE_CHOICE, .help = "what it sends again after a loss",
     .fallback = "go_back_n", .choice = retransmission_name, END(retransmission)},
    {"ee_context", VALUE_INTEGER,
     .help = "for rd: which end-to-end context to the peer it sends by", .fallback = "0",
     .max = PSN_MASK, END(ee_context)},
    {"out_of_order_placement", VALUE_BOOLEAN, KEY_PRESET,
     .help = "whether it takes packets in any order, and so may be routed adaptively",
     END(out_of_order_placement)},
    {"pkey", VALUE_INTEGER, .help = "the P_Key of its partition", .fallback = "0xffff", .min = 1,
     .max = UINT16_MAX, END(pkey)},
    {"is_global", VALUE_BOOLEAN, KEY_OPEN_ON_ROCE, .help = "whether its packets carry a GRH",
     .fallback = "false", END(is_global), .read = read_is_global},
};
const struct section end_section = {KEYS(end_keys), .overrides = true};

static bool give_each_host_an_end(struct reader *reader, struct connection_draft *draft)
{
    uint32_t count = reader->scenario->topology.host_count;
    draft->ends = arena_alloc(reader->arena, count, sizeof *draft->ends);
    draft->takes_part = arena_alloc(reader->arena, count, sizeof *draft->takes_part);
    if (!draft->ends || !draft->takes_part)
        return false;
    for (uint32_t host = 0; host < count; host++)
        draft->ends[host] = draft->usual;
    for (uint32_t i = 0; i < draft->hosts.count; i++)
        draft->takes_part[draft->hosts.hosts[i]] = true;
    return true;
}

static cJSON *read_at_entry(struct reader *reader, const struct key *key, const struct item *item,
                            void *target)
{
    struct connection_draft *draft = target;
    struct connection_end changes = {0};
    struct host_list set;
    if (!host_set_clear(reader, &set) || !host_set_add_matches(reader, &set, item, item->name) ||
        (!draft->ends && !give_each_host_an_end(reader, draft)))
        return NULL;
    bool takes_part = false;
    for (uint32_t i = 0; i < set.count; i++)
        takes_part |= draft->takes_part[set.hosts[i]];
    if (!takes_part)
        return REFUSE(reader, item, "no such host takes part in this traffic; name one that does");
    cJSON *resolved = read_section(reader, key->section, item, &changes);
    for (uint32_t i = 0; i < set.count; i++)
        section_overlay(key->section, resolved, &changes, &draft->ends[set.hosts[i]]);
    return resolved;
}

static cJSON *read_at(struct reader *reader, const struct key *key, const struct item *item,
                      void *target)
{
    return read_entries(reader, key, item, read_at_entry, target);
}

DEFINE_CHOICES(setup_name, setup_names)

static const struct key connection_keys[] = {
    {"at", VALUE_MAP, .help = "for a host or a glob, the attributes that differ there",
     .section = &end_section, .read = read_at},
    SETUP_KEYS(struct connection_draft),
};
const struct section connection_section = {KEYS(connection_keys), .base = &end_section};

/* One attribute of one host's end, and the bound that it must keep. */
struct bound {
    const char *attribute;
    uint32_t value, usual;
    bool is_floor;
    uint32_t limit;
    const char *limit_name;
};

static bool check_bound(struct reader *reader, const struct item *connection, uint32_t host,
                        const struct bound *bound)
{
    if (bound->is_floor ? bound->value >= bound->limit : bound->value <= bound->limit)
        return true;
    const char *name = reader->scenario->topology.nodes[host].name;
    struct item at = item_member(connection, "at");
    struct item end = item_member(&at, name);
    struct item item =
        item_member(bound->value == bound->usual ? connection : &end, bound->attribute);
    return REFUSE(reader, &item, "got %" PRIu32 "; use at %s %" PRIu32 ", which is %s at %s",
                  bound->value, bound->is_floor ? "least" : "most", bound->limit, bound->limit_name,
                  json_quote(name).text);
}

bool check_end(struct reader *reader, const struct item *item, const struct connection_end *usual,
               const struct connection_end *end, uint32_t host, uint32_t depth)
{
    const struct hca_profile *hca = reader->scenario->hosts[host].hca;
    /* A depth is only given to the adapter on the way to the state that needs it. */
    bool is_reliable = connection_end_is_reliable(end);
    bool sends = is_reliable && (end->state == IBTWIN_QPS_RTS || end->state == IBTWIN_QPS_SQD);
    bool receives = sends || (is_reliable && end->state == IBTWIN_QPS_RTR);
    const struct bound bounds[] = {
        {"max_rd_atomic", end->max_rd_atomic, usual->max_rd_atomic, false,
         sends ? hca->max_qp_init_rd_atom : UINT8_MAX, "the adapter's max_qp_init_rd_atom"},
        {"max_dest_rd_atomic", end->max_dest_rd_atomic, usual->max_dest_rd_atomic, false,
         receives ? hca->max_qp_rd_atom : UINT8_MAX, "the adapter's max_qp_rd_atom"},
        {"max_send_wr", end->max_send_wr, usual->max_send_wr, true, depth,
         "what the traffic's depth needs"},
        {"max_send_wr", end->max_send_wr, usual->max_send_wr, false, hca->max_qp_wr,
         "the adapter's max_qp_wr"},
        {"max_recv_wr", end->max_recv_wr, usual->max_recv_wr, false, hca->max_qp_wr,
         "the adapter's max_qp_wr"},
        {"max_send_sge", end->max_send_sge, usual->max_send_sge, false, hca->max_sge,
         "the adapter's max_sge"},
        {"max_recv_sge", end->max_recv_sge, usual->max_recv_sge, false, hca->max_sge,
         "the adapter's max_sge"},
    };
    for (size_t i = 0; i < COUNT_OF(bounds); i++)
        if (!check_bound(reader, item, host, &bounds[i]))
            return false;
    struct item placement = item_member(item, "out_of_order_placement");
    if (end->type != IBTWIN_QPT_RC && cJSON_IsTrue(placement.json))
        return REFUSE(reader, &placement,
                      "only rc can take packets in any order; use rc, or false");
    struct item retransmission = item_member(item, "retransmission");
    if (end->type != IBTWIN_QPT_RC && connection_end_is_selective(end))
        return REFUSE(reader, &retransmission,
                      "only rc has selective repeat; use rc, or leave this out");
    struct item context = item_member(item, "ee_context");
    if (end->type != IBTWIN_QPT_RD && end->ee_context)
        return REFUSE(reader, &context,
                      "only rd has end-to-end contexts; use rd, or leave this out");
    struct scenario_document *document = reader->scenario->document;
    document->largest_mtu_bytes = (uint32_t)max_u64(document->largest_mtu_bytes, end->path_mtu);
    document->has_global_routes |= end->is_global || end->dgid.is_given;
    return check_memberships(reader, item, end, host);
}

/* Defaults must suit every adapter, and agree between the ends. */
static uint32_t common_read_depth(const struct scenario *scenario, struct host_list hosts,
                                  uint64_t reads)
{
    for (uint32_t i = 0; i < hosts.count; i++) {
        const struct hca_profile *hca = scenario->hosts[hosts.hosts[i]].hca;
        reads = min_u64(reads, min_u64(hca->max_qp_rd_atom, hca->max_qp_init_rd_atom));
    }
    return (uint32_t)reads;
}

struct connection_end preset_end(const struct scenario *scenario, struct host_list hosts,
                                 uint32_t depth)
{
    uint32_t reads = common_read_depth(scenario, hosts, USUAL_READ_DEPTH);
    uint64_t requests = UINT32_MAX;
    uint64_t buffers = USUAL_MAX_SGE;
    for (uint32_t i = 0; i < hosts.count; i++) {
        const struct hca_profile *hca = scenario->hosts[hosts.hosts[i]].hca;
        requests = min_u64(requests, hca->max_qp_wr);
        buffers = min_u64(buffers, hca->max_sge);
    }
    uint32_t sends = (uint32_t)max_u64(min_u64(USUAL_MAX_SEND_WR, requests), depth);
    uint32_t receives = (uint32_t)max_u64(min_u64(USUAL_MAX_RECV_WR, requests), depth);
    return (struct connection_end){.max_rd_atomic = reads,
                                   .max_dest_rd_atomic = reads,
                                   .max_send_wr = sends,
                                   .max_recv_wr = receives,
                                   .max_send_sge = (uint32_t)buffers,
                                   .max_recv_sge = (uint32_t)buffers,
                                   /* Traffic has no keys for the rest. */
                                   .state = IBTWIN_QPS_RTS,
                                   .dlid = UNSET,
                                   .dest_qp_num = UNSET,
                                   .access = REMOTE_RIGHTS};
}

/* Whether the host would post the entry's Reads or atomics. */
static bool is_reader(const struct traffic_description *traffic, uint32_t host)
{
    for (uint32_t i = 0; i < traffic->pair_count; i++)
        if (traffic->pairs[i].from == host)
            return true;
    for (uint32_t i = 0; i < traffic->servers.count; i++)
        if (traffic->servers.hosts[i] == host)
            return true;
    if (traffic_is_among(traffic, HUB_PATTERNS))
        return (host == traffic->hub) == (traffic->pattern == PATTERN_OUTCAST);
    return !traffic_is_among(traffic, PAIRED_PATTERNS | CALL_PATTERNS);
}

/* Refuses traffic whose every post would be. */
static bool check_op(struct reader *reader, const struct item *item,
                     const struct traffic_description *traffic, const struct connection_end *end,
                     uint32_t host)
{
    struct item type = item_member(item, "type");
    struct item size = item_member(item->parent, "size");
    struct item depth = item_member(item, "max_rd_atomic");
    bool fetches = traffic_fetches(traffic) || traffic_is_storage_write(traffic);
    uint64_t largest_bytes = traffic->sizes ? traffic->sizes->max_bytes : traffic->size_bytes;
    if (!connection_end_is_reliable(end) &&
        traffic_is_among(traffic, CALL_PATTERNS | COLLECTIVE_PATTERNS))
        return REFUSE(reader, &type, "calls and collectives need every message to arrive; use rc");
    if (end->type == IBTWIN_QPT_UC && fetches)
        return REFUSE(reader, &type, "uc has no Reads or atomics; use rc, or op write or send");
    if (end->type == IBTWIN_QPT_UD && traffic->op != TRAFFIC_SEND)
        return REFUSE(reader, &type, "ud has only Sends; use rc, or op send");
    if (end->type == IBTWIN_QPT_UD && largest_bytes > end->path_mtu)
        return REFUSE(reader, &size,
                      "got %" PRIu64 ", but a datagram is one packet; use at most %" PRIu32
                      ", the path_mtu",
                      largest_bytes, end->path_mtu);
    if (fetches && end->max_rd_atomic == 0 &&
        reader->scenario->hosts[host].hca->depth_zero == DEPTH_ZERO_REFUSES &&
        is_reader(traffic, host))
        return REFUSE(reader, &depth,
                      "got 0, at which the adapter of %s refuses Reads and atomics; use at least 1",
                      json_quote(reader->scenario->topology.nodes[host].name).text);
    return true;
}

static bool is_all_rc(const struct connection_draft *draft)
{
    for (uint32_t i = 0; draft->ends && i < draft->hosts.count; i++)
        if (draft->ends[draft->hosts.hosts[i]].type != IBTWIN_QPT_RC)
            return false;
    return draft->usual.type == IBTWIN_QPT_RC;
}

static bool check_setup(struct reader *reader, const struct item *item,
                        const struct traffic_description *traffic, const struct connection_end *end)
{
    struct item setup = item_member(item, "setup");
    if (traffic->pattern == PATTERN_UNIFORM)
        return REFUSE(
            reader, &setup,
            "uniform connects each pair at its first message; use direct, or another pattern");
    if (connection_end_is_datagram(end) || end->rq_psn != UNSET)
        return REFUSE(reader, &setup,
                      "cm cannot honour the %s given; leave that out, or use direct",
                      connection_end_is_datagram(end) ? "type" : "rq_psn");
    /* Path records are asked for on SL 0. */
    reader->scenario->program_sls |= ONLY(0);
    return true;
}

/* A target answers a storage read with two requests: the data and the response. */
static uint32_t sends_for_each_message(const struct traffic_description *traffic)
{
    return traffic->pattern == PATTERN_STORAGE && !traffic_is_storage_write(traffic) ? 2 : 1;
}

/* Queues are sized to the depth, so it is the depth that is at fault when they cannot be. */
static bool check_depth(struct reader *reader, const struct item *entry,
                        const struct traffic_description *traffic, struct host_list hosts)
{
    struct item depth = item_member(entry, "depth");
    for (uint32_t i = 0; i < hosts.count; i++) {
        uint32_t requests = reader->scenario->hosts[hosts.hosts[i]].hca->max_qp_wr;
        uint32_t most = requests / sends_for_each_message(traffic);
        if (traffic->depth > most)
            return REFUSE(reader, &depth,
                          "got %" PRIu32 ", but the adapter of %s has room for %" PRIu32
                          " on a QP; use no more, and add qps or raise hca.max_qp_wr",
                          traffic->depth,
                          json_quote(reader->scenario->topology.nodes[hosts.hosts[i]].name).text,
                          most);
    }
    return true;
}

cJSON *read_connection(struct reader *reader, const struct item *item, struct host_list hosts,
                       struct traffic_description *traffic)
{
    struct connection_attributes *attributes = &traffic->connection;
    if (!check_depth(reader, item->parent, traffic, hosts))
        return NULL;
    uint32_t sends = traffic->depth * sends_for_each_message(traffic);
    struct connection_draft preset = {.usual = preset_end(reader->scenario, hosts, traffic->depth),
                                      .hosts = hosts};
    preset.usual.max_send_wr = (uint32_t)max_u64(preset.usual.max_send_wr, sends);
    if (traffic->pattern == PATTERN_PERFTEST)
        preset.usual.max_rd_atomic = preset.usual.max_dest_rd_atomic =
            common_read_depth(reader->scenario, hosts, UINT8_MAX);
    struct connection_draft draft = preset;
    cJSON *resolved = read_section(reader, &connection_section, item, &draft);
    /* This default depends on the type, which only a first reading tells. */
    if (resolved && reader->scenario->adaptive_routing && is_all_rc(&draft)) {
        draft = preset;
        draft.usual.out_of_order_placement = true;
        resolved = read_section(reader, &connection_section, item, &draft);
    }
    if (!resolved)
        return NULL;
    for (uint32_t i = 0; i < hosts.count; i++) {
        uint32_t host = hosts.hosts[i];
        const struct connection_end *end = draft.ends ? &draft.ends[host] : &draft.usual;
        if (!check_end(reader, item, &draft.usual, end, host,
                       is_reader(traffic, host) ? sends : traffic->depth) ||
            !check_op(reader, item, traffic, end, host) ||
            (draft.setup == SETUP_CM && !check_setup(reader, item, traffic, end)))
            return NULL;
    }
    attributes->usual = draft.usual;
    attributes->setup = draft.setup;
    attributes->cm_timeout = draft.cm_timeout;
    attributes->max_cm_retries = draft.max_cm_retries;
    if (!draft.ends)
        return resolved;
    uint32_t count = reader->scenario->topology.host_count;
    attributes->by_host = arena_alloc(reader->arena, count, sizeof *attributes->by_host);
    if (!attributes->by_host)
        return NULL;
    for (uint32_t host = 0; host < count; host++)
        attributes->by_host[host] = &draft.ends[host];
    return resolved;
}
