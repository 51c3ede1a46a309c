#include "cli/options.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/quantity.h"
#include "cli/input.h"

#define CONFIG_BYTES_MAX ((size_t)1 << 20)
#define NO_BREAK_SPACE "\xC2\xA0" /* comes with lines that were copied from a web page */
#define HELP_COLUMN 32
#define HELP_WIDTH 110

/* The strongest first. */
typedef enum {
    UNSET,
    COMMAND_LINE,
    ENVIRONMENT,
    CONFIG_FILE,
    FALLBACK,
} option_source;

typedef struct {
    sw_invocation *invocation;
    option_source source;  /* the one that is being read */
    option_source *set_by; /* for each option */
    sw_error *error;
} parser;

static void *member_of(const sw_invocation *invocation, const sw_option *option)
{
    return (char *)invocation->settings + option->offset;
}

static bool names_match(sw_slice given, const char *name)
{
    size_t same = 0;
    while (same < given.size && name[same] && (given.data[same] == '_' ? '-' : tolower(given.data[same])) == name[same])
        same++;
    return same == given.size && !name[same];
}

static const sw_option *find_option(const sw_command *command, sw_slice name)
{
    for (size_t i = 0; i < command->option_count; i++) {
        if (names_match(name, command->options[i].name))
            return &command->options[i];
    }
    return NULL;
}

static bool is_about_remote(const sw_option *option)
{
    return strcmp(option->name, "server") == 0 || strcmp(option->name, "token") == 0 ||
           strcmp(option->name, "ca-file") == 0;
}

static sw_status assign(parser *in, const sw_option *option, sw_slice value)
{
    const sw_command *command = in->invocation->command;
    option_source *set_by = &in->set_by[option - command->options];
    if (*set_by != UNSET && *set_by != in->source)
        return SW_OK;
    if (command->is_destructive && in->source != COMMAND_LINE && strcmp(option->name, "yes") == 0)
        return SW_FAIL(in->error, SW_ERR_MALFORMED, "--yes is taken only on the command line");
    bool selects = command->is_destructive && option->kind == SW_OPTION_TEXT && !is_about_remote(option);
    if (selects && value.size == 0)
        return SW_FAIL(in->error, SW_ERR_MALFORMED, "it cannot be empty");
    if (selects && *set_by == in->source)
        return SW_FAIL(in->error, SW_ERR_MALFORMED, "it can be given only once");
    *set_by = in->source;
    void *member = member_of(in->invocation, option);
    switch (option->kind) {
    case SW_OPTION_FLAG:
        return sw_parse_flag(value, member, in->error);
    case SW_OPTION_COUNT:
        return sw_parse_integer(value, 0, INT64_MAX, member, in->error);
    case SW_OPTION_DURATION:
        return sw_parse_duration(value, member, in->error);
    case SW_OPTION_SIZE_OR_AUTO:
        *(uint64_t *)member = SW_SIZE_AUTO;
        return sw_slice_is_word(value, "auto") ? SW_OK : sw_parse_size(value, member, in->error);
    case SW_OPTION_SIZE:
        return sw_parse_size(value, member, in->error);
    default:
        break;
    }
    char *copy = (char *)sw_arena_copy(&in->invocation->arena, value).data;
    for (char *at = copy; option->kind == SW_OPTION_WORD && at && *at; at++)
        *at = (char)tolower((unsigned char)*at);
    if (!copy || (option->kind == SW_OPTION_LIST && !SW_VEC_PUSH((sw_text_list *)member, copy)))
        return SW_FAIL_MEMORY(in->error);
    if (option->kind != SW_OPTION_LIST)
        *(const char **)member = *copy ? copy : NULL;
    return SW_OK;
}

