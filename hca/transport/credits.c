#include "hca/transport/credits.h"

#include "hca/transport/internal.h"

enum {
    HIGHEST_CODE = 30
};

uint8_t credit_code(uint32_t receives)
{
    if (receives == RECEIVES_UNLIMITED)
        return WIRE_ACK_UNLIMITED_CREDITS;
    if (receives < 2)
        return (uint8_t)receives;
    if (receives >= half_octave_value(HIGHEST_CODE))
        return HIGHEST_CODE;
    uint32_t octave = 31 - (uint32_t)__builtin_clz(receives);
    return (uint8_t)(2 * octave + (receives >> (octave - 1) & 1));
}

uint32_t credit_count(uint8_t code)
{
    return half_octave_value(code);
}

/*
 * The credits count from the responder's MSN (K3). In a late ACK that is behind ours, and any of
 * the messages in between may have used a receive.
 */
void receive_credits_update(struct receive_credits *credits, uint32_t code, uint32_t msn)
{
    credits->unlimited = code == WIRE_ACK_UNLIMITED_CREDITS;
    uint32_t behind = psn_distance(msn, credits->done_msn);
    uint32_t limit =
        credits->done + half_octave_value(code) - (behind < PSN_HALF_RANGE ? behind : 0);
    if (credits->unlimited)
        credits->limit = credits->done;
    else if (!receive_credits_cover(credits, limit))
        credits->limit = limit;
}
