#include "crash/triage/decisions.h"

#include "crash/triage/reconcile.h"

sw_status sw_triage_require(sw_tenant_records *records, sw_identity id, sw_service_records **service,
                            sw_group_record **record, sw_error *error)
{
    char text[SW_IDENTITY_TEXT_SIZE];
    *record = sw_tenant_records_find(records, id, service);
    return *record ? SW_OK
                   : SW_FAIL(error, SW_ERR_NOT_FOUND, "no crash group has the id %s", sw_identity_format(id, text));
}

static sw_status move_other(sw_tenant_records *records, const sw_triage_change *change, sw_service_records *service,
                            size_t root, sw_identity id, bool is_repeat, sw_error *error)
{
    char text[SW_IDENTITY_TEXT_SIZE];
    sw_service_records *others_service = NULL;
    sw_group_record *other = NULL;
    SW_TRY(sw_triage_require(records, id, &others_service, &other, error));
    if (others_service != service)
        return SW_FAIL(error, SW_ERR_MALFORMED, "parameter group: %s is a group of another service, \"%.*s\"",
                       sw_identity_format(id, text), SW_QUOTE(others_service->name));
    sw_group_record *groups = service->groups.items;
    if (change->action == SW_TRIAGE_MERGE && other->root != root) {
        groups[other->root].merged_into = groups[root].id;
        groups[other->root].is_merged_by_hand = true;
    } else if (change->action == SW_TRIAGE_UNMERGE && other->root == root && other->unit != root) {
        groups[other->unit].merged_into = (sw_identity){0};
    } else if (change->action == SW_TRIAGE_UNMERGE && !is_repeat) {
        return SW_FAIL(error, SW_ERR_CONFLICT, "parameter group: nobody has merged %s into this group",
                       sw_identity_format(id, text));
    }
    return SW_OK;
}

static sw_status keep_tree(sw_tenant_records *records, sw_service_records *service, size_t root, sw_error *error)
{
    size_t before = sw_tenant_records_kept(records);
    size_t added = 0;
    for (size_t i = 0; i < service->groups.count; i++) {
        sw_group_record *group = &service->groups.items[i];
        added += group->root == root && !group->is_kept;
        group->is_kept |= group->root == root;
    }
    if (added && before + added > (size_t)2 * SW_TENANT_GROUPS_MAX)
        return SW_FAIL(error, SW_ERR_LIMIT, "a tenant can keep at most %d crash groups", 2 * SW_TENANT_GROUPS_MAX);
    return SW_OK;
}

sw_status sw_triage_apply(sw_tenant_records *records, const sw_triage_change *change, bool is_repeat,
                          const sw_group_record **root, sw_error *error)
{
    sw_service_records *service = NULL;
    sw_group_record *group = NULL;
    SW_TRY(sw_triage_require(records, change->group, &service, &group, error));
    size_t position = group->root;
    sw_group_record *groups = service->groups.items;
    *root = &groups[position];
    records->is_changed = true;

    for (size_t i = 0; i < change->other_count; i++)
        SW_TRY(move_other(records, change, service, position, change->others[i], is_repeat, error));
    for (size_t i = 0; change->action == SW_TRIAGE_UNMERGE && !change->other_count && i < service->groups.count; i++) {
        if (groups[i].root == position && groups[i].is_merged_by_hand)
            groups[i].merged_into = (sw_identity){0};
    }
    sw_group_decision *decision = &groups[position].decision;
    if (change->action == SW_TRIAGE_SET_STATE)
        *decision = (sw_group_decision){.state = change->state, .note = decision->note, .decided_ns = change->now_ns};
    if ((change->action == SW_TRIAGE_SET_STATE &&
         !sw_tenant_records_set_text(records, &decision->resolved_in, change->release)) ||
        (change->has_note && !sw_tenant_records_set_text(records, &decision->note, change->note)) ||
        !sw_service_records_link(service))
        return SW_FAIL_MEMORY(error);
    return keep_tree(records, service, position, error);
}
