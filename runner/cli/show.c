/* ibtwin show */
#include <strings.h>

#include "runner/cli/command.h"
#include "runner/cli/fabric_options.h"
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
    bool has_routes;
} views[] = {{"ibnetdiscover", show_topology, false},
             {"dump_fts", show_tables, true},
             {"adapter", show_adapters, false}};

static const struct view *find_view(const struct arguments *arguments, struct error *error)
{
    struct suggestion suggestion = {.wanted = arguments->first_operand};
    for (const struct view *view = views; view < views + COUNT_OF(views); view++) {
        suggestion_offer(&suggestion, view->name);
        if (strcasecmp(view->name, arguments->first_operand) != 0)
            continue;
        if (view->has_routes ||
            !(option_given(arguments, OPTION_ROUTING) || option_given(arguments, OPTION_TABLES)))
            return view;
        error_input(error, "%s shows no routes; leave out --routing and --tables", view->name);
        return NULL;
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

static enum exit_status show(const struct arguments *arguments, struct arena *arena,
                             struct error *error)
{
    const struct view *view = find_view(arguments, error);
    struct scenario *scenario = view ? load_subject(view, arguments, arena, error) : NULL;
    enum exit_status status = EXIT_BAD_INPUT;
    if (scenario && view->print(scenario, error)) {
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
    .summary = "Print a fabric's cables, routes or adapters",
    .details =
        "VIEW is ibnetdiscover or dump_fts, which print as those tools do, or adapter, which\n"
        "gives each figure with its source. FILE is a scenario, a topology file or a result\n"
        "folder, or for adapter a profile's name. The fabric is shown as it starts, before\n"
        "any fault.\n"
        "\n"
        "Examples:\n"
        "  ibtwin show ibnetdiscover scenarios/sizing/incast.json >fabric.net\n"
        "  ibtwin show dump_fts fabric.net --routing minhop\n"
        "  ibtwin show adapter connectx-7\n",
    .options = FABRIC_OPTIONS | OPTION_BIT(OPTION_QUIET),
    .run = show,
};
