/* Stored text that is not UTF-8 is damage, even where every checksum matches. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/log.h"
#include "simulated_disk.h"
#include "store/chunk/format.h"
#include "store/head/journal_record.h"
#include "store/ledger.h"

/* Every text here has the mark, which is spoiled in one place at a time. */
#define MARK "\xC3\xA9"

static sw_error error;

static size_t spoil_each(sw_buffer *bytes, bool (*reads)(sw_slice bytes))
{
    size_t places = 0;
    assert_true(reads(sw_buffer_slice(bytes)));
    for (size_t at = 0; at + 1 < bytes->size; at++) {
        if (memcmp(bytes->data + at, MARK, 2) != 0)
            continue;
        places++;
        bytes->data[at + 1] = '"';
        assert_false(reads(sw_buffer_slice(bytes)));
        bytes->data[at + 1] = (uint8_t)MARK[1];
    }
    sw_buffer_free(bytes);
    return places;
}

static sw_layout marked_layout(void)
{
    sw_slice mark = sw_text(MARK);
    return (sw_layout){mark, mark, mark, mark, 1, {{mark, mark, SW_KIND_AMOUNT}}, {mark}};
}

static sw_slice marked_series(void)
{
    return sw_text("\x02" MARK "\x02" MARK);
}

static bool directory_reads(sw_slice bytes)
{
    sw_chunk_directory directory = {0};
    sw_status status = sw_chunk_directory_read(bytes, &directory, &error);
    sw_arena_free(&directory.arena);
    return status == SW_OK;
}

static void in_a_chunks_directory(void **state)
{
    (void)state;
    sw_slice series = marked_series();
    sw_slice key = sw_text(MARK);
    sw_layout layout = marked_layout();
    sw_chunk_directory directory = {.listing = {.series = &series,
                                                .series_count = 1,
                                                .layouts = &layout,
                                                .layout_count = 1,
                                                .attribute_keys = &key,
                                                .attribute_key_count = 1}};
    sw_buffer bytes = {0};
    sw_chunk_directory_write(&directory, &bytes);
    assert_int_equal(spoil_each(&bytes, directory_reads), 2 + 7 + 1);
}

static bool record_reads(sw_slice bytes)
{
    sw_cursor in = sw_cursor_over(bytes);
    sw_record_label label;
    sw_head *head = sw_head_create(1, 0);
    bool reads = sw_record_read_label(&in, &label) &&
                 sw_record_restore(&in, &label, (sw_journal_place){0}, head, &error) == SW_OK;
    sw_head_release(head);
    return reads;
}

static void in_a_journal_record(void **state)
{
    (void)state;
    sw_head *head = sw_head_create(1, 0);
    sw_intern_string(&head->interner, sw_text(MARK));
    sw_recording *recording = sw_recording_create();
    recording->layout = marked_layout();
    sw_buffer layout = {0};
    sw_layout_pack(&recording->layout, &layout);
    sw_record_label label = {.tenant = sw_text(MARK),
                             .service = sw_text(MARK),
                             .head_number = 1,
                             .header = {.number = 1},
                             .series = marked_series(),
                             .layout = sw_buffer_slice(&layout)};
    sw_buffer bytes = {0};
    assert_non_null(sw_record_write(&label, head, recording, &bytes));
    assert_int_equal(spoil_each(&bytes, record_reads), 2 + 2 + 7 + 1);
    sw_buffer_free(&layout);
    sw_recording_destroy(recording);
    sw_head_release(head);
}

static bool footer_reads(sw_slice names)
{
    sw_chunk_footer footer = {.tenant = sw_slice_of(names.data, 2),
                              .service = sw_slice_after(names, 2),
                              .facts = {.first_number = 1, .last_number = 1}};
    sw_buffer bytes = {0};
    sw_chunk_footer_write(&footer, &bytes);
    sw_status status = sw_chunk_footer_read(sw_slice_of(bytes.data, bytes.size - 8), &footer, &error);
    sw_buffer_free(&bytes);
    return status == SW_OK;
}

static bool ledger_reads(sw_slice names)
{
    simulated_disk *disk = disk_create();
    sw_shared shared = {0};
    assert_int_equal(sw_chunk_directory_open(disk_files(disk), "/data", &shared.objects, &error), SW_OK);
    sw_partition *partition = sw_partition_create(&shared, sw_slice_of(names.data, 2), sw_slice_after(names, 2));
    assert_int_equal(sw_ledger_save(partition, &error), SW_OK);
    sw_buffer bytes = {0};
    sw_status status = sw_ledger_read(shared.objects, partition->folder, &bytes, &(sw_slice){0}, &(sw_slice){0},
                                      &(sw_cursor){0}, &error);
    sw_buffer_free(&bytes);
    sw_partition_destroy(partition);
    shared.objects->close(shared.objects);
    disk_destroy(disk);
    return status == SW_OK;
}

static void in_the_names_of_a_footer_or_a_ledger(void **state)
{
    (void)state;
    sw_buffer names = {0};
    sw_buffer_put(&names, sw_text(MARK MARK));
    assert_int_equal(spoil_each(&names, footer_reads), 2);
    sw_buffer_put(&names, sw_text(MARK MARK));
    assert_int_equal(spoil_each(&names, ledger_reads), 2);
}

int main(void)
{
    sw_log_set_level(SW_LOG_OFF);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(in_a_chunks_directory),
        cmocka_unit_test(in_a_journal_record),
        cmocka_unit_test(in_the_names_of_a_footer_or_a_ledger),
    };
    return cmocka_run_group_tests_name("stored text", tests, NULL, NULL);
}
