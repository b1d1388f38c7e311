/* Link widths and speeds (L1). */
#ifndef IBTWIN_FABRIC_SPEED_H
#define IBTWIN_FABRIC_SPEED_H

#include "model/base.h"

enum link_generation {
    LINK_SDR,
    LINK_DDR,
    LINK_QDR,
    LINK_FDR10,
    LINK_FDR,
    LINK_EDR,
    LINK_HDR,
    LINK_NDR,
    LINK_XDR,
    LINK_GENERATION_COUNT,
};

struct link_speed {
    uint8_t width;      /* lanes: 1, 2, 4, 8 or 12 */
    uint8_t generation; /* an enum link_generation */
    bool is_ethernet;   /* then `generation` is the one whose lanes are as fast */
};

/* What link_speed_parse() accepts, for error messages. */
#define LINK_SPEED_CHOICES                                                                         \
    "a width (1x, 2x, 4x, 8x or 12x) and then SDR, DDR, QDR, FDR10, FDR, EDR, HDR, NDR or XDR, "   \
    "such as 4xEDR"
#define ETHERNET_SPEED_CHOICES "10GbE, 25GbE, 40GbE, 50GbE, 100GbE, 200GbE, 400GbE or 800GbE"

/* Every speed one by one. False after the last. */
bool link_speed_at(uint32_t index, struct link_speed *speed);

/* Reads "4xEDR" or "100GbE", ignoring spaces and letter case. */
bool link_speed_parse(const char *text, struct link_speed *speed);

struct link_speed_text {
    char text[12];
};
struct link_speed_text link_speed_text(struct link_speed speed);

/* The speed of that link layer that is nearest to this one. */
struct link_speed link_speed_counterpart(struct link_speed speed, bool is_ethernet);

/* The data rate, after line coding. */
double link_speed_gbps(struct link_speed speed);

/* The share of the data rate that real links of this speed leave for packets. */
double link_speed_efficiency(struct link_speed speed);

#endif