/* Takes "--name", "--name=value" or "--name value", and leaves `*arguments` at the last word that it used. */
static sw_status take_option(parser *in, char *const **arguments)
{
    const char *word = **arguments;
    const char *equals = strchrnul(word, '=');
    sw_slice name = sw_slice_after(sw_slice_of(word, (size_t)(equals - word)), word[1] == '-' ? 2 : 0);
    const sw_option *option = find_option(in->invocation->command, name);
    if (!option && !sw_slice_is(name, "config"))
        return SW_FAIL(in->error, SW_ERR_MALFORMED, "there is no option %.*s", (int)(equals - word), word);

    const char *value = "true";
    if (*equals)
        value = equals + 1;
    else if (!option || option->kind != SW_OPTION_FLAG)
        value = (*arguments)[1] && strncmp((*arguments)[1], "--", 2) != 0 ? *++*arguments : NULL;
    if (!value)
        return SW_FAIL(in->error, SW_ERR_MALFORMED, "%s needs a value", word);
    if (!option) {
        in->invocation->config = value;
        return SW_OK;
    }
    SW_TRY_AT(assign(in, option, sw_text(value)), in->error, "--%s", option->name);
    return SW_OK;
}

static sw_status read_arguments(parser *in, char *const *arguments)
{
    sw_invocation *invocation = in->invocation;
    for (bool only_operands = false; *arguments && !invocation->wants_help; arguments++) {
        const char *word = *arguments;
        if (only_operands || word[0] != '-' || word[1] == '\0') {
            if (!invocation->command->operands)
                return SW_FAIL(in->error, SW_ERR_MALFORMED, "\"%.*s\" is not an option, and only options are taken",
                               (int)strcspn(word, "="), word);
            if (!SW_VEC_PUSH(&invocation->operands, word))
                return SW_FAIL_MEMORY(in->error);
        } else if (strcmp(word, "--") == 0) {
            only_operands = true;
        } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
            invocation->wants_help = true;
        } else {
            SW_TRY(take_option(in, &arguments));
        }
    }
    return SW_OK;
}

static sw_status read_variable(parser *in, const sw_option *option)
{
    char variable[64];
    snprintf(variable, sizeof variable, "STACKWELL_%s", option->name);
    for (char *at = variable; *at; at++)
        *at = (char)(*at == '-' ? '_' : toupper((unsigned char)*at));
    for (const char *text = getenv(variable); text && *(text += strspn(text, "\r\n"));) {
        size_t size = strcspn(text, "\r\n");
        SW_TRY_AT(assign(in, option, sw_slice_of(text, size)), in->error, "%s", variable);
        text += size;
    }
    return SW_OK;
}

static sw_slice trimmed(const char *start, const char *end)
{
    static const char *const spaces[] = {" ", "\t", "\v", "\f", NO_BREAK_SPACE};
    sw_slice text = sw_slice_of(start, (size_t)(end - start));
    for (size_t before = SIZE_MAX; text.size < before;) {
        before = text.size;
        for (size_t i = 0; i < SW_COUNT(spaces); i++) {
            if (sw_slice_starts_with(text, spaces[i]))
                text = sw_slice_after(text, strlen(spaces[i]));
            if (sw_slice_ends_with(text, spaces[i]))
                text.size -= strlen(spaces[i]);
        }
    }
    return text;
}

/* A secret, a label's or property's value, or a name that the user chose. */
static bool is_free_text(const sw_option *option)
{
    static const char *const placeholders[] = {"KEY", "TOKEN", "NAME"};
    for (size_t i = 0; option->placeholder && i < SW_COUNT(placeholders); i++) {
        if (strstr(option->placeholder, placeholders[i]))
            return true;
    }
    return false;
}

/* A "#" that stands apart starts a comment, and one inside a word does not. In between is "a #b", which is a comment
 * unless it reads as a number, as in "disk #2", or the option's value could be any text. */
