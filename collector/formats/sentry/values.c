#include "formats/sentry/values.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/quantity.h"
#include "base/search.h"
#include "formats/common/words.h"
#include "model/crash_words.h"
#include "model/origin.h"

#define ID_BYTES_MAX 128

sw_json sw_sentry_get(sw_json object, const char *name)
{
    return sw_json_kind_of(object) == SW_JSON_OBJECT ? sw_json_get(object, name) : (sw_json){0};
}

sw_json sw_sentry_list(sw_json value)
{
    if (sw_json_kind_of(value) == SW_JSON_OBJECT)
        value = sw_json_get(value, "values");
    return sw_json_kind_of(value) == SW_JSON_ARRAY ? value : (sw_json){0};
}

bool sw_sentry_is_true(sw_json value)
{
    return sw_json_kind_of(value) == SW_JSON_FLAG && sw_json_flag(value);
}

bool sw_sentry_is_false(sw_json value)
{
    return sw_json_kind_of(value) == SW_JSON_FLAG && !sw_json_flag(value);
}

int64_t sw_sentry_time(sw_json value)
{
    sw_slice text = sw_sentry_text(value);
    int64_t time_ns = 0;
    if (!sw_json_parse_decimal(text, 9, &time_ns, NULL)) {
        /* A time without a zone is in UTC. */
        char zoned[SW_TIME_TEXT_SIZE + 8];
        (void)snprintf(zoned, sizeof zoned, "%.*sZ", SW_QUOTE(text));
        sw_error ignored;
        if (sw_parse_time(text, 0, &time_ns, NULL, &ignored) != SW_OK &&
            sw_parse_time(sw_text(zoned), 0, &time_ns, NULL, &ignored) != SW_OK)
            return SW_ABSENT;
    }
    return time_ns > 0 && time_ns < SW_START_MAX ? time_ns : SW_ABSENT;
}

/* Decimal, or hexadecimal after "0x"; 0 if it is neither. */
static uint64_t number_of(sw_json value)
{
    sw_slice text = sw_sentry_text(value);
    char digits[24];
    if (text.size == 0 || text.size >= sizeof digits || !isdigit(text.data[0]))
        return 0;
    (void)snprintf(digits, sizeof digits, "%.*s", SW_QUOTE(text));
    return strtoull(digits, NULL, text.size > 1 && tolower(digits[1]) == 'x' ? 16 : 10);
}

static uint32_t position_of(sw_json value)
{
    uint64_t position = number_of(value);
    return position < INT32_MAX ? (uint32_t)position : 0;
}

sw_id sw_sentry_string(sw_sentry_reader *reader, sw_json value)
{
    return sw_recording_string(reader->trace.recording, sw_sentry_text(value));
}

void sw_sentry_set_label(sw_sentry_reader *reader, const char *name, sw_json value)
{
    sw_slice text = sw_sentry_text(value);
    sw_error ignored;
    /* These few labels can fail only for lack of memory. */
    if (text.size && sw_recording_set_label(reader->trace.recording, sw_text(name), text, &ignored) != SW_OK)
        sw_recording_fail(reader->trace.recording);
}

/* An ELF file's build id if it is stated, and otherwise the debug id as a minidump's reader spells it. */
static sw_id build_id_of(sw_sentry_reader *reader, sw_json image)
{
    sw_slice text = sw_sentry_text(sw_sentry_get(image, "code_id"));
    /* Rust's SDK calls every image `symbolic`. Only an ELF file has a code id that is longer than a UUID. */
    sw_json type = sw_sentry_get(image, "type");
    bool is_debug_id = sw_json_is(type, "symbolic") ? text.size <= 36 : !sw_json_is(type, "elf") || text.size == 0;
    if (is_debug_id)
        text = sw_sentry_text(sw_sentry_get(image, "debug_id"));
    if (text.size == 0)
        text = sw_sentry_text(sw_sentry_get(image, "uuid"));
    if (text.size == 0)
        text = sw_sentry_text(sw_sentry_get(image, "id"));
    char digits[ID_BYTES_MAX + 2];
    size_t count = 0;
    for (size_t i = 0; i < text.size && count < ID_BYTES_MAX; i++) {
        if (isxdigit(text.data[i]))
            digits[count++] = (char)tolower(text.data[i]);
    }
    if (is_debug_id && count == 32)
        digits[count++] = '0';
    digits[count] = '\0';
    return strspn(digits, "0") == count ? 0 : sw_trace_word(&reader->trace, digits);
}

static int compare_images(const void *left, const void *right)
{
    const sw_sentry_image *a = left;
    const sw_sentry_image *b = right;
    return a->address != b->address ? SW_ORDER(a->address, b->address) : SW_ORDER(a->module, b->module);
}

