#include "api/v1/symbol_routes.h"

#include "api/collector.h"
#include "api/v1/list_params.h"
#include "api/v1/query_params.h"
#include "encoding/multipart.h"
#include "encoding/text_fields.h"
#include "query/inventory/missing_symbols.h"
#include "query/inventory/source_text.h"
#include "query/inventory/symbol_files.h"
#include "symbols/uploaders/assembly.h"

#define LIMIT_DEFAULT 100

static void put_or_null(sw_json_writer *json, const char *name, sw_slice text)
{
    if (text.size)
        sw_json_put_string(json, name, text);
    else
        sw_json_put_null(json, name);
}

static void write_file(const sw_symbol_file *file, const char *member, sw_json_writer *json)
{
    static const char *const cpus[SW_CPUS] = {"other", "x86-64", "arm64", "x86"};
    static const char *const kinds[SW_INDEX_KINDS] = {"native", "sourcemap", "proguard"};
    const sw_index_facts *facts = &file->facts;
    sw_json_open_object(json, member);
    char uuid[SW_UUID_TEXT_SIZE];
    sw_json_put_text(json, "kind", kinds[facts->kind]);
    sw_json_put_text(json, "debug_id",
                     facts->kind == SW_INDEX_NATIVE ? facts->debug_id.text
                                                    : sw_debug_id_as_uuid(&facts->debug_id, uuid));
    put_or_null(json, "build_id", sw_text(facts->build_id.text));
    sw_json_put_text(json, "name", facts->name);
    sw_json_put_text(json, "cpu", cpus[facts->cpu]);
    sw_json_put_text(json, "detail", sw_names_details[facts->detail]);
    sw_json_put_integer(json, "functions", facts->functions);
    sw_json_put_integer(json, "lines", facts->lines);
    sw_json_put_integer(json, "inlined_calls", facts->inlined_calls);
    sw_json_put_integer(json, "unwind_rules", facts->unwind_rules);
    sw_json_put_integer(json, "bytes", file->stored_bytes);
    sw_json_put_integer(json, "stored_ns", file->stored_ns);
    sw_json_close_object(json);
}

static void write_outcome(const sw_symbols_outcome *outcome, sw_slice warnings, sw_buffer *out)
{
    static const char *const results[] = {
        [SW_SYMBOLS_STORED] = "stored", [SW_SYMBOLS_MERGED] = "merged", [SW_SYMBOLS_UNCHANGED] = "unchanged"};
    sw_json_writer json;
    sw_json_begin(&json, out);
    sw_json_open_object(&json, NULL);
    sw_json_put_text(&json, "result", results[outcome->result]);
    write_file(&outcome->file, "file", &json);
    sw_json_open_array(&json, "warnings");
    while (warnings.size)
        sw_json_put_string(&json, NULL, sw_take_line(&warnings));
    sw_json_close_array(&json);
    sw_json_close_object(&json);
    sw_json_end(&json);
}

sw_symbol_upload sw_request_symbol_upload(const sw_request *request)
{
    return (sw_symbol_upload){.tenant = request->tenant,
                              .body = request->body,
                              .inflated_bytes_max = request->inflated_bytes_max,
                              .check = sw_request_check,
                              .check_context = request};
}

sw_status sw_request_put_address(const sw_request *request, sw_slice path, sw_buffer *url, sw_error *error)
{
    bool is_secure = request->collector->options.endpoint.certificate ||
                     sw_slice_starts_with(sw_request_header(request, "X-Forwarded-Proto"), "https");
    sw_slice host = sw_request_header(request, "Host");
    size_t start = url->size;
    sw_buffer_put(url, sw_text(is_secure ? "https://" : "http://"));
    sw_buffer_put(url, host);
    sw_buffer_put(url, path);
    if (url->failed)
        return SW_FAIL_MEMORY(error);
    sw_slice made = sw_slice_after(sw_buffer_slice(url), start);
    if (host.size && sw_word_is_plain(made) && !sw_slice_contains(made, "\"") && !sw_slice_contains(made, "\\"))
        return SW_OK;
    url->size = start;
    return SW_FAIL(error, SW_ERR_MALFORMED, "the request's Host and path do not make a URL");
}

