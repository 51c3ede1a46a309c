#include "crash/report/report.h"

#include <ctype.h>
#include <zstd.h>

#include "encoding/inflate.h"
#include "model/limits.h"

#define VERSION 1
#define EVENT_ID_DIGITS 32
#define COMPRESSION_LEVEL 1

sw_status sw_crash_report_add_file(sw_crash_report *report, sw_report_file file, sw_error *error)
{
    if (report->files.count == SW_REPORT_FILES_MAX)
        return SW_FAIL(error, SW_ERR_LIMIT, "the report has more than %d files", SW_REPORT_FILES_MAX);
    if (sw_crash_report_file(report, file.kind))
        file.kind = SW_REPORT_ATTACHMENT;
    return SW_VEC_PUSH(&report->files, file) ? SW_OK : SW_FAIL_MEMORY(error);
}

const sw_report_file *sw_crash_report_file(const sw_crash_report *report, sw_report_file_kind kind)
{
    for (size_t i = 0; i < report->files.count; i++) {
        if (report->files.items[i].kind == kind)
            return &report->files.items[i];
    }
    return NULL;
}

sw_slice sw_crash_report_annotation(const sw_crash_report *report, const char *const *names)
{
    for (; *names; names++) {
        for (size_t i = report->annotations.count; i > 0; i--) {
            const sw_label *annotation = &report->annotations.items[i - 1];
            if (sw_slice_is(annotation->name, *names) && annotation->value.size)
                return annotation->value;
        }
    }
    return sw_text("");
}

bool sw_crash_report_set_event_id(sw_crash_report *report, sw_slice text)
{
    char digits[EVENT_ID_DIGITS];
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '-')
            continue;
        if (count == EVENT_ID_DIGITS || !isxdigit(text.data[i]))
            return true;
        digits[count++] = (char)tolower(text.data[i]);
    }
    if (count < EVENT_ID_DIGITS)
        return true;
    report->event_id = sw_arena_copy(&report->arena, sw_slice_of(digits, count));
    return report->event_id.data != NULL;
}

sw_status sw_crash_report_decompress(sw_crash_report *report, size_t bytes_max, sw_error *error)
{
    const sw_report_file *dump = sw_crash_report_file(report, SW_REPORT_MINIDUMP);
    sw_status status = dump ? sw_file_decompress(dump->content, bytes_max, &report->bytes, error) : SW_OK;
    if (status == SW_ERR_MALFORMED) {
        report->problem = sw_arena_copy(&report->arena, sw_text(error->detail));
        return report->problem.data ? SW_OK : SW_FAIL_MEMORY(error);
    }
    if (dump && status == SW_OK && report->bytes.data)
        report->files.items[dump - report->files.items].content = sw_buffer_slice(&report->bytes);
    return status;
}

/* Whatever their order, since Crashpad's and others' come from hash maps. */
static sw_identity digest_pairs(sw_identity digest, const sw_report_pairs *pairs)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < pairs->count; i++)
        sum += sw_identity_add(sw_identity_add(digest, pairs->items[i].name), pairs->items[i].value).low;
    return sw_identity_add_number(digest, (int64_t)sum);
}

sw_identity sw_crash_report_digest(const sw_crash_report *report)
{
    sw_identity digest = sw_identity_add_number((sw_identity){0}, report->time_ns);
    digest = digest_pairs(digest_pairs(digest, &report->labels), &report->annotations);
    for (size_t i = 0; i < report->files.count; i++)
        digest = sw_identity_add(digest, report->files.items[i].content);
    return digest;
}

static void pack_pairs(const sw_report_pairs *pairs, sw_buffer *out)
{
    sw_buffer_put_varint(out, pairs->count);
    for (size_t i = 0; i < pairs->count; i++) {
        sw_buffer_put_sized(out, pairs->items[i].name);
        sw_buffer_put_sized(out, pairs->items[i].value);
    }
}

static bool compress_part(ZSTD_CCtx *stream, sw_slice part, ZSTD_EndDirective directive, sw_buffer *out)
{
    ZSTD_inBuffer input = {.src = part.data, .size = part.size};
    for (size_t unflushed = 1; input.pos < input.size || (directive == ZSTD_e_end && unflushed);) {
        if (!sw_buffer_reserve(out, 16384))
            return false;
        ZSTD_outBuffer output = {.dst = out->data, .size = out->capacity, .pos = out->size};
        unflushed = ZSTD_compressStream2(stream, &output, &input, directive);
        if (ZSTD_isError(unflushed))
            return false;
        out->size = output.pos;
    }
    return true;
}

