/* The members of replies that come from a crash's event, and from a group's tags. */
#pragma once

#include "crash/event_details.h"
#include "crash/tags.h"
#include "encoding/json/writer.h"

/* "source" and "variables". */
void sw_frame_context_write(const sw_frame_context *context, sw_json_writer *json);

/* "breadcrumbs", "request", "user", "tags", "contexts" and "extra". */
void sw_event_details_write(const sw_event_details *details, sw_json_writer *json);

/* "tags", each with its `values_max` most common values. They have been ranked. */
void sw_tag_counts_write(const sw_tag_counts *counts, size_t values_max, sw_json_writer *json);
