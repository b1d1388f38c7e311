/* The health of real clusters, against what is known of them. */
#include <stdio.h>
#include <unistd.h>

#include "runner/analysis/check.h"
#include "runner/scenario/scenario.h"
#include "runner/scenario/tables_file.h"
#include "tests/support/check.h"

#define FOLDER "../shared/fabrics/"

static const struct cluster_facts {
    const char *topology, *tables;
    uint32_t switches, hosts, cables, tiers, short_leaves, missing_cables, slow_links, busiest;
} clusters[] = {
    {FOLDER "fdr10-qdr-8sw.topo", NULL, 8, 145, 192, 2, 1, 1, 0, 0},
    {FOLDER "ndr-dgx-2025.topo", NULL, 40, 542, 1074, 2, 12, 26, 0, 0},
    {FOLDER "avakas/ports.txt", FOLDER "avakas/tables", 25, 281, 569, 2, 0, 0, 1, 332},
    {FOLDER "opensm-32/ibnetdiscover.txt", FOLDER "opensm-32/dump_fts.txt", 12, 32, 64, 2, 0, 0, 0,
     28},
    {FOLDER "opensm-32/ibnetdiscover.txt", FOLDER "opensm-32/opensm-lfts.dump", 12, 32, 64, 2, 0, 0,
     0, 28},
};

static void check_cluster(const struct cluster_facts *facts)
{
    struct error error = {0};
    struct check_results results;
    struct scenario *scenario = scenario_load_or_wrap(facts->topology, NULL, &error);
    REQUIRE(scenario && (!facts->tables || scenario_load_tables(scenario, facts->tables, &error)));
    REQUIRE(check_scenario(scenario, &results, &error));
    CHECK_EQUAL(scenario->topology.switch_count, facts->switches);
    CHECK_EQUAL(scenario->topology.host_count, facts->hosts);
    CHECK_EQUAL(scenario->topology.cable_count, facts->cables);
    const struct cabling_health *cabling = &results.cabling;
    uint32_t missing_cables = 0;
    for (uint32_t i = 0; i < cabling->short_leaf_count; i++)
        missing_cables += cabling->short_leaves[i].usual_uplinks - cabling->short_leaves[i].uplinks;
    CHECK_EQUAL(missing_cables, facts->missing_cables);
    CHECK_EQUAL(cabling->tier_count, facts->tiers);
    CHECK_EQUAL(findings_count(&results.findings, "missing_uplinks"), facts->short_leaves);
    CHECK_EQUAL(findings_count(&results.findings, "slow_link"), facts->slow_links);
    CHECK_EQUAL(findings_count(&results.findings, "bad_tables"), 0);
    CHECK_EQUAL(results.routes.unreachable_pairs + results.routes.credit_loop_length, 0);
    if (facts->tables)
        CHECK_EQUAL(results.routes.busiest[0].routes, facts->busiest);
    check_results_free(&results);
    scenario_free(scenario);
}

static void each_has_its_known_flaws_and_no_others(void)
{
    for (size_t i = 0; i < COUNT_OF(clusters); i++)
        check_cluster(&clusters[i]);
}

int main(void)
{
    if (access(FOLDER, R_OK) != 0) {
        puts("skipped: the dumps of real clusters are not in " FOLDER);
        return TEST_SKIPPED;
    }
    return RUN_TESTS(TEST(each_has_its_known_flaws_and_no_others));
}
