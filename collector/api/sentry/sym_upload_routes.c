/* Version 2 of the protocol of Breakpad's sym_upload. Version 1 is a form, sent to POST /v1/symbols.
 *
 * It finds the members of a reply by searching for their text, with one space after each colon, so the replies are not
 * written by the JSON writer. */
#include "api/sentry/uploader_routes.h"

#include "api/v1/symbol_routes.h"
#include "base/hash.h"
#include "symbols/uploaders/assembly.h"

/* Takes the method, such as ":complete", off the end of the path. */
static sw_slice without_method(const sw_request *request, const char *method)
{
    sw_slice part = request->path_part;
    part.size -= sw_slice_ends_with(part, method) ? strlen(method) : 0;
    return part;
}

/* A build that has no lines yet may gain them from the file, so that counts as missing. */
static sw_status get_status(const sw_request *request, sw_response *response, sw_error *error)
{
    (void)error;
    sw_slice id = without_method(request, ":checkStatus");
    sw_index_facts facts;
    bool is_found = sw_symbol_store_facts(request->symbols, request->tenant, id, &facts) &&
                    facts.detail >= SW_NAMES_LINES && (facts.unwind_rules || facts.cpu == SW_CPU_OTHER);
    sw_buffer_printf(&response->body, "{\"status\": \"%s\"}", is_found ? "FOUND" : "MISSING");
    return SW_OK;
}

/* It sends no token with the file, but for what this address has. */
static sw_status post_create(const sw_request *request, sw_response *response, sw_error *error)
{
    sw_identity random = sw_identity_random();
    sw_piece_name key = sw_piece_name_of(sw_slice_of(&random, sizeof random));
    sw_buffer *out = &response->body;
    sw_buffer_printf(out, "{\"uploadUrl\": \"");
    SW_TRY(sw_request_put_address(request, sw_text("/v1/uploads/"), out, error));
    sw_buffer_printf(out, "%s%s", key.text, request->key.size ? "?key=" : "");
    for (size_t i = 0; i < request->key.size; i++)
        sw_buffer_printf(out, "%%%02X", request->key.data[i]);
    sw_buffer_printf(out, "\", \"uploadKey\": \"%s\"}", key.text);
    return SW_OK;
}

static sw_status put_file(const sw_request *request, sw_response *response, sw_error *error)
{
    sw_piece_name key;
    SW_TRY(sw_piece_name_parse(request->path_part, &key, error));
    sw_symbol_upload upload = sw_request_symbol_upload(request);
    sw_pieces pieces = sw_upload_pieces(request->symbols, &upload);
    sw_buffer_printf(&response->body, "{}");
    return sw_pieces_put(&pieces, &key, sw_buffer_slice(request->body), error);
}

/* The body only repeats the name and id that the file states. */
static sw_status post_complete(const sw_request *request, sw_response *response, sw_error *error)
{
    sw_piece_name key;
    SW_TRY(sw_piece_name_parse(without_method(request, ":complete"), &key, error));
    sw_buffer file = {0};
    sw_buffer warnings = {0};
    sw_symbol_upload upload = sw_request_symbol_upload(request);
    upload.body = &file;
    sw_pieces pieces = sw_upload_pieces(request->symbols, &upload);
    sw_symbols_outcome outcome;
    sw_status status = sw_blobs_get(pieces.blobs, sw_piece_key(&pieces, key.text), &file, error);
    if (status == SW_OK)
        status = sw_symbol_store_upload(request->symbols, &upload, &outcome, &warnings, error);
    if (status == SW_OK) {
        sw_pieces_drop(&pieces, &key);
        sw_buffer_printf(&response->body, "{\"result\": \"%s\"}",
                         outcome.result == SW_SYMBOLS_UNCHANGED ? "DUPLICATE_DATA" : "OK");
    }
    sw_buffer_free(&file);
    sw_buffer_free(&warnings);
    return status;
}

#define KEYED_ROUTE .scope = SW_SCOPE_SYMBOLS, .takes_key = true

static const sw_route routes[] = {
    {KEYED_ROUTE, .method = "GET", .path = "/v1/symbols/{}/{}", .handle = get_status},
    {KEYED_ROUTE, .method = "POST", .path = "/v1/uploads:create", .kind = SW_ROUTE_WRITE, .handle = post_create},
    {KEYED_ROUTE, .method = "PUT", .path = "/v1/uploads/{}", .kind = SW_ROUTE_WRITE, .handle = put_file},
    {KEYED_ROUTE, .method = "POST", .path = "/v1/uploads/{}", .kind = SW_ROUTE_WRITE, .handle = post_complete},
};

const sw_route_group sw_sym_upload_routes = {routes, SW_COUNT(routes)};
