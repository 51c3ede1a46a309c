#include "watch/findings/findings.h"

#include <math.h>

#include "base/trusted_clock.h"
#include "base/utf8.h"
#include "query/inventory/inventory.h"
#include "watch/findings/documents.h"

#define NEWS_AGE_MAX SW_DAY
#define KEPT_WHEN_OVER (30 * SW_DAY)
#define KEPT_WHEN_ERASED SW_DAY
/* A judge that has lost its own records never says that a finding is over. */
#define UNREPORTED_MAX (7 * SW_DAY)
#define TEXT_BYTES_MAX 1024
#define LINK_BYTES_MAX 8192

static void add_event(sw_finding_record *finding, int64_t now_ns)
{
    finding->event_count++;
    finding->last_event_ns = now_ns;
}

static bool is_news(const sw_finding_record *finding, int64_t now_ns)
{
    return finding->seen_ns > now_ns - NEWS_AGE_MAX;
}

/* Follows every change of a finding, so that each `opened` gets one `closed`. */
static void announce(sw_findings_draft *draft, sw_finding_record *finding)
{
    draft->is_changed = true;
    finding->changed_ns = sw_clock_latest();
    bool is_open = sw_finding_get_state(finding) == SW_STATE_OPEN;
    if (finding->event_count % 2 ? !is_open : is_open && is_news(finding, draft->now_ns))
        add_event(finding, draft->now_ns);
}

/* Those that last by their rank, and then the others from the newest. */
static int compare_worth(const void *left, const void *right)
{
    const sw_finding_record *a = *(sw_finding_record *const *)left;
    const sw_finding_record *b = *(sw_finding_record *const *)right;
    int order = SW_ORDER(a->over_ns != 0, b->over_ns != 0);
    if (!order && a->over_ns)
        order = SW_ORDER(b->changed_ns, a->changed_ns);
    return order ? order : sw_finding_compare(a, b);
}

static sw_status expire(void *context, sw_findings_draft *draft, sw_error *error)
{
    (void)context;
    (void)error;
    int64_t trusted_ns = sw_clock_trusted();
    size_t kept = 0;
    for (size_t i = 0; i < draft->tenant->n_findings; i++) {
        sw_finding_record *finding = draft->tenant->findings[i];
        int64_t age_ns = trusted_ns - finding->changed_ns;
        if (finding->over_ns && age_ns > (finding->is_erased ? KEPT_WHEN_ERASED : KEPT_WHEN_OVER)) {
            draft->is_changed = true;
            continue;
        }
        if (!finding->over_ns && age_ns > UNREPORTED_MAX) {
            finding->over_ns = SW_MAX(finding->seen_ns, 1);
            announce(draft, finding);
        }
        draft->tenant->findings[kept++] = finding;
    }
    draft->tenant->n_findings = kept;
    return SW_OK;
}

static sw_status expire_all(void *context, bool everything, sw_error *error)
{
    (void)everything;
    sw_key_set tenants = {0};
    sw_status status = sw_findings_list_tenants(context, &tenants, error);
    for (size_t i = 0; i < tenants.keys.count; i++) {
        sw_status expired = sw_findings_use(context, tenants.keys.items[i], expire, NULL, error);
        status = expired == SW_OK ? status : expired;
    }
    sw_key_set_free(&tenants);
    return status;
}

typedef struct {
    const sw_finding_report *reports;
    size_t count;
    size_t found;
    size_t dropped;
} reporting;

static char *cut_text(sw_slice text, char out[TEXT_BYTES_MAX + 1])
{
    out[sw_utf8_repair(text, (uint8_t *)out, TEXT_BYTES_MAX)] = '\0';
    return out;
}

static double finite_or_zero(double cost)
{
    return isfinite(cost) ? cost : 0;
}

static bool keep_text(sw_arena *memory, sw_slice text, char **kept)
{
    char *copy = (char *)sw_arena_copy(memory, text).data;
    *kept = copy ? copy : *kept;
    return copy;
}

