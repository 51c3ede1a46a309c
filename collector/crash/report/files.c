#include "crash/report/files.h"

#include <stdio.h>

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
    return sw_crash_files_read_one(source, (sw_blob_key){tenant, SW_BLOBS_REPORTS, name}, report, error);
}

sw_status sw_crash_files_add_later(sw_source *source, sw_slice tenant, sw_identity id, const sw_crash_report *report,
                                   sw_error *error)
{
    char parts[2][SW_IDENTITY_TEXT_SIZE];
    char name[SW_BLOB_NAME_SIZE];
    (void)snprintf(name, sizeof name, "%s-%s", sw_identity_format(id, parts[0]),
                   sw_identity_format(sw_crash_report_digest(report), parts[1]));
    sw_buffer packed = {0};
    bool existed = false;
    sw_status status = sw_crash_report_pack(report, &packed, error);
    if (status == SW_OK)
        status = sw_blobs_add(sw_source_blobs(source), (sw_blob_key){tenant, SW_BLOBS_REPORTS, name},
                              sw_buffer_slice(&packed), &existed, error);
    sw_buffer_free(&packed);
    return status;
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

sw_status sw_crash_files_remove(sw_source *source, sw_slice tenant, sw_identity id, sw_error *error)
{
    char prefix[SW_IDENTITY_TEXT_SIZE];
    sw_identity_format(id, prefix);
    SW_TRY(sw_blobs_remove_all(sw_source_blobs(source), (sw_blob_key){tenant, SW_BLOBS_INBOX, prefix}, error));
    return sw_blobs_remove_all(sw_source_blobs(source), (sw_blob_key){tenant, SW_BLOBS_REPORTS, prefix}, error);
}
