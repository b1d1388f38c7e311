#include "fabric/topology/table_dump.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fabric/routing/routing.h"
#include "fabric/topology/scan.h"

static const struct finding_kind bad_tables = {
    "bad_tables", SEVERITY_ERROR,
    "Save the output of ibnetdiscover and dump_fts again, one straight after the other, while the "
    "subnet manager is idle. No route is guessed in place of a bad one."};
static const struct finding_kind tables_remapped = {
    "tables_remapped", SEVERITY_NOTE,
    "If the tables and the topology are of one fabric, saved at different times, check that its "
    "cabling has not changed in between."};

enum {
    LID_COUNT = WIRE_MAX_UNICAST_LID + 1,
    PORT_DIGITS = 3,
    /* A cell holds one of these, or its port plus 1. */
    CELL_UNLISTED = 0,
    CELL_IN_DOUBT = UINT16_MAX,
};

/* How a line names a host or a switch. Any part may be 0 or NULL. */
struct mention {
    uint64_t guid, lid;
    const char *name;
};

struct table {
    struct table *next;
    const char *file; /* or NULL */
    struct mention owner;
    struct entry *first_entry;
    uint64_t top_lid, last_lid;
    uint64_t stated_count; /* of entries, where the end gives it */
    uint32_t line, entry_count;
    bool has_end, has_count;
};

struct entry {
    struct entry *next;
    uint32_t line;
    uint16_t lid;
    uint8_t port;
};

struct reader {
    struct arena arena;
    const struct topology *topology;
    struct findings *findings;

    const char *file;
    uint32_t line;
    bool is_in_multicast_table;
    struct table *first_table, *last_table, *open_table;
    struct entry **entry_tail;
    struct mention *destinations; /* by the dump's LID; its `lid` is 0 if no table lists it */

    const struct node **by_guid;
    uint32_t *column_of_lid; /* the topology's LID, or a column past those if no node has it */
    uint32_t column_count;
    uint16_t **rows; /* for each switch, NULL until it has a table */
    uint32_t remapped_count;
};

struct place {
    char text[300];
};

static struct place place_of(const char *file, uint32_t line)
{
    struct place place;
    snprintf(place.text, sizeof place.text, "Line %u%s%s", line, file ? " of " : " of the tables",
             file ? file : "");
    return place;
}

static uint64_t number_after(char *text, const char *label, int base)
{
    char *at = strstr(text, label);
    uint64_t number = 0;
    return at && take_text(&at, label) && take_number(&at, base, &number) ? number : 0;
}

/* What lies between the first `open` and the last `close`, or NULL. */
static char *enclosed(char *text, char open, char close)
{
    char *first = strchr(text, open);
    char *last = strrchr(text, close);
    if (!first || !last || last <= first)
        return NULL;
    *last = '\0';
    return trimmed(first + 1);
}

static void report_damage(const struct reader *reader, const char *expected)
{
    findings_add(reader->findings, &bad_tables, "%s is damaged or cut short: expected %s.",
                 place_of(reader->file, reader->line).text, expected);
}

/* What follows "Unicast lids": "[0x0-0x2c] of switch Lid 2 guid 0x200000 (leaf0):". */
static void parse_heading(struct reader *reader, char *at)
{
    struct table *table = arena_alloc(&reader->arena, 1, sizeof *table);
    if (!table)
        return;
    *table = (struct table){.file = reader->file, .line = reader->line};
    uint64_t first_lid = 0;
    if (!take_text(&at, "[") || !take_number(&at, 0, &first_lid) || !take_text(&at, "-") ||
        !take_number(&at, 0, &table->top_lid) || !take_text(&at, "]"))
        report_damage(reader, "a range of LIDs, such as [0x0-0x2c]");
    char *name = enclosed(at, '(', ')');
    at[strcspn(at, "(")] = '\0';
    table->owner = (struct mention){number_after(at, "guid", 16), number_after(at, "Lid", 0),
                                    name && *name == '\'' ? enclosed(name, '\'', '\'') : name};
    *(reader->last_table ? &reader->last_table->next : &reader->first_table) = table;
    reader->open_table = reader->last_table = table;
    reader->entry_tail = &table->first_entry;
}

