/* Integers of 1 to 8 bytes in either byte order. Each call moves the cursor past its bytes. */
#ifndef IBTWIN_MODEL_WIRE_BYTES_H
#define IBTWIN_MODEL_WIRE_BYTES_H

#include <stdint.h>

static inline void put_big_endian(uint8_t **cursor, uint32_t size, uint64_t value)
{
    for (uint32_t i = size; i-- > 0;)
        *(*cursor)++ = (uint8_t)(value >> 8 * i);
}

static inline void put_little_endian(uint8_t **cursor, uint32_t size, uint64_t value)
{
    for (uint32_t i = 0; i < size; i++)
        *(*cursor)++ = (uint8_t)(value >> 8 * i);
}

static inline uint64_t take_big_endian(const uint8_t **cursor, uint32_t size)
{
    uint64_t value = 0;
    for (uint32_t i = 0; i < size; i++)
        value = value << 8 | *(*cursor)++;
    return value;
}

static inline uint64_t take_little_endian(const uint8_t **cursor, uint32_t size)
{
    uint64_t value = 0;
    for (uint32_t i = 0; i < size; i++)
        value |= (uint64_t) * (*cursor)++ << 8 * i;
    return value;
}

#endif
