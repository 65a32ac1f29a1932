"""The stream format: events, batches, frames and recordings."""
