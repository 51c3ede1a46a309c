/* OpenTelemetry's ExportProfilesServiceRequest, in protobuf and in JSON. Each of its profiles becomes a recording.
 * docs/reference/formats/otlp.md says which releases are read, and what is kept. */
#pragma once

#include "formats/format.h"

extern const sw_format sw_format_otlp;
extern const sw_format sw_format_otlp_json;
