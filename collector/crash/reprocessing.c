/* A walk is its stamp, and then each code frame from the innermost: its flags, its offset, and 1 followed by its
 * module's path and build id, or 0 for the module of the one before.
 *
 * A file is a run of entries: an upload's key, and its walk's position among the file's walks. A position that is one
 * past the last is followed by the walk itself. Numbers are varints, and text has its size in front. */
#include "crash/reprocessing.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/id_map.h"
#include "base/log.h"
#include "base/utf8.h"
#include "crash/report/files.h"
#include "crash/report/to_recording.h"
#include "model/names.h"

#define FILE_PREFIX "walks1-"
/* What an upload's entry takes in memory, with its share of the index. */
#define ENTRY_BYTES 48

typedef struct {
    bool loaded;
    sw_id_map unsaved; /* like `by_upload` */
} tenant_state;

struct sw_crash_walks {
    sw_source *source;
    size_t bytes_max;
    atomic_bool is_behind;
    pthread_mutex_t lock;
    sw_key_set distinct;
    sw_id_map by_upload; /* a walk's number, by a key that includes the tenant */
    sw_key_set tenant_names;
    SW_VEC(tenant_state) tenants;
};

sw_crash_walks *sw_crash_walks_create(sw_source *source, size_t bytes_max)
{
    sw_crash_walks *walks = sw_alloc(1, sizeof *walks);
    if (walks)
        *walks = (sw_crash_walks){.source = source, .bytes_max = bytes_max, .lock = PTHREAD_MUTEX_INITIALIZER};
    return walks;
}

void sw_crash_walks_destroy(sw_crash_walks *walks)
{
    if (!walks)
        return;
    for (size_t i = 0; i < walks->tenants.count; i++)
        sw_id_map_free(&walks->tenants.items[i].unsaved);
    SW_VEC_FREE(&walks->tenants);
    sw_key_set_free(&walks->tenant_names);
    sw_key_set_free(&walks->distinct);
    sw_id_map_free(&walks->by_upload);
    pthread_mutex_destroy(&walks->lock);
    sw_free(walks);
}

void sw_crash_walks_set_behind(sw_crash_walks *walks)
{
    walks->is_behind = true;
}

bool sw_crash_walks_is_behind(const sw_crash_walks *walks)
{
    return walks->is_behind;
}

static uint64_t key_of(const sw_upload *upload)
{
    return sw_identity_add_number(upload->identity, (int64_t)upload->content_hash).low;
}

/* Returns the walk's number, or 0 if there is no room for it. The lock is held. */
static uint32_t keep(sw_crash_walks *walks, uint64_t key, sw_slice walk)
{
    if (walks->distinct.bytes.bytes + sw_id_map_count(&walks->by_upload) * ENTRY_BYTES > walks->bytes_max)
        return 0;
    size_t position = sw_key_set_add(&walks->distinct, walk);
    uint32_t number = position == SW_NO_KEY ? 0 : (uint32_t)position + 1;
    return number && sw_id_map_set(&walks->by_upload, key, number) ? number : 0;
}

static void load_file(sw_crash_walks *walks, sw_slice content)
{
    SW_VEC(sw_slice) listed = {0};
    for (sw_cursor in = sw_cursor_over(content); sw_cursor_left(&in);) {
        uint64_t key = sw_cursor_fixed64(&in);
        size_t position = sw_cursor_below(&in, listed.count + 1);
        if ((position == listed.count && !SW_VEC_PUSH(&listed, sw_cursor_sized(&in))) || in.failed ||
            !keep(walks, key, listed.items[position]))
            break;
    }
    SW_VEC_FREE(&listed);
}

/* NULL when memory runs out. The lock is held. */
static tenant_state *find_tenant(sw_crash_walks *walks, sw_slice tenant)
{
    size_t position = sw_key_set_add(&walks->tenant_names, tenant);
    return position != SW_NO_KEY && SW_VEC_EXTEND(&walks->tenants, position + 1) ? &walks->tenants.items[position]
                                                                                 : NULL;
}

/* The files are read without the lock, which all tenants share, so two threads may both read them. Later files win, and
 * their names put them last. One that is damaged costs only time. */
static sw_status load_tenant(sw_crash_walks *walks, sw_slice tenant, sw_error *error)
{
    sw_blobs *blobs = sw_source_blobs(walks->source);
    sw_blob_list files = {0};
    sw_buffer content = {0};
    sw_status status = sw_blobs_list(blobs, tenant, SW_BLOBS_REPORTS, FILE_PREFIX, &files, error);
    for (size_t i = 0; status != SW_ERR_MEMORY && i < files.count; i++) {
        status = sw_blobs_get(blobs, (sw_blob_key){tenant, SW_BLOBS_REPORTS, files.items[i].name}, &content, error);
        if (status == SW_OK) {
            pthread_mutex_lock(&walks->lock);
            load_file(walks, sw_buffer_slice(&content));
            pthread_mutex_unlock(&walks->lock);
        } else if (status != SW_ERR_NOT_FOUND && status != SW_ERR_MEMORY) {
            sw_log(SW_LOG_WARN, "crashes' new stacks were not loaded, and will be made again: %s", error->detail);
        }
    }
    sw_buffer_free(&content);
    SW_VEC_FREE(&files);
    return status == SW_ERR_MEMORY ? status : SW_OK;
}

