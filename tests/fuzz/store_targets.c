/* The readers of stored files. A changed byte would only ever reach a checksum or zstd, so the program is linked with
 * a checksum that is always 0 and a compressor that never gains, and the journal's batches are made around its input.
 */
#include "targets.h"

#include "formats/decode.h"
#include "model/finish.h"
#include "simulated_disk.h"
#include "store/blobs/directory.h"
#include "store/blobs/file.h"
#include "store/chunk/chunk.h"
#include "store/clock_record.h"
#include "store/damage.h"
#include "store/data_directory.h"
#include "store/journal/journal_file.h"
#include "store/ledger.h"
#include "store/verify.h"
#include "stored_recordings.h"

#define SERVICE "even"
#define SEED_ROWS_MAX 3
#define ROLLED_UP_UPLOADS 64
#define ROLLED_UP_CHUNK "000000000001-000000000064-0.chunk"
#define STATES "states-000000000001"
#define REPORTS FUZZ_DIRECTORY "/" SW_BLOB_DIRECTORY "/" SW_DEFAULT_TENANT "/reports"

/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): the linker's names for stand-ins. */
uint64_t __wrap_sw_checksum(sw_slice bytes);
size_t __wrap_ZSTD_compressCCtx(void *context, void *out, size_t room, const void *content, size_t size, int level);

uint64_t __wrap_sw_checksum(sw_slice bytes)
{
    (void)bytes;
    return 0;
}

size_t __wrap_ZSTD_compressCCtx(void *context, void *out, size_t room, const void *content, size_t size, int level)
{
    (void)context, (void)out, (void)room, (void)content, (void)level;
    return size;
}
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */

/* A reading of a cumulative counter, which takes up its baseline and leaves another. */
static void store_reading(sw_store *store, size_t second)
{
    sw_upload_options options = sw_upload_options_default(sw_text(SW_DEFAULT_TENANT), sw_clock_now());
    options.service = sw_text(SERVICE);
    options.start_ns = FUZZ_ARRIVAL_NS + (int64_t)second * SW_SECOND;
    options.cumulative = true;
    sw_buffer body = {0};
    sw_buffer_printf(&body, "main;grow %zu\nmain 7\n", 100 + second);
    sw_decoded decoded = {0};
    FUZZ_REQUIRE(sw_decode_upload(&body, &options, 1000, &decoded, &(sw_error){0}) == SW_OK);
    sw_sink_apply_and_wait(sw_store_sink(store), decoded.recording);
    sw_decoded_free(&decoded);
}

static simulated_disk *disk_with_baseline(size_t second)
{
    simulated_disk *disk = disk_create();
    sw_store *store = fuzz_open_store(disk_files(disk));
    FUZZ_REQUIRE(store);
    store_reading(store, second);
    FUZZ_REQUIRE(sw_store_close(store, &(sw_error){0}) == SW_OK);
    return disk;
}

/* Destroys the disk. */
static void open_and_use(simulated_disk *disk)
{
    sw_error error;
    sw_store *store = fuzz_open_store(disk_files(disk));
    if (store) {
        fuzz_ask_everything(sw_store_source(store));
        store_seeded(store, 100, 1);
        store_reading(store, 100);
        sw_store_seal(store, &error);
        sw_store_compact(store, &error);
        sw_store_close(store, &error);
        sw_store_verify(FUZZ_DIRECTORY, disk_files(disk), fuzz_ignore_problem, NULL, &(sw_verify_report){0}, &error);
    }
    disk_destroy(disk);
}

static void run_object(simulated_disk *disk, const char *name, sw_slice input)
{
    sw_path folder = sw_path_make(FUZZ_DIRECTORY "/" SW_CHUNK_DIRECTORY "/%s",
                                  sw_partition_folder(sw_text(SW_DEFAULT_TENANT), sw_text(SERVICE)).text);
    fuzz_put_file(disk_files(disk), folder.text, name, input);
    open_and_use(disk);
}

static void run_chunk(sw_slice input)
{
    run_object(disk_create(), "000000000001-000000000002-0.chunk", input);
}

static void run_rollups(sw_slice input)
{
    run_object(disk_create(), ROLLED_UP_CHUNK, input);
}

static void run_ledger(sw_slice input)
{
    run_object(disk_with_baseline(0), SW_LEDGER_NAME, input);
}

