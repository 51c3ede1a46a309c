#include "symbols/proguard/lookup.h"

#include "base/search.h"
#include "model/limits.h"

/* An ambiguous name lists this many methods, and then "etc". */
#define ALTERNATIVES_MAX 4

/* The lines of a map that a given function could be. */
typedef struct {
    const sw_index *index;
    const sw_java_class *holder; /* NULL if the map lacks it */
    const sw_java_method *first;
    const sw_java_method *end;
    sw_slice method;
    sw_slice generated; /* what the JVM added to the name of the class that holds a lambda */
    bool has_slashes;
} candidates;

static sw_slice text_of(const sw_index *index, uint32_t number)
{
    return sw_index_string(&index->names.strings, number);
}

static const sw_java_class *find_class(const sw_index *index, sw_slice name)
{
    const sw_java_class *classes = index->maps.classes.items;
    SW_SEARCH(at, 0, index->maps.classes.count, sw_slice_compare(text_of(index, classes[at].obfuscated), name) < 0);
    return at < index->maps.classes.count && sw_slice_equal(text_of(index, classes[at].obfuscated), name) ? &classes[at]
                                                                                                          : NULL;
}

sw_slice sw_proguard_class(const sw_index *index, sw_slice obfuscated)
{
    const sw_java_class *found = find_class(index, obfuscated);
    return text_of(index, found ? found->name : 0);
}

static void put_replacing(sw_buffer *out, sw_slice text, uint8_t from, uint8_t to)
{
    for (size_t i = 0; i < text.size; i++)
        sw_buffer_put_byte(out, text.data[i] == from ? to : text.data[i]);
}

static sw_slice before(sw_slice text, const char *mark)
{
    const uint8_t *found = text.size ? memmem(text.data, text.size, mark, strlen(mark)) : NULL;
    return found ? sw_slice_of(text.data, (size_t)(found - text.data)) : text;
}

static candidates find_candidates(sw_retracer *self, const sw_index *index, sw_slice function)
{
    candidates found = {.index = index};
    function = before(function, "(");
    const uint8_t *dot = function.size ? memrchr(function.data, '.', function.size) : NULL;
    if (!dot)
        return found;
    sw_slice class_name = sw_slice_of(function.data, (size_t)(dot - function.data));
    found.method = sw_slice_after(function, class_name.size + 1);
    sw_slice host = before(class_name, "$$Lambda");
    found.has_slashes = sw_slice_contains(host, "/");
    sw_buffer_clear(&self->scratch);
    put_replacing(&self->scratch, class_name, '/', '.');
    self->failed |= self->scratch.failed;
    found.holder = self->failed ? NULL : find_class(index, sw_buffer_slice(&self->scratch));
    if (!found.holder && !self->failed && host.size < class_name.size) {
        found.holder = find_class(index, sw_slice_of(self->scratch.data, host.size));
        found.generated = sw_slice_after(class_name, host.size);
    } else if (found.holder && found.holder->method_count) {
        const sw_java_method *all = index->maps.methods.items + found.holder->first_method;
        size_t count = found.holder->method_count;
        SW_SEARCH(first, 0, count, sw_slice_compare(text_of(index, all[first].obfuscated), found.method) < 0);
        SW_SEARCH(end, first, count, sw_slice_equal(text_of(index, all[end].obfuscated), found.method));
        found.first = all + first;
        found.end = all + end;
    }
    return found;
}

static sw_slice keep_scratch(sw_retracer *self)
{
    sw_slice text = sw_buffer_slice(&self->scratch);
    while (text.size > SW_NAME_BYTES_MAX || (text.size < self->scratch.size && (text.data[text.size] & 0xC0) == 0x80))
        text.size--;
    size_t number = self->scratch.failed ? SW_NO_KEY : sw_key_set_add(&self->texts, text);
    self->failed |= number == SW_NO_KEY;
    return self->failed ? sw_text("") : self->texts.keys.items[number];
}

static void put_function(sw_retracer *self, const candidates *found, uint32_t class_name, sw_slice method)
{
    sw_buffer_clear(&self->scratch);
    put_replacing(&self->scratch, text_of(found->index, class_name), '.', found->has_slashes ? '/' : '.');
    sw_buffer_put(&self->scratch, found->generated);
    sw_buffer_put_byte(&self->scratch, '.');
    sw_buffer_put(&self->scratch, method);
}

/* A file that the map does not state is the one that the code frame gave, unless the shrinker replaced that. It is then
 * named after the outermost class. */
static sw_slice file_of(sw_retracer *self, const candidates *found, uint32_t class_name, uint32_t stated,
                        sw_slice given)
{
    if (stated)
        return text_of(found->index, stated);
    bool is_kotlin = sw_slice_ends_with(given, ".kt");
    if (class_name == found->holder->name && (is_kotlin || sw_slice_ends_with(given, ".java")))
        return given;
    sw_slice name = text_of(found->index, class_name);
    const uint8_t *dot = name.size ? memrchr(name.data, '.', name.size) : NULL;
    sw_buffer_clear(&self->scratch);
    sw_buffer_put(&self->scratch, before(dot ? sw_slice_after(name, (size_t)(dot + 1 - name.data)) : name, "$"));
    sw_buffer_put(&self->scratch, sw_text(is_kotlin ? ".kt" : ".java"));
    return keep_scratch(self);
}