sw_status sw_crash_walks_find(sw_crash_walks *walks, sw_slice tenant, const sw_upload *upload, uint32_t *number,
                              sw_slice *walk, sw_error *error)
{
    pthread_mutex_lock(&walks->lock);
    tenant_state *state = find_tenant(walks, tenant);
    if (state && !state->loaded) {
        pthread_mutex_unlock(&walks->lock);
        SW_TRY(load_tenant(walks, tenant, error));
        pthread_mutex_lock(&walks->lock);
        state = find_tenant(walks, tenant);
    }
    if (state)
        state->loaded = true;
    *number = sw_id_map_get(&walks->by_upload, key_of(upload));
    *walk = *number ? walks->distinct.keys.items[*number - 1] : (sw_slice){0};
    pthread_mutex_unlock(&walks->lock);
    return state ? SW_OK : SW_FAIL_MEMORY(error);
}

static sw_status pack_walk(const sw_recording *recording, sw_buffer *out, sw_error *error)
{
    const sw_symbols *symbols = &recording->interner.symbols;
    const sw_attribute *stamp = sw_attribute_find(symbols, recording->attributes, sw_text(SW_WALK_STAMP_KEY));
    if (!stamp)
        return SW_FAIL(error, SW_ERR_NOT_FOUND, "the report has no minidump to walk");
    sw_buffer_clear(out);
    sw_buffer_put_signed(out, stamp->value);
    sw_id module = 0;
    sw_id stack = sw_table_ref(&recording->tables[SW_TABLE_CRASHES], SW_CRASH_STACK, 0);
    for (; stack; stack = symbols->stacks.items[stack].parent) {
        const sw_code_frame *frame = &symbols->code_frames.items[symbols->stacks.items[stack].code_frame];
        sw_buffer_put_varint(out, frame->flags);
        sw_buffer_put_varint(out, frame->module ? frame->offset : 0);
        sw_buffer_put_byte(out, frame->module != module);
        if (frame->module == module)
            continue;
        module = frame->module;
        sw_buffer_put_sized(out, sw_symbols_string(symbols, symbols->modules.items[module].name));
        sw_buffer_put_sized(out, sw_symbols_string(symbols, symbols->modules.items[module].build_id));
    }
    return out->failed ? SW_FAIL_MEMORY(error) : SW_OK;
}

void sw_crash_walks_keep(sw_crash_walks *walks, sw_slice tenant, const sw_upload *upload, sw_slice walk)
{
    pthread_mutex_lock(&walks->lock);
    tenant_state *state = find_tenant(walks, tenant);
    uint32_t number = state ? keep(walks, key_of(upload), walk) : 0;
    if (number)
        (void)sw_id_map_set(&state->unsaved, key_of(upload), number);
    pthread_mutex_unlock(&walks->lock);
}

sw_status sw_crash_walks_read_report(sw_crash_walks *walks, sw_resolver *resolver, const sw_upload *upload,
                                     sw_recording *recording, sw_error *error)
{
    sw_crash_report report = {0};
    sw_status status = sw_crash_files_read(walks->source, resolver->tenant, upload->identity, &report, error);
    if (status == SW_OK)
        status = sw_report_to_recording(&report, SW_REPORT_CRASHED_THREAD, resolver, recording, error);
    sw_crash_report_free(&report);
    return status == SW_OK || status == SW_ERR_MEMORY || status == SW_ERR_IO ? status : SW_ERR_NOT_FOUND;
}

sw_status sw_crash_walks_redo(sw_crash_walks *walks, sw_resolver *resolver, const sw_upload *upload, sw_buffer *walk,
                              sw_error *error)
{
    sw_recording *recording = sw_recording_create();
    /* The query's own resolver may hold older symbols than a new stamp would claim. */
    sw_resolver fresh = {.symbols = resolver->symbols, .tenant = resolver->tenant};
    sw_status status =
        recording ? sw_crash_walks_read_report(walks, &fresh, upload, recording, error) : SW_FAIL_MEMORY(error);
    if (status == SW_OK)
        status = pack_walk(recording, walk, error);
    if (status == SW_OK && fresh.unreadable.keys.count == 0)
        sw_crash_walks_keep(walks, resolver->tenant, upload, sw_buffer_slice(walk));
    for (size_t i = 0; status == SW_OK && i < fresh.unreadable.keys.count; i++) {
        if (sw_key_set_add(&resolver->unreadable, fresh.unreadable.keys.items[i]) == SW_NO_KEY)
            status = SW_FAIL_MEMORY(error);
    }
    sw_resolver_free(&fresh);
    sw_recording_destroy(recording);
    return status;
}

