#include "runner/scenario/scenario.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fabric/topology/dump.h"
#include "fabric/topology/scan.h"
#include "model/time.h"
#include "runner/scenario/changes.h"
#include "runner/scenario/json_parse.h"
#include "runner/scenario/params.h"
#include "runner/scenario/sections.h"
#include "runner/scenario/text_file.h"

#define SCENARIO(member) FIELD(struct scenario, member)

static cJSON *read_version(struct reader *reader, const struct key *key, const struct item *item,
                           void *target)
{
    cJSON *resolved = read_by_type(reader, key, item, target);
    if (!resolved)
        return REFUSE_VALUE(reader, item, "1, or a newer ibtwin for a newer scenario");
    return resolved;
}

static void warn_of_rnr_timer(struct scenario *scenario, const char *name,
                              const struct connection_end *end, const char *where)
{
    static const struct finding_kind rnr_timer_zero = {
        "rnr_timer_zero", SEVERITY_WARNING,
        "Use min_rnr_timer 1 for the shortest wait (10 us), or the usual 12 (640 us)."};
    if (connection_end_is_reliable(end) && end->min_rnr_timer == 0)
        findings_add(&scenario->findings, &rnr_timer_zero,
                     "%s: min_rnr_timer 0 at %s asks for the longest RNR wait, 655 ms.", name,
                     where);
}

static void warn_of_rnr_timers(struct scenario *scenario)
{
    const struct node *nodes = scenario->topology.nodes;
    for (uint32_t i = 0; i < 2 * scenario->connection_count; i++) {
        const struct connection_description *connection = &scenario->connections[i / 2];
        const struct connection_side *side = &connection->sides[i % 2];
        warn_of_rnr_timer(scenario, connection->name, &side->attributes, nodes[side->host].name);
    }
    for (uint32_t i = 0; i < scenario->traffic_count; i++) {
        const struct connection_attributes *ends = &scenario->traffic[i].connection;
        for (uint32_t host = 0; host < (ends->by_host ? scenario->topology.host_count : 1); host++)
            warn_of_rnr_timer(scenario, scenario->traffic[i].name, connection_end_at(ends, host),
                              ends->by_host ? nodes[host].name : "every host");
    }
}

static bool check_whole(struct reader *reader, const struct item *item, void *target)
{
    reader->scenario->largest_mtu_bytes = reader->scenario->document->largest_mtu_bytes;
    warn_of_rnr_timers(target);
    return check_buffers(reader, item) && list_pds(reader) && changes_check_params(reader);
}

static const struct key scenario_keys[] = {
    {"$schema", VALUE_TEXT, KEY_NO_DEFAULT, .help = "for editors: a file that ibtwin schema wrote"},
    {"version", VALUE_INTEGER, .help = "the version of this format", .fallback = "1", .min = 1,
     .max = 1, .read = read_version},
    {"description", VALUE_TEXT, .help = "what the scenario shows", .fallback = "",
     SCENARIO(description)},
    {"source", VALUE_TEXT, KEY_NO_DEFAULT, .help = "the report that it reproduces",
     SCENARIO(source)},
    {"seed", VALUE_INTEGER, .help = "the seed of every random draw", .fallback = "1",
     .max = UINT64_MAX, SCENARIO(seed)},
    {"time_limit", VALUE_TIME, .help = "the simulated time at which to stop", .fallback = "none",
     .word = "none", .word_value = TIME_NEVER, .min = 1, .max = TIME_MAX_PS,
     SCENARIO(time_limit_ps)},
    {"params", VALUE_MAP, .help = "values that \"$NAME\" stands for"},
    {"fabric", VALUE_OBJECT, KEY_REQUIRED,
     .help = "the network, such as {\"topology\": {\"kind\": \"direct\"}}",
     .section = &fabric_section, .read = read_fabric},
    {"hca", VALUE_OBJECT, .help = "the adapter of every host", .section = &hca_section,
     .read = read_hca},
    {"hosts", VALUE_MAP, .help = "for a name, glob or range, what differs at those hosts",
     .section = &host_section, .read = read_hosts},
    {"memory", VALUE_MAP, .help = "for each name, a registered region", .section = &region_section,
     .read = read_memory},
    {"windows", VALUE_MAP, .help = "for each name, a memory window", .section = &window_section,
     .read = read_windows},
    {"connections", VALUE_MAP, .help = "for each name, a pair of QPs", .section = &pair_section,
     .read = read_connections},
    {"programs", VALUE_MAP, .help = "for each name, steps that a host runs",
     .section = &program_section, .read = read_programs},
    {"traffic", VALUE_MAP, .help = "for each name, a pattern of messages",
     .section = &traffic_section, .read = read_traffic},
    {"faults", VALUE_LIST, .help = "faults such as {\"drop\": {\"psn\": 3}}",
     .section = &fault_section, .read = read_faults},
    {"choices", VALUE_LIST, KEY_NO_DEFAULT, .help = "unusual timings to replay, as explore writes",
     .section = &choice_section, .read = read_choices},
    {"expect", VALUE_MAP, .help = "for each path in the summary, its value or bounds",
     .section = &bounds_section, .read = read_expect, .entry = &expected_value},
    {"variants", VALUE_MAP, KEY_NO_DEFAULT, .help = "for each name, a set of changes",
     .section = &variant_section},
};
const struct section scenario_section = {KEYS(scenario_keys), .finish = check_whole};

