#include "fabric/topology/opensm_conf.h"

#include <string.h>
#include <strings.h>

#include "fabric/topology/scan.h"

static const struct finding_kind qos_setting_unused = {
    "qos_setting_unused", SEVERITY_WARNING,
    "One map and one pair of tables serve every port. To see what other values do, give them "
    "beside fabric.qos.file."};

enum {
    DEFAULT_WEIGHT = 4,
    ALL_OPERATIONAL_VLS = 5, /* as PortInfo counts them: n stands for 2^(n - 1) VLs */
};

/* A switch's own port and a router's carry no simulated data, so their settings do not matter. */
enum port_type {
    PORT_ANY,
    PORT_ADAPTER,
    PORT_SWITCH,
    PORT_TYPE_COUNT,
};
static const char *const prefixes[PORT_TYPE_COUNT] = {"qos_", "qos_ca_", "qos_swe_"};

enum setting {
    SETTING_SL2VL,
    SETTING_HIGH,
    SETTING_LOW,
    SETTING_HIGH_LIMIT,
    SETTING_MAX_VLS,
    SETTING_COUNT,
};
static const struct {
    const char *name, *unset, *remedy;
} settings[SETTING_COUNT] = {
    {"sl2vl", "(null)", "up to 16 VLs from 0 to 15, such as 0,1,2"},
    {"vlarb_high", "(null)", "up to 64 of VL:WEIGHT, with VLs to 14 and weights to 255"},
    {"vlarb_low", "(null)", "up to 64 of VL:WEIGHT, with VLs to 14 and weights to 255"},
    {"high_limit", "-1", "a number from 0 to 255"},
    {"max_vls", "0", "a number from 1 to 15"},
};

struct value {
    const char *key;
    char *text; /* NULL where the file leaves it unset */
    uint32_t line;
};

struct conf {
    struct value values[PORT_TYPE_COUNT][SETTING_COUNT];
    struct value qos, max_op_vls;
    bool has_qos_key;
};

struct port_settings {
    struct qos qos;
    uint64_t max_vls;
};

struct qos opensm_default_qos(void)
{
    struct qos qos = qos_usual();
    qos.has_tables = true;
    qos.high.entries[qos.high.count++] = (struct vl_weight){0, DEFAULT_WEIGHT};
    for (uint32_t vl = 1; vl < VL_MANAGEMENT; vl++)
        qos.low.entries[qos.low.count++] = (struct vl_weight){(uint8_t)vl, DEFAULT_WEIGHT};
    return qos;
}

static void keep_line(struct conf *conf, char *line, uint32_t number)
{
    line[strcspn(line, "#")] = '\0';
    char *text = line + strcspn(line, BLANKS);
    if (*text)
        *text++ = '\0';
    text += strspn(text, BLANKS "\"'");
    text[strcspn(text, "\"'")] = '\0';
    struct value value = {line, trimmed(text), number};
    conf->has_qos_key |= strncmp(line, "qos", strlen("qos")) == 0;
    if (strcmp(line, "qos") == 0)
        conf->qos = value;
    if (strcmp(line, "max_op_vls") == 0)
        conf->max_op_vls = value;
    for (uint32_t i = 0; i < PORT_TYPE_COUNT * SETTING_COUNT; i++) {
        char *key = line;
        enum setting setting = i % SETTING_COUNT;
        if (take_text(&key, prefixes[i / SETTING_COUNT]) &&
            strcmp(key, settings[setting].name) == 0)
            conf->values[i / SETTING_COUNT][setting] =
                strcmp(value.text, settings[setting].unset) == 0 ? (struct value){0} : value;
    }
}

static bool take_at_most(char **at, uint64_t max, uint64_t *number)
{
    return take_number(at, 0, number) && *number <= max;
}

/* As in OpenSM, the SLs after the end of the list go to VL 0. */
static bool parse_map(char *at, uint8_t *vl_of_sl)
{
    memset(vl_of_sl, 0, WIRE_SL_COUNT);
    for (uint32_t sl = 0; *at; sl++) {
        uint64_t vl = 0;
        if (sl == WIRE_SL_COUNT || !take_at_most(&at, VL_MANAGEMENT, &vl) ||
            !(take_text(&at, ",") || !*at))
            return false;
        vl_of_sl[sl] = (uint8_t)vl;
    }
    return true;
}

static bool parse_table(char *at, struct vl_table *table)
{
    *table = (struct vl_table){0};
    for (uint32_t listed = 0; *at; listed++) {
        uint64_t vl = 0;
        uint64_t weight = 0;
        if (listed == QOS_TABLE_ENTRIES || !take_at_most(&at, VL_MANAGEMENT - 1, &vl) ||
            !take_text(&at, ":") || !take_at_most(&at, UINT8_MAX, &weight) ||
            !(take_text(&at, ",") || !*at))
            return false;
        if (weight)
            table->entries[table->count++] = (struct vl_weight){(uint8_t)vl, (uint8_t)weight};
    }
    return true;
}

static bool parse_setting(enum setting setting, char *at, struct port_settings *port)
{
    uint64_t limit = 0;
    if (!*at)
        return false;
    if (setting == SETTING_SL2VL)
        return parse_map(at, port->qos.vl_of_sl);
    if (setting == SETTING_HIGH || setting == SETTING_LOW)
        return parse_table(at, setting == SETTING_HIGH ? &port->qos.high : &port->qos.low);
    if (setting == SETTING_MAX_VLS)
        return take_at_most(&at, VL_MANAGEMENT, &port->max_vls) && !*at;
    bool is_number = take_at_most(&at, UINT8_MAX, &limit) && !*at;
    port->qos.high_limit = (uint8_t)limit;
    return is_number;
}

