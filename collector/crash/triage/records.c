#include "crash/triage/records.h"

#include "base/id_map.h"
#include "base/utf8.h"
#include "triage.pb-c.h"

#define DOCUMENT_NAME "crash-groups"
/* Text that was replaced stays in the arena until it is read afresh. */
#define STALE_TEXT_BYTES_MAX ((size_t)1 << 20)

typedef Stackwell__Triage__Tenant stored_tenant;
typedef Stackwell__Triage__Service stored_service;
typedef Stackwell__Triage__Group stored_group;
typedef Stackwell__Triage__Release stored_release;

const char *const sw_group_state_names[SW_GROUP_STATES + 1] = {"open", "resolved", "ignored", NULL};

sw_service_records *sw_tenant_records_service(sw_tenant_records *records, sw_slice name)
{
    size_t position = SW_VEC_RESERVE(&records->services, 1) ? sw_key_set_add(&records->names, name) : SW_NO_KEY;
    if (position == SW_NO_KEY)
        return NULL;
    if (position == records->services.count)
        records->services.items[records->services.count++] =
            (sw_service_records){.name = records->names.keys.items[position]};
    return &records->services.items[position];
}

bool sw_tenant_records_set_text(sw_tenant_records *records, sw_slice *field, sw_slice text)
{
    if (sw_slice_equal(*field, text))
        return true;
    sw_slice copy = sw_arena_copy(&records->text, text);
    if (copy.data)
        *field = copy;
    return copy.data != NULL;
}

size_t sw_service_records_kept(const sw_service_records *service)
{
    size_t kept = 0;
    for (size_t i = 0; i < service->groups.count; i++)
        kept += service->groups.items[i].is_kept;
    return kept;
}

size_t sw_tenant_records_kept(const sw_tenant_records *records)
{
    size_t kept = 0;
    for (size_t i = 0; i < records->services.count; i++)
        kept += sw_service_records_kept(&records->services.items[i]);
    return kept;
}

/* Higher for a better claim to the id; 0 for none. */
static int claim_to(const sw_group_record *group, sw_identity id)
{
    if (sw_identity_equal(group->id, id))
        return 3;
    if (group->former_ids.size && memmem(group->former_ids.data, group->former_ids.size, &id, sizeof id))
        return 2;
    return sw_identity_is_set(id) && sw_identity_equal(group->signature, id);
}

sw_group_record *sw_tenant_records_find(sw_tenant_records *records, sw_identity id, sw_service_records **service)
{
    sw_group_record *found = NULL;
    int best = 0;
    for (size_t at = 0; at < records->services.count; at++) {
        sw_service_records *searched = &records->services.items[at];
        for (size_t i = 0; i < searched->groups.count; i++) {
            int claim = claim_to(&searched->groups.items[i], id);
            if (claim > best) {
                best = claim;
                found = &searched->groups.items[i];
                *service = searched;
            }
        }
    }
    return found;
}

/* Links a record and its ancestors. Whatever would be an orphan, or close a cycle, becomes a root. */
static void link_upwards(sw_group_record *groups, const sw_id_map *by_id, size_t start, size_t *path)
{
    const size_t unlinked = SIZE_MAX;
    const size_t on_path = SIZE_MAX - 1;
    size_t depth = 0;
    size_t above = start;
    while (groups[above].root == unlinked) {
        sw_group_record *group = &groups[above];
        group->root = on_path;
        uint32_t parent = sw_identity_is_set(group->merged_into) ? sw_id_map_get(by_id, group->merged_into.low) : 0;
        if (parent && groups[parent - 1].root != on_path) {
            path[depth++] = above;
            above = parent - 1;
        } else {
            group->merged_into = (sw_identity){0};
            group->is_merged_by_hand = false;
            group->root = group->unit = above;
        }
    }
    for (; depth > 0; above = path[--depth]) {
        sw_group_record *group = &groups[path[depth - 1]];
        group->root = groups[above].root;
        group->unit = group->is_merged_by_hand ? path[depth - 1] : groups[above].unit;
    }
}

bool sw_service_records_link(sw_service_records *service)
{
    sw_id_map by_id = {0};
    size_t *path = sw_alloc(service->groups.count, sizeof *path);
    bool fits = path != NULL;
    for (size_t i = 0; fits && i < service->groups.count; i++)
        fits = sw_id_map_set(&by_id, service->groups.items[i].id.low, (uint32_t)i + 1);
    for (size_t i = 0; fits && i < service->groups.count; i++)
        service->groups.items[i].root = SIZE_MAX;
    for (size_t i = 0; fits && i < service->groups.count; i++)
        link_upwards(service->groups.items, &by_id, i, path);
    sw_id_map_free(&by_id);
    sw_free(path);
    return fits;
}

