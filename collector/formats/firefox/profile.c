#include "formats/firefox/profile.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/clock.h"
#include "formats/firefox/table.h"

#define FULL_BUILD_ID_DIGITS 32

sw_json sw_firefox_open(sw_firefox_profile *profile, sw_slice input, sw_recording *recording, sw_error *error)
{
    *profile = (sw_firefox_profile){.payloads.recording = recording,
                                    .start_ns = SW_ABSENT,
                                    .first_sample_ns = SW_ABSENT,
                                    .last_sample_ns = SW_ABSENT};
    return sw_trace_open(&profile->trace, input, 0, recording, error);
}

sw_status sw_firefox_close(sw_firefox_profile *profile)
{
    int64_t origin_ns = sw_trace_set_origin(&profile->trace, profile->first_sample_ns);
    profile->trace.recording->start_ns = sw_trace_time_add(profile->start_ns, origin_ns);

    sw_payload_reader_free(&profile->payloads);
    sw_key_set_free(&profile->string_fields);
    sw_key_set_free(&profile->unstacked_types);
    SW_VEC_FREE(&profile->categories);
    SW_VEC_FREE(&profile->strings);
    SW_VEC_FREE(&profile->code_frames);
    SW_VEC_FREE(&profile->stacks);
    return sw_trace_close(&profile->trace);
}

int64_t sw_firefox_check_version(sw_json version, const char *format, int oldest, int newest)
{
    int64_t number = sw_json_integer(version, 0);
    if (number < oldest || number > newest)
        sw_json_fail(version, SW_ERR_UNSUPPORTED, "this is a %s of version %" PRId64 "; versions %d to %d can be read",
                     format, number, oldest, newest);
    return number;
}

static bool is_fact(void *context, sw_json_member member, sw_id *text)
{
    (void)context;
    *text = 0;
    return sw_json_kind_of(member.value) < SW_JSON_ARRAY || sw_slice_is(member.name, "configuration") ||
           sw_slice_is(member.name, "sampleUnits");
}

static int64_t cpu_unit_ns(sw_json unit)
{
    /* Files from before the unit was stated, and most converters, use microseconds. */
    if (!sw_json_is_set(unit) || sw_json_is(unit, "\u00B5s") || sw_json_is(unit, "\u03BCs"))
        return SW_MICROSECOND;
    sw_slice name = sw_json_text(unit);
    int64_t unit_ns = sw_unit_nanoseconds(name);
    if (!unit_ns && !sw_slice_is(name, "variable CPU cycles"))
        sw_json_fail(unit, SW_ERR_UNSUPPORTED, "the unit \"%.*s\" is not known", SW_QUOTE(name));
    return unit_ns;
}

void sw_firefox_read_meta(sw_firefox_profile *profile, sw_json meta)
{
    sw_trace *trace = &profile->trace;
    sw_recording *recording = trace->recording;
    sw_json units = sw_json_get(meta, "sampleUnits");
    profile->cpu_unit_ns = cpu_unit_ns(sw_json_get(units, "threadCPUDelta"));
    profile->untimed = sw_json_is(sw_json_get(units, "time"), "bytes");
    int64_t start_ns = sw_json_time(sw_json_get(meta, "startTime"), SW_MILLISECOND);
    profile->start_ns = start_ns ? start_ns : SW_ABSENT;
    profile->interval_ns = sw_json_time(sw_json_get(meta, "interval"), SW_MILLISECOND);

    SW_JSON_EACH (feature, sw_json_get(sw_json_get(meta, "configuration"), "features"))
        profile->traces_calls |= sw_json_is(feature, "tracing");
    SW_JSON_EACH (category, sw_json_get(meta, "categories"))
        sw_trace_allocated(trace,
                           SW_VEC_PUSH(&profile->categories, sw_trace_string(trace, sw_json_get(category, "name"))));

    sw_trace_sample_column(trace, "samples", "count");
    if (profile->traces_calls) {
        sw_recording_warn(recording, "this profile traces JavaScript calls, so `samples` counts function entries and "
                                     "exits; `wall` has the time between them");
    } else if (profile->interval_ns > 0 && !profile->untimed) {
        /* sw_recording_finish derives `wall` from these, unless the rows state their own. */
        recording->period = profile->interval_ns;
        recording->layout.period_type = sw_text("wall");
        recording->layout.period_unit = sw_text("nanoseconds");
    }

    profile->payloads.filter = is_fact;
    recording->attributes = sw_payload_read(&profile->payloads, recording->attributes, "", meta);
    profile->payloads.filter = NULL;
}

void sw_firefox_load_strings(sw_firefox_profile *profile, sw_json strings)
{
    profile->strings.count = 0;
    SW_JSON_EACH (text, strings)
        sw_trace_allocated(&profile->trace, SW_VEC_PUSH(&profile->strings, (sw_firefox_string){.text = text}));
}

sw_id sw_firefox_string_at(sw_firefox_profile *profile, sw_json position)
{
    int64_t index = sw_json_index(position, profile->strings.count, "the string table");
    if (index < 0)
        return 0;
    sw_firefox_string *string = &profile->strings.items[index];
    if (!string->id)
        string->id = sw_trace_string(&profile->trace, string->text);
    return string->id;
}

sw_id sw_firefox_id_at(const sw_firefox_ids *ids, sw_json position, const char *table)
{
    int64_t index = sw_json_index(position, ids->count, table);
    return index < 0 ? 0 : ids->items[index];
}

sw_id sw_firefox_category_at(sw_firefox_profile *profile, sw_json position)
{
    int64_t index = sw_json_integer(position, -1);
    if (index < 0)
        return 0;
    if ((uint64_t)index < profile->categories.count)
        return profile->categories.items[index];
    SW_RECORDING_REPAIRED(profile->trace.recording,
                          "categories that meta.categories does not list were ignored, first %" PRId64, index);
    return 0;
}

/* A code frame without a category has its caller's: a system call under an idle label is idle. */
static sw_id inherit_category(sw_interner *interner, sw_id parent, sw_id code_frame)
{
    const sw_symbols *symbols = &interner->symbols;
    sw_code_frame callee = symbols->code_frames.items[code_frame];
    if (callee.category)
        return code_frame;
    callee.category = symbols->code_frames.items[symbols->stacks.items[parent].code_frame].category;
    return callee.category ? sw_intern_code_frame(interner, callee) : code_frame;
}

void sw_firefox_load_stacks(sw_firefox_profile *profile, sw_json table)
{
    enum {
        FRAME,
        PREFIX,
        PREFIX_OFFSET
    };
    static const char *const names[] = {"frame", "prefix", "prefixOffset"};
    static const char earlier[] = "the part of stackTable before this row";
    sw_interner *interner = &profile->trace.recording->interner;
    sw_firefox_ids *stacks = &profile->stacks;
    stacks->count = 0;

    sw_firefox_table rows;
    sw_firefox_table_open(&rows, table, names, SW_COUNT(names));
    while (sw_firefox_table_next(&rows) && sw_firefox_table_require(&rows, FRAME, names[FRAME])) {
        if (!rows.by_rows && !rows.cells[PREFIX].at)
            sw_firefox_table_require(&rows, PREFIX_OFFSET, "prefix or prefixOffset");
        int64_t offset = sw_json_index(rows.cells[PREFIX_OFFSET], stacks->count + 1, earlier);
        sw_id parent = offset > 0 ? stacks->items[stacks->count - (size_t)offset]
                                  : sw_firefox_id_at(stacks, rows.cells[PREFIX], earlier);
        sw_id code_frame = sw_firefox_id_at(&profile->code_frames, rows.cells[FRAME], "frameTable");
        code_frame = inherit_category(interner, parent, code_frame);
        sw_id stack = code_frame ? sw_intern_stack(interner, parent, code_frame) : 0;
        sw_trace_allocated(&profile->trace, SW_VEC_PUSH(stacks, stack));
    }
}

sw_id sw_firefox_module(sw_firefox_profile *profile, sw_json library)
{
    enum {
        NAME,
        DEBUG_NAME,
        CODE_ID,
        BREAKPAD_ID
    };
    static const char *const names[] = {"name", "debugName", "codeId", "breakpadId"};
    sw_json members[SW_COUNT(names)];
    sw_json_pick(library, names, members, SW_COUNT(names));

    /* The code id is the ELF build id or Mach-O UUID. On Windows it is shorter, and names no debug file. */
    sw_slice id = sw_json_text(members[CODE_ID]);
    if (id.size < FULL_BUILD_ID_DIGITS)
        id = sw_json_text(members[BREAKPAD_ID]);
    uint8_t digits[128];
    size_t size = SW_MIN(id.size, sizeof digits);
    bool known = false;
    for (size_t i = 0; i < size; i++) {
        digits[i] = (uint8_t)tolower(id.data[i]);
        known |= digits[i] != '0';
    }

    sw_recording *recording = profile->trace.recording;
    sw_json name = sw_json_is_set(members[NAME]) ? members[NAME] : members[DEBUG_NAME];
    sw_module module = {.name = sw_trace_string(&profile->trace, name)};
    module.build_id = known ? sw_recording_string(recording, sw_slice_of(digits, size)) : 0;
    return sw_intern_module(&recording->interner, module);
}

bool sw_firefox_parse_address(sw_slice text, uint64_t *address)
{
    if (!sw_slice_starts_with(text, "0x") || text.size < 3 || text.size > 2 + 2 * sizeof *address)
        return false;
    uint64_t number = 0;
    for (size_t i = 2; i < text.size; i++) {
        if (!isxdigit(text.data[i]))
            return false;
        number =
            number << 4 | (uint64_t)(isdigit(text.data[i]) ? text.data[i] - '0' : tolower(text.data[i]) - 'a' + 10);
    }
    *address = number;
    return true;
}

sw_id sw_firefox_add_thread(sw_firefox_profile *profile, sw_id process, sw_json thread)
{
    enum {
        NAME,
        TID,
        IS_MAIN,
        PROCESS_NAME,
        PROCESS_TYPE
    };
    static const char *const names[] = {"name", "tid", "isMainThread", "processName", "processType"};
    sw_json members[SW_COUNT(names)];
    sw_json_pick(thread, names, members, SW_COUNT(names));

    sw_trace *trace = &profile->trace;
    bool main = members[IS_MAIN].at ? sw_json_flag(members[IS_MAIN]) : sw_json_is(members[NAME], "GeckoMain");
    sw_id process_name = sw_trace_string(trace, members[PROCESS_NAME]);
    if (!process_name && !sw_trace_get(trace, SW_TABLE_TRACKS, process, SW_NAME))
        process_name = sw_trace_string(trace, members[PROCESS_TYPE]);
    if (process_name)
        sw_trace_set(trace, SW_TABLE_TRACKS, process, SW_NAME, process_name);
    return sw_trace_add_thread(trace, process, sw_trace_string(trace, members[NAME]), members[TID], main);
}