/* What was read from disk, so that a scenario can be read again with fewer changes. */
struct source {
    const char *path, *text, *expect_text;
    const struct text_file *wrapped; /* the topology at `path` that `text` stands for, or NULL */
};

/* A newer scenario would otherwise be refused for some key, with a misleading remedy. */
static bool check_version(struct reader *reader, const struct item *root)
{
    struct item version = item_member(root, "version");
    return !version.json || param_reference(version.json) ||
           read_version(reader, section_find_key(reader, &scenario_section, &version), &version,
                        NULL);
}

/* Output of ibnetdiscover or a file for ibsim, which is no JSON at all. */
static bool is_topology_file(const char *text, struct arena *arena)
{
    if (text[strspn(text, " \t\r\n")] == '{')
        return false;
    const char *plain = scannable_copy(arena, text);
    return dump_is_recognised(plain ? plain : text);
}

static bool read_document(struct reader *reader, const struct source *source,
                          const struct scenario_changes *changes)
{
    struct scenario *scenario = reader->scenario;
    scenario->file_name = arena_copy_text(reader->arena, source->path);
    scenario->document = arena_alloc(reader->arena, 1, sizeof *scenario->document);
    cJSON *document = reader->arena->failed ? NULL : json_parse(reader, source->text);
    struct item root = {.json = document};
    if (!document && reader->error->kind == ERROR_INPUT &&
        is_topology_file(source->text, reader->arena))
        return REFUSE(reader, &root,
                      "this is a topology file; name it in a scenario, as in {\"fabric\": "
                      "{\"topology\": {\"kind\": \"file\", \"path\": %s}}}",
                      json_quote(source->path).text);
    if (!document)
        return false;
    if (!cJSON_IsObject(document))
        return REFUSE_VALUE(reader, &root, "an object, {...}");
    if (!check_version(reader, &root) ||
        !changes_apply(reader, document, changes, source->expect_text))
        return false;
    scenario->document->wrapped = source->wrapped;
    scenario->document->skips_tables = changes->skips_tables;
    scenario->document->has_commands = changes->has_commands;
    scenario->document->resolved = read_section(reader, &scenario_section, &root, scenario);
    /* Its path would lead nowhere from the result folder. */
    cJSON_DetachItemFromObjectCaseSensitive(scenario->document->resolved, "$schema");
    return scenario->document->resolved != NULL;
}

static struct scenario *read_source(const struct source *source,
                                    const struct scenario_changes *changes, struct error *error)
{
    struct scenario *scenario = calloc(1, sizeof *scenario);
    if (!scenario) {
        error_out_of_memory(error);
        return NULL;
    }
    struct reader reader = {&scenario->arena, error, source->path, scenario, NULL};
    bool is_read = read_document(&reader, source, changes);
    if (scenario->arena.failed || scenario->findings.arena.failed)
        is_read = error_out_of_memory(error);
    if (is_read)
        return scenario;
    scenario_free(scenario);
    return NULL;
}

