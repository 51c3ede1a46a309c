/* What the files of the pprof reader share: pprof.c, tables.c, pruning.c and samples.c. */
#pragma once

#include <inttypes.h>

#include "base/key_set.h"
#include "encoding/protobuf/wire.h"
#include "formats/pprof/fields.h"
#include "model/recording.h"

typedef SW_VEC(sw_slice) sw_pprof_messages;

/* From the ids that a profile gives its entries to their positions. Most count from 1, and need no table. */
typedef struct {
    size_t count;
    bool sparse;
    sw_key_set ids;
} sw_pprof_ids;

/* Its code frames are consecutive in the recording, innermost first. */
typedef struct {
    sw_id first_frame;
    uint32_t frame_count;
} sw_pprof_location;

/* What `drop_frames` makes of a location. */
typedef enum {
    SW_PPROF_UNPRUNED,
    SW_PPROF_LAST,    /* it has lost an inlined call, and stacks end in what is left of it */
    SW_PPROF_DROPPED, /* stacks end before it */
} sw_pprof_pruning;

typedef struct {
    sw_recording *recording;
    sw_symbols *symbols;
    sw_error *error;
    const uint8_t *input_end;
    size_t string_count;
    size_t location_frames_max;
    sw_pprof_messages messages[SW_PPROF_STRING + 1];
    sw_slice period_type;
    sw_pprof_ids mapping_ids;
    sw_pprof_ids function_ids;
    sw_pprof_ids location_ids;
    bool functions_lack_ids;
    SW_VEC(uint64_t) load_biases; /* by mapping: what turns an address into a file offset */
    SW_VEC(sw_pprof_location) locations;
    SW_VEC(sw_pprof_pruning) prunings;  /* by location; empty if nothing is to be dropped */
    SW_VEC(uint32_t) callers;           /* the positions of the locations of the sample being read, innermost first */
    struct sw_pprof_call *recent_calls; /* by a hash of the locations from the root */
    SW_VEC(sw_wire_field) notes;
} sw_pprof_reader;

/* Reads the mappings, functions and locations, once the strings are there. */
sw_status sw_pprof_read_tables(sw_pprof_reader *in);
/* Applies `drop_frames` and `keep_frames` to the locations. */
sw_status sw_pprof_prune_locations(sw_pprof_reader *in);
/* Shortens `callers` by what that found. */
void sw_pprof_prune_callers(sw_pprof_reader *in);
/* Reads the samples, once all else is there. */
sw_status sw_pprof_read_samples(sw_pprof_reader *in);

/* The position of the entry with this id, or SW_NO_KEY. */
static inline size_t sw_pprof_find_id(const sw_pprof_ids *map, uint64_t id)
{
    if (map->sparse) {
        uint64_t key = id;
        return sw_key_set_find(&map->ids, sw_slice_of(&key, sizeof key));
    }
    return id - 1 < map->count ? id - 1 : SW_NO_KEY;
}

static inline sw_status sw_pprof_refuse_encoding(const sw_pprof_reader *in)
{
    return SW_FAIL(in->error, SW_ERR_MALFORMED, "it is cut short, or is not encoded as pprof encodes it");
}

static inline sw_status sw_pprof_refuse_dangling(const sw_pprof_reader *in, const char *target, uint64_t id)
{
    return SW_FAIL(in->error, SW_ERR_MALFORMED, "it refers to %s id %" PRIu64 ", which the profile does not define",
                   target, id);
}

/* Reads a message whose fields below `count` are all single varints into numbers[field]. */
static inline sw_status sw_pprof_read_numbers(const sw_pprof_reader *in, sw_slice message, uint64_t *numbers,
                                              size_t count)
{
    sw_cursor at = sw_cursor_over(message);
    for (sw_wire_field field; sw_wire_next(&at, &field);) {
        if (field.number < count && field.type != SW_WIRE_VARINT)
            return sw_pprof_refuse_encoding(in);
        if (field.number < count)
            numbers[field.number] = field.value;
    }
    return at.failed ? sw_pprof_refuse_encoding(in) : SW_OK;
}

/* A string's id in the recording is its index in the profile. */
static inline sw_status sw_pprof_take_string(const sw_pprof_reader *in, uint64_t index, sw_id *string)
{
    if (index >= in->string_count && index != 0)
        return SW_FAIL(in->error, SW_ERR_MALFORMED, "it refers to string %" PRId64 ", but there are only %zu",
                       (int64_t)index, in->string_count);
    *string = in->symbols->strings.items[index].size ? (sw_id)index : 0;
    return SW_OK;
}

/* Calls `read` for each message of a field, and says in which one it failed. */
static inline __attribute__((always_inline)) sw_status
sw_pprof_read_each(sw_pprof_reader *in, size_t field, const char *name, sw_status (*read)(sw_pprof_reader *, sw_slice))
{
    for (size_t i = 0; i < in->messages[field].count; i++) {
        SW_TRY_AT(read(in, in->messages[field].items[i]), in->error, "%s %zu", name, i + 1);
    }
    return SW_OK;
}
