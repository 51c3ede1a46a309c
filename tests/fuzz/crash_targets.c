/* Crash reports, minidumps and the symbols that name them. */
#include "targets.h"

#include "base/utf8.h"
#include "crash/grouping/rules.h"
#include "crash/health/sessions.h"
#include "crash/regrouping.h"
#include "crash/report/form.h"
#include "crash/report/scrub.h"
#include "crash/report/sentry_envelope.h"
#include "crash/report/sentry_event.h"
#include "crash/report/to_recording.h"
#include "crash/triage/decisions.h"
#include "encoding/inflate.h"
#include "encoding/json/reader.h"
#include "formats/sentry/profile.h"
#include "ingest/scrub/json.h"
#include "ingest/scrub/text.h"
#include "model/finish.h"
#include "simulated_disk.h"
#include "store/blobs/pack.h"
#include "symbols/breakpad/breakpad.h"
#include "symbols/index_codec.h"
#include "symbols/naming.h"
#include "symbols/unwind_rules.h"
#include "triage.pb-c.h"

#define SERVICE "fuzz"

/* Symbols. */

/* An index's tables follow this byte, and get a header and a zstd frame around them. */
#define TABLES 't'

static bool read_any_word(const void *context, uint64_t address, uint64_t *word)
{
    (void)context;
    *word = ~address;
    return address % 2 == 0;
}

static void use_index(const sw_index *index)
{
    fuzz_use_map(index);
    sw_source_places places = {0};
    const sw_index_rows *rows = &index->names.scope_rows;
    for (size_t i = 0; i < rows->count; i++) {
        sw_index_name(index, rows->items[i].address, 0, i % 2, &places);
        for (size_t j = 0; j < places.count; j++)
            FUZZ_REQUIRE(sw_utf8_is_clean(places.items[j].function) && sw_utf8_is_clean(places.items[j].file));
    }
    SW_VEC_FREE(&places);
    const sw_index_strings *programs = &index->unwinding.programs;
    for (uint32_t number = 1; number <= programs->ends.count; number++)
        sw_unwind_run(sw_index_string(programs, number), &(sw_registers){.known = (UINT64_C(1) << SW_REGISTERS) - 1},
                      (sw_unwind_memory){read_any_word, NULL}, &(sw_registers){0});
}

void fuzz_store_index(const sw_index *index)
{
    sw_buffer stored = {0};
    sw_index loaded = {0};
    sw_error error;
    if (sw_index_encode(index, &stored, &error) == SW_OK) {
        FUZZ_REQUIRE(sw_index_decode(sw_buffer_slice(&stored), &loaded, &error) == SW_OK);
        use_index(&loaded);
    }
    sw_index_free(&loaded);
    sw_buffer_free(&stored);
}

static void run_sym(sw_slice text)
{
    sw_index index = {0};
    if (sw_breakpad_read(text, &index, &(sw_error){0}) == SW_OK)
        fuzz_store_index(&index);
    sw_index_free(&index);
}

static void run_index(sw_slice bytes)
{
    sw_index index = {0};
    if (sw_index_decode(bytes, &index, &(sw_error){0}) == SW_OK)
        use_index(&index);
    sw_index_free(&index);
}

static void run_symbols(sw_slice input)
{
    /* The magic, version and checksum; a debug id; no build id or name; and six numbers. */
    static const char header[] = "\x89SWSYMS\1\0\0\0\0\0\0\0\0!111111111111111111111111111111110\0\0\0\0\0\0\0\0";
    sw_slice tables = input;
    if (sw_breakpad_detect(input)) {
        run_sym(input);
    } else if (fuzz_take_byte(&tables) == TABLES) {
        sw_buffer file = {0};
        sw_buffer_put(&file, sw_slice_of(header, sizeof header - 1));
        sw_buffer_put_varint(&file, tables.size);
        fuzz_put_frame(tables, &file);
        run_index(sw_buffer_slice(&file));
        sw_buffer_free(&file);
    } else {
        run_index(input);
    }
}

