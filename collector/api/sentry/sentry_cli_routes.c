/* sentry-cli asks where chunks go, asks for a file to be assembled, sends the chunks that it is told are missing, and
 * asks again. The organization means nothing here, since the token gives the tenant. */
#include "api/sentry/uploader_routes.h"

#include "api/v1/symbol_routes.h"
#include "encoding/inflate.h"
#include "encoding/json/reader.h"
#include "encoding/json/writer.h"
#include "encoding/multipart.h"
#include "symbols/uploaders/assembly.h"

#define CHUNK_BYTES (4 << 20)
#define CHUNKS_PER_REQUEST 64
#define REQUEST_BYTES (16 << 20)
#define PROGUARD_FOLDER "/proguard/"

static sw_status get_options(const sw_request *request, sw_response *response, sw_error *error)
{
    static const char *const accepted[] = {"debug_files", "release_files", "artifact_bundles", "artifact_bundles_v2",
                                           "proguard"};
    sw_buffer url = {0};
    sw_status status = sw_request_put_address(request, sw_text(request->path), &url, error);
    sw_json_writer json;
    sw_json_begin(&json, &response->body);
    sw_json_open_object(&json, NULL);
    sw_json_put_string(&json, "url", sw_buffer_slice(&url));
    sw_json_put_integer(&json, "chunkSize", CHUNK_BYTES);
    sw_json_put_integer(&json, "chunksPerRequest", CHUNKS_PER_REQUEST);
    sw_json_put_integer(&json, "maxRequestSize", REQUEST_BYTES);
    sw_json_put_integer(&json, "maxFileSize", request->inflated_bytes_max);
    sw_json_put_integer(&json, "concurrency", 2);
    sw_json_put_text(&json, "hashAlgorithm", "sha1");
    sw_json_open_array(&json, "compression");
    sw_json_put_text(&json, NULL, "gzip");
    sw_json_close_array(&json);
    sw_json_open_array(&json, "accept");
    for (size_t i = 0; i < SW_COUNT(accepted); i++)
        sw_json_put_text(&json, NULL, accepted[i]);
    sw_json_close_array(&json);
    sw_json_close_object(&json);
    sw_json_end(&json);
    sw_buffer_free(&url);
    return status;
}

static sw_status store_chunk(const sw_pieces *pieces, const sw_part *part, sw_buffer *plain, sw_error *error)
{
    sw_piece_name name;
    SW_TRY(sw_piece_name_parse(part->file_name, &name, error));
    sw_slice content = part->content;
    if (sw_slice_is(part->name, "file_gzip")) {
        SW_TRY(sw_inflate(content, REQUEST_BYTES, plain, error));
        content = sw_buffer_slice(plain);
    }
    if (strcmp(sw_piece_name_of(content).text, name.text) != 0)
        return SW_FAIL(error, SW_ERR_MALFORMED, "the chunk %s has another checksum", name.text);
    return sw_pieces_put(pieces, &name, content, error);
}

static sw_status post_chunks(const sw_request *request, sw_response *response, sw_error *error)
{
    sw_symbol_upload upload = sw_request_symbol_upload(request);
    sw_pieces pieces = sw_upload_pieces(request->symbols, &upload);
    sw_multipart form = {0};
    sw_status status =
        sw_multipart_parse(sw_request_header(request, "Content-Type"), sw_buffer_slice(request->body), &form, error);
    for (size_t i = 0; status == SW_OK && i < form.parts.count; i++) {
        sw_buffer plain = {0};
        status = store_chunk(&pieces, &form.parts.items[i], &plain, error);
        sw_buffer_free(&plain);
    }
    sw_multipart_free(&form);
    sw_buffer_printf(&response->body, "{}");
    return status;
}

static sw_status read_chunks(sw_slice checksum, sw_json file, sw_assembly *assembly, sw_error *error)
{
    sw_json chunks = sw_json_require(file, "chunks");
    if (sw_json_count(chunks) > SW_PIECES_MAX)
        sw_json_fail(chunks, SW_ERR_LIMIT, "a file may have %d chunks", SW_PIECES_MAX);
    SW_JSON_EACH (chunk, chunks) {
        sw_piece_name name;
        SW_TRY(sw_piece_name_parse(sw_json_text(chunk), &name, error));
        if (!SW_VEC_PUSH(&assembly->chunks, name))
            return SW_FAIL_MEMORY(error);
    }
    SW_TRY(file.document->status);
    return sw_piece_name_parse(checksum, &assembly->checksum, error);
}

static void write_dif(const sw_assembly *assembly, sw_json_writer *json)
{
    char uuid[SW_UUID_TEXT_SIZE];
    sw_json_open_object(json, "dif");
    sw_json_put_text(json, "debugId", sw_debug_id_as_uuid(&assembly->debug_id, uuid));
    sw_json_put_string(json, "objectName", assembly->upload.name);
    sw_json_put_text(json, "cpuName", "any");
    sw_json_put_text(json, "sha1", assembly->checksum.text);
    sw_json_open_object(json, "data");
    sw_json_close_object(json);
    sw_json_close_object(json);
}

/* A fault of the file is its state, which sentry-cli prints. Any other fails the request, which it tries again. The
 * assembly keeps only the chunks that are not needed any more. */
