/*
 * RoCE's addresses (W9). Inside the fabric a port is known by a 16-bit key, which travels where a
 * LID would. Its IPv4 address is 10.0.0.0 plus that key, and its MAC and its GID follow from that.
 */
#ifndef IBTWIN_MODEL_WIRE_IP_ADDRESS_H
#define IBTWIN_MODEL_WIRE_IP_ADDRESS_H

#include "model/wire/global.h"

#define IP_FIRST_HOST UINT32_C(0x0A000000)  /* 10.0.0.0 */
#define IP_FIRST_GROUP UINT32_C(0xEF000000) /* 239.0.0.0 */
#define IP_GID_MARK UINT64_C(0xFFFF00000000)

enum {
    IP_BYTES = 4,
    IP_GROUP_KEYS = WIRE_PERMISSIVE_LID - WIRE_FIRST_MULTICAST_LID,
};

static inline uint32_t ip_of_key(uint16_t key)
{
    return IP_FIRST_HOST + key;
}

static inline bool ip_is_multicast(uint32_t ip)
{
    return ip >> 28 == 0xE;
}

/* ::ffff:a.b.c.d */
static inline void ip_make_gid(uint8_t gid[WIRE_GID_BYTES], uint32_t ip)
{
    wire_make_gid(gid, 0, IP_GID_MARK | ip);
}

static inline bool ip_is_in_gid(const uint8_t gid[WIRE_GID_BYTES])
{
    return wire_gid_prefix(gid) == 0 && wire_gid_id(gid) >> 32 == IP_GID_MARK >> 32;
}

/* A group that is named by an InfiniBand MGID lends its last three bytes to one in 239.0.0.0/8. */
static inline uint32_t ip_of_gid(const uint8_t gid[WIRE_GID_BYTES])
{
    uint32_t low = (uint32_t)wire_gid_id(gid);
    return gid[0] == WIRE_MULTICAST_GID_MARK ? IP_FIRST_GROUP | (low & 0xFFFFFF) : low;
}

static inline bool ip_is_group_gid(const uint8_t gid[WIRE_GID_BYTES])
{
    return gid[0] == WIRE_MULTICAST_GID_MARK ||
           (ip_is_in_gid(gid) && ip_is_multicast(ip_of_gid(gid)));
}

/*
 * What neighbour resolution comes to: 0, which no port has, for an address outside the fabric.
 * Groups may share a key, as they may share a MAC, and adapters tell them apart by GID.
 */
static inline uint16_t ip_key_of_gid(const uint8_t gid[WIRE_GID_BYTES])
{
    uint32_t ip = ip_of_gid(gid);
    if (ip_is_group_gid(gid))
        return (uint16_t)(WIRE_FIRST_MULTICAST_LID + (ip & 0x7FFFFF) % IP_GROUP_KEYS);
    bool is_inside = ip_is_in_gid(gid) && ip - IP_FIRST_HOST <= WIRE_MAX_UNICAST_LID;
    return is_inside ? (uint16_t)(ip - IP_FIRST_HOST) : 0;
}

#endif
