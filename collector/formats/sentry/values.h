/* What Sentry's events and profiles share. Its SDKs differ in how they write a value, and applications fill in some
 * themselves, so these reads never fail: a value of an unexpected kind is absent. */
#pragma once

#include "base/id_map.h"
#include "formats/common/trace_builder.h"

/* A member of what may not be an object. */
sw_json sw_sentry_get(sw_json object, const char *name);

/* An array, which may be wrapped as {"values": [...]}. */
sw_json sw_sentry_list(sw_json value);

/* A string, or a number's digits. */
static inline sw_slice sw_sentry_text(sw_json value)
{
    return sw_trace_id_text(value);
}

bool sw_sentry_is_true(sw_json value);
bool sw_sentry_is_false(sw_json value);

/* Unix nanoseconds, from seconds or RFC 3339; or SW_ABSENT. */
int64_t sw_sentry_time(sw_json value);

typedef struct {
    uint64_t address;
    uint64_t size; /* 0 if not stated */
    sw_id module;
} sw_sentry_image;

/* Reads one event or profile. It must not move. */
typedef struct {
    sw_trace trace;
    sw_json root;
    uint32_t function_flags;
    bool marks_application;         /* a code frame that is `in_app` gets SW_APPLICATION_CATEGORY */
    SW_VEC(sw_sentry_image) images; /* in order of address */
    sw_id_map scripts;              /* by a script's address, a string: the module that has its debug id */
    sw_id proguard;                 /* the module that has the ids of the ProGuard maps */
    sw_buffer scratch;
} sw_sentry_reader;

/* Reads the payload's modules, and sets the labels version, environment and instance from it. */
void sw_sentry_open(sw_sentry_reader *reader, sw_slice payload, sw_recording *recording, sw_error *error);
sw_status sw_sentry_close(sw_sentry_reader *reader);

/* Does nothing if the value has no text. */
void sw_sentry_set_label(sw_sentry_reader *reader, const char *name, sw_json value);

sw_id sw_sentry_string(sw_sentry_reader *reader, sw_json value);

/* One that is not `in_app` gets the category SW_LIBRARY_CATEGORY. Its `module`, a class or a package, goes in
 * front of the name in the function's system name. */
sw_id sw_sentry_code_frame(sw_sentry_reader *reader, sw_json frame);