static bool refuse(const struct value *value, const char *remedy, struct error *error)
{
    return error_input(error, "line %u: %s is \"%.200s\"; use %s", value->line, value->key,
                       value->text, remedy);
}

static const struct value *value_for(const struct conf *conf, enum port_type type,
                                     enum setting setting)
{
    return &conf->values[conf->values[type][setting].text ? type : PORT_ANY][setting];
}

static bool resolve(const struct conf *conf, enum port_type type, struct port_settings *port,
                    struct error *error)
{
    *port = (struct port_settings){.qos = opensm_default_qos()};
    for (enum setting setting = 0; setting < SETTING_COUNT; setting++) {
        const struct value *value = value_for(conf, type, setting);
        if (value->text && !parse_setting(setting, value->text, port))
            return refuse(value, settings[setting].remedy, error);
    }
    return true;
}

/* OpenSM folds the VLs that a port does not run onto those that it does. */
static bool fold_vls(const struct value *max_op_vls, struct qos *qos, struct error *error)
{
    uint64_t code = ALL_OPERATIONAL_VLS;
    char *at = max_op_vls->text;
    if (at && (!take_at_most(&at, ALL_OPERATIONAL_VLS, &code) || *at || code == 0))
        return refuse(max_op_vls, "1 (VL 0), 2 (VLs 0 and 1), 3 (0 to 3), 4 (0 to 7) or 5", error);
    uint8_t mask = (uint8_t)((1U << (code - 1)) - 1);
    for (uint32_t sl = 0; sl < WIRE_SL_COUNT; sl++)
        if (qos->vl_of_sl[sl] != VL_MANAGEMENT)
            qos->vl_of_sl[sl] &= mask;
    for (uint32_t i = 0; i < QOS_TABLE_ENTRIES; i++) {
        qos->high.entries[i].vl &= mask;
        qos->low.entries[i].vl &= mask;
    }
    return true;
}

static void report_unused(const struct conf *conf, const struct port_settings *switches,
                          const struct qos *adapters, struct findings *findings)
{
    const struct qos *used = &switches->qos;
    const bool differs[SETTING_COUNT] = {
        [SETTING_SL2VL] = memcmp(used->vl_of_sl, adapters->vl_of_sl, WIRE_SL_COUNT) != 0,
        [SETTING_HIGH] = memcmp(&used->high, &adapters->high, sizeof used->high) != 0,
        [SETTING_LOW] = memcmp(&used->low, &adapters->low, sizeof used->low) != 0,
        [SETTING_HIGH_LIMIT] = used->high_limit != adapters->high_limit,
    };
    for (enum setting setting = 0; setting < SETTING_COUNT; setting++) {
        const struct value *own = &conf->values[PORT_ADAPTER][setting];
        if (differs[setting])
            findings_add(findings, &qos_setting_unused,
                         "Line %u of the OpenSM configuration makes %s differ between adapters and "
                         "switches. The switches' value is used for both.",
                         own->text ? own->line : conf->values[PORT_SWITCH][setting].line,
                         settings[setting].name);
    }
    for (uint32_t sl = 0; switches->max_vls && sl < WIRE_SL_COUNT; sl++) {
        if (used->vl_of_sl[sl] < switches->max_vls || used->vl_of_sl[sl] == VL_MANAGEMENT)
            continue;
        findings_add(findings, &qos_setting_unused,
                     "Line %u of the OpenSM configuration sets max_vls, but SL %u maps to VL %u, "
                     "beyond it. The map is used as it is.",
                     value_for(conf, PORT_SWITCH, SETTING_MAX_VLS)->line, sl, used->vl_of_sl[sl]);
        break;
    }
}

static bool read_conf(struct qos *qos, bool *is_enabled, char *rest, struct findings *findings,
                      struct error *error)
{
    struct conf conf = {0};
    for (uint32_t line = 1; rest; line++)
        keep_line(&conf, take_line(&rest), line);
    if (!conf.has_qos_key)
        return error_input(error, "no line starts with qos; give a file such as opensm -c writes");
    *is_enabled = conf.qos.text && strcasecmp(conf.qos.text, "TRUE") == 0;
    if (conf.qos.text && !*is_enabled && strcasecmp(conf.qos.text, "FALSE") != 0)
        return refuse(&conf.qos, "TRUE or FALSE", error);
    struct port_settings switches;
    struct port_settings adapters;
    if (!resolve(&conf, PORT_SWITCH, &switches, error) ||
        !resolve(&conf, PORT_ADAPTER, &adapters, error) ||
        !fold_vls(&conf.max_op_vls, &switches.qos, error) ||
        !fold_vls(&conf.max_op_vls, &adapters.qos, error))
        return false;
    if (*is_enabled)
        report_unused(&conf, &switches, &adapters.qos, findings);
    *qos = switches.qos;
    return true;
}

bool opensm_conf_read(struct qos *qos, bool *is_enabled, const char *text,
                      struct findings *findings, struct error *error)
{
    struct arena arena = {0};
    char *copy = scannable_copy(&arena, text);
    bool ok = copy ? read_conf(qos, is_enabled, copy, findings, error) : error_out_of_memory(error);
    arena_free(&arena);
    return ok;
}