static sw_status assemble(const sw_request *request, sw_assembly *assembly, sw_json_writer *json, sw_error *error)
{
    sw_error problem;
    sw_status status = sw_assembly_run(request->symbols, assembly, &problem);
    if (status == SW_ERR_MEMORY || status == SW_ERR_BUSY || status == SW_ERR_IO)
        return SW_FAIL(error, status, "%s", problem.detail);
    if (status != SW_OK)
        assembly->missing.count = 0;
    if (status != SW_OK || assembly->missing.count)
        assembly->chunks.count = 0;
    sw_json_open_object(json, NULL);
    sw_json_put_text(json, "state", status != SW_OK ? "error" : assembly->missing.count ? "not_found" : "ok");
    sw_json_open_array(json, "missingChunks");
    for (size_t i = 0; i < assembly->missing.count; i++)
        sw_json_put_text(json, NULL, assembly->missing.items[i].text);
    sw_json_close_array(json);
    if (status != SW_OK)
        sw_json_put_text(json, "detail", problem.detail);
    if (assembly->debug_id.text[0])
        write_dif(assembly, json);
    sw_json_close_object(json);
    return SW_OK;
}

typedef SW_VEC(sw_assembly) assemblies;

static sw_assembly *add_assembly(const sw_request *request, assemblies *all)
{
    return SW_VEC_PUSH(all, (sw_assembly){.upload = sw_request_symbol_upload(request)}) ? &all->items[all->count - 1]
                                                                                        : NULL;
}

static sw_status assemble_debug_files(const sw_request *request, sw_json body, assemblies *all, sw_json_writer *json,
                                      sw_error *error)
{
    sw_json_open_object(json, NULL);
    SW_JSON_EACH_MEMBER (file, body) {
        sw_assembly *assembly = add_assembly(request, all);
        if (!assembly)
            return SW_FAIL_MEMORY(error);
        sw_slice name = assembly->upload.name = sw_json_text(sw_json_get(file.value, "name"));
        if (sw_slice_starts_with(name, PROGUARD_FOLDER) && sw_slice_ends_with(name, ".txt"))
            assembly->upload.proguard_uuid =
                sw_slice_of(name.data + strlen(PROGUARD_FOLDER), name.size - strlen(PROGUARD_FOLDER ".txt"));
        SW_TRY(read_chunks(file.name, file.value, assembly, error));
        sw_json_put_name(json, file.name);
        SW_TRY(assemble(request, assembly, json, error));
    }
    sw_json_close_object(json);
    return SW_OK;
}

static sw_status assemble_bundle(const sw_request *request, sw_json body, assemblies *all, sw_json_writer *json,
                                 sw_error *error)
{
    sw_assembly *assembly = add_assembly(request, all);
    if (!assembly)
        return SW_FAIL_MEMORY(error);
    assembly->is_bundle = true;
    assembly->upload.release = sw_json_text(sw_json_get(body, "version"));
    sw_json projects = sw_json_get(body, "projects");
    if (sw_json_count(projects) == 1)
        assembly->upload.service = sw_json_text(sw_json_first(projects));
    SW_TRY(read_chunks(sw_json_text(sw_json_require(body, "checksum")), body, assembly, error));
    return assemble(request, assembly, json, error);
}

static sw_status answer(const sw_request *request, bool is_bundle, sw_response *response, sw_error *error)
{
    sw_json_document document;
    sw_json body = sw_json_open(&document, sw_buffer_slice(request->body), 0, error);
    assemblies all = {0};
    sw_json_writer json;
    sw_json_begin(&json, &response->body);
    sw_status status = document.status;
    if (status == SW_OK)
        status = (is_bundle ? assemble_bundle : assemble_debug_files)(request, body, &all, &json, error);
    sw_json_end(&json);
    status = document.status == SW_OK ? status : document.status;

    /* A chunk that two files share stays until neither lacks any. */
    bool is_finished = status == SW_OK;
    for (size_t i = 0; i < all.count; i++)
        is_finished &= all.items[i].missing.count == 0;
    for (size_t i = 0; i < all.count; i++) {
        if (is_finished)
            sw_assembly_drop_chunks(request->symbols, &all.items[i]);
        sw_assembly_free(&all.items[i]);
    }
    SW_VEC_FREE(&all);
    sw_json_close(&document);
    return status;
}

static sw_status post_debug_files(const sw_request *request, sw_response *response, sw_error *error)
{
    return answer(request, false, response, error);
}

static sw_status post_bundle(const sw_request *request, sw_response *response, sw_error *error)
{
    return answer(request, true, response, error);
}

#define UPLOADER_ROUTE .parameters = "*", .scope = SW_SCOPE_SYMBOLS, .any_prefix = true
#define UPLOADER_POST UPLOADER_ROUTE, .method = "POST", .kind = SW_ROUTE_WRITE

static const sw_route routes[] = {
    {UPLOADER_ROUTE, .method = "GET", .path = "/api/0/organizations/{}/chunk-upload", .handle = get_options},
    {UPLOADER_POST, .path = "/api/0/organizations/{}/chunk-upload", .handle = post_chunks},
    {UPLOADER_POST, .path = "/api/0/organizations/{}/artifactbundle/assemble", .handle = post_bundle},
    {UPLOADER_POST, .path = "/api/0/projects/{}/{}/files/difs/assemble", .handle = post_debug_files},
};

const sw_route_group sw_sentry_cli_routes = {routes, SW_COUNT(routes)};
