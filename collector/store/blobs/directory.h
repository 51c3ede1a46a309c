/* Blobs in DATA/files/TENANT/KIND/NAME, and what only their store does with them. */
#pragma once

#include "store/blobs/blobs.h"

#define SW_BLOB_DIRECTORY "files"

typedef struct sw_blob_directory sw_blob_directory;

/* Changes nothing. Unless `read_only`, it makes sure that what it finds is durable. */
sw_status sw_blob_directory_open(const sw_files *files, const char *data_directory, uint64_t disk_bytes_max,
                                 bool read_only, sw_blob_directory **opened, sw_error *error);
/* Before the first change: removes what writers left unfinished. */
void sw_blob_directory_tidy(sw_blob_directory *blobs);
void sw_blob_directory_close(sw_blob_directory *blobs);

sw_blobs *sw_blob_directory_blobs(sw_blob_directory *blobs);

/* These three are for packs. Writing replaces any file of that key; with an `arrival_ns` other than 0, the file has
 * that arrival, and counts as one that has been given its room. */
sw_status sw_blob_directory_write(sw_blob_directory *blobs, sw_blob_key key, uint32_t owner, int64_t arrival_ns,
                                  sw_slice content, sw_error *error);
sw_status sw_blob_directory_read_start(sw_blob_directory *blobs, sw_blob_key key, void *out, size_t size,
                                       sw_error *error);
/* Some may be gone already. It ends with one sync of the folder, even if there are none. */
sw_status sw_blob_directory_remove_files(sw_blob_directory *blobs, sw_slice tenant, sw_blob_kind kind,
                                         const sw_blob_info *files, size_t count, sw_error *error);

uint64_t sw_blob_directory_bytes(sw_blob_directory *blobs);

void sw_blob_directory_set_cap(sw_blob_directory *blobs, uint64_t disk_bytes_max);

/* The reports of one of a tenant's services, or all that the tenant has besides reports. */
typedef struct {
    sw_slice tenant; /* it lasts as long as the directory */
    uint32_t owner;
    uint64_t bytes;
    int64_t oldest_report_ns; /* INT64_MAX if it has none */
} sw_blob_holder;

typedef SW_VEC(sw_blob_holder) sw_blob_holder_list;

/* Appends. False when memory runs out. */
bool sw_blob_directory_list_holders(sw_blob_directory *blobs, sw_blob_holder_list *holders);

/* Also lowers the holder's bytes by that report's, and brings its oldest up to date. */
sw_status sw_blob_directory_remove_oldest_report(sw_blob_directory *blobs, sw_blob_holder *holder, sw_error *error);

/* Reads every file, and calls `found` for each that is damaged. */
sw_status sw_blob_directory_verify(sw_blob_directory *blobs,
                                   void (*found)(void *context, const char *path, const char *problem), void *context,
                                   uint64_t *file_count, sw_error *error);
