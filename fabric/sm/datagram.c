#include "fabric/sm/datagram.h"

/* Each has the bit of its place. */
static const uint8_t widths[] = {1, 4, 8, 12, 2};

static const struct {
    uint8_t speed, extended;
} speed_codes[LINK_GENERATION_COUNT] = {
    [LINK_SDR] = {1, 0},   [LINK_DDR] = {2, 0}, [LINK_QDR] = {4, 0},
    [LINK_FDR10] = {4, 0}, [LINK_FDR] = {4, 1}, [LINK_EDR] = {4, 2},
    [LINK_HDR] = {4, 4},   [LINK_NDR] = {4, 8}, [LINK_XDR] = {4, 8},
};

void smp_turn_round(uint8_t mad[MAD_BYTES], uint16_t status)
{
    mad_put(mad, MAD_METHOD, MAD_GET_RESPONSE);
    mad_put(mad, MAD_STATUS, status);
    mad_put(mad, DIRECTED_IS_RETURNING, smp_is_directed(mad));
}

void smp_put_speed(uint8_t mad[MAD_BYTES], struct link_speed speed)
{
    for (uint32_t i = 0; i < COUNT_OF(widths); i++)
        if (widths[i] == speed.width)
            mad_put(mad, PORT_INFO_WIDTH, 1U << i);
    /* A link can also run on one lane, and at any lower speed. */
    uint64_t all_widths = mad_get(mad, PORT_INFO_WIDTH) | 1;
    uint32_t all_speeds = 2U * speed_codes[speed.generation].speed - 1;
    mad_put(mad, PORT_INFO_WIDTHS_SUPPORTED, all_widths);
    mad_put(mad, PORT_INFO_WIDTHS_ENABLED, all_widths);
    mad_put(mad, PORT_INFO_SPEEDS_SUPPORTED, all_speeds);
    mad_put(mad, PORT_INFO_SPEEDS_ENABLED, all_speeds);
    mad_put(mad, PORT_INFO_SPEED, speed_codes[speed.generation].speed);
    mad_put(mad, PORT_INFO_EXTENDED_SPEED, speed_codes[speed.generation].extended);
}

struct link_speed smp_get_speed(const uint8_t mad[MAD_BYTES])
{
    struct link_speed speed = {.width = 1, .generation = LINK_SDR};
    for (uint32_t i = 0; i < COUNT_OF(widths); i++)
        if (mad_get(mad, PORT_INFO_WIDTH) == 1U << i)
            speed.width = widths[i];
    uint64_t code = mad_get(mad, PORT_INFO_SPEED);
    uint64_t extended = mad_get(mad, PORT_INFO_EXTENDED_SPEED);
    for (uint8_t i = LINK_GENERATION_COUNT; i-- > 0;)
        if (speed_codes[i].speed == code && speed_codes[i].extended == extended)
            speed.generation = i;
    return speed;
}