static void run_states(sw_slice input)
{
    run_object(disk_with_baseline(0), STATES, input);
}

static void run_numbers(sw_slice input)
{
    simulated_disk *disk = disk_create();
    fuzz_put_file(disk_files(disk), FUZZ_DIRECTORY, SW_NUMBERS_NAME, input);
    open_and_use(disk);
}

static void make_numbers(size_t number, sw_buffer *out)
{
    uint8_t varint = (uint8_t)number;
    sw_envelope_wrap("SWNUMBER", SW_FORMAT_VERSION, sw_slice_of(&varint, 1), out);
}

/* The input is records, each with its size in front. What is left over follows them as it is. */
static void run_journal(sw_slice input)
{
    simulated_disk *disk = disk_create();
    const sw_files *files = disk_files(disk);
    int descriptor = fuzz_create_file(files, FUZZ_DIRECTORY "/" SW_JOURNAL_DIRECTORY, "000000000001.log");
    sw_journal_file file = {.number = 1};
    sw_buffer scratch = {0};
    for (sw_cursor in = sw_cursor_over(input); sw_cursor_left(&in);) {
        sw_slice rest = sw_slice_of(in.next, sw_cursor_left(&in));
        sw_journal_entry entry = {.record = sw_cursor_sized(&in)};
        FUZZ_REQUIRE((in.failed ? files->write(files, descriptor, file.size, rest)
                                : sw_journal_write_batch(files, descriptor, &file, &entry, &scratch)) == 0);
    }
    sw_buffer_free(&scratch);
    files->close(files, descriptor);
    open_and_use(disk);
}

/* The first byte says what follows: a note of (d)amage, the (c)lock, what was (e)victed, or else the file that holds a
 * crash report. */
static void run_kept(sw_slice input)
{
    simulated_disk *disk = disk_create();
    int kind = fuzz_take_byte(&input);
    sw_trusted_clock clock = sw_trusted_clock_read();
    if (kind == 'c' || kind == 'e')
        fuzz_put_file(disk_files(disk), FUZZ_DIRECTORY, kind == 'c' ? SW_CLOCK_NAME : SW_REMOVALS_NAME, input);
    else
        fuzz_put_file(disk_files(disk), kind == 'd' ? FUZZ_DIRECTORY "/" SW_DAMAGE_DIRECTORY : REPORTS, "one", input);
    open_and_use(disk);
    sw_trusted_clock_resume(clock);
}

static void make_kept(size_t number, sw_buffer *out)
{
    simulated_disk *disk = disk_create();
    const sw_files *files = disk_files(disk);
    sw_error error;
    sw_damage_list notes = {0};
    FUZZ_REQUIRE(sw_damage_note(&notes, "journal/1.log", "a record is cut short", true) &&
                 sw_damage_save(files, FUZZ_DIRECTORY, &notes, &error) == SW_OK &&
                 sw_files_make_directories(files, REPORTS, &error) == SW_OK &&
                 sw_blob_file_write(files, REPORTS "/one", sw_slice_of("report", number), FUZZ_ARRIVAL_NS, 0, &error) ==
                     SW_OK);
    sw_removals removals = {.lock = PTHREAD_MUTEX_INITIALIZER};
    sw_removed_spans spans = {1, {{0, FUZZ_ARRIVAL_NS}}};
    FUZZ_REQUIRE(sw_removals_note(&removals, sw_text(SW_DEFAULT_TENANT), sw_text(SERVICE), &spans) &&
                 sw_removals_save(&removals, files, FUZZ_DIRECTORY, &error) == SW_OK);
    sw_removed_table_free(&removals.table);
    sw_clock_record_save(&(sw_store_options){.directory = FUZZ_DIRECTORY, .files = files});
    static const char *const parts[] = {SW_DAMAGE_DIRECTORY, SW_CLOCK_NAME, SW_REMOVALS_NAME, REPORTS};
    size_t kind = SW_MIN(number, SW_COUNT(parts) - 1);
    sw_buffer_put_byte(out, (uint8_t) "dcer"[kind]);
    fuzz_copy_file(disk, parts[kind], out);
    sw_damage_list_free(&notes);
    disk_destroy(disk);
}

