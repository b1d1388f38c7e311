#include "runner/report/port_status.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "fabric/control.h"
#include "fabric/topology/scan.h"
#include "runner/scenario/quantity.h"
#include "runner/scenario/text_file.h"

const char *port_state_name(enum port_state state)
{
    static const char *const names[] = {[PORT_DOWN] = "Down",
                                        [PORT_INIT] = "Initializing",
                                        [PORT_ARMED] = "Armed",
                                        [PORT_ACTIVE] = "Active"};
    return names[state];
}

struct port_status port_status_after_run(const struct world *world, struct cable_end end)
{
    const struct network *network = world_network(world);
    const struct topology *topology = network->topology;
    if (topology->cables[topology->nodes[end.node].ports[end.port].cable]
            .settings.speed.is_ethernet)
        return (struct port_status){.end = end,
                                    .state = network_port_state(network, end),
                                    .counters = world_port_counters(world, end.node, end.port)};
    return (struct port_status){
        .end = end,
        .state = network_port_state(network, end),
        .lid = network_lid(network, end.node),
        .sm_lid = world_sm_lid(world, end.node),
        .lmc = topology_is_host(topology, end.node) ? network->hosts[end.node].port.lmc : 0,
        .runs_manager = world_runs_manager(world, end.node),
        .counters = world_port_counters(world, end.node, end.port),
    };
}

static struct port_status status_at_start(const struct scenario *scenario, struct cable_end end)
{
    const struct topology *topology = &scenario->topology;
    if (scenario->is_roce)
        return (struct port_status){.end = end, .state = PORT_ACTIVE};
    struct port_status status = {
        .end = end, .state = PORT_INIT, .runs_manager = sm_runs_on(&scenario->sm, end.node)};
    if (scenario->sm.is_cold)
        return status;
    status.state = PORT_ACTIVE;
    status.lid = topology->nodes[end.node].lid;
    status.sm_lid = topology->nodes[scenario->sm.hosts[0]].lid;
    status.lmc = topology_is_host(topology, end.node) ? topology->lmc : 0;
    return status;
}

bool port_statuses_at_start(struct port_statuses *statuses, const struct scenario *scenario,
                            struct arena *arena)
{
    const struct topology *topology = &scenario->topology;
    *statuses = (struct port_statuses){
        .ports = arena_alloc(arena, 2 * (size_t)topology->cable_count, sizeof *statuses->ports)};
    for (uint32_t node = 0; statuses->ports && node < topology_node_count(topology); node++)
        for (uint32_t port = 1; port <= topology->nodes[node].port_count; port++)
            if (topology->nodes[node].ports[port].peer.node != NO_NODE)
                statuses->ports[statuses->count++] =
                    status_at_start(scenario, (struct cable_end){node, (uint8_t)port});
    return statuses->ports != NULL;
}

enum {
    MAX_COLUMNS = 64,
    MAX_TABLE_MIB = 1024,
};

struct row {
    char *cells[MAX_COLUMNS];
    uint32_t count;
};

/* Takes the quotes off in place, and leaves `*text` at the next row. */
static struct row take_row(char **text, char separator)
{
    struct row row = {.count = 0};
    char *from = *text;
    for (char ending = separator; ending == separator;) {
        char *to = from += strspn(from, " ");
        if (row.count < MAX_COLUMNS)
            row.cells[row.count++] = to;
        for (bool is_quoted = false; *from && (is_quoted || (*from != separator && *from != '\n'));
             from++) {
            if (*from == '"' && !(is_quoted && from[1] == '"'))
                is_quoted = !is_quoted;
            else
                *to++ = *(from += *from == '"');
        }
        ending = *from;
        from += ending != '\0';
        *to = '\0';
    }
    *text = from;
    return row;
}

/* One with no cells at the end of the text. */
static struct row take_filled_row(char **text, char separator, uint32_t *row_number)
{
    while (**text) {
        bool is_empty = strchr("\n", (*text)[strspn(*text, BLANKS ",;")]) != NULL;
        struct row row = take_row(text, separator);
        ++*row_number;
        if (!is_empty)
            return row;
    }
    return (struct row){.count = 0};
}

struct table {
    struct row header, row;
    const char *absent_column; /* the first that the header lacks */
    const char *bad_column;    /* the first whose cell was missing or made no sense */
};

static void check_cell(struct table *table, const char *column, bool is_good)
{
    if (!is_good && !table->bad_column)
        table->bad_column = column;
}

