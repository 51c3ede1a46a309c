/* libdeflate cannot stream, and a decoder that can would spend a second on each gigabyte of a bomb. So DEFLATE (RFC
 * 1951) is measured here by adding up the lengths that its codes stand for, in time that follows the compressed size.
 */
#include "encoding/inflated_size.h"

#include <brotli/decode.h>
#include <zstd.h>

#include "base/cursor.h"
#include "encoding/allocator.h"

#define CODE_BITS_MAX 15
#define END_OF_BLOCK 256
#define LITERAL_CODES 288
#define DISTANCE_CODES 32
#define SCRATCH_BYTES (32 << 10)
/* What RFC 9659 lets a sender use over HTTP. The window is outside the memory account. */
#define ZSTD_WINDOW_LOG_MAX 23

typedef struct {
    sw_cursor in;
    uint32_t bits;
    unsigned bit_count; /* below 8 between calls, so `in` is at the next whole byte */
    uint64_t size;
    uint64_t bytes_max;
} deflate_stream;

/* A canonical Huffman code. */
typedef struct {
    uint16_t counts[CODE_BITS_MAX + 1]; /* by length */
    uint16_t symbols[LITERAL_CODES];    /* by length, then by value */
} prefix_code;

static bool goes_on(const deflate_stream *stream)
{
    return !stream->in.failed && stream->size <= stream->bytes_max;
}

static unsigned take_bits(deflate_stream *stream, unsigned count)
{
    for (; stream->bit_count < count; stream->bit_count += 8)
        stream->bits |= (uint32_t)sw_cursor_byte(&stream->in) << stream->bit_count;
    unsigned value = stream->bits & ((1U << count) - 1);
    stream->bits >>= count;
    stream->bit_count -= count;
    return value;
}

static void build_code(prefix_code *code, const uint8_t *lengths, size_t count)
{
    memset(code->counts, 0, sizeof code->counts);
    for (size_t symbol = 0; symbol < count; symbol++)
        code->counts[lengths[symbol]]++;
    size_t next[CODE_BITS_MAX + 1] = {0};
    for (size_t length = 2; length <= CODE_BITS_MAX; length++)
        next[length] = next[length - 1] + code->counts[length - 1];
    for (size_t symbol = 0; symbol < count; symbol++) {
        if (lengths[symbol])
            code->symbols[next[lengths[symbol]]++] = (uint16_t)symbol;
    }
}

static unsigned take_symbol(deflate_stream *stream, const prefix_code *code)
{
    size_t shorter = 0; /* the symbols with shorter codes */
    size_t rank = 0;    /* of the bits so far, among the prefixes of their length that no shorter code begins */
    for (size_t length = 1; length <= CODE_BITS_MAX; length++) {
        rank = rank * 2 + take_bits(stream, 1);
        if (rank < code->counts[length])
            return code->symbols[shorter + rank];
        rank -= code->counts[length];
        shorter += code->counts[length];
    }
    return (unsigned)sw_cursor_fail(&stream->in);
}

static void build_fixed_codes(prefix_code *literals, prefix_code *distances)
{
    uint8_t lengths[LITERAL_CODES];
    memset(lengths, 8, sizeof lengths);
    memset(lengths + 144, 9, END_OF_BLOCK - 144);
    memset(lengths + END_OF_BLOCK, 7, 280 - END_OF_BLOCK);
    build_code(literals, lengths, LITERAL_CODES);
    memset(lengths, 5, DISTANCE_CODES);
    build_code(distances, lengths, DISTANCE_CODES);
}

static void take_dynamic_codes(deflate_stream *stream, prefix_code *literals, prefix_code *distances)
{
    static const uint8_t order[] = {16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15};
    size_t literal_count = take_bits(stream, 5) + 257;
    size_t count = literal_count + take_bits(stream, 5) + 1;
    /* With room for the longest run to pass the end. */
    uint8_t lengths[LITERAL_CODES + DISTANCE_CODES + 138] = {0};
    for (size_t i = 0, given = take_bits(stream, 4) + 4; i < given; i++)
        lengths[order[i]] = (uint8_t)take_bits(stream, 3);
    prefix_code of_lengths;
    build_code(&of_lengths, lengths, SW_COUNT(order));

    for (size_t at = 0; at < count;) {
        unsigned symbol = take_symbol(stream, &of_lengths);
        size_t run = 1;
        if (symbol > CODE_BITS_MAX) {
            run = symbol == 18 ? 11 + take_bits(stream, 7) : 3 + take_bits(stream, symbol - 14);
            symbol = symbol == 16 && at ? lengths[at - 1] : 0;
        }
        memset(lengths + at, (int)symbol, run);
        at += run;
    }
    build_code(literals, lengths, literal_count);
    build_code(distances, lengths + literal_count, count - literal_count);
}

/* `code` counts from the first that stands for a length. */
static unsigned take_match_length(deflate_stream *stream, unsigned code)
{
    if (code < 8)
        return 3 + code;
    if (code >= 28)
        return 258;
    unsigned extra = code / 4 - 1;
    return 3 + ((4 + code % 4) << extra) + take_bits(stream, extra);
}

static void measure_codes(deflate_stream *stream, const prefix_code *literals, const prefix_code *distances)
{
    while (goes_on(stream)) {
        unsigned symbol = take_symbol(stream, literals);
        if (symbol == END_OF_BLOCK)
            return;
        unsigned length = 1;
        if (symbol > END_OF_BLOCK) {
            length = take_match_length(stream, symbol - END_OF_BLOCK - 1);
            unsigned distance = take_symbol(stream, distances);
            take_bits(stream, distance < 4 ? 0 : distance / 2 - 1);
        }
        stream->size += stream->in.failed ? 0 : length;
    }
}

