#include "cluster/manifest.h"

#include <inttypes.h>
#include <stdlib.h>

#include "cluster/wrapping.h"
#include "store/header_codec.h"
#include "store/stored_text.h"

#define MAGIC "SWMANIFS"
#define VERSION 1
/* The last field of the progress ends the manifest, and may be absent. */
#define LEADING_FIELDS (SW_FIELDS(sw_shard_progress) - 1)
#define NUMBER_END UINT64_C(1000000000000000)

void sw_manifest_free(sw_manifest *manifest)
{
    SW_VEC_FREE(&manifest->files);
    SW_VEC_FREE(&manifest->partitions);
    sw_arena_free(&manifest->arena);
}

static void write_texts(const char *const *texts, size_t count, sw_buffer *out)
{
    sw_buffer_put_varint(out, count);
    for (size_t i = 0; i < count; i++)
        sw_buffer_put_sized(out, sw_text(texts[i]));
}

void sw_manifest_write(const sw_manifest *manifest, sw_buffer *out)
{
    sw_buffer content = {0};
    sw_buffer_put_varint(&content, manifest->number);
    sw_buffer_put_fixed64(&content, sw_identity_random().low);
    sw_fields_write(&manifest->progress, LEADING_FIELDS, &content);
    sw_buffer_put_varint(&content, manifest->files.count);
    for (size_t i = 0; i < manifest->files.count; i++) {
        sw_buffer_put_sized(&content, manifest->files.items[i].path);
        sw_buffer_put_sized(&content, manifest->files.items[i].object);
        sw_buffer_put_sized(&content, manifest->files.items[i].content);
    }
    sw_buffer_put_varint(&content, manifest->partitions.count);
    for (size_t i = 0; i < manifest->partitions.count; i++) {
        const sw_shard_partition *partition = &manifest->partitions.items[i];
        sw_buffer_put_sized(&content, partition->tenant);
        sw_buffer_put_sized(&content, partition->service);
        write_texts(partition->chunks, partition->chunk_count, &content);
        write_texts(partition->damaged, partition->damaged_count, &content);
        sw_buffer_put_varint(&content, partition->deleted_count);
        sw_fields_write(partition->deleted, partition->deleted_count * SW_FIELDS(sw_number_range), &content);
    }
    sw_buffer_put_signed(&content, manifest->progress.highest_written_ns);
    sw_wrap(MAGIC, VERSION, &content, out);
    sw_buffer_free(&content);
}

typedef struct {
    sw_cursor at;
    sw_arena *arena;
    bool out_of_memory;
} reader;

static sw_slice keep(reader *in, sw_slice bytes)
{
    sw_slice copy = sw_arena_copy(in->arena, bytes);
    in->out_of_memory |= !copy.data;
    return copy.data ? copy : sw_text("");
}

static sw_slice read_text(reader *in)
{
    return keep(in, sw_read_text(&in->at));
}

static void *read_array(reader *in, size_t *count, size_t item_size)
{
    *count = sw_cursor_count(&in->at);
    void *items = sw_arena_alloc(in->arena, *count + 1, item_size);
    in->out_of_memory |= !items;
    *count = items ? *count : 0;
    return items;
}

static const char *const *read_texts(reader *in, size_t *count)
{
    const char **texts = (const char **)read_array(in, count, sizeof(const char *));
    for (size_t i = 0; i < *count; i++)
        texts[i] = (const char *)read_text(in).data;
    return texts;
}

static void read_lists(reader *in, sw_manifest *manifest)
{
    for (size_t left = sw_cursor_count(&in->at); left > 0 && !in->out_of_memory; left--) {
        sw_manifest_file file = {.path = read_text(in)};
        file.object = read_text(in);
        file.content = keep(in, sw_cursor_sized(&in->at));
        if (file.object.size && !sw_object_name_parse((const char *)file.object.data, &(uint64_t){0}, &(uint64_t){0}))
            sw_cursor_fail(&in->at);
        in->out_of_memory |= !SW_VEC_PUSH(&manifest->files, file);
    }
    for (size_t left = sw_cursor_count(&in->at); left > 0 && !in->out_of_memory; left--) {
        sw_shard_partition partition = {.tenant = read_text(in)};
        partition.service = read_text(in);
        partition.chunks = read_texts(in, &partition.chunk_count);
        partition.damaged = read_texts(in, &partition.damaged_count);
        sw_number_range *deleted = read_array(in, &partition.deleted_count, sizeof *deleted);
        sw_fields_read(&in->at, deleted, partition.deleted_count * SW_FIELDS(sw_number_range));
        for (size_t i = 0; i < partition.deleted_count; i++) {
            if (deleted[i].first < 0 || deleted[i].last < deleted[i].first || deleted[i].last == INT64_MAX)
                sw_cursor_fail(&in->at);
        }
        partition.deleted = deleted;
        in->out_of_memory |= !SW_VEC_PUSH(&manifest->partitions, partition);
    }
}

