#include "runner/cli/show_ports.h"

#include <fnmatch.h>
#include <sys/stat.h>

#include "runner/analysis/analysis.h"
#include "runner/cli/shared_options.h"
#include "runner/scenario/names.h"

struct selection {
    const struct topology *topology;
    uint32_t node_limit; /* the view is for the nodes below this */
    const char *pattern; /* NULL for all */
    uint32_t named_node; /* a name counts before a glob that is spelt the same */
    uint64_t port;       /* 0 for all */
};

static bool has_node(const struct selection *selection, uint32_t node)
{
    if (node >= selection->node_limit || !selection->pattern)
        return node < selection->node_limit;
    return selection->named_node != NO_NODE
               ? node == selection->named_node
               : fnmatch(selection->pattern, selection->topology->nodes[node].name, 0) == 0;
}

static bool has_port(const struct selection *selection, struct cable_end end)
{
    return has_node(selection, end.node) &&
           (!selection->port || selection->port == port_number(selection->topology, end));
}

static bool check_selection(const struct selection *selection, struct error *error)
{
    const struct topology *topology = selection->topology;
    for (uint32_t i = 0; i < 2 * topology->cable_count; i++)
        if (has_port(selection, topology_cabled_port(topology, i)))
            return true;
    if (selection->named_node != NO_NODE && selection->named_node >= selection->node_limit)
        return error_input(error,
                           "--node: %s is a switch, and this view is of adapters; name a host, or "
                           "show perfquery",
                           json_quote(selection->pattern).text);
    struct suggestion suggestion = {.wanted = selection->pattern};
    for (uint32_t node = 0; node < selection->node_limit; node++) {
        if (has_node(selection, node))
            return error_input(error,
                               "%s has no cable%s; ibtwin show ibnetdiscover lists the cables",
                               json_quote(topology->nodes[node].name).text,
                               selection->port ? " at that --port" : "");
        suggestion_offer(&suggestion, topology->nodes[node].name);
    }
    return error_input(error, "--node: got %s; %s", json_quote(selection->pattern).text,
                       suggestion_advice(&suggestion).text);
}

static bool update_by_running(struct port_statuses *statuses, const struct scenario *scenario,
                              struct error *error)
{
    struct world *world = world_create(scenario, error);
    bool has_run = world && (analysis_attach(world) || error_out_of_memory(error)) &&
                   world_run(world, NULL, error);
    for (uint32_t i = 0; has_run && i < statuses->count; i++)
        statuses->ports[i] = port_status_after_run(world, statuses->ports[i].end);
    world_free(world);
    return has_run;
}

static bool update_from_folder(struct port_statuses *statuses, const struct topology *topology,
                               const struct arguments *arguments, struct arena *arena,
                               struct error *error)
{
    if (option_given(arguments, OPTION_SET) || option_given(arguments, OPTION_VARIANT))
        return error_input(error,
                           "%s: --set and --variant cannot change a run that is over; leave them "
                           "out, or name its scenario.json",
                           arguments->operand);
    const char *path = arena_format(arena, "%s/ports.csv", arguments->operand);
    return path ? port_statuses_read(statuses, topology, path, arena, error)
                : error_out_of_memory(error);
}

bool show_ports(port_view *view, enum port_subject subject, const struct scenario *scenario,
                const struct arguments *arguments, struct arena *arena, struct error *error)
{
    const struct topology *topology = &scenario->topology;
    const char *pattern = option_value(arguments, OPTION_NODE);
    struct selection selection = {topology,
                                  subject == SUBJECT_ADAPTERS ? topology->host_count
                                                              : topology_node_count(topology),
                                  pattern, pattern ? topology_find(topology, pattern) : NO_NODE, 0};
    if (!options_read_count(option_value(arguments, OPTION_PORT), MAX_SWITCH_PORTS, &selection.port,
                            error))
        return error_at(error, "--port");
    if (!check_selection(&selection, error))
        return false;
    struct port_statuses statuses;
    if (!port_statuses_at_start(&statuses, scenario, arena))
        return error_out_of_memory(error);
    struct stat operand;
    if (stat(arguments->operand, &operand) == 0 && S_ISDIR(operand.st_mode)) {
        if (!update_from_folder(&statuses, topology, arguments, arena, error))
            return false;
    } else if (subject == SUBJECT_COUNTERS && !update_by_running(&statuses, scenario, error)) {
        return false;
    }
    struct port_statuses chosen = {statuses.ports, 0};
    for (uint32_t i = 0; i < statuses.count; i++)
        if (has_port(&selection, statuses.ports[i].end))
            chosen.ports[chosen.count++] = statuses.ports[i];
    view(stdout, scenario, &chosen);
    return true;
}
