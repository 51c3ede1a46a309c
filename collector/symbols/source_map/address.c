#include "symbols/source_map/address.h"

#include "encoding/text_fields.h"

void sw_address_put_decoded(sw_buffer *out, sw_slice text)
{
    for (size_t i = 0; i < text.size; i++) {
        uint64_t byte = 0;
        bool is_escape =
            text.data[i] == '%' && i + 2 < text.size && sw_word_to_number(sw_slice_of(text.data + i + 1, 2), 16, &byte);
        sw_buffer_put_byte(out, is_escape ? (uint8_t)byte : text.data[i]);
        i += is_escape ? 2 : 0;
    }
}

sw_slice sw_path_take_last(sw_slice *path)
{
    size_t start = path->size;
    while (start && path->data[start - 1] != '/')
        start--;
    sw_slice last = sw_slice_after(*path, start);
    path->size = start - (start > 0);
    return last;
}

/* Takes the text up to the first of these bytes, which stays. */
static sw_slice take_until(sw_slice *text, const char *stops)
{
    size_t size = 0;
    while (size < text->size && !strchr(stops, text->data[size]))
        size++;
    sw_slice taken = sw_slice_of(text->data, size);
    *text = sw_slice_after(*text, size);
    return taken;
}

static void drop_last(sw_buffer *path)
{
    sw_slice kept = sw_buffer_slice(path);
    sw_path_take_last(&kept);
    path->size = kept.size;
}

/* An absolute address starts the path anew. */
static void follow(sw_slice address, sw_buffer *path)
{
    address = take_until(&address, "?");
    sw_slice rest = address;
    sw_slice first = take_until(&rest, "/");
    if (sw_slice_ends_with(first, ":") && sw_slice_starts_with(rest, "//")) {
        address = sw_slice_after(rest, 2);
        take_until(&address, "/");
        address = take_until(&address, "#");
    } else if (sw_slice_is(first, "~")) {
        address = rest;
    }
    if (sw_slice_starts_with(address, "/"))
        path->size = 0;
    for (; address.size; address = sw_slice_after(address, address.size > 0)) {
        sw_slice part = take_until(&address, "/\\");
        if (sw_slice_is(part, "..")) {
            drop_last(path);
        } else if (part.size && !sw_slice_is(part, ".")) {
            sw_buffer_put(path, sw_text(path->size ? "/" : ""));
            sw_address_put_decoded(path, part);
        }
    }
}

void sw_address_path(sw_slice address, sw_buffer *path)
{
    sw_buffer_clear(path);
    follow(address, path);
}

void sw_address_resolve(sw_slice base, sw_slice reference, sw_buffer *path)
{
    sw_address_path(base, path);
    drop_last(path);
    follow(reference, path);
}
