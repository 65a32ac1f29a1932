apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespaces.yaml
  - api.yaml
  - ingest.yaml
  - pods.yaml
  - jobs.yaml
  - collector.yaml
  - network.yaml
configMapGenerator:
  - name: settings
    namespace: backtrail
    literals:
      - BACKTRAIL_KAFKA_TLS_ENABLED=true
      - BACKTRAIL_KAFKA_TLS_CA_FILE=/etc/backtrail/secrets/kafka-ca.crt
      - BACKTRAIL_KAFKA_SASL_MECHANISM=PLAIN
      - BACKTRAIL_KAFKA_SASL_USERNAME=server
      - BACKTRAIL_KEEP=30d
  - name: collector-settings
    namespace: backtrail-nodes
    literals:
      - BACKTRAIL_COLLECTOR_LISTEN=:8751
      - BACKTRAIL_COLLECTOR_HOST_ROOT=/host/root
      - BACKTRAIL_COLLECTOR_PASSWD_FILE=/host/etc/passwd
      - BACKTRAIL_COLLECTOR_GROUP_FILE=/host/etc/group
      - BACKTRAIL_COLLECTOR_KAFKA_TLS_ENABLED=true
      - BACKTRAIL_COLLECTOR_KAFKA_TLS_CA_FILE=/etc/backtrail/secrets/kafka-ca.crt
      - BACKTRAIL_COLLECTOR_KAFKA_SASL_MECHANISM=PLAIN
      - BACKTRAIL_COLLECTOR_KAFKA_SASL_USERNAME=collector
