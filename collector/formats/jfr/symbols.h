/* Turns the constants of a JFR chunk into a recording's strings, stacks and tracks, each when it is first used. */
#pragma once

#include "base/key_set.h"
#include "formats/jfr/chunk.h"
#include "model/recording.h"

#define SW_JFR_NAME_BYTES_PER_INPUT_BYTE 64

/* Failure is sticky: the calls then give 0. Set the first four members, and zero the rest. */
typedef struct {
    sw_recording *recording;
    const sw_jfr_chunk *chunk;
    sw_error *error;
    size_t name_bytes_left; /* methods share their classes' names, so a small file can stand for very much text */
    sw_status status;
    sw_key_set threads; /* they outlive a chunk; a thread's number is its track's position */
    SW_VEC(sw_id) path;
    sw_buffer scratch;
} sw_jfr_symbols;

/* A string, or the name of the constant that the value refers to, such as a class. */
sw_id sw_jfr_text(sw_jfr_symbols *symbols, sw_jfr_value value);

sw_id sw_jfr_stack(sw_jfr_symbols *symbols, sw_jfr_value value);
sw_id sw_jfr_track(sw_jfr_symbols *symbols, sw_jfr_value value);

void sw_jfr_symbols_free(sw_jfr_symbols *symbols);
