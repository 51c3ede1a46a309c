#include <math.h>

#include "base/quantity.h"
#include "cli/answer.h"
#include "cli/commands.h"
#include "cli/remote.h"
#include "cli/selection.h"
#include "cli/service_check.h"
#include "cli/terminal.h"
#include "model/crash_words.h"
#include "query/diff/diff.h"

enum {
    EXIT_REGRESSED = 3,
    EXIT_TOO_LITTLE_DATA = 4,
};

typedef struct {
    sw_remote_settings remote;
    sw_selection_settings selection;
    const char *base_service;
    const char *base_selector;
    const char *base_from;
    const char *base_until;
    const char *per;
    const char *counter;
    const char *confidence;
    const char *min_change;
    const char *fail_over;
    const char *limit;
    bool json;
} diff_settings;

#define TEXT(name, member, ...)                                            \
    {                                                                      \
        name, SW_OPTION_TEXT, offsetof(diff_settings, member), __VA_ARGS__ \
    }

static const sw_option options[] = {
    SW_SELECTION_OPTIONS(diff_settings),
    TEXT("base-service", base_service, "NAME", NULL, "what to compare with (default --service)"),
    TEXT("base-selector", base_selector, "SELECTOR", NULL, "what to compare with (default --selector)"),
    TEXT("base-from", base_from, "TIME", NULL, "the base's start (default --from)"),
    TEXT("base-until", base_until, "TIME", NULL, "the base's end (default --until)"),
    {"per", SW_OPTION_WORD, offsetof(diff_settings, per), "MEASURE", NULL,
     "share of the total, or instance-second (default share, but instance-second for a level such as the heap)"},
    TEXT("counter", counter, "NAME", NULL, "compare per unit of this counter instead, such as requests"),
    TEXT("confidence", confidence, "PERCENT", NULL, "that all the intervals hold at once (default 99%)"),
    TEXT("min-change", min_change, "PERCENT", NULL, "blame nothing for less of the total than this (default 0.1%)"),
    TEXT("fail-over", fail_over, "PERCENT", NULL,
         "exit with 3 if the regression is over this much of the total, and with 4 if there is too little data"),
    TEXT("limit", limit, "N", "10", "how many functions; 0 for all"),
    {"json", SW_OPTION_FLAG, offsetof(diff_settings, json), NULL, NULL, "print the collector's reply"},
    SW_REMOTE_OPTIONS(diff_settings),
};

/* The sign is required, since "2" and "0.02" could each mean either. */
static sw_status parse_percent(const char *option, const char *text, double *fraction, sw_error *error)
{
    size_t size = strlen(text);
    if (size == 0 || text[size - 1] != '%' || sw_parse_real(sw_slice_of(text, size - 1), fraction, error) != SW_OK ||
        *fraction < 0)
        return SW_FAIL(error, SW_ERR_MALFORMED, "--%s takes a percentage with its sign, as in 2%%", option);
    *fraction /= 100;
    return SW_OK;
}

static sw_status add_percent(sw_buffer *target, const char *parameter, const char *option, const char *text,
                             sw_error *error)
{
    double fraction = 0;
    if (!text)
        return SW_OK;
    SW_TRY(parse_percent(option, text, &fraction, error));
    char digits[32];
    (void)snprintf(digits, sizeof digits, "%.12g", fraction);
    sw_target_add(target, parameter, digits);
    return SW_OK;
}

static bool has_base(const diff_settings *settings)
{
    const sw_selection_settings *selection = &settings->selection;
    return selection->cohort || selection->span || selection->span_min || selection->span_max ||
           settings->base_service || settings->base_selector || settings->base_from || settings->base_until;
}

