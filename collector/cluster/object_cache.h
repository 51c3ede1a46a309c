/* Reads the bucket's objects that never change, through a bounded cache on the local disk. Any thread may call these.
 *
 * Such an object is called chunks/SHARD/MANIFEST-RANDOM-SIZE, after the newest manifest that its writer had published.
 * Its name here leaves out "chunks/". */
#pragma once

#include "base/hash.h"
#include "cluster/bucket.h"

#define SW_OBJECT_FOLDER "chunks/"
#define SW_OBJECT_NAME_SIZE 96

typedef struct {
    char text[SW_OBJECT_NAME_SIZE];
} sw_object_name;

sw_object_name sw_object_name_make(size_t shard, uint64_t manifest_number, uint64_t size);
/* False if it is not such a name. */
bool sw_object_name_parse(const char *name, uint64_t *manifest_number, uint64_t *size);

typedef struct sw_object_cache sw_object_cache;

/* Takes over DIRECTORY/cache, and empties it. */
sw_status sw_object_cache_open(sw_bucket *bucket, const char *directory, uint64_t bytes_max, sw_object_cache **opened,
                               sw_error *error);
void sw_object_cache_close(sw_object_cache *cache);

/* SW_ERR_CORRUPT for a range past the end, and for an object that is not of the size that its name says. */
sw_status sw_object_cache_read(sw_object_cache *cache, const char *name, uint64_t offset, void *out, size_t size,
                               sw_error *error);

/* Opens a file with no name beside the cache, in which to put an object together. Returns 0 or an errno value. */
int sw_object_cache_scratch(sw_object_cache *cache, int *file);

/* Stores such a file in the bucket, and keeps what will soon be read of it. */
sw_status sw_object_cache_upload(sw_object_cache *cache, const char *name, int file, sw_error *error);

/* Keeps any other object under a digest of its content, and gives it back: false if it is not there. The caller checks
 * what it gets. */
void sw_object_cache_keep(sw_object_cache *cache, sw_identity digest, sw_slice content);
bool sw_object_cache_recall(sw_object_cache *cache, sw_identity digest, uint64_t size, sw_buffer *out);

typedef struct {
    uint64_t bytes;
    uint64_t misses; /* blocks that were asked of the bucket */
} sw_object_cache_stats;

sw_object_cache_stats sw_object_cache_get_stats(sw_object_cache *cache);