static void make_index(size_t number, sw_buffer *out)
{
    static const char text[] = "MODULE Linux x86_64 111111111111111111111111111111110 app\n"
                               "FILE 0 app.c\nINLINE_ORIGIN 0 peek\nFUNC 100 80 0 parse\nINLINE 0 12 0 0 110 8\n"
                               "100 80 12 0\nPUBLIC 200 0 load\n"
                               "STACK CFI INIT 100 80 .cfa: $rsp 24 + .ra: .cfa -8 + ^\n";
    sw_index index = {0};
    sw_error error;
    FUZZ_REQUIRE(sw_breakpad_read(sw_text(text), &index, &error) == SW_OK);
    index.segments = (sw_index_segments){.count = number / 2, .items = {{0, 0x180, 0}, {0x180, 0x80, 0x200}}};
    FUZZ_REQUIRE(sw_index_encode(&index, out, &error) == SW_OK);
    sw_index_free(&index);
    if (number % 2 == 0)
        return;
    const uint8_t *frame = memmem(out->data, out->size, "\x28\xB5\x2F\xFD", 4);
    sw_buffer tables = {0};
    FUZZ_REQUIRE(frame && sw_inflate(sw_slice_after(sw_buffer_slice(out), (size_t)(frame - out->data)),
                                     FUZZ_INFLATED_BYTES_MAX, &tables, &error) == SW_OK);
    sw_buffer_clear(out);
    sw_buffer_put_byte(out, TABLES);
    sw_buffer_put(out, sw_buffer_slice(&tables));
    sw_buffer_free(&tables);
}

/* Reports. */

/* Signs the crash, and then again with the input as what was kept of its event. */
static void sign_crash(sw_slice input, const sw_recording *recording, sw_resolver *resolver)
{
    sw_crash_rows rows = sw_crash_rows_of_report(recording);
    sw_crash_facts facts = {0};
    sw_crash_signature signature;
    sw_name_pool pool = {0};
    sw_buffer title = {0};
    if (sw_crash_facts_read(&facts, &rows) && sw_crash_facts_add_frames(&facts, rows.symbols) &&
        sw_crash_sign(&facts, &pool, &signature, &title)) {
        FUZZ_REQUIRE(sw_utf8_is_clean(sw_buffer_slice(&title)) && sw_identity_is_set(sw_crash_former_id(&facts)));
        for (size_t i = 0; i < signature.part_count; i++)
            FUZZ_REQUIRE(sw_utf8_is_clean(signature.parts[i]));
        sw_applied_reading reading = {0};
        if (sw_event_reading_apply(input, resolver, &facts, &reading, &(sw_error){0}) == SW_OK && reading.symbols &&
            sw_crash_facts_add_frames(&facts, reading.symbols))
            sw_crash_sign(&facts, &pool, &signature, &title);
        sw_applied_reading_free(&reading);
    }
    sw_buffer_free(&title);
    sw_arena_free(&pool.arena);
    sw_crash_facts_free(&facts);
}

static void process_report(sw_slice input, const sw_crash_report *report, sw_symbol_store *symbols)
{
    sw_resolver resolver = {.symbols = symbols, .tenant = sw_text(SW_DEFAULT_TENANT)};
    sw_recording *recording = sw_recording_create();
    FUZZ_REQUIRE(recording);
    sw_error error;
    if (sw_report_to_recording(report, SW_REPORT_ALL_THREADS, &resolver, recording, &error) == SW_OK &&
        sw_recording_name(recording, &resolver, &error) == SW_OK) {
        sign_crash(input, recording, &resolver);
        fuzz_sometimes_store(input, recording);
    }
    sw_recording_destroy(recording);
    sw_resolver_free(&resolver);
}