void sw_tenant_records_free(sw_tenant_records *records)
{
    for (size_t i = 0; i < records->services.count; i++) {
        SW_VEC_FREE(&records->services.items[i].groups);
        SW_VEC_FREE(&records->services.items[i].releases);
    }
    SW_VEC_FREE(&records->services);
    sw_key_set_free(&records->names);
    sw_arena_free(&records->text);
    *records = (sw_tenant_records){.document = records->document};
}

/* Reading. */

static sw_identity identity_in(ProtobufCBinaryData bytes)
{
    sw_identity id = {0};
    if (bytes.len == sizeof id)
        memcpy(&id, bytes.data, sizeof id);
    return id;
}

static sw_status take_text(sw_tenant_records *records, sw_slice *field, const char *text, sw_error *error)
{
    if (!sw_utf8_is_clean(sw_text(text)))
        return SW_FAIL(error, SW_ERR_CORRUPT, DOCUMENT_NAME " has text that is not UTF-8");
    return sw_tenant_records_set_text(records, field, sw_text(text)) ? SW_OK : SW_FAIL_MEMORY(error);
}

static sw_status decode_group(sw_tenant_records *records, const stored_group *in, sw_group_record *group,
                              sw_error *error)
{
    *group = (sw_group_record){.id = identity_in(in->id),
                               .signature = identity_in(in->signature),
                               .merged_into = identity_in(in->merged_into),
                               .is_merged_by_hand = in->is_merged_by_hand,
                               .anchor = in->anchor,
                               .anchor_ns = in->anchor_ns,
                               .noted_ns = in->noted_ns,
                               .gone_ns = in->gone_ns,
                               .first_ns = in->first_ns,
                               .has_expired_crashes = in->has_expired_crashes,
                               .decision = {.decided_ns = in->decided_ns,
                                            .returned_ns = in->returned_ns,
                                            .return_noted_ns = in->return_noted_ns},
                               .is_kept = true};
    if (in->state >= SW_GROUP_STATES || in->anchor_ns == INT64_MAX || in->returned_ns == INT64_MAX)
        return SW_FAIL(error, SW_ERR_CORRUPT, DOCUMENT_NAME " has a group with an impossible state or time");
    group->decision.state = (sw_group_state)in->state;
    if (!sw_tenant_records_set_text(records, &group->former_ids, sw_slice_of(in->former_ids.data, in->former_ids.len)))
        return SW_FAIL_MEMORY(error);
    SW_TRY(take_text(records, &group->first_release, in->first_release, error));
    SW_TRY(take_text(records, &group->decision.resolved_in, in->resolved_in, error));
    return take_text(records, &group->decision.note, in->note, error);
}

static sw_status decode_service(sw_tenant_records *records, const stored_service *in, sw_error *error)
{
    sw_slice name = {0};
    SW_TRY(take_text(records, &name, in->name, error));
    sw_service_records *service = sw_tenant_records_service(records, name);
    if (!service || !SW_VEC_EXTEND(&service->groups, in->n_groups) ||
        !SW_VEC_EXTEND(&service->releases, in->n_releases))
        return SW_FAIL_MEMORY(error);
    for (size_t i = 0; i < in->n_groups; i++)
        SW_TRY(decode_group(records, in->groups[i], &service->groups.items[i], error));
    for (size_t i = 0; i < in->n_releases; i++) {
        const stored_release *release = in->releases[i];
        service->releases.items[i] = (sw_release_record){
            .first_seen_ns = release->first_seen_ns, .noted_ns = release->noted_ns, .gone_ns = release->gone_ns};
        SW_TRY(take_text(records, &service->releases.items[i].version, release->version, error));
    }
    return sw_service_records_link(service) ? SW_OK : SW_FAIL_MEMORY(error);
}

sw_status sw_tenant_records_decode(sw_tenant_records *records, const void *message, sw_error *error)
{
    const stored_tenant *in = message;
    for (size_t i = 0; in && i < in->n_services; i++)
        SW_TRY(decode_service(records, in->services[i], error));
    return SW_OK;
}

