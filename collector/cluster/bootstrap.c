#include "cluster/bootstrap.h"

#include "base/clock.h"
#include "base/cursor.h"
#include "base/log.h"
#include "cluster/bucket_replies.h"
#include "forward/kafka_settings.h"

#define KEY "cluster"
#define MAGIC "SWCLUSTR"
#define VERSION 1
#define BROKER_WAIT_MS 10000
#define TOPIC_TRIES_MAX 40

static sw_status read_record(sw_cluster_site *site, sw_slice stored, sw_error *error)
{
    sw_slice content;
    SW_TRY_AT(sw_envelope_unwrap(stored, MAGIC, VERSION, &content, error), error,
              "the object \"" KEY "\" in the bucket");
    sw_cursor in = sw_cursor_over(content);
    site->shard_count = sw_cursor_below(&in, SW_SHARDS_MAX + 1);
    sw_slice topic = sw_cursor_sized(&in);
    if (in.failed || site->shard_count == 0)
        return SW_FAIL(error, SW_ERR_CORRUPT, "the object \"" KEY "\" in the bucket does not decode");
    if (!sw_slice_is(topic, site->settings.upload_topic))
        return SW_FAIL(error, SW_ERR_CONFLICT,
                       "the bucket holds the cluster of --upload-topic %.*s; another needs a prefix of its own",
                       SW_QUOTE(topic));
    return SW_OK;
}

static sw_status check_conditional_writes(sw_bucket *bucket, sw_slice stored, sw_error *error)
{
    sw_status status = sw_bucket_put_new(bucket, KEY, stored, error);
    if (status == SW_OK)
        return SW_FAIL(error, SW_ERR_UNSUPPORTED,
                       "the S3 server ignores If-None-Match, without which two builders could both count an upload");
    return status == SW_ERR_CONFLICT ? SW_OK : status;
}

/* Versioning that is suspended still keeps the versions that it made. */
static sw_status read_expiry(sw_bucket *bucket, sw_buffer *xml, bool *is_versioned, sw_lifecycle *rules,
                             sw_error *error)
{
    SW_TRY(sw_bucket_get_setting(bucket, "versioning", xml, error));
    sw_buffer state = {0};
    bool parsed = sw_bucket_read_elements(sw_buffer_slice(xml), "VersioningConfiguration",
                                          (const char *const[]){"Status"}, &state, 1);
    *is_versioned = state.size > 0;
    sw_buffer_free(&state);
    sw_status status = sw_bucket_get_setting(bucket, "lifecycle", xml, error);
    if (status == SW_OK)
        parsed &= sw_bucket_read_lifecycle(sw_buffer_slice(xml), sw_bucket_prefix(bucket), rules);
    else if (status != SW_ERR_NOT_FOUND && *is_versioned)
        return status;
    return parsed ? SW_OK : SW_FAIL(error, SW_ERR_IO, "the bucket's settings are not S3's");
}

/* In a versioned bucket a DELETE only adds a marker, and it takes lifecycle rules to remove the data. */
static void check_expiry(sw_bucket *bucket)
{
    sw_buffer xml = {0};
    sw_lifecycle rules = {0};
    sw_error error;
    bool is_versioned = false;
    const char *prefix = sw_bucket_prefix(bucket);
    if (read_expiry(bucket, &xml, &is_versioned, &rules, &error) != SW_OK)
        sw_log(
            SW_LOG_WARN,
            "if the bucket is versioned, deleted data stays in it without a lifecycle rule with "
            "NoncurrentVersionExpiration; allow s3:GetBucketVersioning and s3:GetLifecycleConfiguration to have that "
            "checked: %s",
            error.detail);
    else if (is_versioned && !rules.expires_old_versions)
        sw_log(SW_LOG_ERROR,
               "the bucket is versioned, so deleted data stays in it for ever: add a lifecycle rule for the prefix "
               "\"%s\" with NoncurrentVersionExpiration and ExpiredObjectDeleteMarker",
               prefix);
    else if (is_versioned && !rules.expires_delete_markers)
        sw_log(SW_LOG_WARN,
               "delete markers pile up in the bucket and slow its listings: add a lifecycle rule for the prefix \"%s\" "
               "with ExpiredObjectDeleteMarker",
               prefix);
    if (rules.expires_objects)
        sw_log(SW_LOG_ERROR,
               "a lifecycle rule expires current objects under the prefix \"%s\", which loses data in use: remove its "
               "Expiration by days or date, and set --retention",
               prefix);
    sw_buffer_free(&xml);
}

sw_status sw_bootstrap_bucket(sw_cluster_site *site, sw_error *error)
{
    sw_buffer content = {0};
    sw_buffer proposed = {0};
    sw_buffer stored = {0};
    sw_buffer_put_varint(&content, site->settings.new_shard_count);
    sw_buffer_put_sized(&content, sw_text(site->settings.upload_topic));
    sw_envelope_wrap(MAGIC, VERSION, sw_buffer_slice(&content), &proposed);
    sw_status status =
        content.failed || proposed.failed ? SW_FAIL_MEMORY(error) : sw_bucket_get(site->bucket, KEY, &stored, error);
    if (status == SW_ERR_NOT_FOUND)
        status = sw_bucket_settle(site->bucket, KEY, sw_buffer_slice(&proposed), &stored, error);
    if (status == SW_OK)
        status = read_record(site, sw_buffer_slice(&stored), error);
    if (status == SW_OK)
        status = check_conditional_writes(site->bucket, sw_buffer_slice(&stored), error);
    if (status == SW_OK)
        check_expiry(site->bucket);
    sw_buffer_free(&content);
    sw_buffer_free(&proposed);
    sw_buffer_free(&stored);
    return status;
}

