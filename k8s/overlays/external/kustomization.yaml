# Backtrail on your own Kafka, Neo4j and PostgreSQL. Put their addresses here; docs/guides/deploying.md lists the Secrets.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../base]
components:
  # - ../../components/archive
  # - ../../components/host-files
  - ../../components/confined
configMapGenerator:
  - name: settings
    namespace: backtrail
    behavior: merge
    literals:
      - BACKTRAIL_KAFKA=kafka.example.com:9093
      - BACKTRAIL_KAFKA_SASL_MECHANISM=SCRAM-SHA-512
      - BACKTRAIL_NEO4J=neo4j+s://neo4j.example.com:7687
      - BACKTRAIL_DATABASE=postgresql://backtrail@postgres.example.com/backtrail?sslmode=require
  - name: collector-settings
    namespace: backtrail-nodes
    behavior: merge
    literals:
      - BACKTRAIL_COLLECTOR_KAFKA_BROKERS=kafka.example.com:9093
      - BACKTRAIL_COLLECTOR_KAFKA_SASL_MECHANISM=SCRAM-SHA-512