/* Whatever comes before the minidump's magic is a .sym file for the walk. */
static void run_minidump(sw_slice input)
{
    const uint8_t *magic = memmem(input.data, input.size, "MDMP", 4);
    sw_slice text = sw_slice_of(input.data, magic ? (size_t)(magic - input.data) : 0);
    sw_crash_report report = {.arrival_ns = FUZZ_ARRIVAL_NS, .service = sw_text(SERVICE)};
    sw_report_file dump = {SW_REPORT_MINIDUMP, sw_text("app.dmp"), sw_slice_after(input, text.size)};
    sw_error error;
    FUZZ_REQUIRE(sw_crash_report_add_file(&report, dump, &error) == SW_OK);
    sw_index index = {0};
    if (text.size && sw_breakpad_read(text, &index, &error) == SW_OK) {
        simulated_disk *disk = disk_create();
        sw_store *store = fuzz_open_store(disk_files(disk));
        sw_symbol_store *symbols =
            store ? sw_symbol_store_create(sw_store_source(store), FUZZ_INFLATED_BYTES_MAX) : NULL;
        FUZZ_REQUIRE(symbols);
        sw_symbol_store_add(symbols, sw_text(SW_DEFAULT_TENANT), &index, &(sw_symbols_outcome){0}, &error);
        process_report(input, &report, symbols);
        sw_symbol_store_destroy(symbols);
        sw_store_close(store, &error);
        disk_destroy(disk);
    } else {
        process_report(input, &report, NULL);
    }
    sw_index_free(&index);
    sw_crash_report_free(&report);
}

static void accept_report(sw_slice input, sw_crash_report *report)
{
    report->arrival_ns = FUZZ_ARRIVAL_NS;
    sw_slice product = sw_crash_form_product(report);
    report->service = product.size ? product : sw_text(SERVICE);
    sw_error error;
    if (sw_crash_report_decompress(report, FUZZ_INFLATED_BYTES_MAX, &error) == SW_OK &&
        sw_crash_report_scrub(report, &error) == SW_OK && sw_sentry_event_check(report, &error) == SW_OK &&
        (sw_crash_report_file(report, SW_REPORT_EVENT) || sw_crash_report_file(report, SW_REPORT_MINIDUMP)))
        process_report(input, report, NULL);
}

static void read_profile(sw_slice payload, sw_slice transaction)
{
    sw_recording *recording = sw_recording_create();
    FUZZ_REQUIRE(recording);
    recording->layout.format = sw_text("sentry");
    sw_upload_options options = sw_upload_options_default(sw_text(SW_DEFAULT_TENANT), FUZZ_ARRIVAL_NS);
    options.service = sw_text(SERVICE);
    sw_error error;
    if (sw_sentry_profile_read(payload, transaction, recording, &error) == SW_OK &&
        sw_recording_finish(recording, &options, sw_identity_add((sw_identity){0}, payload), &error) == SW_OK)
        fuzz_sometimes_store(payload, recording);
    sw_recording_destroy(recording);
}

static void read_sessions(sw_slice input, const sw_envelope *envelope)
{
    sw_session_batch batch = {.options = sw_upload_options_default(sw_text(SW_DEFAULT_TENANT), FUZZ_ARRIVAL_NS)};
    batch.options.service = sw_text(SERVICE);
    sw_error error;
    sw_status status = SW_OK;
    for (size_t i = 0; status == SW_OK && i < envelope->sessions.count; i++)
        status = sw_session_batch_add(&batch, envelope->sessions.items[i], &error);
    if (status == SW_OK && batch.recordings.count && sw_session_batch_finish(&batch, (sw_identity){0}, &error) == SW_OK)
        fuzz_sometimes_store(input, batch.recordings.items[0]);
    sw_session_batch_free(&batch);
}

static bool is_json(sw_slice text)
{
    sw_json_document document;
    sw_json_open(&document, text, 0, &(sw_error){0});
    return sw_json_close(&document) == SW_OK;
}

/* As text, as code, as an event and as other JSON. What was valid stays so. */
static void run_scrub(sw_slice input)
{
    for (int is_special = 0; is_special < 2; is_special++) {
        sw_buffer clean = {0};
        if (sw_scrub_text(&(sw_secret_finder){.text = input, .is_code = is_special}, NULL, &clean) && !clean.failed)
            FUZZ_REQUIRE(!sw_utf8_is_clean(input) || sw_utf8_is_clean(sw_buffer_slice(&clean)));
        sw_buffer_clear(&clean);
        if (sw_scrub_json(input, is_special, &clean) && !clean.failed)
            FUZZ_REQUIRE(!is_json(input) || is_json(sw_buffer_slice(&clean)));
        sw_buffer_free(&clean);
    }
}