static bool fill(sw_findings_draft *draft, sw_finding_record *finding, const sw_finding_report *report)
{
    finding->kind = report->kind;
    finding->cores = finite_or_zero(report->cost.cores);
    finding->bytes = finite_or_zero(report->cost.bytes);
    finding->bytes_per_second = finite_or_zero(report->cost.bytes_per_second);
    finding->count = finite_or_zero(report->cost.count);
    finding->since_ns = report->since_ns;
    finding->seen_ns = report->seen_ns;
    finding->over_ns = report->over_ns;
    finding->is_erased = false;
    finding->labels =
        (ProtobufCBinaryData){report->labels.size, (uint8_t *)sw_arena_copy(draft->memory, report->labels).data};
    char text[TEXT_BYTES_MAX + 1];
    return finding->labels.data && keep_text(draft->memory, report->service, &finding->service) &&
           keep_text(draft->memory, sw_text(cut_text(report->function, text)), &finding->function) &&
           keep_text(draft->memory, sw_text(cut_text(report->title, text)), &finding->title) &&
           keep_text(draft->memory, report->link.size > LINK_BYTES_MAX ? sw_text("/") : report->link, &finding->link);
}

/* A report that comes again, or late, tells nothing new. */
static bool is_outdated(const sw_finding_report *report, const sw_finding_record *finding)
{
    if (finding->is_erased)
        return report->over_ns || report->seen_ns <= finding->changed_ns;
    if (report->over_ns && !finding->over_ns)
        return report->over_ns < finding->seen_ns && report->seen_ns < finding->seen_ns;
    if (report->seen_ns != finding->seen_ns)
        return report->seen_ns < finding->seen_ns;
    char text[TEXT_BYTES_MAX + 1];
    return finding->over_ns || (strcmp(cut_text(report->title, text), finding->title) == 0 &&
                                finite_or_zero(report->cost.count) == finding->count);
}

/* The list has room for one more. */
static sw_status take_report(reporting *job, sw_findings_draft *draft, const sw_finding_report *report, sw_error *error)
{
    char id[SW_IDENTITY_TEXT_SIZE];
    sw_finding_record *finding = sw_findings_find(draft, sw_identity_format(report->cause, id));
    if (finding && is_outdated(report, finding))
        return SW_OK;
    draft->is_changed = true;
    if (!finding) {
        finding = sw_arena_alloc(draft->memory, 1, sizeof *finding);
        if (!finding)
            return SW_FAIL_MEMORY(error);
        stackwell__findings__finding__init(finding);
        finding->found_ns = draft->now_ns;
        draft->tenant->findings[draft->tenant->n_findings++] = finding;
        job->found++;
    }
    if (!keep_text(draft->memory, sw_text(id), &finding->id) || !fill(draft, finding, report))
        return SW_FAIL_MEMORY(error);
    /* What came and went between two passes is news all the same. */
    if (!finding->event_count && !finding->is_muted && is_news(finding, draft->now_ns))
        add_event(finding, draft->now_ns);
    announce(draft, finding);
    return SW_OK;
}

static sw_status take_reports(void *context, sw_findings_draft *draft, sw_error *error)
{
    reporting *job = context;
    job->found = job->dropped = 0;
    SW_TRY(expire(NULL, draft, error));
    Stackwell__Findings__Tenant *tenant = draft->tenant;
    size_t item_size = sizeof(sw_finding_record *);
    sw_finding_record **kept = tenant->findings;
    sw_finding_record **roomy = (sw_finding_record **)sw_alloc(tenant->n_findings + job->count, item_size);
    if (!roomy)
        return SW_FAIL_MEMORY(error);
    for (size_t i = 0; i < tenant->n_findings; i++)
        roomy[i] = kept[i];
    tenant->findings = roomy;
    sw_status status = SW_OK;
    for (size_t i = 0; status == SW_OK && i < job->count; i++)
        status = take_report(job, draft, &job->reports[i], error);
    if (status == SW_OK && tenant->n_findings > SW_TENANT_FINDINGS_MAX) {
        sw_sort((void *)roomy, tenant->n_findings, item_size, compare_worth);
        job->dropped = tenant->n_findings - SW_TENANT_FINDINGS_MAX;
        tenant->n_findings = SW_TENANT_FINDINGS_MAX;
    }
    sw_slice list = sw_slice_of((const void *)roomy, tenant->n_findings * item_size);
    if (status == SW_OK && draft->is_changed) {
        kept = (sw_finding_record **)sw_arena_alloc(draft->memory, list.size, 1);
        if (kept)
            memcpy((void *)kept, list.data, list.size);
        else
            status = SW_FAIL_MEMORY(error);
    }
    tenant->findings = kept;
    sw_free((void *)roomy);
    return status;
}

