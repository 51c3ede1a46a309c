/* Plays the judges for the tests of keeping and sending findings: `report-findings DATA TENANT DAYS < REPORTS`, on a
 * data directory that no collector has open, once that many days seem to have passed. The reports are a JSON array of
 * objects with sw_finding_report's members. */
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "encoding/json/reader.h"
#include "model/labels.h"
#include "store/store.h"
#include "watch/findings/findings.h"

typedef SW_VEC(sw_finding_report) report_list;

static sw_slice text_of(sw_json object, const char *name, sw_arena *memory)
{
    return sw_arena_copy(memory, sw_json_text(sw_json_get(object, name)));
}

static sw_finding_report read_report(sw_json given, sw_arena *memory)
{
    sw_finding_report report = {.cause = {0, (uint64_t)sw_json_integer(sw_json_get(given, "cause"), 0)},
                                .kind = (sw_finding_kind)sw_json_integer(sw_json_get(given, "kind"), 0),
                                .service = text_of(given, "service", memory),
                                .function = text_of(given, "function", memory),
                                .title = text_of(given, "title", memory),
                                .link = text_of(given, "link", memory),
                                .cost = {.cores = sw_json_real(sw_json_get(given, "cores"), 0),
                                         .bytes = sw_json_real(sw_json_get(given, "bytes"), 0),
                                         .count = sw_json_real(sw_json_get(given, "count"), 0)},
                                .since_ns = sw_json_integer(sw_json_get(given, "since_ns"), 0),
                                .seen_ns = sw_json_integer(sw_json_get(given, "seen_ns"), 0),
                                .over_ns = sw_json_integer(sw_json_get(given, "over_ns"), 0)};
    sw_label labels[] = {{sw_text(SW_SERVICE_LABEL), report.service}, {sw_text("version"), sw_text("1.5")}};
    sw_buffer packed = {0};
    sw_labels_pack(labels, SW_COUNT(labels), &packed);
    report.labels = sw_arena_copy(memory, sw_buffer_slice(&packed));
    sw_buffer_free(&packed);
    return report;
}

static sw_status report(const char *data, const char *tenant, long days, const report_list *reports, sw_error *error)
{
    sw_store_options options = sw_store_options_default(data, (size_t)1 << 30);
    sw_store *store = NULL;
    sw_findings *findings = NULL;
    SW_TRY(sw_store_open(&options, &store, error));
    sw_clock_skip(days * SW_DAY);
    sw_status status = sw_findings_start(sw_store_source(store), &findings, error);
    /* Once days have passed, the store's sweep takes a file that is being written for an old leftover. */
    for (int tries = 0; findings && tries < (days ? 10 : 1) && (!tries || status == SW_ERR_IO); tries++)
        status = sw_findings_report(findings, sw_text(tenant), reports->items, reports->count, error);
    sw_findings_stop(findings);
    return sw_store_close(store, error) == SW_OK ? status : SW_ERR_IO;
}

int main(int count, char **arguments)
{
    sw_buffer input = {0};
    uint8_t part[4096];
    for (size_t size; (size = fread(part, 1, sizeof part, stdin)) > 0;)
        sw_buffer_put(&input, sw_slice_of(part, size));
    sw_error error = {"it takes DATA, TENANT and DAYS"};
    sw_arena memory = {0};
    report_list reports = {0};
    sw_json_document document;
    bool is_done = count == 4;
    SW_JSON_EACH (given, sw_json_open(&document, sw_buffer_slice(&input), 0, &error)) {
        is_done &= SW_VEC_PUSH(&reports, read_report(given, &memory));
    }
    is_done &= sw_json_close(&document) == SW_OK;
    is_done = is_done && report(arguments[1], arguments[2], strtol(arguments[3], NULL, 10), &reports, &error) == SW_OK;
    SW_VEC_FREE(&reports);
    sw_arena_free(&memory);
    sw_buffer_free(&input);
    if (!is_done)
        (void)fprintf(stderr, "%s\n", error.detail);
    return !is_done;
}
