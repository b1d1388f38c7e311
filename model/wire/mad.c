#include "model/wire/mad.h"

#include <string.h>

static uint32_t first_bit_of(uint32_t field)
{
    return field >> MAD_FIELD_WIDTH_BITS;
}

static uint32_t end_bit_of(uint32_t field)
{
    return first_bit_of(field) + (field & ((1U << MAD_FIELD_WIDTH_BITS) - 1));
}

uint64_t mad_get(const uint8_t mad[MAD_BYTES], uint32_t field)
{
    uint64_t value = 0;
    for (uint32_t bit = first_bit_of(field); bit < end_bit_of(field); bit++)
        value = value << 1 | (uint64_t)(mad[bit / 8] >> (7 - bit % 8) & 1);
    return value;
}

void mad_put(uint8_t mad[MAD_BYTES], uint32_t field, uint64_t value)
{
    for (uint32_t bit = end_bit_of(field); bit-- > first_bit_of(field); value >>= 1) {
        uint8_t mask = (uint8_t)(0x80U >> bit % 8);
        mad[bit / 8] = (uint8_t)(value & 1 ? mad[bit / 8] | mask : mad[bit / 8] & ~mask);
    }
}

void mad_init(uint8_t mad[MAD_BYTES], struct mad_header header)
{
    bool is_for_qp0 = header.management_class == MAD_CLASS_LID_ROUTED ||
                      header.management_class == MAD_CLASS_DIRECTED;
    memset(mad, 0, MAD_BYTES);
    mad_put(mad, MAD_BASE_VERSION, 1);
    mad_put(mad, MAD_CLASS, header.management_class);
    mad_put(mad, MAD_CLASS_VERSION, is_for_qp0 ? 1 : 2);
    mad_put(mad, MAD_METHOD, header.method);
    mad_put(mad, MAD_TRANSACTION, header.transaction);
    mad_put(mad, MAD_ATTRIBUTE, header.attribute);
    mad_put(mad, MAD_MODIFIER, header.modifier);
}
