#include "crash/report/files.h"

#include <stdio.h>

#include "store/blobs/packs.h"

sw_status sw_crash_files_read_one(sw_source *source, sw_blob_key key, sw_crash_report *report, sw_error *error)
{
    sw_buffer packed = {0};
    sw_status status = sw_blobs_get(sw_source_blobs(source), key, &packed, error);
    if (status == SW_OK)
        status = sw_crash_report_unpack(sw_buffer_slice(&packed), report, error);
    sw_buffer_free(&packed);
    return status;
}

/* A report moves from the inbox, so that is looked at first, here and in removing it. */
sw_status sw_crash_files_read(sw_source *source, sw_slice tenant, sw_identity id, sw_crash_report *report,
                              sw_error *error)
{
    char name[SW_IDENTITY_TEXT_SIZE];
    sw_identity_format(id, name);
    sw_status status = sw_crash_files_read_one(source, (sw_blob_key){tenant, SW_BLOBS_INBOX, name}, report, error);
    if (status != SW_ERR_NOT_FOUND)
        return status;
    status = sw_crash_files_read_one(source, (sw_blob_key){tenant, SW_BLOBS_REPORTS, name}, report, error);
    if (status != SW_ERR_NOT_FOUND)
        return status;
    SW_TRY(sw_packs_get(sw_blobs_packs(sw_source_blobs(source)), tenant, id, &report->bytes, error));
    return sw_crash_report_read(sw_buffer_slice(&report->bytes), report, error);
}

static sw_status add_file(sw_source *source, sw_blob_key key, sw_slice service, const sw_crash_report *report,
                          bool *existed, sw_error *error)
{
    sw_buffer packed = {0};
    sw_status status = sw_crash_report_pack(report, &packed, error);
    if (status == SW_OK)
        status = sw_blobs_add_for(sw_source_blobs(source), key, service, sw_buffer_slice(&packed), existed, error);
    sw_buffer_free(&packed);
    return status;
}

/* A minidump fills its blocks, and is read on its own whenever symbols arrive. */
sw_status sw_crash_files_add(sw_source *source, sw_slice tenant, sw_slice service, sw_identity id,
                             const sw_crash_report *report, bool *existed, sw_error *error)
{
    char name[SW_IDENTITY_TEXT_SIZE];
    sw_packs *packs = sw_blobs_packs(sw_source_blobs(source));
    sw_buffer plain = {0};
    bool is_small = packs && !sw_crash_report_file(report, SW_REPORT_MINIDUMP) &&
                    sw_crash_report_write(report, SW_PACKED_REPORT_BYTES_MAX, &plain);
    sw_blob_key key = {tenant, SW_BLOBS_INBOX, sw_identity_format(id, name)};
    *existed = false;
    sw_status status = is_small ? sw_packs_add(packs, tenant, service, id, sw_buffer_slice(&plain), error)
                                : add_file(source, key, service, report, existed, error);
    sw_buffer_free(&plain);
    return status;
}

sw_status sw_crash_files_list_waiting(sw_source *source, sw_slice tenant, sw_blob_list *list, sw_error *error)
{
    sw_blobs *blobs = sw_source_blobs(source);
    SW_TRY(sw_blobs_list(blobs, tenant, SW_BLOBS_INBOX, "", list, error));
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        if (!sw_blob_is_pack(list->items[i].name))
            list->items[kept++] = list->items[i];
    }
    list->count = kept;
    return sw_packs_list_waiting(sw_blobs_packs(blobs), tenant, NULL, list, error);
}

