#include "crash/grouping/fingerprint.h"

#include "model/crash_words.h"
#include "model/labels.h"
#include "model/names.h"

/* A fingerprint may name one long value many times. */
#define VARIABLES_MAX 64

/* Sentry shows an event's release, environment and server as tags too. */
static sw_slice tag_of(const sw_crash_facts *facts, sw_slice key, char digits[SW_ATTRIBUTE_TEXT_SIZE])
{
    const sw_attribute *found = sw_attribute_find(facts->symbols, facts->annotations, key);
    if (found)
        return sw_attribute_text(facts->symbols, found, digits);
    if (sw_slice_is(key, "release"))
        key = sw_text(SW_VERSION_LABEL);
    else if (sw_slice_is(key, "server_name"))
        key = sw_text(SW_INSTANCE_LABEL);
    return sw_labels_find(facts->labels, key);
}

/* False if there is no such variable. */
static bool put_variable(const sw_crash_facts *facts, const sw_crash_frame *top, sw_slice name, sw_buffer *out)
{
    const sw_crash_exception *thrown = &facts->exceptions.items[0];
    const struct {
        const char *const *names;
        sw_slice value;
    } variables[] = {
        {SW_WORDS("type", "error.type"), thrown->name},
        {SW_WORDS("value", "error.value", "message"), thrown->message},
        {SW_WORDS("function", "stack.function"), top->function},
        {SW_WORDS("module", "stack.module"), top->scope},
        {SW_WORDS("package", "stack.package"), top->module},
        {SW_WORDS("path", "stack.abs_path"), top->file},
        {SW_WORDS("stack.filename"), sw_path_file_name(top->file)},
    };
    for (size_t i = 0; i < SW_COUNT(variables); i++) {
        if (sw_name_is_any(name, variables[i].names)) {
            sw_buffer_put(out, variables[i].value);
            return true;
        }
    }
    sw_slice key = sw_name_without_prefix(name, "tags.");
    if (key.size == name.size && !sw_name_is_any(name, SW_WORDS("transaction", "level", "logger", "release")))
        return false;
    char digits[SW_ATTRIBUTE_TEXT_SIZE];
    sw_buffer_put(out, tag_of(facts, key, digits));
    return true;
}

static sw_slice trimmed(sw_slice text)
{
    while (sw_slice_starts_with(text, " "))
        text = sw_slice_after(text, 1);
    while (sw_slice_ends_with(text, " "))
        text.size--;
    return text;
}

bool sw_fingerprint_fill(const sw_crash_facts *facts, const sw_crash_frame *top, sw_buffer *out)
{
    static const sw_crash_frame none;
    bool has_default = false;
    sw_slice rest = facts->fingerprint;
    for (size_t count = 0; rest.size && count < VARIABLES_MAX; count++) {
        const uint8_t *open = memmem(rest.data, rest.size, "{{", 2);
        const uint8_t *close = open ? memmem(open, rest.size - (size_t)(open - rest.data), "}}", 2) : NULL;
        if (!close)
            break;
        sw_buffer_put(out, sw_slice_of(rest.data, (size_t)(open - rest.data)));
        sw_slice name = trimmed(sw_slice_of(open + 2, (size_t)(close - open) - 2));
        has_default |= sw_slice_is(name, "default");
        if (sw_slice_is(name, "default"))
            sw_buffer_put(out, sw_text(SW_DEFAULT_FINGERPRINT));
        else if (!put_variable(facts, top ? top : &none, name, out))
            sw_buffer_put(out, sw_slice_of(open, (size_t)(close - open) + 2));
        rest = sw_slice_after(rest, (size_t)(close - rest.data) + 2);
    }
    sw_buffer_put(out, rest);
    return has_default;
}
