#include "cli/answer.h"

#include "base/clock.h"
#include "cli/terminal.h"

sw_status sw_answer_close(sw_json_document *document, sw_error *error)
{
    SW_TRY_AT(sw_json_close(document), error, "the reply is not a collector's");
    return SW_OK;
}

void sw_answer_print_function(sw_json function)
{
    sw_print_escaped(sw_answer_text(function, "name"), stdout);
    sw_slice file = sw_answer_text(function, "file");
    /* Only functions whose names do not identify them, as in JavaScript, have a column. */
    if (sw_json_is_set(sw_json_get(function, "column")) && file.size) {
        printf("  ");
        sw_print_escaped(file, stdout);
        if (sw_answer_number(function, "line") > 0)
            printf(":%.0f", sw_answer_number(function, "line"));
    }
}

void sw_answer_print_coverage(sw_json reply)
{
    static const struct {
        const char *member;
        const char *unit; /* NULL for the sample type's */
        const char *meaning;
    } gaps[] = {
        {"dropped_samples", "", "samples were dropped by clients"},
        {"dropped_spans", "", "spans were dropped by clients"},
        {"dropped_other", "", "other records were dropped by clients"},
        {"paused_ns", "nanoseconds", "went unrecorded while recorders were paused"},
        {"skipped_records", "", "records of uploads could not be read, and were skipped"},
        {"left_out_uploads", "", "uploads could not be counted"},
        {"pending_crashes", "", "crash reports are not yet processed"},
        {"failed_crashes", "", "crash reports could not be processed"},
        {"unsampled_value", NULL, "was used but not sampled"},
        {"truncated_value", NULL, "is in stacks that were cut short"},
        {"unsymbolized_value", NULL, "is in code without function names"},
        {"repairs", "", "repairs were made to uploads as they arrived"},
    };
    sw_json coverage = sw_json_get(reply, "coverage");
    sw_slice type_unit = sw_answer_text(reply, "unit");
    for (size_t i = 0; i < SW_COUNT(gaps); i++) {
        char amount[SW_AMOUNT_TEXT_SIZE];
        double value = sw_answer_number(coverage, gaps[i].member);
        if (value != 0)
            printf("Note: %s %s.\n", sw_amount_format(value, gaps[i].unit ? sw_text(gaps[i].unit) : type_unit, amount),
                   gaps[i].meaning);
    }
    char time[SW_TIME_TEXT_SIZE];
    double removed_until_ns = sw_answer_number(coverage, "removed_until_ns");
    if (removed_until_ns > 0 && removed_until_ns < (double)INT64_MAX)
        printf("Note: recordings up to %s were removed for their age or for room.\n",
               sw_time_format(sw_time_floor((int64_t)removed_until_ns, SW_SECOND), time));
    SW_JSON_EACH (name, sw_json_get(coverage, "unreadable"))
        sw_print_line(stdout, "Note: %.*s cannot be read, and is left out.", SW_QUOTE(sw_json_text(name)));
}

void sw_answer_print_raw(sw_slice reply)
{
    sw_print_json(reply, stdout);
    if (reply.size && reply.data[reply.size - 1] != '\n')
        putchar('\n');
}

bool sw_answer_top_is_empty(sw_slice body)
{
    sw_json_document document;
    sw_error ignored;
    sw_json reply = sw_json_open(&document, body, 0, &ignored);
    bool is_empty = !sw_json_first(sw_json_require(reply, "functions")).at && sw_answer_number(reply, "total") == 0;
    return sw_json_close(&document) == SW_OK && is_empty;
}
