"""Counts what happens on each host as it is stored, so that an overview need not read the graph."""
