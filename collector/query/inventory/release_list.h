/* The releases that ran in a range: when each began and ended, and which came before it. */
#pragma once

#include "query/scan/scan.h"

/* All of a release's uploads that the selector's labels choose, whatever the range. */
typedef struct {
    sw_slice version; /* followed by a NUL; empty for none */
    int64_t first_ns;
    int64_t last_ns;
} sw_release_life;

typedef struct {
    sw_slice service;
    sw_release_life life;
    sw_release_life previous; /* in the order of model/release.h */
    size_t instances;         /* in the range */
    size_t nameless_series;   /* stand for instances if no upload names one */
    uint32_t place;
} sw_listed_release;

/* A zeroed one is empty. */
typedef struct {
    SW_VEC(sw_listed_release) releases; /* the page: by service, and then newest first */
    size_t count;                       /* of all pages */
    sw_key_set keys;
    sw_arena text;
} sw_release_list;

/* Only the services of the page have their history read. Free the list whatever the result. */
sw_status sw_release_list_query(sw_scan *scan, size_t offset, size_t limit, sw_release_list *list, sw_error *error);
void sw_release_list_free(sw_release_list *list);
