#include "fabric/topology/generate.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "fabric/topology/builder.h"

struct generator {
    struct topology_builder *builder;
    const struct cable_settings *cable;
    struct error *error;
};

/* A two-level tree is one pod with no cores. */
struct tree_plan {
    uint32_t merged; /* how many top switches of the whole tree each real one stands for */
    uint32_t radix;
    uint32_t hosts_per_leaf, uplinks_per_leaf, leaves_per_pod, uplinks_per_spine;
    uint32_t hosts, leaves, spines, cores;
};

/* Adds PREFIX0, PREFIX1 and so on: switches with that many ports, or hosts if `ports` is 0. */
static bool add_nodes(const struct generator *generator, const char *prefix, uint32_t count,
                      uint32_t ports)
{
    for (uint32_t i = 0; i < count; i++) {
        char name[24];
        snprintf(name, sizeof name, "%s%u", prefix, i);
        struct node_description node = {
            .name = name, .is_switch = ports > 0, .port_count = (uint8_t)ports};
        if (!topology_builder_add_node(generator->builder, &node, generator->error))
            return false;
    }
    return true;
}

static bool join(const struct generator *generator, uint32_t lower, uint32_t lower_port,
                 uint32_t upper, uint32_t upper_port)
{
    struct cable cable = {{{lower, (uint8_t)lower_port}, {upper, (uint8_t)upper_port}},
                          *generator->cable};
    return topology_builder_add_cable(generator->builder, &cable, generator->error);
}

/* The switches must have been added straight after the hosts. */
static bool cable_hosts(const struct generator *generator, uint32_t hosts, uint32_t per_switch)
{
    for (uint32_t host = 0; host < hosts; host++)
        if (!join(generator, host, 1, hosts + host / per_switch, 1 + host % per_switch))
            return false;
    return true;
}

static bool conclude(const struct generator *generator, bool built, struct topology *topology)
{
    bool ok = built && topology_builder_finish(generator->builder, topology, generator->error);
    topology_builder_free(generator->builder);
    return ok;
}

bool topology_direct(struct topology *topology, const struct cable_settings *cable,
                     struct error *error)
{
    struct generator generator = {topology_builder_create(error), cable, error};
    bool built =
        generator.builder && add_nodes(&generator, "h", 2, 0) && join(&generator, 0, 1, 1, 1);
    return conclude(&generator, built, topology);
}

bool topology_star(struct topology *topology, uint32_t hosts, const struct cable_settings *cable,
                   struct error *error)
{
    if (hosts < 1 || hosts > MAX_SWITCH_PORTS)
        return error_input(error,
                           "hosts: got %u, but a star is one switch of at most %d ports; "
                           "use 1 to %d, or a fat_tree",
                           hosts, MAX_SWITCH_PORTS, MAX_SWITCH_PORTS);
    struct generator generator = {topology_builder_create(error), cable, error};
    bool built = generator.builder && add_nodes(&generator, "h", hosts, 0) &&
                 add_nodes(&generator, "s", 1, hosts) && cable_hosts(&generator, hosts, hosts);
    return conclude(&generator, built, topology);
}

static bool check_shape(const struct fat_tree_shape *shape, struct error *error)
{
    if (shape->levels != 2 && shape->levels != 3)
        return error_input(error, "levels: got %u; use 2 or 3", shape->levels);
    if (shape->radix < 2 || shape->radix > MAX_SWITCH_PORTS)
        return error_input(error, "radix: got %u; use 2 to %d, the ports of one switch",
                           shape->radix, MAX_SWITCH_PORTS);
    if (shape->levels == 3 && shape->radix % 2)
        return error_input(error,
                           "radix: got %u, but with 3 levels half of a spine's ports face up; "
                           "use an even radix",
                           shape->radix);
    if (!(shape->oversubscription > 0))
        return error_input(error, "oversubscription: got %g; use a ratio above 0, such as 1 or 3",
                           shape->oversubscription);
    return true;
}

static bool plan_leaf(const struct fat_tree_shape *shape, struct tree_plan *plan,
                      struct error *error)
{
    /* Without the margin, rounding error in a ratio such as 1.4 could add an uplink. */
    double uplinks = fmax(1, ceil(shape->radix / (1 + shape->oversubscription) - 1e-9));
    if (uplinks >= shape->radix)
        return error_input(error,
                           "oversubscription: got %g, which leaves a leaf of radix %u no port "
                           "for hosts; use a higher ratio, such as 1",
                           shape->oversubscription, shape->radix);
    plan->uplinks_per_leaf = (uint32_t)uplinks;
    plan->hosts_per_leaf = shape->radix - plan->uplinks_per_leaf;
    return true;
}