/* The first byte says what follows: Sentry's (e)nvelope, e(v)ent or (p)rofile. */
static void run_sentry(sw_slice input)
{
    uint8_t kind = fuzz_take_byte(&input);
    sw_envelope envelope = {0};
    sw_error error;
    if (kind == 'p') {
        read_profile(input, sw_text(""));
    } else if (kind == 'v') {
        sw_report_file event = {SW_REPORT_EVENT, sw_text("event.json"), input};
        if (sw_crash_report_add_file(&envelope.report, event, &error) == SW_OK)
            accept_report(input, &envelope.report);
    } else if (sw_envelope_read(input, &envelope, &error) == SW_OK) {
        for (size_t i = 0; i < envelope.profiles.count; i++)
            read_profile(envelope.profiles.items[i], envelope.transaction);
        read_sessions(input, &envelope);
        accept_report(input, &envelope.report);
    }
    sw_envelope_free(&envelope);
}

/* The first byte says what follows: the content of a (s)tored report; a line with a Content-Encoding and then a
 * (c)ompressed body; or a line with a Content-Type and then a (f)orm. */
static void run_report(sw_slice input)
{
    uint8_t kind = fuzz_take_byte(&input);
    sw_crash_report report = {0};
    sw_buffer bytes = {0};
    sw_error error;
    if (kind == 's') {
        fuzz_put_frame(input, &bytes);
        if (sw_crash_report_unpack(sw_buffer_slice(&bytes), &report, &error) == SW_OK)
            process_report(input, &report, NULL);
    } else {
        sw_slice header = sw_arena_copy(&report.arena, fuzz_take_line(&input));
        FUZZ_REQUIRE(header.data);
        sw_content_codings codings = {0};
        if (kind == 'c' && sw_content_codings_add(&codings, header, &error) == SW_OK) {
            sw_buffer_put(&bytes, input);
            if (sw_content_decode(&codings, &bytes, FUZZ_INFLATED_BYTES_MAX, &error) == SW_OK)
                FUZZ_REQUIRE(bytes.size <= SW_MAX(FUZZ_INFLATED_BYTES_MAX, input.size));
        }
        if (kind != 'c' && sw_crash_form_read(header, input, &report, &error) == SW_OK)
            accept_report(input, &report);
    }
    sw_crash_report_free(&report);
    sw_buffer_free(&bytes);
}

static void make_report(size_t number, sw_buffer *out)
{
    static const char event[] = "{\"message\":\"bad\",\"timestamp\":1789999999}";
    sw_crash_report report = {.arrival_ns = FUZZ_ARRIVAL_NS, .service = sw_text(SERVICE), .key = sw_text("key")};
    sw_report_file file = {(sw_report_file_kind)(number % SW_REPORT_FILE_KINDS), sw_text("file"), sw_text(event)};
    if (number >= SW_REPORT_FILE_KINDS)
        FUZZ_REQUIRE(SW_VEC_PUSH(&report.labels, (sw_label){sw_text("zone"), sw_text("west")}) &&
                     SW_VEC_PUSH(&report.annotations, (sw_label){sw_text("ver"), sw_text("1.0")}));
    sw_buffer packed = {0};
    sw_buffer content = {0};
    sw_error error;
    FUZZ_REQUIRE(sw_crash_report_add_file(&report, file, &error) == SW_OK &&
                 sw_crash_report_pack(&report, &packed, &error) == SW_OK &&
                 sw_inflate(sw_buffer_slice(&packed), FUZZ_INFLATED_BYTES_MAX, &content, &error) == SW_OK);
    sw_buffer_put_byte(out, 's');
    sw_buffer_put(out, sw_buffer_slice(&content));
    sw_buffer_free(&content);
    sw_buffer_free(&packed);
    sw_crash_report_free(&report);
}

static void read_pack(sw_slice bytes)
{
    sw_pack pack = {0};
    bool is_whole = sw_pack_decode(bytes, &pack, &(sw_error){0}) == SW_OK;
    for (size_t i = 0; is_whole && i < pack.ids.count; i++) {
        sw_slice plain = {0};
        sw_crash_report report = {0};
        FUZZ_REQUIRE(sw_pack_find(&pack, pack.ids.items[i], &plain));
        sw_crash_report_read(plain, &report, &(sw_error){0});
        sw_crash_report_free(&report);
    }
    sw_pack_free(&pack);
}

