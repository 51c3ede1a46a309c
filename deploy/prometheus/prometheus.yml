# The least that Prometheus needs. The alerts expect the job's name, and each process as a target of its own.
rule_files: [alerts.yml]

scrape_configs:
  - job_name: stackwell
    # With --tokens, /metrics needs one with the scope read:
    # authorization: {credentials_file: /etc/prometheus/stackwell-token}
    static_configs:
      - targets: ["127.0.0.1:4040"]
