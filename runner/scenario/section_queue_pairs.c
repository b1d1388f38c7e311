/* `connections`: pairs of QPs for programs, and the queues that their ends share. */
#include <inttypes.h>

#include "model/wire/packet.h"
#include "model/wire/psn.h"
#include "runner/scenario/host_set.h"
#include "runner/scenario/scope.h"
#include "runner/scenario/section_services.h"
#include "runner/scenario/sections.h"

enum {
    MAX_INLINE_BYTES = 1024,
};

static const struct finding_kind cq_too_small = {
    "cq_too_small", SEVERITY_WARNING,
    "Leave cq_size out, or shrink max_send_wr and max_recv_wr: a CQ that overruns stops its QPs."};

struct end_draft {
    struct connection_end attributes; /* first, for end_section */
    const char *pd, *cq, *srq, *srq_pd;
    uint32_t cq_size;
};

struct pair_draft {
    struct end_draft usual; /* likewise */
    uint32_t hosts[2];
    struct end_draft ends[2];
    enum connection_setup setup;
    uint32_t cm_timeout, max_cm_retries;
};

#define END(member) FIELD(struct end_draft, member)

static const char *settable_state_name(uint32_t index)
{
    return index == IBTWIN_QPS_SQE ? NULL : ibtwin_qp_state_str(index);
}

static const struct key own_end_keys[] = {
    {"state", VALUE_CHOICE, .help = "the state that it starts in", .fallback = "RTS",
     .choice = settable_state_name, PREFIXES("IBV_QPS_"), END(attributes.state)},
    {"dlid", VALUE_INTEGER, .help = "the LID that it sends to", .fallback = "peer", .word = "peer",
     .word_value = UNSET, .max = WIRE_MAX_UNICAST_LID, END(attributes.dlid)},
    {"dgid", VALUE_TEXT, .help = "the GID that it sends to, in a GRH", .fallback = "peer",
     END(attributes.dgid), .read = read_gid},
    {"dest_qp_num", VALUE_INTEGER, .help = "the QP that it sends to", .fallback = "peer",
     .word = "peer", .word_value = UNSET, .max = PSN_MASK, END(attributes.dest_qp_num)},
    {"qkey", VALUE_INTEGER, .help = "the Q_Key of a UD end", .fallback = "0x11111111",
     .max = UINT32_MAX, END(attributes.qkey)},
    {"groups", VALUE_LIST, KEY_NO_DEFAULT, .help = "the multicast groups that a UD end starts in",
     END(attributes.groups), .read = read_group_names},
    {"access", VALUE_LIST, .help = "what the peer may do, such as [\"remote_read\"]",
     .fallback = "all", .choice = remote_right_name, END(attributes.access), RIGHTS_LIST},
    {"sq_sig_all", VALUE_BOOLEAN, .help = "whether every send is signalled", .fallback = "false",
     END(attributes.sq_sig_all)},
    {"max_inline_data", VALUE_SIZE, .help = "the most that a post can carry inline",
     .fallback = "220", .max = MAX_INLINE_BYTES, END(attributes.max_inline_data)},
    {"max_send_sge", VALUE_INTEGER, KEY_PRESET, .help = "the longest gather list", .min = 1,
     .max = IBTWIN_MAX_SGE, END(attributes.max_send_sge)},
    {"max_recv_sge", VALUE_INTEGER, KEY_PRESET, .help = "the longest scatter list", .min = 1,
     .max = IBTWIN_MAX_SGE, END(attributes.max_recv_sge)},
    {"pd", VALUE_TEXT, .help = "its protection domain", END(pd), .read = read_scoped_name},
    {"cq", VALUE_TEXT, .help = "a CQ to share", END(cq), .read = read_scoped_name},
    {"cq_size", VALUE_INTEGER, .help = "the size of its CQ", .fallback = "sum", .word = "sum",
     .min = 1, .max = HCA_MOST_COMPLETIONS, END(cq_size)},
    {"srq", VALUE_TEXT, .help = "a receive queue to share", END(srq), .read = read_scoped_name},
    {"srq_pd", VALUE_TEXT, .help = "the protection domain of its SRQ", END(srq_pd),
     .read = read_scoped_name},
};
const struct section own_end_section = {KEYS(own_end_keys), .base = &end_section,
                                        .overrides = true};

