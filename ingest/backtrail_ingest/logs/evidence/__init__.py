"""Keeps the logs that were imported, so that the graph can be rebuilt from them and can show their lines."""
