#include "targets.h"

#include "cluster/message.h"
#include "formats/decode.h"
#include "simulated_disk.h"
#include "store/verify.h"

/* Storing takes far longer than reading, so only this share of what is read goes on. */
#define STORED_ONE_IN 16

static void refuse_problem(void *context, const char *path, const char *problem)
{
    (void)context;
    fprintf(stderr, "what a reader accepted is damaged once stored: %s: %s\n", path, problem);
    abort();
}

/* A builder must take whatever a gateway has acknowledged. */
static void send_as_message(const sw_recording *recording)
{
    sw_buffer bytes = {0};
    sw_message message = {0};
    sw_error error;
    sw_message_write_recording(recording, NULL, &bytes);
    if (!bytes.failed && sw_message_read(sw_buffer_slice(&bytes), NULL, &message, &error) == SW_ERR_CORRUPT)
        refuse_problem(NULL, "its message", error.detail);
    sw_message_free(&message);
    sw_buffer_free(&bytes);
}

void fuzz_sometimes_store(sw_slice input, sw_recording *recording)
{
    if (sw_identity_add((sw_identity){0}, input).low % STORED_ONE_IN != 0 || recording->holds_nothing)
        return;
    send_as_message(recording);
    simulated_disk *disk = disk_create();
    sw_store *store = fuzz_open_store(disk_files(disk));
    FUZZ_REQUIRE(store);
    sw_sink_apply_and_wait(sw_store_sink(store), recording);
    fuzz_ask_everything(sw_store_source(store));
    sw_error error;
    FUZZ_REQUIRE(sw_store_close(store, &error) == SW_OK);
    sw_verify_report report;
    FUZZ_REQUIRE(sw_store_verify(FUZZ_DIRECTORY, disk_files(disk), refuse_problem, NULL, &report, &error) == SW_OK);
    disk_destroy(disk);
}

void fuzz_format(const char *format, sw_slice input)
{
    sw_upload_options options = sw_upload_options_default(sw_text(SW_DEFAULT_TENANT), FUZZ_ARRIVAL_NS);
    options.service = sw_text("fuzz");
    options.format = sw_text(format);
    options.sources = true;
    sw_buffer body = fuzz_copy(input);
    sw_decoded decoded;
    sw_error error = {0};
    if (sw_decode_upload(&body, &options, FUZZ_INFLATED_BYTES_MAX, &decoded, &error) != SW_OK)
        FUZZ_REQUIRE(error.detail[0]);
    else
        fuzz_sometimes_store(input, decoded.recording);
    sw_decoded_free(&decoded);
}