sw_status sw_tenant_records_load(sw_tenant_records *records, sw_error *error)
{
    records->document.name = DOCUMENT_NAME;
    records->document.type = &stackwell__triage__tenant__descriptor;
    bool has_changed = false;
    SW_TRY(sw_document_has_changed(&records->document, &has_changed, error));
    bool is_bloated = !records->is_changed && records->text.bytes > 2 * records->loaded_bytes + STALE_TEXT_BYTES_MAX;
    if (records->is_loaded && !has_changed && !is_bloated)
        return SW_OK;

    sw_tenant_records fresh = {.document = records->document, .is_loaded = true};
    sw_arena memory = {0};
    void *message = NULL;
    sw_status status = sw_document_read(&fresh.document, &memory, &message, error);
    if (status == SW_OK)
        status = sw_tenant_records_decode(&fresh, message, error);
    sw_arena_free(&memory);
    fresh.loaded_bytes = fresh.text.bytes;
    sw_tenant_records_free(status == SW_OK ? records : &fresh);
    if (status == SW_OK)
        *records = fresh;
    return status;
}

/* Writing. The message borrows from the records. */

static ProtobufCBinaryData bytes_of(const sw_identity *id)
{
    return (ProtobufCBinaryData){sw_identity_is_set(*id) ? sizeof *id : 0, (uint8_t *)id};
}

static char *text_of(sw_slice text)
{
    return text.size ? (char *)text.data : "";
}

static void encode_group(const sw_group_record *group, stored_group *out)
{
    stackwell__triage__group__init(out);
    out->id = bytes_of(&group->id);
    out->signature = bytes_of(&group->signature);
    out->merged_into = bytes_of(&group->merged_into);
    out->is_merged_by_hand = group->is_merged_by_hand;
    out->former_ids = (ProtobufCBinaryData){group->former_ids.size, (uint8_t *)group->former_ids.data};
    out->anchor = group->anchor;
    out->anchor_ns = group->anchor_ns;
    out->noted_ns = group->noted_ns;
    out->gone_ns = group->gone_ns;
    out->first_ns = group->first_ns;
    out->first_release = text_of(group->first_release);
    out->has_expired_crashes = group->has_expired_crashes;
    out->state = group->decision.state;
    out->resolved_in = text_of(group->decision.resolved_in);
    out->note = text_of(group->decision.note);
    out->decided_ns = group->decision.decided_ns;
    out->returned_ns = group->decision.returned_ns;
    out->return_noted_ns = group->decision.return_noted_ns;
}

static bool encode_service(const sw_service_records *service, sw_arena *memory, stored_service *out)
{
    stackwell__triage__service__init(out);
    out->name = text_of(service->name);
    stored_group *groups = sw_arena_alloc(memory, service->groups.count, sizeof *groups);
    stored_release *releases = sw_arena_alloc(memory, service->releases.count, sizeof *releases);
    out->groups = sw_arena_alloc(memory, service->groups.count, sizeof(void *));
    out->releases = sw_arena_alloc(memory, service->releases.count, sizeof(void *));
    if (!groups || !releases || !out->groups || !out->releases)
        return false;
    for (size_t i = 0; i < service->groups.count; i++) {
        if (service->groups.items[i].is_kept)
            encode_group(&service->groups.items[i], out->groups[out->n_groups++] = &groups[i]);
    }
    for (size_t i = 0; i < service->releases.count; i++) {
        const sw_release_record *release = &service->releases.items[i];
        stackwell__triage__release__init(out->releases[out->n_releases++] = &releases[i]);
        releases[i].version = text_of(release->version);
        releases[i].first_seen_ns = release->first_seen_ns;
        releases[i].noted_ns = release->noted_ns;
        releases[i].gone_ns = release->gone_ns;
    }
    return true;
}

sw_status sw_tenant_records_save(sw_tenant_records *records, sw_error *error)
{
    sw_arena memory = {0};
    stored_tenant out = STACKWELL__TRIAGE__TENANT__INIT;
    stored_service *services = sw_arena_alloc(&memory, records->services.count, sizeof *services);
    out.services = sw_arena_alloc(&memory, records->services.count, sizeof(void *));
    bool fits = services && out.services;
    for (size_t i = 0; fits && i < records->services.count; i++) {
        if (sw_service_records_kept(&records->services.items[i]))
            fits = encode_service(&records->services.items[i], &memory, out.services[out.n_services++] = &services[i]);
    }
    sw_status status = fits ? sw_document_write(&records->document, &out.base, error) : SW_FAIL_MEMORY(error);
    sw_arena_free(&memory);
    records->is_changed &= status != SW_OK;
    return status;
}
