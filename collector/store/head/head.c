#include "store/head/head.h"

#include "base/clock.h"
#include "model/bulk_import.h"
#include "store/header_codec.h"

sw_head *sw_head_create(int64_t first_number, sw_journal_mark journal_mark)
{
    sw_head *head = sw_alloc(1, sizeof *head);
    if (!head)
        return NULL;
    atomic_init(&head->users, 1);
    head->first_number = first_number;
    head->created_ns = sw_clock_monotonic();
    head->journal_mark = journal_mark;
    if (!sw_interner_init(&head->interner) ||
        sw_intern_code_frame(&head->interner, (sw_code_frame){.flags = SW_CODE_FRAME_CUT}) != SW_HEAD_CUT_MARK) {
        sw_head_release(head);
        return NULL;
    }
    for (sw_symbol_kind kind = 0; kind < SW_SYMBOL_KINDS; kind++)
        head->journaled[kind] = head->durable[kind] = sw_symbols_count(&head->interner.symbols, kind);
    return head;
}

static void free_old_tables(sw_head *head)
{
    while (head->old_tables.count > 0)
        sw_free(head->old_tables.items[--head->old_tables.count]);
}

void sw_head_release(sw_head *head)
{
    if (atomic_fetch_sub(&head->users, 1) > 1)
        return;
    sw_memory_count_pinned(-(ptrdiff_t)head->pinned_bytes);
    free_old_tables(head);
    SW_VEC_FREE(&head->old_tables);
    sw_arena_free(&head->upload_memory);
    SW_VEC_FREE(&head->uploads);
    SW_VEC_FREE(&head->blocks);
    SW_VEC_FREE(&head->layouts);
    sw_key_set_free(&head->series);
    sw_key_set_free(&head->packed_layouts);
    sw_key_set_free(&head->attribute_keys);
    sw_interner_free(&head->interner);
    sw_free(head);
}

size_t sw_head_bytes(const sw_head *head)
{
    return sizeof *head + sw_interner_bytes(&head->interner) + head->upload_memory.bytes + head->series.bytes.bytes +
           head->packed_layouts.bytes.bytes + head->layouts.capacity * sizeof(sw_layout) +
           head->attribute_keys.bytes.bytes;
}

void sw_head_note_sealed(sw_head *head)
{
    head->pinned_bytes = sw_head_bytes(head);
    sw_memory_count_pinned((ptrdiff_t)head->pinned_bytes);
}

/* Like growing a vec, but the old memory stays for the views that read it. */
static void *grow_beside_views(sw_head *head, void *items, size_t *capacity, size_t count, size_t extra, size_t size)
{
    if (*capacity - count >= extra)
        return items;
    size_t wanted = SW_MAX(count + extra, *capacity * 2);
    void *grown = SW_VEC_RESERVE(&head->old_tables, 1) ? sw_resize(NULL, wanted, size) : NULL;
    if (!grown) {
        head->interner.failed = true;
        return items;
    }
    head->old_tables.items[head->old_tables.count++] = items;
    *capacity = wanted;
    return memcpy(grown, items, count * size);
}

#define GROW_BESIDE_VIEWS(head, table, extra)                                                                \
    ((table)->items = grow_beside_views((head), (table)->items, &(table)->capacity, (table)->count, (extra), \
                                        sizeof *(table)->items))

/* With views about, makes so much room that interning `incoming` moves no table. */
static void protect_views(sw_head *head, const sw_symbols *incoming)
{
    /* No view can be taken meanwhile: that needs the lock that the caller holds. */
    if (atomic_load(&head->users) == 1) {
        free_old_tables(head);
        return;
    }
    sw_symbols *symbols = &head->interner.symbols;
    GROW_BESIDE_VIEWS(head, &symbols->strings, incoming->strings.count);
    /* A deferred head adds one for each key, too. */
    GROW_BESIDE_VIEWS(head, &symbols->attributes, incoming->attributes.count * (head->is_deferred ? 2 : 1));
    if (head->is_deferred)
        return;
    GROW_BESIDE_VIEWS(head, &symbols->modules, incoming->modules.count);
    GROW_BESIDE_VIEWS(head, &symbols->functions, incoming->functions.count);
    GROW_BESIDE_VIEWS(head, &symbols->code_frames, incoming->code_frames.count);
    GROW_BESIDE_VIEWS(head, &symbols->stacks, incoming->stacks.count);
}

bool sw_head_note_keys(sw_head *head, size_t first)
{
    const sw_symbols *symbols = &head->interner.symbols;
    for (size_t id = first; id < symbols->attributes.count; id++) {
        sw_slice key = sw_symbols_string(symbols, symbols->attributes.items[id].key);
        if (sw_key_set_add(&head->attribute_keys, key) == SW_NO_KEY)
            return false;
    }
    return true;
}

