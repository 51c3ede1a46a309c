#include "forward/draft.h"

static void *allocate(sw_draft *draft, size_t count, size_t item_size)
{
    void *items = draft->failed ? NULL : sw_arena_alloc(&draft->arena, count, item_size);
    draft->failed = !items;
    return items;
}

void *sw_draft_part(sw_draft *draft, const ProtobufCMessageDescriptor *type)
{
    void *part = allocate(draft, 1, type->sizeof_message);
    if (part)
        protobuf_c_message_init(type, part);
    return part;
}

void *sw_draft_body(sw_draft *draft, const char *kind)
{
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(&stackwell__v1__aggregate__descriptor, kind);
    void *body = sw_draft_part(draft, field->descriptor);
    draft->message.kind = (char *)field->name;
    draft->message.body_case = (Stackwell__V1__Aggregate__BodyCase)field->id;
    draft->message.profile = body; /* the bodies share one place */
    return body;
}

void *sw_draft_list(sw_draft *draft, const ProtobufCMessageDescriptor *type, size_t count)
{
    void **list = (void **)allocate(draft, count, sizeof(void *));
    for (size_t i = 0; list && i < count; i++)
        list[i] = sw_draft_part(draft, type);
    return draft->failed ? NULL : (void *)list;
}

char *sw_draft_text(sw_draft *draft, sw_slice text)
{
    char *copy = (char *)sw_arena_copy(&draft->arena, text).data;
    draft->failed |= !copy;
    return copy;
}

sw_aggregate_sum *sw_draft_sum(sw_draft *draft, sw_sum value)
{
    sw_aggregate_sum *sum = sw_draft_part(draft, &stackwell__v1__aggregate__sum__descriptor);
    if (sum) {
        sum->low = (int64_t)value;
        sum->high = (int64_t)((value - sum->low) / ((sw_sum)1 << 64));
    }
    return sum;
}

sw_aggregate_histogram *sw_draft_histogram(sw_draft *draft, const sw_histogram *histogram)
{
    if (histogram->count == 0)
        return NULL;
    size_t used = 0;
    for (sw_bucket at = {0}; sw_histogram_next(histogram, &at);)
        used++;
    sw_aggregate_histogram *part = sw_draft_part(draft, &stackwell__v1__aggregate__histogram__descriptor);
    int32_t *buckets = allocate(draft, used, sizeof *buckets);
    int64_t *counts = allocate(draft, used, sizeof *counts);
    if (!part || !buckets || !counts)
        return NULL;
    part->count = histogram->count;
    part->sum = sw_draft_sum(draft, histogram->sum);
    part->min = histogram->min;
    part->max = histogram->max;
    part->buckets = buckets;
    part->counts = counts;
    for (sw_bucket at = {0}; sw_histogram_next(histogram, &at);) {
        buckets[part->n_buckets++] = at.index;
        counts[part->n_counts++] = at.count;
    }
    return part;
}
