/* What a switch shares with the code that prefetches for it. */
#ifndef IBTWIN_FABRIC_SWITCH_INTERNAL_H
#define IBTWIN_FABRIC_SWITCH_INTERNAL_H

#include "fabric/switch.h"

static inline struct ib_switch *switch_of(const struct packet *packet)
{
    return CONTAINER_OF(packet->receiver, struct ib_switch, receiver);
}

/* The first input with a packet after that one, going round. */
static inline uint32_t input_after(const struct output_lane *lane, uint32_t input)
{
    uint32_t from = input + 1;
    uint32_t word = from / 64;
    uint64_t bits = lane->waiting_inputs[word] & UINT64_MAX << from % 64;
    while (!bits) {
        word = (word + 1) % COUNT_OF(lane->waiting_inputs);
        bits = lane->waiting_inputs[word];
    }
    return word * 64 + (uint32_t)__builtin_ctzll(bits);
}

static inline uint32_t next_input(const struct switch_port *output, uint32_t lane)
{
    return input_after(&output->lanes[lane], output->link.lanes[lane].last_input);
}

/* The port by which the packet leaves, or 0. */
static inline uint32_t exit_for(const struct ib_switch *device, const struct packet *packet)
{
    uint32_t exit = packet->wire.dlid < device->lid_limit ? device->table[packet->wire.dlid] : 0;
    return exit <= device->port_count ? exit : 0;
}

size_t switch_prefetch_arrivals(const struct action **batch, size_t count, uint32_t step);
size_t switch_prefetch_arbitrations(const struct action **batch, size_t count, uint32_t step);

#endif
