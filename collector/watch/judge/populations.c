#include "watch/judge/populations.h"

#include "model/release.h"

/* Two releases whose last uploads are this near stopped together. */
#define SIMULTANEOUS SW_MINUTE
#define ARRIVAL_LULL (5 * SW_SECOND)
#define MISSED_UPLOADS 3

static const char *const environment_labels[] = {"env", "environment", "deployment_environment"};

sw_population_names sw_population_names_of(sw_slice labels)
{
    sw_population_names names = {.environment_label = "", .version = sw_labels_find(labels, sw_text("version"))};
    for (size_t i = 0; !names.environment.size && i < SW_COUNT(environment_labels); i++) {
        names.environment = sw_labels_find(labels, sw_text(environment_labels[i]));
        names.environment_label = names.environment.size ? environment_labels[i] : "";
    }
    return names;
}

bool sw_population_is(const sw_population *population, sw_population_names names)
{
    return sw_slice_is(names.version, population->version) && sw_slice_is(names.environment, population->environment) &&
           strcmp(names.environment_label, population->environment_label) == 0;
}

static void put_matcher(sw_buffer *out, char before, const char *name, const char *value)
{
    sw_buffer_printf(out, "%c%s=\"", before, name);
    for (; *value; value++) {
        if (*value == '"' || *value == '\\' || *value == '\n')
            sw_buffer_put_byte(out, '\\');
        sw_buffer_put_byte(out, *value == '\n' ? 'n' : (uint8_t)*value);
    }
    sw_buffer_put_byte(out, '"');
}

void sw_population_selector(const sw_population *population, const char *service, bool whole, sw_buffer *out)
{
    if (whole)
        put_matcher(out, '{', SW_SERVICE_LABEL, service);
    if (whole && *population->environment)
        put_matcher(out, ',', population->environment_label, population->environment);
    if (!whole || *population->version)
        put_matcher(out, whole ? ',' : '{', "version", population->version);
    sw_buffer_put_byte(out, '}');
}

static bool is_older(const sw_population *a, const sw_population *b)
{
    return sw_release_compare((sw_release){sw_text(a->version), a->first_ns},
                              (sw_release){sw_text(b->version), b->first_ns}) < 0;
}

const sw_population *sw_population_base(const sw_watched *service, const sw_population *population)
{
    const sw_population *base = NULL;
    int64_t base_until_ns = 0;
    for (size_t i = 0; *population->version && i < service->n_populations; i++) {
        const sw_population *other = service->populations[i];
        if (!*other->version || !(other->metrics & population->metrics) || !sw_same_environment(other, population) ||
            !is_older(other, population))
            continue;
        /* One that ran only afterwards is the worst choice, and still serves a user who measures the old one last. */
        int64_t until_ns = other->first_ns >= population->last_ns ? 0 : SW_MIN(other->last_ns, population->first_ns);
        if (!base || until_ns > base_until_ns + SIMULTANEOUS ||
            (until_ns >= base_until_ns - SIMULTANEOUS && is_older(base, other))) {
            base = other;
            base_until_ns = until_ns;
        }
    }
    return base;
}

const sw_population *sw_population_running(const sw_watched *service, const sw_population *population, int64_t time_ns)
{
    const sw_population *found = NULL;
    int64_t found_from_ns = 0;
    for (size_t i = 0; i < service->n_populations; i++) {
        const sw_population *other = service->populations[i];
        if (!other->metrics || other->last_ns <= time_ns || !sw_same_environment(other, population))
            continue;
        int64_t from_ns = SW_MAX(other->first_ns, time_ns);
        if (!found || from_ns < found_from_ns || (from_ns == found_from_ns && is_older(found, other))) {
            found = other;
            found_from_ns = from_ns;
        }
    }
    return found;
}