/* Such an image becomes a module without a name, as model/origin.h asks. Java's ids gather in `scratch`. */
static void read_map_image(sw_sentry_reader *reader, sw_json image)
{
    sw_json type = sw_sentry_get(image, "type");
    bool is_java = sw_json_is(type, "proguard");
    sw_slice id = sw_sentry_text(sw_sentry_get(image, is_java ? "uuid" : "debug_id"));
    if (id.size == 0 || id.size > ID_BYTES_MAX)
        return;
    if (is_java) {
        sw_buffer_printf(&reader->scratch, "%s%.*s", reader->scratch.size ? "," : "", SW_QUOTE(id));
    } else if (sw_json_is(type, "sourcemap")) {
        sw_recording *recording = reader->trace.recording;
        sw_id address = sw_sentry_string(reader, sw_sentry_get(image, "code_file"));
        sw_id module = sw_intern_module(&recording->interner, (sw_module){0, sw_recording_string(recording, id)});
        sw_trace_allocated(&reader->trace, !address || sw_id_map_set(&reader->scripts, address, module));
    }
}

static void read_images(sw_sentry_reader *reader)
{
    SW_JSON_EACH (image, sw_sentry_list(sw_sentry_get(sw_sentry_get(reader->root, "debug_meta"), "images"))) {
        sw_json address = sw_sentry_get(image, "image_addr");
        if (!sw_json_is_set(address)) {
            read_map_image(reader, image);
            continue;
        }
        sw_id name = sw_sentry_string(reader, sw_sentry_get(image, "code_file"));
        sw_module module = {.name = name ? name : sw_sentry_string(reader, sw_sentry_get(image, "name"))};
        module.build_id = build_id_of(reader, image);
        sw_sentry_image found = {.address = number_of(address),
                                 .size = number_of(sw_sentry_get(image, "image_size")),
                                 .module = sw_intern_module(&reader->trace.recording->interner, module)};
        sw_trace_allocated(&reader->trace, SW_VEC_PUSH(&reader->images, found));
    }
    SW_VEC_SORT(&reader->images, compare_images);
    if (reader->scratch.size && sw_trace_allocated(&reader->trace, !reader->scratch.failed)) {
        sw_id ids = sw_recording_string(reader->trace.recording, sw_buffer_slice(&reader->scratch));
        reader->proguard = sw_intern_module(&reader->trace.recording->interner, (sw_module){.build_id = ids});
    }
}

static const sw_sentry_image *image_at(const sw_sentry_reader *reader, uint64_t address)
{
    SW_SEARCH(after, 0, reader->images.count, reader->images.items[after].address <= address);
    const sw_sentry_image *image = after ? &reader->images.items[after - 1] : NULL;
    return image && (image->size == 0 || address - image->address < image->size) ? image : NULL;
}

void sw_sentry_open(sw_sentry_reader *reader, sw_slice payload, sw_recording *recording, sw_error *error)
{
    static const char *const compiled[] = {"native", "c", "cocoa", "objc", "go", "rust", "other", ""};
    *reader = (sw_sentry_reader){0};
    sw_json root = reader->root = sw_trace_open(&reader->trace, payload, 0, recording, error);
    if (sw_json_kind_of(root) != SW_JSON_OBJECT && root.document)
        sw_json_fail(root, SW_ERR_MALFORMED, "it is %s, and not an object", sw_json_kind_name(sw_json_kind_of(root)));
    sw_slice platform = sw_sentry_text(sw_sentry_get(root, "platform"));
    if (!sw_is_one_of(platform, compiled, SW_COUNT(compiled)))
        reader->function_flags = SW_FUNCTION_SCRIPT;
    if (sw_slice_is(platform, "node") || sw_slice_is(platform, "javascript"))
        reader->function_flags |= SW_FUNCTION_LOCAL_NAME;
    read_images(reader);
    sw_sentry_set_label(reader, SW_VERSION_LABEL, sw_sentry_get(root, "release"));
    sw_sentry_set_label(reader, "environment", sw_sentry_get(root, "environment"));
    sw_sentry_set_label(reader, SW_INSTANCE_LABEL, sw_sentry_get(root, "server_name"));
}

sw_status sw_sentry_close(sw_sentry_reader *reader)
{
    SW_VEC_FREE(&reader->images);
    sw_id_map_free(&reader->scripts);
    sw_buffer_free(&reader->scratch);
    return sw_trace_close(&reader->trace);
}

enum {
    FUNCTION,
    SYMBOL,
    FILE_NAME,
    PATH,
    LINE,
    COLUMN,
    IN_APP,
    ADDRESS,
    PACKAGE,
    TRUST,
    SCOPE,
    MEMBERS
};