/* `count` is 0 if there is no such topic, or if it is still being made. */
static sw_status count_partitions(rd_kafka_t *client, const char *name, int *count, sw_error *error)
{
    rd_kafka_topic_t *topic = rd_kafka_topic_new(client, name, NULL);
    const rd_kafka_metadata_t *metadata = NULL;
    rd_kafka_resp_err_t code =
        topic ? rd_kafka_metadata(client, false, topic, &metadata, BROKER_WAIT_MS) : rd_kafka_last_error();
    if (topic)
        rd_kafka_topic_destroy(topic);
    if (code || !metadata)
        return SW_FAIL(error, SW_ERR_IO, "no Kafka broker answers; check --kafka-brokers: %s", rd_kafka_err2str(code));
    *count = metadata->topic_cnt ? metadata->topics[0].partition_cnt : 0;
    code = metadata->topic_cnt ? metadata->topics[0].err : RD_KAFKA_RESP_ERR_NO_ERROR;
    rd_kafka_metadata_destroy(metadata);
    if (code && code != RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART && code != RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE)
        return SW_FAIL(error, SW_ERR_IO, "cannot describe the topic %s: %s", name, rd_kafka_err2str(code));
    return SW_OK;
}

/* With the brokers' own replication. Another process may be first. Without an answer, it shows afterwards whether it
 * worked. */
static sw_status create_topic(rd_kafka_t *client, const char *name, size_t partitions, sw_error *error)
{
    char reason[256];
    rd_kafka_NewTopic_t *topic = rd_kafka_NewTopic_new(name, (int)partitions, -1, reason, sizeof reason);
    if (!topic)
        return SW_FAIL(error, SW_ERR_MALFORMED, "cannot create the topic %s: %s", name, reason);
    rd_kafka_queue_t *replies = rd_kafka_queue_new(client);
    rd_kafka_CreateTopics(client, &topic, 1, NULL, replies);
    rd_kafka_event_t *reply = rd_kafka_queue_poll(replies, BROKER_WAIT_MS);
    size_t count = 0;
    const rd_kafka_topic_result_t **results =
        reply && !rd_kafka_event_error(reply)
            ? rd_kafka_CreateTopics_result_topics(rd_kafka_event_CreateTopics_result(reply), &count)
            : NULL;
    rd_kafka_resp_err_t code = count   ? rd_kafka_topic_result_error(results[0])
                               : reply ? rd_kafka_event_error(reply)
                                       : RD_KAFKA_RESP_ERR_NO_ERROR;
    const char *detail = count ? rd_kafka_topic_result_error_string(results[0]) : NULL;
    sw_status status = SW_OK;
    if (code && code != RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS && code != RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT)
        status = SW_FAIL(error, SW_ERR_IO, "cannot create the topic %s with %zu partitions: %s (%s)", name, partitions,
                         rd_kafka_err2str(code), detail ? detail : "no more was said");
    rd_kafka_event_destroy(reply);
    rd_kafka_queue_destroy(replies);
    rd_kafka_NewTopic_destroy(topic);
    return status;
}

static sw_status check_topic(rd_kafka_t *client, const sw_cluster_site *site, sw_error *error)
{
    const char *name = site->settings.upload_topic;
    int count = 0;
    SW_TRY(count_partitions(client, name, &count, error));
    if (count == 0)
        SW_TRY(create_topic(client, name, site->shard_count, error));
    for (int tries = 0; count == 0 && tries < TOPIC_TRIES_MAX; tries++) {
        nanosleep(&(struct timespec){.tv_nsec = 250 * SW_MILLISECOND}, NULL);
        SW_TRY(count_partitions(client, name, &count, error));
    }
    if ((size_t)count < site->shard_count)
        return SW_FAIL(error, SW_ERR_CONFLICT,
                       "the topic %s has %d partitions, and the cluster has %zu shards; create it with that many", name,
                       count, site->shard_count);
    return SW_OK;
}

sw_status sw_bootstrap_topic(const sw_cluster_site *site, sw_error *error)
{
    static const sw_kafka_default defaults[] = {{"allow.auto.create.topics", "false"}, {0}};
    sw_kafka_settings settings = {0};
    rd_kafka_t *client = NULL;
    sw_status status = sw_kafka_check_topic(site->settings.upload_topic, error);
    if (status == SW_OK)
        status = sw_kafka_settings_init(&settings, &site->settings.kafka, defaults, NULL, error);
    if (status == SW_OK)
        status = sw_kafka_client_start(&settings, RD_KAFKA_PRODUCER, &client, error);
    if (status == SW_OK) {
        status = check_topic(client, site, error);
        sw_kafka_client_stop(client);
    }
    sw_kafka_settings_free(&settings);
    return status;
}
