#include "cluster/bucket_replies.h"

#include <expat.h>
#include <limits.h>

#include "base/quantity.h"

typedef struct {
    sw_buffer text; /* of the element that is open */
    size_t hidden_bytes;
    sw_listing *listing;
    sw_listed_object object;
    bool is_page;
    bool has_more;
    sw_error *code;
    sw_status status;
} reading;

static void on_start(void *context, const char *name, const char **attributes)
{
    (void)attributes;
    reading *in = context;
    in->is_page |= strcmp(name, "ListBucketResult") == 0;
    in->text.size = 0;
}

static void on_text(void *context, const char *text, int size)
{
    sw_buffer_put(&((reading *)context)->text, sw_slice_of(text, (size_t)size));
}

static sw_status end_page_element(reading *in, const char *name, sw_slice text)
{
    sw_error ignored;
    int64_t size = 0;
    if (strcmp(name, "Key") == 0) {
        if (text.size < in->hidden_bytes)
            return SW_ERR_MALFORMED;
        in->object.key = (const char *)sw_arena_copy(&in->listing->keys, sw_slice_after(text, in->hidden_bytes)).data;
        return in->object.key ? SW_OK : SW_ERR_MEMORY;
    }
    if (strcmp(name, "LastModified") == 0)
        return sw_parse_time(text, 0, &in->object.modified_ns, NULL, &ignored);
    if (strcmp(name, "Size") == 0) {
        SW_TRY(sw_parse_integer(text, 0, INT64_MAX, &size, &ignored));
        in->object.size = (uint64_t)size;
    } else if (strcmp(name, "IsTruncated") == 0) {
        in->has_more = sw_slice_is(text, "true");
    } else if (strcmp(name, "Contents") == 0) {
        if (!in->object.key)
            return SW_ERR_MALFORMED;
        if (!SW_VEC_PUSH(&in->listing->objects, in->object))
            return SW_ERR_MEMORY;
        in->object = (sw_listed_object){0};
    }
    return SW_OK;
}

static void on_end(void *context, const char *name)
{
    reading *in = context;
    sw_slice text = in->text.size ? sw_buffer_slice(&in->text) : sw_text("");
    if (in->code && strcmp(name, "Code") == 0)
        sw_error_set(in->code, "%.*s", SW_QUOTE(text));
    if (in->listing && in->status == SW_OK)
        in->status = in->text.failed ? SW_ERR_MEMORY : end_page_element(in, name, text);
}

static bool parse(sw_slice xml, reading *in)
{
    XML_Parser parser = XML_ParserCreate(NULL);
    if (!parser)
        return false;
    XML_SetUserData(parser, in);
    XML_SetElementHandler(parser, on_start, on_end);
    XML_SetCharacterDataHandler(parser, on_text);
    bool parsed =
        xml.size <= INT_MAX && XML_Parse(parser, (const char *)xml.data, (int)xml.size, true) == XML_STATUS_OK;
    XML_ParserFree(parser);
    sw_buffer_free(&in->text);
    return parsed;
}

sw_status sw_bucket_read_page(sw_slice xml, size_t hidden_bytes, sw_listing *listing, bool *has_more, sw_error *error)
{
    reading in = {.hidden_bytes = hidden_bytes, .listing = listing};
    bool parsed = parse(xml, &in);
    *has_more = in.has_more;
    if (in.status == SW_ERR_MEMORY)
        return SW_FAIL_MEMORY(error);
    return parsed && in.is_page && in.status == SW_OK
               ? SW_OK
               : SW_FAIL(error, SW_ERR_IO, "the bucket's listing is not S3's; check --bucket");
}

void sw_bucket_read_error_code(sw_slice xml, sw_error *code)
{
    code->detail[0] = '\0';
    parse(xml, &(reading){.code = code});
}
