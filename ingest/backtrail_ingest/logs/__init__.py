"""Imports other tools' logs: parses lines into events, orders them, reconstructs objects and emits batches."""
