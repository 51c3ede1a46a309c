/* The lines that matter:
 *
 *     CLASS -> OBFUSCATED:
 *         [FIRST:LAST:]TYPE [CLASS.]METHOD(TYPES)[:LINE[:LAST_LINE]] -> OBFUSCATED
 *     # {"id": ...}
 *
 * Methods in a row with one range and one obfuscated name are a stack of inlined calls, innermost first. A comment in
 * JSON is R8's, and is about the line before it. */
#include "symbols/proguard/proguard.h"

#include <nettle/sha1.h>
#include <stdlib.h>

#include "base/id_map.h"
#include "encoding/json/reader.h"
#include "encoding/text_fields.h"
#include "symbols/index_builder.h"

#define ARROW " -> "

typedef struct {
    sw_index_builder builder;
    sw_map_tables *maps;
    sw_id_map files; /* by original class */
    enum {
        AFTER_OTHER,
        AFTER_CLASS,
        AFTER_METHOD
    } position;
    bool class_is_synthesized;
    sw_buffer scratch;
} reader;

static sw_slice without_mark(sw_slice text)
{
    return sw_slice_after(text, sw_slice_starts_with(text, "\uFEFF") ? 3 : 0);
}

/* False if the text has no such separator. Otherwise `text` keeps what follows it. */
static bool take_before(sw_slice *text, const char *separator, sw_slice *before)
{
    const uint8_t *found = text->size ? memmem(text->data, text->size, separator, strlen(separator)) : NULL;
    if (!found)
        return false;
    *before = sw_slice_of(text->data, (size_t)(found - text->data));
    *text = sw_slice_after(*text, before->size + strlen(separator));
    return true;
}

bool sw_proguard_detect(sw_slice head)
{
    for (head = without_mark(head); head.size;) {
        sw_slice line = sw_take_line(&head);
        if (sw_slice_starts_with(line, "# compiler: R8"))
            return true;
        sw_slice name;
        if (line.size && line.data[0] != '#')
            return take_before(&line, ARROW, &name) && !sw_slice_contains(name, " ") && sw_slice_ends_with(line, ":");
    }
    return false;
}

static sw_debug_id uuid_of(sw_slice text)
{
    /* Version 5, in the name space that is itself the version 5 UUID of the domain guardsquare.com. */
    static const uint8_t space[] = {0x4f, 0x44, 0xf3, 0x0f, 0x24, 0xbe, 0x53, 0xd0,
                                    0xba, 0xb6, 0xf4, 0x7c, 0x71, 0x20, 0xad, 0x6c};
    uint8_t uuid[sizeof space];
    struct sha1_ctx hash;
    sha1_init(&hash);
    sha1_update(&hash, sizeof space, space);
    sha1_update(&hash, text.size, text.data);
    sha1_digest(&hash, sizeof uuid, uuid);
    uuid[6] = (uint8_t)((uuid[6] & 0x0F) | 0x50);
    uuid[8] = (uint8_t)((uuid[8] & 0x3F) | 0x80);
    sw_build_id digits = sw_build_id_of_bytes(sw_slice_of(uuid, sizeof uuid));
    return sw_debug_id_parse(sw_text(digits.text));
}

static bool to_line(sw_slice word, uint32_t *line)
{
    uint64_t number = 0;
    bool valid = sw_word_to_number(sw_without_gaps(word), 10, &number) && number <= INT32_MAX;
    *line = valid ? (uint32_t)number : 0;
    return valid;
}

static sw_java_class *last_class(const reader *self)
{
    return &self->maps->classes.items[self->maps->classes.count - 1];
}

static void add_class(reader *self, sw_slice name, sw_slice obfuscated)
{
    sw_java_class made = {.obfuscated = sw_index_builder_string(&self->builder, obfuscated),
                          .first_method = (uint32_t)self->maps->methods.count};
    made.name = sw_index_builder_string(&self->builder, name);
    self->builder.failed |= !SW_VEC_PUSH(&self->maps->classes, made);
    self->position = AFTER_CLASS;
    self->class_is_synthesized = false;
}

