/* What a recording's numbers mean: its format and its sample types. Many uploads share one layout. */
#pragma once

#include "base/buffer.h"
#include "model/limits.h"

/* The values are stored, and are those of SampleType.Kind in recording.proto. */
typedef enum {
    SW_KIND_BY_NAME = 0, /* only as an argument: let the type's name decide */
    SW_KIND_AMOUNT = 1,
    SW_KIND_LEVEL = 2,
    SW_KIND_CUMULATIVE = 3, /* never stored: it becomes an amount on arrival */
} sw_type_kind;

typedef struct {
    sw_slice name;
    sw_slice unit;
    sw_type_kind kind;
} sw_sample_type;

typedef struct {
    sw_slice format;  /* as the reply to the upload named it */
    sw_slice profile; /* optional: separates recordings whose types are spelled alike, such as mutex and block */
    sw_slice period_type;
    sw_slice period_unit;
    size_t type_count;
    sw_sample_type types[SW_SAMPLE_TYPES_MAX];
    sw_slice type_ids[SW_SAMPLE_TYPES_MAX]; /* optional: see profile_type.h */
} sw_layout;

/* The format of a note that profiles of these types were missed (ingest/missed.h). */
#define SW_MISSED_FORMAT "missed"

static inline bool sw_layout_is_missed(const sw_layout *layout)
{
    return sw_slice_is(layout->format, SW_MISSED_FORMAT);
}

static inline size_t sw_layout_level_count(const sw_layout *layout)
{
    size_t count = 0;
    for (size_t type = 0; type < layout->type_count; type++)
        count += layout->types[type].kind == SW_KIND_LEVEL;
    return count;
}

void sw_layout_pack(const sw_layout *layout, sw_buffer *out);

/* The layout borrows the packed bytes. False if they are damaged. */
bool sw_layout_unpack(sw_slice packed, sw_layout *layout);

bool sw_layout_has_type_ids(const sw_layout *layout);

/* The position of the type with this name, or -1. */
int sw_layout_find(const sw_layout *layout, sw_slice name);

/* One spelling for what producers spell in several ways: "sample" and "" are "samples", "CPU" is "cpu". */
sw_slice sw_type_name_canonical(sw_slice name);

sw_type_kind sw_type_kind_by_name(sw_slice name);

/* The unit that a type of this name usually has, for formats that state none. */
sw_slice sw_type_usual_unit(sw_slice name);

/* How many nanoseconds the unit is, or 0 if it is not one of time. */
int64_t sw_unit_nanoseconds(sw_slice unit);