/* "shop.Cart.total", of the function's class, package or module. JavaScript's module only repeats its file. */
static sw_id qualified_name(sw_sentry_reader *reader, sw_slice scope, sw_slice name)
{
    if (!scope.size || !name.size || (reader->function_flags & SW_FUNCTION_LOCAL_NAME))
        return 0;
    sw_buffer *text = &reader->scratch;
    sw_buffer_clear(text);
    sw_buffer_put(text, scope);
    sw_buffer_put_byte(text, '.');
    sw_buffer_put(text, name);
    return sw_trace_allocated(&reader->trace, !text->failed)
               ? sw_recording_string(reader->trace.recording, sw_buffer_slice(text))
               : 0;
}

static sw_id function_of(sw_sentry_reader *reader, const sw_json *members)
{
    static const char *const no_names[] = {"?", "<unknown>", "<redacted>"};
    sw_slice name = sw_sentry_text(members[FUNCTION]);
    if (sw_is_one_of(name, no_names, SW_COUNT(no_names)))
        name.size = 0;
    sw_function function = {.name = sw_recording_string(reader->trace.recording, name),
                            .system_name = qualified_name(reader, sw_sentry_text(members[SCOPE]), name),
                            .flags = sw_json_is_set(members[ADDRESS]) ? 0 : reader->function_flags};
    if (!function.name)
        function.name = sw_sentry_string(reader, members[SYMBOL]);
    if (!function.name && sw_json_is_set(members[ADDRESS]))
        return 0;
    if (!function.name)
        function.name = sw_trace_word(&reader->trace, SW_ANONYMOUS_NAME);
    function.file = sw_sentry_string(reader, members[sw_sentry_text(members[PATH]).size ? PATH : FILE_NAME]);
    return sw_intern_function(&reader->trace.recording->interner, function);
}

static sw_trust trust_of(sw_json trust)
{
    if (sw_json_is(trust, "context"))
        return SW_TRUST_CONTEXT;
    if (sw_json_is(trust, "cfi"))
        return SW_TRUST_UNWIND_TABLE;
    if (sw_json_is(trust, "fp"))
        return SW_TRUST_FRAME_POINTER;
    return sw_json_is(trust, "scan") || sw_json_is(trust, "cfi_scan") ? SW_TRUST_SCAN : SW_TRUST_UNSTATED;
}

sw_id sw_sentry_code_frame(sw_sentry_reader *reader, sw_json frame)
{
    static const char *const names[MEMBERS] = {"function", "symbol", "filename", "abs_path",
                                               "lineno",   "colno",  "in_app",   "instruction_addr",
                                               "package",  "trust",  "module"};
    sw_json members[MEMBERS] = {0};
    if (sw_json_kind_of(frame) == SW_JSON_OBJECT)
        sw_json_pick(frame, names, members, MEMBERS);
    sw_interner *interner = &reader->trace.recording->interner;
    sw_code_frame made = {.function = function_of(reader, members),
                          .offset = number_of(members[ADDRESS]),
                          .line = position_of(members[LINE]),
                          .column = position_of(members[COLUMN]),
                          .flags = (uint32_t)trust_of(members[TRUST]) << SW_CODE_FRAME_TRUST_SHIFT};
    if (sw_sentry_is_false(members[IN_APP]))
        made.category = sw_trace_word(&reader->trace, SW_LIBRARY_CATEGORY);
    else if (reader->marks_application && sw_sentry_is_true(members[IN_APP]))
        made.category = sw_trace_word(&reader->trace, SW_APPLICATION_CATEGORY);
    const sw_sentry_image *image = made.offset ? image_at(reader, made.offset) : NULL;
    if (image) {
        made.module = image->module;
        made.offset -= image->address;
        made.flags |= SW_CODE_FRAME_FROM_BASE;
    } else if (sw_sentry_text(members[PACKAGE]).size) {
        /* Without the module's own address, this one says nothing that would hold in another process. */
        made.module = sw_intern_module(interner, (sw_module){.name = sw_sentry_string(reader, members[PACKAGE])});
        made.offset = 0;
    }
    sw_mapped_kind kind =
        reader->proguard || reader->scripts.count ? sw_mapped_kind_of(&interner->symbols, &made) : SW_MAPPED_NEVER;
    if (kind != SW_MAPPED_NEVER && !made.module && !made.offset)
        made.module = kind == SW_MAPPED_JAVA
                          ? reader->proguard
                          : sw_id_map_get(&reader->scripts, interner->symbols.functions.items[made.function].file);
    return sw_intern_code_frame(interner, made);
}
