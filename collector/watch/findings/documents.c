#include "watch/findings/documents.h"

#include "base/clock.h"
#include "store/blobs/document.h"

#define DOCUMENT_NAME "findings"
#define TRIES_MAX 32

typedef struct {
    pthread_mutex_t lock;
    uint64_t revision;
    sw_arena memory;
    Stackwell__Findings__Tenant *message; /* NULL until it is read */
} cached_document;

static void forget(void *item)
{
    cached_document *cached = item;
    sw_arena_free(&cached->memory);
    cached->message = NULL;
}

static sw_status load(cached_document *cached, sw_document *document, sw_error *error)
{
    bool is_stale = true;
    if (cached->message)
        SW_TRY(sw_document_has_changed(document, &is_stale, error));
    if (!is_stale)
        return SW_OK;
    forget(cached);
    void *read = NULL;
    SW_TRY(sw_document_read(document, &cached->memory, &read, error));
    Stackwell__Findings__Tenant *message = read ? read : sw_arena_alloc(&cached->memory, 1, sizeof *message);
    if (!message)
        return SW_FAIL_MEMORY(error);
    if (!read)
        stackwell__findings__tenant__init(message);
    for (size_t i = 0; i < message->n_findings; i++) {
        if (message->findings[i]->kind >= SW_FINDING_KINDS)
            return SW_FAIL(error, SW_ERR_CORRUPT, "a kept finding is of an unknown kind");
    }
    cached->message = message;
    cached->revision = document->revision;
    return SW_OK;
}

sw_status sw_findings_use(sw_findings *findings, sw_slice tenant, sw_findings_user *use, void *context, sw_error *error)
{
    cached_document *cached = sw_registry_find(&findings->tenants, tenant,
                                               &(cached_document){.lock = PTHREAD_MUTEX_INITIALIZER}, sizeof *cached);
    if (!cached)
        return SW_FAIL_MEMORY(error);
    pthread_mutex_lock(&cached->lock);
    sw_status status = SW_ERR_CONFLICT;
    for (int tries = 0; status == SW_ERR_CONFLICT && tries < TRIES_MAX; tries++) {
        sw_document document = {findings->blobs, tenant, DOCUMENT_NAME, &stackwell__findings__tenant__descriptor,
                                cached->revision};
        status = load(cached, &document, error);
        sw_findings_draft draft = {cached->message, &cached->memory, cached->revision, sw_clock_now(), false};
        if (status == SW_OK)
            status = use(context, &draft, error);
        if (status == SW_OK && draft.is_changed)
            status = sw_document_write(&document, &draft.tenant->base, error);
        /* Reading it again also frees what the change replaced. */
        if (draft.is_changed || !cached->message)
            forget(cached);
    }
    pthread_mutex_unlock(&cached->lock);
    return status == SW_ERR_CONFLICT ? SW_ERR_BUSY : status;
}

void *sw_findings_append(sw_findings_draft *draft, void *list, size_t *count, const ProtobufCMessageDescriptor *type)
{
    draft->is_changed = true;
    void **old = NULL;
    memcpy((void *)&old, list, sizeof old);
    void **grown = (void **)sw_arena_alloc(draft->memory, *count + 1, sizeof(void *));
    void *item = sw_arena_alloc(draft->memory, 1, type->sizeof_message);
    if (!grown || !item)
        return NULL;
    for (size_t i = 0; i < *count; i++)
        grown[i] = old[i];
    protobuf_c_message_init(type, item);
    grown[(*count)++] = item;
    memcpy(list, (const void *)&grown, sizeof grown);
    return item;
}

sw_finding_record *sw_findings_find(const sw_findings_draft *draft, const char *id)
{
    for (size_t i = 0; i < draft->tenant->n_findings; i++) {
        if (strcmp(draft->tenant->findings[i]->id, id) == 0)
            return draft->tenant->findings[i];
    }
    return NULL;
}

sw_status sw_findings_list_tenants(sw_findings *findings, sw_key_set *tenants, sw_error *error)
{
    return sw_blobs_list_tenants(findings->blobs, SW_BLOBS_SETTINGS, tenants, error);
}

void sw_findings_free_documents(sw_findings *findings)
{
    sw_registry_free(&findings->tenants, forget);
}
