/* ibtwin schema */
#include "runner/scenario/schema.h"
#include "runner/cli/command.h"
#include "runner/scenario/json_write.h"

static enum exit_status print_schema(const struct arguments *arguments, struct arena *arena,
                                     struct error *error)
{
    if (arguments->operand) {
        error_input(error, "schema takes no file, but got \"%s\"; to check one, use ibtwin check",
                    arguments->operand);
        return EXIT_BAD_INPUT;
    }
    const struct cJSON *schema = scenario_schema(arena);
    if (!schema) {
        error_out_of_memory(error);
        return EXIT_MACHINE_FAILED;
    }
    json_write(stdout, schema);
    return EXIT_PASSED;
}

const struct command schema_command = {
    .name = "schema",
    .operand = "",
    .operand_optional = true,
    .summary = "Print the JSON Schema of scenarios, for an editor",
    .details = "An editor then completes and checks any scenario that has\n"
               "\"$schema\": \"./scenario.schema.json\".\n"
               "\n"
               "Example:\n"
               "  ibtwin schema >scenario.schema.json\n",
    .run = print_schema,
};
