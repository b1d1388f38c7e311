#include "model/random.h"

/* The SplitMix64 finaliser: every bit of the input moves every bit of the output. */
static uint64_t scramble(uint64_t bits)
{
    bits += UINT64_C(0x9E3779B97F4A7C15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94D049BB133111EB);
    return bits ^ bits >> 31;
}

uint64_t random_key_with_number(uint64_t key, uint64_t number)
{
    return scramble(scramble(key) ^ number);
}

uint64_t random_key_with_text(uint64_t key, const char *text)
{
    for (; *text; text++)
        key = random_key_with_number(key, (uint8_t)*text);
    return random_key_with_number(key, 0);
}

gsl_rng *random_stream(struct arena *arena, uint64_t key)
{
    /* gsl_rng_alloc() would abort when memory is out, and would need a free of its own. */
    gsl_rng *stream = arena_alloc(arena, 1, sizeof *stream);
    void *state = arena_alloc(arena, 1, gsl_rng_taus2->size);
    if (!stream || !state)
        return NULL;
    *stream = (gsl_rng){.type = gsl_rng_taus2, .state = state};
    /* taus2 looks at only 32 bits of its seed. */
    gsl_rng_set(stream, scramble(key) >> 32);
    return stream;
}

uint64_t random_below(gsl_rng *stream, uint64_t limit)
{
    /* GSL's own gsl_rng_uniform_int() stops at the generator's 32 bits. */
    uint64_t uneven = -limit % limit;
    uint64_t bits;
    do {
        bits = (uint64_t)gsl_rng_get(stream) << 32;
        bits |= gsl_rng_get(stream);
    } while (bits < uneven);
    return bits % limit;
}
