#include "formats/foreign.h"

#include "base/utf8.h"
#include "encoding/protobuf/wire.h"
#include "encoding/text_fields.h"

#define BYTES_EXAMINED ((size_t)1024)
#define BYTES_QUOTED ((size_t)60)

#define OTHER_COMPRESSION " (only gzip and zstd are undone)"
#define UTF16 "UTF-16 text (save it as UTF-8)"
#define APPLE_CRASH "an Apple crash report (send crashes with a Sentry SDK, or as minidumps)"
#define METRICS "a page of Prometheus metrics"
#define COMPRESSED_AGAIN "data that was compressed more than twice"

/* What people really send by mistake. Anything else is described by its first bytes. */
static const struct {
    size_t offset;
    const char *bytes;
    const char *description;
} magics[] = {
    {0, "\xFF\xFE", UTF16},
    {0, "\xFE\xFF", UTF16},
    {0, "PK\3\4", "a zip archive (upload the files inside it)"},
    {257, "ustar", "a tar archive (upload the files inside it)"},
    {0, "\3757zXZ", "xz data" OTHER_COMPRESSION},
    {4, "1AY&SY", "bzip2 data" OTHER_COMPRESSION},
    {0, "\x1F\x8B", COMPRESSED_AGAIN},
    {0, "\x28\xB5\x2F\xFD", COMPRESSED_AGAIN},
    {0, "\177ELF", "an ELF program, library or core file"},
    {0, "JAVA PROFILE", "a Java heap dump"},
    {0, "MDMP", "a minidump"},
    {0, "go 1.", "a Go execution trace"},
};

/* By how one of the first lines starts, and what else that line holds. */
static const struct {
    const char *start;
    const char *part;
    const char *description;
} texts[] = {
    {"Incident Identifier:", "", APPLE_CRASH},
    {"Code Type:", "", APPLE_CRASH},
    {"Exception Type:", "", APPLE_CRASH},
    {"{", "\"bug_type\"", APPLE_CRASH},
    {"*** *** *** ***", "", "an Android tombstone"},
    {"# A fatal error has been detected by the Java", "", "a JVM's fatal error log"},
    {"Full thread dump", "", "a Java thread dump"},
    {"Traceback (most recent call last)", "", "a Python traceback"},
    {"goroutine ", "]:", "a dump of goroutines (ask for it without debug=2)"},
    {"# tracer:", "", "an ftrace or systrace file"},
    {"# callgrind format", "", "a Callgrind profile"},
    {"events: ", "", "a Callgrind profile"},
    {"MODULE ", "", "a Breakpad symbol file (send it with `stackwell symbols upload`)"},
    {"# HELP ", "", METRICS},
    {"# TYPE ", "", METRICS},
};

const char *sw_foreign_text_kind(sw_slice input)
{
    for (sw_slice head = sw_slice_of(input.data, SW_MIN(input.size, BYTES_EXAMINED)); head.size;) {
        sw_slice line = sw_take_line(&head);
        /* Functions may be called anything, so nothing is concluded from a stack or from what follows one. */
        if (sw_slice_contains(line, ";") && !sw_slice_starts_with(line, "# "))
            return NULL;
        for (size_t i = 0; i < SW_COUNT(texts); i++) {
            if (sw_slice_starts_with(line, texts[i].start) && sw_slice_contains(line, texts[i].part))
                return texts[i].description;
        }
    }
    return NULL;
}

static bool is_text(sw_slice head)
{
    for (size_t i = 0; i < head.size; i++) {
        if (head.data[i] < '\t' || (head.data[i] > '\r' && head.data[i] < ' '))
            return false;
    }
    return true;
}

static void describe_text(sw_slice head, sw_buffer *out)
{
    char text[BYTES_EXAMINED + 1];
    text[sw_utf8_repair(head, (uint8_t *)text, BYTES_EXAMINED)] = '\0';
    const char *start = text + strspn(text, " \t\r\n");
    if (*start == '<' && (strcasestr(start, "<!doctype html") || strcasestr(start, "<html")))
        sw_buffer_printf(out, "an HTML page");
    else if (*start == '<' && strcasestr(start, "<svg"))
        sw_buffer_printf(out, "an SVG image (upload the stacks that it was drawn from)");
    else if (strncmp(start, "--", 2) == 0 && strcasestr(start, "Content-Disposition:"))
        sw_buffer_printf(out, "a multipart form (send the file itself as the body: curl --data-binary @FILE)");
    else if (*start == '@' && !strchr(start, '\n'))
        sw_buffer_printf(out, "a file's name rather than its content");
    else if (*start == '\0')
        sw_buffer_printf(out, "blank text");
    else
        sw_buffer_printf(out, "text that starts \"%.*s\"", (int)SW_MIN(strcspn(start, "\r\n"), BYTES_QUOTED), start);
}

static bool is_protobuf(sw_slice input)
{
    sw_cursor at = sw_cursor_over(input);
    for (sw_wire_field field; sw_wire_next(&at, &field);)
        continue;
    return !at.failed;
}

void sw_foreign_describe(sw_slice input, sw_buffer *out)
{
    for (size_t i = 0; i < SW_COUNT(magics); i++) {
        if (sw_slice_starts_with(sw_slice_after(input, SW_MIN(magics[i].offset, input.size)), magics[i].bytes)) {
            sw_buffer_printf(out, "%s", magics[i].description);
            return;
        }
    }
    sw_slice head = sw_slice_of(input.data, SW_MIN(input.size, BYTES_EXAMINED));
    if (is_text(head)) {
        describe_text(head, out);
    } else {
        sw_buffer_printf(out, "%s that starts",
                         is_protobuf(input) ? "another kind of protobuf message" : "binary data");
        for (size_t i = 0; i < SW_MIN(input.size, 8); i++)
            sw_buffer_printf(out, " %02x", input.data[i]);
    }
}
