/* ibtwin_run(): turns what was described into a run. */
#include <gsl/gsl_errno.h>

#include "runner/api/simulation.h"
#include "runner/scenario/names.h"

static bool load(struct ibtwin_simulation *simulation, struct error *error)
{
    struct run *run = &simulation->run;
    const char **sets = arena_alloc(&run->arena, simulation->set_count, sizeof *sets);
    if (!sets)
        return error_out_of_memory(error);
    size_t left = simulation->set_count;
    for (const struct added_set *set = simulation->sets; set; set = set->next)
        sets[--left] = set->text;
    struct scenario_changes changes = {.variant = simulation->variant,
                                       .sets = sets,
                                       .set_count = simulation->set_count,
                                       .seed = *simulation->seed ? simulation->seed : NULL};
    run->scenario = simulation->json
                        ? scenario_parse(simulation->json, simulation->path, &changes, error)
                        : scenario_load(simulation->path, &changes, error);
    return run->scenario != NULL;
}

static bool place_program(const struct topology *topology, const struct ibtwin_program_attr *attr,
                          struct program_spec *spec, struct error *error)
{
    *spec = (struct program_spec){.name = attr->name,
                                  .host = topology_find(topology, attr->host),
                                  .background = attr->background,
                                  .allow_errors = attr->allow_errors,
                                  .function = attr->function,
                                  .argument = attr->argument};
    if (topology_is_host(topology, spec->host))
        return true;
    struct suggestion suggestion = {.wanted = attr->host};
    for (uint32_t host = 0; host < topology->host_count; host++)
        suggestion_offer(&suggestion, topology->nodes[host].name);
    return error_input(error, "program %s: no host is named %s; %s", json_quote(attr->name).text,
                       json_quote(attr->host).text, suggestion_advice(&suggestion).text);
}

static bool check_names(struct run *run, const struct program_spec *specs, size_t count,
                        struct error *error)
{
    struct arena *arena = &run->arena;
    cJSON *names = json_new(arena, cJSON_Array);
    for (size_t i = 0; names && i < run->scenario->program_count; i++)
        json_append(names, NULL, json_string(arena, run->scenario->programs[i].name));
    for (size_t i = 0; names && i < count; i++)
        json_append(names, NULL, json_string(arena, specs[i].name));
    struct name_index index;
    if (arena->failed || !name_index_build(&index, names, arena))
        return error_out_of_memory(error);
    const struct name_entry *repeat = name_index_repeat(&index);
    return !repeat || error_input(error, "program %s: another has that name; give each its own",
                                  json_quote(repeat->name).text);
}

static bool prepare(struct ibtwin_simulation *simulation, struct error *error)
{
    struct run *run = &simulation->run;
    size_t count = simulation->program_count;
    struct program_spec *specs = arena_alloc(&run->arena, count, sizeof *specs);
    if (!specs)
        return error_out_of_memory(error);
    size_t left = count;
    for (const struct added_program *added = simulation->programs; added; added = added->next)
        if (!place_program(&run->scenario->topology, &added->attr, &specs[--left], error))
            return false;
    return check_names(run, specs, count, error) && run_prepare(run, specs, count, error);
}

enum ibtwin_status ibtwin_run(struct ibtwin_simulation *simulation)
{
    enum ibtwin_status status = simulation_enter(simulation, __func__, true);
    if (status)
        return status;
    run_free(&simulation->run);

    /* GSL would otherwise abort when memory runs out. */
    gsl_error_handler_t *callers_handler = gsl_set_error_handler_off();
    locale_t callers_locale = uselocale(simulation->c_locale);
    simulation->is_running = true;
    simulation->options.hooks.interrupt = &simulation->interrupt;
    struct error error = {0};
    bool ran = load(simulation, &error) && prepare(simulation, &error) &&
               run_execute(&simulation->run, &simulation->options, &error);
    simulation->is_running = false;
    simulation->interrupt = false;
    uselocale(callers_locale);
    gsl_set_error_handler(callers_handler);

    if (ran)
        return IBTWIN_OK;
    run_free(&simulation->run);
    simulation->error = error;
    return simulation_failure(simulation);
}

enum ibtwin_status ibtwin_interrupt(struct ibtwin_simulation *simulation)
{
    if (!simulation)
        return IBTWIN_EINVAL;
    simulation->interrupt = true;
    return IBTWIN_OK;
}
