#include "runner/cli/fabric_options.h"

#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runner/scenario/names.h"
#include "runner/scenario/tables_file.h"

static bool choose_routing(struct scenario *scenario, const char *name, struct error *error)
{
    struct suggestion suggestion = {.wanted = name};
    enum routing_engine last = scenario->is_roce ? ROUTING_ECMP : ROUTING_ENGINE_COUNT - 1;
    for (enum routing_engine engine = 0; engine <= last; engine++) {
        if (strcasecmp(name, routing_engine_names[engine]) == 0) {
            scenario->routing = engine;
            return true;
        }
        suggestion_offer(&suggestion, routing_engine_names[engine]);
    }
    return error_input(error, "--routing: got \"%s\"; %s", name,
                       suggestion_advice(&suggestion).text);
}

struct scenario_changes fabric_changes_of(const struct arguments *arguments)
{
    return (struct scenario_changes){
        .variant = option_value(arguments, OPTION_VARIANT),
        .sets = arguments->options[OPTION_SET].words,
        .set_count = arguments->options[OPTION_SET].count,
        .skips_tables =
            option_given(arguments, OPTION_ROUTING) || option_given(arguments, OPTION_TABLES),
    };
}

struct scenario *load_fabric(const struct arguments *arguments, struct arena *arena,
                             struct error *error)
{
    const char *engine = option_value(arguments, OPTION_ROUTING);
    const char *tables = option_value(arguments, OPTION_TABLES);
    if (engine && tables) {
        error_input(error, "--routing and --tables each say what the routes are; keep one");
        return NULL;
    }
    struct scenario_changes changes = fabric_changes_of(arguments);
    const char *in_folder = arena_format(arena, "%s/scenario.json", arguments->operand);
    if (!in_folder) {
        error_out_of_memory(error);
        return NULL;
    }
    struct stat operand;
    bool is_folder = stat(arguments->operand, &operand) == 0 && S_ISDIR(operand.st_mode);
    if (is_folder && access(in_folder, F_OK) != 0) {
        error_input(error,
                    "%s: this folder has no scenario.json; name a run's "
                    "result folder, a scenario or a topology file",
                    arguments->operand);
        return NULL;
    }
    struct scenario *scenario =
        scenario_load_or_wrap(is_folder ? in_folder : arguments->operand, &changes, error);
    if (scenario && (!engine || choose_routing(scenario, engine, error)) &&
        (!tables || scenario_load_tables(scenario, tables, error)))
        return scenario;
    scenario_free(scenario);
    return NULL;
}