/* `before` is what precedes the parameters, and `after` what follows them. */
static bool read_lines(sw_slice *before, sw_slice after, sw_java_method *method)
{
    sw_slice word;
    if (take_before(before, ":", &word)) {
        method->flags |= SW_METHOD_HAS_RANGE;
        if (!to_line(word, &method->first) || !take_before(before, ":", &word) || !to_line(word, &method->last))
            return false;
    }
    if (!take_before(&after, ":", &word))
        return true;
    method->flags |= SW_METHOD_HAS_LINE;
    if (!take_before(&after, ":", &word))
        word = after;
    return to_line(word, &method->line) && to_line(after, &method->last_line);
}

static bool add_method(reader *self, sw_slice before, sw_slice rest, sw_slice obfuscated)
{
    sw_java_class *holder = last_class(self);
    sw_java_method method = {.number = (uint32_t)self->maps->methods.count, .class_name = holder->name};
    sw_slice skipped;
    if (!take_before(&rest, ")", &skipped) || !read_lines(&before, rest, &method) ||
        !take_before(&before, " ", &skipped))
        return false;
    const uint8_t *dot = memrchr(before.data, '.', before.size);
    if (dot) {
        sw_slice class_name = sw_slice_of(before.data, (size_t)(dot - before.data));
        method.class_name = sw_index_builder_string(&self->builder, class_name);
        before = sw_slice_after(before, class_name.size + 1);
    }
    method.name = sw_index_builder_string(&self->builder, before);
    method.obfuscated = sw_index_builder_string(&self->builder, obfuscated);
    if (self->class_is_synthesized && method.class_name == holder->name)
        method.flags |= SW_METHOD_SYNTHESIZED;

    /* Two overloads can share a range too, but a caller is always at one stated line. */
    sw_java_method *callee =
        holder->method_count && self->maps->methods.items ? &self->maps->methods.items[method.number - 1] : NULL;
    if (callee && callee->obfuscated == method.obfuscated && callee->first == method.first &&
        callee->last == method.last && (callee->flags & method.flags & SW_METHOD_HAS_RANGE) &&
        (method.flags & SW_METHOD_HAS_LINE) && method.line == method.last_line)
        callee->flags |= SW_METHOD_INLINED;
    self->builder.failed |= !SW_VEC_PUSH(&self->maps->methods, method);
    holder->method_count++;
    self->position = AFTER_METHOD;
    return method.name && method.class_name;
}

static void read_method_note(reader *self, sw_json note, sw_json id)
{
    sw_java_method *method = &self->maps->methods.items[self->maps->methods.count - 1];
    if (sw_json_is(id, "com.android.tools.r8.synthesized"))
        method->flags |= SW_METHOD_SYNTHESIZED;
    if (sw_json_is(id, "com.android.tools.r8.outline"))
        method->flags |= SW_METHOD_OUTLINE;
    if (!sw_json_is(id, "com.android.tools.r8.outlineCallsite"))
        return;
    SW_JSON_EACH_MEMBER (position, sw_json_get(note, "positions")) {
        sw_outline_call call = {.method = method->number};
        if (to_line(position.name, &call.from) && to_line(sw_json_raw(position.value), &call.to))
            self->builder.failed |= !SW_VEC_PUSH(&self->maps->outline_calls, call);
    }
}

/* A comment that cannot be read is only a comment. */
static void read_comment(reader *self, sw_slice text)
{
    sw_slice key;
    if (sw_slice_starts_with(text, "pg_map_id:") && take_before(&text, ":", &key)) {
        sw_buffer_clear(&self->scratch);
        sw_buffer_printf(&self->scratch, SW_R8_MARKER "%.*s", SW_QUOTE(sw_without_gaps(text)));
        self->builder.failed |= self->scratch.failed;
        self->maps->marker_file = sw_index_builder_string(&self->builder, sw_buffer_slice(&self->scratch));
    }
    if (!sw_slice_starts_with(text, "{") || self->position == AFTER_OTHER)
        return;
    /* Early releases of R8 wrote single quotes. */
    sw_buffer_clear(&self->scratch);
    sw_buffer_put(&self->scratch, text);
    for (size_t i = 0; sw_slice_starts_with(text, "{'") && i < self->scratch.size; i++)
        self->scratch.data[i] = text.data[i] == '\'' ? '"' : text.data[i];
    sw_error ignored;
    sw_json_document document;
    sw_json note = sw_json_open(&document, sw_buffer_slice(&self->scratch), 0, &ignored);
    sw_json id = sw_json_get(note, "id");
    if (self->position == AFTER_METHOD) {
        read_method_note(self, note, id);
    } else if (sw_json_is(id, "sourceFile")) {
        uint32_t file = sw_index_builder_string(&self->builder, sw_json_text(sw_json_get(note, "fileName")));
        self->builder.failed |= !sw_id_map_set(&self->files, last_class(self)->name, file);
    } else if (sw_json_is(id, "com.android.tools.r8.synthesized")) {
        self->class_is_synthesized = true;
    }
    self->builder.failed |= sw_json_close(&document) == SW_ERR_MEMORY || self->scratch.failed;
}