static bool is_sane(const sw_shard_progress *progress)
{
    const int64_t numbers[] = {progress->next_offset,   progress->complete_until_ns, progress->clock_ns,
                               progress->lost_messages, progress->last_loss_ns,      progress->highest_written_ns};
    bool sane = true;
    for (size_t i = 0; i < SW_COUNT(numbers); i++)
        sane &= numbers[i] >= 0 && numbers[i] <= SW_START_MAX;
    return sane;
}

sw_status sw_manifest_read(sw_slice bytes, sw_manifest *manifest, sw_error *error)
{
    sw_buffer content = {0};
    sw_status status = sw_unwrap(bytes, MAGIC, VERSION, &content, error);
    if (status == SW_OK) {
        reader in = {.at = sw_cursor_over(sw_buffer_slice(&content)), .arena = &manifest->arena};
        manifest->number = sw_cursor_below(&in.at, NUMBER_END);
        sw_cursor_fixed64(&in.at);
        sw_fields_read(&in.at, &manifest->progress, LEADING_FIELDS);
        read_lists(&in, manifest);
        if (sw_cursor_left(&in.at))
            manifest->progress.highest_written_ns = sw_cursor_signed(&in.at);
        if (in.out_of_memory)
            status = SW_FAIL_MEMORY(error);
        else if (in.at.failed || !is_sane(&manifest->progress))
            status = SW_FAIL(error, SW_ERR_CORRUPT, "it does not decode");
    }
    sw_buffer_free(&content);
    return status;
}

sw_path sw_manifest_key(size_t shard, uint64_t number)
{
    return number ? sw_path_make("manifests/%zu/%015" PRIu64, shard, NUMBER_END - number)
                  : sw_path_make("manifests/%zu/", shard);
}

sw_status sw_manifest_find_newest(sw_bucket *bucket, size_t shard, uint64_t *number, sw_error *error)
{
    sw_bucket_listing listing = {0};
    sw_status status = sw_bucket_list(bucket, sw_manifest_key(shard, 0).text, 1, &listing, error);
    *number = 0;
    if (status == SW_OK && listing.objects.count) {
        const char *key = listing.objects.items[0].key;
        *number = NUMBER_END - strtoull(strrchr(key, '/') + 1, NULL, 10);
        if (strcmp(key, sw_manifest_key(shard, *number).text) != 0)
            status = SW_FAIL(error, SW_ERR_CORRUPT, "%s in the bucket is not a manifest; remove it", key);
    }
    sw_bucket_listing_free(&listing);
    return status;
}

sw_status sw_manifest_fetch(sw_bucket *bucket, size_t shard, uint64_t number, sw_manifest *manifest, sw_error *error)
{
    if (number == 0)
        return SW_OK;
    sw_path key = sw_manifest_key(shard, number);
    sw_buffer bytes = {0};
    sw_status status = sw_bucket_get(bucket, key.text, &bytes, error);
    if (status == SW_OK && (status = sw_manifest_read(sw_buffer_slice(&bytes), manifest, error)) != SW_OK)
        sw_error_locate(error, "%s", key.text);
    if (status == SW_OK && manifest->number != number)
        status = SW_FAIL(error, SW_ERR_CORRUPT, "%s does not hold the manifest of that number", key.text);
    sw_buffer_free(&bytes);
    return status;
}

sw_status sw_manifest_publish(sw_bucket *bucket, size_t shard, uint64_t number, sw_slice bytes, sw_error *error)
{
    sw_buffer stored = {0};
    sw_status status = sw_bucket_settle(bucket, sw_manifest_key(shard, number).text, bytes, &stored, error);
    bool is_ours = sw_slice_equal(sw_buffer_slice(&stored), bytes);
    sw_buffer_free(&stored);
    /* Old manifests are swept away, so a builder that slept for long enough finds its next number free again. */
    uint64_t newest = 0;
    if (status == SW_OK && is_ours)
        status = sw_manifest_find_newest(bucket, shard, &newest, error);
    SW_TRY(status);
    return newest == number ? SW_OK : SW_FAIL(error, SW_ERR_CONFLICT, "another builder has published in its place");
}