sw_status sw_findings_report(void *context, sw_slice tenant, const sw_finding_report *reports, size_t count,
                             sw_error *error)
{
    sw_findings *self = context;
    reporting job = {.reports = reports, .count = count};
    SW_TRY(sw_findings_use(self, tenant, take_reports, &job, error));
    self->found_count += job.found;
    self->dropped_count += job.dropped;
    return SW_OK;
}

static sw_status add_copy(sw_finding_list *list, const sw_finding_record *finding, sw_error *error)
{
    sw_finding_record copy;
    return sw_finding_copy(finding, &list->memory, &copy) && SW_VEC_PUSH(&list->findings, copy) ? SW_OK
                                                                                                : SW_FAIL_MEMORY(error);
}

typedef struct {
    const sw_findings_spec *spec;
    sw_finding_list *list;
} listing;

static int compare_ranks(const void *a, const void *b)
{
    return sw_finding_compare(a, b);
}

static sw_status select_findings(void *context, sw_findings_draft *draft, sw_error *error)
{
    const sw_findings_spec *spec = ((listing *)context)->spec;
    sw_finding_list *list = ((listing *)context)->list;
    for (size_t i = 0; i < draft->tenant->n_findings; i++) {
        const sw_finding_record *finding = draft->tenant->findings[i];
        bool is_selected = !finding->is_erased && finding->since_ns < spec->range.until_ns &&
                           (!finding->over_ns || finding->over_ns >= spec->range.from_ns);
        if (is_selected)
            SW_TRY(sw_finding_matches(finding, spec->selector, &is_selected, error));
        sw_finding_state state = sw_finding_get_state(finding);
        list->counts[state] += is_selected;
        if (is_selected && (spec->states & SW_BIT(state)))
            SW_TRY(add_copy(list, finding, error));
    }
    return SW_OK;
}

const char *const sw_finding_columns[] = {"cost", "since", "service", "kind", "title", "function", NULL};

static sw_cell cell_of(const void *context, size_t row, size_t column)
{
    const sw_finding_record *finding = &((const sw_finding_list *)context)->findings.items[row];
    const sw_cell cells[] = {
        sw_cell_integer(-(int64_t)row),          sw_cell_integer(finding->since_ns),
        sw_cell_text(sw_text(finding->service)), sw_cell_text(sw_text(sw_finding_kind_names[finding->kind])),
        sw_cell_text(sw_text(finding->title)),   sw_cell_text(sw_text(finding->function))};
    return cells[column];
}

static sw_status keep_page(sw_finding_list *list, const sw_listing *asked, sw_error *error)
{
    sw_list_page page;
    sw_status status = sw_list_page_make(&(sw_list_rows){list, list->findings.count, sw_finding_columns, cell_of},
                                         asked, &page, error);
    sw_finding_list all = {.findings = list->findings};
    list->findings = (sw_finding_list){0}.findings;
    list->total = page.total;
    for (size_t i = 0; status == SW_OK && i < page.rows.count; i++)
        status = SW_VEC_PUSH(&list->findings, all.findings.items[page.rows.items[i]]) ? SW_OK : SW_FAIL_MEMORY(error);
    sw_finding_list_free(&all);
    sw_list_page_free(&page);
    return status;
}

sw_status sw_findings_list(sw_findings *findings, sw_slice tenant, const sw_findings_spec *spec, sw_finding_list *list,
                           sw_error *error)
{
    SW_TRY(sw_findings_use(findings, tenant, select_findings, &(listing){spec, list}, error));
    SW_VEC_SORT(&list->findings, compare_ranks);
    return keep_page(list, &spec->listing, error);
}

void sw_finding_list_free(sw_finding_list *list)
{
    SW_VEC_FREE(&list->findings);
    sw_arena_free(&list->memory);
}

typedef struct {
    sw_slice id;
    bool is_muted;
    sw_finding_list *list;
} muting;

static sw_status set_muted(void *context, sw_findings_draft *draft, sw_error *error)
{
    const muting *job = context;
    sw_identity id;
    char text[SW_IDENTITY_TEXT_SIZE];
    sw_finding_record *finding =
        sw_identity_parse(job->id, &id) ? sw_findings_find(draft, sw_identity_format(id, text)) : NULL;
    if (!finding || finding->is_erased)
        return SW_FAIL(error, SW_ERR_NOT_FOUND, "no finding has the id \"%.*s\"", SW_QUOTE(job->id));
    /* Written even if it seems to change nothing, since in a cluster this process may have an old revision. */
    finding->is_muted = job->is_muted;
    announce(draft, finding);
    job->list->findings.count = 0;
    return add_copy(job->list, finding, error);
}