/* A form has the file as `symbol_file`, as sym_upload sends it, and may have a source map's `script`. */
static sw_status read_form(const sw_request *request, sw_symbol_upload *upload, sw_buffer *file, sw_error *error)
{
    sw_multipart form = {0};
    sw_status status =
        sw_multipart_parse(sw_request_header(request, "Content-Type"), sw_buffer_slice(request->body), &form, error);
    const sw_part *symbols = sw_multipart_find(&form, "symbol_file");
    const sw_part *script = sw_multipart_find(&form, "script");
    if (status == SW_OK && !symbols)
        status = SW_FAIL(error, SW_ERR_MALFORMED, "the form has no part named symbol_file");
    if (status == SW_OK) {
        sw_buffer_put(file, symbols->content);
        upload->body = file;
        upload->script = script ? script->content : upload->script;
        upload->name = upload->name.size ? upload->name : (script ? script : symbols)->file_name;
    }
    sw_multipart_free(&form);
    return file->failed ? SW_FAIL_MEMORY(error) : status;
}

static sw_status post_file(const sw_request *request, sw_response *response, sw_error *error)
{
    sw_symbol_upload upload = sw_request_symbol_upload(request);
    upload.name = sw_request_parameter(request, "name");
    upload.release = sw_request_parameter(request, "release");
    upload.service = sw_request_parameter(request, "service");
    upload.proguard_uuid = sw_request_parameter(request, "uuid");
    if (upload.proguard_uuid.size && !sw_debug_id_parse(upload.proguard_uuid).text[0])
        return SW_FAIL(error, SW_ERR_MALFORMED, "uuid: \"%.*s\" is no UUID", SW_QUOTE(upload.proguard_uuid));
    sw_symbols_outcome outcome;
    sw_buffer warnings = {0};
    sw_buffer file = {0};
    sw_status status = SW_OK;
    if (sw_multipart_is_named_by(sw_request_header(request, "Content-Type")))
        status = read_form(request, &upload, &file, error);
    if (status == SW_OK)
        status = sw_symbol_store_upload(request->symbols, &upload, &outcome, &warnings, error);
    sw_buffer_free(&file);
    if (status == SW_OK) {
        write_outcome(&outcome, sw_buffer_slice(&warnings), &response->body);
        response->body.failed |= warnings.failed;
    }
    sw_buffer_free(&warnings);
    return status;
}

static void write_files(const sw_symbol_files *found, sw_buffer *out)
{
    sw_json_writer json;
    sw_json_begin(&json, out);
    sw_json_open_object(&json, NULL);
    sw_json_put_integer(&json, "count", found->count);
    sw_json_put_integer(&json, "bytes", found->bytes);
    sw_json_open_array(&json, "files");
    for (size_t i = 0; i < found->files.count; i++)
        write_file(&found->files.items[i], NULL, &json);
    sw_json_close_array(&json);
    sw_json_open_array(&json, "unreadable");
    for (size_t i = 0; i < found->unreadable.count; i++)
        sw_json_put_text(&json, NULL, found->unreadable.items[i].name);
    sw_json_close_array(&json);
    sw_json_close_object(&json);
    sw_json_end(&json);
}

static sw_status get_files(const sw_request *request, sw_response *response, sw_error *error)
{
    size_t limit = 0;
    SW_TRY(sw_query_limit(request, LIMIT_DEFAULT, &limit, error));
    sw_selection selection = sw_request_selection(request, SW_ALL_TIME);
    sw_symbol_files found = {0};
    sw_status status = sw_symbol_files_query(&selection, limit, &found, error);
    if (status == SW_OK)
        write_files(&found, &response->body);
    SW_VEC_FREE(&found.files);
    SW_VEC_FREE(&found.unreadable);
    return status;
}

static sw_status get_stored(const sw_request *request, sw_response *response, sw_error *error)
{
    sw_slice build_id = sw_request_parameter(request, "build_id");
    if (!sw_debug_id_of_text(build_id).text[0])
        return SW_FAIL(error, SW_ERR_MALFORMED, "build_id: \"%.*s\" is no build id", SW_QUOTE(build_id));
    sw_index_facts facts = {0};
    sw_symbol_store_facts(request->symbols, request->tenant, build_id, &facts);
    sw_json_writer json;
    sw_json_begin(&json, &response->body);
    sw_json_open_object(&json, NULL);
    sw_json_put_text(&json, "detail", sw_names_details[facts.detail]);
    sw_json_put_integer(&json, "unwind_rules", facts.unwind_rules);
    sw_json_close_object(&json);
    sw_json_end(&json);
    return SW_OK;
}

static sw_status delete_file(const sw_request *request, sw_response *response, sw_error *error)
{
    SW_TRY(sw_assembly_forget_receipts(request->symbols, request->tenant, error));
    SW_TRY(sw_symbol_store_remove(request->symbols, request->tenant, request->path_part, error));
    sw_buffer_printf(&response->body, "{\"deleted\":1}");
    return SW_OK;
}

