#include "formats/common/java_names.h"

#include <ctype.h>

/* The size of the name up to the end of the mark of a generated class, or 0 if it has none. */
static size_t lasting_size(sw_slice name)
{
    static const char *const marks[] = {"$$Lambda",
                                        "$$EnhancerBySpringCGLIB$$",
                                        "reflect/GeneratedMethodAccessor",
                                        "reflect.GeneratedMethodAccessor",
                                        "LambdaForm$MH",
                                        "LambdaForm$DMH"};
    for (size_t i = 0; name.size && i < SW_COUNT(marks); i++) {
        const uint8_t *found = memmem(name.data, name.size, marks[i], strlen(marks[i]));
        if (found)
            return (size_t)(found - name.data) + strlen(marks[i]);
    }
    return 0;
}

void sw_java_put_class(sw_slice name, sw_buffer *out)
{
    size_t size = lasting_size(name);
    sw_buffer_put(out, size ? sw_slice_of(name.data, size) : name);
    if (size)
        sw_buffer_put_byte(out, '_');
}

static bool is_numbered_at(sw_slice name, size_t at)
{
    return at + 1 < name.size && name.data[at] && strchr("$./+_", name.data[at]) && isdigit(name.data[at + 1]);
}

/* Where the class ends in a function's name, or 0 if nothing in it changes between runs. No method's name starts with
 * a digit, so each part that does still belongs to the class. */
static size_t generated_class_size(sw_slice name)
{
    /* This runs for every function of every upload, and nearly all stop here. */
    if (name.size == 0 || (!memchr(name.data, '$', name.size) && !sw_slice_starts_with(name, "jdk") &&
                           !sw_slice_starts_with(name, "sun")))
        return 0;
    size_t start = lasting_size(name);
    size_t end = start;
    if (start == 0 || start == name.size || !(isxdigit(name.data[end]) || is_numbered_at(name, end)))
        return 0;
    while (end < name.size && (isalnum(name.data[end]) || name.data[end] == '$' || is_numbered_at(name, end)))
        end++;
    return end;
}

void sw_java_settle_names(sw_recording *recording)
{
    sw_symbols *symbols = &recording->interner.symbols;
    SW_VEC(sw_id) renamed = {0}; /* by string, so that functions which share a name share the work */
    sw_buffer lasting = {0};
    for (size_t i = 1; i < symbols->functions.count && !sw_recording_failed(recording); i++) {
        sw_function *function = &symbols->functions.items[i];
        sw_id old = function->name;
        if (old >= symbols->strings.count)
            continue;
        if (old >= renamed.count || !renamed.items[old]) {
            sw_slice name = sw_symbols_string(symbols, old);
            size_t size = generated_class_size(name);
            if (size == 0)
                continue;
            sw_buffer_clear(&lasting);
            sw_java_put_class(sw_slice_of(name.data, size), &lasting);
            sw_buffer_put(&lasting, sw_slice_after(name, size));
            if (lasting.failed || !SW_VEC_EXTEND(&renamed, (size_t)old + 1)) {
                sw_recording_fail(recording);
                break;
            }
            renamed.items[old] = sw_recording_string(recording, sw_buffer_slice(&lasting));
        }
        function->name = renamed.items[old];
        function->system_name = 0;
    }
    SW_VEC_FREE(&renamed);
    sw_buffer_free(&lasting);
}