static bool plan_tree(const struct fat_tree_shape *shape, struct tree_plan *plan,
                      struct error *error)
{
    bool has_cores = shape->levels == 3;
    plan->radix = shape->radix;
    plan->uplinks_per_spine = has_cores ? shape->radix / 2 : 0;
    plan->leaves_per_pod = shape->radix - plan->uplinks_per_spine;
    assert(plan->hosts_per_leaf > 0 && plan->leaves_per_pod > 0);
    uint32_t room = plan->hosts_per_leaf * plan->leaves_per_pod * (has_cores ? shape->radix : 1);
    if (shape->hosts > room)
        return error_input(error,
                           "hosts: got %u, but radix %u with %u levels holds %u; "
                           "use fewer hosts, a larger radix%s or more oversubscription",
                           shape->hosts, shape->radix, shape->levels, room,
                           has_cores ? "" : ", 3 levels");
    plan->hosts = shape->hosts ? shape->hosts : room;
    plan->leaves = (uint32_t)divide_up(plan->hosts, plan->hosts_per_leaf);
    uint32_t pods = (uint32_t)divide_up(plan->leaves, plan->leaves_per_pod);
    plan->spines = pods * plan->uplinks_per_leaf;
    plan->cores = plan->uplinks_per_leaf * plan->uplinks_per_spine;
    plan->merged = shape->is_compact ? shape->radix / (has_cores ? pods : plan->leaves) : 1;
    uint32_t *top = has_cores ? &plan->cores : &plan->spines;
    *top = (uint32_t)divide_up(*top, plan->merged);
    uint32_t switches = plan->leaves + plan->spines + plan->cores;
    if (plan->hosts + switches > MAX_NODES)
        return error_input(error,
                           "%s: got %u, which makes %u hosts and %u switches, but a subnet has "
                           "only %d unicast LIDs; use a smaller radix, or set fewer hosts",
                           shape->hosts ? "hosts" : "radix",
                           shape->hosts ? shape->hosts : shape->radix, plan->hosts, switches,
                           MAX_NODES);
    return true;
}

/* On every switch the low ports face down and the high ports face up. */
static bool cable_switches(const struct generator *generator, const struct tree_plan *plan)
{
    uint32_t first_leaf = plan->hosts;
    uint32_t first_spine = first_leaf + plan->leaves;
    uint32_t first_core = first_spine + plan->spines;
    uint32_t spines_per_pod = plan->uplinks_per_leaf;
    uint32_t merged = plan->cores ? 1 : plan->merged;
    for (uint32_t leaf = 0; leaf < plan->leaves; leaf++) {
        uint32_t pod_spines = first_spine + leaf / plan->leaves_per_pod * spines_per_pod;
        for (uint32_t up = 0; up < plan->uplinks_per_leaf; up++)
            if (!join(generator, first_leaf + leaf, 1 + plan->hosts_per_leaf + up,
                      pod_spines + up / merged,
                      1 + leaf % plan->leaves_per_pod * merged + up % merged))
                return false;
    }
    for (uint32_t spine = 0; spine < plan->spines; spine++) {
        for (uint32_t up = 0; up < plan->uplinks_per_spine; up++) {
            uint32_t core = spine % spines_per_pod * plan->uplinks_per_spine + up;
            if (!join(generator, first_spine + spine, 1 + plan->leaves_per_pod + up,
                      first_core + core / plan->merged,
                      1 + spine / spines_per_pod * plan->merged + core % plan->merged))
                return false;
        }
    }
    return true;
}

bool topology_fat_tree(struct topology *topology, const struct fat_tree_shape *shape,
                       const struct cable_settings *cable, struct error *error)
{
    struct tree_plan plan = {0};
    if (!check_shape(shape, error) || !plan_leaf(shape, &plan, error) ||
        !plan_tree(shape, &plan, error))
        return false;
    struct generator generator = {topology_builder_create(error), cable, error};
    bool built = generator.builder && add_nodes(&generator, "h", plan.hosts, 0) &&
                 add_nodes(&generator, "leaf", plan.leaves, plan.radix) &&
                 add_nodes(&generator, "spine", plan.spines, plan.radix) &&
                 add_nodes(&generator, "core", plan.cores, plan.radix) &&
                 cable_hosts(&generator, plan.hosts, plan.hosts_per_leaf) &&
                 cable_switches(&generator, &plan);
    if (!conclude(&generator, built, topology))
        return false;
    topology->oversubscription = (double)plan.hosts_per_leaf / plan.uplinks_per_leaf;
    return true;
}

