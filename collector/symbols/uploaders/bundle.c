#include "symbols/uploaders/bundle.h"

#include <zip.h>

#include "encoding/json/reader.h"
#include "symbols/source_map/address.h"
#include "symbols/source_map/script.h"
#include "symbols/source_map/source_map.h"

#define MAGIC "SYSB"
#define HEADER_BYTES 8
#define READ_BYTES 65536

typedef struct {
    sw_slice member; /* its name in the ZIP */
    sw_slice address;
    sw_slice debug_id;
    sw_slice map_address;
    bool is_map;
    bool is_used;
} artifact;

typedef struct {
    zip_t *archive;
    size_t file_bytes_max;
    uint64_t bytes_left;
    SW_VEC(artifact) artifacts;
    sw_key_set map_keys; /* the path and the debug id of each map */
    SW_VEC(size_t) maps; /* beside `map_keys`: the artifact */
    sw_buffer key;
    sw_buffer script;
    sw_buffer map;
    sw_bundle_visitor *visit;
    void *context;
} reader;

static sw_status read_member(reader *self, sw_slice name, sw_buffer *content, sw_error *error)
{
    sw_buffer_clear(content);
    sw_buffer_put(content, name);
    const char *text = sw_buffer_text(content);
    zip_file_t *file = text ? zip_fopen(self->archive, text, 0) : NULL;
    if (!file)
        return text ? SW_FAIL(error, SW_ERR_MALFORMED, "%s", zip_strerror(self->archive)) : SW_FAIL_MEMORY(error);
    content->size = 0;
    sw_status status = SW_OK;
    for (zip_int64_t size = 1; status == SW_OK && size > 0;) {
        if (!sw_buffer_reserve(content, READ_BYTES))
            status = SW_FAIL_MEMORY(error);
        else if ((size = zip_fread(file, content->data + content->size, READ_BYTES)) < 0)
            status = SW_FAIL(error, SW_ERR_MALFORMED, "%s", zip_file_strerror(file));
        else if ((content->size += (size_t)size) > self->file_bytes_max || (uint64_t)size > self->bytes_left)
            status =
                SW_FAIL(error, SW_ERR_LIMIT, "it inflates past --max-inflated, or the bundle past four times that");
        self->bytes_left -= SW_MIN((uint64_t)SW_MAX(size, 0), self->bytes_left);
    }
    zip_fclose(file);
    return status;
}

static void note_map(reader *self, sw_slice key, sw_json_document *manifest)
{
    size_t number = key.size ? sw_key_set_add(&self->map_keys, key) : 0;
    if (self->key.failed || number == SW_NO_KEY ||
        (key.size && number == self->maps.count && !SW_VEC_PUSH(&self->maps, self->artifacts.count)))
        sw_json_fail_memory(manifest);
}

static void list_artifacts(reader *self, sw_json manifest)
{
    SW_JSON_EACH_MEMBER (file, sw_json_get(manifest, "files")) {
        artifact made = {.member = file.name, .address = sw_json_text(sw_json_get(file.value, "url"))};
        made.address = made.address.size ? made.address : file.name;
        made.is_map = sw_json_is(sw_json_get(file.value, "type"), "source_map");
        SW_JSON_EACH_MEMBER (header, sw_json_get(file.value, "headers")) {
            if (sw_slice_is_word(header.name, "debug-id"))
                made.debug_id = sw_json_text(header.value);
            if (sw_slice_is_word(header.name, "sourcemap") || sw_slice_is_word(header.name, "x-sourcemap"))
                made.map_address = sw_json_text(header.value);
        }
        sw_address_path(made.address, &self->key);
        if (made.is_map) {
            note_map(self, sw_buffer_slice(&self->key), manifest.document);
            note_map(self, made.debug_id, manifest.document);
        }
        if (self->artifacts.count == SW_BUNDLE_FILES_MAX)
            sw_json_fail(file.value, SW_ERR_LIMIT, "a bundle may have %d files", SW_BUNDLE_FILES_MAX);
        else if (!SW_VEC_PUSH(&self->artifacts, made))
            sw_json_fail_memory(manifest.document);
    }
}

static artifact *map_by(const reader *self, sw_slice key)
{
    size_t number = sw_key_set_find(&self->map_keys, key);
    return number == SW_NO_KEY ? NULL : &self->artifacts.items[self->maps.items[number]];
}

static artifact *map_of(reader *self, const artifact *script)
{
    artifact *map = map_by(self, script->debug_id);
    const sw_slice references[] = {script->map_address,
                                   sw_script_comment(sw_buffer_slice(&self->script), SW_MAP_COMMENT)};
    for (size_t i = 0; !map && i < SW_COUNT(references); i++) {
        sw_address_resolve(script->address, references[i], &self->key);
        map = references[i].size ? map_by(self, sw_buffer_slice(&self->key)) : NULL;
    }
    sw_address_path(script->address, &self->key);
    sw_buffer_put(&self->key, sw_text(".map"));
    return map ? map : map_by(self, sw_buffer_slice(&self->key));
}

static sw_status index_map(reader *self, sw_slice address, sw_slice debug_id, sw_error *error)
{
    sw_index index = {.facts.debug_id = sw_debug_id_parse(debug_id)};
    sw_status status = sw_source_map_read(sw_buffer_slice(&self->map), sw_buffer_slice(&self->script), &index, error);
    if (status == SW_OK)
        status = self->visit(self->context, &index, address, error);
    sw_index_free(&index);
    return status;
}

