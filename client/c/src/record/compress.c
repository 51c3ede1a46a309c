/* zstd has one set of entropy tables for each block, and a usual batch would be a single block. Its names, rows and
 * columns have little in common, so each that is large enough gets a block of its own.
 *
 * Measured on 10-second batches of gallery.c, workshop.c, the benchmark's busy program and CPython, of 8 to 67 kB, with
 * zstd 1.5.4 on an AMD EPYC: 5 to 8% smaller than one ZSTD_compress call at the default level, for 0.2 to 0.8 ms more
 * CPU a batch. The blocks account for 0 to 4%, and 0.1 ms; the choice of level for the rest. In batches of 3 to 5 kB
 * the blocks may also cost up to 3%. */
#include "record/compress.h"

#include <stdint.h>
#include <zstd.h>

#define LEVEL 5

/* Up to this, a level that weighs each match against its literals takes a millisecond or two, and saves 1 to 5%. */
#define TINY_BYTES_MAX ((size_t)16 << 10)
#define TINY_LEVEL 14

/* Above this a faster level is used, whose tables take a third of the memory. */
#define SMALL_BYTES_MAX ((size_t)128 << 10)
#define LARGE_LEVEL 1

#define BLOCK_BYTES_MIN 256
#define BLOCK_HEADER_BYTES 3

/* The fields of a Recording that consist of columns. */
#define FIELD_STACKS 214
#define FIELD_ADDRESSES 217
#define FIELD_SAMPLES 223

typedef struct {
    ZSTD_CCtx *zstd;
    ZSTD_inBuffer in; /* its size is how far blocks have been made */
    ZSTD_outBuffer out;
    size_t part_start;
    bool failed;
} compressor;

static uint64_t take_varint(const uint8_t *bytes, size_t *at)
{
    uint64_t value = 0;
    for (int shift = 0;; shift += 7) {
        uint8_t byte = bytes[(*at)++];
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
}

static void end_block(compressor *state, size_t end, ZSTD_EndDirective how)
{
    state->in.size = end;
    state->failed = state->failed || ZSTD_compressStream2(state->zstd, &state->out, &state->in, how) != 0;
}

/* A small part joins the block before it. */
static void end_part(compressor *state, size_t end)
{
    if (end - state->part_start >= BLOCK_BYTES_MIN && state->part_start - state->in.size >= BLOCK_BYTES_MIN)
        end_block(state, state->part_start, ZSTD_e_flush);
    state->part_start = end;
}

/* A part is a run of fields with one number. All that the library writes at these two depths is a varint, or has a
 * length. */
static void split(compressor *state, size_t size)
{
    const uint8_t *bytes = state->in.src;
    uint64_t previous_tag = 0;
    for (size_t at = 0; at < size;) {
        size_t start = at;
        uint64_t tag = take_varint(bytes, &at);
        uint64_t value = take_varint(bytes, &at);
        if (tag != previous_tag)
            end_part(state, start);
        previous_tag = tag;
        if (tag % 8 && tag / 8 != FIELD_STACKS && tag / 8 != FIELD_ADDRESSES && tag / 8 != FIELD_SAMPLES)
            at += value;
    }
    end_part(state, size);
}

static int level_for(size_t size)
{
    if (size <= TINY_BYTES_MAX)
        return TINY_LEVEL;
    return size <= SMALL_BYTES_MAX ? LEVEL : LARGE_LEVEL;
}

sw_bytes sw_recording_compress(sw_bytes *plain)
{
    sw_bytes body = {0};
    size_t bound = ZSTD_compressBound(plain->size) + plain->size / BLOCK_BYTES_MIN * BLOCK_HEADER_BYTES;
    compressor state = {
        .zstd = ZSTD_createCCtx(), .in.src = plain->data, .out = {sw_bytes_extend(&body, bound), bound, 0}};
    state.failed = plain->failed || !state.zstd || body.failed;
    if (!state.failed) {
        ZSTD_CCtx_setParameter(state.zstd, ZSTD_c_compressionLevel, level_for(plain->size));
        ZSTD_CCtx_setPledgedSrcSize(state.zstd, plain->size);
        if (plain->size <= SMALL_BYTES_MAX)
            split(&state, plain->size);
        end_block(&state, plain->size, ZSTD_e_end);
    }
    body.size = state.out.pos;
    if (state.failed)
        sw_bytes_free(&body);
    ZSTD_freeCCtx(state.zstd);
    sw_bytes_free(plain);
    return body;
}
