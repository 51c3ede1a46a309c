/* What the processes of a cluster read from each other. Messages and manifests are wrapped around the input. */
#include "targets.h"

#include "cluster/bucket_replies.h"
#include "cluster/credential_formats.h"
#include "cluster/manifest.h"
#include "cluster/message.h"
#include "cluster/wrapping.h"
#include "formats/decode.h"
#include "simulated_disk.h"
#include "steering/clients.h"
#include "store/stored_text.h"
#include "stored_recordings.h"

#define MESSAGE_MAGIC "SWPARCEL"
#define DICTIONARY_MAGIC "SWDICTIO"
#define MANIFEST_MAGIC "SWMANIFS"
#define FIRST_GENERATION ((sw_dictionary_name){.generation = 1})

static sw_buffer wrap(const char *magic, uint64_t version, sw_slice content)
{
    sw_buffer frame = {0};
    sw_buffer wrapped = {0};
    fuzz_put_frame(content, &frame);
    sw_envelope_wrap(magic, version, sw_buffer_slice(&frame), &wrapped);
    sw_buffer_free(&frame);
    return wrapped;
}

/* Frees `wrapped`. */
static void put_unwrapped(const char *magic, sw_buffer *wrapped, sw_buffer *out)
{
    sw_buffer content = {0};
    FUZZ_REQUIRE(sw_unwrap(sw_buffer_slice(wrapped), magic, SW_FORMAT_VERSION, &content, &(sw_error){0}) == SW_OK);
    sw_buffer_put(out, sw_buffer_slice(&content));
    sw_buffer_free(&content);
    sw_buffer_free(wrapped);
}

static void apply_deletion(const sw_message *message)
{
    simulated_disk *disk = disk_create();
    sw_store *store = fuzz_open_store(disk_files(disk));
    FUZZ_REQUIRE(store && store_seeded(store, 0, 1).status == SW_OK);
    sw_error error;
    sw_store_sink(store)->delete_uploads(sw_store_sink(store), message->tenant, message->service,
                                         message->uploads.items, message->uploads.count, &error);
    FUZZ_REQUIRE(sw_store_close(store, &error) == SW_OK);
    disk_destroy(disk);
}

static void write_dictionary(size_t seed, sw_buffer *wrapped)
{
    sw_recording *recording = seeded_recording(seed, 8);
    sw_dictionary_write(NULL, &recording->interner.symbols, wrapped);
    sw_recording_destroy(recording);
}

/* The same one, whatever a message names. */
static sw_status find_dictionary(void *context, const sw_dictionary_name *name, sw_dictionary **found, sw_error *error)
{
    (void)context;
    static sw_buffer object;
    if (!object.size)
        write_dictionary(4, &object);
    return sw_dictionary_read(sw_buffer_slice(&object), *name, found, error);
}

/* Its dictionary may be NULL. */
static void write_recording(size_t seed, size_t rows_max, sw_dictionary *dictionary, sw_buffer *wrapped)
{
    sw_recording *recording = seeded_recording(seed, rows_max);
    recording->arrival_ns = FUZZ_ARRIVAL_NS;
    sw_symbol_match match;
    sw_dictionary_index *index = dictionary ? sw_dictionary_index_create(dictionary) : NULL;
    FUZZ_REQUIRE(sw_symbol_match_init(&match, &recording->interner.symbols, index));
    sw_message_write_recording(recording, &match, wrapped);
    sw_symbol_match_free(&match);
    sw_dictionary_index_release(index);
    sw_recording_destroy(recording);
}

static sw_status lend_dictionary(void *dictionary, const sw_dictionary_name *name, sw_dictionary **found,
                                 sw_error *error)
{
    (void)name;
    (void)error;
    *found = sw_dictionary_retain(dictionary);
    return SW_OK;
}

/* A builder must take whatever a gateway writes against a dictionary that it could read. */
static void run_dictionary(sw_slice input)
{
    sw_buffer wrapped = wrap(DICTIONARY_MAGIC, SW_FORMAT_VERSION, input);
    sw_dictionary *dictionary = NULL;
    sw_error error;
    if (sw_dictionary_read(sw_buffer_slice(&wrapped), FIRST_GENERATION, &dictionary, &error) == SW_OK) {
        sw_buffer_free(&wrapped);
        write_recording(4, 8, dictionary, &wrapped);
        sw_message message;
        FUZZ_REQUIRE(sw_message_read(sw_buffer_slice(&wrapped), &(sw_dictionary_source){lend_dictionary, dictionary},
                                     &message, &error) == SW_OK);
        sw_message_free(&message);
    }
    sw_dictionary_release(dictionary);
    sw_buffer_free(&wrapped);
}

static void make_dictionary(size_t number, sw_buffer *out)
{
    sw_buffer wrapped = {0};
    write_dictionary(number, &wrapped);
    put_unwrapped(DICTIONARY_MAGIC, &wrapped, out);
}

