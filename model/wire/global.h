/* GIDs, the GRH and P_Keys: what says more of a packet's way than its LIDs do. */
#ifndef IBTWIN_MODEL_WIRE_GLOBAL_H
#define IBTWIN_MODEL_WIRE_GLOBAL_H

#include <string.h>

#include "model/wire/bytes.h"
#include "model/wire/packet.h"

#define WIRE_SUBNET_PREFIX UINT64_C(0xFE80000000000000)

enum {
    WIRE_GID_BYTES = 16,
    WIRE_MULTICAST_GID_MARK = 0xFF, /* its first byte */
    WIRE_MULTICAST_QP = 0xFFFFFF,
    WIRE_FIRST_MULTICAST_LID = WIRE_MAX_UNICAST_LID + 1,
    WIRE_MAX_FLOW_LABEL = 0xFFFFF,
    WIRE_PKEY_FULL_MEMBER = 0x8000,
    WIRE_PKEY_BASE_MASK = 0x7FFF,
    PKEY_TABLE_LENGTH = 128,
};

struct wire_grh {
    uint8_t traffic_class, hop_limit;
    bool is_ip; /* on RoCE it is not sent, and an IPv4 header says what it does */
    uint32_t flow_label;
    uint8_t source_gid[WIRE_GID_BYTES], dest_gid[WIRE_GID_BYTES];
};

/* The GRH of a packet that has one, as it is on the wire. */
void wire_encode_grh(const struct wire_packet *packet, uint8_t bytes[WIRE_GRH_BYTES]);

static inline void wire_make_gid(uint8_t gid[WIRE_GID_BYTES], uint64_t prefix, uint64_t guid)
{
    put_big_endian(&gid, 8, prefix);
    put_big_endian(&gid, 8, guid);
}

static inline uint64_t wire_gid_prefix(const uint8_t *gid)
{
    return take_big_endian(&gid, 8);
}

/* Its low 64 bits, which tell one port of a fabric from another. */
static inline uint64_t wire_gid_id(const uint8_t *gid)
{
    return wire_gid_prefix(gid + 8);
}

/* That of every port in a fabric. */
static inline uint64_t wire_fabric_prefix(bool is_ethernet)
{
    return is_ethernet ? 0 : WIRE_SUBNET_PREFIX;
}

/* S1 */
static inline bool wire_is_gid_of(const uint8_t gid[WIRE_GID_BYTES], uint64_t guid)
{
    uint8_t own[WIRE_GID_BYTES];
    wire_make_gid(own, WIRE_SUBNET_PREFIX, guid);
    return memcmp(gid, own, sizeof own) == 0;
}

static inline bool wire_is_multicast_lid(uint32_t lid)
{
    return lid >= WIRE_FIRST_MULTICAST_LID && lid < WIRE_PERMISSIVE_LID;
}

/* M5 */
static inline bool wire_pkeys_match(uint16_t a, uint16_t b)
{
    return !((a ^ b) & WIRE_PKEY_BASE_MASK) && a & WIRE_PKEY_BASE_MASK &&
           (a | b) & WIRE_PKEY_FULL_MEMBER;
}

struct pkey_table {
    const uint16_t *keys; /* the first is of the default partition */
    uint32_t count;
};

/* The index of that partition's key, of either membership; `count` if there is none. */
static inline uint32_t pkey_table_find(struct pkey_table table, uint32_t pkey)
{
    uint32_t index = 0;
    while (index < table.count && (table.keys[index] ^ pkey) & WIRE_PKEY_BASE_MASK)
        index++;
    return index;
}

#endif
