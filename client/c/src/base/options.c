#include "base/options.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/result.h"
#include "base/system.h"

/* The collector's limits. */
#define LABEL_NAME_BYTES_MAX 256
#define VALUE_BYTES_MAX 2048

#define MICROSECOND INT64_C(1000)
#define MINUTE (60 * SW_SECOND)
#define KIB (INT64_C(1) << 10)
#define MIB (INT64_C(1) << 20)
#define GIB (INT64_C(1) << 30)

typedef struct {
    const char *name;
    int64_t scale;
} unit;

static const unit no_units[] = {{"", 1}, {NULL, 0}};
static const unit time_units[] = {
    {"us", MICROSECOND}, {"ms", SW_MILLISECOND}, {"s", SW_SECOND}, {"m", MINUTE}, {NULL, 0}};
static const unit size_units[] = {{"", 1}, {"B", 1}, {"KiB", KIB}, {"MiB", MIB}, {"GiB", GIB}, {NULL, 0}};

/* A whole number and one of the units. -1 if the text is anything else, or out of range. */
static int64_t parse_quantity(const char *text, const unit *units, int64_t least, int64_t most)
{
    size_t digits = strspn(text, "0123456789");
    while (units->name && strcmp(units->name, text + digits) != 0)
        units++;
    if (!digits || digits > 18 || !units->name)
        return -1;
    int64_t count = strtoll(text, NULL, 10);
    return count <= most / units->scale && count * units->scale >= least ? count * units->scale : -1;
}

static int64_t parse_rate(const char *text)
{
    return parse_quantity(text, no_units, 1, 1000);
}

static int64_t parse_interval(const char *text)
{
    return parse_quantity(text, time_units, 100 * SW_MILLISECOND, 5 * MINUTE);
}

static int64_t parse_wait(const char *text)
{
    return parse_quantity(text, time_units, MICROSECOND, 5 * MINUTE);
}

static int64_t parse_heap_period(const char *text)
{
    return parse_quantity(text, size_units, 1, GIB);
}

static int64_t parse_spool_size(const char *text)
{
    return parse_quantity(text, size_units, 64 * KIB, 4 * GIB);
}

static int64_t parse_flag(const char *text)
{
    if (strcmp(text, "true") == 0 || strcmp(text, "1") == 0)
        return 1;
    return strcmp(text, "false") == 0 || strcmp(text, "0") == 0 ? 0 : -1;
}

/* For what goes into a request's head, where a line break would start a header of its own. */
static int64_t parse_word(const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (*at <= ' ' || *at == 0x7f)
            return -1;
    }
    return *text ? 0 : -1;
}

static int64_t parse_text(const char *text)
{
    return *text && strlen(text) <= VALUE_BYTES_MAX ? 0 : -1;
}

static int64_t parse_later(const char *text)
{
    (void)text;
    return 0;
}

