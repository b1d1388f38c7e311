/* The calls that read a finished run. */
#include <stdlib.h>

#include "model/text_stream.h"
#include "runner/api/simulation.h"
#include "runner/scenario/json.h"
#include "runner/scenario/json_write.h"

static enum ibtwin_status enter_results(struct ibtwin_simulation *simulation, const char *call,
                                        bool is_complete)
{
    enum ibtwin_status status = simulation_enter(simulation, call, is_complete);
    if (status || simulation->run.summary)
        return status;
    error_input(&simulation->error, "%s: there are no results; have ibtwin_run() succeed first",
                call);
    return IBTWIN_EINVAL;
}

/* A switch, so that the compiler tells of a verdict that the API lacks. */
static enum ibtwin_verdict public_verdict(enum verdict verdict)
{
    switch (verdict) {
    case VERDICT_OK:
        return IBTWIN_VERDICT_OK;
    case VERDICT_ASSERTION_FAILED:
        return IBTWIN_VERDICT_ASSERTION_FAILED;
    case VERDICT_DEADLOCK:
        return IBTWIN_VERDICT_DEADLOCK;
    case VERDICT_LIVELOCK:
        return IBTWIN_VERDICT_LIVELOCK;
    case VERDICT_TIME_LIMIT:
        return IBTWIN_VERDICT_TIME_LIMIT;
    case VERDICT_INTERRUPTED:
        return IBTWIN_VERDICT_INTERRUPTED;
    case VERDICT_ERROR:
        break;
    }
    return IBTWIN_VERDICT_ERROR;
}

enum ibtwin_status ibtwin_result_verdict(struct ibtwin_simulation *simulation,
                                         enum ibtwin_verdict *verdict)
{
    enum ibtwin_status status = enter_results(simulation, __func__, verdict);
    if (!status)
        *verdict = public_verdict(simulation->run.results->verdict);
    return status;
}

enum ibtwin_status ibtwin_result_passed(struct ibtwin_simulation *simulation, bool *passed)
{
    enum ibtwin_status status = enter_results(simulation, __func__, passed);
    if (!status)
        *passed = run_passed(&simulation->run);
    return status;
}

static enum ibtwin_status look_up(struct ibtwin_simulation *simulation, const char *path,
                                  const cJSON **value)
{
    struct run *run = &simulation->run;
    run->arena.failed = false;
    *value = expect_look_up(run->summary, path, &run->arena);
    if (*value)
        return IBTWIN_OK;
    if (run->arena.failed)
        return simulation_out_of_memory(simulation);
    error_input(&simulation->error, "the summary has no %s; ibtwin_result_json() shows what it has",
                json_quote(path).text);
    return IBTWIN_ENOENT;
}

enum ibtwin_status ibtwin_result_number(struct ibtwin_simulation *simulation, const char *path,
                                        double *number)
{
    const cJSON *value = NULL;
    enum ibtwin_status status = enter_results(simulation, __func__, path && number);
    if (!status)
        status = look_up(simulation, path, &value);
    if (status)
        return status;
    if (!cJSON_IsNumber(value)) {
        error_input(&simulation->error, "%s is %s, not a number; use ibtwin_result_text()",
                    json_quote(path).text, json_describe(value).text);
        return IBTWIN_EINVAL;
    }
    *number = value->valuedouble;
    return IBTWIN_OK;
}

static enum ibtwin_status print_json(struct ibtwin_simulation *simulation, const cJSON *value,
                                     bool ends_line, const char **json)
{
    struct text_stream stream;
    if (!text_stream_open(&stream))
        return simulation_out_of_memory(simulation);
    locale_t callers_locale = uselocale(simulation->c_locale);
    json_write(stream.file, value);
    uselocale(callers_locale);
    char *buffer = text_stream_close(&stream);
    if (buffer && !ends_line)
        buffer[stream.size - 1] = '\0';
    const char *copy = buffer ? arena_copy_text(&simulation->run.arena, buffer) : NULL;
    free(buffer);
    if (!copy)
        return simulation_out_of_memory(simulation);
    *json = copy;
    return IBTWIN_OK;
}

enum ibtwin_status ibtwin_result_text(struct ibtwin_simulation *simulation, const char *path,
                                      const char **text)
{
    const cJSON *value = NULL;
    enum ibtwin_status status = enter_results(simulation, __func__, path && text);
    if (!status)
        status = look_up(simulation, path, &value);
    if (status)
        return status;
    if (!cJSON_IsString(value))
        return print_json(simulation, value, false, text);
    *text = value->valuestring;
    return IBTWIN_OK;
}

enum ibtwin_status ibtwin_result_json(struct ibtwin_simulation *simulation, const char **json)
{
    enum ibtwin_status status = enter_results(simulation, __func__, json);
    return status ? status : print_json(simulation, simulation->run.summary, true, json);
}

static enum ibtwin_status past_the_last(struct ibtwin_simulation *simulation, const char *what,
                                        size_t index, size_t count)
{
    error_input(&simulation->error, "there is no %s %zu; the run has %zu, counted from 0", what,
                index, count);
    return IBTWIN_ENOENT;
}

enum ibtwin_status ibtwin_result_finding(struct ibtwin_simulation *simulation, size_t index,
                                         struct ibtwin_finding *finding)
{
    enum ibtwin_status status = enter_results(simulation, __func__, finding);
    if (status)
        return status;
    const struct finding *found = simulation->run.results->findings.first;
    size_t passed = 0;
    for (; found && passed < index; passed++)
        found = found->next;
    if (!found)
        return past_the_last(simulation, "finding", index, passed);
    *finding = (struct ibtwin_finding){found->kind->code, severity_name(found->kind->severity),
                                       found->message, found->kind->remedy};
    return IBTWIN_OK;
}

enum ibtwin_status ibtwin_result_expectation(struct ibtwin_simulation *simulation, size_t index,
                                             struct ibtwin_expectation *expectation)
{
    enum ibtwin_status status = enter_results(simulation, __func__, expectation);
    if (status)
        return status;
    if (index >= simulation->run.outcome_count)
        return past_the_last(simulation, "expectation", index, simulation->run.outcome_count);
    const struct expectation_outcome *outcome = &simulation->run.outcomes[index];
    *expectation =
        (struct ibtwin_expectation){outcome->path, outcome->got, outcome->want, outcome->holds};
    return IBTWIN_OK;
}