/* "0x0005 006", then perhaps ": (Channel Adapter portguid 0x100003: 'h1')". */
static void parse_entry(struct reader *reader, char *at, bool is_unended)
{
    uint64_t lid = 0;
    uint64_t port = 0;
    bool has_lid = take_number(&at, 16, &lid) && lid < LID_COUNT;
    size_t digits = strspn(at + strspn(at, BLANKS), "0123456789");
    /* The tools pad a port with zeros, so fewer digits at the very end are only its start. */
    if (!has_lid || !take_number(&at, 10, &port) || port > NO_ROUTE ||
        (*at ? !strchr(BLANKS ":#", *at) : is_unended && digits < PORT_DIGITS)) {
        report_damage(reader, "a unicast LID and a port, such as 0x0005 006");
        return;
    }
    struct table *table = reader->open_table;
    if (!table) {
        report_damage(reader, "\"Unicast lids\" and the switch above this route");
        return;
    }
    struct entry *entry = arena_alloc(&reader->arena, 1, sizeof *entry);
    if (!entry)
        return;
    *entry = (struct entry){.line = reader->line, .lid = (uint16_t)lid, .port = (uint8_t)port};
    *reader->entry_tail = entry;
    reader->entry_tail = &entry->next;
    table->entry_count++;
    table->last_lid = max_u64(table->last_lid, lid);
    if (port == 0 && !table->owner.lid)
        table->owner.lid = lid;
    struct mention *destination = &reader->destinations[lid];
    if (!destination->guid) {
        uint64_t guid = number_after(at, "portguid", 16);
        *destination = (struct mention){guid, lid, enclosed(at, '\'', '\'')};
    }
}

/* "44 valid lids dumped". Without "valid", the number need not be that of the lines. */
static bool parse_end(struct reader *reader, char *at)
{
    uint64_t count = 0;
    if (!take_number(&at, 10, &count))
        return false;
    bool has_count = take_text(&at, "valid");
    if (!take_text(&at, "lids dumped"))
        return false;
    if (reader->open_table) {
        reader->open_table->has_end = true;
        reader->open_table->has_count = has_count;
        reader->open_table->stated_count = count;
    }
    reader->open_table = NULL;
    return true;
}

static bool is_column_heading(char *at)
{
    return take_text(&at, "Lid") ? take_text(&at, "Out")
                                 : take_text(&at, "Port") && take_text(&at, "Info");
}

static void parse_line(struct reader *reader, char *line, bool is_unended)
{
    char *at = line;
    if (take_text(&at, TABLE_DUMP_FILE_MARK)) {
        reader->file = at;
        reader->line = 0;
        reader->open_table = NULL;
        reader->is_in_multicast_table = false;
    } else if (take_text(&at, "Unicast lids")) {
        reader->is_in_multicast_table = false;
        parse_heading(reader, at);
    } else if (reader->is_in_multicast_table || *line == '\0' || *line == '#') {
        return;
    } else if (strncmp(line, "0x", 2) == 0) {
        parse_entry(reader, line, is_unended);
    } else if (!parse_end(reader, line) && !is_column_heading(line)) {
        reader->is_in_multicast_table = take_text(&at, "Multicast mlids");
        note_ignored_line(reader->findings, place_of(reader->file, reader->line).text,
                          "a unicast table", line);
    }
}

static int compare_guids(const void *left, const void *right)
{
    const struct node *const *a = left;
    const struct node *const *b = right;
    return ((*a)->guid > (*b)->guid) - ((*a)->guid < (*b)->guid);
}

static uint32_t node_by_guid(const struct reader *reader, uint64_t guid)
{
    const struct node *wanted = &(struct node){.guid = guid};
    const struct node **found =
        bsearch(&wanted, reader->by_guid, topology_node_count(reader->topology),
                sizeof *reader->by_guid, compare_guids);
    return found ? (uint32_t)(*found - reader->topology->nodes) : NO_NODE;
}

