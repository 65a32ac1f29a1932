# docker compose up --wait                       the servers, with the UI at http://127.0.0.1:8750
# docker compose --profile collector up --wait   the same, and record this machine
name: backtrail

x-confined: &confined
  read_only: true
  tmpfs: ["/tmp:exec"] # Neo4j loads a native library from there
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

x-settings: &settings
  BACKTRAIL_NEO4J: bolt://neo4j:7687
  BACKTRAIL_KAFKA: kafka:9092
  BACKTRAIL_KAFKA_TLS_ENABLED: "true"
  BACKTRAIL_KAFKA_TLS_CA_FILE: /etc/backtrail/secrets/kafka-ca.crt
  BACKTRAIL_KAFKA_SASL_MECHANISM: PLAIN
  BACKTRAIL_KAFKA_SASL_USERNAME: server

x-backtrail: &backtrail
  <<: *confined
  image: backtrail:0.1.0
  pull_policy: never # the service `secrets` builds it
  environment: *settings
  volumes: ["workers-secrets:/etc/backtrail/secrets:ro"]

x-health: &health { interval: 5s, timeout: 5s, retries: 3, start_period: 180s }
x-done: &done { condition: service_completed_successfully }
x-healthy: &healthy { condition: service_healthy }
x-worker-health: &worker-health
  <<: *health
  test: [CMD, python3, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8752/readyz')"]

services:
  secrets:
    <<: *backtrail
    build: { context: ., dockerfile: docker/server.Dockerfile }
    pull_policy: build
    user: "0:0" # a new volume belongs to root
    restart: "no"
    entrypoint: [make-secrets, /secrets]
    volumes:
      - api-secrets:/secrets/api
      - workers-secrets:/secrets/workers
      - collector-secrets:/secrets/collector
      - topics-secrets:/secrets/topics
      - kafka-secrets:/secrets/kafka
      - neo4j-secrets:/secrets/neo4j
      - postgres-secrets:/secrets/postgres

  kafka:
    <<: *confined
    image: apache/kafka:4.1.2
    user: "1000:1000"
    entrypoint: [sh, /servers/kafka.sh]
    environment: { ADVERTISED_HOST: kafka, HEAP: 1g }
    volumes:
      - ./k8s/overlays/bundled/servers:/servers:ro,z
      - kafka-secrets:/etc/backtrail/secrets:ro
      - kafka:/var/lib/kafka/data
    healthcheck: { <<: *health, test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/9092"] }
    stop_grace_period: 60s
    depends_on: { secrets: *done }

  neo4j:
    <<: *confined
    image: neo4j:5.26.30-community
    user: "7474:7474"
    entrypoint: [sh, /servers/neo4j.sh]
    environment: { HEAP: "${NEO4J_HEAP:-2g}", PAGE_CACHE: "${NEO4J_PAGE_CACHE:-1g}" }
    volumes:
      - ./k8s/overlays/bundled/servers:/servers:ro,z
      - neo4j-secrets:/etc/backtrail/secrets:ro
      - neo4j:/data
    healthcheck: { <<: *health, test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/7687"] }
    stop_grace_period: 120s
    depends_on: { secrets: *done }

  postgres:
    <<: *confined
    image: postgres:15.18-bookworm
    user: "999:999"
    entrypoint: [sh, /servers/postgres.sh]
    volumes:
      - ./k8s/overlays/bundled/servers:/servers:ro,z
      - postgres-secrets:/etc/backtrail/secrets:ro
      - postgres:/var/lib/postgresql/data
    healthcheck: { <<: *health, test: [CMD, pg_isready, --host=127.0.0.1, --username=backtrail] }
    depends_on: { secrets: *done }

  topics:
    <<: *backtrail
    restart: "no"
    command: [topics, --collector-user=collector, --server-user=server]
    environment: { <<: *settings, BACKTRAIL_KAFKA_SASL_USERNAME: admin }
    volumes: ["topics-secrets:/etc/backtrail/secrets:ro"]
    depends_on: { kafka: *healthy }

  ingest:
    <<: *backtrail
    command: [ingest, "--listen=127.0.0.1:8752"]
    healthcheck: *worker-health
    stop_grace_period: 60s
    depends_on: { topics: *done, neo4j: *healthy }

  api:
    <<: *backtrail
    command: [serve, "--listen=0.0.0.0:8750"]
    environment:
      <<: *settings
      BACKTRAIL_DATABASE: postgresql://backtrail@postgres/backtrail
      BACKTRAIL_ARCHIVE: "${BACKTRAIL_ARCHIVE:-}" # /var/lib/backtrail, with the profile `archive`
    volumes: ["api-secrets:/etc/backtrail/secrets:ro", "archive:/var/lib/backtrail:ro"]
    ports: ["127.0.0.1:8750:8750"]
    healthcheck:
      <<: *health
      test: [CMD, python3, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8750/readyz')"]
    depends_on: { ingest: *healthy, postgres: *healthy }

  retention:
    <<: *backtrail
    init: true
    entrypoint: [sh, -c, "while :; do backtrail retention; sleep 6h; done"]
    environment: { <<: *settings, BACKTRAIL_KEEP: "${BACKTRAIL_KEEP:-30d}", BACKTRAIL_MAX_EDGES: "${BACKTRAIL_MAX_EDGES:-}" }
    depends_on: { ingest: *healthy }

  archive:
    <<: *backtrail
    profiles: [archive]
    command: [archive, /var/lib/backtrail, "--listen=127.0.0.1:8752"]
    volumes: ["workers-secrets:/etc/backtrail/secrets:ro", "archive:/var/lib/backtrail"]
    healthcheck: *worker-health
    depends_on: { topics: *done }

  collector:
    <<: *confined
    profiles: [collector]
    image: backtrail-collector:0.1.0
    build: { context: ., dockerfile: docker/collector.Dockerfile }
    pull_policy: build
    pid: host
    uts: host
    cap_add: [BPF, PERFMON, SYS_ADMIN, SYS_NICE]
    security_opt: ["no-new-privileges:true", "label:disable"]
    environment:
      BACKTRAIL_COLLECTOR_LISTEN: 127.0.0.1:8751
      BACKTRAIL_COLLECTOR_HOST_ROOT: /host/root
      BACKTRAIL_COLLECTOR_PASSWD_FILE: /host/etc/passwd
      BACKTRAIL_COLLECTOR_GROUP_FILE: /host/etc/group
      BACKTRAIL_COLLECTOR_KAFKA_BROKERS: kafka:9092
      BACKTRAIL_COLLECTOR_KAFKA_TLS_ENABLED: "true"
      BACKTRAIL_COLLECTOR_KAFKA_TLS_CA_FILE: /etc/backtrail/secrets/kafka-ca.crt
      BACKTRAIL_COLLECTOR_KAFKA_SASL_MECHANISM: PLAIN
      BACKTRAIL_COLLECTOR_KAFKA_SASL_USERNAME: collector
    volumes:
      - collector-secrets:/etc/backtrail/secrets:ro
      - collector:/var/lib/backtrail-collector
      - /etc:/host/etc:ro
      # For rules that name paths, with DAC_READ_SEARCH under cap_add:
      # - /:/host/root:ro,rslave
    healthcheck:
      <<: *health
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/8751; printf 'GET /readyz HTTP/1.0\\r\\n\\r\\n' >&3; grep -q '^ok' <&3"]
    stop_grace_period: 60s
    depends_on: { topics: *done }

volumes:
  kafka:
  neo4j:
  postgres:
  archive:
  collector:
  api-secrets:
  workers-secrets:
  collector-secrets:
  topics-secrets:
  kafka-secrets:
  neo4j-secrets:
  postgres-secrets:
