#include "http/upload.h"

#include "base/trusted_clock.h"

sw_slice sw_upload_file_name(const sw_request *request)
{
    sw_slice name = sw_request_parameter(request, "file_name");
    sw_slice header = sw_request_header(request, SW_FILE_HEADER);
    return name.size || sw_slice_is(header, "-") ? name : header;
}

sw_status sw_upload_prepare(const sw_upload_protocol *protocol, const sw_request *request, sw_incoming *upload,
                            sw_error *error)
{
    upload->options = sw_upload_options_default(request->tenant, request->now_ns);
    upload->options.latest_ns = sw_clock_latest();
    upload->options.idempotency_key = sw_request_header(request, "Idempotency-Key");
    upload->asks_for_orders = sw_request_header(request, SW_CLIENT_HEADER).size > 0;
    upload->decode_context = request;
    SW_TRY(protocol->prepare(request, upload, error));
    upload->options.labels = upload->labels.items;
    upload->options.label_count = upload->labels.count;
    return SW_OK;
}