static const struct {
    const char *name;
    const char *variable;
    const char *fallback;
    int64_t (*parse)(const char *text); /* the number that it stands for, or 0; negative if it is not valid */
    const char *expected;
} descriptions[SW_OPTION_COUNT] = {
    [SW_OPTION_SERVER] = {"server", "STACKWELL_SERVER", "http://127.0.0.1:4040", parse_word, "a URL, without spaces"},
    [SW_OPTION_TOKEN] = {"token", "STACKWELL_TOKEN", NULL, parse_word, "one word, without spaces or line breaks"},
    [SW_OPTION_SERVICE] = {"service", "STACKWELL_SERVICE", NULL, parse_text, "1 to 2048 bytes"},
    [SW_OPTION_INSTANCE] = {"instance", "STACKWELL_INSTANCE", NULL, parse_text, "1 to 2048 bytes"},
    [SW_OPTION_LABELS] = {"labels", "STACKWELL_LABELS", NULL, parse_later, ""},
    [SW_OPTION_RATE] = {"rate", "STACKWELL_RATE", "100", parse_rate, "a whole number from 1 to 1000"},
    [SW_OPTION_UPLOAD_INTERVAL] = {"upload_interval", "STACKWELL_UPLOAD_INTERVAL", "10s", parse_interval,
                                   "from 100ms to 5m, as a whole number with ms, s or m"},
    [SW_OPTION_PROXY] = {"proxy", "STACKWELL_PROXY", NULL, parse_word, "a URL, or none"},
    [SW_OPTION_CA_FILE] = {"ca_file", "STACKWELL_CA_FILE", NULL, parse_text, "a path"},
    [SW_OPTION_WALL] = {"wall", "STACKWELL_WALL", "false", parse_flag, "true or false"},
    [SW_OPTION_WALL_RATE] = {"wall_rate", "STACKWELL_WALL_RATE", "20", parse_rate, "a whole number from 1 to 1000"},
    [SW_OPTION_HEAP] = {"heap", "STACKWELL_HEAP", "false", parse_flag, "true or false"},
    [SW_OPTION_HEAP_PERIOD] = {"heap_period", "STACKWELL_HEAP_PERIOD", "512KiB", parse_heap_period,
                               "from 1B to 1GiB, as a whole number with B, KiB, MiB or GiB"},
    [SW_OPTION_CONTENTION] = {"contention", "STACKWELL_CONTENTION", "false", parse_flag, "true or false"},
    [SW_OPTION_CONTENTION_MIN] = {"contention_min", "STACKWELL_CONTENTION_MIN", "100us", parse_wait,
                                  "from 1us to 5m, as a whole number with us, ms, s or m"},
    [SW_OPTION_STEERING] = {"steering", "STACKWELL_STEERING", "true", parse_flag, "true or false"},
    [SW_OPTION_MAX_RATE] = {"max_rate", "STACKWELL_MAX_RATE", "1000", parse_rate, "a whole number from 1 to 1000"},
    [SW_OPTION_SPOOL_DIR] = {"spool_dir", "STACKWELL_SPOOL_DIR", NULL, parse_text, "a path"},
    [SW_OPTION_SPOOL_SIZE] = {"spool_size", "STACKWELL_SPOOL_SIZE", "32MiB", parse_spool_size,
                              "from 64KiB to 4GiB, as a whole number with KiB, MiB or GiB"},
    [SW_OPTION_CRASHES] = {"crashes", "STACKWELL_CRASHES", "false", parse_flag, "true or false"},
};

sw_options *sw_options_create(void)
{
    return calloc(1, sizeof(sw_options));
}

void sw_options_destroy(sw_options *options)
{
    if (!options)
        return;
    for (size_t option = 0; option < SW_OPTION_COUNT; option++)
        free(options->texts[option]);
    for (size_t label = 0; label < options->label_count; label++) {
        free(options->labels[label].name);
        free(options->labels[label].value);
    }
    free(options);
}

static bool replace_text(char **text, const char *value)
{
    char *copy = strdup(value);
    if (!copy)
        return false;
    free(*text);
    *text = copy;
    return true;
}

sw_result sw_options_set_label(sw_options *options, const char *name, const char *value)
{
    if (!options || !name || !value)
        return SW_FAILURE(SW_RESULT_INVALID, "sw_options_set_label was given NULL");
    if (!*name || strlen(name) > LABEL_NAME_BYTES_MAX)
        return SW_FAILURE(SW_RESULT_INVALID, "a label's name must be 1 to %d bytes", LABEL_NAME_BYTES_MAX);
    if (parse_text(value) < 0)
        return SW_FAILURE(SW_RESULT_INVALID, "the label %s must have a value of 1 to %d bytes", name, VALUE_BYTES_MAX);
    if (strcmp(name, "service_name") == 0 || strcmp(name, "instance") == 0)
        return SW_FAILURE(SW_RESULT_INVALID, "the label %s is set by the option service or instance", name);

    for (size_t at = 0; at < options->label_count; at++) {
        if (strcmp(options->labels[at].name, name) == 0)
            return replace_text(&options->labels[at].value, value) ? SW_RESULT_OK : SW_FAILURE_MEMORY();
    }
    if (options->label_count == SW_OPTIONS_LABELS_MAX)
        return SW_FAILURE(SW_RESULT_INVALID, "there are more than %d labels", SW_OPTIONS_LABELS_MAX);
    sw_option_label label = {strdup(name), strdup(value)};
    if (!label.name || !label.value) {
        free(label.name);
        free(label.value);
        return SW_FAILURE_MEMORY();
    }
    options->labels[options->label_count++] = label;
    return SW_RESULT_OK;
}

static char *trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    for (size_t size = strlen(text); size && isspace((unsigned char)text[size - 1]); size--)
        text[size - 1] = '\0';
    return text;
}

static sw_result add_label_list(sw_options *options, const char *list, const char *source)
{
    char *copy = strdup(list);
    sw_result result = copy ? SW_RESULT_OK : SW_FAILURE_MEMORY();
    for (char *rest = copy; rest && result == SW_RESULT_OK;) {
        char *name = trim(strsep(&rest, ","));
        char *equals = strchr(name, '=');
        if (equals) {
            *equals = '\0';
            result = sw_options_set_label(options, trim(name), trim(equals + 1));
        } else if (*name) {
            result = SW_FAILURE(SW_RESULT_INVALID,
                                "%s must be NAME=VALUE pairs with commas between: \"%.100s\" has no =", source, name);
        }
    }
    free(copy);
    return result;
}

