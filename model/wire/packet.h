/* An InfiniBand packet with its headers decoded. */
#ifndef IBTWIN_MODEL_WIRE_PACKET_H
#define IBTWIN_MODEL_WIRE_PACKET_H

#include "model/wire/opcode.h"

enum {
    WIRE_LRH_BYTES = 8,
    WIRE_BTH_BYTES = 12,
    WIRE_RETH_BYTES = 16,
    WIRE_AETH_BYTES = 4,
    WIRE_GRH_BYTES = 40,
    WIRE_RDETH_BYTES = 4,
    WIRE_DETH_BYTES = 8,
    WIRE_ATOMIC_ETH_BYTES = 28,
    WIRE_ATOMIC_ACK_ETH_BYTES = 8,
    WIRE_IMMEDIATE_BYTES = 4,
    WIRE_IETH_BYTES = 4,
    WIRE_ICRC_BYTES = 4,
    WIRE_VCRC_BYTES = 2,
    WIRE_BARE_BYTES = WIRE_LRH_BYTES + WIRE_BTH_BYTES + WIRE_ICRC_BYTES + WIRE_VCRC_BYTES,
    WIRE_MAX_MTU_BYTES = 4096,
    WIRE_CREDIT_BLOCK_BYTES = 64,
    WIRE_MAX_CREDIT_BLOCKS = WIRE_MAX_MTU_BYTES / WIRE_CREDIT_BLOCK_BYTES + 2, /* with a GRH */
    WIRE_ATOMIC_BYTES = 8,
    WIRE_DEFAULT_PKEY = 0xFFFF,
    WIRE_SL_COUNT = 16,
    WIRE_MAX_UNICAST_LID = 0xBFFF,
    WIRE_PERMISSIVE_LID = 0xFFFF,
};

#define WIRE_MAX_MESSAGE_BYTES (UINT32_C(1) << 31)

/* The AETH syndrome is a class in the high bits and a code in the low five (R8). */
enum wire_syndrome {
    WIRE_SYNDROME_CODE_MASK = 0x1F,
    WIRE_ACK = 0x00,
    WIRE_ACK_UNLIMITED_CREDITS = 0x1F,
    WIRE_RNR_NAK = 0x20,
    WIRE_NAK = 0x60,
    WIRE_NAK_SEQUENCE = 0x60,
    WIRE_NAK_INVALID_REQUEST = 0x61,
    WIRE_NAK_REMOTE_ACCESS = 0x62,
    WIRE_NAK_REMOTE_OPERATIONAL = 0x63,
    WIRE_NAK_INVALID_RD_REQUEST = 0x64,
};

/* A field counts only where the opcode has its header. */
struct wire_packet {
    /* LRH, which is the adapter's business: the transport core never reads an address. */
    uint16_t dlid, slid;
    uint8_t vl, sl;
    /* BTH */
    uint8_t opcode;
    bool ack_request;
    uint32_t dest_qp, psn;
    uint16_t pkey;
    bool solicited : 1;
    bool migrated : 1; /* MigReq, which is set while no alternate path is armed */
    bool is_selective : 1, is_repeat : 1; /* selective repeat's, in the bits after AckReq */
    bool fecn, becn;
    uint8_t syndrome; /* AETH */

    uint16_t payload_bytes;
    uint8_t *payload; /* NULL when the bytes are only counted */
    uint32_t msn;     /* AETH */
    /* ImmDt, or the R_Key of an IETH */
    uint32_t immediate;
    /* RETH, and the first two in an AtomicETH */
    uint64_t virtual_address;
    uint32_t rkey, dma_bytes;
    /* AtomicETH; an AtomicAckETH has the original value in `swap_add` */
    uint64_t swap_add, compare;
    /* DETH, which UD packets and RD requests have */
    uint32_t qkey, source_qp;
    uint32_t ee_context;        /* RDETH, which every RD packet has */
    const struct wire_grh *grh; /* NULL for none. It outlasts the packet, and never changes */
};

/* Of the RDETH and the DETH, which follow from the service (W8). */
static inline uint32_t wire_datagram_header_bytes(uint8_t opcode)
{
    if (!wire_is_datagram(wire_service(opcode)))
        return 0;
    if (wire_service(opcode) != WIRE_RD)
        return WIRE_DETH_BYTES;
    return WIRE_RDETH_BYTES + (wire_traits(opcode) & WIRE_IS_RESPONSE ? 0U : WIRE_DETH_BYTES);
}

/* The length from LRH through VCRC, pad included, without a GRH. */
static inline uint32_t wire_length_bytes(uint8_t opcode, uint32_t payload_bytes)
{
    return WIRE_BARE_BYTES + wire_datagram_header_bytes(opcode) +
           wire_operations[wire_operation(opcode)].extension_bytes + ((payload_bytes + 3) & ~3U);
}

/* What a packet of that length costs in link credits (L2). */
static inline uint32_t wire_credit_blocks(uint32_t length_bytes)
{
    return (length_bytes + WIRE_CREDIT_BLOCK_BYTES - 1) / WIRE_CREDIT_BLOCK_BYTES;
}

/* The packets that carry a message; an empty one still takes a packet (W4). */
static inline uint32_t wire_packet_count(uint32_t message_bytes, uint32_t mtu_bytes)
{
    return message_bytes ? (message_bytes - 1) / mtu_bytes + 1 : 1;
}

#endif
