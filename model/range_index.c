/* A treap by start, in which each node knows the furthest end below it. */
#include "model/range_index.h"

/* Serial numbers, scrambled, keep the tree shallow and the same in every run. */
static uint64_t priority(const struct indexed_range *range)
{
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t bits = range->serial * odd;
    return (bits ^ bits >> 32) * odd;
}

static bool follows(const struct indexed_range *a, const struct indexed_range *b)
{
    return a->extent.start == b->extent.start ? a->serial > b->serial
                                              : a->extent.start > b->extent.start;
}

static struct indexed_range *refresh(struct indexed_range *node)
{
    node->furthest_end = node->extent.end;
    for (size_t side = 0; side < COUNT_OF(node->children); side++)
        if (node->children[side])
            node->furthest_end = max_u64(node->furthest_end, node->children[side]->furthest_end);
    return node;
}

static struct indexed_range *with(struct indexed_range *node, struct indexed_range *range)
{
    if (!node)
        return refresh(range);
    bool side = follows(range, node);
    struct indexed_range *child = node->children[side] = with(node->children[side], range);
    if (priority(child) <= priority(node))
        return refresh(node);
    node->children[side] = child->children[!side];
    child->children[!side] = refresh(node);
    return refresh(child);
}

static struct indexed_range *join(struct indexed_range *low, struct indexed_range *high)
{
    if (!low || !high)
        return low ? low : high;
    if (priority(low) > priority(high)) {
        low->children[1] = join(low->children[1], high);
        return refresh(low);
    }
    high->children[0] = join(low, high->children[0]);
    return refresh(high);
}

static struct indexed_range *without(struct indexed_range *node, const struct indexed_range *range)
{
    if (node == range)
        return join(node->children[0], node->children[1]);
    bool side = follows(range, node);
    node->children[side] = without(node->children[side], range);
    return refresh(node);
}

void range_index_add(struct range_index *index, struct indexed_range *range)
{
    *range = (struct indexed_range){.extent = range->extent, .serial = ++index->added};
    index->root = with(index->root, range);
}

void range_index_remove(struct range_index *index, const struct indexed_range *range)
{
    index->root = without(index->root, range);
}

static uint32_t collect(struct indexed_range *node, struct extent extent,
                        struct indexed_range **found, uint32_t capacity)
{
    if (!node || !capacity || node->furthest_end <= extent.start)
        return 0;
    uint32_t count = collect(node->children[0], extent, found, capacity);
    if (count == capacity || node->extent.start >= extent.end)
        return count;
    if (extents_overlap(node->extent, extent))
        found[count++] = node;
    return count + collect(node->children[1], extent, found + count, capacity - count);
}

uint32_t range_index_find(const struct range_index *index, struct extent extent,
                          struct indexed_range **found, uint32_t capacity)
{
    return extent.start < extent.end ? collect(index->root, extent, found, capacity) : 0;
}