/* A LID is the weakest sign, since a subnet manager can give out others. */
static uint32_t node_mentioned(const struct reader *reader, const struct mention *mention)
{
    const struct topology *topology = reader->topology;
    uint32_t node = node_by_guid(reader, mention->guid);
    if (node == NO_NODE && mention->name)
        node = topology_find(topology, mention->name);
    return node;
}

static uint32_t node_at_lid(const struct topology *topology, uint64_t lid)
{
    return lid < topology->lid_limit ? topology->node_by_lid[lid] : NO_NODE;
}

/* A node's LIDs in the dump stand, in rising order, for its LIDs in the topology. */
static bool map_lids(struct reader *reader)
{
    const struct topology *topology = reader->topology;
    uint32_t *mapped_counts =
        arena_alloc(&reader->arena, topology_node_count(topology), sizeof *mapped_counts);
    if (!mapped_counts)
        return false;
    reader->column_count = topology->lid_limit;
    for (uint32_t lid = 1; lid < LID_COUNT; lid++) {
        uint32_t node = reader->destinations[lid].lid
                            ? node_mentioned(reader, &reader->destinations[lid])
                            : NO_NODE;
        if (node == NO_NODE)
            continue;
        uint32_t own = topology->nodes[node].lid + mapped_counts[node]++;
        reader->column_of_lid[lid] =
            node_at_lid(topology, own) == node ? own : reader->column_count++;
        reader->remapped_count += mapped_counts[node] == 1 && own != lid;
    }
    for (uint32_t lid = 1; lid < LID_COUNT; lid++) {
        if (!reader->destinations[lid].lid || reader->column_of_lid[lid])
            continue;
        uint32_t node = node_at_lid(topology, lid);
        bool is_free = node != NO_NODE && lid >= topology->nodes[node].lid + mapped_counts[node];
        reader->column_of_lid[lid] = is_free ? lid : reader->column_count++;
    }
    return true;
}

static void check_length(const struct reader *reader, const struct table *table, const char *name)
{
    if (!table->has_end && (table->last_lid < table->top_lid || !table->entry_count))
        findings_add(reader->findings, &bad_tables,
                     "%s starts the table of \"%s\", which is cut short: it ends at LID %" PRIu64
                     " of %" PRIu64 ".",
                     place_of(table->file, table->line).text, name, table->last_lid,
                     table->top_lid);
    else if (table->has_count && table->stated_count != table->entry_count)
        findings_add(reader->findings, &bad_tables,
                     "%s starts the table of \"%s\", which lists %u routes but counts %" PRIu64 ".",
                     place_of(table->file, table->line).text, name, table->entry_count,
                     table->stated_count);
}

static void enter(const struct reader *reader, const struct table *table, const struct node *owner,
                  const struct entry *entry, uint16_t *cell)
{
    if (*cell == CELL_IN_DOUBT || *cell == entry->port + 1)
        return;
    bool is_listed = *cell != CELL_UNLISTED;
    bool is_port = entry->port <= owner->port_count || entry->port == NO_ROUTE;
    if (is_listed)
        findings_add(reader->findings, &bad_tables,
                     "%s sends LID %u out of port %u of \"%s\", but an earlier line gives port %d.",
                     place_of(table->file, entry->line).text, entry->lid, entry->port, owner->name,
                     *cell - 1);
    else if (!is_port)
        findings_add(reader->findings, &bad_tables,
                     "%s sends LID %u out of port %u of \"%s\", which has %u ports.",
                     place_of(table->file, entry->line).text, entry->lid, entry->port, owner->name,
                     owner->port_count);
    *cell = is_listed || !is_port ? CELL_IN_DOUBT : (uint16_t)(entry->port + 1);
}

static uint32_t owner_of(const struct reader *reader, const struct table *table)
{
    const struct topology *topology = reader->topology;
    uint32_t node = node_mentioned(reader, &table->owner);
    bool is_by_lid = node == NO_NODE;
    if (is_by_lid)
        node = node_at_lid(topology, table->owner.lid);
    if (node == NO_NODE || topology_is_host(topology, node)) {
        findings_add(reader->findings, &bad_tables,
                     "%s starts a table for GUID 0x%016" PRIx64 " and LID %" PRIu64
                     ", but the topology has no such switch.",
                     place_of(table->file, table->line).text, table->owner.guid, table->owner.lid);
        return NO_NODE;
    }
    if (is_by_lid && table->owner.guid)
        findings_add(reader->findings, &tables_remapped,
                     "%s starts a table for the unknown GUID 0x%016" PRIx64
                     ". By its LID it is taken for that of \"%s\".",
                     place_of(table->file, table->line).text, table->owner.guid,
                     topology->nodes[node].name);
    return node;
}

