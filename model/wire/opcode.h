/* Transport opcodes, and everything that follows from one. */
#ifndef IBTWIN_MODEL_WIRE_OPCODE_H
#define IBTWIN_MODEL_WIRE_OPCODE_H

#include <stdbool.h>
#include <stdint.h>

/* The low five bits of the BTH opcode. The high three name the service. */
enum wire_operation {
    WIRE_SEND_FIRST = 0x00,
    WIRE_SEND_MIDDLE = 0x01,
    WIRE_SEND_LAST = 0x02,
    WIRE_SEND_LAST_WITH_IMMEDIATE = 0x03,
    WIRE_SEND_ONLY = 0x04,
    WIRE_SEND_ONLY_WITH_IMMEDIATE = 0x05,
    WIRE_RDMA_WRITE_FIRST = 0x06,
    WIRE_RDMA_WRITE_MIDDLE = 0x07,
    WIRE_RDMA_WRITE_LAST = 0x08,
    WIRE_RDMA_WRITE_LAST_WITH_IMMEDIATE = 0x09,
    WIRE_RDMA_WRITE_ONLY = 0x0A,
    WIRE_RDMA_WRITE_ONLY_WITH_IMMEDIATE = 0x0B,
    WIRE_RDMA_READ_REQUEST = 0x0C,
    WIRE_RDMA_READ_RESPONSE_FIRST = 0x0D,
    WIRE_RDMA_READ_RESPONSE_MIDDLE = 0x0E,
    WIRE_RDMA_READ_RESPONSE_LAST = 0x0F,
    WIRE_RDMA_READ_RESPONSE_ONLY = 0x10,
    WIRE_ACKNOWLEDGE = 0x11,
    WIRE_ATOMIC_ACKNOWLEDGE = 0x12,
    WIRE_COMPARE_SWAP = 0x13,
    WIRE_FETCH_ADD = 0x14,
    WIRE_RESYNC = 0x15,
    WIRE_SEND_LAST_WITH_INVALIDATE = 0x16,
    WIRE_SEND_ONLY_WITH_INVALIDATE = 0x17,
    WIRE_OPERATION_COUNT = 0x20,
};

enum wire_service {
    WIRE_RC = 0x00,
    WIRE_UC = 0x20,
    WIRE_RD = 0x40,
    WIRE_UD = 0x60,
};

/* A congestion notification belongs to no service (C1). */
enum {
    WIRE_CNP = 0x80
};

enum wire_trait {
    WIRE_STARTS = 1 << 0, /* First or Only */
    WIRE_ENDS = 1 << 1,   /* Last or Only */
    WIRE_IS_SEND = 1 << 2,
    WIRE_IS_WRITE = 1 << 3,
    WIRE_IS_READ = 1 << 4,
    WIRE_IS_RESPONSE = 1 << 5,
    WIRE_HAS_RETH = 1 << 6,
    WIRE_HAS_AETH = 1 << 7,
    WIRE_IS_ATOMIC = 1 << 8,
    WIRE_HAS_ATOMIC_ETH = 1 << 9,
    WIRE_HAS_ATOMIC_ACK_ETH = 1 << 10,
    WIRE_HAS_IMMEDIATE = 1 << 11,
    WIRE_HAS_IETH = 1 << 12,
    WIRE_ON_UC = 1 << 13, /* RC has every operation but RESYNC, and RD all up to that (W8) */
    WIRE_ON_UD = 1 << 14,
};

struct wire_operation_info {
    const char *name; /* as in Linux's ib_pack.h, without the service; NULL if there is none */
    uint16_t traits;
    uint8_t extension_bytes; /* of the headers that its traits name */
};

extern const struct wire_operation_info wire_operations[WIRE_OPERATION_COUNT];

static inline uint8_t wire_operation(uint8_t opcode)
{
    return opcode % WIRE_OPERATION_COUNT;
}

static inline uint8_t wire_service(uint8_t opcode)
{
    return opcode & (uint8_t) ~(WIRE_OPERATION_COUNT - 1);
}

/* RC or RD. */
static inline bool wire_is_reliable(uint8_t service)
{
    return !(service & WIRE_UC);
}

/* RD or UD, whose requests each name their destination. */
static inline bool wire_is_datagram(uint8_t service)
{
    return service & WIRE_RD;
}

/* Whether the service has that operation, or it is a CNP. */
bool wire_opcode_exists(uint8_t opcode);

static inline uint32_t wire_traits(uint8_t opcode)
{
    return wire_operations[wire_operation(opcode)].traits;
}

static inline const char *wire_opcode_name(uint8_t opcode)
{
    return opcode == WIRE_CNP ? "CNP" : wire_operations[wire_operation(opcode)].name;
}

#endif
