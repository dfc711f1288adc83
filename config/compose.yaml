# A gateway in front of PostgreSQL and Trino, with its store, Kafka and a trace viewer. docs/deployment.md has the steps.
# It is for one machine: the passwords are in this file, and every port is published on loopback only.

services:
  gateway:
    build: ..
    image: lineage-gateway
    environment:
      LINEAGE_POSTGRES: postgresql://shop:shop@postgres:5432/shop
      LINEAGE_TRINO: http://reader@trino:8080
      LINEAGE_STORE: postgresql://lineage:lineage@store:5432/lineage
      LINEAGE_KAFKA_BROKERS: kafka:9092
      OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: http://jaeger:4318/v1/traces  # Jaeger takes no metrics.
    ports:
      - 127.0.0.1:6543:6543
      - 127.0.0.1:8543:8543
      - 127.0.0.1:8000:8000
    volumes:
      - gateway:/var/lib/lineage-gateway
    shm_size: 256m  # for the journal's buffer
    stop_grace_period: 70s
    depends_on:
      postgres: {condition: service_healthy}
      store: {condition: service_healthy}
      trino: {condition: service_started}
      kafka: {condition: service_started}
      jaeger: {condition: service_started}

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: shop
      POSTGRES_PASSWORD: shop
    volumes:
      - postgres:/var/lib/postgresql/data
      - ../gateway/demo/shop.sql:/docker-entrypoint-initdb.d/shop.sql:ro
    healthcheck: &postgres-is-ready
      test: [CMD, pg_isready, --host=127.0.0.1]  # Over TCP, which is closed while the image loads its data.
      interval: 2s
      retries: 30

  store:
    image: postgres:17
    environment:
      POSTGRES_USER: lineage
      POSTGRES_PASSWORD: lineage
    volumes:
      - store:/var/lib/postgresql/data
    healthcheck: *postgres-is-ready

  trino:
    image: trinodb/trino:434

  kafka:
    image: apache/kafka:3.9.0
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_NUM_PARTITIONS: "4"

  jaeger:
    image: jaegertracing/all-in-one:1.62.0
    ports:
      - 127.0.0.1:16686:16686

  # For an OpenMetadata of your own: set the two variables, and add --profile openmetadata.
  consumer:
    profiles: [openmetadata]
    build: ..
    image: lineage-gateway
    command: [consume]
    environment:
      LINEAGE_KAFKA_BROKERS: kafka:9092
      LINEAGE_OPENMETADATA_URL: ${LINEAGE_OPENMETADATA_URL:-}
      LINEAGE_OPENMETADATA_TOKEN: ${LINEAGE_OPENMETADATA_TOKEN:-}
    healthcheck: {disable: true}  # The image's check is for `serve`.
    depends_on: [kafka]

volumes:
  gateway:
  postgres:
  store:
