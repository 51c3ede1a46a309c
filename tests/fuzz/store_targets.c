/* The readers of stored files. A changed byte would only ever reach a checksum or zstd, so the program is linked with
 * a checksum that is always 0 and a compressor that never gains, and the journal's batches are made around its input.
 */
#include "targets.h"

#include "simulated_disk.h"
#include "store/chunk.h"
#include "store/journal_file.h"
#include "store/ledger.h"
#include "store/verify.h"
#include "stored_recordings.h"

#define SERVICE "even"
#define SEED_ROWS_MAX 3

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

static int create_file(const sw_files *files, const char *folder, const char *name)
{
    int file = -1;
    FUZZ_REQUIRE(sw_files_make_directories(files, folder, &(sw_error){0}) == SW_OK);
    FUZZ_REQUIRE(files->open(files, sw_path_make("%s/%s", folder, name).text, SW_OPEN_REPLACE, &file) == 0);
    return file;
}

static void ignore_problem(void *context, const char *path, const char *problem)
{
    (void)context, (void)path, (void)problem;
}

/* Destroys the disk. */
static void open_and_use(simulated_disk *disk)
{
    sw_error error;
    sw_store *store = fuzz_open_store(disk_files(disk));
    if (store) {
        fuzz_ask_everything(store);
        store_seeded(store, 100, 1);
        sw_store_seal(store, &error);
        sw_store_compact(store, &error);
        sw_store_close(store, &error);
        sw_store_verify(FUZZ_DIRECTORY, disk_files(disk), ignore_problem, NULL, &(sw_verify_report){0}, &error);
    }
    disk_destroy(disk);
}

static void run_object(const char *name, sw_slice input)
{
    simulated_disk *disk = disk_create();
    const sw_files *files = disk_files(disk);
    sw_path folder = sw_path_make(FUZZ_DIRECTORY "/" SW_CHUNK_DIRECTORY "/%s",
                                  sw_partition_folder(sw_text(SW_DEFAULT_TENANT), sw_text(SERVICE)).text);
    int file = create_file(files, folder.text, name);
    FUZZ_REQUIRE(input.size == 0 || files->write(files, file, 0, input) == 0);
    files->close(files, file);
    open_and_use(disk);
}

static void run_chunk(sw_slice input)
{
    run_object("000000000001-000000000002-0.chunk", input);
}

static void run_ledger(sw_slice input)
{
    run_object(SW_LEDGER_NAME, input);
}

/* The input is records, each with its size in front. What is left over follows them as it is. */
static void run_journal(sw_slice input)
{
    simulated_disk *disk = disk_create();
    const sw_files *files = disk_files(disk);
    int descriptor = create_file(files, FUZZ_DIRECTORY "/" SW_JOURNAL_DIRECTORY, "000000000001.log");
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

static void copy_stored(size_t number, const char *part, bool sealed, sw_buffer *out)
{
    simulated_disk *disk = disk_create();
    sw_store *store = fuzz_open_store(disk_files(disk));
    FUZZ_REQUIRE(store);
    for (size_t i = 0; i < 2; i++)
        FUZZ_REQUIRE(store_seeded(store, 4 * number + 2 * i, SEED_ROWS_MAX).status == SW_OK);
    sw_error error;
    FUZZ_REQUIRE(!sealed || sw_store_seal(store, &error) == SW_OK);
    size_t size = 0;
    const uint8_t *bytes = disk_file(disk, part, 0, &size);
    FUZZ_REQUIRE(bytes);
    sw_buffer_put(out, sw_slice_of(bytes, size));
    sw_store_close(store, &error);
    disk_destroy(disk);
}

static void make_chunk(size_t number, sw_buffer *out)
{
    copy_stored(number, "000000000001-000000000002-0.chunk", true, out);
}

static void make_ledger(size_t number, sw_buffer *out)
{
    copy_stored(number, SW_LEDGER_NAME, true, out);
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
    {"chunk", run_chunk, make_chunk},
    {"ledger", run_ledger, make_ledger},
    {"journal", run_journal, make_journal},
    {0},
};
