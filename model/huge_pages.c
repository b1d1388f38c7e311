/* NOLINTNEXTLINE(bugprone-reserved-identifier): it declares madvise() */
#define _DEFAULT_SOURCE

#include "model/huge_pages.h"

#include <sys/mman.h>

void huge_pages_advise(void *start, size_t bytes)
{
    size_t skipped_bytes = -(uintptr_t)start % HUGE_PAGE_BYTES;
    if (bytes < skipped_bytes + HUGE_PAGE_BYTES)
        return;
#ifdef MADV_HUGEPAGE
    madvise((char *)start + skipped_bytes,
            (bytes - skipped_bytes) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES, MADV_HUGEPAGE);
#endif
}