/* The input is a pack; and also, so as to get past the checksum, a count of reports and then their bytes. */
static void run_pack(sw_slice input)
{
    read_pack(input);
    sw_pack pack = {0};
    for (uint64_t count = fuzz_take_byte(&input) % 8; count > 0; count--)
        FUZZ_REQUIRE(SW_VEC_PUSH(&pack.ids, (sw_identity){count, count}));
    sw_buffer_put(&pack.reports, input);
    sw_buffer bytes = {0};
    if (sw_pack_encode(&pack, &bytes, &(sw_error){0}) == SW_OK)
        read_pack(sw_buffer_slice(&bytes));
    sw_buffer_free(&bytes);
    sw_pack_free(&pack);
}

static void make_pack(size_t number, sw_buffer *out)
{
    sw_buffer report = {0};
    make_report(number, &report);
    sw_buffer_put_byte(out, 1);
    sw_buffer_put_sized(out, sw_slice_after(sw_buffer_slice(&report), 1));
    sw_buffer_free(&report);
}

static void run_groups(sw_slice input)
{
    Stackwell__Triage__Tenant *message = stackwell__triage__tenant__unpack(NULL, input.size, input.data);
    sw_tenant_records records = {0};
    sw_error error;
    if (sw_tenant_records_decode(&records, message, &error) == SW_OK && records.services.count) {
        const sw_service_records *service = &records.services.items[0];
        for (size_t i = 1; i < SW_MIN(service->groups.count, 16); i++) {
            const sw_group_record *root = NULL;
            sw_triage_change change = {.action = i % 3 ? SW_TRIAGE_MERGE : SW_TRIAGE_UNMERGE,
                                       .group = service->groups.items[i].id,
                                       .others = &service->groups.items[i - 1].id,
                                       .other_count = 1};
            if (sw_triage_apply(&records, &change, false, &root, &error) == SW_OK)
                FUZZ_REQUIRE(sw_utf8_is_clean(root->decision.note));
        }
        for (size_t i = 0; i < service->groups.count; i++)
            FUZZ_REQUIRE(!sw_identity_is_set(service->groups.items[service->groups.items[i].root].merged_into));
    }
    sw_tenant_records_free(&records);
    stackwell__triage__tenant__free_unpacked(message, NULL);
}

/* Three groups, each merged into the next. */
static void make_groups(size_t number, sw_buffer *out)
{
    static uint8_t ids[4][sizeof(sw_identity)] = {{1}, {2}, {3}, {1}};
    Stackwell__Triage__Group groups[3];
    for (size_t i = 0; i < SW_COUNT(groups); i++) {
        stackwell__triage__group__init(&groups[i]);
        groups[i].id = groups[i].signature = (ProtobufCBinaryData){sizeof ids[i], ids[i]};
        groups[i].merged_into = (ProtobufCBinaryData){sizeof ids[i], ids[i + 1]};
        groups[i].is_merged_by_hand = (number >> i & 1) != 0;
        groups[i].note = "fixed";
    }
    Stackwell__Triage__Service service = STACKWELL__TRIAGE__SERVICE__INIT;
    service.n_groups = SW_COUNT(groups);
    service.groups = (Stackwell__Triage__Group *[]){&groups[0], &groups[1], &groups[2]};
    Stackwell__Triage__Tenant tenant = STACKWELL__TRIAGE__TENANT__INIT;
    tenant.n_services = 1;
    tenant.services = (Stackwell__Triage__Service *[]){&service};
    if (sw_buffer_reserve(out, stackwell__triage__tenant__get_packed_size(&tenant)))
        out->size = stackwell__triage__tenant__pack(&tenant, out->data);
}

const fuzz_target crash_targets[] = {
    {"groups", run_groups, make_groups}, {"symbols", run_symbols, make_index},
    {"minidump", run_minidump, NULL},    {"sentry", run_sentry, NULL},
    {"report", run_report, make_report}, {"pack", run_pack, make_pack},
    {"scrub", run_scrub, NULL},          {0},
};
