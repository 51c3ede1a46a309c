apiVersion: v2
name: stackwell
description: A continuous-profiling collector, as one process or as a cluster on Kafka and S3
type: application
version: 0.1.0
appVersion: 0.1.0
