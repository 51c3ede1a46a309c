/* libcurl, loaded when it is first needed. Linked, it would bring thirty libraries and their names into every program
 * that has this one preloaded, even into one that ends before its first upload. */
#pragma once

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>

#include "base/result.h"

/* clang-format off */
#define SW_LIBCURL_FUNCTIONS(X) \
    X(global_init) X(free) X(slist_append) X(slist_free_all) X(url) X(url_set) X(url_get) X(url_cleanup) \
    X(easy_init) X(easy_setopt) X(easy_getinfo) X(easy_strerror) X(easy_cleanup) X(multi_init) X(multi_add_handle) \
    X(multi_perform) X(multi_poll) X(multi_info_read) X(multi_remove_handle) X(multi_cleanup)
/* clang-format on */

/* NOLINTNEXTLINE(bugprone-macro-parentheses): `name` is declared here. */
#define SW_LIBCURL_MEMBER(name) __typeof__(curl_##name) *name;

typedef struct {
    SW_LIBCURL_FUNCTIONS(SW_LIBCURL_MEMBER)
} sw_libcurl;

/* Loads and initialises it once. That is never undone: the host may use libcurl too. */
sw_result sw_libcurl_load(const sw_libcurl **curl);
