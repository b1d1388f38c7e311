/* A CRC of up to 32 bits that takes the low bit first, as both of a packet's do (W5, W6). */
#ifndef IBTWIN_MODEL_WIRE_CRC_H
#define IBTWIN_MODEL_WIRE_CRC_H

#include <stddef.h>
#include <stdint.h>

enum {
    CRC_STRIDE_BYTES = 8
};

/* What each byte value adds to the remainder, by how many bytes follow it in a stride. */
struct crc_table {
    uint32_t terms[CRC_STRIDE_BYTES][256];
};

void crc_table_init(struct crc_table *table, uint32_t reflected_polynomial);

/* The remainder after these bytes. Its initial value and final complement are the caller's. */
uint32_t crc_update(const struct crc_table *table, uint32_t remainder, const uint8_t *bytes,
                    size_t size);

#endif
