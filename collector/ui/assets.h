/* The dashboard's files, which bundle.js writes into the binary. */
#pragma once

#include <stddef.h>

typedef struct {
    const char *name;
    const char *content_type;
    const char *entity_tag; /* with its quotes; changes with the content */
    const char *plain;
    size_t plain_size;
    const char *gzipped;
    size_t gzipped_size;
} sw_ui_asset;

/* Ends with one that has no name. After `make UI=0` that is the only one. */
extern const sw_ui_asset sw_ui_assets[];