static void measure_blocks(deflate_stream *stream)
{
    enum {
        STORED,
        FIXED,
        DYNAMIC
    };
    prefix_code fixed[2];
    prefix_code dynamic[2];
    bool has_fixed = false;
    for (bool is_last = false; !is_last && goes_on(stream);) {
        is_last = take_bits(stream, 1);
        switch (take_bits(stream, 2)) {
        case STORED: {
            take_bits(stream, stream->bit_count);
            unsigned size = take_bits(stream, 16);
            take_bits(stream, 16);
            stream->size += sw_cursor_bytes(&stream->in, size).size;
            break;
        }
        case FIXED:
            if (!has_fixed)
                build_fixed_codes(&fixed[0], &fixed[1]);
            has_fixed = true;
            measure_codes(stream, &fixed[0], &fixed[1]);
            break;
        case DYNAMIC:
            take_dynamic_codes(stream, &dynamic[0], &dynamic[1]);
            measure_codes(stream, &dynamic[0], &dynamic[1]);
            break;
        default:
            sw_cursor_fail(&stream->in);
        }
    }
    take_bits(stream, stream->bit_count);
}

/* RFC 1952. False if no member starts here. */
static bool skip_gzip_header(deflate_stream *stream)
{
    enum {
        HAS_CHECKSUM = 2,
        HAS_EXTRA = 4,
        HAS_NAME = 8,
        HAS_COMMENT = 16
    };
    sw_slice header = sw_cursor_bytes(&stream->in, 10);
    if (!sw_slice_starts_with(header, "\x1F\x8B\x08"))
        return false;
    unsigned flags = header.data[3];
    if (flags & HAS_EXTRA)
        sw_cursor_bytes(&stream->in, take_bits(stream, 16));
    for (unsigned text = HAS_NAME; text <= HAS_COMMENT; text *= 2) {
        while ((flags & text) && sw_cursor_byte(&stream->in)) {
        }
    }
    sw_cursor_bytes(&stream->in, flags & HAS_CHECKSUM ? 2 : 0);
    return true;
}

uint64_t sw_gzip_measure(sw_slice bytes, uint64_t bytes_max)
{
    deflate_stream stream = {.in = sw_cursor_over(bytes), .bytes_max = bytes_max};
    while (goes_on(&stream) && skip_gzip_header(&stream)) {
        measure_blocks(&stream);
        sw_cursor_bytes(&stream.in, 8); /* its checksum and size */
    }
    return stream.size;
}

uint64_t sw_deflate_measure(sw_slice bytes, uint64_t bytes_max)
{
    bool is_wrapped = bytes.size >= 2 && (bytes.data[0] & 0x0F) == 8 && (bytes.data[0] << 8 | bytes.data[1]) % 31 == 0;
    deflate_stream stream = {.in = sw_cursor_over(sw_slice_after(bytes, is_wrapped ? 2 : 0)), .bytes_max = bytes_max};
    measure_blocks(&stream);
    return stream.size;
}

static uint64_t measure_zstd_frame(sw_slice frame, uint64_t bytes_max)
{
    unsigned long long stated = ZSTD_getFrameContentSize(frame.data, frame.size);
    if (stated < ZSTD_CONTENTSIZE_ERROR)
        return SW_MIN(stated, bytes_max + 1); /* the decoder holds a frame to it */
    ZSTD_DCtx *decoder = ZSTD_createDCtx();
    if (!decoder)
        return 0;
    ZSTD_DCtx_setParameter(decoder, ZSTD_d_windowLogMax, ZSTD_WINDOW_LOG_MAX);
    uint8_t scratch[SCRATCH_BYTES];
    ZSTD_inBuffer in = {frame.data, frame.size, 0};
    uint64_t size = 0;
    for (bool more = true; more && size <= bytes_max;) {
        ZSTD_outBuffer out = {scratch, sizeof scratch, 0};
        size_t result = ZSTD_decompressStream(decoder, &out, &in);
        more = result && !ZSTD_isError(result) && out.pos;
        size += out.pos;
    }
    ZSTD_freeDCtx(decoder);
    return size;
}

uint64_t sw_zstd_measure(sw_slice bytes, uint64_t bytes_max)
{
    uint64_t size = 0;
    while (bytes.size && size <= bytes_max) {
        size_t frame_bytes = ZSTD_findFrameCompressedSize(bytes.data, bytes.size);
        if (ZSTD_isError(frame_bytes))
            break;
        size += measure_zstd_frame(sw_slice_of(bytes.data, frame_bytes), bytes_max - size);
        bytes = sw_slice_after(bytes, frame_bytes);
    }
    return size;
}

uint64_t sw_brotli_measure(sw_slice bytes, uint64_t bytes_max)
{
    BrotliDecoderState *state = BrotliDecoderCreateInstance(sw_hook_allocate, sw_hook_free, NULL);
    if (!state)
        return 0;
    uint64_t size = 0;
    for (bool more = true; more && size <= bytes_max;) {
        more = BrotliDecoderDecompressStream(state, &bytes.size, &bytes.data, &(size_t){0}, NULL, NULL) ==
               BROTLI_DECODER_RESULT_NEEDS_MORE_OUTPUT;
        size_t taken = 0;
        BrotliDecoderTakeOutput(state, &taken);
        size += taken;
        more &= taken > 0;
    }
    BrotliDecoderDestroyInstance(state);
    return size;
}
