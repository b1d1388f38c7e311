#include "runner/host/evaluate.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "hca/services.h"
#include "ibtwin/verbs.h"
#include "model/time.h"
#include "model/wire/ethernet.h"

__extension__ typedef __int128 wide_int;

static struct value plain(int64_t number)
{
    return (struct value){number, 0, UNSET};
}

PRINTF_LIKE(2, 3) static struct value fail(struct evaluation *evaluation, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    if (!*evaluation->problem)
        vsnprintf(evaluation->problem, sizeof evaluation->problem, format, args);
    va_end(args);
    return plain(0);
}

uint32_t region_at(const struct scenario *scenario, uint64_t address)
{
    for (uint32_t low = 0, high = scenario->region_count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        const struct region_description *region = &scenario->regions[middle];
        if (address < region->address)
            high = middle;
        else if (address - region->address >= region->size_bytes)
            low = middle + 1;
        else
            return middle;
    }
    return UNSET;
}

uint32_t connection_end_on(const struct connection_description *connection, uint32_t host)
{
    for (uint32_t end = 0; end < 2; end++)
        if (connection->sides[end].host == host)
            return end;
    return UNSET;
}

/* A comparison can only change when the gap between its sides reaches zero, or leaves it. */
static void note_crossing(struct evaluation *evaluation, struct value left, struct value right)
{
    wide_int gap = (wide_int)right.number - left.number;
    wide_int closing = (wide_int)left.slope - right.slope;
    if (closing < 0) {
        gap = -gap;
        closing = -closing;
    }
    if (closing == 0 || gap < 0)
        return;
    uint64_t ns = max_u64(divide_up((uint64_t)gap, (uint64_t)closing), 1);
    evaluation->steady_ns = evaluation->steady_ns ? min_u64(evaluation->steady_ns, ns) : ns;
}

bool evaluate_condition(struct evaluation *evaluation, const struct expression *expression)
{
    struct value value = evaluate(evaluation, expression);
    note_crossing(evaluation, value, plain(0));
    return value.number != 0;
}

static struct value evaluate_operator(struct evaluation *evaluation, const struct expression *node)
{
    struct value left = evaluate(evaluation, node->operands[0]);
    struct value right = evaluate(evaluation, node->operands[1]);
    struct value result = plain(0);
    if (!expression_apply(node->kind, left.number, right.number, &result.number))
        return fail(evaluation, "%.*s divides by zero", (int)node->text_bytes, node->text);
    if (node->kind >= EXPRESSION_EQUAL)
        note_crossing(evaluation, left, right);
    else if (node->follows_now && node->kind == EXPRESSION_MULTIPLY)
        expression_apply(node->kind, left.slope ? left.slope : left.number,
                         left.slope ? right.number : right.slope, &result.slope);
    else if (node->follows_now)
        expression_apply(node->kind, left.slope, right.slope, &result.slope);
    if (left.region != UNSET || right.region != UNSET) {
        const uint32_t regions[] = {left.region, right.region, UNSET};
        result.region = regions[expression_named_operand(node->kind, left.region != UNSET,
                                                         right.region != UNSET)];
    }
    return result;
}

static struct value evaluate_member(struct evaluation *evaluation, const struct expression *node)
{
    const struct family *family = node->family;
    int64_t index = node->operands[0] ? evaluate(evaluation, node->operands[0]).number : 0;
    uint32_t position = 0;
    if (family_position(family, index, &position))
        return plain(position);
    return fail(evaluation, "%.*s is %s[%" PRId64 "], but its indexes are %" PRId64 "..%" PRId64,
                (int)node->text_bytes, node->text, family->name, index, family->first_index,
                (int64_t)((uint64_t)family->first_index + family->count - 1));
}

static struct value evaluate_resource(struct evaluation *evaluation, const struct expression *node)
{
    const struct cluster *cluster = evaluation->frame->program->cluster;
    const struct resources *resources = &cluster->resources;
    uint32_t at = (uint32_t)evaluate(evaluation, node->operands[0]).number;
    if (*evaluation->problem)
        return plain(0);
    switch (node->kind) {
    case EXPRESSION_REGION:
        return (struct value){(int64_t)cluster->scenario->regions[at].address, 0, at};
    case EXPRESSION_LKEY:
        return plain(resources->regions[at].mr->lkey);
    case EXPRESSION_RKEY:
        return plain(resources->regions[at].mr->rkey);
    case EXPRESSION_WINDOW_RKEY:
        return plain(resources->windows[at]->rkey);
    default:
        break;
    }
    const struct connection_description *connection = &cluster->scenario->connections[at];
    uint32_t end = connection_end_on(connection, (uint32_t)node->number);
    if (end == UNSET)
        return fail(evaluation, "%s has no end on the host of %.*s", connection->name,
                    (int)node->text_bytes, node->text);
    return plain(ibtwin_qp_num(resources->connections[at].qps[end]));
}