static void run_message_as(uint64_t version, sw_slice input)
{
    sw_buffer wrapped = wrap(MESSAGE_MAGIC, version, input);
    sw_message message;
    if (sw_message_read(sw_buffer_slice(&wrapped), &(sw_dictionary_source){find_dictionary, NULL}, &message,
                        &(sw_error){0}) == SW_OK) {
        if (message.kind == SW_MESSAGE_RECORDING)
            fuzz_sometimes_store(input, message.recording);
        else if (message.kind == SW_MESSAGE_DELETION)
            apply_deletion(&message);
    }
    sw_message_free(&message);
    sw_buffer_free(&wrapped);
}

static void run_message(sw_slice input)
{
    for (uint64_t version = 1; version <= SW_FORMAT_VERSION; version++)
        run_message_as(version, input);
}

/* A page of a capture, whose message also holds what its step needs. */
static void write_page(sw_buffer *wrapped)
{
    sw_buffer body =
        fuzz_copy(sw_text("{\"captureId\":\"one\",\"recording\":true,\"elapsedMs\":1,\"durationMs\":30000}"));
    sw_upload_options options = sw_upload_options_default(sw_text(SW_DEFAULT_TENANT), FUZZ_ARRIVAL_NS);
    options.service = sw_text("game");
    options.format = sw_text("field");
    sw_decoded decoded;
    FUZZ_REQUIRE(sw_decode_upload(&body, &options, FUZZ_INFLATED_BYTES_MAX, &decoded, &(sw_error){0}) == SW_OK);
    sw_message_write_recording(decoded.recording, NULL, wrapped);
    sw_decoded_free(&decoded);
}

static void make_message(size_t number, sw_buffer *out)
{
    sw_buffer wrapped = {0};
    if (number == 0) {
        sw_message_write_reference((sw_identity){1, 2}, &wrapped);
    } else if (number == 1) {
        sw_message_write_deletion(sw_text(SW_DEFAULT_TENANT), sw_text("even"), &(sw_upload){.number = 1}, 1, &wrapped);
    } else if (number == 2) {
        write_page(&wrapped);
    } else {
        sw_dictionary *dictionary = NULL;
        FUZZ_REQUIRE(number % 2 || find_dictionary(NULL, &FIRST_GENERATION, &dictionary, &(sw_error){0}) == SW_OK);
        write_recording(number, number - 2, dictionary, &wrapped);
        sw_dictionary_release(dictionary);
    }
    put_unwrapped(MESSAGE_MAGIC, &wrapped, out);
}

static sw_status find_no_chunk(sw_chunk_store *chunks, const char *name, uint64_t *size, sw_error *error)
{
    (void)chunks;
    *size = 0;
    return SW_FAIL(error, SW_ERR_NOT_FOUND, "there is no %s", name);
}

/* As a querier does. */
static void follow(const sw_manifest *manifest)
{
    sw_chunk_store chunks = {.size = find_no_chunk};
    simulated_disk *disk = disk_create();
    sw_store *store = fuzz_open_store(disk_files(disk)); /* for its blobs */
    FUZZ_REQUIRE(store);
    sw_mirror *mirror =
        sw_mirror_create(&chunks, sw_source_blobs(sw_store_source(store)), sw_share_bytes(SW_SHARE_CHUNK_CACHE));
    FUZZ_REQUIRE(mirror);
    sw_error error;
    for (size_t i = 0; i < manifest->partitions.count; i++)
        sw_mirror_replace(mirror, 0, &manifest->partitions.items[i], &error);
    sw_mirror_set_complete_until(mirror, manifest->progress.complete_until_ns);
    fuzz_ask_everything(sw_mirror_source(mirror));
    sw_mirror_destroy(mirror);
    FUZZ_REQUIRE(sw_store_close(store, &error) == SW_OK);
    disk_destroy(disk);
}

static void run_manifest(sw_slice input)
{
    sw_buffer wrapped = wrap(MANIFEST_MAGIC, 1, input);
    sw_manifest manifest = {0};
    if (sw_manifest_read(sw_buffer_slice(&wrapped), &manifest, &(sw_error){0}) == SW_OK)
        follow(&manifest);
    sw_manifest_free(&manifest);
    sw_buffer_free(&wrapped);
}

static void run_listing(sw_slice input)
{
    sw_bucket_listing listing = {0};
    sw_error error;
    sw_buffer token = {0};
    sw_bucket_read_page(input, strlen("prefix/"), &listing, &token, &error);
    sw_bucket_read_refusal(input, "Error", &(sw_bucket_refusal){0});
    sw_bucket_read_lifecycle(input, "prefix/", &(sw_lifecycle){0});
    sw_credentials_read_sts(input, &(sw_credentials){0}, &error);
    sw_credentials_read_container(input, &(sw_credentials){0}, &error);
    sw_credentials_read_profile(input, "default", &(sw_credentials){0}, &error);
    sw_buffer_free(&token);
    sw_bucket_listing_free(&listing);
}