static const char *text_cell(struct table *table, const char *column)
{
    for (uint32_t i = 0; i < table->header.count; i++)
        if (strcasecmp(table->header.cells[i], column) == 0)
            return i < table->row.count ? trimmed(table->row.cells[i]) : "";
    if (!table->absent_column)
        table->absent_column = column;
    return "";
}

static uint64_t integer_cell(struct table *table, const char *column, uint64_t most)
{
    uint64_t value = 0;
    check_cell(table, column,
               quantity_parse(text_cell(table, column), DIMENSION_NONE, &value) && value <= most);
    return value;
}

/* The writer may have put an apostrophe in front, and the reader changes line ends and blanks. */
static bool is_name_of(const char *cell, const struct node *node)
{
    return strcmp(cell, node->name) == 0 || (*cell == '\'' && strcmp(cell + 1, node->name) == 0) ||
           strchr(node->name, '\r') || strspn(node->name, BLANKS) ||
           (*node->name && strchr(BLANKS, node->name[strlen(node->name) - 1]));
}

static void read_status(struct table *table, const struct topology *topology,
                        struct port_status *status)
{
    check_cell(table, "node",
               is_name_of(text_cell(table, "node"), &topology->nodes[status->end.node]));
    check_cell(table, "port",
               integer_cell(table, "port", UINT8_MAX) == port_number(topology, status->end));
    status->state = PORT_ACTIVE;
    const char *state = text_cell(table, "state");
    while (status->state > PORT_DOWN && strcasecmp(state, port_state_name(status->state)) != 0)
        status->state--;
    check_cell(table, "state", strcasecmp(state, port_state_name(status->state)) == 0);
    status->lid = (uint16_t)integer_cell(table, "lid", UINT16_MAX);
    status->lmc = (uint8_t)integer_cell(table, "lmc", UINT8_MAX);
    status->sm_lid = (uint16_t)integer_cell(table, "sm_lid", UINT16_MAX);
    status->runs_manager = integer_cell(table, "runs_sm", 1);
    struct port_counters *counters = &status->counters;
    counters->xmit_words = integer_cell(table, "PortXmitData", UINT64_MAX);
    counters->rcv_words = integer_cell(table, "PortRcvData", UINT64_MAX);
    counters->xmit_packets = integer_cell(table, "PortXmitPkts", UINT64_MAX);
    counters->rcv_packets = integer_cell(table, "PortRcvPkts", UINT64_MAX);
    counters->xmit_wait_ticks = integer_cell(table, "PortXmitWait", UINT64_MAX);
    counters->rcv_errors = integer_cell(table, "PortRcvErrors", UINT64_MAX);
    counters->rcv_switch_relay_errors = integer_cell(table, "PortRcvSwitchRelayErrors", UINT64_MAX);
    counters->xmit_discards = integer_cell(table, "PortXmitDiscards", UINT64_MAX);
    counters->link_downed = integer_cell(table, "LinkDownedCounter", UINT64_MAX);
    counters->pkey_violations = integer_cell(table, "P_KeyViolations", UINT64_MAX);
}

bool port_statuses_read(struct port_statuses *statuses, const struct topology *topology,
                        const char *path, struct arena *arena, struct error *error)
{
    struct text_file file;
    if (!text_file_read_within(&file, path, MAX_TABLE_MIB, arena, error))
        return error_at(error, "%s", path);
    /* A spreadsheet may have saved it again, with the separator of its locale. */
    char separator = file.text[strcspn(file.text, ",;\t")];
    if (!separator)
        separator = ',';
    uint32_t row_number = 0;
    struct table table = {.header = take_filled_row(&file.text, separator, &row_number)};
    for (uint32_t i = 0; i < table.header.count; i++)
        trimmed(table.header.cells[i]);
    for (uint32_t i = 0; i < statuses->count; i++) {
        table.row = take_filled_row(&file.text, separator, &row_number);
        if (!table.row.count)
            return error_input(error,
                               "%s: it is cut short, with %" PRIu32
                               " of %zu ports; run this folder's scenario.json again",
                               path, i, (size_t)statuses->count);
        read_status(&table, topology, &statuses->ports[i]);
        if (table.absent_column && table.bad_column &&
            strcmp(table.absent_column, table.bad_column) == 0)
            return error_input(
                error,
                "%s: its first row names no column %s; run this folder's scenario.json again", path,
                table.absent_column);
        if (table.bad_column)
            return error_input(error,
                               "%s: row %" PRIu32 ", %s: got %s, which no run of this folder's "
                               "scenario.json writes; run it again",
                               path, row_number, table.bad_column,
                               json_quote(text_cell(&table, table.bad_column)).text);
    }
    return true;
}
