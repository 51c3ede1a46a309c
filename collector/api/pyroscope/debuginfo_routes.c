/* Pyroscope's debuginfo service, by which Alloy and profilecli upload programs: they ask whether a build is wanted,
 * post its file, and say that they have. Nothing is kept between the three. */
#include "api/pyroscope/connect.h"
#include "api/route_table.h"
#include "api/v1/symbol_routes.h"
#include "encoding/protobuf/wire.h"

enum {
    OFFER_FILE = 1,
    FILE_BUILD_ID = 1,
    FILE_AGENT_ID = 3,
    FINISHED_BUILD_ID = 1,
    DECISION_IS_WANTED = 1,
    DECISION_REASON = 2,
};

static const sw_proto_field file_fields[] = {{"gnuBuildId", FILE_BUILD_ID, SW_PROTO_TEXT, false, NULL},
                                             {"otelFileId", FILE_AGENT_ID, SW_PROTO_TEXT, false, NULL},
                                             {0}};
static const sw_proto_field offer_fields[] = {{"file", OFFER_FILE, SW_PROTO_MESSAGE, false, file_fields}, {0}};
static const sw_proto_field finished_fields[] = {{"gnuBuildId", FINISHED_BUILD_ID, SW_PROTO_TEXT, false, NULL}, {0}};
static const sw_proto_field decision_fields[] = {
    {"shouldInitiateUpload", DECISION_IS_WANTED, SW_PROTO_FLAG, false, NULL},
    {"reason", DECISION_REASON, SW_PROTO_TEXT, false, NULL},
    {0}};

/* Empty if the message lacks it. */
static sw_status find_field(sw_slice message, unsigned number, sw_slice *found, sw_error *error)
{
    *found = sw_text("");
    sw_cursor cursor = sw_cursor_over(message);
    for (sw_wire_field field; sw_wire_next(&cursor, &field);) {
        if (field.number == number && field.type == SW_WIRE_BYTES)
            *found = field.bytes;
    }
    return cursor.failed
               ? SW_FAIL(error, SW_ERR_MALFORMED, "the body is not the protobuf message that this method takes")
               : SW_OK;
}

static sw_status decide(const sw_request *request, sw_slice offer, void *context, sw_buffer *reply, sw_error *error)
{
    (void)context;
    sw_slice file;
    sw_slice build_id;
    sw_slice agent_id;
    SW_TRY(find_field(offer, OFFER_FILE, &file, error));
    SW_TRY(find_field(file, FILE_BUILD_ID, &build_id, error));
    SW_TRY(find_field(file, FILE_AGENT_ID, &agent_id, error));
    sw_index_facts facts;
    const char *refusal = NULL;
    /* Unwind rules come with the program itself, which is all that an agent has. A person may have its debug file. */
    if (!sw_build_id_parse(build_id).text[0])
        refusal = "the file has no GNU build id";
    else if (sw_symbol_store_facts(request->symbols, request->tenant, build_id, &facts) && facts.unwind_rules &&
             (agent_id.size || facts.detail >= SW_NAMES_LINES))
        refusal = "the build's symbols are stored";
    sw_wire_put_number(reply, DECISION_IS_WANTED, !refusal);
    sw_wire_put_bytes(reply, DECISION_REASON, sw_text(refusal ? refusal : "the build's symbols are wanted"));
    return SW_OK;
}

static sw_status confirm(const sw_request *request, sw_slice finished, void *context, sw_buffer *reply, sw_error *error)
{
    (void)context;
    (void)reply;
    sw_slice stated;
    SW_TRY(find_field(finished, FINISHED_BUILD_ID, &stated, error));
    sw_build_id build_id = sw_build_id_parse(stated);
    if (!build_id.text[0])
        return SW_FAIL(error, SW_ERR_MALFORMED, "gnu_build_id is not a build id in hex");
    if (!sw_symbol_store_facts(request->symbols, request->tenant, stated, &(sw_index_facts){0}))
        return SW_FAIL(error, SW_ERR_NOT_FOUND, "no file of the build %s is stored", build_id.text);
    return SW_OK;
}

static sw_status post_offer(const sw_request *request, sw_response *response, sw_error *error)
{
    return sw_connect_serve(request, response, &(sw_connect_messages){offer_fields, decision_fields}, decide, NULL,
                            error);
}

static sw_status post_finished(const sw_request *request, sw_response *response, sw_error *error)
{
    return sw_connect_serve(request, response, &(sw_connect_messages){finished_fields, (const sw_proto_field[]){{0}}},
                            confirm, NULL, error);
}

static sw_status post_file(const sw_request *request, sw_response *response, sw_error *error)
{
    sw_symbol_upload upload = sw_request_symbol_upload(request);
    upload.build_id = request->path_part;
    sw_buffer warnings = {0};
    sw_status status = sw_symbol_store_upload(request->symbols, &upload, &(sw_symbols_outcome){0}, &warnings, error);
    response->content_type = "text/plain";
    response->body = warnings;
    return status;
}

#define SERVICE "/debuginfo.v1alpha1.DebuginfoService/"
#define POST_AT(at) .method = "POST", .path = (at), .parameters = "*", .scope = SW_SCOPE_SYMBOLS, .any_prefix = true
#define CALL .takes_body = true, .takes_grpc = true, .refuse = sw_connect_refuse

static const sw_route routes[] = {
    {POST_AT(SERVICE "ShouldInitiateUpload"), CALL, .handle = post_offer},
    {POST_AT(SERVICE "Upload/{}"), .kind = SW_ROUTE_WRITE, .handle = post_file},
    {POST_AT(SERVICE "UploadFinished"), CALL, .handle = post_finished},
};

const sw_route_group sw_debuginfo_routes = {routes, SW_COUNT(routes)};
