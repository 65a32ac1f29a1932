"""What ingest needs in order to serve many hosts through Kafka, unattended."""
