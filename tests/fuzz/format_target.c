#include "targets.h"

#include "base/clock.h"
#include "formats/decode.h"
#include "simulated_disk.h"
#include "store/verify.h"

#define ARRIVAL (INT64_C(1790000000) * SW_SECOND)
#define INFLATED_BYTES_MAX ((size_t)1 << 20)
/* Storing takes far longer than reading, so only this share of what is read goes on. */
#define STORED_ONE_IN 16

static void refuse_problem(void *context, const char *path, const char *problem)
{
    (void)context;
    fprintf(stderr, "what a reader accepted is damaged once stored: %s: %s\n", path, problem);
    abort();
}

static void store_and_verify(sw_recording *recording)
{
    simulated_disk *disk = disk_create();
    sw_store *store = fuzz_open_store(disk_files(disk));
    FUZZ_REQUIRE(store);
    sw_store_apply_and_wait(store, recording);
    fuzz_ask_everything(store);
    sw_error error;
    FUZZ_REQUIRE(sw_store_close(store, &error) == SW_OK);
    sw_verify_report report;
    FUZZ_REQUIRE(sw_store_verify(FUZZ_DIRECTORY, disk_files(disk), refuse_problem, NULL, &report, &error) == SW_OK);
    disk_destroy(disk);
}

void fuzz_format(const char *format, sw_slice input)
{
    sw_upload_options options = sw_upload_options_default(sw_text(SW_DEFAULT_TENANT), ARRIVAL);
    options.service = sw_text("fuzz");
    options.format = sw_text(format);
    options.sources = true;
    /* Of exactly the input's size, so that a read past its end is seen. */
    sw_buffer body = {.data = sw_resize(NULL, input.size, 1), .size = input.size, .capacity = input.size};
    FUZZ_REQUIRE(body.data);
    memcpy(body.data, input.data, input.size);

    sw_decoded decoded;
    sw_error error = {0};
    if (sw_decode_upload(&body, &options, INFLATED_BYTES_MAX, &decoded, &error) != SW_OK)
        FUZZ_REQUIRE(error.detail[0]);
    else if (sw_identity_add((sw_identity){0}, input).low % STORED_ONE_IN == 0)
        store_and_verify(decoded.recording);
    sw_decoded_free(&decoded);
}
