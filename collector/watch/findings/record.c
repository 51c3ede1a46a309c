#include "watch/findings/record.h"

#include "model/labels.h"

/* What is as bad as one core. A machine has about 4 GiB for each, and allocating 1 GiB a second keeps one busy. */
#define HELD_BYTES_PER_CORE 4294967296.0
#define ALLOCATED_BYTES_PER_CORE_SECOND 1073741824.0
#define CRASHES_PER_CORE 100.0
#define OTHER_COUNTS_PER_CORE 10000.0
/* A leak counts with what it will hold after this long. */
#define LEAK_OUTLOOK_SECONDS 3600.0

const char *const sw_finding_kind_names[SW_FINDING_KINDS + 1] = {"regression", "leak",           "stutter",
                                                                 "new_crash",  "crash_returned", "crash_spike"};
const char *const sw_finding_state_names[SW_FINDING_STATES + 1] = {"open", "over", "muted"};

static double weight_of(const sw_finding_record *finding)
{
    double rate = finding->kind == SW_KIND_LEAK ? finding->bytes_per_second * LEAK_OUTLOOK_SECONDS / HELD_BYTES_PER_CORE
                                                : finding->bytes_per_second / ALLOCATED_BYTES_PER_CORE_SECOND;
    return finding->cores + finding->bytes / HELD_BYTES_PER_CORE + rate +
           finding->count / (finding->kind >= SW_KIND_NEW_CRASH ? CRASHES_PER_CORE : OTHER_COUNTS_PER_CORE);
}

int sw_finding_compare_costs(const sw_finding_record *a, const sw_finding_record *b)
{
    int order = SW_ORDER(weight_of(b), weight_of(a));
    return order ? order : strcmp(a->id, b->id);
}

int sw_finding_compare(const sw_finding_record *a, const sw_finding_record *b)
{
    int order = SW_ORDER(sw_finding_get_state(a) != SW_STATE_OPEN, sw_finding_get_state(b) != SW_STATE_OPEN);
    return order ? order : sw_finding_compare_costs(a, b);
}

sw_status sw_finding_matches(const sw_finding_record *finding, sw_selector *selector, bool *matches, sw_error *error)
{
    *matches = true;
    for (size_t i = 0; *matches && i < sw_selector_count(selector); i++) {
        sw_slice name = sw_selector_name(selector, i);
        sw_slice value = sw_slice_is(name, SW_SERVICE_LABEL)
                             ? sw_text(finding->service)
                             : sw_labels_find(sw_slice_of(finding->labels.data, finding->labels.len), name);
        SW_TRY(sw_selector_test(selector, i, value, matches, error));
    }
    return SW_OK;
}

bool sw_finding_copy(const sw_finding_record *finding, sw_arena *memory, sw_finding_record *copy)
{
    *copy = *finding;
    copy->n_deliveries = 0;
    copy->deliveries = NULL;
    char **texts[] = {&copy->id, &copy->service, &copy->function, &copy->title, &copy->link};
    for (size_t i = 0; i < SW_COUNT(texts); i++) {
        *texts[i] = (char *)sw_arena_copy(memory, sw_text(*texts[i])).data;
        if (!*texts[i])
            return false;
    }
    copy->labels.data = (uint8_t *)sw_arena_copy(memory, sw_slice_of(finding->labels.data, finding->labels.len)).data;
    return copy->labels.data;
}

bool sw_finding_resolve_link(sw_finding_record *copy, const char *public_url, sw_arena *memory)
{
    char *link = sw_arena_alloc(memory, strlen(public_url) + strlen(copy->link) + 1, 1);
    if (link) {
        stpcpy(stpcpy(link, public_url), copy->link);
        copy->link = link;
    }
    return link;
}

static void put_time(sw_json_writer *json, const char *name, int64_t time_ns)
{
    if (time_ns)
        sw_json_put_integer(json, name, time_ns);
    else
        sw_json_put_null(json, name);
}

void sw_finding_write(const sw_finding_record *finding, const char *name, sw_json_writer *json)
{
    sw_json_open_object(json, name);
    sw_json_put_text(json, "id", finding->id);
    sw_json_put_text(json, "kind", sw_finding_kind_names[finding->kind]);
    sw_json_put_text(json, "state", sw_finding_state_names[sw_finding_get_state(finding)]);
    sw_json_put_text(json, "service_name", finding->service);
    sw_json_put_text(json, "title", finding->title);
    if (finding->function[0])
        sw_json_put_text(json, "function", finding->function);
    else
        sw_json_put_null(json, "function");
    sw_json_put_text(json, "link", finding->link);
    sw_json_open_object(json, "labels");
    sw_label label;
    for (sw_cursor at = sw_cursor_over(sw_slice_of(finding->labels.data, finding->labels.len));
         sw_labels_next(&at, &label);) {
        sw_json_put_name(json, label.name);
        sw_json_put_string(json, NULL, label.value);
    }
    sw_json_close_object(json);
    sw_json_open_object(json, "cost");
    sw_json_put_real(json, "cores", finding->cores);
    sw_json_put_real(json, "bytes", finding->bytes);
    sw_json_put_real(json, "bytes_per_second", finding->bytes_per_second);
    sw_json_put_real(json, "count", finding->count);
    sw_json_close_object(json);
    sw_json_put_integer(json, "since_ns", finding->since_ns);
    sw_json_put_integer(json, "seen_ns", finding->seen_ns);
    put_time(json, "over_ns", finding->over_ns);
    sw_json_put_integer(json, "found_ns", finding->found_ns);
    sw_json_close_object(json);
}