static bool find_hosts(struct reader *reader, const struct item *between, uint32_t *hosts)
{
    if (!between->json)
        return REFUSE(reader, between, "missing; add its two hosts, as in [\"h0\", \"h1\"]");
    if (!cJSON_IsArray(between->json) || json_count(between->json) != 2)
        return REFUSE_VALUE(reader, between, "a list of two hosts, as in [\"h0\", \"h1\"]");
    FOR_EACH_ITEM (end, between)
        if (!scope_host(reader, &end, &hosts[end.index]))
            return false;
    return hosts[0] != hosts[1] ||
           REFUSE(reader, between, "both ends of %s are on %s; use two different hosts",
                  reader->scope->name, reader->scenario->topology.nodes[hosts[0]].name);
}

/* With `each`, an entry of `at` may be meant for only some of the connections. */
static bool check_at_is_used(struct reader *reader, const struct item *item, bool is_used)
{
    const struct scope *scope = reader->scope;
    bool *was_used = &reader->scenario->document->at_is_used[item->index];
    *was_used |= is_used;
    return *was_used || scope->position + 1 < scope->family->first + scope->family->count ||
           REFUSE(reader, item, "no such host is an end of this connection; name one that is");
}

static cJSON *read_at_entry(struct reader *reader, const struct key *key, const struct item *item,
                            void *target)
{
    struct pair_draft *draft = target;
    struct end_draft changes = {0};
    struct host_list set;
    const char *pattern = scope_expand(reader, item, item->name);
    if (!pattern || !host_set_clear(reader, &set) ||
        !host_set_add_matches(reader, &set, item, pattern))
        return NULL;
    cJSON *resolved = read_section(reader, key->section, item, &changes);
    bool is_used = false;
    for (size_t end = 0; end < 2; end++) {
        if (host_set_has(reader, draft->hosts[end])) {
            section_overlay(key->section, resolved, &changes, &draft->ends[end]);
            is_used = true;
        }
    }
    return resolved && check_at_is_used(reader, item, is_used) ? resolved : NULL;
}

static cJSON *read_at(struct reader *reader, const struct key *key, const struct item *item,
                      void *target)
{
    struct pair_draft *draft = target;
    draft->ends[0] = draft->ends[1] = draft->usual;
    if (reader->scope->position == reader->scope->family->first)
        reader->scenario->document->at_is_used =
            arena_alloc(reader->arena, json_count(item->json), sizeof(bool));
    return reader->arena->failed ? NULL : read_entries(reader, key, item, read_at_entry, target);
}

DEFINE_CHOICES(setup_name, setup_names)

static const struct key pair_keys[] = {
    EACH_KEY,
    {"between", VALUE_LIST, KEY_REQUIRED, .help = "its two hosts", TWO_ENTRIES},
    {"at", VALUE_MAP, .help = "for a host or a glob, the attributes that differ there",
     .section = &own_end_section, .read = read_at},
    SETUP_KEYS(struct pair_draft),
};
const struct section pair_section = {KEYS(pair_keys), .base = &own_end_section};

static bool join_cq(struct reader *reader, const struct item *item, const struct end_draft *end,
                    struct connection_side *side)
{
    struct scenario *scenario = reader->scenario;
    const char *name = end->cq ? end->cq : reader->scope->name;
    if (!find_or_add(reader, SYMBOL_CQ, side->host, name, &scenario->cq_count, &side->cq))
        return false;
    struct cq_description *cq = &scenario->cqs[side->cq];
    struct item size = item_member(item, "cq_size");
    if (cq->size && end->cq_size && cq->size != end->cq_size)
        return REFUSE(reader, &size,
                      "got %" PRIu32 ", but another end gives the CQ %s size %" PRIu32
                      "; use one size",
                      end->cq_size, json_quote(name).text, cq->size);
    *cq = (struct cq_description){name, side->host, cq->size ? cq->size : end->cq_size};
    return true;
}

static bool join_srq(struct reader *reader, const struct item *item, const struct end_draft *end,
                     struct connection_side *side)
{
    struct scenario *scenario = reader->scenario;
    struct item pd_item = item_member(item, "srq_pd");
    side->srq = UNSET;
    if (!end->srq)
        return !end->srq_pd ||
               REFUSE(reader, &pd_item, "the end on %s has no srq; give both under `at`",
                      scenario->topology.nodes[side->host].name);
    uint32_t pd = side->pd;
    if (!find_or_add(reader, SYMBOL_SRQ, side->host, end->srq, &scenario->srq_count, &side->srq) ||
        (end->srq_pd && !find_pd(reader, side->host, end->srq_pd, &pd)))
        return false;
    struct srq_description *srq = &scenario->srqs[side->srq];
    if (!srq->name)
        *srq = (struct srq_description){end->srq, side->host, pd, .max_wr = 1};
    if (end->srq_pd && srq->pd != pd)
        return REFUSE(reader, &pd_item,
                      "got %s, but the first end with the SRQ %s put it in another; use one srq_pd",
                      json_quote(end->srq_pd).text, json_quote(end->srq).text);
    srq->max_wr = (uint32_t)max_u64(srq->max_wr, end->attributes.max_recv_wr);
    srq->max_sge = (uint32_t)max_u64(srq->max_sge, end->attributes.max_recv_sge);
    return true;
}

