/* The disk of one shard's store and outbox, behind the file seam. Any thread may use it.
 *
 * A file's bytes go to the bucket when it is synced. Which files there are is known only here, until a manifest says
 * so: a manifest is this disk as a crash would have left it, and the next builder recovers from it as after one. Files
 * are written once, under a name that ends in SW_UNFINISHED_SUFFIX, and then renamed. */
#pragma once

#include "cluster/manifest.h"

typedef struct sw_shard_files sw_shard_files;

typedef struct {
    size_t shard;
    sw_object_cache *cache;
    /* The one file on whose durability others act at once. After it changes, a sync of its folder calls `publish`. */
    const char *decisive_path;
    sw_status (*publish)(void *context, sw_error *error);
    void *context;
} sw_shard_files_options;

/* Starts with the manifest's files. NULL when memory runs out. */
sw_shard_files *sw_shard_files_create(const sw_shard_files_options *options, const sw_manifest *manifest);
void sw_shard_files_destroy(sw_shard_files *disk);

const sw_files *sw_shard_files_seam(sw_shard_files *disk);

/* New objects are named after this manifest. */
void sw_shard_files_published(sw_shard_files *disk, uint64_t manifest_number);

/* From now on writes fail, and the bucket is left alone. */
void sw_shard_files_abandon(sw_shard_files *disk);

/* Copies the finished files into the manifest, in order of path. False when memory runs out. */
bool sw_shard_files_list(sw_shard_files *disk, sw_manifest *manifest);

/* Adds the name of every object that a file has or is getting. False when memory runs out. */
bool sw_shard_files_objects(sw_shard_files *disk, sw_key_set *names);