static bool is_readable(const struct ibtwin_program *program, uint64_t address, uint64_t bytes)
{
    const struct scenario *scenario = program->cluster->scenario;
    uint32_t at = region_at(scenario, address);
    const struct region_description *region = at == UNSET ? NULL : &scenario->regions[at];
    return region && region->host == program->spec.host &&
           bytes <= region->address + region->size_bytes - address;
}

/* What ibv_init_ah_from_wc() takes from the start of a datagram's receive (T2). */
static uint64_t load_source_gid(struct ibtwin_program *program, uint64_t address)
{
    enum {
        SOURCE_GID_OFFSET = 8
    };
    uint8_t grh[WIRE_GRH_BYTES];
    if (ibtwin_load(program, address, grh, sizeof grh))
        return 0;
    const uint8_t *ip = grh + ROCE_GRH_SOURCE_IP_OFFSET;
    return program->cluster->scenario->is_roce ? IP_GID_MARK | take_big_endian(&ip, IP_BYTES)
                                               : wire_gid_id(grh + SOURCE_GID_OFFSET);
}

static struct value evaluate_load(struct evaluation *evaluation, const struct expression *node)
{
    struct ibtwin_program *program = evaluation->frame->program;
    uint64_t address = (uint64_t)evaluate(evaluation, node->operands[0]).number;
    uint64_t bytes = node->kind == EXPRESSION_U64 ? sizeof(uint64_t) : 1;
    uint8_t byte = 0;
    if (node->kind == EXPRESSION_SGID)
        bytes = WIRE_GRH_BYTES;
    if (node->kind == EXPRESSION_ALL) {
        bytes = (uint64_t)evaluate(evaluation, node->operands[1]).number;
        byte = (uint8_t)evaluate(evaluation, node->operands[2]).number;
    }
    if (*evaluation->problem || bytes == 0)
        return plain(1);
    if (!is_readable(program, address, bytes))
        return fail(evaluation,
                    "%.*s reads %" PRId64 " bytes at 0x%" PRIx64 ", which no region of %s holds",
                    (int)node->text_bytes, node->text, (int64_t)bytes, address,
                    host_name(program->host));
    struct extent *loaded = &evaluation->loaded;
    *loaded = (struct extent){loaded->end ? min_u64(loaded->start, address) : address,
                              max_u64(loaded->end, address + bytes)};
    uint64_t word = 0;
    bool all = false;
    /* With the range checked, these fail only once the run is over. */
    if (node->kind == EXPRESSION_U64)
        return plain(ibtwin_load_u64(program, address, &word) ? 0 : (int64_t)word);
    if (node->kind == EXPRESSION_SGID)
        return plain((int64_t)load_source_gid(program, address));
    if (node->kind == EXPRESSION_U8)
        return plain(ibtwin_load(program, address, &byte, 1) ? 0 : byte);
    return plain(ibtwin_all_bytes(program, address, bytes, byte, &all) == IBTWIN_OK && all);
}

static struct value evaluate_random(struct evaluation *evaluation, const struct expression *node)
{
    int64_t limit = evaluate(evaluation, node->operands[0]).number;
    if (limit < 1)
        return fail(evaluation, "%.*s has the limit %" PRId64 ", with nothing below it to draw",
                    (int)node->text_bytes, node->text, limit);
    return plain((int64_t)ibtwin_random(evaluation->frame->program, (uint64_t)limit));
}

static struct value address_of_host(const struct hca *hca, enum expression_kind kind)
{
    return plain(kind == EXPRESSION_GID ? (int64_t)hca_gid_id(hca)
                                        : hca_visible_lid(hca, hca->port->lid));
}

static bool changes_apart_from_memory(enum expression_kind kind)
{
    return kind == EXPRESSION_VARIABLE || kind == EXPRESSION_NOW || kind == EXPRESSION_LKEY ||
           kind == EXPRESSION_RKEY || kind == EXPRESSION_WINDOW_RKEY || kind == EXPRESSION_QP_NUM ||
           kind == EXPRESSION_LID || kind == EXPRESSION_RANDOM;
}

