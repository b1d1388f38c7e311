/* Random fabrics, checked against distances worked out by Floyd and Warshall's method. */
#include "fabric/routing/survey.h"
#include "fabric/topology/lids.h"
#include "tests/fabric/routing/oracle.h"

enum {
    FAR = 1000
};

struct distances {
    uint32_t between[SKETCH_SWITCHES][SKETCH_SWITCHES];
};

static uint32_t switch_of(const struct topology *topology, uint32_t node)
{
    if (topology_is_host(topology, node))
        node = topology->nodes[node].ports[1].peer.node;
    return node - topology->host_count;
}

static struct distances measure(const struct topology *topology)
{
    struct distances distances;
    uint32_t(*between)[SKETCH_SWITCHES] = distances.between;
    for (uint32_t a = 0; a < SKETCH_SWITCHES; a++)
        for (uint32_t b = 0; b < SKETCH_SWITCHES; b++)
            between[a][b] = FAR;
    for (uint32_t i = 0; i < topology->cable_count; i++) {
        uint32_t a = switch_of(topology, topology->cables[i].ends[0].node);
        uint32_t b = switch_of(topology, topology->cables[i].ends[1].node);
        between[a][b] = between[b][a] = 1;
    }
    for (uint32_t via = 0; via < SKETCH_SWITCHES; via++) {
        between[via][via] = 0;
        for (uint32_t a = 0; a < SKETCH_SWITCHES; a++)
            for (uint32_t b = 0; b < SKETCH_SWITCHES; b++)
                between[a][b] = (uint32_t)min_u64(between[a][b], between[a][via] + between[via][b]);
    }
    return distances;
}

/* Every node, host or switch, reaches just those that it is connected to. */
static void check_arrivals(const struct fabric *fabric, const struct distances *distances)
{
    const struct topology *topology = &fabric->topology;
    bool connected = true;
    bool is_shortest =
        fabric->routing.engine != ROUTING_UPDN && fabric->routing.engine != ROUTING_FTREE;
    for (uint32_t from = 0; from < topology_node_count(topology); from++) {
        for (uint32_t to = 0; to < topology_node_count(topology); to++) {
            uint32_t hops = distances->between[switch_of(topology, from)][switch_of(topology, to)];
            struct path path;
            REQUIRE(trace_path(fabric, from, to, &path) == (hops < FAR));
            connected &= hops < FAR;
            if (is_shortest && hops < FAR && from != to)
                REQUIRE(path.length ==
                        hops + topology_is_host(topology, from) + topology_is_host(topology, to));
        }
    }
    CHECK_EQUAL(findings_count(&fabric->findings, "disconnected_fabric"), !connected);
}

static struct sketch random_graph(uint64_t *state)
{
    struct sketch sketch = {.switch_count = 1 + (uint32_t)test_random(state, 12), .hosts = {1}};
    for (uint64_t i = test_random(state, 24); i > 0; i--)
        sketch.hosts[test_random(state, sketch.switch_count)]++;
    for (uint64_t i = test_random(state, 3 * sketch.switch_count); i > 0; i--) {
        uint64_t from = test_random(state, sketch.switch_count);
        sketch.cables[from][test_random(state, sketch.switch_count)]++;
    }
    return sketch;
}

static void check_promises(struct fabric *fabric)
{
    struct distances distances = measure(&fabric->topology);
    check_arrivals(fabric, &distances);
    enum routing_engine engine = fabric->routing.engine;
    bool loops = has_credit_loop(fabric);
    CHECK(!loops || engine == ROUTING_MINHOP || engine == ROUTING_DOR);
    CHECK_EQUAL(findings_count(&fabric->findings, "credit_loop_possible"), loops);
    struct survey survey;
    REQUIRE(survey_routes(&survey, &fabric->routing, &fabric->topology, NULL, &fabric->error));
    CHECK_EQUAL(survey.loop_length > 0, loops);
    if (survey.unreachable_pairs == 0)
        CHECK_EQUAL(survey.max_routes_per_link,
                    busiest_link(fabric, 1, fabric->topology.host_count - 1));
    survey_free(&survey);
}

