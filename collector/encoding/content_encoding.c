#include "encoding/content_encoding.h"

#include <brotli/decode.h>
#include <bzlib.h>
#include <libdeflate.h>
#include <limits.h>
#include <lzma.h>
#include <strings.h>

#include "base/memory.h"
#include "encoding/inflate.h"

#define FIRST_RATIO 4
#define FIRST_ROOM_BYTES ((size_t)4096)
/* What `xz -9` needs. */
#define XZ_MEMORY_BYTES_MAX ((uint64_t)72 << 20)

typedef enum {
    DONE,
    NEEDS_ROOM,
    DAMAGED,
    NO_MEMORY,
    WINDOW_TOO_LARGE,
} outcome;

/* Decodes all of `bytes` into the buffer's capacity, from its start. */
typedef outcome decoder(sw_slice bytes, sw_buffer *plain);

static void *allocate(void *context, size_t count, size_t item_size)
{
    (void)context;
    return sw_resize(NULL, count, item_size);
}

static void *allocate_bytes(void *context, size_t size)
{
    return allocate(context, size, 1);
}

static void *allocate_ints(void *context, int count, int item_size)
{
    return allocate(context, (size_t)count, (size_t)item_size);
}

static void release(void *context, void *block)
{
    (void)context;
    sw_free(block);
}

/* HTTP's "deflate" means zlib's wrapping, which some senders leave out. */
static outcome decode_deflate(sw_slice bytes, sw_buffer *plain)
{
    struct libdeflate_decompressor *state = libdeflate_alloc_decompressor();
    if (!state)
        return NO_MEMORY;
    enum libdeflate_result result =
        libdeflate_zlib_decompress(state, bytes.data, bytes.size, plain->data, plain->capacity, &plain->size);
    if (result == LIBDEFLATE_BAD_DATA)
        result =
            libdeflate_deflate_decompress(state, bytes.data, bytes.size, plain->data, plain->capacity, &plain->size);
    libdeflate_free_decompressor(state);
    if (result == LIBDEFLATE_SUCCESS)
        return DONE;
    return result == LIBDEFLATE_INSUFFICIENT_SPACE ? NEEDS_ROOM : DAMAGED;
}

static outcome decode_brotli(sw_slice bytes, sw_buffer *plain)
{
    BrotliDecoderState *state = BrotliDecoderCreateInstance(allocate_bytes, release, NULL);
    if (!state)
        return NO_MEMORY;
    uint8_t *next = plain->data;
    size_t room = plain->capacity;
    BrotliDecoderResult result = BrotliDecoderDecompressStream(state, &bytes.size, &bytes.data, &room, &next, NULL);
    BrotliDecoderErrorCode code = BrotliDecoderGetErrorCode(state);
    BrotliDecoderDestroyInstance(state);
    plain->size = plain->capacity - room;
    if (result == BROTLI_DECODER_RESULT_SUCCESS && bytes.size == 0)
        return DONE;
    if (code <= BROTLI_DECODER_ERROR_ALLOC_CONTEXT_MODES && code >= BROTLI_DECODER_ERROR_ALLOC_BLOCK_TYPE_TREES)
        return NO_MEMORY;
    return result == BROTLI_DECODER_RESULT_NEEDS_MORE_OUTPUT ? NEEDS_ROOM : DAMAGED;
}

static outcome decode_xz(sw_slice bytes, sw_buffer *plain)
{
    const lzma_allocator allocator = {.alloc = allocate, .free = release};
    uint64_t memory_max = XZ_MEMORY_BYTES_MAX;
    size_t consumed = 0;
    plain->size = 0;
    switch (lzma_stream_buffer_decode(&memory_max, LZMA_CONCATENATED, &allocator, bytes.data, &consumed, bytes.size,
                                      plain->data, &plain->size, plain->capacity)) {
    case LZMA_OK:
        return DONE;
    case LZMA_BUF_ERROR:
        return NEEDS_ROOM;
    case LZMA_MEMLIMIT_ERROR:
        return WINDOW_TOO_LARGE;
    case LZMA_MEM_ERROR:
        return NO_MEMORY;
    default:
        return DAMAGED;
    }
}

