/* Reads the collector's answers, and prints the parts that they have in common. */
#pragma once

#include "encoding/json/reader.h"

/* 0 if the member is missing or null. */
static inline double sw_answer_number(sw_json object, const char *name)
{
    return sw_json_real(sw_json_get(object, name), 0);
}

/* Empty if the member is missing or null. */
static inline sw_slice sw_answer_text(sw_json object, const char *name)
{
    return sw_json_text(sw_json_get(object, name));
}

/* Whether a reply of /v1/top has no samples. False if it is not such a reply. */
bool sw_answer_top_is_empty(sw_slice body);

/* sw_json_close, whose failure then says that the server is no collector. */
sw_status sw_answer_close(sw_json_document *document, sw_error *error);

/* Its name, and its place where the name does not identify it. */
void sw_answer_print_function(sw_json function);

/* A line for each thing that the answer lacks. */
void sw_answer_print_coverage(sw_json reply);

void sw_answer_print_raw(sw_slice reply);
