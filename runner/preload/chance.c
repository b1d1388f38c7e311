/* Random bytes, which follow from the run's seed. */
#include <errno.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#include "runner/preload/system.h"

enum {
    MOST_ENTROPY_BYTES = 256
};

void fill_randomly(const char *name, void *into, size_t bytes)
{
    for (size_t done = 0; done < bytes; done += MESSAGE_BODY_BYTES) {
        size_t count = bytes - done < MESSAGE_BODY_BYTES ? bytes - done : MESSAGE_BODY_BYTES;
        system_ask(name, SYSTEM_RANDOM, (struct system_request){.count = (uint32_t)count},
                   (char *)into + done, count);
    }
}

STAND_IN ssize_t getrandom(void *into, size_t bytes, unsigned flags)
{
    UNLESS_SIMULATED(getrandom, into, bytes, flags);
    fill_randomly(__func__, into, bytes);
    return (ssize_t)bytes;
}

STAND_IN int getentropy(void *into, size_t bytes)
{
    if (bytes > MOST_ENTROPY_BYTES)
        return (int)with_errno(-EIO);
    return getrandom(into, bytes, 0) < 0 ? -1 : 0;
}

/* std::random_device of libstdc++, which would ask the processor itself. */
uint32_t random_device_draw(void *device) __asm__("_ZNSt13random_device9_M_getvalEv");

STAND_IN uint32_t random_device_draw(void *device)
{
    (void)device;
    uint32_t value = 0;
    getentropy(&value, sizeof value);
    return value;
}

#if __GLIBC_PREREQ(2, 36)
STAND_IN void arc4random_buf(void *into, size_t bytes)
{
    if (is_simulated())
        fill_randomly(__func__, into, bytes);
    else
        REAL(arc4random_buf)(into, bytes);
}

STAND_IN uint32_t arc4random(void)
{
    uint32_t value;
    arc4random_buf(&value, sizeof value);
    return value;
}

STAND_IN uint32_t arc4random_uniform(uint32_t limit)
{
    uint64_t value;
    arc4random_buf(&value, sizeof value);
    return limit ? (uint32_t)(value % limit) : 0;
}
#endif
