#include "fabric/routing/survey.h"
#include "tests/fabric/routing/fixture.h"

static struct fabric routed_ring(uint32_t switches, enum routing_engine engine)
{
    struct fabric fabric = fabric_from_torus((struct torus_shape){{switches}, 1, 1});
    REQUIRE(fabric_route(&fabric, engine));
    return fabric;
}

static struct survey survey_of(struct fabric *fabric, const uint8_t *sl2vl)
{
    struct survey survey;
    REQUIRE(survey_routes(&survey, &fabric->routing, &fabric->topology, sl2vl, &fabric->error));
    return survey;
}

static void shortest_paths_round_a_ring_form_one_loop(void)
{
    struct fabric fabric = routed_ring(7, ROUTING_MINHOP);
    struct survey survey = survey_of(&fabric, NULL);
    CHECK_EQUAL(survey.reachable_pairs, 7 * 6);
    CHECK_EQUAL(survey.max_routes_per_link, 1 + 2 + 3);
    CHECK_EQUAL(survey.longest_path, 3 + 2);
    CHECK_BETWEEN(survey.mean_path, 3.999, 4.001);
    REQUIRE(survey.loop_length == 7);
    for (uint32_t i = 0; i < 7; i++)
        CHECK_EQUAL(fabric.topology.nodes[survey.loop[i].node].ports[survey.loop[i].port].peer.node,
                    survey.loop[(i + 1) % 7].node);
    survey_free(&survey);
    fabric_free(&fabric);
}

static void layers_that_share_a_lane_loop_again(void)
{
    struct fabric fabric = routed_ring(7, ROUTING_DFSSSP);
    CHECK_EQUAL(routing_sls_in_use(&fabric.routing), 3);
    struct survey apart = survey_of(&fabric, NULL);
    struct survey together = survey_of(&fabric, (const uint8_t[16]){5, 5});
    CHECK_EQUAL(apart.loop_length, 0);
    CHECK_EQUAL(together.loop_length, 7);
    CHECK_EQUAL(together.loop_vl, 5);
    survey_free(&apart);
    survey_free(&together);
    fabric_free(&fabric);
}

/* On a ring of 5, h1 and h2 reach h0 through s1. Port 1 has its host, and port 2 leads to s2. */
static void holes_and_circles_cut_off_those_behind_them(void)
{
    static const uint8_t wrong_ports[] = {NO_ROUTE, 0, 1, 2, 200};
    for (size_t i = 0; i < COUNT_OF(wrong_ports); i++) {
        struct fabric fabric = routed_ring(5, ROUTING_MINHOP);
        routing_table(&fabric.routing, 1)[fabric.topology.nodes[0].lid] = wrong_ports[i];
        struct survey survey = survey_of(&fabric, NULL);
        CHECK_EQUAL(survey.unreachable_pairs, 2);
        CHECK_EQUAL(survey.unreachable_from, 1);
        CHECK_EQUAL(survey.unreachable_to, 0);
        survey_free(&survey);
        fabric_free(&fabric);
    }
}

static void hosts_on_one_cable_need_no_tables(void)
{
    struct fabric fabric = {0};
    REQUIRE(topology_direct(&fabric.topology, &any_cable, &fabric.error));
    REQUIRE(fabric_route(&fabric, ROUTING_AUTO));
    struct survey survey = survey_of(&fabric, NULL);
    CHECK_EQUAL(survey.reachable_pairs, 2);
    CHECK_EQUAL(survey.unreachable_pairs, 0);
    CHECK_EQUAL(survey.longest_path, 1);
    survey_free(&survey);
    fabric_free(&fabric);
}

int main(void)
{
    return RUN_TESTS(
        TEST(shortest_paths_round_a_ring_form_one_loop), TEST(layers_that_share_a_lane_loop_again),
        TEST(holes_and_circles_cut_off_those_behind_them), TEST(hosts_on_one_cable_need_no_tables));
}