/* The innermost method of the first stack whose range holds the line, or NULL. */
static const sw_java_method *stack_at(const candidates *found, uint32_t line)
{
    for (const sw_java_method *each = found->first; line && each != found->end; each++) {
        if ((each->flags & SW_METHOD_HAS_RANGE) && each->first <= line && line <= each->last)
            return each;
    }
    return NULL;
}

static const sw_java_method *outermost_of(const candidates *found, const sw_java_method *method)
{
    for (size_t depth = 0; (method->flags & SW_METHOD_INLINED) && method + 1 != found->end; depth++) {
        if (depth == SW_INLINE_DEPTH_MAX)
            break;
        method++;
    }
    return method;
}

static uint32_t original_line(const sw_java_method *method, uint32_t line)
{
    if (!(method->flags & SW_METHOD_HAS_LINE))
        return line;
    return method->last_line > method->line ? SW_MIN(method->line + (line - method->first), method->last_line)
                                            : method->line;
}

static void add_stack(sw_retracer *self, const candidates *found, const sw_java_method *innermost,
                      const sw_source_place *given, sw_source_places *places)
{
    for (const sw_java_method *after = outermost_of(found, innermost) + 1; after != innermost; after--) {
        const sw_java_method *method = after - 1;
        put_function(self, found, method->class_name, text_of(found->index, method->name));
        sw_source_place place = {.function = keep_scratch(self), .line = original_line(method, given->line)};
        place.file = file_of(self, found, method->class_name, method->file, given->file);
        self->failed |= !SW_VEC_PUSH(places, place);
    }
}

/* With no range to go by, only the method that holds the code can be told, and perhaps not even that. A line that no
 * range holds is that of a method that has none. */
static const sw_java_method *add_alternatives(sw_retracer *self, const candidates *found, const sw_source_place *given,
                                              sw_source_places *places)
{
    bool wants_unranged = false;
    for (const sw_java_method *each = found->first; given->line && each != found->end; each++)
        wants_unranged |= !(each->flags & SW_METHOD_HAS_RANGE);
    const sw_java_method *distinct[ALTERNATIVES_MAX + 1];
    size_t count = 0;
    for (const sw_java_method *each = found->first; each != found->end && count < SW_COUNT(distinct); each++) {
        if ((each->flags & SW_METHOD_INLINED) || (wants_unranged && (each->flags & SW_METHOD_HAS_RANGE)))
            continue;
        /* The compiler's own method stands for the one that was moved into it. */
        const sw_java_method *method =
            (each->flags & SW_METHOD_SYNTHESIZED) && each != found->first && (each[-1].flags & SW_METHOD_INLINED)
                ? each - 1
                : each;
        size_t at = 0;
        while (at < count && (distinct[at]->name != method->name || distinct[at]->class_name != method->class_name))
            at++;
        if (at == count)
            distinct[count++] = method;
    }

    uint32_t class_name = count ? distinct[0]->class_name : found->holder->name;
    put_function(self, found, class_name, count ? text_of(found->index, distinct[0]->name) : found->method);
    for (size_t i = 1; i < count; i++) {
        sw_buffer_put_byte(&self->scratch, '|');
        sw_buffer_put(&self->scratch, i < ALTERNATIVES_MAX ? text_of(found->index, distinct[i]->name) : sw_text("etc"));
    }
    sw_source_place place = {.function = keep_scratch(self), .line = !count || wants_unranged ? given->line : 0};
    if (count == 1 && wants_unranged && (distinct[0]->flags & SW_METHOD_HAS_LINE) &&
        distinct[0]->line == distinct[0]->last_line)
        place.line = distinct[0]->line;
    place.file = file_of(self, found, class_name, count ? distinct[0]->file : found->holder->file, given->file);
    self->failed |= !SW_VEC_PUSH(places, place);
    return count == 1 ? distinct[0] : NULL;
}

sw_retraced sw_proguard_name(sw_retracer *self, const sw_index *index, const sw_source_place *given,
                             sw_source_places *places)
{
    places->count = 0;
    sw_retraced result = {0};
    candidates found = find_candidates(self, index, given->function);
    if (!found.holder)
        return result;
    const sw_java_method *innermost = stack_at(&found, given->line);
    if (innermost)
        add_stack(self, &found, innermost, given, places);
    const sw_java_method *outermost =
        innermost ? outermost_of(&found, innermost) : add_alternatives(self, &found, given, places);
    result.is_synthesized = outermost && (outermost->flags & SW_METHOD_SYNTHESIZED);
    /* R8 says so at only one of the method's ranges. */
    for (const sw_java_method *each = found.first; outermost && each != found.end; each++)
        result.is_outline |= (each->flags & SW_METHOD_OUTLINE) && each->name == outermost->name;
    return result;
}

uint32_t sw_proguard_outline_line(sw_retracer *self, const sw_index *index, const sw_source_place *caller,
                                  uint32_t line)
{
    candidates found = find_candidates(self, index, caller->function);
    const sw_java_method *innermost = stack_at(&found, caller->line);
    if (!innermost)
        return 0;
    uint32_t last = outermost_of(&found, innermost)->number;
    const sw_outline_call *calls = index->maps.outline_calls.items;
    SW_SEARCH(at, 0, index->maps.outline_calls.count, calls[at].method < innermost->number);
    for (; at < index->maps.outline_calls.count && calls[at].method <= last; at++) {
        if (calls[at].from == line)
            return calls[at].to;
    }
    return 0;
}

void sw_retracer_free(sw_retracer *self)
{
    sw_key_set_free(&self->texts);
    sw_buffer_free(&self->scratch);
}
