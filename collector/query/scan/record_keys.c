#include "query/scan/record_keys.h"

#include <inttypes.h>
#include <stdio.h>

/* A lane's parent is a thread, and a thread's is a process. The bound ends a cycle. */
#define TRACK_ANCESTORS_MAX 16

const char *const sw_built_in_key_names[SW_KEY_ATTRIBUTE_ONLY] = {"thread_name", "thread_id", "process_name",
                                                                  "process_id",  "lane",      "span_id"};

sw_record_key sw_record_key_make(sw_slice name)
{
    sw_record_key key = {.name = name};
    while (key.built_in < SW_KEY_ATTRIBUTE_ONLY && !sw_slice_is(name, sw_built_in_key_names[key.built_in]))
        key.built_in++;
    return key;
}

void sw_record_key_free(sw_record_key *key)
{
    SW_VEC_FREE(&key->links);
}

static void enter_segment(sw_record_key *key, const sw_visit *visit)
{
    if (key->segment_serial == visit->segment_serial)
        return;
    key->segment_serial = visit->segment_serial;
    key->links.count = 0;
    key->in_attributes = false;
    for (size_t i = 0; i < visit->directory->attribute_key_count && !key->in_attributes; i++)
        key->in_attributes = sw_slice_equal(visit->directory->attribute_keys[i], key->name);
}

bool sw_record_key_is_possible(sw_record_key *key, const sw_visit *visit, int64_t tables)
{
    enter_segment(key, visit);
    if (key->in_attributes || key->built_in == SW_KEY_ATTRIBUTE_ONLY)
        return key->in_attributes;
    if (key->built_in == SW_KEY_SPAN_ID)
        return tables & (SW_BIT(SW_TABLE_SAMPLES) | SW_BIT(SW_TABLE_SPANS));
    return tables & SW_BIT(SW_TABLE_TRACKS);
}

/* These two give 0 for a table that has no such column. */
static size_t span_id_column(sw_table_id id)
{
    if (id == SW_TABLE_SAMPLES)
        return SW_SAMPLE_SPAN_ID;
    return id == SW_TABLE_SPANS ? SW_SPAN_ID : 0;
}

static size_t lane_column(sw_table_id id)
{
    if (id == SW_TABLE_SPANS)
        return SW_SPAN_LANE;
    return id == SW_TABLE_RENDER_FRAMES ? SW_RENDER_FRAME_LANE : 0;
}

uint32_t sw_record_key_columns(const sw_record_key *key, sw_table_id id)
{
    uint32_t columns = SW_BIT(SW_ATTRIBUTES);
    if (key->built_in == SW_KEY_SPAN_ID)
        return columns | SW_BIT(span_id_column(id));
    return key->built_in == SW_KEY_ATTRIBUTE_ONLY ? columns : columns | SW_BIT(SW_TRACK) | SW_BIT(lane_column(id));
}

static sw_status find_link(sw_record_key *key, sw_visit *visit, sw_id list, sw_id *link, sw_error *error)
{
    if (!SW_VEC_EXTEND(&key->links, (size_t)list + 1))
        return SW_FAIL_MEMORY(error);
    if (!key->links.items[list]) {
        const sw_symbols *symbols = NULL;
        SW_TRY(sw_visit_strings(visit, &symbols, error));
        const sw_attribute *found = sw_attribute_find(symbols, list, key->name);
        key->links.items[list] = 1 + (found ? (sw_id)(found - symbols->attributes.items) : 0);
    }
    *link = key->links.items[list] - 1;
    return SW_OK;
}

