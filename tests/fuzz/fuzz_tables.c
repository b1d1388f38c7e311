/* Forwarding tables for a ring of three switches, which `check` then follows. */
#include "runner/scenario/tables_file.h"
#include "tests/fuzz/reading.h"

void fuzz_reading(struct input input, struct arena *arena)
{
    (void)input, (void)arena;
    struct scenario *scenario =
        sound_scenario("{\"fabric\": {\"topology\": {\"kind\": \"ring\", \"switches\": 3}}}");
    struct error error = {0};
    if (accepted(scenario_load_tables(scenario, INPUT_FILE, &error), &error)) {
        const struct topology *topology = &scenario->topology;
        for (uint32_t i = 0; i < topology->switch_count * topology->lid_limit; i++) {
            const struct node *node =
                &topology->nodes[topology->host_count + i / topology->lid_limit];
            REQUIRE(scenario->tables[i] == NO_ROUTE || scenario->tables[i] <= node->port_count);
        }
        check_if_small(scenario);
    }
    scenario_free(scenario);
}
