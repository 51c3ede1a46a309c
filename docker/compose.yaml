# One collector at http://127.0.0.1:4040, which sends its aggregates to Kafka at 127.0.0.1:9092.
#
#   docker compose --file docker/compose.yaml up
name: stackwell

services:
  stackwell:
    extends: {file: services.yaml, service: stackwell}
    ports: ["127.0.0.1:4040:4040"]
    volumes: ["stackwell:/var/lib/stackwell"]

  kafka:
    extends: {file: services.yaml, service: kafka}
    volumes: ["kafka:/var/lib/kafka/data"]

volumes:
  stackwell:
  kafka:
