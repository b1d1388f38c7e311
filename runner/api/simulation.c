/* The handle, and the calls that describe what to run. */
#include "runner/api/simulation.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runner/scenario/path.h"
#include "runner/scenario/text_file.h"

/* What errors call a scenario that is in no file. */
#define UNNAMED_SCENARIO "scenario"

enum ibtwin_status simulation_failure(const struct ibtwin_simulation *simulation)
{
    return simulation->error.kind == ERROR_INPUT ? IBTWIN_EINVAL : IBTWIN_EMACHINE;
}

enum ibtwin_status simulation_out_of_memory(struct ibtwin_simulation *simulation)
{
    error_out_of_memory(&simulation->error);
    return IBTWIN_EMACHINE;
}

enum ibtwin_status simulation_enter(struct ibtwin_simulation *simulation, const char *call,
                                    bool is_complete)
{
    if (!simulation)
        return IBTWIN_EINVAL;
    if (simulation->is_running) {
        error_input(&simulation->error,
                    "%s: the simulation is running; call this after ibtwin_run() returns", call);
        return IBTWIN_EBUSY;
    }
    if (is_complete)
        return IBTWIN_OK;
    error_input(&simulation->error, "%s: got NULL; give every argument that it needs", call);
    return IBTWIN_EINVAL;
}

enum ibtwin_status ibtwin_simulation_create(struct ibtwin_simulation **simulation)
{
    if (!simulation)
        return IBTWIN_EINVAL;
    *simulation = NULL;
    struct ibtwin_simulation *made = malloc(sizeof *made);
    locale_t c_locale = made ? newlocale(LC_ALL_MASK, "C", (locale_t)0) : (locale_t)0;
    if (!c_locale) {
        free(made);
        return IBTWIN_EMACHINE;
    }
    *made =
        (struct ibtwin_simulation){.c_locale = c_locale, .json = "{}", .path = UNNAMED_SCENARIO};
    *simulation = made;
    return IBTWIN_OK;
}

enum ibtwin_status ibtwin_simulation_free(struct ibtwin_simulation *simulation)
{
    if (!simulation)
        return IBTWIN_OK;
    enum ibtwin_status status = simulation_enter(simulation, __func__, true);
    if (status)
        return status;
    run_free(&simulation->run);
    arena_free(&simulation->arena);
    freelocale(simulation->c_locale);
    free(simulation);
    return IBTWIN_OK;
}

const char *ibtwin_simulation_error(const struct ibtwin_simulation *simulation)
{
    return simulation ? simulation->error.message : "there is no simulation; create one first";
}

/* Puts a copy of `text`, which may be NULL, in `place`. A failure leaves that as it was. */
static enum ibtwin_status keep(struct ibtwin_simulation *simulation, const char **place,
                               const char *text)
{
    const char *copy = text ? arena_copy_text(&simulation->arena, text) : NULL;
    if (text && !copy)
        return simulation_out_of_memory(simulation);
    *place = copy;
    return IBTWIN_OK;
}

enum ibtwin_status ibtwin_scenario_json(struct ibtwin_simulation *simulation, const char *json)
{
    enum ibtwin_status status = simulation_enter(simulation, __func__, json);
    if (!status)
        status = keep(simulation, &simulation->json, json);
    if (!status)
        simulation->path = UNNAMED_SCENARIO;
    return status;
}

enum ibtwin_status ibtwin_scenario_file(struct ibtwin_simulation *simulation, const char *path)
{
    enum ibtwin_status status = simulation_enter(simulation, __func__, path);
    if (!status)
        status = keep(simulation, &simulation->path, path);
    if (!status)
        simulation->json = NULL;
    return status;
}

