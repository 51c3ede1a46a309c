#include "base/registry.h"

void *sw_registry_find(sw_registry *registry, sw_slice name, const void *initial, size_t size)
{
    pthread_mutex_lock(&registry->lock);
    size_t number = sw_key_set_find(&registry->names, name);
    if (number == SW_NO_KEY && SW_VEC_RESERVE(&registry->items, 1)) {
        void *added = sw_alloc(1, size);
        if (added && (number = sw_key_set_add(&registry->names, name)) != SW_NO_KEY)
            registry->items.items[registry->items.count++] = memcpy(added, initial, size);
        else
            sw_free(added);
    }
    void *item = number == SW_NO_KEY ? NULL : registry->items.items[number];
    pthread_mutex_unlock(&registry->lock);
    return item;
}

void sw_registry_free(sw_registry *registry, void (*release)(void *item))
{
    for (size_t i = 0; i < registry->items.count; i++) {
        if (release)
            release(registry->items.items[i]);
        sw_free(registry->items.items[i]);
    }
    SW_VEC_FREE(&registry->items);
    sw_key_set_free(&registry->names);
}
