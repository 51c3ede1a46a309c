/* The shape of an upload that looks like JSON, found in one quick pass, for telling formats apart.
 *
 * Its syntax is not checked, so a file that is cut short or damaged is still recognised, and its own reader then says
 * what is wrong with it. The calls of reader.h work on an outline's values, and never fail. */
#pragma once

#include "base/buffer.h"
#include "encoding/json/reader.h"

#define SW_JSON_OUTLINE_MEMBERS 64

typedef struct sw_json_outline {
    sw_json_document document;
    sw_json root;
    size_t member_count; /* of a top-level object; the first few are kept */
    sw_json_member members[SW_JSON_OUTLINE_MEMBERS];
} sw_json_outline;

/* Whether the input looks like a JSON object or array. The outline borrows it, must not move, and must be freed
 * whatever the result. */
bool sw_json_outline_find(sw_slice input, sw_json_outline *outline);
void sw_json_outline_free(sw_json_outline *outline);

/* The value at a path of member names, such as "result.profile.rootNodes"; or an absent one. */
sw_json sw_json_outline_get(const sw_json_outline *outline, const char *path);

static inline bool sw_json_outline_has(const sw_json_outline *outline, const char *path, sw_json_kind kind)
{
    return sw_json_kind_of(sw_json_outline_get(outline, path)) == kind;
}

/* Whether it is an array in which one of the first few elements has this member. */
bool sw_json_outline_elements_have(const sw_json_outline *outline, const char *name);

/* Appends what it seems to be, such as `a JSON object with the keys "name", "version"`. */
void sw_json_outline_describe(const sw_json_outline *outline, sw_buffer *out);
