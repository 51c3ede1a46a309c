#include "cli/crash_text.h"

#include <math.h>

#include "base/clock.h"
#include "cli/answer.h"
#include "cli/terminal.h"

#define FRAMES_MAX 50

/* Prints nothing for a value that is not set. One that is no string is printed as JSON. */
static void print_value(const char *before, sw_json value)
{
    if (!sw_json_is_set(value))
        return;
    fputs(before, stdout);
    sw_print_escaped(sw_json_kind_of(value) == SW_JSON_STRING ? sw_json_text(value) : sw_json_raw(value), stdout);
}

static void print_member(const char *before, sw_json object, const char *name)
{
    print_value(before, sw_json_get(object, name));
}

static void print_fact(const char *title, sw_json object, const char *name)
{
    if (!sw_json_is_set(sw_json_get(object, name)))
        return;
    printf("%-12s", title);
    print_member(" ", object, name);
    putchar('\n');
}

static void print_pairs(const char *indent, sw_json pairs)
{
    SW_JSON_EACH_MEMBER (pair, pairs) {
        if (!sw_json_is_set(pair.value))
            continue;
        fputs(indent, stdout);
        sw_print_escaped(pair.name, stdout);
        print_value(" = ", pair.value);
        putchar('\n');
    }
}

static void print_section(const char *title, sw_json crash, const char *name)
{
    if (sw_json_first_member(sw_json_get(crash, name)).value.at)
        printf("\n%s\n", title);
    print_pairs("  ", sw_json_get(crash, name));
}

/* To the second; or "-". */
static const char *time_of(sw_json object, const char *name, char out[SW_TIME_TEXT_SIZE])
{
    int64_t time_ns = sw_json_integer(sw_json_get(object, name), 0);
    return time_ns > 0 ? sw_time_format(time_ns - time_ns % SW_SECOND, out) : "-";
}

/* A count of none is a count of what was not reported. */
static void print_count(int width, sw_json object, const char *name)
{
    char text[SW_AMOUNT_TEXT_SIZE];
    double count = sw_answer_number(object, name);
    printf("%*s", width, count > 0 ? sw_amount_format(count, sw_text(""), text) : "-");
}

static void print_rest(sw_json reply, const char *count, const char *list)
{
    double more = sw_answer_number(reply, count) - (double)sw_json_count(sw_json_get(reply, list));
    if (more > 0)
        printf("... and %.0f more; --limit 0 shows all.\n", more);
    sw_answer_print_coverage(reply);
}

void sw_crash_print_groups(sw_json reply)
{
    sw_json groups = sw_json_require(reply, "groups");
    if (sw_json_first(groups).at)
        printf("%-32s  %-8s %9s %7s  %-20s  %s\n", "GROUP", "STATE", "CRASHES", "USERS", "LAST SEEN", "SERVICE: TITLE");
    else if (!sw_json_failed(reply))
        puts("No crashes match.");
    SW_JSON_EACH (group, groups) {
        char time[SW_TIME_TEXT_SIZE];
        print_member("", group, "id");
        print_member("  ", group, "state");
        print_count(18 - (int)SW_MIN(sw_answer_text(group, "state").size, 8), group, "count");
        print_count(8, group, "users");
        printf("  %-20s", time_of(group, "last_seen_ns", time));
        print_member("  ", group, "service_name");
        print_member(": ", group, "title");
        putchar('\n');
    }
    print_rest(reply, "group_count", "groups");
}

static void print_state(sw_json group)
{
    print_member("", group, "state");
    print_member(" in ", group, "resolved_in");
    puts(sw_json_is_set(sw_json_get(group, "returned_ns")) ? " (it came back)" : "");
}

void sw_crash_print_state(sw_json group)
{
    print_value("", sw_json_require(group, "id"));
    fputs(": ", stdout);
    print_state(group);
}

static void print_counts(sw_json list, const char *name)
{
    const char *separator = " ";
    SW_JSON_EACH (each, list) {
        print_member(separator, each, name);
        printf(" (%.0f)", sw_answer_number(each, "count"));
        separator = ", ";
    }
    putchar('\n');
}

static void print_grouping(sw_json grouping)
{
    print_fact("Grouped by", grouping, "rule");
    print_fact("Fingerprint", grouping, "fingerprint");
    SW_JSON_EACH (exception, sw_json_get(grouping, "exceptions")) {
        if (!sw_json_flag(sw_json_get(exception, "counts")))
            continue;
        printf("%12s", "");
        print_member(" ", exception, "name");
        print_member(": ", exception, "message");
        const char *separator = " in ";
        SW_JSON_EACH (frame, sw_json_get(exception, "code_frames")) {
            print_member(separator, frame, "counts_as");
            separator = " < ";
        }
        putchar('\n');
    }
}