static void enter_table(struct reader *reader, const struct table *table)
{
    uint32_t node = owner_of(reader, table);
    if (node == NO_NODE)
        return;
    const struct node *owner = &reader->topology->nodes[node];
    uint16_t **row = &reader->rows[node - reader->topology->host_count];
    if (!*row)
        *row = arena_alloc(&reader->arena, reader->column_count, sizeof **row);
    check_length(reader, table, owner->name);
    for (const struct entry *entry = table->first_entry; *row && entry; entry = entry->next)
        if (entry->lid)
            enter(reader, table, owner, entry, &(*row)[reader->column_of_lid[entry->lid]]);
}

static void copy_rows(const struct reader *reader, uint8_t *tables)
{
    const struct topology *topology = reader->topology;
    memset(tables, NO_ROUTE, (size_t)topology->switch_count * topology->lid_limit);
    for (uint32_t i = 0; i < topology->switch_count; i++) {
        const uint16_t *row = reader->rows[i];
        if (!row)
            findings_add(reader->findings, &bad_tables, "There is no table for the switch \"%s\".",
                         topology->nodes[topology->host_count + i].name);
        for (uint32_t lid = 1; row && lid < topology->lid_limit; lid++)
            if (row[lid] != CELL_UNLISTED && row[lid] != CELL_IN_DOUBT)
                tables[(size_t)i * topology->lid_limit + lid] = (uint8_t)(row[lid] - 1);
    }
    if (reader->remapped_count)
        findings_add(reader->findings, &tables_remapped,
                     "The tables and the topology give different LIDs to %u of the hosts and "
                     "switches. Their routes are matched by GUID, or else by name.",
                     reader->remapped_count);
}

static bool read_tables(struct reader *reader, uint8_t *tables, const char *text,
                        struct error *error)
{
    const struct topology *topology = reader->topology;
    struct arena *arena = &reader->arena;
    uint32_t node_count = topology_node_count(topology);
    char *rest = scannable_copy(arena, text);
    reader->destinations = arena_alloc(arena, LID_COUNT, sizeof *reader->destinations);
    reader->column_of_lid = arena_alloc(arena, LID_COUNT, sizeof *reader->column_of_lid);
    reader->by_guid = arena_alloc(arena, node_count, sizeof *reader->by_guid);
    reader->rows = arena_alloc(arena, topology->switch_count, sizeof *reader->rows);
    while (rest && !arena->failed) {
        char *line = take_line(&rest);
        reader->line++;
        parse_line(reader, line,
                   !rest || strncmp(rest, TABLE_DUMP_FILE_MARK, strlen(TABLE_DUMP_FILE_MARK)) == 0);
    }
    if (arena->failed)
        return error_out_of_memory(error);
    if (!reader->first_table)
        return error_input(error, "no line starts \"Unicast lids\"; give the output of dump_fts or "
                                  "ibroute, or opensm-lfts.dump");
    for (uint32_t i = 0; i < node_count; i++)
        reader->by_guid[i] = &topology->nodes[i];
    qsort(reader->by_guid, node_count, sizeof *reader->by_guid, compare_guids);
    if (!map_lids(reader))
        return error_out_of_memory(error);
    for (const struct table *table = reader->first_table; table; table = table->next)
        enter_table(reader, table);
    copy_rows(reader, tables);
    return !arena->failed || error_out_of_memory(error);
}

bool table_dump_read(uint8_t *tables, const struct topology *topology, const char *text,
                     struct findings *findings, struct error *error)
{
    struct reader reader = {.topology = topology, .findings = findings};
    bool ok = read_tables(&reader, tables, text, error);
    arena_free(&reader.arena);
    return ok;
}
