/* A partition's chunks as they were at one instant. It never changes, and all snapshots share it until the partition's
 * chunks do, so taking one costs the same however long the history is. */
#pragma once

#include "store/chunk/chunk.h"

typedef struct sw_chunk_list sw_chunk_list;

/* The caller is the first user. NULL when memory runs out. */
sw_chunk_list *sw_chunk_list_create(sw_chunk *const *chunks, size_t count);

/* Adds a user. */
sw_chunk_list *sw_chunk_list_share(sw_chunk_list *list);

/* Gives up one user's hold, if `*list` is not NULL, and clears it. */
void sw_chunk_list_release(sw_chunk_list **list);
