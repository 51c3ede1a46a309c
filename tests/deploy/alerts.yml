# For promtool test rules. Each alert fires for the instance "sick", and none for "well".
rule_files: [../../deploy/prometheus/alerts.yml]

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="stackwell",instance="sick"}', values: 0x40}
      - {series: 'up{job="stackwell",instance="well"}', values: 1x38 0 0}
      - {series: 'stackwell_store_writable{instance="sick"}', values: 0x40}
      - {series: 'stackwell_store_writable{instance="well"}', values: 1x39 0}
      - {series: 'stackwell_store_damaged{instance="sick"}', values: 1x40}
      - {series: 'stackwell_store_damaged{instance="well"}', values: 0x40}
      - {series: 'stackwell_store_maintenance_failures_total{instance="sick"}', values: 0x35 1x4}
      - {series: 'stackwell_store_maintenance_failures_total{instance="well"}', values: 3x40}
      - {series: 'stackwell_uploads_total{instance="sick",outcome="stored"}', values: 0+80x40}
      - {series: 'stackwell_uploads_total{instance="well",outcome="stored"}', values: 0+98x40}
      - {series: 'stackwell_uploads_total{instance="sick",outcome="try_again"}', values: 0+10x40}
      - {series: 'stackwell_uploads_total{instance="well",outcome="try_again"}', values: 0+1x40}
      - {series: 'stackwell_uploads_total{instance="sick",outcome="refused"}', values: 0+10x40}
      - {series: 'stackwell_uploads_total{instance="well",outcome="refused"}', values: 0+1x40}
      - {series: 'stackwell_memory_bytes{instance="sick"}', values: 74x40}
      - {series: 'stackwell_memory_bytes{instance="well"}', values: 50x40}
      - {series: 'stackwell_memory_limit_bytes{instance="sick"}', values: 100x40}
      - {series: 'stackwell_memory_limit_bytes{instance="well"}', values: 100x40}
      - {series: 'stackwell_query_duration_seconds_bucket{instance="sick",le="5"}', values: 0+80x40}
      - {series: 'stackwell_query_duration_seconds_bucket{instance="well",le="5"}', values: 0+95x40}
      - {series: 'stackwell_query_duration_seconds_bucket{instance="sick",le="30"}', values: 0+100x40}
      - {series: 'stackwell_query_duration_seconds_bucket{instance="well",le="30"}', values: 0+100x40}
      - {series: 'stackwell_query_duration_seconds_bucket{instance="sick",le="+Inf"}', values: 0+100x40}
      - {series: 'stackwell_query_duration_seconds_bucket{instance="well",le="+Inf"}', values: 0+100x40}
      - {series: 'stackwell_crash_reports_failed_total{instance="sick"}', values: 0x35 1x4}
      - {series: 'stackwell_crash_reports_failed_total{instance="well"}', values: 3x40}
      - {series: 'stackwell_kafka_outbox_messages{instance="sick"}', values: 5x40}
      - {series: 'stackwell_kafka_outbox_messages{instance="well"}', values: 5x40}
      - {series: 'stackwell_kafka_messages_delivered_total{instance="sick"}', values: 9x40}
      - {series: 'stackwell_kafka_messages_delivered_total{instance="well"}', values: 0+5x40}
      - {series: 'stackwell_kafka_uploads_missed_total{instance="sick"}', values: 0x40}
      - {series: 'stackwell_kafka_uploads_missed_total{instance="well"}', values: 3x40}
      - {series: 'stackwell_kafka_messages_refused_total{instance="sick"}', values: 0x35 1x4}
      - {series: 'stackwell_kafka_messages_refused_total{instance="well"}', values: 3x40}
      - {series: 'stackwell_cluster_delay_seconds{instance="sick"}', values: 0+60x40}
      - {series: 'stackwell_cluster_delay_seconds{instance="well"}', values: 25x40}
      - {series: 'stackwell_builder_messages_total{instance="sick",outcome="lost"}', values: 0x35 1x4}
      - {series: 'stackwell_builder_messages_total{instance="well",outcome="lost"}', values: 0x40}
      - {series: 'stackwell_builder_messages_total{instance="sick",outcome="stored"}', values: 0+9x40}
      - {series: 'stackwell_builder_messages_total{instance="well",outcome="stored"}', values: 0+9x40}
      - {series: 'stackwell_builder_failures_total{instance="sick"}', values: 0+1x40}
      - {series: 'stackwell_builder_failures_total{instance="well"}', values: 0x37 1x2}
      - {series: 'stackwell_builder_races_lost_total{instance="sick"}', values: 0+1x40}
      - {series: 'stackwell_builder_races_lost_total{instance="well"}', values: 0x37 1x2}
      - {series: 'stackwell_bucket_failures_total{instance="sick"}', values: 0+1x40}
      - {series: 'stackwell_bucket_failures_total{instance="well"}', values: 0x37 1x2}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="StackwellDown",instance="sick"}', value: 1}
          - {labels: '{alertname="StackwellCannotWrite",instance="sick"}', value: 1}
          - {labels: '{alertname="StackwellDataDamaged",instance="sick"}', value: 1}
          - {labels: '{alertname="StackwellMaintenanceFailing",instance="sick"}', value: 1}
          - {labels: '{alertname="StackwellOverloaded",instance="sick"}', value: 1}
          - {labels: '{alertname="StackwellUploadsRefused",instance="sick"}', value: 1}
          - {labels: '{alertname="StackwellMemoryHigh",instance="sick"}', value: 1}
          - {labels: '{alertname="StackwellQueriesSlow",instance="sick"}', value: 1}
          - {labels: '{alertname="StackwellCrashReportsLost",instance="sick"}', value: 1}
          - {labels: '{alertname="StackwellAggregatesStuck",instance="sick"}', value: 1}
          - {labels: '{alertname="StackwellAggregatesLost",instance="sick"}', value: 1}
          - {labels: '{alertname="StackwellClusterBehind",instance="sick"}', value: 1}
          - {labels: '{alertname="StackwellUploadsLost",instance="sick"}', value: 1}
          - {labels: '{alertname="StackwellBuilderFailing",instance="sick"}', value: 1}
          - {labels: '{alertname="StackwellBuildersRacing",instance="sick"}', value: 1}
          - {labels: '{alertname="StackwellBucketFailing",instance="sick"}', value: 1}
