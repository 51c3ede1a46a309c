#include "crash/tags.h"

#include "formats/common/words.h"
#include "model/crash_words.h"

/* Of a name that a crash has twice, the first that is added counts. */
static bool add_tag(sw_tag_counts *counts, sw_slice name, sw_slice value)
{
    /* These are the same for all of a group, or differ for each crash. */
    static const char *const untelling[] = {SW_SERVICE_LABEL, SW_FINGERPRINT_KEY, SW_PROFILER_KEY, "event_id",
                                            "trace_id"};
    if (sw_is_one_of(name, untelling, SW_COUNT(untelling)))
        return true;
    size_t number = sw_key_set_add(&counts->names, name);
    if (number == SW_NO_KEY || !SW_VEC_EXTEND(&counts->last_crash, number + 1))
        return false;
    if (counts->last_crash.items[number] == counts->crashes)
        return true;
    counts->last_crash.items[number] = counts->crashes;

    counts->key.size = 0;
    sw_buffer_put_varint(&counts->key, number);
    sw_buffer_put(&counts->key, value);
    size_t position = counts->key.failed ? SW_NO_KEY : sw_key_set_add(&counts->pairs, sw_buffer_slice(&counts->key));
    if (position == SW_NO_KEY || !SW_VEC_EXTEND(&counts->tags, position + 1))
        return false;
    sw_tag_count *tag = &counts->tags.items[position];
    tag->name = counts->names.keys.items[number];
    tag->value = sw_slice_after(counts->pairs.keys.items[position], counts->key.size - value.size);
    tag->count++;
    return true;
}

/* A label goes before an annotation of its name, as in a selector. */
sw_status sw_tag_counts_add(void *context, sw_visit *visit, const sw_table *crashes, size_t row, sw_error *error)
{
    sw_tag_counts *counts = context;
    const sw_symbols *symbols = NULL;
    SW_TRY(sw_visit_strings(visit, &symbols, error));
    counts->crashes++;
    bool has_memory = true;
    sw_label label;
    for (sw_cursor at = sw_cursor_over(visit->labels); sw_labels_next(&at, &label);)
        has_memory &= add_tag(counts, label.name, label.value);
    for (sw_id list = sw_table_ref(crashes, SW_ATTRIBUTES, row); list;
         list = symbols->attributes.items[list].previous) {
        const sw_attribute *link = &symbols->attributes.items[list];
        char digits[SW_ATTRIBUTE_TEXT_SIZE];
        has_memory &= add_tag(counts, sw_symbols_string(symbols, link->key), sw_attribute_text(symbols, link, digits));
    }
    return has_memory ? SW_OK : SW_FAIL_MEMORY(error);
}

static int compare_tags(const void *left, const void *right)
{
    const sw_tag_count *a = left;
    const sw_tag_count *b = right;
    int order = sw_slice_compare(a->name, b->name);
    if (order || a->count != b->count)
        return order ? order : SW_ORDER(b->count, a->count);
    return sw_slice_compare(a->value, b->value);
}

void sw_tag_counts_rank(sw_tag_counts *counts)
{
    SW_VEC_SORT(&counts->tags, compare_tags);
}

void sw_tag_counts_free(sw_tag_counts *counts)
{
    SW_VEC_FREE(&counts->tags);
    SW_VEC_FREE(&counts->last_crash);
    sw_key_set_free(&counts->pairs);
    sw_key_set_free(&counts->names);
    sw_buffer_free(&counts->key);
}
