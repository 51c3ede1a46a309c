/* Which function a code frame is, and which library it belongs to, in words that are the same in every service and
 * release. This is the only rule for it; docs/reference/fleet.md states it. A profile does not say its language, so
 * the rule goes by the shapes of names and paths. */
#pragma once

#include "base/buffer.h"
#include "model/names.h"

typedef enum {
    SW_LIBRARY_UNKNOWN, /* this one and the next two have no name */
    SW_LIBRARY_OWN,     /* scripts outside any package, Go's package main, and Java's unnamed package */
    SW_LIBRARY_KERNEL,
    SW_LIBRARY_RUNTIME,
    SW_LIBRARY_NATIVE,    /* a program or a shared library */
    SW_LIBRARY_NAMESPACE, /* a Rust crate or a C++ namespace that is linked into a program */
    SW_LIBRARY_GO,
    SW_LIBRARY_JAVA,
    SW_LIBRARY_DOTNET,
    SW_LIBRARY_PYTHON,
    SW_LIBRARY_NPM,
    SW_LIBRARY_RUBY,
    SW_LIBRARY_KINDS,
} sw_library_kind;

extern const char *const sw_library_kind_names[SW_LIBRARY_KINDS];

typedef struct {
    sw_library_kind kind;
    sw_slice name;
} sw_library;

/* What a profile says of a code frame. Any part may be empty. */
typedef struct {
    sw_slice name;
    sw_slice file;
    sw_slice module;
    bool is_local; /* SW_FUNCTION_LOCAL_NAME */
} sw_code_words;

/* Two code frames are one function if these two agree, in whatever library they are. */
typedef struct {
    sw_slice name; /* by model/stable_names.h; never empty */
    sw_slice file; /* only of a script: its path within its package, or else its stem */
    sw_library library;
} sw_known_code;

/* The result is made of parts of the words, or lives in the pool. */
sw_known_code sw_code_identify(sw_code_words words, sw_name_pool *pool);

/* Appends what names a library in the API: its kind, and after a colon its name if it has one. */
void sw_library_write_id(sw_library library, sw_buffer *out);

/* The name borrows from the id. False if it has no known kind. */
bool sw_library_parse_id(sw_slice id, sw_library *library);
