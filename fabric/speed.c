#include "fabric/speed.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

#include "fabric/topology/scan.h"

/*
 * An efficiency is the plateau of published perftest runs over the data rate less headers.
 * docs/fabrics.md has the working, and says which are only taken from a neighbour.
 */
static const struct {
    const char *name;
    double lane_gbps;
    double efficiency;
} generations[LINK_GENERATION_COUNT] = {
    [LINK_SDR] = {"SDR", 2, 0.973},
    [LINK_DDR] = {"DDR", 4, 0.973},
    [LINK_QDR] = {"QDR", 8, 0.973},
    [LINK_FDR10] = {"FDR10", 10, 0.966},
    [LINK_FDR] = {"FDR", 14.0625 * 64 / 66, 0.966},
    [LINK_EDR] = {"EDR", 25, 0.972},
    [LINK_HDR] = {"HDR", 50, 0.990},
    [LINK_NDR] = {"NDR", 100, 0.987},
    [LINK_XDR] = {"XDR", 200, 0.987},
};

static const struct link_speed ethernet_speeds[] = {
    {1, LINK_FDR10, true}, {1, LINK_EDR, true}, {4, LINK_FDR10, true}, {2, LINK_EDR, true},
    {4, LINK_EDR, true},   {4, LINK_HDR, true}, {4, LINK_NDR, true},   {8, LINK_NDR, true},
};

bool link_speed_at(uint32_t index, struct link_speed *speed)
{
    static const uint8_t widths[] = {1, 2, 4, 8, 12};
    const size_t infiniband_count = COUNT_OF(widths) * LINK_GENERATION_COUNT;
    if (index < infiniband_count)
        *speed = (struct link_speed){.width = widths[index % COUNT_OF(widths)],
                                     .generation = (uint8_t)(index / COUNT_OF(widths))};
    else if (index - infiniband_count < COUNT_OF(ethernet_speeds))
        *speed = ethernet_speeds[index - infiniband_count];
    else
        return false;
    return true;
}

struct link_speed link_speed_counterpart(struct link_speed speed, bool is_ethernet)
{
    if (!is_ethernet || speed.is_ethernet) {
        speed.is_ethernet = is_ethernet;
        return speed;
    }
    /* Nearest by ratio: past the geometric mean of two neighbours, the faster one. */
    double gbps = link_speed_gbps(speed);
    size_t i = 0;
    while (i + 1 < COUNT_OF(ethernet_speeds) &&
           gbps * gbps >
               link_speed_gbps(ethernet_speeds[i]) * link_speed_gbps(ethernet_speeds[i + 1]))
        i++;
    return ethernet_speeds[i];
}

bool link_speed_parse(const char *text, struct link_speed *speed)
{
    struct link_speed_text packed = {{0}};
    size_t length = 0;
    for (; *text; text++) {
        if (length + 1 == sizeof packed.text)
            return false;
        if (odd_space_bytes(text))
            text += odd_space_bytes(text) - 1;
        else if (!isspace((unsigned char)*text))
            packed.text[length++] = *text;
    }
    struct link_speed known;
    for (uint32_t i = 0; link_speed_at(i, &known); i++) {
        if (strcasecmp(packed.text, link_speed_text(known).text) == 0) {
            *speed = known;
            return true;
        }
    }
    return false;
}

struct link_speed_text link_speed_text(struct link_speed speed)
{
    struct link_speed_text result;
    if (speed.is_ethernet)
        snprintf(result.text, sizeof result.text, "%uGbE", (uint16_t)link_speed_gbps(speed));
    else
        snprintf(result.text, sizeof result.text, "%ux%s", speed.width,
                 generations[speed.generation].name);
    return result;
}

double link_speed_gbps(struct link_speed speed)
{
    return speed.width * generations[speed.generation].lane_gbps;
}

double link_speed_efficiency(struct link_speed speed)
{
    /* Ethernet has no flow-control traffic, and its gaps count with the frames. */
    return speed.is_ethernet ? 1 : generations[speed.generation].efficiency;
}