static void copy_stored(size_t number, const char *part, bool sealed, sw_buffer *out)
{
    simulated_disk *disk = disk_create();
    sw_store *store = fuzz_open_store(disk_files(disk));
    FUZZ_REQUIRE(store);
    if (number % 2)
        crowd_store(store);
    for (size_t i = 0; i < 2; i++)
        FUZZ_REQUIRE(store_seeded(store, 4 * number + 2 * i, SEED_ROWS_MAX).status == SW_OK);
    sw_error error;
    FUZZ_REQUIRE(!sealed || sw_store_seal(store, &error) == SW_OK);
    fuzz_copy_file(disk, part, out);
    sw_store_close(store, &error);
    disk_destroy(disk);
}

static void make_chunk(size_t number, sw_buffer *out)
{
    copy_stored(number, "000000000001-000000000002-0.chunk", true, out);
}

/* Enough uploads of amounts and levels for three ladders, with stacks on two rungs. */
static void make_rollups(size_t number, sw_buffer *out)
{
    simulated_disk *disk = disk_create();
    sw_store *store = fuzz_open_store(disk_files(disk));
    FUZZ_REQUIRE(store);
    sw_error error;
    for (size_t i = 0; i < ROLLED_UP_UPLOADS; i++) {
        sw_recording *recording = sw_recording_create();
        size_t column = 0;
        sw_sample_type type = {.name = sw_text("samples"), .kind = number % 2 ? SW_KIND_LEVEL : SW_KIND_AMOUNT};
        FUZZ_REQUIRE(recording && sw_recording_add_type(recording, type, &column, &error) == SW_OK &&
                     sw_recording_set_label(recording, sw_text("instance"), sw_slice_of(&"abcd"[i % 4], 1), &error) ==
                         SW_OK &&
                     sw_recording_set_label(recording, sw_text("zone"), sw_slice_of(&"ab"[i % 2], 1), &error) == SW_OK);
        recording->layout.format = sw_text("test");
        recording->start_ns = FUZZ_ARRIVAL_NS - (int64_t)i * (SW_MINUTE + (int64_t)number);
        sw_row row = sw_row_blank(SW_TABLE_SAMPLES);
        row.cells[SW_SAMPLE_STACK] = sw_recording_cut_root(recording);
        row.cells[column] = (int64_t)(i + 1) << 20;
        sw_recording_add(recording, &row);
        sw_upload_options options = sw_upload_options_default(sw_text(SW_DEFAULT_TENANT), FUZZ_ARRIVAL_NS);
        options.service = sw_text(SERVICE);
        sw_identity content = sw_identity_add_number((sw_identity){0}, (int64_t)i);
        FUZZ_REQUIRE(sw_recording_finish(recording, &options, content, &error) == SW_OK &&
                     sw_sink_apply_and_wait(sw_store_sink(store), recording).status == SW_OK);
        sw_recording_destroy(recording);
    }
    FUZZ_REQUIRE(sw_store_seal(store, &error) == SW_OK);
    fuzz_copy_file(disk, ROLLED_UP_CHUNK, out);
    sw_store_close(store, &error);
    disk_destroy(disk);
}

static void make_ledger(size_t number, sw_buffer *out)
{
    simulated_disk *disk = disk_with_baseline(number);
    fuzz_copy_file(disk, SW_LEDGER_NAME, out);
    disk_destroy(disk);
}

static void make_states(size_t number, sw_buffer *out)
{
    simulated_disk *disk = disk_with_baseline(number);
    fuzz_copy_file(disk, STATES, out);
    disk_destroy(disk);
}

static void make_journal(size_t number, sw_buffer *out)
{
    sw_buffer file = {0};
    copy_stored(number, ".log", false, &file);
    for (sw_cursor in = sw_cursor_over(sw_buffer_slice(&file)); sw_cursor_left(&in);) {
        sw_cursor_fixed64(&in);
        uint64_t size = sw_cursor_fixed64(&in);
        sw_cursor_fixed64(&in);
        sw_buffer_put(out, sw_cursor_bytes(&in, size));
    }
    sw_buffer_free(&file);
}

const fuzz_target store_targets[] = {
    {"chunk", run_chunk, make_chunk},       {"rollups", run_rollups, make_rollups},
    {"ledger", run_ledger, make_ledger},    {"states", run_states, make_states},
    {"numbers", run_numbers, make_numbers}, {"journal", run_journal, make_journal},
    {"kept", run_kept, make_kept},          {0},
};
