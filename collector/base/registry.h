/* Named items, such as one for each tenant, which are made on first use and never move. Any thread may find them. */
#pragma once

#include <pthread.h>

#include "base/key_set.h"

/* Empty when it is zeroed but for PTHREAD_MUTEX_INITIALIZER. */
typedef struct {
    pthread_mutex_t lock;
    sw_key_set names;
    SW_VEC(void *) items;
} sw_registry;

/* A new item is a copy of `initial`. NULL when memory runs out. */
void *sw_registry_find(sw_registry *registry, sw_slice name, const void *initial, size_t size);

/* `release`, which may be NULL, frees what an item holds. */
void sw_registry_free(sw_registry *registry, void (*release)(void *item));
