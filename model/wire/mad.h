/* Management datagrams (S2): their common header, and big-endian fields of any width in them. */
#ifndef IBTWIN_MODEL_WIRE_MAD_H
#define IBTWIN_MODEL_WIRE_MAD_H

#include "model/wire/packet.h"

enum {
    MAD_BYTES = 256,
    MAD_HEADER_BYTES = 24,
    MAD_FIELD_WIDTH_BITS = 8,
};

#define MAD_QP1_QKEY UINT32_C(0x80010000)

/* A field as one constant: it starts at this bit of this byte, where bit 0 is the highest. */
#define MAD_BITS(byte, bit, width) (((byte)*8 + (bit)) << MAD_FIELD_WIDTH_BITS | (width))
#define MAD_FIELD(byte, size_bytes) MAD_BITS(byte, 0, 8 * (size_bytes))

enum mad_header_field {
    MAD_BASE_VERSION = MAD_FIELD(0, 1),
    MAD_CLASS = MAD_FIELD(1, 1),
    MAD_CLASS_VERSION = MAD_FIELD(2, 1),
    MAD_METHOD = MAD_FIELD(3, 1),
    MAD_STATUS = MAD_BITS(4, 1, 15), /* a directed route keeps its direction in the bit before */
    MAD_TRANSACTION = MAD_FIELD(8, 8),
    MAD_ATTRIBUTE = MAD_FIELD(16, 2),
    MAD_MODIFIER = MAD_FIELD(20, 4),
};

enum mad_class {
    MAD_CLASS_LID_ROUTED = 0x01,
    MAD_CLASS_ADMINISTRATION = 0x03,
    MAD_CLASS_CM = 0x07,
    MAD_CLASS_DIRECTED = 0x81,
};

enum mad_method {
    MAD_GET = 0x01,
    MAD_SET = 0x02,
    MAD_SEND = 0x03,
    MAD_TRAP = 0x05,
    MAD_TRAP_REPRESS = 0x07,
    MAD_GET_RESPONSE = 0x81, /* which answers a Set too */
};

enum mad_status {
    MAD_STATUS_UNSUPPORTED = 0x0C, /* this method on this attribute */
    MAD_STATUS_BAD_VALUE = 0x1C,
};

/* Fields of up to 64 bits. A value is cut to the field's width. */
uint64_t mad_get(const uint8_t mad[MAD_BYTES], uint32_t field);
void mad_put(uint8_t mad[MAD_BYTES], uint32_t field, uint64_t value);

struct mad_header {
    uint8_t management_class, method;
    uint16_t attribute;
    uint32_t modifier;
    uint64_t transaction;
};

/* Writes the header, with the versions that go with its class, and zeros after it. */
void mad_init(uint8_t mad[MAD_BYTES], struct mad_header header);

#endif
