/* The step that changes a QP's state and attributes. */
#include "runner/scenario/scalar.h"
#include "runner/scenario/step_keys.h"

/* As in `connections`, whose key says what it accepts. */
static cJSON *read_fixed(struct reader *reader, const struct key *key, const struct item *item,
                         struct qp_change *change)
{
    struct connection_end end = {0};
    cJSON *resolved = (key->read ? key->read : read_by_type)(reader, key, item, &end);
    if (!resolved)
        return NULL;
    struct scenario *scenario = reader->scenario;
    if (key->offset == offsetof(struct connection_end, sl))
        scenario->program_sls |= connection_end_sl_bit(&end);
    scenario->document->largest_mtu_bytes =
        (uint32_t)max_u64(scenario->document->largest_mtu_bytes, end.path_mtu);
    change->value = operand_new(reader, &(struct key){.name = key->name},
                                expression_number(reader, (int64_t)scalar_load(key, &end)));
    return change->value ? resolved : NULL;
}

static cJSON *read_change(struct reader *reader, const struct key *key, const struct item *item,
                          void *target)
{
    struct step *step = target;
    const struct key *attribute = section_find_key(reader, &own_end_section, item);
    struct qp_change *change = arena_alloc(reader->arena, 1, sizeof *change);
    if (!change)
        return NULL;
    *change = (struct qp_change){step->changes, key->tag, attribute->offset, NULL};
    step->changes = change;
    if (key->type != VALUE_EXPRESSION || scalar_is_word(item->json, attribute->word))
        return read_fixed(reader, attribute, item, change);
    const struct key operand = {key->name, .max = attribute->max, FIELD(struct qp_change, value)};
    return read_operand(reader, &operand, item, change);
}

#define CHANGE(name, type, mask)                                                                   \
    {                                                                                              \
        name, type, .help = "as for a connection", .tag = (mask), .read = read_change              \
    }

/* The fabric is sized for the SLs and MTUs in use, so those must be known before the run. */
static const struct key modify_qp_keys[] = {
    {"modify_qp", VALUE_TEXT, .help = "the name of a connection", .tag = SYMBOL_CONNECTION,
     STEP(connection), .read = read_member},
    CHANGE("state", VALUE_CHOICE, IBTWIN_QP_STATE),
    CHANGE("access", VALUE_LIST, IBTWIN_QP_ACCESS_FLAGS),
    CHANGE("path_mtu", VALUE_SIZE, IBTWIN_QP_PATH_MTU),
    CHANGE("sl", VALUE_INTEGER, IBTWIN_QP_AV),
    CHANGE("path_bits", VALUE_INTEGER, IBTWIN_QP_AV),
    CHANGE("dlid", VALUE_EXPRESSION, IBTWIN_QP_AV),
    {"dgid", VALUE_EXPRESSION, .help = "as for a connection", STEP(dgid), .read = read_gid_operand},
    {"is_global", VALUE_EXPRESSION, .help = "as for a connection", STEP(is_global),
     .read = read_grh_operand},
    CHANGE("dest_qp_num", VALUE_EXPRESSION, IBTWIN_QP_DEST_QPN),
    CHANGE("qkey", VALUE_EXPRESSION, IBTWIN_QP_QKEY),
    CHANGE("sq_psn", VALUE_EXPRESSION, IBTWIN_QP_SQ_PSN),
    CHANGE("rq_psn", VALUE_EXPRESSION, IBTWIN_QP_RQ_PSN),
    CHANGE("timeout", VALUE_EXPRESSION, IBTWIN_QP_TIMEOUT),
    CHANGE("retry_cnt", VALUE_EXPRESSION, IBTWIN_QP_RETRY_CNT),
    CHANGE("rnr_retry", VALUE_EXPRESSION, IBTWIN_QP_RNR_RETRY),
    CHANGE("min_rnr_timer", VALUE_EXPRESSION, IBTWIN_QP_MIN_RNR_TIMER),
    CHANGE("max_rd_atomic", VALUE_EXPRESSION, IBTWIN_QP_MAX_QP_RD_ATOMIC),
    CHANGE("max_dest_rd_atomic", VALUE_EXPRESSION, IBTWIN_QP_MAX_DEST_RD_ATOMIC),
    {"en_sqd_async_notify", VALUE_EXPRESSION, .help = "whether draining raises SQ_DRAINED",
     OPERAND(value)},
};
const struct section modify_qp_section = {KEYS(modify_qp_keys), .like = &own_end_section,
                                          .overrides = true};
