"""Prometheus metrics of the workers. They name no host."""

from prometheus_client import Counter, Gauge, Histogram

FRAMES = Counter("backtrail_ingest_frames", "Frames: stored, repeat, forged or dead_letter", ["outcome"])
EVENTS = Counter("backtrail_ingest_events", "Events handed to the store")
STORE_ERRORS = Counter("backtrail_ingest_store_errors", "Transactions that failed")
DELAY = Histogram(
    "backtrail_ingest_delay_seconds",
    "From a frame's arrival in Kafka until it can be traced",
    buckets=(0.1, 0.25, 0.5, 1, 1.5, 2, 5, 15, 60, 300, 1800),
)
LAG = Gauge("backtrail_ingest_lag_frames", "Frames of this worker's partitions that are not yet stored")
OLDEST = Gauge("backtrail_ingest_oldest_seconds", "Age of the oldest frame that this worker has read and not stored")
SILENT_HOSTS = Gauge(
    "backtrail_ingest_silent_hosts", "Hosts of this worker's partitions that fell silent in the last day"
)
ARCHIVED = Counter("backtrail_archive_bytes", "Bytes written to the archive")
READY = Gauge("backtrail_worker_ready", "Whether this worker reaches all that it needs")

# A counter that first appears at 1 shows no increase, and the first dead letter would raise no alert.
FRAMES.labels("dead_letter")
