/* A judged comparison as members of an open JSON object. */
#pragma once

#include "encoding/json/writer.h"
#include "query/diff/diff.h"

/* The verdict and the `limit` most notable functions, worst first. It reorders the blames. */
void sw_diff_write(sw_diff *diff, size_t limit, sw_json_writer *json);

/* How much one side held: "instances", "seconds" and "counted". */
void sw_diff_write_side(const sw_diff *diff, size_t side, sw_json_writer *json);
