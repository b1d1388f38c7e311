/* The steps that post work requests. */
#include <string.h>

#include "model/wire/packet.h"
#include "model/wire/psn.h"
#include "runner/scenario/section_services.h"
#include "runner/scenario/step_keys.h"

enum {
    ATOMIC_BYTES = 8,
    ATOMICS = ONLY(IBTWIN_WR_ATOMIC_CMP_AND_SWP) | ONLY(IBTWIN_WR_ATOMIC_FETCH_AND_ADD),
    WRITES = ONLY(IBTWIN_WR_RDMA_WRITE) | ONLY(IBTWIN_WR_RDMA_WRITE_WITH_IMM),
    DATAGRAMS = ONLY(IBTWIN_WR_SEND) | ONLY(IBTWIN_WR_SEND_WITH_IMM),
    SENDS = DATAGRAMS | ONLY(IBTWIN_WR_SEND_WITH_INV),
    REMOTES = WRITES | ATOMICS | ONLY(IBTWIN_WR_RDMA_READ),
    TRANSFERS = SENDS | REMOTES | ONLY(POST_RECV),
    BINDS = ONLY(IBTWIN_WR_BIND_MW),
    REQUESTS = SENDS | REMOTES | BINDS | ONLY(IBTWIN_WR_LOCAL_INV),
};

static const struct {
    const char *name, *verbs_name;
} ops[] = {
    [IBTWIN_WR_RDMA_WRITE] = {"write", "RDMA_WRITE"},
    [IBTWIN_WR_RDMA_WRITE_WITH_IMM] = {"write_imm", "RDMA_WRITE_WITH_IMM"},
    [IBTWIN_WR_SEND] = {"send", "SEND"},
    [IBTWIN_WR_SEND_WITH_IMM] = {"send_imm", "SEND_WITH_IMM"},
    [IBTWIN_WR_RDMA_READ] = {"read", "RDMA_READ"},
    [IBTWIN_WR_ATOMIC_CMP_AND_SWP] = {"compare_swap", "ATOMIC_CMP_AND_SWP"},
    [IBTWIN_WR_ATOMIC_FETCH_AND_ADD] = {"fetch_add", "ATOMIC_FETCH_AND_ADD"},
    [IBTWIN_WR_LOCAL_INV] = {"local_inv", "LOCAL_INV"},
    [IBTWIN_WR_BIND_MW] = {"bind", "BIND_MW"},
    [IBTWIN_WR_SEND_WITH_INV] = {"send_inv", "SEND_WITH_INV"},
    [POST_RECV] = {"recv", "RECV"},
};

static const char *op_name(uint32_t index)
{
    return index < COUNT_OF(ops) ? ops[index].name : NULL;
}

static const char *op_verbs_name(uint32_t index)
{
    return ops[index].verbs_name;
}

#define PIECE(member) FIELD(struct piece, member), .read = read_operand

static const struct key piece_keys[] = {
    {"local", VALUE_EXPRESSION, KEY_REQUIRED, .help = "an address on this host",
     .tag = USE_LOCAL_ADDRESS, PIECE(local)},
    {"length", VALUE_EXPRESSION, KEY_REQUIRED, .help = "its bytes", .max = UINT32_MAX,
     PIECE(length)},
    {"lkey", VALUE_EXPRESSION, .help = "a key in place of the region's", .max = UINT32_MAX,
     PIECE(lkey)},
};
static const struct section piece_section = {KEYS(piece_keys)};

static cJSON *read_piece(struct reader *reader, const struct key *key, const struct item *item,
                         void *target)
{
    struct piece ***end = target;
    if (item->index == IBTWIN_MAX_SGE)
        return REFUSE(reader, item, "the list is too long; use at most %d entries", IBTWIN_MAX_SGE);
    struct piece *piece = arena_alloc(reader->arena, 1, sizeof *piece);
    if (!piece)
        return NULL;
    **end = piece;
    *end = &piece->next;
    return read_section(reader, key->section, item, piece);
}

