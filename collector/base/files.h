/* The one seam for file I/O. Everything that the collector keeps on disk goes through a table of these calls, so that
 * a test can fail any of them, or discard what was never synced. */
#pragma once

#include <limits.h>

#include "base/buffer.h"
#include "base/key_set.h"
#include "base/status.h"

typedef enum {
    SW_OPEN_READ,
    SW_OPEN_REPLACE, /* for writing: created, or emptied */
    SW_OPEN_UPDATE,  /* for reading and writing: created if missing */
} sw_open_mode;

typedef struct {
    uint64_t size;
    int64_t modified_ns;
    bool is_directory;
} sw_file_facts;

typedef struct {
    uint64_t total_bytes;
    uint64_t free_bytes; /* to this user; 0 if no more files can be made */
} sw_disk_space;

/* What a file usually takes at the least. */
#define SW_BLOCK_BYTES 4096

typedef struct sw_files sw_files;

/* Each call returns 0 or an errno value. Reads and writes are whole; a read past the end gives ENODATA. */
struct sw_files {
    int (*open)(const sw_files *files, const char *path, sw_open_mode mode, int *file);
    void (*close)(const sw_files *files, int file);
    int (*size)(const sw_files *files, int file, uint64_t *size);
    int (*read)(const sw_files *files, int file, uint64_t offset, void *out, size_t size);
    int (*write)(const sw_files *files, int file, uint64_t offset, sw_slice bytes);
    int (*truncate)(const sw_files *files, int file, uint64_t size);
    int (*sync)(const sw_files *files, int file);
    int (*lock)(const sw_files *files, int file); /* EWOULDBLOCK if another holds it; released by close */
    int (*rename)(const sw_files *files, const char *from, const char *to);
    int (*remove)(const sw_files *files, const char *path);
    int (*make_directory)(const sw_files *files, const char *path);
    int (*sync_directory)(const sw_files *files, const char *path);
    int (*list)(const sw_files *files, const char *path, sw_key_set *names); /* adds them in byte order */
    /* Both are NULL for a shard's files, which are not searched for orphans. */
    int (*describe)(const sw_files *files, const char *path, sw_file_facts *facts);
    int (*remove_directory)(const sw_files *files, const char *path); /* only if it is empty */
    /* Of the file system that holds the path. NULL if the files are on none. */
    int (*space)(const sw_files *files, const char *path, sw_disk_space *space);
};

extern const sw_files sw_real_files;

/* What a file is called while it is being written. Whoever owns a directory removes such leftovers at start. */
#define SW_UNFINISHED_SUFFIX ".tmp"

typedef struct {
    char text[PATH_MAX];
} sw_path;

/* A path that is too long comes out empty, which every call refuses. */
sw_path sw_path_make(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* SW_OK for a `code` of 0. Otherwise SW_ERR_NOT_FOUND, SW_ERR_MEMORY or SW_ERR_IO: "cannot VERB PATH: reason". */
sw_status sw_files_check(int code, const char *verb, const char *path, sw_error *error);

bool sw_name_ends_with(const char *name, const char *suffix);

/* Whether it can be opened for reading. */
bool sw_files_exists(const sw_files *files, const char *path);

/* Adds the names in a directory. One that is missing, or is a file, holds none. */
sw_status sw_files_list(const sw_files *files, const char *path, sw_key_set *names, sw_error *error);

/* Creates the directory and its missing parents, durably. */
sw_status sw_files_make_directories(const sw_files *files, const char *path, sw_error *error);

/* Appends the whole file. */
sw_status sw_files_read_all(const sw_files *files, const char *path, sw_buffer *out, sw_error *error);

/* Syncs and closes `file`, open at `path` + SW_UNFINISHED_SUFFIX, and durably gives it the name `path`. */
sw_status sw_files_publish(const sw_files *files, int file, const char *path, sw_error *error);

/* The stored format that this release writes. A kind of file that has not changed since an earlier one states that. */
#define SW_FORMAT_VERSION 2

#define SW_ENVELOPE_BYTES 24 /* besides its content */

/* An envelope is an 8-byte magic, a version, the content and a checksum of those. `out` must be empty. */
void sw_envelope_wrap(const char magic[8], uint64_t version, sw_slice content, sw_buffer *out);

/* SW_ERR_CORRUPT if it is damaged, SW_ERR_UNSUPPORTED if its version is newer than `version`. */
sw_status sw_envelope_unwrap(sw_slice bytes, const char magic[8], uint64_t version, sw_slice *content, sw_error *error);

/* The version that an envelope states, unchecked. */
uint64_t sw_envelope_version(sw_slice bytes);

/* Replaces a small file with an envelope. After a crash it holds either the old content or the new. */
sw_status sw_files_save(const sw_files *files, const char *path, const char magic[8], uint64_t version,
                        sw_slice content, sw_error *error);

/* Reads what sw_files_save wrote into an empty buffer. SW_ERR_NOT_FOUND if there is no such file. */
sw_status sw_files_load(const sw_files *files, const char *path, const char magic[8], uint64_t version,
                        sw_buffer *content, sw_error *error);
