/* A comparison as members of an open JSON object. */
#pragma once

#include "encoding/json/writer.h"
#include "query/diff/change_list.h"

/* The verdict and the most notable functions. */
void sw_diff_write(const sw_diff *diff, const sw_list_page *page, sw_json_writer *json);

/* How much one side held, with its cohort and coverage. */
void sw_diff_write_side(const sw_diff *diff, size_t side, sw_json_writer *json);
