#include "base/vec.h"

#include <stdlib.h>

#include "base/slice.h"

void *sw_vec_grow(void *items, size_t *capacity, size_t count, size_t extra, size_t item_size)
{
    if (extra > PTRDIFF_MAX - count)
        return items;
    size_t wanted = SW_MAX(count + extra, *capacity + *capacity / 2 + SW_MIN(16, 1024 / item_size));
    void *grown = sw_resize(items, wanted, item_size);
    if (!grown)
        return items;
    *capacity = wanted;
    return grown;
}

bool sw_vec_zero(void *items, size_t *count, size_t wanted, size_t item_size)
{
    memset((uint8_t *)items + *count * item_size, 0, (wanted - *count) * item_size);
    *count = wanted;
    return true;
}

void sw_sort(void *items, size_t count, size_t item_size, int (*compare)(const void *, const void *))
{
    if (count > 1)
        qsort(items, count, item_size, compare);
}
