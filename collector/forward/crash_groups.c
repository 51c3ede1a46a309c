#include "forward/crash_groups.h"

#include "crash/triage/records.h"

typedef Stackwell__V1__Aggregate__Crashes__Group group_entry;

static bool note_ids(sw_group_finder *finder, sw_service_records *service)
{
    if (!service || !sw_service_records_link(service))
        return false;
    for (size_t i = 0; i < service->groups.count; i++) {
        const sw_group_record *record = &service->groups.items[i];
        sw_identity *id = SW_KEYED_TABLE_AT(&finder->ids, record->signature.low);
        if (!id)
            return false;
        *id = service->groups.items[record->root].id;
    }
    return true;
}

/* The records are only read here. If they are damaged, so are the ids that they gave. */
static sw_status load_ids(sw_group_finder *finder, const sw_snapshot *partition, sw_error *error)
{
    sw_tenant_records records = {.document = {.blobs = sw_source_blobs(finder->source), .tenant = partition->tenant}};
    sw_status status = sw_tenant_records_load(&records, error);
    if (status == SW_OK && !note_ids(finder, sw_tenant_records_service(&records, partition->service)))
        status = SW_FAIL_MEMORY(error);
    sw_tenant_records_free(&records);
    finder->has_ids = true;
    return status == SW_ERR_CORRUPT ? SW_OK : status;
}

void sw_group_finder_free(sw_group_finder *finder)
{
    sw_crash_classifier_free(&finder->classifier);
    SW_KEYED_TABLE_FREE(&finder->ids);
}

sw_status sw_group_counts_add(sw_group_counts *counts, sw_group_finder *finder, sw_visit *visit,
                              const sw_table *crashes, size_t row, sw_error *error)
{
    if (!finder->has_ids)
        SW_TRY(load_ids(finder, visit->partition, error));
    size_t position = 0;
    SW_TRY(sw_crash_classify(&finder->classifier, visit, crashes, row, &position, error));
    const sw_crash_variant *variant = &finder->classifier.variants.items[position];
    uint32_t known = sw_keyed_table_probe(&finder->ids.index, variant->signature.id.low);
    sw_identity id = known ? finder->ids.items[known - 1] : variant->signature.id;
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
