/* The parts that the replies of many queries share. Each call writes members of the open object. */
#pragma once

#include "encoding/json/writer.h"
#include "query/profile/top.h"
#include "query/scan/types.h"

/* "type", "unit" and "kind". */
void sw_type_write(const sw_sample_type *type, sw_json_writer *json);

/* Packed labels, as an object. */
void sw_labels_write(sw_slice packed, const char *member, sw_json_writer *json);

/* "coverage". */
void sw_coverage_write(const sw_coverage *coverage, sw_json_writer *json);

/* "name", and whichever of "file", "line", "column", "module", "build_id" and "offset" tell the code frame apart. */
void sw_code_frame_write(const sw_profile *profile, sw_id code_frame, sw_json_writer *json);

/* "functions": the first `limit` entries. */
void sw_top_write(const sw_profile *profile, const sw_top *top, size_t limit, sw_json_writer *json);

/* SW_ABSENT is null. */
void sw_number_write(int64_t number, const char *member, sw_json_writer *json);
