-- Reads Stackwell's JSON aggregates from Kafka, and counts each message once however often it is delivered.
-- Set kafka_broker_list, and then: clickhouse-client --queries-file aggregates.sql
-- docs/reference/kafka-messages.md describes the messages. To keep another of their fields, add it to the first table.

CREATE DATABASE IF NOT EXISTS stackwell;

-- A repeat has the same bytes, so the same key and partition, and replaces the first copy when parts merge.
CREATE TABLE IF NOT EXISTS stackwell.received
(
    id String,
    tenant LowCardinality(String),
    service_name LowCardinality(String),
    labels Map(String, String),
    window_start Int64,
    window_seconds UInt32,
    kind LowCardinality(String),
    -- Of the kind profile.
    type LowCardinality(String),
    unit LowCardinality(String),
    profile LowCardinality(String),
    value_kind LowCardinality(String),
    total Int128,
    functions Array(Tuple(name String, self Int128, total Int128)),
    level Tuple(count UInt64),
    -- Of the other kinds.
    count UInt64,
    over_budget UInt64,
    total_ns Int128,
    blocked_ns Int128,
    unhandled UInt64
)
ENGINE = ReplacingMergeTree
PARTITION BY intDiv(window_start, 30 * 86400)
ORDER BY (tenant, service_name, kind, window_start, id);

CREATE TABLE IF NOT EXISTS stackwell.topic AS stackwell.received
ENGINE = Kafka
SETTINGS
    kafka_broker_list = 'kafka:19092',
    kafka_topic_list = 'stackwell.aggregates',
    kafka_group_name = 'clickhouse',
    kafka_format = 'JSONEachRow',
    input_format_skip_unknown_fields = 1,
    input_format_json_ignore_unknown_keys_in_named_tuple = 1;

CREATE MATERIALIZED VIEW IF NOT EXISTS stackwell.consumer TO stackwell.received AS
SELECT * FROM stackwell.topic;

-- Query this, and not `received`: FINAL drops the repeats that no merge has met yet. For the same reason, never sum
-- in a materialized view, which sees every delivery.
CREATE VIEW IF NOT EXISTS stackwell.aggregates AS
SELECT *, toDateTime(window_start, 'UTC') AS time FROM stackwell.received FINAL;

-- One row for each function of each message. Levels, such as inuse_space, do not add up, and are left out.
--   SELECT name, sum(self) / 1e9 AS seconds FROM stackwell.functions
--   WHERE service_name = 'api' AND type = 'cpu' AND time > now() - INTERVAL 1 DAY
--   GROUP BY name ORDER BY seconds DESC LIMIT 20
CREATE VIEW IF NOT EXISTS stackwell.functions AS
SELECT tenant, service_name, labels, time, type, unit, profile,
       entry.name AS name, entry.self AS self, entry.total AS total
FROM stackwell.aggregates ARRAY JOIN functions AS entry
WHERE kind = 'profile' AND value_kind = 'amount';