static sw_status build_target(const diff_settings *settings, sw_buffer *target, sw_error *error)
{
    const sw_selection_settings *selection = &settings->selection;
    bool has_selector = settings->base_service || settings->base_selector;
    if (!has_base(settings) && !selection->service)
        return SW_FAIL(error, SW_ERR_MALFORMED,
                       "there is nothing to compare with: give --service for its last two releases, --base-selector, "
                       "--base-from and --base-until, or a cohort");
    sw_buffer_printf(target, "/v1/diff");
    sw_selection_add_scope(selection, target);
    sw_selection_add_samples(selection, target);
    if (has_selector)
        sw_selection_add_selector(settings->base_service ? settings->base_service : selection->service,
                                  settings->base_selector ? settings->base_selector : selection->selector,
                                  "base_selector", target);
    sw_target_add(target, "base_from", settings->base_from);
    sw_target_add(target, "base_until", settings->base_until);
    bool per_second = settings->per && strcmp(settings->per, "instance-second") == 0;
    sw_target_add(target, "per", per_second ? "instance_second" : settings->per);
    sw_target_add(target, "counter", settings->counter);
    sw_target_add(target, "limit", settings->limit);
    SW_TRY(add_percent(target, "confidence", "confidence", settings->confidence, error));
    return add_percent(target, "min_change", "min-change", settings->min_change, error);
}

/* Shares as percentages; anything else in the type's unit, with decimals where it is small. */
static const char *format_value(sw_json reply, sw_json value, bool with_sign, char out[SW_AMOUNT_TEXT_SIZE])
{
    double number = sw_json_real(value, 0);
    const char *sign = with_sign && number > 0 ? "+" : "";
    sw_slice unit = sw_answer_text(reply, "unit");
    char amount[SW_AMOUNT_TEXT_SIZE];
    if (!sw_json_is_set(value))
        return "?";
    if (sw_json_is(sw_json_get(reply, "per"), "share"))
        (void)snprintf(out, SW_AMOUNT_TEXT_SIZE, "%s%.2f%%", sign, 100 * number);
    else if (fabs(number) < 100 && !sw_slice_is(unit, "nanoseconds") && !sw_slice_is(unit, "bytes"))
        (void)snprintf(out, SW_AMOUNT_TEXT_SIZE, "%s%.3g", sign, number);
    else
        (void)snprintf(out, SW_AMOUNT_TEXT_SIZE, "%s%.60s", sign, sw_amount_format(number, unit, amount));
    return out;
}

static void print_change(sw_json reply, sw_json row)
{
    static const char *const members[] = {"base_value", "value", "change", "low", "high"};
    for (size_t i = 0; i < SW_COUNT(members); i++) {
        char text[SW_AMOUNT_TEXT_SIZE];
        printf("%12s", format_value(reply, sw_json_get(row, members[i]), i >= 2, text));
    }
    sw_json finding = sw_json_get(row, "finding");
    sw_slice word = sw_json_is(finding, "none") ? sw_text("") : sw_json_text(finding);
    printf("  ");
    sw_print_escaped(word, stdout);
    printf("%*s", 11 - (int)SW_MIN(word.size, 10), "");
}

static void print_side(sw_json reply, const char *name)
{
    sw_json side = sw_json_get(reply, name);
    double uploads = sw_answer_number(side, "uploads");
    double instances = sw_answer_number(side, "instances");
    char total[SW_AMOUNT_TEXT_SIZE];
    sw_amount_format(sw_answer_number(side, "total"), sw_answer_text(reply, "unit"), total);
    sw_print_line(stdout, "  %-9s  %s of %.*s, from %.0f upload%s of %.0f instance%s", name, total,
                  SW_QUOTE(sw_answer_text(reply, "type")), uploads, uploads == 1 ? "" : "s", instances,
                  instances == 1 ? "" : "s");
}

static void print_functions(sw_json reply)
{
    sw_json per = sw_json_get(reply, "per");
    sw_slice counter = sw_answer_text(reply, "counter");
    const char *measure = sw_json_is(sw_json_get(reply, "kind"), "level") ? "Per instance" : "Per instance-second";
    if (sw_json_is(per, "share") || counter.size)
        measure = counter.size ? "Per unit of " : "Shares of the total";
    putchar('\n');
    sw_print_line(stdout, "%s%.*s. All changes lie between LOW and HIGH with %g%% confidence.", measure,
                  SW_QUOTE(counter), 100 * sw_answer_number(reply, "confidence"));
    printf("%12s%12s%12s%12s%12s  %-11s%s\n", "BASE", "CANDIDATE", "CHANGE", "LOW", "HIGH", "FINDING", "FUNCTION");
    if (!sw_json_is(per, "share")) {
        print_change(reply, sw_json_get(reply, "overall"));
        puts("(all)");
    }
    SW_JSON_EACH (function, sw_json_get(reply, "functions")) {
        print_change(reply, function);
        sw_answer_print_function(function);
        if (sw_json_is(sw_json_get(function, "scope"), "total"))
            printf(" and what it calls");
        if (sw_json_is_set(sw_json_get(function, "moved_from"))) {
            printf(", with the cost of ");
            sw_print_escaped(sw_answer_text(function, "moved_from"), stdout);
        }
        putchar('\n');
    }
}

