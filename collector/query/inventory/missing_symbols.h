/* The modules whose code frames lack names, and how much of the samples and crashes they are in. */
#pragma once

#include "encoding/json/writer.h"
#include "query/scan/scan.h"

/* Writes "type", "unit", "kind", "total", "crashes", "count" and at most `limit` "modules" into the open object. An
 * empty `type` means the one that most of the selected uploads have. */
sw_status sw_missing_symbols_write(sw_scan *scan, sw_slice type, size_t limit, sw_json_writer *json, sw_error *error);
