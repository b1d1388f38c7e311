/* ibtwin show */
#include <strings.h>

#include "runner/cli/command.h"
#include "runner/cli/fabric_options.h"
#include "runner/cli/show_ports.h"
#include "runner/report/adapter_view.h"
#include "runner/report/diagnosis.h"
#include "runner/report/tool_views.h"
#include "runner/scenario/names.h"
#include "runner/world/routes.h"

static bool show_topology(struct scenario *scenario, struct error *error)
{
    (void)error;
    view_ibnetdiscover(stdout, &scenario->topology);
    return true;
}

static bool show_tables(struct scenario *scenario, struct error *error)
{
    struct routing routing;
    if (!routes_create(&routing, scenario, &scenario->findings, error))
        return false;
    view_dump_fts(stdout, &scenario->topology, &routing);
    routing_free(&routing);
    return true;
}

static bool show_adapters(struct scenario *scenario, struct error *error)
{
    return view_adapters(stdout, scenario) || error_out_of_memory(error);
}

static const struct view {
    const char *name;
    bool (*print)(struct scenario *scenario, struct error *error);
    port_view *print_ports; /* in place of `print` */
    enum port_subject subject;
    bool has_routes;
    const char *instead_on_roce; /* NULL if it works there */
} views[] = {
    {"ibnetdiscover", .print = show_topology,
     .instead_on_roce = "report.html has a map, and a run's ports.csv lists the cables"},
    {"dump_fts", .print = show_tables, .has_routes = true,
     .instead_on_roce = "ibtwin check tells of the routes"},
    {"ibstat", .print_ports = view_ibstat, .subject = SUBJECT_ADAPTERS},
    {"ibv_devinfo", .print_ports = view_ibv_devinfo, .subject = SUBJECT_ADAPTERS},
    {"perfquery", .print_ports = view_perfquery, .subject = SUBJECT_COUNTERS,
     .instead_on_roce = "a run's ports.csv has the counters"},
    {"ibqueryerrors", .print_ports = view_ibqueryerrors, .subject = SUBJECT_COUNTERS,
     .instead_on_roce = "a run's ports.csv has the counters"},
    {"adapter", .print = show_adapters},
};

static bool check_options(const struct view *view, const struct arguments *arguments,
                          struct error *error)
{
    if (!view->has_routes &&
        (option_given(arguments, OPTION_ROUTING) || option_given(arguments, OPTION_TABLES)))
        return error_input(error, "%s shows no routes; leave out --routing and --tables",
                           view->name);
    if (!view->print_ports &&
        (option_given(arguments, OPTION_NODE) || option_given(arguments, OPTION_PORT)))
        return error_input(error, "%s shows the whole fabric; leave out --node and --port",
                           view->name);
    return true;
}

static const struct view *find_view(const struct arguments *arguments, struct error *error)
{
    struct suggestion suggestion = {.wanted = arguments->first_operand};
    for (const struct view *view = views; view < views + COUNT_OF(views); view++) {
        suggestion_offer(&suggestion, view->name);
        if (strcasecmp(view->name, arguments->first_operand) == 0)
            return check_options(view, arguments, error) ? view : NULL;
    }
    error_input(error, "unknown view \"%s\"; %s", arguments->first_operand,
                suggestion_advice(&suggestion).text);
    return NULL;
}

/* A profile's name stands for two such hosts on one cable. */
static struct scenario *load_subject(const struct view *view, const struct arguments *arguments,
                                     struct arena *arena, struct error *error)
{
    for (size_t i = 0; view->print == show_adapters && i < hca_profile_count; i++) {
        if (strcasecmp(arguments->operand, hca_profiles[i]->name) != 0)
            continue;
        char text[128];
        snprintf(text, sizeof text,
                 "{\"fabric\": {\"topology\": {\"kind\": \"direct\"}}, \"hca\": \"%s\"}",
                 hca_profiles[i]->name);
        struct scenario_changes changes = fabric_changes_of(arguments);
        return scenario_parse(text, arguments->operand, &changes, error);
    }
    return load_fabric(arguments, arena, error);
}

static bool check_fabric(const struct view *view, const struct scenario *scenario,
                         struct error *error)
{
    return !scenario->is_roce || !view->instead_on_roce ||
           error_input(error,
                       "%s: %s asks InfiniBand's management agents, and this fabric is RoCE, which "
                       "has none; %s",
                       scenario->file_name, view->name, view->instead_on_roce);
}

static enum exit_status show(const struct arguments *arguments, struct arena *arena,
                             struct error *error)
{
    const struct view *view = find_view(arguments, error);
    struct scenario *scenario = view ? load_subject(view, arguments, arena, error) : NULL;
    enum exit_status status = EXIT_BAD_INPUT;
    if (scenario && check_fabric(view, scenario, error) &&
        (view->print
             ? view->print(scenario, error)
             : show_ports(view->print_ports, view->subject, scenario, arguments, arena, error))) {
        diagnosis_print_all(stderr, &scenario->findings,
                            option_given(arguments, OPTION_QUIET) ? SEVERITY_ERROR : SEVERITY_NOTE);
        status = diagnosis_of(&scenario->findings).error_count ? EXIT_NOT_PASSED : EXIT_PASSED;
    }
    scenario_free(scenario);
    return status;
}

const struct command show_command = {
    .name = "show",
    .operand = "VIEW FILE",
    .has_two_operands = true,
    .summary = "Print a fabric's cables, routes, adapters or counters",
    .details =
        "FILE is a scenario, a topology file or a result folder. All views but the last print as\n"
        "the tool of that name does.\n"
        "\n"
        "Views:\n"
        "  ibnetdiscover  the cables, before any fault\n"
        "  dump_fts       the routes, before any fault\n"
        "  ibstat         each host's port, as a scenario starts or as a folder's run ended\n"
        "  ibv_devinfo    the same, with the adapter's limits\n"
        "  perfquery      each port's counters at the end; a scenario is run to get them\n"
        "  ibqueryerrors  those of them that tell of errors or congestion\n"
        "  adapter        each figure with its source; FILE may be a profile's name\n"
        "A RoCE fabric has only ibstat, ibv_devinfo and adapter.\n"
        "\n"
        "Examples:\n"
        "  ibtwin show ibnetdiscover scenarios/sizing/incast.json >fabric.net\n"
        "  ibtwin show dump_fts fabric.net --routing minhop\n"
        "  ibtwin show perfquery results/runs/incast --node s0 --port 1\n"
        "  ibtwin show adapter connectx-7\n",
    .options = FABRIC_OPTIONS | OPTION_BIT(OPTION_NODE) | OPTION_BIT(OPTION_PORT) |
               OPTION_BIT(OPTION_QUIET),
    .run = show,
};
