#include "store/chunk/format.h"

#include "base/files.h"
#include "base/utf8.h"
#include "store/header_codec.h"
#include "store/stored_text.h"

void sw_chunk_footer_write(const sw_chunk_footer *footer, sw_buffer *out)
{
    sw_buffer content = {0};
    sw_buffer_put_sized(&content, footer->tenant);
    sw_buffer_put_sized(&content, footer->service);
    sw_fields_write(&footer->facts, SW_FIELDS(sw_chunk_facts), &content);
    sw_section_place_write(&footer->directory, &content);
    sw_section_place_write(&footer->code, &content);
    sw_section_place_write(&footer->rest, &content);

    sw_envelope_wrap(SW_CHUNK_MAGIC, SW_CHUNK_VERSION, sw_buffer_slice(&content), out);
    sw_buffer_put_fixed64(out, out->size);
    out->failed |= content.failed;
    sw_buffer_free(&content);
}

sw_status sw_chunk_footer_read(sw_slice envelope, sw_chunk_footer *footer, sw_error *error)
{
    sw_slice content;
    SW_TRY(sw_envelope_unwrap(envelope, SW_CHUNK_MAGIC, SW_CHUNK_VERSION, &content, error));
    sw_cursor in = sw_cursor_over(content);
    footer->version = sw_envelope_version(envelope);
    footer->tenant = sw_read_text(&in);
    footer->service = sw_read_text(&in);
    sw_fields_read(&in, &footer->facts, SW_FIELDS(sw_chunk_facts));
    footer->directory = sw_section_place_read(&in);
    footer->code = sw_section_place_read(&in);
    footer->rest = sw_section_place_read(&in);
    if (in.failed || footer->facts.first_number < 1 || footer->facts.last_number < footer->facts.first_number)
        return SW_FAIL(error, SW_ERR_CORRUPT, "its footer does not decode");
    return SW_OK;
}

static void write_slices(const sw_slice *slices, size_t count, sw_buffer *out)
{
    sw_buffer_put_varint(out, count);
    for (size_t i = 0; i < count; i++)
        sw_buffer_put_sized(out, slices[i]);
}

static void write_layouts(const sw_directory *directory, sw_buffer *out)
{
    sw_buffer packed = {0};
    sw_buffer_put_varint(out, directory->layout_count);
    for (size_t i = 0; i < directory->layout_count; i++) {
        packed.size = 0;
        sw_layout_pack(&directory->layouts[i], &packed);
        sw_buffer_put_sized(out, sw_buffer_slice(&packed));
    }
    out->failed |= packed.failed;
    sw_buffer_free(&packed);
}

void sw_chunk_directory_write(const sw_chunk_directory *directory, sw_buffer *out)
{
    const sw_directory *listing = &directory->listing;
    write_slices(listing->series, listing->series_count, out);
    write_layouts(listing, out);
    write_slices(listing->attribute_keys, listing->attribute_key_count, out);
    sw_buffer_put_varint(out, listing->block_count);
    for (size_t i = 0; i < listing->block_count; i++) {
        sw_fields_write(&listing->blocks[i], SW_FIELDS(sw_summary), out);
        sw_section_place_write(&directory->block_places[i].headers, out);
        for (uint32_t left = (uint32_t)listing->blocks[i].tables; left;)
            sw_section_place_write(&directory->block_places[i].tables[sw_take_bit(&left)], out);
    }
}

/* The readers below return false when memory runs out, and fail the cursor on damage. */

static bool read_slices(sw_cursor *in, bool (*is_clean)(sw_slice bytes), sw_arena *arena, const sw_slice **read,
                        size_t *count)
{
    *count = sw_cursor_count(in);
    sw_slice *slices = sw_arena_alloc(arena, *count, sizeof *slices);
    for (size_t i = 0; slices && i < *count; i++)
        slices[i] = sw_read_checked(in, is_clean);
    *read = slices;
    return slices != NULL;
}

static bool read_layouts(sw_cursor *in, sw_chunk_directory *directory)
{
    size_t count = directory->listing.layout_count = sw_cursor_count(in);
    sw_layout *layouts = sw_arena_alloc(&directory->arena, count, sizeof *layouts);
    for (size_t i = 0; layouts && i < count; i++) {
        if (!sw_layout_unpack(sw_read_checked(in, sw_layout_is_clean), &layouts[i]))
            sw_cursor_fail(in);
    }
    directory->listing.layouts = layouts;
    return layouts != NULL;
}

static bool read_blocks(sw_cursor *in, sw_chunk_directory *directory)
{
    size_t count = directory->listing.block_count = sw_cursor_count(in);
    sw_summary *blocks = sw_arena_alloc(&directory->arena, count, sizeof *blocks);
    sw_block_places *places = sw_arena_alloc(&directory->arena, count, sizeof *places);
    for (size_t i = 0; blocks && places && i < count; i++) {
        sw_fields_read(in, &blocks[i], SW_FIELDS(sw_summary));
        if ((uint64_t)blocks[i].tables >= SW_BIT(SW_TABLES))
            blocks[i].tables = (int64_t)sw_cursor_fail(in);
        places[i].headers = sw_section_place_read(in);
        for (uint32_t left = (uint32_t)blocks[i].tables; left;)
            places[i].tables[sw_take_bit(&left)] = sw_section_place_read(in);
    }
    directory->listing.blocks = blocks;
    directory->block_places = places;
    return blocks && places;
}

sw_status sw_chunk_directory_read(sw_slice bytes, sw_chunk_directory *directory, sw_error *error)
{
    sw_directory *listing = &directory->listing;
    sw_slice copy = sw_arena_copy(&directory->arena, bytes);
    sw_cursor in = sw_cursor_over(copy);
    if (!copy.data ||
        !read_slices(&in, sw_series_is_clean, &directory->arena, &listing->series, &listing->series_count) ||
        !read_layouts(&in, directory) ||
        !read_slices(&in, sw_utf8_is_clean, &directory->arena, &listing->attribute_keys,
                     &listing->attribute_key_count) ||
        !read_blocks(&in, directory))
        return SW_FAIL_MEMORY(error);
    return in.failed ? SW_FAIL(error, SW_ERR_CORRUPT, "its directory does not decode") : SW_OK;
}
