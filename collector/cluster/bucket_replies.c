#include "cluster/bucket_replies.h"

#include <ctype.h>
#include <expat.h>
#include <limits.h>
#include <stdio.h>

#include "base/quantity.h"

#define REFUSAL_BYTES_MAX 65536

/* Called at the end of each element, with the text of one that holds no others. */
typedef sw_status element_visitor(void *context, const char *name, sw_slice text);

typedef struct {
    const char *root; /* NULL once it has begun */
    element_visitor *visit;
    void *context;
    sw_buffer text;
    sw_status status;
} reading;

static void on_start(void *context, const char *name, const char **attributes)
{
    (void)attributes;
    reading *in = context;
    if (in->root && strcmp(name, in->root) != 0)
        in->status = SW_ERR_MALFORMED;
    in->root = NULL;
    in->text.size = 0;
}

static void on_text(void *context, const char *text, int size)
{
    sw_buffer_put(&((reading *)context)->text, sw_slice_of(text, (size_t)size));
}

static void on_end(void *context, const char *name)
{
    reading *in = context;
    sw_slice text = in->text.size ? sw_buffer_slice(&in->text) : sw_text("");
    if (in->status == SW_OK)
        in->status = in->text.failed ? SW_ERR_MEMORY : in->visit(in->context, name, text);
}

static sw_status parse(sw_slice xml, const char *root, element_visitor *visit, void *context)
{
    /* S3 keeps a slow reply's connection alive with white space. */
    while (xml.size && isspace(xml.data[0]))
        xml = sw_slice_after(xml, 1);
    if (!sw_slice_starts_with(xml, "<") || xml.size > INT_MAX)
        return SW_ERR_MALFORMED;
    XML_Parser parser = XML_ParserCreate(NULL);
    if (!parser)
        return SW_ERR_MEMORY;
    reading in = {.root = root, .visit = visit, .context = context};
    XML_SetUserData(parser, &in);
    XML_SetElementHandler(parser, on_start, on_end);
    XML_SetCharacterDataHandler(parser, on_text);
    bool parsed = XML_Parse(parser, (const char *)xml.data, (int)xml.size, true) == XML_STATUS_OK;
    XML_ParserFree(parser);
    sw_buffer_free(&in.text);
    return parsed ? in.status : SW_ERR_MALFORMED;
}

static sw_status replace(sw_buffer *out, sw_slice text)
{
    sw_buffer_clear(out);
    sw_buffer_put(out, text);
    return out->failed ? SW_ERR_MEMORY : SW_OK;
}

typedef struct {
    size_t hidden_bytes;
    sw_bucket_listing *listing;
    sw_buffer *token;
    sw_listed_object object;
    bool has_more;
} page_reading;

