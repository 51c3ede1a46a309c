/* The files of the queue for Kafka. */
#include "targets.h"

#include "forward/epochs.h"
#include "simulated_disk.h"
#include "store/data_directory.h"

#define FOLDER FUZZ_DIRECTORY "/" SW_OUTBOX_DIRECTORY
#define BYTES_MAX 4096

static const char *const names[] = {SW_OUTBOX_CURSORS_NAME, "0000000000000001.batch", "0000000000000001.refused"};

static sw_status add_message(sw_outbox *outbox, int64_t number)
{
    sw_buffer messages = {0};
    sw_outbox_message_put(&messages, (sw_outbox_message){sw_text("shop"), sw_text("{}")});
    sw_error error;
    sw_status status = sw_outbox_add(outbox, sw_text(SW_DEFAULT_TENANT), sw_text("shop"),
                                     (sw_outbox_cursor){.number = number}, sw_buffer_slice(&messages), &error);
    sw_buffer_free(&messages);
    return status == SW_OK ? sw_outbox_commit(outbox, &error) : status;
}

static simulated_disk *disk_with_one_batch(void)
{
    simulated_disk *disk = disk_create();
    sw_outbox *outbox = NULL;
    FUZZ_REQUIRE(sw_outbox_open(disk_files(disk), FOLDER, BYTES_MAX, &outbox, &(sw_error){0}) == SW_OK);
    FUZZ_REQUIRE(add_message(outbox, 1) == SW_OK);
    sw_outbox_close(outbox);
    return disk;
}

/* Whatever it found, an outbox that opens must hand on a new message, and then be empty. */
static void drain(sw_outbox *outbox)
{
    FUZZ_REQUIRE(add_message(outbox, 2) == SW_OK);
    sw_buffer messages = {0};
    sw_error error;
    size_t batches = 0;
    for (; sw_outbox_take(outbox, &messages, &error) == SW_OK; batches++) {
        FUZZ_REQUIRE(sw_outbox_finish(outbox, sw_buffer_slice(&messages), &error) == SW_OK);
        sw_buffer_clear(&messages);
    }
    sw_buffer_free(&messages);
    FUZZ_REQUIRE(batches > 0 && sw_outbox_get_totals(outbox).bytes == 0);
}

/* The first byte chooses among `names`, and the rest replaces that file. */
static void run_outbox(sw_slice input)
{
    const char *name = names[fuzz_take_byte(&input) % SW_COUNT(names)];
    simulated_disk *disk = disk_with_one_batch();
    const sw_files *files = disk_files(disk);
    files->remove(files, sw_path_make(FOLDER "/%s", name == names[0] ? name : names[1]).text);
    fuzz_put_file(files, FOLDER, name, input);
    sw_error error;
    sw_outbox_verify(files, FUZZ_DIRECTORY, fuzz_ignore_problem, NULL, &(uint64_t){0}, &error);
    sw_outbox *outbox = NULL;
    if (sw_outbox_open(files, FOLDER, BYTES_MAX, &outbox, &error) == SW_OK)
        drain(outbox);
    sw_outbox_close(outbox);
    disk_destroy(disk);
}

static void make_outbox_file(size_t number, sw_buffer *out)
{
    simulated_disk *disk = disk_with_one_batch();
    size_t choice = number % SW_COUNT(names);
    sw_buffer_put_byte(out, (uint8_t)choice);
    fuzz_copy_file(disk, names[choice > 0], out);
    disk_destroy(disk);
}

/* Begins an epoch over an empty store, and saves it. */
static void begin_epoch(const sw_files *files)
{
    sw_error error;
    sw_store *store = fuzz_open_store(files);
    FUZZ_REQUIRE(store);
    sw_outbox *outbox = NULL;
    FUZZ_REQUIRE(sw_outbox_open(files, FOLDER, BYTES_MAX, &outbox, &error) == SW_OK);
    sw_epochs epochs;
    FUZZ_REQUIRE(sw_epochs_begin(&epochs, files, FOLDER, sw_store_source(store), outbox, &error) == SW_OK);
    FUZZ_REQUIRE(sw_epochs_save(&epochs, &error) == SW_OK);
    sw_epochs_free(&epochs);
    sw_outbox_close(outbox);
    FUZZ_REQUIRE(sw_store_close(store, &error) == SW_OK);
}

/* No content under a right checksum may stop the start. */
static void run_epochs(sw_slice input)
{
    simulated_disk *disk = disk_with_one_batch();
    FUZZ_REQUIRE(sw_files_save(disk_files(disk), FOLDER "/" SW_OUTBOX_EPOCHS_NAME, SW_EPOCHS_MAGIC, SW_OUTBOX_VERSION,
                               input, &(sw_error){0}) == SW_OK);
    begin_epoch(disk_files(disk));
    disk_destroy(disk);
}

/* Epochs with `number` ends, of the service t/s. */
static void make_epochs(size_t number, sw_buffer *out)
{
    sw_buffer_put(out, sw_text("\x09"
                               "an epoch"));
    for (size_t i = 0; i < number % 8; i++) {
        sw_buffer_put(out, sw_text("\x12\x08\x0a\x01t\x12\x01s\x18"));
        sw_buffer_put_byte(out, (uint8_t)(i + 1));
    }
}

const fuzz_target outbox_targets[] = {
    {"outbox", run_outbox, make_outbox_file},
    {"epochs", run_epochs, make_epochs},
    {0},
};