void sw_crash_print_group(sw_json group)
{
    char time[SW_TIME_TEXT_SIZE];
    print_value("", sw_json_require(group, "title"));
    putchar('\n');
    print_fact("Group", group, "id");
    print_fact("Service", group, "service_name");
    printf("%-13s", "State");
    print_state(group);
    print_fact("Note", group, "note");
    print_fact("Crashes", group, "count");
    if (sw_answer_number(group, "users") > 0)
        print_fact("Users", group, "users");
    printf("%-13s%s", "First seen", time_of(group, "first_seen_ns", time));
    print_member(", in ", group, "first_release");
    printf("\n%-13s%s\n", "Last seen", time_of(group, "last_seen_ns", time));
    SW_JSON_EACH (merged, sw_json_get(group, "merged")) {
        print_member("Merged       ", merged, "id");
        print_member(" ", merged, "title");
        putchar('\n');
    }
    print_grouping(sw_json_get(group, "grouping"));
    SW_JSON_EACH (tag, sw_json_get(group, "tags")) {
        print_member("Tag          ", tag, "name");
        putchar(':');
        print_counts(sw_json_get(tag, "values"), "value");
    }
    sw_answer_print_coverage(group);
}

static void print_frame(sw_json frame)
{
    print_member("  ", frame, sw_json_is_set(sw_json_get(frame, "function")) ? "function" : "offset");
    print_member("  ", frame, "file");
    print_member(":", frame, "line");
    print_member("  in ", frame, "module");
    putchar('\n');
    sw_json source = sw_json_get(frame, "source");
    double number = sw_answer_number(source, "first_line");
    SW_JSON_EACH (line, sw_json_get(source, "lines")) {
        if (number++ == sw_answer_number(frame, "line")) {
            print_value("    > ", line);
            putchar('\n');
        }
    }
    print_pairs("      ", sw_json_get(frame, "variables"));
}

/* The crashed thread and the causes. */
static void print_stacks(sw_json threads)
{
    SW_JSON_EACH (thread, threads) {
        bool is_cause = sw_json_flag(sw_json_get(thread, "cause"));
        if (!is_cause && !sw_json_flag(sw_json_get(thread, "crashed")))
            continue;
        fputs(is_cause ? "\nCaused by" : "\nStack, innermost first", stdout);
        print_member(is_cause ? " " : ", of ", thread, "name");
        putchar('\n');
        size_t count = 0;
        SW_JSON_EACH (frame, sw_json_get(thread, "code_frames")) {
            if (count++ < FRAMES_MAX)
                print_frame(frame);
        }
        if (count > FRAMES_MAX)
            printf("  ... and %zu more; --json shows all.\n", count - FRAMES_MAX);
    }
}

void sw_crash_print(sw_json crash)
{
    char time[SW_TIME_TEXT_SIZE];
    sw_json threads = sw_json_require(crash, "threads");
    print_fact("Crash", crash, "id");
    print_fact("Group", sw_json_get(crash, "group"), "id");
    printf("%-13s%s\n", "Time", time_of(crash, "time_ns", time));
    print_fact("Type", crash, "name");
    print_fact("Message", crash, "message");
    print_fact("Handled", crash, "handled");
    print_stacks(threads);
    print_section("Labels", crash, "labels");
    print_section("Annotations", crash, "annotations");
    print_section("User", crash, "user");
    print_section("Request", crash, "request");
    print_section("Extra", crash, "extra");
    if (sw_json_first(sw_json_get(crash, "breadcrumbs")).at)
        puts("\nBreadcrumbs");
    SW_JSON_EACH (crumb, sw_json_get(crash, "breadcrumbs")) {
        printf("  %s", time_of(crumb, "time_ns", time));
        print_member("  ", crumb, "category");
        print_member("  ", crumb, "message");
        print_member("  ", crumb, "data");
        putchar('\n');
    }
}

/* Rounded down, so that only a release without crashes has 100%. */
static void print_crash_free(sw_json release, const char *name)
{
    if (sw_json_is_set(sw_json_get(release, name)))
        printf("%11.2f%%", floor(sw_answer_number(release, name) * 1e4 + 1e-9) / 100);
    else
        printf("%12s", "-");
}

void sw_crash_print_health(sw_json reply)
{
    sw_json releases = sw_json_require(reply, "releases");
    if (sw_json_first(releases).at)
        printf("%12s%12s%12s%12s  %s\n", "SESSIONS", "CRASH-FREE", "USERS", "CRASH-FREE", "SERVICE: RELEASE");
    else if (!sw_json_failed(reply))
        puts("No sessions match.");
    SW_JSON_EACH (release, releases) {
        print_count(12, release, "sessions");
        print_crash_free(release, "crash_free_sessions");
        print_count(12, release, "users");
        print_crash_free(release, "crash_free_users");
        print_member("  ", release, "service_name");
        print_member(": ", release, "version");
        puts(sw_json_is(sw_json_get(release, "source"), "instances") ? " (instances)" : "");
    }
    print_rest(reply, "release_count", "releases");
}