static bool starts_comment(const sw_option *option, sw_slice text, size_t at)
{
    bool ends_word = at + 1 == text.size || isspace(text.data[at + 1]);
    if (text.data[at] != '#' || (at > 0 && !isspace(text.data[at - 1])))
        return false;
    if (at == 0 || ends_word)
        return ends_word;
    if (text.data[at - 1] == '\t' || (at > 1 && isspace(text.data[at - 2])))
        return true;
    bool is_text = option->kind == SW_OPTION_TEXT || option->kind == SW_OPTION_LIST;
    return !is_text || (!is_free_text(option) && !isdigit(text.data[at + 1]));
}

/* The value in what follows the "=", without its quotes and its comment. */
static sw_slice config_value(const sw_option *option, sw_slice text)
{
    const char *start = (const char *)text.data;
    for (size_t end = 1; text.size && (*start == '"' || *start == '\'') && end < text.size; end++) {
        if (start[end] != *start)
            continue;
        sw_slice rest = trimmed(start + end + 1, start + text.size);
        /* Quotes have no escapes, so one that a "#" follows at once may be part of a value that goes on. */
        if (rest.size == 0 || (rest.data[0] == '#' && (isspace(text.data[end + 1]) || start[text.size - 1] != *start)))
            return sw_slice_of(start + 1, end - 1);
    }
    for (size_t at = 0; at < text.size; at++) {
        /* A selector has quotes of its own. */
        const uint8_t *closing = start[at] == '"' ? memchr(text.data + at + 1, '"', text.size - at - 1) : NULL;
        if (closing)
            at = (size_t)(closing - text.data);
        else if (starts_comment(option, text, at))
            return trimmed(start, start + at);
    }
    return text;
}

static sw_status read_config_line(parser *in, sw_slice line)
{
    if (line.size == 0 || line.data[0] == '#')
        return SW_OK;
    const char *start = (const char *)line.data;
    const char *equals = memchr(start, '=', line.size);
    if (!equals)
        return SW_FAIL(in->error, SW_ERR_MALFORMED, "it is not NAME = VALUE");
    sw_slice name = trimmed(start + strspn(start, "-"), equals);
    const sw_command *command = in->invocation->command;
    const sw_option *option = find_option(command, name);
    if (!option)
        return SW_FAIL(in->error, SW_ERR_MALFORMED, "%s has no option \"%.*s\"", command->name, SW_QUOTE(name));
    sw_slice value = config_value(option, trimmed(equals + 1, start + line.size));
    SW_TRY_AT(assign(in, option, value), in->error, "%s", option->name);
    return SW_OK;
}

static sw_status read_config_text(parser *in, sw_buffer *content)
{
    const char *text = sw_buffer_text(content);
    if (!text)
        return SW_FAIL_MEMORY(in->error);
    if (strlen(text) != content->size)
        return SW_FAIL(in->error, SW_ERR_MALFORMED, "it is not UTF-8 text");
    if (sw_slice_starts_with(sw_text(text), "\xEF\xBB\xBF"))
        text += 3;
    for (size_t number = 1; *text; number++) {
        const char *end = text + strcspn(text, "\r\n");
        SW_TRY_AT(read_config_line(in, trimmed(text, end)), in->error, "line %zu", number);
        text = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
    }
    return SW_OK;
}

static sw_status read_config(parser *in)
{
    const char *path = in->invocation->config ? in->invocation->config : getenv("STACKWELL_CONFIG");
    in->invocation->config = path && *path ? path : NULL;
    if (!path || !*path)
        return SW_OK;
    sw_buffer content = {0};
    sw_status status = sw_input_read(path, CONFIG_BYTES_MAX, &content, in->error);
    if (status == SW_OK)
        status = read_config_text(in, &content);
    if (status != SW_OK)
        sw_error_locate(in->error, "%s", path);
    sw_buffer_free(&content);
    return status;
}

