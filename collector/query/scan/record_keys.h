/* What a name means for one record when its series has no such label. Selectors and group_by both look it up here.
 *
 * First comes the record's attribute of that key. Failing that, its track gives thread_name, thread_id, process_name,
 * process_id and lane, and the span of a sample (or a span itself) gives span_id. Otherwise the value is empty. */
#pragma once

#include "query/scan/scan.h"

typedef enum {
    SW_KEY_THREAD_NAME,
    SW_KEY_THREAD_ID,
    SW_KEY_PROCESS_NAME,
    SW_KEY_PROCESS_ID,
    SW_KEY_LANE,
    SW_KEY_SPAN_ID,
    SW_KEY_ATTRIBUTE_ONLY, /* any other name; also the number of those above */
} sw_built_in_key;

extern const char *const sw_built_in_key_names[SW_KEY_ATTRIBUTE_ONLY];

/* A name, with what is known about it in the current segment. */
typedef struct {
    sw_slice name;
    sw_built_in_key built_in;
    uint64_t segment_serial;
    bool in_attributes;  /* some attribute of the segment may have it */
    SW_VEC(sw_id) links; /* by attribute list: 0 if not looked up yet, else 1 + the id of its link with this key */
} sw_record_key;

/* Borrows the name. */
sw_record_key sw_record_key_make(sw_slice name);
void sw_record_key_free(sw_record_key *key);

/* False if no record of the visit's segment has a value for the key, given the `tables` (SW_BIT) that are there.
 * This reads nothing. */
bool sw_record_key_is_possible(sw_record_key *key, const sw_visit *visit, int64_t tables);

/* The columns of a table that a lookup reads. */
uint32_t sw_record_key_columns(const sw_record_key *key, sw_table_id id);

/* Where a record's value comes from. Within an upload, equal origins have equal values. */
typedef struct {
    enum {
        SW_FROM_NOWHERE,
        SW_FROM_ATTRIBUTE, /* `number` is the link's id, which holds for the whole segment */
        SW_FROM_TRACK,     /* `number` is the record's track or lane */
        SW_FROM_SPAN_ID,
    } kind;
    int64_t number;
} sw_origin;

sw_status sw_record_key_locate(sw_record_key *key, sw_visit *visit, sw_table_id id, const sw_table *table, size_t row,
                               sw_origin *origin, sw_error *error);

/* The value lives in `digits`, or as long as the segment's symbols. */
sw_status sw_record_key_value(const sw_record_key *key, sw_visit *visit, sw_origin origin,
                              char digits[SW_ATTRIBUTE_TEXT_SIZE], sw_slice *value, sw_error *error);
