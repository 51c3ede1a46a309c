#include "forward/crash_groups.h"

typedef Stackwell__V1__Aggregate__Crashes__Group group_entry;

sw_status sw_group_counts_add(sw_group_counts *counts, sw_crash_classifier *classifier, sw_visit *visit,
                              const sw_table *crashes, size_t row, sw_error *error)
{
    size_t position = 0;
    SW_TRY(sw_crash_classify(classifier, visit, crashes, row, &position, error));
    const sw_crash_variant *variant = &classifier->variants.items[position];
    sw_identity id = variant->signature.id;
    sw_group_count *group = SW_KEYED_TABLE_AT(counts, id.low);
    if (!group)
        return SW_FAIL_MEMORY(error);
    if (!group->count)
        *group = (sw_group_count){.id = id, .title = variant->title, .name = variant->name};
    group->count++;
    group->unhandled += !(sw_table_ref(crashes, SW_CRASH_FLAGS, row) & SW_CRASH_HANDLED);
    return SW_OK;
}

static int most_frequent_first(const void *left, const void *right)
{
    const group_entry *a = *(group_entry *const *)left;
    const group_entry *b = *(group_entry *const *)right;
    return a->count != b->count ? SW_ORDER(b->count, a->count) : strcmp(a->id, b->id);
}

void sw_group_counts_describe(const sw_group_counts *counts, sw_draft *draft)
{
    if (!counts->count || draft->failed)
        return;
    Stackwell__V1__Aggregate__Crashes *body = draft->message.crashes;
    body->groups = sw_draft_list(draft, &stackwell__v1__aggregate__crashes__group__descriptor, counts->count);
    body->n_groups = body->groups ? counts->count : 0;
    for (size_t i = 0; i < body->n_groups; i++) {
        char digits[SW_IDENTITY_TEXT_SIZE];
        const sw_group_count *group = &counts->items[i];
        body->groups[i]->id = sw_draft_text(draft, sw_text(sw_identity_format(group->id, digits)));
        body->groups[i]->title = sw_draft_text(draft, group->title);
        body->groups[i]->name = sw_draft_text(draft, group->name);
        body->groups[i]->count = group->count;
        body->groups[i]->unhandled = group->unhandled;
    }
    if (!draft->failed)
        sw_sort((void *)body->groups, body->n_groups, sizeof(void *), most_frequent_first);
}