static sw_status read_sources(parser *in, char *const *arguments)
{
    const sw_command *command = in->invocation->command;
    in->source = COMMAND_LINE;
    SW_TRY(read_arguments(in, arguments));
    if (in->invocation->wants_help)
        return SW_OK;
    in->source = ENVIRONMENT;
    for (size_t i = 0; i < command->option_count; i++)
        SW_TRY(read_variable(in, &command->options[i]));
    in->source = CONFIG_FILE;
    SW_TRY(read_config(in));
    in->source = FALLBACK;
    for (size_t i = 0; i < command->option_count; i++) {
        if (command->options[i].fallback)
            SW_TRY(assign(in, &command->options[i], sw_text(command->options[i].fallback)));
    }
    return SW_OK;
}

sw_status sw_invocation_parse(sw_invocation *invocation, const sw_command *command, char *const *arguments,
                              sw_error *error)
{
    *invocation =
        (sw_invocation){.command = command, .arguments = arguments, .settings = sw_alloc(1, command->settings_size)};
    parser in = {
        .invocation = invocation, .set_by = sw_alloc(command->option_count, sizeof *in.set_by), .error = error};
    sw_status status = invocation->settings && in.set_by ? read_sources(&in, arguments) : SW_FAIL_MEMORY(error);
    sw_free(in.set_by);
    return status;
}

void sw_invocation_free(sw_invocation *invocation)
{
    for (size_t i = 0; invocation->settings && i < invocation->command->option_count; i++) {
        const sw_option *option = &invocation->command->options[i];
        if (option->kind == SW_OPTION_LIST)
            SW_VEC_FREE((sw_text_list *)member_of(invocation, option));
    }
    sw_free(invocation->settings);
    SW_VEC_FREE(&invocation->operands);
    sw_arena_free(&invocation->arena);
}

static bool texts_differ(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) != 0 : a != b;
}

static bool lists_differ(const sw_text_list *a, const sw_text_list *b)
{
    bool differ = a->count != b->count;
    for (size_t i = 0; !differ && i < a->count; i++)
        differ = texts_differ(a->items[i], b->items[i]);
    return differ;
}

bool sw_option_differs(const sw_option *option, const sw_invocation *a, const sw_invocation *b)
{
    const void *first = member_of(a, option);
    const void *second = member_of(b, option);
    if (option->kind == SW_OPTION_LIST)
        return lists_differ(first, second);
    if (option->kind == SW_OPTION_TEXT || option->kind == SW_OPTION_WORD)
        return texts_differ(*(const char *const *)first, *(const char *const *)second);
    return memcmp(first, second, option->kind == SW_OPTION_FLAG ? sizeof(bool) : sizeof(uint64_t)) != 0;
}

static void print_option(const sw_option *option, FILE *out)
{
    char text[512];
    snprintf(text, sizeof text, "%s%s%s%s%s", option->help, option->kind == SW_OPTION_LIST ? "; repeatable" : "",
             option->fallback ? " (default " : "", option->fallback ? option->fallback : "",
             option->fallback ? ")" : "");
    int column = fprintf(out, "  --%s %s", option->name, option->placeholder ? option->placeholder : "");
    for (const char *word = text; *word; word += strspn(word, " ")) {
        int size = (int)strcspn(word, " ");
        if (column + 1 + size > HELP_WIDTH) {
            fputc('\n', out);
            column = 0;
        }
        column += fprintf(out, "%*s%.*s", SW_MAX(HELP_COLUMN - column, 1), "", size, word);
        word += size;
    }
    fputc('\n', out);
}

void sw_command_print_help(const sw_command *command, FILE *out)
{
    fprintf(out, "Usage: stackwell %s [OPTION...]%s%s\n\n%s\nOptions:\n", command->name, command->operands ? " " : "",
            command->operands ? command->operands : "", command->description);
    for (size_t i = 0; i < command->option_count; i++) {
        if (command->options[i].help)
            print_option(&command->options[i], out);
    }
    print_option(&(sw_option){.name = "config", .placeholder = "FILE", .help = "read NAME = VALUE lines of options"},
                 out);
    fprintf(out, "\nEach option is also an environment variable: --some-name is STACKWELL_SOME_NAME.\n\nExamples:\n%s",
            command->examples);
}