enum ibtwin_status ibtwin_scenario_set(struct ibtwin_simulation *simulation, const char *path,
                                       const char *value)
{
    enum ibtwin_status status = simulation_enter(simulation, __func__, path && value);
    if (status)
        return status;
    struct arena *arena = &simulation->arena;
    arena->failed = false;
    struct added_set *set = arena_alloc(arena, 1, sizeof *set);
    const char *text = arena_format(arena, "%s=%s", path, value);
    struct path parsed;
    const char *equals = set && text ? path_parse(&parsed, text, '=', arena) : NULL;
    if (!set || arena->failed)
        return simulation_out_of_memory(simulation);
    if (!equals || equals != text + strlen(path)) {
        error_input(&simulation->error, "%s: got the path %s; use " PATH_SYNTAX, __func__,
                    json_quote(path).text);
        return IBTWIN_EINVAL;
    }
    *set = (struct added_set){simulation->sets, text};
    simulation->sets = set;
    simulation->set_count++;
    return IBTWIN_OK;
}

enum ibtwin_status ibtwin_scenario_variant(struct ibtwin_simulation *simulation, const char *name)
{
    enum ibtwin_status status = simulation_enter(simulation, __func__, true);
    return status ? status : keep(simulation, &simulation->variant, name);
}

enum ibtwin_status ibtwin_scenario_seed(struct ibtwin_simulation *simulation, uint64_t seed)
{
    enum ibtwin_status status = simulation_enter(simulation, __func__, true);
    if (!status)
        snprintf(simulation->seed, sizeof simulation->seed, "%" PRIu64, seed);
    return status;
}

enum ibtwin_status ibtwin_add_program(struct ibtwin_simulation *simulation,
                                      const struct ibtwin_program_attr *attr)
{
    enum ibtwin_status status = simulation_enter(simulation, __func__, attr);
    if (status)
        return status;
    if (!attr->name || !*attr->name || !attr->host || !attr->function) {
        error_input(&simulation->error, "%s: got no %s; set a name, a host and a function",
                    __func__,
                    !attr->function ? "function"
                    : !attr->host   ? "host"
                                    : "name");
        return IBTWIN_EINVAL;
    }
    struct arena *arena = &simulation->arena;
    struct added_program *program = arena_alloc(arena, 1, sizeof *program);
    if (!program)
        return simulation_out_of_memory(simulation);
    *program = (struct added_program){simulation->programs, *attr};
    /* The name goes into JSON, which must be UTF-8. */
    program->attr.name = text_decode(attr->name, strlen(attr->name), arena, &simulation->error);
    if (!program->attr.name)
        return simulation_failure(simulation);
    status = keep(simulation, &program->attr.host, attr->host);
    if (status)
        return status;
    simulation->programs = program;
    simulation->program_count++;
    return IBTWIN_OK;
}

enum ibtwin_status ibtwin_set_output(struct ibtwin_simulation *simulation, const char *folder,
                                     const char *traces)
{
    enum ibtwin_status status = simulation_enter(simulation, __func__, true);
    if (status)
        return status;
    if (folder ? !*folder : traces != NULL) {
        error_input(&simulation->error, "%s: got no folder; name one to write in", __func__);
        return IBTWIN_EINVAL;
    }
    uint32_t kinds = 0;
    if (traces && !run_read_traces(traces, &kinds, &simulation->arena, &simulation->error)) {
        error_at(&simulation->error, "%s: traces", __func__);
        return simulation_failure(simulation);
    }
    status = keep(simulation, &simulation->options.folder, folder);
    if (!status)
        simulation->options.traces = kinds;
    return status;
}

enum ibtwin_status ibtwin_set_trace_limits(struct ibtwin_simulation *simulation,
                                           const struct ibtwin_trace_limits *limits)
{
    enum ibtwin_status status = simulation_enter(simulation, __func__, true);
    struct ibtwin_trace_limits given = limits ? *limits : (struct ibtwin_trace_limits){0};
    struct trace_limits kept = {
        .from_ps = given.from_ps, .until_ps = given.until_ps, .steps = given.steps};
    if (!status)
        status = keep(simulation, &kept.connection, given.connection);
    if (!status)
        status = keep(simulation, &kept.host, given.host);
    if (!status)
        simulation->options.limits = kept;
    return status;
}