static cJSON *read_pair(struct reader *reader, const struct key *key, const struct item *item,
                        void *target)
{
    struct scenario *scenario = target;
    const struct scope *scope = reader->scope;
    struct pair_draft draft = {0};
    struct item between = item_member(item, "between");
    if (!find_hosts(reader, &between, draft.hosts))
        return NULL;
    draft.usual.attributes = preset_end(scenario, (struct host_list){draft.hosts, 2}, 0);
    cJSON *resolved = read_section(reader, key->section, item, &draft);
    if (!resolved)
        return NULL;
    struct connection_description *connection = &scenario->connections[scope->position];
    *connection = (struct connection_description){scope->name,
                                                  item->name,
                                                  .each_index = scope->each_index,
                                                  .setup = draft.setup,
                                                  .cm_timeout = draft.cm_timeout,
                                                  .max_cm_retries = draft.max_cm_retries};
    for (size_t i = 0; i < 2; i++) {
        const struct end_draft *end = &draft.ends[i];
        struct connection_side *side = &connection->sides[i];
        *side = (struct connection_side){draft.hosts[i], .attributes = end->attributes};
        scenario->program_sls |= connection_end_sl_bit(&end->attributes);
        if (!check_end(reader, item, &draft.usual.attributes, &end->attributes, side->host, 0) ||
            !find_pd(reader, side->host, end->pd, &side->pd) || !join_cq(reader, item, end, side) ||
            !join_srq(reader, item, end, side))
            return NULL;
    }
    return draft.setup == SETUP_DIRECT || check_managed_setup(reader, item, connection) ? resolved
                                                                                        : NULL;
}

/* An SRQ counts once for each CQ that its receives can complete on. */
static uint32_t receives_to_count(struct reader *reader, const struct connection_side *side)
{
    if (side->srq == UNSET)
        return side->attributes.max_recv_wr;
    struct symbols *symbols = &reader->scenario->document->symbols;
    const struct srq_description *srq = &reader->scenario->srqs[side->srq];
    if (symbols_find(symbols, SYMBOL_COUNTED_SRQ, side->cq, srq->name))
        return 0;
    symbols_add(symbols, reader->arena, SYMBOL_COUNTED_SRQ, side->cq, srq->name);
    return srq->max_wr;
}

static bool size_cqs(struct reader *reader)
{
    struct scenario *scenario = reader->scenario;
    uint64_t *sums = arena_alloc(reader->arena, scenario->cq_count, sizeof *sums);
    if (!sums)
        return false;
    for (uint32_t i = 0; i < 2 * scenario->connection_count; i++) {
        const struct connection_side *side = &scenario->connections[i / 2].sides[i % 2];
        sums[side->cq] += side->attributes.max_send_wr + receives_to_count(reader, side);
    }
    for (uint32_t i = 0; i < scenario->cq_count; i++) {
        struct cq_description *cq = &scenario->cqs[i];
        if (!cq->size)
            cq->size = (uint32_t)min_u64(sums[i], scenario->hosts[cq->host].hca->max_cqe);
        if (cq->size < sums[i])
            findings_add(&scenario->findings, &cq_too_small,
                         "%s: the CQ at %s holds %" PRIu32
                         " completions (cq_size), but its queues hold %" PRIu64 " requests.",
                         cq->name, scenario->topology.nodes[cq->host].name, cq->size, sums[i]);
    }
    return !reader->arena->failed;
}

cJSON *read_connections(struct reader *reader, const struct key *key, const struct item *item,
                        void *target)
{
    struct scenario *scenario = target;
    scenario->connections =
        instances_alloc(reader, item, SYMBOL_CONNECTION, sizeof *scenario->connections,
                        &scenario->connection_count);
    size_t end_count = 2 * (size_t)scenario->connection_count;
    if (!scenario->connections)
        return NULL;
    scenario->cqs = arena_alloc(reader->arena, end_count, sizeof *scenario->cqs);
    scenario->srqs = arena_alloc(reader->arena, end_count, sizeof *scenario->srqs);
    if (reader->arena->failed)
        return NULL;
    cJSON *resolved = read_instances(reader, key, item, SYMBOL_CONNECTION, read_pair);
    return resolved && size_cqs(reader) ? resolved : NULL;
}
