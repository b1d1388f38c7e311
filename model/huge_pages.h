/* A large fabric reads memory all over, and with small pages most reads also miss the TLB. */
#ifndef IBTWIN_MODEL_HUGE_PAGES_H
#define IBTWIN_MODEL_HUGE_PAGES_H

#include "model/base.h"

enum {
    HUGE_PAGE_BYTES = 2 << 20
};

/* Asks for huge pages behind memory that has not been touched yet. It is only a hint. */
void huge_pages_advise(void *start, size_t bytes);

#endif
