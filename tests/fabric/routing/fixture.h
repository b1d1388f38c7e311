#ifndef IBTWIN_TESTS_FABRIC_ROUTING_FIXTURE_H
#define IBTWIN_TESTS_FABRIC_ROUTING_FIXTURE_H

#include "fabric/routing/routing.h"
#include "fabric/topology/generate.h"
#include "tests/support/check.h"

enum {
    SKETCH_SWITCHES = 16,
    LONGEST_PATH = 32
};

/* A small fabric. Its switches are s0, s1 and so on, and its hosts fill them in order. */
struct sketch {
    uint32_t switch_count;
    uint8_t hosts[SKETCH_SWITCHES];
    uint8_t cables[SKETCH_SWITCHES][SKETCH_SWITCHES];
};

struct fabric {
    struct topology topology;
    struct routing routing;
    struct findings findings;
    struct error error;
};

struct path {
    uint32_t length;
    struct cable_end exits[LONGEST_PATH]; /* where it enters each cable */
};

extern const struct cable_settings any_cable;

struct fabric fabric_from_sketch(const struct sketch *sketch);
struct fabric fabric_from_shape(struct fat_tree_shape shape);
struct fabric fabric_from_torus(struct torus_shape shape);
/* Every other cable stays in its ports, and every node keeps its LIDs. */
struct fabric fabric_without_cable(const struct fabric *whole, uint32_t cable);
bool fabric_route(struct fabric *fabric, enum routing_engine engine);
void fabric_free(struct fabric *fabric);

/* Follows the tables from any node to any other. False if the packet does not arrive. */
bool trace_path(const struct fabric *fabric, uint32_t from, uint32_t to, struct path *path);
bool trace_to_lid(const struct fabric *fabric, uint32_t from, uint32_t lid, struct path *path);

/*
 * The most flows on one direction of a cable between switches, when each host sends to those
 * from `first` to `last` places after it. All of them must arrive.
 */
uint32_t busiest_link(const struct fabric *fabric, uint32_t first, uint32_t last);

#endif
