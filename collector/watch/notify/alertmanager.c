/* Alertmanager's /api/v2/alerts. It knows an alert by its labels, so they hold only what never changes. */
#include "base/clock.h"
#include "watch/notify/channel.h"

/* Alertmanager ends an alert that is not sent again within this time. It outlasts a restart or a short outage, which
 * would otherwise resolve every finding and then announce it again. */
#define ALERT_LIFE SW_HOUR

static void write_alert(const char *tenant, const sw_finding_event *event, int64_t now_ns, sw_json_writer *json)
{
    const sw_finding_record *finding = &event->finding;
    sw_json_open_object(json, NULL);
    sw_json_open_object(json, "labels");
    sw_json_put_text(json, "alertname", "StackwellFinding");
    sw_json_put_text(json, "severity", "warning");
    sw_json_put_text(json, "tenant", tenant);
    sw_json_put_text(json, "service_name", finding->service);
    sw_json_put_text(json, "kind", sw_finding_kind_names[finding->kind]);
    sw_json_put_text(json, "finding", finding->id);
    sw_json_close_object(json);
    sw_json_open_object(json, "annotations");
    sw_json_put_text(json, "summary", finding->title);
    if (finding->function[0])
        sw_json_put_text(json, "function", finding->function);
    sw_json_close_object(json);
    char time[SW_TIME_TEXT_SIZE];
    sw_json_put_text(json, "startsAt", sw_time_format(SW_MIN(finding->since_ns, now_ns), time));
    sw_json_put_text(json, "endsAt", sw_time_format(now_ns + (sw_event_is_opened(event) ? ALERT_LIFE : 0), time));
    sw_json_put_text(json, "generatorURL", finding->link);
    sw_json_close_object(json);
}

sw_status sw_alertmanager_send(sw_notify_channel *channel, const char *tenant, const sw_finding_event *events,
                               size_t count, sw_error *error)
{
    sw_buffer body = {0};
    sw_json_writer json;
    sw_json_begin(&json, &body);
    sw_json_open_array(&json, NULL);
    int64_t now_ns = sw_clock_now();
    for (size_t i = 0; i < count; i++)
        write_alert(tenant, &events[i], now_ns, &json);
    sw_json_close_array(&json);
    sw_json_end(&json);
    sw_status status = sw_channel_post(channel, &body, (const char *const[]){NULL}, error);
    sw_buffer_free(&body);
    return status;
}
