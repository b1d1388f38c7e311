#include "runner/report/trace_limits.h"

#include <string.h>

#include "model/time.h"
#include "runner/scenario/names.h"

/* "c" stands for "c[0]" and its like too. */
static bool names_connection(const char *wanted, const char *name)
{
    size_t length = strlen(wanted);
    return strncmp(wanted, name, length) == 0 && (!name[length] || name[length] == '[');
}

static bool offer(struct suggestion *suggestion, const char *name)
{
    suggestion_offer(suggestion, name);
    return names_connection(suggestion->wanted, name);
}

static bool check_connection(const char *wanted, const struct scenario *scenario,
                             struct error *error)
{
    struct suggestion suggestion = {.wanted = wanted};
    bool is_known = false;
    for (uint32_t i = 0; i < scenario->connection_count; i++)
        is_known |= offer(&suggestion, scenario->connections[i].name);
    for (uint32_t i = 0; i < scenario->traffic_count; i++)
        is_known |= offer(&suggestion, scenario->traffic[i].name);
    return is_known || offer(&suggestion, "management") || offer(&suggestion, "QP1") ||
           error_input(error, "--connection: no connection or traffic entry is called %s; %s",
                       json_quote(wanted).text, suggestion_advice(&suggestion).text);
}

static bool check_host(const char *wanted, const struct topology *topology, struct error *error)
{
    if (topology_is_host(topology, topology_find(topology, wanted)))
        return true;
    struct suggestion suggestion = {.wanted = wanted};
    for (uint32_t i = 0; i < topology->host_count; i++)
        suggestion_offer(&suggestion, topology->nodes[i].name);
    return error_input(error, "--host: no host is called %s; %s", json_quote(wanted).text,
                       suggestion_advice(&suggestion).text);
}

bool trace_limits_check(const struct trace_limits *limits, const struct scenario *scenario,
                        bool has_c_programs, struct error *error)
{
    if (limits->until_ps && limits->until_ps < limits->from_ps)
        return error_input(error, "--until: %s is before --from, %s; give a later time",
                           time_text(limits->until_ps).text, time_text(limits->from_ps).text);
    if (limits->steps > LADDER_MAX_STEPS)
        return error_input(error, "--steps: got %u; use a whole number from 1 to %d", limits->steps,
                           LADDER_MAX_STEPS);
    return (!limits->connection || has_c_programs ||
            check_connection(limits->connection, scenario, error)) &&
           (!limits->host || check_host(limits->host, &scenario->topology, error));
}

struct trace_filter trace_filter_of(const struct trace_limits *limits,
                                    const struct topology *topology)
{
    return (struct trace_filter){
        .connection = limits->connection,
        .host = limits->host ? topology_find(topology, limits->host) : NO_NODE,
        .from_ps = limits->from_ps,
        .until_ps = limits->until_ps ? limits->until_ps : TIME_NEVER,
    };
}

bool trace_filter_admits(const struct trace_filter *filter, const struct happening *happening)
{
    if (filter->host != NO_NODE && happening->node != filter->host &&
        happening->peer != filter->host)
        return false;
    return !filter->connection || !happening->connection ||
           names_connection(filter->connection, happening->connection) ||
           (happening->sets_up && names_connection(filter->connection, happening->sets_up));
}
