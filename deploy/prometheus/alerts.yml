# Critical: data is being lost, or cannot be sent or read. Warning: it may come to that.
groups:
  - name: stackwell
    rules:
      - alert: StackwellDown
        expr: up{job="stackwell"} == 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "The collector does not answer, or refuses Prometheus's token."}
      - alert: StackwellCannotWrite
        expr: stackwell_store_writable == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "The journal cannot be written, so uploads fail. Is the disk full?"}
      - alert: StackwellDataDamaged
        expr: stackwell_store_damaged > 0
        labels: {severity: critical}
        annotations: {summary: "Some stored data cannot be read. Run stackwell verify."}
      - alert: StackwellMaintenanceFailing
        expr: increase(stackwell_store_maintenance_failures_total[15m]) > 0
        labels: {severity: warning}
        annotations: {summary: "Sealing, compaction or expiry failed. The log says why."}
      - alert: StackwellReloadFailing
        expr: stackwell_reload_failing > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Changed tokens, a certificate or options are not in force. The log says why."}
      - alert: StackwellOverloaded
        expr: >-
          sum without (outcome) (rate(stackwell_uploads_total{outcome="try_again"}[5m]))
          / sum without (outcome) (rate(stackwell_uploads_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Over 5% of uploads are told to try again."}
      - alert: StackwellUploadsRefused
        expr: >-
          sum without (outcome) (rate(stackwell_uploads_total{outcome="refused"}[5m]))
          / sum without (outcome) (rate(stackwell_uploads_total[5m])) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Over 5% of uploads are refused. The log names their services and faults."}
      - alert: StackwellMemoryHigh
        # Requests are turned away from three quarters.
        expr: stackwell_memory_bytes / stackwell_memory_limit_bytes > 0.7
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Little of --max-memory is left for requests."}
      - alert: StackwellQueriesSlow
        expr: histogram_quantile(0.9, rate(stackwell_query_duration_seconds_bucket[10m])) > 5
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Over a tenth of queries take more than 5 seconds."}
      - alert: StackwellCrashReportsLost
        expr: increase(stackwell_crash_reports_failed_total[15m]) > 0
        labels: {severity: warning}
        annotations: {summary: "Crash reports were taken, and could not be processed. The log says why."}

  - name: stackwell-findings
    rules:
      - alert: StackwellWatcherStuck
        # Twelve times the default --watch-interval.
        expr: time() - stackwell_watch_last_pass_timestamp_seconds > 3600
        labels: {severity: warning}
        annotations: {summary: "Nothing has been judged for an hour, so what gets worse is not found."}
      - alert: StackwellWatcherFailing
        expr: increase(stackwell_watch_failures_total[15m]) > 0
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "Some services keep failing to be judged. The log says why."}
      - alert: StackwellNotificationsStuck
        expr: stackwell_notification_delay_seconds > 600
        labels: {severity: warning}
        annotations: {summary: "A receiver has not taken its findings for ten minutes. The log says why."}
      - alert: StackwellNotificationsRefused
        expr: increase(stackwell_notifications_refused_total[15m]) > 0
        labels: {severity: warning}
        annotations: {summary: "A receiver refused a finding, and will not be sent it again."}
      - alert: StackwellFindingsDropped
        expr: increase(stackwell_findings_dropped_total[15m]) > 0
        labels: {severity: warning}
        annotations: {summary: "A tenant has more findings than are kept."}

  - name: stackwell-kafka
    rules:
      - alert: StackwellAggregatesStuck
        expr: stackwell_kafka_outbox_messages > 0 and increase(stackwell_kafka_messages_delivered_total[10m]) == 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Aggregates are waiting, and Kafka confirms none."}
      - alert: StackwellAggregatesLost
        expr: >-
          increase(stackwell_kafka_uploads_missed_total[15m]) > 0
          or increase(stackwell_kafka_messages_refused_total[15m]) > 0
        labels: {severity: critical}
        annotations: {summary: "The totals in Kafka fall short of what was stored."}

  - name: stackwell-cluster
    rules:
      - alert: StackwellClusterBehind
        # Four times the default --max-delay. A shard with no builder shows here too.
        expr: stackwell_cluster_delay_seconds > 120
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Answers may lack the uploads of the last two minutes or more."}
      - alert: StackwellUploadsLost
        expr: increase(stackwell_builder_messages_total{outcome="lost"}[15m]) > 0
        labels: {severity: critical}
        annotations: {summary: "Acknowledged uploads were gone before a builder took them."}
      - alert: StackwellBuilderFailing
        expr: rate(stackwell_builder_failures_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "A builder keeps failing to open, build or publish a shard."}
      - alert: StackwellBuildersRacing
        expr: rate(stackwell_builder_races_lost_total[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Two builders keep publishing the same shard."}
      - alert: StackwellBucketFailing
        expr: rate(stackwell_bucket_failures_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Requests to S3 keep failing."}