/* Parallel compressors write several streams, one after another. */
static outcome decode_bzip2(sw_slice bytes, sw_buffer *plain)
{
    for (plain->size = 0; bytes.size;) {
        bz_stream stream = {.next_in = (char *)bytes.data,
                            .avail_in = (unsigned)SW_MIN(bytes.size, UINT_MAX),
                            .next_out = (char *)plain->data + plain->size,
                            .avail_out = (unsigned)SW_MIN(plain->capacity - plain->size, UINT_MAX),
                            .bzalloc = allocate_ints,
                            .bzfree = release};
        if (BZ2_bzDecompressInit(&stream, 0, 0) != BZ_OK)
            return NO_MEMORY;
        int result = BZ2_bzDecompress(&stream);
        BZ2_bzDecompressEnd(&stream);
        if (result == BZ_MEM_ERROR)
            return NO_MEMORY;
        if (result != BZ_STREAM_END)
            return result == BZ_OK && stream.avail_out == 0 ? NEEDS_ROOM : DAMAGED;
        bytes = sw_slice_after(bytes, stream.total_in_lo32);
        plain->size += stream.total_out_lo32;
    }
    return DONE;
}

/* The room doubles, so all the attempts together cost at most twice the last. */
static sw_status decode(const char *name, decoder *run, sw_slice bytes, size_t bytes_max, sw_buffer *plain,
                        sw_error *error)
{
    for (size_t room = bytes.size * FIRST_RATIO + FIRST_ROOM_BYTES;; room *= 2) {
        sw_buffer_free(plain);
        room = SW_MIN(room, bytes_max);
        plain->data = sw_resize(NULL, room, 1);
        plain->capacity = plain->data ? room : 0;
        outcome result = plain->data ? run(bytes, plain) : NO_MEMORY;
        if (result == DONE)
            return SW_OK;
        if (result == NO_MEMORY)
            return SW_FAIL_MEMORY(error);
        if (result == WINDOW_TOO_LARGE) /* malformed, so that the report is still kept */
            return SW_FAIL(error, SW_ERR_MALFORMED, "the %s data needs a window of more than the limit of %d MiB", name,
                           (int)(XZ_MEMORY_BYTES_MAX >> 20));
        if (result == DAMAGED)
            return SW_FAIL(error, SW_ERR_MALFORMED, "the %s data of %zu bytes is damaged or cut short", name,
                           bytes.size);
        if (room == bytes_max)
            return SW_FAIL(error, SW_ERR_LIMIT,
                           "the %s data inflates to more than the limit of %zu bytes (--max-inflated)", name,
                           bytes_max);
    }
}

sw_status sw_file_decompress(sw_slice bytes, size_t bytes_max, sw_buffer *plain, sw_error *error)
{
    if (sw_is_compressed(bytes))
        return sw_inflate(bytes, bytes_max, plain, error);
    if (sw_slice_starts_with(bytes, "\3757zXZ"))
        return decode("xz", decode_xz, bytes, bytes_max, plain, error);
    if (sw_slice_starts_with(bytes, "BZh"))
        return decode("bzip2", decode_bzip2, bytes, bytes_max, plain, error);
    return SW_OK;
}

static bool is_named(sw_slice encoding, const char *name)
{
    return encoding.size == strlen(name) && strncasecmp((const char *)encoding.data, name, encoding.size) == 0;
}

sw_status sw_content_decode(sw_slice encoding, sw_slice body, size_t bytes_max, sw_buffer *plain, sw_error *error)
{
    if (is_named(encoding, "br"))
        return decode("Brotli", decode_brotli, body, bytes_max, plain, error);
    if (is_named(encoding, "deflate") && !sw_is_compressed(body))
        return decode("deflate", decode_deflate, body, bytes_max, plain, error);

    static const char *const told_by_bytes[] = {"identity", "gzip", "x-gzip", "zstd", "deflate"};
    bool known = encoding.size == 0;
    for (size_t i = 0; i < SW_COUNT(told_by_bytes); i++)
        known |= is_named(encoding, told_by_bytes[i]);
    if (!known)
        return SW_FAIL(error, SW_ERR_UNSUPPORTED,
                       "the Content-Encoding \"%.*s\" is not supported; use gzip, deflate, br or zstd",
                       SW_QUOTE(encoding));
    return sw_is_compressed(body) ? sw_inflate(body, bytes_max, plain, error) : SW_OK;
}