static void print_verdict(sw_json reply)
{
    sw_json verdict = sw_json_get(reply, "verdict");
    sw_slice word = sw_json_is(verdict, "too_little_data") ? sw_text("too little data") : sw_json_text(verdict);
    sw_slice reason = sw_answer_text(reply, "reason");
    sw_print_line(stdout, "Verdict: %.*s. %.*s", SW_QUOTE(word), (int)reason.size, (const char *)reason.data);
    print_side(reply, "base");
    print_side(reply, "candidate");
    bool has_sides = sw_answer_number(sw_json_get(reply, "base"), "uploads") > 0 &&
                     sw_answer_number(sw_json_get(reply, "candidate"), "uploads") > 0;
    if (has_sides && sw_json_first(sw_json_get(reply, "functions")).at)
        print_functions(reply);
    SW_JSON_EACH (note, sw_json_get(reply, "notes")) {
        printf("Note: ");
        sw_print_escaped(sw_json_text(note), stdout);
        putchar('\n');
    }
    sw_answer_print_coverage(reply);
}

/* A side without uploads may be a mistyped service, which more data would not mend. */
static sw_status check_services(sw_remote *remote, const diff_settings *settings, sw_error *error)
{
    sw_json_document document;
    sw_error ignored;
    sw_json reply = sw_json_open(&document, sw_buffer_slice(&remote->reply), 0, &ignored);
    bool lacks_candidate = sw_answer_number(sw_json_require(reply, "candidate"), "uploads") == 0;
    bool lacks_base = sw_answer_number(sw_json_require(reply, "base"), "uploads") == 0;
    if (sw_json_close(&document) != SW_OK)
        return SW_OK;
    if (lacks_candidate)
        SW_TRY(sw_services_check(remote, settings->selection.service, settings->selection.selector, error));
    return lacks_base ? sw_services_check(remote, settings->base_service, settings->base_selector, error) : SW_OK;
}

/* Prints the reply, and returns the exit status. */
static int conclude(const diff_settings *settings, sw_slice body, double allowed, sw_error *error)
{
    sw_json_document document;
    sw_json reply = sw_json_open(&document, body, 0, error);
    bool undecided = sw_json_is(sw_json_require(reply, "verdict"), "too_little_data");
    double regression = sw_json_real(sw_json_require(reply, "regression"), 0);
    double resolution = sw_json_real(sw_json_get(reply, "resolution"), INFINITY);
    if (settings->json)
        sw_answer_print_raw(body);
    else if (document.status == SW_OK)
        print_verdict(reply);
    (void)fflush(stdout);
    if (sw_answer_close(&document, error) != SW_OK)
        return SW_EXIT_FAILURE;
    if (!settings->fail_over)
        return 0;
    char part[SW_DIFF_PART_TEXT_SIZE];
    if (regression > allowed)
        return SW_FAIL(error, EXIT_REGRESSED, "the regression is %s, which is over %g%%",
                       sw_diff_describe_part(regression, part), 100 * allowed);
    /* An improvement or a small regression in one function says nothing about the others. */
    if (undecided || resolution > fmax(allowed, SW_DIFF_RESOLUTION_MAX))
        return SW_FAIL(error, EXIT_TOO_LITTLE_DATA, "there is too little data to rule out a regression");
    if (resolution > allowed && !settings->json)
        sw_print_line(stdout,
                      "Note: The widest margin is %.1f%% of the total, so a regression over %g%% may be unseen.",
                      100 * resolution, 100 * allowed);
    return 0;
}