static cJSON *read_pieces(struct reader *reader, const struct key *key, const struct item *item,
                          void *target)
{
    struct piece **end = &((struct step_draft *)target)->post.pieces;
    return read_entries(reader, key, item, read_piece, &end);
}

#define POST(member) FIELD(struct step_draft, post.member)
#define VALUE(member) FIELD(struct step_draft, member), .read = read_operand

static const struct key post_keys[] = {
    {"post", VALUE_CHOICE, KEY_SELECTS, .help = "the operation", .choice = op_name,
     .alias = op_verbs_name, PREFIXES("IBV_WR_"), POST(op)},
    {"qp", VALUE_TEXT, .help = "the name of a connection", .excludes = "srq",
     .tag = SYMBOL_CONNECTION, STEP(connection), .read = read_member},
    {"srq", VALUE_TEXT, .help = "the name of an SRQ", .only_for = ONLY(POST_RECV), STEP(srq),
     .read = read_srq},
    {"window", VALUE_TEXT, KEY_REQUIRED, .help = "the name of a window", .only_for = BINDS,
     .tag = SYMBOL_WINDOW, POST(window), .read = read_member},
    {"local", VALUE_EXPRESSION, .help = "an address on this host", .excludes = "sg",
     .only_for = TRANSFERS | BINDS, .tag = USE_LOCAL_ADDRESS, VALUE(piece.local)},
    {"length", VALUE_EXPRESSION, .help = "its bytes", .excludes = "sg",
     .only_for = TRANSFERS & ~ATOMICS, .max = UINT32_MAX, VALUE(piece.length)},
    {"length", VALUE_EXPRESSION, .help = "its bytes", .fallback = "8", .excludes = "sg",
     .only_for = ATOMICS, .max = UINT32_MAX, VALUE(piece.length)},
    {"length", VALUE_EXPRESSION, KEY_REQUIRED, .help = "the bytes that the window covers",
     .only_for = BINDS, .max = INT64_MAX, VALUE(piece.length)},
    {"lkey", VALUE_EXPRESSION, .help = "a key in place of the region's", .excludes = "sg",
     .only_for = TRANSFERS, .max = UINT32_MAX, VALUE(piece.lkey)},
    {"sg", VALUE_LIST, KEY_NO_DEFAULT, .help = "pieces, each with local and length",
     .only_for = TRANSFERS, .section = &piece_section, .read = read_pieces},
    {"remote", VALUE_EXPRESSION, .help = "an address on the peer", .only_for = REMOTES,
     VALUE(post.remote)},
    {"rkey", VALUE_EXPRESSION, .help = "a key in place of the region's", .only_for = REMOTES,
     .max = UINT32_MAX, VALUE(post.rkey)},
    {"imm", VALUE_EXPRESSION, .help = "the immediate data", .fallback = "0",
     .only_for = ONLY(IBTWIN_WR_SEND_WITH_IMM) | ONLY(IBTWIN_WR_RDMA_WRITE_WITH_IMM),
     .max = UINT32_MAX, .tag = TAG_WRAPS, VALUE(post.imm)},
    {"add", VALUE_EXPRESSION, KEY_REQUIRED, .help = "what to add",
     .only_for = ONLY(IBTWIN_WR_ATOMIC_FETCH_AND_ADD), VALUE(post.compare_add)},
    {"compare", VALUE_EXPRESSION, KEY_REQUIRED, .help = "the value to look for",
     .only_for = ONLY(IBTWIN_WR_ATOMIC_CMP_AND_SWP), VALUE(post.compare_add)},
    {"swap", VALUE_EXPRESSION, KEY_REQUIRED, .help = "the value to put in its place",
     .only_for = ONLY(IBTWIN_WR_ATOMIC_CMP_AND_SWP), VALUE(post.swap)},
    {"invalidate_rkey", VALUE_EXPRESSION, KEY_REQUIRED, .help = "a key, such as \"rkey(w)\"",
     .only_for = ONLY(IBTWIN_WR_SEND_WITH_INV) | ONLY(IBTWIN_WR_LOCAL_INV), .max = UINT32_MAX,
     VALUE(post.invalidate_rkey)},
    {"access", VALUE_LIST, .help = "what the window allows, such as [\"remote_read\"]",
     .fallback = "all", .only_for = BINDS, .choice = remote_right_name, POST(access), RIGHTS_LIST},
    {"key", VALUE_EXPRESSION, .help = "the low byte of a type 2 window's new key",
     .only_for = BINDS, .max = UINT8_MAX, .tag = TAG_WRAPS, VALUE(post.key)},
    {"qkey", VALUE_EXPRESSION, .help = "a datagram's Q_Key", .only_for = DATAGRAMS | REMOTES,
     .max = UINT32_MAX, VALUE(post.qkey)},
    {"remote_qpn", VALUE_EXPRESSION, .help = "the QP that a datagram is for",
     .only_for = DATAGRAMS | REMOTES, .max = PSN_MASK, VALUE(post.remote_qpn)},
    {"dlid", VALUE_EXPRESSION, .help = "the LID that a datagram is for",
     .only_for = DATAGRAMS | REMOTES, .max = WIRE_MAX_UNICAST_LID, VALUE(post.dlid)},
    {"dgid", VALUE_EXPRESSION, .help = "the GID that a datagram is for",
     .only_for = DATAGRAMS | REMOTES, .excludes = "group", FIELD(struct step_draft, post.dgid),
     .read = read_gid_operand},
    {"group", VALUE_TEXT, KEY_NO_DEFAULT, .help = "the multicast group that a datagram is for",
     .only_for = DATAGRAMS, .excludes = "dlid", FIELD(struct step_draft, post.group),
     .read = read_group_name},
    {"wr_id", VALUE_EXPRESSION, .help = "what its completion is known by", VALUE(post.wr_id)},
    {"signaled", VALUE_EXPRESSION, .help = "whether success makes a completion", .fallback = "true",
     .only_for = REQUESTS, VALUE(post.signaled)},
    {"fence", VALUE_EXPRESSION, .help = "whether it waits for earlier Reads and atomics",
     .fallback = "false", .only_for = REQUESTS, VALUE(post.fence)},
    {"inline", VALUE_EXPRESSION, .help = "whether the post copies the data", .fallback = "false",
     .only_for = SENDS | REMOTES, VALUE(post.is_inline)},
    {"solicited", VALUE_EXPRESSION, .help = "whether it wakes a CQ armed with solicited_only",
     .fallback = "false", .only_for = SENDS | ONLY(IBTWIN_WR_RDMA_WRITE_WITH_IMM),
     VALUE(post.solicited)},
    {"continue_if_refused", VALUE_EXPRESSION, .help = "whether the program outlives a refusal",
     .fallback = "false", VALUE(post.continue_if_refused)},
};

