#include "runner/cli/shared_options.h"

#include <inttypes.h>
#include <string.h>

#include "runner/scenario/quantity.h"
#include "runner/world/footprint.h"

struct scenario_changes options_scenario_changes(const struct arguments *arguments)
{
    return (struct scenario_changes){
        .variant = option_value(arguments, OPTION_VARIANT),
        .sets = arguments->options[OPTION_SET].words,
        .set_count = arguments->options[OPTION_SET].count,
        .seed = option_value(arguments, OPTION_SEED),
        .expect_file = option_value(arguments, OPTION_EXPECT),
    };
}

const char *options_result_folder(const struct arguments *arguments, struct arena *arena)
{
    if (option_given(arguments, OPTION_OUT))
        return option_value(arguments, OPTION_OUT);
    if (!arguments->operand)
        return "results/runs/exec";
    const char *slash = strrchr(arguments->operand, '/');
    const char *name = slash ? slash + 1 : arguments->operand;
    const char *extension = strrchr(name + strspn(name, "."), '.');
    size_t length = extension ? (size_t)(extension - name) : strlen(name);
    return arena_format(arena, "results/runs/%.*s", (int)length, name);
}

bool options_read_count(const char *text, uint64_t most, uint64_t *count, struct error *error)
{
    if (!text || (quantity_parse(text, DIMENSION_NONE, count) && *count >= 1 && *count <= most))
        return true;
    return error_input(error, "got %s; use a whole number from 1 to %" PRIu64,
                       json_quote(text).text, most);
}

uint32_t options_jobs_that_fit(const struct arguments *arguments, uint64_t jobs, uint64_t run_bytes)
{
    uint32_t fitting = (uint32_t)footprint_jobs(run_bytes, jobs);
    bool is_given = option_given(arguments, OPTION_JOBS);
    if (fitting < jobs && !option_given(arguments, OPTION_QUIET))
        fprintf(stderr, "ibtwin: memory is likely to hold only %u of these runs at a time%s\n",
                fitting,
                is_given ? "; if it runs out, lower --jobs"
                         : ", so no more are started; --jobs overrides that");
    return (uint32_t)(is_given ? jobs : min_u64(jobs, fitting));
}