/* Writes a selector for each of the last two releases that the selection has, in the collector's order. */
static sw_status choose_releases(sw_remote *remote, const diff_settings *settings, sw_buffer selectors[SW_SIDES],
                                 sw_error *error)
{
    sw_buffer target = {0};
    sw_buffer_printf(&target, "/v1/labels/" SW_VERSION_LABEL "/values?sort=release&limit=0");
    sw_selection_add_scope(&settings->selection, &target);
    sw_status status = sw_remote_get(remote, &target, error);
    sw_buffer_free(&target);
    SW_TRY(status);

    sw_json_document document;
    sw_slice last[SW_SIDES] = {0};
    SW_JSON_EACH (each, sw_json_require(sw_json_open(&document, sw_buffer_slice(&remote->reply), 0, error), "values")) {
        last[SW_BASE] = last[SW_CANDIDATE];
        last[SW_CANDIDATE] = sw_json_text(each);
    }
    for (size_t side = 0; side < SW_SIDES; side++)
        sw_selector_narrow(settings->selection.selector, SW_VERSION_LABEL, last[side], &selectors[side]);
    if (last[SW_BASE].size && !settings->json)
        sw_print_line(stdout, "Release %.*s against %.*s.", SW_QUOTE(last[SW_CANDIDATE]), SW_QUOTE(last[SW_BASE]));
    SW_TRY(sw_answer_close(&document, error));
    if (last[SW_BASE].size)
        return sw_buffer_text(&selectors[SW_BASE]) && sw_buffer_text(&selectors[SW_CANDIDATE]) ? SW_OK
                                                                                               : SW_FAIL_MEMORY(error);
    SW_TRY(sw_services_check(remote, settings->selection.service, NULL, error));
    return SW_FAIL(error, SW_ERR_NOT_FOUND,
                   "there is nothing to compare with: the selection has fewer than two values of version");
}

static sw_status aim_at_releases(sw_remote *remote, const diff_settings *settings, sw_buffer *target, sw_error *error)
{
    sw_buffer selectors[SW_SIDES] = {0};
    sw_status status = choose_releases(remote, settings, selectors, error);
    if (status == SW_OK) {
        diff_settings chosen = *settings;
        chosen.base_selector = sw_buffer_text(&selectors[SW_BASE]);
        chosen.selection.selector = sw_buffer_text(&selectors[SW_CANDIDATE]);
        sw_buffer_clear(target);
        status = build_target(&chosen, target, error);
    }
    for (size_t side = 0; side < SW_SIDES; side++)
        sw_buffer_free(&selectors[side]);
    return status;
}

static int run(const void *context, const sw_text_list *operands, sw_error *error)
{
    (void)operands;
    const diff_settings *settings = context;
    double allowed = 0;
    sw_buffer target = {0};
    int exit_status = SW_EXIT_USAGE;
    if ((!settings->fail_over || parse_percent("fail-over", settings->fail_over, &allowed, error) == SW_OK) &&
        build_target(settings, &target, error) == SW_OK) {
        sw_remote remote;
        bool answered = sw_remote_open(&remote, &settings->remote, error) == SW_OK &&
                        (has_base(settings) || aim_at_releases(&remote, settings, &target, error) == SW_OK) &&
                        sw_remote_get(&remote, &target, error) == SW_OK &&
                        check_services(&remote, settings, error) == SW_OK;
        exit_status = answered ? conclude(settings, sw_buffer_slice(&remote.reply), allowed, error) : SW_EXIT_FAILURE;
        sw_remote_close(&remote);
    }
    sw_buffer_free(&target);
    return exit_status;
}

const sw_command sw_command_diff = {
    .name = "diff",
    .summary = "Compare two releases, time ranges or cohorts, and give a verdict",
    .description = "Compares a selection with a base, and blames the functions that changed by more than their noise.\n"
                   "Without a base, a cohort is compared with the rest of its samples, and a service's last release\n"
                   "with the one before.\n",
    .examples = "  stackwell diff --service api --selector '{version=\"2\"}' --base-selector '{version=\"1\"}' "
                "--fail-over 2%\n"
                "  stackwell diff --service api --from now-1h --base-from now-25h --base-until now-24h --counter "
                "requests\n"
                "  stackwell diff --service editor --cohort over_budget\n",
    .options = options,
    .option_count = SW_COUNT(options),
    .settings_size = sizeof(diff_settings),
    .run = run,
};