/* Routes the sketch, and again after each of a few cables between switches has failed. */
static void check_through_failures(const struct sketch *sketch, enum routing_engine engine,
                                   uint64_t *state)
{
    struct fabric fabric = fabric_from_sketch(sketch);
    REQUIRE(topology_assign_lids(&fabric.topology, (uint8_t)test_random(state, 2), &fabric.error));
    bool is_routed = fabric_route(&fabric, engine);
    for (uint32_t round = 0; is_routed && round < 4; round++) {
        check_promises(&fabric);
        uint32_t cable = (uint32_t)test_random(state, fabric.topology.cable_count);
        if (topology_is_host(&fabric.topology, fabric.topology.cables[cable].ends[0].node))
            continue;
        struct fabric damaged = fabric_without_cable(&fabric, cable);
        is_routed = fabric_reroute(&damaged, &fabric, engine);
        fabric_free(&fabric);
        fabric = damaged;
    }
    CHECK(is_routed || engine == ROUTING_FTREE);
    fabric_free(&fabric);
}

enum {
    LEAVES = 6,
    SPINES = 6,
    CORES = 4
};

static uint32_t level_of(uint32_t at)
{
    return at < LEAVES ? 0 : 1 + (at >= LEAVES + SPINES);
}

/* Three pods. Any cable may be doubled, and any missing but those that keep one plane whole. */
static struct sketch random_tree(uint64_t *state)
{
    struct sketch sketch = {.switch_count = LEAVES + SPINES + CORES};
    for (uint32_t leaf = 0; leaf < LEAVES; leaf++) {
        uint32_t spine = LEAVES + leaf / 2 * 2;
        sketch.hosts[leaf] = (uint8_t)(1 + test_random(state, 4));
        sketch.cables[leaf][spine] = (uint8_t)(1 + test_random(state, 2));
        sketch.cables[leaf][spine + 1] = (uint8_t)test_random(state, 3);
    }
    for (uint32_t spine = 0; spine < SPINES; spine++) {
        uint8_t *to_cores = &sketch.cables[LEAVES + spine][LEAVES + SPINES + spine % 2 * 2];
        to_cores[0] = (uint8_t)((spine % 2 == 0) + test_random(state, 2));
        to_cores[1] = (uint8_t)test_random(state, 3);
    }
    return sketch;
}

static void check_up_then_down(const struct fabric *fabric, uint32_t from, uint32_t to)
{
    struct path path;
    REQUIRE(trace_path(fabric, from, to, &path));
    bool descending = false;
    for (uint32_t i = 2; i < path.length; i++) {
        uint32_t before = level_of(switch_of(&fabric->topology, path.exits[i - 1].node));
        bool descends = level_of(switch_of(&fabric->topology, path.exits[i].node)) < before;
        REQUIRE(descends || !descending);
        descending = descends;
    }
}

static void ftree_never_goes_down_and_then_up_in_a_damaged_tree(void)
{
    for (uint64_t seed = 1; seed <= test_seed_count(300); seed++) {
        uint64_t state = seed;
        struct sketch sketch = random_tree(&state);
        struct fabric fabric = fabric_from_sketch(&sketch);
        struct distances distances = measure(&fabric.topology);
        REQUIRE(fabric_route(&fabric, ROUTING_FTREE));
        check_arrivals(&fabric, &distances);
        for (uint32_t from = 0; from < fabric.topology.host_count; from++)
            for (uint32_t to = 0; to < fabric.topology.host_count; to++)
                check_up_then_down(&fabric, from, to);
        fabric_free(&fabric);
    }
}

static void every_engine_keeps_its_promises_in_any_graph_and_after_failures(void)
{
    for (uint64_t seed = 1; seed <= test_seed_count(200); seed++) {
        uint64_t state = seed;
        struct sketch sketch = seed % 4 ? random_graph(&state) : random_tree(&state);
        for (enum routing_engine engine = 0; engine < ROUTING_ENGINE_COUNT; engine++)
            check_through_failures(&sketch, engine, &state);
    }
}

int main(void)
{
    return RUN_TESTS(TEST(every_engine_keeps_its_promises_in_any_graph_and_after_failures),
                     TEST(ftree_never_goes_down_and_then_up_in_a_damaged_tree));
}
