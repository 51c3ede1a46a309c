/* Protocol errors that a real broker cannot be made to give, injected by librdkafka's mock. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <librdkafka/rdkafka.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* It needs rdkafka.h first. */
#include <librdkafka/rdkafka_mock.h>

#include "base/clock.h"
#include "base/log.h"
#include "forward/sender.h"

#define TOPIC "aggregates"
#define PRODUCE_REQUEST 0
#define PATIENCE_NS (120 * SW_SECOND)

static char directory[64];
static sw_error error;
static rd_kafka_t *host;
static rd_kafka_mock_cluster_t *cluster;
static sw_outbox *outbox;

static rd_kafka_t *make_client(rd_kafka_type_t type, const char *brokers)
{
    rd_kafka_conf_t *configuration = rd_kafka_conf_new();
    assert_int_equal(rd_kafka_conf_set(configuration, "log_level", "0", NULL, 0), RD_KAFKA_CONF_OK);
    assert_int_equal(rd_kafka_conf_set(configuration, "bootstrap.servers", brokers, NULL, 0), RD_KAFKA_CONF_OK);
    assert_int_equal(rd_kafka_conf_set(configuration, "fetch.wait.max.ms", "10", NULL, 0), RD_KAFKA_CONF_OK);
    assert_int_equal(rd_kafka_conf_set(configuration, "enable.partition.eof", "true", NULL, 0), RD_KAFKA_CONF_OK);
    rd_kafka_t *client = rd_kafka_new(type, configuration, NULL, 0);
    assert_non_null(client);
    return client;
}

static int set_up(void **state)
{
    (void)state;
    host = make_client(RD_KAFKA_PRODUCER, "");
    cluster = rd_kafka_mock_cluster_new(host, 1);
    assert_int_equal(rd_kafka_mock_topic_create(cluster, TOPIC, 1, 1), 0);
    (void)snprintf(directory, sizeof directory, "/tmp/stackwell-sender-XXXXXX");
    assert_non_null(mkdtemp(directory));
    assert_int_equal(sw_outbox_open(&sw_real_files, directory, 1000, &outbox, &error), SW_OK);
    return 0;
}

/* Fails if anything but the cursors is left. */
static int tear_down(void **state)
{
    (void)state;
    sw_outbox_close(outbox);
    rd_kafka_mock_cluster_destroy(cluster);
    rd_kafka_destroy(host);
    (void)unlink(sw_path_make("%s/cursors", directory).text);
    return rmdir(directory);
}

/* One batch, of a message for each letter. */
static void commit(const char *letters)
{
    sw_buffer messages = {0};
    for (; *letters; letters++)
        sw_outbox_message_put(&messages, (sw_outbox_message){.key = sw_text("t/s"), .value = sw_slice_of(letters, 1)});
    assert_int_equal(
        sw_outbox_add(outbox, sw_text("t"), sw_text("s"), (sw_outbox_cursor){0}, sw_buffer_slice(&messages), &error),
        SW_OK);
    assert_int_equal(sw_outbox_commit(outbox, &error), SW_OK);
    sw_buffer_free(&messages);
}

static sw_status start_with(const char *const *properties, size_t count, sw_sender **sender)
{
    sw_forwarder_options options = {.brokers = rd_kafka_mock_cluster_bootstraps(cluster),
                                    .topic = TOPIC,
                                    .properties = properties,
                                    .property_count = count};
    return sw_sender_start(&options, outbox, sender, &error);
}

/* The messages that are queued together travel together: `batching` says how many that is. */
static sw_forwarder_stats empty_the_outbox(const char *batching, const char *property)
{
    const char *const properties[] = {batching, "linger.ms=300", property};
    sw_sender *sender = NULL;
    assert_int_equal(start_with(properties, property ? 3 : 2, &sender), SW_OK);
    int64_t deadline_ns = sw_clock_monotonic() + PATIENCE_NS;
    while (sw_outbox_get_totals(outbox).messages && sw_clock_monotonic() < deadline_ns)
        (void)usleep(10000);
    sw_forwarder_stats stats = {0};
    sw_sender_get_stats(sender, &stats);
    sw_sender_stop(sender, 0);
    assert_int_equal(sw_outbox_get_totals(outbox).messages, 0);
    return stats;
}

