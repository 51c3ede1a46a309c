/* The member "labels" of an event, a client or a scrape target. */
#pragma once

#include "encoding/json/writer.h"
#include "model/labels.h"

/* `series` is packed labels. */
static inline void sw_json_put_series(sw_json_writer *json, sw_slice series)
{
    sw_json_open_object(json, "labels");
    sw_label label;
    for (sw_cursor at = sw_cursor_over(series); sw_labels_next(&at, &label);) {
        sw_json_put_name(json, label.name);
        sw_json_put_string(json, NULL, label.value);
    }
    sw_json_close_object(json);
}
