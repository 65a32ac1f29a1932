# /usr/share/doc/backtrail-collector/collector-settings.md explains every setting.
# Give `kafka.brokers`, or install backtrail-server, which needs no setting.

# kafka:
#   brokers: kafka.example.com:9092
#   tls:
#     enabled: true
#     ca_file: /etc/backtrail/ca.pem
#   sasl:
#     mechanism: SCRAM-SHA-512
#     username: collector
# The password goes in /etc/backtrail/collector.env, as BACKTRAIL_COLLECTOR_KAFKA_SASL_PASSWORD=...

listen: 127.0.0.1:8751

# monitors:
#   socket: /run/backtrail/monitor.sock

# mask:
#   - --licence[= ]([^ ]+)