/* A script without a map needs none. */
static sw_status read_script(reader *self, const artifact *script, sw_error *error)
{
    SW_TRY(read_member(self, script->member, &self->script, error));
    artifact *map = map_of(self, script);
    if (self->key.failed)
        return SW_FAIL_MEMORY(error);
    if (map) {
        map->is_used = true;
        SW_TRY(read_member(self, map->member, &self->map, error));
    } else {
        sw_buffer_clear(&self->map);
        sw_status status = sw_source_map_of_script(sw_buffer_slice(&self->script), &self->map, error);
        if (status != SW_OK)
            return status == SW_ERR_NOT_FOUND ? SW_OK : status;
    }
    return index_map(self, script->address, script->debug_id.size || !map ? script->debug_id : map->debug_id, error);
}

static sw_status read_lone_map(reader *self, const artifact *map, sw_error *error)
{
    sw_buffer_clear(&self->script);
    SW_TRY(read_member(self, map->member, &self->map, error));
    return index_map(self, map->address, map->debug_id, error);
}

/* Scripts come first, since they tell which maps are left. */
static sw_status read_artifacts(reader *self, sw_error *error)
{
    sw_status result = SW_OK;
    for (size_t i = 0; i < 2 * self->artifacts.count; i++) {
        bool is_turn_of_maps = i >= self->artifacts.count;
        const artifact *each = &self->artifacts.items[is_turn_of_maps ? i - self->artifacts.count : i];
        if (each->is_map != is_turn_of_maps || each->is_used)
            continue;
        sw_error problem;
        sw_status status = (each->is_map ? read_lone_map : read_script)(self, each, &problem);
        bool is_local = status == SW_ERR_MALFORMED || status == SW_ERR_UNSUPPORTED;
        if (status != SW_OK && (result == SW_OK || !is_local))
            result = SW_FAIL(error, status, "%.*s: %s", SW_QUOTE(each->address), problem.detail);
        if (status != SW_OK && !is_local)
            break;
    }
    return result;
}

static sw_status read_archive(reader *self, sw_error *error)
{
    sw_buffer text = {0};
    sw_status status = read_member(self, sw_text("manifest.json"), &text, error);
    sw_json_document manifest = {0};
    if (status == SW_OK) {
        list_artifacts(self, sw_json_open(&manifest, sw_buffer_slice(&text), 0, error));
        status = manifest.status;
    }
    if (status == SW_OK)
        status = read_artifacts(self, error);
    else
        sw_error_locate(error, "manifest.json");
    sw_json_close(&manifest);
    sw_buffer_free(&text);
    return status;
}

static zip_t *open_archive(sw_slice bytes, zip_error_t *problem)
{
    zip_source_t *source = zip_source_buffer_create(bytes.data, bytes.size, 0, problem);
    zip_t *archive = source ? zip_open_from_source(source, ZIP_RDONLY, problem) : NULL;
    if (!archive)
        zip_source_free(source);
    return archive;
}

/* Some writers count a ZIP's offsets from the start of the bundle, and others from the end of its header. */
static zip_t *open_bundle(sw_slice bundle, zip_error_t *problem)
{
    zip_t *archive = open_archive(bundle, problem);
    zip_file_t *first = archive ? zip_fopen_index(archive, 0, 0) : NULL;
    if (first)
        zip_fclose(first);
    if (first || bundle.size < HEADER_BYTES || !sw_slice_starts_with(bundle, MAGIC))
        return archive;
    if (archive)
        zip_discard(archive);
    return open_archive(sw_slice_after(bundle, HEADER_BYTES), problem);
}

sw_status sw_bundle_read(sw_slice bundle, size_t file_bytes_max, sw_bundle_visitor *visit, void *context,
                         sw_error *error)
{
    zip_error_t problem;
    zip_error_init(&problem);
    reader self = {.archive = open_bundle(bundle, &problem),
                   .file_bytes_max = file_bytes_max,
                   .bytes_left = 4 * (uint64_t)file_bytes_max,
                   .visit = visit,
                   .context = context};
    sw_status status = self.archive ? read_archive(&self, error)
                                    : SW_FAIL(error, SW_ERR_MALFORMED, "the bundle: %s", zip_error_strerror(&problem));
    zip_error_fini(&problem);
    if (self.archive)
        zip_discard(self.archive);
    SW_VEC_FREE(&self.artifacts);
    sw_key_set_free(&self.map_keys);
    SW_VEC_FREE(&self.maps);
    sw_buffer_free(&self.key);
    sw_buffer_free(&self.script);
    sw_buffer_free(&self.map);
    return status;
}

typedef struct {
    sw_symbol_store *symbols;
    sw_symbol_upload upload;
} destination;

static sw_status store_map(void *context, sw_index *index, sw_slice address, sw_error *error)
{
    destination *to = context;
    if (to->upload.check)
        SW_TRY(to->upload.check(to->upload.check_context, error));
    to->upload.name = address;
    sw_symbols_outcome outcome;
    return sw_symbol_store_upload_index(to->symbols, &to->upload, index, &outcome, error);
}

sw_status sw_bundle_store(sw_symbol_store *symbols, const sw_symbol_upload *upload, sw_error *error)
{
    destination to = {symbols, *upload};
    return sw_bundle_read(sw_buffer_slice(upload->body), upload->inflated_bytes_max, store_map, &to, error);
}
