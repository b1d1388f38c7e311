#include "model/wire/crc.h"

static uint32_t after_byte(const struct crc_table *table, uint32_t remainder, uint8_t byte)
{
    return remainder >> 8 ^ table->terms[0][(remainder ^ byte) & 0xFF];
}

void crc_table_init(struct crc_table *table, uint32_t reflected_polynomial)
{
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t remainder = byte;
        for (uint32_t bit = 0; bit < 8; bit++)
            remainder = remainder >> 1 ^ (remainder & 1 ? reflected_polynomial : 0);
        table->terms[0][byte] = remainder;
    }
    for (uint32_t following = 1; following < CRC_STRIDE_BYTES; following++)
        for (uint32_t byte = 0; byte < 256; byte++)
            table->terms[following][byte] = after_byte(table, table->terms[following - 1][byte], 0);
}

uint32_t crc_update(const struct crc_table *table, uint32_t remainder, const uint8_t *bytes,
                    size_t size)
{
    for (; size >= CRC_STRIDE_BYTES; size -= CRC_STRIDE_BYTES, bytes += CRC_STRIDE_BYTES) {
        uint64_t before = remainder;
        remainder = 0;
        for (uint32_t i = 0; i < CRC_STRIDE_BYTES; i++)
            remainder ^=
                table->terms[CRC_STRIDE_BYTES - 1 - i][(before >> 8 * i ^ bytes[i]) & 0xFF];
    }
    for (size_t i = 0; i < size; i++)
        remainder = after_byte(table, remainder, bytes[i]);
    return remainder;
}
