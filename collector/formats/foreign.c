#include "formats/foreign.h"

#include <strings.h>

#include "base/utf8.h"
#include "encoding/protobuf/wire.h"

#define BYTES_EXAMINED ((size_t)1024)
#define BYTES_QUOTED ((size_t)60)

#define MAGIC(offset, bytes, description)                   \
    {                                                       \
        (offset), sizeof(bytes) - 1, (bytes), (description) \
    }
#define OTHER_COMPRESSION " (only gzip and zstd are undone)"
#define WIDE_TEXT " text (save it as UTF-8)"

static const struct {
    size_t offset;
    size_t size;
    const char *bytes;
    const char *description;
} magics[] = {
    MAGIC(0, "\xFF\xFE\0\0", "UTF-32" WIDE_TEXT),
    MAGIC(0, "\0\0\xFE\xFF", "UTF-32" WIDE_TEXT),
    MAGIC(0, "\xFF\xFE", "UTF-16" WIDE_TEXT),
    MAGIC(0, "\xFE\xFF", "UTF-16" WIDE_TEXT),
    MAGIC(0, "PK\3\4", "a zip archive (upload the files inside it)"),
    MAGIC(257, "ustar", "a tar archive (upload the files inside it)"),
    MAGIC(0, "7z\xBC\xAF", "a 7z archive (upload the files inside it)"),
    MAGIC(0, "\3757zXZ", "xz data" OTHER_COMPRESSION),
    MAGIC(4, "1AY&SY", "bzip2 data" OTHER_COMPRESSION),
    MAGIC(0, "\x04\x22\x4D\x18", "lz4 data" OTHER_COMPRESSION),
    MAGIC(4, "sNaPpY", "snappy data" OTHER_COMPRESSION),
    MAGIC(0, "\x78\x9C", "zlib data" OTHER_COMPRESSION),
    MAGIC(0, "\x78\xDA", "zlib data" OTHER_COMPRESSION),
    MAGIC(0, "\x1F\x8B", "data that was compressed more than twice"),
    MAGIC(0, "\x28\xB5\x2F\xFD", "data that was compressed more than twice"),
    MAGIC(0, "\177ELF", "an ELF program, library or core file"),
    MAGIC(0, "JAVA PROFILE", "a Java heap dump"),
    MAGIC(0, "MDMP", "a minidump"),
    MAGIC(0, "MODULE ", "a Breakpad symbol file"),
    MAGIC(0, "PERFILE2", "a perf.data file (fold it with `perf script report stackcollapse`)"),
    MAGIC(0, "go 1.", "a Go execution trace"),
    MAGIC(0, "SQLite format 3", "an SQLite database"),
    MAGIC(0, "%PDF-", "a PDF document"),
    MAGIC(0, "\x89PNG", "a PNG image"),
    MAGIC(0, "\xFF\xD8\xFF", "a JPEG image"),
    MAGIC(0, "GIF8", "a GIF image"),
    MAGIC(8, "WEBP", "a WebP image"),
};

static const char *by_magic(sw_slice input)
{
    for (size_t i = 0; i < SW_COUNT(magics); i++) {
        if (input.size >= magics[i].offset + magics[i].size &&
            memcmp(input.data + magics[i].offset, magics[i].bytes, magics[i].size) == 0)
            return magics[i].description;
    }
    const uint8_t *at = input.data;
    bool wide = input.size >= 6 && ((at[0] && !at[1] && at[2] && !at[3] && at[4] && !at[5]) ||
                                    (!at[0] && at[1] && !at[2] && at[3] && !at[4] && at[5]));
    return wide ? "UTF-16" WIDE_TEXT : NULL;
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
    else if (strncasecmp(start, "<?xml", strlen("<?xml")) == 0)
        sw_buffer_printf(out, "an XML document");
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
    sw_slice head = sw_slice_of(input.data, SW_MIN(input.size, BYTES_EXAMINED));
    const char *known = by_magic(input);
    if (known) {
        sw_buffer_printf(out, "%s", known);
    } else if (is_text(head)) {
        describe_text(head, out);
    } else {
        sw_buffer_printf(out, "%s that starts",
                         is_protobuf(input) ? "another kind of protobuf message" : "binary data");
        for (size_t i = 0; i < SW_MIN(input.size, 8); i++)
            sw_buffer_printf(out, " %02x", input.data[i]);
    }
}
