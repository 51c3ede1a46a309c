/* What the parts of the JSON reader share. Formats use reader.h. */
#pragma once

#include "encoding/json/reader.h"

/* An array or object of up to this size is stepped over by scanning it; a larger one has an extent. */
#define SW_JSON_SCANNED_BYTES_MAX 256

/* The content of a string that is given with its quotes. It lives until the document is closed. */
sw_slice sw_json_unescape(sw_json_document *document, sw_slice quoted);
