/* The parts that Gecko profiles and processed ones have in common. Each format's reader finds the processes and
 * threads, and loads a thread's strings and code frames; the calls here read what refers to those. */
#pragma once

#include "formats/common/json_attributes.h"
#include "formats/common/trace_builder.h"

typedef struct {
    sw_json text;
    sw_id id; /* once it has been needed */
} sw_firefox_string;

typedef SW_VEC(sw_id) sw_firefox_ids;

typedef struct {
    sw_trace trace;
    sw_payload_reader payloads;

    /* From the top process's meta. */
    int64_t start_ns;
    int64_t interval_ns;
    int64_t cpu_unit_ns; /* 0 for cycles */
    bool traces_calls;   /* sample rows are function entries and exits */
    bool untimed;        /* a size profile, whose times are byte offsets */
    sw_firefox_ids categories;
    sw_key_set string_fields;   /* the markers' fields that hold a position in the string table */
    sw_key_set unstacked_types; /* the marker types whose schemas do not say that they nest like calls */
    bool has_stacked_types;     /* some do say so; older profiles never do */

    /* Of the process and thread being read. */
    int64_t shift_ns; /* to the top process's clock */
    int64_t marker_shift_ns;
    SW_VEC(sw_firefox_string) strings;
    sw_firefox_ids code_frames;
    sw_firefox_ids stacks;

    int64_t first_sample_ns;
    int64_t last_sample_ns;
} sw_firefox_profile;

/* Returns the top-level value. The profile must not move, and must be closed whatever the result. */
sw_json sw_firefox_open(sw_firefox_profile *profile, sw_slice input, sw_recording *recording, sw_error *error);

/* Starts the recording at its first sample. With `start_ns` absent, it has no date. */
sw_status sw_firefox_close(sw_firefox_profile *profile);

/* Fails the document unless the version lies in the range. */
int64_t sw_firefox_check_version(sw_json version, const char *format, int oldest, int newest);

void sw_firefox_read_meta(sw_firefox_profile *profile, sw_json meta);

void sw_firefox_load_strings(sw_firefox_profile *profile, sw_json strings);
void sw_firefox_load_stacks(sw_firefox_profile *profile, sw_json table);

/* Each gives 0 for null, and fails the document for a position outside its table. */
sw_id sw_firefox_string_at(sw_firefox_profile *profile, sw_json position);
sw_id sw_firefox_id_at(const sw_firefox_ids *ids, sw_json position, const char *table);
/* An unknown category is only a repair. */
sw_id sw_firefox_category_at(sw_firefox_profile *profile, sw_json position);

sw_id sw_firefox_module(sw_firefox_profile *profile, sw_json library);

/* Reads text such as "0x7f42bddc3f14". */
bool sw_firefox_parse_address(sw_slice text, uint64_t *address);

/* Adds the thread's track, and names its process. */
sw_id sw_firefox_add_thread(sw_firefox_profile *profile, sw_id process, sw_json thread);

/* In samples.c. */
void sw_firefox_read_samples(sw_firefox_profile *profile, sw_id thread, sw_json table);
void sw_firefox_read_allocations(sw_firefox_profile *profile, sw_id thread, sw_json table);
void sw_firefox_add_allocation(sw_firefox_profile *profile, sw_id thread, int64_t time_ns, sw_id stack, sw_json bytes);

/* In markers.c. */
void sw_firefox_load_marker_schemas(sw_firefox_profile *profile, sw_json schemas);
void sw_firefox_read_markers(sw_firefox_profile *profile, sw_id thread, sw_json table);

/* In counters.c. Paused ranges and overhead are read after the samples, whose extent they need. */
void sw_firefox_read_counter(sw_firefox_profile *profile, sw_id process, sw_json counter);
void sw_firefox_read_paused_ranges(sw_firefox_profile *profile, sw_id process, sw_json ranges, int64_t shift_ns);
void sw_firefox_read_overhead(sw_firefox_profile *profile, sw_id process, sw_json overhead);