static void pack_unsaved(const sw_crash_walks *walks, const sw_id_map *unsaved, sw_buffer *out)
{
    sw_id_map positions = {0};
    for (size_t i = 0; i < sw_id_map_count(unsaved); i++) {
        sw_id_map_entry entry = sw_id_map_at(unsaved, i);
        uint32_t known = sw_id_map_get(&positions, entry.id);
        sw_buffer_put_fixed64(out, entry.key);
        sw_buffer_put_varint(out, known ? known - 1 : sw_id_map_count(&positions));
        if (known)
            continue;
        sw_buffer_put_sized(out, walks->distinct.keys.items[entry.id - 1]);
        out->failed |= !sw_id_map_set(&positions, entry.id, (uint32_t)sw_id_map_count(&positions) + 1);
    }
    sw_id_map_free(&positions);
}

void sw_crash_walks_save(sw_crash_walks *walks, sw_slice tenant)
{
    sw_buffer content = {0};
    pthread_mutex_lock(&walks->lock);
    tenant_state *state = find_tenant(walks, tenant);
    if (state) {
        pack_unsaved(walks, &state->unsaved, &content);
        sw_id_map_free(&state->unsaved);
        state->unsaved = (sw_id_map){0};
    }
    char name[SW_BLOB_NAME_SIZE];
    (void)snprintf(name, sizeof name, FILE_PREFIX "%020" PRId64, sw_clock_now());
    pthread_mutex_unlock(&walks->lock);

    sw_error error;
    if (content.size && !content.failed &&
        sw_blobs_put(sw_source_blobs(walks->source), (sw_blob_key){tenant, SW_BLOBS_REPORTS, name},
                     sw_buffer_slice(&content), &error) != SW_OK)
        sw_log(SW_LOG_WARN, "crashes' new stacks were not saved, and will be walked again: %s", error.detail);
    sw_buffer_free(&content);
}

/* Pass the same `at` and `build_id` each time: a code frame may have the module of the one before. */
static bool take_frame(sw_cursor *in, sw_crash_frame *at, sw_slice *build_id)
{
    if (!sw_cursor_left(in))
        return false;
    at->flags = (uint32_t)sw_cursor_varint(in);
    at->offset = sw_cursor_varint(in);
    if (sw_cursor_byte(in)) {
        at->module_path = sw_cursor_sized(in);
        at->module = sw_path_file_name(at->module_path);
        *build_id = sw_cursor_sized(in);
    }
    return !in->failed && sw_utf8_is_clean(at->module_path);
}

sw_status sw_crash_walk_is_current(sw_slice walk, const sw_resolver *resolver, bool *is_current, sw_error *error)
{
    sw_cursor in = sw_cursor_over(walk);
    int64_t then = sw_cursor_signed(&in);
    sw_walk_stamp stamp = {0};
    sw_slice build_id = {0};
    for (sw_crash_frame at = {0}; take_frame(&in, &at, &build_id);)
        sw_walk_stamp_add(&stamp, resolver, build_id);
    int64_t now = 0;
    SW_TRY(sw_walk_stamp_finish(&stamp, &now, error));
    *is_current = now == then && !in.failed;
    return SW_OK;
}

sw_status sw_crash_walk_name(sw_slice walk, sw_resolver *resolver, sw_crash_facts *facts, sw_error *error)
{
    sw_cursor in = sw_cursor_over(walk);
    sw_cursor_signed(&in);
    sw_source_places named = {0};
    sw_status status = SW_OK;
    facts->frames.count = 0;
    sw_slice build_id = {0};
    for (sw_crash_frame at = {0};
         status == SW_OK && facts->frames.count < SW_SIGNATURE_DEPTH_MAX && take_frame(&in, &at, &build_id);) {
        status = sw_resolver_name(resolver, build_id, at.offset, at.flags, facts->frames.count > 0, &named, error);
        if (named.count == 0)
            sw_symbol_store_want(resolver->symbols,
                                 (sw_wanted){SW_WANTED_SYMBOLS, resolver->tenant, build_id, at.module});
        for (size_t i = SW_MAX(named.count, 1); status == SW_OK && i > 0; i--) {
            sw_crash_frame frame = at;
            if (named.count) {
                frame.function = named.items[i - 1].function;
                frame.file = named.items[i - 1].file;
                frame.line = named.items[i - 1].line;
            }
            status = SW_VEC_PUSH(&facts->frames, frame) ? SW_OK : SW_FAIL_MEMORY(error);
        }
    }
    facts->exceptions.items[0].first = 0;
    facts->exceptions.items[0].depth = SW_MIN(facts->frames.count, SW_SIGNATURE_DEPTH_MAX);
    SW_VEC_FREE(&named);
    return status;
}
