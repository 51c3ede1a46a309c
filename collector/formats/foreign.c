#include "formats/foreign.h"

#include "base/utf8.h"
#include "encoding/protobuf/wire.h"
#include "encoding/text_fields.h"

#define BYTES_EXAMINED ((size_t)1024)
#define BYTES_QUOTED ((size_t)60)

#define OTHER_COMPRESSION " (only gzip and zstd are undone)"
#define UTF16 "UTF-16 text (save it as UTF-8)"
#define APPLE_CRASH "an Apple crash report (send crashes with a Sentry SDK, or as minidumps)"
#define PERF_SCRIPT "the output of `perf script` (fold it with `perf script report stackcollapse`)"
#define LEGACY_PPROF "a profile in one of pprof's legacy formats (convert it with `go tool pprof -proto`)"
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
    {0, "PERFILE2", "a perf.data file (fold it with `perf script report stackcollapse`)"},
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
    {"{\"head\"", "\"selfSize\"", "a V8 heap profile"},
    {"*** *** *** ***", "", "an Android tombstone"},
    {"# A fatal error has been detected by the Java", "", "a JVM's fatal error log"},
    {"Full thread dump", "", "a Java thread dump"},
    {"Traceback (most recent call last)", "", "a Python traceback"},
    {"goroutine ", "]:", "a dump of goroutines (ask for it without debug=2)"},
    {"heap profile:", "@", LEGACY_PPROF},
    {"", " profile: total ", LEGACY_PPROF},
    {"--- contention", "", LEGACY_PPROF},
    {"--- mutex:", "", LEGACY_PPROF},
    {"# captured on", "", PERF_SCRIPT},
    {"# tracer:", "", "an ftrace or systrace file"},
    {"# callgrind format", "", "a Callgrind profile"},
    {"events: ", "", "a Callgrind profile"},
    {"MODULE ", "", "a Breakpad symbol file (send it with `stackwell symbols upload`)"},
    {"# HELP ", "", METRICS},
    {"# TYPE ", "", METRICS},
};

/* `perf script` heads each sample with its command, its thread, and seconds such as "6709.771979:". */
static bool heads_perf_sample(sw_slice line)
{
    sw_take_word(&line);
    while (line.size) {
        sw_slice word = sw_take_word(&line);
        const uint8_t *point = memchr(word.data, '.', word.size);
        size_t whole = point ? (size_t)(point - word.data) : 0;
        uint64_t number = 0;
        if (whole && word.size >= whole + 8 && sw_slice_ends_with(word, ":") &&
            sw_word_to_number(sw_slice_of(word.data, whole), 10, &number) &&
            sw_word_to_number(sw_slice_of(point + 1, word.size - whole - 2), 10, &number))
            return true;
    }
    return false;
}

/* And it writes a code frame as "4b3b3b read (/lib/libc.so)". */
static bool is_perf_code_frame(sw_slice line)
{
    uint64_t address = 0;
    return sw_word_to_number(sw_take_word(&line), 16, &address) && sw_slice_ends_with(line, ")") &&
           (sw_slice_contains(line, " (/") || sw_slice_contains(line, " (["));
}

const char *sw_foreign_text_kind(sw_slice input)
{
    for (sw_slice head = sw_slice_of(input.data, SW_MIN(input.size, BYTES_EXAMINED)); head.size;) {
        sw_slice line = sw_take_line(&head);
        if (is_perf_code_frame(line))
            return PERF_SCRIPT;
        /* Functions may be called anything, so nothing is concluded from a stack or from what follows one. */
        if (sw_slice_contains(line, ";") && !sw_slice_starts_with(line, "# "))
            return NULL;
        for (size_t i = 0; i < SW_COUNT(texts); i++) {
            if (sw_slice_starts_with(line, texts[i].start) && sw_slice_contains(line, texts[i].part))
                return texts[i].description;
        }
        if (heads_perf_sample(line))
            return PERF_SCRIPT;
    }
    return NULL;
}

/* It starts with the 64-bit words 0, 3 and 0. */
static bool is_gperftools_cpu_profile(sw_slice input)
{
    static const uint8_t header[24] = {[8] = 3};
    return input.size >= sizeof header && memcmp(input.data, header, sizeof header) == 0;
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
    } else if (is_gperftools_cpu_profile(input)) {
        sw_buffer_printf(out, LEGACY_PPROF);
    } else {
        sw_buffer_printf(out, "%s that starts",
                         is_protobuf(input) ? "another kind of protobuf message" : "binary data");
        for (size_t i = 0; i < SW_MIN(input.size, 8); i++)
            sw_buffer_printf(out, " %02x", input.data[i]);
    }
}