sw_status sw_head_place(sw_head *head, sw_slice series, sw_slice layout, sw_upload *header, sw_error *error)
{
    sw_layout unpacked;
    if (!sw_layout_unpack(layout, &unpacked))
        return SW_FAIL(error, SW_ERR_CORRUPT, "an upload's layout does not decode");
    size_t series_position = sw_key_set_add(&head->series, series);
    size_t layout_position =
        SW_VEC_RESERVE(&head->layouts, 1) ? sw_key_set_add(&head->packed_layouts, layout) : SW_NO_KEY;
    if (layout_position == head->layouts.count)
        sw_layout_unpack(head->packed_layouts.keys.items[layout_position], &head->layouts.items[head->layouts.count++]);
    if (series_position == SW_NO_KEY || layout_position == SW_NO_KEY)
        return SW_FAIL_MEMORY(error);
    header->series = (int64_t)series_position;
    header->layout = (int64_t)layout_position;
    return SW_OK;
}

bool sw_head_begin_import(sw_head *head, const sw_symbols *source, sw_importer *importer)
{
    head->interner.failed = false;
    protect_views(head, source);
    head->interner.failed |= !sw_importer_init(importer, source, &head->interner);
    return !head->interner.failed;
}

sw_status sw_head_end_import(sw_head *head, sw_importer *importer, sw_error *error)
{
    sw_importer_free(importer);
    if (head->interner.failed || !sw_head_note_keys(head, head->journaled[SW_SYMBOL_ATTRIBUTE]))
        return SW_FAIL_MEMORY(error);
    return SW_OK;
}

sw_status sw_head_intern(sw_head *head, sw_recording *recording, sw_upload *header, sw_error *error)
{
    sw_importer importer;
    if (sw_head_begin_import(head, &recording->interner.symbols, &importer)) {
        sw_import_tables(&importer, recording->tables);
        header->attributes = sw_import(&importer, SW_SYMBOL_ATTRIBUTE, recording->attributes);
    }
    return sw_head_end_import(head, &importer, error);
}

sw_head_upload *sw_head_upload_create(sw_head *head, const sw_upload *header, const int64_t *totals, size_t total_count,
                                      sw_slice tables)
{
    sw_head_upload *upload =
        sw_arena_alloc(&head->upload_memory, sizeof *upload + total_count * sizeof *totals + tables.size, 1);
    if (!upload)
        return NULL;
    uint8_t *bytes = (uint8_t *)(upload->totals + total_count);
    *upload =
        (sw_head_upload){.header = *header, .tables = sw_slice_of(bytes, tables.size), .total_count = total_count};
    memcpy(upload->totals, totals, total_count * sizeof *totals);
    if (tables.size)
        memcpy(bytes, tables.data, tables.size);
    return upload;
}

bool sw_head_expect(sw_head *head)
{
    if (!SW_VEC_RESERVE(&head->uploads, head->waiting + 1) ||
        !SW_VEC_RESERVE(&head->blocks, head->waiting / SW_HEAD_BLOCK_UPLOADS + 1))
        return false;
    head->waiting++;
    return true;
}

void sw_head_add(sw_head *head, sw_head_upload *upload)
{
    if (head->uploads.count % SW_HEAD_BLOCK_UPLOADS == 0)
        head->blocks.items[head->blocks.count++] = (sw_summary){0};
    sw_summary_add(&head->blocks.items[head->blocks.count - 1], &upload->header);
    sw_summary_add(&head->summary, &upload->header);
    head->uploads.items[head->uploads.count++] = upload;
    head->waiting--;
}

static const void *copy_array(sw_arena *arena, const void *items, size_t count, size_t size)
{
    void *copy = sw_arena_alloc(arena, count, size);
    return copy && count ? memcpy(copy, items, count * size) : copy;
}

bool sw_head_take_view(sw_head *head, sw_head_view *view)
{
    atomic_fetch_add(&head->users, 1);
    *view = (sw_head_view){.head = head, .summary = head->summary, .symbols = head->interner.symbols};
    sw_arena *copies = &view->copies;
    sw_directory *directory = &view->directory;
    directory->series_count = head->series.keys.count;
    directory->series = copy_array(copies, head->series.keys.items, directory->series_count, sizeof(sw_slice));
    directory->layout_count = head->layouts.count;
    directory->layouts = copy_array(copies, head->layouts.items, directory->layout_count, sizeof(sw_layout));
    directory->attribute_key_count = head->attribute_keys.keys.count;
    directory->attribute_keys =
        copy_array(copies, head->attribute_keys.keys.items, directory->attribute_key_count, sizeof(sw_slice));
    directory->block_count = head->blocks.count;
    directory->blocks = copy_array(copies, head->blocks.items, directory->block_count, sizeof(sw_summary));
    view->uploads = (sw_head_upload *const *)copy_array(copies, (const void *)head->uploads.items, head->uploads.count,
                                                        sizeof(sw_head_upload *));
    return directory->series && directory->layouts && directory->attribute_keys && directory->blocks && view->uploads;
}

void sw_head_view_release(sw_head_view *view)
{
    sw_arena_free(&view->copies);
    if (view->head)
        sw_head_release(view->head);
    view->head = NULL;
}