bool sw_population_has_ended(const sw_judge *judge, const sw_population *population)
{
    int64_t overdue_ns = population->last_ns + MISSED_UPLOADS * SW_MAX(population->longest_upload_ns, ARRIVAL_LULL);
    for (size_t i = 0; i < judge->service->n_populations; i++) {
        if (judge->service->populations[i]->last_ns > overdue_ns)
            return true;
    }
    /* A program that is scraped now and then is silent for longer than its uploads last. */
    bool is_history = judge->service->arrival_ns - population->last_ns > SW_MINUTE;
    int64_t lull_ns = judge->now_ns - judge->service->arrival_ns;
    return is_history ? lull_ns > ARRIVAL_LULL : judge->now_ns > overdue_ns && lull_ns > 3 * SW_MINUTE / 2;
}

bool sw_population_is_settled(const sw_judge *judge, const sw_population *population, int64_t alone_ns)
{
    /* Releases that live for minutes are judged in minutes: their base was no warmer. */
    const sw_population *base = sw_population_base(judge->service, population);
    int64_t wait_ns = base ? SW_MIN((base->last_ns - base->first_ns) / 4 * 3, SW_WARM_UP_MAX) : alone_ns;
    return population->last_ns - population->first_ns >= wait_ns || sw_population_has_ended(judge, population);
}

/* Labels that the population lacks must be absent too, but only where other populations have them: a matcher on a
 * label that no series has is tested against each record. */
static sw_status parse_selector(const sw_watched *service, const sw_population *population, sw_selector **selector,
                                sw_error *error)
{
    sw_buffer text = {0};
    sw_population_selector(population, service->name, true, &text);
    text.size -= !text.failed;
    bool has_versions = false;
    const char *environment_label = NULL;
    for (size_t i = 0; i < service->n_populations; i++) {
        has_versions |= *service->populations[i]->version != '\0';
        if (*service->populations[i]->environment)
            environment_label = service->populations[i]->environment_label;
    }
    if (has_versions && !*population->version)
        put_matcher(&text, ',', "version", "");
    if (environment_label && !*population->environment)
        put_matcher(&text, ',', environment_label, "");
    sw_buffer_put_byte(&text, '}');
    sw_status status = text.failed ? SW_FAIL_MEMORY(error) : sw_selector_parse(sw_buffer_slice(&text), selector, error);
    sw_buffer_free(&text);
    return status;
}

sw_status sw_population_scan_open(sw_population_scan *scan, const sw_judge *judge, const sw_population *population,
                                  sw_range range, sw_error *error)
{
    *scan = (sw_population_scan){0};
    if (population)
        SW_TRY(parse_selector(judge->service, population, &scan->selector, error));
    sw_selection selection = judge->selection;
    selection.selector = scan->selector;
    selection.range = range;
    return sw_scan_open(&selection, &scan->coverage, &scan->scan, error);
}

void sw_population_scan_close(sw_population_scan *scan)
{
    if (scan->scan)
        sw_scan_close(scan->scan);
    sw_coverage_free(&scan->coverage);
    sw_selector_free(scan->selector);
}

static sw_status visit_upload(void *context, sw_visit *visit, sw_error *error)
{
    const sw_pass *inner = context;
    return sw_range_holds(visit->range, visit->upload->start_ns) ? inner->upload(inner->context, visit, error) : SW_OK;
}

sw_status sw_visit_starts(sw_scan *scan, const sw_pass *pass, sw_error *error)
{
    sw_pass inner = *pass;
    sw_pass outer = *pass;
    outer.context = &inner;
    outer.upload = visit_upload;
    outer.uncounted = outer.whole_uploads = true;
    return sw_scan_run(scan, &outer, error);
}

sw_status sw_population_visit(const sw_judge *judge, const sw_population *population, sw_range range,
                              const sw_pass *pass, sw_error *error)
{
    sw_population_scan scan;
    sw_status status = sw_population_scan_open(&scan, judge, population, range, error);
    if (status == SW_OK)
        status = sw_visit_starts(scan.scan, pass, error);
    sw_population_scan_close(&scan);
    return status;
}

bool sw_judge_may_read(const sw_judge *judge, int64_t deferred_uploads)
{
    if ((double)deferred_uploads > *judge->deferred_reads && deferred_uploads)
        return false;
    *judge->deferred_reads -= (double)deferred_uploads;
    return true;
}
