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
    step Tuple(epoch String, from_upload Int64, from_part Int64, until_upload Int64, until_part Int64),
    -- Of the kind profile.
    type LowCardinality(String),
    unit LowCardinality(String),
    profile LowCardinality(String),
    value_kind LowCardinality(String),
    total Int128,
    functions Array(Tuple(name String, self Int128, total Int128)),
    omitted_self_max Int128,
    omitted_total_max Int128,
    level Tuple(count UInt64),
    instance_seconds Float64,
    coverage Tuple(complete Bool, uploads UInt64, undated_uploads UInt64, dropped_samples Int128,
                   left_out_uploads Int128, truncated_value Int128, unsymbolized_value Int128, unsampled_value Int128),
    -- Of the kind missed.
    uploads UInt64,
    reason LowCardinality(String),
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

-- The steps to leave out because others have their uploads too, as after a backup is restored. It walks back from the
-- end of each epoch that has any overlap, and keeps a step only if it ends no later than the last kept one starts.
CREATE VIEW IF NOT EXISTS stackwell.superseded_steps AS
SELECT arrayJoin(arrayFold(
           (walk, next) -> if(next.1 <= walk.1, (next.2, walk.2), (walk.1, arrayPushBack(walk.2, next.3))),
           steps, (steps[1].1, emptyArrayString())).2) AS name
FROM
(
    SELECT arrayReverseSort(groupUniqArray((
               bitShiftLeft(toInt128(step.until_upload), 64) + step.until_part,
               bitShiftLeft(toInt128(step.from_upload), 64) + step.from_part,
               substring(id, 1, 16)))) AS steps
    FROM stackwell.received
    WHERE step.epoch != ''
    GROUP BY tenant, service_name, step.epoch
    HAVING arrayExists((later, earlier) -> earlier.1 > later.2, arrayPopBack(steps), arrayPopFront(steps))
);

-- Query this, and not `received`: FINAL drops the repeats that no merge has met yet. For the same reason, never sum
-- in a materialized view, which sees every delivery.
CREATE VIEW IF NOT EXISTS stackwell.aggregates AS
SELECT *, toDateTime(window_start, 'UTC') AS time, labels['version'] AS version
FROM stackwell.received FINAL
WHERE substring(id, 1, 16) NOT IN (SELECT name FROM stackwell.superseded_steps);

-- One row for each function of each message. Levels, such as inuse_space, do not add up, and are left out.
--   SELECT name, sum(self) / 1e9 AS seconds FROM stackwell.functions
--   WHERE service_name = 'api' AND type = 'cpu' AND time > now() - INTERVAL 1 DAY
--   GROUP BY name ORDER BY seconds DESC LIMIT 20
CREATE VIEW IF NOT EXISTS stackwell.functions AS
SELECT tenant, service_name, labels, version, time, type, unit, profile,
       entry.name AS name, entry.self AS self, entry.total AS total
FROM stackwell.aggregates ARRAY JOIN functions AS entry
WHERE kind = 'profile' AND value_kind = 'amount';

-- Each function of each release, from one Unix time until another. What /v1/top answers is within self_bound of `self`,
-- and within total_bound of `total`: the bounds add up what the messages that do not list the name may have left out.
-- Functions that share a name, as JavaScript's can, are added together, and the bounds do not hold for those.
--   SELECT version, name, total / instance_seconds / 1e9 AS cores FROM stackwell.top(start = 0, end = 4000000000)
--   WHERE service_name = 'api' AND type = 'cpu' ORDER BY cores DESC LIMIT 20
CREATE VIEW IF NOT EXISTS stackwell.top AS
SELECT tenant, service_name, version, type, unit, profile, name, listed_self AS self, listed_total AS total,
       all_self_max - listed_self_max AS self_bound, all_total_max - listed_total_max AS total_bound,
       seconds AS instance_seconds
FROM
(
    SELECT tenant, service_name, version, type, unit, profile, entry.name AS name,
           sum(entry.self) AS listed_self, sum(entry.total) AS listed_total,
           sumIf(omitted_self_max, nth = 1) AS listed_self_max, sumIf(omitted_total_max, nth = 1) AS listed_total_max
    FROM stackwell.aggregates ARRAY JOIN functions AS entry, arrayEnumerateUniq(arrayMap(f -> f.1, functions)) AS nth
    WHERE value_kind = 'amount' AND window_start >= {start:Int64} AND window_start < {end:Int64}
    GROUP BY ALL
) AS listed
JOIN
(
    SELECT tenant, service_name, version, type, unit, profile, sum(instance_seconds) AS seconds,
           sum(omitted_self_max) AS all_self_max, sum(omitted_total_max) AS all_total_max
    FROM stackwell.aggregates
    WHERE value_kind = 'amount' AND window_start >= {start:Int64} AND window_start < {end:Int64}
    GROUP BY ALL
) AS releases USING (tenant, service_name, version, type, unit, profile);
