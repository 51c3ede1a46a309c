#include "cluster/credential_formats.h"

#include <ctype.h>

#include "base/quantity.h"
#include "cluster/bucket_replies.h"
#include "encoding/json/reader.h"

sw_slice sw_credential_trim(sw_slice text)
{
    while (text.size && isspace(text.data[0]))
        text = sw_slice_after(text, 1);
    while (text.size && isspace(text.data[text.size - 1]))
        text.size--;
    return text;
}

bool sw_credential_is_printable(sw_slice text)
{
    for (size_t i = 0; i < text.size; i++) {
        if (iscntrl(text.data[i]))
            return false;
    }
    return true;
}

static bool copy(sw_slice text, char *out, size_t capacity)
{
    if (text.size >= capacity || !sw_credential_is_printable(text))
        return false;
    if (text.size)
        memcpy(out, text.data, text.size);
    return true;
}

sw_status sw_credentials_set(sw_credentials *out, sw_slice access_key, sw_slice secret_key, sw_slice session_token,
                             sw_error *error)
{
    if (!access_key.size || !secret_key.size)
        return SW_FAIL(error, SW_ERR_MALFORMED, "the access key or the secret key is missing");
    if (!copy(access_key, out->access_key, sizeof out->access_key) ||
        !copy(secret_key, out->secret_key, sizeof out->secret_key) ||
        !copy(session_token, out->session_token, sizeof out->session_token))
        return SW_FAIL(error, SW_ERR_MALFORMED, "a key or the session token is too long, or has a control character");
    return SW_OK;
}

/* The fields of an endpoint's reply, in the order of their names below. */
enum {
    ACCESS_KEY,
    SECRET_KEY,
    SESSION_TOKEN,
    EXPIRATION,
    FIELDS
};

static sw_status set_temporary(sw_credentials *out, const sw_slice fields[FIELDS], sw_error *error)
{
    if (fields[EXPIRATION].size && sw_parse_time(fields[EXPIRATION], 0, &out->expires_ns, NULL, error) != SW_OK)
        return SW_FAIL(error, SW_ERR_MALFORMED, "the reply's Expiration is not a time");
    return sw_credentials_set(out, fields[ACCESS_KEY], fields[SECRET_KEY], fields[SESSION_TOKEN], error);
}

sw_status sw_credentials_read_sts(sw_slice xml, sw_credentials *out, sw_error *error)
{
    static const char *const names[FIELDS] = {"AccessKeyId", "SecretAccessKey", "SessionToken", "Expiration"};
    sw_buffer texts[FIELDS] = {0};
    sw_slice fields[FIELDS];
    bool parsed = sw_bucket_read_elements(xml, "AssumeRoleWithWebIdentityResponse", names, texts, FIELDS);
    for (size_t i = 0; i < FIELDS; i++)
        fields[i] = sw_credential_trim(sw_buffer_slice(&texts[i]));
    sw_status status =
        parsed ? set_temporary(out, fields, error) : SW_FAIL(error, SW_ERR_MALFORMED, "the reply is not STS's");
    for (size_t i = 0; i < FIELDS; i++)
        sw_buffer_free(&texts[i]);
    return status;
}

sw_status sw_credentials_read_container(sw_slice json, sw_credentials *out, sw_error *error)
{
    static const char *const names[FIELDS] = {"AccessKeyId", "SecretAccessKey", "Token", "Expiration"};
    sw_json_document document;
    sw_error quoting;
    sw_json root = sw_json_open(&document, json, 0, &quoting);
    sw_slice fields[FIELDS];
    for (size_t i = 0; i < FIELDS; i++)
        fields[i] = sw_json_text(sw_json_get(root, names[i]));
    sw_status status = set_temporary(out, fields, error);
    return sw_json_close(&document) == SW_OK ? status
                                             : SW_FAIL(error, SW_ERR_MALFORMED, "the reply is not credentials in JSON");
}

/* Takes what is before the first `separator`, and the separator, from `rest`. */
static sw_slice take_until(sw_slice *rest, char separator)
{
    const uint8_t *end = rest->size ? memchr(rest->data, separator, rest->size) : NULL;
    sw_slice taken = sw_slice_of(rest->data, end ? (size_t)(end - rest->data) : rest->size);
    *rest = end ? sw_slice_after(*rest, taken.size + 1) : sw_text("");
    return sw_credential_trim(taken);
}

sw_status sw_credentials_read_profile(sw_slice file, const char *profile, sw_credentials *out, sw_error *error)
{
    static const char *const names[] = {"aws_access_key_id", "aws_secret_access_key", "aws_session_token"};
    sw_slice fields[SW_COUNT(names)] = {0};
    for (bool is_inside = false; file.size;) {
        sw_slice line = take_until(&file, '\n');
        if (sw_slice_starts_with(line, "[")) {
            line = sw_slice_after(line, 1);
            is_inside = sw_slice_is(take_until(&line, ']'), profile);
            continue;
        }
        sw_slice name = take_until(&line, '=');
        for (size_t i = 0; is_inside && i < SW_COUNT(names); i++) {
            if (sw_slice_is_word(name, names[i]))
                fields[i] = sw_credential_trim(line);
        }
    }
    SW_TRY_AT(sw_credentials_set(out, fields[ACCESS_KEY], fields[SECRET_KEY], fields[SESSION_TOKEN], error), error,
              "the profile [%s]", profile);
    return SW_OK;
}