static const char *consume(void)
{
    static char letters[64];
    rd_kafka_t *consumer = make_client(RD_KAFKA_CONSUMER, rd_kafka_mock_cluster_bootstraps(cluster));
    rd_kafka_topic_t *topic = rd_kafka_topic_new(consumer, TOPIC, NULL);
    assert_int_equal(rd_kafka_consume_start(topic, 0, RD_KAFKA_OFFSET_BEGINNING), 0);
    size_t count = 0;
    for (bool more = true; more;) {
        rd_kafka_message_t *message = rd_kafka_consume(topic, 0, PATIENCE_NS / SW_MILLISECOND);
        assert_non_null(message);
        more = message->err == RD_KAFKA_RESP_ERR_NO_ERROR;
        if (more)
            letters[count++] = *(const char *)message->payload;
        rd_kafka_message_destroy(message);
    }
    rd_kafka_consume_stop(topic, 0);
    rd_kafka_topic_destroy(topic);
    rd_kafka_destroy(consumer);
    letters[count] = '\0';
    return letters;
}

static void a_failed_delivery_is_repeated(void **state)
{
    (void)state;
    commit("ab");
    commit("c");
    rd_kafka_mock_push_request_errors(cluster, PRODUCE_REQUEST, 2, RD_KAFKA_RESP_ERR_UNKNOWN,
                                      RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS);
    sw_forwarder_stats stats = empty_the_outbox("batch.num.messages=2", NULL);
    assert_true(stats.delivery_failures >= 1);
    assert_int_equal(stats.messages_delivered, 3);
    assert_int_equal(stats.messages_refused, 0);
    assert_string_equal(consume(), "abc");
}

static void a_fatal_error_brings_a_new_producer(void **state)
{
    (void)state;
    commit("ab");
    /* With this guarantee, a message that fails for good is fatal. */
    rd_kafka_mock_push_request_errors(cluster, PRODUCE_REQUEST, 1, RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED);
    sw_forwarder_stats stats = empty_the_outbox("batch.num.messages=2", "enable.gapless.guarantee=true");
    assert_true(stats.delivery_failures >= 1);
    assert_string_equal(consume(), "ab");
}

static void a_refused_message_blocks_nothing_and_waits_for_the_next_start(void **state)
{
    (void)state;
    commit("abc");
    commit("d");
    /* All three together, then each alone. */
    rd_kafka_mock_push_request_errors(cluster, PRODUCE_REQUEST, 3, RD_KAFKA_RESP_ERR_INVALID_RECORD,
                                      RD_KAFKA_RESP_ERR_NO_ERROR, RD_KAFKA_RESP_ERR_INVALID_RECORD);
    assert_int_equal(empty_the_outbox("batch.num.messages=3", NULL).messages_refused, 1);
    assert_string_equal(consume(), "acd");

    sw_outbox_close(outbox);
    assert_int_equal(sw_outbox_open(&sw_real_files, directory, 1000, &outbox, &error), SW_OK);
    assert_int_equal(empty_the_outbox("batch.num.messages=1", NULL).messages_delivered, 1);
    assert_string_equal(consume(), "acdb");
}

static void a_full_queue_only_slows_it_down(void **state)
{
    (void)state;
    commit("abcde");
    assert_int_equal(empty_the_outbox("batch.num.messages=1", "queue.buffering.max.messages=2").delivery_failures, 0);
    assert_string_equal(consume(), "abcde");
}

static void a_wrong_property_is_named_without_its_value(void **state)
{
    (void)state;
    const char *const cases[][2] = {
        {"security.protocol=hunter2", "\"security.protocol\""},
        {"sasl.pasword=hunter2", "no property \"sasl.pasword\""},
        {"hunter2", "property 1 is not NAME=VALUE"},
        {"transactional.id=hunter2", "\"transactional.id\" cannot be used"},
        {"sasl.mechanism=hunter2", "<sasl.mechanism>"},
    };
    for (size_t i = 0; i < SW_COUNT(cases); i++) {
        sw_sender *sender = NULL;
        const char *const properties[] = {cases[i][0], "security.protocol=sasl_plaintext"};
        assert_int_equal(start_with(properties, 2, &sender), SW_ERR_MALFORMED);
        assert_non_null(strstr(error.detail, cases[i][1]));
        assert_null(strstr(error.detail, "hunter2"));
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    sw_log_set_level(SW_LOG_OFF);
    const struct CMUnitTest tests[] = {
        TEST(a_failed_delivery_is_repeated),
        TEST(a_fatal_error_brings_a_new_producer),
        TEST(a_refused_message_blocks_nothing_and_waits_for_the_next_start),
        TEST(a_full_queue_only_slows_it_down),
        TEST(a_wrong_property_is_named_without_its_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
