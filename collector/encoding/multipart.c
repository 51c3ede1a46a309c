#include "encoding/multipart.h"

/* The standard allows 70 bytes, and some senders pass that. */
#define BOUNDARY_BYTES_MAX 200

typedef struct {
    sw_slice body;
    uint8_t delimiter_bytes[3 + BOUNDARY_BYTES_MAX];
    sw_slice delimiter; /* a line feed, "--" and the boundary */
    bool uses_carriage_returns;
} splitter;

/* A line that separates parts. */
typedef struct {
    size_t start; /* of its dashes */
    size_t end;   /* after its line end */
    bool is_last;
} boundary_line;

static bool is_blank(uint8_t byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

static sw_slice trim(sw_slice text)
{
    while (text.size && is_blank(text.data[0]))
        text = sw_slice_after(text, 1);
    while (text.size && is_blank(text.data[text.size - 1]))
        text.size--;
    return text;
}

/* Takes from `rest` what comes before the first `separator` outside quotes, and the separator itself. */
static sw_slice take_until(sw_slice *rest, uint8_t separator)
{
    size_t size = 0;
    for (bool quoted = false; size < rest->size && (quoted || rest->data[size] != separator); size++) {
        if (rest->data[size] == '"')
            quoted = !quoted;
        else if (quoted && rest->data[size] == '\\' && size + 1 < rest->size)
            size++;
    }
    sw_slice taken = sw_slice_of(rest->data, size);
    *rest = sw_slice_after(*rest, SW_MIN(size + 1, rest->size));
    return trim(taken);
}

/* Finds a parameter in a header's value, such as `form-data; name="a"`. */
static bool find_parameter(sw_slice header, const char *name, sw_slice *value)
{
    take_until(&header, ';');
    while (header.size) {
        sw_slice parameter = take_until(&header, ';');
        if (!sw_slice_is_word(take_until(&parameter, '='), name))
            continue;
        *value = trim(parameter);
        if (value->size >= 2 && value->data[0] == '"' && value->data[value->size - 1] == '"')
            *value = sw_slice_of(value->data + 1, value->size - 2);
        return true;
    }
    return false;
}

bool sw_multipart_is_named_by(sw_slice content_type)
{
    return sw_slice_is_word(take_until(&content_type, '/'), "multipart");
}

static sw_status choose_boundary(splitter *split, sw_slice content_type, sw_error *error)
{
    sw_slice boundary = {0};
    if (!find_parameter(content_type, "boundary", &boundary)) {
        sw_slice start = trim(sw_slice_of(split->body.data, SW_MIN(split->body.size, (size_t)2 * BOUNDARY_BYTES_MAX)));
        const uint8_t *line_end = start.size ? memchr(start.data, '\n', start.size) : NULL;
        if (line_end && sw_slice_starts_with(start, "--"))
            boundary = trim(sw_slice_of(start.data + 2, (size_t)(line_end - start.data) - 2));
    }
    if (!boundary.size)
        return SW_FAIL(error, SW_ERR_MALFORMED, "the multipart body's Content-Type states no boundary");
    if (boundary.size > BOUNDARY_BYTES_MAX)
        return SW_FAIL(error, SW_ERR_LIMIT, "the multipart boundary is longer than %d bytes", BOUNDARY_BYTES_MAX);
    memcpy(split->delimiter_bytes, "\n--", 3);
    memcpy(split->delimiter_bytes + 3, boundary.data, boundary.size);
    split->delimiter = sw_slice_of(split->delimiter_bytes, boundary.size + 3);
    return SW_OK;
}

/* Whether the dashes and boundary at `start` fill their line. If more follows them, they are a part's content. */
static bool read_boundary_line(const splitter *split, size_t start, boundary_line *line)
{
    sw_slice body = split->body;
    size_t at = start + split->delimiter.size - 1;
    bool is_last = sw_slice_starts_with(sw_slice_after(body, at), "--");
    at += is_last ? 2 : 0;
    while (at < body.size && body.data[at] != '\n' && is_blank(body.data[at]))
        at++;
    *line = (boundary_line){.start = start, .end = SW_MIN(at + 1, body.size), .is_last = is_last};
    return at == body.size ? is_last : body.data[at] == '\n';
}

/* Finds the first boundary line that begins at or after `from`, which is the start of a line. */
static bool find_boundary_line(const splitter *split, size_t from, boundary_line *line)
{
    sw_slice body = split->body;
    sw_slice dashed = sw_slice_after(split->delimiter, 1);
    if (body.size - from >= dashed.size && memcmp(body.data + from, dashed.data, dashed.size) == 0 &&
        read_boundary_line(split, from, line))
        return true;
    while (from < body.size) {
        const uint8_t *found = memmem(body.data + from, body.size - from, split->delimiter.data, split->delimiter.size);
        if (!found)
            break;
        from = (size_t)(found - body.data) + 1;
        if (read_boundary_line(split, from, line))
            return true;
    }
    return false;
}

/* Takes one header, with the indented lines that continue it. False if its line never ends. */
static bool take_header(sw_slice *rest, sw_slice *header)
{
    for (size_t size = 0; size < rest->size;) {
        const uint8_t *line_end = memchr(rest->data + size, '\n', rest->size - size);
        if (!line_end)
            break;
        size = (size_t)(line_end - rest->data) + 1;
        bool is_empty = size == 1 || (size == 2 && rest->data[0] == '\r');
        if (is_empty || size == rest->size || (rest->data[size] != ' ' && rest->data[size] != '\t')) {
            *header = trim(sw_slice_of(rest->data, size));
            *rest = sw_slice_after(*rest, size);
            return true;
        }
    }
    return false;
}

/* `bytes` reach up to the next boundary line, so they end with the line end that belongs to it. */
static sw_status read_part(const splitter *split, sw_slice bytes, sw_part *part, sw_error *error)
{
    sw_slice rest = sw_slice_of(bytes.data, SW_MIN(bytes.size, SW_MULTIPART_HEADER_BYTES_MAX));
    bool is_named = false;
    for (sw_slice header;;) {
        if (!take_header(&rest, &header))
            return bytes.size > SW_MULTIPART_HEADER_BYTES_MAX
                       ? SW_FAIL(error, SW_ERR_LIMIT, "its headers pass %d bytes", SW_MULTIPART_HEADER_BYTES_MAX)
                       : SW_FAIL(error, SW_ERR_MALFORMED, "no empty line ends its headers");
        if (!header.size)
            break;
        if (!memchr(header.data, ':', header.size))
            return SW_FAIL(error, SW_ERR_MALFORMED, "\"%.*s\" is not a header", SW_QUOTE(header));
        sw_slice name = take_until(&header, ':');
        if (sw_slice_is_word(name, "Content-Disposition")) {
            is_named = find_parameter(header, "name", &part->name);
            part->is_file = find_parameter(header, "filename", &part->file_name) ||
                            find_parameter(header, "filename*", &part->file_name);
        } else if (sw_slice_is_word(name, "Content-Type")) {
            part->content_type = trim(header);
        } else if (sw_slice_is_word(name, "Content-Transfer-Encoding") &&
                   (sw_slice_is_word(trim(header), "base64") || sw_slice_is_word(trim(header), "quoted-printable"))) {
            return SW_FAIL(error, SW_ERR_MALFORMED, "it is encoded as %.*s; send the bytes themselves",
                           SW_QUOTE(trim(header)));
        }
    }
    if (!is_named && !part->is_file)
        return SW_FAIL(error, SW_ERR_MALFORMED, "it has no Content-Disposition header with a name");

    sw_slice content = sw_slice_after(bytes, (size_t)(rest.data - bytes.data));
    if (content.size)
        content.size--;
    if (split->uses_carriage_returns && content.size && content.data[content.size - 1] == '\r')
        content.size--;
    part->content = content;
    return SW_OK;
}

sw_status sw_multipart_parse(sw_slice content_type, sw_slice body, sw_multipart *form, sw_error *error)
{
    splitter split = {.body = body};
    SW_TRY(choose_boundary(&split, content_type, error));
    boundary_line line;
    if (!find_boundary_line(&split, 0, &line))
        return SW_FAIL(error, SW_ERR_MALFORMED, "the multipart body never has its boundary \"%.*s\"",
                       SW_QUOTE(sw_slice_after(split.delimiter, 3)));
    split.uses_carriage_returns = body.data[line.end - 2] == '\r';

    while (!line.is_last) {
        size_t start = line.end;
        size_t number = form->parts.count + 1;
        if (number > SW_MULTIPART_PARTS_MAX)
            return SW_FAIL(error, SW_ERR_LIMIT, "the multipart body has more than %d parts", SW_MULTIPART_PARTS_MAX);
        sw_part part = {0};
        sw_status status = find_boundary_line(&split, start, &line)
                               ? read_part(&split, sw_slice_of(body.data + start, line.start - start), &part, error)
                               : SW_FAIL(error, SW_ERR_MALFORMED, "no boundary follows it, so the body was cut short");
        SW_TRY_AT(status, error, "multipart part %zu, at byte %zu", number, start);
        if (!SW_VEC_PUSH(&form->parts, part))
            return SW_FAIL_MEMORY(error);
    }
    return SW_OK;
}

const sw_part *sw_multipart_find(const sw_multipart *form, const char *name)
{
    for (size_t i = 0; i < form->parts.count; i++)
        if (sw_slice_is(form->parts.items[i].name, name))
            return &form->parts.items[i];
    return NULL;
}

void sw_multipart_free(sw_multipart *form)
{
    SW_VEC_FREE(&form->parts);
}
