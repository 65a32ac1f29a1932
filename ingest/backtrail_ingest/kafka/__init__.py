"""The workers and clients that carry many hosts' batches through Kafka into the store."""