/* Returns the size of the files that follow. */
static size_t put_head(const sw_crash_report *report, sw_buffer *head)
{
    sw_buffer_put_varint(head, VERSION);
    sw_buffer_put_signed(head, report->arrival_ns);
    sw_buffer_put_signed(head, report->time_ns);
    sw_buffer_put_sized(head, report->service);
    sw_buffer_put_sized(head, report->event_id);
    sw_buffer_put_sized(head, report->key);
    sw_buffer_put_sized(head, report->problem);
    pack_pairs(&report->labels, head);
    pack_pairs(&report->annotations, head);
    sw_buffer_put_varint(head, report->files.count);
    size_t file_bytes = 0;
    for (size_t i = 0; i < report->files.count; i++) {
        const sw_report_file *file = &report->files.items[i];
        sw_buffer_put_varint(head, file->kind);
        sw_buffer_put_sized(head, file->name);
        sw_buffer_put_varint(head, file->content.size);
        file_bytes += file->content.size;
    }
    return file_bytes;
}

bool sw_crash_report_write(const sw_crash_report *report, size_t bytes_max, sw_buffer *out)
{
    size_t file_bytes = put_head(report, out);
    if (out->size + file_bytes > bytes_max)
        return false;
    for (size_t i = 0; i < report->files.count; i++)
        sw_buffer_put(out, report->files.items[i].content);
    return !out->failed;
}

sw_status sw_crash_report_pack(const sw_crash_report *report, sw_buffer *out, sw_error *error)
{
    sw_buffer head = {0};
    size_t file_bytes = put_head(report, &head);
    ZSTD_CCtx *stream = head.failed ? NULL : ZSTD_createCCtx();
    if (stream) {
        ZSTD_CCtx_setParameter(stream, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
        ZSTD_CCtx_setPledgedSrcSize(stream, head.size + file_bytes);
    }
    bool packed = stream && compress_part(stream, sw_buffer_slice(&head), ZSTD_e_continue, out);
    for (size_t i = 0; packed && i < report->files.count; i++)
        packed = compress_part(stream, report->files.items[i].content, ZSTD_e_continue, out);
    packed = packed && compress_part(stream, sw_text(""), ZSTD_e_end, out);
    ZSTD_freeCCtx(stream);
    sw_buffer_free(&head);
    return packed ? SW_OK : SW_FAIL_MEMORY(error);
}

static bool unpack_pairs(sw_cursor *in, sw_report_pairs *pairs)
{
    for (size_t count = sw_cursor_count(in); count > 0; count--) {
        sw_slice name = sw_cursor_sized(in);
        sw_slice value = sw_cursor_sized(in);
        if (!SW_VEC_PUSH(pairs, (sw_label){name, value}))
            return false;
    }
    return true;
}

sw_status sw_crash_report_unpack(sw_slice packed, sw_crash_report *report, sw_error *error)
{
    sw_status status = sw_inflate(packed, SIZE_MAX / 4, &report->bytes, error);
    if (status != SW_OK)
        return status == SW_ERR_MEMORY ? status : SW_ERR_CORRUPT;
    return sw_crash_report_read(sw_buffer_slice(&report->bytes), report, error);
}

sw_status sw_crash_report_read(sw_slice plain, sw_crash_report *report, sw_error *error)
{
    sw_cursor in = sw_cursor_over(plain);
    if (sw_cursor_varint(&in) != VERSION)
        return SW_FAIL(error, SW_ERR_CORRUPT, "the stored report has a version that this release does not read");
    report->arrival_ns = sw_cursor_signed(&in);
    if (report->arrival_ns < 0 || report->arrival_ns > SW_START_MAX)
        sw_cursor_fail(&in);
    report->time_ns = sw_cursor_signed(&in);
    report->service = sw_cursor_sized(&in);
    report->event_id = sw_cursor_sized(&in);
    report->key = sw_cursor_sized(&in);
    report->problem = sw_cursor_sized(&in);
    if (!unpack_pairs(&in, &report->labels) || !unpack_pairs(&in, &report->annotations))
        return SW_FAIL_MEMORY(error);
    size_t count = sw_cursor_count(&in);
    if (!SW_VEC_EXTEND(&report->files, count))
        return SW_FAIL_MEMORY(error);
    sw_report_file *files = report->files.items;
    for (size_t i = 0; i < count; i++) {
        files[i].kind = (sw_report_file_kind)sw_cursor_below(&in, SW_REPORT_FILE_KINDS);
        files[i].name = sw_cursor_sized(&in);
        files[i].content.size = sw_cursor_varint(&in);
    }
    for (size_t i = 0; i < count; i++)
        files[i].content = sw_cursor_bytes(&in, files[i].content.size);
    return in.failed || sw_cursor_left(&in) ? SW_FAIL(error, SW_ERR_CORRUPT, "the stored report is damaged") : SW_OK;
}

void sw_crash_report_free(sw_crash_report *report)
{
    SW_VEC_FREE(&report->labels);
    SW_VEC_FREE(&report->annotations);
    SW_VEC_FREE(&report->files);
    sw_arena_free(&report->arena);
    sw_buffer_free(&report->bytes);
}