static sw_result check_label_list(const char *list, const char *source)
{
    sw_options *scratch = sw_options_create();
    sw_result result = scratch ? add_label_list(scratch, list, source) : SW_FAILURE_MEMORY();
    sw_options_destroy(scratch);
    return result;
}

/* `source` is the name under which the user gave the value. Messages leave out the value, which may be secret. */
static sw_result set(sw_options *options, sw_option option, const char *value, const char *source)
{
    int64_t number = descriptions[option].parse(value);
    if (number < 0)
        return SW_FAILURE(SW_RESULT_INVALID, "%s must be %s", source, descriptions[option].expected);
    sw_result result = option == SW_OPTION_LABELS ? check_label_list(value, source) : SW_RESULT_OK;
    if (result != SW_RESULT_OK)
        return result;
    if (!replace_text(&options->texts[option], value))
        return SW_FAILURE_MEMORY();
    options->numbers[option] = number;
    return SW_RESULT_OK;
}

sw_result sw_options_set(sw_options *options, const char *name, const char *value)
{
    if (!options || !name || !value)
        return SW_FAILURE(SW_RESULT_INVALID, "sw_options_set was given NULL");
    for (sw_option option = 0; option < SW_OPTION_COUNT; option++) {
        if (strcmp(descriptions[option].name, name) == 0)
            return set(options, option, value, name);
    }
    return SW_FAILURE(SW_RESULT_INVALID, "there is no option called \"%.100s\"", name);
}

sw_result sw_options_set_transport(sw_options *options, const sw_transport *transport)
{
    if (!options || (transport && !transport->send))
        return SW_FAILURE(SW_RESULT_INVALID, "sw_options_set_transport was given no options, or no send function");
    options->transport = transport ? *transport : (sw_transport){0};
    return SW_RESULT_OK;
}

static sw_result set_default(sw_options *options, sw_option option)
{
    const char *value = descriptions[option].fallback;
    char instance[HOST_NAME_MAX + 16];
    if (option == SW_OPTION_SERVICE)
        value = *program_invocation_short_name ? program_invocation_short_name : "unnamed";
    if (option == SW_OPTION_INSTANCE) {
        char host[HOST_NAME_MAX + 1] = "";
        gethostname(host, sizeof host - 1);
        snprintf(instance, sizeof instance, "%s:%d", host, (int)getpid());
        value = instance;
    }
    return value ? set(options, option, value, descriptions[option].name) : SW_RESULT_OK;
}

static sw_result settle_option(sw_options *options, sw_option option, const char *given)
{
    if (given)
        return set(options, option, given, descriptions[option].name);
    const char *variable = descriptions[option].variable;
    const char *value = secure_getenv(variable);
    return value && *value ? set(options, option, value, variable) : set_default(options, option);
}

sw_result sw_options_settle(const sw_options *given, sw_options **settled)
{
    *settled = NULL;
    sw_options *options = sw_options_create();
    if (!options)
        return SW_FAILURE_MEMORY();
    if (given)
        options->transport = given->transport;
    sw_result result = SW_RESULT_OK;
    for (sw_option option = 0; option < SW_OPTION_COUNT && result == SW_RESULT_OK; option++)
        result = settle_option(options, option, given ? given->texts[option] : NULL);
    if (result == SW_RESULT_OK && options->texts[SW_OPTION_LABELS])
        result = add_label_list(options, options->texts[SW_OPTION_LABELS], "labels");
    for (size_t at = 0; given && at < given->label_count && result == SW_RESULT_OK; at++)
        result = sw_options_set_label(options, given->labels[at].name, given->labels[at].value);

    if (result == SW_RESULT_OK)
        *settled = options;
    else
        sw_options_destroy(options);
    return result;
}

void sw_options_export(const sw_options *options, sw_bytes *variables)
{
    for (sw_option option = 0; option < SW_OPTION_COUNT; option++) {
        if (option == SW_OPTION_INSTANCE || !options->texts[option])
            continue;
        sw_bytes_append(variables, descriptions[option].variable, strlen(descriptions[option].variable));
        sw_bytes_append(variables, "=", 1);
        sw_bytes_append(variables, options->texts[option], strlen(options->texts[option]) + 1);
    }
}
