/* What the verbs say of a port, which the views of `show` repeat. */
#ifndef IBTWIN_RUNNER_HOST_DEVICE_CALLS_H
#define IBTWIN_RUNNER_HOST_DEVICE_CALLS_H

#include "fabric/speed.h"

/* In PortInfo's CapabilityMask. */
enum {
    PORT_IS_MANAGER = 1 << 1,
    PORT_HAS_EXTENDED_SPEEDS = 1 << 14,
    PORT_HAS_CM = 1 << 16,
    PORT_HAS_IP_GIDS = 1 << 26, /* only verbs tell of this one */
};

static inline uint32_t port_capabilities(bool is_roce, bool runs_manager)
{
    return is_roce ? PORT_HAS_CM : PORT_HAS_EXTENDED_SPEEDS | (runs_manager ? PORT_IS_MANAGER : 0U);
}

static inline uint16_t verbs_speed_code(struct link_speed speed)
{
    return (uint16_t)(1U << speed.generation);
}

static inline uint8_t verbs_width_code(struct link_speed speed)
{
    static const uint8_t codes[] = {[1] = 1, [4] = 2, [8] = 4, [12] = 8, [2] = 16};
    return codes[speed.width];
}

#endif
