/* SL-to-VL maps and VL arbitration tables (L7, L8). */
#ifndef IBTWIN_FABRIC_QOS_H
#define IBTWIN_FABRIC_QOS_H

#include "model/base.h"
#include "model/wire/packet.h"

enum {
    VL_MANAGEMENT = 15, /* data that is mapped to it is discarded */
    QOS_TABLE_ENTRIES = 64,
    QOS_NO_HIGH_LIMIT = 255,
};

struct vl_table {
    uint32_t count;
    struct vl_weight {
        uint8_t vl, weight;
    } entries[QOS_TABLE_ENTRIES];
};

struct qos {
    uint8_t vl_of_sl[WIRE_SL_COUNT];
    bool has_tables; /* without them the VLs take turns, a packet each */
    uint8_t high_limit;
    struct vl_table high, low;
};

/* OpenSM's default map, and no tables. */
struct qos qos_usual(void);

/* Ethernet has eight priorities, which stand where the VLs do. An SL's low three bits name one. */
struct qos qos_usual_for(bool is_ethernet);

/* Whether a packet on this VL ever gets a turn. */
bool qos_serves(const struct qos *qos, uint8_t vl);

#endif
