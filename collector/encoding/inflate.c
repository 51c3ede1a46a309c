/* Every codec decodes into room that is already there, and is tried again with more if that was too little. One loop
 * decides the room, holds the limit and words the refusals. */
#include "encoding/inflate.h"

#include <brotli/decode.h>
#include <bzlib.h>
#include <endian.h>
#include <libdeflate.h>
#include <limits.h>
#include <lzma.h>
#include <pthread.h>
#include <zstd_errors.h>

#include "encoding/allocator.h"
#include "encoding/inflated_size.h"
#include "encoding/zstd_frame.h"

/* A stated size is allocated at once only up to this many times the compressed size. */
#define RATIO_BELIEVED 64
#define RATIO_USUAL 4
/* Before it is given this many times its compressed size, data that needs more is measured. */
#define RATIO_MEASURED 16
#define DEFLATE_RATIO_MAX 1032
#define SAMPLE_BYTES ((size_t)1024)
#define ROOM_BYTES_MIN ((size_t)4096)
/* What `xz -9` needs. */
#define XZ_MEMORY_BYTES_MAX ((uint64_t)72 << 20)

typedef enum {
    DONE,
    NEEDS_ROOM,
    DAMAGED,
    NO_MEMORY,
    WINDOW_TOO_LARGE,
} outcome;

typedef struct {
    const char *name;
    /* Either this: it decodes all of `bytes` into the buffer's capacity, from its start. */
    outcome (*decode_all)(sw_slice bytes, sw_buffer *plain);
    /* Or these three. The first appends one member within the capacity, and changes nothing unless it is done. */
    outcome (*decode_member)(sw_slice bytes, sw_buffer *plain, size_t *consumed);
    bool (*starts_member)(sw_slice bytes);
    uint64_t (*stated_size)(sw_slice bytes);                 /* 0 if none */
    uint64_t (*measure)(sw_slice bytes, uint64_t bytes_max); /* optional: see inflated_size.h */
} codec;

/* Each thread keeps its libdeflate decoder, which is dear to make, until it ends. */
static pthread_key_t deflate_key;

static void free_deflate_decoder(void *decoder)
{
    libdeflate_free_decompressor(decoder);
}

__attribute__((constructor)) static void make_deflate_key(void)
{
    pthread_key_create(&deflate_key, free_deflate_decoder);
}

static struct libdeflate_decompressor *thread_deflate_decoder(void)
{
    if (!pthread_getspecific(deflate_key))
        pthread_setspecific(deflate_key, libdeflate_alloc_decompressor());
    return pthread_getspecific(deflate_key);
}

static uint32_t read_fixed32(const uint8_t *bytes)
{
    uint32_t value = 0;
    memcpy(&value, bytes, sizeof value);
    return le32toh(value);
}

static bool starts_gzip(sw_slice bytes)
{
    return sw_slice_starts_with(bytes, "\x1F\x8B");
}

static uint64_t stated_gzip_size(sw_slice bytes)
{
    return bytes.size >= 4 ? read_fixed32(bytes.data + bytes.size - 4) : 0;
}

static outcome decode_gzip(sw_slice bytes, sw_buffer *plain, size_t *consumed)
{
    struct libdeflate_decompressor *decoder = thread_deflate_decoder();
    if (!decoder)
        return NO_MEMORY;
    size_t produced = 0;
    enum libdeflate_result result = libdeflate_gzip_decompress_ex(
        decoder, bytes.data, bytes.size, plain->data + plain->size, plain->capacity - plain->size, consumed, &produced);
    if (result != LIBDEFLATE_SUCCESS)
        return result == LIBDEFLATE_INSUFFICIENT_SPACE ? NEEDS_ROOM : DAMAGED;
    plain->size += produced;
    return DONE;
}

