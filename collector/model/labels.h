/* The labels of a series, packed into one byte string: each name and value with its size in front, sorted by name.
 * Two series are the same exactly when those bytes are. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/status.h"

#define SW_SERVICE_LABEL "service_name"
#define SW_INSTANCE_LABEL "instance"

typedef struct {
    sw_slice name;
    sw_slice value;
} sw_label;

/* Sorts `labels`, whose names must differ, and appends their packed form. */
void sw_labels_pack(sw_label *labels, size_t count, sw_buffer *out);

/* Steps through packed labels: `for (sw_cursor at = sw_cursor_over(packed); sw_labels_next(&at, &label);)`. */
bool sw_labels_next(sw_cursor *at, sw_label *label);

/* Empty if there is no such label: a stored value never is. */
sw_slice sw_labels_find(sw_slice packed, sw_slice name);

/* Splits a value of an upload's parameter `label`, which is NAME=VALUE. */
sw_status sw_label_parameter_parse(sw_slice text, sw_label *label, sw_error *error);
