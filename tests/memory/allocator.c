#include "tests/memory/allocator.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "runner/simgrid/actors.h"

/* The sanitizer allocates while it starts, before instrumented code can run. */
#define EARLY __attribute__((no_sanitize("address", "undefined")))

void *real_malloc(size_t bytes) __asm__(REAL_ALLOCATOR "malloc");
void *real_calloc(size_t count, size_t bytes) __asm__(REAL_ALLOCATOR "calloc");
void *real_realloc(void *old, size_t bytes) __asm__(REAL_ALLOCATOR "realloc");
void real_free(void *block) __asm__(REAL_ALLOCATOR "free");
bool real_actors_run(const struct actor_set *set, struct error *error) __asm__("__real_actors_run");
bool noted_actors_run(const struct actor_set *set,
                      struct error *error) __asm__("__wrap_actors_run");
extern const char program_start[] __asm__("__executable_start");
extern const char program_end[] __asm__("etext");

enum {
    SLOT_BITS = 17
};

static struct allocator_plan plan;
static atomic_bool is_watching, is_in_simgrid;
static uint32_t allocation_count;
/* A hash set of the live blocks. Under the sanitizer SimGrid has threads, which free as they end.
 */
static _Atomic uintptr_t slots[1 << SLOT_BITS];
static atomic_uint live_count, longest_probe;

bool noted_actors_run(const struct actor_set *set, struct error *error)
{
    is_in_simgrid = true;
    bool has_run = real_actors_run(set, error);
    is_in_simgrid = false;
    return has_run;
}

EARLY static _Atomic uintptr_t *slot_of(const void *block, uint32_t probe)
{
    uint64_t hash = (uintptr_t)block * UINT64_C(0x9E3779B97F4A7C15) >> (64 - SLOT_BITS);
    return &slots[(hash + probe) % COUNT_OF(slots)];
}

EARLY static void *remember(void *block, bool is_watched)
{
    if (!block || !is_watched)
        return block;
    uint32_t probe = 0;
    while (*slot_of(block, probe))
        if (++probe == COUNT_OF(slots))
            abort();
    *slot_of(block, probe) = (uintptr_t)block;
    if (probe > longest_probe)
        longest_probe = probe;
    live_count++;
    return block;
}

EARLY static void forget(const void *block)
{
    for (uint32_t probe = 0; block && probe <= longest_probe; probe++)
        if (*slot_of(block, probe) == (uintptr_t)block) {
            *slot_of(block, probe) = 0;
            live_count--;
            return;
        }
}

/* While programs run, a library's call cannot be told from one made for SimGrid. */
EARLY static bool watches(const void *caller)
{
    return is_watching && (!is_in_simgrid || ((uintptr_t)caller >= (uintptr_t)program_start &&
                                              (uintptr_t)caller < (uintptr_t)program_end));
}

static bool refuses(void)
{
    is_watching = false;
    bool must_fail = plan.must_fail(plan.context, allocation_count++);
    is_watching = true;
    if (must_fail)
        errno = ENOMEM;
    return must_fail;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved */
EARLY void *malloc(size_t bytes)
{
    bool is_watched = watches(__builtin_return_address(0));
    return is_watched && refuses() ? NULL : remember(real_malloc(bytes), is_watched);
}

EARLY void *calloc(size_t count, size_t bytes)
{
    bool is_watched = watches(__builtin_return_address(0));
    return is_watched && refuses() ? NULL : remember(real_calloc(count, bytes), is_watched);
}

EARLY void *realloc(void *old, size_t bytes)
{
    bool is_watched = watches(__builtin_return_address(0));
    if (is_watched && refuses())
        return NULL;
    forget(old);
    return remember(real_realloc(old, bytes), is_watched);
}

EARLY void free(void *block)
{
    forget(block);
    real_free(block);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

void allocator_begin(struct allocator_plan new_plan)
{
    plan = new_plan;
    allocation_count = 0;
    is_watching = true;
}

uint32_t allocator_end(void)
{
    is_watching = false;
    uint32_t leaked = live_count;
    for (size_t i = 0; leaked && i < COUNT_OF(slots); i++)
        slots[i] = 0;
    live_count = 0;
    return leaked;
}
