#include "model/grow.h"

#include <stdlib.h>
#include <string.h>

bool grow_array(void *items_pointer, uint32_t *capacity, size_t item_bytes)
{
    if (*capacity > UINT32_MAX / 2)
        return false;
    uint32_t grown = *capacity ? 2 * *capacity : 2;
    void *items;
    memcpy(&items, items_pointer, sizeof items);
    items = realloc(items, grown * item_bytes);
    if (!items)
        return false;
    memcpy(items_pointer, &items, sizeof items);
    *capacity = grown;
    return true;
}