static bool read_line(reader *self, sw_slice line)
{
    if (line.size == 0)
        return true;
    if (line.data[0] == '#') {
        read_comment(self, sw_without_gaps(sw_slice_after(line, 1)));
        return true;
    }
    sw_slice original;
    sw_slice before;
    if (!take_before(&line, ARROW, &original) || line.size == 0)
        return false;
    if (sw_slice_ends_with(line, ":")) {
        add_class(self, sw_without_gaps(original), sw_without_gaps(sw_slice_of(line.data, line.size - 1)));
        return line.size > 1;
    }
    self->position = AFTER_OTHER;
    if (self->maps->classes.count == 0)
        return false;
    bool is_field = !take_before(&original, "(", &before);
    return is_field || add_method(self, before, original, sw_without_gaps(line));
}

static int compare_names(const sw_index *index, uint32_t a, uint32_t b)
{
    return sw_slice_compare(sw_index_string(&index->names.strings, a), sw_index_string(&index->names.strings, b));
}

static int compare_classes(const void *left, const void *right, void *index)
{
    const sw_java_class *a = left;
    const sw_java_class *b = right;
    int order = compare_names(index, a->obfuscated, b->obfuscated);
    return order ? order : SW_ORDER(a->first_method, b->first_method);
}

static int compare_methods(const void *left, const void *right, void *index)
{
    const sw_java_method *a = left;
    const sw_java_method *b = right;
    return a->obfuscated == b->obfuscated ? SW_ORDER(a->number, b->number)
                                          : compare_names(index, a->obfuscated, b->obfuscated);
}

static int compare_calls(const void *left, const void *right)
{
    const sw_outline_call *a = left;
    const sw_outline_call *b = right;
    return a->method != b->method ? SW_ORDER(a->method, b->method) : SW_ORDER(a->from, b->from);
}

static void arrange(const reader *self, sw_index *index)
{
    sw_map_tables *maps = self->maps;
    for (size_t i = 0; i < maps->methods.count; i++)
        maps->methods.items[i].file = sw_id_map_get(&self->files, maps->methods.items[i].class_name);
    for (size_t i = 0; i < maps->classes.count; i++) {
        sw_java_class *each = &maps->classes.items[i];
        each->file = sw_id_map_get(&self->files, each->name);
        if (each->method_count)
            qsort_r(maps->methods.items + each->first_method, each->method_count, sizeof(sw_java_method),
                    compare_methods, index);
    }
    qsort_r(maps->classes.items, maps->classes.count, sizeof(sw_java_class), compare_classes, index);
    SW_VEC_SORT(&maps->outline_calls, compare_calls);
}

sw_status sw_proguard_read(sw_slice text, sw_index *index, sw_error *error)
{
    reader self = {.builder = {.index = index}, .maps = &index->maps};
    index->facts.kind = SW_INDEX_PROGUARD;
    index->facts.debug_id = uuid_of(text);
    sw_status status = SW_OK;
    size_t number = 1;
    for (text = without_mark(text); text.size && status == SW_OK && !self.builder.failed; number++) {
        sw_slice line = sw_take_line(&text);
        if (!read_line(&self, line) && !self.builder.failed)
            status = SW_FAIL(error, SW_ERR_MALFORMED, "line %zu of the ProGuard map is no class, field or method: %.*s",
                             number, SW_QUOTE(line));
    }
    if (status == SW_OK)
        status = sw_index_builder_finish_map(&self.builder, error);
    if (status == SW_OK && index->maps.classes.count == 0)
        status = SW_FAIL(error, SW_ERR_MALFORMED, "the ProGuard map lists no class");
    if (status == SW_OK)
        arrange(&self, index);
    sw_index_builder_free(&self.builder);
    sw_id_map_free(&self.files);
    sw_buffer_free(&self.scratch);
    return status;
}