static sw_origin locate_built_in(const sw_record_key *key, sw_table_id id, const sw_table *table, size_t row)
{
    sw_origin origin = {.kind = SW_FROM_NOWHERE};
    if (key->built_in == SW_KEY_SPAN_ID && span_id_column(id)) {
        origin.number = sw_or_zero(sw_table_number(table, span_id_column(id), row));
        origin.kind = origin.number ? SW_FROM_SPAN_ID : SW_FROM_NOWHERE;
    } else if (key->built_in < SW_KEY_SPAN_ID) {
        sw_id track = sw_table_ref(table, SW_TRACK, row);
        sw_id lane = lane_column(id) ? sw_table_ref(table, lane_column(id), row) : 0;
        origin.number = lane && (key->built_in == SW_KEY_LANE || !track) ? lane : track;
        origin.kind = origin.number ? SW_FROM_TRACK : SW_FROM_NOWHERE;
    }
    return origin;
}

sw_status sw_record_key_locate(sw_record_key *key, sw_visit *visit, sw_table_id id, const sw_table *table, size_t row,
                               sw_origin *origin, sw_error *error)
{
    enter_segment(key, visit);
    sw_id list = key->in_attributes ? sw_table_ref(table, SW_ATTRIBUTES, row) : 0;
    sw_id link = 0;
    if (list)
        SW_TRY(find_link(key, visit, list, &link, error));
    *origin = link ? (sw_origin){.kind = SW_FROM_ATTRIBUTE, .number = link} : locate_built_in(key, id, table, row);
    return SW_OK;
}

static sw_status track_value(sw_built_in_key key, sw_visit *visit, sw_id track, char digits[SW_ATTRIBUTE_TEXT_SIZE],
                             sw_slice *value, sw_error *error)
{
    static const sw_id kinds[] = {[SW_KEY_THREAD_NAME] = SW_TRACK_IS_THREAD,
                                  [SW_KEY_PROCESS_NAME] = SW_TRACK_IS_PROCESS,
                                  [SW_KEY_LANE] = SW_TRACK_IS_LANE};
    const sw_table *tracks = NULL;
    SW_TRY(sw_visit_read(visit, SW_TABLE_TRACKS, SW_ALL_BITS, &tracks, error));
    for (size_t step = 0; track && track <= tracks->rows && step < TRACK_ANCESTORS_MAX; step++) {
        size_t row = track - 1;
        if (key == SW_KEY_THREAD_ID || key == SW_KEY_PROCESS_ID) {
            int64_t id =
                sw_table_number(tracks, key == SW_KEY_THREAD_ID ? SW_TRACK_THREAD_ID : SW_TRACK_PROCESS_ID, row);
            if (id != SW_ABSENT) {
                (void)snprintf(digits, SW_ATTRIBUTE_TEXT_SIZE, "%" PRId64, id);
                *value = sw_text(digits);
                break;
            }
        } else if (sw_table_ref(tracks, SW_TRACK_KIND, row) == kinds[key]) {
            const sw_symbols *symbols = NULL;
            SW_TRY(sw_visit_strings(visit, &symbols, error));
            *value = sw_symbols_string(symbols, sw_table_ref(tracks, SW_NAME, row));
            break;
        }
        track = sw_table_ref(tracks, SW_TRACK, row);
    }
    return SW_OK;
}

sw_status sw_record_key_value(const sw_record_key *key, sw_visit *visit, sw_origin origin,
                              char digits[SW_ATTRIBUTE_TEXT_SIZE], sw_slice *value, sw_error *error)
{
    *value = sw_text("");
    if (origin.kind == SW_FROM_TRACK)
        return track_value(key->built_in, visit, (sw_id)origin.number, digits, value, error);
    if (origin.kind == SW_FROM_SPAN_ID) {
        (void)snprintf(digits, SW_ATTRIBUTE_TEXT_SIZE, "%" PRIu64, (uint64_t)origin.number);
        *value = sw_text(digits);
    } else if (origin.kind == SW_FROM_ATTRIBUTE) {
        const sw_symbols *symbols = NULL;
        SW_TRY(sw_visit_strings(visit, &symbols, error));
        *value = sw_attribute_text(symbols, &symbols->attributes.items[origin.number], digits);
    }
    return SW_OK;
}
