/* Where chunks and ledgers are kept: objects that are written once, whole, in one folder for each partition.
 *
 * It is the second of the store's two seams; directory.c keeps them in DATA/chunks. A key is "FOLDER/NAME". */
#pragma once

#include "base/files.h"

/* How messages name a key's place. */
#define SW_CHUNK_DIRECTORY "chunks"

typedef struct sw_chunk_store sw_chunk_store;
typedef struct sw_object_writer sw_object_writer;

/* Any thread may call these. A key that does not exist gives SW_ERR_NOT_FOUND. */
struct sw_chunk_store {
    /* Adds the names in a folder, or with "" the folders. */
    sw_status (*list)(sw_chunk_store *store, const char *folder, sw_key_set *names, sw_error *error);
    sw_status (*size)(sw_chunk_store *store, const char *key, uint64_t *size, sw_error *error);
    /* Replaces what `out` holds. A range past the object's end gives SW_ERR_CORRUPT. */
    sw_status (*read)(sw_chunk_store *store, const char *key, uint64_t offset, uint64_t size, sw_buffer *out,
                      sw_error *error);
    sw_status (*remove)(sw_chunk_store *store, const char *key, sw_error *error);

    /* An object appears, replacing any of that key, only when it is committed, and is then durable. Either `commit`
     * or `abandon` ends a writer. */
    sw_status (*begin)(sw_chunk_store *store, const char *key, sw_object_writer **writer, sw_error *error);
    sw_status (*append)(sw_object_writer *writer, sw_slice bytes, sw_error *error);
    sw_status (*commit)(sw_object_writer *writer, sw_error *error);
    void (*abandon)(sw_object_writer *writer);

    void (*close)(sw_chunk_store *store);
};

/* Changes nothing. */
sw_status sw_chunk_directory_open(const sw_files *files, const char *data_directory, sw_chunk_store **store,
                                  sw_error *error);

/* Before the first change: creates the directory, and removes what writers left unfinished. */
sw_status sw_chunk_directory_tidy(sw_chunk_store *store, sw_error *error);
