/* Takes apart the string that names a code frame in a Gecko profile. */
#pragma once

#include "base/slice.h"

typedef enum {
    SW_GECKO_LABEL,
    SW_GECKO_SYMBOL, /* "name (in library)" */
    SW_GECKO_SCRIPT, /* "name (url:line:column)[source]", or a bare "url:line:column" */
} sw_gecko_location_kind;

/* Its slices borrow the text. */
typedef struct {
    sw_gecko_location_kind kind;
    sw_slice name;
    sw_slice file; /* a script's url, or a symbol's library */
    uint32_t line;
    int64_t column; /* -1 if there is none */
} sw_gecko_location;

sw_gecko_location sw_gecko_location_parse(sw_slice text);