struct value evaluate(struct evaluation *evaluation, const struct expression *expression)
{
    const struct frame *frame = evaluation->frame;
    const struct expression *const *operands = expression->operands;
    int64_t number = expression->number;
    evaluation->reads_more |= changes_apart_from_memory(expression->kind);
    switch (expression->kind) {
    case EXPRESSION_NUMBER:
        return plain(number);
    case EXPRESSION_EACH:
        return plain(frame->each_index);
    case EXPRESSION_COUNTER:
        return plain(frame->counters[number]);
    case EXPRESSION_VARIABLE:
        return plain(*frame->variables[number]);
    case EXPRESSION_FIELD:
        return plain(frame->fields[number]);
    case EXPRESSION_NOW:
        return (struct value){(int64_t)(ibtwin_now_ps(frame->program) / PS_PER_NS), 1, UNSET};
    case EXPRESSION_MEMBER:
        return evaluate_member(evaluation, expression);
    case EXPRESSION_REGION:
    case EXPRESSION_LKEY:
    case EXPRESSION_RKEY:
    case EXPRESSION_WINDOW_RKEY:
    case EXPRESSION_QP_NUM:
        return evaluate_resource(evaluation, expression);
    case EXPRESSION_LID:
    case EXPRESSION_GID:
        return address_of_host(&frame->program->cluster->hosts[number].hca, expression->kind);
    case EXPRESSION_SGID:
    case EXPRESSION_U64:
    case EXPRESSION_U8:
    case EXPRESSION_ALL:
        return evaluate_load(evaluation, expression);
    case EXPRESSION_RANDOM:
        return evaluate_random(evaluation, expression);
    case EXPRESSION_CHOOSE:
        return evaluate(evaluation, operands[evaluate_condition(evaluation, operands[0]) ? 1 : 2]);
    case EXPRESSION_AND:
        return plain(evaluate_condition(evaluation, operands[0]) &&
                     evaluate_condition(evaluation, operands[1]));
    case EXPRESSION_OR:
        return plain(evaluate_condition(evaluation, operands[0]) ||
                     evaluate_condition(evaluation, operands[1]));
    default:
        return evaluate_operator(evaluation, expression);
    }
}

static bool draws(const struct expression *node)
{
    for (size_t i = 0; i < EXPRESSION_MAX_OPERANDS && node->operands[i]; i++)
        if (draws(node->operands[i]))
            return true;
    return node->kind == EXPRESSION_RANDOM;
}

static bool is_worth_showing(const struct expression *node)
{
    if (node->kind == EXPRESSION_NUMBER) /* a param or a constant */
        return node->text_bytes && *node->text > '9';
    return node->kind < EXPRESSION_RANDOM && node->kind != EXPRESSION_MEMBER &&
           node->kind != EXPRESSION_REGION && !draws(node);
}

static void append_values(const struct frame *frame, const struct expression *node,
                          struct expression_text *out, size_t source_bytes)
{
    struct evaluation evaluation = {.frame = frame};
    int64_t number = is_worth_showing(node) ? evaluate(&evaluation, node).number : 0;
    if (is_worth_showing(node) && !*evaluation.problem) {
        char name[128];
        size_t used = strlen(out->text);
        snprintf(name, sizeof name, " %.*s =", (int)min_u64(node->text_bytes, 120), node->text);
        if (!strstr(out->text + source_bytes, name))
            snprintf(out->text + used, sizeof out->text - used, "%s%s %" PRId64,
                     used == source_bytes ? ", with" : ",", name, number);
    }
    for (size_t i = 0; i < EXPRESSION_MAX_OPERANDS && node->operands[i]; i++)
        append_values(frame, node->operands[i], out, source_bytes);
}

struct expression_text expression_with_values(const struct frame *frame,
                                              const struct expression *expression)
{
    struct expression_text out;
    snprintf(out.text, sizeof out.text, "%.*s",
             (int)min_u64(expression->text_bytes, sizeof out.text / 2), expression->text);
    size_t source_bytes = strlen(out.text);
    /* That a lone all() is false goes without saying. */
    if (expression->kind != EXPRESSION_ALL) {
        append_values(frame, expression, &out, source_bytes);
        return out;
    }
    for (size_t i = 0; i < EXPRESSION_MAX_OPERANDS && expression->operands[i]; i++)
        append_values(frame, expression->operands[i], &out, source_bytes);
    return out;
}
