/* Webhooks: a body that Slack shows, with the headers of the Standard Webhooks convention. */
#include <assert.h>
#include <inttypes.h>
#include <nettle/base64.h>
#include <nettle/hmac.h>

#include "base/clock.h"
#include "watch/notify/channel.h"

#define ZERO_WIDTH_SPACE "\xe2\x80\x8b"

/* As code, in which nothing is formatted. A zero-width space breaks up what a chat might still take for a mention or an
 * address. */
static void put_quoted(sw_buffer *out, const char *text)
{
    sw_buffer_put_byte(out, '`');
    for (const char *at = text; *at; at++) {
        const char *entity = *at == '&' ? "&amp;" : *at == '<' ? "&lt;" : *at == '>' ? "&gt;" : NULL;
        if (entity)
            sw_buffer_put(out, sw_text(entity));
        else
            sw_buffer_put_byte(out, *at == '`' ? '\'' : (uint8_t)*at < ' ' ? ' ' : (uint8_t)*at);
        if (*at == '@' || strncmp(at, "://", 3) == 0 || strncasecmp(at, "www.", 4) == 0)
            sw_buffer_put(out, sw_text(ZERO_WIDTH_SPACE));
    }
    sw_buffer_put_byte(out, '`');
}

static void put_text(sw_buffer *out, const sw_finding_record *finding)
{
    static const char *const states[SW_FINDING_STATES] = {"", "Over: ", "Muted: "};
    static const char *const kinds[SW_FINDING_KINDS] = {"Regression", "Leak",           "Stutter",
                                                        "New crash",  "Crash returned", "Crash spike"};
    sw_buffer_printf(out, "%s%s in ", states[sw_finding_get_state(finding)], kinds[finding->kind]);
    put_quoted(out, finding->service);
    if (finding->is_erased) {
        sw_buffer_printf(out, ": its data was deleted");
        return;
    }
    sw_buffer_printf(out, ": ");
    put_quoted(out, finding->title);
    sw_buffer_printf(out, " <");
    for (const char *at = finding->link; *at; at++)
        sw_buffer_printf(out, (uint8_t)*at <= ' ' || strchr("<>|`", *at) ? "%%%02X" : "%c", (uint8_t)*at);
    sw_buffer_printf(out, "|See the evidence>");
}

static void write_body(const char *tenant, const sw_finding_event *event, const char *id, sw_buffer *out)
{
    sw_buffer text = {0};
    put_text(&text, &event->finding);
    sw_json_writer json;
    sw_json_begin(&json, out);
    sw_json_open_object(&json, NULL);
    sw_json_put_text(&json, "id", id);
    sw_json_put_text(&json, "event", sw_event_name(event));
    sw_json_put_text(&json, "tenant", tenant);
    sw_finding_write(&event->finding, "finding", &json);
    if (!text.failed)
        sw_json_put_string(&json, "text", sw_buffer_slice(&text));
    /* Slack then makes no links of its own, as it would of "main.run". */
    sw_json_put_text(&json, "parse", "none");
    sw_json_close_object(&json);
    sw_json_end(&json);
    out->failed |= text.failed;
    sw_buffer_free(&text);
}

static sw_path signature_header(sw_slice key, const char *id, int64_t seconds, sw_slice body)
{
    sw_path start = sw_path_make("%s.%" PRId64 ".", id, seconds);
    struct hmac_sha256_ctx hmac;
    uint8_t digest[SHA256_DIGEST_SIZE];
    hmac_sha256_set_key(&hmac, key.size, key.data);
    hmac_sha256_update(&hmac, strlen(start.text), (const uint8_t *)start.text);
    hmac_sha256_update(&hmac, body.size, body.data);
    hmac_sha256_digest(&hmac, sizeof digest, digest);
    char encoded[BASE64_ENCODE_RAW_LENGTH(SHA256_DIGEST_SIZE) + 1] = "";
    base64_encode_raw(encoded, sizeof digest, digest);
    return sw_path_make("Webhook-Signature: v1,%s", encoded);
}

sw_status sw_webhook_send(sw_notify_channel *channel, const char *tenant, const sw_finding_event *events, size_t count,
                          sw_error *error)
{
    assert(count == 1);
    char id[SW_IDENTITY_TEXT_SIZE];
    sw_buffer body = {0};
    write_body(tenant, events, sw_event_id(tenant, events, id), &body);
    int64_t seconds = sw_clock_now() / SW_SECOND;
    sw_path id_header = sw_path_make("Webhook-Id: %s", id);
    sw_path time_header = sw_path_make("Webhook-Timestamp: %" PRId64, seconds);
    sw_path signature;
    const char *headers[4] = {id_header.text, time_header.text};
    if (channel->route->key.size && !body.failed) {
        signature = signature_header(channel->route->key, id, seconds, sw_buffer_slice(&body));
        headers[2] = signature.text;
    }
    sw_status status = sw_channel_post(channel, &body, headers, error);
    sw_buffer_free(&body);
    return status;
}
