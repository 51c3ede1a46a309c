# The chart as a cluster, with all that is optional but the service monitor, whose kind is not Kubernetes's own.
mode: cluster
s3Secret: stackwell-s3
kafkaSecret: stackwell-kafka
environmentSecret: stackwell-environment
options:
  kafka-brokers: kafka:9092
  bucket: https://s3.example.com/stackwell
  tenant-series: 1000000
  kafka-label: [region, zone]
discovery:
  pods: {enabled: true, namespaces: [shop]}
  targets: [{targets: ["billing:6060"], labels: {service_name: billing}}]
gateway:
  nodeSelector: {pool: profiling}
  podAnnotations: {team: platform}
attach: {enabled: true, tokenSecret: stackwell-upload}
