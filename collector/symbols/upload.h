/* The way of a debug file from its sender into the symbol store. */
#pragma once

#include "symbols/symbol_store.h"

typedef struct {
    sw_slice tenant;
    sw_slice name;    /* for a file that does not state its own; of a source map, the address of its script */
    sw_slice script;  /* if it is not empty, the body is its source map */
    sw_slice release; /* these two say which code frames a map is for, besides those that have its debug id */
    sw_slice service;
    sw_slice proguard_uuid; /* in place of the one that the text gives */
    sw_slice build_id;      /* if it is not empty, a file of another build is refused */
    sw_buffer *body;        /* as it was sent; it is used up */
    size_t inflated_bytes_max;
    sw_status (*check)(const void *context, sw_error *error); /* polled: any status but SW_OK ends the reading */
    const void *check_context;
} sw_symbol_upload;

/* Appends a line to `warnings` for each thing that the sender should know, such as a file that is still wanted. */
sw_status sw_symbol_store_upload(sw_symbol_store *symbols, const sw_symbol_upload *upload, sw_symbols_outcome *outcome,
                                 sw_buffer *warnings, sw_error *error);

/* Its first half. The index must be freed whatever the result. */
sw_status sw_symbol_upload_read(const sw_symbol_upload *upload, sw_index *index, sw_buffer *warnings, sw_error *error);

/* Its second half. It changes the index. */
sw_status sw_symbol_store_upload_index(sw_symbol_store *symbols, const sw_symbol_upload *upload, sw_index *index,
                                       sw_symbols_outcome *outcome, sw_error *error);