static bool starts_zstd(sw_slice bytes)
{
    uint32_t magic = bytes.size >= 4 ? read_fixed32(bytes.data) : 0;
    return magic == ZSTD_MAGICNUMBER || (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

static uint64_t stated_zstd_size(sw_slice bytes)
{
    unsigned long long size = ZSTD_getFrameContentSize(bytes.data, bytes.size);
    return size == ZSTD_CONTENTSIZE_UNKNOWN || size == ZSTD_CONTENTSIZE_ERROR ? 0 : size;
}

static outcome decode_zstd(sw_slice bytes, sw_buffer *plain, size_t *consumed)
{
    ZSTD_DCtx *decoder = sw_zstd_thread_decoder();
    if (!decoder)
        return NO_MEMORY;
    *consumed = ZSTD_findFrameCompressedSize(bytes.data, bytes.size);
    if (ZSTD_isError(*consumed))
        return DAMAGED;
    size_t produced =
        ZSTD_decompressDCtx(decoder, plain->data + plain->size, plain->capacity - plain->size, bytes.data, *consumed);
    if (ZSTD_isError(produced))
        return ZSTD_getErrorCode(produced) == ZSTD_error_dstSize_tooSmall ? NEEDS_ROOM : DAMAGED;
    plain->size += produced;
    return DONE;
}

/* HTTP's "deflate" means zlib's wrapping, which some senders leave out. */
static outcome decode_deflate(sw_slice bytes, sw_buffer *plain)
{
    struct libdeflate_decompressor *state = thread_deflate_decoder();
    if (!state)
        return NO_MEMORY;
    enum libdeflate_result result =
        libdeflate_zlib_decompress(state, bytes.data, bytes.size, plain->data, plain->capacity, &plain->size);
    if (result == LIBDEFLATE_BAD_DATA)
        result =
            libdeflate_deflate_decompress(state, bytes.data, bytes.size, plain->data, plain->capacity, &plain->size);
    if (result == LIBDEFLATE_SUCCESS)
        return DONE;
    return result == LIBDEFLATE_INSUFFICIENT_SPACE ? NEEDS_ROOM : DAMAGED;
}

static outcome decode_brotli(sw_slice bytes, sw_buffer *plain)
{
    BrotliDecoderState *state = BrotliDecoderCreateInstance(sw_hook_allocate, sw_hook_free, NULL);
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

/* liblzma always asks for one item. */
static void *allocate_for_xz(void *context, size_t count, size_t item_size)
{
    return sw_hook_allocate(context, count * item_size);
}

static outcome decode_xz(sw_slice bytes, sw_buffer *plain)
{
    const lzma_allocator allocator = {.alloc = allocate_for_xz, .free = sw_hook_free};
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

static void *allocate_for_bzip2(void *context, int count, int item_size)
{
    return sw_hook_allocate(context, (size_t)count * (size_t)item_size);
}

/* Parallel compressors write several streams, one after another. */
static outcome decode_bzip2(sw_slice bytes, sw_buffer *plain)
{
    for (plain->size = 0; bytes.size;) {
        bz_stream stream = {.next_in = (char *)bytes.data,
                            .avail_in = (unsigned)SW_MIN(bytes.size, UINT_MAX),
                            .next_out = (char *)plain->data + plain->size,
                            .avail_out = (unsigned)SW_MIN(plain->capacity - plain->size, UINT_MAX),
                            .bzalloc = allocate_for_bzip2,
                            .bzfree = sw_hook_free};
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

enum {
    GZIP,
    ZSTD,
    DEFLATE,
    BROTLI,
    XZ,
    BZIP2
};

static const codec codecs[] = {
    [GZIP] = {"gzip", .decode_member = decode_gzip, starts_gzip, stated_gzip_size, sw_gzip_measure},
    [ZSTD] = {"zstd", .decode_member = decode_zstd, starts_zstd, stated_zstd_size, sw_zstd_measure},
    [DEFLATE] = {"deflate", .decode_all = decode_deflate, .measure = sw_deflate_measure},
    [BROTLI] = {"Brotli", .decode_all = decode_brotli, .measure = sw_brotli_measure},
    [XZ] = {"xz", .decode_all = decode_xz},
    [BZIP2] = {"bzip2", .decode_all = decode_bzip2},
};

static bool set_capacity(sw_buffer *buffer, size_t capacity)
{
    uint8_t *data = sw_resize(buffer->data, capacity, 1);
    if (data) {
        buffer->data = data;
        buffer->capacity = capacity;
    }
    return data != NULL;
}

/* Tape and block devices pad a file with zeros, which gzip ignores. */
static bool is_padding(sw_slice bytes)
{
    size_t zeros = 0;
    while (zeros < bytes.size && bytes.data[zeros] == 0)
        zeros++;
    return zeros == bytes.size;
}

typedef struct {
    const codec *used;
    sw_slice compressed;
    size_t bytes_max;
    bool measured;
} inflation;

static sw_status refuse_size(const inflation *job, sw_error *error)
{
    return SW_FAIL(error, SW_ERR_LIMIT, "the %s data inflates to more than the limit of %zu bytes (--max-inflated)",
                   job->used->name, job->bytes_max);
}

/* Gives the buffer more capacity: about `room`. Measuring costs a pass, so it waits until the data looks like a bomb or
 * there is no memory for a guess. */
static sw_status make_room(inflation *job, size_t room, sw_buffer *plain, sw_error *error)
{
    room = SW_MIN(room, job->bytes_max);
    bool may_measure = job->used->measure && !job->measured;
    bool is_suspect = may_measure && plain->capacity && room / RATIO_MEASURED >= job->compressed.size;
    if (!is_suspect && set_capacity(plain, room))
        return SW_OK;
    if (!may_measure || (!is_suspect && room <= ROOM_BYTES_MIN))
        return SW_FAIL_MEMORY(error);
    job->measured = true;
    uint64_t size = job->used->measure(job->compressed, job->bytes_max);
    if (size > job->bytes_max)
        return refuse_size(job, error);
    return set_capacity(plain, size > plain->capacity ? size : room) ? SW_OK : SW_FAIL_MEMORY(error);
}

static sw_status decode(const codec *used, sw_slice compressed, size_t bytes_max, sw_buffer *plain, sw_error *error)
{
    uint64_t stated = used->stated_size ? used->stated_size(compressed) : 0;
    bool believed = stated >= compressed.size / 2 && stated / RATIO_BELIEVED <= compressed.size;
    size_t room = SW_MAX(believed ? stated : compressed.size * RATIO_USUAL, ROOM_BYTES_MIN);
    inflation job = {used, compressed, bytes_max, .measured = false};
    SW_TRY(make_room(&job, room, plain, error));

    sw_slice rest = compressed;
    for (outcome result = NEEDS_ROOM; used->decode_all ? result != DONE : !is_padding(rest);) {
        size_t offset = compressed.size - rest.size;
        if (used->starts_member && !used->starts_member(rest))
            return SW_FAIL(error, SW_ERR_MALFORMED, "the %s data ends at byte %zu, and %zu other bytes follow it",
                           used->name, offset, rest.size);
        size_t consumed = 0;
        result = used->decode_all ? used->decode_all(rest, plain) : used->decode_member(rest, plain, &consumed);
        switch (result) {
        case DONE:
            rest = sw_slice_after(rest, consumed);
            break;
        case NEEDS_ROOM:
            if (plain->capacity == bytes_max)
                return refuse_size(&job, error);
            /* The room doubles, so that all the attempts together cost at most twice the last. */
            room = plain->capacity;
            SW_TRY(make_room(&job, stated > room && stated / RATIO_USUAL <= room ? stated : room * 2, plain, error));
            break;
        case DAMAGED:
            if (used->decode_all)
                return SW_FAIL(error, SW_ERR_MALFORMED, "the %s data of %zu bytes is damaged or cut short", used->name,
                               compressed.size);
            return SW_FAIL(error, SW_ERR_MALFORMED,
                           "the %s data that starts at byte %zu of %zu is damaged or cut short", used->name, offset,
                           compressed.size);
        case NO_MEMORY:
            return SW_FAIL_MEMORY(error);
        case WINDOW_TOO_LARGE: /* malformed, so that a crash report is still kept */
            return SW_FAIL(error, SW_ERR_MALFORMED, "the %s data needs a window of more than the limit of %d MiB",
                           used->name, (int)(XZ_MEMORY_BYTES_MAX >> 20));
        }
    }
    if (plain->capacity - plain->size > ROOM_BYTES_MIN)
        set_capacity(plain, plain->size);
    return SW_OK;
}

bool sw_is_compressed(sw_slice bytes)
{
    return starts_gzip(bytes) || starts_zstd(bytes);
}

bool sw_looks_like_bomb(sw_slice bytes, size_t bytes_max)
{
    if (starts_zstd(bytes))
        return stated_zstd_size(bytes) > bytes_max;
    if (bytes.size <= SW_MAX(bytes_max / DEFLATE_RATIO_MAX, SAMPLE_BYTES))
        return false;
    size_t sample_max = bytes_max / (bytes.size / SAMPLE_BYTES);
    return sw_gzip_measure(sw_slice_of(bytes.data, SAMPLE_BYTES), sample_max) > sample_max;
}

sw_status sw_inflate(sw_slice compressed, size_t bytes_max, sw_buffer *plain, sw_error *error)
{
    return decode(&codecs[starts_gzip(compressed) ? GZIP : ZSTD], compressed, bytes_max, plain, error);
}

sw_status sw_inflate_zlib(sw_slice compressed, size_t bytes_max, sw_buffer *plain, sw_error *error)
{
    return decode(&codecs[DEFLATE], compressed, bytes_max, plain, error);
}

sw_status sw_file_decompress(sw_slice bytes, size_t bytes_max, sw_buffer *plain, sw_error *error)
{
    if (sw_slice_starts_with(bytes, "\3757zXZ"))
        return decode(&codecs[XZ], bytes, bytes_max, plain, error);
    if (sw_slice_starts_with(bytes, "BZh"))
        return decode(&codecs[BZIP2], bytes, bytes_max, plain, error);
    return sw_is_compressed(bytes) ? sw_inflate(bytes, bytes_max, plain, error) : SW_OK;
}

static sw_status add_coding(sw_content_codings *codings, sw_slice name, sw_error *error)
{
    static const struct {
        const char *name;
        uint8_t codec;
    } known[] = {{"gzip", GZIP}, {"x-gzip", GZIP}, {"zstd", ZSTD}, {"deflate", DEFLATE}, {"br", BROTLI}};
    if (name.size == 0 || sw_slice_is_word(name, "identity"))
        return SW_OK;
    size_t i = 0;
    while (i < SW_COUNT(known) && !sw_slice_is_word(name, known[i].name))
        i++;
    if (i == SW_COUNT(known))
        return SW_FAIL(error, SW_ERR_UNSUPPORTED,
                       "the Content-Encoding \"%.*s\" is not supported; use gzip, deflate, br or zstd", SW_QUOTE(name));
    if (codings->count == SW_COUNT(codings->codecs))
        return SW_FAIL(error, SW_ERR_UNSUPPORTED, "the Content-Encoding lists more than the limit of %zu codings",
                       SW_COUNT(codings->codecs));
    codings->codecs[codings->count++] = known[i].codec;
    return SW_OK;
}

sw_status sw_content_codings_add(sw_content_codings *codings, sw_slice header, sw_error *error)
{
    for (size_t start = 0, end = 0; start < header.size; start = ++end) {
        while (end < header.size && !strchr(", \t", header.data[end]))
            end++;
        SW_TRY(add_coding(codings, sw_slice_of(header.data + start, end - start), error));
    }
    return SW_OK;
}

sw_status sw_content_decode(sw_content_codings *codings, sw_buffer *body, size_t bytes_max, sw_error *error)
{
    for (; codings->count && body->size; codings->count--) {
        sw_slice bytes = sw_buffer_slice(body);
        uint8_t stated = codings->codecs[codings->count - 1];
        bool bytes_tell = stated != BROTLI && sw_is_compressed(bytes);
        if (!bytes_tell && (stated == GZIP || stated == ZSTD))
            continue;
        sw_buffer plain = {0};
        sw_status status = bytes_tell ? sw_inflate(bytes, bytes_max, &plain, error)
                                      : decode(&codecs[stated], bytes, bytes_max, &plain, error);
        sw_buffer_free(status == SW_OK ? body : &plain);
        SW_TRY(status);
        *body = plain;
    }
    return SW_OK;
}