static sw_status visit_page(void *context, const char *name, sw_slice text)
{
    page_reading *in = context;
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
    if (strcmp(name, "NextContinuationToken") == 0)
        return replace(in->token, text);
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

sw_status sw_bucket_read_page(sw_slice xml, size_t hidden_bytes, sw_bucket_listing *listing, sw_buffer *token,
                              sw_error *error)
{
    page_reading in = {.hidden_bytes = hidden_bytes, .listing = listing, .token = token};
    sw_buffer_clear(token);
    sw_status status = parse(xml, "ListBucketResult", visit_page, &in);
    if (status == SW_ERR_MEMORY)
        return SW_FAIL_MEMORY(error);
    if (status != SW_OK)
        return SW_FAIL(error, SW_ERR_IO, "the bucket's listing is not S3's; check --bucket");
    if (in.has_more && !token->size)
        return SW_FAIL(error, SW_ERR_IO, "the bucket's listing is truncated, and has no continuation token");
    if (!in.has_more)
        sw_buffer_clear(token);
    return SW_OK;
}

typedef struct {
    const char *const *names;
    sw_buffer *texts;
    size_t count;
} wanted_elements;

static sw_status visit_wanted(void *context, const char *name, sw_slice text)
{
    const wanted_elements *wanted = context;
    for (size_t i = 0; i < wanted->count; i++) {
        if (strcmp(name, wanted->names[i]) == 0)
            return replace(&wanted->texts[i], text);
    }
    return SW_OK;
}

bool sw_bucket_read_elements(sw_slice xml, const char *root, const char *const *names, sw_buffer *texts, size_t count)
{
    return parse(xml, root, visit_wanted, &(wanted_elements){names, texts, count}) == SW_OK;
}

static sw_status visit_refusal(void *context, const char *name, sw_slice text)
{
    sw_bucket_refusal *refusal = context;
    if (strcmp(name, "Code") == 0)
        (void)snprintf(refusal->code, sizeof refusal->code, "%.*s", (int)text.size, text.data);
    else if (strcmp(name, "Endpoint") == 0)
        (void)snprintf(refusal->endpoint, sizeof refusal->endpoint, "%.*s", (int)text.size, text.data);
    else if (strcmp(name, "Region") == 0)
        (void)snprintf(refusal->region, sizeof refusal->region, "%.*s", (int)text.size, text.data);
    return SW_OK;
}

bool sw_bucket_read_refusal(sw_slice xml, const char *root, sw_bucket_refusal *refusal)
{
    *refusal = (sw_bucket_refusal){0};
    return xml.size <= REFUSAL_BYTES_MAX && parse(xml, root, visit_refusal, refusal) == SW_OK;
}

typedef struct {
    bool is_enabled;
    bool is_elsewhere; /* it applies to none of our keys */
    bool is_partial;   /* or not to all of them, or not to all of their versions */
    bool has_age;      /* of the action that is open */
    sw_lifecycle does;
} lifecycle_rule;

typedef struct {
    sw_slice prefix;
    lifecycle_rule rule;
    sw_lifecycle *all;
} lifecycle_reading;

static bool begins_with(sw_slice text, sw_slice start)
{
    return text.size >= start.size && sw_slice_equal(sw_slice_of(text.data, start.size), start);
}

static sw_status visit_lifecycle(void *context, const char *name, sw_slice text)
{
    lifecycle_reading *in = context;
    lifecycle_rule *rule = &in->rule;
    if (strcmp(name, "Status") == 0) {
        rule->is_enabled = sw_slice_is(text, "Enabled");
    } else if (strcmp(name, "Prefix") == 0 && !begins_with(in->prefix, text)) {
        rule->is_partial = true;
        rule->is_elsewhere |= !begins_with(text, in->prefix);
    } else if (strcmp(name, "Tag") == 0) {
        rule->is_elsewhere = true;
    } else if (sw_slice_starts_with(sw_text(name), "ObjectSize") || strcmp(name, "NewerNoncurrentVersions") == 0) {
        rule->is_partial |= !sw_slice_is(text, "0");
    } else if (strcmp(name, "NoncurrentVersionExpiration") == 0) {
        rule->does.expires_old_versions = true;
    } else if (strcmp(name, "ExpiredObjectDeleteMarker") == 0) {
        rule->does.expires_delete_markers = sw_slice_is(text, "true");
    } else if (strcmp(name, "Days") == 0 || strcmp(name, "Date") == 0) {
        rule->has_age = true;
    } else if (strcmp(name, "Expiration") == 0 || strcmp(name, "Transition") == 0) {
        rule->does.expires_objects |= rule->has_age && strcmp(name, "Expiration") == 0;
        rule->has_age = false;
    } else if (strcmp(name, "Rule") == 0) {
        bool applies = rule->is_enabled && !rule->is_elsewhere;
        in->all->expires_objects |= applies && rule->does.expires_objects;
        in->all->expires_old_versions |= applies && !rule->is_partial && rule->does.expires_old_versions;
        in->all->expires_delete_markers |= applies && !rule->is_partial && rule->does.expires_delete_markers;
        *rule = (lifecycle_rule){0};
    }
    return SW_OK;
}

bool sw_bucket_read_lifecycle(sw_slice xml, const char *prefix, sw_lifecycle *lifecycle)
{
    *lifecycle = (sw_lifecycle){0};
    lifecycle_reading in = {.prefix = sw_text(prefix), .all = lifecycle};
    return parse(xml, "LifecycleConfiguration", visit_lifecycle, &in) == SW_OK;
}