static bool fails_alike(const struct source *source, const struct scenario_changes *changes,
                        const struct error *error)
{
    struct error again = {0};
    struct scenario *scenario = read_source(source, changes, &again);
    bool failed = !scenario;
    scenario_free(scenario);
    /* A lack of memory says nothing about the change. */
    return failed && (again.kind == ERROR_MACHINE || strcmp(again.message, error->message) == 0);
}

static void name_option(struct error *error, const char *option, const char *argument)
{
    size_t used = strlen(error->message);
    if (!strstr(error->message, option))
        snprintf(error->message + used, sizeof error->message - used, " (after %s %s)", option,
                 json_quote(argument).text);
}

/*
 * A change can show as an error far from the key that it set, through a param or a limit. Taking
 * changes back until the error goes finds the one that brought it.
 */
static void blame_change(const struct source *source, struct scenario_changes changes,
                         struct error *error)
{
    while (changes.set_count > 0) {
        changes.set_count--;
        if (!fails_alike(source, &changes, error)) {
            name_option(error, "--set", changes.sets[changes.set_count]);
            return;
        }
    }
    const char *variant = changes.variant;
    changes.variant = NULL;
    if (variant && !fails_alike(source, &changes, error))
        name_option(error, "--variant", variant);
}

static const char *read_text(const char *path, struct arena *arena, struct error *error)
{
    struct text_file file;
    if (!text_file_read(&file, path, arena, error))
        error_at(error, "%s", path);
    return file.text;
}

/* Frees `scratch`, which holds the text if there is one. */
static struct scenario *load_text(const char *text, const char *path,
                                  const struct text_file *wrapped,
                                  const struct scenario_changes *given, struct arena *scratch,
                                  struct error *error)
{
    struct scenario_changes changes = given ? *given : (struct scenario_changes){0};
    struct source source = {path, text, NULL, wrapped};
    struct scenario *scenario = NULL;
    if (text && changes.expect_file)
        source.expect_text = read_text(changes.expect_file, scratch, error);
    if (text && (source.expect_text || !changes.expect_file)) {
        scenario = read_source(&source, &changes, error);
        if (!scenario && error->kind == ERROR_INPUT)
            blame_change(&source, changes, error);
    }
    arena_free(scratch);
    return scenario;
}

struct scenario *scenario_load(const char *path, const struct scenario_changes *changes,
                               struct error *error)
{
    struct arena scratch = {0};
    return load_text(read_text(path, &scratch, error), path, NULL, changes, &scratch, error);
}

/* A scenario that would lie beside the topology file and name it. */
static const char *wrap_topology(const char *path, struct arena *arena, struct error *error)
{
    const char *slash = strrchr(path, '/');
    const char *name = "";
    for (const char *byte = slash ? slash + 1 : path; name && *byte; byte++)
        name = arena_format(arena, "%s%s", name, json_escape(*byte).text);
    const char *text =
        name ? arena_format(arena,
                            "{\"fabric\": {\"topology\": {\"kind\": \"file\", \"path\": \"%s\"}}}",
                            name)
             : NULL;
    if (!text)
        error_out_of_memory(error);
    return text;
}

struct scenario *scenario_load_or_wrap(const char *path, const struct scenario_changes *changes,
                                       struct error *error)
{
    struct arena scratch = {0};
    struct text_file file;
    if (!text_file_read(&file, path, &scratch, error))
        error_at(error, "%s", path);
    if (file.text && is_topology_file(file.text, &scratch))
        return load_text(wrap_topology(path, &scratch, error), path, &file, changes, &scratch,
                         error);
    return load_text(file.text, path, NULL, changes, &scratch, error);
}

struct scenario *scenario_parse(const char *text, const char *path,
                                const struct scenario_changes *changes, struct error *error)
{
    struct arena scratch = {0};
    return load_text(text_decode(text, strlen(text), &scratch, error), path, NULL, changes,
                     &scratch, error);
}

void scenario_free(struct scenario *scenario)
{
    if (!scenario)
        return;
    topology_free(&scenario->topology);
    findings_free(&scenario->findings);
    arena_free(&scenario->arena);
    free(scenario);
}

const struct cJSON *scenario_resolved(const struct scenario *scenario)
{
    return scenario->document->resolved;
}

const struct attachment *scenario_attachments(const struct scenario *scenario)
{
    return scenario->document->files;
}

const struct departure *scenario_departures(const struct scenario *scenario)
{
    return scenario->document->first_departure;
}