/* Adds switches that all have hosts, on their lowest ports. */
static bool add_populated_switches(const struct generator *generator, uint64_t switches,
                                   uint32_t hosts_per_switch, uint64_t other_ports)
{
    if (hosts_per_switch + other_ports > MAX_SWITCH_PORTS)
        return error_input(generator->error,
                           "each switch would need %" PRIu64 " ports, %u of them for hosts, but a "
                           "switch has at most %d; use a lower hosts_per_switch, or fewer cables",
                           hosts_per_switch + other_ports, hosts_per_switch, MAX_SWITCH_PORTS);
    if (switches > MAX_NODES / (hosts_per_switch + 1))
        return error_input(generator->error,
                           "a subnet has %d unicast LIDs, which with a hosts_per_switch of %u is "
                           "enough for %u switches; use fewer switches or hosts",
                           MAX_NODES, hosts_per_switch, MAX_NODES / (hosts_per_switch + 1));
    uint32_t hosts = (uint32_t)switches * hosts_per_switch;
    return add_nodes(generator, "h", hosts, 0) &&
           add_nodes(generator, "s", (uint32_t)switches,
                     hosts_per_switch + (uint32_t)other_ports) &&
           cable_hosts(generator, hosts, hosts_per_switch);
}

/* Round a ring of two switches, both ways are the same cable. */
static uint32_t ring_ports(uint32_t size)
{
    return (uint32_t)min_u64(size - 1, 2);
}

/* The first dimension changes fastest, and has the lowest ports: forwards, then backwards. */
static bool cable_torus(const struct generator *generator, const struct torus_shape *shape,
                        uint32_t switches)
{
    uint32_t first = switches * shape->hosts_per_switch;
    uint32_t port = shape->hosts_per_switch + 1;
    for (uint32_t dimension = 0, stride = 1; dimension < shape->dimensions; dimension++) {
        uint32_t size = shape->sizes[dimension];
        for (uint32_t at = 0; at < switches; at++) {
            bool wraps = at / stride % size == size - 1;
            uint32_t next = wraps ? at - (size - 1) * stride : at + stride;
            if ((!wraps || size > 2) &&
                !join(generator, first + at, port, first + next, port + ring_ports(size) - 1))
                return false;
        }
        port += ring_ports(size);
        stride *= size;
    }
    return true;
}

bool topology_torus(struct topology *topology, const struct torus_shape *shape,
                    const struct cable_settings *cable, struct error *error)
{
    uint64_t switches = 1;
    uint32_t ports = 0;
    for (uint32_t dimension = 0; dimension < shape->dimensions; dimension++) {
        assert(shape->sizes[dimension] > 0);
        switches = min_u64(switches * shape->sizes[dimension], MAX_NODES);
        ports += ring_ports(shape->sizes[dimension]);
    }
    struct generator generator = {topology_builder_create(error), cable, error};
    bool built = generator.builder &&
                 add_populated_switches(&generator, switches, shape->hosts_per_switch, ports) &&
                 cable_torus(&generator, shape, (uint32_t)switches);
    return conclude(&generator, built, topology);
}

static bool cable_group(const struct generator *generator, uint32_t first, uint32_t size)
{
    for (uint32_t a = first; a < first + size; a++)
        for (uint32_t b = a + 1; b < first + size; b++)
            if (!join(generator, a, 0, b, 0))
                return false;
    return true;
}

/*
 * Each round joins every pair of groups once, and a group deals its cables to its switches in
 * turn. Ports too few for another round stay free, so that all pairs of groups are joined alike.
 */
static bool cable_dragonfly(const struct generator *generator, const struct dragonfly_shape *shape)
{
    uint32_t size = shape->switches_per_group;
    uint32_t others = shape->groups - 1;
    uint32_t first = shape->groups * size * shape->hosts_per_switch;
    for (uint32_t group = 0; group < shape->groups; group++)
        if (!cable_group(generator, first + group * size, size))
            return false;
    uint32_t slots = others ? size * shape->global_links / others * others : 0;
    for (uint32_t group = 0; group < others; group++) {
        for (uint32_t slot = 0; slot < slots; slot++) {
            uint32_t ahead = slot % others;
            uint32_t far_group = group + 1 + ahead;
            uint32_t far_slot = slot - ahead + (others - 1 - ahead);
            if (far_group < shape->groups && !join(generator, first + group * size + slot % size, 0,
                                                   first + far_group * size + far_slot % size, 0))
                return false;
        }
    }
    return true;
}

bool topology_dragonfly(struct topology *topology, const struct dragonfly_shape *shape,
                        const struct cable_settings *cable, struct error *error)
{
    uint64_t size = shape->switches_per_group;
    if (shape->groups > size * shape->global_links + 1)
        return error_input(error,
                           "groups: got %u, but each needs a cable to every other, and has %" PRIu64
                           " global links; use fewer groups, or raise global_links",
                           shape->groups, size * shape->global_links);
    struct generator generator = {topology_builder_create(error), cable, error};
    bool built = generator.builder &&
                 add_populated_switches(&generator, shape->groups * size, shape->hosts_per_switch,
                                        size - 1 + shape->global_links) &&
                 cable_dragonfly(&generator, shape);
    return conclude(&generator, built, topology);
}