static void write_module(const sw_unnamed_module *module, const sw_profile *samples, sw_json_writer *json)
{
    sw_debug_id debug_id = sw_debug_id_of_text(module->build_id);
    sw_json_open_object(json, NULL);
    sw_json_put_string(json, "name", module->name);
    put_or_null(json, "build_id", module->build_id);
    put_or_null(json, "debug_id", sw_text(debug_id.text));
    sw_json_put_integer(json, "crashes", module->crashes.total);
    sw_json_put_integer(json, "self", sw_profile_scale(samples, module->samples.self));
    sw_json_put_integer(json, "total", sw_profile_scale(samples, module->samples.total));
    sw_json_put_real(json, "share", samples->total ? (double)module->samples.total / (double)samples->total : 0);
    sw_json_close_object(json);
}

static const char *const module_columns[] = {"need", "name", "build_id", "crashes", "share", NULL};

static sw_cell module_cell(const void *context, size_t row, size_t column)
{
    const sw_unnamed_module *module = (const sw_unnamed_module *)context + row;
    const sw_cell cells[] = {sw_cell_integer(-(int64_t)row), sw_cell_text(module->name), sw_cell_text(module->build_id),
                             sw_cell_real((double)module->crashes.total), sw_cell_real((double)module->samples.total)};
    return cells[column];
}

static sw_status answer_missing(const sw_request *request, sw_query *query, sw_json_writer *json, sw_error *error)
{
    sw_list_page page = {0};
    sw_missing_symbols missing = {0};
    sw_status status = sw_missing_symbols_query(query->scan, sw_request_parameter(request, "type"), &missing, error);
    sw_list_rows rows = {missing.modules.items, missing.modules.count, module_columns, module_cell};
    if (status == SW_OK)
        status = sw_request_page(request, &rows, LIMIT_DEFAULT, &page, error);
    if (status == SW_OK) {
        const sw_profile *samples = &missing.samples.profile;
        sw_type_write(&missing.samples.type, json);
        sw_json_put_integer(json, "total", sw_profile_scale(samples, samples->total));
        sw_json_put_integer(json, "crashes", missing.crashes.total);
        sw_json_put_integer(json, "count", page.total);
        sw_json_open_array(json, "modules");
        for (size_t i = 0; i < page.rows.count; i++)
            write_module(&missing.modules.items[page.rows.items[i]], samples, json);
        sw_json_close_array(json);
    }
    sw_list_page_free(&page);
    sw_missing_symbols_free(&missing);
    return status;
}

SW_QUERY_ROUTE(missing)

static sw_status answer_source(const sw_request *request, sw_query *query, sw_json_writer *json, sw_error *error)
{
    sw_slice file = sw_request_parameter(request, "file");
    sw_slice type = sw_request_parameter(request, "type");
    if (file.size == 0 || type.size == 0)
        return SW_FAIL(error, SW_ERR_MALFORMED, "the parameters type and file are needed");
    sw_source_text found = {0};
    sw_status status = sw_source_text_query(query->scan, type, file, &found, error);
    if (status == SW_OK) {
        char uuid[SW_UUID_TEXT_SIZE];
        sw_json_put_string(json, "file", file);
        put_or_null(json, "debug_id", sw_text(sw_debug_id_as_uuid(&found.debug_id, uuid)));
        sw_json_put_integer(json, "builds", found.builds);
        put_or_null(json, "text", sw_buffer_slice(&found.text));
        sw_json_put_bool(json, "pending", found.is_pending);
    }
    sw_buffer_free(&found.text);
    return status;
}

SW_QUERY_ROUTE(source)

/* Upload tokens ship inside applications, and must not let anyone rename a tenant's code. */
static const sw_route routes[] = {
    {.method = "POST",
     .path = "/v1/symbols",
     .parameters = "name release service uuid",
     .handle = post_file,
     .kind = SW_ROUTE_WRITE,
     .scope = SW_SCOPE_SYMBOLS,
     .takes_key = true},
    {.method = "GET", .path = "/v1/symbols", .parameters = "limit", .handle = get_files},
    {.method = "GET",
     .path = "/v1/symbols/stored",
     .parameters = "build_id",
     .handle = get_stored,
     .scope = SW_SCOPE_SYMBOLS},
    {.method = "GET",
     .path = "/v1/symbols/missing",
     .parameters = SW_SELECTION_PARAMETERS " type " SW_LIST_PARAMETERS,
     .handle = get_missing},
    {.method = "GET",
     .path = "/v1/symbols/source",
     .parameters = SW_SELECTION_PARAMETERS " spread type file",
     .handle = get_source},
    {.method = "DELETE", .path = "/v1/symbols/{}", .handle = delete_file},
};

const sw_route_group sw_symbol_routes = {routes, SW_COUNT(routes)};
