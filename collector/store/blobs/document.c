#include "store/blobs/document.h"

#include <inttypes.h>
#include <stdlib.h>

#define MAGIC "SWRECORD"
/* A revision may be removed between its listing and its reading. */
#define READS_MAX 8

/* Oldest first. */
static sw_status list_revisions(const sw_document *document, sw_blob_list *files, sw_error *error)
{
    return sw_blobs_list(document->blobs, document->tenant, SW_BLOBS_SETTINGS, sw_path_make("%s-", document->name).text,
                         files, error);
}

static uint64_t newest_of(const sw_blob_list *files)
{
    return files->count ? strtoull(strrchr(files->items[files->count - 1].name, '-') + 1, NULL, 10) : 0;
}

static sw_status find_newest(const sw_document *document, uint64_t *revision, sw_error *error)
{
    sw_blob_list files = {0};
    sw_status status = list_revisions(document, &files, error);
    *revision = newest_of(&files);
    SW_VEC_FREE(&files);
    return status;
}

static sw_path name_of(const sw_document *document, uint64_t revision)
{
    return sw_path_make("%s-%020" PRIu64, document->name, revision);
}

static sw_blob_key key_of(const sw_document *document, const char *name)
{
    return (sw_blob_key){document->tenant, SW_BLOBS_SETTINGS, name};
}

sw_status sw_document_has_changed(const sw_document *document, bool *has_changed, sw_error *error)
{
    uint64_t newest = 0;
    SW_TRY(find_newest(document, &newest, error));
    *has_changed = newest != document->revision;
    return SW_OK;
}

typedef struct {
    sw_arena *memory;
    bool refused;
} allocations;

static void *allocate(void *context, size_t size)
{
    allocations *made = context;
    void *block = sw_arena_alloc(made->memory, size, 1);
    made->refused |= !block;
    return block;
}

static void leave_to_arena(void *context, void *block)
{
    (void)context;
    (void)block;
}

static sw_status unpack(const sw_document *document, sw_slice bytes, sw_arena *memory, void **message, sw_error *error)
{
    sw_slice content;
    SW_TRY(sw_envelope_unwrap(bytes, MAGIC, SW_FORMAT_VERSION, &content, error));
    allocations made = {.memory = memory};
    *message = protobuf_c_message_unpack(document->type, &(ProtobufCAllocator){allocate, leave_to_arena, &made},
                                         content.size, content.data);
    if (made.refused)
        return SW_FAIL_MEMORY(error);
    return *message ? SW_OK : SW_FAIL(error, SW_ERR_CORRUPT, "it is not a valid %s", document->type->short_name);
}

sw_status sw_document_read(sw_document *document, sw_arena *memory, void **message, sw_error *error)
{
    *message = NULL;
    sw_buffer bytes = {0};
    uint64_t revision = 0;
    sw_status status = SW_ERR_NOT_FOUND;
    for (int reads = 0; status == SW_ERR_NOT_FOUND && reads < READS_MAX; reads++) {
        status = find_newest(document, &revision, error);
        if (status == SW_OK && revision)
            status = sw_blobs_get(document->blobs, key_of(document, name_of(document, revision).text), &bytes, error);
    }
    if (status == SW_OK && revision &&
        (status = unpack(document, sw_buffer_slice(&bytes), memory, message, error)) != SW_OK)
        sw_error_locate(error, "%s", name_of(document, revision).text);
    sw_buffer_free(&bytes);
    if (status == SW_OK)
        document->revision = revision;
    return status == SW_ERR_NOT_FOUND ? SW_ERR_IO : status;
}

static sw_status add_revision(const sw_document *document, const ProtobufCMessage *message, bool *existed,
                              sw_error *error)
{
    sw_buffer content = {0};
    sw_buffer bytes = {0};
    if (sw_buffer_reserve(&content, protobuf_c_message_get_packed_size(message)))
        content.size = protobuf_c_message_pack(message, content.data);
    sw_envelope_wrap(MAGIC, SW_FORMAT_VERSION, sw_buffer_slice(&content), &bytes);
    sw_path name = name_of(document, document->revision + 1);
    sw_status status = content.failed || bytes.failed ? SW_FAIL_MEMORY(error)
                                                      : sw_blobs_add(document->blobs, key_of(document, name.text),
                                                                     sw_buffer_slice(&bytes), existed, error);
    sw_buffer_free(&content);
    sw_buffer_free(&bytes);
    return status;
}

sw_status sw_document_write(sw_document *document, const ProtobufCMessage *message, sw_error *error)
{
    bool existed = false;
    SW_TRY(add_revision(document, message, &existed, error));
    /* The name may have been free only because later revisions have replaced it. */
    sw_blob_list files = {0};
    sw_status status = list_revisions(document, &files, error);
    if (status == SW_OK && (existed || newest_of(&files) != document->revision + 1))
        status = SW_FAIL(error, SW_ERR_CONFLICT, "another process changed %s meanwhile", document->name);
    document->revision += status == SW_OK;
    /* What stays is removed by the next write. */
    for (size_t i = 0; status == SW_OK && i + 1 < files.count; i++)
        (void)sw_blobs_remove(document->blobs, key_of(document, files.items[i].name), &(sw_error){0});
    SW_VEC_FREE(&files);
    return status;
}
