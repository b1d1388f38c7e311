/* Arrays from malloc that double as they fill. */
#ifndef IBTWIN_MODEL_GROW_H
#define IBTWIN_MODEL_GROW_H

#include "model/base.h"

/* Makes room for one more item, or leaves all as it was and gives false. `capacity` is a uint32_t.
 */
#define GROW(items, count, capacity)                                                               \
    ((count) < (capacity) || grow_array(&(items), &(capacity), sizeof *(items)))

bool grow_array(void *items_pointer, uint32_t *capacity, size_t item_bytes);

#endif