static void run_order(sw_slice input)
{
    sw_order order;
    sw_slice selector;
    sw_order_list orders = {0};
    sw_error error;
    if (sw_order_read(input, &order, &selector, &error) == SW_OK &&
        sw_orders_add(&orders, order, selector, &error) == SW_OK)
        sw_orders_decide(&orders, sw_text("\14service_name\4shop"), FUZZ_ARRIVAL_NS);
    sw_instances_free(&order.instances);
    if (sw_instances_parse(input, &order.instances, &error) == SW_OK)
        sw_instances_have(&order.instances, (sw_instance){sw_text("shop"), sw_text("a")});
    sw_instances_free(&order.instances);
    sw_orders_free(&orders);
}

/* Another process's list of clients, whose labels go into replies. */
static void run_clients(sw_slice input)
{
    sw_client_table table = {0};
    FUZZ_REQUIRE(sw_clients_merge(&table, input, FUZZ_ARRIVAL_NS));
    for (size_t i = 0; i < table.clients.count; i++)
        FUZZ_REQUIRE(sw_series_is_clean(table.series.keys.items[i]));
    sw_clients_free(&table);
}

static void make_clients(size_t number, sw_buffer *out)
{
    sw_client_table table = {0};
    sw_client client = sw_client_parse(sw_text("library=c/0.1.0; state=recording; rate=100; max_rate=1000"));
    sw_clients_note(&table, sw_text("\14service_name\4shop"), client, FUZZ_ARRIVAL_NS);
    sw_clients_note(&table, sw_text(number % 2 ? "\14service_name\4bank" : "\14service_name\4shop"), client,
                    FUZZ_ARRIVAL_NS);
    sw_clients_write(&table, FUZZ_ARRIVAL_NS, out);
    sw_clients_free(&table);
}

/* The first byte says what follows: a (m)anifest, a stored (o)rder, or S3's (l)isting. */
static void run_bucket(sw_slice input)
{
    uint8_t kind = fuzz_take_byte(&input);
    (kind == 'm' ? run_manifest : kind == 'o' ? run_order : run_listing)(input);
}

static void make_manifest(size_t count, sw_buffer *out)
{
    static const char *const chunks[] = {"first", "second"};
    static const char *const damaged[] = {"a chunk is lost", "so is another"};
    static const sw_number_range deleted[] = {{1, 2}, {5, 9}};
    sw_manifest manifest = {.number = 1, .progress = {7, FUZZ_ARRIVAL_NS, FUZZ_ARRIVAL_NS, 0, 0}};
    sw_shard_partition partition = {
        sw_text(SW_DEFAULT_TENANT), sw_text("shop"), chunks, count, damaged, count, deleted, count};
    sw_manifest_file file = {.path = sw_text("data/ledger"), .content = sw_text("bytes")};
    FUZZ_REQUIRE(SW_VEC_PUSH(&manifest.partitions, partition) && SW_VEC_PUSH(&manifest.files, file));
    sw_buffer wrapped = {0};
    sw_manifest_write(&manifest, &wrapped);
    sw_manifest_free(&manifest);
    size_t start = out->size;
    put_unwrapped(MANIFEST_MAGIC, &wrapped, out);
    /* After its number come random bytes, which would keep a run from repeating. */
    memset(out->data + start + 1, 0, sizeof(uint64_t));
}

static void make_bucket_object(size_t number, sw_buffer *out)
{
    sw_buffer_put_byte(out, number % 2 ? 'm' : 'o');
    sw_order order = {.id = 1,
                      .action = (sw_order_action)(number / 2 % SW_ORDER_ACTIONS),
                      .rate = 1000,
                      .created_ns = FUZZ_ARRIVAL_NS,
                      .expires_ns = FUZZ_ARRIVAL_NS + SW_MINUTE};
    sw_slice named = sw_text("{\"instances\": {\"shop\": [\"a\", \"b\"]}}");
    if (number % 6 == 2)
        (void)sw_instances_parse(named, &order.instances, &(sw_error){0});
    if (number % 2)
        make_manifest(number / 2 % 3, out);
    else if (number % 6 == 4)
        sw_buffer_put(out, named);
    else
        sw_order_write(&order, sw_text("{service_name=~\"sh.*\"}"), out);
    sw_instances_free(&order.instances);
}

const fuzz_target cluster_targets[] = {
    {"message", run_message, make_message},
    {"dictionary", run_dictionary, make_dictionary},
    {"bucket", run_bucket, make_bucket_object},
    {"clients", run_clients, make_clients},
    {0},
};
