#include "encoding/inflate.h"

#include <endian.h>
#include <libdeflate.h>
#include <pthread.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/memory.h"

/* A stated size is allocated at once only up to this many times the compressed size. */
#define RATIO_BELIEVED 64
#define RATIO_USUAL 4
#define ROOM_BYTES_MIN ((size_t)4096)

typedef enum {
    MEMBER_DONE,
    MEMBER_NEEDS_ROOM,
    MEMBER_DAMAGED,
    MEMBER_NO_MEMORY,
} member_result;

typedef struct {
    const char *name;
    bool (*starts)(sw_slice bytes);
    uint64_t (*stated_size)(sw_slice bytes); /* 0 if none */
    /* Appends the first member within the buffer's capacity. Changes nothing unless it is done. */
    member_result (*inflate_member)(sw_slice bytes, sw_buffer *plain, size_t *consumed);
} codec;

/* Each thread keeps its decoders, which are dear to make, until it ends. */
static pthread_once_t keys_made = PTHREAD_ONCE_INIT;
static pthread_key_t gzip_key;
static pthread_key_t zstd_key;

static void free_gzip_decoder(void *decoder)
{
    libdeflate_free_decompressor(decoder);
}

static void free_zstd_decoder(void *decoder)
{
    ZSTD_freeDCtx(decoder);
}

static void make_keys(void)
{
    pthread_key_create(&gzip_key, free_gzip_decoder);
    pthread_key_create(&zstd_key, free_zstd_decoder);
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

static member_result inflate_gzip(sw_slice bytes, sw_buffer *plain, size_t *consumed)
{
    if (!pthread_getspecific(gzip_key))
        pthread_setspecific(gzip_key, libdeflate_alloc_decompressor());
    struct libdeflate_decompressor *decoder = pthread_getspecific(gzip_key);
    if (!decoder)
        return MEMBER_NO_MEMORY;

    size_t produced = 0;
    enum libdeflate_result result = libdeflate_gzip_decompress_ex(
        decoder, bytes.data, bytes.size, plain->data + plain->size, plain->capacity - plain->size, consumed, &produced);
    if (result != LIBDEFLATE_SUCCESS)
        return result == LIBDEFLATE_INSUFFICIENT_SPACE ? MEMBER_NEEDS_ROOM : MEMBER_DAMAGED;
    plain->size += produced;
    return MEMBER_DONE;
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

static member_result inflate_zstd(sw_slice bytes, sw_buffer *plain, size_t *consumed)
{
    if (!pthread_getspecific(zstd_key))
        pthread_setspecific(zstd_key, ZSTD_createDCtx());
    ZSTD_DCtx *decoder = pthread_getspecific(zstd_key);
    if (!decoder)
        return MEMBER_NO_MEMORY;

    *consumed = ZSTD_findFrameCompressedSize(bytes.data, bytes.size);
    if (ZSTD_isError(*consumed))
        return MEMBER_DAMAGED;
    size_t produced =
        ZSTD_decompressDCtx(decoder, plain->data + plain->size, plain->capacity - plain->size, bytes.data, *consumed);
    if (ZSTD_isError(produced))
        return ZSTD_getErrorCode(produced) == ZSTD_error_dstSize_tooSmall ? MEMBER_NEEDS_ROOM : MEMBER_DAMAGED;
    plain->size += produced;
    return MEMBER_DONE;
}

static const codec gzip_codec = {"gzip", starts_gzip, stated_gzip_size, inflate_gzip};
static const codec zstd_codec = {"zstd", starts_zstd, stated_zstd_size, inflate_zstd};

bool sw_is_compressed(sw_slice bytes)
{
    return starts_gzip(bytes) || starts_zstd(bytes);
}

static bool set_capacity(sw_buffer *buffer, size_t capacity)
{
    uint8_t *data = sw_resize(buffer->data, capacity, 1);
    if (data) {
        buffer->data = data;
        buffer->capacity = capacity;
    }
    return data != NULL;
}

static size_t first_capacity(size_t compressed_size, uint64_t stated)
{
    bool believed = stated >= compressed_size / 2 && stated / RATIO_BELIEVED <= compressed_size;
    return SW_MAX(believed ? stated : compressed_size * RATIO_USUAL, ROOM_BYTES_MIN);
}

/* Doubles, so that all the attempts together cost at most twice the last. */
static size_t next_capacity(size_t capacity, uint64_t stated)
{
    return stated > capacity && stated / RATIO_USUAL <= capacity ? stated : capacity * 2;
}

/* Tape and block devices pad a file with zeros, which gzip ignores. */
static bool is_padding(sw_slice bytes)
{
    size_t zeros = 0;
    while (zeros < bytes.size && bytes.data[zeros] == 0)
        zeros++;
    return zeros == bytes.size;
}

sw_status sw_inflate(sw_slice compressed, size_t bytes_max, sw_buffer *plain, sw_error *error)
{
    pthread_once(&keys_made, make_keys);
    const codec *used = starts_gzip(compressed) ? &gzip_codec : &zstd_codec;
    uint64_t stated = used->stated_size(compressed);
    size_t capacity = first_capacity(compressed.size, stated);
    if (!set_capacity(plain, SW_MIN(capacity, bytes_max)))
        return SW_FAIL_MEMORY(error);

    for (sw_slice rest = compressed; !is_padding(rest);) {
        size_t offset = compressed.size - rest.size;
        if (!used->starts(rest))
            return SW_FAIL(error, SW_ERR_MALFORMED, "the %s data ends at byte %zu, and %zu other bytes follow it",
                           used->name, offset, rest.size);
        size_t consumed = 0;
        member_result result = used->inflate_member(rest, plain, &consumed);
        if (result == MEMBER_DONE) {
            rest = sw_slice_after(rest, consumed);
            continue;
        }
        if (result == MEMBER_DAMAGED)
            return SW_FAIL(error, SW_ERR_MALFORMED,
                           "the %s data that starts at byte %zu of %zu is damaged or cut short", used->name, offset,
                           compressed.size);
        if (result == MEMBER_NEEDS_ROOM && plain->capacity == bytes_max)
            return SW_FAIL(error, SW_ERR_LIMIT,
                           "the %s data inflates to more than the limit of %zu bytes (--max-inflated)", used->name,
                           bytes_max);
        capacity = next_capacity(plain->capacity, stated);
        if (result == MEMBER_NO_MEMORY || !set_capacity(plain, SW_MIN(capacity, bytes_max)))
            return SW_FAIL_MEMORY(error);
    }
    if (plain->capacity - plain->size > ROOM_BYTES_MIN)
        set_capacity(plain, plain->size);
    return SW_OK;
}