sw_status sw_crash_files_find_waiting(sw_source *source, sw_slice tenant, sw_identity id, sw_error *error)
{
    char name[SW_IDENTITY_TEXT_SIZE];
    sw_blobs *blobs = sw_source_blobs(source);
    sw_blob_key key = {tenant, SW_BLOBS_INBOX, sw_identity_format(id, name)};
    sw_status status = sw_blobs_look_up(blobs, key, NULL, error);
    if (status != SW_ERR_NOT_FOUND)
        return status;
    sw_blob_list waiting = {0};
    bool found = false;
    status = sw_packs_list_waiting(sw_blobs_packs(blobs), tenant, NULL, &waiting, error);
    for (size_t i = 0; !found && i < waiting.count; i++)
        found = strcmp(waiting.items[i].name, name) == 0;
    SW_VEC_FREE(&waiting);
    return status == SW_OK && !found ? SW_ERR_NOT_FOUND : status;
}

sw_status sw_crash_files_add_later(sw_source *source, sw_slice tenant, sw_identity id, const sw_crash_report *report,
                                   sw_error *error)
{
    char parts[2][SW_IDENTITY_TEXT_SIZE];
    char name[SW_BLOB_NAME_SIZE];
    (void)snprintf(name, sizeof name, "%s-%s", sw_identity_format(id, parts[0]),
                   sw_identity_format(sw_crash_report_digest(report), parts[1]));
    return add_file(source, (sw_blob_key){tenant, SW_BLOBS_REPORTS, name}, (sw_slice){0}, report, &(bool){false},
                    error);
}

static int compare_arrivals(const void *left, const void *right)
{
    const sw_blob_info *a = left;
    const sw_blob_info *b = right;
    return a->arrival_ns != b->arrival_ns ? SW_ORDER(a->arrival_ns, b->arrival_ns) : strcmp(a->name, b->name);
}

static sw_status copy_files(sw_source *source, sw_blob_key key, sw_crash_report *report, sw_error *error)
{
    sw_crash_report later = {0};
    sw_status status = sw_crash_files_read_one(source, key, &later, error);
    for (size_t i = 0; status == SW_OK && i < later.files.count; i++) {
        sw_report_file file = later.files.items[i];
        file.name = sw_arena_copy(&report->arena, file.name);
        file.content = sw_arena_copy(&report->arena, file.content);
        if (!file.name.data || !file.content.data || !SW_VEC_PUSH(&report->files, file))
            status = SW_FAIL_MEMORY(error);
    }
    sw_crash_report_free(&later);
    return status == SW_ERR_NOT_FOUND ? SW_OK : status;
}

sw_status sw_crash_files_read_all(sw_source *source, sw_slice tenant, sw_identity id, sw_crash_report *report,
                                  sw_error *error)
{
    sw_status status = sw_crash_files_read(source, tenant, id, report, error);
    if (status != SW_OK && status != SW_ERR_NOT_FOUND)
        return status;
    char digits[SW_IDENTITY_TEXT_SIZE];
    char prefix[SW_BLOB_NAME_SIZE];
    (void)snprintf(prefix, sizeof prefix, "%s-", sw_identity_format(id, digits));
    sw_blob_list list = {0};
    status = sw_blobs_list(sw_source_blobs(source), tenant, SW_BLOBS_REPORTS, prefix, &list, error);
    SW_VEC_SORT(&list, compare_arrivals);
    for (size_t i = 0; status == SW_OK && i < list.count; i++)
        status = copy_files(source, (sw_blob_key){tenant, SW_BLOBS_REPORTS, list.items[i].name}, report, error);
    SW_VEC_FREE(&list);
    return status;
}

sw_status sw_crash_files_remove(sw_source *source, sw_slice tenant, const sw_identity *ids, size_t count,
                                sw_error *error)
{
    sw_blobs *blobs = sw_source_blobs(source);
    for (size_t i = 0; i < count; i++) {
        char prefix[SW_IDENTITY_TEXT_SIZE];
        sw_identity_format(ids[i], prefix);
        SW_TRY(sw_blobs_remove_all(blobs, (sw_blob_key){tenant, SW_BLOBS_INBOX, prefix}, error));
        SW_TRY(sw_blobs_remove_all(blobs, (sw_blob_key){tenant, SW_BLOBS_REPORTS, prefix}, error));
    }
    return sw_packs_remove(sw_blobs_packs(blobs), tenant, ids, count, error);
}