static bool refuse_missing(struct reader *reader, const struct item *item, const char *name,
                           const char *what)
{
    struct item missing = item_member(item, name);
    return REFUSE(reader, &missing, "missing; add %s", what);
}

static bool check_addresses(struct reader *reader, const struct item *item,
                            const struct step_draft *draft)
{
    const struct piece *piece = &draft->piece;
    int64_t length = 0;
    bool has_bytes = piece->length && (!operand_constant(reader, piece->length, &length) || length);
    if (!piece->length && !json_member(item->json, "sg") && ONLY(draft->post.op) & TRANSFERS &&
        (piece->local || piece->lkey || draft->post.remote))
        return refuse_missing(reader, item, "length", "the number of bytes");
    if (has_bytes && !piece->local)
        return refuse_missing(reader, item, "local", "an address on this host, or use length 0");
    if ((has_bytes || draft->post.pieces) && ONLY(draft->post.op) & REMOTES && !draft->post.remote)
        return refuse_missing(reader, item, "remote", "an address on the peer, or use length 0");
    return true;
}

static bool binds_type_1(const struct reader *reader, const struct post *post)
{
    const struct family *windows = post->window ? post->window->expression->family : NULL;
    return windows && windows->count &&
           reader->scenario->windows[windows->first].type == IBTWIN_MW_TYPE_1;
}

