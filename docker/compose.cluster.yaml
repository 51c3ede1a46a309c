# A cluster on one machine: uploads go to http://127.0.0.1:4040, and the dashboard is at http://127.0.0.1:4042.
#
#   export STACKWELL_S3_SECRET_KEY=$(openssl rand -hex 16)
#   docker compose --file docker/compose.cluster.yaml up
name: stackwell-cluster

x-settings: &settings
  STACKWELL_BUCKET: http://s3:9000/stackwell
  STACKWELL_S3_ACCESS_KEY: stackwell
  STACKWELL_S3_SECRET_KEY: &secret ${STACKWELL_S3_SECRET_KEY:?choose one of 8 characters or more}
  STACKWELL_SHARDS: "4"

x-role: &role
  extends: {file: services.yaml, service: stackwell}
  depends_on:
    kafka: {condition: service_healthy}
    s3: {condition: service_healthy}

services:
  gateway:
    <<: *role
    environment: {<<: *settings, STACKWELL_ROLE: gateway}
    ports: ["127.0.0.1:4040:4040"]

  # Each has its cache in the volume that the image declares.
  builder:
    <<: *role
    environment: {<<: *settings, STACKWELL_ROLE: builder}
    deploy: {replicas: 2}

  querier:
    <<: *role
    environment: {<<: *settings, STACKWELL_ROLE: querier}
    ports: ["127.0.0.1:4042:4040"]

  kafka:
    extends: {file: services.yaml, service: kafka}
    volumes: ["kafka:/var/lib/kafka/data"]

  s3:
    image: ${MINIO_IMAGE:-minio/minio:RELEASE.2025-01-20T14-49-07Z}
    # A directory that is there at the start is a bucket.
    entrypoint: [sh, -c, mkdir -p /data/stackwell && exec minio server --quiet /data]
    environment:
      MINIO_ROOT_USER: stackwell
      MINIO_ROOT_PASSWORD: *secret
      MINIO_BROWSER: "off"
      MINIO_UPDATE: "off"
    healthcheck:
      test: [CMD, mc, ready, local]
      interval: 5s
      start_period: 30s
    volumes: ["s3:/data"]
    restart: unless-stopped

volumes:
  kafka:
  s3:
