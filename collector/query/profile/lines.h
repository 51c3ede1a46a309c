/* Self and total by source line, for one function. */
#pragma once

#include "encoding/json/writer.h"
#include "query/profile/profile.h"

/* Writes "function", "self", "total" and "lines", in order of file and line, as members of the open object. The profile
 * has SW_DETAIL_LINES. If `file` is not empty, only the functions of this name in that file are meant. */
sw_status sw_lines_write(const sw_profile *profile, sw_slice function, sw_slice file, sw_json_writer *json,
                         sw_error *error);