/* The ends of a connection that is chosen at run time are checked then. */
static bool check_service(struct reader *reader, const struct item *item,
                          const struct step_draft *draft)
{
    const struct post *post = &draft->post;
    const struct operand *given = post->qkey   ? post->qkey
                                  : post->dlid ? post->dlid
                                  : post->dgid ? post->dgid
                                               : post->remote_qpn;
    int64_t position = 0;
    if (!given || reader->scope->is_unreachable ||
        !operand_constant(reader, draft->step.connection, &position))
        return true;
    const struct connection_side *sides = reader->scenario->connections[position].sides;
    struct item member = item_member(item, given->key);
    const struct connection_end *end = &sides[sides[1].host == reader->scope->host].attributes;
    if (ONLY(post->op) & REMOTES && end->type != IBTWIN_QPT_RD)
        return REFUSE(reader, &member,
                      "on this post it is only for a connection of type rd; remove it");
    return connection_end_is_datagram(end) ||
           REFUSE(reader, &member, "it is only for a connection of type ud or rd; remove it");
}

static void make_room(struct program_code *code, const struct step *posts)
{
    uint32_t requests = 0;
    uint32_t pieces = 0;
    for (; posts; posts = posts->next, requests++)
        for (const struct piece *piece = posts->post->pieces; piece; piece = piece->next)
            pieces++;
    code->most_requests = (uint32_t)max_u64(code->most_requests, requests);
    code->most_pieces = (uint32_t)max_u64(code->most_pieces, pieces);
}

static bool finish_post(struct reader *reader, const struct item *item, void *target)
{
    struct step_draft *draft = target;
    struct item key = item_member(item, "key");
    if (!draft->step.connection && !draft->step.srq)
        return refuse_missing(reader, item, "qp", "the name of a connection");
    if (key.json && binds_type_1(reader, &draft->post))
        return REFUSE(reader, &key, "a window of type 1 chooses its own key; remove this");
    struct post *post = arena_alloc(reader->arena, 1, sizeof *post);
    if (!post || !check_addresses(reader, item, draft) || !check_service(reader, item, draft))
        return false;
    *post = draft->post;
    if (draft->piece.local) {
        post->pieces = arena_alloc(reader->arena, 1, sizeof *post->pieces);
        if (!post->pieces)
            return false;
        *post->pieces = draft->piece;
    }
    draft->step.post = post;
    make_room(reader->scope->code, &draft->step);
    return true;
}

const struct section post_section = {KEYS(post_keys), .finish = finish_post};

static bool same_member(const struct item *a, const struct item *b, const char *name)
{
    const cJSON *mine = json_member(a->json, name);
    const cJSON *theirs = json_member(b->json, name);
    return mine == theirs || cJSON_Compare(mine, theirs, true);
}

static cJSON *read_chain(struct reader *reader, const struct key *key, const struct item *item,
                         void *target)
{
    struct step *chain = target;
    cJSON *resolved = read_step_list(reader, item, &chain->body);
    if (!resolved)
        return NULL;
    if (!chain->body)
        return REFUSE_VALUE(reader, item, key->help);
    struct item first = item_first(item);
    struct item place = first;
    for (const struct step *step = chain->body; step; step = step->next) {
        if (step->kind != STEP_POST || binds_type_1(reader, step->post))
            return REFUSE(reader, &place,
                          "a chain holds only posts, and no bind of type 1; move this out of it");
        if (!same_member(&first, &place, "qp") || !same_member(&first, &place, "srq") ||
            (step->post->op == POST_RECV) != (chain->body->post->op == POST_RECV))
            return REFUSE(reader, &place,
                          "this is for another queue than the chain's first; move it out");
        place = item_next(&place);
    }
    make_room(reader->scope->code, chain->body);
    return resolved;
}

static const struct key chain_keys[] = {
    {"chain", VALUE_LIST, .help = "a list of one or more posts", .read = read_chain, .min = 1,
     .entry = &step_entry},
};
const struct section chain_section = {KEYS(chain_keys)};