sw_status sw_findings_mute(sw_findings *findings, sw_slice tenant, sw_slice id, bool is_muted, sw_finding_list *list,
                           sw_error *error)
{
    return sw_findings_use(findings, tenant, set_muted, &(muting){id, is_muted, list}, error);
}

static sw_status is_deleted(const sw_selection *deleted, const sw_finding_record *finding, bool *is_gone,
                            sw_error *error)
{
    *is_gone = false;
    if (deleted->selector && finding->since_ns >= deleted->range.from_ns && finding->since_ns < deleted->range.until_ns)
        SW_TRY(sw_finding_matches(finding, deleted->selector, is_gone, error));
    if (*is_gone)
        return SW_OK;
    bool has_any = false;
    uint32_t tables = finding->kind >= SW_KIND_NEW_CRASH ? SW_BIT(SW_TABLE_CRASHES) : 0;
    SW_TRY(
        sw_inventory_has_uploads(deleted->source, deleted->tenant, sw_text(finding->service), tables, &has_any, error));
    *is_gone = !has_any;
    return SW_OK;
}

static sw_status erase_listed(void *context, sw_findings_draft *draft, sw_error *error)
{
    (void)error;
    for (size_t i = 0; i < draft->tenant->n_findings; i++) {
        sw_finding_record *finding = draft->tenant->findings[i];
        if (sw_key_set_find(context, sw_text(finding->id)) == SW_NO_KEY)
            continue;
        finding->is_erased = true;
        finding->title = finding->function = finding->link = (char *)protobuf_c_empty_string;
        finding->labels.len = 0;
        finding->over_ns = finding->over_ns ? finding->over_ns : draft->now_ns;
        announce(draft, finding);
    }
    return SW_OK;
}

sw_status sw_findings_erase(sw_findings *findings, const sw_selection *deleted, sw_error *error)
{
    sw_finding_list all = {0};
    sw_key_set ids = {0};
    sw_findings_spec spec = {.range = SW_ALL_TIME, .states = SW_ALL_BITS, .listing.limit = SIZE_MAX};
    sw_status status = sw_findings_list(findings, deleted->tenant, &spec, &all, error);
    for (size_t i = 0; status == SW_OK && i < all.findings.count; i++) {
        bool is_gone = false;
        status = is_deleted(deleted, &all.findings.items[i], &is_gone, error);
        if (status == SW_OK && is_gone && sw_key_set_add(&ids, sw_text(all.findings.items[i].id)) == SW_NO_KEY)
            status = SW_FAIL_MEMORY(error);
    }
    if (status == SW_OK)
        status = sw_findings_use(findings, deleted->tenant, erase_listed, &ids, error);
    sw_key_set_free(&ids);
    sw_finding_list_free(&all);
    return status;
}

static sw_status add_erased(void *context, sw_findings_draft *draft, sw_error *error)
{
    for (size_t i = 0; i < draft->tenant->n_findings; i++) {
        const sw_finding_record *finding = draft->tenant->findings[i];
        if (finding->is_erased && sw_key_set_add(context, sw_text(finding->id)) == SW_NO_KEY)
            return SW_FAIL_MEMORY(error);
    }
    return SW_OK;
}

sw_status sw_findings_list_erased(void *context, sw_slice tenant, sw_key_set *ids, sw_error *error)
{
    return sw_findings_use(context, tenant, add_erased, ids, error);
}

sw_findings_stats sw_findings_get_stats(const sw_findings *findings)
{
    return (sw_findings_stats){findings->found_count, findings->dropped_count};
}

sw_status sw_findings_start(sw_source *source, sw_findings **findings, sw_error *error)
{
    sw_findings *self = *findings = sw_alloc(1, sizeof *self);
    if (!self)
        return SW_FAIL_MEMORY(error);
    *self = (sw_findings){.blobs = sw_source_blobs(source),
                          .tenants.lock = PTHREAD_MUTEX_INITIALIZER,
                          .expiry = {SW_PERIODIC_JOB_INITIALIZER, .round = expire_all, .context = self,
                                     .name = "findings", .pause_ns = SW_HOUR, .pause_after_failure_ns = SW_HOUR}};
    return sw_periodic_job_start(&self->expiry, error);
}

void sw_findings_stop(sw_findings *findings)
{
    if (!findings)
        return;
    sw_periodic_job_stop(&findings->expiry);
    sw_findings_free_documents(findings);
    sw_free(findings);
}
