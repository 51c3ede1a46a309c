/* The forms in which credentials come. Each call fills a zeroed `out`, and no error quotes a secret. */
#pragma once

#include "cluster/credentials.h"

sw_status sw_credentials_set(sw_credentials *out, sw_slice access_key, sw_slice secret_key, sw_slice session_token,
                             sw_error *error);

/* The XML that answers STS's AssumeRoleWithWebIdentity. */
sw_status sw_credentials_read_sts(sw_slice xml, sw_credentials *out, sw_error *error);

/* The JSON of a container's endpoint. */
sw_status sw_credentials_read_container(sw_slice json, sw_credentials *out, sw_error *error);

/* One profile of AWS's shared credentials file. */
sw_status sw_credentials_read_profile(sw_slice file, const char *profile, sw_credentials *out, sw_error *error);

/* Without the white space at either end. */
sw_slice sw_credential_trim(sw_slice text);

/* Whether it can stand in a header, where a line break would start another. */
bool sw_credential_is_printable(sw_slice text);
